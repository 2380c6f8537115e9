//! Rewrites that take values back to what the source said.

use ir::BinaryOp::{self, *};
use ir::UnaryOp::{self, Bitcast, ClearSign, FlipSign, SignExtend, ZeroExtend};
use ir::{Cond, FloatKind, Op, Type, Value};

use super::{Graph, Source, bits_type};

/// Whether an operation rounds an x87 register to a narrower float.
fn is_store(op: Op) -> bool {
    matches!(op, Op::Float(op, _) if op.kind == FloatKind::Convert && op.from == Type::F80)
}

impl Graph {
    /// The bits that may be set.
    pub fn possible(&self, value: Value) -> u128 {
        self.ty(value).mask() & !self.known[value.index()].0
    }

    pub(super) fn learn_bits(&mut self) {
        while let Some(inst) = self.ir.code.0.get(self.known.len()) {
            let of = |value: Value| self.known[value.index()];
            let (zeros, ones) = match inst.op {
                Op::Const(bits) => (!bits, bits),
                Op::Unary(ZeroExtend, a) => (of(a).0 | !self.ty(a).mask(), of(a).1),
                Op::Unary(Bitcast, a) | Op::Extract(a, 0) => of(a),
                Op::Unary(ClearSign, _) => (!(inst.ty.mask() >> 1), 0),
                Op::Unary(UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros, _) => {
                    (!0x7F, 0)
                }
                Op::Binary(And, a, b) => (of(a).0 | of(b).0, of(a).1 & of(b).1),
                Op::Binary(Or, a, b) => (of(a).0 & of(b).0, of(a).1 | of(b).1),
                Op::Binary(Xor, a, b) => {
                    (of(a).0 & of(b).0 | of(a).1 & of(b).1, of(a).0 & of(b).1 | of(a).1 & of(b).0)
                }
                Op::Binary(Shl, a, b) if let Some(n) = self.count(b) => {
                    (!(self.possible(a) << n), of(a).1 << n)
                }
                Op::Binary(Shr, a, b) if let Some(n) = self.count(b) => {
                    (!(self.possible(a) >> n), of(a).1 >> n)
                }
                Op::Binary(op @ (Add | Sub | Mul), a, b) => {
                    let [a, b] = [a, b].map(|it| of(it).0.trailing_ones());
                    (!u128::MAX.unbounded_shl(if op == Mul { a + b } else { a.min(b) }), 0)
                }
                Op::Select(_, a, b) => (of(a).0 & of(b).0, of(a).1 & of(b).1),
                Op::Order(.., table) => (!table.0.iter().fold(0, |bits, &it| bits | u128::from(it)), 0),
                _ => (0, 0),
            };
            self.known.push((zeros & inst.ty.mask(), ones & inst.ty.mask()));
        }
    }

    /// A constant shift count.
    pub fn count(&self, value: Value) -> Option<u32> {
        self.bits(value).map(|bits| bits as u32 & (self.ty(value).bits() - 1))
    }

