//! Rounding as the guest's mode asks, on a host that rounds to nearest.
//!
//! The exact error of a rounded sum, product, quotient or root can be computed, away from underflow.
//! Its sign corrects the result for the other rounding modes, and its being zero is the inexact flag.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use exact::{F80, Flags, Float, Precision, Rounding};
use ir::{FloatKind, Op, Type, UnaryOp, Value};

use super::Lowering;
use super::float::Native;

/// The bits of an `f64`'s significand beyond the first 24.
const BEYOND_SINGLE: i64 = (1 << 29) - 1;

/// What is known of a finite x87 value: it is a multiple of `2^low`, below `2^high` in magnitude, and has
/// at most `digits` significant bits. Most come from `float`s, and so cannot leave the range of an `f64`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    low: i32,
    high: i32,
    digits: i32,
}

impl Bounds {
    const DOUBLE: Bounds = Bounds { low: -1074, high: 1024, digits: 53 };

    pub fn of_format(ty: Type) -> Bounds {
        match ty {
            Type::F32 => Bounds { low: -149, high: 128, digits: 24 },
            Type::I16 | Type::I32 | Type::I64 => {
                Bounds { low: 0, high: ty.bits() as i32, digits: (ty.bits() as i32 - 1).min(53) }
            }
            _ => Bounds::DOUBLE,
        }
    }

    fn of_constant(bits: u128) -> Bounds {
        let (significand, high) = (bits as u64, (bits >> 64) as i32 % 0x8000 - 16382);
        let digits = 64 - significand.trailing_zeros() as i32;
        match F80::from_bits(bits).to_f64_exact() {
            Some(_) if significand == 0 => Bounds { low: 0, high: 0, digits: 0 },
            Some(_) => Bounds { low: high - digits, high, digits },
            None => Bounds::DOUBLE,
        }
    }

    /// Whether every such value is zero or a normal `f64`.
    pub fn fit_a_double(self) -> bool {
        self.digits <= 53 && self.low > -1022 && self.high < 1023
    }
}

