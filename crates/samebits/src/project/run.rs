//! Running a check: against its port, into a recording, or from one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::{Check, Checked, Project, kept};
use crate::verify::{Label, NativePort, Port, ProgramPort, Recording, Replay, Report, Settings, VerifyError};
use crate::{Error, Function};

/// The keys that say where things lie, what runs them or what they are called, and so change no recorded result.
const INCIDENTAL: &[&str] =
    &["port", "command", "symbol", "path", "sha256", "binary", "engine", "lib", "pdb"];

/// The keys that name files of text on which recorded results depend.
const TEXT_FILES: &[&str] = &["types", "names", "cases-from"];

/// A port to check in place of a project's own.
#[derive(Clone, Copy, Debug)]
pub enum Against<'a> {
    /// A shared library.
    Library(&'a Path),
    /// A program, as [`ProgramPort::new`] takes it.
    Command(&'a str),
}

impl Project {
    /// The function that the check's `symbol` or its name gives, in `other` or else in its `port` or `command`.
    /// [`NativePort::open`] says what `worker` is.
    pub fn port(
        &self,
        check: &Check,
        other: Option<Against>,
        worker: Vec<OsString>,
    ) -> Result<Box<dyn Port>, Error> {
        let library = |mut path: PathBuf| {
            if let Some(name) = path.file_name().filter(|_| path.extension().is_none()) {
                use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
                path.set_file_name(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.to_string_lossy()));
            }
            Ok(Box::new(NativePort::open(path, self.symbol(check), worker)?) as Box<dyn Port>)
        };
        let program = |command: &str, folder: Option<PathBuf>| {
            Ok(Box::new(ProgramPort { folder, ..ProgramPort::new(command, self.symbol(check))? })
                as Box<dyn Port>)
        };
        let mut own = self.layers(check).into_iter().rev().map(|it| (it.one("port"), it.one("command")));
        let opened = match (other, own.find(|it| it.0.is_some() || it.1.is_some()).unwrap_or_default()) {
            (Some(Against::Library(path)), _) => library(path.into()),
            (Some(Against::Command(command)), _) => program(command, None),
            (None, (Some(_), Some(command))) => Err(command.refuse("give either `port` or `command` here")),
            (None, (Some(path), None)) => path.blame(|| library(self.path(path)?)),
            (None, (None, Some(command))) => command.blame(|| program(&command.text, Some(self.folder().into()))),
            (None, (None, None)) => Err(check.layer.whole.refuse(
                "it has no port; give the path of your shared library as `port`, or your program as `command`",
            )),
        };
        opened.map_err(|error| self.locate(error, check.layer.whole.line))
    }

    /// Runs a check against the port that `open` gives, after `adjust` has had its say. The mismatches that
    /// earlier runs found are tried first, and new ones are kept beside the project's file.
    pub fn run<P: Port>(
        &self,
        check: &Check,
        open: impl FnOnce() -> Result<P, Error>,
        adjust: impl FnOnce(&mut Settings),
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Checked {
        self.run_by(check, open, adjust, |function, port, settings| function.verify(port, settings, progress))
    }

    /// The same, with `verify` in place of [`Function::verify`]. It may spread the cases over machines.
    pub fn run_by<P: Port>(
        &self,
        check: &Check,
        open: impl FnOnce() -> Result<P, Error>,
        adjust: impl FnOnce(&mut Settings),
        verify: impl FnOnce(&Function, &dyn Port, &Settings) -> Result<Report, Error>,
    ) -> Checked {
        self.timed(check, || {
            let (function, mut settings) = self.prepare(check)?;
            adjust(&mut settings);
            let port = open()?;
            self.with_kept(check, &function, &port, &settings, || verify(&function, &port, &settings))
        })
    }

    /// The part of [`run`](Self::run) that tries and keeps mismatches, around a `whole` run of another kind,
    /// such as a [merge](Function::merge).
    pub fn with_kept(
        &self,
        check: &Check,
        function: &Function,
        port: &dyn Port,
        settings: &Settings,
        whole: impl FnOnce() -> Result<Report, Error>,
    ) -> Result<Report, Error> {
        kept::verify(&kept::path(self.folder(), check), function, port, settings, whole)
    }

    /// [Records](crate::Function::record) a check as `NAME.BINARY.jsonl` in `folder`.
    pub fn record(
        &self,
        check: &Check,
        folder: &Path,
        adjust: impl FnOnce(&mut Settings),
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Checked {
        self.timed(check, || {
            let (function, mut settings) = self.prepare(check)?;
            adjust(&mut settings);
            std::fs::create_dir_all(folder)
                .map_err(|why| Error::File { path: folder.into(), why: why.to_string() })?;
            function.record_as(&recording(folder, check), self.label(check), &settings, progress)
        })
    }

    /// Runs a check from its recording in `folder`, which needs no binary. One that was made from another
    /// build, or before the check or a file that it names was changed, is refused.
    pub fn replay<P: Port>(
        &self,
        check: &Check,
        folder: &Path,
        open: impl FnOnce() -> Result<P, Error>,
        replay: &Replay,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Checked {
        self.timed(check, || {
            let recording = Recording::open(recording(folder, check))?;
            let hash = self.binaries[check.position].one("sha256");
            hash.map_or(Ok(()), |it| it.blame(|| recording.require_binary(&it.text)))?;
            recording.require_label(&self.label(check))?;
            recording.replay(&open()?, replay, progress)
        })
    }

    /// What ties a recording to its check. A file counts by its text, whatever its encoding and its line ends.
    fn label<'a>(&'a self, check: &'a Check) -> Label<'a> {
        let entries = self.layers(check).into_iter().flat_map(|layer| layer.among(TEXT_FILES));
        let files = entries.filter_map(|(_, entry)| {
            let text = names::sheet::read(&self.path(entry).ok()?).ok()?;
            Some((entry.text.clone(), format!("{:x}", Sha256::digest(text))))
        });
        Label { symbol: self.symbol(check), check: Some(self.digest(check)), files: files.collect() }
    }

    /// It changes with anything that the file says of the check's cases and results.
    fn digest(&self, check: &Check) -> String {
        let mut digest = Sha256::new();
        let mut add = |texts: &[&str]| digest.update(serde_json::to_string(texts).expect("they are texts"));
        add(&[&check.name, &check.binary]);
        for layer in self.layers(check) {
            let entries = layer.entries.iter().filter(|it| !INCIDENTAL.contains(&it.0));
            entries.for_each(|(key, it)| add(&[key, &it.name, &it.text]));
            layer.structures.iter().for_each(|it| add(&[&it.to_string()]));
            for stub in &layer.stubs {
                add(&[&stub.calls.unwrap_or(0).to_string(), &stub.is_unordered.to_string()]);
                let lists =
                    [stub.slot.as_slice(), stub.returns.as_slice(), &stub.writes, &stub.reads, &stub.ignore];
                for list in [std::slice::from_ref(&stub.function)].into_iter().chain(lists) {
                    add(&list.iter().flat_map(|it| [&*it.name, &it.text]).collect::<Vec<_>>());
                }
            }
        }
        format!("{:x}", digest.finalize())
    }

    /// Has an error of `work` name its line.
    fn timed(&self, check: &Check, work: impl FnOnce() -> Result<Report, Error>) -> Checked {
        let start = Instant::now();
        let result = work().map_err(|error| {
            let line = match &error {
                Error::Verify(
                    VerifyError::Range { name, .. }
                    | VerifyError::Length { name, .. }
                    | VerifyError::Mask { name, .. },
                ) => self.layers(check).into_iter().rev().find_map(|layer| layer.line_of(name)),
                Error::Verify(VerifyError::Cases { .. }) => {
                    self.last(check, "cases-from").and_then(|it| it.line)
                }
                Error::Verify(VerifyError::TooMany { .. }) => {
                    self.last(check, "exhaustive").and_then(|it| it.line)
                }
                _ => None,
            };
            self.locate(error, line.or(check.layer.whole.line))
        });
        Checked { check: check.clone(), result, time: start.elapsed() }
    }
}

fn recording(folder: &Path, check: &Check) -> PathBuf {
    folder.join(format!("{}.{}.jsonl", file_name(&check.name), file_name(&check.binary)))
}

/// A name that every system takes for a file's, and that no other name gives.
pub(super) fn file_name(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    name.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02x}") })
        .collect()
}
