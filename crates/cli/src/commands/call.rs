//! `samebits call`.

use clap::Args;
use samebits::{Error, FloatMode, Function, Observations, Outcome, Pointed, Sensitivity, Touched, bits};

use crate::arguments::Guest;
use crate::output::{self, Status};
use crate::table::{Table, mode_rows, process_rows, value_row};

/// The most visits to stubs and hooks that are listed. JSON has more.
const VISIT_LIMIT: usize = 40;

#[derive(Args)]
pub struct Call {
    #[command(flatten)]
    guest: Guest,
    /// A C initialiser for each parameter: -7, 0.1, nan, '{1, 2}', '"text"', NULL, bits:7fc00001
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// List the globals that the call reads and writes
    #[arg(long)]
    globals: bool,
    /// After the call, delete the objects among the arguments, such as 'Unit(1, 2)', by their virtual destructors
    #[arg(long, help_heading = crate::arguments::CXX)]
    delete: bool,
}

impl Call {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let arguments: Vec<_> = self.arguments.iter().map(|argument| argument.trim_start()).collect();
        let is_plain = !self.globals && !self.delete;
        let outcome = match is_plain.then(|| self.guest.call_without_pdb(&arguments)).flatten() {
            Some(outcome) => outcome,
            None if self.delete => call_and_delete(&self.guest.function(self.globals)?, &arguments)?,
            None => self.guest.function(self.globals)?.call(&arguments)?,
        };
        outcome.warnings.iter().for_each(|warning| output::tell(format_args!("warning: {warning}")));
        Ok(output::answer(&outcome, json, |outcome| {
            let mut effects = effects(outcome, outcome.out.iter());
            outcome.observed.shown.iter().for_each(|(name, typed)| value_row(&mut effects, name, typed, ""));
            format!("{}{}\n{}", effects.render(""), observations(&outcome.observed), conditions(outcome))
        }))
    }
}

/// The visits to stubs and hooks, and the globals.
fn observations(observed: &Observations) -> String {
    let (mut visits, mut globals) = (Table::default(), Table::default());
    for visit in observed.visits.iter().take(VISIT_LIMIT) {
        let values: Vec<_> =
            visit.values.iter().map(|(name, typed)| format!("{name} = {}", typed.value())).collect();
        let address = format!("{} {:#x}", if visit.stub.is_some() { "back to" } else { "at" }, visit.address);
        visits.row([visit.stub.as_deref().unwrap_or("hook"), &address, &values.join(", ")]);
    }
    if let Some(more @ 1..) = observed.visit_count.checked_sub(VISIT_LIMIT as u64) {
        visits.row([&format!("and {more} more")]);
    }
    for Touched { is_written, place, length, instruction } in observed.globals.iter().flatten() {
        let (access, size) = (if *is_written { "wrote" } else { "read" }, format!("{length} bytes"));
        globals.row([access, &size, &place.to_string(), &format!("by {instruction:#x}")]);
    }
    if observed.globals.as_ref().is_some_and(Vec::is_empty) {
        globals.row(["none"]);
    }
    visits.section("stubs and hooks") + &globals.section("globals")
}

/// Deletes the objects in the reverse of the order in which they were made, and says so.
fn call_and_delete(function: &Function, arguments: &[&str]) -> Result<Outcome, Error> {
    let (outcome, mut session) = (function.call(arguments)?, function.session()?);
    session.call(function, arguments)?;
    if session.objects().is_empty() {
        return Err(Error::Object(
            "--delete needs an object among the arguments, such as 'Unit(1, 2)'".into(),
        ));
    }
    for object in session.objects().to_vec().iter().rev() {
        let Outcome { address, instructions, .. } = session.delete(object)?;
        output::tell(format_args!(
            "deleted the {} in {instructions} instructions from {address:#x}",
            object.class
        ));
    }
    Ok(outcome)
}

pub fn effects<'a>(outcome: &Outcome, out: impl Iterator<Item = &'a Pointed>) -> Table {
    let mut table = Table::default();
    let notes = [
        outcome.st0.map(|st0| format!("st(0) {}", bits(&st0))),
        outcome.points_to.as_ref().map(|place| format!("points to {place}")),
        outcome.text.as_ref().map(ToString::to_string),
    ];
    value_row(
        &mut table,
        "return",
        &outcome.result,
        &notes.into_iter().flatten().collect::<Vec<_>>().join("  "),
    );
    for Pointed { name, after, changed, .. } in out {
        if let Some(after) = after {
            value_row(&mut table, name, after, if *changed { "changed" } else { "unchanged" });
        }
    }
    outcome.classes.iter().for_each(|(path, class)| table.row([path, &format!("points to a {class}")]));
    table
}

/// What the result depends on.
fn conditions(outcome: &Outcome) -> String {
    let (mode, origin, mut table) = (outcome.mode, outcome.mode_origin, Table::default());
    table.row([
        "ran",
        &format!(
            "{} instructions from {:#x}, as {}",
            outcome.instructions, outcome.address, outcome.convention
        ),
    ]);
    let usual = format!("{:#06x} and {:#06x}", FloatMode::DIRECT3D, FloatMode::TRUNCATING);
    let note = match &outcome.sensitivity {
        Sensitivity::TooLong => {
            Some(format!("games also run at {usual}; this call is long, so try them with --fpu"))
        }
        Sensitivity::Tried(others) if others.is_empty() => {
            Some(format!("{usual}, at which games also run, give the same"))
        }
        _ => None,
    };
    mode_rows(&mut table, (mode, origin), note);
    if let Some(left) = outcome.mode_left {
        table.row(["changed", &format!("the call left another float mode: {left}")]);
    }
    outcome.reliances.iter().for_each(|reliance| table.row(["used", &reliance.to_string()]));
    process_rows(&mut table, outcome.binary.process());
    let mut text = table.render("");
    if !outcome.sensitivity.alternatives().is_empty() {
        text += "\nThe result depends on the x87 control word. Choose the game's with --fpu.\n";
        outcome.binary.x87_evidence().iter().for_each(|it| text += &format!("  evidence: {it}\n"));
    }
    for other in outcome.sensitivity.alternatives() {
        let source = if other.mode.x87() == Some(FloatMode::DIRECT3D) {
            "Direct3D 8 and 9"
        } else {
            "some versions of _ftol"
        };
        text += &format!("  at {}, left by {source}:\n", other.mode.words()[0]);
        text += &match &other.outcome {
            Ok(other) => effects(other, other.differences(outcome)).render("    "),
            Err(why) => format!("    {why}\n"),
        };
    }
    text
}
