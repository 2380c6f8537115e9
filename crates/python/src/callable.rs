//! A Python function as a port.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyList, PyType};
use samebits::verify::{Connection, Mishap, Original, Port, Shape, Variable};
use samebits::{Error, Value};

use crate::errors::guard;
use crate::values::{class, encode, to_python};

static C_STRING: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// Whether characters lie behind a pointer, and so end at their first zero.
fn is_c_string(variable: &Variable) -> bool {
    variable.address.is_some() && !variable.ty.holds_container()
}

pub struct Callable(pub Py<PyAny>);

struct Link<'a> {
    callable: &'a Callable,
    shape: Shape,
    /// The port then takes its inputs by name, and gives its outputs in a mapping.
    is_bound: bool,
}

impl Port for Callable {
    /// Only one that `samebits.cluster` has wrapped has one.
    fn identity(&self) -> Result<Option<String>, Error> {
        Ok(Python::attach(|py| self.0.getattr(py, "_samebits_identity").ok()?.extract(py).ok()))
    }

    fn connect(&self, original: &Original) -> Result<Box<dyn Connection + '_>, Error> {
        let shape = original.members;
        let holds_pointer = |it: &&Variable| it.leaves.iter().any(|leaf| leaf.ty().as_pointer().is_some());
        let is_parameter = |it: &Variable| it.address.is_none() && it.ty.as_pointer().is_some();
        let mut inner =
            shape.inputs.variables.iter().filter(|it| !is_parameter(it)).chain(&shape.outputs.variables);
        if let Some(variable) = inner.find(holds_pointer) {
            let name = variable.name.escape_debug();
            return Err(Error::Object(format!(
                "a Python port cannot be given `{name}`, which holds a pointer; use bindings"
            )));
        }
        Ok(Box::new(Link { callable: self, shape: shape.clone(), is_bound: original.has_bindings }))
    }
}

impl Link<'_> {
    fn call(&self, py: Python, input: &[u8], output: &mut [u8]) -> PyResult<Result<(), PyErr>> {
        let (Shape { inputs, outputs, .. }, values) = (&self.shape, PyDict::new(py));
        for variable in &inputs.variables {
            let value = match Value::read(&variable.ty, &input[variable.bytes.clone()]) {
                Value::Text(mut text) if is_c_string(variable) => {
                    text.units.truncate(text.units.iter().position(|&it| it == 0).unwrap_or(usize::MAX));
                    let (text, memory) = (to_python(py, &Value::Text(text))?, &input[variable.bytes.clone()]);
                    class(py, &C_STRING, "CString")?.call1((text, PyBytes::new(py, memory)))?
                }
                value => to_python(py, &value)?,
            };
            // A port can change a number only inside a list. What a pointer leads to comes later, and replaces it.
            let is_boxed = variable.address.is_some() && variable.ty.as_scalar().is_some();
            values.set_item(
                &variable.name,
                if is_boxed { PyList::new(py, [value])?.into_any() } else { value },
            )?;
        }
        let port = self.callable.0.bind(py);
        let result = match if self.is_bound {
            port.call((), Some(&values))
        } else {
            port.call1(values.values().to_tuple())
        } {
            Ok(result) => result,
            Err(error) if error.is_instance_of::<pyo3::exceptions::PyException>(py) => return Ok(Err(error)),
            Err(error) => return Err(error),
        };
        output.fill(0);
        let mut store = |Variable { name, ty, bytes, address, .. }: &Variable| {
            let value = match inputs.variables.iter().find(|it| address.is_some() && it.address == *address) {
                _ if self.is_bound
                    && (outputs.variables.len() > 1
                        || result.is_instance_of::<PyDict>() && result.contains(name)?) =>
                {
                    result.get_item(name)?
                }
                None => result.clone(),
                Some(before) => {
                    output[bytes.clone()].copy_from_slice(&input[before.bytes.clone()]);
                    let value = values.as_any().get_item(name)?;
                    if value.is_instance(class(py, &C_STRING, "CString")?)? {
                        let memory = PyByteArray::from(&value.getattr("memory")?)?.to_vec();
                        if memory.len() != bytes.len() {
                            return Err(PyValueError::new_err(format!(
                                "`{name}.memory` must keep its length"
                            )));
                        }
                        output[bytes.clone()].copy_from_slice(&memory);
                        return Ok(());
                    }
                    // A `str` cannot have changed.
                    if value.is_instance_of::<pyo3::types::PyString>() {
                        return Ok(());
                    }
                    if ty.as_scalar().is_some() { value.get_item(0)? } else { value }
                }
            };
            encode(name, ty, &value, &mut output[bytes.clone()])
        };
        Ok(outputs.variables.iter().try_for_each(&mut store))
    }
}

impl Connection for Link<'_> {
    fn run(&mut self, inputs: &[u8], outputs: &mut [u8]) -> Result<Option<(usize, Mishap)>, Error> {
        let records = inputs
            .chunks_exact(self.shape.inputs.size)
            .zip(outputs.chunks_exact_mut(self.shape.outputs.size));
        let ended = guard(|py| {
            for (position, (input, output)) in records.enumerate() {
                if let Err(error) = self.call(py, input, output)? {
                    let place = error.traceback(py).map(|it| it.format()).transpose()?.unwrap_or_default();
                    return Ok(Some((
                        position,
                        Mishap::Crashed { how: format!("raised {error}"), said: place },
                    )));
                }
            }
            py.check_signals().map(|()| None)
        });
        ended.map_err(|_| Error::Interrupted)
    }
}
