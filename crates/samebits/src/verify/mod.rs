//! Checking a port against the original.
//!
//! A case is two flat records, whose [`Shape`] names every input and output. Cases go in batches: each
//! thread generates one, runs it through the original, hands it to the [`Port`], and compares.

mod arguments;
mod batch;
mod bench;
mod budget;
mod cases;
mod causes;
mod compare;
mod containers;
mod error;
pub mod findings;
mod form;
mod generated_test;
mod guide;
mod html;
mod job;
mod json;
mod lengths;
mod listing;
mod loose;
mod order;
mod part;
mod port;
mod profile;
mod reach;
mod recording;
mod report;
mod reporting;
mod sample;
mod settings;
mod shape;
mod shrink;
mod study;
mod tally;
mod translation;
pub mod words;

pub(crate) use arguments::blank;
pub use causes::Explanation;
pub use error::VerifyError;
pub use html::page;
pub use listing::{Line, Listing};
pub use loose::LooseField;
pub use order::Divergence;
pub use part::{Part, PartError};
pub use port::{BinaryPort, Connection, Mishap, NativePort, Notes, Original, Port, ProgramPort, serve_port};
pub use profile::{Band, Profile};
pub use reach::{Coverage, OneWay};
pub(crate) use recording::Label;
pub use recording::{Provenance, Recording, RecordingError, Replay};
pub use report::{Difference, Example, Input, Report, Skip, Skipped, Trial, Verdict};
pub use settings::Settings;
pub use shape::{Record, Shape, Variable};

use batch::Checker;
use budget::Pace;
use job::Job;
use study::Study;
use tally::Tally;

use crate::{Error, Function};

/// Says what is wrong with the values that a range gives a scalar.
pub(crate) fn check_range(text: &str, leaf: &abi::Leaf, scope: &abi::Declarations) -> Result<(), String> {
    cases::Domain::parse(text, leaf, scope).map(drop)
}

impl Function {
    /// Checks `port` against this function. `progress` is told the cases so far, and their total.
    pub fn verify(
        &self,
        port: &dyn Port,
        settings: &Settings,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Report, Error> {
        self.report(port, settings, |job, checker, original| match settings.state {
            Some(_) => Part::run(job, checker, port, original, progress).map(Part::into_tally),
            None => job.run(checker, port, original, Tally::default(), progress, &mut |_| Ok(())),
        })
    }

    /// Runs the cases of the settings' shard, and leaves the study of what they show to [`merge`](Self::merge).
    pub fn verify_part(
        &self,
        port: &dyn Port,
        settings: &Settings,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Part, Error> {
        self.check(port, settings, |job, checker, original, _| {
            Part::run(job, checker, port, original, progress)
        })
    }

    /// The report of a single run, from a finished part for each of its shards, in any order.
    pub fn merge(&self, port: &dyn Port, settings: &Settings, parts: &[Part]) -> Result<Report, Error> {
        let settings = Settings { shard: (1, 1), ..settings.clone() };
        self.report(port, &settings, |job, _, original| Part::merge(job, port, original, parts))
    }

    /// The number of cases that all the shards of a run have.
    pub fn count_cases(&self, settings: &Settings) -> Result<u64, Error> {
        Ok(Job::new(self, settings)?.cases.count)
    }

    /// Studies the tally that `gather` gives.
    fn report(
        &self,
        port: &dyn Port,
        settings: &Settings,
        gather: impl FnOnce(&Job, &mut Checker, &Original) -> Result<Tally, Error>,
    ) -> Result<Report, Error> {
        self.check(port, settings, |job, checker, original, pace| {
            let mut tally = gather(job, checker, original)?;
            let study = Study::new(job, checker, &mut tally, pace)?;
            Ok(Report::new(job, &mut checker.runner, &tally, study))
        })
    }

    /// Settles the cases and the budget, which are the same for every shard, and hands them to `work`.
    fn check<T>(
        &self,
        port: &dyn Port,
        settings: &Settings,
        work: impl FnOnce(&Job, &mut Checker, &Original, Pace) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut job = Job::new(self, settings)?;
        job.share()?;
        let mut runner = job.call.runner()?;
        let pace = budget::measure(&job, &mut runner);
        if settings.guided && job.cases.is_random() && !self.binary.state().has_closures {
            let finds = guide::search(&job, pace.budget)?;
            job.cases.guide(finds);
        }
        let original = job.original(pace);
        let mut checker = Checker::new(&job, runner, port, &original)?;
        let found = work(&job, &mut checker, &original, pace);
        Error::unless_interrupted(job.start).and(found)
    }
}
