//! The operations.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use exact::Env;
use exact::arm::Fixed;
use exact::packed::{Lane, LaneOp};

use crate::{Location, Mode, Slot, Type, Value};

/// One operation. The type of its result stands beside it, in its [`Inst`](crate::Inst).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A guest instruction starts, so the registers hold the exact guest state.
    Begin {
        /// The mode at this instruction.
        mode: Mode,
        /// The flags that it reads. The builder forwards values, so there may be no `Get` of them.
        flags_read: u16,
    },
    /// Reads a register.
    Get(Slot),
    /// Writes a register.
    Set(Slot, Value),
    /// Writes the last value to a flag if the first is true. Unlike a `Select`, it does not count as a read.
    SetIf(Value, Slot, Value),
    /// Reads little-endian memory at an address.
    Load(Value),
    /// Writes the second value to the address in the first.
    Store(Value, Value),
    /// Stops the guest at this instruction if the condition holds.
    TrapIf(Value, Trap),
    /// Skips the rest of the block and goes on at another place if the condition holds. For rare cases.
    LeaveIf(Value, Location),
    /// A value that depends on the edge by which its block was entered. Only in SSA form.
    Param,

    /// A constant, by its bits.
    Const(u128),
    /// An operation on one value.
    Unary(UnaryOp, Value),
    /// An operation on two integers of the result's type. The bitwise ones take vectors too.
    Binary(BinaryOp, Value, Value),
    /// A test of two integers of one type.
    Compare(Cond, Value, Value),
    /// The second value if the first is true, else the third.
    Select(Value, Value, Value),
    /// The n-th piece of an integer or vector, counted from the low end in pieces of the result's size.
    Extract(Value, u8),
    /// The first value with its n-th piece replaced by the last value.
    Insert(Value, u8, Value),
    /// Picks each byte of the result from the 32 bytes of two vectors.
    Shuffle(Value, Value, [u8; 16]),
    /// An integer operation on each lane of two vectors. The second operand of a shift is an `I64`.
    Lanes(LaneOp, Lane, Value, Value),
    /// The top bit of each lane, as an `I32`.
    SignBits(Lane, Value),
    /// A float operation, on scalars or on each lane. Operands that it does not need repeat the first.
    Float(FloatOp, [Value; 3]),
    /// Compares two floats, and gives the table's entry for the outcome.
    Order(Env, Value, Value, Outcomes),
    /// The [`exact::Flags`] that a `Float` operation raised, over all lanes, as an `I8`.
    Status(Value),
    /// A pure function that has no operation of its own. Operands that it does not need repeat the first.
    Call(&'static Intrinsic, [Value; 4]),
}

impl Op {
    /// Whether the result depends on the operands alone, with no other effect.
    #[inline]
    pub fn is_pure(&self) -> bool {
        !self.has_effect() && !matches!(self, Op::Get(_) | Op::Param)
    }

    /// Whether the operation must run even if nothing uses its result. A load may fault.
    #[inline]
    pub fn has_effect(&self) -> bool {
        matches!(
            self,
            Op::Begin { .. }
                | Op::Set(..)
                | Op::SetIf(..)
                | Op::Load(_)
                | Op::Store(..)
                | Op::TrapIf(..)
                | Op::LeaveIf(..)
        )
    }

    /// The same operation, with each operand replaced by `f` of it, in order.
    #[inline]
    pub fn map(mut self, mut f: impl FnMut(Value) -> Value) -> Op {
        let mut map = |value: &mut Value| *value = f(*value);
        match &mut self {
            Op::Begin { .. } | Op::Get(_) | Op::Param | Op::Const(_) => {}
            Op::Set(_, a)
            | Op::Load(a)
            | Op::TrapIf(a, _)
            | Op::LeaveIf(a, _)
            | Op::Unary(_, a)
            | Op::Extract(a, _)
            | Op::SignBits(_, a)
            | Op::Status(a) => map(a),
            Op::Store(a, b)
            | Op::SetIf(a, _, b)
            | Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Insert(a, _, b)
            | Op::Shuffle(a, b, _)
            | Op::Lanes(_, _, a, b)
            | Op::Order(_, a, b, _) => [a, b].into_iter().for_each(map),
            Op::Select(a, b, c) => [a, b, c].into_iter().for_each(map),
            Op::Float(_, operands) => operands.iter_mut().for_each(map),
            Op::Call(_, operands) => operands.iter_mut().for_each(map),
        }
        self
    }

    /// Calls `f` on each operand, in order.
    #[inline]
    pub fn for_each_operand(&self, mut f: impl FnMut(Value)) {
        self.map(|value| {
            f(value);
            value
        });
    }
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Widens an integer with zeros.
    ZeroExtend,
    /// Widens an integer with its sign.
    SignExtend,
    /// The same bits as another type of that size. An `F80` is the low 80 bits of a `V128`.
    Bitcast,
    /// The number of set bits.
    CountOnes,
    /// The number of zeros above the highest set bit; the width for zero.
    LeadingZeros,
    /// The number of zeros below the lowest set bit; the width for zero.
    TrailingZeros,
    /// The bytes in reverse order.
    SwapBytes,
    /// Whether the low byte has an even number of set bits.
    EvenParity,
    /// A float with its sign bit flipped, NaN or not.
    FlipSign,
    /// A float with its sign bit cleared, NaN or not.
    ClearSign,
}

