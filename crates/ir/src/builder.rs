//! Writing IR.

use std::cell::{Cell, RefCell};

use exact::Env;
use exact::packed::{Lane, LaneOp};

use crate::simplify::Simplifier;
use crate::{
    BinaryOp, Block, Code, Cond, Exit, FloatKind, FloatOp, Intrinsic, Location, Op, Outcomes, Slot, SlotInfo,
    Slots, Trap, Type, UnaryOp, Value,
};

/// The operations that most blocks stay below.
const USUAL_LENGTH: usize = 128;

/// Builds one [`Block`], an instruction at a time, and simplifies as it goes.
///
/// Register writes are held back until their instruction ends, so a fault leaves no half-done
/// instruction behind. Methods take `&self` so that calls can nest.
pub struct Builder<'a> {
    slots: &'a [SlotInfo],
    flags: Slots,
    code: RefCell<Simplifier>,
    /// What each register is known to hold.
    known: [Cell<Option<Value>>; Slot::LIMIT],
    /// The registers whose writes are held back.
    pending: Cell<Slots>,
    /// The `Begin` of the current instruction.
    begin: Cell<Value>,
}

/// A second operand: a value, or a number that takes the type of the first operand.
pub trait Operand {
    /// The operand as a value of type `ty`.
    fn value(self, builder: &Builder, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &Builder, _: Type) -> Value {
        self
    }
}

macro_rules! number_operands {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            #[inline]
            fn value(self, builder: &Builder, ty: Type) -> Value {
                builder.push(ty, Op::Const(self as u128 & ty.mask()))
            }
        }
    )*};
}
number_operands!(bool, u8, u16, u32, u64, u128, usize, i32, i64);

macro_rules! shorthands {
    ($general:ident, $kind:ident: $($name:ident $variant:ident),*) => {$(
        #[doc = concat!("[`", stringify!($kind), "::", stringify!($variant), "`].")]
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.$general($kind::$variant, a, b)
        }
    )*};
}

impl<'a> Builder<'a> {
    /// A builder for a guest with these registers, of which `flags` are the condition flags.
    pub fn new(slots: &'a [SlotInfo], flags: Slots) -> Builder<'a> {
        Builder {
            slots,
            flags,
            code: RefCell::new(Simplifier {
                code: Code(Vec::with_capacity(USUAL_LENGTH)),
                ..Simplifier::default()
            }),
            known: [const { Cell::new(None) }; Slot::LIMIT],
            pending: Cell::new(Slots::NONE),
            begin: Cell::new(Value(0)),
        }
    }

    /// Ends the current instruction and starts the one at `at`.
    pub fn begin(&self, at: Location) {
        self.commit();
        self.code.borrow_mut().address = at.address;
        self.begin.set(self.push(Type::Void, Op::Begin { mode: at.mode, flags_read: 0 }));
    }

    /// Drops the current instruction, which could not be lifted. Only `finish` may follow.
    pub fn abandon(&self) {
        self.pending.set(Slots::NONE);
        self.code.borrow_mut().code.0.truncate(self.begin.get().index());
    }

    /// Ends the block, which was lifted from `length` bytes at `start`.
    pub fn finish(&self, start: Location, length: u32, exit: Exit) -> Block {
        self.commit();
        let code = self.code.take().code;
        let instructions = code.0.iter().filter(|inst| matches!(inst.op, Op::Begin { .. })).count() as u32;
        Block { start, length, instructions, code, exit }
    }

    /// Performs the register writes so far, for the rare trap that must see them.
    pub fn commit(&self) {
        for slot in self.pending.take().iter() {
            let value = self.known[slot.index()].get().expect("a pending register has a value");
            self.push(Type::Void, Op::Set(slot, value));
        }
    }

    /// Adds any operation.
    #[inline(always)]
    pub fn emit(&self, ty: Type, op: Op) -> Value {
        self.code.borrow_mut().emit(ty, op)
    }

    /// Adds one that has no simpler form.
    #[inline(always)]
    fn push(&self, ty: Type, op: Op) -> Value {
        self.code.borrow_mut().push(ty, op)
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.code.borrow().code[value].ty
    }

    /// The operation that defines `value`.
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.code.borrow().code[value].op
    }

