//! The command's way to Dask.

use std::ffi::OsString;

use pyo3::prelude::*;

pub struct Dask;

fn with<T>(work: impl FnOnce(Bound<PyModule>) -> PyResult<T>) -> Result<T, String> {
    Python::attach(|py| py.import("samebits.cluster").and_then(work).map_err(|it| it.value(py).to_string()))
}

impl cli::Scheduler for Dask {
    fn shards(&self, address: &str) -> Result<u64, String> {
        with(|module| {
            module.call_method1("_shards", (module.call_method1("_connect", (address,))?,))?.extract()
        })
    }

    fn run(
        &self,
        address: &str,
        lines: Vec<Vec<OsString>>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), String> {
        with(|module| {
            for printed in module.call_method1("_run_all", (address, lines))?.try_iter()? {
                take(printed?.extract()?);
            }
            Ok(())
        })
    }
}
