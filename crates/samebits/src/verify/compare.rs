//! Whether two output records are the same.

use abi::Leaf;

use super::cases::{Number, listed, names};
use super::containers::Containers;
use super::shape::{ELSEWHERE, Record, is_pointer};
use super::{Settings, VerifyError};

/// How two records differ, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    Same,
    /// Only in ways that the user accepts.
    Tolerated,
    /// Only in the signs or payloads of NaNs.
    NanOnly,
    Different,
}

/// What is compared, and how.
pub(super) struct Comparison {
    record: Record,
    leaves: Vec<(Leaf, Number)>,
    pointers: Vec<Leaf>,
    /// The bits of a record that count, unless all do.
    mask: Option<Vec<u8>>,
    any_nan: bool,
    ulps: Option<u128>,
    containers: Containers,
}

impl Comparison {
    pub fn new(record: &Record, settings: &Settings) -> Result<Comparison, VerifyError> {
        let mut leaves: Vec<_> = record.leaves().map(|leaf| (leaf.clone(), Number::of(leaf))).collect();
        let mut mask = vec![0; record.size];
        leaves.iter().for_each(|(leaf, _)| leaf.write(&mut mask, u128::MAX));
        for (name, bits) in &settings.masks {
            let named: Vec<_> = record.leaves().filter(|leaf| names(name, &leaf.path)).collect();
            if named.is_empty() {
                return Err(VerifyError::Mask { name: name.clone(), known: listed(record.leaves()) });
            }
            named.into_iter().for_each(|leaf| leaf.write(&mut mask, *bits));
        }
        leaves.retain(|(leaf, _)| leaf.read(&mask) != 0);
        if leaves.is_empty() {
            return Err(VerifyError::NoOutputs);
        }
        Ok(Comparison {
            record: record.clone(),
            pointers: leaves.iter().map(|(leaf, _)| leaf.clone()).filter(is_pointer).collect(),
            leaves,
            mask: Some(mask).filter(|mask| mask.iter().any(|&byte| byte != 0xFF)),
            any_nan: settings.any_nan,
            ulps: settings.ulps.map(u128::from),
            containers: Containers::of(record),
        })
    }

    /// Clears the bits that do not count, in a batch of records.
    pub fn clean(&self, records: &mut [u8]) {
        self.containers.trim(records, self.record.size);
        let Some(mask) = &self.mask else { return };
        for record in records.chunks_exact_mut(mask.len()) {
            record.iter_mut().zip(mask).for_each(|(byte, mask)| *byte &= mask);
        }
    }

    /// Marks the pointers that lead outside the case's objects, which no port can match, and gives the first.
    #[inline]
    pub fn mark_strays(&self, record: &mut [u8]) -> Option<&Leaf> {
        let mut first = None;
        for leaf in &self.pointers {
            let address = leaf.read(record) as u64;
            if address != 0 && self.record.locate(address).is_none() {
                leaf.write(record, ELSEWHERE);
                first = first.or(Some(leaf));
            }
        }
        first
    }

    pub fn has_pointers(&self) -> bool {
        !self.pointers.is_empty()
    }

    /// Whether a single pointer is all that there is to compare.
    pub fn is_one_pointer(&self) -> bool {
        self.leaves.len() == 1 && self.pointers.len() == 1
    }

    /// Each scalar, with its bits in both records and how they differ.
    pub fn scalars<'a>(
        &'a self,
        original: &'a [u8],
        port: &'a [u8],
    ) -> impl Iterator<Item = (&'a Leaf, [u128; 2], Likeness)> {
        self.leaves.iter().map(move |(leaf, number)| {
            let bits @ [a, b] = [original, port].map(|record| leaf.read(record) & number.mask());
            let likeness = match number.is_nan(a) && number.is_nan(b) {
                _ if a == b => Likeness::Same,
                true if self.any_nan => Likeness::Tolerated,
                true => Likeness::NanOnly,
                false if self.ulps.is_some_and(|most| is_near(*number, bits, most)) => Likeness::Tolerated,
                false => Likeness::Different,
            };
            (leaf, bits, likeness)
        })
    }

    /// The offset of the first scalar that differs in a way that counts.
    pub fn first_difference(&self, original: &[u8], port: &[u8]) -> Option<usize> {
        self.scalars(original, port).find(|it| it.2 > Likeness::Tolerated).map(|it| it.0.offset)
    }

    /// The distance between the first floats that differ, in units of the last place.
    #[inline]
    pub fn ulps(&self, original: &[u8], port: &[u8]) -> Option<u128> {
        let mut floats = self.leaves.iter().filter(|(_, number)| matches!(number, Number::Float(_)));
        floats.find_map(|(leaf, number)| {
            let [a, b] = [original, port].map(|record| leaf.read(record) & number.mask());
            (a != b).then(|| number.ulps(a, b))
        })?
    }

    pub fn likeness(&self, original: &[u8], port: &[u8]) -> Likeness {
        let mut worst = Likeness::Same;
        for (_, _, likeness) in self.scalars(original, port) {
            worst = worst.max(likeness);
            if worst == Likeness::Different {
                break;
            }
        }
        worst
    }
}

/// An infinity is near nothing.
fn is_near(number: Number, [a, b]: [u128; 2], most: u128) -> bool {
    number.ulps(a, b).is_some_and(|ulps| ulps <= most) && !number.is_infinite(a) && !number.is_infinite(b)
}