    pub(super) fn rewrite(&mut self, ty: Type, op: Op) -> Option<Value> {
        let (mut is_constant, mut is_garbage) = (true, true);
        op.for_each_operand(|it| {
            is_constant &= self.bits(it).is_some();
            is_garbage &= self.is_garbage(it);
        });
        match op {
            Op::Const(_) => None,
            _ if is_constant => {
                let bits = ir::eval(&self.ir.code, ty, &op, |it| self.bits(it).unwrap_or_default());
                Some(self.constant(ty, bits))
            }
            Op::Unary(Bitcast, _) | Op::Extract(..) | Op::Float(..) if is_garbage => Some(self.garbage(ty)),
            Op::Unary(op, a) => self.rewrite_unary(ty, op, a),
            Op::Extract(a, 0) if self.ty(a).is_integer() => self.truncate(ty, a),
            Op::Binary(op @ (Add | Mul | And | Or | Xor), a, b) if self.bits(a).is_some() => {
                Some(self.binary(op, b, a))
            }
            Op::Binary(op, a, b) => self.division(op, a, b).or_else(|| match self.bits(b) {
                Some(bits) => self.with_constant(ty, op, a, bits),
                None => self.rewrite_binary(ty, op, a, b),
            }),
            Op::Compare(cond, a, b) => self.rewrite_compare(cond, a, b),
            Op::Select(condition, a, b) => self.rewrite_select(ty, condition, a, b),
            Op::Call(intrinsic, [high, low, divisor, signed])
                if intrinsic.name.starts_with("wide_quotient") =>
            {
                let (op, extension) = match self.bits(signed)? {
                    0 => (DivUnsigned, self.constant(Type::I64, 0)),
                    _ => (DivSigned, self.with(Sar, low, 63)),
                };
                // Where a plain quotient does not fit, Rust panics by itself.
                (high == extension).then(|| {
                    if ty == Type::Bool { self.constant(ty, 0) } else { self.binary(op, low, divisor) }
                })
            }
            // `fldenv` only asks which registers are empty, and none is whose tag `fnstenv` has worked out.
            Op::Call(intrinsic, [tags, ..]) if intrinsic.name == "x87_valid" => {
                let zero = self.constant(Type::I16, 0);
                let is_tag = |it: &Value| matches!(self.op(*it), Op::Call(intrinsic, _) if intrinsic.name == "x87_tag");
                let mut map = self.closure([tags]).into_iter().filter(is_tag).map(|it| (it, zero)).collect();
                self.substitute([tags], &mut map);
                self.bits(map[&tags]).map(|_| self.make(ty, Op::Call(intrinsic, [map[&tags]; 4])))
            }
            // What a store has rounded is no signalling NaN, so loading and storing it again changes nothing.
            Op::Float(store, [a, ..]) if is_store(op) => {
                self.loaded(a).filter(|&it| self.ty(it) == store.to && is_store(self.op(it)))
            }
            Op::Float(load, operands) if load.kind == FloatKind::Widen && is_store(self.op(operands[0])) => {
                Some(self.make(ty, Op::Float(ir::FloatOp { kind: FloatKind::Convert, ..load }, operands)))
            }
            // Loading an exact `float` changes nothing that a comparison sees.
            Op::Order(env, a, b, table) if self.ty(a) == Type::F80 => {
                let narrow = [a, b].into_iter().find_map(|it| self.loaded(it)).map(|it| self.ty(it))?;
                let (a, b) = (self.unloaded(narrow, a)?, self.unloaded(narrow, b)?);
                Some(self.make(ty, Op::Order(env, a, b, table)))
            }
            _ => None,
        }
    }

    /// The `float` or `double` that an x87 value was loaded from.
    pub fn loaded(&self, value: Value) -> Option<Value> {
        let Op::Float(op, [a, ..]) = self.op(value) else { return None };
        (op.to == Type::F80 && matches!(op.kind, FloatKind::Convert | FloatKind::Widen)).then_some(a)
    }

    fn unloaded(&mut self, ty: Type, value: Value) -> Option<Value> {
        let Some(bits) = self.bits(value) else { return self.loaded(value).filter(|&it| self.ty(it) == ty) };
        let double = f64::from(<exact::F80 as exact::Float>::from_bits(bits).to_f64_exact()?);
        match ty {
            Type::F64 => Some(self.constant(ty, double.to_bits().into())),
            _ => (f64::from(double as f32) == double)
                .then(|| self.constant(ty, (double as f32).to_bits().into())),
        }
    }

    fn rewrite_unary(&mut self, ty: Type, op: UnaryOp, a: Value) -> Option<Value> {
        let from = self.ty(a);
        match (op, self.op(a)) {
            (Bitcast, Op::Load(index))
                if ty.is_float() && matches!(self.source(a), Some(Source::Table(_))) =>
            {
                Some(self.sourced(ty, self.source(a)?.clone(), Some(index)))
            }
            (SignExtend, _) if from != Type::Bool && self.possible(a) <= from.mask() >> 1 => {
                Some(self.resize(ty, a))
            }
            (SignExtend, Op::Unary(SignExtend, inner)) => Some(self.unary(ty, SignExtend, inner)),
            (ZeroExtend, Op::Extract(whole, 0))
                if self.ty(whole) == ty && self.possible(whole) <= from.mask() =>
            {
                Some(whole)
            }
            (FlipSign, Op::Unary(FlipSign, inner)) => Some(inner),
            _ => None,
        }
    }

    /// A value with the same bits under `mask`, without the parts that only decide others.
    fn under(&mut self, value: Value, mask: u128) -> Value {
        match self.op(value) {
            Op::Binary(Or | Xor, a, b) if self.possible(b) & mask == 0 => self.under(a, mask),
            Op::Binary(Or | Xor, a, b) if self.possible(a) & mask == 0 => self.under(b, mask),
            Op::Binary(And, a, b) if self.bits(b).is_some_and(|bits| bits & mask == mask) => {
                self.under(a, mask)
            }
            _ => value,
        }
    }

