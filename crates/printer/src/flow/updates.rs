//! Loops that compute each element of an array by one formula, however they were unrolled or vectorised.

use ir::BinaryOp::*;
use ir::{Cond, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Effect, End, Function};
use crate::graph::{Graph, Linear, Source};
use crate::interface::Number;

/// The elements of an array from one on.
#[derive(Clone)]
pub struct Run {
    pub array: usize,
    pub start: Value,
    /// What stands for each of them in the formula.
    pub element: Value,
}

/// Sets `count` elements, each from its old value and from its fellows in other arrays.
#[derive(Clone)]
pub struct Update {
    /// The first is written.
    pub runs: Vec<Run>,
    pub count: Value,
    pub formula: Value,
}

/// A loop of one block, whose variables all count.
struct Counting<'a> {
    graph: &'a mut Graph,
    /// Each phi's first value, and what a turn adds.
    counters: FxHashMap<Value, (Value, i64)>,
    /// The values that come into being in a turn.
    own: FxHashSet<Value>,
}

/// Replaces one such loop. Tells whether there was one.
pub fn reroll(function: &mut Function) -> bool {
    (0..function.blocks.len()).any(|at| replace(function, at).is_some())
}

fn replace(function: &mut Function, at: usize) -> Option<()> {
    let side = function.blocks[at].edges.iter().position(|it| it.to == at)?;
    let block = function.blocks[at].clone();
    let End::Branch(condition) = block.end else { return None };
    let others = || function.blocks.iter().enumerate().filter(|it| it.0 != at).map(|it| it.1);
    let entries = Vec::from_iter(others().flat_map(|it| &it.edges).filter(|it| it.to == at));
    let ([entry], exit) = (&entries[..], block.edges[1 - side].clone()) else { return None };
    let after = function.graph.closure(others().flat_map(Block::uses).chain(exit.arguments.clone()));
    let (graph, mut counters) = (&mut function.graph, FxHashMap::default());
    for ((&phi, &first), &next) in block.phis.iter().zip(&entry.arguments).zip(&block.edges[side].arguments) {
        let next = graph.ty(phi).is_integer().then(|| graph.linear(next))?;
        (next.terms == [(phi, 1)]).then_some(())?;
        counters.insert(phi, (first, next.constant));
    }
    let leaves = if side == 0 { graph.not(condition) } else { condition };
    let mut counting = Counting { graph, counters, own: block.definitions().collect() };
    (!after.iter().any(|it| counting.own.contains(it) && !block.phis.contains(it))).then_some(())?;
    let (runs, formula, lanes) = counting.formula(&block.effects)?;
    let count = counting.count(leaves, lanes)?;

    // What follows sees the variables as the last turn had them.
    let Counting { graph, counters, .. } = counting;
    let turns = graph.with(DivUnsigned, count, lanes as u128);
    let last = counters.into_iter().map(|(phi, (first, step))| {
        let (ty, turns) = (graph.ty(phi), graph.resize(graph.ty(phi), turns));
        let steps = if step == lanes { (graph.resize(ty, count), 1) } else { (turns, step) };
        let total = graph.sum(&Linear { ty, terms: vec![steps], constant: step.wrapping_neg() });
        (phi, graph.binary(Add, total, first))
    });
    let last = last.collect();
    let effects = vec![Effect::Update(Update { runs, count, formula })];
    function.blocks[at] = Block { phis: Vec::new(), effects, end: End::Jump, edges: vec![exit] };
    let edges = function.blocks.iter_mut().flat_map(|it| &mut it.edges);
    edges.filter(|it| it.to == at).for_each(|it| it.arguments.clear());
    function.replace(last);
    Some(())
}

