//! The float units, as host functions see them.

use engine::{Machine, Stop};
use exact::{Env, F64, F80, Float, Precision, Rounding};
use ir::Trap;
use lift::x86::Mode;
use lift::x86::registers::{MXCSR_STICKY, UNCOMPUTED, X87_C1, X87_CODES, X87_LAST, X87_STICKY, x87};

use crate::guest::Result;
use crate::{Abort, Guest, Process};

/// The mode in which the host calls the guest. It computes status flags, so no run has to be repeated.
pub(crate) fn resting_mode(process: &Process) -> ir::Mode {
    let (x87, mxcsr) = process.start_up.control_words.unwrap_or((process.x87_control(), Process::MXCSR));
    at_rest(Mode::new(x87, mxcsr).into())
}

/// The same for the control words of `mode`.
pub(crate) fn at_rest(mode: ir::Mode) -> ir::Mode {
    let (x87, mxcsr) = control_words(mode);
    Mode { track_status: true, ..Mode::new(x87, mxcsr) }.into()
}

/// The x87 control word and MXCSR.
fn control_words(mode: ir::Mode) -> (u16, u16) {
    (Mode::from(mode).x87_control, Mode::from(mode).mxcsr)
}

pub(crate) fn clear_status(machine: &mut Machine) {
    [X87_LAST, X87_STICKY, X87_CODES, X87_C1, MXCSR_STICKY].into_iter().for_each(|it| machine.set(it, 0));
}

fn st(guest: &Guest, depth: u8) -> F80 {
    F80::from_bits(guest.machine.get(x87(guest.mode().x87_top + depth)))
}

/// st(`depth`), if a `double` holds it.
pub(crate) fn peek_x87(guest: &Guest, depth: u8) -> Result<f64> {
    let (narrow, _) = Env::from_x87_control(0x037F).convert::<F80, F64>(st(guest, depth));
    if F80::from_f64_exact(narrow) != st(guest, depth) && !guest.process.settings.host_maths {
        return Err(guest.runtime_dependent("on more bits than a double has"));
    }
    Ok(f64::from_bits(narrow.0))
}

pub(super) fn pop_x87(guest: &mut Guest) {
    let mode = guest.mode();
    let x87_valid = mode.x87_valid & !(1 << mode.x87_top);
    guest.at.mode = Mode { x87_valid, x87_top: (mode.x87_top + 1) % 8, ..mode }.into();
}

pub(super) fn push_x87(guest: &mut Guest, value: f64) {
    let (mode, x87_top) = (guest.mode(), (guest.mode().x87_top + 7) % 8);
    guest.machine.set(x87(x87_top), F80::from_f64_exact(F64(value.to_bits())).to_bits());
    guest.at.mode = Mode { x87_valid: mode.x87_valid | 1 << x87_top, x87_top, ..mode }.into();
}

impl Guest<'_> {
    /// The x87 control word and MXCSR.
    pub(crate) fn control_words(&self) -> (u16, u16) {
        control_words(self.at.mode)
    }

    pub(crate) fn set_control_words(&mut self, x87: u16, mxcsr: u16) {
        let Mode { x87_control, mxcsr, .. } = Mode::new(x87, mxcsr);
        self.at.mode = Mode { x87_control, mxcsr, ..self.mode() }.into();
    }

    /// Whether both units round to nearest, keep denormals, and have at least a `double`'s precision.
    pub(crate) fn has_plain_x86_mode(&self) -> bool {
        let (x87, mxcsr) = self.control_words();
        let x87 = Env::from_x87_control(x87);
        let is_x87_plain = x87.rounding == Rounding::NearestEven && x87.precision != Precision::Single;
        mxcsr & 0xE040 == 0 && (self.process.word() == 8 || is_x87_plain)
    }

    /// Whether an x87 result keeps more bits than a `double` has.
    pub(crate) fn has_extended_precision(&self) -> bool {
        self.process.word() == 4 && Env::from_x87_control(self.control_words().0).precision.digits() > 53
    }

    /// Pops st(0), cut to a 64-bit integer.
    pub(crate) fn pop_truncated(&mut self) -> i64 {
        let env = Env::from_x87_control(0x037F).with_rounding(Rounding::TowardZero);
        let (integer, _) = env.to_int(st(self, 0), 64);
        pop_x87(self);
        integer
    }

    /// The exceptions that either unit has recorded, in MXCSR's order. Those among `clear` are forgotten.
    pub(crate) fn float_exceptions(&mut self, clear: u8) -> Result<u8> {
        let mut all = 0;
        self.at.mode = Mode { is_inexact: false, ..self.mode() }.into();
        for slot in [X87_STICKY, MXCSR_STICKY] {
            let flags = self.machine.get(slot) as u8;
            self.machine.set(slot, (flags & !clear).into());
            all |= flags;
        }
        if all & UNCOMPUTED != 0 { Err(Abort::Stop(Stop::Trap(Trap::NeedsStatus))) } else { Ok(all & 0x3F) }
    }
}