    /// Whether the low bits of a value can be computed without cutting anything wider.
    fn is_narrow(&self, value: Value, ty: Type, depth: u32) -> bool {
        let is_narrow = |it| depth > 0 && self.is_narrow(it, ty, depth - 1);
        match self.op(value) {
            Op::Const(_) => true,
            Op::Unary(ZeroExtend | SignExtend, a) => self.ty(a).bits() <= ty.bits(),
            Op::Binary(Shl, a, b) => self.count(b).is_some_and(|n| n >= ty.bits() || is_narrow(a)),
            Op::Binary(Add | Sub | Mul | And | Or | Xor, a, b) | Op::Select(_, a, b) => {
                is_narrow(a) && is_narrow(b)
            }
            _ => false,
        }
    }

    fn truncate(&mut self, ty: Type, whole: Value) -> Option<Value> {
        let lean = self.under(whole, ty.mask());
        if lean != whole {
            return Some(self.resize(ty, lean));
        } else if ty.bits() < 32
            && self.ty(whole) == Type::I64
            && self.is_narrow(whole, Type::I32, 6)
            && matches!(self.op(whole), Op::Select(..))
        {
            let half = self.resize(Type::I32, whole);
            return Some(self.resize(ty, half));
        } else if !self.is_narrow(whole, ty, 6) {
            return None;
        }
        match self.op(whole) {
            Op::Binary(Shl, _, b) if self.count(b)? >= ty.bits() => Some(self.constant(ty, 0)),
            Op::Binary(op, a, b) => {
                let (a, b) = (self.resize(ty, a), self.resize(ty, b));
                Some(self.binary(op, a, b))
            }
            Op::Select(condition, a, b) => {
                let (a, b) = (self.resize(ty, a), self.resize(ty, b));
                Some(self.select(condition, a, b))
            }
            _ => None,
        }
    }

    /// The float whose bits a value is.
    fn float_behind(&self, value: Value) -> Option<Value> {
        let Op::Unary(Bitcast, float) = self.op(value) else { return None };
        matches!(self.ty(float), Type::F32 | Type::F64).then_some(float)
    }

    fn with_constant(&mut self, ty: Type, op: BinaryOp, a: Value, bits: u128) -> Option<Value> {
        let (all, n) = (ty.mask(), bits as u32 & (ty.bits() - 1));
        let lean = match op {
            And => self.under(a, bits),
            Shr | Sar => self.under(a, all >> n << n),
            Shl => self.under(a, all >> n),
            _ => a,
        };
        if lean != a {
            return Some(self.with(op, lean, bits));
        }
        let sign = all ^ all >> 1;
        match (op, self.op(a)) {
            (And, _) if self.possible(a) & !bits == 0 => Some(a),
            (And, _) if let Some(float) = self.float_behind(a).filter(|_| bits == all >> 1) => {
                let magnitude = self.unary(self.ty(float), ClearSign, float);
                Some(self.resize(ty, magnitude))
            }
            (Xor, _) if let Some(float) = self.float_behind(a).filter(|_| bits == sign) => {
                let negated = self.unary(self.ty(float), FlipSign, float);
                Some(self.resize(ty, negated))
            }
            (Add, Op::Binary(Mul | Shl, ..)) if bits != 0 => {
                let sum = self.linear(a).plus(bits as i64);
                (sum.constant == 0 && sum.terms.len() == 1).then(|| self.sum(&sum))
            }
            // A quotient that is shifted back, on the way to a remainder.
            (And, _)
                if let zeros @ 1..8 = bits.trailing_zeros()
                    && bits == all >> zeros << zeros
                    && let count = self.constant(ty, zeros.into())
                    && let Some(quotient) = self.division(Shr, a, count) =>
            {
                Some(self.with(Mul, quotient, 1 << zeros))
            }
            (Shl | Shr | Sar, _) if n == 0 => Some(a),
            (Sar, _) if self.possible(a) & sign == 0 => Some(self.with(Shr, a, bits)),
            (Shr, Op::Binary(Shl, x, y)) if self.count(y) == Some(n) => Some(self.with(And, x, all >> n)),
            // How vectors widen a lane with its sign.
            (Sar, Op::Binary(Shl, x, y)) if self.count(y) == Some(n) && (ty.bits() - n).is_multiple_of(8) => {
                let narrow = self.resize(Type::integer((ty.bits() - n) as usize / 8)?, x);
                Some(self.unary(ty, SignExtend, narrow))
            }
            (Shr | Shl, Op::Binary(inner, x, y)) if inner == op && self.count(y)? + n < ty.bits() => {
                Some(self.with(op, x, (self.count(y)? + n).into()))
            }
            (Mul, Op::Binary(Mul, x, y)) => Some(self.with(Mul, x, self.bits(y)?.wrapping_mul(bits))),
            (And | Xor, Op::Select(condition, x, y)) if self.bits(x).and(self.bits(y)).is_some() => {
                let (x, y) = (self.with(op, x, bits), self.with(op, y, bits));
                Some(self.select(condition, x, y))
            }
            (Xor, Op::Binary(inner @ (And | Or), x, y)) if ty == Type::Bool && bits == 1 => {
                let (x, y) = (self.not(x), self.not(y));
                Some(self.binary(if inner == And { Or } else { And }, x, y))
            }
            _ => None,
        }
    }

