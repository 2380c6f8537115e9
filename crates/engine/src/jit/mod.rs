//! The JIT: when to compile, and what to do when compiled code leaves.

mod backend;
mod host_x87;
mod lower;
mod region;
mod series;

use std::sync::Arc;

use ir::{Block, Location, Mode, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;
use crate::blocks::{Blocks, Caution};
use crate::calls::Calls;
use crate::context::{Entry, FUEL_EMPTY};
use crate::memory::window::Table;
use backend::{Backend, Compiled, RETURNED_ELSEWHERE};
use host_x87::HostX87;
use region::Region;
pub(crate) use series::{Loop, Progress};

/// The heat at which a block becomes the start of a region. Compiling an instruction costs about as much
/// as interpreting it several hundred times.
const HOT: u32 = 1600;
/// Within a function, a start would compile again what another region has. So for each so many instructions
/// of that region, it takes that heat once more.
const INSTRUCTIONS_PER_HOT: u32 = 32;
/// The exits to uncovered code, for each instruction of a region, after which it is compiled again.
const MISSES_PER_INSTRUCTION: u64 = 4;
/// The failures of one block's guards after which their cause is looked into.
const FAILURE_LIMIT: u32 = 256;
/// A guard that fails less than once in this many instructions costs less than avoiding it would.
const TOLERATED_INTERVAL: u64 = 20_000;

/// How the guest came to a block, which tells how good a start for a region the block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// At a function.
    Entry,
    /// At the head of a loop.
    Loop,
    /// After a call, from compiled code that did not cover it, or from a block that is never compiled.
    Return,
    /// By going forward.
    Onward,
    /// From a failed guard, which would only fail again.
    Guard,
}

impl Arrival {
    pub fn by_jump(from: &Block, to: Location) -> Arrival {
        if to.address < from.start.address + u64::from(from.length) { Arrival::Loop } else { Arrival::Onward }
    }

    fn heat(self) -> u32 {
        match self {
            Arrival::Entry | Arrival::Loop => 4,
            Arrival::Return => 1,
            Arrival::Onward | Arrival::Guard => 0,
        }
    }
}

/// One way out of compiled code.
#[derive(Clone, Debug)]
struct ExitSite {
    cause: Cause,
    /// The start of its region.
    region: Location,
    /// The block that it belongs to.
    block: Location,
    /// The caution with which that block was compiled.
    caution: Caution,
    /// Where the guest goes on, unless the code has put that in the context.
    target: Option<Location>,
    /// The instructions that have run and are not yet charged.
    uncharged: u32,
    /// The return addresses of the inlined calls in progress, outermost first.
    calls: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// A guard failed, and the interpreter has to run the next instructions.
    Guard,
    /// A jump to code that the region does not cover.
    Jump,
    /// A call of code that is not compiled, or one too deep for the host's stack.
    Call,
    /// A return to a place that the region did not expect.
    Return,
    /// A callee left, and this frame follows it.
    Unwind,
}

/// How often something went wrong, since when.
#[derive(Clone, Copy, Default)]
struct Failures {
    count: u32,
    since: u64,
}

#[derive(Clone)]
struct Installed {
    code: Arc<Compiled>,
    /// The exits to uncovered code that it may still take before it is compiled again.
    patience: u64,
}

#[derive(Clone)]
pub(crate) struct Jit {
    eager: bool,
    backend: Backend,
    regions: FxHashMap<Location, Installed>,
    /// How often each region has been compiled.
    generations: FxHashMap<Location, u32>,
    exits: Vec<ExitSite>,
    /// By block, and by whether the guard was on memory.
    failures: FxHashMap<(Location, bool), Failures>,
    /// The granules from which constants were compiled in.
    constants: FxHashSet<u64>,
    /// Set if all the compiled code uses the host's x87 unit.
    x87: Option<HostX87>,
    /// Whether any of it writes to memory.
    has_stores: bool,
    compiled: u64,
}

