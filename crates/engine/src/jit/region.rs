//! Choosing what to compile together: the blocks that have run, with small callees copied in.

use std::cmp::Reverse;

use ir::passes::ssa::{self, Function, Node};
use ir::{Exit, Location, Mode, Slots, Transfer, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::host_x87::HostX87;
use crate::blocks::{Blocks, Caution};
use crate::memory::window::GRANULE;
use crate::{Memory, interpreter};

/// The most guest instructions in a region.
const REGION_LIMIT: u64 = 2000;
/// The most instructions in a callee that is copied in.
const CALLEE_LIMIT: u64 = 160;
/// No more callees are copied into a region of this size, so that there is room to finish it.
const INLINING_LIMIT: u64 = 800;
/// The deepest nesting of copied callees.
const DEPTH_LIMIT: usize = 4;
/// The same for one that calls itself.
const RECURSION_LIMIT: usize = 2;
/// The most targets of one computed call that are copied in.
const CALL_TARGET_LIMIT: usize = 4;
/// A block that returns is copied for each way into it if it has at most this many instructions. Then no
/// merge stands between the last write to the flags and the return, which seldom needs them.
const EPILOGUE_LIMIT: u32 = 12;
/// So is a block that ends in a computed jump, for this many ways into it.
const SWITCH_COPIES: usize = 3;
/// A block that is a loop by itself is repeated until it has about this many instructions, so that its turns
/// share their checks.
const UNROLLED_SIZE: u32 = 32;
/// The most turns in such a loop.
const TURN_LIMIT: u32 = 4;
/// A branch's direction is rare if the other is this many times as frequent.
const RARITY: u32 = 12;
/// How many blocks outside the region are searched for reads of a flag.
const LOOK_AHEAD: usize = 8;

/// What the SSA form does not say about a node.
pub(super) struct Site {
    pub start: Location,
    pub caution: Caution,
    /// The return addresses of the copied calls around it, outermost first.
    pub calls: Vec<u64>,
    /// The places that it may go to which are in the region, with their nodes, the most used first.
    pub cases: Vec<(Location, usize)>,
    /// The node among those that it seldom goes to.
    pub rare: Option<usize>,
    /// The places, with their nodes, to which a call out of the region may return.
    pub resumptions: Vec<(Location, usize)>,
    /// The flags that matter when it goes anywhere else.
    pub flags_out: Slots,
}

/// The input of the back end.
pub(super) struct Region {
    pub function: Function,
    pub sites: Vec<Site>,
    pub instructions: u64,
    pub x87: Option<HostX87>,
}

impl Region {
    /// The region that starts at `start`, which has been lifted. If `eager`, it also takes blocks that
    /// have not run. Adds the granules whose constants it holds to `constants`.
    pub fn form(
        start: Location,
        eager: bool,
        blocks: &mut Blocks,
        memory: &mut Memory,
        constants: &mut FxHashSet<u64>,
    ) -> Region {
        let isa = blocks.isa.clone();
        let mut former = Former {
            eager,
            blocks,
            memory,
            nodes: Vec::new(),
            sites: Vec::new(),
            known: FxHashMap::default(),
            instructions: 0,
        };
        former.add(start, Vec::new(), None);
        let mut next = 0;
        while next < former.nodes.len() {
            former.connect(next);
            next += 1;
        }
        let Former { nodes, sites, instructions, .. } = former;
        for site in &sites {
            blocks.get(site.start).into_iter().for_each(|cached| cached.region_size = instructions as u32);
        }
        let mut constant = |address: u64, ty: Type| {
            let ends = [address, address.wrapping_add(ty.bytes() as u64 - 1)];
            ends.iter().try_for_each(|&end| (!memory.permissions(end)?.write).then_some(()))?;
            let bits = interpreter::load(memory, ty, address).ok()?;
            memory.mark_translated(address, ty.bytes());
            constants.extend(ends.map(|end| end & !(GRANULE - 1)));
            Some(bits)
        };
        Region { function: ssa::build(&nodes, &*isa, &mut constant), sites, instructions, x87: None }
    }
}

struct Former<'a> {
    eager: bool,
    blocks: &'a mut Blocks,
    memory: &'a mut Memory,
    nodes: Vec<Node>,
    sites: Vec<Site>,
    /// The copies of each block, by its place and the calls around it.
    known: FxHashMap<(Location, Vec<u64>), Vec<usize>>,
    instructions: u64,
}

