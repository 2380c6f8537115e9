//! Guards against numbers near zero, where flushing, the status flags and the x87's range set in.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use ir::{Type, Value};

use super::Lowering;

impl Lowering<'_> {
    pub fn least_normal(&self, like: clif::Value) -> f64 {
        if self.type_of(like).lane_type() == types::F32 {
            f32::MIN_POSITIVE.into()
        } else {
            f64::MIN_POSITIVE
        }
    }

    /// The magnitude above which the error of a product or the remainder of a quotient is exact.
    pub fn error_floor(&self, like: clif::Value) -> f64 {
        self.least_normal(like)
            * if self.type_of(like).lane_type() == types::F32 { 2f64.powi(26) } else { 2f64.powi(55) }
    }

    /// Guards that `value`, which is in `reg`, is no denormal, unless that is known.
    pub fn require_normal(&mut self, value: Value, reg: clif::Value) {
        let (ty, least) = (self.type_of(reg), self.least_normal(reg));
        let is_known = match self.code.constant(value) {
            Some(bits) if ty == types::F32 => !f32::from_bits(bits as u32).is_subnormal(),
            Some(bits) if self.code[value].ty == Type::F64 => {
                bits << 65 == 0 || f64::from_bits(bits as u64).abs() >= least
            }
            _ => {
                self.doubts.normal.get(&(value, ty)).is_some_and(|&node| self.flow.dominates(node, self.node))
            }
        };
        if !is_known {
            self.require_no_denormal(reg);
            self.note_normal(value, reg);
        }
    }

    pub fn note_normal(&mut self, value: Value, reg: clif::Value) {
        if self.state.fallback.is_none() {
            self.doubts.normal.insert((value, self.type_of(reg)), self.node);
        }
    }

    /// Guards that `number` is zero, or above the least normal number in magnitude.
    pub fn require_no_denormal(&mut self, number: clif::Value) {
        let ty = self.type_of(number);
        let (bits, fraction) = (self.cast(ty.as_int(), number), if ty.lane_bits() == 32 { 23 } else { 52 });
        // Doubling drops the sign, and taking one away makes zero the greatest.
        let doubled = self.ins().iadd(bits, bits);
        if ty.is_vector() {
            let (lane, sign) = (ty.as_int().lane_type(), 1 << (ty.lane_bits() - 1));
            let [bias, bound] = [sign - 1, sign + (2 << fraction)].map(|it| self.repeated(lane, it));
            let biased = self.ins().iadd(doubled, bias);
            let tiny = self.ins().icmp(IntCC::SignedLessThan, biased, bound);
            return self.doubt_mask(tiny);
        }
        let rank = self.ins().iadd_imm_s(doubled, -1);
        let exponent = self.ins().ushr_imm_u(rank, fraction + 1);
        let tiny = match ty {
            types::F32 => self.ins().icmp_imm_u(IntCC::UnsignedLessThan, rank, 2 << fraction),
            _ => self.ins().icmp_imm_u(IntCC::Equal, exponent, 0),
        };
        self.leave_if(tiny);
    }

    /// Guards that `number` has a greater exponent than `floor`, except where one of `zeros` is zero.
    pub fn require_above(&mut self, floor: f64, number: clif::Value, zeros: &[clif::Value]) {
        let ty = self.type_of(number);
        let (bits, fraction, bias) =
            if ty.lane_bits() == 32 { (types::I32, 23, 127) } else { (types::I64, 52, 1023) };
        let word = self.cast(ty.as_int(), number);
        let doubled = self.ins().iadd(word, word);
        let (exponent, least) =
            (self.ins().ushr_imm_u(doubled, fraction + 1), (floor.to_bits() >> 52) as i64 - 1023 + bias + 1);
        let least =
            if ty.is_vector() { self.repeated(bits, least as u64) } else { self.ins().iconst(bits, least) };
        let tiny = self.ins().icmp(IntCC::SignedLessThan, exponent, least);
        let (exit, next) = (self.guard_exit(), self.new_block());
        let look_closer = self.cold_path(|l| {
            let zero = l.number(number, 0.0);
            let unexcused = zeros.iter().fold(tiny, |tiny, &excuse| {
                let nonzero = l.ins().fcmp(FloatCC::NotEqual, excuse, zero);
                if l.type_of(tiny).is_vector() || excuse != zeros[0] {
                    l.ins().band(tiny, nonzero)
                } else {
                    nonzero
                }
            });
            let unexcused = l.anywhere(unexcused);
            l.ins().brif(unexcused, exit, &[], next, &[]);
        });
        let tiny = self.anywhere(tiny);
        self.ins().brif(tiny, look_closer, &[], next, &[]);
        self.switch_to(next);
    }

    /// A scalar with a denormal replaced by zero, of either sign.
    pub fn flushed(&mut self, number: clif::Value) -> clif::Value {
        let (magnitude, floor) = (self.ins().fabs(number), self.number(number, self.least_normal(number)));
        let (tiny, zero) = (self.ins().fcmp(FloatCC::LessThan, magnitude, floor), self.number(number, 0.0));
        self.ins().select(tiny, zero, number)
    }
}
