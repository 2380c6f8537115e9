//! Float operations, and the Rust for each.

use exact::{Env, Rounding, Rules};
use ir::{FloatKind, FloatOp, Op, Outcomes, Type, Value};

use super::{Finder, Note};
use crate::explain::names;
use crate::float_mode::describe;

fn rust_type(ty: Type) -> String {
    format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits())
}

/// A value in an x87 register.
fn load(env: Env, value: &str) -> String {
    format!("X87::<{:#06X}>::from({value})", env.x87_control())
}

/// A constant as Rust writes it.
pub(super) fn literal(ty: Type, bits: u128) -> String {
    let text = names::float(ty, bits).to_string();
    match ty {
        Type::F80 if let Some(double) = <exact::F80 as exact::Float>::from_bits(bits).to_f64_exact() => {
            literal(Type::F64, double.0.into())
        }
        Type::F80 => format!("F80::from_bits({bits:#x})"),
        _ if text.contains(['i', 'n']) => format!("{}::from_bits({bits:#x})", rust_type(ty)),
        _ => format!("{text}_{}", rust_type(ty)),
    }
}

/// A constant of type `ty` whose lanes have `format`.
pub(super) fn constant(format: Type, ty: Type, bits: u128) -> Option<Note> {
    let mut lanes: Vec<u128> =
        (0..ty.bits() / format.bits()).map(|n| bits >> (n * format.bits()) & format.mask()).collect();
    if lanes[1..].iter().all(|&it| it == 0 || it == lanes[0]) {
        lanes.truncate(1);
    }
    let sign = 1 << (format.bits() - 1);
    let rust = match lanes[..] {
        [only] if only == sign || only == sign - 1 => return None,
        _ if bits as u64 == 1 << 63 || bits as u64 == u64::MAX >> 1 => return None,
        [only] => format!("{} // bits {only:#x}", literal(format, only)),
        _ => format!("[{}]", Vec::from_iter(lanes.iter().map(|&it| literal(format, it))).join(", ")),
    };
    Some(("constant", "a constant, with its exact bits".into(), rust))
}

fn rounding(rounding: Rounding) -> (&'static str, &'static str) {
    match rounding {
        Rounding::NearestEven => ("rounds to nearest, ties to even", "round_ties_even"),
        Rounding::NearestAway => ("rounds to nearest, ties away from zero", "round"),
        Rounding::Down => ("rounds down", "floor"),
        Rounding::Up => ("rounds up", "ceil"),
        Rounding::TowardZero | Rounding::Odd => ("truncates", "trunc"),
    }
}

/// Whether Rust's own operators compute as `env` does, the bits of a NaN aside.
fn is_plain(env: Env) -> bool {
    env.rounding == Rounding::NearestEven && !env.flush_to_zero && !env.denormals_are_zero
}

impl Finder<'_> {
    pub(super) fn float(&self, term: Value) -> Option<Note> {
        match self.terms()[term].op {
            Op::Float(float, operands) => {
                let [a, b, c] = [0, 1, 2].map(|n| self.operand(operands[n], ["a", "b", "c"][n]));
                let from_x87 = float.kind == FloatKind::Convert && float.from == Type::F80;
                if from_x87 && self.loaded(operands[0]) == Some(float.to) {
                    let message =
                        "a float is only copied through the x87, which makes a signalling NaN quiet";
                    let rust = format!("{}.to_{}()", load(float.env, &a), rust_type(float.to));
                    return a.starts_with(char::is_alphabetic).then(|| ("x87-copy", message.into(), rust));
                }
                let is_register =
                    self.terms()[operands[0]].ty == Type::F80 && self.loaded(operands[0]).is_none();
                let (kind, message, rust) = operation(float, [&a, &b, &c], is_register)?;
                let lanes = if self.terms()[term].ty == Type::V128 { ", in each lane" } else { "" };
                Some((kind, message + lanes, rust))
            }
            Op::Order(_, a, b, Outcomes(table)) if table.iter().all(|&it| it <= 1) => {
                comparison(table.map(|it| it != 0), &self.operand(a, "a"), &self.operand(b, "b"))
            }
            Op::Call(intrinsic, _) => special(intrinsic.name),
            _ => None,
        }
    }

    /// The format that an x87 value was loaded from, if nothing has been computed with it since.
    fn loaded(&self, term: Value) -> Option<Type> {
        match self.terms()[term].op {
            Op::Float(
                FloatOp { kind: FloatKind::Widen | FloatKind::Convert, from, to: Type::F80, .. },
                _,
            ) => Some(from),
            Op::Const(_) => Some(Type::F80),
            _ => None,
        }
    }
}

