//! Checking a port: a Python function, another guest's function, or a shared library.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyTuple};
use samebits::verify::{
    BinaryPort, NativePort, Part, Port, ProgramPort, Recording, Replay, Report, Settings, page,
};
use samebits::{ToJson, text};

use crate::binary::texts;
use crate::callable::Callable;
use crate::errors::settle;
use crate::function::Function;

/// The words that start the `samebits` command.
pub fn program(py: Python) -> PyResult<Vec<OsString>> {
    py.import("samebits.commands")?.getattr("PROGRAM")?.extract()
}

/// The settings that keyword arguments give, and the port's name if they give one.
pub fn settings(defaults: &Settings, given: Option<&Bound<PyDict>>) -> PyResult<(Settings, Option<String>)> {
    let (mut settings, mut symbol) = (defaults.clone(), None);
    for (key, value) in given.into_iter().flatten() {
        let name = key.extract::<String>()?.replace('_', "-");
        let entries = match value.cast::<PyMapping>() {
            Ok(table) => table
                .items()?
                .iter()
                .map(|it| it.extract::<(String, Bound<PyAny>)>())
                .collect::<PyResult<_>>()?,
            Err(_) => vec![(String::new(), value)],
        };
        for (part, value) in entries {
            let mut texts = texts(&value, false)?;
            if name == "range" {
                texts = vec![texts.join(if value.is_instance_of::<PyTuple>() && texts.len() == 2 {
                    ".."
                } else {
                    ","
                })];
            }
            for text in texts {
                let set = match &*name {
                    "symbol" => {
                        symbol = Some(text);
                        Ok(())
                    }
                    "jobs" => text::count(&text).map(|it| settings.jobs = Some(it as usize)),
                    "state" => text::path(Path::new(""), &text).map(|it| settings.state = Some(it)),
                    "causes" => text::switch(&text).map(|it| settings.finds_causes = it),
                    _ => settings.set(&name, &part, &text, Path::new("")),
                };
                set.map_err(|why| PyValueError::new_err(format!("`{key}`: {why}")))?;
            }
        }
    }
    Ok((settings, symbol))
}

/// `name` is the function's in a library or a program.
fn open(port: &Bound<PyAny>, name: &str, jobs: &mut Option<usize>) -> PyResult<Box<dyn Port>> {
    let py = port.py();
    if let Ok(other) = port.cast::<Function>() {
        *jobs = other.get().hooks.threads(py, *jobs);
        Ok(Box::new(BinaryPort::new(other.get().inner.clone())))
    } else if port.is_callable() {
        // More threads would only wait for the interpreter.
        *jobs = Some(1);
        Ok(Box::new(Callable(port.clone().unbind())))
    } else if port.is_instance_of::<PyList>() {
        let command = texts(port, false)?;
        Ok(Box::new(ProgramPort { command, symbol: name.into(), folder: None, patience: None }))
    } else {
        let why = "`port` must be a function, the path of a shared library, or a list of a program's words";
        let path: PathBuf = port.extract().map_err(|_| PyTypeError::new_err(why))?;
        Ok(Box::new(settle(py, NativePort::open(path, name, worker(py)?))?))
    }
}

pub fn worker(py: Python) -> PyResult<Vec<OsString>> {
    Ok([program(py)?, vec![cli::WORKER.into()]].concat())
}

/// With no port, a check has that of its project.
fn prepare(
    function: &Function,
    port: &Bound<PyAny>,
    given: Option<&Bound<PyDict>>,
) -> PyResult<(Box<dyn Port>, Settings)> {
    let (py, (mut settings, symbol)) = (port.py(), settings(&function.settings, given)?);
    let name = symbol.as_deref().unwrap_or(function.inner.plain_name());
    let port = match &function.check {
        Some((project, check)) if port.is_none() => {
            settle(py, project.get().inner.port(check, None, worker(py)?))?
        }
        _ => open(port, name, &mut settings.jobs)?,
    };
    settings.jobs = function.hooks.threads(py, settings.jobs);
    Ok((port, settings))
}

pub fn report<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyAny>> {
    let forms = (report.to_json().to_string(), report.to_string(), page(&report.function, [report]));
    py.import("samebits.results")?.call_method1("Report", forms)
}

/// With `parts`, the cases have been run already.
pub fn verify<'py>(
    function: &Function,
    port: &Bound<'py, PyAny>,
    given: Option<&Bound<PyDict>>,
    parts: Option<&[Vec<u8>]>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, check) = (port.py(), function.check.as_ref().filter(|_| port.is_none()));
    let (port, settings) = prepare(function, port, given)?;
    let (port, inner) = (&*port, &function.inner);
    let whole = || match parts {
        Some(parts) => inner.merge(
            port,
            &settings,
            &parts.iter().map(|it| Part::from_bytes(it)).collect::<Result<Vec<_>, _>>()?,
        ),
        None => inner.verify(port, &settings, &|_, _| ()),
    };
    let found = py.detach(|| match check {
        Some((project, check)) => project.get().inner.with_kept(check, inner, port, &settings, whole),
        None => whole(),
    });
    report(py, &settle(py, found)?)
}

pub fn verify_part(
    function: &Function,
    port: &Bound<PyAny>,
    shard: (u64, u64),
    given: Option<&Bound<PyDict>>,
) -> PyResult<Vec<u8>> {
    let (py, (port, settings)) = (port.py(), prepare(function, port, given)?);
    let port = &*port;
    let part = py.detach(|| function.inner.verify_part(port, &Settings { shard, ..settings }, &|_, _| ()));
    Ok(settle(py, part)?.to_bytes())
}

#[pyfunction]
#[pyo3(signature = (path, port, **given))]
pub fn replay<'py>(
    path: PathBuf,
    port: &Bound<'py, PyAny>,
    given: Option<&Bound<PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = port.py();
    for key in given.iter().flat_map(|it| it.keys()) {
        if !["symbol", "jobs", "any_nan", "ulps", "ignore", "mask"].contains(&&*key.to_string()) {
            return Err(PyTypeError::new_err(format!("`{key}` has no effect on a recording")));
        }
    }
    let (Settings { mut jobs, any_nan, ulps, masks, .. }, symbol) = settings(&Settings::default(), given)?;
    let recording = settle(py, py.detach(|| Recording::open(path)))?;
    let port = open(port, symbol.as_deref().unwrap_or(recording.symbol()), &mut jobs)?;
    let (port, replay) = (&*port, Replay { case: None, jobs, any_nan, ulps, masks });
    report(py, &settle(py, py.detach(|| recording.replay(port, &replay, &|_, _| ())))?)
}

pub fn record<'py>(
    py: Python<'py>,
    function: &Function,
    path: &Path,
    given: Option<&Bound<PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut settings = settings(&function.settings, given)?.0;
    settings.jobs = function.hooks.threads(py, settings.jobs);
    report(py, &settle(py, py.detach(|| function.inner.record(path, &settings, &|_, _| ())))?)
}
