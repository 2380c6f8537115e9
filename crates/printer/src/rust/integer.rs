//! Integer operations and conditions.

use ir::BinaryOp::{self, *};
use ir::{Cond, Op, Type, UnaryOp, Value};

use super::body::Body;
use super::text::{Expression, Level, atom, literal};
use crate::interface::Number;

impl Body<'_> {
    pub fn integer(&mut self, value: Value, op: Op) -> Expression {
        let number = self.number(value);
        match op {
            Op::Compare(..) => self.test(value, true),
            Op::Order(..) | Op::Binary(And | Or | Xor, ..) if number.ty == Type::Bool => {
                self.test(value, true)
            }
            Op::Order(env, a, b, table) => self.outcomes(env, [a, b], number, table.0),
            Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, _) => self.resized(value, &number.name()),
            Op::Extract(a, 0) if self.graph.ty(a).is_integer() => self.resized(value, &number.name()),
            Op::Extract(a, _) if self.graph.ty(a) == Type::V128 => self.operand(a, false).then("1"),
            Op::Unary(op, a) => {
                let a = self.operand(a, false);
                let count = match op {
                    UnaryOp::SwapBytes => return a.then("swap_bytes()"),
                    UnaryOp::EvenParity => {
                        return a.infix("&", &atom("0xFF")).then("count_ones().is_multiple_of(2)");
                    }
                    UnaryOp::CountOnes => a.then("count_ones()"),
                    UnaryOp::LeadingZeros => a.then("leading_zeros()"),
                    _ => a.then("trailing_zeros()"),
                };
                if number.ty == Type::I32 { count } else { count.cast(number.name()) }
            }
            Op::Binary(op, a, b) => self.binary(number, op, a, b),
            _ => self.refuse(value, "a port has no form for this operation"),
        }
    }

    /// A choice that is the lesser or the greater of two integers.
    pub fn extreme(&mut self, value: Value) -> Option<Expression> {
        let Op::Select(condition, a, b) = self.graph.op(value) else { return None };
        let Op::Compare(cond @ (Cond::Less | Cond::LessOrEq | Cond::Below | Cond::BelowOrEq), small, large) =
            self.graph.op(condition)
        else {
            return None;
        };
        let method =
            [([small, large], "min"), ([large, small], "max")].into_iter().find(|it| it.0 == [a, b])?.1;
        let (signed, own) = (matches!(cond, Cond::Less | Cond::LessOrEq), self.number(value));
        let (a, b) = if self.graph.bits(a).is_some() { (b, a) } else { (a, b) };
        let extreme = self.operand(a, signed).then(format!("{method}({})", self.second(b, signed)));
        Some(if signed == own.signed { extreme } else { extreme.cast(own.name()) })
    }

    /// An extension or a truncation, to a type of any sign.
    pub fn resized(&mut self, value: Value, to: &str) -> Expression {
        match self.graph.op(value) {
            Op::Unary(UnaryOp::SignExtend, a) if self.graph.ty(a) == Type::Bool => {
                self.operand(a, false).cast(to).then("wrapping_neg()")
            }
            Op::Unary(op, a) => self.operand(a, op == UnaryOp::SignExtend).cast(to),
            _ => {
                let a = self.graph.operands(value)[0];
                self.operand(a, self.number(a).signed).cast(to)
            }
        }
    }

    pub fn index(&mut self, index: Value) -> Expression {
        match self.graph.op(index) {
            Op::Const(bits) => atom(bits.to_string()),
            Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, _) if self.is_inline(index) => {
                self.resized(index, "usize")
            }
            _ => self.operand(index, self.number(index).signed).cast("usize"),
        }
    }

    fn binary(&mut self, number: Number, op: BinaryOp, a: Value, b: Value) -> Expression {
        let (Number { ty, signed }, constant) = (number, self.graph.bits(b));
        if op == Sub && self.graph.bits(a) == Some(0) {
            return self.operand(b, signed).then("wrapping_neg()");
        }
        let left = self.operand(a, signed);
        let negative = constant.filter(|&it| {
            ty.signed(it) < 0 && it != ty.mask() ^ ty.mask() >> 1 && (signed || ty.signed(it) > -0x1_0000)
        });
        let operator = match op {
            Add if let Some(bits) = negative => {
                return left.then(format!(
                    "wrapping_sub({})",
                    literal(number, bits.wrapping_neg() & ty.mask(), false)
                ));
            }
            Add | Sub | Mul => {
                let name = format!("{op:?}").to_lowercase();
                return left.then(format!("wrapping_{name}({})", self.second(b, signed)));
            }
            MulHighSigned | MulHighUnsigned => {
                let wide = format!("{}{}", if signed { 'i' } else { 'u' }, 2 * ty.bits());
                let product =
                    atom(format!("{wide}::from({left}) * {wide}::from({})", self.operand(b, signed)));
                return Expression { level: Level::Product, ..product }
                    .infix(">>", &atom(ty.bits().to_string()))
                    .cast(number.name());
            }
            Shl | Shr | Sar if let Some(n) = self.graph.count(b) => {
                return left.infix(if op == Shl { "<<" } else { ">>" }, &atom(n.to_string()));
            }
            Shl | Shr | Sar | RotateLeft | RotateRight => {
                let name = ["wrapping_shl", "rotate_left", "rotate_right"]
                    .into_iter()
                    .zip([Shl, RotateLeft, RotateRight])
                    .find(|it| it.1 == op);
                return left.then(format!("{}({})", name.map_or("wrapping_shr", |it| it.0), self.count(b)));
            }
            Xor if constant == Some(ty.mask()) => return left.prefixed('!'),
            DivSigned | DivUnsigned | RemSigned | RemUnsigned => {
                let (right, is_quotient) = (self.second(b, signed), matches!(op, DivSigned | DivUnsigned));
                let is_harmless = constant.is_some_and(|it| it != 0 && it != ty.mask());
                // ARM gives zero for a zero divisor.
                if !is_harmless && !self.graph.division_traps {
                    let name = if is_quotient { "div" } else { "rem" };
                    return atom(format!(
                        "Some({right}).filter(|&it| it != 0).map_or(0, |it| {})",
                        left.then(format!("wrapping_{name}(it)"))
                    ));
                }
                return left.infix(if is_quotient { "/" } else { "%" }, &right);
            }
            And => "&",
            Or => "|",
            Xor => "^",
        };
        let right = match (constant, negative) {
            (Some(bits), Some(_)) => atom(format!("!{}", literal(number, !bits & ty.mask(), true))),
            (Some(bits), _) => atom(literal(number, bits, true)),
            _ => self.operand(b, signed),
        };
        left.infix(operator, &right)
    }

    fn count(&mut self, count: Value) -> Expression {
        match self.graph.op(count) {
            _ if let Some(n) = self.graph.count(count) => atom(n.to_string()),
            Op::Unary(UnaryOp::ZeroExtend, inner) if self.is_inline(count) => self.count(inner),
            _ if self.graph.ty(count) == Type::I32 => self.operand(count, false),
            _ => self.operand(count, self.number(count).signed).cast("u32"),
        }
    }

    /// A test for a condition having an outcome.
    pub fn condition(&mut self, value: Value, outcome: bool) -> Expression {
        match self.graph.op(value) {
            Op::Compare(..) | Op::Order(..) | Op::Binary(And | Or | Xor, ..) if self.is_inline(value) => {
                self.test(value, outcome)
            }
            _ if outcome => self.operand(value, false),
            _ => self.operand(value, false).prefixed('!'),
        }
    }

    fn test(&mut self, value: Value, outcome: bool) -> Expression {
        match self.graph.op(value) {
            Op::Binary(Xor, a, b) if self.graph.bits(b).is_some() => self.condition(a, !outcome),
            Op::Binary(Xor, a, b) => {
                self.condition(a, true).infix(if outcome { "!=" } else { "==" }, &self.condition(b, true))
            }
            Op::Binary(op, a, b) => self
                .condition(a, outcome)
                .infix(if outcome == (op == And) { "&&" } else { "||" }, &self.condition(b, outcome)),
            Op::Order(env, a, b, table) => self.order(env, [a, b], table.0.map(|it| (it != 0) == outcome)),
            Op::Compare(cond, a, b) => self.compare(value, cond, [a, b], outcome),
            _ => self.refuse(value, "a port has no form for this test"),
        }
    }

    fn compare(&mut self, value: Value, cond: Cond, [a, b]: [Value; 2], outcome: bool) -> Expression {
        let varies = |it| self.graph.closure([it]).into_iter().any(|it| self.graph.is_phi(it));
        let is_flipped = self.graph.bits(a).is_some() || varies(b) && !varies(a);
        let (signed, operators) = match cond {
            Cond::Eq => (self.number(a).signed, ["==", "!=", "==", "!="]),
            Cond::Ne => (self.number(a).signed, ["!=", "==", "!=", "=="]),
            Cond::Below | Cond::Less => (cond == Cond::Less, ["<", ">=", ">", "<="]),
            Cond::BelowOrEq | Cond::LessOrEq => (cond == Cond::LessOrEq, ["<=", ">", ">=", "<"]),
            Cond::AddOverflows | Cond::SubOverflows | Cond::MulOverflows => {
                let name = format!("{cond:?}")[..3].to_lowercase();
                let call = format!(
                    "checked_{name}({}).{}()",
                    self.second(b, true),
                    if outcome { "is_none" } else { "is_some" }
                );
                return self.operand(a, true).then(call);
            }
            _ => return self.refuse(value, "it uses the auxiliary carry flag"),
        };
        // Between numbers that cannot be negative, the sign makes no difference.
        let is_small = |it| self.graph.possible(it) <= self.graph.ty(it).mask() >> 1;
        let (a, b) = if is_flipped { (b, a) } else { (a, b) };
        let signed = if is_small(a) && is_small(b) { self.number(a).signed } else { signed };
        self.operand(a, signed)
            .infix(operators[2 * usize::from(is_flipped) + usize::from(!outcome)], &self.second(b, signed))
    }
}
