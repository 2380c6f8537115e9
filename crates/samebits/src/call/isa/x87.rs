//! The x87 stack, whose top and contents are part of a mode. On ARM64 it is always empty.

use engine::Machine;
use exact::{Env, F32, F64, F80, Float};
use lift::x86::Mode;
use lift::x86::registers::{X87_LAST, x87};

use super::Isa;

/// The x87 stack at one moment.
#[derive(Clone, Copy)]
pub(crate) struct X87Stack(Mode);

impl Isa {
    #[inline]
    pub fn x87_stack(self, mode: ir::Mode) -> X87Stack {
        X87Stack(if self.is_arm() { ir::Mode(0) } else { mode }.into())
    }

    /// Whether the guest has computed with the x87 unit.
    #[inline]
    pub fn ran_x87(self, machine: &Machine) -> bool {
        !self.is_arm() && machine.get(X87_LAST) != 0
    }
}

impl X87Stack {
    /// The number of values in its registers.
    pub fn count(self) -> usize {
        self.0.x87_valid.count_ones() as usize
    }

    /// That number, if they are all at the top.
    #[inline]
    pub fn depth(self) -> Option<usize> {
        let stack = self.0.x87_valid.rotate_right(self.0.x87_top.into());
        (stack & stack.wrapping_add(1) == 0).then(|| stack.trailing_ones() as usize)
    }

    /// The register that is st(`index`).
    pub fn slot(self, index: u8) -> ir::Slot {
        x87(self.0.x87_top + index)
    }

    /// How `fst` rounds.
    #[inline]
    pub fn env(self) -> Env {
        Env::from_x87_control(self.0.x87_control).masked()
    }

    /// What `fst` makes of st(`index`), in a float of `size` bytes.
    #[inline]
    pub fn read(self, machine: &Machine, index: u8, size: usize) -> u128 {
        let (env, value) = (self.env(), F80::from_bits(machine.get(self.slot(index))));
        match size {
            4 => env.convert::<F80, F32>(value).0.to_bits(),
            8 => env.convert::<F80, F64>(value).0.to_bits(),
            _ => value.to_bits(),
        }
    }

    /// Sets st(`index`) to what `fld` makes of a float of `size` bytes. Gives the mode in which it is there.
    pub fn write(mut self, machine: &mut Machine, index: u8, bits: u128, size: usize) -> ir::Mode {
        let (env, physical) = (Env::from_x87_control(0x037F), (self.0.x87_top + index) % 8);
        let wide = match size {
            4 => env.convert::<F32, F80>(F32::from_bits(bits)).0.to_bits(),
            8 => env.convert::<F64, F80>(F64::from_bits(bits)).0.to_bits(),
            _ => bits & u128::MAX >> 48,
        };
        machine.set(x87(physical), wide);
        self.0.x87_valid |= 1 << physical;
        self.0.into()
    }

    /// `mode`, after some values are popped and room is made for others.
    pub fn moved(mode: ir::Mode, pops: usize, pushes: usize) -> ir::Mode {
        if pops + pushes == 0 {
            return mode;
        }
        let mut mode = Mode::from(mode);
        (0..pops as u8).for_each(|index| mode.x87_valid &= !(1 << ((mode.x87_top + index) % 8)));
        mode.x87_top = (mode.x87_top + 8 + pops as u8 - pushes as u8) % 8;
        mode.into()
    }
}
