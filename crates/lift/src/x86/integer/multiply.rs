//! Multiplication and division.

use exact::integer::{div, idiv};
use iced_x86::{Mnemonic::*, Register};
use ir::{BinaryOp, Cond, Intrinsic, LiftError, Op, Trap, Type, Value};

use crate::x86::lifter::integer;
use crate::x86::registers::{AX, CF, DX, OF};
use crate::x86::{Lifted, Lifter};

pub(super) fn lift(l: &Lifter) -> Lifted {
    match l.insn.mnemonic() {
        Mul => multiply_wide(l, false),
        Imul if l.insn.op_count() == 1 => multiply_wide(l, true),
        Imul => {
            let (a, b) = (l.read(l.insn.op_count() - 2), l.read(l.insn.op_count() - 1));
            set_overflow(l, l.compare(Cond::MulOverflows, a, b));
            l.write(0, l.mul(a, b));
        }
        // The high half is written last, so it wins when both go to one register.
        Mulx => {
            let (a, b) = (l.read_gpr(DX, l.operand_type(0)), l.read(2));
            l.write(1, l.mul(a, b));
            l.write(0, l.binary(BinaryOp::MulHighUnsigned, a, b));
        }
        Div => divide(l, false),
        Idiv => divide(l, true),
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

fn set_overflow(l: &Lifter, overflows: Value) {
    l.set_flags(&[(CF, overflows), (OF, overflows)]);
}

/// Writes the two halves of the accumulator: ah and al, or dx and ax in any wider size.
fn write_halves(l: &Lifter, high: Value, low: Value) {
    l.write_gpr(AX, low);
    if l.ty(high) == Type::I8 { l.write_register(Register::AH, high) } else { l.write_gpr(DX, high) }
}

fn multiply_wide(l: &Lifter, signed: bool) {
    let (a, b) = (l.read_gpr(AX, l.operand_type(0)), l.read(0));
    let high = l.binary(if signed { BinaryOp::MulHighSigned } else { BinaryOp::MulHighUnsigned }, a, b);
    set_overflow(l, if signed { l.compare(Cond::MulOverflows, a, b) } else { l.ne(high, 0) });
    write_halves(l, high, l.mul(a, b));
}

fn divide(l: &Lifter, signed: bool) {
    let divisor = l.read(0);
    let ty = l.ty(divisor);
    let low = l.read_gpr(AX, ty);
    let high = if ty == Type::I8 { l.read_register(Register::AH) } else { l.read_gpr(DX, ty) };
    l.trap_if(l.eq(divisor, 0), Trap::DivideError);
    let (quotient, remainder) = if only_extends(l, high, low, signed) {
        if signed {
            l.trap_if(l.and(l.eq(divisor, -1), l.eq(low, 1u64 << (ty.bits() - 1))), Trap::DivideError);
        }
        quotient_and_remainder(l, low, divisor, signed)
    } else if ty == Type::I64 {
        let operands = [high, low, divisor, l.constant(Type::Bool, signed)];
        l.trap_if(l.call(Type::Bool, &WIDE_QUOTIENT_OVERFLOWS, &operands), Trap::DivideError);
        let quotient = l.call(ty, &WIDE_QUOTIENT, &operands);
        (quotient, l.sub(low, l.mul(quotient, divisor)))
    } else {
        let wide = integer(2 * ty.bytes());
        let extend = |value| if signed { l.sign_extend(wide, value) } else { l.resize(wide, value) };
        let dividend = l.or(l.shl(l.resize(wide, high), ty.bits()), l.resize(wide, low));
        let (quotient, remainder) = quotient_and_remainder(l, dividend, extend(divisor), signed);
        l.trap_if(l.ne(extend(l.resize(ty, quotient)), quotient), Trap::DivideError);
        (l.resize(ty, quotient), l.resize(ty, remainder))
    };
    l.set_flags(&[]);
    write_halves(l, remainder, quotient);
}

/// Whether `high` is the extension of `low`, as after `cdq` or `xor edx, edx`: a plain division then.
fn only_extends(l: &Lifter, high: Value, low: Value, signed: bool) -> bool {
    let is_low = |value| value == low || (matches!(l.op(low), Op::Extract(..)) && l.op(value) == l.op(low));
    match l.op(high) {
        Op::Const(0) => !signed,
        Op::Binary(BinaryOp::Sar, value, count) => {
            signed && is_low(value) && l.as_constant(count) == Some((l.ty(low).bits() - 1).into())
        }
        _ => false,
    }
}

fn quotient_and_remainder(l: &Lifter, dividend: Value, divisor: Value, signed: bool) -> (Value, Value) {
    let quotient =
        l.binary(if signed { BinaryOp::DivSigned } else { BinaryOp::DivUnsigned }, dividend, divisor);
    (quotient, l.sub(dividend, l.mul(quotient, divisor)))
}

static WIDE_QUOTIENT: Intrinsic =
    Intrinsic { name: "wide_quotient", run: |operands| wide_quotient(operands).unwrap_or(0).into() };
static WIDE_QUOTIENT_OVERFLOWS: Intrinsic =
    Intrinsic { name: "wide_quotient_overflows", run: |operands| wide_quotient(operands).is_none().into() };

/// A 128-bit number divided by a 64-bit one, if the quotient fits in 64 bits.
fn wide_quotient([high, low, divisor, signed]: [u128; 4]) -> Option<u64> {
    let [high, low, divisor] = [high, low, divisor].map(|part| part as u64);
    Some(if signed != 0 { idiv(high, low, divisor) } else { div(high, low, divisor) }.ok()?.0)
}
