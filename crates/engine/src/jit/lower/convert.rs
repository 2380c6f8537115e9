//! Conversions to narrower floats, and to and from integers.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use exact::Rounding;
use ir::Type;

use super::float::Native;
use super::rounding::Bounds;
use super::{Lowering, host_type};

impl Lowering<'_> {
    /// Rounds `wide`, an `f64` or two, to `f32`.
    pub fn demote(&mut self, native: Native, wide: clif::Value) -> clif::Value {
        let packed = self.type_of(wide).is_vector();
        let mut result =
            if packed { self.ins().fvdemote(wide) } else { self.ins().fdemote(types::F32, wide) };
        if native.op.env.flush_to_zero || native.tracked {
            self.require_above(f32::MIN_POSITIVE.into(), wide, &[wide]);
        }
        if native.minds_inexact || native.is_directed() {
            let back = self.ins().fpromote(types::F64, result);
            let error = self.ins().fsub(wide, back);
            result = self.apply_error(native, result, error);
            self.doubt(error, true);
        }
        self.pass_on_doubts(native, result, native.tracked)
    }

    /// The operand rounded to a whole number.
    pub fn integral(&mut self, native: Native) -> clif::Value {
        let a = native.regs[0];
        let result = match native.op.env.rounding {
            Rounding::NearestEven => self.ins().nearest(a),
            Rounding::Down => self.ins().floor(a),
            Rounding::Up => self.ins().ceil(a),
            Rounding::TowardZero => self.ins().trunc(a),
            Rounding::NearestAway => {
                // The number just below a half carries every tie over, and nothing below one.
                let is_single = self.type_of(a).lane_type() == types::F32;
                let nearly_half = if is_single { 0.5f32.next_down().into() } else { 0.5f64.next_down() };
                let nearly_half = self.number(a, nearly_half);
                let outward = self.times_sign(nearly_half, a);
                let moved = self.ins().fadd(a, outward);
                self.ins().trunc(moved)
            }
            Rounding::Odd => unreachable!("only a conversion rounds to odd"),
        };
        if native.minds_inexact {
            self.note_inexact(native, a, result);
        }
        result
    }

    pub fn float_to_integer(&mut self, native: Native) -> clif::Value {
        let (a, to) = (native.regs[0], native.op.to);
        let truncates = native.op.env.rounding == Rounding::TowardZero
            && !native.tracked
            && self.type_of(a) != types::F64X2;
        let whole = if truncates { a } else { self.integral(native) };
        if cfg!(target_arch = "x86_64") && (native.op.from, to) == (Type::F32, Type::I32) && !native.tracked {
            let is_vector = self.type_of(a).is_vector();
            let lanes = if is_vector { whole } else { self.ins().splat(types::F32X4, whole) };
            let converted = self.ins().x86_cvtt2dq(types::I32X4, lanes);
            return if is_vector { converted } else { self.ins().extractlane(converted, 0) };
        }
        let (magnitude, limit) = (self.ins().fabs(whole), self.number(a, (1u64 << (to.bits() - 1)) as f64));
        let fits = self.ins().fcmp(FloatCC::LessThan, magnitude, limit);
        let (converted, indefinite) = if self.type_of(a) == types::F64X2 {
            // The sum has the number in its low bits, in two's complement.
            let shifter = self.number(a, (3u64 << 51) as f64);
            let shifted = self.ins().fadd(whole, shifter);
            (self.cast(types::I64X2, shifted), self.repeated(types::I64, 1 << 31))
        } else if self.type_of(a).is_vector() {
            let indefinite = self.number(a, -0.0);
            (self.ins().fcvt_to_sint_sat(types::I32X4, whole), self.cast(types::I32X4, indefinite))
        } else {
            let converted =
                self.ins().fcvt_to_sint_sat(if to == Type::I64 { types::I64 } else { types::I32 }, whole);
            (
                self.resize(host_type(to), converted),
                self.ins().iconst(host_type(to), (1u64 << (to.bits() - 1)) as i64),
            )
        };
        if native.tracked {
            self.doubt(whole, false);
            let invalid = self.ins().fcmp(FloatCC::GreaterThanOrEqual, magnitude, limit);
            let invalid = self.anywhere(invalid);
            self.leave_if(invalid);
        }
        let result = if native.tracked { converted } else { self.choose(fits, converted, indefinite) };
        if self.type_of(a) != types::F64X2 {
            return result;
        }
        let zero = self.vector_constant(types::I8X16, 0);
        self.shuffle(result, zero, [0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27])
    }

    pub fn float_from_integer(&mut self, native: Native) -> clif::Value {
        let Native { value, op, regs: [a, ..], .. } = native;
        if self.type_of(a).is_vector() {
            return if op.to == Type::F32 {
                self.ins().fcvt_from_sint(types::F32X4, a)
            } else {
                let wide = self.ins().swiden_low(a);
                self.ins().fcvt_from_sint(types::F64X2, wide)
            };
        }
        if op.to != Type::F80 && !native.minds_inexact && !native.is_directed() {
            return self.ins().fcvt_from_sint(host_type(op.to), a);
        }
        if op.from == Type::I64 {
            let biased = self.ins().iadd_imm_u(a, 1 << 53);
            let inexact = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, biased, 1 << 54);
            self.leave_if(inexact);
        }
        self.doubts.bounds.insert(value, Bounds::of_format(op.from));
        let exact = self.ins().fcvt_from_sint(types::F64, a);
        if op.to == Type::F32 { self.demote(native, exact) } else { exact }
    }
}
