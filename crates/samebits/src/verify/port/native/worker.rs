//! A worker process, from the inside.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::Setup;
use super::frame::Scratch;
use super::shared::{Shared, Status};
use super::statics::Statics;

/// How often the watchdog looks.
const TICK: Duration = Duration::from_millis(100);
/// How many times longer than a case the port may take to load.
const LOADING_FACTOR: u64 = 8;
/// The time spent on finding out whether a change to the port's globals changes its results.
const PROBING: Duration = Duration::from_millis(50);

/// Runs a [`NativePort`](super::NativePort) for the process that started this one, until that has had enough.
/// It takes over standard input and output.
pub fn serve_port() -> io::Result<()> {
    let mut replies = system::take_output()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let setup: Setup = serde_json::from_str(&line)?;
    let mut requests = system::take_input()?;
    let (mut shared, watched) =
        (Shared::open(Path::new(&setup.shared))?, Shared::open(Path::new(&setup.shared))?);
    // Odd while the port is running, and 1 while it loads.
    let turn = Arc::new(AtomicU64::new(1));
    let (watched_turn, seconds) = (turn.clone(), setup.seconds);
    std::thread::Builder::new().spawn(move || watch(watched.status(), &watched_turn, seconds))?;
    let loaded = Port::load(&setup);
    writeln!(replies, "{}", serde_json::to_string(&loaded.as_ref().map(|_| ()))?)?;
    let Ok(mut port) = loaded else { return Ok(()) };
    loop {
        let mut count = [0; 8];
        turn.fetch_add(1, Ordering::Relaxed);
        if requests.read_exact(&mut count).is_err() {
            return Ok(());
        }
        turn.fetch_add(1, Ordering::Relaxed);
        let (status, before, after) = shared.parts();
        let length = u64::from_le_bytes(count) as usize * setup.frame.size;
        port.run(status, &before[..length], &mut after[..length]);
        replies.write_all(&[0])?;
    }
}

/// Ends the process if the port stays in one case for too long. Ticks and not the clock are counted, so
/// that a suspended run does not look like one.
fn watch(status: &Status, turn: &AtomicU64, seconds: u64) {
    let (mut last, mut still) = ((0, 0), Duration::ZERO);
    loop {
        std::thread::sleep(TICK);
        let now = (turn.load(Ordering::Relaxed), status.position());
        still = if now == last && now.0 % 2 == 1 { still + TICK } else { Duration::ZERO };
        last = now;
        if still.as_secs() >= seconds * if now.0 == 1 { LOADING_FACTOR } else { 1 } {
            status.set_hung();
            std::process::abort();
        }
    }
}

/// The loaded port.
struct Port<'a> {
    setup: &'a Setup,
    function: usize,
    scratch: Scratch,
    statics: Statics,
    /// The globals after loading, and after the last batch.
    pristine: Vec<Vec<u8>>,
    settled: Vec<Vec<u8>>,
}

