//! Runs that are spread over Dask. Each shard is this same command line with `--part`, on a worker.

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Args;
use samebits::verify::{Part, Port, Report, Settings, VerifyError};
use samebits::{Error, Function};

use crate::cases::shard;
use crate::commands::verify::LONG;
use crate::output::{self, Status};

/// What runs command lines on other machines. The Python package has one.
pub trait Scheduler: Send + Sync {
    /// How many shards suit the cluster at `address`.
    fn shards(&self, address: &str) -> Result<u64, String>;

    /// Runs each command line in the current folder, and gives `take` what it prints, in any order.
    fn run(
        &self,
        address: &str,
        lines: Vec<Vec<OsString>>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), String>;
}

#[derive(Args)]
pub struct Cluster {
    /// Spread the cases over a Dask cluster, such as tcp://scheduler:8786; this needs the Python package's command
    #[arg(long, value_name = "SCHEDULER", conflicts_with = "shard", help_heading = LONG)]
    dask: Option<String>,
    /// In how many shards [default: four for each of its threads]
    #[arg(long, value_name = "N", requires = "dask", value_parser = clap::value_parser!(u64).range(1..=100_000), help_heading = LONG)]
    dask_shards: Option<u64>,
    /// Which of the command's runs, and which shard of it
    #[arg(long, hide = true, value_parser = part, requires = "dask")]
    part: Option<(usize, (u64, u64))>,
}

impl Cluster {
    /// The run of which this process does one shard, if it is on a worker.
    pub fn own_run(&self) -> Option<usize> {
        self.part.map(|(run, _)| run)
    }

    /// Runs that shard, and prints its findings.
    pub fn serve(&self, function: &Function, port: &dyn Port, settings: Settings) -> Result<Status, Error> {
        // The worker holds this pipe open for as long as it lives.
        std::thread::spawn(|| {
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(Status::BadInput as i32);
        });
        let (shard, jobs) = (self.part.expect("this is a worker").1, settings.jobs.or(Some(1)));
        let part = function.verify_part(port, &Settings { shard, jobs, ..settings }, &|_, _| ())?;
        Ok(output::status_of_writing(
            io::stdout().write_all(&part.to_bytes()).and_then(|()| io::stdout().flush()),
        ))
    }

    /// [`Function::verify`], on the cluster if there is one. `run` is its position among the command's runs.
    pub fn verify(
        &self,
        run: usize,
        (function, port, settings): (&Function, &dyn Port, &Settings),
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Report, Error> {
        let Some(address) = &self.dask else { return function.verify(port, settings, progress) };
        let invocation = crate::invocation();
        let absent =
            "this build has no Python; use the samebits command of the Python package, with its `dask` extra";
        let scheduler = invocation.scheduler.as_ref().ok_or_else(|| Error::Cluster(absent.into()))?;
        port.identity()?.ok_or(VerifyError::Untied { what: "this kind of port" })?;
        let cases = function.count_cases(settings)?;
        let count = self.dask_shards.map_or_else(|| scheduler.shards(address), Ok).map_err(Error::Cluster)?;
        let (count, words) = (count.min(cases).max(1), &invocation.words[1..]);
        let (options, rest) = words.split_at(words.iter().position(|it| it == "--").unwrap_or(words.len()));
        let line = |shard| [options, &[format!("--part={run}:{shard}/{count}").into()], rest].concat();
        let mut parts = Vec::new();
        let mut take = |bytes: &[u8]| {
            parts.push(Part::from_bytes(bytes));
            progress(cases / count * parts.len() as u64, cases);
        };
        scheduler.run(address, (1..=count).map(line).collect(), &mut take).map_err(Error::Cluster)?;
        function.merge(port, settings, &parts.into_iter().collect::<Result<Vec<_>, _>>()?)
    }
}

fn part(text: &str) -> Result<(usize, (u64, u64)), &'static str> {
    let (run, rest) = text.split_once(':').unwrap_or_default();
    Ok((run.parse().map_err(|_| "give RUN:K/N")?, shard(rest)?))
}
