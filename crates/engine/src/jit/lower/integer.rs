//! Integer and bit operations.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use ir::{BinaryOp, Cond, Op, Type, UnaryOp, Value};

use super::{Lowering, host_type};

impl Lowering<'_> {
    /// A floating operation that is not about x87 values or lanes.
    pub fn integer(&mut self, ty: Type, op: Op) -> clif::Value {
        match op {
            Op::Unary(op, a) => self.unary(ty, op, a),
            Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Sar), a, count) => {
                let (a, count) = (self.one(a), self.one(self.shift_count(ty, count)));
                self.binary(op, a, count)
            }
            Op::Binary(BinaryOp::And, a, b)
                if ty == Type::V128
                    && let Some((kept, inverted)) =
                        [(a, b), (b, a)].into_iter().find_map(|(x, y)| Some((x, self.inverse(y)?))) =>
            {
                let (kept, inverted) = self.pair(kept, inverted);
                self.ins().band_not(kept, inverted)
            }
            Op::Binary(op, a, b) => {
                let (a, b) = self.pair(a, b);
                self.binary(op, a, b)
            }
            Op::Compare(cond @ (Cond::Eq | Cond::Ne), sum, zero)
                if self.at_hand(sum).is_none()
                    && let (Some(0), (Some(base), offset)) =
                        (self.code.constant(zero), self.code.split_offset(sum)) =>
            {
                let (ty, base) = (self.code[sum].ty, self.one(base));
                let negated =
                    self.ins().iconst(host_type(ty), (offset.wrapping_neg() as u128 & ty.mask()) as i64);
                self.compare(cond, base, negated)
            }
            Op::Compare(cond, a, b) => {
                let (a, b) = self.pair(a, b);
                self.compare(cond, a, b)
            }
            Op::Select(condition, a, b) => {
                let ((a, b), condition) = (self.pair(a, b), self.one(condition));
                self.ins().select(condition, a, b)
            }
            Op::Extract(whole, piece) if self.code[whole].ty == Type::V128 => {
                let vector = self.lanes_of(whole, host_type(ty));
                self.ins().extractlane(vector, piece)
            }
            Op::Extract(whole, piece) => {
                let whole = self.one(whole);
                let shift = i64::from(u32::from(piece) * ty.bits());
                let moved = if piece == 0 { whole } else { self.ins().ushr_imm_u(whole, shift) };
                self.resize(host_type(ty), moved)
            }
            Op::Insert(whole, piece, part) => self.insert(ty, whole, piece, part),
            _ => unreachable!("{op:?} does not float"),
        }
    }

    /// The count without what cannot change it modulo the width of `ty`.
    fn shift_count(&self, ty: Type, count: Value) -> Value {
        let low = u128::from(ty.bits() - 1);
        match self.code[count].op {
            Op::Binary(BinaryOp::And, inner, mask)
                if self.code.constant(mask).is_some_and(|it| it & low == low) =>
            {
                self.shift_count(ty, inner)
            }
            Op::Unary(UnaryOp::ZeroExtend, inner) | Op::Extract(inner, 0)
                if self.code[inner].ty.is_integer() =>
            {
                self.shift_count(ty, inner)
            }
            _ => count,
        }
    }

    /// The vector of which `value` has every bit flipped.
    fn inverse(&self, value: Value) -> Option<Value> {
        let Op::Binary(BinaryOp::Xor, inner, ones) = self.code[value].op else { return None };
        (self.code.constant(ones) == Some(u128::MAX)).then_some(inner)
    }

    /// Two operands, with the same lanes if they are vectors.
    fn pair(&mut self, a: Value, b: Value) -> (clif::Value, clif::Value) {
        let (a, b) = (self.one(a), self.one(b));
        (a, self.cast(self.type_of(a), b))
    }

    fn insert(&mut self, ty: Type, whole: Value, piece: u8, part: Value) -> clif::Value {
        let (part_type, part) = (self.code[part].ty, self.one(part));
        if ty == Type::V128 {
            // The bits of a float need not pass through an integer register.
            let part = self
                .operand_of(Opcode::Bitcast, part)
                .filter(|&it| self.type_of(it).is_float())
                .unwrap_or(part);
            let vector = self.lanes_of(whole, self.type_of(part));
            return self.ins().insertlane(vector, part, piece);
        }
        let (whole, shift) = (self.one(whole), u32::from(piece) * part_type.bits());
        let rest = self.ins().band_imm_u(whole, (ty.mask() & !(part_type.mask() << shift)) as i64);
        let part = self.resize(host_type(ty), part);
        let part = if shift == 0 { part } else { self.ins().ishl_imm_u(part, i64::from(shift)) };
        self.ins().bor(rest, part)
    }

    fn unary(&mut self, ty: Type, op: UnaryOp, a: Value) -> clif::Value {
        let (from, to, a) = (self.code[a].ty, host_type(ty), self.one(a));
        match op {
            UnaryOp::ZeroExtend => self.resize(to, a),
            UnaryOp::SignExtend if from == Type::Bool => self.ins().bmask(to, a),
            UnaryOp::SignExtend => self.ins().sextend(to, a),
            UnaryOp::Bitcast => self.cast(to, a),
            UnaryOp::CountOnes => self.ins().popcnt(a),
            UnaryOp::LeadingZeros => self.ins().clz(a),
            UnaryOp::TrailingZeros => self.ins().ctz(a),
            UnaryOp::SwapBytes if ty == Type::I8 => a,
            UnaryOp::SwapBytes => self.ins().bswap(a),
            UnaryOp::EvenParity => {
                let byte = self.resize(types::I8, a);
                let ones = self.ins().popcnt(byte);
                let flipped = self.ins().bnot(ones);
                self.ins().band_imm_u(flipped, 1)
            }
            UnaryOp::FlipSign => self.ins().fneg(a),
            UnaryOp::ClearSign => self.ins().fabs(a),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: clif::Value, b: clif::Value) -> clif::Value {
        let ty = self.type_of(a);
        match op {
            BinaryOp::Add => self.ins().iadd(a, b),
            BinaryOp::Sub => self.ins().isub(a, b),
            BinaryOp::Mul => self.ins().imul(a, b),
            BinaryOp::MulHighUnsigned if ty == types::I64 => self.ins().umulhi(a, b),
            BinaryOp::MulHighSigned if ty == types::I64 => self.ins().smulhi(a, b),
            BinaryOp::MulHighUnsigned | BinaryOp::MulHighSigned => {
                let [a, b] = [a, b].map(|factor| match op {
                    BinaryOp::MulHighSigned => self.ins().sextend(types::I64, factor),
                    _ => self.ins().uextend(types::I64, factor),
                });
                let product = self.ins().imul(a, b);
                let high = self.ins().ushr_imm_u(product, i64::from(ty.bits()));
                self.resize(ty, high)
            }
            BinaryOp::DivUnsigned => self.ins().udiv(a, b),
            BinaryOp::DivSigned => self.ins().sdiv(a, b),
            BinaryOp::RemUnsigned => self.ins().urem(a, b),
            BinaryOp::RemSigned => self.ins().srem(a, b),
            // The status of a float operation that has passed its guards is often just that.
            BinaryOp::And if self.is_zero(a) => a,
            BinaryOp::Or if self.is_zero(b) => a,
            BinaryOp::And => self.ins().band(a, b),
            BinaryOp::Or => self.ins().bor(a, b),
            BinaryOp::Xor => self.ins().bxor(a, b),
            BinaryOp::Shl => self.ins().ishl(a, b),
            BinaryOp::Shr => self.ins().ushr(a, b),
            BinaryOp::Sar => self.ins().sshr(a, b),
            BinaryOp::RotateLeft => self.ins().rotl(a, b),
            BinaryOp::RotateRight => self.ins().rotr(a, b),
        }
    }

    fn is_zero(&self, reg: clif::Value) -> bool {
        matches!(self.definition(reg), Some(clif::InstructionData::UnaryImm { imm, .. }) if imm.bits() == 0)
    }

    /// A quotient or remainder, guarded against the divisors on which the host could trap.
    pub fn divide(&mut self, op: BinaryOp, a: Value, b: Value) -> clif::Value {
        let (a, b) = self.pair(a, b);
        let unsafe_divisor = if matches!(op, BinaryOp::DivSigned | BinaryOp::RemSigned) {
            let next = self.ins().iadd_imm_u(b, 1);
            self.ins().icmp_imm_u(IntCC::UnsignedLessThan, next, 2)
        } else {
            self.ins().icmp_imm_u(IntCC::Equal, b, 0)
        };
        self.leave_if(unsafe_divisor);
        self.binary(op, a, b)
    }

    fn compare(&mut self, cond: Cond, a: clif::Value, b: clif::Value) -> clif::Value {
        let code = match cond {
            Cond::Eq => IntCC::Equal,
            Cond::Ne => IntCC::NotEqual,
            Cond::Below => IntCC::UnsignedLessThan,
            Cond::BelowOrEq => IntCC::UnsignedLessThanOrEqual,
            Cond::Less => IntCC::SignedLessThan,
            Cond::LessOrEq => IntCC::SignedLessThanOrEqual,
            Cond::AddOverflows => return self.ins().sadd_overflow(a, b).1,
            Cond::SubOverflows => return self.ins().ssub_overflow(a, b).1,
            Cond::MulOverflows => return self.ins().smul_overflow(a, b).1,
            Cond::NibbleCarries | Cond::NibbleBorrows => {
                let result =
                    if cond == Cond::NibbleCarries { self.ins().iadd(a, b) } else { self.ins().isub(a, b) };
                let operands = self.ins().bxor(a, b);
                let carries = self.ins().bxor(operands, result);
                let carry = self.ins().band_imm_u(carries, 16);
                return self.ins().icmp_imm_u(IntCC::NotEqual, carry, 0);
            }
        };
        self.ins().icmp(code, a, b)
    }
}
