//! Many short calls of one function. Going in and out of generated code would take most of their time, so the
//! loop around them is compiled too.

use std::ops::Range;

use exact::Env;
use ir::{Location, Slot, Slots};

use super::Machine;
use crate::Stop;
use crate::context::FUEL_EMPTY;
use crate::jit::{Loop, Progress};
use crate::memory::window::Table;

/// The calls after which their loop is compiled.
const HOT: u32 = 1000;

/// Some bytes of a record, and their place in the guest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// The bytes. For a register there are at most 16, and as an input 1, 2, 4, 8 or 16.
    pub bytes: Range<usize>,
    /// Their place. An input clears the rest of its register.
    pub place: Place,
    /// For a short input that is widened to 32 bits, whether it is signed.
    pub widening: Option<bool>,
}

/// Where a [`Move`] goes to or comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An integer or vector register.
    Slot(Slot),
    /// An x87 register, as an output that is rounded to a float of its length.
    Rounded(Slot, Env),
    /// An address.
    Memory(u64),
}

/// What is the same in all the calls of a [`Series`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routine {
    /// What each call is given.
    pub inputs: Vec<Move>,
    /// What is read after it.
    pub outputs: Vec<Move>,
    /// The registers that show whether it has ended as usual.
    pub checked: Vec<Slot>,
}

/// Calls that each begin at the checkpoint.
#[derive(Default)]
pub struct Series {
    routine: Routine,
    /// Where each begins, and the gate at which a usual one ends.
    way: [Location; 2],
    /// For each checked register, a mask and the bits that a usual call leaves under it.
    usual: Vec<[u128; 2]>,
    heat: u32,
    compiled: Option<Loop>,
}

impl Series {
    /// Says what a usual call does. `usual` has a mask and its bits for each checked register.
    pub fn describe(&mut self, routine: Routine, way: [Location; 2], usual: Vec<[u128; 2]>) {
        assert_eq!(routine.checked.len(), usual.len());
        if routine != self.routine {
            *self = Series { routine, ..Series::default() };
        }
        (self.way, self.usual) = (way, usual);
    }
}

/// The inputs of some calls, and room for their outputs.
pub struct Records<'a> {
    /// One record for each call.
    pub inputs: &'a [u8],
    /// The same.
    pub outputs: &'a mut [u8],
    /// The size of an input and of an output.
    pub sizes: [usize; 2],
    /// The number of calls.
    pub count: usize,
}

/// How far [`Machine::run_series`] has come.
pub struct Reached {
    /// The calls that it began.
    pub calls: usize,
    /// How the last one stopped, unless it ended as usual. Its outputs have then not been read.
    pub stop: Option<Stop>,
    /// The count of instructions before the last one.
    pub instructions_before: u64,
}

impl Machine {
    /// Makes calls as [`Machine::rollback`], the moves and [`Machine::run`] would, until one does not end as
    /// usual. Gives `None` if it has made none, because their code or their memory is not ready.
    ///
    /// # Panics
    /// If there is no record, or one is too short for its moves.
    #[inline]
    pub fn run_series(&mut self, series: &mut Series, records: Records, budget: u64) -> Option<Reached> {
        let (Records { inputs, outputs, sizes, count }, [start, end]) = (records, series.way);
        if self.statistics.instructions >= self.next_poll && self.poll() {
            let instructions_before = self.statistics.instructions;
            return Some(Reached { calls: 1, stop: Some(Stop::BudgetSpent), instructions_before });
        }
        if !series.compiled.as_ref().is_some_and(|compiled| self.fits(compiled)) {
            self.compile_loop(series)?;
        }
        let compiled = series.compiled.as_ref()?;
        let holds = |length: usize, side: usize| {
            compiled.sizes[side] <= sizes[side]
                && sizes[side].checked_mul(count).is_some_and(|all| all <= length)
        };
        assert!(count > 0 && holds(inputs.len(), 0) && holds(outputs.len(), 1));
        if self.written - compiled.written == Slots::NONE {
            self.memory.rollback()
        } else {
            self.rollback()
        }
        let (window, fuel) = (&self.memory.window, FUEL_EMPTY + self.slice(budget) as i64);
        let is_open = |(table, bytes): &(Table, Range<u64>)| {
            window.allows(*table, bytes.start, (bytes.end - bytes.start) as usize)
        };
        let jit = self
            .jit
            .as_mut()
            .filter(|_| self.memory.stale.is_empty() && compiled.ranges.iter().all(is_open))?;
        let allowance = self.next_poll.saturating_sub(self.statistics.instructions).min(1 << 62) as i64;
        let mut progress = Progress {
            code: window.context().code_at(start)?,
            end,
            fuel,
            allowance,
            left: count,
            records: [inputs.as_ptr().cast_mut(), outputs.as_mut_ptr()],
            sizes,
            saved: self.saved_slots.as_ptr(),
            usual: series.usual.as_ptr(),
            memory: std::ptr::null_mut(),
            is_usual: false,
        };
        (self.written, self.passes_hook) = (self.written | compiled.written, false);
        self.calls.0.clear();
        // SAFETY: the code is installed, the loop fits this machine, the records hold its moves, and the tables
        // allow them.
        let returned = unsafe { jit.run_loop(compiled, &mut progress, &mut self.memory) };
        let (calls, instructions_before) = (
            count - progress.left + 1,
            self.statistics.instructions + (allowance - progress.allowance) as u64,
        );
        self.statistics.instructions = instructions_before;
        let stop = if progress.is_usual {
            self.set_location(end);
            self.statistics.instructions += (fuel - self.fuel()) as u64;
            None
        } else {
            Some(self.finish_unusual(returned, end, fuel, budget))
        };
        Some(Reached { calls, stop, instructions_before })
    }

    #[inline(never)]
    fn finish_unusual(&mut self, returned: Option<u64>, end: Location, fuel: i64, budget: u64) -> Stop {
        let (jit, clock) = (self.jit.as_mut().expect("it has run code"), self.statistics.instructions);
        let returned = returned.map(|mode| (end.address, mode));
        let arrival = jit.arrive(returned, clock, &mut self.blocks, &mut self.memory, &mut self.calls);
        self.go_on(arrival, fuel, budget)
    }

    #[inline]
    fn fits(&self, compiled: &Loop) -> bool {
        self.blocks.written - compiled.written == Slots::NONE
            && self.types.len() == compiled.slots
            && self.jit.as_ref().is_some_and(|jit| jit.suits(compiled))
    }

    #[inline(never)]
    fn compile_loop(&mut self, series: &mut Series) -> Option<()> {
        let jit = self.jit.as_ref()?;
        series.heat += 1;
        if series.heat < HOT && !jit.is_eager() {
            return None;
        }
        (series.heat, series.compiled) = (0, None);
        self.memory.window.context().code_at(series.way[0])?;
        series.compiled = jit.compile_loop(&series.routine, self.blocks.written, &self.types);
        Some(())
    }
}
