//! The bytes of the instructions that generated code needs. The context's start is at rdi.

use ir::{FloatKind, Type};

pub const FCHS: [u8; 2] = [0xD9, 0xE0];
pub const FABS: [u8; 2] = [0xD9, 0xE1];
pub const FSQRT: [u8; 2] = [0xD9, 0xFA];
pub const FRNDINT: [u8; 2] = [0xD9, 0xFC];
/// `cmp byte [rdi], 0`.
pub const TEST_BYTE: [u8; 3] = [0x80, 0x3F, 0];
/// `setb [rdi]`.
pub const NOTE_BELOW: [u8; 3] = [0x0F, 0x92, 0x07];
/// `sete [rdi + 1]`.
pub const NOTE_EQUAL: [u8; 4] = [0x0F, 0x94, 0x47, 1];

/// `fldcw [rdi + offset]`.
pub const fn fldcw(offset: usize) -> [u8; 3] {
    [0xD9, 0x6F, offset as u8]
}

/// An instruction on the memory at rdi.
pub const fn on_rdi((opcode, extension): (u8, u8)) -> [u8; 2] {
    [opcode, extension << 3 | 7]
}

/// The same at rsi.
pub const fn on_rsi((opcode, extension): (u8, u8)) -> [u8; 2] {
    [opcode, extension << 3 | 6]
}

/// An instruction on st(i).
pub const fn on_register(opcode: u8, extension: u8, i: usize) -> [u8; 2] {
    [opcode, 0xC0 | extension << 3 | i as u8]
}

pub const fn fld(i: usize) -> [u8; 2] {
    on_register(0xD9, 0, i)
}

pub const fn fxch(i: usize) -> [u8; 2] {
    on_register(0xD9, 1, i)
}

pub const fn fstp(i: usize) -> [u8; 2] {
    on_register(0xDD, 3, i)
}

pub const fn fst(i: usize) -> [u8; 2] {
    on_register(0xDD, 2, i)
}

pub const fn fcmovne(i: usize) -> [u8; 2] {
    on_register(0xDB, 1, i)
}

pub const fn fucomip(i: usize) -> [u8; 2] {
    on_register(0xDF, 5, i)
}

/// The opcodes and extensions of a type's load, store and truncating store. All stores pop.
pub fn moves(ty: Type) -> [(u8, u8); 3] {
    match ty {
        Type::F32 => [(0xD9, 0), (0xD9, 3), (0xD9, 3)],
        Type::F64 => [(0xDD, 0), (0xDD, 3), (0xDD, 3)],
        Type::I16 => [(0xDF, 0), (0xDF, 3), (0xDF, 1)],
        Type::I32 => [(0xDB, 0), (0xDB, 3), (0xDB, 1)],
        Type::I64 => [(0xDF, 5), (0xDF, 7), (0xDD, 1)],
        _ => [(0xDB, 5), (0xDB, 7), (0xDB, 7)],
    }
}

/// The opcode extensions of an operation whose first operand is st(0), and of one whose second is.
pub fn extensions(kind: FloatKind) -> Option<[u8; 2]> {
    match kind {
        FloatKind::Add => Some([0, 0]),
        FloatKind::Mul => Some([1, 1]),
        FloatKind::Sub => Some([4, 5]),
        FloatKind::Div => Some([6, 7]),
        _ => None,
    }
}
