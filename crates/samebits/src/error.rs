//! Everything that can go wrong.

use std::path::PathBuf;

use abi::Finding;
use os::Failure;

/// Why there is no result. Text from the user or the binary is shown with its control characters escaped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is missing, damaged or of another kind.
    #[error(transparent)]
    Open(#[from] image::OpenError),
    /// A PDB, a map or a table of names is unreadable, or is not this binary's.
    #[error(transparent)]
    Names(#[from] names::NamesError),
    /// Debug information knows the function, but its types cannot be written as a prototype.
    #[error(transparent)]
    DebugTypes(#[from] names::TypesError),
    /// The file cannot be made into a process.
    #[error("cannot load {path:?}: {cause}")]
    Load {
        /// The path as given.
        path: PathBuf,
        /// What went wrong.
        cause: os::LoadError,
    },
    /// The file's code is compressed or encrypted, so nothing that it computes would mean anything.
    #[error("cannot run {path:?}: {packing}")]
    Packed {
        /// The path as given.
        path: PathBuf,
        /// What shows it.
        packing: image::Packing,
    },
    /// A function's Rust types do not fit its prototype.
    #[error("the Rust types do not fit: {0}")]
    Signature(String),
    /// A file cannot be read or written, or is not the one that is wanted.
    #[error("{path:?}: {why}")]
    File {
        /// The path as given.
        path: PathBuf,
        /// What is wrong.
        why: String,
    },
    /// Something in a project file is wrong.
    #[error("{}:{line}: {cause}", path.as_deref().map_or("line".into(), |it| plain(&it.to_string_lossy())))]
    AtLine {
        /// The file, once it is known.
        path: Option<PathBuf>,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: Box<Error>,
    },
    /// A target or an ABI has no such name.
    #[error(transparent)]
    Target(#[from] abi::TargetError),
    /// An option sets something that the binary's processor does not have.
    #[error("{option} does not fit this binary: {advice}")]
    FloatOption {
        /// Its name on the command line.
        option: &'static str,
        /// Why, and what to use.
        advice: &'static str,
    },
    /// The prototype does not parse.
    #[error("bad prototype: {0}")]
    Prototype(#[from] abi::Error),
    /// A name or an address stands where a prototype is needed.
    #[error("{name:?} alone gives no types; write a prototype, such as {example}")]
    NoTypes {
        /// The text as given.
        name: String,
        /// What to write instead.
        example: String,
    },
    /// A header cannot be read at all.
    #[error("cannot read the types in {path:?}: {why}")]
    Header {
        /// The path as given.
        path: PathBuf,
        /// What is wrong.
        why: String,
    },
    /// A mangled name leaves something open.
    #[error("the mangled name of `{}` does not tell {}; {}", plain(name), plain(what), plain(advice))]
    Untold {
        /// The function's name and parameters.
        name: String,
        /// What is missing.
        what: String,
        /// How to give it.
        advice: String,
    },
    /// A name stands for several functions, or for none with the parameters that were written.
    #[error("{why}; choose one by its parameters or its mangled name:{}", lines("", &choices.iter().map(|it| plain(it)).collect::<Vec<_>>()))]
    Overloads {
        /// Which of those.
        why: String,
        /// Each one's name and parameters, and then its symbol.
        choices: Vec<String>,
    },
    /// An object cannot be made or passed, or a class lacks what was asked for.
    #[error("{}", plain(.0))]
    Object(String),
    /// A string or a vector cannot be read after the call.
    #[error("{0}; check the prototype, and the library (--std-library)")]
    Contents(String),
    /// The name or address leads to no one place.
    #[error(transparent)]
    Resolve(#[from] image::ResolveError),
    /// It leads to data.
    #[error(
        "{name:?} is at {address:#x}, which is data and not code; list the functions with `samebits info`"
    )]
    NotCode {
        /// The function's name.
        name: String,
        /// Its address.
        address: u64,
    },
    /// Its code cannot be followed.
    #[error(transparent)]
    Unreadable(analysis::Error),
    /// The decoration of the function's name puts the arguments elsewhere than the prototype does.
    #[error("the prototype does not fit the function: {0}")]
    Decoration(String),
    /// The arguments do not fit the prototype.
    #[error(transparent)]
    Argument(#[from] abi::ArgumentError),
    /// The arguments do not fit in the guest.
    #[error("the arguments need more than {} MiB of {place}, which is the limit; pass less", limit >> 20)]
    TooLarge {
        /// Where they would go.
        place: &'static str,
        /// The bytes that they may take.
        limit: u64,
    },
    /// The process cannot be prepared as asked.
    #[error(transparent)]
    Control(#[from] crate::ControlError),
    /// A port cannot be checked.
    #[error(transparent)]
    Verify(#[from] crate::verify::VerifyError),
    /// A cluster cannot be reached, or has not run a shard.
    #[error("cannot use the cluster: {}", .0.lines().map(plain).collect::<Vec<_>>().join("\n"))]
    Cluster(String),
    /// A port cannot be written or built.
    #[error(transparent)]
    Port(#[from] crate::PortError),
    /// The function returned, but not as its prototype says, so the result cannot be trusted.
    #[error(
        "the prototype does not fit the function, so there is no result{}{}",
        lines("", findings),
        lines("hint: ", hints)
    )]
    Convention {
        /// What it did.
        findings: Vec<Finding>,
        /// What else is known of the mistake.
        hints: Vec<String>,
    },
    /// The function given to [`on_long_runs`](crate::on_long_runs) has stopped the work.
    #[error("the run was interrupted")]
    Interrupted,
    /// The function did not return.
    #[error("{failure}{}", lines("hint: ", hints))]
    Guest {
        /// Why, and where.
        failure: Box<Failure>,
        /// What to try.
        hints: Vec<String>,
    },
}

/// A text that stays on its line, and cannot steer a terminal.
pub(crate) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn lines(label: &str, items: &[impl ToString]) -> String {
    items.iter().map(|item| format!("\n  {label}{}", item.to_string())).collect()
}

impl Error {
    /// Fails if the work that began then has been interrupted.
    pub(crate) fn unless_interrupted(start: engine::Start) -> Result<(), Error> {
        if start.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// For a call of a function with bindings.
    pub(crate) fn has_bindings() -> Error {
        Error::Object("a function with bindings can be verified, and not called".into())
    }

    /// Names a line, unless it names one already.
    pub(crate) fn at_line(self, line: Option<usize>) -> Error {
        match line {
            Some(line) if !matches!(self, Error::AtLine { .. }) => {
                Error::AtLine { path: None, line, cause: self.into() }
            }
            _ => self,
        }
    }

    /// A name for scripts.
    pub fn kind(&self) -> &'static str {
        match self {
            Error::Open(_) | Error::Names(_) | Error::Load { .. } | Error::Packed { .. } => "file",
            Error::Header { .. } | Error::File { .. } => "file",
            Error::Untold { .. } | Error::Signature(_) | Error::Contents(_) => "prototype",
            Error::Overloads { .. } => "name",
            Error::Object(_) => "argument",
            Error::Target(_) | Error::FloatOption { .. } | Error::Control(_) => "option",
            Error::Prototype(_) | Error::DebugTypes(_) | Error::NoTypes { .. } => "prototype",
            Error::Resolve(_) | Error::NotCode { .. } | Error::Unreadable(_) => "name",
            Error::Argument(_) | Error::TooLarge { .. } => "argument",
            Error::Convention { .. } | Error::Decoration(_) => "convention",
            Error::Port(_) => "port",
            Error::Cluster(_) => "cluster",
            Error::Interrupted => "interrupted",
            Error::Verify(error) => error.kind(),
            Error::AtLine { cause, .. } => cause.kind(),
            Error::Guest { failure, .. } => failure.cause.kind(),
        }
    }
}
