//! The loop that runs a guest, in the interpreter and in compiled code by turns.

use ir::{Location, Transfer};

use super::Machine;
use crate::context::FUEL_EMPTY;
use crate::jit::Arrival;
use crate::{Stop, interrupt};

impl Machine {
    /// Runs the guest from `start` until it stops, for at most about `budget` instructions.
    ///
    /// Under the JIT, a condition flag that the code would have overwritten unread may be out of date
    /// after any stop but [`Stop::Gate`]. All other state is exact.
    #[inline]
    pub fn run(&mut self, start: Location, budget: u64) -> Stop {
        self.calls.0.clear();
        self.passes_hook = false;
        self.resume(start, budget)
    }

    /// Notes that the host has returned to `address` in place of a function.
    pub fn note_return(&mut self, address: u64) {
        self.calls.returned_to(address);
    }

    /// Counts work that the host did for the guest as so many instructions.
    pub fn charge(&mut self, instructions: u64) {
        self.statistics.instructions = self.statistics.instructions.saturating_add(instructions);
    }

    /// Like [`Machine::run`], but the [calls](Machine::calls) in progress stay so.
    pub fn resume(&mut self, start: Location, budget: u64) -> Stop {
        let (fuel, context) = (FUEL_EMPTY + self.slice(budget) as i64, self.memory.window.context_mut());
        (context.location, context.fuel) = (start, fuel);
        self.go_on(Arrival::Entry, fuel, budget)
    }

    /// Takes a run that began with `fuel` to its next stop.
    pub(super) fn go_on(&mut self, mut arrival: Arrival, mut fuel: i64, budget: u64) -> Stop {
        let before = self.statistics.instructions;
        loop {
            let Err(stop) = self.dispatch(arrival, fuel);
            self.statistics.instructions += (fuel - self.fuel()) as u64;
            let Some(rest) = budget.checked_sub(self.statistics.instructions - before) else {
                self.was_interrupted = false;
                return Stop::BudgetSpent;
            };
            // The usual stop is quicker to make than to copy.
            if let Stop::Gate = stop {
                return Stop::Gate;
            }
            // An observer can end the run in the same way as a slice.
            if stop != Stop::BudgetSpent || self.fuel() >= FUEL_EMPTY || self.poll() {
                return stop;
            }
            (arrival, fuel) = (Arrival::Entry, FUEL_EMPTY + self.slice(rest) as i64);
            self.memory.window.context_mut().fuel = fuel;
        }
    }

    /// The part of a budget that runs before the next poll.
    #[inline]
    pub(super) fn slice(&self, budget: u64) -> u64 {
        budget.min(self.next_poll.saturating_sub(self.statistics.instructions)).min(1 << 62)
    }

    #[cold]
    pub(super) fn poll(&mut self) -> bool {
        self.was_interrupted = interrupt::poll();
        if !self.was_interrupted {
            self.next_poll = interrupt::next_poll(self.statistics.instructions);
        }
        self.was_interrupted
    }

    /// Whether the last [`Stop::BudgetSpent`] was an [interruption](crate::on_long_runs).
    pub fn was_interrupted(&self) -> bool {
        self.was_interrupted
    }

    #[inline]
    pub(super) fn fuel(&self) -> i64 {
        self.memory.window.context().fuel
    }

    fn dispatch(&mut self, mut arrival: Arrival, full_tank: i64) -> Result<std::convert::Infallible, Stop> {
        loop {
            let at = self.location();
            if self.gates.contains(&at.address) {
                return Err(Stop::Gate);
            }
            if self.fuel() < FUEL_EMPTY {
                return Err(Stop::BudgetSpent);
            }
            if !self.memory.stale.is_empty() {
                self.forget_stale_code();
            }
            let clock = self.statistics.instructions + (full_tank - self.fuel()) as u64;
            let compiled = self
                .jit
                .as_mut()
                .and_then(|jit| jit.run(arrival, clock, &mut self.blocks, &mut self.memory, &mut self.calls));
            arrival = match compiled {
                Some(arrival) => arrival,
                None => {
                    let (fuel, arrival) = (self.fuel(), self.interpret(at));
                    self.statistics.interpreted += (fuel - self.fuel()) as u64;
                    arrival?
                }
            };
        }
    }

    fn interpret(&mut self, at: Location) -> Result<Arrival, Stop> {
        let cached = match self.blocks.get(at) {
            Some(cached) => cached,
            None => match self.blocks.skim(&mut self.memory, at) {
                Some(block) => {
                    let transfer = self.interpreter.run(&block, &mut self.memory)?;
                    return Ok(self.calls.follow(&block, transfer, self.location()));
                }
                None => self.blocks.lift(&mut self.memory, at)?,
            },
        };
        if cached.is_hooked && !std::mem::take(&mut self.passes_hook) {
            return Err(Stop::Hook);
        }
        cached.runs = cached.runs.saturating_add(1);
        let transfer = self.interpreter.run(&cached.block, &mut self.memory)?;
        let next = self.memory.window.context().location;
        match transfer {
            Some(Transfer::Return) => {}
            Some(_) => cached.note_target(next),
            None => cached.note_direction(next),
        }
        Ok(match self.calls.follow(&cached.block, transfer, next) {
            Arrival::Onward if cached.caution.interpret => Arrival::Return,
            arrival => arrival,
        })
    }

    #[cold]
    pub(super) fn forget_stale_code(&mut self) {
        for granule in std::mem::take(&mut self.memory.stale) {
            let compiled = self.blocks.forget(granule);
            if let Some(jit) = &mut self.jit {
                jit.forget(granule, compiled, &mut self.memory);
            }
        }
    }
}
