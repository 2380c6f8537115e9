//! `samebits replay`.

use std::path::PathBuf;

use clap::Args;
use samebits::Error;
use samebits::verify::{self as library, Input, Recording, page};

use super::verify;
use crate::cases::{Tolerances, jobs};
use crate::output::{self, Status};
use crate::own::Own;
use crate::progress::Progress;
use crate::{findings, shell};

#[derive(Args)]
#[command(mut_arg("against", |it| it.required_unless_present("against_command")))]
pub struct Replay {
    /// What `record` has written
    file: PathBuf,
    #[command(flatten)]
    port: Own,
    /// The port's name for the function [default: the recording's]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// Refuse a recording of any binary but the one with this hash
    #[arg(long, value_name = "HASH")]
    sha256: Option<String>,
    /// Run only the case with this number
    #[arg(long, value_name = "N")]
    case: Option<u64>,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs())]
    jobs: Option<usize>,
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    tolerances: Tolerances,
}

impl Replay {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let recording = Recording::open(&self.file)?;
        self.sha256.iter().try_for_each(|hash| recording.require_binary(hash))?;
        let port = self.port.open(self.symbol.as_deref().unwrap_or(recording.symbol()))?;
        let replay = library::Replay {
            case: self.case,
            jobs: self.jobs,
            any_nan: self.tolerances.any_nan,
            ulps: self.tolerances.ulps,
            masks: self.tolerances.masks(),
        };
        let bar = Progress::new("");
        let report = recording.replay(&port, &replay, &|done, total| bar.show(done, total));
        drop(bar);
        let report = report?;
        if let Some(path) = &self.html {
            output::write(path, &page(&self.file.to_string_lossy(), [&report]))?;
        }
        let answer = verify::Answer { report: &report, repeat: &repeat, second: None };
        Ok(verify::conclude(&report, output::answer(&answer, json, |_| findings::describe(&report, &repeat))))
    }
}

/// The command that runs one case again.
fn repeat(input: &Input) -> String {
    let mut words = shell::repeated(&["--case", "--jobs", "--html"], &["--json"]);
    words.extend(["--case".into(), input.case.to_string()]);
    shell::join(&words)
}
