//! Rounding to a format, with overflow and underflow.

use super::operand::{infinity, zero};
use super::real::{Real, shift_right_sticky};
use crate::format::{INTEGER_BIT, special_exponent};
use crate::{Env, F80, Flags, Float, Rounding};

/// What x87 adds to or takes from an exponent to bring a trapped result back into range.
const TRAP_BIAS: i32 = 0x6000;

impl Env {
    /// Whether the mode is directed, and away from zero for this sign.
    #[inline(always)]
    pub(crate) fn rounds_outward(self, negative: bool) -> bool {
        (self.rounding == Rounding::Up) & !negative | (self.rounding == Rounding::Down) & negative
    }

    /// Whether to add one to `kept`, given the `rest` below it as a binary fraction, and the flags of that.
    #[inline(always)]
    fn increment(self, negative: bool, kept: u64, rest: u64) -> (bool, Flags) {
        let up = match self.rounding {
            Rounding::NearestEven => rest | kept & 1 > 1 << 63,
            Rounding::NearestAway => rest >= 1 << 63,
            Rounding::Odd => (rest != 0) & (kept & 1 == 0),
            _ => (rest != 0) & self.rounds_outward(negative),
        };
        (up, self.rules.rounded(rest != 0, up))
    }

    /// Rounds to the top `digits` bits. Returns them in place, whether they wrapped to zero, and the flags.
    #[inline(always)]
    fn round_significand(self, negative: bool, significand: u128, digits: u32) -> (u64, bool, Flags) {
        let (high, low) = ((significand >> 64) as u64, significand as u64);
        let spare = 64 - digits;
        let rest = if spare == 0 { low } else { high << digits | u64::from(low != 0) };
        let (up, flags) = self.increment(negative, high >> spare, rest);
        let (rounded, carried) = (high >> spare << spare).overflowing_add(u64::from(up) << spare);
        (rounded, carried, flags)
    }

    /// The magnitude of `value` rounded to an integer. The exponent must be below 64.
    #[inline(always)]
    pub(crate) fn round_to_integer(self, value: Real) -> (u64, Flags) {
        let fixed = shift_right_sticky(value.significand, (63 - value.exponent) as u32);
        let whole = (fixed >> 64) as u64;
        let (up, flags) = self.increment(value.negative, whole, fixed as u64);
        (whole + u64::from(up), flags)
    }

    /// Rounds to all the digits of `T`.
    #[inline(always)]
    pub(crate) fn round<T: Float>(self, value: Real) -> (T, Flags) {
        self.round_to_digits(value, T::DIGITS)
    }

    /// Rounds the result of an operation that obeys precision control.
    #[inline(always)]
    pub(crate) fn round_controlled<T: Float>(self, value: Real) -> (T, Flags) {
        match self.precision.digits() {
            digits @ ..64 if T::BITS == F80::BITS => self.round_to_digits(value, digits),
            _ => self.round(value),
        }
    }

    #[inline(always)]
    fn round_to_digits<T: Float>(self, value: Real, digits: u32) -> (T, Flags) {
        let (significand, carried, flags) = self.round_significand(value.negative, value.significand, digits);
        let biased = value.exponent + T::BIAS + i32::from(carried);
        let is_tiny_on_arm = self.rules.is_arm() && biased == i32::from(carried);
        if (1..special_exponent::<T>()).contains(&biased) && !is_tiny_on_arm {
            (T::from_fields(value.negative, biased, significand | INTEGER_BIT), flags)
        } else {
            self.round_out_of_range(value.negative, value.exponent, value.significand, digits)
        }
    }

    /// Rounds a value that is too large or too small: x86 judges that after rounding, and ARM before.
    /// The value comes in pieces so that the fast path need not keep it in memory.
    #[cold]
    #[inline(never)]
    fn round_out_of_range<T: Float>(
        self,
        negative: bool,
        exponent: i32,
        exact: u128,
        digits: u32,
    ) -> (T, Flags) {
        let biased = exponent + T::BIAS;
        let overflow = biased > 0;
        let exception = if overflow { Flags::OVERFLOW } else { Flags::UNDERFLOW };
        let lost = |up| exception | self.rules.rounded(true, up);

        if self.unmasked.contains(exception) {
            let (significand, carried, flags) = self.round_significand(negative, exact, digits);
            let flags = exception | self.rules.beside_range_trap::<T>(flags);
            let wrapped = biased + i32::from(carried) + if overflow { -TRAP_BIAS } else { TRAP_BIAS };
            return if T::BITS != F80::BITS {
                (zero(negative).0, flags)
            } else if (1..special_exponent::<T>()).contains(&wrapped) {
                (T::from_fields(negative, wrapped, significand | INTEGER_BIT), flags)
            } else {
                // Only `fscale` gets so far out that the bias cannot bring it back.
                (if overflow { infinity(negative).0 } else { zero(negative).0 }, lost(overflow))
            };
        }
        if overflow {
            let is_to_nearest = matches!(self.rounding, Rounding::NearestEven | Rounding::NearestAway);
            return if is_to_nearest || self.rounds_outward(negative) {
                (infinity(negative).0, lost(true))
            } else {
                (
                    T::from_fields(negative, special_exponent::<T>() - 1, u64::MAX << (64 - digits)),
                    lost(false),
                )
            };
        }
        if self.rules.flushes::<T>(self.flush_to_zero) {
            return (zero(negative).0, if self.rules.is_arm() { exception } else { lost(false) });
        }
        let denormal = shift_right_sticky(exact, (1 - biased) as u32);
        let (significand, _, flags) = self.round_significand(negative, denormal, digits);
        let result = T::from_fields(negative, (significand >> 63) as i32, significand);
        (result, flags | exception.when(flags.contains(Flags::INEXACT)))
    }
}
