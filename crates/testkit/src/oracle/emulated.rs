//! Runs test code on the engines.

use std::fmt;
use std::sync::Arc;

use engine::{Engine, Machine, Permissions, Statistics, Stop};
use ir::{LiftError, Location, Trap};
use lift::x86::registers::{
    self, FLAG_POSITIONS, FLAGS, MXCSR_STICKY, UNCOMPUTED, X87_C1, X87_CODES, X87_STICKY,
};
use lift::x86::{Mode, Processor, X86};

use super::latitude::{DIRECTION, excuse, may_refuse};
use super::{CODE_SIZE, DATA, DATA_SIZE, End, GATE, Program, State};

const BUDGET: u64 = 1_000_000;

/// A program on one engine, with or without the float status flags.
pub struct Runner<'a> {
    program: &'a Program,
    machine: Machine,
    engine: Engine,
    track_status: bool,
}

impl fmt::Display for Runner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}{}", self.engine, if self.track_status { ", tracking the status" } else { "" })
    }
}

impl<'a> Runner<'a> {
    /// A fresh machine that holds `program`.
    pub fn new(program: &'a Program, engine: Engine, track_status: bool) -> Runner<'a> {
        let vendor = if cfg!(target_arch = "x86_64") { None } else { super::vendor() };
        let isa = Arc::new(X86::new(program.width, Processor { vendor, ..Processor::default() }));
        let mut machine = Machine::new(isa, engine).expect("the host has address space");
        let pages = [
            (GATE - CODE_SIZE as u64..GATE, Permissions::READ_EXECUTE),
            (DATA..DATA + DATA_SIZE as u64, Permissions::READ_WRITE),
        ];
        for (range, permissions) in pages {
            machine.memory.map(range, permissions, Vec::new()).expect("the pages are free");
        }
        machine.memory.patch(program.start(), &program.code).expect("the code fits");
        machine.set_gates(GATE..GATE + 0x1000);
        Runner { program, machine, engine, track_status }
    }

    pub(super) fn statistics(&self) -> Statistics {
        self.machine.statistics()
    }

    /// Runs from `before`. What the engine says that it has not computed is taken from `fallback`.
    pub fn run(&mut self, before: &State, fallback: &State) -> (Stop, State) {
        let start = Location { address: self.program.start(), mode: self.load(before).into() };
        let stop = self.machine.run(start, BUDGET);
        (stop, self.read(fallback))
    }

    /// Whether the run was compared with the processor's, or else how it differs.
    pub(super) fn compare(&mut self, before: &State, end: End, after: &State) -> Result<bool, String> {
        let (stop, mut ours) = self.run(before, after);
        let at = self.machine.location().address;
        let insn = self.program.instruction_at(at);
        let our_end = match stop {
            // The runner that tracks the status covers this.
            Stop::Trap(Trap::NeedsStatus) if !self.track_status => return Ok(false),
            Stop::Trap(Trap::Unsupported) if may_refuse(&insn) => return Ok(false),
            Stop::Gate => Some(End::Gate(at)),
            Stop::Fault(_) => Some(End::PageFault(at)),
            Stop::Trap(Trap::Misaligned | Trap::Protection | Trap::Interrupt(_)) => Some(End::Protection(at)),
            Stop::Trap(Trap::DivideError) => Some(End::DivideError(at)),
            Stop::Trap(Trap::FloatException) => Some(End::FloatException(at)),
            Stop::Trap(Trap::Illegal) | Stop::Lift(LiftError::Invalid) => Some(End::Illegal(at)),
            _ => None,
        };
        if our_end != Some(end) {
            return Err(format!("  the processor ended in {end:x?}, we in {stop:x?} at {at:#x}\n"));
        }
        excuse(self.program, stop, &insn, &mut ours, after);
        if let Some(mask) = self.program.mxcsr_mask(before) {
            ours.data[mask.clone()].copy_from_slice(&after.data[mask]);
        }
        if ours == *after { Ok(true) } else { Err(after.differences(&ours)) }
    }

    fn load(&mut self, state: &State) -> Mode {
        let machine = &mut self.machine;
        machine.memory.write(DATA, &state.data[..]).expect("the data is mapped");
        FLAGS
            .into_iter()
            .zip(FLAG_POSITIONS)
            .for_each(|(flag, position)| machine.set(flag, (state.flags >> position).into()));
        for n in 0..16 {
            machine.set(registers::gpr(n), state.gprs[n].into());
            machine.set(registers::xmm(n), state.vectors[n][0]);
            machine.set(registers::ymm_high(n), state.vectors[n][1]);
        }
        (0..8).for_each(|n| machine.set(registers::x87(n), state.x87[usize::from(n)]));
        let status = u128::from(state.x87_status);
        machine.set(X87_STICKY, status & 0x7F);
        machine.set(X87_CODES, status >> 8 & 0x45);
        machine.set(X87_C1, status >> 8 & 2);
        machine.set(MXCSR_STICKY, (state.mxcsr & 0x3F).into());
        machine.set(registers::IDLE_FLAGS, 0);
        let track_mxcsr = self.track_status && self.engine != Engine::Interpreter;
        Mode {
            track_mxcsr,
            is_inexact: track_mxcsr && state.mxcsr & 0x20 != 0,
            x87_valid: state.x87_valid,
            x87_top: state.physical(0) as u8,
            x87_pending: status & 0x80 != 0,
            downward: state.flags & DIRECTION != 0,
            track_status: self.track_status,
            ..Mode::new(state.x87_control, state.mxcsr as u16)
        }
    }

    fn read(&mut self, fallback: &State) -> State {
        let mut data = Box::new([0; DATA_SIZE]);
        self.machine.memory.read(DATA, &mut data[..]).expect("the data is mapped");
        let (machine, mode) = (&self.machine, Mode::from(self.machine.location().mode));
        let computed = |slot, otherwise: u32| match machine.get(slot) as u8 {
            bits if bits & UNCOMPUTED != 0 && !self.track_status => otherwise,
            bits => bits.into(),
        };
        let flags = FLAGS
            .into_iter()
            .zip(FLAG_POSITIONS)
            .map(|(flag, position)| (machine.get(flag) as u32) << position);
        let known_status = u32::from(fallback.x87_status);
        let status = computed(X87_STICKY, known_status & 0x7F)
            | (computed(X87_C1, known_status >> 8 & 2) | machine.get(X87_CODES) as u32) << 8
            | u32::from(mode.x87_top) << 11
            | (u32::from(mode.x87_pending) * 0x8080);
        let mut gprs: [u64; 16] = std::array::from_fn(|n| machine.get(registers::gpr(n)) as u64);
        if mode.al_uncomputed {
            gprs[0] = gprs[0] & !0xFF | fallback.gprs[0] & 0xFF;
        }
        State {
            gprs,
            flags: flags.sum::<u32>() | (u32::from(mode.downward) * DIRECTION),
            vectors: std::array::from_fn(|n| {
                [registers::xmm(n), registers::ymm_high(n)].map(|slot| machine.get(slot))
            }),
            mxcsr: u32::from(mode.mxcsr) | computed(MXCSR_STICKY, fallback.mxcsr & 0x3F),
            x87: std::array::from_fn(|n| machine.get(registers::x87(n as u8))),
            x87_valid: mode.x87_valid,
            x87_control: mode.x87_control,
            x87_status: status as u16,
            data,
        }
    }
}
