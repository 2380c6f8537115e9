//! Moves of vectors, halves and single lanes.

use exact::packed::Lane::{self, I8, I16, I32, I64};
use iced_x86::Mnemonic::*;
use ir::{LiftError, Type};

use super::Vector;
use super::operands::lane_type;
use crate::x86::registers::{xmm, ymm_high};
use crate::x86::{Lifted, x87};

pub(super) fn lift(v: &Vector) -> Lifted {
    match v.insn.mnemonic() {
        Movaps | Movapd | Movdqa | Movups | Movupd | Movdqu | Lddqu | Vmovaps | Vmovapd | Vmovdqa
        | Vmovups | Vmovupd | Vmovdqu | Vlddqu => v.map_one(|a| a),
        Movntq | Movntps | Movntpd | Movntdq | Movntdqa | Vmovntps | Vmovntpd | Vmovntdq | Vmovntdqa => {
            v.map_one(|a| a)
        }
        Movss | Movsd | Vmovss | Vmovsd if v.is_memory(0) || v.is_memory(1) => {
            v.write_scalar(v.scalar(1, v.format()))
        }
        // The VEX forms on registers have no memory operand to tell their format by.
        Movss | Vmovss => v.merge(0, v.scalar(v.last, Type::F32)),
        Movsd | Vmovsd => v.merge(0, v.scalar(v.last, Type::F64)),
        Movd | Vmovd => v.write_scalar(v.scalar(1, Type::I32)),
        Movq | Vmovq | Movq2dq | Movdq2q => v.write_scalar(v.scalar(1, Type::I64)),
        Movlps | Movlpd | Vmovlps | Vmovlpd => move_double(v, 0),
        Movhps | Movhpd | Vmovhps | Vmovhpd => move_double(v, 1),

        Pextrb | Vpextrb => extract(v, I8),
        Pextrw | Vpextrw => extract(v, I16),
        Pextrd | Vpextrd | Extractps | Vextractps => extract(v, I32),
        Pextrq | Vpextrq => extract(v, I64),
        Pinsrb | Vpinsrb => insert(v, I8),
        Pinsrw | Vpinsrw => insert(v, I16),
        Pinsrd | Vpinsrd => insert(v, I32),
        Pinsrq | Vpinsrq => insert(v, I64),
        Insertps | Vinsertps => insertps(v),
        Pmovmskb | Vpmovmskb => v.write_scalar(v.signs(1, I8)),
        Movmskps | Vmovmskps => v.write_scalar(v.signs(1, I32)),
        Movmskpd | Vmovmskpd => v.write_scalar(v.signs(1, I64)),

        Vpbroadcastb => broadcast(v, I8),
        Vpbroadcastw => broadcast(v, I16),
        Vpbroadcastd | Vbroadcastss => broadcast(v, I32),
        Vpbroadcastq | Vbroadcastsd => broadcast(v, I64),
        Vbroadcastf128 | Vbroadcasti128 => v.write_halves(0, &[v.source(1, 0); 2]),
        Vextractf128 | Vextracti128 => v.write_halves(0, &[v.source(1, v.immediate() & 1)]),
        Vinsertf128 | Vinserti128 => {
            v.each_half(|half| if half == v.immediate() & 1 { v.source(2, 0) } else { v.source(1, half) })
        }

        Vzeroupper | Vzeroall => {
            for n in 0..v.vector_count() {
                v.set(ymm_high(n), 0);
                if v.insn.mnemonic() == Vzeroall {
                    v.set(xmm(n), 0);
                }
            }
        }
        Emms => x87::leave_mmx(v),
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

/// MOVLPS and MOVHPS: 64 bits to or from memory.
fn move_double(v: &Vector, piece: u8) {
    if v.is_memory(0) {
        v.write_scalar(v.extract(Type::F64, v.source(1, 0), piece));
    } else {
        v.merge(piece.into(), v.scalar(v.last, Type::F64));
    }
}

fn extract(v: &Vector, lane: Lane) {
    let piece = v.immediate() % v.lane_count(1, lane);
    v.write_scalar(v.extract(lane_type(lane), v.source(1, 0), piece as u8));
}

fn insert(v: &Vector, lane: Lane) {
    v.merge(v.immediate() % v.lane_count(0, lane), v.scalar(v.last, lane_type(lane)));
}

/// INSERTPS: the immediate names the source's lane, the destination's lane, and the lanes to clear.
fn insertps(v: &Vector) {
    let control = v.insn.immediate8();
    let from = if v.is_memory(v.last) { 0 } else { control >> 6 };
    let [a, b] = v.sources(0);
    let merged = v.insert(a, control >> 4 & 3, v.extract(Type::F32, b, from));
    v.write_halves(0, &[v.keep_lanes(I32, merged, !v.immediate())]);
}

fn broadcast(v: &Vector, lane: Lane) {
    let source = v.source(1, 0);
    let everywhere = v.pick(lane, source, source, |_| 0);
    v.each_half(|_| everywhere);
}
