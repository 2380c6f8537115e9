//! `samebits record`.

use std::path::PathBuf;

use clap::Args;
use samebits::verify::{Report, Settings, Verdict};
use samebits::{Error, ToJson};
use serde_json::{Value as Json, json};

use super::verify;
use crate::arguments::Guest;
use crate::cases::{Choice, Tolerances, jobs, shard};
use crate::findings;
use crate::output::{self, Status};
use crate::progress::Progress;

#[derive(Args)]
pub struct Record {
    #[command(flatten)]
    guest: Guest,
    /// The file to write, in JSON Lines; `check --record` writes those of a project
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Record part K of N of the cases, counted from 1
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs())]
    jobs: Option<usize>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    tolerances: Tolerances,
}

impl Record {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let settings = Settings {
            shard: self.shard.unwrap_or((1, 1)),
            jobs: self.jobs,
            budget: self.guest.budget,
            ..self.choice.settings(&self.tolerances)
        };
        let (function, bar) = (self.guest.function(false)?, Progress::new(""));
        let report = function.record(&self.out, &settings, &|done, total| bar.show(done, total));
        drop(bar);
        let report = report?;
        let mut answer = recorded(&report);
        answer["written"] = json!((report.compared > 0).then(|| self.out.to_string_lossy()));
        Ok(verify::conclude(&report, output::answer(&answer, json, |_| findings::describe_recorded(&report))))
    }
}

/// The JSON of a report, without what only a port could show.
pub fn recorded(report: &Report) -> Json {
    const OF_A_PORT: &[&str] = &[
        "compared",
        "mismatches",
        "nan_mismatches",
        "port_failures",
        "tolerated",
        "examples",
        "causes",
        "unexplained",
        "profile",
        "cut_short",
        "recorded_from",
    ];
    let mut json = report.to_json();
    json.as_object_mut().expect("a report is an object").retain(|key, _| !OF_A_PORT.contains(&&**key));
    json["recorded"] = report.compared.into();
    if report.verdict == Verdict::Match {
        json["verdict"] = "recorded".into();
    }
    json
}
