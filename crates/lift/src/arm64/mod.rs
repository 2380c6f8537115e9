//! A64 user code: Armv8.5 with the common optional extensions.
//!
//! The encoding is regular, so each class of instructions reads its own fields, in the manual's order.

mod branch;
mod encoding;
mod float;
mod integer;
mod lifter;
mod memory;
mod mode;
pub mod registers;
mod system;
mod vector;

use ir::{Block, Exit, Isa, LiftError, Location, SlotInfo, Slots, Type};
use yaxpeax_arch::{Decoder, U8Reader};

pub use encoding::{Class, classes};
use lifter::Lifter;
pub use mode::Mode;
pub use system::FEATURES;

/// The result of lifting one instruction.
type Lifted = Result<(), LiftError>;

/// The most instructions in one block.
const BLOCK_LIMIT: usize = 128;

/// The A64 instruction set.
#[derive(Clone, Debug)]
pub struct Arm64 {
    slots: Vec<SlotInfo>,
}

impl Default for Arm64 {
    fn default() -> Arm64 {
        Arm64 { slots: registers::table() }
    }
}

impl Arm64 {
    /// The text and length of the instruction that `code` starts with, if it starts with one.
    pub fn disassemble(&self, address: u64, code: &[u8]) -> Option<(String, usize)> {
        let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
        let text = decoder.decode(&mut U8Reader::new(code)).ok()?.to_string();
        // The library writes a target as `$+0x10`.
        let absolute = text.split_once('$').and_then(|(front, offset)| {
            let distance = i64::from_str_radix(&offset.replace("0x", ""), 16).ok()?;
            let base = if text.starts_with("adrp") { address & !0xFFF } else { address };
            Some(format!("{front}{:#x}", base.wrapping_add_signed(distance)))
        });
        Some((absolute.unwrap_or(text), 4))
    }
}

impl Isa for Arm64 {
    fn slots(&self) -> &[SlotInfo] {
        &self.slots
    }

    fn flags(&self) -> Slots {
        registers::FLAGS.into_iter().collect()
    }

    fn address_type(&self) -> Type {
        Type::I64
    }

    fn lift(&self, at: Location, code: &[u8]) -> Result<Block, LiftError> {
        if !at.address.is_multiple_of(4) {
            return Err(LiftError::Invalid);
        }
        let (mut lifter, mut length) = (Lifter::new(self, at), 0);
        for &word in code.as_chunks().0.iter().take(BLOCK_LIMIT) {
            lifter.start(at.address + length, u32::from_le_bytes(word));
            match encoding::lift(&lifter) {
                Ok(()) => length += 4,
                Err(error) if length == 0 => return Err(error),
                // The error belongs to a block of its own, which the guest may never reach.
                Err(_) => {
                    lifter.abandon();
                    break;
                }
            }
            if lifter.exit().is_some() {
                break;
            }
        }
        let exit = lifter.exit().unwrap_or(Exit::Jump(lifter.at(at.address + length)));
        (length > 0).then(|| lifter.finish(at, length as u32, exit)).ok_or(LiftError::Cut)
    }
}