impl Jit {
    pub fn new(eager: bool) -> Jit {
        Jit {
            eager,
            backend: Backend::default(),
            regions: FxHashMap::default(),
            generations: FxHashMap::default(),
            exits: Vec::new(),
            failures: FxHashMap::default(),
            constants: FxHashSet::default(),
            x87: None,
            has_stores: false,
            compiled: 0,
        }
    }

    pub fn is_eager(&self) -> bool {
        self.eager
    }

    pub fn regions_compiled(&self) -> u64 {
        self.compiled
    }

    /// Runs compiled code at the context's location, if there is any or now should be, and tells how the
    /// guest comes to its next block. `clock` counts the machine's instructions.
    #[inline]
    pub fn run(
        &mut self,
        arrival: Arrival,
        clock: u64,
        blocks: &mut Blocks,
        memory: &mut Memory,
        calls: &mut Calls,
    ) -> Option<Arrival> {
        let context = memory.window.context();
        let (at, fuel) = (context.location, context.fuel);
        if arrival == Arrival::Guard || (self.regions.is_empty() && arrival == Arrival::Onward && !self.eager)
        {
            return None;
        }
        let code = context.code_at(at).or_else(|| self.find_or_compile(at, arrival, blocks, memory))?;
        self.x87.inspect(|x87| x87.prepare(memory.window.context_mut()));
        // SAFETY: `code` is that of an installed region, as is that of every entry in the context, and
        // all of it was compiled for a window like this one, which is borrowed exclusively and prepared.
        let returned = unsafe { self.backend.enter(memory.window.base(), code, self.x87.is_some()) };
        let clock = clock + (fuel - memory.window.context().fuel).max(0) as u64;
        Some(self.arrive(
            returned.map(|mode| (backend::NO_RETURN_ADDRESS, mode)),
            clock,
            blocks,
            memory,
            calls,
        ))
    }

    /// Takes over from compiled code. If the guest `returned`, that is the region's `expected` and its `mode`.
    #[inline]
    pub fn arrive(
        &mut self,
        returned: Option<(u64, u64)>,
        clock: u64,
        blocks: &mut Blocks,
        memory: &mut Memory,
        calls: &mut Calls,
    ) -> Arrival {
        let Some((address, mode)) = returned else { return self.handle_exit(clock, blocks, memory, calls) };
        let context = memory.window.context_mut();
        if mode != RETURNED_ELSEWHERE {
            context.location = Location { address, mode: Mode(mode) };
        }
        calls.returned_to(context.location.address);
        Arrival::Return
    }

    fn find_or_compile(
        &mut self,
        at: Location,
        arrival: Arrival,
        blocks: &mut Blocks,
        memory: &mut Memory,
    ) -> Option<usize> {
        if !self.regions.contains_key(&at) {
            let cached = if self.eager { blocks.lift(memory, at).ok()? } else { blocks.get(at)? };
            cached.heat = cached.heat.saturating_add(arrival.heat());
            let repeats =
                if arrival == Arrival::Entry { 0 } else { cached.region_size / INSTRUCTIONS_PER_HOT };
            if cached.caution.interpret || !(self.eager || cached.heat >= HOT * (1 + repeats)) {
                return None;
            }
            cached.heat = u32::MAX;
            self.compile(at, blocks, memory)?;
        }
        let code = self.regions[&at].code.address();
        let entry = Entry { address: at.address, mode_key: at.mode.0.wrapping_add(1), code };
        memory.window.context_mut().entries[Entry::position(at)] = entry;
        Some(code)
    }

    #[cold]
    fn compile(&mut self, at: Location, blocks: &mut Blocks, memory: &mut Memory) -> Option<()> {
        let mut region = Region::form(at, self.eager, blocks, memory, &mut self.constants);
        if self.x87.is_none() {
            self.x87 = HostX87::wanted_by(&region.function, &*blocks.isa, self.eager);
            if self.x87.is_some() {
                self.discard_all(memory);
            }
        }
        self.x87.iter_mut().for_each(|x87| x87.admit(&region.function));
        region.x87 = self.x87;
        self.has_stores |= region.function.code.0.iter().any(|inst| matches!(inst.op, Op::Store(..)));
        let Some(code) = self.backend.compile(&region, &*blocks.isa, &mut self.exits) else {
            blocks.get(at)?.caution.interpret = true;
            return None;
        };
        let generation = self.generations.entry(at).or_default();
        let patience =
            if self.eager { 1 } else { (region.instructions * MISSES_PER_INSTRUCTION).min(HOT.into()) };
        self.regions.insert(at, Installed { code: code.into(), patience: patience << (*generation).min(40) });
        *generation += 1;
        self.compiled += 1;
        Some(())
    }

