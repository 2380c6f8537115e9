//! Vector operations, a lane at a time. Lanes that nothing uses vanish later.

use exact::packed::LaneOp;
use ir::{BinaryOp, Cond, FloatKind, FloatOp, Op, Outcomes, Type, UnaryOp, Value};

use super::Round;
use super::step::Run;
use crate::graph::{Facts, Graph, Pieces, bits_type};

impl Round<'_> {
    pub(super) fn on_vectors(&mut self, run: &Run, ty: Type, op: Op) -> Pieces {
        let of = |value: Value| &run.values[value.index()];
        let mut is_constant = true;
        op.for_each_operand(|it| is_constant &= self.graph.constant_of(of(it)).is_some());
        if is_constant {
            let bits = ir::eval(run.code, ty, &op, |it| self.graph.constant_of(of(it)).unwrap_or_default());
            return self.graph.constant_pieces(&bits.to_le_bytes()[..ty.bytes()]);
        }
        if let Op::Lanes(LaneOp::Lookup, _, a, b) = op
            && let Some(positions) = self.graph.constant_of(of(b))
        {
            let mut pieces = Pieces::default();
            for at in positions.to_le_bytes().map(usize::from) {
                pieces.append(&if at < 0x80 {
                    of(a).slice(at % 16..at % 16 + 1)
                } else {
                    self.graph.constant_pieces(&[0])
                });
            }
            return pieces;
        }
        // This only moves the odd quarters down, for a product of those.
        if let Op::Lanes(LaneOp::Shr, lane, a, b) = op
            && let Some(count) = self.graph.constant_of(of(b)).filter(|&it| it == 32 && lane.bits() == 64)
        {
            let mut pieces = Pieces::default();
            for start in [0, 8] {
                pieces.append(&self.graph.padded(of(a).slice(start + count as usize / 8..start + 8), 8));
            }
            return pieces;
        }
        let lanes = match op {
            Op::Binary(op, a, b) => self.in_parts(of(a), of(b), |this, a, b| this.graph.binary(op, a, b)),
            Op::Select(condition, a, b) => {
                let condition = self.scalar(run, condition);
                self.in_parts(of(a), of(b), |this, a, b| this.graph.select(condition, a, b))
            }
            Op::Float(float, operands) => (0..128 / float.from.bits().max(float.to.bits()) as usize)
                .map(|lane| {
                    let operands = operands.map(|it| self.lane(float.from, of(it), lane));
                    self.float(float, operands)
                })
                .collect(),
            Op::SignBits(lane, a) => {
                let (lane, mut bits) = (integer(lane.bits()), self.graph.constant(ty, 0));
                for at in 0..16 / lane.bytes() {
                    let own = self.lane(lane, of(a), at);
                    let sign = self.graph.with(BinaryOp::Shr, own, (lane.bits() - 1).into());
                    let sign = self.graph.resize(ty, sign);
                    let placed = self.graph.with(BinaryOp::Shl, sign, at as u128);
                    bits = self.graph.binary(BinaryOp::Or, bits, placed);
                }
                vec![bits]
            }
            Op::Lanes(op @ (LaneOp::WidenSigned | LaneOp::WidenUnsigned), lane, a, _) => {
                let extend =
                    if op == LaneOp::WidenSigned { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend };
                let each = (0..64 / lane.bits() as usize).map(|at| {
                    let narrow = self.lane(integer(lane.bits()), of(a), at);
                    self.graph.unary(integer(2 * lane.bits()), extend, narrow)
                });
                each.collect()
            }
            Op::Call(intrinsic, [a, ..])
                if intrinsic.name.ends_with("_rcp") || intrinsic.name.ends_with("_rsqrt") =>
            {
                let one = self.graph.constant(Type::I8, 1);
                let each = (0..4).map(|at| {
                    let own = self.lane(Type::F32, of(a), at);
                    self.graph.make(Type::F32, Op::Call(intrinsic, [own, one, own, own]))
                });
                each.collect()
            }
            Op::Lanes(op, lane, a, b)
                if let Some(lanes) = self.across_lanes(op, integer(lane.bits()), of(a), of(b)) =>
            {
                lanes
            }
            Op::Lanes(op, lane, a, b) => {
                let lane = if matches!(op, LaneOp::MulEvenSigned | LaneOp::MulEvenUnsigned) {
                    Type::I64
                } else {
                    integer(lane.bits())
                };
                let each = (0..16 / lane.bytes()).map(|at| {
                    let second = if op.is_shift() {
                        self.lane(Type::I64, of(b), 0)
                    } else {
                        self.lane(lane, of(b), at)
                    };
                    let first = self.lane(lane, of(a), at);
                    self.on_lane(op, first, second)
                });
                each.collect::<Option<_>>().unwrap_or_default()
            }
            _ => Vec::new(),
        };
        if lanes.is_empty() {
            return self.graph.unknown_pieces(ty.bytes(), "a port has no form for this vector operation");
        }
        let mut pieces = Pieces::default();
        lanes.into_iter().for_each(|it| pieces.append(&self.graph.pieces(it)));
        self.graph.padded(pieces, ty.bytes())
    }

    fn lane(&mut self, ty: Type, vector: &Pieces, lane: usize) -> Value {
        self.graph.join(ty, &vector.slice(lane * ty.bytes()..(lane + 1) * ty.bytes()))
    }

    /// The operations whose results do not keep to their operands' lanes, or need more room on the way.
    fn across_lanes(&mut self, op: LaneOp, ty: Type, a: &Pieces, b: &Pieces) -> Option<Vec<Value>> {
        use BinaryOp::{Add, And, Mul, Shl, Shr, Sub};
        use LaneOp::*;
        let is_signed = matches!(
            op,
            NarrowSigned | NarrowUnsigned | MulAddPairs | AddSaturatingSigned | SubSaturatingSigned
        );
        if !is_signed
            && !matches!(
                op,
                Lookup | Average | SumOfDistances | AddSaturatingUnsigned | SubSaturatingUnsigned
            )
            || ty == Type::I64
        {
            return None;
        }
        let [xs, ys] = [a, b].map(|vector| {
            let each = (0..16 / ty.bytes()).map(|at| {
                let lane = self.lane(ty, vector, at);
                self.graph.unary(
                    Type::I64,
                    if is_signed { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend },
                    lane,
                )
            });
            Vec::from_iter(each)
        });
        let (halves, graph) = ([0, 1].map(|it| self.lane(Type::I64, a, it)), &mut self.graph);
        let each =
            |graph: &mut Graph, op| Vec::from_iter(xs.iter().zip(&ys).map(|(&x, &y)| graph.binary(op, x, y)));
        let sums = |graph: &mut Graph, parts: Vec<Value>, count| {
            Vec::from_iter(
                parts
                    .chunks(count)
                    .filter_map(|it| it.iter().copied().reduce(|a, b| graph.binary(Add, a, b))),
            )
        };
        let (to, wide) = match op {
            NarrowSigned | NarrowUnsigned => (integer(ty.bits() / 2), [xs, ys].concat()),
            AddSaturatingSigned | AddSaturatingUnsigned | Average => (ty, each(graph, Add)),
            SubSaturatingSigned | SubSaturatingUnsigned => (ty, each(graph, Sub)),
            MulAddPairs => {
                let products = each(graph, Mul);
                (integer(2 * ty.bits()), sums(graph, products, 2))
            }
            SumOfDistances => {
                let distances = xs.iter().zip(&ys).map(|(&x, &y)| {
                    let (is_less, up, down) =
                        (graph.compare(Cond::Less, x, y), graph.binary(Sub, y, x), graph.binary(Sub, x, y));
                    graph.select(is_less, up, down)
                });
                let distances = distances.collect();
                (Type::I64, sums(graph, distances, 8))
            }
            _ => (ty, ys),
        };
        let each = wide.into_iter().map(|value| {
            let zero = graph.constant(Type::I64, 0);
            let value = match op {
                MulAddPairs | SumOfDistances => value,
                Average => {
                    let raised = graph.with(Add, value, 1);
                    graph.with(Shr, raised, 1)
                }
                Lookup => {
                    let [is_low, is_kept] = [8, 0x80].map(|bit| {
                        let bit = graph.with(And, value, bit);
                        graph.compare(Cond::Eq, bit, zero)
                    });
                    let (half, count) =
                        (graph.select(is_low, halves[0], halves[1]), graph.with(Shl, value, 3));
                    let entry = graph.binary(Shr, half, count);
                    graph.select(is_kept, entry, zero)
                }
                _ => {
                    let is_signed = is_signed && op != NarrowUnsigned;
                    let most = to.mask() >> u32::from(is_signed);
                    let [least, most] =
                        [if is_signed { !most } else { 0 }, most].map(|it| graph.constant(Type::I64, it));
                    [(value, least, least), (most, value, most)].into_iter().fold(
                        value,
                        |kept, (small, large, limit)| {
                            let is_beyond = graph.compare(Cond::Less, small, large);
                            if graph.decide(is_beyond, &Facts::default()) == Some(false) {
                                kept
                            } else {
                                graph.select(is_beyond, limit, kept)
                            }
                        },
                    )
                }
            };
            graph.resize(to, value)
        });
        Some(each.collect())
    }

    /// A bitwise operation on halves, or on quarters where either operand has those.
    fn in_parts(
        &mut self,
        a: &Pieces,
        b: &Pieces,
        op: impl Fn(&mut Self, Value, Value) -> Value,
    ) -> Vec<Value> {
        let mut parts = Vec::new();
        for half in [0..8, 8..16] {
            let halves = [a.slice(half.clone()), b.slice(half)];
            let shaped = || halves.iter().flat_map(|it| &it.0).filter(|&&it| !self.graph.is_shapeless(it));
            let ty = if shaped().any(|it| it.len == 4) && shaped().all(|it| it.len <= 4) {
                Type::I32
            } else {
                Type::I64
            };
            for lane in 0..8 / ty.bytes() {
                let [a, b] = [&halves[0], &halves[1]].map(|it| self.lane(ty, it, lane));
                parts.push(op(self, a, b));
            }
        }
        parts
    }

    pub(super) fn float(&mut self, op: FloatOp, operands: [Value; 3]) -> Value {
        let FloatKind::Compare { holds, .. } = op.kind else {
            return self.graph.make(op.to, Op::Float(op, operands));
        };
        let holds = self
            .graph
            .make(Type::Bool, Op::Order(op.env, operands[0], operands[1], Outcomes(holds.map(u16::from))));
        self.mask(bits_type(op.to), holds)
    }

    fn mask(&mut self, ty: Type, condition: Value) -> Value {
        let [ones, zeros] = [u128::MAX, 0].map(|it| self.graph.constant(ty, it));
        self.graph.select(condition, ones, zeros)
    }

    fn on_lane(&mut self, op: LaneOp, a: Value, b: Value) -> Option<Value> {
        let (ty, graph) = (self.graph.ty(a), &mut self.graph);
        let mut choose = |cond, x, y| {
            let holds = graph.compare(cond, x, y);
            graph.select(holds, a, b)
        };
        Some(match op {
            LaneOp::MinSigned => choose(Cond::Less, a, b),
            LaneOp::MinUnsigned => choose(Cond::Below, a, b),
            LaneOp::MaxSigned => choose(Cond::Less, b, a),
            LaneOp::MaxUnsigned => choose(Cond::Below, b, a),
            LaneOp::Add => graph.binary(BinaryOp::Add, a, b),
            LaneOp::Sub => graph.binary(BinaryOp::Sub, a, b),
            LaneOp::Mul => graph.binary(BinaryOp::Mul, a, b),
            LaneOp::MulHighSigned => graph.binary(BinaryOp::MulHighSigned, a, b),
            LaneOp::MulHighUnsigned => graph.binary(BinaryOp::MulHighUnsigned, a, b),
            LaneOp::MulEvenSigned | LaneOp::MulEvenUnsigned => {
                let extend =
                    if op == LaneOp::MulEvenSigned { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend };
                let [a, b] = [a, b].map(|it| {
                    let low = graph.resize(Type::I32, it);
                    graph.unary(ty, extend, low)
                });
                graph.binary(BinaryOp::Mul, a, b)
            }
            LaneOp::Eq | LaneOp::Greater => {
                let holds = if op == LaneOp::Eq {
                    graph.compare(Cond::Eq, a, b)
                } else {
                    graph.compare(Cond::Less, b, a)
                };
                self.mask(ty, holds)
            }
            LaneOp::Abs => {
                let zero = graph.constant(ty, 0);
                let (is_negative, negated) =
                    (graph.compare(Cond::Less, a, zero), graph.binary(BinaryOp::Sub, zero, a));
                graph.select(is_negative, negated, a)
            }
            LaneOp::Sar => graph.with(BinaryOp::Sar, a, graph.bits(b)?.min((ty.bits() - 1).into())),
            LaneOp::Shl | LaneOp::Shr => {
                let [width, zero] =
                    [(Type::I64, ty.bits().into()), (ty, 0)].map(|it| graph.constant(it.0, it.1));
                let (fits, count) = (graph.compare(Cond::Below, b, width), graph.resize(ty, b));
                let shifted =
                    graph.binary(if op == LaneOp::Shl { BinaryOp::Shl } else { BinaryOp::Shr }, a, count);
                graph.select(fits, shifted, zero)
            }
            _ => return None,
        })
    }
}

fn integer(bits: u32) -> Type {
    Type::integer(bits as usize / 8).expect("a lane has the size of an integer")
}
