//! What the printer is told of the original.

use std::ops::Range;
use std::sync::Arc;

use abi::{Prototype, Register};
use exact::Env;
use ir::{Block, FloatKind, Location, Mode, Slot, Type};

/// A process after its start-up.
pub trait Guest {
    /// The code at a place, if it can be lifted.
    fn block(&mut self, at: Location) -> Option<Arc<Block>>;
    /// Reads memory, and tells whether it is there.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool;
    /// The function at an address, if the guest's own code does not answer for it.
    fn import(&self, address: u64) -> Option<Import>;
    /// Runs an [`Answer::Fixed`] function.
    fn serve(&mut self, address: u64, arguments: &[u64]) -> Option<u64>;
    /// The name of what starts at an address.
    fn symbol(&self, address: u64) -> Option<String>;
    /// The likely types of the function at an address.
    fn prototype(&self, address: u64) -> Option<Prototype>;
    /// Whether an address is among instructions.
    fn is_code(&self, address: u64) -> bool;
    /// The variable around an address, if its size is known, and the section.
    fn extents(&self, address: u64) -> (Option<Range<u64>>, Range<u64>);
    /// The slot that holds a register in a mode.
    fn slot(&self, register: Register, mode: Mode) -> Slot;
    /// What the x87 control word selects in a mode.
    fn x87_env(&self, mode: Mode) -> Env;
    /// A mode with one more value on the x87 stack.
    fn x87_pushed(&self, mode: Mode) -> Mode;
}

/// A function from outside the guest's code.
#[derive(Clone, Debug)]
pub struct Import {
    /// Its name.
    pub name: String,
    /// Whether the user answers for it.
    pub is_stub: bool,
    /// Its types and what it does, if those are known.
    pub known: Option<(Prototype, Answer)>,
}

/// What an [`Import`] does.
#[derive(Clone, Debug)]
pub enum Answer {
    /// It ends the process.
    Stop,
    /// It gives the same answer throughout a call, or only keeps the system's books.
    Fixed,
    /// `memcpy` and `memmove`.
    Copy,
    /// `memset`.
    Fill,
    /// `strlen`.
    Length,
    /// `strcmp`.
    Compare {
        /// Whether it gives only the sign of the difference, as Microsoft's does.
        is_sign: bool,
    },
    /// `fmod`.
    Remainder,
    /// One float operation, for operands on which all runtimes agree.
    Float(FloatKind, exact::Rounding),
    /// The user answers for it, with these bits for one call after another.
    Stub(Vec<u128>),
}

/// The machine as the function begins.
#[derive(Clone, Debug)]
pub struct Start {
    /// The first instruction, in a mode that computes status flags.
    pub at: Location,
    /// The type of each slot.
    pub slots: Vec<Type>,
    /// The slot of the stack pointer.
    pub sp: Slot,
    /// The slot of the return address, unless that is on the stack.
    pub link: Option<Slot>,
    /// The slots that hold the same in every call: the stack pointer, and those that lead to the thread.
    pub fixed: Vec<(Slot, u128)>,
    /// The slots of sticky float flags, each with the bits that it can have.
    pub status: Vec<(Slot, u128)>,
    /// The address to which the function returns.
    pub return_address: u64,
    /// The addresses of the stack.
    pub stack: Range<u64>,
}

/// What to port.
#[derive(Clone, Debug)]
pub struct Job {
    /// The name of the exported function.
    pub name: String,
    /// The name of the crate's folder.
    pub folder: String,
    /// Where the original is from, in words.
    pub origin: String,
    /// Its types in the guest.
    pub prototype: Prototype,
    /// Its types on the host.
    pub ported: Prototype,
    /// The machine at its first instruction.
    pub start: Start,
    /// Pointer parameters, each with its number of elements: a product of numbers and parameters.
    pub lengths: Vec<(String, String)>,
    /// The addresses of `errno`, to which writes are dropped.
    pub errno: Vec<u64>,
    /// The globals that the user has set.
    pub bound: Vec<Range<u64>>,
    /// How many bytes to take for a table whose end the code does not show.
    pub guessed_bytes: u64,
    /// Whether it is a callee, which only the port itself calls.
    pub is_routine: bool,
}

/// Why a function cannot be written in Rust.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    /// The instruction at fault, unless the prototype is.
    pub address: Option<u64>,
    /// What it does that cannot be expressed.
    pub reason: String,
}

impl Refusal {
    pub(crate) fn at(address: u64, reason: impl Into<String>) -> Refusal {
        Refusal { address: Some(address), reason: reason.into() }
    }

    pub(crate) fn of_types(reason: impl Into<String>) -> Refusal {
        Refusal { address: None, reason: reason.into() }
    }
}
