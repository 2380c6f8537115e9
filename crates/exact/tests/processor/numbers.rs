//! The number types and scalar functions, whose fast paths must give what [`Env`] gives. The other modules
//! hold `Env` to the processor.

use fastrand::Rng;
use samebits_exact::{Env, F32, F64, F80, Rounding, Sse, X87, scalar};

use crate::{for_cases, operands};

/// Two registers loaded from the same kind of operand, each with the bits that it must hold.
fn loaded<const CONTROL: u16>(rng: &mut Rng) -> [(X87<CONTROL>, F80); 2] {
    let env = Env::from_x87_control(CONTROL);
    match rng.u8(..8) {
        0..3 => <[F32; 2]>::from(operands::pair(rng)).map(|a| (f32::from(a).into(), env.convert(a).0)),
        3..6 => <[F64; 2]>::from(operands::pair(rng)).map(|a| (f64::from(a).into(), env.convert(a).0)),
        6 => <[F80; 2]>::from(operands::pair(rng)).map(|a| (a.into(), a)),
        _ => [(); 2].map(|()| operands::integer(rng) as i32).map(|a| (a.into(), env.from_int(a.into()).0)),
    }
}

fn check_x87<const CONTROL: u16>() {
    let env = Env::from_x87_control(CONTROL);
    let mut last = (X87::<CONTROL>::default(), F80::default());
    for_cases(0..8, |_, rng| {
        let [first, (y, b)] = loaded::<CONTROL>(rng);
        let (x, a) = if rng.u8(..4) == 0 { last } else { first };
        let case = format_args!("{a:?}, {b:?} under {CONTROL:04X}");
        assert_eq!(x.partial_cmp(&y), env.compare(a, b, false).0, "{case}");
        let results = [
            (x, a),
            (x + y, env.add(a, b).0),
            (x - y, env.sub(a, b).0),
            (x * y, env.mul(a, b).0),
            (x / y, env.div(a, b).0),
            (x.sqrt(), env.sqrt(a).0),
            (-x, x87!("fchs", CONTROL, a, b, 0).0),
            (x.abs(), x87!("fabs", CONTROL, a, b, 0).0),
        ];
        for (index, (ours, bits)) in results.into_iter().enumerate() {
            assert_eq!(ours.to_f80(), bits, "result {index} of {case}");
            assert_eq!(ours.under::<0x7F>().to_f80(), bits);
            assert_eq!(F32::from(ours.to_f32()), env.convert(bits).0, "{bits:?} under {CONTROL:04X}");
            assert_eq!(F64::from(ours.to_f64()), env.convert(bits).0, "{bits:?} under {CONTROL:04X}");
            let integers = [ours.to_i16().into(), ours.to_i32().into(), ours.to_i64()];
            assert_eq!(integers, [16, 32, 64].map(|width| env.to_int(bits, width).0), "{bits:?}");
            assert_eq!(ours.truncate_to_i64(), env.with_rounding(Rounding::TowardZero).to_int(bits, 64).0);
        }
        last = results[rng.usize(..results.len())];
    });
}

#[test]
fn x87_in_every_mode() {
    macro_rules! under {
        ($($control:literal)*) => { $(check_x87::<$control>();)* };
    }
    under!(0x007F 0x047F 0x087F 0x0C7F 0x027F 0x067F 0x0A7F 0x0E7F 0x037F 0x077F 0x0B7F 0x0F7F);
}

#[test]
fn x87_methods_put_their_operands_in_the_right_registers() {
    let (x, y) = (X87::<0x027F>::from(0.21), X87::<0x027F>::from(3e30));
    let (a, b) = (x.to_f80(), y.to_f80());
    assert_eq!(x.sin(), x87!("fsin", 0x027F, a, b, 0).0);
    assert_eq!(x.cos(), x87!("fcos", 0x027F, a, b, 0).0);
    assert_eq!(x.tan(), x87!("fptan", 0x027F, a, b, 0).1);
    assert_eq!(x.exp2_minus_1(), x87!("f2xm1", 0x027F, a, b, 0).0);
    assert_eq!(x.round(), x87!("frndint", 0x027F, a, b, 0).0);
    assert_eq!(y.atan2(x), x87!("fpatan", 0x027F, a, b, 0).0);
    assert_eq!(y.times_log2(x), x87!("fyl2x", 0x027F, a, b, 0).0);
    assert_eq!(y.times_log2_1p(x), x87!("fyl2xp1", 0x027F, a, b, 0).0);
    assert_eq!(x.scale(3.5), 0.21 * 8.0);
    assert_eq!(y % x, 3e30 % 0.21);
}

