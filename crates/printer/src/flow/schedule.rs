//! Where each value is computed: as late as possible, and never on a path that does not need it.

use std::collections::BTreeMap;

use ir::passes::Flow;
use ir::{Op, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::branches::is_risky;
use super::{End, Function};

/// With so many copies of a value that cannot panic, one that some paths do not need is better.
const COPY_LIMIT: usize = 3;

pub struct Schedule {
    pub flow: Flow,
    /// Each block's nearest dominator.
    pub parents: Vec<usize>,
    /// For each block, the values that get a variable there, each after its operands.
    pub bound: Vec<Vec<Value>>,
    /// For each block, the entries and the unchanging elements that it reads.
    pub loads: Vec<Vec<Value>>,
}

impl Schedule {
    pub fn new(function: &Function) -> Schedule {
        let flow = function.flow();
        let (parents, bound) = (flow.immediate_dominators(), vec![Vec::new(); function.blocks.len()]);
        let (mut schedule, mut uses) = (
            Schedule { flow, parents, loads: bound.clone(), bound },
            FxHashMap::<Value, Vec<usize>>::default(),
        );
        for (at, block) in function.blocks.iter().enumerate() {
            block.uses().into_iter().for_each(|it| uses.entry(it).or_default().push(at));
        }
        for value in function.values().into_iter().rev() {
            let mut blocks = uses.remove(&value).unwrap_or_default();
            if !is_free(function, value) {
                let homes = schedule.homes(function, value, blocks.clone());
                for &home in &homes {
                    let own: Vec<_> =
                        blocks.iter().filter(|&&it| schedule.flow.dominates(home, it)).collect();
                    if own != [&home] {
                        schedule.bound[home].push(value);
                    }
                }
                if matches!(function.graph.op(value), Op::Load(_)) {
                    homes.iter().for_each(|&it| schedule.loads[it].push(value));
                }
                blocks = homes;
            }
            function
                .graph
                .operands(value)
                .into_iter()
                .for_each(|it| uses.entry(it).or_default().extend(&blocks));
        }
        schedule.bound.iter_mut().for_each(|it| it.reverse());
        schedule
    }

    fn homes(&self, function: &Function, value: Value, mut blocks: Vec<usize>) -> Vec<usize> {
        blocks.sort_unstable();
        blocks.dedup();
        let Some(&(mut top)) = blocks.first() else { return blocks };
        while !blocks.iter().all(|&it| self.flow.dominates(top, it)) {
            top = self.parents[top];
        }
        // The test of a `while` stands alone, unless the loop's work would have to be written again after it.
        let is_test =
            self.flow.is_loop_head(top) && function.blocks[top].edges.len() > 1 && !blocks.contains(&top);
        if (!is_test || is_risky(function, value)) && self.is_needed_from(function, top, &blocks) {
            return vec![top];
        }
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for block in blocks {
            let child = std::iter::successors(Some(block), |&it| Some(self.parents[it]))
                .find(|&it| self.parents[it] == top);
            groups.entry(child.expect("the top dominates it")).or_default().push(block);
        }
        if groups.len() >= COPY_LIMIT && !is_risky(function, value) {
            return vec![top];
        }
        groups.into_values().flat_map(|it| self.homes(function, value, it)).collect()
    }

    /// Whether every path from `top` gets to one of the blocks, or panics.
    fn is_needed_from(&self, function: &Function, top: usize, blocks: &[usize]) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![top]);
        while let Some(at) = pending.pop() {
            if !blocks.contains(&at) && seen.insert(at) {
                let block = &function.blocks[at];
                let escapes = |to| to == top || !self.flow.dominates(top, to);
                if matches!(block.end, End::Return(..)) || block.edges.iter().any(|it| escapes(it.to)) {
                    return false;
                }
                pending.extend(block.edges.iter().map(|it| it.to));
            }
        }
        true
    }
}

/// Whether a value is as easily repeated as named.
fn is_free(function: &Function, value: Value) -> bool {
    match function.graph.op(value) {
        Op::Const(_) | Op::Param | Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, _) => true,
        _ => function.graph.loaded(value).is_some_and(|it| function.graph.op(it) == Op::Param),
    }
}
