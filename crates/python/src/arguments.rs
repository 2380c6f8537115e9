//! The arguments of a call.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyMapping, PyMemoryView, PyString, PyTuple};
use samebits::abi::{Argument, Block, Data, Extent, Kind, Parameter, Scalar};
use samebits::{Prototype, Type, Value};

use crate::values::{self, encode, initialiser, text_bytes, wrong_type};

/// One value for each parameter, and then those for `...`.
pub fn gather<'py>(
    prototype: &Prototype,
    given: &Bound<'py, PyTuple>,
    named: Option<&Bound<'py, PyDict>>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let (signature, name, mut all) = (&prototype.signature, &prototype.name, Vec::from_iter(given));
    let rest = signature.parameters.get(all.len()..).unwrap_or_default();
    for Parameter { name: own, .. } in rest {
        match named.map(|it| it.get_item(own)).transpose()?.flatten() {
            Some(value) => all.push(value),
            None if all.len() >= signature.required => break,
            None => return Err(PyTypeError::new_err(format!("{name}() lacks its argument `{own}`"))),
        }
    }
    if all.len() < given.len() + named.map_or(0, |it| it.len())
        || (all.len() > signature.parameters.len() && !signature.variadic)
    {
        let names: Vec<_> = signature.parameters.iter().map(|it| &*it.name).collect();
        return Err(PyTypeError::new_err(format!(
            "{name}() takes ({}), and was given more",
            names.join(", ")
        )));
    }
    Ok(all)
}

/// Whether the type's values are plain bytes, with nothing behind them.
pub fn is_flat(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Scalar(Scalar::Pointer(_)) => false,
        Kind::Array(element, _) => is_flat(element),
        Kind::Record(record) => {
            !ty.holds_container()
                && !record.class.is_dynamic()
                && record.fields.iter().all(|it| is_flat(&it.ty))
        }
        _ => true,
    }
}

/// The argument, unless it has to go by way of its [text](texts).
pub fn direct(
    prototype: &Prototype,
    Parameter { name, ty }: &Parameter,
    value: &Bound<PyAny>,
) -> PyResult<Option<Argument>> {
    let mut argument = Argument { name: name.clone(), ty: ty.clone(), data: zeros(ty), blocks: Vec::new() };
    let pointer = ty.as_pointer();
    let element = pointer.map(|it| prototype.declarations.pointee(it));
    if !is_flat(element.as_ref().unwrap_or(ty))
        || value.is_instance(values::class(value.py(), &values::LITERAL, "Literal")?)?
    {
        return Ok(None);
    }
    let is_address =
        value.is_none() || (value.is_instance_of::<PyInt>() && pointer.is_some_and(|it| !it.is_reference));
    let Some((pointer, element)) = pointer.zip(element).filter(|_| !is_address) else {
        return encode(name, ty, value, &mut argument.data.bytes).map(|()| Some(argument));
    };
    if value.is_callable() && !element.is_complete() {
        let advice = "give the address that a session's `callback` makes for the function";
        return Err(PyTypeError::new_err(format!("`{name}` is {ty}; {advice}")));
    }
    let element = if element.is_complete() {
        element
    } else {
        prototype.declarations.parse_type("uint8_t").expect("it is built in")
    };
    let least = if let Extent::Fixed(count) = pointer.extent { count } else { 1 };
    let array = |count: usize| {
        element
            .array(count.max(least))
            .map_err(|why| PyValueError::new_err(format!("`{name}` is too long: {why}")))
    };
    let (ty, data) = if let Some(mut bytes) = raw_bytes(name, &element, value)? {
        let ty = array(bytes.len() / element.size().max(1))?;
        bytes.resize(ty.size(), 0);
        (ty, Data { bytes, ..Data::default() })
    } else {
        let ty = match value.len() {
            Ok(count) if !is_one(&element, value) => array(count)?,
            _ if least > 1 => return Err(wrong_type(name, ty, value)),
            _ => element,
        };
        let mut data = zeros(&ty);
        encode(name, &ty, value, &mut data.bytes).map(|()| (ty, data))?
    };
    argument.data.links.insert(0, 0);
    argument.blocks.push(Block { name: name.clone(), ty, data });
    Ok(Some(argument))
}

fn zeros(ty: &Type) -> Data {
    Data { bytes: vec![0; ty.size()], ..Data::default() }
}

