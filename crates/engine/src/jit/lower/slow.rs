//! Operations that generated code leaves to [`ir::eval`].

use std::mem::offset_of;

use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, types};
use exact::{Flags, Precision};
use ir::{Code, Inst, Op, Type, UnaryOp, Value, eval, eval_float};

use super::{Lowering, Reg, host_type};
use crate::context::{Context, NARROW, from_stored, to_stored};
use crate::jit::backend::switching_x87;

/// Operands in their stored form, as pairs of words; then the result, and a float operation's status.
type Scratch = [[u64; 2]; 4];

/// An operation, after one placeholder for each of its operands.
struct SlowOp {
    code: Code,
    /// Whether an x87 result is wanted in its 80 bits, even if an `f64` holds it.
    stays_wide: bool,
}

/// The operations that a region's code points to.
#[derive(Default)]
#[allow(clippy::vec_box, reason = "generated code holds their addresses")]
pub(crate) struct SlowOps(Vec<Box<SlowOp>>);

extern "C" fn run(SlowOp { code, stays_wide }: &SlowOp, scratch: &mut Scratch) {
    let inst = &code.0[code.0.len() - 1];
    let operand = |value: Value| {
        let [low, high] = scratch[value.index() % 4];
        from_stored(code[value].ty, u128::from(high) << 64 | u128::from(low))
    };
    let (result, status) = match inst.op {
        Op::Float(op, [a, b, c]) => eval_float(op, inst.ty, [operand(a), operand(b), operand(c)]),
        ref op => (eval(code, inst.ty, op, operand), Flags::NONE),
    };
    let result = if *stays_wide { result } else { to_stored(inst.ty, result) };
    scratch[0] = [result as u64, (result >> 64) as u64];
    scratch[1][0] = status.0.into();
}

impl Lowering<'_> {
    /// Computes `value` in software.
    pub fn call_slow(&mut self, value: Value) -> Reg {
        let Inst { op, ty, .. } = self.code[value];
        let direct = if self.statuses.contains_key(&value) || self.region.x87.is_some() {
            None
        } else {
            self.call_extended(op)
        };
        let words = direct.unwrap_or_else(|| self.call_eval(ty, op));
        if self.statuses.contains_key(&value) {
            let status = self.load_context(types::I8, offset_of!(Context, scratch) + 16);
            self.statuses.insert(value, Some(status));
        }
        match (ty, words) {
            (Type::F80, [low, high]) => Reg::Wide(low, high),
            (Type::V128, [low, high]) => {
                let vector = self.ins().scalar_to_vector(types::I64X2, low);
                Reg::One(self.ins().insertlane(vector, high, 1))
            }
            (_, [low, _]) => {
                let bits = self.resize(host_type(ty).as_int(), low);
                Reg::One(self.cast(host_type(ty), bits))
            }
        }
    }

    /// The significand, and the sign and exponent, of an x87 value.
    pub fn all_80_bits(&mut self, value: Value) -> [clif::Value; 2] {
        match self.reg(value) {
            Reg::Wide(low, high) if self.region.x87.is_some() => [low, high],
            _ => self.call_eval(Type::V128, Op::Unary(UnaryOp::Bitcast, value)),
        }
    }

    /// The two words of an operation's result, in its stored form.
    pub fn call_eval(&mut self, ty: Type, op: Op) -> [clif::Value; 2] {
        let mut operands = Vec::new();
        let op = op.map(|operand| {
            if !operands.contains(&operand) {
                operands.push(operand);
            }
            Value(operands.iter().take_while(|&&other| other != operand).count() as u32)
        });
        let regs: Vec<Reg> = operands.iter().map(|&operand| self.reg(operand)).collect();
        let scratch = offset_of!(Context, scratch);
        for (n, (&operand, reg)) in operands.iter().zip(regs).enumerate() {
            let words = self.words(self.code[operand].ty, reg);
            self.store_words(scratch + n * 16, words);
        }
        let placeholders = operands.iter().map(|&operand| Inst { op: Op::Param, ..self.code[operand] });
        let code = Code(placeholders.chain([Inst { op, ty, address: 0 }]).collect());
        // A result of 64 bits is seldom an `f64`, and is not worth the test.
        let is_long = matches!(op, Op::Float(op, _) if op.env.precision == Precision::Extended);
        let slow = Box::new(SlowOp { code, stays_wide: is_long || self.region.x87.is_some() });
        let context = self.context;
        let arguments = [self.word(&raw const *slow as u64), self.ins().iadd_imm_u(context, scratch as i64)];
        self.slow.0.push(slow);
        let (function, signature) =
            (self.word(run as *const () as u64), self.at.func.import_signature(self.host.c_signature(2, 0)));
        switching_x87(&mut self.at, self.region.x87.map(|_| context), true, |at| {
            at.ins().call_indirect(signature, function, &arguments)
        });
        self.state.path.x87.control = None;
        self.load_words(scratch)
    }

    /// A value's stored form.
    pub fn words(&mut self, ty: Type, reg: Reg) -> [clif::Value; 2] {
        match reg {
            Reg::Wide(low, high) => [low, high],
            Reg::One(vector) if ty == Type::V128 => {
                let vector = self.cast(types::I64X2, vector);
                [0, 1].map(|lane| self.ins().extractlane(vector, lane))
            }
            Reg::One(scalar) => {
                let bits = self.cast(host_type(ty).as_int(), scalar);
                [self.resize(types::I64, bits), self.word(if ty == Type::F80 { NARROW } else { 0 })]
            }
        }
    }

    /// Computes `value`, which is no `F80`, by `native` and its guards. In a block whose guards fail too
    /// often to leave each time, they fall back on software here.
    pub fn guarded(&mut self, value: Value, native: impl FnOnce(&mut Self) -> clif::Value) -> Reg {
        if !self.site().caution.in_place {
            return Reg::One(native(self));
        }
        let (join, ty) = (self.new_block(), host_type(self.code[value].ty));
        let finish = |l: &mut Self, result| {
            let status = l.statuses.get(&value).copied().flatten();
            let results: Vec<BlockArg> =
                [l.cast(ty, result)].into_iter().chain(status).map(BlockArg::Value).collect();
            l.ins().jump(join, &results);
        };
        self.code[value].op.for_each_operand(|operand| _ = self.reg(operand));
        self.state.fallback = Some(self.cold_path(|l| match l.call_slow(value) {
            Reg::One(result) => finish(l, result),
            Reg::Wide(..) => unreachable!("only an x87 value is wide"),
        }));
        let result = native(self);
        self.settle_doubts();
        self.state.fallback = None;
        finish(self, result);

        self.switch_to(join);
        let dfg = &mut self.at.func.dfg;
        let result = dfg.append_block_param(join, ty);
        self.statuses
            .entry(value)
            .and_modify(|status| *status = Some(dfg.append_block_param(join, types::I8)));
        Reg::One(result)
    }
}
