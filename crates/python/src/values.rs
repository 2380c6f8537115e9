//! Python's values as the guest's bytes, and back.

use std::collections::BTreeMap;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyType};
use samebits::abi::{Container, Field, FloatFormat, Kind, Scalar};
use samebits::{Type, Typed, Value};

/// A class of `samebits.values`.
pub fn class<'py>(
    py: Python<'py>,
    cell: &'static PyOnceLock<Py<PyType>>,
    name: &str,
) -> PyResult<&'py Bound<'py, PyType>> {
    cell.import(py, "samebits.values", name)
}

pub static STRUCT: PyOnceLock<Py<PyType>> = PyOnceLock::new();
pub static LITERAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// A conversion would make a NaN quiet, so its bits move by hand.
#[inline]
pub fn widen(bits: u32) -> f64 {
    match f32::from_bits(bits) {
        nan if nan.is_nan() => {
            f64::from_bits(u64::from(bits >> 31) << 63 | 0x7FF << 52 | u64::from(bits & 0x7F_FFFF) << 29)
        }
        number => number.into(),
    }
}

#[inline]
pub fn narrow(number: f64) -> u32 {
    let (bits, payload) = (number.to_bits(), (number.to_bits() >> 29) as u32 & 0x7F_FFFF);
    match payload {
        _ if !number.is_nan() => (number as f32).to_bits(),
        0 => ((bits >> 63) as u32) << 31 | 0x7FC0_0000,
        _ => ((bits >> 63) as u32) << 31 | 0x7F80_0000 | payload,
    }
}

/// Those of NumPy's `float32`, whose own conversion makes a NaN quiet.
#[cold]
fn single_bits(value: &Bound<PyAny>) -> Option<u32> {
    value.call_method0("tobytes").ok()?.extract().ok().map(u32::from_ne_bytes)
}

/// The objects that pointers can lead to, by their addresses.
pub type Known<'py> = BTreeMap<u64, Bound<'py, PyAny>>;

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    to_python_with(py, value, &Known::new())
}

/// A pointer to a known object becomes a tuple of that object.
pub fn to_python_with<'py>(
    py: Python<'py>,
    value: &Value,
    known: &Known<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Pointer(address) if let Some(object) = known.get(address) => (object,).into_bound_py_any(py),
        Value::Void | Value::Pointer(0) => py.None().into_bound_py_any(py),
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Integer(number) | Value::Constant(_, number) => number.into_bound_py_any(py),
        Value::Pointer(address) => address.into_bound_py_any(py),
        Value::Float(float) => match float.format {
            FloatFormat::F32 => widen(float.bits as u32).into_bound_py_any(py),
            FloatFormat::F64 => f64::from_bits(float.bits as u64).into_bound_py_any(py),
            // No Python number holds it.
            FloatFormat::F80 | FloatFormat::F128 => py
                .import("samebits.values")?
                .call_method1("LongDouble", (float.to_f64(), format!("bits:{:x}", float.bits))),
            FloatFormat::F16 => float.to_f64().into_bound_py_any(py),
        },
        Value::Text(text) => {
            let bytes: Vec<u8> = text
                .units
                .iter()
                .flat_map(|unit| unit.to_le_bytes().into_iter().take(text.unit_size))
                .collect();
            // No `str` holds a unit beyond Unicode.
            let decoded = PyBytes::new(py, &bytes).call_method1("decode", encoding(text.unit_size));
            decoded.or_else(|_| (&text.units).into_bound_py_any(py))
        }
        Value::Array(elements) => Ok(PyList::new(
            py,
            elements.iter().map(|it| to_python_with(py, it, known)).collect::<PyResult<Vec<_>>>()?,
        )?
        .into_any()),
        Value::Record(members) => {
            let record = class(py, &STRUCT, "Struct")?.call0()?;
            members
                .iter()
                .try_for_each(|(name, value)| record.set_item(name, to_python_with(py, value, known)?))
                .map(|()| record)
        }
        Value::Bits(bytes) => {
            bytes.iter().rfold(0u128, |word, &byte| word << 8 | u128::from(byte)).into_bound_py_any(py)
        }
    }
}

