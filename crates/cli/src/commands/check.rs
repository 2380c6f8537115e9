//! `samebits check`.

use std::path::PathBuf;

use clap::Args;
use samebits::project::{self, Against, Check as One, Checked, Project};
use samebits::text::count;
use samebits::verify::{Port, Replay, Report, Settings, Verdict, words};
use samebits::{Error, ToJson};
use serde_json::{Value as Json, json};

use super::verify;
use crate::cases::{jobs, shard};
use crate::cluster::Cluster;
use crate::output::{self, Status};
use crate::progress::Progress;
use crate::table::Table;
use crate::{findings, shell};

#[derive(Args)]
#[command(mut_arg("dask", |it| it.conflicts_with_all(["record", "replay"])))]
pub struct Check {
    /// The project's file or its folder, and then parts of the names of the checks to run [default: samebits.toml, all]
    #[arg(value_name = "FILE|NAME")]
    words: Vec<String>,
    /// Run only the check with exactly this name; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Run only the checks of the binary with this name
    #[arg(long, value_name = "NAME")]
    binary: Option<String>,
    /// A shared library to check in place of the project's port
    #[arg(long, value_name = "PORT")]
    against: Option<PathBuf>,
    /// A program to check in place of the project's port
    #[arg(long, value_name = "COMMAND", conflicts_with = "against")]
    against_command: Option<String>,
    /// In place of checking, write each check's cases and results into this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["against", "against_command", "junit", "html"])]
    record: Option<PathBuf>,
    /// Check against the recordings in this folder, which needs no binary
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["record", "cases", "seed", "shard", "engine", "fpu", "lib"])]
    replay: Option<PathBuf>,
    /// How many cases, in place of the project's numbers
    #[arg(long, value_name = "N", value_parser = count)]
    cases: Option<u64>,
    /// Another seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run part K of N of each check's cases, counted from 1
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs())]
    jobs: Option<usize>,
    /// What runs the code, in place of the project's choice
    #[arg(long, value_name = "jit|interpreter")]
    engine: Option<String>,
    /// The x87 control word, in place of the project's
    #[arg(long, value_name = "WORD|d3d8|d3d9")]
    fpu: Option<String>,
    /// A further library, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    lib: Vec<String>,
    /// Also write the results as JUnit's XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the reports as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    cluster: Cluster,
}

struct Results {
    all: Vec<Checked>,
    /// Whether they were recorded, and so met no port.
    are_recorded: bool,
}

/// The project's file among a command's first words, and the rest of them.
pub fn project_file(words: &[String]) -> (PathBuf, &[String]) {
    match words.split_first().map(|(first, rest)| (PathBuf::from(first), rest)) {
        Some((folder, rest)) if folder.join(Project::FILE).is_file() => (folder.join(Project::FILE), rest),
        Some((file, rest)) if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) => {
            (file, rest)
        }
        _ => (Project::FILE.into(), words),
    }
}

