//! Exceptions, hints and the system registers that user code reads.

use ir::{Exit, LiftError, Transfer, Trap, Type, Value};

use super::lifter::require;
use super::mode::FPCR_SHIFT;
use super::registers::{
    C, COUNTER, FLAGS, FPSR, FPSR_BITS, MONITOR, RELIANCES, TPIDR, TPIDRRO, UNCOMPUTED, V, Z,
};
use super::{Lifted, Lifter, Mode};
use crate::x86::Reliance;

/// The processor's identity: the implementer 0, which is kept for software, so that no runtime picks code
/// that is tuned to one real core.
const MIDR: u64 = 0x000F_0000;
/// Linux's `AT_HWCAP` and `AT_HWCAP2` for what is lifted, without pointer authentication, SVE and MTE.
pub const FEATURES: [u64; 2] = [0x2CB3_FFFB, 0x2180];
/// The bytes that `dc zva` clears.
const ZERO_BLOCK: u64 = 64;
/// The system counter's ticks in a second, and from one reading to the next.
const COUNTER_RATE: [u64; 2] = [24_000_000, 24];

/// `udf`.
pub fn undefined(l: &Lifter) -> Lifted {
    l.stop(Trap::Illegal);
    Ok(())
}

pub fn exception(l: &Lifter) -> Lifted {
    l.stop(match (l.field(23, 21), l.field(1, 0)) {
        (0, 1) => Trap::SystemCall,
        (1, 0) => Trap::Breakpoint,
        _ => Trap::Illegal,
    });
    Ok(())
}

/// Hints, barriers and changes to the processor's state. With one thread and zero signatures, few do anything.
pub fn hint(l: &Lifter) -> Lifted {
    let [z, c, v] = [Z, C, V].map(|flag| move || l.get(flag));
    match (l.field(18, 16), l.field(15, 12), l.field(11, 8), l.field(7, 5)) {
        (3, 2, ..) | (3, 3, _, 4..=6) | (3, 3, 0, 7) | (3, 4, _, 1 | 2) => {}
        (3, 3, _, 2) => l.set(MONITOR, 0),
        (0, 4, 0, 0) => l.set(C, l.not(c())),
        // `xaflag` and `axflag` convert between ARM's flags of a float comparison and x86's.
        (0, 4, 0, 1) => {
            l.set_flags([l.not(l.or(c(), z())), l.and(z(), c()), l.or(c(), z()), l.and(l.not(c()), z())])
        }
        (0, 4, 0, 2) => {
            let clear = l.constant(Type::Bool, false);
            l.set_flags([clear, l.or(z(), v()), l.and(c(), l.not(v())), clear]);
        }
        _ => return Err(LiftError::Invalid),
    }
    Ok(())
}

/// `dc` and `ic`. A write to code takes effect without them.
pub fn cache(l: &Lifter) -> Lifted {
    match (l.field(11, 8), l.field(7, 5)) {
        (4, 1) => {
            let start = l.and(l.read(Type::I64, l.rd()), !(ZERO_BLOCK - 1));
            (0..ZERO_BLOCK)
                .step_by(16)
                .for_each(|offset| l.store(l.add(start, offset), l.constant(Type::V128, 0)));
        }
        (5 | 10..=14, 1) => {}
        (4 | 10 | 12..=14, 3..=5) => return Err(LiftError::Extension("MTE")),
        _ => return Err(LiftError::Invalid),
    }
    Ok(())
}

/// `mrs` and `msr`.
pub fn register(l: &Lifter) -> Lifted {
    require(l.flag(19))?;
    let name = [l.field(18, 16), l.field(15, 12), l.field(11, 8), l.field(7, 5)];
    if l.flag(21) {
        l.write(l.rd(), read(l, name)?);
        return Ok(());
    }
    let value = l.read(Type::I64, l.rd());
    match name {
        [3, 4, 2, 0] => l.set_flags([31, 30, 29, 28].map(|position| l.bit(value, position))),
        [3, 4, 4, 0] => {
            let rest = ir::Mode::from(Mode { fpcr: 0, ..l.mode }).0;
            let mode = l.or(l.shl(l.and(value, Mode::FPCR_BITS), FPCR_SHIFT), rest);
            l.end(Exit::Transfer { kind: Transfer::Jump, address: l.constant(Type::I64, l.next()), mode });
        }
        [3, 4, 4, 1] => l.set(FPSR, l.and(l.resize(Type::I32, value), FPSR_BITS)),
        [3, 13, 0, 2] => l.set(TPIDR, value),
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

fn read(l: &Lifter, name: [u32; 4]) -> Result<Value, LiftError> {
    let rely_on = |reliance: Reliance| l.set(RELIANCES, l.or(l.get(RELIANCES), reliance as u8));
    let constant = match name {
        [3, 4, 2, 0] => {
            let placed = FLAGS
                .into_iter()
                .zip([31, 30, 29, 28])
                .map(|(flag, at)| l.shl(l.resize(Type::I32, l.get(flag)), at));
            return Ok(placed.reduce(|all, flag| l.or(all, flag)).expect("there are four"));
        }
        [3, 4, 4, 0] => l.mode.fpcr.into(),
        [3, 4, 4, 1] => {
            l.trap_if(l.ne(l.and(l.get(FPSR), UNCOMPUTED), 0), Trap::NeedsStatus);
            return Ok(l.get(FPSR));
        }
        [3, 13, 0, 2] => return Ok(l.get(TPIDR)),
        [3, 13, 0, 3] => return Ok(l.get(TPIDRRO)),
        [3, 14, 0, 0] => COUNTER_RATE[0],
        [3, 14, 0, 1 | 2 | 5 | 6] => {
            rely_on(Reliance::Clock);
            l.set(COUNTER, l.add(l.get(COUNTER), COUNTER_RATE[1]));
            return Ok(l.get(COUNTER));
        }
        // CTR_EL0, with lines of 64 bytes, and DCZID_EL0.
        [3, 0, 0, 1] => 0x8444_C004,
        [3, 0, 0, 7] => (ZERO_BLOCK / 4).ilog2().into(),
        // Linux answers for the identification registers.
        [0, 0, group @ (0 | 4..=7), number] => {
            rely_on(Reliance::Identity);
            match (group, number) {
                (0, 0) => MIDR,
                (0, 5) => 1 << 31,
                (4, 0) => 0x0011_0011,
                (6, 0) => 0x0021_1001_1021_2120,
                (6, 1) => 0x0010_0011_0021_1000,
                _ => 0,
            }
        }
        _ => return Err(LiftError::Unsupported),
    };
    Ok(l.constant(Type::I64, constant))
}
