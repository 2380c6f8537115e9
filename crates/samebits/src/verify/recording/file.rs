//! The lines of a recording, and the seal that is the last of them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::plain;
use crate::files::Draft;

/// It grows with each change of the format.
pub(super) const VERSION: u32 = 1;
/// What every version begins with, before its number.
const MARK: &[u8] = br#"{"samebits":"recording","version":"#;
const SEAL: &str = r#"{"sha256":""#;
/// The most bytes in a line.
const LINE_LIMIT: u64 = 256 << 20;

/// Why a recording cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    /// The system cannot read or write it.
    #[error("cannot be read or written: {0}")]
    Io(#[from] io::Error),
    /// It is some other file.
    #[error("is no recording; make one with `samebits record`")]
    Foreign,
    /// It has this version of the format.
    #[error(
        "has version {0} of the format, and this release reads version {VERSION}; record it again, or install the samebits that wrote it"
    )]
    Version(u32),
    /// Its last line is missing.
    #[error("is cut short; get a whole copy, or record it again")]
    Cut,
    /// It does not fit its checksum.
    #[error("has been edited or damaged since it was recorded; get a whole copy, or record it again")]
    Edited,
    /// It fits its checksum, but this release does not understand it.
    #[error("cannot be read on line {line}: {}; record it again", plain(why))]
    Line {
        /// The line, from 1.
        line: u64,
        /// What is wrong there.
        why: String,
    },
    /// It is of another binary than the one that was asked for.
    #[error("was recorded from another build, {name:?} with the SHA-256 {}; record it again", sha256.escape_debug())]
    OtherBinary {
        /// The name of that binary's file.
        name: String,
        /// Its hash.
        sha256: String,
    },
    /// The project's check is no longer the one that was recorded.
    #[error(
        "was not recorded from this check as the project has it now; record it again with `samebits check --record`"
    )]
    Stale,
    /// A file that the project's check names is no longer the one that it was recorded with.
    #[error("was recorded before {0:?} changed; record it again with `samebits check --record`")]
    ChangedFile(String),
    /// It lacks the case that was asked for.
    #[error("holds no case {0}")]
    NoSuchCase(u64),
}

pub(super) fn parse<'a, T: serde::Deserialize<'a>>(text: &'a [u8], line: u64) -> Result<T, RecordingError> {
    serde_json::from_slice(text).map_err(|error| RecordingError::Line { line, why: error.to_string() })
}

fn seal(digest: &Sha256) -> Vec<u8> {
    format!("{SEAL}{:x}\"}}\n", digest.clone().finalize()).into()
}

/// A recording that is being written.
pub(super) struct Writer {
    draft: Draft,
    digest: Sha256,
}

impl Writer {
    pub fn create(path: &Path) -> io::Result<Writer> {
        Ok(Writer { draft: Draft::new(path)?, digest: Sha256::new() })
    }

    /// Adds whole lines.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.digest.update(lines);
        self.draft.write_all(lines)
    }

    pub fn write_json(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        self.write((serde_json::to_string(value)? + "\n").as_bytes())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.draft.write_all(&seal(&self.digest))?;
        self.draft.finish()
    }
}

/// A recording that is being read. Line ends may have been changed to Windows', as git does.
pub(super) struct Lines {
    reader: BufReader<File>,
    digest: Sha256,
    /// The lines so far, without the seal.
    pub count: u64,
}

impl Lines {
    /// Also gives the first line.
    pub fn open(path: &Path) -> Result<(Lines, Vec<u8>), RecordingError> {
        // A pipe would wait for its writer, and cannot be read twice.
        if !std::fs::metadata(path)?.is_file() {
            return Err(RecordingError::Foreign);
        }
        let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
        if reader.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            reader.consume(3);
        }
        let start = reader.fill_buf()?;
        let Some(rest) = start.strip_prefix(MARK) else {
            return Err(if MARK.starts_with(start) { RecordingError::Cut } else { RecordingError::Foreign });
        };
        let digits = &rest[..rest.iter().take_while(|it| it.is_ascii_digit()).count()];
        if let Some(version) = String::from_utf8_lossy(digits).parse().ok().filter(|&it| it != VERSION) {
            return Err(RecordingError::Version(version));
        }
        let (mut lines, mut first) = (Lines { reader, digest: Sha256::new(), count: 0 }, Vec::new());
        lines.next(&mut first).map(|_| (lines, first))
    }

    /// Appends a line with its line feed. At the seal, which it checks, it gives `false` instead.
    pub fn next(&mut self, text: &mut Vec<u8>) -> Result<bool, RecordingError> {
        let start = text.len();
        (&mut self.reader).take(LINE_LIMIT).read_until(b'\n', text)?;
        let is_whole = text[start..].ends_with(b"\n");
        text.truncate(start + text[start..].trim_ascii_end().len());
        text.push(b'\n');
        match &text[start..] {
            line if line.starts_with(SEAL.as_bytes()) && line.ends_with(b"}\n") => {
                let mut rest = Vec::new();
                (&mut self.reader).take(1 << 10).read_to_end(&mut rest)?;
                let is_last = rest.trim_ascii().is_empty() && self.reader.fill_buf()?.is_empty();
                (is_last && text.split_off(start) == self.seal())
                    .then_some(false)
                    .ok_or(RecordingError::Edited)
            }
            line if is_whole => {
                self.digest.update(line);
                self.count += 1;
                Ok(true)
            }
            _ => Err(RecordingError::Cut),
        }
    }

    /// The line that vouches for those so far.
    pub fn seal(&self) -> Vec<u8> {
        seal(&self.digest)
    }
}
