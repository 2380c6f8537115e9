//! What the commands `info`, `classes`, `explain`, `trace` and `port` answer, for what Python has loaded.

use std::ops::ControlFlow;
use std::path::Path;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use samebits::explain::Explanation;
use samebits::trace::Trace;
use samebits::verify::Settings;
use samebits::{Binary, Hierarchy, Info, Part, ToJson};

use crate::errors::{aside, settle};
use crate::function::Function;

type Answer<'py> = PyResult<Bound<'py, PyAny>>;

fn answer(py: Python, json: impl ToString, words: String) -> Answer {
    py.import("samebits.results")?.call_method1("Answer", (json.to_string(), words))
}

fn part(binary: &Binary) -> Part<'_> {
    Part { module: binary.options().module.as_deref(), arch: binary.options().arch.as_deref() }
}

pub fn info<'py>(py: Python<'py>, binary: &Binary, pattern: Option<&str>) -> Answer<'py> {
    let read =
        || Info::read_part(binary.path(), part(binary), pattern.unwrap_or_default(), &binary.options().names);
    let info = settle(py, py.detach(read))?;
    answer(py, info.to_json(), cli::words::info(&info, pattern))
}

pub fn classes<'py>(py: Python<'py>, binary: &Binary, pattern: Option<&str>) -> Answer<'py> {
    let read = || {
        Hierarchy::read_part(
            binary.path(),
            part(binary),
            pattern.unwrap_or_default(),
            &binary.options().names,
        )
    };
    let found = settle(py, py.detach(read))?;
    answer(py, found.to_json(), cli::words::classes(&found, pattern))
}

pub fn explain<'py>(py: Python<'py>, binary: &Binary, function: &str) -> Answer<'py> {
    let explanation = settle(py, py.detach(|| Explanation::read(binary.path(), function, binary.options())))?;
    answer(py, explanation.to_json(), cli::words::explanation(&explanation, false))
}

/// A guest that fails is no exception here, since the steps up to there are what is wanted.
pub fn trace<'py>(py: Python<'py>, function: &Function, trace: &Trace, limit: usize) -> Answer<'py> {
    let (mut steps, mut words) = (Vec::new(), String::new());
    let traced = aside(py, &[&function.hooks], || {
        trace.run(|step| {
            if steps.len() == limit {
                return ControlFlow::Break(());
            }
            steps.push(step.to_json());
            words += &(cli::words::step(step, trace.view.floats) + "\n");
            ControlFlow::Continue(())
        })
    })?;
    let mut json = traced.to_json();
    json["steps"] = steps.into();
    let ending = match &traced.outcome {
        Some(Err(error)) => format!("error: {error}\n"),
        _ => cli::words::ending(&traced),
    };
    answer(py, json, format!("{words}\n{ending}"))
}

pub fn compare<'py>(py: Python<'py>, functions: [&Function; 2], traces: [&Trace; 2]) -> Answer<'py> {
    let comparison = aside(py, &functions.map(|it| &it.hooks), || traces[0].compare(traces[1]))?;
    answer(py, comparison.to_json(), cli::words::difference(&comparison))
}

pub fn port<'py>(
    py: Python<'py>,
    function: &Function,
    out: &Path,
    given: Option<&Bound<PyDict>>,
) -> Answer<'py> {
    let defaults = Settings { finds_causes: false, ..function.settings.clone() };
    let (mut settings, worker) = (crate::verify::settings(&defaults, given)?.0, crate::verify::worker(py)?);
    settings.jobs = function.hooks.threads(py, settings.jobs);
    let ported = aside(py, &[&function.hooks], || function.inner.port(out, &settings, &worker, &|_, _| ()))?;
    py.import("samebits.results")?
        .call_method1("Ported", (ported.to_json().to_string(), cli::words::ported(&ported)))
}
