//! C and C++ types, prototypes and values, and where each calling convention puts them.
//!
//! ```
//! use samebits_abi::{Prototype, Target};
//!
//! let prototype = Prototype::parse("int __stdcall add(int a, const int *b)", "win32".parse()?)?;
//! let arguments = prototype.arguments(&["-7", "{1, 2}"])?;
//! assert_eq!(arguments[0].data.bytes, (-7i32).to_le_bytes());
//! assert_eq!(arguments[1].blocks[0].ty.to_string(), "int[2]");
//! assert_eq!(prototype.plan_for(&arguments).callee_pops, 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod convention;
mod declarations;
mod error;
mod library;
mod prototype;
mod shared;
mod syntax;
mod target;
mod types;
mod value;

pub use convention::{
    Convention, Custom, Extension, Finding, Modifiers, Observed, Part, Passing, Piece, Place, Plan, Register,
    Registers, Return, Row,
};
pub use declarations::{Declarations, Hints, Skipped};
pub use error::{Error, Problem, Span};
pub use library::{Container, Contents, Heap, Library, TEXT_CAPACITY, Unreadable, VECTOR_CAPACITY, in_std};
pub use prototype::{Method, Prototype, Role};
pub use target::{Arch, Platform, Target, TargetError};
pub use types::{
    Base, BitRange, Class, Enumeration, Extent, Field, FloatFormat, Integer, Kind, Leaf, Parameter, Pointer,
    Record, Scalar, Signature, Subobject, TablePointer, Type, VirtualSlot,
};
pub use value::{Argument, ArgumentError, Block, Data, Float, Text, Value, bits_hex};

/// The deepest nesting of types, declarators, expressions or braces.
pub const MAX_DEPTH: usize = 64;
/// The most bytes in one type, and in all the memory of one argument.
pub const MAX_SIZE: usize = 16 << 20;
/// The most scalars that [`Type::leaves`] lists.
pub const MAX_LEAVES: usize = 1 << 20;
