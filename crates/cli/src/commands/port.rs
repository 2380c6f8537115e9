//! `samebits port`.

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use samebits::verify::{Input, Settings, Verdict};
use samebits::{Error, Ported};

use super::verify::{conclude, worker};
use crate::arguments::Guest;
use crate::cases::{Choice, Tolerances};
use crate::output::{self, Status};
use crate::progress::Progress;
use crate::{findings, shell};

#[derive(Args)]
pub struct Port {
    #[command(flatten)]
    guest: Guest,
    /// The folder that becomes the crate
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

impl Port {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let function = self.guest.function(false)?;
        let settings = self.choice.settings(&Tolerances::default());
        let settings = Settings { budget: self.guest.budget, finds_causes: false, ..settings };
        let progress = Progress::new("");
        let ported =
            function.port(&self.out, &settings, &worker(), &|done, total| progress.show(done, total))?;
        drop(progress);
        Ok(conclude(&ported.report, output::answer(&ported, json, describe)))
    }
}

/// What was written, and its verdict.
pub fn describe(ported: &Ported) -> String {
    let state =
        if ported.report.verdict == Verdict::Match { "wrote and verified" } else { "NOT verified: wrote" };
    let mut text = format!("{state} {} in {:?}\n", ported.function, ported.folder);
    ported.notes.iter().for_each(|it| _ = writeln!(text, "note: {it}"));
    let call = |input: &Input| format!("the arguments {}", shell::join(&input.arguments));
    text + &findings::describe(&ported.report, &call)
}
