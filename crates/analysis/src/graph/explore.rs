//! Follows a function's blocks until what is known at each of them no longer changes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ir::{Block, Code, Exit, Location, Mode, Op, Transfer, Trap, Value};

use super::run::{Run, stack_offset};
use super::unread::Effects;
use super::{Analyzer, Ending, Error, Function, NODE_LIMIT, Node, calls, tables};
use crate::{State, Terms};

/// How often one block is looked at again. Code settles far sooner.
const VISITS: u32 = 200;

struct Place {
    at: Location,
    is_tail_call: bool,
    block: Option<Result<Arc<Block>, Error>>,
    /// The state on each way in, by the node that it comes from.
    incoming: Vec<(usize, State)>,
    varying: Vec<i64>,
    visits: u32,
    node: Option<Node>,
}

struct Explorer {
    places: Vec<Place>,
    /// By address, mode, and whether it is a tail call.
    numbers: BTreeMap<(u64, u64, bool), usize>,
    open: BTreeSet<(u64, usize)>,
    first_sp: Value,
    depth: u32,
}

pub(super) fn function(analyzer: &mut Analyzer, at: Location, depth: u32) -> Result<Function, Error> {
    let (mut terms, mut effects) = (Terms::default(), Effects::default());
    let entry = State::at_entry(&analyzer.cpu, &mut terms);
    let first_sp = entry.get(analyzer.cpu.sp);
    let mut explorer =
        Explorer { places: Vec::new(), numbers: BTreeMap::new(), open: BTreeSet::new(), first_sp, depth };
    explorer.place(at, false);
    explorer.places[0].incoming.push((usize::MAX, entry.clone()));
    explorer.queue(0);
    while let Some((_, number)) = explorer.open.pop_first() {
        explorer.visit(analyzer, &mut terms, &mut effects, number);
        if explorer.places.len() > NODE_LIMIT {
            return Err(Error::TooLarge(at.address));
        }
    }
    if let Some(Err(error)) = explorer.places[0].block {
        return Err(error);
    }
    Ok(Function { nodes: explorer.finish(), terms, entry })
}

fn empty(at: Location) -> Arc<Block> {
    Arc::new(Block { start: at, length: 0, instructions: 0, code: Code::default(), exit: Exit::Jump(at) })
}

impl Explorer {
    fn queue(&mut self, number: usize) {
        self.open.insert((self.places[number].at.address.wrapping_sub(self.places[0].at.address), number));
    }

    /// The number of the node at `at`. A new one cuts short any block that runs over it.
    fn place(&mut self, at: Location, is_tail_call: bool) -> usize {
        let key = (at.address, at.mode.0, is_tail_call);
        if let Some(&number) = self.numbers.get(&key) {
            return number;
        }
        let before = self.numbers.range(..(at.address, 0, false)).rev().take(8).map(|(_, &number)| number);
        for number in before.filter(|_| !is_tail_call).collect::<Vec<_>>() {
            let place = &mut self.places[number];
            if matches!(&place.block, Some(Ok(block)) if at.address - block.start.address < block.length.into())
            {
                place.block = None;
                self.queue(number);
            }
        }
        self.numbers.insert(key, self.places.len());
        self.places.push(Place {
            at,
            is_tail_call,
            block: None,
            incoming: Vec::new(),
            varying: Vec::new(),
            visits: 0,
            node: None,
        });
        self.places.len() - 1
    }