impl Lowering<'_> {
    fn bounds(&self, value: Value) -> Bounds {
        match self.code[value].op {
            Op::Const(bits) => Bounds::of_constant(bits),
            Op::Unary(UnaryOp::FlipSign | UnaryOp::ClearSign, inner) => self.bounds(inner),
            _ => self.doubts.bounds.get(&value).copied().unwrap_or(Bounds::DOUBLE),
        }
    }

    /// Bounds on an x87 operation's result, before it is rounded to fewer than 65 bits.
    pub fn exact_bounds(&self, kind: FloatKind, [a, b, _]: [Value; 3]) -> Bounds {
        let (a, b) = (self.bounds(a), self.bounds(b));
        match kind {
            FloatKind::Mul => {
                Bounds { low: a.low + b.low, high: a.high + b.high, digits: a.digits + b.digits }
            }
            FloatKind::Div => Bounds { low: a.low - b.high - 65, high: a.high - b.low, digits: 65 },
            FloatKind::Sqrt => {
                Bounds { low: a.low.div_euclid(2) - 65, high: a.high.div_euclid(2) + 1, digits: 65 }
            }
            _ => {
                let (low, high) = (a.low.min(b.low), a.high.max(b.high) + 1);
                Bounds { low, high, digits: high - low }
            }
        }
    }

    /// A sum, difference, product, quotient or square root.
    pub fn arithmetic(&mut self, native: Native) -> clif::Value {
        let Native { value, op, operands, regs: [a, b, _], tracked, minds_inexact } = native;
        let x87 = op.to == Type::F80;
        let bounds = if x87 {
            self.exact_bounds(op.kind, operands)
        } else {
            Bounds { low: i32::MIN, high: i32::MAX, digits: 65 }
        };
        let is_sum = matches!(op.kind, FloatKind::Add | FloatKind::Sub);
        let needs_error = (minds_inexact || native.is_directed()) && !bounds.fit_a_double();
        let mut result = match op.kind {
            // An exact zero sum is negative when rounding down, unless both terms are +0.
            _ if is_sum && op.env.rounding == Rounding::Down => {
                let (a, b) =
                    (self.ins().fneg(a), if op.kind == FloatKind::Add { self.ins().fneg(b) } else { b });
                let negated = self.ins().fadd(a, b);
                self.ins().fneg(negated)
            }
            FloatKind::Add => self.ins().fadd(a, b),
            FloatKind::Sub => self.ins().fsub(a, b),
            FloatKind::Mul => self.ins().fmul(a, b),
            FloatKind::Div => self.ins().fdiv(a, b),
            _ => self.ins().sqrt(a),
        };

        // A tiny sum is exact. Other tiny results are not, and neither are their errors.
        let floor = if needs_error && !is_sum { self.error_floor(result) } else { self.least_normal(result) };
        let minds_tiny = op.env.flush_to_zero || tracked || (!is_sum && (x87 || needs_error));
        if minds_tiny && f64::from(bounds.low) <= floor.log2() {
            match op.kind {
                // What has vanished on the host would have been flushed too.
                _ if is_sum || !(x87 || tracked || needs_error) => self.require_normal(value, result),
                FloatKind::Mul => self.require_above(floor, result, &[a, b]),
                _ => self.require_above(floor, result, &[a]),
            }
            self.note_normal(value, result);
        }
        if needs_error {
            if matches!(op.kind, FloatKind::Div | FloatKind::Sqrt) {
                self.require_above(floor, a, &[a]);
            }
            let error = self.error(op.kind, a, b, result);
            self.doubt(error, true);
            result = self.apply_error(native, result, error);
        }
        let precision = if x87 && op.env.precision == Precision::Single { 24 } else { 53 };
        if precision == 24 && bounds.digits > 24 {
            result = self.round_to_single(native, result);
        }
        if x87 {
            let (low, high) =
                (bounds.low.max(Bounds::DOUBLE.low), (bounds.high + 1).min(Bounds::DOUBLE.high));
            self.doubts.bounds.insert(value, Bounds { low, high, digits: bounds.digits.min(precision) });
        }
        self.pass_on_doubts(native, result, (x87 || tracked) && bounds.high >= 1023)
    }

    /// A fused multiply-add, rounded to nearest, whose inexact flag is not used.
    pub fn fused(&mut self, native: Native, [a, b, c]: [clif::Value; 3]) -> clif::Value {
        let result = self.ins().fma(a, b, c);
        if native.op.env.flush_to_zero || native.tracked {
            self.require_normal(native.value, result);
        }
        if native.tracked {
            // A zero that comes of cancelling a large enough addend is exact.
            let [sum, addend] = [result, c].map(|it| self.ins().fabs(it));
            let scale = self.ins().fadd(sum, addend);
            self.require_above(self.error_floor(result), scale, &[a, b]);
        }
        self.pass_on_doubts(native, result, native.tracked)
    }

    /// The exact result minus the rounded `result`, or a number of that sign.
    fn error(&mut self, kind: FloatKind, a: clif::Value, b: clif::Value, result: clif::Value) -> clif::Value {
        if matches!(kind, FloatKind::Add | FloatKind::Sub) {
            let b = if kind == FloatKind::Sub { self.ins().fneg(b) } else { b };
            let b_part = self.ins().fsub(result, a);
            let a_part = self.ins().fsub(result, b_part);
            let (a_lost, b_lost) = (self.ins().fsub(a, a_part), self.ins().fsub(b, b_part));
            return self.ins().fadd(a_lost, b_lost);
        }
        let negated = self.ins().fneg(result);
        match kind {
            FloatKind::Mul => self.ins().fma(a, b, negated),
            FloatKind::Div => {
                let remainder = self.ins().fma(negated, b, a);
                self.times_sign(remainder, b)
            }
            _ => self.ins().fma(negated, result, a),
        }
    }

    pub fn times_sign(&mut self, number: clif::Value, of: clif::Value) -> clif::Value {
        let sign_bit = self.number(of, -0.0);
        let sign = self.ins().band(of, sign_bit);
        self.ins().bxor(number, sign)
    }

    /// Notes whether `result` is inexact, and moves it to its neighbour if it was rounded the wrong way.
    pub fn apply_error(&mut self, native: Native, result: clif::Value, error: clif::Value) -> clif::Value {
        let zero = self.number(error, 0.0);
        if native.minds_inexact {
            self.note_inexact(native, error, zero);
        }
        let bits_type = self.type_of(result).as_int();
        let all_ones_if = |l: &mut Self, code, number| {
            let holds = l.ins().fcmp(code, number, zero);
            if bits_type.is_vector() { holds } else { l.ins().bmask(bits_type, holds) }
        };
        let bits = self.cast(bits_type, result);
        let negative = self.ins().sshr_imm_u(bits, i64::from(bits_type.lane_bits() - 1));
        // Adding -1 to the bits shrinks the magnitude. `(step ^ negative) - negative` negates the step.
        let step = match native.op.env.rounding {
            Rounding::NearestEven => return result,
            Rounding::NearestAway | Rounding::Odd => unreachable!("no arithmetic is compiled in these modes"),
            Rounding::TowardZero => {
                let (low, high) = (
                    all_ones_if(self, FloatCC::LessThan, error),
                    all_ones_if(self, FloatCC::GreaterThan, error),
                );
                self.ins().bitselect(negative, high, low)
            }
            Rounding::Down => {
                let low = all_ones_if(self, FloatCC::LessThan, error);
                let flipped = self.ins().bxor(low, negative);
                self.ins().isub(flipped, negative)
            }
            Rounding::Up => {
                let high = all_ones_if(self, FloatCC::GreaterThan, error);
                let flipped = self.ins().bxor(high, negative);
                self.ins().isub(negative, flipped)
            }
        };
        let moved = self.ins().iadd(bits, step);
        self.cast(self.type_of(result), moved)
    }

    pub fn note_inexact(&mut self, native: Native, a: clif::Value, b: clif::Value) {
        let differs = self.ins().fcmp(FloatCC::NotEqual, a, b);
        let differs = self.anywhere(differs);
        let [inexact, exact] =
            [Flags::INEXACT, Flags::NONE].map(|flags| self.ins().iconst(types::I8, i64::from(flags.0)));
        let status = self.ins().select(differs, inexact, exact);
        self.statuses.insert(native.value, Some(status));
    }

    /// Rounds an x87 result, already rounded to 53 bits in the same mode, to 24.
    fn round_to_single(&mut self, native: Native, result: clif::Value) -> clif::Value {
        if native.is_directed() {
            // A denormal has its 24th bit elsewhere.
            self.require_no_denormal(result);
            self.doubt(result, false);
            let mut bits = self.cast(types::I64, result);
            if native.op.env.rounding != Rounding::TowardZero {
                let negative = self.ins().sshr_imm_u(bits, 63);
                let away = if native.op.env.rounding == Rounding::Down {
                    negative
                } else {
                    self.ins().bnot(negative)
                };
                let increment = self.ins().band_imm_u(away, BEYOND_SINGLE);
                bits = self.ins().iadd(bits, increment);
            }
            let cut = self.ins().band_imm_s(bits, !BEYOND_SINGLE);
            return self.cast(types::F64, cut);
        }
        // Rounding twice goes wrong only on a tie that the first rounding made, which operands of 24 bits
        // cannot cause, because 53 is more than twice 24.
        let operands = native.operands.into_iter().zip(native.regs).take(native.op.kind.arity());
        let long: Vec<_> = operands.filter(|&(operand, _)| self.bounds(operand).digits > 24).collect();
        let tail = |l: &mut Self, reg| {
            let bits = l.cast(types::I64, reg);
            l.ins().band_imm_u(bits, BEYOND_SINGLE)
        };
        let tails: Vec<_> = long.into_iter().map(|(_, reg)| tail(self, reg)).collect();
        if let Some(tails) = tails.into_iter().reduce(|a, b| self.ins().bor(a, b)) {
            let lost = tail(self, result);
            let tie = self.ins().icmp_imm_u(IntCC::Equal, lost, (BEYOND_SINGLE + 1) / 2);
            let long = self.ins().icmp_imm_u(IntCC::NotEqual, tails, 0);
            let doubtful = self.ins().band(tie, long);
            self.leave_if(doubtful);
        }
        // Veltkamp's splitting, which breaks ties to even. If it overflows, it gives a NaN.
        let factor = self.number(result, (BEYOND_SINGLE + 2) as f64);
        let scaled = self.ins().fmul(result, factor);
        let excess = self.ins().fsub(scaled, result);
        self.ins().fsub(scaled, excess)
    }
}
