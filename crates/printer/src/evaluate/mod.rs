//! Running the code on unknown arguments.
//!
//! A round visits each point of the code once, with callees in line, and builds the function in SSA form. It
//! is hopeful: a loop changes nothing, and all memory is at known offsets. Where that proves wrong, the
//! [`Findings`] grow and another round begins. The first round that finds nothing new is right.

mod addresses;
mod bounds;
mod calls;
mod copy;
mod locate;
mod memory;
mod merge;
mod outline;
mod state;
mod step;
mod text;
mod transfer;
mod vector;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use ir::{Location, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use merge::{Carried, Entry};
pub use state::Space;
use state::State;

use crate::flow::{Block, Callee, Edge, Effect, Function};
use crate::graph::{Facts, Graph, Source};
use crate::interface::{Interface, Place, Shape};
use crate::routines::Routines;
use crate::{Guest, Import, Job, Refusal};

/// The most blocks, with callees in line.
const POINT_LIMIT: usize = 20_000;
/// The most blocks in all rounds together.
const WORK_LIMIT: usize = 300_000;
/// The most turns of a loop that is unrolled.
const LAP_LIMIT: u32 = 64;

/// Memory that is indexed at run time.
#[derive(Clone)]
pub struct Array {
    pub space: Space,
    /// Its bytes. Those of a slice have no end.
    pub bytes: Range<i64>,
    pub element: Rc<Shape>,
    pub is_written: bool,
    /// Whether the code does not show where it ends.
    pub is_guessed: bool,
    /// The elements that constant indices need, unless some index is not constant.
    pub least: Option<i64>,
    /// Those that all indices need, if their ranges are known.
    pub most: Option<i64>,
}

impl Array {
    pub fn is_slice(&self) -> bool {
        self.bytes.end == i64::MAX
    }
}

/// What earlier rounds have found out.
#[derive(Default)]
pub struct Findings {
    pub arrays: Vec<Array>,
    /// The globals that the function writes or the user has set, by address.
    pub globals: BTreeMap<i64, Rc<Place>>,
    /// The stubs that it calls.
    pub stubs: Vec<Import>,
    /// The pointers that a stub is not given, by its number and their position: they have no address in a port.
    pub withheld: BTreeSet<(usize, usize)>,
    /// The parameter that its result points into, if that is a pointer.
    pub returned: Option<usize>,
    /// Whether that may be null, or another element than the first.
    pub returns_index: bool,
    /// What the last round left out, in words.
    pub dropped: BTreeSet<String>,
    /// The memory that it takes for constant, and the registers that it changes.
    pub reads: Vec<Range<i64>>,
    pub changed: BTreeSet<usize>,
    /// The addresses of code that it stores in arrays.
    stored_code: BTreeSet<u64>,
    /// Whether the last round has found ranges, from which this one may find more.
    is_settling: bool,
    /// What changes around each loop.
    loops: FxHashMap<Point, Vec<Carried>>,
    /// The addresses at which paths stay apart, and whether each turn of a loop there does too.
    apart: FxHashMap<u64, bool>,
    /// The loops that are too long to unroll.
    rolled: FxHashSet<u64>,
    /// The edges that enter a loop at its side, and so get a copy of it, each with the number of that.
    side_entries: FxHashMap<(u64, Point), usize>,
    /// The addresses in each such copy.
    copies: Vec<FxHashSet<u64>>,
    /// The addresses at which blocks begin. A lifted block runs on through those.
    starts: FxHashSet<u64>,
    /// The order in which to visit points.
    ranks: FxHashMap<Point, usize>,
}

/// For each address at which paths stay apart, where this one came from and how often.
type Lap = BTreeMap<u64, (u64, u32)>;

/// A block of the original, on one chain of calls.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Point {
    at: Location,
    /// The return address of each call, with its caller's lap.
    calls: Vec<(u64, Lap)>,
    lap: Lap,
    /// The copies of loops that it is in, each with the number of calls that were open.
    copies: Vec<(usize, usize)>,
}

