//! Float operations: plain ones where only a NaN's bits could differ, and `exact` for the rest.

use exact::arm::Fixed;
use exact::{Env, Rounding, Rules, Vendor};
use ir::{FloatKind, FloatOp, Op, Type, UnaryOp, Value};

use super::body::Body;
use super::nans::Care;
use super::text::{Expression, Level, atom, extended, literal};
use crate::interface::Number;

/// Whether Rust's operators compute as this mode does, NaNs aside.
fn is_plain(env: Env) -> bool {
    env.rules != Rules::X87
        && env.rounding == Rounding::NearestEven
        && !env.flush_to_zero
        && !env.denormals_are_zero
}

fn operator(kind: FloatKind) -> Option<&'static str> {
    [(FloatKind::Add, "+"), (FloatKind::Sub, "-"), (FloatKind::Mul, "*"), (FloatKind::Div, "/")]
        .into_iter()
        .find(|it| it.0 == kind)
        .map(|it| it.1)
}

/// The method that rounds to an integral value as a mode does.
fn rounder(env: Env) -> Option<&'static str> {
    let names = ["round_ties_even()", "floor()", "ceil()", "trunc()", "round()"];
    names.get(env.rounding as usize).copied().filter(|_| is_plain(env.with_rounding(Rounding::NearestEven)))
}

/// Whether the plain form of an operation may give a NaN with other bits.
pub fn spoils_nans(op: FloatOp) -> bool {
    match op.kind {
        // `fld` quiets a signalling NaN, and an operand in memory is not loaded.
        FloatKind::Widen => true,
        FloatKind::RoundToIntegral => rounder(op.env).is_some(),
        FloatKind::Sqrt | FloatKind::Convert | FloatKind::MulAdd { .. } => is_plain(op.env),
        kind => operator(kind).is_some() && is_plain(op.env),
    }
}

/// What to call the result of an operation.
pub fn noun(kind: FloatKind, widens: bool) -> &'static str {
    match kind {
        FloatKind::Add | FloatKind::MulAdd { .. } => "sum",
        FloatKind::Sub => "difference",
        FloatKind::Mul => "product",
        FloatKind::Div => "quotient",
        FloatKind::Sqrt => "root",
        FloatKind::Min | FloatKind::MinNumber => "least",
        FloatKind::Max | FloatKind::MaxNumber => "most",
        FloatKind::ToInt | FloatKind::ToFixed(_) | FloatKind::RoundToIntegral => "whole",
        FloatKind::Convert | FloatKind::Widen if widens => "wide",
        FloatKind::Convert => "rounded",
        _ => "value",
    }
}

/// The control word or register that selects a mode, if one does.
fn word(env: Env) -> u32 {
    let rounding = env.rounding as u32 & 3;
    match env.rules {
        Rules::X87 => env.masked().x87_control().into(),
        Rules::Sse => {
            0x1F80
                | rounding << 13
                | u32::from(env.flush_to_zero) << 15
                | u32::from(env.denormals_are_zero) << 6
        }
        Rules::Arm { default_nan, .. } => {
            [0, 2, 1, 3][rounding as usize] << 22
                | u32::from(env.flush_to_zero) << 24
                | u32::from(default_nan) << 25
        }
    }
}

fn env_text(env: Env) -> String {
    let maker = match env.rules {
        Rules::X87 => "from_x87_control",
        Rules::Sse => "from_mxcsr",
        Rules::Arm { .. } => "from_fpcr",
    };
    let rounding = if env.rounding as u32 > 3 {
        format!(".with_rounding(Rounding::{:?})", env.rounding)
    } else {
        String::new()
    };
    format!("Env::{maker}({:#06X}){rounding}", word(env))
}

