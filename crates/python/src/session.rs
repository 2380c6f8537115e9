//! A process that keeps the effects of its calls.

use std::sync::Mutex;

use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use samebits::{Context, Error, Reply, Type, Typed};

use crate::arguments;
use crate::binary::Binary;
use crate::errors::settle;
use crate::function::{Function, result_of};
use crate::guest::{Guest, assigned, bytes_of};
use crate::hooks::Hooks;
use crate::values;

#[pyclass(frozen, module = "samebits")]
pub struct Session {
    inner: Mutex<samebits::Session>,
    hooks: Hooks,
}

impl Session {
    pub fn new(inner: samebits::Session, hooks: Hooks) -> Session {
        Session { inner: inner.into(), hooks }
    }

    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut samebits::Session) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let result = py.detach(|| self.inner.try_lock().ok().map(|mut session| work(&mut session)));
        let busy = "the session is in a call; a hook uses its Guest, and each thread a session of its own";
        settle(py, result.ok_or_else(|| PyRuntimeError::new_err(busy))?)
    }

    fn resolve(&self, py: Python, function: &Bound<PyAny>) -> PyResult<samebits::Function> {
        match function.cast::<Function>() {
            Ok(function) => Ok(function.get().inner.clone()),
            Err(_) => {
                let why = "`function` must be a Function, a prototype or a name";
                let text: String = function.extract().map_err(|_| PyTypeError::new_err(why))?;
                self.with(py, |it| it.function(&text))
            }
        }
    }

    /// Has Python answer for a stub.
    fn answer(
        &self,
        prototype: &str,
        body: &Bound<PyAny>,
    ) -> PyResult<impl Fn(&mut Context, &[Typed]) -> Reply + Send + Sync + use<>> {
        let result: Type = self
            .with(body.py(), |it| Ok(it.snapshot().declarations().prototype(prototype)?.signature.result))?;
        let body = self.hooks.add(body)?;
        Ok(move |context: &mut Context, arguments: &[Typed]| {
            Ok(body.with(|body| {
                let py = body.py();
                Guest::lend(py, context, |guest| {
                    let arguments = [Ok(guest.clone().into_any())]
                        .into_iter()
                        .chain(arguments.iter().map(|it| values::typed(py, it)));
                    let (value, mut bytes) = (
                        body.call1(PyTuple::new(py, arguments.collect::<PyResult<Vec<_>>>()?)?)?,
                        vec![0; result.size()],
                    );
                    if result.is_complete() {
                        values::encode("return", &result, &value, &mut bytes)?;
                    }
                    Ok(bytes)
                })
            })?)
        })
    }
}

