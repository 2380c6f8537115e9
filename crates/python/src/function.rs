//! A function that Python can call.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyTuple};
use samebits::abi::{Argument, FloatFormat, Scalar};
use samebits::project::Check;
use samebits::verify::Settings;
use samebits::{Caller, Outcome, Prepared, ToJson, Type, Typed, Value};

use crate::arguments::{self, direct, gather, is_flat};
use crate::changes::{self, write_back};
use crate::errors::settle;
use crate::hooks::Hooks;
use crate::project::Project;
use crate::{study, values};

/// The most machines that wait for the next call.
const IDLE_LIMIT: usize = 4;

#[pyclass(frozen, module = "samebits")]
pub struct Function {
    pub inner: samebits::Function,
    pub hooks: Hooks,
    /// What its project says of a run.
    pub settings: Settings,
    /// The check that it is the function of.
    pub check: Option<(Py<Project>, Check)>,
    recipe: Option<Py<PyAny>>,
    /// Whether it takes nothing but numbers, and its result is plain bytes.
    is_numeric: bool,
    /// Whether a call by way of text has returned.
    has_returned: AtomicBool,
    /// Machines with the code that they have translated. A call takes one out, so calls can nest and overlap.
    #[allow(clippy::vec_box, reason = "each call moves one out and back")]
    idle: Mutex<Vec<Box<Caller>>>,
}

impl Function {
    pub fn new(inner: samebits::Function, hooks: Hooks, recipe: Option<Py<PyAny>>) -> Function {
        let signature = &inner.prototype.signature;
        let is_number = |ty: &Type| ty.as_scalar().is_some() && is_flat(ty);
        let is_numeric = signature.parameters.iter().all(|it| is_number(&it.ty)) && has_plain_result(&inner);
        Function {
            inner,
            hooks,
            settings: Settings::default(),
            check: None,
            recipe,
            is_numeric,
            has_returned: false.into(),
            idle: Mutex::default(),
        }
    }

    fn take(&self, fits: impl Fn(&Caller) -> bool) -> Option<Box<Caller>> {
        let mut idle = self.idle.lock().expect("no thread panics");
        let position = idle.iter().rposition(|it| fits(it))?;
        Some(idle.remove(position))
    }

    fn put_back(&self, caller: Box<Caller>) {
        let mut idle = self.idle.lock().expect("no thread panics");
        if idle.len() == IDLE_LIMIT {
            idle.remove(0);
        }
        idle.push(caller);
    }

    /// The quickest way: numbers go straight into the buffer of a machine that has run before.
    #[inline]
    fn call_numeric<'py>(
        &self,
        caller: &mut Caller,
        given: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, signature, mut start) = (given.py(), &self.inner.prototype.signature, 0);
        for (parameter, value) in signature.parameters.iter().zip(given.iter_borrowed()) {
            let size = parameter.ty.size();
            let bytes = values::scalar_bits(&parameter.name, &parameter.ty, 8 * size, &value)?.to_le_bytes();
            match &mut caller.input[start..start + size] {
                word if size == 4 => word.copy_from_slice(&bytes[..4]),
                other => other.copy_from_slice(&bytes[..size]),
            }
            start += size;
        }
        settle(py, caller.call())?;
        match (signature.result.as_scalar(), caller.output.first_chunk()) {
            (Some(Scalar::Float(FloatFormat::F32)), Some(&bits)) => {
                Ok(PyFloat::new(py, values::widen(u32::from_le_bytes(bits))).into_any())
            }
            _ => values::to_python(py, &Value::read(&signature.result, &caller.output)),
        }
    }

    fn call_flat<'py>(
        &self,
        py: Python<'py>,
        arguments: &[Argument],
        given: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let prepared = settle(py, Prepared::new(&self.inner, arguments))?;
        let places = |it: &Prepared| {
            it.pointees.iter().map(|it| (it.argument, it.field.input.clone())).collect::<Vec<_>>()
        };
        let mut caller = match self.take(|it| places(it.prepared()) == places(&prepared)) {
            Some(caller) => caller,
            None => settle(py, Caller::new(prepared.clone()))?.into(),
        };
        caller.input.copy_from_slice(&prepared.input);
        let result = settle(py, py.detach(|| caller.call())).and_then(|()| {
            for pointee in prepared
                .pointees
                .iter()
                .filter(|it| prepared.input[it.field.input.clone()] != caller.output[it.output.clone()])
            {
                write_back(
                    &given[pointee.argument],
                    &Typed::new(pointee.field.ty.clone(), caller.output[pointee.output.clone()].into()),
                    &Default::default(),
                )?;
            }
            values::to_python(py, &Value::read(prepared.result(), &caller.output))
        });
        self.put_back(caller);
        result
    }

    /// Only the first is a full call, which runs again in other ways to check the prototype, and may even reload.
    fn call_by_text(&self, py: Python, given: &[Bound<PyAny>]) -> PyResult<Outcome> {
        if !self.has_returned.load(Ordering::Relaxed) {
            return self
                .call_in_full(py, given)
                .inspect(|_| self.has_returned.store(true, Ordering::Relaxed));
        }
        let texts = arguments::texts(&self.inner.prototype, given)?;
        settle(py, py.detach(|| self.inner.session()?.call(&self.inner, &texts)))
    }

    fn call_in_full(&self, py: Python, given: &[Bound<PyAny>]) -> PyResult<Outcome> {
        let texts = arguments::texts(&self.inner.prototype, given)?;
        settle(py, py.detach(|| self.inner.call(&texts)))
    }
}