/// Whether something with a length is one element, and not several.
fn is_one(element: &Type, value: &Bound<PyAny>) -> bool {
    let has_number_first = || value.get_item(0).is_ok_and(|first| first.extract::<f64>().is_ok());
    element.as_scalar().is_none() && (value.cast::<PyMapping>().is_ok() || has_number_first())
}

/// The bytes of a text with its terminator, or of a buffer whose items are the element's scalars.
fn raw_bytes(name: &str, element: &Type, value: &Bound<PyAny>) -> PyResult<Option<Vec<u8>>> {
    if let Some(text) = text_bytes(value, element)? {
        return Ok(Some([text, vec![0; element.size()]].concat()));
    }
    let Ok(view) = PyMemoryView::from(value) else { return Ok(None) };
    let (format, size): (String, usize) =
        (view.getattr("format")?.extract()?, view.getattr("itemsize")?.extract()?);
    let is_alike = |leaf: &samebits::abi::Leaf| {
        let codes = if matches!(leaf.scalar(), Scalar::Float(_)) { "efd" } else { "?bBhHiIlLqQnN" };
        leaf.bits.width == 8 * size && codes.contains(format.trim_start_matches(['@', '=', '<']))
    };
    let bytes: Vec<u8> = view.call_method0("tobytes")?.cast::<PyBytes>()?.as_bytes().into();
    let is_untyped = (format == "B" && !value.hasattr("dtype")?)
        || element.size() == 1
        || (format.starts_with('T') && size == element.size());
    match (
        is_untyped || element.leaves("").is_ok_and(|it| it.iter().all(is_alike)),
        bytes.len().is_multiple_of(element.size().max(1)),
    ) {
        (true, true) => Ok(Some(bytes)),
        (true, false) => Err(PyValueError::new_err(format!(
            "`{name}` points to {element}, and {} bytes are no whole number of those",
            bytes.len()
        ))),
        (false, _) => Err(PyTypeError::new_err(format!(
            "`{name}` points to {element}, and its array has items of format {format:?}"
        ))),
    }
}

/// The arguments as the command line writes them.
pub fn texts(prototype: &Prototype, given: &[Bound<PyAny>]) -> PyResult<Vec<String>> {
    let text = |(index, value): (usize, &Bound<PyAny>)| {
        let Some(parameter @ Parameter { name, ty }) = prototype.signature.parameters.get(index) else {
            return initialiser("...", None, value, 0);
        };
        if let Some(Argument { data, blocks, .. }) = direct(prototype, parameter, value)? {
            return Ok(match blocks.first().map(|it| Value::read(&it.ty, &it.data.bytes)) {
                Some(text @ Value::Text(_))
                    if !value.is_instance_of::<PyString>() && !value.is_instance_of::<PyBytes>() =>
                {
                    let Value::Text(samebits::abi::Text { units, .. }) = text else {
                        unreachable!("it was matched")
                    };
                    let count = blocks[0].ty.size()
                        / prototype
                            .declarations
                            .pointee(ty.as_pointer().expect("it has a block"))
                            .size()
                            .max(1);
                    format!(
                        "{{{}}}",
                        (0..count)
                            .map(|at| format!("bits:{:x}", units.get(at).unwrap_or(&0)))
                            .collect::<Vec<_>>()
                            .join(", ")
                    )
                }
                Some(whole @ (Value::Array(_) | Value::Record(_) | Value::Text(_))) => whole.to_string(),
                Some(scalar) => format!("{{{scalar}}}"),
                None => Value::read(ty, &data.bytes).to_string(),
            });
        }
        match ty.as_pointer().map(|it| prototype.declarations.pointee(it)) {
            Some(_) if value.is_instance_of::<PyInt>() => {
                Ok(format!("bits:{:x}", values::scalar_bits(name, ty, 8 * ty.size(), value)?))
            }
            Some(_) if value.is_none() => Ok("NULL".into()),
            Some(element)
                if value.is_instance_of::<PyString>()
                    && matches!(element.kind(), Kind::Record(_))
                    && element.as_container().is_none() =>
            {
                Err(wrong_type(name, ty, value))
            }
            Some(element)
                if value.hasattr("__len__")? && !is_one(&element, value) && !element.holds_container() =>
            {
                initialiser(name, element.array(1).ok().as_ref(), value, 0)
            }
            element => initialiser(name, Some(element.as_ref().unwrap_or(ty)), value, 0),
        }
    };
    given.iter().enumerate().map(text).collect()
}