#[pymethods]
impl Session {
    fn __getitem__<'py>(&self, py: Python<'py>, place: &str) -> PyResult<Bound<'py, PyAny>> {
        values::typed(py, &self.with(py, |it| it.get(place))?)
    }

    fn __setitem__(&self, py: Python, place: &str, value: &Bound<PyAny>) -> PyResult<()> {
        let text = assigned(&self.with(py, |it| it.with(|context| context.variable(place)))?, value)?;
        self.with(py, |it| it.set(&format!("{place} = {text}")))
    }

    fn read<'py>(&self, py: Python<'py>, address: u64, length: usize) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, length, |bytes| {
            self.with(py, |it| it.with(|context| context.read(address, bytes)))
        })
    }

    fn write(&self, py: Python, address: u64, data: &Bound<PyAny>) -> PyResult<()> {
        let data = bytes_of(data)?;
        self.with(py, |it| it.with(|context| context.write(address, &data)))
    }

    fn allocate(&self, py: Python, size: u64) -> PyResult<u64> {
        self.with(py, |it| it.with(|context| context.allocate(size)))
    }

    fn address_of(&self, py: Python, name: &str) -> PyResult<u64> {
        self.with(py, |it| it.with(|context| context.address_of(name)))
    }

    #[pyo3(signature = (name, r#type, value = None))]
    fn new_object(
        &self,
        py: Python,
        name: &str,
        r#type: &str,
        value: Option<&Bound<PyAny>>,
    ) -> PyResult<u64> {
        let address = self.with(py, |it| it.create(&format!("{name}: {type}")))?;
        value.map_or(Ok(()), |value| self.__setitem__(py, name, value)).map(|()| address)
    }

    fn view(&self, py: Python, name: &str, place: &str) -> PyResult<()> {
        self.with(py, |it| it.view(name, place))
    }

    fn _view_object(&self, py: Python, name: &str, address: u64) -> PyResult<()> {
        self.with(py, |it| {
            let known = it.objects().iter().find(|it| it.address == address).cloned();
            let object = known.map_or_else(|| it.object_at(address), Ok)?;
            it.view_object(name, &object)
        })
    }

    #[pyo3(signature = (function, *given, **named))]
    fn call<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        given: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, function) = (function.py(), self.resolve(function.py(), function)?);
        let given = arguments::gather(&function.prototype, given, named)?;
        let texts = arguments::texts(&function.prototype, &given)?;
        result_of(py, &function, &self.with(py, |it| it.call(&function, &texts))?, &given)
    }

    #[pyo3(signature = (class, *given))]
    fn construct<'py>(
        this: &Bound<'py, Self>,
        class: &str,
        given: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let texts: Vec<_> =
            given.iter().map(|it| values::initialiser(class, None, &it, 0)).collect::<PyResult<_>>()?;
        let text =
            if class.ends_with([')', '}']) { class.into() } else { format!("{class}({})", texts.join(", ")) };
        Self::wrap(this, this.get().with(this.py(), |it| it.construct(&text))?)
    }

    fn object_at<'py>(this: &Bound<'py, Self>, address: u64) -> PyResult<Bound<'py, PyAny>> {
        Self::wrap(this, this.get().with(this.py(), |it| it.object_at(address))?)
    }

    fn delete(&self, py: Python, object: &Bound<PyAny>) -> PyResult<()> {
        let address = object.getattr("address")?.extract()?;
        self.with(py, |it| it.object_at(address).and_then(|object| it.delete(&object)).map(drop))
    }

    #[pyo3(signature = (prototype, body = None))]
    fn stub(&self, py: Python, prototype: &str, body: Option<&Bound<PyAny>>) -> PyResult<()> {
        match body.map(|body| self.answer(prototype, body)).transpose()? {
            Some(answer) => self.with(py, |it| it.stub_with(prototype, answer)),
            None => self.with(py, |it| it.stub(prototype)),
        }
    }

    #[pyo3(signature = (prototype, body = None))]
    fn callback(&self, py: Python, prototype: &str, body: Option<&Bound<PyAny>>) -> PyResult<u64> {
        match body.map(|body| self.answer(prototype, body)).transpose()? {
            Some(answer) => self.with(py, |it| it.callback_with(prototype, answer)),
            None => self.with(py, |it| it.callback(prototype)),
        }
    }

    fn hook(&self, py: Python, place: &Bound<PyAny>, body: &Bound<PyAny>) -> PyResult<()> {
        let address = match (place.extract(), place.extract::<String>()) {
            (Ok(address), _) => address,
            (_, Ok(text)) => self.address_of(py, &text)?,
            _ => return Err(PyTypeError::new_err("`place` must be an address, or a name for one")),
        };
        let body = self.hooks.add(body)?;
        let hook = move |context: &mut Context| {
            Ok(body.with(|body| Guest::lend(body.py(), context, |guest| body.call1((guest,)).map(drop)))?)
        };
        self.with(py, |it| it.hook_with(address, hook))
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> Result<(), pyo3::PyTraverseError> {
        self.hooks.traverse(&visit)
    }

    fn snapshot(&self, py: Python) -> PyResult<Binary> {
        Ok(Binary { inner: self.with(py, |it| Ok(it.snapshot()))?, hooks: self.hooks.copy(py), recipe: None })
    }

    fn restore(&self, py: Python, snapshot: &Binary) -> PyResult<()> {
        self.with(py, |it| it.restore(&snapshot.inner))?;
        self.hooks.replace(py, &snapshot.hooks)
    }

    #[pyo3(signature = (function, **bindings))]
    fn bind(&self, function: &Bound<PyAny>, bindings: Option<&Bound<PyDict>>) -> PyResult<Function> {
        let (py, function) = (function.py(), self.resolve(function.py(), function)?);
        let bindings = crate::bindings::read(function.plain_name(), bindings)?;
        let bound = self.with(py, |it| {
            let mut session = it.snapshot().session()?;
            session.use_types_of(&function);
            session.bind(&function, &bindings)
        })?;
        Ok(Function::new(bound, self.hooks.copy(py), None))
    }
}

impl Session {
    fn wrap<'py>(this: &Bound<'py, Self>, object: samebits::Object) -> PyResult<Bound<'py, PyAny>> {
        this.py()
            .import("samebits.values")?
            .call_method1("Object", (this, object.to_string(), &object.class, object.address))
    }
}
