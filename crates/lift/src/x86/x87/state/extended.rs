//! The image of `fxsave`, and that of `xsave`, which adds a header and the upper halves of the ymm registers.
//!
//! A processor may leave out a component that is in its initial state. We never do.

use iced_x86::Mnemonic::*;
use ir::{Slot, Trap, Type, Value};

use super::{State, field, stack};
use crate::x86::registers::{AX, MXCSR_STICKY, X87_LAST, xmm, ymm_high};
use crate::x86::x87::control::INITIAL_CONTROL;
use crate::x86::x87::status::{self, EXCEPTIONS};
use crate::x86::{Lifter, Mode};

/// The components, each a bit of XCR0, of the mask in eax and of the header.
const X87: u8 = 1;
const SSE: u8 = 2;
const AVX: u8 = 4;
/// All the components that `xsave` knows.
pub(crate) const COMPONENTS: u8 = X87 | SSE | AVX;

const CONTROL_OFFSET: usize = 0;
const STATUS_OFFSET: usize = 2;
const VALID_OFFSET: usize = 4;
const LAST_OFFSET: usize = 8;
const OPERAND_OFFSET: usize = 16;
const MXCSR_OFFSET: usize = 24;
const STACK_OFFSET: usize = 32;
const XMM_OFFSET: usize = 160;
const HEADER_OFFSET: usize = 512;
/// Where the upper halves start, in the standard and the compact form alike.
pub(crate) const YMM_OFFSET: usize = 576;
/// The size of an image with every component.
pub(crate) const AREA_SIZE: usize = YMM_OFFSET + 16 * 16;

/// The bit of the header's second word that marks the compact form.
const COMPACT: u32 = 63;
/// The bits of MXCSR that may be set.
const MXCSR_MASK: u32 = 0xFFFF;
const INITIAL_MXCSR: u32 = 0x1F80;

/// Values to store, each with its offset.
type Fields = Vec<(usize, Value)>;

pub(super) fn fxsave(l: &Lifter) {
    l.require_alignment(16);
    let always = l.constant(Type::Bool, true);
    for (offset, value) in
        [x87_fields(l, always), mxcsr_fields(l, always), vector_fields(l, XMM_OFFSET, xmm)].concat()
    {
        l.store(field(l, offset), value);
    }
}

pub(super) fn fxrstor(l: &Lifter) {
    l.require_alignment(16);
    let mxcsr = install_mxcsr(l, l.load(Type::I32, field(l, MXCSR_OFFSET)), l.constant(Type::Bool, true));
    (0..l.vector_count()).for_each(|n| l.set(xmm(n), l.load(Type::V128, field(l, XMM_OFFSET + 16 * n))));
    load_x87(l).install(l, &[mxcsr]);
}

/// A component that is not asked for is stored with the bytes that were there.
pub(super) fn xsave(l: &Lifter) {
    l.require_alignment(64);
    let compact = matches!(l.insn.mnemonic(), Xsavec | Xsavec64);
    let requested = requested(l);
    let [x87, sse, avx] = [X87, SSE, AVX].map(|component| has(l, requested, component));
    let mxcsr = if compact { sse } else { l.or(sse, avx) };
    let mut stores = Vec::new();
    for (wanted, base, fields) in [
        // First, because the others may overwrite it.
        (avx, ymm_base(l, avx), vector_fields(l, 0, ymm_high)),
        (x87, l.address(), x87_fields(l, x87)),
        (mxcsr, l.address(), mxcsr_fields(l, mxcsr)),
        (sse, l.address(), vector_fields(l, XMM_OFFSET, xmm)),
    ] {
        stores.extend(fields.into_iter().map(|(offset, value)| {
            let address = l.add(base, offset);
            (address, l.select(wanted, value, l.load(l.ty(value), address)))
        }));
    }
    let header = field(l, HEADER_OFFSET);
    if compact {
        stores.extend([(header, requested), (l.add(header, 8), l.or(requested, 1_u64 << COMPACT))]);
    } else {
        stores.push((header, l.or(l.load(Type::I64, header), requested)));
    }
    stores.into_iter().for_each(|(address, value)| l.store(address, value));
}

/// A component that is asked for and is not in the image gets its initial state.
pub(super) fn xrstor(l: &Lifter) {
    l.require_alignment(64);
    let (present, compact) = load_header(l);
    let requested = requested(l);
    let [x87, sse, avx] = [X87, SSE, AVX].map(|component| has(l, requested, component));
    let [has_x87, has_sse, has_avx] = [X87, SSE, AVX].map(|component| has(l, present, component));

    // The standard form always holds MXCSR. In the compact one it is part of the SSE component.
    let stored = l.load(Type::I32, field(l, MXCSR_OFFSET));
    let mxcsr = l.select(l.or(has_sse, l.not(compact)), stored, INITIAL_MXCSR);
    let mxcsr = install_mxcsr(l, mxcsr, l.or(sse, l.and(avx, l.not(compact))));

    let (lower, upper) = (field(l, XMM_OFFSET), ymm_base(l, l.and(avx, has_avx)));
    for n in 0..l.vector_count() {
        for (slot, base, wanted, present) in
            [(xmm(n), lower, sse, has_sse), (ymm_high(n), upper, avx, has_avx)]
        {
            let restored = l.select(present, l.load(Type::V128, l.add(base, 16 * n)), 0);
            l.set(slot, l.select(wanted, restored, l.get(slot)));
        }
    }
    load_x87(l).or_else(l, has_x87, initial_x87(l)).or_else(l, x87, State::current(l)).install(l, &[mxcsr]);
}

