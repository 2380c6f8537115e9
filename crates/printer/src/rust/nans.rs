//! Plain operators give the original's bits, but for those of a NaN. This looks after them.

use std::fmt::Write;
use std::mem::replace;

use ir::{FloatKind, FloatOp, Op, Type, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Body;
use super::float;
use super::names::{Names, snake};
use super::text::Expression;
use crate::flow::Function;
use crate::flow::tree::{Condition, Statement};
use crate::graph::{Graph, Source};

/// A number that is no larger than this is finite in any format, however it was rounded on the way.
const FINITE: f64 = 1e36;
/// The most variables in a cold closure that the compiler puts in line unasked.
const CAPTURE_LIMIT: usize = 8;

/// What a body does about a NaN.
#[derive(Clone, Copy, PartialEq)]
pub enum Care<'a> {
    /// It leaves for this call, which starts again.
    Restart(&'a str),
    /// It has changed what it read, so a cold function computes just that value again.
    Repair,
    /// Every operation is exact.
    Exact,
}

/// The cold functions, which compute with `exact`.
#[derive(Default)]
pub struct Cold {
    pub text: String,
    /// The name of each that repairs values, by the rest of its text.
    repairs: FxHashMap<String, String>,
}

impl Care<'_> {
    /// Whether an operation is written in a plain form, whose NaN may have other bits.
    pub fn is_plain(self, op: FloatOp) -> bool {
        self != Care::Exact && float::spoils_nans(op) && (self != Care::Repair || op.to != Type::F80)
    }

    /// The floats that may be a NaN with other bits than the original's.
    pub fn tainted(self, function: &Function, values: &[Value]) -> FxHashSet<Value> {
        let (graph, mut tainted) = (&function.graph, FxHashSet::default());
        let (mut incoming, mut suspects) = (function.incoming(), unbounded(graph, values));
        if self == Care::Repair {
            // What a variable or an x87 register is given is repaired first.
            incoming.clear();
            suspects.retain(|&it| graph.ty(it) != Type::F80);
        }
        loop {
            let count = tainted.len();
            for &value in &suspects {
                let merged = incoming.get(&value).into_iter().flatten().copied();
                if matches!(graph.op(value), Op::Float(op, _) if self.is_plain(op))
                    || graph.operands(value).into_iter().chain(merged).any(|it| tainted.contains(&it))
                {
                    tainted.insert(value);
                }
            }
            if tainted.len() == count {
                return tainted;
            }
        }
    }
}

/// The floats among some values, without those that are computed from integers and constants and stay finite.
fn unbounded(graph: &Graph, values: &[Value]) -> Vec<Value> {
    let constant = |value| match graph.ty(value) {
        Type::F32 => Some(f64::from(f32::from_bits(graph.bits(value)? as u32)).abs()),
        Type::F64 => Some(f64::from_bits(graph.bits(value)? as u64).abs()),
        _ => None,
    };
    let mut bounds = FxHashMap::<Value, f64>::default();
    let floats = values.iter().copied().filter(|&it| !graph.ty(it).is_integer());
    let unbounded = floats.filter(|&value| {
        let of = |it| bounds.get(&it).copied().unwrap_or(f64::NAN);
        let bound = match graph.op(value) {
            Op::Float(op, [a, b, _]) => match op.kind {
                FloatKind::FromInt | FloatKind::FromFixed(_) => op.from.mask() as f64,
                FloatKind::Convert | FloatKind::Widen => of(a),
                FloatKind::Add | FloatKind::Sub => of(a) + of(b),
                FloatKind::Mul => of(a) * of(b),
                FloatKind::Div => of(a) / constant(b).filter(|&it| it > 1.0 / FINITE).unwrap_or(0.0),
                _ => f64::NAN,
            },
            Op::Unary(UnaryOp::FlipSign | UnaryOp::ClearSign, a) => of(a),
            _ => constant(value).unwrap_or(f64::NAN),
        };
        // Rounding may take a tiny number far up.
        bounds.extend((bound < FINITE).then_some((value, bound.max(1.0 / FINITE))));
        !bounds.contains_key(&value)
    });
    unbounded.collect()
}

