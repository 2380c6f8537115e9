//! What stands on the other side of a check.

mod binary;
mod child;
mod native;
mod program;

use abi::{Argument, Prototype};

pub use binary::{BinaryPort, Notes};
pub use native::{NativePort, serve_port};
pub use program::ProgramPort;

use super::Shape;
use crate::Error;
use crate::error::plain;

/// What a port is told of the original.
#[derive(Clone, Copy, Debug)]
pub struct Original<'a> {
    /// The function's types.
    pub prototype: &'a Prototype,
    /// Its arguments, with the objects that they point to. Their values mean nothing.
    pub arguments: &'a [Argument],
    /// The layout of the records that the port is given, and of those that it fills.
    pub shape: &'a Shape,
    /// The same bytes as users know them: for a check with bindings, as the members of `In` and `Out`.
    pub members: &'a Shape,
    /// Whether it is such a check.
    pub has_bindings: bool,
    /// Whether the first of those outputs is a log of the calls of stubs.
    pub has_calls: bool,
    /// The most cases in a batch.
    pub batch: usize,
    /// The most instructions that the original takes on a case.
    pub budget: u64,
}

/// Another implementation of a function.
pub trait Port: Sync {
    /// Makes what one thread needs to call it.
    fn connect(&self, original: &Original) -> Result<Box<dyn Connection + '_>, Error>;

    /// A text that changes whenever its code does, such as a hash. Without one, no [`Part`](super::Part) can
    /// be tied to it.
    fn identity(&self) -> Result<Option<String>, Error> {
        Ok(None)
    }
}

impl Port for Box<dyn Port> {
    fn connect(&self, original: &Original) -> Result<Box<dyn Connection + '_>, Error> {
        (**self).connect(original)
    }

    fn identity(&self) -> Result<Option<String>, Error> {
        (**self).identity()
    }
}

/// One thread's way to a [`Port`].
pub trait Connection {
    /// Fills an output record for each input record, up to the first case on which the port fails. Gives
    /// the position of that case, and what happened.
    fn run(&mut self, inputs: &[u8], outputs: &mut [u8]) -> Result<Option<(usize, Mishap)>, Error>;

    /// Whether the port has been seen to carry state from one call to the next, which was undone.
    fn keeps_state(&self) -> bool {
        false
    }
}

/// Why a port gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Mishap {
    /// It crashed, panicked or ended its process.
    #[error("the port {how}{}", said.lines().map(|line| format!("\n  {}", plain(line))).collect::<String>())]
    Crashed {
        /// How: `crashed with SIGSEGV`.
        how: String,
        /// The last that it printed.
        said: String,
    },
    /// It was still running when its time was up.
    #[error("the port did not end in {seconds} seconds")]
    Hung {
        /// That time.
        seconds: u64,
    },
    /// It is a program, and has written something other than the outputs of a case.
    #[error("line {line} of the port's output is no answer: {why}\n  {}", plain(text))]
    Garbled {
        /// The line, counted from 1 in the output of one process.
        line: u64,
        /// Its start.
        text: String,
        /// What is wrong with it.
        why: String,
    },
    /// It wrote outside an object.
    #[error("the port wrote past the end of `{}`", object.escape_debug())]
    Overran {
        /// The object's name.
        object: String,
    },
    /// It is a second binary, and did not return.
    #[error("the port stopped: {why}")]
    Stopped {
        /// Whether that is because its budget ran out.
        is_endless: bool,
        /// The cause, the place and the callers.
        why: String,
    },
    /// It gave a number that the original's narrower type has no room for.
    #[error(
        "the port gives {value:#x} for `{}`, which has only {bits} bits in the original; \
         to compare those alone, declare it with a type of that size",
        path.escape_debug()
    )]
    TooWide {
        /// The output.
        path: String,
        /// Its bits in the port.
        value: u128,
        /// Its width in the original.
        bits: usize,
    },
}

impl Mishap {
    /// A name for scripts.
    pub fn kind(&self) -> &'static str {
        match self {
            Mishap::Crashed { .. } | Mishap::Stopped { is_endless: false, .. } => "crash",
            Mishap::Hung { .. } | Mishap::Stopped { is_endless: true, .. } => "hang",
            Mishap::Garbled { .. } => "garbled",
            Mishap::TooWide { .. } => "too-wide",
            Mishap::Overran { .. } => "overrun",
        }
    }
}
