//! A check's bindings, from the keywords that a project's file has as keys.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use samebits::{Bindings, DrawnStub, Entry};

use crate::binary::texts;

fn members<'py>(key: &str, table: &Bound<'py, PyAny>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    let refuse = || PyTypeError::new_err(format!("`{key}` must be a dict with names for keys"));
    let table = table.cast::<PyDict>().map_err(|_| refuse())?;
    let given = table.iter().filter(|(_, value)| !value.is_none());
    given.map(|(name, value)| Ok((name.extract().map_err(|_| refuse())?, value))).collect()
}

fn entry(name: &str, value: &Bound<PyAny>) -> PyResult<Entry> {
    Ok(Entry { name: name.into(), text: value.str()?.to_string(), line: None })
}

fn table(key: &str, value: &Bound<PyAny>) -> PyResult<Vec<Entry>> {
    members(key, value)?.iter().map(|(name, value)| entry(name, value)).collect()
}

fn list(key: &str, value: &Bound<PyAny>) -> PyResult<Vec<Entry>> {
    Ok(texts(value, true)?.into_iter().map(|text| Entry { name: key.into(), text, line: None }).collect())
}

fn count(key: &str, value: &Bound<PyAny>) -> PyResult<Option<usize>> {
    value.extract().map_err(|_| PyTypeError::new_err(format!("`{key}` must be a count, and not {value:?}")))
}

fn stub((name, value): (String, Bound<PyAny>)) -> PyResult<DrawnStub> {
    if !value.is_instance_of::<PyDict>() {
        return Ok(DrawnStub { function: entry(&name, &value)?, ..DrawnStub::default() });
    }
    let function = Entry { name: name.clone(), text: name.clone(), line: None };
    let mut stub = DrawnStub { function, ..DrawnStub::default() };
    for (key, value) in &members(&name, &value)? {
        match &**key {
            "function" => stub.function = entry(&name, value)?,
            "slot" => stub.slot = Some(entry(key, value)?),
            "returns" => stub.returns = Some(entry(key, value)?),
            "writes" => stub.writes = table(key, value)?,
            "reads" => stub.reads = list(key, value)?,
            "ignore" => stub.ignore = list(key, value)?,
            "most" => stub.calls = count(key, value)?,
            "compare" => stub.is_unordered = !value.is_truthy()?,
            _ => return Err(PyTypeError::new_err(format!("the stub `{name}` has no key `{key}`"))),
        }
    }
    Ok(stub)
}

pub fn read(name: &str, given: Option<&Bound<PyDict>>) -> PyResult<Bindings> {
    let mut bindings = Bindings { name: name.into(), ..Bindings::default() };
    for (key, value) in given.map(|it| members("bind", it)).transpose()?.iter().flatten() {
        match &**key {
            "inputs" => bindings.inputs = table(key, value)?,
            "outputs" => bindings.outputs = table(key, value)?,
            "each_tick" => bindings.each_tick = table(key, value)?,
            "arguments" => bindings.arguments = table(key, value)?,
            "calls" => {
                bindings.stubs = members(key, value)?.into_iter().map(stub).collect::<PyResult<_>>()?
            }
            "ticks" => bindings.ticks = count(key, value)?,
            "reaches" => bindings.reaches = list(key, value)?,
            "avoids" => bindings.avoids = list(key, value)?,
            _ => return Err(PyTypeError::new_err(format!("bind() has no keyword `{key}`"))),
        }
    }
    Ok(bindings)
}