impl Check {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let (file, parts) = project_file(&self.words);
        let mut project = Project::open(&file)?;
        let given = [("engine", self.engine.as_slice()), ("fpu", self.fpu.as_slice()), ("lib", &self.lib)];
        given
            .into_iter()
            .try_for_each(|(name, values)| values.iter().try_for_each(|text| project.insist(name, text)))?;
        let checks = self.chosen(&project, parts).map_err(|why| Error::File { path: file.clone(), why })?;
        if let Some(run) = self.cluster.own_run() {
            let check =
                checks.get(run).ok_or_else(|| Error::Cluster("a worker has another project".into()))?;
            let (function, mut settings) = project.prepare(check)?;
            self.adjust(&mut settings);
            return self.cluster.serve(&function, &self.port(&project, check)?, settings);
        }
        let all =
            checks.into_iter().enumerate().map(|(run, check)| self.run_one(&project, run, check)).collect();
        let results = Results { all, are_recorded: self.record.is_some() };
        let describe = |checked: &Checked, report: &Report| {
            if results.are_recorded {
                return findings::describe_recorded(report);
            }
            let (file, One { name, binary, .. }) = (file.to_string_lossy(), &checked.check);
            let mut words = shell::repeated(
                &["--only", "--binary", "--junit", "--html", "--shard", "--dask", "--dask-shards"],
                &["--json"],
            );
            words.retain(|word| !self.words.contains(word));
            words.extend([&file, "--only", name, "--binary", binary].map(String::from));
            findings::describe(report, &|_| shell::join(&words))
        };
        if let Some(path) = &self.junit {
            output::write(path, &project::junit(&results.all, describe))?;
        }
        if let Some(path) = &self.html {
            let reports = results.all.iter().filter_map(|it| it.result.as_ref().ok());
            output::write(path, &samebits::verify::page(&file.to_string_lossy(), reports))?;
        }
        for Checked { check, result, .. } in &results.all {
            if let Err(error) = result {
                output::tell(format_args!("error: {}: {error}", check.name.escape_debug()));
            }
        }
        let printed = output::answer(&results, json, |results| {
            let is_alone = results.all.len() == 1;
            let reports = results.all.iter().filter_map(|it| Some((it, it.result.as_ref().ok()?)));
            let shown = reports.filter(|(_, report)| is_alone || report.verdict != Verdict::Match);
            shown.map(|(checked, report)| describe(checked, report) + "\n").collect::<String>()
                + &results.table()
        });
        let statuses: Vec<_> = results
            .all
            .iter()
            .map(|it| it.result.as_ref().map_or_else(output::status_of, verify::status_of))
            .chain([printed])
            .collect();
        Ok([Status::BadInput, Status::Differs, Status::GuestFailed]
            .into_iter()
            .find(|it| statuses.contains(it))
            .unwrap_or(Status::Done))
    }

    /// A name that selects nothing is a mistake, and must not pass for a match.
    fn chosen<'a>(&self, project: &'a Project, parts: &[String]) -> Result<Vec<&'a One>, String> {
        let all =
            project.checks().iter().filter(|it| self.binary.as_ref().is_none_or(|name| *name == it.binary));
        let tests = parts.iter().map(|it| (it, false)).chain(self.only.iter().map(|it| (it, true)));
        let fits = |check: &One, (text, is_whole): (&String, bool)| {
            if is_whole { check.name == *text } else { check.name.contains(&**text) }
        };
        if let Some((text, _)) = tests.clone().find(|&test| !all.clone().any(|check| fits(check, test))) {
            return Err(format!("no check has {text:?} in its name"));
        }
        let chosen: Vec<_> = all
            .filter(|check| tests.clone().next().is_none() || tests.clone().any(|test| fits(check, test)))
            .collect();
        if chosen.is_empty() {
            Err("there is no check to run; add one as [checks.NAME]".into())
        } else {
            Ok(chosen)
        }
    }

    fn port(&self, project: &Project, check: &One) -> Result<Box<dyn Port>, Error> {
        let command = self.against_command.as_deref().map(Against::Command);
        project.port(check, self.against.as_deref().map(Against::Library).or(command), verify::worker())
    }

    fn adjust(&self, settings: &mut Settings) {
        settings.exhaustive &= self.cases.is_none();
        settings.cases = self.cases.or(settings.cases);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.shard = self.shard.unwrap_or(settings.shard);
        settings.jobs = self.jobs;
    }

    fn run_one(&self, project: &Project, run: usize, check: &One) -> Checked {
        let progress = Progress::new(&check.name);
        let (open, adjust) = (|| self.port(project, check), |settings: &mut _| self.adjust(settings));
        let show = |done, total| progress.show(done, total);
        match (&self.record, &self.replay) {
            (Some(folder), _) => project.record(check, folder, adjust, &show),
            (_, Some(folder)) => {
                let replay = Replay { jobs: self.jobs, ..Replay::default() };
                project.replay(check, folder, open, &replay, &show)
            }
            _ => project.run_by(check, open, adjust, |function, port, settings| {
                self.cluster.verify(run, (function, port, settings), &show)
            }),
        }
    }
}

impl Results {
    fn passed(&self) -> usize {
        self.all
            .iter()
            .filter(|it| it.result.as_ref().is_ok_and(|report| report.verdict == Verdict::Match))
            .count()
    }

    fn table(&self) -> String {
        let mut table = Table::default();
        match self.are_recorded {
            true => table.row(["check", "binary", "verdict", "recorded", "notes"]),
            false => table.row(["check", "binary", "verdict", "compared", "mismatches", "notes"]),
        }
        for Checked { check, result, .. } in &self.all {
            let (name, binary) = (&*check.name, &*check.binary);
            let Ok(report) = result else {
                table.row([name, binary, "ERROR"]);
                continue;
            };
            let [compared, mismatches] = [report.compared, report.mismatches].map(words::thousands);
            match self.are_recorded {
                true => table.row([name, binary, findings::recorded(report), &compared, &notes(report)]),
                false => table.row([
                    name,
                    binary,
                    words::verdict(report).0,
                    &compared,
                    &mismatches,
                    &notes(report),
                ]),
            }
        }
        let state = if self.are_recorded { "are recorded" } else { "match" };
        format!("{}\n{} of {} checks {state}\n", table.render(""), self.passed(), self.all.len())
    }
}

/// The causes, and what limits the verdict.
fn notes(report: &Report) -> String {
    let loose = |is_written| {
        report.globals.iter().filter(|it| it.is_written == is_written).count()
            + report.fields.iter().filter(|it| it.is_written == is_written).count()
    };
    let counts = [
        ((report.cases - report.compared) as usize, "cases not compared"),
        (2 * report.coverage.branches - report.coverage.directions, "one-way branches"),
        (loose(false), "unsupplied reads"),
        (loose(true), "uncompared writes"),
        (report.warnings.len(), "warnings"),
    ];
    let counts = counts
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!("{what}: {}", words::thousands(count as u64)));
    let causes = report
        .causes
        .iter()
        .map(|it| it.kind.to_owned())
        .chain((report.unexplained > 0 && report.settings.finds_causes).then(|| "unexplained".into()));
    causes.chain(report.settings.tolerances()).chain(counts).collect::<Vec<_>>().join(", ")
}

impl ToJson for Results {
    fn to_json(&self) -> Json {
        let one = |Checked { check, result, time }: &Checked| {
            let mut json = result.as_ref().map_or_else(
                |error| json!({ "verdict": "error", "error": error.to_json() }),
                if self.are_recorded { super::record::recorded } else { Report::to_json },
            );
            (json["name"], json["binary"], json["seconds"]) =
                (json!(check.name), json!(check.binary), json!(time.as_secs_f64()));
            json
        };
        json!({ "passed": self.passed(), "failed": self.all.len() - self.passed(), "checks": self.all.iter().map(one).collect::<Vec<_>>() })
    }
}
