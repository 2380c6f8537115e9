//! Local simplification, applied to each operation as it is added.

use rustc_hash::FxHashMap;

use crate::{BinaryOp, Code, Cond, Inst, Op, Outcomes, Type, UnaryOp, Value, eval};

/// Adds operations to a [`Code`] in their simplest form.
#[derive(Default)]
pub struct Simplifier {
    /// The operations so far.
    pub code: Code,
    /// The guest address given to new operations.
    pub address: u64,
    /// When present, equal floating operations share one value.
    pub shared: Option<FxHashMap<(Type, Op), Value>>,
}

impl Simplifier {
    /// Adds an operation, or gives a simpler value that equals it.
    // Inlined, an operation goes to its place field by field. Copying one that was just made stalls the processor.
    #[inline(always)]
    pub fn emit(&mut self, ty: Type, op: Op) -> Value {
        let may_fold = match op {
            // Float operations stay as they are, because `Status` refers to them.
            Op::Const(_) | Op::Float(..) | Op::Status(_) => false,
            Op::Unary(_, a) | Op::Binary(_, a, _) | Op::Compare(_, a, _) | Op::Extract(a, _) => {
                matches!(self.code[a].op, Op::Const(_) | Op::Order(..))
            }
            _ => op.is_pure(),
        };
        if may_fold && let Some(folded) = self.fold(ty, op) {
            return folded;
        }
        match self.rewrite(ty, op) {
            Some(simpler) => simpler,
            None if self.shared.is_some() => self.share(ty, op),
            None => self.push(ty, op),
        }
    }

    #[inline(never)]
    fn share(&mut self, ty: Type, op: Op) -> Value {
        let fresh = Value(self.code.0.len() as u32);
        let shared = self.shared.as_mut().filter(|_| crate::passes::floats(&op));
        let known = shared.map(|shared| *shared.entry((ty, op)).or_insert(fresh));
        known.filter(|&known| known != fresh).unwrap_or_else(|| self.push(ty, op))
    }

    /// Adds what an operation has been rewritten to.
    #[inline(never)]
    fn instead(&mut self, ty: Type, op: Op) -> Value {
        self.emit(ty, op)
    }

    /// Adds an operation as it is.
    #[inline(always)]
    pub(crate) fn push(&mut self, ty: Type, op: Op) -> Value {
        self.code.0.push(Inst { op, ty, address: self.address });
        Value(self.code.0.len() as u32 - 1)
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.instead(ty, Op::Const(bits & ty.mask()))
    }

    fn same(&self, a: Value, b: Value) -> bool {
        a == b || self.code.constant(a).is_some_and(|bits| self.code.constant(b) == Some(bits))
    }

    /// Evaluates an operation whose operands are constants, or tables of one float comparison.
    #[inline(never)]
    fn fold(&mut self, ty: Type, op: Op) -> Option<Value> {
        let mut comparison = None;
        let mut known = true;
        op.for_each_operand(|operand| match self.code[operand].op {
            Op::Const(_) => {}
            Op::Order(env, a, b, _) => known &= *comparison.get_or_insert((env, a, b)) == (env, a, b),
            _ => known = false,
        });
        if !known {
            return None;
        }
        let result = |outcome: usize| {
            eval(&self.code, ty, &op, |operand| match self.code[operand].op {
                Op::Order(.., table) => table.0[outcome].into(),
                _ => self.code.constant(operand).unwrap_or_default(),
            })
        };
        let Some((env, a, b)) = comparison else {
            return Some(self.constant(ty, result(0)));
        };
        let table = [0, 1, 2, 3].map(result);
        if table.iter().all(|&entry| entry == table[0]) {
            return Some(self.constant(ty, table[0]));
        }
        let fits = ty.is_integer() && table.iter().all(|&entry| entry <= u16::MAX.into());
        fits.then(|| self.instead(ty, Op::Order(env, a, b, Outcomes(table.map(|entry| entry as u16)))))
    }

