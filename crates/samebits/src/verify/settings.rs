//! What the user asks of a run.

use std::path::{Path, PathBuf};

use crate::text::{count, number, path, switch};

/// Which cases to run, and what counts as the same.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many. Without a number, [`CASES`](Self::CASES), or every input if there are no more than that.
    pub cases: Option<u64>,
    /// The same seed gives the same cases and the same findings.
    pub seed: u64,
    /// Runs every input.
    pub exhaustive: bool,
    /// Runs only the case with these initialisers.
    pub arguments: Option<Vec<String>>,
    /// A file of CSV or JSON Lines whose cases run first. Generated ones follow only if `cases` has a number.
    pub cases_from: Option<PathBuf>,
    /// The name of an input, or of a structure or array of them, with its values: `LOW..HIGH`, `A,B,C`, one
    /// value, or `finite`. A later entry overrides an earlier one.
    pub ranges: Vec<(String, String)>,
    /// The name of a pointer, with its number of elements: `8`, an input such as `n`, or a product of those.
    pub lengths: Vec<(String, String)>,
    /// Generates no infinity or NaN, unless a range asks for it.
    pub finite: bool,
    /// Looks for the inputs that take the original's rare branches.
    pub guided: bool,
    /// Runs only part K of N, counted from 1.
    pub shard: (u64, u64),
    /// A file in which the run keeps its [`Part`](super::Part) up to date, and from which it resumes.
    pub state: Option<PathBuf>,
    /// The number of threads. Without one, as many as there are cores.
    pub jobs: Option<usize>,
    /// The most instructions in a case. Without a number, it is scaled to what the first cases take.
    pub budget: Option<u64>,
    /// Takes any NaN for any other.
    pub any_nan: bool,
    /// Takes two floats for the same if they are at most this many units of the last place apart.
    pub ulps: Option<u64>,
    /// The name of an output, or of a structure or array of them, with the bits of each that are compared.
    pub masks: Vec<(String, u128)>,
    /// Looks for the causes of mismatches.
    pub finds_causes: bool,
}

impl Settings {
    /// The default number of cases.
    pub const CASES: u64 = 1_000_000;

    /// Sets what a project's key does, or adds to it. `name` is the input or output of a `range`, a `length`
    /// or a `mask`. Paths start from `folder`.
    pub fn set(&mut self, key: &str, name: &str, text: &str, folder: &Path) -> Result<(), &'static str> {
        match key {
            "cases" => self.cases = Some(count(text)?),
            "seed" => self.seed = number(text)?,
            "exhaustive" => self.exhaustive = switch(text)?,
            "finite" => self.finite = switch(text)?,
            "unguided" => self.guided = !switch(text)?,
            "budget" => self.budget = Some(count(text)?),
            "cases-from" => self.cases_from = Some(path(folder, text)?),
            "range" => self.ranges.push((name.into(), text.into())),
            "length" => self.lengths.push((name.into(), text.into())),
            "any-nan" => self.any_nan = switch(text)?,
            "ulps" => self.ulps = Some(number(text)?),
            "ignore" => self.masks.push((text.into(), 0)),
            "mask" => self.masks.push((name.into(), number(text)?)),
            _ => return Err("there is no such setting"),
        }
        Ok(())
    }

    /// The threads for so many batches.
    pub(crate) fn threads(&self, batches: u64) -> usize {
        crate::call::threads(self.jobs, batches)
    }

    /// What the settings let pass that is not the same bits, in words.
    pub fn tolerances(&self) -> Vec<String> {
        let mask = |(name, mask): &(String, u128)| match mask {
            0 => format!("`{}` was not compared", name.escape_debug()),
            _ => format!("of `{}`, only the bits {mask:#x} were compared", name.escape_debug()),
        };
        let ulps = |ulps| {
            format!(
                "floats up to {ulps} ULP{} apart were taken for the same",
                if ulps == 1 { "" } else { "s" }
            )
        };
        let nans = self.any_nan.then(|| "any NaN was taken for any other".into());
        nans.into_iter().chain(self.ulps.map(ulps)).chain(self.masks.iter().map(mask)).collect()
    }
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            cases: None,
            seed: 0,
            exhaustive: false,
            arguments: None,
            cases_from: None,
            ranges: Vec::new(),
            lengths: Vec::new(),
            finite: false,
            guided: true,
            shard: (1, 1),
            state: None,
            jobs: None,
            budget: None,
            any_nan: false,
            ulps: None,
            masks: Vec::new(),
            finds_causes: true,
        }
    }
}
