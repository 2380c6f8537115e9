//! What a call does to the arguments that Python can change.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyMapping, PyMemoryView};
use samebits::abi::Kind;
use samebits::{Outcome, Pointed, Prototype, Type, Typed, Value};

use crate::arguments::is_flat;
use crate::values::{self, Known};

/// Each block of the arguments' memory, with the object that it was made from.
struct Sources<'a, 'py> {
    by_path: HashMap<&'a str, &'a Pointed>,
    found: Vec<(&'a Pointed, Bound<'py, PyAny>)>,
}

impl<'py> Sources<'_, 'py> {
    fn find(&mut self, path: &str, ty: &Type, given: &Bound<'py, PyAny>) {
        let mut fields = Vec::new();
        values::members(ty, 0, &mut fields);
        if ty.as_pointer().is_some() {
            if let Some(pointed @ Pointed { after: Some(after), .. }) = self.by_path.remove(path) {
                self.found.push((pointed, given.clone()));
                self.find(path, &after.ty, given);
            }
        } else if let Kind::Array(element, _) = ty.kind()
            && !is_flat(element)
        {
            let items = given.len().and_then(|count| Ok(given.try_iter()?.take(count)));
            for (index, item) in items.into_iter().flatten().flatten().enumerate() {
                self.find(&format!("{path}[{index}]"), element, &item);
            }
        }
        for (index, field) in fields.iter().enumerate().filter(|(_, it)| !is_flat(&it.ty)) {
            let name = field.name.as_deref().unwrap_or_default();
            let member = match given.cast::<PyMapping>() {
                Ok(mapping) => mapping.get_item(name),
                Err(_) => given.getattr(name).or_else(|_| given.get_item(index)),
            };
            member.iter().for_each(|member| self.find(&format!("{path}.{name}"), &field.ty, member));
        }
    }
}

/// Gives every argument, and all that it points to, what the call has left there.
pub fn apply(prototype: &Prototype, outcome: &Outcome, given: &[Bound<PyAny>]) -> PyResult<()> {
    let by_path = outcome.out.iter().map(|it| (&*it.name, it)).collect();
    let mut sources = Sources { by_path, found: Vec::new() };
    for (parameter, given) in prototype.signature.parameters.iter().zip(given) {
        sources.find(&parameter.name, &parameter.ty, given);
    }
    let known: Known =
        sources.found.iter().filter_map(|(it, given)| Some((it.address?, given.clone()))).collect();
    let mut changed = sources.found.iter().filter(|(it, _)| it.changed);
    changed.try_for_each(|(it, given)| it.after.iter().try_for_each(|after| write_back(given, after, &known)))
}

/// Gives a list, a mapping, an object or a buffer what the call has left behind its pointer.
pub fn write_back<'py>(target: &Bound<'py, PyAny>, after: &Typed, known: &Known<'py>) -> PyResult<()> {
    let py = target.py();
    if let Ok(view) = PyMemoryView::from(target) {
        let length: usize = view.getattr("nbytes")?.extract()?;
        if !view.getattr("readonly")?.is_truthy()? && length <= after.bytes.len() {
            py.import("samebits.values")?
                .call_method1("overwrite", (target, PyBytes::new(py, &after.bytes[..length])))?;
        }
        return Ok(());
    }
    let value = match after.value() {
        Value::Text(text) if target.is_instance_of::<PyList>() => {
            let Kind::Array(element, _) = after.ty.kind() else { return Ok(()) };
            Value::Array(after.bytes.chunks(text.unit_size).map(|it| Value::read(element, it)).collect())
        }
        value => value,
    };
    py.import("samebits.values")?
        .call_method1("update", (target, values::to_python_with(py, &value, known)?))
        .map(drop)
}