    /// The condition of a value that is all ones or all zeros.
    fn mask_of(&mut self, value: Value) -> Option<Value> {
        let Op::Select(condition, a, b) = self.op(value) else { return None };
        match (self.bits(a)?, self.bits(b)?) {
            (ones, 0) if ones == self.ty(value).mask() => Some(condition),
            (0, ones) if ones == self.ty(value).mask() => Some(self.not(condition)),
            _ => None,
        }
    }

    /// The condition and the value of a choice between that and zero.
    fn or_zero(&mut self, value: Value) -> Option<(Value, Value)> {
        let ty = self.ty(value);
        let Op::Select(condition, a, b) = self.op(self.float_behind(value).unwrap_or(value)) else {
            return None;
        };
        match (self.bits(a), self.bits(b)) {
            (_, Some(0)) => Some((condition, self.resize(ty, a))),
            (Some(0), _) => Some((self.not(condition), self.resize(ty, b))),
            _ => None,
        }
    }

    /// A lane with the mask of its sign above it, which is how SSE2 widens one.
    fn with_sign(&mut self, low: Value, high: Value) -> Option<Value> {
        let (Op::Unary(ZeroExtend, narrow), Op::Binary(Shl, high, count)) = (self.op(low), self.op(high))
        else {
            return None;
        };
        let (Op::Unary(ZeroExtend, mask), ty) = (self.op(high), self.ty(narrow)) else { return None };
        (self.ty(mask) == ty && self.count(count)? == ty.bits() && self.ty(low).bits() == 2 * ty.bits())
            .then_some(())?;
        let zero = self.constant(ty, 0);
        (self.mask_of(mask)? == self.compare(Cond::Less, narrow, zero))
            .then(|| self.unary(self.ty(low), SignExtend, narrow))
    }

