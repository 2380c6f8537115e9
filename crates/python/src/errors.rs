//! Errors on their way into Python, and exceptions on their way through the emulator.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use samebits::{Error, ToJson};

use crate::hooks::Hooks;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// That of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// Set from Ctrl-C until the main thread has raised it. Meanwhile every run stops.
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// What ends this thread's run, and whether a signal handler has raised it.
    static RAISED: RefCell<Option<(PyErr, bool)>> = const { RefCell::new(None) };
}

/// Has long runs look for Ctrl-C.
#[pyfunction]
pub fn watch_signals() {
    samebits::on_long_runs(is_interrupted);
}

fn is_interrupted() -> bool {
    // This also gives other threads their turn. Only the main thread gets a signal.
    let check = |py: Python| {
        py.detach(|| ());
        py.check_signals()
    };
    if !IS_INTERRUPTED.load(Ordering::Relaxed)
        && let Some(Err(signal)) = Python::try_attach(check)
    {
        RAISED.set(Some((signal, true)));
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    }
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// [`settle`] for work that runs the guest on threads of its own. This one looks for Ctrl-C meanwhile.
pub fn aside<T: Send>(
    py: Python,
    hooks: &[&Hooks],
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    let raised = || hooks.iter().fold(None, |first, it| first.or(it.take_raised(py)));
    raised();
    let result = py.detach(|| {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel::<()>();
            let running = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                let _until_the_end = sender;
                work()
            })?;
            while receiver.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                is_interrupted();
            }
            std::io::Result::Ok(running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })?;
    let result = settle(py, result);
    raised().map_or(result, Err)
}

/// Runs Python code for a guest, unless some has failed already. The first exception waits for [`settle`].
pub fn guard<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T, &'static str> {
    let why = "it raised an exception";
    if RAISED.with_borrow(Option::is_some) {
        return Err(why);
    }
    Python::attach(work).map_err(|error| {
        RAISED.with_borrow_mut(|first| _ = first.get_or_insert((error, false)));
        why
    })
}

/// What a run comes to: Ctrl-C, an exception of its Python code, or its own result.
#[inline]
pub fn settle<T>(py: Python, result: Result<T, Error>) -> PyResult<T> {
    let Some((raised, is_signal)) = RAISED.take() else {
        return result.map_err(|error| exception(py, &error));
    };
    if is_signal {
        IS_INTERRUPTED.store(false, Ordering::Relaxed);
    }
    Err(raised)
}

#[cold]
fn exception(py: Python, error: &Error) -> PyErr {
    let text = error.to_json().to_string();
    let made = py.import("samebits.errors").and_then(|it| it.call_method1("from_json", (text,)));
    made.map_or_else(|error| error, PyErr::from_value)
}
