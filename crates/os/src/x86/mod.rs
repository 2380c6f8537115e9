//! All that the process knows of x86: registers, conventions, the thread block and system calls.

mod arguments;
pub(crate) mod exception;
mod float;
mod kernel;
mod thread;

use engine::Machine;
use image::Architecture;
use ir::{Op, Trap};
use lift::x86::registers::{AX, CX, DI, DX, FS_BASE, GS_BASE, SI, SP, gpr};
use lift::x86::{Mode, Processor, Width, X86};

pub(crate) use arguments::{argument_places, finish, listed_places};
pub(crate) use float::{at_rest, clear_status, peek_x87, resting_mode};
pub(crate) use kernel::{diversion, kernel_gate_call, system_call};
pub(crate) use thread::{adopt_thread, create_thread, dumped_thread_block, has_windows_feature};

use crate::guest::Result;
use crate::{Guest, Process};

/// The interrupt by which Windows code ends its process at once.
const FAST_FAIL: u8 = 0x29;

const WIN64_REGISTERS: &[ir::Slot] = &[CX, DX, gpr(8), gpr(9)];
const SYSV64_REGISTERS: &[ir::Slot] = &[DI, SI, DX, CX, gpr(8), gpr(9)];
/// The bytes below the stack pointer that System V code may be using.
const RED_ZONE: u64 = 128;

pub(crate) fn isa(architecture: Architecture, processor: Processor) -> X86 {
    X86::new(if architecture == Architecture::X86 { Width::Bits32 } else { Width::Bits64 }, processor)
}

pub(crate) fn sp(machine: &Machine) -> u64 {
    machine.get(SP) as u64
}

pub(crate) fn set_sp(machine: &mut Machine, sp: u64) {
    machine.set(SP, sp.into());
}

/// The reason with which the guest has ended itself, if that is what a trap means.
pub(crate) fn fast_fail_code(machine: &Machine, trap: Trap) -> Option<u32> {
    (trap == Trap::Interrupt(FAST_FAIL)).then(|| machine.get(CX) as u32)
}

/// Whether an operation finds the thread block.
pub(crate) fn reads_thread_pointer(op: &Op) -> bool {
    matches!(op, Op::Get(FS_BASE | GS_BASE))
}

/// Whether the code after an instruction that always traps like this is never reached.
pub(crate) fn is_final(trap: Trap) -> bool {
    matches!(trap, Trap::Breakpoint | Trap::Illegal | Trap::Protection | Trap::Interrupt(FAST_FAIL))
}

/// The registers for the first integer arguments, and the bytes that a caller leaves for them on the stack.
fn argument_registers(process: &Process) -> (&'static [ir::Slot], u64) {
    match (process.word(), process.is_windows()) {
        (4, _) => (&[], 0),
        (_, true) => (WIN64_REGISTERS, 32),
        (_, false) => (SYSV64_REGISTERS, 0),
    }
}

/// Lays out a call that returns to the host, below what is on the stack.
pub(crate) fn prepare_call(guest: &mut Guest, arguments: &[u64]) -> Result<()> {
    let ((registers, home), word) = (argument_registers(guest.process), guest.process.word());
    let (in_registers, on_stack) = arguments.split_at(registers.len().min(arguments.len()));
    registers.iter().zip(in_registers).for_each(|(&slot, &value)| guest.machine.set(slot, value.into()));
    let frame = sp(guest.machine).wrapping_sub(RED_ZONE + home + on_stack.len() as u64 * word) & !15;
    guest.write_words(frame.wrapping_add(home), on_stack)?;
    set_sp(guest.machine, frame.wrapping_sub(word));
    swap_return_address(guest, guest.process.return_address()).map(drop)
}

/// At a function's first instruction, makes it return to `address`. Gives where it would have returned.
pub(crate) fn swap_return_address(guest: &mut Guest, address: u64) -> Result<u64> {
    let before = guest.read_word(sp(guest.machine))?;
    guest.write_word(sp(guest.machine), address).map(|()| before)
}

/// At a function's first instruction, returns from it and pops so many bytes of arguments.
pub(crate) fn leave(guest: &mut Guest, popped: u64) -> Result<()> {
    let sp = sp(guest.machine);
    guest.at.address = guest.read_word(sp)?;
    set_sp(guest.machine, sp.wrapping_add(guest.process.word() + popped));
    guest.machine.note_return(guest.at.address);
    Ok(())
}

/// Gives the offset that a TLS descriptor holds, and changes no other register.
pub(crate) fn serve_tls_descriptor(guest: &mut Guest) -> Result<()> {
    let offset = guest.read_word((guest.machine.get(AX) as u64).wrapping_add(guest.process.word()))?;
    guest.machine.set(AX, offset.into());
    leave(guest, 0)
}

impl Guest<'_> {
    fn mode(&self) -> Mode {
        self.at.mode.into()
    }
}