/// The cases on which simpler fast paths fail.
#[test]
fn x87_does_not_round_twice() {
    let power = |exponent: i64| f64::from_bits(((1023 + exponent) as u64) << 52);
    assert_eq!(X87::<0x007F>::from(1.0) + (power(-24) + power(-64)), 1.0 + power(-23));
    assert_eq!(X87::<0x0E7F>::from(1.0) - power(-60), 1.0 - power(-53));
    assert!(X87::<0x027F>::from(1.0 - power(-53)) * power(-1022) < power(-1022));
}

macro_rules! sse_tests {
    ($name:ident, $native:ty, $bits:ty, $other:ty, $other_bits:ty) => {
        #[test]
        fn $name() {
            fn check<const MXCSR: u32>() {
                let env = Env::from_mxcsr(MXCSR);
                for_cases(0..8, |_, rng| {
                    let (a, b) = operands::pair::<$bits>(rng);
                    let c =
                        if rng.bool() { operands::one(rng) } else { operands::nudged(rng, env.mul(a, b).0) };
                    let [x, y, z] = [a, b, c].map(|bits| Sse::<$native, MXCSR>::new(bits.into()));
                    let case = format_args!("{a:?}, {b:?}, {c:?} under {MXCSR:04X}");
                    let ours = [x + y, x - y, x * y, x / y, x.sqrt(), x.min(y), x.max(y), x.mul_add(y, z)];
                    let fused = env.mul_add(a, b, c, false, false);
                    let expected = [
                        env.add(a, b),
                        env.sub(a, b),
                        env.mul(a, b),
                        env.div(a, b),
                        env.sqrt(a),
                        env.min(a, b),
                        env.max(a, b),
                        fused,
                    ];
                    assert_eq!(
                        ours.map(|value| <$bits>::from(value.get())),
                        expected.map(|both| both.0),
                        "{case}"
                    );
                    assert_eq!(x.partial_cmp(&y), env.compare(a, b, false).0, "{case}");
                    assert_eq!(
                        [x.to_i32().into(), x.to_i64()],
                        [32, 64].map(|bits| env.to_int(a, bits).0),
                        "{case}"
                    );
                    assert_eq!(
                        x.convert::<$other>().get().to_bits(),
                        env.convert::<_, $other_bits>(a).0.0,
                        "{case}"
                    );
                });
            }
            check::<0x1F80>();
            check::<0x9F80>();
            check::<0x1FC0>();
            check::<0x9FC0>();
            check::<0x3F80>();
            check::<0x5FC0>();
            check::<0xFF80>();
        }
    };
}

#[test]
fn scalar_functions() {
    let env = Env::from_mxcsr(0x1F80);
    let truncating = env.with_rounding(Rounding::TowardZero);
    for_cases(0..8, |_, rng| {
        let ((a, b), c, d) =
            (operands::pair::<F32>(rng), operands::one::<F32>(rng), operands::one::<F64>(rng));
        let (x, y, z, w) = (f32::from(a), f32::from(b), f32::from(c), f64::from(d));
        assert_eq!(F64::from(scalar::cvtss2sd(x)), env.convert::<_, F64>(a).0);
        assert_eq!(
            [scalar::cvttss2si(x).into(), scalar::cvttss2si64(x)],
            [32, 64].map(|bits| truncating.to_int(a, bits).0)
        );
        assert_eq!(
            [scalar::cvttsd2si(w).into(), scalar::cvttsd2si64(w)],
            [32, 64].map(|bits| truncating.to_int(d, bits).0)
        );
        assert_eq!(
            [scalar::cvtss2si(x).into(), scalar::cvtss2si64(x)],
            [32, 64].map(|bits| env.to_int(a, bits).0)
        );
        assert_eq!(
            [scalar::minss(x, y), scalar::maxss(x, y)].map(F32::from),
            [env.min(a, b).0, env.max(a, b).0]
        );
        let fused = [scalar::fmadd, scalar::fmsub, scalar::fnmadd, scalar::fnmsub]
            .map(|fused| F32::from(fused(x, y, z)));
        assert_eq!(
            fused,
            [0, 1, 2, 3].map(|negate| env.mul_add(a, b, c, negate & 2 != 0, negate & 1 != 0).0)
        );
    });
}

sse_tests!(sse_single, f32, F32, f64, F64);
sse_tests!(sse_double, f64, F64, f32, F32);
