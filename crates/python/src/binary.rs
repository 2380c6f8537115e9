//! A loaded binary.

use std::path::{Path, PathBuf};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyTuple};
use samebits::{Options, VirtualSlot, text};

use crate::errors::settle;
use crate::function::Function;
use crate::hooks::Hooks;
use crate::session::Session;
use crate::study;

#[pyclass(frozen, module = "samebits")]
pub struct Binary {
    pub inner: samebits::Binary,
    pub hooks: Hooks,
    /// How another process makes it, unless it has a session's state.
    pub recipe: Option<Py<PyAny>>,
}

/// An option's values, as the command line writes them.
pub fn texts(value: &Bound<PyAny>, is_word: bool) -> PyResult<Vec<String>> {
    Ok(match value.extract::<u128>() {
        _ if value.is_none() => Vec::new(),
        _ if value.is_instance_of::<PyBool>() => vec![value.is_truthy()?.to_string()],
        Ok(word) if is_word => vec![format!("{word:#x}")],
        _ if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() => {
            value.try_iter()?.map(|it| texts(&it?, is_word)).collect::<PyResult<Vec<_>>>()?.concat()
        }
        _ => vec![value.str()?.to_string()],
    })
}

/// What `pickle` needs to call `function(*arguments, **options)`.
pub fn recipe<'py>(
    function: Bound<'py, PyAny>,
    arguments: impl IntoPyObject<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Py<PyAny>> {
    let py = function.py();
    let partial = py.import("functools")?.getattr("partial")?.call((function,), options)?;
    Ok((partial, arguments).into_pyobject(py)?.into_any().unbind())
}

pub fn reduce(py: Python, recipe: &Option<Py<PyAny>>) -> PyResult<Py<PyAny>> {
    let why = "what has a session's state cannot go to another process; set it up there, or declare it in a project";
    recipe.as_ref().map(|it| it.clone_ref(py)).ok_or_else(|| PyTypeError::new_err(why))
}

#[pyfunction]
#[pyo3(signature = (path, **options))]
pub fn load(py: Python, path: PathBuf, options: Option<&Bound<PyDict>>) -> PyResult<Binary> {
    let (mut chosen, mut raw, mut base) = (Options::default(), None, None);
    // It stays the same binary in another folder, or in another process.
    let (path, fixed) = (std::path::absolute(path)?, PyDict::new(py));
    for (key, value) in options.into_iter().flatten() {
        let name = key.extract::<String>()?.replace('_', "-");
        let mut texts = texts(&value, ["fpu", "mxcsr", "fpcr", "base"].contains(&&*name))?;
        for text in texts.iter_mut().filter(|_| Options::PATHS.contains(&&*name)) {
            *text = std::path::absolute(&text).map_or(text.clone(), |it| it.to_string_lossy().into());
        }
        fixed.set_item(&key, &texts)?;
        for text in texts {
            let set = match &*name {
                "budget" => text::count(&text).map(|it| chosen.budget = it).map_err(String::from),
                "raw" => text
                    .parse()
                    .map(|it| raw = Some(it))
                    .map_err(|why: samebits::abi::TargetError| why.to_string()),
                "base" => text::address(&text).map(|it| base = Some(it)).map_err(String::from),
                "globals" => text::switch(&text).map(|it| chosen.list_globals = it).map_err(String::from),
                "structs" => text.parse().map(|it| chosen.structures.push(it)).map_err(String::from),
                _ => chosen.set(&name, &text, Path::new("")),
            };
            set.map_err(|why| PyValueError::new_err(format!("`{key}`: {why}")))?;
        }
    }
    if raw.is_some() != base.is_some() {
        return Err(PyValueError::new_err("`raw` and `base` go together"));
    }
    chosen.raw = raw.zip(base);
    let recipe = recipe(py.import("samebits")?.getattr("load")?, (&path,), Some(&fixed))?;
    let inner = settle(py, py.detach(|| samebits::Binary::load(path, chosen)))?;
    let skipped = inner.declarations().skipped();
    let skipped = skipped.first().map(|it| format!("skipped {} declarations, first {it}", skipped.len()));
    for warning in inner.names().warnings.iter().map(|it| format!("names left out: {it}")).chain(skipped) {
        py.import("warnings")?.call_method1("warn", (warning,))?;
    }
    Ok(Binary { inner, hooks: Hooks::none(py), recipe: Some(recipe) })
}

#[pymethods]
impl Binary {
    #[pyo3(signature = (prototype, *, at = None, until = None, slot = None))]
    fn function(
        this: &Bound<Self>,
        prototype: &str,
        at: Option<u64>,
        until: Option<u64>,
        slot: Option<Bound<PyAny>>,
    ) -> PyResult<Function> {
        let (py, Binary { inner, hooks, recipe: own }) = (this.py(), this.get());
        let found = match (at.or(inner.options().raw.map(|(_, base)| base)), &slot) {
            (None, None) => inner.function(prototype),
            (Some(at), None) => inner.function_at(prototype, at),
            (None, Some(slot)) => {
                let why = "`slot` must be its number, or that and the offset of a base's vtable";
                let pair = slot.extract().or_else(|_: PyErr| slot.extract().map(|index| (index, 0)));
                let (index, offset) = pair.map_err(|_: PyErr| PyTypeError::new_err(why))?;
                inner.virtual_function(prototype, VirtualSlot { index, offset })
            }
            _ => return Err(PyValueError::new_err("give either `at` or `slot`")),
        };
        let found = found.and_then(|it| until.into_iter().try_fold(it, samebits::Function::until));
        let options = pyo3::types::IntoPyDict::into_py_dict([("at", at), ("until", until)], py)?;
        options.set_item("slot", slot)?;
        let recipe = own
            .as_ref()
            .map(|_| recipe(this.getattr("function")?, (prototype,), Some(&options)))
            .transpose()?;
        Ok(Function::new(settle(py, found)?, hooks.copy(py), recipe))
    }

    #[pyo3(signature = (pattern = None))]
    fn info<'py>(&self, py: Python<'py>, pattern: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
        study::info(py, &self.inner, pattern)
    }

    #[pyo3(signature = (pattern = None))]
    fn classes<'py>(&self, py: Python<'py>, pattern: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
        study::classes(py, &self.inner, pattern)
    }

    fn explain<'py>(&self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        study::explain(function.py(), &self.inner, &texts(function, true)?.concat())
    }

    fn session(&self, py: Python) -> PyResult<Session> {
        Ok(Session::new(settle(py, self.inner.session())?, self.hooks.copy(py)))
    }

    #[getter]
    fn path(&self) -> &Path {
        self.inner.path()
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> Result<(), pyo3::PyTraverseError> {
        self.hooks.traverse(&visit)
    }

    fn __repr__(&self) -> String {
        format!("<Binary {:?} for {}>", self.inner.path(), self.inner.target())
    }

    fn __reduce__(&self, py: Python) -> PyResult<Py<PyAny>> {
        reduce(py, &self.recipe)
    }
}
