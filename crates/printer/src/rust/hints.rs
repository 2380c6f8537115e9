//! What to call a value.

use std::rc::Rc;

use ir::BinaryOp::*;
use ir::{Cond, FloatKind, Op, Type, UnaryOp, Value};
use rustc_hash::FxHashMap;

use super::{float, names};
use crate::flow::{Effect, End, Function};
use crate::graph::{Graph, Source};
use crate::interface::{Place, Shape};

fn name_of(text: &str) -> String {
    names::snake(text.split_once('.').map_or(text, |it| it.1))
}

fn input(graph: &Graph, value: Value) -> Option<String> {
    if let Source::Input(place) = graph.source(value)? { Some(name_of(&place.text)) } else { None }
}

/// Names from where values come from and go to. `arrays` are as the code writes them.
pub fn hints(
    function: &Function,
    values: &[Value],
    result: Option<&Rc<Shape>>,
    arrays: &[String],
) -> FxHashMap<Value, String> {
    let (graph, incoming, mut hints) = (&function.graph, function.incoming(), FxHashMap::default());
    let element = |array: usize, index: Value, member: &Place| match graph.bits(index) {
        _ if !member.text.is_empty() => name_of(&member.text),
        Some(index) => format!("{}_{index}", name_of(&arrays[array])),
        None => format!("{}_i", name_of(&arrays[array])),
    };
    for block in &function.blocks {
        for effect in &block.effects {
            hints.extend(effect.access().map(|it| (it.1, "index".into())));
            match effect {
                Effect::Read { result, array, index, member } => {
                    hints.insert(*result, element(*array, *index, member));
                }
                Effect::Write { array, index, member, value } => {
                    let value = crate::flow::stores::stored_float(graph, effect).unwrap_or(*value);
                    hints.entry(value).or_insert(format!("new_{}", element(*array, *index, member)));
                }
                Effect::Update(update) => {
                    hints.insert(update.count, "count".into());
                    hints
                        .extend(update.runs.iter().map(|it| (it.element, name_of(&arrays[it.array]) + "_i")));
                }
                _ => {}
            }
        }
        if let End::Return(scalars, writes) = &block.end {
            let paths = result.into_iter().flat_map(|it| it.scalars()).map(|it| it.path);
            let names = paths.map(|it| if it.is_empty() { "result".into() } else { name_of(&it) });
            hints.extend(scalars.iter().copied().zip(names));
            hints.extend(writes.iter().map(|(place, it)| (*it, format!("new_{}", name_of(&place.text)))));
        }
    }
    // What a value is of, where that has a name of the user's.
    let mut subjects = FxHashMap::default();
    for &value in values {
        let hint = match (graph.source(value), graph.op(value)) {
            (Some(Source::Phi), _) => variable(graph, value, &incoming[&value], &hints),
            (Some(Source::Input(place)), _) => {
                subjects.insert(value, name_of(&place.text));
                Some(format!("old_{}", subjects[&value]))
            }
            (Some(Source::Element(array, member)), Op::Load(index)) => Some(element(*array, index, member)),
            _ if hints.contains_key(&value) => None,
            (None, op) => derived(graph, op, &subjects).inspect(|it| _ = subjects.insert(value, it.clone())),
            _ => None,
        };
        hints.extend(hint.map(|it| (value, it)));
    }
    hints
}

/// The name of a phi, from what it is given.
fn variable(graph: &Graph, phi: Value, given: &[Value], hints: &FxHashMap<Value, String>) -> Option<String> {
    let added = given.iter().find_map(|&it| match graph.op(it) {
        Op::Binary(Add, a, b) | Op::Float(ir::FloatOp { kind: FloatKind::Add, .. }, [a, b, _]) => {
            [(a, b), (b, a)].into_iter().find(|it| it.0 == phi).map(|it| it.1)
        }
        _ => None,
    });
    let role =
        added.map(|it| if graph.bits(it).is_some() && graph.ty(it).is_integer() { "i" } else { "total" });
    let own = || hints.get(&phi).or(given.iter().find_map(|it| hints.get(it)));
    (given.iter().find_map(|&it| input(graph, it)))
        .or(role.map(String::from))
        .or_else(|| Some(own()?.trim_start_matches("new_").into()))
}

/// The name of another form of something that has one.
fn derived(graph: &Graph, op: Op, subjects: &FxHashMap<Value, String>) -> Option<String> {
    let (a, before, after) = match op {
        Op::Unary(UnaryOp::Bitcast, a) if graph.ty(a).is_float() => (a, "", "_bits"),
        Op::Unary(UnaryOp::ClearSign, a) => (a, "abs_", ""),
        Op::Unary(UnaryOp::FlipSign, a) => (a, "minus_", ""),
        Op::Float(op, [a, b, _]) => match op.kind {
            FloatKind::Convert | FloatKind::Widen if op.to.bits() > op.from.bits() => (a, "wide_", ""),
            FloatKind::FromInt => (a, "float_", ""),
            FloatKind::ToInt => (a, "whole_", ""),
            FloatKind::Mul if a == b => (a, "", "_squared"),
            _ => return None,
        },
        _ => return None,
    };
    subjects.get(&a).map(|it| format!("{before}{it}{after}"))
}

/// A name from its operation alone.
pub fn noun(graph: &Graph, value: Value) -> &'static str {
    let is_zero = |it| graph.bits(it) == Some(0);
    match graph.op(value) {
        Op::Compare(Cond::Eq, _, b) if is_zero(b) => "is_zero",
        Op::Compare(Cond::Eq, ..) => "is_equal",
        Op::Compare(Cond::Ne, ..) => "differs",
        Op::Compare(Cond::Less, _, b) if is_zero(b) => "is_negative",
        Op::Compare(Cond::LessOrEq, a, _) if is_zero(a) => "is_not_negative",
        _ if graph.ty(value) == Type::Bool => "holds",
        Op::Float(op, [a, b, _]) => match op.kind {
            FloatKind::Mul if a == b => "square",
            kind => float::noun(kind, op.to.bits() > op.from.bits()),
        },
        Op::Binary(Add, ..) => "sum",
        Op::Binary(Sub, ..) => "difference",
        Op::Binary(Mul | MulHighSigned | MulHighUnsigned, ..) => "product",
        Op::Binary(DivSigned | DivUnsigned, ..) => "quotient",
        Op::Binary(RemSigned | RemUnsigned, ..) => "remainder",
        Op::Binary(Shl | Shr | Sar, ..) => "shifted",
        Op::Binary(And, ..) => "masked",
        Op::Unary(UnaryOp::ClearSign, _) => "magnitude",
        Op::Unary(UnaryOp::FlipSign, _) => "negated",
        Op::Select(..) => "chosen",
        Op::Load(_) => "entry",
        Op::Binary(..) | Op::Unary(..) | Op::Extract(..) if graph.ty(value).is_integer() => "bits",
        _ if graph.ty(value).is_integer() => "n",
        _ => "value",
    }
}
