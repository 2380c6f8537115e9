//! The host's own x87 unit, for the modes that an `f64` serves badly: 64 bits, and directed rounding.
//!
//! Once a machine compiles such arithmetic, the guest's x87 registers live in the host's whenever generated
//! code runs. Cranelift never touches that unit, so they stay there from block to block and across calls.

pub(super) mod encoding;
pub(super) mod patches;
#[cfg(target_arch = "x86_64")]
pub(super) mod unit;

use exact::{Precision, Rounding};
use ir::passes::ssa::{Function, Step};
use ir::{FloatKind, Isa, Op, Slot, Type};

use crate::context::{Context, from_stored, slot_offset};

/// The host's registers that hold the guest's. The eighth is for the value being computed.
pub(super) const REGISTERS: usize = 7;

/// Which of the guest's registers are the host's. The guest fills them from the last slot down.
#[derive(Clone, Copy)]
pub(super) struct HostX87 {
    last: Slot,
    /// How many any compiled code uses.
    depth: usize,
}

impl HostX87 {
    /// If the host has a unit and `function` gains from it. An `eager` JIT takes any excuse.
    pub fn wanted_by(function: &Function, isa: &dyn Isa, eager: bool) -> Option<HostX87> {
        let gains = function.code.0.iter().any(|inst| match inst.op {
            Op::Float(op, _) if op.from == Type::F80 || op.to == Type::F80 => {
                let is_arithmetic =
                    op.to == Type::F80 && (op.kind.arity() == 2 || op.kind == FloatKind::Sqrt);
                let is_directed = op.env.rounding != Rounding::NearestEven;
                (op.env.precision == Precision::Extended && (is_arithmetic || eager))
                    || (is_directed && is_arithmetic)
            }
            _ => false,
        });
        let is_tracked = function
            .code
            .0
            .iter()
            .any(|inst| matches!(inst.op, Op::Status(float) if function.code[float].ty == Type::F80));
        let last = isa.slots().iter().rposition(|slot| slot.ty == Type::F80)?;
        (gains && !is_tracked && unit::is_sound()).then_some(HostX87 { last: Slot(last as u8), depth: 1 })
    }

    /// The i of the host's st(i) that holds `slot`.
    pub fn register(self, slot: Slot) -> Option<usize> {
        self.last.index().checked_sub(slot.index()).filter(|&register| register < REGISTERS)
    }

    /// The guest's register that stays in the context. Generated code expects all its 80 bits there.
    pub fn eighth(self) -> Slot {
        Slot(self.last.0 - REGISTERS as u8)
    }

    /// Makes room for the registers that `function` uses.
    pub fn admit(&mut self, function: &Function) {
        for body in &function.bodies {
            let accessed = body.steps.iter().filter_map(|step| match *step {
                Step::Set(slot, _) => Some(slot),
                Step::Run(value) if let Op::Get(slot) = function.code[value].op => Some(slot),
                _ => None,
            });
            for slot in accessed.chain(body.held.iter().map(|it| it.0)) {
                self.depth = self.depth.max(self.register(slot).map_or(0, |register| register + 1));
            }
        }
    }

    /// Readies the context for [`unit::load`].
    #[inline]
    pub fn prepare(self, context: &mut Context) {
        context.x87.slots =
            [Slot(self.last.0 + 1 - self.depth as u8), self.last].map(|it| slot_offset(it) as u32);
        let eighth = &mut context.slots[self.eighth().index()];
        *eighth = from_stored(Type::F80, *eighth);
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) mod unit {
    pub fn is_sound() -> bool {
        false
    }

    pub fn routines() -> [usize; 2] {
        [0; 2]
    }
}
