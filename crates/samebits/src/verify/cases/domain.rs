//! The values that one input may take.

use std::ops::RangeInclusive;

use abi::{Declarations, Leaf, Scalar};

use super::edges::edges;
use super::number::Number;
use super::random::{below, scramble};

/// The values that one scalar may take.
#[derive(Clone, Debug)]
pub(in crate::verify) enum Domain {
    /// All of its type.
    Any,
    /// Those with these [ranks](Number::rank).
    Span(RangeInclusive<u128>),
    /// These. There is at least one.
    Set(Vec<u128>),
}

impl Domain {
    /// What the type allows. A port may assume that a `bool` or an enumeration holds nothing else.
    pub fn of(leaf: &Leaf) -> Domain {
        let mask = Number::of(leaf).mask();
        match leaf.scalar() {
            Scalar::Bool => Domain::Set(vec![0, 1]),
            Scalar::Enum(it) if !it.constants.is_empty() => {
                Domain::set(it.constants.iter().map(|&(_, value)| value as u128 & mask).collect())
            }
            _ => Domain::Any,
        }
    }

    fn set(mut values: Vec<u128>) -> Domain {
        let mut seen = std::collections::HashSet::new();
        values.retain(|&value| seen.insert(value));
        Domain::Set(values)
    }

    /// Every float but the infinities and NaNs.
    pub fn finite(number: Number) -> Domain {
        let rank = |value| number.rank(number.nearest(value));
        Domain::Span(rank(f64::NEG_INFINITY) + 1..=rank(f64::INFINITY) - 1)
    }

    /// The bits of one value.
    pub fn value(text: &str, leaf: &Leaf, scope: &Declarations) -> Result<u128, String> {
        let number = Number::of(leaf);
        let parsed = scope.initialize(&leaf.path, leaf.ty(), text.trim()).map_err(|it| it.to_string())?;
        let whole = &leaf.ty().leaves("").map_err(|it| it.to_string())?[0];
        let bits = whole.read(&parsed.data.bytes) & number.mask();
        let fits = number.width() == whole.bits.width as u32
            || number.to_f64(bits)
                == Number::of(whole).to_f64(whole.read(&parsed.data.bytes) & Number::of(whole).mask());
        if fits { Ok(bits) } else { Err(format!("{text} does not fit in {} bits", number.width())) }
    }

    /// Reads `LOW..HIGH`, which includes both, `finite`, or values with commas between them.
    pub fn parse(text: &str, leaf: &Leaf, scope: &Declarations) -> Result<Domain, String> {
        let number = Number::of(leaf);
        let value = |text: &str| Domain::value(text, leaf, scope);
        let text = text.trim();
        if text.eq_ignore_ascii_case("finite") {
            return Ok(if matches!(number, Number::Float(_)) {
                Domain::finite(number)
            } else {
                Domain::of(leaf)
            });
        }
        let Some((low, high)) = text.split_once("..") else {
            return text.split(',').map(value).collect::<Result<_, _>>().map(Domain::set);
        };
        let all = if matches!(number, Number::Float(_)) { Domain::finite(number) } else { Domain::Any };
        let end = |text: &str, open: u128| match text.trim() {
            "" => Ok(open),
            text => value(text).and_then(|bits| match number.is_nan(bits) {
                true => Err("a range cannot end at a NaN".into()),
                false => Ok(number.rank(bits)),
            }),
        };
        let all = all.ranks(number);
        let ranks = end(low, *all.start())?..=end(high.trim_start_matches('='), *all.end())?;
        if ranks.is_empty() {
            Err("the range is empty; put its low end first".into())
        } else {
            Ok(Domain::Span(ranks))
        }
    }

    fn ranks(&self, number: Number) -> RangeInclusive<u128> {
        if let Domain::Span(ranks) = self { ranks.clone() } else { 0..=number.last() }
    }

    /// How many values there are, or `u128::MAX` if there are more.
    pub fn count(&self, number: Number) -> u128 {
        match self {
            Domain::Set(values) => values.len() as u128,
            _ => (self.ranks(number).end() - self.ranks(number).start()).saturating_add(1),
        }
    }

    /// One of the values, each for one `position` below [`count`](Self::count).
    #[inline]
    pub fn nth(&self, number: Number, position: u64) -> u128 {
        match self {
            Domain::Any => position.into(),
            Domain::Span(ranks) => number.at_rank(ranks.start() + u128::from(position)),
            Domain::Set(values) => values[position as usize],
        }
    }

    pub fn contains(&self, number: Number, bits: u128) -> bool {
        match self {
            Domain::Any => true,
            Domain::Span(ranks) => ranks.contains(&number.rank(bits)),
            Domain::Set(values) => values.contains(&bits),
        }
    }

    /// Its own ends, and the type's edges that lie in it.
    pub fn edges(&self, number: Number) -> Vec<u128> {
        let ends = match self {
            Domain::Any => Vec::new(),
            Domain::Span(ranks) => {
                let (low, high) = (*ranks.start(), *ranks.end());
                [low, high, low.wrapping_add(1), high.wrapping_sub(1)].map(|rank| number.at_rank(rank)).into()
            }
            Domain::Set(values) => return values.clone(),
        };
        let mut all = edges(number);
        all.retain(|value| !ends.contains(value));
        ends.into_iter().chain(all).filter(|&bits| self.contains(number, bits)).collect()
    }

    /// `bits` if they are among the values, and otherwise one that is.
    #[inline(always)]
    pub fn admit(&self, number: Number, bits: u128, random: u64) -> u128 {
        match self {
            Domain::Set(values) => values[below(random, values.len())],
            Domain::Span(ranks) if !ranks.contains(&number.rank(bits)) => {
                let (random, (low, high)) = (scramble(random), (*ranks.start(), *ranks.end()));
                // Most floats in a range are tiny, so mostly spread the draws by value.
                if matches!(number, Number::Float(_)) && random & 7 != 0 {
                    let (low, high) =
                        (number.to_f64(number.at_rank(low)), number.to_f64(number.at_rank(high)));
                    let share = (random >> 11) as f64 / (1u64 << 53) as f64;
                    let spread = number.nearest(low * (1.0 - share) + high * share);
                    if ranks.contains(&number.rank(spread)) {
                        return spread;
                    }
                }
                let wide = u128::from(scramble(random)) << 64 | u128::from(random);
                number.at_rank(low + wide % self.count(number))
            }
            _ => bits,
        }
    }
}
