//! Making a prepared call, over and over.

use engine::{Engine, Fault, Machine, Observer, Series, Stop, Translations};
use ir::{Location, Mode, Slots, Trap};
use os::{Abort, Guest};

use super::bound::Bound;
use super::isa::{Tracking, X87Stack};
use super::{Halt, Prepared, Reliance};
use crate::control::{self, Visits};
use crate::{Context, Error, FloatMode, Observations};

/// One thread's machine for a [`Prepared`] call. Its other methods describe the last [`run`](Self::run).
pub struct Runner<'a> {
    /// The most instructions in one run.
    pub budget: u64,
    pub(super) prepared: &'a Prepared,
    pub(crate) machine: Machine,
    pub(super) entry: u64,
    pub(super) mode: FloatMode,
    /// The float status flags that the function has been seen to read.
    tracking: Tracking,
    /// Those two, as the lifter takes them.
    pub(super) start: Mode,
    /// The [circumstances](Self::circumstances) of the run that `series` describes.
    pub(crate) usual: Option<u128>,
    /// The runs in a row that have had others.
    pub(super) oddities: u32,
    pub(super) series: Series,
    pub(super) instructions_before: u64,
    /// Why the process last ended a run.
    pub(super) abort: Option<Abort>,
    /// Why a container could not be read.
    pub(super) misread: Option<String>,
    pub(super) visits: Visits<'a>,
    pub(super) bound: Option<Box<Bound>>,
}

impl Prepared {
    /// A new machine for this call, with the binary's engine, float mode and budget.
    pub fn runner(&self) -> Result<Runner<'_>, Error> {
        let mut machine = self.function.binary.machine()?;
        let entry = self.install(&mut machine)?;
        Ok(self.runner_on(machine, entry))
    }

    /// The same, with the code that another runner has translated.
    pub(crate) fn runner_with(&self, translations: &Translations) -> Result<Runner<'_>, Error> {
        let mut runner = self.runner()?;
        runner.machine.adopt(translations);
        Ok(runner)
    }

    /// The same, with every value shown to `observer`. It sees the same operations whichever engine was chosen.
    pub(crate) fn observed_runner(&self, observer: impl Observer) -> Result<Runner<'_>, Error> {
        let mut machine = self.function.binary.machine_with(Engine::Jit)?;
        let entry = self.install(&mut machine)?;
        machine.observe(observer);
        Ok(self.runner_on(machine, entry))
    }

    /// Sets up what is the same in every call, and gives the address at which they begin.
    pub(crate) fn install(&self, machine: &mut Machine) -> Result<u64, Error> {
        let (function, binary) = (&self.function, &self.function.binary);
        let entry = match function.is_indirect {
            true => binary.process().choose(machine, function.address),
            false => function.address,
        };
        for allocation in &self.allocations {
            os::map_filled(&mut machine.memory, allocation.pages())
                .map_err(|cause| binary.unloadable(cause))?;
        }
        self.set_fixed(machine).map_err(|cause| binary.unloadable(cause))?;
        machine.set_hooks(binary.state().interruptions().chain(function.end).collect());
        if binary.options().list_globals {
            control::watch_globals(binary.process().modules(), machine);
        }
        machine.checkpoint();
        Ok(entry)
    }

    pub(super) fn set_fixed(&self, machine: &mut Machine) -> Result<(), Fault> {
        self.fixed_slots.iter().for_each(|&(slot, value)| machine.set(slot, value));
        let word = self.plan.target.pointer_size();
        self.fixed_words
            .iter()
            .try_for_each(|(address, it)| machine.memory.write(*address, &it.to_le_bytes()[..word]))
    }

    pub(crate) fn runner_on(&self, machine: Machine, entry: u64) -> Runner<'_> {
        let (function, binary) = (&self.function, &self.function.binary);
        let (budget, mode) = (binary.options().budget, binary.float_mode().0);
        let mut runner = Runner {
            usual: None,
            oddities: 0,
            series: Series::default(),
            budget,
            prepared: self,
            machine,
            entry,
            mode,
            // Finding out that the flags are needed would run a closure twice.
            tracking: if binary.state().has_closures { Tracking::All } else { Tracking::Nothing },
            start: mode.at_call(false),
            visits: Visits::new(binary.state(), &function.prototype.declarations, function.end),
            instructions_before: 0,
            abort: None,
            misread: None,
            bound: None,
        };
        runner.set_mode(mode);
        runner
    }
}

