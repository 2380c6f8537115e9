//! Running the code that the system and the runtime run before a program's own.
//!
//! Each initialiser runs from a checkpoint. One that fails is undone and skipped, and the data that it
//! might have set is [doubted](doubt): a call that reads such data is refused.

mod doubt;
mod survey;
mod tables;

use std::fmt;
use std::ops::Range;

use engine::{PAGE, Stop, Watch};
use image::{Initialiser, Kind};

use crate::cpu::{Arguments, Convention, Returned};
use crate::gates::Gate;
use crate::guest::Result;
use crate::state::{ARGUMENTS, NOTHING};
use crate::{Abort, Cause, Guest, LoadError, Module, Site};

/// Why Windows calls an entry point or a TLS callback.
const PROCESS_ATTACH: u64 = 1;

/// What start-up did.
#[derive(Clone, Debug, Default)]
pub struct StartUp {
    /// Whether it was run at all.
    pub ran: bool,
    /// The instructions that it took.
    pub instructions: u64,
    /// The code that did not finish.
    pub skipped: Vec<Skipped>,
    /// The x87 control word and MXCSR that it left, if it ran.
    pub control_words: Option<(u16, u16)>,
    /// The FPCR that it left, if it ran on ARM64.
    pub fpcr: Option<u32>,
    /// Whether it, or an IFUNC's resolver, asked which processor this is.
    pub asked_processor: bool,
    /// Data that may be unset, with the position in `skipped` of the code that is to blame.
    doubts: Vec<(Range<u64>, usize)>,
}

/// Start-up code that did not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// Its first instruction.
    pub function: Site,
    /// Why.
    pub cause: Cause,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the initialiser at {} was skipped: {}", self.function, self.cause)
    }
}

impl StartUp {
    /// None runs in a dump, whose thread has these control words.
    pub(crate) fn from_dump(control_words: Option<(u16, u16)>) -> StartUp {
        StartUp { control_words, ..StartUp::default() }
    }

    fn doubt_at(&self, address: u64) -> Option<usize> {
        self.doubts.iter().find(|(bytes, _)| bytes.contains(&address)).map(|&(_, skipped)| skipped)
    }

    /// The skipped code that might have set a byte.
    pub fn blame(&self, address: u64) -> Option<&Skipped> {
        self.doubt_at(address).map(|index| &self.skipped[index])
    }
}

/// The state of a start-up that is running.
#[derive(Default)]
pub(crate) struct Progress {
    report: StartUp,
    /// The position of the module that is starting.
    module: usize,
    /// Its entry point, while that runs.
    entry: u64,
    /// What each [`Gate::Initialiser`] stands for, until it has been run.
    initialisers: Vec<Option<u64>>,
    /// The one after which a program would go on to `main`.
    last: Option<usize>,
    has_reached_main: bool,
    /// The modules all of whose data is in doubt.
    lost: Vec<usize>,
    /// The blocks of code that have been read to narrow doubts.
    surveyed: usize,
    /// The words that are never in doubt, and the module that they were found for.
    settled_words: (Option<usize>, Vec<u64>),
}

impl<'a> Guest<'a> {
    fn progress(&mut self) -> &mut Progress {
        self.progress.get_or_insert_default()
    }

    /// Starts every module, if the settings ask for that, and leaves the machine ready for calls.
    pub(crate) fn start_up(mut self) -> std::result::Result<StartUp, LoadError> {
        let (process, before) = (self.process, self.machine.statistics().instructions);
        self.deadline = before.saturating_add(process.settings.start_up_budget.unwrap_or(0));
        let ran = process.settings.start_up_budget.is_some();
        for module in process.dependency_order().into_iter().filter(|_| ran) {
            self.progress().module = module.index;
            self.set_sp(process.space.stack.end - PAGE);
            if process.is_windows() { self.start_windows(module)? } else { self.start_listed(module) }
        }
        let report = std::mem::take(&mut self.progress().report);
        self.progress = None;
        self.machine.memory.convert_watches(Watch::Note, Watch::Refuse);
        // Only start-up code that has protected the system's own pages can make these fail.
        let _ = (self.start_fencing(), self.refill_stack());
        Ok(StartUp {
            ran,
            instructions: self.machine.statistics().instructions - before,
            control_words: (ran && !process.is_arm64()).then(|| self.control_words()),
            fpcr: self.fpcr().filter(|_| ran),
            asked_processor: self.end_start_up(),
            ..report
        })
    }

    /// Wipes what start-up left on the stack, so that a call which reads unwritten bytes there shows it.
    fn refill_stack(&mut self) -> Result<()> {
        let (stack, filled) = (self.process.space.stack.clone(), [crate::FILLER; PAGE as usize]);
        let mut bytes = filled;
        for page in (1..=(stack.end - stack.start) / PAGE).map(|number| stack.end - number * PAGE) {
            self.machine.memory.read(page, &mut bytes)?;
            if bytes == filled && page < stack.end - 4 * PAGE {
                break;
            }
            self.machine.memory.write(page, &filled)?;
        }
        Ok(())
    }

