//! The lifted blocks, with what running them has shown.

use std::collections::BTreeSet;
use std::sync::Arc;

use ir::passes::{FlagUse, remove_dead_code};
use ir::{Block, Exit, Isa, LiftError, Location, Mode, Op, Slots};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::memory::window::GRANULE;
use crate::{Memory, Stop};

/// The most bytes of machine code in one block.
const FETCH: usize = 512;
/// The most bytes in an instruction of any set.
const LONGEST_INSTRUCTION: usize = 15;
/// The most targets remembered for one computed jump or call.
pub(crate) const TARGET_LIMIT: usize = 256;

/// What the JIT has learnt to avoid in a block, from guards that kept failing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Caution {
    /// Check each memory access alone, and only when it happens.
    pub exact_ranges: bool,
    /// Keep x87 values in 80 bits, and redo a doubtful operation in software without leaving.
    pub in_place: bool,
    /// Leave the block to the interpreter.
    pub interpret: bool,
}

/// A lifted block and its profile.
#[derive(Clone)]
pub(crate) struct Cached {
    pub block: Arc<Block>,
    /// Its bytes could change under it, so every flag has to be right after every store.
    pub writable: bool,
    /// The guest stops before it, so it is never compiled and counts as reading every flag.
    pub is_hooked: bool,
    pub flag_use: FlagUse,
    /// How often the interpreter has run it.
    pub runs: u32,
    /// How much it would have gained from being the start of compiled code.
    pub heat: u32,
    /// The instructions of the last region that took it in.
    pub region_size: u32,
    /// How often its branch has been seen to be taken, and to be passed by.
    pub directions: [u32; 2],
    /// Where its computed jump or call has gone.
    pub targets: Vec<Location>,
    pub caution: Caution,
    /// Compiled code depends on it.
    pub compiled: bool,
}

/// A conditional branch that has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The instruction's address.
    pub address: u64,
    /// Whether it has been taken, and whether it has been passed by.
    pub directions: [bool; 2],
}

impl Cached {
    /// Notes which way its branch has gone, if it has one. Compiled code leaves by a way that is new.
    #[inline]
    pub fn note_direction(&mut self, next: Location) {
        if let Exit::Branch(_, taken, otherwise) = self.block.exit {
            for (count, target) in self.directions.iter_mut().zip([taken, otherwise]) {
                *count = count.saturating_add(u32::from(next == target));
            }
        }
    }

    pub fn note_target(&mut self, target: Location) {
        if self.targets.len() < TARGET_LIMIT && !self.targets.contains(&target) {
            self.targets.push(target);
        }
    }
}

#[derive(Clone)]
pub(crate) struct Blocks {
    pub isa: Arc<dyn Isa>,
    /// The registers that any block has been able to write.
    pub written: Slots,
    /// Addresses that no block runs across.
    pub hooks: BTreeSet<u64>,
    /// Whether to run passes. The reference interpreter runs blocks as they were lifted.
    optimise: bool,
    cached: FxHashMap<Location, Cached>,
    /// The blocks that have been skimmed, if any may be.
    skimmed: Option<FxHashSet<Location>>,
    /// The modes in which each address has been lifted.
    modes: FxHashMap<u64, Vec<Mode>>,
    /// The blocks that were lifted from each granule.
    by_granule: FxHashMap<u64, Vec<Location>>,
}

impl Blocks {
    pub fn new(isa: Arc<dyn Isa>, optimise: bool) -> Blocks {
        Blocks {
            isa,
            written: Slots::NONE,
            hooks: BTreeSet::new(),
            optimise,
            cached: FxHashMap::default(),
            skimmed: None,
            modes: FxHashMap::default(),
            by_granule: FxHashMap::default(),
        }
    }

    /// Whether it would lift the same blocks from the same bytes.
    pub fn is_like(&self, other: &Blocks) -> bool {
        Arc::ptr_eq(&self.isa, &other.isa) && (self.optimise, &self.hooks) == (other.optimise, &other.hooks)
    }

    /// Forgets every block, for other hooks.
    pub fn restart(&mut self, hooks: BTreeSet<u64>) {
        *self = Blocks { hooks, written: self.written, ..Blocks::new(self.isa.clone(), self.optimise) };
    }

    #[inline]
    pub fn get(&mut self, at: Location) -> Option<&mut Cached> {
        self.cached.get_mut(&at)
    }

    pub fn start_skimming(&mut self) {
        if self.optimise {
            (self.skimmed, self.written) = (Some(FxHashSet::default()), Slots(u128::MAX));
        }
    }

    /// The block at `at` for its first run, if nothing needs to be kept of it.
    pub fn skim(&mut self, memory: &mut Memory, at: Location) -> Option<Block> {
        (self.hooks.is_empty() && self.skimmed.as_mut()?.insert(at)).then_some(())?;
        let mut buffer = [0; FETCH];
        let code = memory.fetch(at.address, &mut buffer).ok()?;
        (!is_writable(memory, at.address, code.len())).then(|| self.isa.lift_lean(at, code).ok())?
    }