impl Port<'_> {
    fn load(setup: &Setup) -> Result<Port<'_>, String> {
        let library = system::load(&setup.library).map_err(|error| error.to_string())?;
        // SAFETY: the symbol is taken as a bare address, and its library is never unloaded.
        let function =
            *unsafe { library.get::<usize>(setup.symbol.as_bytes()) }.map_err(|error| error.to_string())?;
        std::mem::forget(library);
        // SAFETY: the distances were measured in this library's file, from this function.
        let statics = unsafe { Statics::new(function, &setup.statics) };
        let (pristine, settled) = (statics.save(), statics.save());
        Ok(Port { setup, function, scratch: setup.frame.scratch(), statics, pristine, settled })
    }

    /// Calls it on records, of which the first is at `first`.
    fn call(&mut self, status: &Status, first: usize, records: &mut [u8]) {
        let begin = |position| status.begin(first + position);
        // SAFETY: the user vouches for the port, and this process exists to take the damage.
        unsafe { self.setup.frame.call_each(self.function, records, &mut self.scratch, begin) }
    }

    /// Most ports leave their globals alone, or fill a table once, so resetting them waits for evidence.
    fn run(&mut self, status: &Status, before: &[u8], after: &mut [u8]) {
        let size = self.setup.frame.size;
        if !status.keeps_state() || self.setup.statics.is_empty() {
            after.copy_from_slice(before);
            self.call(status, 0, after);
            if self.statics.hold(&self.settled) || !self.depends_on_state(status, before, after) {
                return;
            }
            status.set_keeps_state();
        }
        after.copy_from_slice(before);
        for (position, record) in after.chunks_exact_mut(size).enumerate() {
            self.call_afresh(status, position, record);
        }
    }

    fn call_afresh(&mut self, status: &Status, position: usize, record: &mut [u8]) {
        status.set_resets(true);
        self.statics.restore(&self.pristine);
        self.call(status, position, record);
    }

    /// Repeats the latest cases from the globals at loading, and tells whether one comes out otherwise.
    fn depends_on_state(&mut self, status: &Status, before: &[u8], after: &mut [u8]) -> bool {
        let (size, start) = (self.setup.frame.size, Instant::now());
        let records = before.chunks_exact(size).zip(after.chunks_exact_mut(size)).enumerate().rev();
        let mut earlier = vec![0; size];
        let depends = records.take_while(|_| start.elapsed() < PROBING).any(|(position, (input, record))| {
            earlier.copy_from_slice(record);
            record.copy_from_slice(input);
            self.call_afresh(status, position, record);
            earlier != record
        });
        self.settled = self.statics.save();
        depends
    }
}

#[cfg(unix)]
mod system {
    use std::os::fd::{AsFd, AsRawFd};

    use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

    use super::{File, io};

    /// Keeps standard output for replies, and sends what the port prints to standard error.
    pub fn take_output() -> io::Result<File> {
        let own = io::stdout().as_fd().try_clone_to_owned()?;
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both descriptors are open, and the limit is a valid structure.
        unsafe {
            (
                libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO),
                libc::setrlimit(libc::RLIMIT_CORE, &no_core),
            )
        };
        Ok(own.into())
    }

    /// Keeps standard input for requests, and leaves the port an empty one.
    pub fn take_input() -> io::Result<File> {
        let (own, empty) = (io::stdin().as_fd().try_clone_to_owned()?, File::open("/dev/null")?);
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(empty.as_raw_fd(), libc::STDIN_FILENO) };
        Ok(own.into())
    }

    pub fn load(path: &std::ffi::OsStr) -> Result<libloading::Library, libloading::Error> {
        // SAFETY: the user vouches for the port, and this process exists to take the damage.
        unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Into::into)
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};

    use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
    use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
    use windows_sys::Win32::System::Diagnostics::Debug::{
        SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
    };

    use super::{File, io};

    /// Keeps standard output for replies, and sends what the port prints to standard error.
    pub fn take_output() -> io::Result<File> {
        let own = io::stdout().as_handle().try_clone_to_owned()?;
        // SAFETY: the handle and both of the C runtime's descriptors are open.
        unsafe {
            SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle());
            libc::dup2(2, 1);
            SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
        }
        Ok(own.into())
    }

    /// Keeps standard input for requests, and leaves the port an empty one.
    pub fn take_input() -> io::Result<File> {
        let own = io::stdin().as_handle().try_clone_to_owned()?;
        let empty = File::open("NUL")?.into_raw_handle();
        // SAFETY: the handle is never closed, and the name is a C string.
        unsafe {
            libc::dup2(libc::open(c"NUL".as_ptr(), libc::O_RDONLY), 0);
            SetStdHandle(STD_INPUT_HANDLE, empty);
        }
        Ok(own.into())
    }

    pub fn load(path: &std::ffi::OsStr) -> Result<libloading::Library, libloading::Error> {
        // SAFETY: the user vouches for the port, and this process exists to take the damage.
        unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into)
    }
}