    /// An ELF or a Mach-O lists its initialisers, so a program's entry point is never needed.
    fn start_listed(&mut self, module: &'a Module) {
        // The dynamic linker has glibc set up its character tables in a way that needs the linker's own state.
        let tables = module.image.symbols.iter().find(|symbol| &*symbol.name == "__ctype_init");
        let tables = tables.map(|symbol| Initialiser::Function(symbol.address));
        let nothing = self.process.place(NOTHING);
        let arguments = [1, self.process.place(ARGUMENTS.nth(3)), nothing, nothing];
        for initialiser in tables.iter().chain(&module.image.initialisers) {
            let function = match *initialiser {
                Initialiser::Function(address) => module.loaded(address),
                Initialiser::Slot(address) => self.peek_word(module.loaded(address)).unwrap_or(0),
            };
            if function != 0 && function != self.process.word_mask() {
                self.initialise(function, |guest| guest.call(function, &arguments).map(drop));
            }
        }
    }

    fn start_windows(&mut self, module: &'a Module) -> std::result::Result<(), LoadError> {
        let callbacks: Vec<_> =
            module.image.tls.iter().flat_map(|it| &it.callbacks).map(|&it| module.loaded(it)).collect();
        let arguments = [module.base, PROCESS_ATTACH, 0];
        for &callback in &callbacks {
            self.initialise(callback, |guest| guest.call(callback, &arguments).map(drop));
        }
        let Some(entry) = module.image.entry.map(|entry| module.loaded(entry)) else { return Ok(()) };
        let run = |guest: &mut Guest| match guest.call(entry, &arguments)? as u32 {
            0 => Err(Cause::Declined.into()),
            _ => Ok(()),
        };
        if module.image.kind == Kind::Library {
            // Most libraries start without a hitch, and then their tables need not be found.
            let (at, withheld) = (self.at, self.budget_left() / 8 * 7);
            self.deadline -= withheld;
            let is_smooth = self.attempt(run).is_ok() && self.doubted_read().is_none();
            self.deadline += withheld;
            if is_smooth {
                return Ok(());
            }
            self.machine.rollback();
            self.at = at;
            let tables = self.find_tables(module, entry);
            return self.run_entry(entry, &tables.slots, run);
        }
        let tables = self.find_tables(module, entry);
        let mut slots = self.find_thread_tables(module, &callbacks);
        if tables.is_recognised(module) {
            self.progress().last = tables.last;
            self.run_entry(entry, &tables.slots, |guest| guest.call(entry, &[]).and(Err(guest.exit(None))))?;
        } else {
            slots.splice(..0, tables.slots);
        }
        for function in slots.into_iter().filter_map(|slot| self.peek_word(slot)).collect::<Vec<_>>() {
            self.initialise(function, |guest| guest.call(function, &[]).map(drop));
        }
        Ok(())
    }

    /// Runs an entry point with gates in place of its initialisers, so that each can fail alone.
    fn run_entry(
        &mut self,
        entry: u64,
        slots: &[u64],
        run: impl FnOnce(&mut Self) -> Result<()>,
    ) -> std::result::Result<(), LoadError> {
        let process = self.process;
        let functions: Vec<u64> = slots.iter().map(|&slot| self.peek_word(slot).unwrap_or(0)).collect();
        for (index, &slot) in slots.iter().enumerate() {
            process.patch_word(self.machine, slot, process.gates.address(Gate::Initialiser(index)))?;
        }
        (self.progress().entry, self.progress().initialisers) =
            (entry, functions.iter().copied().map(Some).collect());
        let result = self.attempt(run);
        let failure = result.err().filter(|_| !std::mem::take(&mut self.progress().has_reached_main));
        self.settle(entry);
        self.progress().last = None;
        for (&slot, function) in slots.iter().zip(functions) {
            process.patch_word(self.machine, slot, function)?;
        }
        let unrun = std::mem::take(&mut self.progress().initialisers).into_iter().flatten();
        if let Some(cause) = failure {
            self.skip(cause, &[entry].into_iter().chain(unrun).collect::<Vec<_>>());
        }
        self.at.mode = self.process.at_rest(self.at.mode);
        Ok(())
    }

    /// Runs the initialiser that a gate stands for, with the registers and the stack that it was given.
    pub(crate) fn serve_initialiser(&mut self, index: usize) -> Result<()> {
        let progress = self.progress.as_mut().ok_or(Abort::Stop(Stop::Gate))?;
        let function =
            progress.initialisers.get_mut(index).and_then(Option::take).ok_or(Abort::Stop(Stop::Gate))?;
        let (entry, is_last) = (progress.entry, progress.last == Some(index));
        self.settle(entry);
        let finished = self.initialise(function, |guest| {
            let back = guest.swap_return_address(guest.process.return_address())?;
            guest.enter(function, u64::MAX)?;
            guest.at.address = back;
            guest.machine.note_return(back);
            Ok(())
        });
        self.machine.checkpoint();
        if is_last {
            self.progress().has_reached_main = true;
            return Err(self.exit(None));
        }
        if finished {
            Ok(())
        } else {
            Arguments::new(self, Convention::Cdecl).finish(self, Convention::Cdecl, Returned::Word(0))
        }
    }

    /// Runs one initialiser, and tells whether it finished. If not, it has been undone.
    fn initialise(&mut self, function: u64, run: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        let at = self.at;
        let Err(cause) = self.attempt(run) else {
            self.settle(function);
            return true;
        };
        self.machine.rollback();
        self.at = at;
        self.skip(cause, &[function]);
        false
    }

    /// Runs code from a new checkpoint, on half of the budget, so that an endless loop leaves some for the rest.
    fn attempt(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> std::result::Result<(), Cause> {
        let (deadline, budget) = (self.deadline, self.budget_left() / 2);
        self.machine.checkpoint();
        self.deadline -= budget;
        let result = run(self);
        self.deadline = deadline;
        result.map_err(|abort| self.process.cause(self.machine, abort, budget))
    }
}
