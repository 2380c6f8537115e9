//! Scalar SSE instructions on plain `f32` and `f64`, under the default MXCSR.
//!
//! These are the ones whose nearest Rust differs. For other modes see [`Sse`].
//!
//! ```
//! use samebits_exact::scalar::{cvtss2si, cvttss2si, fmadd, maxss};
//!
//! assert_eq!(cvtss2si(2.5), 2); // `round` gives 3
//! assert_eq!(cvttss2si(f32::NAN), i32::MIN); // `as` gives 0
//! assert!(maxss(1.0, f32::NAN).is_nan()); // `max` gives 1
//!
//! let (a, c) = (f32::from_bits(0x3F80_0800), f32::from_bits(0xBF80_1000));
//! assert_eq!((a * a + c, fmadd(a, a, c).to_bits()), (0.0, 0x3380_0000));
//! ```

use crate::{F32, Native, Sse, Vendor};

type Plain<T> = Sse<T, 0x1F80>;

/// The host's instruction for a conversion to an integer, or else the other way.
macro_rules! converted {
    ($instruction:ident($set:ident($value:ident)), $otherwise:expr) => {
        cfg_select! {
            all(target_arch = "x86_64", target_feature = "sse2") => {{
                use core::arch::x86_64::{$instruction, $set};
                // SAFETY: the target has SSE2.
                unsafe { $instruction($set($value)) }
            }}
            _ => $otherwise,
        }
    };
}

macro_rules! conversions {
    ($($rounding:ident = $round:ident, $truncating:ident = $cut:ident: $set:ident $float:ty => $integer:ty, $method:ident;)*) => {$(
        /// Rounds to the nearest integer, and to even on a tie. A NaN or a value out of range gives
        #[doc = concat!("`", stringify!($integer), "::MIN`.")]
        #[inline]
        pub fn $rounding(value: $float) -> $integer {
            converted!($round($set(value)), Plain::new(value).$method())
        }

        /// Truncates to an integer. A NaN or a value out of range gives
        #[doc = concat!("`", stringify!($integer), "::MIN`.")]
        #[inline]
        pub fn $truncating(value: $float) -> $integer {
            // Below the range `as` saturates to the same value.
            converted!(
                $cut($set(value)),
                if value < -(<$integer>::MIN as $float) { value as $integer } else { <$integer>::MIN }
            )
        }
    )*};
}

conversions! {
    cvtss2si = _mm_cvtss_si32, cvttss2si = _mm_cvttss_si32: _mm_set1_ps f32 => i32, to_i32;
    cvtsd2si = _mm_cvtsd_si32, cvttsd2si = _mm_cvttsd_si32: _mm_set1_pd f64 => i32, to_i32;
    cvtss2si64 = _mm_cvtss_si64, cvttss2si64 = _mm_cvttss_si64: _mm_set1_ps f32 => i64, to_i64;
    cvtsd2si64 = _mm_cvtsd_si64, cvttsd2si64 = _mm_cvttsd_si64: _mm_set1_pd f64 => i64, to_i64;
}

/// Widens. A NaN keeps its sign and its payload, and becomes quiet.
#[inline]
pub fn cvtss2sd(value: f32) -> f64 {
    cfg_select! {
        all(target_arch = "x86_64", target_feature = "sse2", not(target_feature = "avx")) => {
            use core::arch::x86_64::{_mm_castps_pd, _mm_cvtsd_f64, _mm_set1_ps};
            let wide;
            // SAFETY: the target has SSE2, and the instruction touches only this register. It keeps the upper half,
            // so in any other register it would wait for whatever wrote that last.
            unsafe {
                core::arch::asm!(
                    "cvtss2sd {0}, {0}", inout(xmm_reg) _mm_set1_ps(value) => wide,
                    options(pure, nomem, nostack, preserves_flags),
                );
                _mm_cvtsd_f64(_mm_castps_pd(wide))
            }
        }
        _ => match value.is_nan() {
            true => crate::Env::from_mxcsr(0x1F80).convert::<_, crate::F64>(F32::from(value)).0.into(),
            false => value.into(),
        },
    }
}

macro_rules! extremes {
    ($($min:ident, $max:ident: $float:ty;)*) => {$(
        /// `b` unless `a` is strictly less, so `b` on any NaN and on two zeros.
        #[inline]
        pub fn $min(a: $float, b: $float) -> $float {
            Plain::new(a).min(b).get()
        }

        /// `b` unless `a` is strictly greater, so `b` on any NaN and on two zeros.
        #[inline]
        pub fn $max(a: $float, b: $float) -> $float {
            Plain::new(a).max(b).get()
        }
    )*};
}

extremes! {
    minss, maxss: f32;
    minsd, maxsd: f64;
}

macro_rules! fused {
    ($($name:ident: $formula:literal, $negate_product:literal, $negate_addend:literal;)*) => {$(
        #[doc = concat!("`", $formula, "`, rounded once. The first NaN wins, with its own sign.")]
        #[inline]
        pub fn $name<T: Native>(a: T, b: T, c: T) -> T {
            Plain::new(a).fused(b, c, $negate_product, $negate_addend).get()
        }
    )*};
}

fused! {
    fmadd: "a * b + c", false, false;
    fmsub: "a * b - c", false, true;
    fnmadd: "-(a * b) + c", true, false;
    fnmsub: "-(a * b) - c", true, true;
}

/// About `1 / value`, with the bits of `vendor`'s processors.
#[inline]
pub fn rcpss(value: f32, vendor: Vendor) -> f32 {
    vendor.rcp(F32::from(value)).into()
}

/// About `1 / sqrt(value)`, with the bits of `vendor`'s processors.
#[inline]
pub fn rsqrtss(value: f32, vendor: Vendor) -> f32 {
    vendor.rsqrt(F32::from(value)).into()
}
