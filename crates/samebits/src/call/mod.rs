//! Calling a function.
//!
//! [`Prepared`] turns a convention's plan into flat moves, once. A [`Runner`] then makes any number of
//! calls from an input buffer to an output buffer. [`Function::call`] makes one, and describes it.

mod bound;
mod caller;
mod cxx;
mod filler;
mod halt;
mod hints;
pub(crate) mod isa;
mod many;
mod outcome;
mod parts;
mod prepared;
pub(crate) mod registers;
mod reliance;
mod runner;
mod series;
mod spots;
mod strays;

pub use caller::Caller;
pub use halt::Halt;
pub(crate) use isa::Isa;
pub(crate) use many::threads;
pub use outcome::{Alternative, Outcome, Pointed, Sensitivity, Typed};
pub use prepared::{Field, Pointee, Prepared};
pub use reliance::Reliance;
pub use runner::Runner;
pub(crate) use spots::Spot;

use crate::objects::Expression;
use crate::{Binary, Cpu, Error, FloatMode, Function, Options, Origin};

/// The most instructions in a call that is tried again under other conditions.
const RETRY_LIMIT: u64 = 5_000_000;
/// The most instructions in a start-up that is run again on another processor.
const RELOAD_LIMIT: u64 = 1_000_000;

impl Function {
    /// Calls it with one C initialiser for each argument. Every call starts from the state at loading.
    pub fn call(&self, arguments: &[impl AsRef<str>]) -> Result<Outcome, Error> {
        self.prepare(arguments)?.call()
    }

    /// Makes any objects among the arguments first.
    pub(crate) fn prepare(&self, arguments: &[impl AsRef<str>]) -> Result<Prepared, Error> {
        let is_object =
            |text: &str| Expression::parse(text).is_some() || self.binary.state().object(text).is_some();
        if arguments.iter().any(|text| is_object(text.as_ref())) {
            let mut session = self.session()?;
            let mut prepared = session.prepare(self, arguments, 0)?;
            prepared.function.binary = session.snapshot();
            return Ok(prepared);
        }
        Prepared::new(self, &self.arguments(arguments)?)
    }
}

impl Prepared {
    /// Makes the call with its own input, and checks what that depends on.
    pub(crate) fn call(&self) -> Result<Outcome, Error> {
        let (prepared, mut runner) = (self, self.runner()?);
        runner.machine.skim();
        let mut outcome = runner.call(&prepared.input)?;
        let may_repeat = outcome.instructions <= RETRY_LIMIT && !self.function.binary.state().has_closures;
        if may_repeat {
            let findings =
                prepared.check_strays(&prepared.input, &outcome.output(), retry_budget(&outcome))?;
            outcome.warnings.extend(findings.iter().map(ToString::to_string));
        }
        if !outcome.reliances.contains(&Reliance::Cpuid)
            && prepared.depends_on_processor(&prepared.input, &outcome)
        {
            outcome.reliances.push(Reliance::Cpuid);
        }
        outcome.sensitivity = match outcome.mode_origin.x87 {
            _ if !runner.ran_x87() => Sensitivity::NoX87,
            Origin::Chosen => Sensitivity::Chosen,
            _ if !may_repeat => Sensitivity::TooLong,
            _ => Sensitivity::Tried(alternatives(&mut runner, &prepared.input, &outcome)),
        };
        Ok(outcome)
    }

    /// Whether start-up may have chosen, by `cpuid`, the code that gave this outcome of `input`.
    /// To find out, the binary is loaded again on another processor, unless that would take long.
    pub fn depends_on_processor(&self, input: &[u8], outcome: &Outcome) -> bool {
        let binary = &self.function.binary;
        let (start_up, options) = (&binary.process().start_up, binary.options());
        // There is only one ARM64 processor to try.
        if self.isa.is_arm() {
            return false;
        } else if !start_up.asked_processor
            || binary.state().is_changed
            || start_up.instructions > RELOAD_LIMIT
            || outcome.instructions > RETRY_LIMIT
        {
            return start_up.asked_processor;
        }
        let oldest = if binary.target().pointer_size() == 4 { Cpu::Pentium3 } else { Cpu::Core2 };
        let cpu = if options.cpu > oldest { oldest } else { Cpu::default() };
        let repeat = || {
            let binary = Binary::load(
                binary.path(),
                Options { cpu, budget: retry_budget(outcome), ..options.clone() },
            )?;
            Prepared { function: Function { binary, ..self.function.clone() }, ..self.clone() }
                .runner()?
                .call(input)
        };
        !repeat().is_ok_and(|other| {
            (other.instructions, other.output()) == (outcome.instructions, outcome.output())
        })
    }
}

/// A loop may end under one set of conditions and not under another.
fn retry_budget(first: &Outcome) -> u64 {
    4 * first.instructions + 1_000_000
}

/// What the call gives under the x87 control words that games run with, where that differs from `first`.
fn alternatives(runner: &mut Runner, input: &[u8], first: &Outcome) -> Vec<Alternative> {
    runner.budget = runner.budget.min(retry_budget(first));
    let differing = [FloatMode::DIRECT3D, FloatMode::TRUNCATING].into_iter().filter_map(|x87| {
        let mode = first.mode.with_x87(x87);
        runner.set_mode(mode);
        let outcome = match runner.call(input) {
            Ok(other) if other.result.is_same(&first.result) && other.differences(first).next().is_none() => {
                return None;
            }
            Ok(other) => Ok(other),
            Err(Error::Guest { failure, .. }) => Err(failure.cause.to_string()),
            Err(error) => Err(error.to_string()),
        };
        Some(Alternative { mode, outcome })
    });
    differing.collect()
}