    fn visit(&mut self, analyzer: &mut Analyzer, terms: &mut Terms, effects: &mut Effects, number: usize) {
        let (at, cpu) = (self.places[number].at, analyzer.cpu.clone());
        let later = self.numbers.range((at.address.saturating_add(1), 0, false)..).find(|(key, _)| !key.2);
        let limit = later.map_or(u64::MAX, |(key, _)| key.0 - at.address);
        let place = &mut self.places[number];
        if place.incoming.is_empty() || place.visits == VISITS {
            return;
        }
        place.visits += 1;
        let state = match &place.incoming[..] {
            [(_, only)] => only.clone(),
            all => {
                let mut states: Vec<_> = all.iter().map(|(_, state)| Cow::Borrowed(state)).collect();
                // Compiled code has one stack pointer at each place, so a way in that disagrees has guessed wrongly.
                let is_fixed = |it: &State| stack_offset(terms, self.first_sp, it.get(cpu.sp)).is_some();
                if let Some(sp) = states
                    .iter()
                    .min_by_key(|it| it.guesses)
                    .filter(|it| is_fixed(it))
                    .map(|it| it.get(cpu.sp))
                {
                    states
                        .iter_mut()
                        .filter(|it| it.guesses > 0 && is_fixed(it))
                        .for_each(|it| it.to_mut().set(cpu.sp, sp));
                }
                State::join(&states, number, &mut place.varying, cpu.word, terms)
            }
        };
        let is_tail_call = place.is_tail_call;
        let lift = || if is_tail_call { Ok(empty(at)) } else { analyzer.lift(at, limit) };
        let lifted = place.block.get_or_insert_with(lift).clone();
        let block = lifted.clone().unwrap_or_else(|_| empty(at));
        analyzer.budget = analyzer.budget.saturating_sub(u64::from(block.instructions) + 4);
        let (program, first_sp) = (analyzer.program, self.first_sp);
        let mut run = Run {
            cpu: &cpu,
            program,
            terms,
            effects,
            first_sp,
            state,
            accesses: Vec::new(),
            early: Vec::new(),
        };
        let values = run.block(&block);
        let mut edges: Vec<_> = std::mem::take(&mut run.early)
            .into_iter()
            .map(|(at, state)| (self.place(at, false), state))
            .collect();
        let early = edges.iter().map(|edge| edge.0).collect();
        let mut exit = run.state.clone();
        let ending = match lifted {
            Err(error) => Ending::Stuck(error),
            Ok(_) if is_tail_call => {
                let jump = self.places[number].incoming[0].0;
                let jump = self.places[jump].node.as_ref().map_or(at.address, Node::last);
                let target = run.terms.constant(cpu.word, at.address.into());
                let site =
                    calls::Site { address: jump, target, mode: at.mode, back: None, depth: self.depth };
                Ending::TailCall(calls::follow(analyzer, &mut run, site, &mut exit))
            }
            Ok(_) => self.ending(analyzer, &mut run, &block, &values, &mut exit, &mut edges),
        };
        let node = Node { block, ending, early, terms: values, accesses: run.accesses, exit };
        self.connect(number, node, edges);
    }