    /// The block at `at`, lifted now if need be.
    pub fn lift(&mut self, memory: &mut Memory, at: Location) -> Result<&mut Cached, Stop> {
        if !self.cached.contains_key(&at) {
            let next_hook = self.hooks.range(at.address.saturating_add(1)..).next();
            let (room, mut buffer) =
                (next_hook.map_or(FETCH, |hook| (hook - at.address).min(FETCH as u64) as usize), [0; FETCH]);
            let code = memory.fetch(at.address, &mut buffer[..room])?;
            let is_lean = self.optimise && !is_writable(memory, at.address, code.len());
            let is_hooked = self.hooks.contains(&at.address);
            let lift = |code| if is_lean { self.isa.lift_lean(at, code) } else { self.isa.lift(at, code) };
            // A hooked instruction is a block by itself, so that what follows it can be compiled.
            let mut alone = (1..=if is_hooked { code.len().min(LONGEST_INSTRUCTION) } else { 0 })
                .map(|end| lift(&code[..end]));
            let lifted = alone.find(Result::is_ok).unwrap_or_else(|| lift(code));
            let mut block = lifted.map_err(|error| match error {
                LiftError::Cut if code.len() == room => LiftError::Hooked,
                _ => error,
            })?;
            debug_assert_eq!(ir::verify(&block, self.isa.slots()).map_err(|error| error.to_string()), Ok(()));
            memory.mark_translated(at.address, block.length as usize);
            let ends = [at.address, at.address + u64::from(block.length) - 1];
            let writable = !is_lean && is_writable(memory, at.address, block.length as usize);
            let flags = self.isa.flags();
            if self.optimise && !writable {
                remove_dead_code(&mut block, flags);
                debug_assert_eq!(
                    ir::verify(&block, self.isa.slots()).map_err(|error| error.to_string()),
                    Ok(())
                );
            }
            block.code.0.shrink_to_fit();
            for granule in ends[0] / GRANULE..=ends[1] / GRANULE {
                self.by_granule.entry(granule * GRANULE).or_default().push(at);
            }
            self.modes.entry(at.address).or_default().push(at.mode);
            for inst in &block.code.0 {
                if let Op::Set(slot, _) | Op::SetIf(_, slot, _) = inst.op {
                    self.written |= Slots::of(slot);
                }
            }
            let flag_use = FlagUse::of(&block, flags, writable || is_hooked);
            let (block, caution) = (Arc::new(block), Caution { interpret: is_hooked, ..Caution::default() });
            let fresh = Cached {
                block,
                writable,
                is_hooked,
                flag_use,
                runs: 0,
                heat: 0,
                region_size: 0,
                directions: [0; 2],
                targets: Vec::new(),
                caution,
                compiled: false,
            };
            self.cached.insert(at, fresh);
        }
        Ok(self.cached.get_mut(&at).expect("just lifted"))
    }

    /// The places at `address`, in any mode, that have been lifted.
    pub fn at_address(&self, address: u64) -> Vec<Location> {
        self.modes.get(&address).into_iter().flatten().map(|&mode| Location { address, mode }).collect()
    }

    /// The branches that have run, once for each block that ends in one. A repeated instruction is none.
    pub fn branches(&self) -> impl Iterator<Item = Branch> {
        self.cached.values().filter_map(|Cached { block, directions, .. }| {
            let (Exit::Branch(_, taken, otherwise), address) = (block.exit, block.code.0.last()?.address)
            else {
                return None;
            };
            let is_branch = taken.address != address && otherwise.address != address && *directions != [0; 2];
            is_branch.then_some(Branch { address, directions: directions.map(|count| count > 0) })
        })
    }

    /// The blocks that have run.
    pub fn reached(&self) -> impl Iterator<Item = &Block> {
        self.cached.values().filter(|cached| cached.runs > 0).map(|cached| &*cached.block)
    }

    /// Forgets what was lifted from a granule. Tells whether compiled code may depend on the granule.
    pub fn forget(&mut self, granule: u64) -> bool {
        let mut compiled = false;
        for at in self.by_granule.remove(&granule).unwrap_or_default() {
            compiled |= self.cached.remove(&at).is_some_and(|cached| cached.compiled);
            self.modes.entry(at.address).or_default().retain(|&mode| mode != at.mode);
        }
        compiled
    }
}

/// Whether any of some bytes of code, which are fewer than a page has, can be written.
fn is_writable(memory: &Memory, address: u64, length: usize) -> bool {
    let ends = [address, address.wrapping_add(length as u64 - 1)];
    ends.iter().any(|&end| memory.permissions(end).is_some_and(|it| it.write))
}
