//! MMX, SSE, AVX and their extensions.
//!
//! Each meaning is written once, for 128 bits. An MMX instruction keeps the low half of that, and a
//! 256-bit one does it twice.

mod convert;
mod float;
mod fused;
mod integer;
mod masked;
mod moves;
mod mxcsr;
mod operands;
mod shuffle;
mod special;

use iced_x86::EncodingKind;
use ir::LiftError;

use super::{Lifted, Lifter, x87};
use operands::Vector;

pub(super) fn lift(l: &Lifter) -> Lifted {
    // EVEX forms share their mnemonics with VEX forms, and not their meanings.
    if !matches!(l.insn.encoding(), EncodingKind::Legacy | EncodingKind::VEX) {
        return Err(LiftError::Unsupported);
    }
    if (0..l.insn.op_count()).any(|n| l.insn.op_register(n).is_mm()) {
        x87::enter_mmx(l);
    }
    let families = [
        moves::lift,
        float::lift,
        convert::lift,
        shuffle::lift,
        integer::lift,
        fused::lift,
        masked::lift,
        mxcsr::lift,
        special::lift,
    ];
    let v = Vector::new(l);
    families.into_iter().find_map(|family| family(&v).ok()).ok_or(LiftError::Unsupported)?;
    mxcsr::look_for_inexact(l);
    Ok(())
}
