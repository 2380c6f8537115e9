//! Float arithmetic and comparisons.

use exact::Flags;
use exact::packed::Lane;
use iced_x86::Mnemonic::*;
use ir::{FloatKind, LiftError, Type, Value};

use super::Vector;
use super::mxcsr::Floats;
use super::operands::{lane_of, lane_type};
use crate::x86::Lifted;

pub(super) fn lift(v: &Vector) -> Lifted {
    let floats = Floats::new(v);
    let plain = |kind| lanewise(v, &floats, kind);
    match v.insn.mnemonic() {
        Addss | Addsd | Addps | Addpd | Vaddss | Vaddsd | Vaddps | Vaddpd => plain(FloatKind::Add),
        Subss | Subsd | Subps | Subpd | Vsubss | Vsubsd | Vsubps | Vsubpd => plain(FloatKind::Sub),
        Mulss | Mulsd | Mulps | Mulpd | Vmulss | Vmulsd | Vmulps | Vmulpd => plain(FloatKind::Mul),
        Divss | Divsd | Divps | Divpd | Vdivss | Vdivsd | Vdivps | Vdivpd => plain(FloatKind::Div),
        Minss | Minsd | Minps | Minpd | Vminss | Vminsd | Vminps | Vminpd => plain(FloatKind::Min),
        Maxss | Maxsd | Maxps | Maxpd | Vmaxss | Vmaxsd | Vmaxps | Vmaxpd => plain(FloatKind::Max),
        Sqrtss | Sqrtsd | Sqrtps | Sqrtpd | Vsqrtss | Vsqrtsd | Vsqrtps | Vsqrtpd => plain(FloatKind::Sqrt),
        Cmpss | Cmpsd | Cmpps | Cmppd => plain(predicate(v.immediate() % 8)),
        Vcmpss | Vcmpsd | Vcmpps | Vcmppd => plain(predicate(v.immediate())),
        Roundss | Roundsd | Roundps | Roundpd | Vroundss | Vroundsd | Vroundps | Vroundpd => {
            let silent = if v.immediate() & 8 == 0 { Flags::NONE } else { Flags::INEXACT };
            lanewise(v, &floats.rounding_by_immediate().silencing(silent), FloatKind::RoundToIntegral);
        }
        Comiss | Comisd | Vcomiss | Vcomisd => compare_into_flags(v, &floats, true),
        Ucomiss | Ucomisd | Vucomiss | Vucomisd => compare_into_flags(v, &floats, false),
        Haddps | Haddpd | Vhaddps | Vhaddpd => horizontal(v, &floats, FloatKind::Add),
        Hsubps | Hsubpd | Vhsubps | Vhsubpd => horizontal(v, &floats, FloatKind::Sub),
        Addsubps | Addsubpd | Vaddsubps | Vaddsubpd => floats
            .each_half(v, |half| alternate(v, &floats, [FloatKind::Sub, FloatKind::Add], v.sources(half))),
        Dpps | Dppd | Vdpps | Vdppd => dot_product(v, &floats),
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

/// An operation on every lane, or on the lowest with the others copied from the first source.
fn lanewise(v: &Vector, floats: &Floats, kind: FloatKind) {
    let from = v.format();
    let to = if matches!(kind, FloatKind::Compare { .. }) { lane_type(lane_of(from)) } else { from };
    let sources = &[v.first, v.last][2 - kind.arity()..];
    floats.each_half(v, |half| {
        let read = |&n: &u32| if v.is_packed() { v.source(n, half) } else { v.scalar(n, from) };
        let result = floats.convert(kind, from, to, &sources.iter().map(read).collect::<Vec<_>>());
        if v.is_packed() { result } else { v.insert(v.source(v.first, 0), 0, result) }
    });
}

/// A predicate of CMPPS. Bit 2 negates it, bit 3 flips its answer for NaNs, and bit 4 whether they signal.
fn predicate(code: usize) -> FloatKind {
    let bit = |n: u32| code >> n & 1 != 0;
    let [less, equal, greater, unordered] = match code % 4 {
        0 => [false, true, false, false],
        1 => [true, false, false, false],
        2 => [true, true, false, false],
        _ => [false, false, false, true],
    };
    let holds = [less, equal, greater, unordered != bit(3)].map(|holds| holds != bit(2));
    FloatKind::Compare { holds, signalling: less != bit(4) }
}

fn compare_into_flags(v: &Vector, floats: &Floats, signalling: bool) {
    let [a, b] = [0, 1].map(|n| v.scalar(n, v.format()));
    if floats.has_status() {
        let kind = FloatKind::Compare { holds: [false; 4], signalling };
        floats.convert(kind, v.format(), Type::Bool, &[a, b]);
    }
    floats.report();
    v.set_float_flags(floats.env, a, b);
}

/// HADDPS: the lower of two neighbours is the first operand, so its NaN wins.
fn horizontal(v: &Vector, floats: &Floats, kind: FloatKind) {
    floats.each_half(v, |half| {
        let [a, b] = v.sources(half);
        floats.compute(kind, v.format(), &v.neighbours(lane_of(v.format()), a, b))
    });
}

/// One operation in the even lanes and another in the odd ones.
pub(super) fn alternate<const N: usize>(
    v: &Vector,
    floats: &Floats,
    kinds: [FloatKind; 2],
    operands: [Value; N],
) -> Value {
    let lane = lane_of(v.format());
    let [even, odd] = [0, 1].map(|parity| {
        // A lane whose result is dropped must raise nothing of its own, so it repeats its neighbour.
        let own = |x| if floats.has_status() { v.pick(lane, x, x, |i| i & !1 | parity) } else { x };
        floats.compute(kinds[parity], v.format(), &operands.map(own))
    });
    v.pick(lane, even, odd, |i| i + i % 2 * v.lane_count(0, lane))
}

/// DPPS: products that the immediate leaves out are +0. Each step rounds and reports by itself.
fn dot_product(v: &Vector, floats: &Floats) {
    let (format, lane) = (v.format(), lane_of(v.format()));
    let mut sums = v.map_halves(|half| {
        let factors = v.sources(half).map(|x| v.keep_lanes(lane, x, v.immediate() >> 4));
        floats.compute(FloatKind::Mul, format, &factors)
    });
    floats.report();
    for &distance in if lane == Lane::I32 { &[1, 2][..] } else { &[1] } {
        for sum in &mut sums {
            let terms = [0, distance].map(|upper| v.pick(lane, *sum, *sum, |i| i & !distance | upper));
            *sum = floats.compute(FloatKind::Add, format, &terms);
        }
        floats.report();
    }
    v.each_half(|half| v.keep_lanes(lane, sums[half], v.immediate()));
}
