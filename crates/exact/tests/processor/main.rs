//! Every operation against the host's processor, in every mode: results and flags.
//!
//! `EXACT_CASES` sets the number of cases for each operation and mode.
#![cfg(target_arch = "x86_64")]

#[macro_use]
mod instructions;
mod integer;
mod numbers;
mod operands;
mod sse;
mod transcendental;
mod x87;

/// Runs `case` many times under each mode, with the same random numbers on every run.
fn for_cases<Mode: Copy>(modes: impl Iterator<Item = Mode>, mut case: impl FnMut(Mode, &mut fastrand::Rng)) {
    let count =
        std::env::var("EXACT_CASES").map_or(3000, |count| count.parse().expect("EXACT_CASES is a number"));
    let mut rng = fastrand::Rng::with_seed(1);
    for mode in modes {
        (0..count).for_each(|_| case(mode, &mut rng));
    }
}

#[test]
fn both_roundings_to_nearest_overflow_to_infinity() {
    use samebits_exact::{Env, F32, Flags, Rounding};
    for rounding in [Rounding::NearestEven, Rounding::NearestAway] {
        let (env, most) = (Env::from_fpcr(0).with_rounding(rounding), F32::from(f32::MAX));
        assert_eq!(env.add(most, most), (F32::from(f32::INFINITY), Flags::OVERFLOW | Flags::INEXACT));
    }
}