impl Runner<'_> {
    /// The observer that it was made with.
    pub(crate) fn observer<T: Observer>(&mut self) -> &mut T {
        self.machine.observer().expect("it was made with one of this type")
    }

    /// The code that it has translated, for the runners of other threads.
    pub(crate) fn translations(&mut self) -> Translations {
        self.machine.rollback();
        self.machine.translations()
    }

    /// Sets the float mode in which later runs start.
    ///
    /// # Panics
    /// If it is another instruction set's.
    pub fn set_mode(&mut self, mode: FloatMode) {
        assert_eq!(
            mode.x87().is_none(),
            self.prepared.isa.is_arm(),
            "the mode is for another instruction set"
        );
        let x87_arguments = self.prepared.plan.inputs().x87_depth();
        (self.mode, self.start) = (mode, X87Stack::moved(mode.tracking(self.tracking), 0, x87_arguments));
        self.usual = None;
        self.machine.rollback();
        mode.set_status(&mut self.machine);
        self.machine.checkpoint();
    }

    /// Makes one call, and takes nothing about it for granted.
    #[inline(never)]
    pub(super) fn run_alone(&mut self, input: &[u8], output: &mut [u8]) -> Result<(), Halt> {
        if let Some(binding) = &self.prepared.function.binding {
            return self.run_bound(binding, input, output);
        }
        let stop = self.set_off(input)?;
        self.finish(stop, input, output)
    }

    /// Runs a call to its first stop.
    #[inline(always)]
    fn set_off(&mut self, input: &[u8]) -> Result<Stop, Halt> {
        self.begin();
        let start = self.place(input)?;
        Ok(self.machine.run(start, self.budget))
    }

    /// Takes a run that has stopped to its end, with every check.
    pub(super) fn finish(&mut self, stop: Stop, input: &[u8], output: &mut [u8]) -> Result<(), Halt> {
        let mut ended = self.go_on(stop);
        while self.needs_status(ended, []) {
            self.track_more();
            let stop = self.set_off(input)?;
            ended = self.go_on(stop);
        }
        ended.and_then(|()| self.collect(output))?;
        self.note_usual();
        Ok(())
    }

    /// Checks how the function has returned, and reads its outputs.
    #[inline]
    pub(super) fn collect(&mut self, output: &mut [u8]) -> Result<(), Halt> {
        let prepared = self.prepared;
        let is_amiss = self.popped() != prepared.plan.callee_pops as i64
            || !prepared.x87_fits(self.x87_stack())
            || self.has_clobbered();
        if is_amiss && prepared.function.end.is_none() {
            Err(Halt::Convention)
        } else {
            self.read_outputs(output)
        }
    }

    /// Whether it has changed a register that it must keep.
    #[inline(always)]
    fn has_clobbered(&self) -> bool {
        self.machine.changeable() & self.prepared.preserved_slots != Slots::NONE
            && self.prepared.preserved.iter().fold(0, |bits, it| bits | it.changes(&self.machine)) != 0
    }

    #[inline(always)]
    fn read_outputs(&mut self, output: &mut [u8]) -> Result<(), Halt> {
        for (slot, bytes) in &self.prepared.from_slots {
            copy(&mut output[bytes.clone()], &self.machine.get(*slot).to_le_bytes());
        }
        for (address, bytes) in &self.prepared.from_memory {
            self.machine.memory.read(*address, &mut output[bytes.clone()])?;
        }
        self.prepared.read_parts(&self.machine, self.x87_stack(), output);
        self.hide_vtables(output);
        if self.prepared.cxx.holders.is_empty() { Ok(()) } else { self.read_containers(output) }
    }

    /// Computes every float status flag from now on.
    pub(crate) fn track_status(&mut self) {
        self.tracking = Tracking::All;
        self.set_mode(self.mode);
    }

    #[cold]
    pub(super) fn track_more(&mut self) {
        let may_be_enough = self.tracking == Tracking::Nothing && !self.prepared.isa.is_arm();
        self.tracking = if may_be_enough { Tracking::Mxcsr } else { Tracking::All };
        self.set_mode(self.mode);
    }

    /// Runs the function from its first stop until it returns.
    fn go_on(&mut self, stop: Stop) -> Result<(), Halt> {
        if stop == Stop::Gate && self.has_returned() { Ok(()) } else { self.serve(stop) }
    }

    /// Returns to the state at loading.
    #[inline(always)]
    pub(super) fn begin(&mut self) {
        self.machine.rollback();
        self.instructions_before = self.machine.statistics().instructions;
        self.visits.reset();
    }

    /// Puts the arguments in their places, and gives where the call begins.
    #[inline(always)]
    pub(super) fn place(&mut self, input: &[u8]) -> Result<Location, Halt> {
        let prepared = self.prepared;
        for (bytes, address) in &prepared.to_memory {
            self.machine.memory.write(*address, &input[bytes.clone()])?;
        }
        for (piece, address) in &prepared.to_widened {
            self.machine.memory.write(*address, &(piece.word(input) as u32).to_le_bytes())?;
        }
        if !prepared.cxx.holders.is_empty() {
            self.build_containers(input)?;
        }
        let machine = &mut self.machine;
        for (piece, slot) in &prepared.to_slots {
            machine.set(*slot, piece.word(input));
        }
        let start = Location { address: self.entry, mode: prepared.write_parts(machine, input, self.start) };
        Ok(if prepared.function.binary.state().at_entry.is_empty() {
            start
        } else {
            self.set_at_entry(start)?
        })
    }

    /// Gives `work` the guest as it is at `at`, and tells where it is afterwards.
    #[inline]
    pub(crate) fn with_context<T>(
        &mut self,
        at: Location,
        work: impl FnOnce(&mut Context) -> T,
    ) -> (T, Location) {
        let function = &self.prepared.function;
        let mut guest = Guest::new(function.binary.process(), &mut self.machine, 0);
        guest.at = at;
        (
            work(&mut Context::new(&mut guest, function.binary.state(), &function.prototype.declarations)),
            guest.at,
        )
    }

    fn set_at_entry(&mut self, start: Location) -> Result<Location, Fault> {
        let values = &self.prepared.function.binary.state().at_entry;
        match self.with_context(start, |context| {
            values.iter().try_for_each(|(it, bytes)| context.try_store(it, bytes))
        }) {
            (Err(Abort::Stop(Stop::Fault(fault))), _) => Err(fault),
            (_, start) => Ok(start),
        }
    }

    /// What stubs, hooks and watches saw.
    pub fn observations(&mut self) -> Result<Observations, Error> {
        let binary = &self.prepared.function.binary;
        let globals =
            binary.options().list_globals.then(|| control::touched(binary.process(), &mut self.machine));
        let shown = self.with_context(self.machine.location(), |context| {
            binary
                .state()
                .shown
                .iter()
                .map(|it| Ok((it.name.clone(), context.load(it)?)))
                .collect::<Result<_, Error>>()
        });
        let log = self.visits.log.borrow();
        Ok(Observations { visits: log.visits.clone(), visit_count: log.count, shown: shown.0?, globals })
    }

    /// The machine as the last run left it, and the calls that each stub has then answered.
    pub(crate) fn into_parts(self) -> (Machine, Vec<usize>) {
        (self.machine, self.visits.log.into_inner().answered)
    }

    #[inline]
    pub(super) fn has_returned(&self) -> bool {
        self.machine.location().address == self.prepared.function.binary.process().return_address()
    }

    /// Lets the process serve the guest until it returns.
    #[inline(never)]
    fn serve(&mut self, stop: Stop) -> Result<(), Halt> {
        let (process, budget) =
            (self.prepared.function.binary.process(), self.budget.saturating_sub(self.instructions()));
        let mut guest = Guest::new(process, &mut self.machine, budget);
        guest.host = Some(&self.visits);
        let abort = guest.finish(stop).err();
        self.note(abort)
    }

    /// Keeps what ended the run, if anything did, and tells whether it has returned.
    pub(super) fn note(&mut self, abort: Option<Abort>) -> Result<(), Halt> {
        self.abort = abort;
        match self.abort {
            Some(Abort::Stop(stop)) if stop != Stop::Gate => Err(Halt::Stopped(stop)),
            _ if self.has_returned() => Ok(()),
            _ => Err(Halt::Stopped(Stop::Gate)),
        }
    }

    /// Whether the run, or a look at its result and at `others`, needs status flags that were not computed.
    #[inline]
    pub(super) fn needs_status(
        &self,
        ended: Result<(), Halt>,
        others: impl IntoIterator<Item = ir::Slot>,
    ) -> bool {
        let mut slots = self.prepared.from_slots.iter().map(|it| it.0).chain(others);
        self.tracking != Tracking::All
            && match ended {
                Ok(()) => slots.any(|slot| self.prepared.isa.lacks_status(self.end(), slot)),
                Err(halt) => halt == Halt::Stopped(Stop::Trap(Trap::NeedsStatus)),
            }
    }

    #[inline]
    fn end(&self) -> Mode {
        self.machine.location().mode
    }

    /// The N of `ret N`.
    #[inline]
    pub(super) fn popped(&self) -> i64 {
        let Prepared { isa, plan, sp, .. } = self.prepared;
        let at_call = sp + plan.target.return_address_size() as u64;
        (self.machine.get(isa.stack_pointer()) as u64).wrapping_sub(at_call) as i64
    }

    #[inline]
    pub(super) fn x87_stack(&self) -> X87Stack {
        self.prepared.isa.x87_stack(self.end())
    }

    /// The instructions that it took.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.machine.statistics().instructions - self.instructions_before
    }

    /// All that the next three depend on, as one number of at most 73 bits.
    #[inline]
    pub(crate) fn circumstances(&self) -> u128 {
        let marks = u128::from(self.ran_x87()) << 8 | u128::from(self.prepared.isa.reliances(&self.machine));
        marks << 64 | u128::from(self.end().0)
    }

    /// Whether it computed with the x87 unit.
    #[inline]
    pub fn ran_x87(&self) -> bool {
        self.prepared.isa.ran_x87(&self.machine)
    }

    /// The float mode that it left, if that is not the one in which it began.
    #[inline]
    pub fn mode_left(&self) -> Option<FloatMode> {
        let isa = self.prepared.isa;
        Some(isa.float_mode(self.end())).filter(|&left| left != isa.float_mode(self.start))
    }

    /// What it used that differs between processors.
    #[inline]
    pub fn reliances(&self) -> impl Iterator<Item = Reliance> + use<> {
        Reliance::among(
            self.prepared.isa.reliances(&self.machine),
            self.prepared.function.binary.options().vendor,
            self.prepared.isa.is_arm(),
        )
    }
}

/// Fills `target` from the start of `source`. The common sizes need no call to `memcpy`.
#[inline]
pub(super) fn copy(target: &mut [u8], source: &[u8]) {
    match target.len() {
        4 => target.copy_from_slice(&source[..4]),
        8 => target.copy_from_slice(&source[..8]),
        length => target.copy_from_slice(&source[..length]),
    }
}
