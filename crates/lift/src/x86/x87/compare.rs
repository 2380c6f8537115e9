//! Comparisons. Each result is a table of the outcomes, so that the tests that follow fold into it.

use iced_x86::Mnemonic::{self, *};
use ir::{FloatKind, Type, Value};

use super::status::{C0, C2, C3};
use super::unit::EARLY;
use super::{Handler, Step, Unit};
use crate::x86::registers::X87_CODES;

pub(super) fn handler(mnemonic: Mnemonic) -> Option<Handler> {
    Some(match mnemonic {
        Fcom | Fcomp | Fcompp | Ficom | Ficomp | Fucom | Fucomp | Fucompp => {
            |x| compare(x, x.source(), to_codes)
        }
        Fcomi | Fcomip | Fucomi | Fucomip => |x| compare(x, x.source(), to_flags),
        Ftst => |x| compare(x, Some(x.constant(Type::F80, 0)), to_codes),
        _ => return None,
    })
}

/// The outcome is recorded even when an unmasked exception keeps the instruction from popping.
fn compare(x: &Unit, source: Option<Value>, record: fn(&Unit, Value, Value)) -> Step {
    let (a, b) = x.st(0).zip(source).unwrap_or_else(|| (x.indefinite(), x.indefinite()));
    record(x, a, b);
    let operands = x.require([x.st(0), source])?;
    let signalling = !matches!(x.insn.mnemonic(), Fucom | Fucomp | Fucompp | Fucomi | Fucomip);
    let kind = FloatKind::Compare { holds: [false, false, false, true], signalling };
    x.raise_if_tracking(
        || x.flags_of(x.float(kind, x.env, Type::F80, Type::Bool, &operands), &operands),
        EARLY,
    );
    x.pop();
    Ok(())
}

fn to_codes(x: &Unit, a: Value, b: Value) {
    x.clear_c1();
    x.set(X87_CODES, x.order(Type::I8, x.env, a, b, [C0, C3, 0, C0 | C2 | C3].map(u16::from)));
}

fn to_flags(x: &Unit, a: Value, b: Value) {
    x.set_float_flags(x.env, a, b);
}