pub fn typed<'py>(py: Python<'py>, typed: &Typed) -> PyResult<Bound<'py, PyAny>> {
    to_python(py, &typed.value())
}

/// Both keep every unit, so that any text goes back as it came.
fn encoding(unit_size: usize) -> (&'static str, &'static str) {
    match unit_size {
        1 => ("utf-8", "surrogateescape"),
        2 => ("utf-16-le", "surrogatepass"),
        _ => ("utf-32-le", "surrogatepass"),
    }
}

/// The units of a `str` or of `bytes`, with no terminator.
pub fn text_bytes(value: &Bound<PyAny>, element: &Type) -> PyResult<Option<Vec<u8>>> {
    match element.as_scalar() {
        Some(Scalar::Integer(_)) if value.is_instance_of::<PyString>() && element.size() <= 4 => {
            value.call_method1("encode", encoding(element.size()))?.extract().map(Some)
        }
        Some(Scalar::Integer(_)) if element.size() == 1 => {
            Ok(value.cast::<PyBytes>().ok().map(|it| it.as_bytes().into()))
        }
        _ => Ok(None),
    }
}

pub fn wrong_type(name: &str, ty: &Type, value: &Bound<PyAny>) -> PyErr {
    let given = value.get_type().name().map(|it| it.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("`{name}` is {ty}, and cannot be given a value of type {given}"))
}

/// The bits of a scalar of `width` bits.
#[inline]
pub fn scalar_bits(name: &str, ty: &Type, width: usize, value: &Bound<PyAny>) -> PyResult<u128> {
    let beyond = || PyOverflowError::new_err(format!("`{name}` is {ty}, and cannot hold {value}"));
    let refuse = |error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(value.py()) {
            beyond()
        } else {
            wrong_type(name, ty, value)
        }
    };
    match ty.as_scalar().expect("the caller has looked") {
        Scalar::Float(FloatFormat::F32) => match value.extract::<f64>().map_err(refuse)? {
            number if number.is_finite() && (number as f32).is_infinite() => Err(beyond()),
            nan if nan.is_nan()
                && let Some(bits) = single_bits(value) =>
            {
                Ok(bits.into())
            }
            number => Ok(narrow(number).into()),
        },
        Scalar::Float(FloatFormat::F64) => Ok(value.extract::<f64>().map_err(refuse)?.to_bits().into()),
        Scalar::Float(_) => {
            let parsed = samebits::abi::Declarations::new("linux64".parse().expect("it is one")).initialize(
                name,
                ty,
                &initialiser(name, Some(ty), value, 0)?,
            );
            let bytes = parsed.map_err(|error| PyValueError::new_err(error.to_string()))?.data.bytes;
            Ok(bytes.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte)))
        }
        Scalar::Pointer(_) if value.is_none() => Ok(0),
        Scalar::Bool if let Ok(truth) = value.extract::<bool>() => Ok(truth.into()),
        scalar => {
            let number = match value.extract::<i64>() {
                Ok(small) => small.into(),
                Err(_) if width == 128 && scalar.signedness() != Some(true) => {
                    return value.extract().map_err(refuse);
                }
                Err(_) => value.extract::<i128>().map_err(refuse)?,
            };
            let spare = 128 - if matches!(scalar, Scalar::Bool) { 1 } else { width };
            let kept = if scalar.signedness() == Some(true) {
                number << spare >> spare
            } else {
                ((number as u128) << spare >> spare) as i128
            };
            if kept == number && (number >= 0 || scalar.signedness() == Some(true)) {
                Ok(number as u128)
            } else {
                Err(beyond())
            }
        }
    }
}

/// A structure's members, with those of its unnamed members among them, at their offsets.
pub fn members(ty: &Type, start: usize, all: &mut Vec<Field>) {
    let Kind::Record(record) = ty.kind() else { return };
    for field in &record.fields {
        match field.name {
            Some(_) => all.push(Field { offset: start + field.offset, ..field.clone() }),
            None => members(&field.ty, start + field.offset, all),
        }
    }
}

