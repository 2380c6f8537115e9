//! The native part of the Python package. `python/samebits/_native.pyi` documents it.
#![cfg(feature = "extension")]

mod arguments;
mod binary;
mod bindings;
mod callable;
mod changes;
mod cluster;
mod errors;
mod function;
mod guest;
mod hooks;
mod many;
mod project;
mod session;
mod study;
mod values;
mod verify;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command line, whose first word is the program's name.
#[pyfunction]
fn run_command(py: Python, words: Vec<OsString>) -> PyResult<u8> {
    let program = verify::program(py)?;
    Ok(py.detach(|| cli::run(words, program, Some(Box::new(cluster::Dask)))))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(errors::watch_signals, module)?)?;
    module.add_function(wrap_pyfunction!(binary::load, module)?)?;
    module.add_function(wrap_pyfunction!(verify::replay, module)?)?;
    module.add_class::<binary::Binary>()?;
    module.add_class::<function::Function>()?;
    module.add_class::<session::Session>()?;
    module.add_class::<guest::Guest>()?;
    module.add_class::<project::Project>()
}