/// Whether the result says all that there is to say without a look at the guest.
fn has_plain_result(function: &samebits::Function) -> bool {
    let signature = &function.prototype.signature;
    is_flat(&signature.result) && !signature.variadic && function.face().is_none() && function.slot.is_none()
}

/// The result of a call, after its arguments have been given what it did to them.
pub fn result_of<'py>(
    py: Python<'py>,
    function: &samebits::Function,
    outcome: &Outcome,
    given: &[Bound<PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    changes::apply(&function.prototype, outcome, given)?;
    outcome
        .text
        .as_ref()
        .map_or_else(|| values::typed(py, &outcome.result), |text| values::to_python(py, text))
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*given, **named))]
    fn __call__<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, prototype) = (given.py(), &self.inner.prototype);
        if self.is_numeric
            && named.is_none()
            && given.len() == prototype.signature.parameters.len()
            && let Some(mut caller) = self.take(|_| true)
        {
            let result = self.call_numeric(&mut caller, given);
            self.put_back(caller);
            match result {
                // It may be a `Literal`, and otherwise the long way says the same.
                Err(error)
                    if error.is_instance_of::<pyo3::exceptions::PyTypeError>(py)
                        && values::has_literal(given)? => {}
                result => return result,
            }
        }
        let given = gather(prototype, given, named)?;
        let each = prototype
            .signature
            .parameters
            .iter()
            .zip(&given)
            .map(|(parameter, value)| direct(prototype, parameter, value));
        match each
            .collect::<PyResult<Option<Vec<_>>>>()?
            .filter(|it| it.len() == prototype.signature.parameters.len())
        {
            Some(arguments) if has_plain_result(&self.inner) => self.call_flat(py, &arguments, &given),
            _ => result_of(py, &self.inner, &self.call_by_text(py, &given)?, &given),
        }
    }

    #[pyo3(signature = (*given, **named))]
    fn call<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = given.py();
        let (outcome, out) =
            (self.call_in_full(py, &gather(&self.inner.prototype, given, named)?)?, PyDict::new(py));
        for pointed in &outcome.out {
            out.set_item(&pointed.name, pointed.after.as_ref().map(|it| values::typed(py, it)).transpose()?)?;
        }
        let result = result_of(py, &self.inner, &outcome, &[])?;
        py.import("samebits.results")?.call_method1("Outcome", (result, out, outcome.to_json().to_string()))
    }

    #[pyo3(signature = (*arrays, jobs = None))]
    fn map<'py>(
        this: &Bound<'py, Self>,
        arrays: &Bound<'py, PyTuple>,
        jobs: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("samebits.arrays")?.call_method1("map_function", (this, arrays, jobs))
    }

    fn _columns(&self) -> PyResult<Vec<crate::many::Column>> {
        crate::many::columns(&self.inner.prototype)
    }

    fn _map<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Bound<'py, pyo3::types::PyBytes>>,
        count: usize,
        jobs: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        crate::many::map(py, self, &columns, count, jobs)
    }

    #[pyo3(signature = (port = None, **settings))]
    fn verify<'py>(
        &self,
        py: Python<'py>,
        port: Option<Bound<'py, PyAny>>,
        settings: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        crate::verify::verify(self, &port.unwrap_or_else(|| py.None().into_bound(py)), settings, None)
    }

    #[pyo3(signature = (port, shard, **settings))]
    fn verify_part(
        &self,
        port: &Bound<PyAny>,
        shard: (u64, u64),
        settings: Option<&Bound<PyDict>>,
    ) -> PyResult<Vec<u8>> {
        crate::verify::verify_part(self, port, shard, settings)
    }

    #[pyo3(signature = (port, parts, **settings))]
    fn merge<'py>(
        &self,
        port: &Bound<'py, PyAny>,
        parts: Vec<Vec<u8>>,
        settings: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        crate::verify::verify(self, port, settings, Some(&parts))
    }

    #[pyo3(signature = (**settings))]
    fn count_cases(&self, py: Python, settings: Option<&Bound<PyDict>>) -> PyResult<u64> {
        settle(py, self.inner.count_cases(&crate::verify::settings(&self.settings, settings)?.0))
    }

    #[pyo3(signature = (path, **settings))]
    fn record<'py>(
        &self,
        py: Python<'py>,
        path: std::path::PathBuf,
        settings: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        crate::verify::record(py, self, &path, settings)
    }

    fn explain<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        study::explain(py, &self.inner.binary, &format!("{:#x}", self.inner.address))
    }

    #[pyo3(signature = (*given, floats = false, calls = false, watch = None, provenance = false, limit = 100_000, against = None))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn trace<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        floats: bool,
        calls: bool,
        watch: Option<&Bound<PyAny>>,
        provenance: bool,
        limit: usize,
        against: Option<&Function>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = given.py();
        let prepare = |Function { inner, .. }: &Function| {
            let texts = arguments::texts(&inner.prototype, &gather(&inner.prototype, given, None)?)?;
            settle(py, inner.trace(&texts))
        };
        let mut trace = prepare(self)?;
        if let Some(other) = against {
            return study::compare(py, [self, other], [&trace, &prepare(other)?]);
        }
        for place in watch.map(|it| crate::binary::texts(it, true)).transpose()?.iter().flatten() {
            settle(py, trace.watch(place))?;
        }
        (trace.view.floats, trace.view.calls, trace.provenance) = (floats, calls, provenance);
        trace.view.is_silent = provenance && !floats && !calls && watch.is_none();
        study::trace(py, self, &trace, limit)
    }

    #[pyo3(signature = (out, **settings))]
    fn port<'py>(
        &self,
        py: Python<'py>,
        out: std::path::PathBuf,
        settings: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        study::port(py, self, &out, settings)
    }

    #[getter]
    fn address(&self) -> u64 {
        self.inner.address
    }

    #[getter]
    fn name(&self) -> &str {
        self.inner.plain_name()
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> Result<(), pyo3::PyTraverseError> {
        self.hooks.traverse(&visit)
    }

    fn __repr__(&self) -> String {
        let (name, signature) = (self.inner.plain_name(), &self.inner.prototype.signature);
        let parameters: Vec<_> =
            signature.parameters.iter().map(|it| format!("{} {}", it.ty, it.name)).collect();
        format!(
            "<Function {} {name}({}) at {:#x}>",
            signature.result,
            parameters.join(", "),
            self.inner.address
        )
    }

    fn __reduce__(&self, py: Python) -> PyResult<Py<PyAny>> {
        crate::binary::reduce(py, &self.recipe)
    }
}
