//! x87 arithmetic at 64 bits, on a host that has no such unit. Its usual mode has calls of its own, with their
//! operands in registers, since the general way costs several times the arithmetic.

use std::mem::offset_of;

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use exact::{Env, F32, F64, F80, Float};
use ir::{FloatKind, Op, Outcomes, Type, Value};

use super::Lowering;
use crate::context::{Context, from_stored};

const USUAL: Env = Env::from_x87_control(0x037F);

/// Takes the two words of each operand's stored form. Gives the result's low word, and stores its high one.
type Function = extern "C" fn(u64, u64, u64, u64, &mut u64) -> u64;

macro_rules! function {
    (|$a:ident, $b:pat_param| $compute:expr) => {{
        extern "C" fn run(a: u64, a_high: u64, b: u64, b_high: u64, high: &mut u64) -> u64 {
            let ($a, $b) = (number(a, a_high), number(b, b_high));
            let bits: u128 = $compute;
            *high = (bits >> 64) as u64;
            bits as u64
        }
        run as Function
    }};
}

#[inline(always)]
fn number(low: u64, high: u64) -> F80 {
    F80::from_bits(from_stored(Type::F80, u128::from(high) << 64 | u128::from(low)))
}

impl Lowering<'_> {
    /// The two words of an operation's result, if it is one of those.
    pub fn call_extended(&mut self, op: Op) -> Option<[clif::Value; 2]> {
        match op {
            Op::Float(op, [a, b, _]) if op.from == Type::F80 && op.env == USUAL => {
                let function = match (op.kind, op.to) {
                    (FloatKind::Add, _) => function!(|a, b| USUAL.add(a, b).0.to_bits()),
                    (FloatKind::Sub, _) => function!(|a, b| USUAL.sub(a, b).0.to_bits()),
                    (FloatKind::Mul, _) => function!(|a, b| USUAL.mul(a, b).0.to_bits()),
                    (FloatKind::Div, _) => function!(|a, b| USUAL.div(a, b).0.to_bits()),
                    (FloatKind::Convert, Type::F32) => {
                        function!(|a, _| USUAL.convert::<F80, F32>(a).0.to_bits())
                    }
                    (FloatKind::Convert, Type::F64) => {
                        function!(|a, _| USUAL.convert::<F80, F64>(a).0.to_bits())
                    }
                    _ => return None,
                };
                Some(self.call_with(function, [a, if op.kind.arity() == 2 { b } else { a }]))
            }
            Op::Order(USUAL, a, b, Outcomes(table)) if self.code[a].ty == Type::F80 => {
                let distance =
                    function!(|a, b| 16 * Outcomes::position(USUAL.compare(a, b, false).0) as u128);
                let [distance, high] = self.call_with(distance, [a, b]);
                let table = self.word(table.iter().rfold(0, |word, &entry| word << 16 | u64::from(entry)));
                let entry = self.ins().ushr(table, distance);
                Some([self.ins().band_imm_u(entry, 0xFFFF), high])
            }
            _ => None,
        }
    }

    fn call_with(&mut self, function: Function, operands: [Value; 2]) -> [clif::Value; 2] {
        let (context, scratch, mut arguments) = (self.context, offset_of!(Context, scratch), Vec::new());
        for operand in operands {
            let reg = self.reg(operand);
            arguments.extend(self.words(Type::F80, reg));
        }
        arguments.push(self.ins().iadd_imm_u(context, scratch as i64));
        let (function, signature) =
            (self.word(function as usize as u64), self.at.func.import_signature(self.host.c_signature(5, 1)));
        let call = self.ins().call_indirect(signature, function, &arguments);
        [self.at.func.dfg.first_result(call), self.load_context(types::I64, scratch)]
    }
}