/// The components in the image, and whether it is compact. A header that makes no sense is a fault.
fn load_header(l: &Lifter) -> (Value, Value) {
    let [present, layout, reserved @ ..]: [Value; 8] =
        std::array::from_fn(|n| l.load(Type::I64, field(l, HEADER_OFFSET + 8 * n)));
    let compact = l.bit(layout, COMPACT);
    let unknown = |components| l.and(components, !(u64::from(COMPONENTS) | 1 << COMPACT));
    let wrong_if_standard = l.or(l.and(present, !u64::from(COMPONENTS)), l.or(layout, reserved[0]));
    let misplaced = l.and(present, l.not(l.and(layout, COMPONENTS)));
    let wrong_if_compact =
        reserved.into_iter().fold(l.or(unknown(layout), misplaced), |all, word| l.or(all, word));
    l.trap_if(l.ne(l.select(compact, wrong_if_compact, wrong_if_standard), 0), Trap::Protection);
    (present, compact)
}

fn requested(l: &Lifter) -> Value {
    l.resize(Type::I64, l.and(l.read_gpr(AX, Type::I32), COMPONENTS))
}

fn has(l: &Lifter, components: Value, component: u8) -> Value {
    l.ne(l.and(components, component), 0)
}

/// Where the upper halves are, if they are `used`. Otherwise the image may end before them, so the xmm
/// registers' place stands in.
fn ymm_base(l: &Lifter, used: Value) -> Value {
    l.select(used, field(l, YMM_OFFSET), field(l, XMM_OFFSET))
}

fn vector_fields(l: &Lifter, offset: usize, slot: fn(usize) -> Slot) -> Fields {
    (0..l.vector_count()).map(|n| (offset + 16 * n, l.get(slot(n)))).collect()
}

/// The type of the last instruction's address in the image.
fn pointer_type(l: &Lifter) -> Type {
    let wide = matches!(l.insn.mnemonic(), Fxsave64 | Fxrstor64 | Xsave64 | Xsaveopt64 | Xsavec64 | Xrstor64);
    if wide { Type::I64 } else { Type::I32 }
}

fn x87_fields(l: &Lifter, wanted: Value) -> Fields {
    let words = [
        (CONTROL_OFFSET, l.constant(Type::I16, l.mode().x87_control)),
        (STATUS_OFFSET, status::word(l, wanted)),
        (VALID_OFFSET, l.constant(Type::I32, l.mode().x87_valid)),
        (LAST_OFFSET, l.resize(Type::I64, l.resize(pointer_type(l), l.get(X87_LAST)))),
        (OPERAND_OFFSET, l.constant(Type::I64, 0)),
    ];
    let registers = stack(l).map(|value| l.bitcast(Type::V128, value));
    words.into_iter().chain((STACK_OFFSET..).step_by(16).zip(registers)).collect()
}

fn load_x87(l: &Lifter) -> State {
    let [control, status, valid, last] = [
        (Type::I16, CONTROL_OFFSET),
        (Type::I16, STATUS_OFFSET),
        (Type::I8, VALID_OFFSET),
        (pointer_type(l), LAST_OFFSET),
    ]
    .map(|(ty, offset)| l.load(ty, field(l, offset)));
    State::from_words(l, control, status, valid, last).with_registers(l, STACK_OFFSET, 16)
}

fn initial_x87(l: &Lifter) -> State {
    let [control, zero] = [INITIAL_CONTROL, 0].map(|word| l.constant(Type::I16, word));
    let words = State::from_words(l, control, zero, l.constant(Type::I8, 0), zero);
    State { registers: [l.constant(Type::F80, 0); 8], ..words }
}

fn mxcsr_fields(l: &Lifter, wanted: Value) -> Fields {
    status::require_computed(l, MXCSR_STICKY, wanted);
    let mxcsr = l.or(l.resize(Type::I32, l.get(MXCSR_STICKY)), l.mode().mxcsr);
    vec![(MXCSR_OFFSET, mxcsr), (MXCSR_OFFSET + 4, l.constant(Type::I32, MXCSR_MASK))]
}

/// Loads MXCSR if it is `wanted`, and gives its field of the new mode.
fn install_mxcsr(l: &Lifter, mxcsr: Value, wanted: Value) -> (Value, u32) {
    l.trap_if(l.and(wanted, l.ne(l.and(mxcsr, !MXCSR_MASK), 0)), Trap::Protection);
    l.set(MXCSR_STICKY, l.select(wanted, l.and(l.resize(Type::I8, mxcsr), EXCEPTIONS), l.get(MXCSR_STICKY)));
    let controls = l.select(wanted, l.and(mxcsr, !u32::from(EXCEPTIONS)), l.mode().mxcsr);
    l.change_mode(|mode| (mode.mxcsr, mode.is_inexact) = (0, false));
    (controls, Mode::MXCSR)
}
