//! The options that choose cases, and those that say what counts as the same.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use samebits::text::{count, number};
use samebits::verify::Settings;

const CASES: &str = "Cases";
const TOLERANCES: &str = "Tolerances";

#[derive(Args, Default)]
pub struct Tolerances {
    /// Take any NaN for any other, as a port with plain operators needs
    #[arg(long, help_heading = TOLERANCES)]
    pub any_nan: bool,
    /// Take floats for the same that are at most N units of the last place apart
    #[arg(long, value_name = "N", help_heading = TOLERANCES)]
    pub ulps: Option<u64>,
    /// Do not compare an output, or any of a structure: v.cache
    #[arg(long, value_name = "NAME", help_heading = TOLERANCES)]
    ignore: Vec<String>,
    /// Compare only these bits of an output: return=0xff
    #[arg(long, value_name = "NAME=BITS", value_parser = mask, help_heading = TOLERANCES)]
    mask: Vec<(String, u128)>,
}

#[derive(Args)]
pub struct Choice {
    /// How many [default: 1e6, and 1e4 for record; or every input if there are fewer]
    #[arg(long, value_name = "N", value_parser = count, help_heading = CASES)]
    cases: Option<u64>,
    /// The same seed gives the same cases and findings
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = CASES)]
    seed: u64,
    /// Run every input
    #[arg(long, conflicts_with = "cases", help_heading = CASES)]
    exhaustive: bool,
    /// Run your own cases, from CSV or JSON Lines; with --cases, that many generated ones follow
    #[arg(long, value_name = "FILE", conflicts_with = "exhaustive", help_heading = CASES)]
    cases_from: Option<PathBuf>,
    /// Limit an input, or all of a structure: x=0..1, v.mode=1,2,4, n=3 or y=finite
    #[arg(long, value_name = "NAME=VALUES", value_parser = range, help_heading = CASES)]
    range: Vec<(String, String)>,
    /// The elements behind a pointer: v=8, or v=n or v=3*n, where n is 0..16 unless it has a range
    #[arg(long, value_name = "NAME=LENGTH", value_parser = length, help_heading = CASES)]
    length: Vec<(String, String)>,
    /// Do not look for the inputs that take the original's rare branches
    #[arg(long, help_heading = CASES)]
    unguided: bool,
    /// Generate no infinity or NaN
    #[arg(long, help_heading = CASES)]
    finite: bool,
}

impl Tolerances {
    pub fn masks(&self) -> Vec<(String, u128)> {
        self.ignore.iter().map(|name| (name.clone(), 0)).chain(self.mask.clone()).collect()
    }
}

impl Choice {
    pub fn settings(&self, tolerances: &Tolerances) -> Settings {
        Settings {
            cases: self.cases,
            seed: self.seed,
            exhaustive: self.exhaustive,
            cases_from: self.cases_from.clone(),
            ranges: self.range.clone(),
            lengths: self.length.clone(),
            finite: self.finite,
            guided: !self.unguided,
            any_nan: tolerances.any_nan,
            ulps: tolerances.ulps,
            masks: tolerances.masks(),
            ..Settings::default()
        }
    }
}

fn range(text: &str) -> Result<(String, String), &'static str> {
    let (name, values) = text
        .split_once('=')
        .filter(|(name, _)| !name.contains(".."))
        .ok_or("give a name and its values, such as x=0..1")?;
    Ok((name.into(), values.into()))
}

fn length(text: &str) -> Result<(String, String), &'static str> {
    range(text).map_err(|_| "give a pointer and its length, such as v=8 or v=n")
}

fn mask(text: &str) -> Result<(String, u128), &'static str> {
    let parsed = text.split_once('=').and_then(|(name, bits)| Some((name.into(), number(bits).ok()?)));
    parsed.ok_or("give an output and the bits to compare, such as return=0xff")
}

pub fn shard(text: &str) -> Result<(u64, u64), &'static str> {
    let parts = text
        .split_once('/')
        .and_then(|(index, of)| Some((index.trim().parse().ok()?, of.trim().parse().ok()?)));
    parts.filter(|&(index, of)| (1..=of).contains(&index)).ok_or("give K/N with K from 1 to N, such as 2/8")
}

pub fn jobs() -> RangedU64ValueParser<usize> {
    (1..=4096).into()
}