    /// The bits of `value`, if it is a constant.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u128> {
        self.code.borrow().code.constant(value)
    }

    /// A constant, cut to the width of `ty`.
    #[inline]
    pub fn constant(&self, ty: Type, bits: impl Operand) -> Value {
        bits.value(self, ty)
    }

    /// Reads a register, and sees this instruction's earlier writes.
    #[inline]
    pub fn get(&self, slot: Slot) -> Value {
        if (self.flags - self.pending.get()).contains(slot)
            && let Op::Begin { flags_read, .. } =
                &mut self.code.borrow_mut().code.0[self.begin.get().index()].op
        {
            *flags_read |= 1 << slot.index();
        }
        let known = &self.known[slot.index()];
        let value = known.get().unwrap_or_else(|| self.push(self.slots[slot.index()].ty, Op::Get(slot)));
        known.set(Some(value));
        value
    }

    /// Writes a register when the instruction ends.
    #[inline]
    pub fn set(&self, slot: Slot, value: impl Operand) {
        self.known[slot.index()].set(Some(value.value(self, self.slots[slot.index()].ty)));
        self.pending.set(self.pending.get() | Slots::of(slot));
    }

    /// Writes a flag if `condition` holds. Nothing in the instruction that can fault may follow.
    pub fn set_if(&self, condition: Value, flag: Slot, value: Value) {
        match self.as_constant(condition) {
            Some(0) => {}
            Some(_) => self.set(flag, value),
            None => {
                self.commit();
                self.emit(Type::Void, Op::SetIf(condition, flag, value));
                self.known[flag.index()].set(None);
            }
        }
    }

    /// Reads memory. An instruction's loads and traps come before its stores.
    pub fn load(&self, ty: Type, address: Value) -> Value {
        self.emit(ty, Op::Load(address))
    }

    /// Writes memory.
    pub fn store(&self, address: Value, value: Value) {
        self.emit(Type::Void, Op::Store(address, value));
    }

    /// Stops the guest at this instruction if `condition` holds.
    #[inline]
    pub fn trap_if(&self, condition: impl Operand, trap: Trap) {
        let condition = condition.value(self, Type::Bool);
        if self.as_constant(condition) != Some(0) {
            self.emit(Type::Void, Op::TrapIf(condition, trap));
        }
    }

    /// Goes on at `target` if `condition` holds, with the register writes so far and no later ones.
    pub fn leave_if(&self, condition: Value, target: Location) {
        if self.as_constant(condition) != Some(0) {
            self.commit();
            self.emit(Type::Void, Op::LeaveIf(condition, target));
        }
    }

    /// An operation whose result has the type of its operand.
    pub fn unary(&self, op: UnaryOp, a: Value) -> Value {
        self.emit(self.ty(a), Op::Unary(op, a))
    }

    /// An operation on two integers.
    pub fn binary(&self, op: BinaryOp, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        self.emit(ty, Op::Binary(op, a, b.value(self, ty)))
    }

    /// A test of two integers.
    pub fn compare(&self, cond: Cond, a: Value, b: impl Operand) -> Value {
        self.emit(Type::Bool, Op::Compare(cond, a, b.value(self, self.ty(a))))
    }

    shorthands!(binary, BinaryOp: add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, shr Shr, sar Sar);
    shorthands!(compare, Cond: eq Eq, ne Ne, below Below, below_or_eq BelowOrEq, less Less);

    /// Every bit flipped; for a `Bool`, the opposite.
    pub fn not(&self, a: Value) -> Value {
        self.xor(a, u128::MAX)
    }

    /// Zero minus `a`.
    pub fn neg(&self, a: Value) -> Value {
        self.sub(self.constant(self.ty(a), 0), a)
    }

    /// Whether bit `n` of `a` is set.
    pub fn bit(&self, a: Value, n: u32) -> Value {
        self.ne(self.and(a, 1u64 << n), 0)
    }

    /// `then` if `condition` holds, else `otherwise`.
    pub fn select(&self, condition: Value, then: Value, otherwise: impl Operand) -> Value {
        let ty = self.ty(then);
        self.emit(ty, Op::Select(condition, then, otherwise.value(self, ty)))
    }

    /// An integer cut or widened with zeros to `ty`.
    #[inline]
    pub fn resize(&self, ty: Type, a: Value) -> Value {
        if ty.bits() < self.ty(a).bits() {
            self.extract(ty, a, 0)
        } else {
            self.emit(ty, Op::Unary(UnaryOp::ZeroExtend, a))
        }
    }

    /// An integer widened with its sign.
    pub fn sign_extend(&self, ty: Type, a: Value) -> Value {
        self.emit(ty, Op::Unary(UnaryOp::SignExtend, a))
    }

    /// The same bits as another type.
    pub fn bitcast(&self, ty: Type, a: Value) -> Value {
        self.emit(ty, Op::Unary(UnaryOp::Bitcast, a))
    }

    /// [`Op::Extract`].
    pub fn extract(&self, ty: Type, whole: Value, piece: u8) -> Value {
        self.emit(ty, Op::Extract(whole, piece))
    }

    /// [`Op::Insert`].
    pub fn insert(&self, whole: Value, piece: u8, part: Value) -> Value {
        self.emit(self.ty(whole), Op::Insert(whole, piece, part))
    }

    /// [`Op::Shuffle`].
    pub fn shuffle(&self, a: Value, b: Value, bytes: [u8; 16]) -> Value {
        self.emit(Type::V128, Op::Shuffle(a, b, bytes))
    }

    /// [`Op::Lanes`].
    pub fn lanes(&self, op: LaneOp, lane: Lane, a: Value, b: Value) -> Value {
        self.emit(Type::V128, Op::Lanes(op, lane, a, b))
    }

    /// A float operation from `from` to `to`: on each lane if the operands are vectors.
    pub fn float(&self, kind: FloatKind, env: Env, from: Type, to: Type, operands: &[Value]) -> Value {
        let ty = if self.ty(operands[0]) == Type::V128 { Type::V128 } else { to };
        self.emit(ty, Op::Float(FloatOp { kind, from, to, env }, padded(operands)))
    }

    /// [`Op::Order`], with the table for less, equal, greater and unordered.
    pub fn order(&self, ty: Type, env: Env, a: Value, b: Value, table: [u16; 4]) -> Value {
        self.emit(ty, Op::Order(env, a, b, Outcomes(table)))
    }

    /// [`Op::Status`].
    pub fn status(&self, float: Value) -> Value {
        self.emit(Type::I8, Op::Status(float))
    }

    /// [`Op::Call`], with one to four operands.
    pub fn call(&self, ty: Type, intrinsic: &'static Intrinsic, operands: &[Value]) -> Value {
        self.emit(ty, Op::Call(intrinsic, padded(operands)))
    }
}

fn padded<const N: usize>(operands: &[Value]) -> [Value; N] {
    assert!(operands.len() <= N, "too many operands");
    std::array::from_fn(|i| *operands.get(i).unwrap_or(&operands[0]))
}
