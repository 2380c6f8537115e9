//! x86 and x86-64 user code.

mod flags;
mod integer;
mod lifter;
mod mode;
mod processor;
pub mod registers;
mod system;
mod vector;
mod x87;

use iced_x86::{Decoder, DecoderError, DecoderOptions, Formatter, Instruction, IntelFormatter};
use ir::{Block, Exit, Isa, LiftError, Location, SlotInfo, Slots, Type};

use lifter::Lifter;
pub use mode::Mode;
pub use processor::{Cpu, Processor, Reliance, UnknownCpu};
pub use x87::x87_status;

/// The result of lifting one instruction.
type Lifted = Result<(), LiftError>;

/// The most instructions in one block.
const BLOCK_LIMIT: usize = 128;

/// The width of the guest's registers and addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// x86.
    Bits32,
    /// x86-64.
    Bits64,
}

impl Width {
    /// The type of a general register or an address.
    pub const fn word(self) -> Type {
        match self {
            Width::Bits32 => Type::I32,
            Width::Bits64 => Type::I64,
        }
    }
}

/// The x86 instruction set.
#[derive(Clone, Debug)]
pub struct X86 {
    width: Width,
    processor: Processor,
    slots: Vec<SlotInfo>,
}

impl X86 {
    /// The instruction set for code of this width, on this processor.
    pub fn new(width: Width, processor: Processor) -> X86 {
        X86 { width, processor, slots: registers::table(width) }
    }

    /// The text and length of the instruction that `code` starts with, if it starts with one.
    pub fn disassemble(&self, address: u64, code: &[u8]) -> Option<(String, usize)> {
        let instruction = Some(self.decoder(address, code).decode()).filter(|it| !it.is_invalid())?;
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        Some((text, instruction.len()))
    }

    fn decoder<'a>(&self, address: u64, code: &'a [u8]) -> Decoder<'a> {
        Decoder::with_ip(self.width.word().bits(), code, address, DecoderOptions::NONE)
    }
}

impl Isa for X86 {
    fn slots(&self) -> &[SlotInfo] {
        &self.slots
    }

    fn flags(&self) -> Slots {
        registers::FLAGS.into_iter().collect()
    }

    fn address_type(&self) -> Type {
        self.width.word()
    }

    fn lift(&self, at: Location, code: &[u8]) -> Result<Block, LiftError> {
        self.lift_without(0, at, code)
    }

    fn lift_lean(&self, at: Location, code: &[u8]) -> Result<Block, LiftError> {
        self.lift_without(
            flags::unread(self.decoder(at.address, code).into_iter().take(BLOCK_LIMIT)),
            at,
            code,
        )
    }
}

impl X86 {
    /// `unread` has a bit for each instruction whose flags may be left out.
    fn lift_without(&self, unread: u128, at: Location, code: &[u8]) -> Result<Block, LiftError> {
        let mut decoder = self.decoder(at.address, code);
        let mut lifter = Lifter::new(self, at.mode.into());
        let (mut here, mut length) = (at, 0);
        for position in 0..BLOCK_LIMIT {
            lifter.start(here, decoder.decode());
            lifter.omits_flags = unread >> position & 1 != 0;
            let lifted = match decoder.last_error() {
                DecoderError::None => instruction(&lifter),
                DecoderError::NoMoreBytes => Err(LiftError::Cut),
                _ => Err(LiftError::Invalid),
            };
            match lifted {
                Ok(()) => (here, length) = (lifter.next(), decoder.position()),
                Err(error) if length == 0 => return Err(error),
                // The error belongs to a block of its own, which the guest may never reach.
                Err(_) => {
                    lifter.abandon();
                    return Ok(lifter.finish(at, length, Exit::Jump(here)));
                }
            }
            if lifter.exit().is_some() {
                break;
            }
        }
        let exit = lifter.exit().unwrap_or(Exit::Jump(here));
        Ok(lifter.finish(at, length, exit))
    }
}

/// Each family answers `Unsupported`, and emits nothing, for a mnemonic that is not its own.
fn instruction(l: &Lifter) -> Lifted {
    integer::lift(l).or_else(|_| x87::lift(l)).or_else(|_| system::lift(l)).or_else(|_| vector::lift(l))
}

/// Whether two operands of an instruction are the same register.
fn same_register(insn: &Instruction, a: u32, b: u32) -> bool {
    let register = |n| insn.op_register(n);
    register(a) != iced_x86::Register::None && register(a) == register(b)
}
