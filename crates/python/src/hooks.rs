//! The Python functions that a guest calls.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyWeakrefReference};
use pyo3::{PyTraverseError, PyVisit};

use crate::errors::guard;

const RAISED: &str = "raised";

/// What keeps them alive. The emulator refers to them weakly, so that Python can collect one that refers back
/// to its session.
pub struct Hooks(Py<PyList>);

impl Hooks {
    pub fn none(py: Python) -> Hooks {
        Hooks(PyList::empty(py).unbind())
    }

    /// Those that there are now.
    pub fn copy(&self, py: Python) -> Hooks {
        Hooks(self.0.bind(py).get_slice(0, usize::MAX).unbind())
    }

    pub fn replace(&self, py: Python, other: &Hooks) -> PyResult<()> {
        self.0.bind(py).set_slice(0, usize::MAX, other.0.bind(py))
    }

    pub fn add(&self, body: &Bound<PyAny>) -> PyResult<Body> {
        if !body.is_callable() {
            return Err(PyTypeError::new_err(
                "`body` must be a function, whose first parameter is the guest",
            ));
        }
        // Not every callable can have a weak reference.
        let wrapped = body.py().import("functools")?.call_method1("partial", (body,))?;
        self.0.bind(body.py()).append(&wrapped)?;
        Ok(Body(PyWeakrefReference::new(&wrapped)?.unbind()))
    }

    /// The threads for a run. Hooks stay on the caller's, which is where their exceptions come out.
    pub fn threads(&self, py: Python, wanted: Option<usize>) -> Option<usize> {
        if self.0.bind(py).is_empty() { wanted } else { Some(1) }
    }

    /// The exception that one of them has raised last, on whichever thread.
    pub fn take_raised(&self, py: Python) -> Option<PyErr> {
        let take = |body: Bound<PyAny>| {
            let raised = body.getattr(RAISED).ok()?;
            body.delattr(RAISED).ok().map(|()| PyErr::from_value(raised))
        };
        self.0.bind(py).iter().filter_map(take).last()
    }

    pub fn traverse(&self, visit: &PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.0)
    }
}

pub struct Body(Py<PyWeakrefReference>);

impl Body {
    /// Runs `work` on the function, under [`guard`].
    pub fn with<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T, &'static str> {
        guard(|py| {
            let body = self.0.bind(py).call0()?;
            work(&body).inspect_err(|error| _ = body.setattr(RAISED, error.clone_ref(py).into_value(py)))
        })
    }
}
