//! Writing a recording.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use super::file::{VERSION, Writer};
use super::header::{Bindings, End, Header, Provenance, Skipped, Source, Summary, Tolerances, mode_words};
use super::turns::in_turns;
use super::{Recording, refusal};
use crate::verify::batch::Checker;
use crate::verify::form::Form;
use crate::verify::job::Job;
use crate::verify::study::Study;
use crate::verify::tally::{Case, Tally};
use crate::verify::{Connection, Mishap, Original, Port, Report, Settings, Verdict, VerifyError};
use crate::{Error, Function};

/// The fewest cases that a check with ticks has by default.
const LONG_CASES: u64 = 100;

/// What a project calls a recording.
pub(crate) struct Label<'a> {
    pub symbol: &'a str,
    /// The digest of its check.
    pub check: Option<String>,
    /// Those of the files that it names.
    pub files: BTreeMap<String, String>,
}

/// Stands where a run has its port.
struct Nobody;

impl Port for Nobody {
    fn connect(&self, _: &Original) -> Result<Box<dyn Connection + '_>, Error> {
        Ok(Box::new(Nobody))
    }
}

impl Connection for Nobody {
    fn run(&mut self, _: &[u8], _: &mut [u8]) -> Result<Option<(usize, Mishap)>, Error> {
        Ok(None)
    }
}

impl Function {
    /// Writes the cases that [`verify`](Self::verify) would run to `path`, with their results, for
    /// [`Recording::replay`]. Unless the settings give a number, there are [`Recording::CASES`].
    ///
    /// The report is that of a port which always agrees. If it has compared nothing, no file is written.
    pub fn record(
        &self,
        path: impl AsRef<Path>,
        settings: &Settings,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Report, Error> {
        let label = Label { symbol: self.plain_name(), check: None, files: BTreeMap::new() };
        self.record_as(path.as_ref(), label, settings, progress)
    }

    pub(crate) fn record_as(
        &self,
        path: &Path,
        label: Label,
        settings: &Settings,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Report, Error> {
        let unwritten = |cause: std::io::Error| refusal(path, cause.into());
        let mut file = Writer::create(path).map_err(unwritten)?;
        let mut settings = settings.clone();
        if settings.cases.is_none() && settings.cases_from.is_none() && !settings.exhaustive {
            let ticks = self.binding.as_ref().map_or(1, |it| it.ticks as u64);
            let usual = (Recording::CASES / ticks).max(LONG_CASES);
            settings.cases = (self.count_cases(&settings)? > usual).then_some(usual);
        }
        self.check(&Nobody, &settings, |job, checker, original, pace| {
            let forms = (Form::of_inputs(&job.shape), Form::of_outputs(&job.shape, original.has_calls));
            file.write_json(&header(job, original, label, &forms)?).map_err(unwritten)?;
            let (share, length) = (job.share()?, original.batch as u64);
            let (mut tally, mut failure) = (Tally::default(), Ok(()));
            let translations = checker.runner.translations();
            let hire = || Checker::new(job, job.call.runner_with(&translations)?, &Nobody, original);
            in_turns(
                (&mut hire()?, settings.threads((share.end - share.start).div_ceil(length))),
                || hire().ok(),
                share.clone().step_by(original.batch).map(|start| start..share.end.min(start + length)),
                |checker, cases| lines(checker, cases, &forms),
                |batch| {
                    failure = Error::unless_interrupted(job.start).and(batch).and_then(|(more, lines)| {
                        tally.add(more);
                        file.write(&lines).map_err(unwritten)
                    });
                    progress(tally.cases, share.end - share.start);
                    failure.is_ok()
                },
            );
            failure?;
            let study = Study::new(job, checker, &mut tally, pace)?;
            let mut report = Report::new(job, &mut checker.runner, &tally, study);
            let others = std::mem::take(&mut report.trials).into_iter().filter(|it| it.changes_results);
            report.warnings.extend(others.map(|it| {
                format!(
                    "games also run at --fpu {}, where the original gives other results",
                    it.mode.words()[0].bits
                )
            }));
            Error::unless_interrupted(job.start)?;
            if report.verdict != Verdict::NothingCompared {
                let end = End { summary: summary(&report, &tally, &forms.0) };
                file.write_json(&end).and_then(|()| file.finish()).map_err(unwritten)?;
            }
            Ok(report)
        })
    }
}

fn header(
    job: &Job,
    original: &Original,
    label: Label,
    (inputs, outputs): &(Form, Form),
) -> Result<Header, Error> {
    let (binary, settings) = (&job.face.binary, job.settings);
    let masks = settings.masks.iter().map(|(name, bits)| (name.clone(), format!("{bits:#x}"))).collect();
    let header = Header {
        samebits: "recording".into(),
        version: VERSION,
        function: original.prototype.name.clone(),
        symbol: label.symbol.into(),
        binary: Provenance {
            name: binary.path().file_name().unwrap_or_default().to_string_lossy().into(),
            sha256: crate::files::sha256(binary.path())?,
        },
        check: label.check,
        files: label.files,
        float_mode: mode_words(binary.float_mode().0),
        tolerances: Tolerances { any_nan: settings.any_nan, ulps: settings.ulps, masks },
        seed: settings.seed,
        shard: settings.shard,
        ranges: job.ranges(),
        finite: settings.finite,
        budget: original.budget,
        inputs: inputs.describe(),
        outputs: outputs.describe(),
        bindings: job
            .binding()
            .map(|it| Bindings { stubs: it.compared_stubs(), tick_bytes: it.tick_bytes() }),
        source: Source::new(original.prototype, &job.counts),
    };
    // What could not be replayed is refused now, while the binary is at hand.
    let why = header.types().err().map(|why| format!("it cannot be recorded, since {why}"));
    why.map_or(Ok(header), |why| Err(VerifyError::Type { name: original.prototype.name.clone(), why }.into()))
}

/// Runs a batch through the original, and writes the cases that it finishes.
fn lines(
    checker: &mut Checker,
    cases: Range<u64>,
    (inputs, outputs): &(Form, Form),
) -> Result<(Tally, Vec<u8>), Error> {
    let (mut tally, mut text) = (checker.run_alone(cases)?, Vec::new());
    tally.note_code(&checker.runner.machine);
    for (index, input, output) in checker.bench.cases() {
        _ = write!(text, "{{\"case\":{index},\"in\":");
        inputs.write(input, &mut text);
        text.extend_from_slice(b",\"out\":");
        outputs.write(output, &mut text);
        text.extend_from_slice(b"}\n");
    }
    Ok((tally, text))
}

fn summary(report: &Report, tally: &Tally, inputs: &Form) -> Summary {
    let example = |case: &Case| {
        let mut text = Vec::new();
        inputs.write(&case.input, &mut text);
        (case.index, serde_json::from_slice(&text).expect("a form writes JSON"))
    };
    let skipped = tally.skips().into_iter().filter(|it| it.1.count > 0).map(|(reason, group)| Skipped {
        reason,
        count: group.count,
        examples: group.first.iter().map(example).collect(),
    });
    let loose = (report.globals.len() + report.fields.len() > 0).then(|| {
        "the original reads what nothing had set, or writes what nothing compares; `record` lists it".into()
    });
    Summary {
        exhaustive: report.exhaustive,
        astray: report.verdict == Verdict::Astray,
        skipped: skipped.collect(),
        branches: report.coverage.branches,
        directions: report.coverage.directions,
        mode_left: report.mode_left.map(mode_words),
        relied_on: report.reliances.clone(),
        warnings: report.warnings.iter().cloned().chain(loose).collect(),
    }
}