impl Former<'_> {
    fn is_worth_compiling(&mut self, at: Location) -> bool {
        let cached = if self.eager { self.blocks.lift(self.memory, at).ok() } else { self.blocks.get(at) };
        cached.is_some_and(|cached| (self.eager || cached.runs > 0) && !cached.caution.interpret)
    }

    /// The node for the lifted block at `at`, reached from `from` inside `calls`, unless there is no room.
    fn add(&mut self, at: Location, calls: Vec<u64>, from: Option<usize>) -> Option<usize> {
        let cached = self.blocks.get(at)?;
        let key = (at, calls);
        let (copies, size) = (self.known.get(&key).map_or(&[][..], Vec::as_slice), cached.block.instructions);
        let most = match cached.block.exit {
            _ if size > UNROLLED_SIZE / 2 => 1,
            Exit::Transfer { kind: Transfer::Return, .. } if size <= EPILOGUE_LIMIT => usize::MAX,
            Exit::Transfer { kind: Transfer::Jump, .. } if cached.targets.len() > 1 => SWITCH_COPIES,
            Exit::Branch(..) if from == copies.last().copied() => {
                let [again, onward] = cached.directions;
                (UNROLLED_SIZE / size)
                    .min(TURN_LIMIT)
                    .min(again.saturating_add(2) / onward.saturating_add(1))
                    .max(1) as usize
            }
            _ => 1,
        };
        if copies.len() >= most {
            return copies.first().copied();
        }
        if self.instructions >= REGION_LIMIT {
            return copies.first().copied();
        }
        self.instructions += u64::from(cached.block.instructions);
        cached.compiled = true;
        let (block, writable, flags_out) = (cached.block.clone(), cached.writable, Slots::NONE);
        self.nodes.push(Node { block, writable, successors: Vec::new(), resumptions: Vec::new(), flags_out });
        let (caution, calls) = (cached.caution, key.1.clone());
        self.sites.push(Site {
            start: at,
            caution,
            calls,
            cases: Vec::new(),
            rare: None,
            resumptions: Vec::new(),
            flags_out,
        });
        self.known.entry(key).or_default().push(self.nodes.len() - 1);
        Some(self.nodes.len() - 1)
    }

    /// The nodes for those of `places` that are worth compiling, the most used first.
    fn cover(&mut self, from: usize, mut places: Vec<Location>, calls: &[u64]) -> Vec<(Location, usize)> {
        places.dedup();
        places.retain(|&at| self.is_worth_compiling(at));
        places.sort_by_cached_key(|&at| Reverse(self.blocks.get(at).map(|cached| cached.runs)));
        places.into_iter().filter_map(|at| Some((at, self.add(at, calls.to_vec(), Some(from))?))).collect()
    }

    /// Where the block at `at` can go or has gone. For a call, that is the callee.
    fn targets(&mut self, at: Location) -> Vec<Location> {
        let known = self
            .blocks
            .get(at)
            .map(|cached| cached.block.successors().unwrap_or_else(|| cached.targets.clone()));
        known.unwrap_or_default()
    }

    fn connect(&mut self, node: usize) {
        let (block, mut calls) = (self.nodes[node].block.clone(), self.sites[node].calls.clone());
        let mut targets = self.targets(block.start);
        let (cases, resumptions) = match block.exit {
            Exit::Transfer { kind: Transfer::Call(back), .. } => {
                let around = calls.clone();
                let may_inline =
                    targets.len() <= CALL_TARGET_LIMIT && calls.len() < DEPTH_LIMIT && !calls.contains(&back);
                targets.retain(|&callee| {
                    may_inline && self.instructions < INLINING_LIMIT && self.is_small(callee, calls.len())
                });
                calls.push(back);
                let cases = self.cover(node, targets, &calls);
                let always_inlined = block.successors().is_some() && !cases.is_empty();
                let mut places = if always_inlined { Vec::new() } else { self.blocks.at_address(back) };
                if self.eager && !always_inlined && places.is_empty() {
                    places.push(Location { address: back, mode: block.start.mode });
                }
                (cases, self.cover(node, places, &around))
            }
            Exit::Transfer { kind: Transfer::Return, mode, .. } => {
                let mode = block.code.constant(mode).map(|bits| Mode(bits as u64));
                let back = calls.pop().zip(mode).map(|(address, mode)| Location { address, mode });
                (self.cover(node, back.into_iter().collect(), &calls), Vec::new())
            }
            Exit::Branch(_, taken, _) if !self.eager => {
                let directions = self.blocks.get(block.start).map_or([0; 2], |cached| cached.directions);
                let count = |target| directions[usize::from(target != taken)];
                targets.retain(|&target| count(target) > 0);
                let mut cases = self.cover(node, targets, &calls);
                cases.sort_by_key(|&(target, _)| Reverse(count(target)));
                if let [(usual, _), (other, next)] = cases[..] {
                    self.sites[node].rare = (count(other) < count(usual) / RARITY).then_some(next);
                }
                (cases, Vec::new())
            }
            _ => (self.cover(node, targets, &calls), Vec::new()),
        };
        let flags_out = match block.successors() {
            Some(places) => {
                let outside =
                    places.into_iter().filter(|&at| cases.iter().all(|&(covered, _)| covered != at));
                self.flags_read(outside.collect())
            }
            None => self.blocks.isa.flags(),
        };
        let nodes = |edges: &[(Location, usize)]| edges.iter().map(|&(_, node)| node).collect();
        self.nodes[node] = Node {
            successors: nodes(&cases),
            resumptions: nodes(&resumptions),
            flags_out,
            ..self.nodes[node].clone()
        };
        let site = &mut self.sites[node];
        (site.cases, site.resumptions, site.flags_out) = (cases, resumptions, flags_out);
    }

    /// Whether the part of the function at `callee` that has run is small enough to be copied in at `depth`.
    fn is_small(&mut self, callee: Location, depth: usize) -> bool {
        let (mut seen, mut waiting, mut size) = (FxHashSet::default(), vec![callee], 0);
        while let Some(at) = waiting.pop() {
            if seen.insert(at)
                && self.is_worth_compiling(at)
                && let Some(cached) = self.blocks.get(at)
            {
                size += u64::from(cached.block.instructions);
                match cached.block.exit {
                    _ if size > CALLEE_LIMIT => return false,
                    Exit::Transfer { kind: Transfer::Call(back), .. } => {
                        if depth >= RECURSION_LIMIT
                            && self.targets(at).iter().any(|it| it.address == callee.address)
                        {
                            return false;
                        }
                        waiting.extend(self.blocks.at_address(back));
                    }
                    _ => waiting.extend(self.targets(at)),
                }
            }
        }
        true
    }

    /// The flags that the code at `places` may read before it writes them.
    fn flags_read(&mut self, places: Vec<Location>) -> Slots {
        let all = self.blocks.isa.flags();
        let mut waiting: Vec<(Location, Slots)> = places.into_iter().map(|at| (at, all)).collect();
        let (mut read, mut patience) = (Slots::NONE, LOOK_AHEAD);
        while let Some((at, unwritten)) = waiting.pop() {
            patience = patience.saturating_sub(1);
            let Some(cached) = (patience > 0).then(|| self.blocks.lift(self.memory, at).ok()).flatten()
            else {
                read |= unwritten;
                continue;
            };
            cached.compiled = true;
            read |= cached.flag_use.read & unwritten;
            let open = unwritten - cached.flag_use.written - read;
            match cached.block.successors() {
                _ if open == Slots::NONE => {}
                Some(next) => waiting.extend(next.into_iter().map(|at| (at, open))),
                None => read |= open,
            }
        }
        read
    }
}
