//! Values as expressions, and the variables that hold them.

use ir::{BinaryOp, Op, Type, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Body;
use super::hints;
use super::nans::Care;
use super::text::{Expression, atom, literal, typed_literal};
use crate::flow::tree::{self, Statement};
use crate::graph::Source;
use crate::interface::Number;

/// An operand that is longer than this gets a variable.
const OPERAND_LIMIT: usize = 72;

impl Body<'_> {
    pub fn variable(&self, value: Value) -> Option<&str> {
        self.variables
            .get(&value)?
            .iter()
            .rfind(|it| self.schedule.flow.dominates(it.0, self.at))
            .map(|it| &*it.1)
    }

    /// Whether a value is written where it is used.
    pub fn is_inline(&self, value: Value) -> bool {
        self.variable(value).is_none() && self.shared.binary_search(&value).is_err()
    }

    pub fn name(&mut self, value: Value) -> String {
        // The good name is kept for when it has been repaired.
        let is_draft = self.care == Care::Repair && self.is_unchecked(value);
        let hint = self.program.hints.get(&value).filter(|_| !is_draft);
        let name = self.names.fresh(hint.map_or(hints::noun(self.graph, value), |it| it));
        self.variables.entry(value).or_default().push((self.at, name.clone()));
        name
    }

    /// Gives a value a variable, unless it has one.
    pub fn bind(&mut self, value: Value) -> String {
        self.variable(value).map(String::from).unwrap_or_else(|| {
            let expression = self.spell(value);
            self.bind_to(value, expression)
        })
    }

    /// A value as a variable, or as the place that holds it.
    pub fn named(&mut self, value: Value) -> Expression {
        let place = self.input(value).filter(|_| self.variable(value).is_none()).map(String::from);
        atom(place.unwrap_or_else(|| self.bind(value)))
    }

    /// Where the way down from some values leaves those that are `inside`. Constants are left out.
    pub fn frontier(&self, roots: &[Value], is_inside: impl Fn(Value) -> bool) -> Vec<Value> {
        let (mut seen, mut outside) = (FxHashSet::default(), Vec::new());
        let mut pending = Vec::from_iter(roots.iter().rev().copied());
        while let Some(value) = pending.pop() {
            if seen.insert(value) && self.graph.bits(value).is_none() {
                match is_inside(value) {
                    true => pending.extend(self.graph.operands(value).into_iter().rev()),
                    false => outside.push(value),
                }
            }
        }
        outside
    }

    /// The body of a closure or a function, which computes `roots` and ends in what `result` writes.
    pub fn enclosed(&mut self, roots: &[Value], result: impl FnOnce(&mut Self) -> String) -> String {
        let (mut uses, mut pending) = (FxHashMap::<Value, usize>::default(), roots.to_vec());
        while let Some(value) = pending.pop() {
            if self.variable(value).is_none() && !matches!(self.graph.op(value), Op::Const(_) | Op::Param) {
                let count = uses.entry(value).or_default();
                *count += 1;
                if *count == 1 {
                    pending.extend(self.graph.operands(value));
                }
            }
        }
        let mut shared = Vec::from_iter(uses.into_iter().filter(|it| it.1 > 1).map(|it| it.0));
        shared.sort_unstable();
        let outer =
            (std::mem::replace(&mut self.shared, shared), self.variables.clone(), self.checked.clone());
        let before = std::mem::take(&mut self.statements);
        let result = result(self);
        let mut statements = std::mem::replace(&mut self.statements, before);
        statements.push(Statement::Return(result));
        (self.shared, self.variables, self.checked) = outer;
        tree::print(&tree::tidy(statements, &FxHashSet::default()))
    }

    fn bind_to(&mut self, value: Value, expression: Expression) -> String {
        let name = self.name(value);
        self.statements.push(Statement::Assign(vec![name.clone()], expression.text));
        name
    }

    /// A value in its own type.
    pub fn value(&mut self, value: Value) -> Expression {
        if self.is_inline(value) { self.spell(value) } else { atom(self.bind(value)) }
    }

    /// A value as part of an expression, where its type may have to be told.
    pub fn operand(&mut self, value: Value, signed: bool) -> Expression {
        let expression = self.typed(value, signed);
        if expression.text.len() <= OPERAND_LIMIT || self.graph.bits(value).is_some() {
            return expression;
        }
        let own = self.number(value);
        let expression =
            if own.ty.is_integer() && own.signed != signed { self.spell(value) } else { expression };
        self.bind_to(value, expression);
        self.typed(value, signed)
    }

    /// The same, where its type is clear.
    pub fn second(&mut self, value: Value, signed: bool) -> Expression {
        if self.graph.bits(value).is_some() { self.plain(value, signed) } else { self.operand(value, signed) }
    }

    /// A whole expression whose type is clear.
    pub fn plain(&mut self, value: Value, signed: bool) -> Expression {
        match self.graph.bits(value) {
            Some(bits) => atom(literal(Number { ty: self.graph.ty(value), signed }, bits, false)),
            None => self.typed(value, signed),
        }
    }

    /// A whole expression that tells its type.
    pub fn typed(&mut self, value: Value, signed: bool) -> Expression {
        let wanted = Number { ty: self.graph.ty(value), signed };
        match self.graph.op(value) {
            Op::Const(bits) => atom(typed_literal(wanted, bits, false)),
            _ if !wanted.ty.is_integer() || wanted.ty == Type::Bool || self.number(value) == wanted => {
                self.value(value)
            }
            Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, _) | Op::Extract(_, 0)
                if self.is_inline(value) =>
            {
                self.resized(value, &wanted.name())
            }
            _ => self.value(value).cast(wanted.name()),
        }
    }

    fn spell(&mut self, value: Value) -> Expression {
        let graph = self.graph;
        if let Some(&garbage) = graph.operands(value).iter().find(|&&it| graph.is_garbage(it)) {
            self.refuse(value, GARBAGE);
            return self.spell(garbage);
        }
        match (graph.source(value), graph.op(value)) {
            (Some(Source::Input(place)), _) => atom(place.text.clone()),
            (Some(&Source::IsNull(region)), _) => atom(self.program.null_flag(region)),
            (Some(Source::Table(table)), Op::Load(index)) => {
                let (name, first) = self.program.tables.find(table, graph.ty(value));
                let index = match graph.op(index) {
                    _ if first == 0 => self.index(index).text,
                    Op::Binary(BinaryOp::Add, a, b)
                        if graph.bits(b).is_some_and(|it| graph.ty(b).signed(it) == -(first as i64))
                            && self.is_inline(index) =>
                    {
                        self.index(a).text
                    }
                    _ => format!("{} + {first}", self.index(index)),
                };
                let entry = format!("{name}[{index}]");
                atom(if graph.ty(value) == Type::F80 { format!("St::from({entry})") } else { entry })
            }
            (Some(Source::Element(array, member)), Op::Load(index)) => self.element(*array, index, member),
            (Some(Source::Unknown(refusal)), _) => {
                self.refusal.get_or_insert(refusal.clone());
                atom("")
            }
            (Some(Source::Base(_)), _) => {
                self.refuse(value, "its result depends on the address of an argument")
            }
            (Some(_), _) => self.refuse(value, GARBAGE),
            (None, Op::Const(bits)) => atom(typed_literal(self.number(value), bits, false)),
            (None, Op::Select(..)) if let Some(extreme) = self.extreme(value) => extreme,
            (None, Op::Select(condition, a, b)) => {
                let (condition, signed) = (self.condition(condition, true), self.number(value).signed);
                let (a, b) = (self.operand(a, signed), self.second(b, signed));
                let otherwise =
                    if b.level == super::text::Level::Choice { b.text } else { format!("{{ {b} }}") };
                Expression {
                    text: format!("if {condition} {{ {a} }} else {otherwise}"),
                    level: super::text::Level::Choice,
                }
            }
            (None, Op::Float(op, operands)) => self.float(value, op, operands),
            (None, Op::Call(intrinsic, operands)) => self.intrinsic(value, intrinsic.name, operands),
            (None, Op::Unary(op, a)) if !graph.ty(a).is_integer() || !graph.ty(value).is_integer() => {
                self.on_float(value, op, a)
            }
            (None, op) => self.integer(value, op),
        }
    }
}

const GARBAGE: &str =
    "its result depends on the clock, or on a register or a local that nothing has set; check the prototype";
