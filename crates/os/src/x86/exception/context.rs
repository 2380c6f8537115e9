//! Windows' `CONTEXT`.

use engine::Stop;
use exact::{F80, Float};
use ir::Trap;
use lift::x86::registers::{
    FLAG_POSITIONS, FLAGS, IDLE_FLAGS, MXCSR_STICKY, UNCOMPUTED, X87_C1, X87_CODES, X87_STICKY, x87,
};
use lift::x86::{Mode, x87_status};

use crate::exception::Registers;
use crate::guest::Result;
use crate::{Abort, Guest};

pub(crate) const AX: usize = 0;
pub(crate) const SP: usize = 4;
pub(crate) const BP: usize = 5;

/// The reserved bit and the interrupt flag.
const FIXED_FLAGS: u64 = 0x202;
const DIRECTION: u32 = 10;
/// Offsets in an `fxsave` area.
const FX_MXCSR: usize = 24;
const FX_STACK: usize = 32;
const FX_VECTORS: usize = 160;
/// Offsets in a 32-bit `CONTEXT`'s `fnsave` area, and of a 64-bit one's own MXCSR.
const SAVE_AREA: usize = 0x1C;
const SAVE_STACK: usize = SAVE_AREA + 28;
const WIDE_MXCSR: usize = 0x34;

/// The offsets in a `CONTEXT`.
struct Layout {
    size: usize,
    word: usize,
    /// By the registers' hardware numbers.
    general: &'static [usize],
    ip: usize,
    flags: usize,
    fxsave: usize,
    /// `ContextFlags` and the selectors, with their values.
    fixed: &'static [(usize, u32)],
}

const NARROW: Layout = Layout {
    size: 0x2CC,
    word: 4,
    general: &[0xB0, 0xAC, 0xA8, 0xA4, 0xC4, 0xB4, 0xA0, 0x9C],
    ip: 0xB8,
    flags: 0xC0,
    fxsave: 0xCC,
    fixed: &[
        (0, 0x1_003F),
        (0x8C, 0x2B),
        (0x90, 0x53),
        (0x94, 0x2B),
        (0x98, 0x2B),
        (0xBC, 0x23),
        (0xC8, 0x2B),
    ],
};

const WIDE: Layout = Layout {
    size: 0x4D0,
    word: 8,
    general: &[
        0x78, 0x80, 0x88, 0x90, 0x98, 0xA0, 0xA8, 0xB0, 0xB8, 0xC0, 0xC8, 0xD0, 0xD8, 0xE0, 0xE8, 0xF0,
    ],
    ip: 0xF8,
    flags: 0x44,
    fxsave: 0x100,
    fixed: &[(0x30, 0x10_001F), (0x38, 0x2B_0033), (0x3C, 0x53_002B), (0x40, 0x2B_002B)],
};

