//! Running a case of a function with bindings.

use std::cell::RefCell;

use engine::Stop;
use os::{Abort, Guest};

use super::{Halt, Runner};
use crate::control::{Binding, Server, Trail};

/// What a runner keeps for that.
#[derive(Default)]
pub(crate) struct Bound {
    /// The real call's buffers.
    buffers: [Vec<u8>; 2],
    pub trail: Trail,
    /// Ends each case after so many ticks, and leaves the outputs of the later ones alone.
    pub tick_limit: Option<usize>,
}

impl Runner<'_> {
    pub(super) fn run_bound(
        &mut self,
        binding: &Binding,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<(), Halt> {
        let mut bound = self.bound.take().unwrap_or_default();
        if bound.buffers[1].is_empty() {
            bound.buffers = [self.prepared.input.clone(), vec![0; self.prepared.output_len.max(1)]];
        }
        let result = loop {
            match self.run_ticks(binding, &mut bound, input, output) {
                Ok(false) => self.track_more(),
                result => break result.map(drop),
            }
        };
        self.bound = Some(bound);
        result
    }

    /// What it keeps for cases with bindings.
    pub(crate) fn bound(&mut self) -> &mut Bound {
        self.bound.get_or_insert_default()
    }

    /// Tells whether it got by without the float status flags that were not computed.
    #[inline]
    fn run_ticks(
        &mut self,
        binding: &Binding,
        bound: &mut Bound,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<bool, Halt> {
        let (prepared, wiring) = (self.prepared, &binding.wiring);
        let Bound { buffers: [arguments, results], trail, tick_limit } = bound;
        self.begin();
        if !binding.stubs.is_empty() {
            output[..binding.log_size].fill(0);
            trail.calls.clear();
            trail.turns.clear();
            trail.turns.resize(binding.stubs.len(), 0);
        }
        trail.reached = 0;
        for tick in 0..binding.ticks.min(tick_limit.unwrap_or(usize::MAX)) {
            if tick > 0 {
                prepared.set_fixed(&mut self.machine)?;
            }
            wiring.fill(tick, input, arguments);
            let start = self.place(arguments)?;
            let (stored, start) =
                self.with_context(start, |it| wiring.store(it, tick, input, &mut trail.supplied));
            stored.map_err(|abort| self.halt(abort))?;
            let ended = match self.machine.run(start, self.budget.saturating_sub(self.instructions())) {
                Stop::Gate if self.has_returned() => Ok(()),
                stop => {
                    let budget = self.budget.saturating_sub(self.instructions());
                    let server =
                        Server { binding, visits: &self.visits, input, notes: RefCell::new((output, trail)) };
                    let mut guest = Guest::new(prepared.function.binary.process(), &mut self.machine, budget);
                    guest.host = Some(&server);
                    let abort = guest.finish(stop).err();
                    self.note(abort)
                }
            };
            let registers = wiring.outputs.iter().filter_map(|it| it.register());
            if self.needs_status(ended, registers.map(|it| prepared.isa.slot(it))) {
                return Ok(false);
            }
            ended.and_then(|()| self.collect(results))?;
            let end = self.machine.location();
            let loaded =
                self.with_context(end, |it| wiring.load(it, tick, results, output, &mut trail.compared)).0;
            loaded.map_err(|abort| self.halt(abort))?;
        }
        Ok(true)
    }

    fn halt(&mut self, abort: Abort) -> Halt {
        self.note(Some(abort)).err().unwrap_or(Halt::Stopped(Stop::Gate))
    }
}
