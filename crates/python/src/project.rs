//! The checks of a project file.

use std::path::PathBuf;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::binary::recipe;
use crate::errors::settle;
use crate::function::Function;
use crate::hooks::Hooks;

#[pyclass(frozen, module = "samebits")]
pub struct Project {
    pub inner: samebits::project::Project,
    path: PathBuf,
}

impl Project {
    fn find(&self, name: &str, binary: Option<&str>) -> PyResult<&samebits::project::Check> {
        let mut all = self
            .inner
            .checks()
            .iter()
            .filter(|it| it.name == name && binary.is_none_or(|binary| it.binary == binary));
        match (all.next(), all.next()) {
            (Some(check), None) => Ok(check),
            (Some(_), Some(_)) => {
                Err(PyKeyError::new_err(format!("{name:?} is a check of several binaries; name one")))
            }
            _ => Err(PyKeyError::new_err(format!(
                "there is no check {name:?}{}",
                binary.map(|it| format!(" of {it:?}")).unwrap_or_default()
            ))),
        }
    }
}

#[pymethods]
impl Project {
    #[new]
    #[pyo3(signature = (path = samebits::project::Project::FILE.into()))]
    fn new(py: Python, path: PathBuf) -> PyResult<Project> {
        let path = std::path::absolute(path)?;
        Ok(Project { inner: settle(py, samebits::project::Project::open(&path))?, path })
    }

    #[getter]
    fn checks(&self) -> Vec<(&str, &str)> {
        self.inner.checks().iter().map(|it| (&*it.name, &*it.binary)).collect()
    }

    #[pyo3(signature = (name, binary = None))]
    fn function(this: &Bound<Self>, name: &str, binary: Option<&str>) -> PyResult<Function> {
        let (py, project) = (this.py(), this.get());
        let check = project.find(name, binary)?;
        let (inner, settings) = settle(py, py.detach(|| project.inner.prepare(check)))?;
        let mut function = Function::new(
            inner,
            Hooks::none(py),
            Some(recipe(this.getattr("function")?, (name, binary), None)?),
        );
        (function.settings, function.check) = (settings, Some((this.clone().unbind(), check.clone())));
        Ok(function)
    }

    #[pyo3(signature = (**settings))]
    fn check<'py>(this: &Bound<'py, Self>, settings: Option<&Bound<PyDict>>) -> PyResult<Bound<'py, PyAny>> {
        let (none, reports) = (this.py().None().into_bound(this.py()), PyDict::new(this.py()));
        for (name, binary) in this.get().checks() {
            let function = Self::function(this, name, Some(binary))?;
            reports.set_item((name, binary), crate::verify::verify(&function, &none, settings, None)?)?;
        }
        this.py().import("samebits.results")?.call_method1("Reports", (reports,))
    }

    fn __repr__(&self) -> String {
        format!("<Project {:?} with {} checks>", self.path, self.inner.checks().len())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> (Bound<'py, pyo3::types::PyType>, (PathBuf,)) {
        (this.get_type(), (this.get().path.clone(),))
    }
}