    #[inline(always)]
    fn rewrite(&mut self, ty: Type, op: Op) -> Option<Value> {
        match op {
            Op::Unary(op, a) => self.unary(ty, op, a),
            Op::Binary(op, a, b) => self.binary(ty, op, a, b),
            Op::Compare(cond, a, b) => self.compare(cond, a, b),
            Op::Select(_, a, b) if a == b => Some(a),
            Op::Select(condition, a, b) => {
                self.code.constant(condition).map(|bit| if bit != 0 { a } else { b })
            }
            Op::Extract(whole, piece) => self.extract(ty, whole, piece),
            Op::Insert(whole, piece, part) => self.insert(ty, whole, piece, part),
            _ => None,
        }
    }

    fn unary(&mut self, ty: Type, op: UnaryOp, a: Value) -> Option<Value> {
        use UnaryOp::{Bitcast, SignExtend, ZeroExtend};
        match (op, self.code[a].op) {
            (ZeroExtend | SignExtend | Bitcast, _) if self.code[a].ty == ty => Some(a),
            (ZeroExtend | SignExtend, Op::Unary(ZeroExtend, inner)) => {
                Some(self.instead(ty, Op::Unary(ZeroExtend, inner)))
            }
            // Going through `F80` would clear the top of a vector.
            (Bitcast, Op::Unary(Bitcast, inner)) if self.code[a].ty != Type::F80 => {
                Some(self.instead(ty, Op::Unary(Bitcast, inner)))
            }
            _ => None,
        }
    }