/// Writes a value over `bytes`. A mapping may leave members as they are, and a sequence its last elements.
pub fn encode(name: &str, ty: &Type, value: &Bound<PyAny>, bytes: &mut [u8]) -> PyResult<()> {
    let too_many = |count: usize, room: usize| {
        PyValueError::new_err(format!("`{name}` is {ty}, which has room for {room}, and not {count}"))
    };
    let items = || {
        if value.is_instance_of::<PyString>() { None } else { value.try_iter().ok() }
            .ok_or_else(|| wrong_type(name, ty, value))?
            .take(bytes.len() * 8 + 1)
            .collect::<PyResult<Vec<_>>>()
    };
    match ty.kind() {
        // As a port sees a string or a vector: its length, and then its elements.
        Kind::Record(record)
            if let Some(Container { element, capacity: Some(_), .. }) = ty.as_container() =>
        {
            let (length, data) = (&record.fields[0], &record.fields[1]);
            let count = match text_bytes(value, element)? {
                Some(text) => text.len() / element.size(),
                None => value.len().map_err(|_| wrong_type(name, ty, value))?,
            };
            bytes[..ty.size()].fill(0);
            bytes[..length.ty.size()].copy_from_slice(&(count as u64).to_le_bytes()[..length.ty.size()]);
            encode(name, &data.ty, value, &mut bytes[data.offset..])?;
        }
        Kind::Scalar(_) => {
            let size = ty.size().min(16);
            bytes[..size].copy_from_slice(&scalar_bits(name, ty, 8 * size, value)?.to_le_bytes()[..size]);
        }
        Kind::Array(element, count) | Kind::Vector(element, count) => {
            if let Some(text) = text_bytes(value, element)? {
                let (used, rest) = bytes[..ty.size()]
                    .split_at_mut_checked(text.len())
                    .ok_or_else(|| too_many(text.len() / element.size(), *count))?;
                used.copy_from_slice(&text);
                rest.fill(0);
                return Ok(());
            }
            let items = items()?;
            if items.len() > *count {
                return Err(too_many(items.len(), *count));
            }
            for (index, item) in items.iter().enumerate() {
                encode(&format!("{name}[{index}]"), element, item, &mut bytes[index * element.size()..])?;
            }
        }
        Kind::Record(_) => {
            let mut fields = Vec::new();
            members(ty, 0, &mut fields);
            let own = |field: &Field| field.name.clone().unwrap_or_default();
            let given: Vec<(&Field, Bound<PyAny>)> = if let Ok(mapping) = value.cast::<PyMapping>() {
                let member = |item: Bound<'_, PyAny>| item.extract::<(String, Py<PyAny>)>();
                let find = |(key, value): (String, Py<PyAny>)| match fields.iter().find(|it| own(it) == key) {
                    Some(field) => Ok((field, value.into_bound(mapping.py()))),
                    None => {
                        Err(PyValueError::new_err(format!("`{name}` is {ty}, which has no member {key:?}")))
                    }
                };
                mapping.items()?.iter().map(|item| member(item).and_then(find)).collect::<PyResult<_>>()?
            } else if let Ok(all) =
                fields.iter().map(|it| Ok((it, value.getattr(own(it))?))).collect::<PyResult<Vec<_>>>()
            {
                all
            } else {
                match items()? {
                    items if items.len() > fields.len() => return Err(too_many(items.len(), fields.len())),
                    items => fields.iter().zip(items).collect(),
                }
            };
            for (field, value) in given {
                let (path, bytes) = (format!("{name}.{}", own(field)), &mut bytes[field.offset..]);
                match field.bits {
                    Some(bits) => bits.write(bytes, scalar_bits(&path, &field.ty, bits.width, &value)?),
                    None => encode(&path, &field.ty, &value, bytes)?,
                }
            }
        }
        _ if value.is_none() => {}
        _ => return Err(wrong_type(name, ty, value)),
    }
    Ok(())
}