impl Body<'_> {
    pub fn on_float(&mut self, value: Value, op: UnaryOp, a: Value) -> Expression {
        match (op, self.graph.ty(a), self.graph.ty(value)) {
            (UnaryOp::FlipSign, ..) => self.operand(a, false).prefixed('-'),
            (UnaryOp::ClearSign, ..) => self.operand(a, false).then("abs()"),
            (_, Type::F32 | Type::F64, _) => {
                self.check(&[a]);
                self.operand(a, false).then("to_bits()")
            }
            (_, _, Type::F32 | Type::F64) => {
                atom(format!("{}::from_bits({})", self.number(value).name(), self.operand(a, false)))
            }
            (_, Type::V128, _) if let Op::Call(intrinsic, operands) = self.graph.op(a) => {
                match self.is_inline(a) {
                    true => self.x87_intrinsic(a, intrinsic.name, operands).0,
                    false => self.value(a).then("0"),
                }
            }
            _ => self.refuse(value, "a port has no half-precision floats"),
        }
    }

    pub fn float(&mut self, value: Value, op: FloatOp, [a, b, c]: [Value; 3]) -> Expression {
        let (to, is_fast) = (self.number(value).name(), self.care.is_plain(op));
        if self.care == Care::Repair && op.to == Type::F80 {
            self.check(&[a]);
        }
        let suffix = if op.from == Type::F32 { "ss" } else { "sd" };
        let is_sse = op.env.rules == Rules::Sse && is_plain(op.env.with_rounding(Rounding::NearestEven));
        match op.kind {
            _ if op.from == Type::F16 || op.to == Type::F16 => {
                self.refuse(value, "a port has no half-precision floats")
            }
            FloatKind::Widen if !is_fast => atom(format!("St::operand({})", self.operand(a, false))),
            FloatKind::FromInt | FloatKind::Convert | FloatKind::Widen if op.to == Type::F80 => {
                let a = self.operand(a, true);
                atom(format!("St::from({})", if op.from == Type::I16 { a.cast("i32") } else { a }))
            }
            FloatKind::Convert if op.from == Type::F80 => self.wrapped(a, op.env).then(format!("to_{to}()")),
            FloatKind::ToInt if op.from == Type::F80 => self.wrapped(a, op.env).then(format!("to_{to}()")),
            FloatKind::FromInt if is_plain(op.env) => self.operand(a, true).cast(to),
            FloatKind::FromFixed(fixed) if is_plain(op.env) && fixed.fraction == 0 => {
                self.operand(a, fixed.signed).cast(to)
            }
            FloatKind::ToInt
                if is_sse && matches!(op.env.rounding, Rounding::NearestEven | Rounding::TowardZero) =>
            {
                let (cut, wide) = (
                    if op.env.rounding == Rounding::TowardZero { "t" } else { "" },
                    if op.to == Type::I64 { "64" } else { "" },
                );
                atom(format!("scalar::cvt{cut}{suffix}2si{wide}({})", self.operand(a, false)))
            }
            // ARM saturates as Rust does.
            FloatKind::ToInt | FloatKind::ToFixed(Fixed { fraction: 0, .. })
                if let Some(rounder) = rounder(op.env).filter(|_| op.env.rules.is_arm()) =>
            {
                let a = self.operand(a, false);
                if op.env.rounding == Rounding::TowardZero { a } else { a.then(rounder) }.cast(to)
            }
            FloatKind::Min | FloatKind::Max if is_sse => {
                let name = if op.kind == FloatKind::Min { "min" } else { "max" };
                atom(format!("scalar::{name}{suffix}({}, {})", self.second(a, false), self.second(b, false)))
            }
            FloatKind::Convert
                if op.to == Type::F64 && is_sse && is_plain(op.env) && self.widens_in_place(a) =>
            {
                atom(format!("scalar::cvtss2sd({})", self.operand(a, false)))
            }
            FloatKind::Convert if is_fast && op.to == Type::F64 => {
                atom(format!("f64::from({})", self.operand(a, false)))
            }
            FloatKind::Convert if is_fast => self.operand(a, false).cast(to),
            FloatKind::Sqrt if is_fast => self.operand(a, false).then("sqrt()"),
            FloatKind::RoundToIntegral if is_fast => {
                self.operand(a, false).then(rounder(op.env).unwrap_or_default())
            }
            FloatKind::MulAdd { negate_product, negate_addend } if is_fast => {
                let (a, b) = if self.graph.bits(a).is_some() { (b, a) } else { (a, b) };
                let signed = |it: Expression, negates| if negates { it.prefixed('-') } else { it };
                let (a, b, c) = (
                    self.operand(a, false),
                    signed(self.second(b, false), negate_product),
                    signed(self.second(c, false), negate_addend),
                );
                a.then(format!("fma({b}, {c})"))
            }
            kind if let Some(operator) = operator(kind).filter(|_| is_fast) => {
                self.second(a, false).infix(operator, &self.second(b, false))
            }
            _ if let Some(result) = self.arithmetic(value) => match op.to {
                Type::F80 if word(op.env) == self.program.control => result,
                Type::F80 => result.then(format!("under::<{:#06X}>()", self.program.control)),
                _ => result.then("get()"),
            },
            _ => self.by_env(value, op, [a, b, c]),
        }
    }

    /// Compilers widen an argument into a register that the last call may still be computing in, so that calls cannot
    /// overlap. The instructions that come with FMA do not wait for it.
    fn widens_in_place(&self, value: Value) -> bool {
        let is_fused = |&it: &Value| {
            matches!(self.graph.op(it), Op::Float(FloatOp { kind: FloatKind::MulAdd { .. }, .. }, _))
        };
        self.care == Care::Exact
            || self.input(value).is_some_and(|it| !it.contains(['.', '[', '*']))
                && !self.program.values.iter().any(is_fused)
    }

    /// An operation in the number type of its mode, if that has it.
    fn arithmetic(&mut self, value: Value) -> Option<Expression> {
        let Op::Float(op, [a, b, _]) = self.graph.op(value) else { return None };
        match op.kind {
            FloatKind::Sqrt => Some(self.wrapped(a, op.env).then("sqrt()")),
            FloatKind::RoundToIntegral if op.to == Type::F80 => Some(self.wrapped(a, op.env).then("round()")),
            kind => Some(operator(kind)?)
                .map(|operator| self.wrapped(a, op.env).infix(operator, &self.right(b, op.env))),
        }
    }

    /// An operand after a number of a mode's type, which may be a plain one.
    fn right(&mut self, value: Value, env: Env) -> Expression {
        match (self.graph.ty(value), self.graph.op(value)) {
            (Type::F80, Op::Const(bits)) => atom(extended(bits)),
            (Type::F80, Op::Float(op, [a, ..]))
                if self.is_inline(value)
                    && self.graph.loaded(value).is_some()
                    && (op.kind == FloatKind::Convert || self.care.is_plain(op)) =>
            {
                if self.care == Care::Repair {
                    self.check(&[a]);
                }
                self.operand(a, false)
            }
            (Type::F80, _) => self.wrapped(value, env),
            _ => self.chained(value, env).unwrap_or_else(|| self.second(value, false)),
        }
    }

    /// An operation that can stay in the type of the one that uses it.
    fn chained(&mut self, value: Value, env: Env) -> Option<Expression> {
        let Op::Float(op, _) = self.graph.op(value) else { return None };
        let is_same = self.is_inline(value) && word(op.env) == word(env) && !self.care.is_plain(op);
        if is_same { self.arithmetic(value) } else { None }
    }

    /// A value in the number type of a mode.
    fn wrapped(&mut self, value: Value, env: Env) -> Expression {
        let ty = self.graph.ty(value);
        if ty == Type::F80 && word(env) == self.program.control {
            return self.operand(value, false);
        } else if let Some(chained) = self.chained(value, env) {
            return chained;
        } else if ty == Type::F80 {
            return self.operand(value, false).then(format!("under::<{:#06X}>()", word(env)));
        }
        atom(format!("{}::new({})", self.alias(ty, env), self.second(value, false)))
    }

    /// The name of the number type of a mode.
    fn alias(&mut self, ty: Type, env: Env) -> String {
        let mode = if matches!(word(env), 0 | 0x1F80) { String::new() } else { format!("{:X}", word(env)) };
        let name = format!("{}{mode}", if ty == Type::F32 { "Float" } else { "Double" });
        let (family, register) = if env.rules.is_arm() { ("Arm", "FPCR") } else { ("Sse", "MXCSR") };
        let (float, word) = (Number::unsigned(ty).name(), word(env));
        self.aliases.insert(format!("/// An `{float}` under the {register} {word:#06X}.\ntype {name} = {family}<{float}, {word:#06X}>;\n"));
        name
    }

    /// The general form: a method of `Env`.
    fn by_env(&mut self, value: Value, op: FloatOp, operands: [Value; 3]) -> Expression {
        let (operands, to) = (&operands[..op.kind.arity()], self.number(value).name());
        let fixed = |it: Fixed| format!(", exact::arm::{it:?}");
        let method =
            super::names::snake(format!("{:?}", op.kind).split([' ', '(']).next().unwrap_or_default());
        let (format, bits) = (format!("F{}", op.to.bits()), op.to.bits());
        let (generics, more) = match op.kind {
            FloatKind::MulAdd { negate_product, negate_addend } => {
                (String::new(), format!(", {negate_product}, {negate_addend}"))
            }
            FloatKind::Convert => (format!("::<_, {format}>"), String::new()),
            FloatKind::FromInt => (format!("::<{format}>"), String::new()),
            FloatKind::FromFixed(it) => (format!("::<{format}>"), fixed(it)),
            FloatKind::ToFixed(it) => (String::new(), format!("{}, {bits}", fixed(it))),
            FloatKind::ToInt => (String::new(), format!(", {bits}")),
            FloatKind::RoundToRange { bits } => (String::new(), format!(", {bits}")),
            _ => Default::default(),
        };
        if op.to.is_float() {
            self.check(operands);
        }
        let operands: Vec<_> = (operands.iter())
            .map(|&it| match op.kind {
                FloatKind::FromInt if op.from == Type::I64 => self.operand(it, true).text,
                FloatKind::FromInt => self.operand(it, true).cast("i64").text,
                FloatKind::FromFixed(_) if op.from == Type::I64 => self.operand(it, false).text,
                FloatKind::FromFixed(fixed) => self.operand(it, fixed.signed).cast("u64").text,
                _ => format!("F{}::from({})", op.from.bits(), self.operand(it, false)),
            })
            .collect();
        let result =
            atom(format!("{}.{method}{generics}({}{more}).0", env_text(op.env), operands.join(", ")));
        match op.kind {
            _ if op.to.is_float() => atom(format!("{to}::from({result})")),
            _ if to == if op.kind == FloatKind::ToInt { "i64" } else { "u64" } => result,
            _ => result.cast(to),
        }
    }

    fn compared(&mut self, env: Env, [a, b]: [Value; 2]) -> [Expression; 2] {
        match self.graph.ty(a) {
            Type::F80 => {
                [self.operand(a, false), self.right(b, Env::from_x87_control(self.program.control as u16))]
            }
            _ if env.denormals_are_zero => [self.wrapped(a, env), self.wrapped(b, env)],
            _ => [self.operand(a, false), self.second(b, false)],
        }
    }

    /// A test that holds for some of less, equal, greater and unordered.
    pub fn order(&mut self, env: Env, [a, b]: [Value; 2], holds: [bool; 4]) -> Expression {
        if self.graph.bits(a).is_some() && self.graph.bits(b).is_none() {
            return self.order(env, [b, a], [holds[2], holds[1], holds[0], holds[3]]);
        }
        let is_single = a == b
            || self.graph.bits(b).is_some_and(|it| !literal(self.number(b), it, false).contains("from_bits"));
        let is_native = self.graph.ty(a) != Type::F80 && !env.denormals_are_zero;
        let ordered = if a == b { [holds[1]; 3] } else { [holds[0], holds[1], holds[2]] };
        let [left, right] = self.compared(env, [a, b]);
        let test = match ordered.map(|it| it != holds[3]) {
            [false, false, false] => return atom(holds[3].to_string()),
            [false, true, false] => return left.infix(if holds[3] { "!=" } else { "==" }, &right),
            [true, true, true] if is_native => {
                let is_nan = if is_single {
                    left.then("is_nan()")
                } else {
                    left.then("is_nan()").infix("||", &right.then("is_nan()"))
                };
                return if holds[3] { is_nan } else { is_nan.prefixed('!') };
            }
            [true, true, true] => {
                return left.then(format!(
                    "partial_cmp({}).{}()",
                    right.prefixed('&'),
                    if holds[3] { "is_none" } else { "is_some" }
                ));
            }
            [true, false, true] => {
                left.then(format!("partial_cmp({}).is_some_and(Ordering::is_ne)", right.prefixed('&')))
            }
            [true, false, false] => left.infix("<", &right),
            [true, true, false] => left.infix("<=", &right),
            [false, true, true] => left.infix(">=", &right),
            [false, false, true] => left.infix(">", &right),
        };
        if holds[3] { test.prefixed('!') } else { test }
    }

    /// A number for each outcome of a comparison.
    pub fn outcomes(
        &mut self,
        env: Env,
        operands: [Value; 2],
        number: Number,
        table: [u16; 4],
    ) -> Expression {
        let [left, right] = self.compared(env, operands);
        let [less, equal, greater, unordered] =
            table.map(|it| super::text::typed_literal(number, it.into(), true));
        let arms = format!(
            "Some(Ordering::Less) => {less}, Some(Ordering::Equal) => {equal}, Some(Ordering::Greater) => {greater}, None => {unordered}"
        );
        Expression {
            text: format!(
                "match {} {{ {arms} }}",
                left.then(format!("partial_cmp({})", right.prefixed('&')))
            ),
            level: Level::Choice,
        }
    }

    pub fn intrinsic(&mut self, value: Value, name: &str, operands: [Value; 4]) -> Expression {
        let [a, b, c, d] = operands;
        let host = format!("{:?}", Vendor::host().unwrap_or(Vendor::Intel));
        let unsigned = |this: &mut Self| [a, b, c].map(|it| this.operand(it, false).text).join(", ");
        let divide = if self.graph.bits(d) == Some(0) { "div" } else { "idiv" };
        if let Some((vendor, estimate @ ("rcp" | "rsqrt"))) = name.split_once('_') {
            let vendor = if vendor == "host" { host } else { super::names::camel(vendor) };
            return atom(format!("scalar::{estimate}ss({}, Vendor::{vendor})", self.operand(a, false)));
        } else if name == "remainder" {
            return self.operand(a, false).infix("%", &self.second(b, false));
        } else if name == "assemble" {
            let (low, high) = (self.second(a, false), self.second(b, false));
            return atom(format!("St::from(F80 {{ significand: {low}, sign_exponent: {high} }})"));
        } else if matches!(name, "significand" | "sign_exponent") {
            self.check(&[a]);
            return self.operand(a, false).then(format!("to_f80().{name}"));
        } else if name == "wide_quotient" {
            return atom(format!("exact::integer::{divide}({}).map_or(0, |it| it.0)", unsigned(self)));
        } else if name == "wide_quotient_overflows" {
            return atom(format!("exact::integer::{divide}({}).is_err()", unsigned(self)));
        } else if self.graph.ty(value) != Type::V128 {
            return self.refuse(value, format!("a port has no form for this operation ({name})"));
        }
        let (result, codes) = self.x87_intrinsic(value, name, operands);
        atom(format!("({result}, {codes})"))
    }

    /// The value and the condition codes of an x87 instruction.
    fn x87_intrinsic(
        &mut self,
        value: Value,
        name: &str,
        [control, a, b, codes]: [Value; 4],
    ) -> (Expression, String) {
        let env = Env::from_x87_control(self.graph.bits(control).unwrap_or_default() as u16);
        let (first, call) = match name {
            "fsin" | "fsincos" => (a, "sin()".into()),
            "fcos" | "fsincos_pushed" => (a, "cos()".into()),
            "fptan" => (a, "tan()".into()),
            "f2xm1" => (a, "exp2_minus_1()".into()),
            "fpatan" => (b, format!("atan2({})", self.right(a, env))),
            "fyl2x" => (b, format!("times_log2({})", self.right(a, env))),
            "fyl2xp1" => (b, format!("times_log2_1p({})", self.right(a, env))),
            "fscale" => (a, format!("scale({})", self.right(b, env))),
            _ => {
                self.check(&[a]);
                let (env, a) = (env_text(env), self.bind(a));
                let (result, codes) = match name {
                    "fxam" => return (atom(a.clone()), format!("({a}.to_f80().examine() >> 8) as u8")),
                    "fptan_pushed" => (
                        format!(
                            "{env}.transcendental(exact::Transcendental::Tan, {a}.to_f80(), {a}.to_f80()).0.pushed.unwrap_or({a}.to_f80())"
                        ),
                        "0_u8".into(),
                    ),
                    "fxtract_exponent" => (format!("{env}.extract({a}.to_f80()).0.0"), "0_u8".into()),
                    "fxtract_significand" => (format!("{env}.extract({a}.to_f80()).0.1"), "0_u8".into()),
                    "fprem" | "fprem1" => {
                        self.check(&[b]);
                        let step = format!(
                            "{env}.partial_remainder({a}.to_f80(), {}.to_f80(), {}).0",
                            self.bind(b),
                            name == "fprem1"
                        );
                        let old = if self.graph.is_garbage(codes) {
                            atom("0_u8")
                        } else {
                            self.operand(codes, false)
                        };
                        (
                            format!("{step}.0"),
                            format!("({step}.1.apply_to_status(u16::from({old}) << 8) >> 8) as u8"),
                        )
                    }
                    _ => {
                        return (self.refuse(value, format!("a port has no form for {name}")), String::new());
                    }
                };
                return (atom(format!("St::from({result})")), codes);
            }
        };
        let result = self.wrapped(first, env).then(call);
        let control = self.program.control;
        (
            if word(env) == control { result } else { result.then(format!("under::<{control:#06X}>()")) },
            "0_u8".into(),
        )
    }
}
