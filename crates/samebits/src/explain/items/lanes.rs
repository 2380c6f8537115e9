//! Integer operations on vectors whose sign matters.

use exact::packed::LaneOp::*;
use ir::{Op, Value};

use super::{Finder, Note};

impl Finder<'_> {
    /// The Rust is that of one lane.
    pub(super) fn lanes(&self, term: Value) -> Option<Note> {
        let Op::Lanes(op, lane, _, count) = self.terms()[term].op else { return None };
        let is_signed = matches!(
            op,
            Sar | Greater
                | MinSigned
                | MaxSigned
                | AddSaturatingSigned
                | SubSaturatingSigned
                | MulHighSigned
                | MulHighRounded
                | MulEvenSigned
                | WidenSigned
                | NarrowSigned
                | NarrowUnsigned
                | Abs
        );
        let (letter, sign) = if is_signed { ('i', "a signed") } else { ('u', "an unsigned") };
        let (bits, count) = (lane.bits(), self.terms().number(count));
        let (ty, wide) = (format!("{letter}{bits}"), format!("{letter}{}", 2 * bits));
        let [a, b] = ["a", "b"].map(|it| format!("({it} as {ty})"));
        let product = format!("{wide}::from{a} * {wide}::from{b}");
        let (kind, what, rust) = match (op, count) {
            (Sar, Some(count)) => ("shift", "shift", format!("{a} >> {}", count.min((bits - 1).into()))),
            (Shr, Some(count)) if count < bits.into() => ("shift", "shift", format!("{a} >> {count}")),
            (Sar | Shr | Shl, None) => {
                let way = if op == Shl { "shl" } else { "shr" };
                ("shift", "shift whose count does not wrap", format!("{a}.unbounded_{way}(n)"))
            }
            (Greater, _) => ("comparison", "comparison", format!("{a} > {b}")),
            (MinSigned | MinUnsigned, _) => ("comparison", "minimum", format!("{a}.min{b}")),
            (MaxSigned | MaxUnsigned, _) => ("comparison", "maximum", format!("{a}.max{b}")),
            (Abs, _) => ("comparison", "magnitude that wraps", format!("{a}.wrapping_abs()")),
            (AddSaturatingSigned | AddSaturatingUnsigned, _) => {
                ("saturation", "sum that saturates", format!("{a}.saturating_add{b}"))
            }
            (SubSaturatingSigned | SubSaturatingUnsigned, _) => {
                ("saturation", "difference that saturates", format!("{a}.saturating_sub{b}"))
            }
            (NarrowSigned | NarrowUnsigned, _) => {
                let to = format!("{}{}", if op == NarrowSigned { 'i' } else { 'u' }, bits / 2);
                let rust = format!("{a}.clamp({to}::MIN.into(), {to}::MAX.into()) as {to}");
                ("saturation", "integer is clamped to half its width", rust)
            }
            (WidenSigned, _) => ("extension", "integer is widened", format!("{wide}::from{a}")),
            (MulEvenSigned, _) => ("extension", "product of twice the width", product),
            (MulHighSigned | MulHighUnsigned, _) => {
                ("extension", "product's high half", format!("(({product}) >> {bits}) as {ty}"))
            }
            (MulHighRounded, _) => (
                "rounding",
                "product over 2^15, rounded half up",
                format!("(({product} + 0x4000) >> 15) as {ty}"),
            ),
            (Average, _) => (
                "rounding",
                "mean, rounded up",
                format!("({wide}::from{a} + {wide}::from{b}).div_ceil(2) as {ty}"),
            ),
            _ => return None,
        };
        Some((kind, format!("{sign} {what}, in each lane"), rust))
    }
}
