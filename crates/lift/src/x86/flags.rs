//! The condition flags.
//!
//! Where the manuals leave a flag undefined, processors differ, and we clear it or give it the value
//! that the nearest defined case would have.

use exact::Env;
use iced_x86::{ConditionCode, FlowControl, Instruction, Mnemonic};
use ir::{Cond, Op, Slot, Type, UnaryOp, Value};

use super::Lifter;
use super::registers::{AF, CF, FLAG_POSITIONS, FLAGS, OF, PF, SF, ZF};

/// A bit for each of the first straight run of `instructions` whose flags a later one surely overwrites unread.
/// It knows only the commonest, and leaves the rest to the IR's passes.
pub(super) fn unread(instructions: impl Iterator<Item = Instruction>) -> u128 {
    use Mnemonic::*;
    let (mut unread, mut open) = (0, 0);
    for (position, insn) in instructions.take_while(|it| it.flow_control() == FlowControl::Next).enumerate() {
        match insn.mnemonic() {
            Add | Sub | Cmp | Neg | And | Or | Xor | Test => (unread, open) = (unread | open, 1 << position),
            Inc | Dec | Imul | Shl | Shr | Sar => open |= 1 << position,
            Mov | Movzx | Movsx | Movsxd | Lea | Push | Pop | Not | Nop => {}
            _ => open = 0,
        }
    }
    unread
}

impl Lifter<'_> {
    /// Whether the instruction's condition holds.
    pub fn condition(&self) -> Value {
        use ConditionCode::*;
        let less = || self.xor(self.get(SF), self.get(OF));
        let code = self.insn.condition_code();
        let holds = match code {
            None => self.constant(Type::Bool, true),
            o | no => self.get(OF),
            b | ae => self.get(CF),
            e | ne => self.get(ZF),
            be | a => self.or(self.get(CF), self.get(ZF)),
            s | ns => self.get(SF),
            p | np => self.get(PF),
            l | ge => less(),
            le | g => self.or(less(), self.get(ZF)),
        };
        if matches!(code, no | ae | ne | a | ns | np | ge | g) { self.not(holds) } else { holds }
    }

    pub fn is_negative(&self, value: Value) -> Value {
        self.less(value, 0)
    }

    /// The zero, sign and parity flags that `result` gives.
    pub fn result_flags(&self, result: Value) -> [(Slot, Value); 3] {
        let parity = self.emit(Type::Bool, Op::Unary(UnaryOp::EvenParity, result));
        [(ZF, self.eq(result, 0)), (SF, self.is_negative(result)), (PF, parity)]
    }

    /// Sets the zero, sign and parity flags from `result`, and clears the others.
    pub fn set_logic_flags(&self, result: Value) {
        if !self.omits_flags {
            self.set_flags(&self.result_flags(result));
        }
    }

    /// Sets the given flags, and clears the others.
    pub fn set_flags(&self, given: &[(Slot, Value)]) {
        if self.omits_flags {
            return;
        }
        let clear = self.constant(Type::Bool, false);
        FLAGS.into_iter().for_each(|flag| self.set(flag, clear));
        given.iter().for_each(|&(flag, value)| self.set(flag, value));
    }

    /// Sets the flags as `comiss` and `fcomi` do: a NaN sets all three.
    pub fn set_float_flags(&self, env: Env, a: Value, b: Value) {
        let tables = [(CF, [1, 0, 0, 1]), (ZF, [0, 1, 0, 1]), (PF, [0, 0, 0, 1])];
        self.set_flags(&tables.map(|(flag, table)| (flag, self.order(Type::Bool, env, a, b, table))));
    }

    /// `a + b`, setting every flag but the carry.
    pub fn add_with_flags(&self, a: Value, b: Value) -> Value {
        let sum = self.add(a, b);
        if self.omits_flags {
            return sum;
        }
        self.result_flags(sum).into_iter().for_each(|(flag, value)| self.set(flag, value));
        self.set(OF, self.compare(Cond::AddOverflows, a, b));
        self.set(AF, self.compare(Cond::NibbleCarries, a, b));
        sum
    }

    /// `a - b`, setting every flag but the carry.
    pub fn sub_with_flags(&self, a: Value, b: Value) -> Value {
        let difference = self.sub(a, b);
        if self.omits_flags {
            return difference;
        }
        self.result_flags(difference).into_iter().for_each(|(flag, value)| self.set(flag, value));
        self.set(ZF, self.eq(a, b));
        self.set(OF, self.compare(Cond::SubOverflows, a, b));
        self.set(AF, self.compare(Cond::NibbleBorrows, a, b));
        difference
    }

    /// `a - b`, setting every flag as `cmp` does.
    pub fn compare_with_flags(&self, a: Value, b: Value) -> Value {
        if !self.omits_flags {
            self.set(CF, self.below(a, b));
        }
        self.sub_with_flags(a, b)
    }

    /// The condition flags that fit in `ty`, at their places in EFLAGS, with bit 1 set as it always is.
    pub fn pack_flags(&self, ty: Type) -> Value {
        let fitting = FLAGS.into_iter().zip(FLAG_POSITIONS).filter(|&(_, position)| position < ty.bits());
        fitting.fold(self.constant(ty, 2), |bits, (flag, position)| {
            self.or(self.shl(self.resize(ty, self.get(flag)), position), bits)
        })
    }

    /// Sets the condition flags that `bits` is wide enough to hold.
    pub fn unpack_flags(&self, bits: Value) {
        for (flag, position) in FLAGS.into_iter().zip(FLAG_POSITIONS) {
            if position < self.ty(bits).bits() {
                self.set(flag, self.bit(bits, position));
            }
        }
    }
}