/// An edge whose arguments are still to be read from a state.
struct Arrival {
    block: usize,
    side: usize,
    /// The address of the point that it leaves.
    from: u64,
    state: State,
}

struct Round<'a> {
    job: &'a Job,
    interface: &'a Interface,
    guest: &'a mut dyn Guest,
    findings: &'a mut Findings,
    routines: &'a mut Routines,
    /// The type of an address.
    word: Type,
    graph: Graph,
    blocks: Vec<Block>,
    /// The points that edges have reached, and the order in which to take them.
    waiting: FxHashMap<Point, Vec<Arrival>>,
    queue: BTreeMap<(usize, Vec<u64>, usize), Point>,
    entries: FxHashMap<Point, Entry>,
    /// The edges that came after their point was visited.
    late: Vec<(Point, Arrival)>,
    /// For each phi: the address of its point, whether that is a loop, and its first value.
    origins: FxHashMap<Value, (u64, bool, Value)>,
    /// What each phi can be, but for the ways back around a loop.
    incoming: FxHashMap<Value, Vec<Value>>,
    /// The phis of callees that choose between constants.
    choices: FxHashSet<Value>,
    /// The ranges that counters probably keep to.
    likely: Facts,
    has_new_bounds: bool,
    /// The addresses to which calls return.
    backs: FxHashSet<u64>,
    /// The state in which the function begins.
    first: State,
    /// The addresses at which functions begin.
    entrances: FxHashSet<u64>,
    /// The addresses of the instructions within blocks.
    passed: FxHashSet<u64>,
    /// Where paths should stay apart, unless the round is outdated for another reason.
    parting: Option<(u64, bool)>,
    /// The rank of the point being visited.
    rank: usize,
    is_outdated: bool,
    refusal: Option<Refusal>,
}

pub fn evaluate(
    job: &Job,
    interface: &Interface,
    guest: &mut dyn Guest,
    routines: &mut Routines,
) -> Result<(Function, Findings), Refusal> {
    let (mut findings, mut work) = (Findings::default(), 0);
    while work < WORK_LIMIT {
        findings.dropped.clear();
        findings.reads.clear();
        findings.arrays.iter_mut().for_each(|it| it.most = Some(0));
        findings.changed.clear();
        let known_arrays = findings.arrays.len();
        let wrapped = routines.wraps(job).then_some(job.start.at.address);
        let mut round = Round {
            job,
            interface,
            guest: &mut *guest,
            findings: &mut findings,
            routines: &mut *routines,
            word: job.start.slots[job.start.sp.index()],
            graph: Graph::new(job.start.link.is_none()),
            blocks: vec![Block::default()],
            waiting: FxHashMap::default(),
            queue: BTreeMap::new(),
            entries: FxHashMap::default(),
            late: Vec::new(),
            origins: FxHashMap::default(),
            incoming: FxHashMap::default(),
            choices: FxHashSet::default(),
            likely: Facts::default(),
            has_new_bounds: false,
            backs: FxHashSet::default(),
            first: State::default(),
            entrances: FxHashSet::from_iter(wrapped),
            passed: FxHashSet::default(),
            parting: None,
            rank: 0,
            is_outdated: false,
            refusal: None,
        };
        let blocks = round.run(&mut work)?;
        round.findings.is_settling = round.has_new_bounds;
        for array in &round.findings.arrays[known_arrays..] {
            round
                .findings
                .loops
                .values_mut()
                .for_each(|it| it.retain(|it| !it.overlaps(array.space, &array.bytes)));
        }
        if let Some(blocks) = blocks {
            let mut function = Function { graph: round.graph, blocks };
            rule_out_null(&mut function, interface, &findings);
            withhold(&mut function, &findings);
            crate::flow::simplify(&mut function);
            addresses::settle(&mut function, &mut findings);
            return Ok((function, findings));
        }
    }
    Err(Refusal::at(
        job.start.at.address,
        "it has too many paths, with its callees in line; stub some of those",
    ))
}