    fn rewrite_binary(&mut self, ty: Type, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        match op {
            Add | Sub => self.collected(op, a, b),
            Shl | Shr | Sar | RotateLeft | RotateRight => {
                let count = match self.op(b) {
                    Op::Unary(ZeroExtend, inner) => self.under(inner, (ty.bits() - 1).into()),
                    _ => self.under(b, (ty.bits() - 1).into()),
                };
                let count = self.resize(ty, count);
                (count != b).then(|| self.binary(op, a, count))
            }
            And => {
                let (condition, value) =
                    self.mask_of(a).map(|it| (it, b)).or_else(|| Some((self.mask_of(b)?, a)))?;
                let zero = self.constant(ty, 0);
                Some(self.select(condition, value, zero))
            }
            Or if let Some(extended) = self.with_sign(a, b) => Some(extended),
            Or => {
                let ((first, a), (second, b)) = (self.or_zero(a)?, self.or_zero(b)?);
                (self.not(first) == second).then(|| self.select(first, a, b))
            }
            Xor => match (self.op(a), self.op(b)) {
                (Op::Binary(Xor, x, y), _) if x == b || y == b => Some(if x == b { y } else { x }),
                (Op::Binary(Xor, x, one), Op::Binary(Xor, y, other)) if one == other => {
                    Some(self.binary(Xor, x, y))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn rewrite_compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if let Some(simpler) = self.compare_pointers(cond, a, b) {
            return Some(simpler);
        } else if matches!(cond, Cond::Less | Cond::LessOrEq) {
            let narrow =
                |it| if let Op::Unary(SignExtend, inner) = self.op(it) { Some(self.ty(inner)) } else { None };
            let own = narrow(a).or(narrow(b)).filter(|&it| it == Type::I32)?;
            let fits = |it| {
                narrow(it) == Some(own) || self.bits(it).is_some_and(|it| own.signed(it) == ty.signed(it))
            };
            return (fits(a) && fits(b)).then(|| {
                let (a, b) = (self.resize(own, a), self.resize(own, b));
                self.compare(cond, a, b)
            });
        } else if !matches!(cond, Cond::Eq | Cond::Ne) {
            return None;
        } else if self.bits(a).is_some() {
            return Some(self.compare(cond, b, a));
        } else if ty == Type::Bool {
            let differ = self.binary(Xor, a, b);
            return Some(if cond == Cond::Eq { self.not(differ) } else { differ });
        }
        // Addresses in one array differ as their offsets do.
        let [x, y] = [a, b].map(|it| self.linear(it));
        if matches!(self.op(a), Op::Binary(Add, _, c) if self.bits(c).is_some())
            && x.constant.unsigned_abs() >> 20 != 0
            && x.constant.abs_diff(y.constant) < 1 << 18
        {
            let [a, b] = [&x, &y].map(|it| self.sum(&it.clone().plus(x.constant.wrapping_neg())));
            return Some(self.compare(cond, a, b));
        }
        let (bits, (zeros, ones)) = (self.bits(b)?, self.known[a.index()]);
        if bits & zeros != 0 || !bits & ones != 0 {
            return Some(self.constant(Type::Bool, (cond == Cond::Ne).into()));
        }
        let (a, b) = match self.op(a) {
            Op::Binary(Sub | Xor, x, y) if bits == 0 => (x, y),
            Op::Binary(Add, x, y) if bits == 0 || self.bits(y) == Some(bits) => {
                (x, self.constant(ty, bits.wrapping_sub(self.bits(y)?)))
            }
            Op::Unary(ZeroExtend, x) => (x, self.constant(self.ty(x), bits)),
            Op::Select(condition, x, y) if self.bits(x).and(self.bits(y)).is_some() => {
                let (x, y) = (self.compare(cond, x, b), self.compare(cond, y, b));
                return Some(self.select(condition, x, y));
            }
            _ => return None,
        };
        Some(self.compare(cond, a, b))
    }

    fn rewrite_select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Op::Binary(Xor, opposite, one) = self.op(condition)
            && self.bits(one) == Some(1)
        {
            return Some(self.select(opposite, b, a));
        }
        // For zero, `bsf` and `bsr` leave their destination as it was, which nothing then uses.
        let is_count =
            |it: &Value| matches!(self.op(*it), Op::Unary(UnaryOp::LeadingZeros | UnaryOp::TrailingZeros, _));
        if let Some((_, other)) = [(a, b), (b, a)].into_iter().find(|it| self.is_garbage(it.0))
            && self.closure([other]).iter().any(is_count)
        {
            return Some(other);
        }
        match (self.bits(a), self.bits(b)) {
            _ if a == b || self.bits(condition).is_some() => None,
            (Some(1), Some(0)) if ty.is_integer() => Some(self.resize(ty, condition)),
            (Some(0), Some(1)) if ty.is_integer() => {
                let opposite = self.not(condition);
                Some(self.resize(ty, opposite))
            }
            _ if ty == Type::Bool => {
                let opposite = self.not(condition);
                let (a, b) = (self.binary(And, condition, a), self.binary(And, opposite, b));
                Some(self.binary(Or, a, b))
            }
            _ => {
                let inner = |it: Value| match self.op(it) {
                    Op::Unary(Bitcast | ZeroExtend, inner) if bits_type(ty) == ty => Some(self.ty(inner)),
                    _ => None,
                };
                let narrow = inner(a).or(inner(b)).filter(|&it| it != Type::Bool)?;
                let fits =
                    |it| inner(it) == Some(narrow) || self.bits(it).is_some_and(|bits| bits <= narrow.mask());
                (fits(a) && fits(b)).then(|| {
                    let (a, b) = (self.resize(narrow, a), self.resize(narrow, b));
                    let chosen = self.select(condition, a, b);
                    self.resize(ty, chosen)
                })
            }
        }
    }
}