    fn binary(&mut self, ty: Type, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::*;
        if matches!(op, Add | Mul | And | Or | Xor) && self.code.constant(a).is_some() {
            return Some(self.instead(ty, Op::Binary(op, b, a)));
        }
        let Some(number) = self.code.constant(b) else {
            return match op {
                Sub | Xor if a == b => Some(self.constant(ty, 0)),
                And | Or if a == b => Some(a),
                Or | Xor if ty == Type::Bool => self.fuse(op, a, b).or_else(|| self.fuse(op, b, a)),
                _ => None,
            };
        };
        match (op, self.code[a].op) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar | RotateLeft | RotateRight, _) if number == 0 => Some(a),
            (And | Mul, _) if number == 0 => Some(b),
            (Mul, _) if number == 1 => Some(a),
            (And, _) if number == ty.mask() => Some(a),
            (Or, _) if number == ty.mask() => Some(b),
            (Sub, _) => {
                let negated = self.constant(ty, number.wrapping_neg());
                Some(self.instead(ty, Op::Binary(Add, a, negated)))
            }
            (Add | And | Or | Xor, Op::Binary(inner, x, y))
                if inner == op && self.code.constant(y).is_some() =>
            {
                let both = self.instead(ty, Op::Binary(op, y, b));
                Some(self.instead(ty, Op::Binary(op, x, both)))
            }
            (Xor, Op::Compare(cond, x, y)) => {
                let opposite = match cond {
                    Cond::Eq => Op::Compare(Cond::Ne, x, y),
                    Cond::Ne => Op::Compare(Cond::Eq, x, y),
                    Cond::Below => Op::Compare(Cond::BelowOrEq, y, x),
                    Cond::BelowOrEq => Op::Compare(Cond::Below, y, x),
                    Cond::Less => Op::Compare(Cond::LessOrEq, y, x),
                    Cond::LessOrEq => Op::Compare(Cond::Less, y, x),
                    _ => return None,
                };
                Some(self.instead(ty, opposite))
            }
            _ => None,
        }
    }

    /// Turns a combination of condition flags back into the one comparison that it stands for.
    fn fuse(&mut self, op: BinaryOp, first: Value, second: Value) -> Option<Value> {
        let (Op::Compare(first, a, b), Op::Compare(second, x, y)) =
            (self.code[first].op, self.code[second].op)
        else {
            return None;
        };
        let same_operands = self.code[a].ty == self.code[x].ty && self.same(a, x) && self.same(b, y);
        let cond = match (op, first, second) {
            (BinaryOp::Or, Cond::Eq, Cond::Below) if same_operands => Cond::BelowOrEq,
            (BinaryOp::Or, Cond::Eq, Cond::Less) if same_operands => Cond::LessOrEq,
            (BinaryOp::Xor, Cond::Less, Cond::SubOverflows)
                if self.code.constant(b) == Some(0) && self.is_difference(a, x, y) =>
            {
                Cond::Less
            }
            _ => return None,
        };
        Some(self.instead(Type::Bool, Op::Compare(cond, x, y)))
    }

    /// Whether `value` is `a - b`, in either form that a subtraction takes.
    fn is_difference(&self, value: Value, a: Value, b: Value) -> bool {
        let ty = self.code[value].ty;
        let ((base, offset), (a_base, a_offset)) = (self.code.split_offset(value), self.code.split_offset(a));
        let by_constant =
            |number: u128| base == a_base && (a_offset.wrapping_sub(offset) as u128) & ty.mask() == number;
        ty == self.code[a].ty
            && (self.code[value].op == Op::Binary(BinaryOp::Sub, a, b)
                || self.code.constant(b).is_some_and(by_constant))
    }

    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        use Cond::*;
        let against_zero = self.code.constant(b) == Some(0);
        match (cond, self.code[a].op) {
            (Eq | BelowOrEq | LessOrEq, _) if a == b => Some(self.constant(Type::Bool, 1)),
            (Ne | Below | Less | SubOverflows | NibbleBorrows, _) if a == b => {
                Some(self.constant(Type::Bool, 0))
            }
            (Below | AddOverflows | SubOverflows | NibbleCarries | NibbleBorrows, _) if against_zero => {
                Some(self.constant(Type::Bool, 0))
            }
            (Ne, _) if against_zero && self.code[a].ty == Type::Bool => Some(a),
            (Eq, _) if against_zero && self.code[a].ty == Type::Bool => {
                let one = self.constant(Type::Bool, 1);
                Some(self.instead(Type::Bool, Op::Binary(BinaryOp::Xor, a, one)))
            }
            (Eq | Ne, Op::Unary(UnaryOp::ZeroExtend, inner)) if against_zero => {
                let zero = self.constant(self.code[inner].ty, 0);
                Some(self.instead(Type::Bool, Op::Compare(cond, inner, zero)))
            }
            _ => None,
        }
    }

    fn extract(&mut self, ty: Type, whole: Value, piece: u8) -> Option<Value> {
        let (start, end) = (u32::from(piece) * ty.bits(), (u32::from(piece) + 1) * ty.bits());
        if self.code[whole].ty.bits() == ty.bits() {
            return Some(self.instead(ty, Op::Unary(UnaryOp::Bitcast, whole)));
        }
        let op = match self.code[whole].op {
            Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, inner)
                if end <= self.code[inner].ty.bits() =>
            {
                Op::Extract(inner, piece)
            }
            Op::Unary(extend @ (UnaryOp::ZeroExtend | UnaryOp::SignExtend), inner)
                if piece == 0 && ty.is_integer() =>
            {
                Op::Unary(extend, inner)
            }
            Op::Extract(outer, 0) => Op::Extract(outer, piece),
            Op::Insert(outer, place, part) => {
                let part_ty = self.code[part].ty;
                let part_start = u32::from(place) * part_ty.bits();
                if end <= part_start || start >= part_start + part_ty.bits() {
                    Op::Extract(outer, piece)
                } else if ty.bits() == part_ty.bits()
                    || (ty.bits() < part_ty.bits() && both_integers(ty, part_ty))
                {
                    Op::Extract(part, ((start - part_start) / ty.bits()) as u8)
                } else {
                    return None;
                }
            }
            _ => return None,
        };
        Some(self.instead(ty, op))
    }

    fn insert(&mut self, ty: Type, whole: Value, piece: u8, part: Value) -> Option<Value> {
        let bits = self.code[part].ty.bits();
        if bits == ty.bits() {
            return Some(self.instead(ty, Op::Unary(UnaryOp::Bitcast, part)));
        }
        match self.code[whole].op {
            Op::Insert(outer, place, old) if place == piece && self.code[old].ty.bits() == bits => {
                Some(self.instead(ty, Op::Insert(outer, piece, part)))
            }
            Op::Const(0) if piece == 0 && ty.is_integer() => {
                Some(self.instead(ty, Op::Unary(UnaryOp::ZeroExtend, part)))
            }
            _ => (self.code[part].op == Op::Extract(whole, piece)).then_some(whole),
        }
    }
}

fn both_integers(a: Type, b: Type) -> bool {
    a.is_integer() && b.is_integer()
}
