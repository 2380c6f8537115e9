//! MXCSR: the mode that it selects, and the exceptions that it collects.

use std::cell::Cell;

use exact::{Env, Flags, Rounding};
use iced_x86::Mnemonic::*;
use ir::{FloatKind, LiftError, Trap, Type, Value};

use super::Vector;
use crate::x86::registers::{MXCSR_STICKY, UNCOMPUTED};
use crate::x86::{Lifted, Lifter, Mode};

/// The sticky flags' place in MXCSR.
const STICKY: u16 = 0x3F;
/// The exceptions that the processor finds in the operands, before it computes any lane.
const EARLY: u8 = Flags::INVALID.0 | Flags::DENORMAL.0 | Flags::DIVIDE_BY_ZERO.0;

pub(super) fn lift(v: &Vector) -> Lifted {
    match v.insn.mnemonic() {
        Ldmxcsr | Vldmxcsr => {
            let word = v.read(0);
            v.trap_if(v.ne(v.shr(word, 16), 0), Trap::Protection);
            v.set(MXCSR_STICKY, v.and(v.resize(Type::I8, word), STICKY));
            v.change_mode(|mode| (mode.mxcsr, mode.is_inexact) = (0, false));
            v.continue_with(&[(v.and(word, !STICKY), Mode::MXCSR)]);
        }
        Stmxcsr | Vstmxcsr => {
            let sticky = v.get(MXCSR_STICKY);
            v.trap_if(v.ne(v.and(sticky, UNCOMPUTED), 0), Trap::NeedsStatus);
            v.write(0, v.or(v.resize(Type::I32, sticky), v.mode().mxcsr));
        }
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

/// Goes on in the mode that leaves the inexact flag alone, if the instruction has set it.
pub(super) fn look_for_inexact(l: &Lifter) {
    if l.may_be_inexact.take() {
        l.continue_with(&[(l.ne(l.and(l.get(MXCSR_STICKY), Flags::INEXACT.0), 0), Mode::IS_INEXACT)]);
    }
}

/// The float operations of one instruction, whose exceptions are reported together.
pub(super) struct Floats<'a> {
    l: &'a Lifter<'a>,
    pub env: Env,
    /// The exceptions that the instruction does not report.
    silent: Flags,
    raised: Cell<Option<Value>>,
}

impl<'a> Floats<'a> {
    pub fn new(l: &'a Lifter<'a>) -> Floats<'a> {
        let env = Env::from_mxcsr(l.mode().mxcsr.into());
        Floats { l, env, silent: Flags::NONE, raised: Cell::new(None) }
    }

    pub fn truncating(self) -> Floats<'a> {
        Floats { env: self.env.with_rounding(Rounding::TowardZero), ..self }
    }

    /// Rounds as the low two bits of the immediate say, unless bit 2 leaves that to MXCSR.
    pub fn rounding_by_immediate(self) -> Floats<'a> {
        let control = self.l.insn.immediate8();
        let rounding = if control & 4 == 0 { Rounding::from_x86(control.into()) } else { self.env.rounding };
        Floats { env: self.env.with_rounding(rounding), ..self }
    }

    pub fn silencing(self, silent: Flags) -> Floats<'a> {
        Floats { silent, ..self }
    }

    /// Whether exceptions are computed at all.
    pub fn has_status(&self) -> bool {
        self.l.mode().track_status || self.l.mode().track_mxcsr || self.env.unmasked != Flags::NONE
    }

    /// An operation within one format.
    pub fn compute(&self, kind: FloatKind, format: Type, operands: &[Value]) -> Value {
        self.convert(kind, format, format, operands)
    }

    /// An operation from one type to another.
    pub fn convert(&self, kind: FloatKind, from: Type, to: Type, operands: &[Value]) -> Value {
        let l = self.l;
        let result = l.float(kind, self.env, from, to, operands);
        if self.has_status() {
            let known = if l.mode().is_inexact { Flags::INEXACT.0 & !self.env.unmasked.0 } else { 0 };
            let status = l.and(l.status(result), !(self.silent.0 | known));
            self.raised.set(Some(self.raised.get().map_or(status, |earlier| l.or(earlier, status))));
        }
        result
    }

    /// Adds the exceptions so far to MXCSR, and faults on an unmasked one. Results are written after this.
    pub fn report(&self) {
        let (l, unmasked) = (self.l, self.env.unmasked.0);
        let Some(raised) = self.raised.take() else { return l.set(MXCSR_STICKY, UNCOMPUTED) };
        let stops_early = l.ne(l.and(raised, unmasked & EARLY), 0);
        l.set(MXCSR_STICKY, l.or(l.get(MXCSR_STICKY), l.select(stops_early, l.and(raised, EARLY), raised)));
        l.may_be_inexact.set(l.mode().track_mxcsr && !l.mode().is_inexact);
        if unmasked != 0 {
            // A handler sees the flag of the exception that it was called for.
            l.commit();
            l.trap_if(l.ne(l.and(raised, unmasked), 0), Trap::FloatException);
        }
    }

    /// Computes each half of the result, reports, and writes the destination.
    pub fn each_half(&self, v: &Vector, half: impl FnMut(usize) -> Value) {
        let halves = v.map_halves(half);
        self.report();
        v.write_halves(0, &halves);
    }
}
