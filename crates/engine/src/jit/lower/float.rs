//! Float operations on the host's own instructions, wherever those provably give the guest's bits.
//!
//! Its vector unit always runs in the default mode. Its NaNs are not trusted: a result that may be one is a
//! *doubt*, which arithmetic passes on to its own result, and which a guard settles before anything is
//! stored. An x87 value is an `f64` that is not a NaN, and what an `f64` cannot hold is guarded too.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use exact::{Env, Flags, Precision, Rounding};
use ir::passes::ssa::{Function, Step};
use ir::{BinaryOp, FloatKind, FloatOp, Op, Outcomes, Type, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::rounding::Bounds;
use super::vector::vector_of;
use super::{Lowering, Reg, host_type};

/// More doubts than this are settled at once, to free their registers.
const DOUBT_LIMIT: usize = 4;

/// A result that has yet to be guarded.
#[derive(Clone, Copy)]
struct Doubt {
    /// The IR value that it is, if any.
    value: Option<Value>,
    reg: clif::Value,
    /// It must be finite, and not just a number.
    finite: bool,
}

#[derive(Default)]
pub(super) struct Doubts {
    open: Vec<Doubt>,
    /// A vector that must be zero.
    mask: Option<clif::Value>,
    /// What is known of x87 values.
    pub bounds: FxHashMap<Value, Bounds>,
    /// The values that a guard has found not to be denormal, with the type of their lanes, and its node.
    pub normal: FxHashMap<(Value, clif::Type), usize>,
}

impl Doubts {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.mask.is_none()
    }
}

/// A float operation on its way to the host.
#[derive(Clone, Copy)]
pub(super) struct Native {
    pub value: Value,
    pub op: FloatOp,
    pub operands: [Value; 3],
    pub regs: [clif::Value; 3],
    /// Whether something uses its status.
    pub tracked: bool,
    /// Whether that includes the inexact flag. Guards see to it that there is no other.
    pub minds_inexact: bool,
}

/// The float operations whose status is used other than through a mask that drops the inexact flag.
pub(super) fn inexact_used(Function { code, bodies, .. }: &Function) -> FxHashSet<Value> {
    let mut used = FxHashSet::default();
    let mut note = |value: Value| {
        if let Op::Status(float) = code[value].op {
            used.insert(float);
        }
        value
    };
    for inst in &code.0 {
        let drops_it = |mask| code.constant(mask).is_some_and(|bits| bits as u8 & Flags::INEXACT.0 == 0);
        if !matches!(inst.op, Op::Binary(BinaryOp::And, _, mask) if drops_it(mask)) {
            inst.op.map(&mut note);
        }
    }
    for body in bodies {
        body.exit.map(&mut note);
        for step in &body.steps {
            if let Step::Set(_, value) = *step {
                note(value);
            }
        }
    }
    used
}

impl Native {
    pub fn is_directed(&self) -> bool {
        self.op.env.rounding != Rounding::NearestEven
    }
}

