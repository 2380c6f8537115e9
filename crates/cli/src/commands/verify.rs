//! `samebits verify`.

use std::path::{Path, PathBuf};

use clap::Args;
use samebits::verify::{BinaryPort, Input, Part, Port, Report, Settings, Verdict, page};
use samebits::{Error, ToJson};

use crate::arguments::Guest;
use crate::cases::{Choice, Tolerances, jobs, shard};
use crate::cluster::Cluster;
use crate::output::{self, Status};
use crate::own::Own;
use crate::progress::Progress;
use crate::second::{self, Second};
use crate::steps::Steps;
use crate::{findings, shell};

/// The hidden command by which this program becomes a port's worker process.
pub const WORKER: &str = "port-worker";
pub const LONG: &str = "Long runs";

#[derive(Args)]
#[command(mut_arg("against", |it| it.required_unless_present_any(["against_command", "against_binary"])))]
#[command(mut_group("Second", |it| it.requires("against_binary").conflicts_with_all(["against", "against_command"])))]
#[command(mut_arg("dask", |it| it.conflicts_with_all(["arguments", "state", "merge"])))]
pub struct Verify {
    #[command(flatten)]
    guest: Guest,
    /// Run only the case with these arguments, written as for `call`
    #[arg(value_name = "ARG", conflicts_with_all = ["cases", "exhaustive", "shard", "range", "length", "finite", "cases_from", "state", "merge"])]
    arguments: Vec<String>,
    #[command(flatten)]
    port: Own,
    /// In place of a port, another build of the game for any platform, which runs under the emulator too
    #[arg(long, value_name = "BINARY", conflicts_with_all = ["against", "against_command"])]
    against_binary: Option<PathBuf>,
    /// The port's name for the function [default: the prototype's]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// Also write the report as one self-contained page, with the original's code and a plot
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Do not look for the causes of mismatches
    #[arg(long)]
    no_causes: bool,
    #[command(flatten)]
    tolerances: Tolerances,
    #[command(flatten)]
    choice: Choice,
    /// Run part K of N of the cases, counted from 1
    #[arg(long, value_name = "K/N", value_parser = shard, help_heading = LONG)]
    shard: Option<(u64, u64)>,
    /// Keep the findings so far in FILE, and resume from it if it exists
    #[arg(long, value_name = "FILE", help_heading = LONG)]
    state: Option<PathBuf>,
    /// Report on the whole run from each shard's state file; give the same options as to the shards
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["shard", "state"], help_heading = LONG)]
    merge: Vec<PathBuf>,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs(), help_heading = LONG)]
    jobs: Option<usize>,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    second: Second,
    #[command(flatten)]
    second_steps: Steps<true>,
}

impl Verify {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let function = self.guest.function(false)?;
        let open = |path| {
            self.second.port(path, (&self.guest, &function), self.symbol.as_deref(), &self.second_steps)
        };
        let second = self.against_binary.as_deref().map(open).transpose()?;
        let port: &dyn Port = match &second {
            Some(second) => second,
            None => &self.port.open(self.symbol.as_deref().unwrap_or_else(|| function.plain_name()))?,
        };
        if self.cluster.own_run().is_some() {
            return self.cluster.serve(&function, port, self.settings());
        }
        let bar = Progress::new("");
        let progress = |done, total| bar.show(done, total);
        let report = match &self.merge.iter().map(Part::read).collect::<Result<Vec<_>, _>>()?[..] {
            [] => self.cluster.verify(0, (&function, port, &self.settings()), &progress),
            parts => function.merge(port, &self.settings(), parts),
        };
        drop(bar);
        let mut report = report?;
        let repeat = |input: &Input| self.repeat(&input.arguments);
        let answer = Answer { report: &report, repeat: &repeat, second: second.as_ref() };
        let status = output::answer(&answer, json, |_| {
            findings::describe(&report, &repeat) + &second.as_ref().map(second::describe).unwrap_or_default()
        });
        if let Some(path) = &self.html {
            let notes = second.map(|second| second.notes()).unwrap_or_default();
            report
                .warnings
                .extend(notes.reliances.iter().map(|it| format!("the port used {it}")).chain(notes.warnings));
            if let Err(error) = output::write(path, &page(&self.title(function.binary.path()), [&report])) {
                return Ok(output::fail(&error, false));
            }
        }
        Ok(conclude(&report, status))
    }

    fn title(&self, binary: &Path) -> String {
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let port = self.port.against.as_deref().or(self.against_binary.as_deref()).map(name);
        format!("{} against {}", name(binary), port.or(self.port.against_command.clone()).unwrap_or_default())
    }

    fn settings(&self) -> Settings {
        let arguments = self.arguments.iter().map(|argument| argument.trim_start().into());
        Settings {
            arguments: (!self.arguments.is_empty()).then(|| arguments.collect()),
            state: self.state.clone(),
            shard: self.shard.unwrap_or((1, 1)),
            jobs: self.jobs,
            budget: self.guest.budget,
            finds_causes: !self.no_causes,
            ..self.choice.settings(&self.tolerances)
        }
    }

    /// The command that runs one case again.
    fn repeat(&self, arguments: &[String]) -> String {
        let mut words = shell::repeated(
            &[
                "--cases",
                "--seed",
                "--range",
                "--length",
                "--shard",
                "--jobs",
                "--cases-from",
                "--html",
                "--state",
                "--merge",
                "--dask",
                "--dask-shards",
            ],
            &["--exhaustive", "--finite", "--unguided", "--json"],
        );
        words.retain(|word| !self.merge.contains(&word.into()));
        if self.arguments.is_empty() {
            words.extend_from_slice(arguments);
        }
        shell::join(&words)
    }
}

/// A report, with the command that repeats each example.
pub struct Answer<'a> {
    pub report: &'a Report,
    pub repeat: &'a dyn Fn(&Input) -> String,
    pub second: Option<&'a BinaryPort>,
}

impl ToJson for Answer<'_> {
    fn to_json(&self) -> serde_json::Value {
        let mut json = self.report.to_json();
        for (index, example) in self.report.examples.iter().enumerate() {
            json["examples"][index]["command"] = (self.repeat)(&example.input).into();
        }
        self.second.inspect(|second| json["against"] = second.to_json());
        json
    }
}

/// The status of a run whose report has been `printed`.
pub fn conclude(report: &Report, printed: Status) -> Status {
    if report.verdict == Verdict::NothingCompared {
        let cause = report.skipped.iter().find_map(|it| it.error.as_ref()).map(|it| format!(": {it}"));
        output::tell(format_args!("error: no case could be compared{}", cause.unwrap_or_default()));
    }
    if printed == Status::Done { status_of(report) } else { printed }
}

pub fn status_of(report: &Report) -> Status {
    match report.verdict {
        Verdict::Match => Status::Done,
        Verdict::Mismatch | Verdict::Astray => Status::Differs,
        Verdict::NothingCompared => Status::GuestFailed,
    }
}

/// The command that starts a port's worker.
pub fn worker() -> Vec<std::ffi::OsString> {
    [&crate::invocation().program[..], &[WORKER.into()]].concat()
}
