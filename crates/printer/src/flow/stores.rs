//! Within a block: reading no element twice, and writing floats together, so that one test for a NaN serves all.

use ir::{BinaryOp, Op, UnaryOp, Value};
use rustc_hash::FxHashMap;

use super::{Callee, Effect, Function};
use crate::graph::Graph;

/// The most accesses that a later one is compared with.
const WINDOW: usize = 64;

/// Whether two accesses are of the same scalar, if that is known.
fn is_same(graph: &mut Graph, a: &Effect, b: &Effect) -> Option<bool> {
    let ((array, index, member), (other, theirs, its)) = (a.access()?, b.access()?);
    if (array, member) != (other, its) {
        return Some(false);
    }
    (graph.ty(index) == graph.ty(theirs)).then_some(())?;
    let distance = graph.binary(BinaryOp::Sub, index, theirs);
    Some(graph.linear(distance)).filter(|it| it.terms.is_empty()).map(|it| it.constant == 0)
}

fn is_pure_call(effect: &Effect) -> bool {
    matches!(effect, Effect::Call { callee: Callee::Routine(_), .. })
}

/// Replaces the reads whose value is at hand. Tells whether there was one.
pub fn forward(function: &mut Function) -> bool {
    let (graph, mut map) = (&mut function.graph, FxHashMap::default());
    for effects in function.blocks.iter().map(|it| &it.effects) {
        for (at, read) in effects.iter().enumerate() {
            let &Effect::Read { result, .. } = read else { continue };
            for earlier in effects[..at].iter().rev().take(WINDOW).filter(|it| !is_pure_call(it)) {
                match (is_same(graph, earlier, read), earlier) {
                    (Some(true), &(Effect::Read { result: value, .. } | Effect::Write { value, .. })) => {
                        graph.substitute([value], &mut map);
                        let known = map[&value];
                        // One that an earlier replacement holds waits for the next turn.
                        map.entry(result).or_insert(known);
                        break;
                    }
                    (Some(false), _) | (_, Effect::Read { .. } | Effect::Check(..)) => {}
                    _ => break,
                }
            }
        }
    }
    let has_changed = map.iter().any(|(old, new)| old != new);
    function.replace(map);
    has_changed
}

/// The float that a write stores, perhaps as its bits.
pub fn stored_float(graph: &Graph, effect: &Effect) -> Option<Value> {
    let &Effect::Write { value, .. } = effect else { return None };
    let value = if let Op::Unary(UnaryOp::Bitcast, it) = graph.op(value) { it } else { value };
    graph.ty(value).is_float().then_some(value)
}

/// Moves the writes of computed floats down, past what does not depend on them.
pub fn gather(function: &mut Function) {
    let graph = &mut function.graph;
    for block in &mut function.blocks {
        let mut waiting = Vec::new();
        for effect in std::mem::take(&mut block.effects) {
            let is_computed =
                stored_float(graph, &effect).is_some_and(|it| matches!(graph.op(it), Op::Float(..)));
            let is_free = is_computed
                || is_pure_call(&effect)
                || waiting.iter().all(|it| is_same(graph, it, &effect) == Some(false));
            if !is_free || waiting.len() == WINDOW {
                block.effects.append(&mut waiting);
            }
            if is_computed { waiting.push(effect) } else { block.effects.push(effect) }
        }
        block.effects.append(&mut waiting);
    }
}
