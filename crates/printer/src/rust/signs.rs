//! Whether each integer is written with a sign.

use ir::BinaryOp::*;
use ir::{Cond, FloatKind, Op, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::Function;
use crate::graph::Source;

/// The integers that are written in a signed type.
pub fn signed(function: &Function, values: &[Value]) -> FxHashSet<Value> {
    let (graph, incoming) = (&function.graph, function.incoming());
    // A value that is not in the map takes either type as easily.
    let mut signs = FxHashMap::<Value, bool>::default();
    for &value in values {
        if let Op::Compare(Cond::Less | Cond::LessOrEq, a, b) = graph.op(value) {
            let phis = graph
                .linear(a)
                .terms
                .into_iter()
                .chain(graph.linear(b).terms)
                .filter(|it| graph.is_phi(it.0));
            signs.extend(phis.map(|it| (it.0, true)));
        }
    }
    for &value in values.iter().cycle().take(3 * values.len()) {
        let first = |parts: &[Value]| parts.iter().find_map(|it| signs.get(it).copied());
        let sign = match (graph.source(value), graph.op(value)) {
            (Some(Source::Input(place) | Source::Element(_, place)), _) => Some(place.number.signed),
            (Some(Source::Result(number)), _) => Some(number.signed),
            (Some(Source::Phi), _) => {
                let is_negative = |&it: &Value| {
                    graph.bits(it).is_some_and(|bits| {
                        graph.ty(it).is_integer() && (-0xFFFF..0).contains(&graph.ty(it).signed(bits))
                    })
                };
                first(&[value])
                    .or(first(&incoming[&value]))
                    .or(incoming[&value].iter().any(is_negative).then_some(true))
            }
            (
                _,
                Op::Binary(
                    op @ (Shr | Sar | DivSigned | DivUnsigned | RemSigned | RemUnsigned | MulHighSigned
                    | MulHighUnsigned),
                    ..,
                ),
            ) => Some(matches!(op, Sar | DivSigned | RemSigned | MulHighSigned)),
            (_, Op::Binary(Shl | RotateLeft | RotateRight, a, _) | Op::Extract(a, 0)) => first(&[a]),
            (_, Op::Binary(_, a, b) | Op::Select(_, a, b)) => first(&[a, b]),
            (_, Op::Unary(UnaryOp::SignExtend, _)) => Some(true),
            (_, Op::Unary(UnaryOp::ZeroExtend, _) | Op::Const(_)) => None,
            (_, Op::Float(op, _)) => {
                Some(op.kind == FloatKind::ToInt || matches!(op.kind, FloatKind::ToFixed(it) if it.signed))
            }
            _ => Some(false),
        };
        signs.extend(sign.map(|it| (value, it)));
    }
    signs
        .into_iter()
        .filter(|it| it.1 && graph.ty(it.0).is_integer() && graph.ty(it.0).bits() > 1)
        .map(|it| it.0)
        .collect()
}
