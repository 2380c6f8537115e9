//! What a run found.

use super::port::Mishap;
use super::{Coverage, Explanation, Profile, Provenance};
use crate::{Binary, Error, FloatMode, ModeOrigin, Reliance, Touched, Typed};

/// What a run comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Some cases were compared, and none differed.
    Match,
    /// The port differs, crashed or did not end on some case.
    Mismatch,
    /// None differed, but the original missed an address that the check names, or reached a forbidden one.
    Astray,
    /// The original gave nothing to compare on any case.
    NothingCompared,
}

/// The inputs of one case.
#[derive(Clone, Debug)]
pub struct Input {
    /// The case's index in the run.
    pub case: u64,
    /// Its line in the file of cases or the recording, if it is from there.
    pub line: Option<usize>,
    /// Each argument, or what it points to, with its name.
    pub values: Vec<(String, Typed)>,
    /// The arguments as initialisers, which repeat the case.
    pub arguments: Vec<String>,
    /// The name and the initialiser of each scalar that was chosen, as a file of cases has them.
    pub scalars: Vec<(String, String)>,
}

/// One scalar that differs.
#[derive(Clone, Debug)]
pub struct Difference {
    /// How C reaches it: `return`, `v.x`.
    pub path: String,
    /// What the original gave.
    pub original: Typed,
    /// What the port gave.
    pub port: Typed,
    /// The distance between two floats that are not NaNs, in units of the last place.
    pub ulps: Option<u128>,
    /// For pointers, where the original's leads and where the port's does.
    pub places: Option<[String; 2]>,
}

/// A case on which the port differs.
#[derive(Clone, Debug)]
pub struct Example {
    /// Its inputs.
    pub input: Input,
    /// The original's outputs, with their names.
    pub original: Vec<(String, Typed)>,
    /// The port's, or why it gave none.
    pub port: Result<Vec<(String, Typed)>, Mishap>,
    /// The first scalars that differ.
    pub differences: Vec<Difference>,
    /// Whether they differ only in the signs or payloads of NaNs.
    pub nan_only: bool,
    /// In a case of several ticks, the first whose outputs differ, counted from 0.
    pub tick: Option<usize>,
    /// The first call of a stub that differs.
    pub divergence: Option<super::Divergence>,
}

/// Why the original gave nothing to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Skip {
    /// It faulted, or reached an import or an instruction that is missing.
    Fault,
    /// It did not end within its budget.
    Endless,
    /// It left a string or a vector that is too long, or not valid.
    Contents,
    /// It returned a pointer to memory that is not among the arguments.
    Pointer,
}

/// The cases that were not compared for one reason. The port was not called on them.
#[derive(Debug)]
pub struct Skipped {
    /// The reason.
    pub reason: Skip,
    /// How many.
    pub count: u64,
    /// The first few.
    pub inputs: Vec<Input>,
    /// What stopped the first, if anything did.
    pub error: Option<Error>,
}

/// How the first cases go under one x87 control word.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// The mode with that word.
    pub mode: FloatMode,
    /// The cases that were compared.
    pub compared: u64,
    /// Those of them on which the port differs.
    pub mismatches: u64,
    /// Whether the original gives other results than in the run.
    pub changes_results: bool,
}

/// What a run found.
#[derive(Debug)]
pub struct Report {
    /// The function's name.
    pub function: String,
    /// The binary that holds it, unless a recording stood in for that.
    pub binary: Option<Binary>,
    /// The binary that such a recording was made from.
    pub recording: Option<Provenance>,
    /// What it comes to.
    pub verdict: Verdict,
    /// The cases that were run.
    pub cases: u64,
    /// The cases in the user's file, which are the first of the run.
    pub given: u64,
    /// The cases that were not skipped.
    pub compared: u64,
    /// Those of them on which the port differs, crashed or did not end.
    pub mismatches: u64,
    /// The mismatches in which only the sign or payload of a NaN differs.
    pub nan_only: u64,
    /// The mismatches in which the port crashed or did not end.
    pub mishaps: u64,
    /// The cases that differ only in ways that the settings accept.
    pub tolerated: u64,
    /// The first mismatches of each kind. Those of NaNs alone are last.
    pub examples: Vec<Example>,
    /// Why they differ, the cause of most first.
    pub causes: Vec<Explanation>,
    /// The mismatches for which no cause was found. Those in which the port gave no result are not counted.
    pub unexplained: u64,
    /// Where the mismatches lie.
    pub profile: Option<Profile>,
    /// How much of the original the cases reached.
    pub coverage: Coverage,
    /// The globals that it wrote, which nothing compares, and those that it read and nothing had set.
    pub globals: Vec<Touched>,
    /// The same for the fields of a check's objects.
    pub fields: Vec<super::LooseField>,
    /// The cases that were not compared.
    pub skipped: Vec<Skipped>,
    /// Whether the run, with its other shards, covers every input.
    pub exhaustive: bool,
    /// Whether it ended early, because the port kept crashing or did not end.
    pub cut_short: bool,
    /// The settings of the run.
    pub settings: super::Settings,
    /// The most instructions in a case.
    pub budget: u64,
    /// The float mode in which each case began.
    pub mode: FloatMode,
    /// Where that came from.
    pub mode_origin: ModeOrigin,
    /// Another float mode that some case left.
    pub mode_left: Option<FloatMode>,
    /// The first cases again under the x87 control words that games run with, unless the user chose one.
    pub trials: Vec<Trial>,
    /// What the original used that differs between processors.
    pub reliances: Vec<Reliance>,
    /// What limits the verdict.
    pub warnings: Vec<String>,
}

impl Report {
    /// The examples in runs: failures of the port, differences, and those of NaNs alone.
    pub(super) fn examples_by_kind(&self) -> impl Iterator<Item = &[Example]> {
        self.examples.chunk_by(|a, b| (a.port.is_ok(), a.nan_only) == (b.port.is_ok(), b.nan_only))
    }
}