fn comparison(holds: [bool; 4], a: &str, b: &str) -> Option<Note> {
    let operator = |holds: [bool; 4]| match holds {
        [true, false, false, _] => Some("<"),
        [true, true, false, _] => Some("<="),
        [false, true, false, _] => Some("=="),
        [false, true, true, _] => Some(">="),
        [false, false, true, _] => Some(">"),
        _ => None,
    };
    let rust = match holds {
        [true, false, true, true] => format!("{a} != {b}"),
        [true, false, true, false] => format!("{a} < {b} || {a} > {b}"),
        [false, true, false, true] => format!("!({a} < {b} || {a} > {b})"),
        [false, false, false, true] => format!("{a}.partial_cmp(&{b}).is_none()"),
        [true, true, true, false] => format!("{a}.partial_cmp(&{b}).is_some()"),
        [.., true] => format!("!({a} {} {b})", operator(holds.map(|it| !it))?),
        _ => format!("{a} {} {b}", operator(holds)?),
    };
    Some((
        "float-comparison",
        "a float comparison, written so that a NaN goes the original's way".into(),
        rust,
    ))
}

/// With `is_register`, the first operand is an `X87` already.
fn operation(
    FloatOp { kind, from, to, env }: FloatOp,
    [a, b, c]: [&str; 3],
    is_register: bool,
) -> Option<Note> {
    use FloatKind::*;
    let (is_x87, is_arm) = (env.rules == Rules::X87, env.rules.is_arm());
    let (source, result, (rounds, method)) = (rust_type(from), rust_type(to), rounding(env.rounding));
    let suffix = if from == Type::F32 { "ss" } else { "sd" };
    let register = format!("X87<{:#06X}>", env.x87_control());
    let precision = match () {
        _ if is_x87 => format!(
            "x87 arithmetic, rounded to {} bits ({}) with a wide exponent: compute in {register}",
            env.precision.digits(),
            describe(env)
        ),
        _ if is_plain(env) => format!("{result} arithmetic, rounded at each step and in this order"),
        _ if is_arm => format!("{result} arithmetic ({}): compute with Env::from_fpcr", describe(env)),
        _ => format!("{result} arithmetic ({}): compute in Sse<{result}, MXCSR>", describe(env)),
    };
    let first = if is_x87 && !is_register { load(env, a) } else { a.into() };
    let arithmetic = |rust| Some(("precision", precision.clone(), rust));
    let (kind, message, rust) = match kind {
        Add => return arithmetic(format!("{first} + {b}")),
        Sub => return arithmetic(format!("{first} - {b}")),
        Mul => return arithmetic(format!("{first} * {b}")),
        Div => return arithmetic(format!("{first} / {b}")),
        Sqrt => return arithmetic(format!("{first}.sqrt()")),
        MulAdd { negate_product, negate_addend } => {
            let product = if negate_product { format!("(-{a})") } else { a.into() };
            let addend = if negate_addend { "-" } else { "" };
            (
                "fma",
                format!("a fused multiply-add in {result}, which rounds once"),
                format!("{product}.mul_add({b}, {addend}{c})"),
            )
        }
        Min | Max if !is_arm => {
            let rust = format!("if {a} {} {b} {{ {a} }} else {{ {b} }}", if kind == Min { '<' } else { '>' });
            (
                "min-max",
                "a minimum or maximum that gives its second operand on a NaN or on two zeros".into(),
                rust,
            )
        }
        Min | Max | MinNumber | MaxNumber => {
            let (nan, suffix) = if matches!(kind, Min | Max) {
                ("passes a NaN on", "")
            } else {
                ("ignores a quiet NaN", "_number")
            };
            let name = if matches!(kind, Min | MinNumber) { "min" } else { "max" };
            let rust = format!(
                "Env::from_fpcr(fpcr).{name}{suffix}({0}::from({a}), {0}::from({b})).0",
                result.to_uppercase()
            );
            ("min-max", format!("a minimum or maximum that {nan}, and takes -0.0 as less than 0.0"), rust)
        }
        Widen | Convert if to == Type::F80 => return None,
        FromInt if to == Type::F80 => (
            "conversion",
            format!("a signed {source} is loaded into the x87, and is not rounded"),
            load(env, &format!("{a} as {source}{}", if from == Type::I16 { " as i32" } else { "" })),
        ),
        Convert if is_x87 => (
            "x87-store",
            format!("an x87 value is rounded to {result} here ({})", describe(env)),
            format!("{first}.to_{result}()"),
        ),
        Convert | Widen if to.bits() > from.bits() => {
            ("precision", format!("an {source} is widened to {result}"), format!("{result}::from({a})"))
        }
        Convert => (
            "precision",
            format!("an {source} is rounded to {result} ({})", describe(env)),
            format!("{a} as {result}"),
        ),
        FromInt => (
            "conversion",
            format!("a signed {source} becomes an {result}"),
            format!("{a} as {source} as {result}"),
        ),
        FromFixed(fixed) | ToFixed(fixed) => {
            let (letter, scale) = (if fixed.signed { 'i' } else { 'u' }, 2f64.powi(fixed.fraction.into()));
            let scaled =
                |sign| if fixed.fraction == 0 { String::new() } else { format!(" {sign} {scale:?}") };
            match kind {
                FromFixed(_) => {
                    let message = format!(
                        "{} integer becomes an {result}",
                        if fixed.signed { "a signed" } else { "an unsigned" }
                    );
                    (
                        "conversion",
                        message,
                        format!("{a} as {letter}{} as {result}{}", from.bits(), scaled('/')),
                    )
                }
                _ => {
                    let value = if fixed.fraction == 0 { a.into() } else { format!("({a}{})", scaled('*')) };
                    let rounded = if method == "trunc" { value } else { format!("{value}.{method}()") };
                    (
                        "conversion",
                        format!("a conversion that {rounds}, and saturates as Rust's does"),
                        format!("{rounded} as {letter}{}", to.bits()),
                    )
                }
            }
        }
        ToInt if is_arm => {
            let rounded = if method == "trunc" { a.into() } else { format!("{a}.{method}()") };
            (
                "conversion",
                format!("a conversion that {rounds}, and saturates as Rust's does"),
                format!("{rounded} as {result}"),
            )
        }
        ToInt => {
            let wide = if to == Type::I64 { "64" } else { "" };
            let rust = match env.rounding {
                _ if is_x87 => format!("{first}.under::<{:#06X}>().to_{result}()", env.x87_control()),
                Rounding::NearestEven => format!("scalar::cvt{suffix}2si{wide}({a})"),
                Rounding::TowardZero => format!("scalar::cvtt{suffix}2si{wide}({a})"),
                _ => format!("scalar::cvtt{suffix}2si{wide}({a}.{method}())"),
            };
            (
                "conversion",
                format!(
                    "a conversion that {rounds}, and gives {result}::MIN for a NaN or out of range, where `as` saturates"
                ),
                rust,
            )
        }
        RoundToIntegral if is_x87 => (
            "rounding",
            format!("a whole number: it {rounds}"),
            format!("{first}.under::<{:#06X}>().round()", env.x87_control()),
        ),
        RoundToIntegral => ("rounding", format!("a whole number: it {rounds}"), format!("{a}.{method}()")),
        Compare { holds, .. } => return comparison(holds, a, b),
        other => {
            let name = format!("{other:?}");
            let words = name
                .split_whitespace()
                .next()?
                .chars()
                .flat_map(|c| [c.is_uppercase().then_some('_'), Some(c.to_ascii_lowercase())]);
            let name: String = words.flatten().skip(1).collect();
            let operands = [a, b][..other.arity()].join(", ");
            (
                "special",
                "an operation that Rust lacks, and the `exact` crate has".into(),
                format!("env.{name}({operands}).0"),
            )
        }
    };
    Some((kind, message, rust))
}

