//! Guest memory, interpreter and JIT of samebits.
//!
//! A [`Machine`] runs the IR of any [`ir::Isa`]. The interpreter is the reference. The JIT compiles
//! what has become hot, and whenever its code meets something unusual it leaves, with the exact guest
//! state, and lets the interpreter decide.

mod blocks;
mod calls;
mod context;
mod interpreter;
mod interrupt;
mod jit;
mod machine;
mod memory;
mod observer;
mod stop;

pub use blocks::Branch;
pub use interrupt::{Start, on_long_runs};
pub use machine::{
    Engine, Machine, Move, Place, Reached, Records, Routine, Series, Snapshot, Statistics, Translations,
};
pub use memory::{Access, Backing, Fault, MapError, Memory, PAGE, Permissions, Sighting, Watch};
pub use observer::Observer;
pub use stop::Stop;
