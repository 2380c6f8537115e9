//! x87 operations on the [host's unit](crate::jit::host_x87).
//!
//! Cranelift cannot emit them, so it emits calls that change no register, and [`Patches`] puts our bytes in
//! their place. A value is pushed, worked on, and popped to where it belongs. Writing a guest register is a
//! store like any other: it waits for the instruction's guards, and cannot be run again.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use exact::{F80, Flags, Float, Precision, Rounding};
use ir::{FloatKind, FloatOp, Op, Outcomes, Slot, Type, UnaryOp, Value};

use super::memory::Place;
use super::{Lowering, Reg, host_type};
use crate::context::Context;
use crate::jit::host_x87::REGISTERS;
use crate::jit::host_x87::encoding::*;
use crate::jit::host_x87::patches::Patches;

/// What is known of the unit at one point of the code.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    values: [Option<Value>; REGISTERS],
    /// Its control word.
    pub control: Option<u16>,
}

#[derive(Default)]
pub(super) struct Unit {
    pub patches: Patches,
    /// The current instruction's writes, by register.
    writes: Vec<(usize, Value)>,
    /// What it stores, and what it has loaded and not overwritten.
    pub store: Option<(Value, Place)>,
    pub loaded: Option<(Value, Place)>,
    comparisons: Vec<Comparison>,
    /// A value was needed after its register had been overwritten, so the code must not run.
    pub has_lost_a_value: bool,
}

struct Comparison {
    operands: [Value; 2],
    node: usize,
    outcome: clif::Value,
    /// What `outcome` is for less, equal, greater and unordered.
    codes: [u16; 4],
}