impl Counting<'_> {
    fn varies(&self, value: Value) -> bool {
        self.graph.closure([value]).iter().any(|it| self.own.contains(it))
    }

    /// An integer in the first turn, and what each turn adds to it.
    fn progression(&mut self, value: Value) -> Option<(Linear, i64)> {
        let (mut sum, mut step) = (self.graph.linear(value), 0_i64);
        for (term, factor) in &mut sum.terms {
            match self.counters.get(term) {
                Some(&(first, own)) => (*term, step) = (first, step.checked_add(own.checked_mul(*factor)?)?),
                None if self.varies(*term) => return None,
                None => {}
            }
        }
        let first = self.graph.sum(&sum);
        Some((self.graph.linear(first), step))
    }

    /// The number of elements that are written, at `lanes` in a turn. If the test's two sides never meet, the original
    /// runs off its array.
    fn count(&mut self, leaves: Value, lanes: i64) -> Option<Value> {
        let Op::Compare(Cond::Eq, a, b) = self.graph.op(leaves) else { return None };
        let (gap, step) = [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
            let gap = self.graph.binary(Sub, a, b);
            self.progression(gap).filter(|it| it.1 < 0)
        })?;
        let step = step.checked_neg()?;
        let whole = gap.plus(step);
        if step % lanes == 0 {
            return Some(self.graph.divide(&whole, step / lanes));
        }
        let turns = self.graph.divide(&whole, step);
        Some(self.graph.with(Mul, turns, lanes as u128))
    }

    /// The runs, the formula that all writes share, and how many of those a turn has.
    fn formula(&mut self, effects: &[Effect]) -> Option<(Vec<Run>, Value, i64)> {
        let (mut reads, mut writes) = (FxHashMap::default(), Vec::new());
        for effect in effects {
            let (array, index, member) = effect.access().filter(|it| it.2.text.is_empty())?;
            match *effect {
                Effect::Read { result, .. } => _ = reads.insert(result, (array, index, member.number)),
                Effect::Write { value, .. } => {
                    writes.push((array, self.progression(index)?, member.number, value))
                }
                _ => return None,
            }
        }
        writes.sort_by_key(|it| it.1.0.constant);
        let (lanes, (array, (start, _), number, _)) = (writes.len() as i64, writes.first()?.clone());
        let (mut runs, mut formulas) = (Vec::new(), Vec::new());
        self.element(&mut runs, array, &start, number);
        for (lane, (own, (first, step), _, value)) in (0..).zip(writes) {
            let is_next = first.terms == start.terms && first.constant.wrapping_sub(lane) == start.constant;
            (own == array && step == lanes && is_next).then_some(())?;
            let mut map = FxHashMap::default();
            for part in self.graph.closure([value]) {
                let access = match (self.graph.source(part), self.graph.op(part)) {
                    (Some(Source::Element(array, member)), Op::Load(index)) if member.text.is_empty() => {
                        Some((*array, index, member.number))
                    }
                    _ => reads.get(&part).copied(),
                };
                let fellow = access.and_then(|(array, index, number)| {
                    let (first, _) = self.progression(index).filter(|it| it.1 == lanes)?;
                    Some(self.element(&mut runs, array, &first.plus(-lane), number))
                });
                let new = fellow.unwrap_or_else(|| self.ordered(part, &mut map));
                map.insert(part, new);
            }
            formulas.push(map[&value]);
        }
        let formula = formulas[0];
        // A loop over single integers is as good as it stands.
        let is_worth = lanes > 1 || number.ty.is_float();
        let is_alone = runs[1..].iter().all(|it| it.array != array);
        (is_worth && is_alone && formulas.iter().all(|&it| it == formula) && !self.varies(formula))
            .then_some((runs, formula, lanes))
    }

    /// What stands for the elements of a run.
    fn element(&mut self, runs: &mut Vec<Run>, array: usize, start: &Linear, number: Number) -> Value {
        let start = self.graph.sum(start);
        runs.iter().find(|it| (it.array, it.start) == (array, start)).map(|it| it.element).unwrap_or_else(
            || {
                let element = self.graph.fresh(number.ty, Source::Result(number));
                runs.push(Run { array, start, element });
                element
            },
        )
    }

    /// A value with its operands replaced, and in one order if that makes no difference.
    fn ordered(&mut self, value: Value, map: &mut FxHashMap<Value, Value>) -> Value {
        self.graph.substitute([value], map);
        match self.graph.op(map[&value]) {
            Op::Binary(op @ (Add | Mul | And | Or | Xor), a, b) => self.graph.binary(op, a.max(b), a.min(b)),
            _ => map[&value],
        }
    }
}