/// The operations that the IR calls by name.
fn special(name: &str) -> Option<Note> {
    const TRANSCENDENTAL: &str =
        "an x87 transcendental, whose last bits differ between vendors and from any maths library";
    const ESTIMATE: &str = "an estimate whose bits differ between Intel and AMD";
    let (kind, message, rust) =
        match name.trim_start_matches("host_").trim_start_matches("amd_").trim_start_matches("intel_") {
            "fsin" | "fsincos" => ("vendor", TRANSCENDENTAL, "a.sin()"),
            "fcos" | "fsincos_pushed" => ("vendor", TRANSCENDENTAL, "a.cos()"),
            "fptan" => ("vendor", TRANSCENDENTAL, "a.tan()"),
            "fpatan" => ("vendor", TRANSCENDENTAL, "st1.atan2(st0)"),
            "f2xm1" => ("vendor", TRANSCENDENTAL, "a.exp2_minus_1()"),
            "fyl2x" => ("vendor", TRANSCENDENTAL, "st1.times_log2(st0)"),
            "fyl2xp1" => ("vendor", TRANSCENDENTAL, "st1.times_log2_1p(st0)"),
            "rcp" => ("vendor", ESTIMATE, "scalar::rcpss(a, Vendor::Intel)"),
            "rsqrt" => ("vendor", ESTIMATE, "scalar::rsqrtss(a, Vendor::Intel)"),
            "cpuid" => (
                "vendor",
                "it asks which processor this is, so it may compute in several ways",
                "the path that `--cpu` chooses",
            ),
            "fscale" => ("special", "an x87 value is scaled by a power of two", "st0.scale(st1)"),
            "fprem" => ("special", "an x87 remainder", "env.partial_remainder(st0, st1, false)"),
            "fprem1" => ("special", "an x87 remainder", "env.partial_remainder(st0, st1, true)"),
            _ => return None,
        };
    Some((kind, message.into(), rust.into()))
}
