//! Maths. What has one right answer is built in. The rest is the host's, and only on request.

use super::super::{Ptr, Table};
use crate::cpu::{Convention, Returned};
use crate::guest::Result;
use crate::{Abort, Guest};

/// A function's names: for `double`, for `float`, on the x87 stack, and in xmm registers.
macro_rules! names {
    ($name:literal) => {
        [
            concat!($name, " __", $name, "_finite"),
            concat!($name, "f __", $name, "f_finite"),
            concat!("_CI", $name),
            concat!("_libm_sse2_", $name, "_precise __libm_sse2_", $name),
            concat!("__libm_sse2_", $name, "f"),
        ]
    };
}

macro_rules! functions {
    ($table:ident, $vet:ident: $($name:literal $function:ident ($($operand:ident)*)),* $(,)?) => {$({
        let [double, float, on_x87, in_xmm, float_in_xmm] = names!($name);
        let wide = |g: &mut Guest, $($operand: f64),*| $vet(g, [$($operand),*], f64::$function($($operand),*));
        let narrow = |g: &mut Guest, $($operand: f32),*| $vet(g, [$($operand),*], f32::$function($($operand),*));
        $table.add(double, wide);
        $table.add(float, narrow);
        $table.by(Convention::X87([$(stringify!($operand)),*].len() as u8), |table| table.add(on_x87, wide));
        $table.by(Convention::Registers, |table| {
            table.add(in_xmm, wide);
            table.add(float_in_xmm, narrow);
        });
    })*};
}

trait Real: Copy + Into<f64> {}

impl Real for f32 {}
impl Real for f64 {}

pub(super) fn register(table: &mut Table) {
    use std::ops::Rem;
    functions!(table, exact: "floor" floor(x), "ceil" ceil(x), "trunc" trunc(x), "round" round(x), "fabs" abs(x));
    functions!(table, exact: "fmod" rem(x y), "copysign" copysign(x y));
    functions!(table, to_nearest: "rint" round_ties_even(x), "nearbyint" round_ties_even(x));
    functions!(table, rounded: "sqrt" sqrt(x));
    functions!(table, hosts: "sin" sin(x), "cos" cos(x), "tan" tan(x), "asin" asin(x), "acos" acos(x), "atan" atan(x));
    functions!(table, hosts: "sinh" sinh(x), "cosh" cosh(x), "tanh" tanh(x), "exp" exp(x), "exp2" exp2(x), "log" ln(x));
    functions!(table, hosts: "log2" log2(x), "log10" log10(x), "cbrt" cbrt(x), "expm1" exp_m1(x), "log1p" ln_1p(x));
    functions!(table, hosts: "pow" powf(x y), "atan2" atan2(x y), "hypot" hypot(x y));
    table.add("sincos", |g: &mut Guest, x: f64, sin: Ptr, cos: Ptr| {
        hosts(g, [x], x)
            .and_then(|_| g.write(sin, x.sin().to_bits()))
            .and_then(|()| g.write(cos, x.cos().to_bits()))
    });
    table.add("sincosf", |g: &mut Guest, x: f32, sin: Ptr, cos: Ptr| {
        hosts(g, [x], x)
            .and_then(|_| g.write(sin, x.sin().to_bits()))
            .and_then(|()| g.write(cos, x.cos().to_bits()))
    });
    table.add("__sincos_stret", |g: &mut Guest, x: f64| {
        hosts(g, [x], x).map(|_| Returned::Doubles(x.sin(), x.cos()))
    });
    table.add("__sincosf_stret", |g: &mut Guest, x: f32| {
        hosts(g, [x], x).map(|_| Returned::Floats(x.sin(), x.cos()))
    });
    table.add("__exp10", |g: &mut Guest, x: f64| hosts(g, [x], 10f64.powf(x)));
    table.add("__exp10f", |g: &mut Guest, x: f32| hosts(g, [x], 10f32.powf(x)));
    table.add("_copysign", |g: &mut Guest, x: f64, y: f64| exact(g, [x, y], x.copysign(y)));
    table.add("modf", |g: &mut Guest, x: f64, whole: Ptr| {
        let part = exact(g, [x], x.fract().copysign(x))?;
        g.write(whole, x.trunc().to_bits()).map(|()| part)
    });
    table.add("modff", |g: &mut Guest, x: f32, whole: Ptr| {
        let part = exact(g, [x], x.fract().copysign(x))?;
        g.write(whole, x.trunc().to_bits()).map(|()| part)
    });
    table.add("_isnan isnan __isnan", |_: &mut Guest, x: f64| Ok(x.is_nan()));
    table.add("_isnanf isnanf __isnanf", |_: &mut Guest, x: f32| Ok(x.is_nan()));
    table.add("_finite finite __finite", |_: &mut Guest, x: f64| Ok(x.is_finite()));
    table.add("_finitef finitef __finitef", |_: &mut Guest, x: f32| Ok(x.is_finite()));
}

/// A result that runtimes disagree on, if the user has accepted the host's.
fn inexact<T>(guest: &mut Guest, result: T, refusal: Abort) -> Result<T> {
    guest.note_host_maths();
    if guest.process.settings.host_maths { Ok(result) } else { Err(refusal) }
}

fn hosts<T: Real, const N: usize>(guest: &mut Guest, _: [T; N], result: T) -> Result<T> {
    inexact(guest, result, Abort::Stop(engine::Stop::Gate))
}

/// A result that needs no rounding.
fn exact<T: Real, const N: usize>(guest: &mut Guest, operands: [T; N], result: T) -> Result<T> {
    let values = operands.into_iter().chain([result]).map(T::into);
    let smallest = if size_of::<T>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let is_flushed = |value: f64| value != 0.0 && value.abs() < smallest && !guest.has_plain_float_mode();
    if values.into_iter().any(|value| value.is_nan() || is_flushed(value)) {
        return inexact(
            guest,
            result,
            guest.runtime_dependent("where runtimes give different NaNs or denormals"),
        );
    }
    Ok(result)
}

/// A result that follows the float mode.
fn to_nearest<T: Real, const N: usize>(guest: &mut Guest, operands: [T; N], result: T) -> Result<T> {
    if !guest.has_plain_float_mode() {
        return inexact(
            guest,
            result,
            guest.runtime_dependent("in a float mode that runtimes treat differently"),
        );
    }
    exact(guest, operands, result)
}

/// A correctly rounded result, which some runtimes leave unrounded in st(0).
fn rounded<T: Real, const N: usize>(guest: &mut Guest, operands: [T; N], result: T) -> Result<T> {
    if guest.has_extended_precision() || (guest.process.word() == 4 && size_of::<T>() == 4) {
        return inexact(
            guest,
            result,
            guest.runtime_dependent("whose result runtimes round differently on the x87"),
        );
    }
    to_nearest(guest, operands, result)
}
