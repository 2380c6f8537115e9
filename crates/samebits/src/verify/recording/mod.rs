//! Cases with the original's results, against which a port is checked without the binary.
//!
//! A recording is JSON Lines: a header, a line for each case, a summary, and the SHA-256 of all that.

mod file;
mod header;
mod record;
mod replay;
mod turns;

use std::path::{Path, PathBuf};

pub use file::RecordingError;
pub use header::Provenance;
pub(crate) use record::Label;
pub use replay::Replay;

use file::Lines;
use header::{Header, Summary};

use super::VerifyError;
use crate::Error;

/// A file that [`Function::record`](crate::Function::record) has written, and that is known to be whole.
///
/// ```no_run
/// use samebits::verify::{ProgramPort, Recording, Replay, Verdict};
///
/// let recording = Recording::open("ease.jsonl")?;
/// let port = ProgramPort::new("python3 port.py", recording.symbol())?;
/// assert_eq!(recording.replay(&port, &Replay::default(), &|_, _| ())?.verdict, Verdict::Match);
/// # Ok::<(), samebits::Error>(())
/// ```
#[derive(Debug)]
pub struct Recording {
    path: PathBuf,
    header: Header,
    summary: Summary,
    /// The number of lines that are cases.
    count: u64,
    /// Its last line.
    seal: Vec<u8>,
}

impl Recording {
    /// The default number of cases.
    pub const CASES: u64 = 10_000;

    /// Reads the whole file, and refuses one that is cut, edited or something else.
    pub fn open(path: impl AsRef<Path>) -> Result<Recording, Error> {
        let path = path.as_ref();
        let read = || {
            let (mut lines, first) = Lines::open(path)?;
            let (mut line, mut last) = (Vec::new(), Vec::new());
            while lines.next(&mut line)? {
                std::mem::swap(&mut line, &mut last);
                line.clear();
            }
            let header = file::parse(&first, 1)?;
            let summary = file::parse::<header::End>(&last, lines.count)?.summary;
            Ok(Recording {
                path: path.into(),
                header,
                summary,
                count: lines.count.saturating_sub(2),
                seal: lines.seal(),
            })
        };
        read().map_err(|cause| refusal(path, cause))
    }

    /// The port's name for the function.
    pub fn symbol(&self) -> &str {
        &self.header.symbol
    }

    /// The binary that it was made from.
    pub fn provenance(&self) -> &Provenance {
        &self.header.binary
    }

    /// Refuses a recording of any binary but the one with this SHA-256.
    pub fn require_binary(&self, sha256: &str) -> Result<(), Error> {
        let Provenance { name, sha256: own } = self.provenance().clone();
        match own.eq_ignore_ascii_case(sha256.trim()) {
            true => Ok(()),
            false => Err(self.refuse(RecordingError::OtherBinary { name, sha256: own })),
        }
    }

    /// Refuses a recording that would get another label now. A file that is absent now does not count.
    pub(crate) fn require_label(&self, Label { check, files, .. }: &Label) -> Result<(), Error> {
        if self.header.check != *check {
            return Err(self.refuse(RecordingError::Stale));
        }
        match files.iter().find(|(path, digest)| self.header.files.get(*path) != Some(*digest)) {
            Some((path, _)) => Err(self.refuse(RecordingError::ChangedFile(path.clone()))),
            None => Ok(()),
        }
    }

    fn refuse(&self, cause: RecordingError) -> Error {
        refusal(&self.path, cause)
    }
}

fn refusal(path: &Path, cause: RecordingError) -> Error {
    VerifyError::Recording { path: path.into(), cause }.into()
}
