//! `samebits trace`.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;
use samebits::text::count;
use samebits::trace::{self, Comparison, Provenance, Step, Traced};
use samebits::{Error, Outcome, ToJson};

use super::call::effects;
use crate::arguments::Guest;
use crate::output::{self, Status};
use crate::second::{HEADING, Second};
use crate::steps::Steps;
use crate::table::Table;

const VIEWS: &str = "What to show [default: every instruction]";
/// The deepest call that is indented further.
const INDENT_LIMIT: usize = 16;

#[derive(Args)]
pub struct Trace {
    #[command(flatten)]
    guest: Guest,
    /// A C initialiser for each parameter, as for call
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// The float operations, with their operands
    #[arg(long, help_heading = VIEWS)]
    floats: bool,
    /// The calls and returns
    #[arg(long, help_heading = VIEWS)]
    calls: bool,
    /// The reads and writes of a parameter's memory or of a global: v, v.x, 'g_seed: int'; may be repeated
    #[arg(long, alias = "memory", value_name = "PLACE", help_heading = VIEWS)]
    watch: Vec<String>,
    /// Which inputs and globals each output came from; alone, it shows no instruction
    #[arg(long, help_heading = VIEWS)]
    provenance: bool,
    /// Stop after showing so many instructions
    #[arg(long, value_name = "N", value_parser = count, help_heading = VIEWS)]
    limit: Option<u64>,
    /// Show where a run in this binary first differs. The other options here alone compare the binary with itself
    #[arg(long, value_name = "BINARY", help_heading = HEADING)]
    against_binary: Option<PathBuf>,
    /// The function's name in it
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    symbol: Option<String>,
    #[command(flatten)]
    second: Second,
}

impl Trace {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let arguments: Vec<_> = self.arguments.iter().map(|argument| argument.trim_start()).collect();
        let function = self.guest.function(false)?;
        let mut trace = function.trace(&arguments)?;
        if self.against_binary.is_some() || self.second.is_given() {
            let path = self.against_binary.as_deref().unwrap_or(function.binary.path());
            let port = self.second.port(
                path,
                (&self.guest, &function),
                self.symbol.as_deref(),
                &Steps::default(),
            )?;
            let comparison = trace.compare(&port.function.trace(&arguments)?)?;
            let (printed, error) = (
                output::answer(&comparison, json, difference),
                comparison.outcomes.iter().find_map(|it| it.as_ref().err()),
            );
            return Ok(match error {
                Some(error) => output::status_of(error),
                None if comparison.ends_alike() => printed,
                None => Status::Differs,
            });
        }
        self.watch.iter().try_for_each(|it| trace.watch(it))?;
        (trace.view.floats, trace.view.calls, trace.provenance) = (self.floats, self.calls, self.provenance);
        trace.view.is_silent = self.provenance && !self.floats && !self.calls && self.watch.is_empty();
        self.stream(&trace, json)
    }

    /// Writes each step as it comes. JSON's object is opened first, and gets its other keys at the end.
    fn stream(&self, trace: &trace::Trace, json: bool) -> Result<Status, Error> {
        let (mut out, mut shown, mut written) = (BufWriter::new(io::stdout().lock()), 0, Ok(()));
        let opening = "{\n  \"steps\": [";
        let traced = trace.run(|step| {
            if Some(shown) == self.limit {
                return ControlFlow::Break(());
            }
            written = match json {
                true => write!(out, "{}\n    {}", if shown == 0 { opening } else { "," }, step.to_json()),
                false => writeln!(out, "{}", line(step, self.floats)),
            };
            shown += 1;
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let end = match json {
            true => format!(
                "{}\n  ],{}\n",
                if shown == 0 { opening } else { "" },
                &format!("{:#}", traced.to_json())[1..]
            ),
            false => format!("{}{}", if shown == 0 { "" } else { "\n" }, ending(&traced)),
        };
        let status = output::status_of_writing(
            written.and_then(|()| out.write_all(end.as_bytes())).and_then(|()| out.flush()),
        );
        Ok(match &traced.outcome {
            Some(Err(error)) => output::fail(error, false),
            _ => status,
        })
    }
}

/// With `has_operands`, a float operation shows those in place of its registers.
pub fn line(step: &Step, has_operands: bool) -> String {
    let has_operands = !step.floats.is_empty() && (has_operands || step.floats[0].name == "compare");
    let floats = step.floats.iter().filter(|_| has_operands).map(ToString::to_string);
    let effects = step
        .effects
        .iter()
        .filter(|it| !has_operands || (it.writes && it.address.is_some()))
        .map(ToString::to_string);
    let notes: Vec<String> = floats.chain(effects).chain(step.turn.iter().map(ToString::to_string)).collect();
    let text = format!("{:1$}{2}", "", 2 * step.depth.min(INDENT_LIMIT), step.text);
    format!("{:>6}  {:#x}  {text:36}  {}", step.number, step.address, notes.join("; ")).trim_end().into()
}

fn outputs(outcome: &Outcome, indent: &str) -> String {
    effects(outcome, outcome.out.iter()).render(indent)
}

/// What follows the steps, unless the guest has failed.
pub fn ending(traced: &Traced) -> String {
    match &traced.outcome {
        None => "stopped before the call's end\n".into(),
        Some(Err(_)) => String::new(),
        Some(Ok(outcome)) => {
            let sources = traced.provenance.as_ref().map(provenance).unwrap_or_default();
            format!(
                "{}{sources}\n{} instructions, with {}\n",
                outputs(outcome, ""),
                outcome.instructions,
                outcome.mode
            )
        }
    }
}

fn provenance(provenance: &Provenance) -> String {
    let mut table = Table::default();
    for it in &provenance.outputs {
        table.row([
            &it.output,
            &if it.sources.is_empty() { "constants alone".into() } else { it.sources.join(", ") },
        ]);
    }
    if !provenance.decisions.is_empty() {
        table.row(["(branches)", &provenance.decisions.join(", ")]);
    }
    if !provenance.unseen.is_empty() {
        table.row(["(not followed)", &format!("what {} read and wrote", provenance.unseen.join(", "))]);
    }
    table.section("each output came from")
}

/// Where two runs first differ.
pub fn difference(comparison: &Comparison) -> String {
    let mut text = String::new();
    match &comparison.difference {
        None if comparison.is_same_code => text += "The runs agree at every instruction.\n",
        None => {
            text += "The second build computes every float that the first does. Integers are not compared between builds.\n"
        }
        Some(difference) => {
            _ = writeln!(text, "The first difference: {}.\n", difference.why);
            difference.before.iter().for_each(|step| _ = writeln!(text, "        {}", line(step, true)));
            for (name, step) in ["first", "second"].into_iter().zip(&difference.steps) {
                step.iter().for_each(|step| _ = writeln!(text, "{name:8}{}", line(step, true)));
            }
        }
    }
    for (name, outcome) in ["first", "second"].into_iter().zip(&comparison.outcomes) {
        _ = match outcome {
            Ok(outcome) => write!(text, "\n{name}, with {}\n{}", outcome.mode, outputs(outcome, "  ")),
            Err(error) => writeln!(text, "\n{name}\n  {error}"),
        };
    }
    text + if comparison.ends_alike() {
        "\nTheir results and their arguments' memory are the same.\n"
    } else {
        "\nTheir outputs differ.\n"
    }
}