impl Lowering<'_> {
    /// The host's register for `slot`, if it has one.
    pub fn x87_register(&self, slot: Slot) -> Option<usize> {
        self.region.x87?.register(slot)
    }

    /// Notes that a register holds `value` already.
    pub fn x87_holds(&mut self, register: usize, value: Value) {
        self.state.path.x87.values[register] = Some(value);
    }

    pub fn x87_write(&mut self, register: usize, value: Value) {
        self.x87.writes.retain(|&(other, _)| other != register);
        self.x87.writes.push((register, value));
    }

    pub fn has_x87_writes(&self) -> bool {
        !self.x87.writes.is_empty() || self.x87.store.is_some()
    }

    /// Performs the writes of the instruction that has just ended.
    pub fn finish_x87_writes(&mut self) {
        if let Some((value, place)) = self.x87.store.take()
            && let Op::Float(op, [operand, ..]) = self.code[value].op
        {
            let truncates = op.kind == FloatKind::ToInt && op.env.rounding == Rounding::TowardZero;
            self.x87.loaded = None;
            self.push(operand);
            if !truncates {
                self.require_control(op);
            }
            self.emit_on(Some(place), moves(op.to)[1 + usize::from(truncates)]);
        }
        self.write_registers();
        self.x87.loaded = None;
    }

    fn write_registers(&mut self) {
        let (writes, values) = (std::mem::take(&mut self.x87.writes), self.state.path.x87.values);
        if let [(first, a), (second, b)] = writes[..]
            && (values[first], values[second]) == (Some(b), Some(a))
        {
            [fld(second), fxch(first + 1), fstp(second + 1)].iter().for_each(|code| self.emit(code));
            return self.state.path.x87.values.swap(first, second);
        }
        if writes.len() > 1 {
            writes.iter().for_each(|&(_, value)| _ = self.reg(value));
        }
        for (register, value) in writes {
            let is_there = self.state.path.x87.values[register] == Some(value);
            if !is_there && (self.register_of(value).is_some() || !self.update(register, value)) {
                self.push(value);
                self.emit(&fstp(register + 1));
            }
            self.x87_holds(register, value);
        }
    }

    /// Computes `value` in the register of one of its operands, if it is that simple.
    fn update(&mut self, register: usize, value: Value) -> bool {
        let Op::Float(op, [a, b, _]) = self.code[value].op else { return false };
        let (old, extensions) = (self.state.path.x87.values[register], extensions(op.kind));
        let order = [(b, a), (a, b)].into_iter().zip(extensions.into_iter().flatten());
        let mut usable =
            order.filter(|&((kept, other), _)| Some(kept) == old && self.widened(other).is_none());
        let Some(((_, other), extension)) = usable.next().filter(|_| self.is_for_the_unit(value, op)) else {
            return false;
        };
        self.push(other);
        self.require_control(op);
        self.emit(&on_register(0xDE, extension, register + 1));
        true
    }

    /// Whether `value` is an x87 value in another format, which the unit makes as it stores it.
    pub fn x87_waits_for_store(&self, value: Value) -> bool {
        matches!(self.code[value].op, Op::Float(op, _) if op.to != Type::F80 && self.is_for_the_unit(value, op))
            && self.x87.store.is_none()
    }

    pub fn is_for_the_unit(&self, value: Value, op: FloatOp) -> bool {
        self.region.x87.is_some()
            && (op.to == Type::F80 || (op.from == Type::F80 && op.to != Type::Bool))
            && op.env.unmasked == Flags::NONE
            && !self.statuses.contains_key(&value)
    }

    /// All 80 bits of a value that is not at hand in that form.
    pub fn x87_words(&mut self, value: Value) -> Reg {
        if self.register_of(value).is_none() && !self.compute_on_top(value) {
            self.x87.has_lost_a_value |= matches!(self.code[value].op, Op::Get(_) | Op::Param | Op::Load(_));
            return if self.x87.has_lost_a_value {
                self.constant(Type::F80, 0)
            } else {
                self.call_slow(value)
            };
        }
        self.register_of(value).into_iter().for_each(|register| self.emit(&fld(register)));
        self.emit_on(None, moves(Type::F80)[1]);
        let context = self.context;
        Reg::Wide(
            self.load_context(types::I64, 0),
            self.ins().uload16(types::I64, MemFlagsData::trusted(), context, 8),
        )
    }

    fn register_of(&self, value: Value) -> Option<usize> {
        self.state.path.x87.values.iter().position(|&held| held == Some(value))
    }

    /// The float of which `value` is the widened form. Loading a signalling NaN would change it, so it has to
    /// be an instruction's memory operand.
    fn widened(&self, value: Value) -> Option<Value> {
        let Op::Float(op, [narrow, ..]) = self.code[value].op else { return None };
        (op.kind == FloatKind::Widen).then_some(narrow)
    }

    /// Pushes a value. Whatever calls Rust does so first, while nothing is pushed.
    fn push(&mut self, value: Value) {
        if let Some(register) = self.register_of(value) {
            self.emit(&fld(register));
        } else if self.at_hand(value).is_some() || !self.compute_on_top(value) {
            let reg = self.reg(value);
            let [low, high] = self.words(Type::F80, reg);
            self.store_words(0, [low, high]);
            self.emit_on(None, moves(Type::F80)[0]);
        }
    }

    /// Has a float or an integer in memory. Gives its type, and its place unless that is the context's start.
    fn stage(&mut self, value: Value) -> (Type, Option<Place>) {
        let place = self.x87.loaded.filter(|it| it.0 == value).map(|it| it.1);
        if place.is_none() {
            let reg = self.one(value);
            self.store_context(0, reg);
        }
        (self.code[value].ty, place)
    }

    /// The same for an x87 value that is a widened float, or a constant that an `f64` holds.
    fn stage_narrow(&mut self, value: Value) -> Option<(Type, Option<Place>)> {
        if let Some(narrow) = self.widened(value) {
            return Some(self.stage(narrow));
        }
        let narrow = self.narrow_constant(value)?;
        let bits = self.word(narrow);
        self.store_context(0, bits);
        Some((Type::F64, None))
    }

    fn narrow_constant(&self, value: Value) -> Option<u64> {
        Some(F80::from_bits(self.code.constant(value)?).to_f64_exact()?.0)
    }

    /// Computes a value onto the top of the stack, if the unit can.
    fn compute_on_top(&mut self, value: Value) -> bool {
        match self.code[value].op {
            Op::Const(_) if let Some((ty, place)) = self.stage_narrow(value) => {
                self.emit_on(place, moves(ty)[0])
            }
            Op::Unary(op @ (UnaryOp::FlipSign | UnaryOp::ClearSign), a) => {
                self.push(a);
                self.emit(if op == UnaryOp::FlipSign { &FCHS } else { &FABS });
            }
            Op::Select(condition, a, b) if let [Some(a), Some(b)] = [a, b].map(|it| self.register_of(it)) => {
                let condition = self.one(condition);
                self.store_context(0, condition);
                [&fld(b)[..], &TEST_BYTE, &fcmovne(a + 1)].iter().for_each(|code| self.emit(code));
            }
            Op::Float(op, [a, b, _]) if self.is_for_the_unit(value, op) => match op.kind {
                FloatKind::Convert | FloatKind::FromInt if op.from != Type::F80 => {
                    let (ty, place) = self.stage(a);
                    self.emit_on(place, moves(ty)[0]);
                }
                FloatKind::Sqrt | FloatKind::RoundToIntegral => {
                    self.push(a);
                    self.require_control(op);
                    self.emit(if op.kind == FloatKind::Sqrt { &FSQRT } else { &FRNDINT });
                }
                kind => {
                    return extensions(kind).is_some_and(|extensions| self.combine(op, [a, b], extensions));
                }
            },
            _ => return false,
        }
        true
    }

    /// Pushes one operand, and applies the other where it is.
    fn combine(&mut self, op: FloatOp, [a, b]: [Value; 2], [forward, reversed]: [u8; 2]) -> bool {
        let ease = |other: Value| match self.register_of(other) {
            _ if self.widened(other).is_some() => 3,
            Some(_) => 2,
            None => u8::from(a == b || self.narrow_constant(other).is_some()),
        };
        let (pushed, other, extension) = if ease(b) >= ease(a) { (a, b, forward) } else { (b, a, reversed) };
        if ease(other) == 0 {
            return false;
        }
        self.push(pushed);
        self.require_control(op);
        match self.register_of(other) {
            Some(register) => self.emit(&on_register(0xD8, extension, register + 1)),
            None => match self.stage_narrow(other) {
                Some((ty, place)) => {
                    self.emit_on(place, (if ty == Type::F32 { 0xD8 } else { 0xDC }, extension))
                }
                None => self.emit(&on_register(0xD8, extension, 0)),
            },
        }
        true
    }

    /// Compares two values now, since their registers may be overwritten before the outcome is needed.
    pub fn x87_compare(&mut self, order: Value) {
        let Op::Order(env, a, b, _) = self.code[order].op else { return };
        if self.region.x87.is_none() || self.code[a].ty != Type::F80 || self.comparison([a, b]).is_some() {
            return;
        }
        let direct = [(a, b, [1, 2, 0, 3]), (b, a, [0, 2, 1, 3])]
            .into_iter()
            .find_map(|(pushed, other, codes)| Some((pushed, self.register_of(other)?, codes)));
        let (outcome, codes) = if let Some((pushed, register, codes)) = direct {
            match self.stage_narrow(pushed) {
                Some((ty, place)) => self.emit_on(place, moves(ty)[0]),
                None => self.push(pushed),
            }
            // Cranelift puts only moves between patches, so the flags last.
            [&fucomip(register + 1)[..], &NOTE_BELOW, &NOTE_EQUAL].iter().for_each(|code| self.emit(code));
            let context = self.context;
            let [below, equal] =
                [0, 1].map(|at| self.ins().uload8(types::I64, MemFlagsData::trusted(), context, at));
            let equal = self.ins().ishl_imm_u(equal, 1);
            (self.ins().iadd(below, equal), codes)
        } else {
            let codes = [0, 1, 2, 3];
            (self.call_eval(Type::I16, Op::Order(env, a, b, Outcomes(codes)))[0], codes)
        };
        self.x87.comparisons.push(Comparison { operands: [a, b], node: self.node, outcome, codes });
    }

    fn comparison(&self, operands: [Value; 2]) -> Option<&Comparison> {
        self.x87
            .comparisons
            .iter()
            .rfind(|it| it.operands == operands && self.flow.dominates(it.node, self.node))
    }

    /// The entry of `table` for a comparison that has been made.
    pub fn x87_order(
        &mut self,
        ty: Type,
        operands: [Value; 2],
        Outcomes(table): Outcomes,
    ) -> Option<clif::Value> {
        let &Comparison { outcome, codes, .. } = self.comparison(operands)?;
        let width = if ty == Type::Bool { 1 } else { 16 };
        let entries =
            table.into_iter().zip(codes).map(|(entry, code)| u64::from(entry) << (code * width)).sum();
        let entries = self.word(entries);
        let distance = if width == 1 { outcome } else { self.ins().ishl_imm_u(outcome, 4) };
        let entry = self.ins().ushr(entries, distance);
        let entry = self.ins().band_imm_u(entry, (1 << width) - 1);
        Some(match ty {
            Type::Bool => self.ins().icmp_imm_u(IntCC::NotEqual, entry, 0),
            _ => self.resize(host_type(ty), entry),
        })
    }

    /// Gives the unit the precision and rounding of `op`.
    fn require_control(&mut self, FloatOp { env, .. }: FloatOp) {
        let precision = match env.precision {
            Precision::Single => 0,
            Precision::Double => 2,
            Precision::Extended => 3,
        };
        let rounding =
            (0..4).find(|&bits| Rounding::from_x86(bits) == env.rounding).expect("it is an x87 mode");
        let control = 0x7F | precision << 8 | (rounding as u16) << 10;
        if self.state.path.x87.control.replace(control) == Some(control) {
            return;
        }
        let (offset, context, next) = (offset_of!(Context, x87.control), self.context, self.new_block());
        let change = self.cold_path(|l| {
            let wanted = l.ins().iconst(types::I16, i64::from(control));
            l.store_context(offset, wanted);
            l.emit(&fldcw(offset));
            l.ins().jump(next, &[]);
        });
        let present = self.ins().uload16(types::I32, MemFlagsData::trusted(), context, offset as i32);
        let differs = self.ins().icmp_imm_u(IntCC::NotEqual, present, i64::from(control));
        self.ins().brif(differs, change, &[], next, &[]);
        self.switch_to(next);
    }

    /// An instruction on a place in the guest's memory, or else on the start of the context.
    fn emit_on(&mut self, place: Option<Place>, instruction: (u8, u8)) {
        const { assert!(offset_of!(Context, x87.transit) == 0) };
        let Some(Place(reg, displacement)) = place else { return self.emit(&on_rdi(instruction)) };
        let arguments = [self.context, self.ins().iadd_imm_s(reg, i64::from(displacement))];
        self.x87.patches.add(&mut self.at, &arguments, &on_rsi(instruction));
    }

    fn emit(&mut self, instruction: &[u8]) {
        // Popping a value into a register and pushing it again is `fst`.
        if let Some(register) = (0..REGISTERS).find(|&register| instruction == fld(register))
            && let Some(last) = self.x87.patches.last_in_block(&self.at).and_then(|it| it.last_chunk_mut())
            && *last == fstp(register + 1)
        {
            return *last = fst(register + 1);
        }
        self.x87.patches.add(&mut self.at, &[self.context], instruction);
    }
}
