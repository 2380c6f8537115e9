//! `setjmp` and `longjmp`, for when the game's own runtime is missing. On Windows a jump unwinds.

use std::ops::Range;

use super::chain;
use super::context::{AX, SP};
use super::scopes::Scopes;
use crate::Guest;
use crate::cpu::Arguments;
use crate::exception::{Record, Registers, code, frames};
use crate::guest::Result;

/// Offsets in Microsoft's 32-bit buffer: the chain's first node, its scope, a mark, and a function that
/// cleans up the frame, with its data.
const NODE: u64 = 24;
const LEVEL: u64 = 28;
const CLEAN_UP: u64 = 36;
const MARK: u64 = 0x5643_3230;
/// Offsets in its 64-bit buffer, which starts with the frame.
const CONTROL_WORDS: u64 = 0x58;
const VECTORS: u64 = 0x60;
/// The xmm registers that it holds.
const KEPT_VECTORS: Range<usize> = 6..16;

/// Where in the buffer the registers start, and which they are. The instruction pointer follows them.
fn saved(guest: &Guest) -> (u64, &'static [usize]) {
    match (guest.process.word(), guest.process.is_windows()) {
        (4, _) => (0, &[5, 3, 7, 6, SP]),
        (_, true) => (8, &[3, SP, 5, 6, 7, 12, 13, 14, 15]),
        (_, false) => (0, &[3, 5, 12, 13, 14, 15, SP]),
    }
}

pub(crate) fn set(guest: &mut Guest, buffer: u64, mut rest: Arguments) -> Result<u32> {
    let (registers, (start, numbers)) = (Registers::of_caller(guest, 0)?, saved(guest));
    let words: Vec<u64> = numbers.iter().map(|&n| registers.general[n]).chain([registers.ip]).collect();
    guest.write_words(buffer.wrapping_add(start), &words)?;
    if guest.process.is_windows() && guest.process.word() == 8 {
        let (frame, (x87, mxcsr)) = (rest.integer(guest, 8)?, guest.control_words());
        guest.write(buffer, frame)?;
        guest.write_all(buffer + CONTROL_WORDS, &[mxcsr, 0, x87, 0])?;
        let vectors: Vec<u8> =
            registers.vectors[KEPT_VECTORS].iter().flat_map(|it| it.to_le_bytes()).collect();
        guest.write_bytes(buffer + VECTORS, &vectors)?;
    } else if guest.process.is_windows() {
        let count = if guest.serving == "_setjmp3" { rest.integer(guest, 4)?.min(8) } else { 0 };
        let given = (0..count).map(|_| rest.integer(guest, 4)).collect::<Result<Vec<_>>>()?;
        let node = guest.read_word(guest.process.thread.pointer)?;
        let level =
            given.get(1).copied().or_else(|| chain::first(guest).and_then(|it| guest.peek_word(it + 12)));
        guest.write_words(
            buffer + NODE,
            &[node, level.unwrap_or(u64::MAX), MARK, given.first().copied().unwrap_or(0)],
        )?;
        guest.write_words(buffer + CLEAN_UP + 4, given.get(2..).unwrap_or_default())?;
    }
    Ok(0)
}

/// Takes what a buffer holds.
pub(crate) fn load(guest: &mut Guest, buffer: u64, registers: &mut Registers) -> Result<()> {
    let ((start, numbers), word) = (saved(guest), guest.process.word());
    let place = |n: usize| buffer.wrapping_add(start + n as u64 * word);
    for (position, &n) in numbers.iter().enumerate() {
        registers.general[n] = guest.read_word(place(position))?;
    }
    registers.ip = guest.read_word(place(numbers.len()))?;
    if guest.process.is_windows() && word == 8 {
        let halves = guest.read_all::<u64>(buffer + VECTORS, 2 * KEPT_VECTORS.len() as u64)?;
        for (vector, &[low, high]) in registers.vectors[KEPT_VECTORS].iter_mut().zip(halves.as_chunks().0) {
            *vector = u128::from(high) << 64 | u128::from(low);
        }
        let words = guest.read_all::<u16>(buffer + CONTROL_WORDS, 3)?;
        guest.set_control_words(words[2], words[0]);
    }
    Ok(())
}

pub(crate) fn long(guest: &mut Guest, buffer: u64, value: u32) -> Result<()> {
    let value = value.max(1).into();
    let mut registers = Registers::live(guest);
    load(guest, buffer, &mut registers)?;
    registers.general[AX] = value;
    if guest.process.is_windows() && guest.process.word() == 4 {
        let node = guest.read_word(buffer + NODE)?;
        chain::unwind(guest, node, 0)?;
        match guest.read_word(buffer + CLEAN_UP)? {
            _ if chain::first(guest).is_none() => {}
            0 => leave_scopes(guest, buffer)?,
            function => drop(guest.call(function, &[buffer])?),
        }
    } else if guest.process.is_windows()
        && let frame @ 1.. = guest.read(buffer)?
    {
        let caller = Registers::of_caller(guest, 0)?;
        let record = Record::new(code::LONG_JUMP, &[buffer]).push(guest)?;
        return frames::unwind_from(guest, caller, [frame, registers.ip, record, value]);
    }
    Err(registers.resume(guest))
}

/// `_seh_longjmp_unwind`: runs the `__finally` blocks that a jump leaves in its own frame.
pub(crate) fn leave_scopes(guest: &mut Guest, buffer: u64) -> Result<()> {
    let (node, level) = (guest.read_word(buffer + NODE)?, guest.read(buffer + LEVEL)?);
    Scopes::plain(guest, node)?.leave(guest, level)
}