/// A pointer that another leads to becomes a reference, which is never null. Only a slice may be missing there.
fn rule_out_null(function: &mut Function, interface: &Interface, findings: &Findings) {
    let may_lack = |region| {
        findings.arrays.iter().any(|it| it.space == Space::Region(region) && it.is_slice())
            || interface.is_plain_pointee(region)
    };
    let no = function.graph.constant(Type::Bool, 0);
    let is_test =
        |it: &Value| matches!(function.graph.source(*it), Some(&Source::IsNull(region)) if !may_lack(region));
    function.replace(function.values().into_iter().filter(is_test).map(|it| (it, no)).collect());
}

fn withhold(function: &mut Function, findings: &Findings) {
    for effect in function.blocks.iter_mut().flat_map(|it| &mut it.effects) {
        if let Effect::Call { callee: Callee::Stub(stub), arguments, .. } = effect {
            let mut is_given = (0..).map(|at| !findings.withheld.contains(&(*stub, at)));
            arguments.retain(|_| is_given.next() == Some(true));
        }
    }
}

impl Round<'_> {
    /// Gives the blocks, unless another round is needed.
    fn run(&mut self, work: &mut usize) -> Result<Option<Vec<Block>>, Refusal> {
        let (state, start) = (
            self.arguments()?,
            Point { at: self.job.start.at, calls: Vec::new(), lap: Lap::new(), copies: Vec::new() },
        );
        self.go(0, 0, start, state);
        *work += 100;
        while let Some(((rank, ..), point)) = self.queue.pop_first() {
            if self.blocks.len() > POINT_LIMIT {
                return self.give_up_unrolling(work);
            }
            let arrivals = self.waiting.remove(&point).expect("a point is queued by an arrival");
            let (block, state) = self.merge(&point, arrivals);
            (self.rank, *work) = (rank, *work + 1);
            if let Err(refusal) = self.visit(block, &point, state) {
                self.refusal.get_or_insert(refusal);
            }
        }
        self.close_loops();
        // What an outdated round could not follow may be clear to the next.
        if let Some((address, is_loop)) = self.parting.filter(|_| !self.is_outdated) {
            self.findings.apart.insert(address, is_loop);
            self.is_outdated = true;
        }
        match self.refusal.take() {
            _ if self.is_outdated => Ok(None),
            Some(refusal) => Err(refusal),
            None => Ok(Some(std::mem::take(&mut self.blocks))),
        }
    }

    fn give_up_unrolling(&mut self, work: &mut usize) -> Result<Option<Vec<Block>>, Refusal> {
        if self.findings.apart.is_empty() {
            *work = WORK_LIMIT;
        }
        self.findings.rolled.extend(self.findings.apart.drain().map(|it| it.0));
        Ok(None)
    }

    /// Adds an edge from a block, which belongs to the point at the address `from`.
    fn go(&mut self, block: usize, from: u64, mut point: Point, state: State) {
        let to = point.at.address;
        if let Some(&is_unrolled) = self.findings.apart.get(&to) {
            let turns = point.lap.get(&to).map_or(0, |it| it.1 + u32::from(is_unrolled));
            if turns > LAP_LIMIT {
                self.findings.apart.remove(&to);
                self.findings.rolled.insert(to);
                self.is_outdated = true;
            }
            point.lap.insert(to, (from, turns));
        }
        let depth = point.calls.len();
        point.copies.retain(|&(copy, calls)| {
            depth > calls || depth == calls && self.findings.copies[copy].contains(&to)
        });
        while let Some(&copy) = self.findings.side_entries.get(&(from, point.clone())) {
            point.copies.push((copy, depth));
        }
        self.findings.starts.insert(to);
        let arrival = Arrival { block, side: self.blocks[block].edges.len(), from, state };
        let entry = self.entries.get(&point);
        self.blocks[block].edges.push(Edge { to: entry.map_or(0, |it| it.block), arguments: Vec::new() });
        if entry.is_some() {
            return self.late.push((point, arrival));
        } else if !self.waiting.contains_key(&point) {
            // A new point is taken in the order of its addresses, which is mostly right.
            let rank = self.findings.ranks.get(&point).copied().unwrap_or(self.rank);
            let addresses = point.calls.iter().map(|it| it.0 - 1).chain([to]).collect();
            self.queue.insert((rank, addresses, self.waiting.len() + self.entries.len()), point.clone());
        }
        self.waiting.entry(point).or_default().push(arrival);
    }

    fn close_loops(&mut self) {
        let successors: Vec<_> =
            self.blocks.iter().map(|it| it.edges.iter().map(|it| it.to).collect()).collect();
        let flow = ir::passes::Flow::new(&successors);
        let ranks: FxHashMap<_, _> =
            flow.order.iter().enumerate().map(|(rank, &block)| (block, rank)).collect();
        self.findings.ranks =
            self.entries.iter().map(|(point, it)| (point.clone(), ranks[&it.block])).collect();
        let late = std::mem::take(&mut self.late);
        // What it has made of overlapping blocks does not hold for the real ones.
        let is_misread = self.passed.iter().any(|it| self.findings.starts.contains(it));
        if is_misread {
            self.is_outdated = true;
            return;
        }
        if late.iter().any(|(point, it)| !flow.goes_back(it.block, self.entries[point].block)) {
            self.is_outdated = true;
        }
        let mut has_copied = false;
        for (point, arrival) in late {
            let head = self.entries[&point].block;
            if flow.dominates(head, arrival.block) {
                self.close_loop(&point, arrival);
            } else if flow.goes_back(arrival.block, head) {
                // One copy may mend the other edges too.
                if !std::mem::replace(&mut has_copied, true) {
                    self.copy_loop(&flow, point, &arrival);
                }
                self.is_outdated = true;
            }
        }
    }

    /// Gives an edge its own copy of the blocks between it and what dominates both its ends.
    fn copy_loop(&mut self, flow: &ir::passes::Flow, point: Point, arrival: &Arrival) {
        let (head, mut inside, mut pending) =
            (self.entries[&point].block, FxHashSet::default(), vec![arrival.block]);
        while let Some(at) = pending.pop() {
            let is_above = at != head && flow.dominates(at, head) && flow.dominates(at, arrival.block);
            if !is_above && inside.insert(at) {
                pending.extend(&flow.predecessors[at]);
            }
        }
        let addresses =
            self.entries.iter().filter(|it| inside.contains(&it.1.block)).map(|it| it.0.at.address);
        self.findings.copies.push(addresses.collect());
        self.findings.side_entries.insert((arrival.from, point), self.findings.copies.len() - 1);
    }

    /// Keeps the paths apart on which a value differs, if that has not been tried. Tells whether it did so.
    fn keep_apart(&mut self, value: Value) -> bool {
        let origins = self.graph.closure([value]).into_iter().rev().filter_map(|it| self.origins.get(&it));
        let is_new = |it: &&(u64, bool, Value)| {
            !self.findings.rolled.contains(&it.0)
                && self.findings.apart.get(&it.0).is_none_or(|&old| it.1 && !old)
        };
        let Some(&(address, is_loop, _)) = origins.into_iter().find(is_new) else { return false };
        self.parting.get_or_insert((address, is_loop));
        true
    }

    /// A path may seem possible only because constants were merged, as the codes of a runtime's errors are.
    fn doubt_path(&mut self, state: &State) {
        let mut tested =
            self.graph.closure(state.facts.keys().copied().filter(|&it| self.graph.ty(it) == Type::Bool));
        tested.retain(|it| self.choices.contains(it));
        _ = tested.into_iter().any(|it| self.keep_apart(it));
    }

    /// All that a value is made of, on any of the paths so far.
    fn leaves(&self, value: Value) -> Vec<Value> {
        let mut parts = self.graph.closure([value]);
        loop {
            let incoming = parts.iter().filter_map(|it| self.incoming.get(it)).flatten();
            let more = self.graph.closure(incoming.chain(&parts).copied());
            if more.len() == parts.len() {
                return parts;
            }
            parts = more;
        }
    }

    fn refuse<T>(&self, reason: impl Into<String>) -> Result<T, Refusal> {
        Err(Refusal::at(self.graph.address(), reason))
    }
}
