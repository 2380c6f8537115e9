//! Integer operations on lanes.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use exact::packed::{Lane, LaneOp};
use ir::{Op, Type, Value};

use super::Lowering;

/// The vector type with lanes of type `lane`.
pub(super) fn vector_of(lane: clif::Type) -> clif::Type {
    lane.by(128 / lane.bits()).expect("every lane type has a 128-bit vector")
}

fn lane_type(lane: Lane) -> clif::Type {
    [types::I8, types::I16, types::I32, types::I64][lane as usize]
}

impl Lowering<'_> {
    pub fn vector_constant(&mut self, ty: clif::Type, bits: u128) -> clif::Value {
        let constant = self.at.func.dfg.constants.insert(bits.to_le_bytes().as_slice().into());
        self.ins().vconst(ty, constant)
    }

    /// A vector, with lanes of type `lane`.
    pub fn lanes_of(&mut self, vector: Value, lane: clif::Type) -> clif::Value {
        let reg = self.one(vector);
        self.cast(vector_of(lane), reg)
    }

    pub fn vector(&mut self, op: Op) -> clif::Value {
        match op {
            Op::Shuffle(a, b, bytes)
                if let Op::Insert(_, 0, part) = self.code[a].op
                    && let ty @ (Type::F32 | Type::F64 | Type::I32 | Type::I64) = self.code[part].ty
                    && bytes.map(|byte| if a == b { byte % 16 } else { byte })
                        == std::array::from_fn(|n| (n % ty.bytes()) as u8) =>
            {
                let part = self.one(part);
                let lanes = vector_of(self.type_of(part));
                self.ins().splat(lanes, part)
            }
            Op::Shuffle(a, b, bytes) => {
                let [a, b] = [a, b].map(|vector| self.one(vector));
                self.shuffle(a, b, bytes)
            }
            Op::SignBits(lane, a) => {
                let a = self.lanes_of(a, lane_type(lane));
                self.ins().vhigh_bits(types::I32, a)
            }
            Op::Lanes(op, lane, a, count) if op.is_shift() => self.shift_lanes(op, lane, a, count),
            Op::Lanes(op, lane, a, b) => {
                let [a, b] = [a, b].map(|vector| self.lanes_of(vector, lane_type(lane)));
                self.each_lane(op, a, b)
            }
            _ => unreachable!("{op:?} is not about lanes"),
        }
    }

    /// The constant with `bits` in every lane of type `lane`.
    pub fn repeated(&mut self, lane: clif::Type, bits: u64) -> clif::Value {
        let ones = u128::MAX / (u128::MAX >> (128 - lane.bits()));
        self.vector_constant(vector_of(lane), u128::from(bits) * ones)
    }

    pub fn shuffle(&mut self, a: clif::Value, b: clif::Value, bytes: [u8; 16]) -> clif::Value {
        let [a, b] = [a, b].map(|vector| self.cast(types::I8X16, vector));
        let bytes = self.at.func.dfg.immediates.push(bytes.as_slice().into());
        self.ins().shuffle(a, b, bytes)
    }

    /// The whole products of the low lanes and of the high lanes.
    fn wide_products(&mut self, signed: bool, a: clif::Value, b: clif::Value) -> [clif::Value; 2] {
        [false, true].map(|high| {
            let [a, b] = [a, b].map(|vector| match (signed, high) {
                (true, false) => self.ins().swiden_low(vector),
                (true, true) => self.ins().swiden_high(vector),
                (false, false) => self.ins().uwiden_low(vector),
                (false, true) => self.ins().uwiden_high(vector),
            });
            self.ins().imul(a, b)
        })
    }

    /// Cranelift takes a count modulo the width, so larger ones are handled here.
    fn shift_lanes(&mut self, op: LaneOp, lane: Lane, a: Value, count: Value) -> clif::Value {
        let (a, most) = (self.lanes_of(a, lane_type(lane)), u64::from(lane.bits() - 1));
        let (fixed, count) = (self.code.constant(count), self.one(count));
        let fits = fixed.is_some_and(|count| count <= most.into());
        let shifted = match op {
            LaneOp::Shl => self.ins().ishl(a, count),
            LaneOp::Shr => self.ins().ushr(a, count),
            _ if fits => self.ins().sshr(a, count),
            _ => {
                let most = self.word(most);
                let count = self.ins().umin(count, most);
                return self.ins().sshr(a, count);
            }
        };
        if fits {
            return shifted;
        }
        let zero = self.vector_constant(self.type_of(a), 0);
        let too_far = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, count, most as i64);
        self.ins().select(too_far, zero, shifted)
    }

    fn each_lane(&mut self, op: LaneOp, a: clif::Value, b: clif::Value) -> clif::Value {
        match op {
            LaneOp::Add => self.ins().iadd(a, b),
            LaneOp::Sub => self.ins().isub(a, b),
            LaneOp::Mul => self.ins().imul(a, b),
            LaneOp::AddSaturatingSigned => self.ins().sadd_sat(a, b),
            LaneOp::AddSaturatingUnsigned => self.ins().uadd_sat(a, b),
            LaneOp::SubSaturatingSigned => self.ins().ssub_sat(a, b),
            LaneOp::SubSaturatingUnsigned => self.ins().usub_sat(a, b),
            LaneOp::MinSigned => self.ins().smin(a, b),
            LaneOp::MinUnsigned => self.ins().umin(a, b),
            LaneOp::MaxSigned => self.ins().smax(a, b),
            LaneOp::MaxUnsigned => self.ins().umax(a, b),
            LaneOp::Eq => self.ins().icmp(IntCC::Equal, a, b),
            LaneOp::Greater => self.ins().icmp(IntCC::SignedGreaterThan, a, b),
            LaneOp::Average => self.ins().avg_round(a, b),
            LaneOp::Abs => self.ins().iabs(a),
            LaneOp::NarrowSigned => self.ins().snarrow(a, b),
            LaneOp::NarrowUnsigned => self.ins().unarrow(a, b),
            LaneOp::WidenSigned => self.ins().swiden_low(a),
            LaneOp::WidenUnsigned => self.ins().uwiden_low(a),
            LaneOp::MulAddPairs => {
                let [low, high] = self.wide_products(true, a, b);
                self.ins().iadd_pairwise(low, high)
            }
            LaneOp::MulHighSigned | LaneOp::MulHighUnsigned => {
                let products = self.wide_products(op == LaneOp::MulHighSigned, a, b);
                let [low, high] = products.map(|product| self.ins().sshr_imm_u(product, 16));
                self.ins().snarrow(low, high)
            }
            LaneOp::MulHighRounded => {
                // Only the square of the most negative number saturates, and it must wrap.
                let (product, least) = (self.ins().sqmul_round_sat(a, b), self.repeated(types::I16, 0x8000));
                let greater = self.ins().smax(a, b);
                let wraps = self.ins().icmp(IntCC::Equal, greater, least);
                self.ins().bxor(product, wraps)
            }
            LaneOp::MulEvenSigned | LaneOp::MulEvenUnsigned => {
                let even = std::array::from_fn(|i| (i / 4 % 2 * 8 + i % 4) as u8);
                let [a, b] = [a, b].map(|vector| {
                    let gathered = self.shuffle(vector, vector, even);
                    self.cast(types::I32X4, gathered)
                });
                self.wide_products(op == LaneOp::MulEvenSigned, a, b)[0]
            }
            LaneOp::MulAddMixedPairs => {
                let [a, b] = [a, b].map(|vector| self.cast(types::I16X8, vector));
                let lifted = [a, b].map(|vector| self.ins().ishl_imm_u(vector, 8));
                let [even, odd] = [lifted, [a, b]].map(|[a, b]| {
                    let (a, b) = (self.ins().ushr_imm_u(a, 8), self.ins().sshr_imm_u(b, 8));
                    self.ins().imul(a, b)
                });
                self.ins().sadd_sat(even, odd)
            }
            LaneOp::SumOfDistances => {
                let (greater, less) = (self.ins().umax(a, b), self.ins().umin(a, b));
                let distances = self.ins().isub(greater, less);
                [types::I16, types::I32, types::I64].into_iter().fold(distances, |sums, lane| {
                    let (sums, half) = (self.cast(vector_of(lane), sums), lane.bits() / 2);
                    let mask = self.repeated(lane, (1 << half) - 1);
                    let (low, high) =
                        (self.ins().band(sums, mask), self.ins().ushr_imm_u(sums, i64::from(half)));
                    self.ins().iadd(low, high)
                })
            }
            LaneOp::Lookup => {
                let mask = self.repeated(types::I8, 0x8F);
                let positions = self.ins().band(b, mask);
                self.ins().swizzle(a, positions)
            }
            LaneOp::Shl | LaneOp::Shr | LaneOp::Sar => unreachable!("a shift takes a count"),
        }
    }
}
