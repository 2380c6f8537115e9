//! The values of a scalar type, in order.

use abi::{FloatFormat, Leaf, Scalar};
use exact::{Env, F16, F64, F80, Float};

const INTEGER_BIT: u128 = 1 << 63;
const IEEE: Env = Env::from_fpcr(0);

/// An integer or float type. A value is its bits, with nothing above them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::verify) enum Number {
    Integer { width: u32, signed: bool },
    Float(FloatFormat),
}

impl Number {
    pub fn of(leaf: &Leaf) -> Number {
        match leaf.scalar() {
            Scalar::Float(format) => Number::Float(*format),
            other => {
                Number::Integer { width: leaf.bits.width as u32, signed: other.signedness() == Some(true) }
            }
        }
    }

    #[inline]
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.width())
    }

    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Number::Integer { width, .. } => width,
            Number::Float(format) => format.bits() as u32,
        }
    }

    #[inline]
    pub fn sign(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// The highest [`rank`](Self::rank).
    #[inline]
    pub fn last(self) -> u128 {
        self.mask() >> u32::from(self == Number::Float(FloatFormat::F80))
    }

    /// A value's position in ascending order. Neighbouring floats are one apart, and NaNs are at both ends.
    #[inline]
    pub fn rank(self, bits: u128) -> u128 {
        match self {
            Number::Integer { signed, .. } => bits ^ if signed { self.sign() } else { 0 },
            Number::Float(format) => {
                let sign = self.last() / 2 + 1;
                let packed = if format == FloatFormat::F80 {
                    bits >> 64 << 63 | bits & (INTEGER_BIT - 1)
                } else {
                    bits
                };
                packed ^ if packed & sign == 0 { sign } else { self.last() }
            }
        }
    }

    /// The value at a position, which wraps around.
    #[inline]
    pub fn at_rank(self, rank: u128) -> u128 {
        let rank = rank & self.last();
        let Number::Float(format) = self else { return self.rank(rank) };
        let sign = self.last() / 2 + 1;
        let packed = rank ^ if rank & sign == 0 { self.last() } else { sign };
        if format != FloatFormat::F80 {
            return packed;
        }
        let is_normal = packed >> 63 & 0x7FFF != 0;
        packed >> 63 << 64 | u128::from(is_normal) << 63 | packed & (INTEGER_BIT - 1)
    }

    /// The value `steps` places after `bits`.
    #[inline]
    pub fn step(self, bits: u128, steps: i64) -> u128 {
        self.at_rank(self.rank(bits).wrapping_add_signed(steps.into()))
    }

    /// The value nearest to a number; for an integer type, its whole part, wrapped.
    #[inline(always)]
    pub fn nearest(self, value: f64) -> u128 {
        match self {
            Number::Integer { .. } => value as i128 as u128 & self.mask(),
            Number::Float(FloatFormat::F32) => (value as f32).to_bits().into(),
            Number::Float(FloatFormat::F64) => value.to_bits().into(),
            Number::Float(FloatFormat::F80) => F80::from_f64_exact(F64(value.to_bits())).to_bits(),
            Number::Float(FloatFormat::F16) => IEEE.convert::<F64, F16>(F64(value.to_bits())).0.to_bits(),
            // It has the x87's exponent, and no integer bit.
            Number::Float(FloatFormat::F128) => {
                let F80 { significand, sign_exponent } = F80::from_f64_exact(F64(value.to_bits()));
                u128::from(sign_exponent) << 112 | u128::from(significand << 1) << 48
            }
        }
    }

    /// Roughly the number that `bits` stand for.
    #[inline(always)]
    pub fn to_f64(self, bits: u128) -> f64 {
        match self {
            Number::Integer { signed: true, .. } => {
                (self.rank(bits).wrapping_sub(self.sign())) as i128 as f64
            }
            Number::Integer { .. } => bits as f64,
            Number::Float(FloatFormat::F32) => f32::from_bits(bits as u32).into(),
            Number::Float(FloatFormat::F64) => f64::from_bits(bits as u64),
            Number::Float(FloatFormat::F16) => {
                f64::from_bits(IEEE.convert::<F16, F64>(F16::from_bits(bits)).0.0)
            }
            Number::Float(FloatFormat::F128) => {
                let integer_bit = if bits >> 112 & 0x7FFF == 0 { 0 } else { INTEGER_BIT };
                let sticky = u128::from(bits << 79 != 0);
                let extended = bits >> 112 << 64 | integer_bit | bits >> 49 & (INTEGER_BIT - 1) | sticky;
                Number::Float(FloatFormat::F80).to_f64(extended)
            }
            Number::Float(FloatFormat::F80) => {
                f64::from_bits(Env::from_x87_control(0x037F).convert::<F80, F64>(F80::from_bits(bits)).0.0)
            }
        }
    }

    #[inline]
    pub fn is_nan(self, bits: u128) -> bool {
        match self {
            Number::Integer { .. } => false,
            Number::Float(FloatFormat::F32) => f32::from_bits(bits as u32).is_nan(),
            Number::Float(FloatFormat::F64) => f64::from_bits(bits as u64).is_nan(),
            Number::Float(_) => bits & !self.sign() > self.nearest(f64::INFINITY),
        }
    }

    pub fn is_infinite(self, bits: u128) -> bool {
        matches!(self, Number::Float(_)) && bits & !self.sign() == self.nearest(f64::INFINITY)
    }

    /// The distance between two floats in units of the last place. The two zeros are at the same place.
    pub fn ulps(self, a: u128, b: u128) -> Option<u128> {
        let place = |bits| self.rank(bits) + u128::from(bits & self.sign() != 0);
        (matches!(self, Number::Float(_)) && !self.is_nan(a) && !self.is_nan(b))
            .then(|| place(a).abs_diff(place(b)))
    }
}