/// A value as the command line writes it. `ty` is its type, where that is known.
pub fn initialiser(name: &str, ty: Option<&Type>, value: &Bound<PyAny>, depth: usize) -> PyResult<String> {
    let py = value.py();
    if depth > samebits::abi::MAX_DEPTH {
        return Err(PyValueError::new_err(format!("`{name}` is nested too deeply")));
    } else if value.is_instance(class(py, &LITERAL, "Literal")?)? {
        return value.getattr("text")?.extract();
    }
    let mut fields = Vec::new();
    ty.inspect(|ty| members(ty, 0, &mut fields));
    let element = ty.and_then(|ty| match ty.kind() {
        Kind::Array(element, _) | Kind::Vector(element, _) => Some(element),
        _ => ty.as_container().map(|it| &it.element),
    });
    let join = |items: Vec<String>| format!("{{{}}}", items.join(", "));
    let is_plain = ty.filter(|it| {
        matches!(
            it.as_scalar(),
            Some(Scalar::Integer(_) | Scalar::Float(FloatFormat::F32 | FloatFormat::F64))
        )
    });
    let is_text = value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>();
    let is_single = value.is_none() || value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>();
    let is_unfit = |ty: &&Type| match (ty.as_container(), ty.kind()) {
        (Some(container), _) => is_single || (is_text && !container.is_string),
        (_, Kind::Record(_)) => is_text || (is_single && !value.is_none()),
        _ => false,
    };
    Ok(match () {
        _ if let Some(ty) = ty.filter(is_unfit) => return Err(wrong_type(name, ty, value)),
        _ if let Some(ty) = is_plain => format!(
            "bits:{:x}",
            scalar_bits(name, ty, 8 * ty.size(), value)? & u128::MAX >> (128 - 8 * ty.size())
        ),
        _ if value.is_none() => "NULL".into(),
        _ if let Ok(bytes) = value.cast::<PyBytes>() => {
            format!("\"{}\"", bytes.as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
        }
        _ if let Ok(text) = value.cast::<PyString>() => {
            let escape = |c: char| {
                if c.is_ascii() && !c.is_ascii_alphanumeric() {
                    format!("\\{:03o}", c as u8)
                } else {
                    c.into()
                }
            };
            format!("\"{}\"", text.to_cow()?.chars().map(escape).collect::<String>())
        }
        _ if let Ok(number) = value.extract::<i128>() => number.to_string(),
        _ if value.is_instance_of::<PyFloat>()
            || (value.hasattr("__float__")? && !value.hasattr("__len__")?) =>
        {
            match value.extract::<f64>()? {
                nan if nan.is_nan() && nan.to_bits() << 1 != f64::NAN.to_bits() << 1 => {
                    return Err(PyValueError::new_err(format!(
                        "`{name}` is a NaN with a payload in an untyped place; write Literal(\"bits:…\")"
                    )));
                }
                nan if nan.is_nan() => if nan.is_sign_negative() { "-nan" } else { "nan" }.into(),
                number => PyFloat::new(py, number).call_method0("hex")?.extract()?,
            }
        }
        _ if let Ok(mapping) = value
            .cast::<PyDict>()
            .cloned()
            .or_else(|_| value.getattr("__dict__")?.cast_into().map_err(PyErr::from)) =>
        {
            let member = |(key, value): (Bound<PyAny>, Bound<PyAny>)| {
                let key: String = key.extract()?;
                let ty = fields
                    .iter()
                    .find(|it| it.name.as_ref() == Some(&key) && it.bits.is_none())
                    .map(|it| &it.ty);
                Ok(format!(".{key} = {}", initialiser(&format!("{name}.{key}"), ty, &value, depth + 1)?))
            };
            join(mapping.iter().map(member).collect::<PyResult<_>>()?)
        }
        _ => {
            let items = value
                .try_iter()
                .map_err(|_| PyTypeError::new_err(format!("`{name}` cannot be given {value:?}")))?;
            let item = |(index, item): (usize, PyResult<Bound<PyAny>>)| {
                let ty = element.or(fields.get(index).filter(|it| it.bits.is_none()).map(|it| &it.ty));
                initialiser(&format!("{name}[{index}]"), ty, &item?, depth + 1)
            };
            join(items.take(samebits::abi::MAX_SIZE).enumerate().map(item).collect::<PyResult<_>>()?)
        }
    })
}

pub fn has_literal(values: &Bound<pyo3::types::PyTuple>) -> PyResult<bool> {
    let literal = class(values.py(), &LITERAL, "Literal")?;
    Ok(values.iter().any(|it| it.is_instance(literal).unwrap_or(false)))
}