/// An operation on two integers. Results wrap, and shift counts are taken modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the usual ones")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// The upper half of the unsigned product.
    MulHighUnsigned,
    /// The upper half of the signed product.
    MulHighSigned,
    /// Division by zero gives zero, here and below; a lifter traps first if its processor does.
    DivUnsigned,
    DivSigned,
    RemUnsigned,
    RemSigned,
    And,
    Or,
    Xor,
    Shl,
    /// Shifts in zeros.
    Shr,
    /// Shifts in the sign.
    Sar,
    RotateLeft,
    RotateRight,
}

impl BinaryOp {
    /// Whether this is a quotient or a remainder.
    pub fn divides(self) -> bool {
        matches!(self, Self::DivUnsigned | Self::DivSigned | Self::RemUnsigned | Self::RemSigned)
    }
}

/// A test of two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Less, unsigned.
    Below,
    /// Less or equal, unsigned.
    BelowOrEq,
    /// Less, signed.
    Less,
    /// Less or equal, signed.
    LessOrEq,
    /// The signed sum does not fit.
    AddOverflows,
    /// The signed difference does not fit.
    SubOverflows,
    /// The signed product does not fit.
    MulOverflows,
    /// Adding the low four bits carries.
    NibbleCarries,
    /// Subtracting the low four bits borrows.
    NibbleBorrows,
}

/// A float operation, with all that decides its bits.
///
/// When the result's type is `V128`, it works on as many low lanes as fit in both the operands and
/// the result, and the rest of the result is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatOp {
    /// What it computes.
    pub kind: FloatKind,
    /// The type of an operand, or of its lanes.
    pub from: Type,
    /// The type of the result, or of its lanes.
    pub to: Type,
    /// The rounding, precision, flushing and NaN rules.
    pub env: Env,
}

/// What a [`FloatOp`] computes: the method of [`Env`] with the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "documented at the methods of `Env`")]
pub enum FloatKind {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    MulAdd {
        negate_product: bool,
        negate_addend: bool,
    },
    Min,
    Max,
    RoundToIntegral,
    Convert,
    Widen,
    FromInt,
    ToInt,
    MinNumber,
    MaxNumber,
    MulExtended,
    ReciprocalStep,
    ReciprocalRootStep,
    ReciprocalEstimate,
    ReciprocalRootEstimate,
    ReciprocalExponent,
    RoundToRange {
        bits: u8,
    },
    FromFixed(Fixed),
    ToFixed(Fixed),
    ToIntWrapping,
    FromAlternativeHalf,
    ToAlternativeHalf,
    WidenHalf,
    /// All ones where the outcome is one of those that `holds` lists, in the order of [`Outcomes`].
    Compare {
        holds: [bool; 4],
        signalling: bool,
    },
}

impl FloatKind {
    /// The number of operands that it needs.
    pub fn arity(self) -> usize {
        match self {
            Self::MulAdd { .. } => 3,
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Compare { .. } => 2,
            Self::Min | Self::Max | Self::MinNumber | Self::MaxNumber => 2,
            Self::MulExtended | Self::ReciprocalStep | Self::ReciprocalRootStep => 2,
            _ => 1,
        }
    }
}

/// A number for each outcome of a float comparison: less, equal, greater and unordered.
///
/// Integer operations on such a table fold into a new table, so `fcom; fnstsw ax; test ah, 0x41; jnz`
/// becomes one comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outcomes(pub [u16; 4]);

impl Outcomes {
    /// The position of an outcome in a table.
    pub fn position(outcome: Option<Ordering>) -> usize {
        outcome.map_or(3, |order| (order as isize + 1) as usize)
    }
}

/// A pure function for [`Op::Call`].
#[derive(Debug)]
pub struct Intrinsic {
    /// The name that listings show.
    pub name: &'static str,
    /// Computes the result's bits from those of the operands. It must not panic on any input.
    pub run: fn([u128; 4]) -> u128,
}

impl PartialEq for Intrinsic {
    fn eq(&self, other: &Intrinsic) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Intrinsic {}

impl Hash for Intrinsic {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// Why an instruction stops the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Trap {
    /// An integer division by zero, or one whose quotient does not fit.
    #[error("integer division by zero or overflow")]
    DivideError,
    /// An operand is not aligned as its instruction demands.
    #[error("misaligned memory operand")]
    Misaligned,
    /// A float exception that the guest has unmasked.
    #[error("unmasked floating-point exception")]
    FloatException,
    /// An instruction whose job is to fault, such as `ud2`.
    #[error("illegal instruction")]
    Illegal,
    /// An instruction or operand that user code may not use.
    #[error("general protection fault")]
    Protection,
    /// A breakpoint instruction.
    #[error("breakpoint")]
    Breakpoint,
    /// A software interrupt, by number.
    #[error("software interrupt {0:#x}")]
    Interrupt(u8),
    /// A system call instruction.
    #[error("system call")]
    SystemCall,
    /// The lifter knows the instruction, but not with the values that it was given.
    #[error("the instruction is not supported with these operands")]
    Unsupported,
    /// The guest reads float status flags that its mode leaves uncomputed. The caller starts the call
    /// again in a mode that computes them, so users never see this.
    #[error("the float status flags were not computed")]
    NeedsStatus,
}