/// The bytes of a `CONTEXT`.
struct Context(&'static Layout, Vec<u8>);

impl Context {
    fn blank(guest: &Guest) -> Context {
        let layout = if guest.process.word() == 4 { &NARROW } else { &WIDE };
        Context(layout, vec![0; layout.size])
    }

    fn read(guest: &mut Guest, at: u64) -> Result<Context> {
        let mut context = Context::blank(guest);
        guest.machine.memory.read(at, &mut context.1)?;
        Ok(context)
    }

    fn get(&self, offset: usize, size: usize) -> u128 {
        self.1[offset..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
    }

    fn put(&mut self, offset: usize, size: usize, value: impl Into<u128>) {
        self.1[offset..][..size].copy_from_slice(&value.into().to_le_bytes()[..size]);
    }

    fn registers(&self) -> Registers {
        let Layout { word, general, ip, fxsave, .. } = *self.0;
        let mut registers = Registers { ip: self.get(ip, word) as u64, ..Registers::default() };
        for (n, &offset) in general.iter().enumerate() {
            registers.general[n] = self.get(offset, word) as u64;
            registers.vectors[n] = self.get(fxsave + FX_VECTORS + 16 * n, 16);
        }
        registers
    }

    fn put_registers(&mut self, registers: &Registers) {
        let Layout { word, general, ip, fxsave, .. } = *self.0;
        self.put(ip, word, registers.ip);
        for (n, &offset) in general.iter().enumerate() {
            self.put(offset, word, registers.general[n]);
            self.put(fxsave + FX_VECTORS + 16 * n, 16, registers.vectors[n]);
        }
    }
}

pub(crate) fn size(guest: &Guest) -> u64 {
    Context::blank(guest).0.size as u64
}

pub(crate) fn read(guest: &mut Guest, at: u64) -> Result<Registers> {
    Ok(Context::read(guest, at)?.registers())
}

pub(crate) fn write(guest: &mut Guest, at: u64, registers: &Registers) -> Result<()> {
    let mut context = Context::read(guest, at)?;
    context.put_registers(registers);
    guest.write_bytes(at, &context.1)
}

/// Fills a `CONTEXT` from `registers` and the rest of the machine's state.
pub(crate) fn capture(guest: &mut Guest, at: u64, registers: &Registers) -> Result<()> {
    let (mut context, mode, machine) = (Context::blank(guest), guest.mode(), &*guest.machine);
    let [sticky, c1, sse] = [X87_STICKY, X87_C1, MXCSR_STICKY].map(|it| machine.get(it) as u16);
    if (sticky | c1 | sse) & u16::from(UNCOMPUTED) != 0 || mode.al_uncomputed {
        return Err(Abort::Stop(Stop::Trap(Trap::NeedsStatus)));
    }
    let Layout { word, flags, fxsave, fixed, .. } = *context.0;
    fixed.iter().for_each(|&(offset, value)| context.put(offset, 4, value));
    context.put_registers(registers);
    let conditions: u128 = FLAGS.iter().zip(FLAG_POSITIONS).map(|(&flag, at)| machine.get(flag) << at).sum();
    let others = machine.get(IDLE_FLAGS) | u128::from(FIXED_FLAGS) | u128::from(mode.downward) << DIRECTION;
    context.put(flags, 4, conditions | others);

    let status = x87_status(mode, |slot| machine.get(slot));
    context.put(fxsave, 2, mode.x87_control);
    context.put(fxsave + 2, 2, status);
    context.put(fxsave + 4, 1, mode.x87_valid);
    context.put(fxsave + FX_MXCSR, 4, mode.mxcsr | sse);
    let stack = |n: usize| machine.get(x87(mode.x87_top + n as u8));
    (0..8).for_each(|n| context.put(fxsave + FX_STACK + 16 * n, 10, stack(n)));
    if word == 4 {
        let tag = |n: u8| {
            if mode.x87_valid >> n & 1 == 0 { 3 } else { F80::from_bits(machine.get(x87(n))).tag() as u16 }
        };
        let tags: u16 = (0..8).map(|n| tag(n) << (2 * n)).sum();
        for (n, value) in [mode.x87_control, status, tags].into_iter().enumerate() {
            context.put(SAVE_AREA + 4 * n, 4, 0xFFFF_0000 | u32::from(value));
        }
        (0..8).for_each(|n| context.put(SAVE_STACK + 10 * n, 10, stack(n)));
    } else {
        context.put(WIDE_MXCSR, 4, mode.mxcsr | sse);
    }
    guest.write_bytes(at, &context.1)
}

/// Gives the machine the state in a `CONTEXT`.
pub(crate) fn restore(guest: &mut Guest, at: u64) -> Result<Abort> {
    let context = Context::read(guest, at)?;
    let Layout { word, flags, fxsave, .. } = *context.0;
    let (half, flags) = (|offset| context.get(offset, 2) as u16, context.get(flags, 4));
    /// The trap flag, with which a handler asks for single steps.
    const STEP: u128 = 0x100;
    if flags & STEP != 0 {
        return Err(Abort::Stop(Stop::Trap(Trap::Unsupported)));
    }
    FLAGS.iter().zip(FLAG_POSITIONS).for_each(|(&flag, at)| guest.machine.set(flag, flags >> at));

    // Where a part is there twice, the older place counts.
    let (control, status, mxcsr, x87_valid, stack, step) = if word == 4 {
        let valid = (0..8).map(|n| u8::from(half(SAVE_AREA + 8) >> (2 * n) & 3 != 3) << n).sum();
        (half(SAVE_AREA), half(SAVE_AREA + 4), half(fxsave + FX_MXCSR), valid, SAVE_STACK, 10)
    } else {
        (half(fxsave), half(fxsave + 2), half(WIDE_MXCSR), half(fxsave + 4) as u8, fxsave + FX_STACK, 16)
    };
    let x87_top = (status >> 11 & 7) as u8;
    (0..8).for_each(|n| guest.machine.set(x87(x87_top + n as u8), context.get(stack + step * n, 10)));
    let parts = [status & 0x7F, status >> 8 & 0x45, status >> 8 & 2, mxcsr & 0x3F];
    for (slot, bits) in [X87_STICKY, X87_CODES, X87_C1, MXCSR_STICKY].into_iter().zip(parts) {
        guest.machine.set(slot, bits.into());
    }
    let (x87_pending, downward) = (status & !control & 0x3F != 0, flags >> DIRECTION & 1 != 0);
    let plain = Mode::new(control, mxcsr);
    guest.at.mode = Mode { x87_valid, x87_top, x87_pending, downward, track_status: true, ..plain }.into();
    Ok(context.registers().resume(guest))
}
