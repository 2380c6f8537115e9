//! The guest as a hook or a stub sees it.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread::{self, ThreadId};

use pyo3::exceptions::{PyOverflowError, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};
use samebits::{Context, Error};

use crate::errors::settle;
use crate::values;

#[pyclass(frozen, module = "samebits")]
pub struct Guest {
    /// Null unless the callback is running, and no method of the guest is.
    context: AtomicPtr<()>,
    thread: ThreadId,
}

impl Guest {
    /// Gives `work` a guest that is of no use afterwards.
    pub fn lend<'py, T>(
        py: Python<'py>,
        context: &mut Context,
        work: impl FnOnce(&Bound<'py, Guest>) -> PyResult<T>,
    ) -> PyResult<T> {
        struct Loan<'a>(&'a Guest);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.context.store(ptr::null_mut(), Ordering::Relaxed);
            }
        }
        let guest = Bound::new(
            py,
            Guest { context: ptr::from_mut(context).cast::<()>().into(), thread: thread::current().id() },
        )?;
        let _loan = Loan(guest.get());
        work(&guest)
    }

    fn with<T>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Context) -> PyResult<Result<T, Error>>,
    ) -> PyResult<T> {
        let is_here = thread::current().id() == self.thread;
        let taken =
            if is_here { self.context.swap(ptr::null_mut(), Ordering::Relaxed) } else { ptr::null_mut() };
        // SAFETY: the pointer is set only while `lend` holds the context's exclusive borrow, on this thread.
        // Taking it out keeps this use exclusive, and `work` can keep nothing that has the context's lifetimes.
        let Some(context) = (unsafe { taken.cast::<Context>().as_mut() }) else {
            let why = "a Guest can be used only in the hook or stub that was given it, on its thread";
            return Err(PyRuntimeError::new_err(why));
        };
        let result = work(context);
        self.context.store(taken, Ordering::Relaxed);
        settle(py, result?)
    }
}

#[pymethods]
impl Guest {
    fn __getitem__<'py>(&self, py: Python<'py>, place: &str) -> PyResult<Bound<'py, PyAny>> {
        values::typed(py, &self.with(py, |it| Ok(it.get(place)))?)
    }

    fn __setitem__(&self, place: &str, value: &Bound<PyAny>) -> PyResult<()> {
        self.with(value.py(), |context| match context.variable(place) {
            Ok(variable) => Ok(context.set(&format!("{place} = {}", assigned(&variable, value)?))),
            Err(error) => Ok(Err(error)),
        })
    }

    fn read<'py>(&self, py: Python<'py>, address: u64, length: usize) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, length, |bytes| self.with(py, |it| Ok(it.read(address, bytes))))
    }

    fn write(&self, py: Python, address: u64, data: &Bound<PyAny>) -> PyResult<()> {
        let data = bytes_of(data)?;
        self.with(py, |it| Ok(it.write(address, &data)))
    }

    fn allocate(&self, py: Python, size: u64) -> PyResult<u64> {
        self.with(py, |it| Ok(it.allocate(size)))
    }

    fn address_of(&self, py: Python, name: &str) -> PyResult<u64> {
        self.with(py, |it| Ok(it.address_of(name)))
    }

    #[pyo3(signature = (address, *words))]
    fn call(&self, py: Python, address: u64, words: Vec<i128>) -> PyResult<u64> {
        let word = |&word: &i128| {
            let bits = u64::try_from(word).or(i64::try_from(word).map(i64::cast_unsigned));
            bits.map_err(|_| {
                PyOverflowError::new_err(format!("`words` have 64 bits, and cannot hold {word}"))
            })
        };
        let words = words.iter().map(word).collect::<PyResult<Vec<_>>>()?;
        self.with(py, |it| Ok(it.call(address, &words)))
    }

    fn jump(&self, py: Python, address: u64) -> PyResult<()> {
        self.with(py, |it| {
            it.jump(address);
            Ok(Ok(()))
        })
    }

    #[getter]
    fn address(&self, py: Python) -> PyResult<u64> {
        self.with(py, |it| Ok(Ok(it.address())))
    }
}

/// The bytes of a buffer, whatever its items are.
pub fn bytes_of(data: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    let why = "`data` must be bytes or another buffer, such as a NumPy array";
    PyMemoryView::from(data).map_err(|_| PyTypeError::new_err(why))?.call_method0("tobytes")?.extract()
}

/// The initialiser that gives a variable a value.
pub fn assigned(variable: &samebits::Variable, value: &Bound<PyAny>) -> PyResult<String> {
    match value.extract::<u64>() {
        Ok(address) if variable.ty.as_pointer().is_some() => Ok(format!("bits:{address:x}")),
        _ => values::initialiser(&variable.name, Some(&variable.ty), value, 0),
    }
}
