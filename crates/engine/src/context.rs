//! The state that generated code shares with the rest of the engine.

use exact::{F64, F80, Float};
use ir::{Location, Slot, Type};

/// The bytes of host stack that generated code may use for guest calls.
pub(crate) const HOST_STACK: usize = 192 << 10;
/// The number of entries in [`Context::entries`].
pub(crate) const ENTRIES: usize = 1 << 16;
/// What [`Context::fuel`] holds when no instruction is left. Generated code checks only now and then, and
/// this keeps its count above zero meanwhile.
pub(crate) const FUEL_EMPTY: i64 = 1 << 30;
/// The upper word of a stored `F80` whose lower word is an `f64` of the same value. Most x87 values have
/// that form, and the JIT computes in it.
pub(crate) const NARROW: u64 = 1 << 16;

/// It stands at a fixed distance from guest memory, so one host register reaches both. All zeros is valid.
#[repr(C)]
pub(crate) struct Context {
    pub x87: X87Words,
    /// The guest's registers. Bits above a register's type mean nothing.
    pub slots: [u128; Slot::LIMIT],
    /// Operands and results of calls from generated code.
    pub scratch: [u128; 4],
    pub location: Location,
    /// [`FUEL_EMPTY`] plus the number of instructions that may still run.
    pub fuel: i64,
    /// The host stack address below which generated code makes no more calls.
    pub stack_limit: u64,
    /// The start of the guest range whose check has just failed.
    pub missed: u64,
    /// Twice that range's length, plus one if it was for writing. Zero if no such check has failed.
    pub missed_check: u64,
    /// The mode in which the outermost generated function returned.
    pub returned_mode: u64,
    /// The number of entries in `unwound`.
    pub unwound_count: u64,
    /// The exits that generated code has just taken: the innermost, then one for each host frame above it.
    pub unwound: [u32; HOST_STACK / 16 + 16],
    /// A cache of the places where generated code starts.
    pub entries: [Entry; ENTRIES],
}

impl Context {
    /// The compiled code at a place, if `entries` has it.
    #[inline]
    pub fn code_at(&self, at: Location) -> Option<usize> {
        let entry = self.entries[Entry::position(at)];
        ((entry.address, entry.mode_key) == (at.address, at.mode.0.wrapping_add(1))).then_some(entry.code)
    }

    /// Takes the fuel that generated code has come back with. If the guest returned, gives the region's `mode`.
    ///
    /// # Safety
    /// Nothing else uses the context.
    #[inline]
    pub unsafe fn returned(context: *mut Context, fuel: i64) -> Option<u64> {
        // SAFETY: the caller says so.
        let context = unsafe { &mut *context };
        (fuel != 0).then(|| {
            context.fuel = fuel;
            context.returned_mode
        })
    }
}

/// Where a register lies in the [`Context`].
pub(crate) fn slot_offset(slot: Slot) -> usize {
    std::mem::offset_of!(Context, slots) + slot.index() * size_of::<u128>()
}

/// What generated code needs to use the host's x87 unit. It comes first, where short instructions reach it.
#[repr(C)]
pub(crate) struct X87Words {
    /// A value on its way to or from the unit.
    pub transit: u128,
    /// The unit's control word.
    pub control: u16,
    /// The one that it had before.
    pub hosts_control: u16,
    /// The offsets of the first and the last slot that the unit holds.
    pub slots: [u32; 2],
}

/// A place where generated code starts.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub(crate) struct Entry {
    pub address: u64,
    /// The mode plus one, so that a zeroed entry matches nothing.
    pub mode_key: u64,
    pub code: usize,
}

impl Entry {
    /// The position in [`Context::entries`]. Generated code computes the same.
    pub fn position(Location { address, mode }: Location) -> usize {
        (address ^ address >> 16 ^ mode.0 >> 32) as usize % ENTRIES
    }
}

/// The bits of a value of type `ty` from its stored form.
#[inline]
pub(crate) fn from_stored(ty: Type, stored: u128) -> u128 {
    if ty == Type::F80 && (stored >> 64) as u64 == NARROW {
        F80::from_f64_exact(F64(stored as u64)).to_bits()
    } else {
        stored & ty.mask()
    }
}

/// The stored form of a value of type `ty`.
#[inline]
pub(crate) fn to_stored(ty: Type, bits: u128) -> u128 {
    match ty {
        Type::F80 if let Some(narrow) = F80::from_bits(bits).to_f64_exact() => {
            u128::from(NARROW) << 64 | narrow.to_bits()
        }
        _ => bits,
    }
}