impl Body<'_> {
    fn is_checked(&self, value: Value) -> bool {
        let mut blocks =
            std::iter::successors(Some(self.at), |&it| (it != 0).then(|| self.schedule.parents[it]));
        blocks.any(|it| self.checked.contains(&(value, it)))
    }

    /// The operand of a value that is a NaN just when that is one.
    fn twin(&self, value: Value) -> Option<Value> {
        match self.graph.op(value) {
            Op::Unary(UnaryOp::FlipSign | UnaryOp::ClearSign, a) => Some(a),
            Op::Float(op, [a, ..]) if matches!(op.kind, FloatKind::Convert | FloatKind::Widen) => Some(a),
            _ => None,
        }
        .filter(|_| self.care != Care::Repair)
    }

    fn twins(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(value), |&it| self.twin(it))
    }

    pub fn is_unchecked(&self, value: Value) -> bool {
        let is_mended = || match self.graph.op(value) {
            Op::Unary(UnaryOp::FlipSign | UnaryOp::ClearSign, a) => {
                self.variable(value).is_none() && !self.is_unchecked(a)
            }
            _ => false,
        };
        self.care != Care::Exact
            && self.tainted.contains(&value)
            && !self.twins(value).any(|it| self.is_checked(it))
            && !is_mended()
    }

    /// A value whose every bit matters.
    pub fn observed(&mut self, value: Value, signed: bool) -> Expression {
        self.check(&[value]);
        self.plain(value, signed)
    }

    /// Sees to it that the values have the original's bits from here on.
    pub fn check(&mut self, values: &[Value]) {
        if let Care::Restart(fallback) = self.care {
            return self.restart(values, fallback);
        }
        for ty in [Type::F32, Type::F64] {
            let mut seen = FxHashSet::default();
            let is_due = |&it: &Value| self.graph.ty(it) == ty && self.is_unchecked(it) && seen.insert(it);
            let due: Vec<_> = values.iter().copied().filter(is_due).collect();
            if !due.is_empty() {
                self.repair(&due);
            }
        }
    }

    fn restart(&mut self, values: &[Value], fallback: &str) {
        let mut tests = Vec::new();
        for &value in values {
            if self.is_unchecked(value) {
                // A test of what it is made from serves the others that are made from that.
                let is_at_hand = |&it: &Value| !self.is_inline(it) || self.input(it).is_some();
                let value = self.twins(value).filter(is_at_hand).last().unwrap_or(value);
                let narrowed = if self.graph.ty(value) == Type::F80 { ".to_f64()" } else { "" };
                tests.push(self.named(value).then(&format!("{narrowed}.is_nan()")[1..]).text);
                self.checked.insert((value, self.at));
            }
        }
        if !tests.is_empty() {
            let test = tests.join(" || ");
            let (test, leave) = (Condition(test.clone(), format!("!({test})")), fallback.into());
            self.statements.push(Statement::If(test, vec![Statement::Return(leave)], Vec::new()));
        }
    }

    /// Gives floats of one type new variables, with the right bits.
    fn repair(&mut self, values: &[Value]) {
        let exactly = self.exactly(values);
        let plain = listed(values.iter().map(|&it| self.plain(it, false).text).collect());
        self.checked.extend(values.iter().map(|&it| (it, self.at)));
        let names: Vec<_> = values.iter().map(|&it| self.name(it)).collect();
        // A closure that stays a function has all that it uses put in memory beforehand.
        let inline = if exactly.matches(',').count() >= CAPTURE_LIMIT { "#[inline(always)] " } else { "" };
        self.reads.extend(names.clone());
        self.statements.push(Statement::Assign(names, format!("guard({plain}, {inline}|| {exactly})")));
    }

    /// The call of a cold function that computes floats of one type from values with the right bits.
    pub fn exactly(&mut self, values: &[Value]) -> String {
        let operands = self.frontier(values, |it| self.is_unchecked(it));
        let arguments: Vec<_> = operands.iter().map(|&it| self.named(it).text).collect();
        let (mut names, mut parameters) = (Names::default(), Vec::new());
        let variables = operands.iter().zip(&arguments).map(|(&it, argument)| {
            let name = names.fresh(&snake(argument));
            parameters.push(format!("{name}: {}", self.number(it).name()));
            (it, vec![(0, name)])
        });
        let variables = variables.collect();
        let outer = (
            replace(&mut self.variables, variables),
            replace(&mut self.care, Care::Exact),
            replace(&mut self.names, names),
        );
        let body = self
            .enclosed(values, |this| listed(values.iter().map(|&it| this.plain(it, false).text).collect()));
        (self.variables, self.care, self.names) = outer;
        let ty = self.number(values[0]).name();
        let ty = if values.len() == 1 { ty } else { format!("[{ty}; {}]", values.len()) };
        let rest = format!("({}) -> {ty} {{\n{body}}}", parameters.join(", "));
        let Cold { text, repairs } = &mut *self.cold;
        let number = repairs.len() + 1;
        let name = repairs.entry(rest).or_insert_with_key(|rest| {
            let name = self.program.names.clone().fresh(&format!("formula{number}"));
            _ = write!(text, "#[cold]\n#[inline(never)]\npub fn {name}{rest}\n\n");
            name
        });
        format!("nan::{name}({})", arguments.join(", "))
    }

    /// The text of what a place holds as the function begins.
    pub fn input(&self, value: Value) -> Option<&str> {
        if let Source::Input(place) = self.graph.source(value)? { Some(&place.text) } else { None }
    }
}

/// One value as it is, or several as an array.
fn listed(texts: Vec<String>) -> String {
    if let [only] = &texts[..] { only.clone() } else { format!("[{}]", texts.join(", ")) }
}
