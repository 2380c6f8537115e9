//! What an instruction set tells the rest of the emulator.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::{Block, Type};

/// An instruction set: its registers and its lifter.
pub trait Isa: Send + Sync {
    /// The guest's registers, indexed by [`Slot`].
    fn slots(&self) -> &[SlotInfo];

    /// The slots that are condition flags. They come first, and there are at most 16. Unlike other
    /// registers, a flag that nothing goes on to read need not be computed.
    fn flags(&self) -> Slots;

    /// The type of an address, which also bounds the guest's address space.
    fn address_type(&self) -> Type;

    /// Lifts the straight run of instructions at `at`. `code` holds the executable bytes from there on.
    fn lift(&self, at: Location, code: &[u8]) -> Result<Block, LiftError>;

    /// The same, but it may leave out flags that `code` goes on to overwrite unread.
    fn lift_lean(&self, at: Location, code: &[u8]) -> Result<Block, LiftError> {
        self.lift(at, code)
    }
}

/// Why the first instruction at an address cannot be lifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LiftError {
    /// The bytes are no instruction, so the processor would fault too.
    #[error("the bytes are not a valid instruction")]
    Invalid,
    /// The instruction runs past the end of executable memory.
    #[error("the instruction runs past the end of executable memory")]
    Cut,
    /// The engine was told to stop at an address in its middle.
    #[error("a hook, or the end of the fragment, lies in the middle of this instruction")]
    Hooked,
    /// The processor knows this instruction and the lifter does not.
    #[error("the instruction is not supported")]
    Unsupported,
    /// The instruction belongs to an extension, named here, that the emulated processor lacks.
    #[error("the instruction belongs to {0}, which is not supported")]
    Extension(&'static str),
}

/// The state, besides its bytes, that decides what an instruction means: rounding modes, the depth of
/// the x87 stack and so on. It is part of a block's identity, so it is constant while lifting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode(pub u64);

/// A place in the guest's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Location {
    /// The instruction's address.
    pub address: u64,
    /// The mode in which it runs.
    pub mode: Mode,
}

/// One guest register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub u8);

impl Slot {
    /// The most slots that an instruction set may have.
    pub const LIMIT: usize = 128;

    /// The position in [`Isa::slots`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Slot::LIMIT
    }
}

/// A register's name and type.
#[derive(Clone, Debug)]
pub struct SlotInfo {
    /// The name that listings show.
    pub name: String,
    /// The type of every read and write.
    pub ty: Type,
}

/// A set of slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slots(pub u128);

impl Slots {
    /// No slot.
    pub const NONE: Slots = Slots(0);

    /// The set that holds `slot` alone.
    #[inline]
    pub const fn of(slot: Slot) -> Slots {
        Slots(1 << slot.index())
    }

    /// Whether `slot` is in the set.
    #[inline]
    pub const fn contains(self, slot: Slot) -> bool {
        self.0 >> slot.index() & 1 != 0
    }

    /// The members, lowest first.
    pub fn iter(mut self) -> impl Iterator<Item = Slot> {
        std::iter::from_fn(move || {
            let lowest = (self.0 != 0).then(|| Slot(self.0.trailing_zeros() as u8))?;
            self.0 &= self.0 - 1;
            Some(lowest)
        })
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Slots {
        slots.into_iter().fold(Slots::NONE, |set, slot| set | Slots::of(slot))
    }
}

impl BitOr for Slots {
    type Output = Slots;
    #[inline]
    fn bitor(self, other: Slots) -> Slots {
        Slots(self.0 | other.0)
    }
}

impl BitOrAssign for Slots {
    #[inline]
    fn bitor_assign(&mut self, other: Slots) {
        self.0 |= other.0;
    }
}

impl BitAnd for Slots {
    type Output = Slots;
    #[inline]
    fn bitand(self, other: Slots) -> Slots {
        Slots(self.0 & other.0)
    }
}

impl Sub for Slots {
    type Output = Slots;
    #[inline]
    fn sub(self, other: Slots) -> Slots {
        Slots(self.0 & !other.0)
    }
}