    fn handle_exit(
        &mut self,
        clock: u64,
        blocks: &mut Blocks,
        memory: &mut Memory,
        calls: &mut Calls,
    ) -> Arrival {
        let context = memory.window.context_mut();
        let unwound = &context.unwound[..std::mem::take(&mut context.unwound_count) as usize];
        unwound
            .iter()
            .rev()
            .flat_map(|&id| &self.exits[id as usize].calls)
            .for_each(|&back| calls.called(back));
        let exit = unwound[0] as usize;
        let ExitSite { cause, region, block, target, uncharged, .. } = self.exits[exit];
        context.fuel -= i64::from(uncharged);
        context.location = target.unwrap_or(context.location);
        let at = context.location;
        if cause == Cause::Guard {
            if context.fuel >= FUEL_EMPTY {
                self.guard_failed(exit, clock, blocks, memory);
            }
            return Arrival::Guard;
        }
        if cause == Cause::Return {
            calls.returned_to(at.address);
        } else if let Some(source) = blocks.get(block) {
            if target.is_none() { source.note_target(at) } else { source.note_direction(at) }
        }
        if cause == Cause::Call {
            return Arrival::Entry;
        }
        if let Some(installed) = self.regions.get_mut(&region) {
            installed.patience -= 1;
            if installed.patience == 0 {
                self.discard(region, memory);
            }
        }
        Arrival::Return
    }

    /// Opens the memory that a guard missed. If that is not the cure, and the block's guards keep failing,
    /// the block is compiled with more caution from now on.
    fn guard_failed(&mut self, exit: usize, clock: u64, blocks: &mut Blocks, memory: &mut Memory) {
        let ExitSite { region, block, caution, .. } = self.exits[exit];
        let context = memory.window.context_mut();
        let (address, check) = (context.missed, std::mem::take(&mut context.missed_check));
        let table = if check & 1 != 0 { Table::Write } else { Table::Read };
        if check != 0 && memory.prepare(table, address, check as usize >> 1) {
            return;
        }
        let failures =
            self.failures.entry((block, check != 0)).or_insert(Failures { count: 0, since: clock });
        failures.count += 1;
        let limit = if self.eager { 8 } else { FAILURE_LIMIT };
        if failures.count < limit {
            return;
        }
        let frequent = clock.saturating_sub(failures.since) < u64::from(limit) * TOLERATED_INTERVAL;
        self.failures.remove(&(block, check != 0));
        if frequent && let Some(cached) = blocks.get(block) {
            // The block may have become more cautious since this region was compiled.
            if cached.caution == caution {
                let Caution { exact_ranges, in_place, interpret } = &mut cached.caution;
                *interpret = std::mem::replace(if check != 0 { exact_ranges } else { in_place }, true);
            }
            self.discard(region, memory);
        }
    }

    /// Drops a region. Its start is still hot, so it is compiled again when next reached.
    fn discard(&mut self, region: Location, memory: &mut Memory) {
        self.regions.remove(&region);
        memory.window.context_mut().entries[Entry::position(region)] = Entry::default();
    }

    fn discard_all(&mut self, memory: &mut Memory) {
        for region in self.regions.keys().copied().collect::<Vec<_>>() {
            self.discard(region, memory);
        }
        self.exits.clear();
    }

    /// Drops all compiled code if any depends on `granule`, whose bytes have changed.
    pub fn forget(&mut self, granule: u64, held_compiled_blocks: bool, memory: &mut Memory) {
        if held_compiled_blocks || self.constants.contains(&granule) {
            self.discard_all(memory);
            self.constants.clear();
        }
    }
}