impl Lowering<'_> {
    pub fn float(&mut self, value: Value, op: FloatOp, operands: [Value; 3]) -> Reg {
        let (packed, tracked) = (self.code[value].ty == Type::V128, self.statuses.contains_key(&value));
        let x87 = op.from == Type::F80 || op.to == Type::F80;
        let (in_place, minds_inexact) = (self.site().caution.in_place, self.inexact_used.contains(&value));
        let any_wide = operands.iter().any(|&operand| matches!(self.reg(operand), Reg::Wide(..)));
        if any_wide || (x87 && (tracked || in_place)) || !self.has_native_form(value, op, operands) {
            let result = self.call_slow(value);
            // Rounded to 53 bits or fewer, it is nearly always an `f64` again.
            let narrows = op.to == Type::F80 && op.kind.arity() == 2 && !self.is_wide(self.node);
            return if narrows { Reg::One(self.narrow(result)) } else { result };
        }
        self.guarded(value, |l| {
            let lane = host_type(op.from);
            let regs =
                operands.map(|operand| if packed { l.lanes_of(operand, lane) } else { l.one(operand) });
            l.native(Native { value, op, operands, regs, tracked, minds_inexact })
        })
    }

    fn has_native_form(&self, value: Value, op: FloatOp, operands: [Value; 3]) -> bool {
        let (packed, tracked) = (self.code[value].ty == Type::V128, self.statuses.contains_key(&value));
        let needs_error = self.inexact_used.contains(&value)
            || (tracked && op.env.rules.is_arm())
            || op.env.rounding != Rounding::NearestEven;
        match op.kind {
            _ if op.from == Type::F16 || op.to == Type::F16 || op.env.rounding == Rounding::Odd => false,
            FloatKind::Add | FloatKind::Sub | FloatKind::Mul | FloatKind::Div | FloatKind::Sqrt => {
                let too_precise = op.to == Type::F80 && op.env.precision == Precision::Extended;
                (!too_precise || self.exact_bounds(op.kind, operands).fit_a_double())
                    && (self.host.has_fma || !needs_error)
            }
            FloatKind::MulAdd { .. } => self.host.has_fma && !needs_error,
            FloatKind::Convert if op.from.bits() > op.to.bits() => !(packed && needs_error),
            FloatKind::FromInt if packed => op.from == Type::I32 && (op.to == Type::F64 || !needs_error),
            FloatKind::ToInt | FloatKind::ToFixed(_) => {
                (!packed || (op.to == Type::I32 && (op.from == Type::F32 || !op.env.rules.is_arm())))
                    && !(op.env.rules.is_arm() && tracked)
            }
            FloatKind::FromFixed(_) => !needs_error && (!packed || op.from == Type::I32),
            FloatKind::ReciprocalStep | FloatKind::ReciprocalRootStep => self.host.has_fma && !needs_error,
            FloatKind::Min | FloatKind::Max | FloatKind::MinNumber | FloatKind::MaxNumber => true,
            FloatKind::Compare { .. } | FloatKind::RoundToIntegral => true,
            FloatKind::Convert | FloatKind::Widen | FloatKind::FromInt => true,
            _ => false,
        }
    }

    fn native(&mut self, native: Native) -> clif::Value {
        let Native { value, op, regs: [a, b, c], tracked, .. } = native;
        if op.from.is_float() && op.from != Type::F80 && (op.env.denormals_are_zero || tracked) {
            (0..op.kind.arity()).for_each(|n| self.require_normal(native.operands[n], native.regs[n]));
        }
        if tracked {
            let none = self.ins().iconst(types::I8, 0);
            self.statuses.insert(value, Some(none));
        }
        let (packed, to) = (self.type_of(a).is_vector(), host_type(op.to));
        match op.kind {
            FloatKind::Add | FloatKind::Sub | FloatKind::Mul | FloatKind::Div | FloatKind::Sqrt => {
                self.arithmetic(native)
            }
            FloatKind::MulAdd { negate_product, negate_addend } => {
                let a = if negate_product { self.ins().fneg(a) } else { a };
                let c = if negate_addend { self.ins().fneg(c) } else { c };
                self.fused(native, [a, b, c])
            }
            FloatKind::ToInt if op.env.rules.is_arm() => self.on_arm(native),
            FloatKind::Min | FloatKind::Max if !op.env.rules.is_arm() => {
                self.doubt_operands_if(tracked, [a, b]);
                let (x, y) = if op.kind == FloatKind::Min { (a, b) } else { (b, a) };
                let first_wins = self.ins().fcmp(FloatCC::LessThan, x, y);
                self.choose(first_wins, a, b)
            }
            FloatKind::Compare { holds, .. } => {
                self.doubt_operands_if(tracked, [a, b]);
                if packed || op.to == Type::Bool {
                    return self.outcome_is(holds, a, b);
                }
                // Only vectors compare into a mask.
                let (lane, lanes) = (self.type_of(a), vector_of(self.type_of(a)));
                let [a, b] = [a, b].map(|scalar| self.ins().splat(lanes, scalar));
                let mask = self.outcome_is(holds, a, b);
                let mask = self.cast(lanes, mask);
                let mask = self.ins().extractlane(mask, 0);
                let mask = self.cast(lane.as_int(), mask);
                self.cast(to, mask)
            }
            FloatKind::RoundToIntegral => {
                let result = self.integral(native);
                self.pass_on_doubts(native, result, false)
            }
            FloatKind::Convert if op.from.bits() > op.to.bits() && to == types::F32 => self.demote(native, a),
            FloatKind::Convert | FloatKind::Widen => {
                let result = match op.from {
                    Type::F32 if packed => self.ins().fvpromote_low(a),
                    Type::F32 => self.ins().fpromote(to, a),
                    _ => a,
                };
                self.doubts.bounds.insert(value, Bounds::of_format(op.from));
                if op.from == Type::F80 { result } else { self.pass_on_doubts(native, result, false) }
            }
            FloatKind::FromInt => self.float_from_integer(native),
            FloatKind::ToInt => self.float_to_integer(native),
            _ => self.on_arm(native),
        }
    }

    fn doubt_operands_if(&mut self, tracked: bool, operands: [clif::Value; 2]) {
        operands.into_iter().filter(|_| tracked).for_each(|operand| self.doubt(operand, false));
    }

    /// `then` where `mask`, the result of a comparison, holds, and else `otherwise`.
    pub fn choose(&mut self, mask: clif::Value, then: clif::Value, otherwise: clif::Value) -> clif::Value {
        if self.type_of(then).is_vector() {
            let mask = self.cast(self.type_of(then), mask);
            self.ins().bitselect(mask, then, otherwise)
        } else {
            self.ins().select(mask, then, otherwise)
        }
    }

    /// Whether `mask`, the result of a comparison, holds in any lane.
    pub fn anywhere(&mut self, mask: clif::Value) -> clif::Value {
        if self.type_of(mask).is_vector() { self.ins().vhigh_bits(types::I32, mask) } else { mask }
    }

    /// Whether comparing `a` with `b` has one of the outcomes that `holds` lists.
    fn outcome_is(&mut self, holds: [bool; 4], a: clif::Value, b: clif::Value) -> clif::Value {
        // Every host has these, and each other set of outcomes is the opposite of one of them.
        let code = match holds.map(|holds_here| holds_here != holds[3]) {
            [false, false, false, _] => return self.constant_mask(a, holds[3]),
            [true, false, false, _] => FloatCC::LessThan,
            [false, true, false, _] => FloatCC::Equal,
            [false, false, true, _] => FloatCC::GreaterThan,
            [true, true, false, _] => FloatCC::LessThanOrEqual,
            [false, true, true, _] => FloatCC::GreaterThanOrEqual,
            [true, true, true, _] => FloatCC::Ordered,
            [true, false, true, _] => {
                let [less, greater] =
                    [0, 2].map(|only| self.outcome_is([0, 1, 2, 3].map(|n| (n == only) != holds[3]), a, b));
                return if holds[3] { self.ins().band(less, greater) } else { self.ins().bor(less, greater) };
            }
        };
        if !holds[3] {
            self.ins().fcmp(code, a, b)
        } else if self.type_of(a).is_vector() {
            let opposite = self.ins().fcmp(code, a, b);
            self.ins().bnot(opposite)
        } else {
            self.ins().fcmp(clif::condcodes::CondCode::complement(code), a, b)
        }
    }

    fn constant_mask(&mut self, like: clif::Value, holds: bool) -> clif::Value {
        match self.type_of(like) {
            ty if ty.is_vector() => self.vector_constant(ty.as_int(), if holds { u128::MAX } else { 0 }),
            _ => self.ins().iconst(types::I8, i64::from(holds)),
        }
    }

    /// [`Op::Order`], unless an operand is wide. It needs no guard, so it can stand in an exit.
    pub fn order(
        &mut self,
        ty: Type,
        env: Env,
        operands: [Value; 2],
        Outcomes(table): Outcomes,
    ) -> Option<clif::Value> {
        let format = self.code[operands[0]].ty;
        let [Reg::One(a), Reg::One(b)] = operands.map(|operand| self.reg(operand)) else { return None };
        if format == Type::F16 {
            return None;
        }
        let [a, b] =
            [a, b].map(|x| if env.denormals_are_zero && format != Type::F80 { self.flushed(x) } else { x });
        if ty == Type::Bool {
            return Some(self.outcome_is(table.map(|entry| entry != 0), a, b));
        }
        let mut result = self.ins().iconst(host_type(ty), i64::from(table[3]));
        for outcome in (0..3).filter(|&outcome| table[outcome] != table[3]) {
            let entry = self.ins().iconst(host_type(ty), i64::from(table[outcome]));
            let holds = self.outcome_is([0, 1, 2, 3].map(|n| n == outcome), a, b);
            result = self.ins().select(holds, entry, result);
        }
        Some(result)
    }

    /// An operation that only moves x87 values about, if they are all narrow.
    pub fn x87_move(&mut self, op: Op) -> Option<clif::Value> {
        let mut narrow = |value| if let Reg::One(reg) = self.reg(value) { Some(reg) } else { None };
        match op {
            Op::Unary(UnaryOp::FlipSign, a) => narrow(a).map(|a| self.ins().fneg(a)),
            Op::Unary(UnaryOp::ClearSign, a) => narrow(a).map(|a| self.ins().fabs(a)),
            Op::Select(condition, a, b) => {
                let (condition, a, b) = (narrow(condition)?, narrow(a)?, narrow(b)?);
                Some(self.ins().select(condition, a, b))
            }
            _ => None,
        }
    }

    /// Adds a doubt on an intermediate result.
    pub fn doubt(&mut self, reg: clif::Value, finite: bool) {
        if !self.doubts.open.iter().any(|it| it.reg == reg && it.finite >= finite) {
            self.doubts.open.push(Doubt { value: None, reg, finite });
        }
    }

    /// Adds a comparison of vectors that must hold in no lane.
    pub fn doubt_mask(&mut self, mask: clif::Value) {
        let mask = self.cast(types::I32X4, mask);
        self.doubts.mask = Some(self.doubts.mask.map_or(mask, |earlier| self.ins().bor(earlier, mask)));
    }

    /// Doubts `result`, in place of the operands whose being a NaN or infinite would show in it.
    pub fn pass_on_doubts(&mut self, native: Native, result: clif::Value, mut finite: bool) -> clif::Value {
        let (operands, from) = (native.operands, self.type_of(native.regs[0]));
        let every_lane = from.lane_count() <= self.type_of(result).lane_count();
        for doubt in std::mem::take(&mut self.doubts.open) {
            let is_operand =
                doubt.value.is_some_and(|value| operands.contains(&value)) && self.type_of(doubt.reg) == from;
            // An infinite divisor gives zero.
            let hidden = doubt.finite && native.op.kind == FloatKind::Div && doubt.value == Some(operands[1]);
            if is_operand && every_lane && !hidden {
                finite |= doubt.finite;
            } else {
                self.doubts.open.push(doubt);
            }
        }
        if self.doubts.open.len() >= DOUBT_LIMIT {
            self.settle_doubts();
        }
        self.doubts.open.push(Doubt { value: Some(native.value), reg: result, finite });
        result
    }

    /// Guards every doubtful result, two at a time where they have one type.
    pub fn settle_doubts(&mut self) {
        let as_nan_test =
            |l: &mut Self, Doubt { reg, finite, .. }| if finite { l.ins().fsub(reg, reg) } else { reg };
        while let Some(first) = self.doubts.open.pop() {
            let partner =
                self.doubts.open.iter().position(|other| self.type_of(other.reg) == self.type_of(first.reg));
            let partner = partner.map(|index| self.doubts.open.swap_remove(index));
            let a = as_nan_test(self, first);
            let b = partner.map_or(a, |partner| as_nan_test(self, partner));
            let unordered = self.ins().fcmp(FloatCC::Unordered, a, b);
            if self.type_of(a).is_vector() { self.doubt_mask(unordered) } else { self.leave_if(unordered) }
        }
        if let Some(mask) = self.doubts.mask.take() {
            let failed = self.anywhere(mask);
            self.leave_if(failed);
        }
    }

    /// `number` in the format and shape of `like`.
    pub fn number(&mut self, like: clif::Value, number: f64) -> clif::Value {
        let ty = self.type_of(like);
        match (ty.lane_type(), ty.is_vector()) {
            (types::F32, false) => self.ins().f32const(number as f32),
            (_, false) => self.ins().f64const(number),
            (lane, true) => {
                let bits =
                    if lane == types::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
                self.vector_constant(
                    vector_of(lane),
                    u128::from(bits) * (u128::MAX / (u128::MAX >> (128 - lane.bits()))),
                )
            }
        }
    }
}