    fn ending(
        &mut self,
        analyzer: &mut Analyzer,
        run: &mut Run,
        block: &Block,
        values: &[Value],
        exit: &mut State,
        edges: &mut Vec<(usize, State)>,
    ) -> Ending {
        let (start, end) = (self.places[0].at, block.start.address.wrapping_add(block.length.into()));
        let last = block.code.0.last().map_or(block.start.address, |inst| inst.address);
        let mut go = |run: &Run, at: Location, fact: Option<(Value, bool)>| {
            let has_no_frame = run.sp() == Some(0);
            let is_tail_call =
                has_no_frame && at.address != start.address && run.program.is_function(at.address);
            let (next, mut state) = (self.place(at, is_tail_call), run.state.clone());
            fact.inspect(|&(condition, holds)| state.learn(condition, holds));
            edges.push((next, state));
            next
        };
        if let Some(trap) = certain_trap(block) {
            return Ending::Trap(trap);
        }
        let (kind, target, mode) = match block.exit.map(|value| values[value.index()]) {
            Exit::Jump(next) => return Ending::Jump(go(run, next, None)),
            Exit::Branch(condition, taken, otherwise) => {
                return Ending::Branch(
                    go(run, taken, Some((condition, true))),
                    go(run, otherwise, Some((condition, false))),
                );
            }
            Exit::Transfer { kind, address, mode } => (kind, address, mode),
        };
        let (known, bits) = run.terms.known_bits(mode);
        let (assumed, mode) = (!known as u64, Mode(bits as u64 | start.mode.0 & !known as u64));
        let address = run.terms.number(target);
        let mut site = calls::Site { address: last, target, mode, back: None, depth: 0 };
        match kind {
            Transfer::Return => return Ending::Return,
            Transfer::Call(back) => site.back = Some(back),
            Transfer::Jump
                if block.successors().is_some_and(|it| it[0].address == end) || address == Some(end) =>
            {
                return Ending::SetMode { next: go(run, Location { address: end, mode }, None), assumed };
            }
            Transfer::Jump => {
                if let Some(address) = address.filter(|&it| !run.program.code(it).is_empty()) {
                    return Ending::Jump(go(run, Location { address, mode }, None));
                }
                if let Some(table) = tables::find(run.program, run.terms, &run.state.facts, target, last) {
                    let mut nodes = BTreeMap::new();
                    let mut node = |address| {
                        *nodes.entry(address).or_insert_with(|| go(run, Location { address, mode }, None))
                    };
                    let cases = table.cases.iter().map(|&(n, address)| (n, node(address))).collect();
                    return Ending::Switch { index: table.index, cases, is_bounded: table.is_bounded };
                }
                let is_pointer =
                    matches!(run.terms[target].op, Op::Load(_) | Op::Param | Op::Const(_) | Op::Select(..));
                if !is_pointer || (address.is_none() && run.sp().is_some_and(|sp| sp < 0)) {
                    return Ending::Stuck(Error::UnresolvedJump(last));
                }
            }
        }
        site.depth = self.depth;
        let call = calls::follow(analyzer, run, site, exit);
        let Some(address) = site.back else { return Ending::TailCall(call) };
        let next = call.summary.returns.map(|mode| self.place(Location { address, mode }, false));
        edges.extend(next.map(|next| (next, run.state.clone())));
        Ending::Call(call, next)
    }

    /// Replaces the ways out of a node, and looks again at whatever that changes.
    fn connect(&mut self, number: usize, node: Node, edges: Vec<(usize, State)>) {
        let (now, before) = (node.successors(), self.places[number].node.replace(node));
        let mut all: Vec<usize> = before.iter().flat_map(Node::successors).chain(now).collect();
        all.sort_unstable();
        all.dedup();
        for next in all {
            let incoming = &mut self.places[next].incoming;
            let new = || edges.iter().filter(|edge| edge.0 == next).map(|edge| &edge.1);
            if !incoming.iter().filter(|edge| edge.0 == number).map(|edge| &edge.1).eq(new()) {
                incoming.retain(|edge| edge.0 != number);
                incoming.extend(new().map(|state| (number, state.clone())));
                incoming.sort_by_key(|edge| edge.0.wrapping_add(1));
                self.queue(next);
            }
        }
    }

    /// The nodes that the entry still reaches, by their distance from it.
    fn finish(mut self) -> Vec<Node> {
        let (mut reached, mut open) = (BTreeSet::new(), vec![0]);
        while let Some(number) = open.pop() {
            let place = &self.places[number];
            if reached.insert((place.at.address.wrapping_sub(self.places[0].at.address), number)) {
                open.extend(place.node.iter().flat_map(Node::successors));
            }
        }
        let mut renumbered = vec![0; self.places.len()];
        reached.iter().enumerate().for_each(|(new, &(_, old))| renumbered[old] = new);
        let nodes = reached.iter().map(|&(_, old)| {
            let mut node = self.places[old].node.take().expect("a node with a way in has been visited");
            node.ending.each_successor(|next| *next = renumbered[*next]);
            node.early.iter_mut().for_each(|next| *next = renumbered[*next]);
            node
        });
        nodes.collect()
    }
}

pub(super) fn certain_trap(block: &Block) -> Option<Trap> {
    block.code.0.iter().find_map(|inst| match inst.op {
        Op::TrapIf(_, Trap::NeedsStatus) => None,
        Op::TrapIf(condition, trap) => block.code.constant(condition).map(|_| trap),
        _ => None,
    })
}
