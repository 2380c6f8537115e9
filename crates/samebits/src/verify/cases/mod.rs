//! The inputs of each case, as a function of the seed and the case's index.

mod domain;
mod edges;
mod given;
mod number;
mod random;
mod style;

use std::ops::Range;

use abi::{Declarations, Leaf};

pub(super) use domain::Domain;
use given::Given;
pub(super) use number::Number;
pub(super) use random::Stream;
use random::below;
use style::Style;

use super::arguments::is_text;
use super::containers::{self, Containers, Part};
use super::shape::{Shape, is_pointer, is_whole};
use super::{Settings, VerifyError};

/// The most cases in an exhaustive run.
pub(super) const EXHAUSTIVE_LIMIT: u128 = 1 << 40;
/// The most combinations of edges that are all tried.
const CROSSED_LIMIT: u128 = 1 << 18;
/// From this case on, which is past every find, the style changes only every [`STRETCH`] cases, which the processor can predict.
const VARIED: u64 = 4096;
const STRETCH: u64 = 32;
/// A prime above [`CROSSED_LIMIT`], so that steps of this length reach every combination.
const STRIDE: u64 = 1_000_003;

/// One scalar input.
pub(super) struct Column {
    pub leaf: Leaf,
    pub number: Number,
    is_text: bool,
    domain: Domain,
    edges: Vec<u128>,
    random: Stream,
    /// The nearest earlier inputs of the same type.
    kin: Vec<Leaf>,
}

impl Column {
    #[inline]
    pub fn get(&self, record: &[u8]) -> u128 {
        self.leaf.read(record) & self.number.mask()
    }

    /// Tells whether the input may have that value, and then gives it.
    pub fn set(&self, record: &mut [u8], bits: u128) -> bool {
        self.domain.contains(self.number, bits).then(|| self.leaf.write(record, bits)).is_some()
    }

    /// Sets this input in each record, to what `value` gives for the case's index and the record so far.
    #[inline(always)]
    fn fill(&self, first: u64, records: &mut [u8], size: usize, value: impl Fn(u64, &[u8]) -> u128) {
        let (at, width) = (self.leaf.offset, if is_whole(&self.leaf) { self.leaf.bits.width } else { 0 });
        for (index, record) in (first..).zip(records.chunks_exact_mut(size)) {
            let bits = value(index, record);
            match width {
                32 => record[at..at + 4].copy_from_slice(&(bits as u32).to_le_bytes()),
                64 => record[at..at + 8].copy_from_slice(&(bits as u64).to_le_bytes()),
                _ => self.leaf.write(record, bits),
            }
        }
    }

    fn draw(&self, style: Style, first: u64, records: &mut [u8], size: usize) {
        // The common types each get a loop in which the compiler knows them.
        macro_rules! draw_as {
            ($($known:expr),*) => {
                $(if self.number == $known {
                    self.draw_as($known, style, first, records, size)
                } else)* {
                    self.draw_as(self.number, style, first, records, size)
                }
            };
        }
        draw_as!(
            Number::Float(abi::FloatFormat::F32),
            Number::Float(abi::FloatFormat::F64),
            Number::Integer { width: 32, signed: true },
            Number::Integer { width: 32, signed: false }
        )
    }

    #[inline(always)]
    fn draw_as(&self, number: Number, style: Style, first: u64, records: &mut [u8], size: usize) {
        let style = match style {
            Style::Echo if self.kin.is_empty() => Style::Bits,
            Style::Everyday if self.is_text => Style::Letter,
            Style::Positive | Style::Round if self.is_text => Style::Digit,
            _ => style,
        };
        // So do the common styles.
        macro_rules! fill_in {
            ($($known:path),*) => {
                match (style, &self.domain) {
                    $(($known, Domain::Any) => self.fill(first, records, size, #[inline(always)] |index, _| {
                        $known.draw(number, &self.edges, self.random.at(index), || 0)
                    }),)*
                    _ => self.fill(first, records, size, #[inline(always)] |index, record| {
                        let random = self.random.at(index);
                        let echo = || self.kin[below(random, self.kin.len())].read(record) & number.mask();
                        self.domain.admit(number, style.draw(number, &self.edges, random, echo), random)
                    }),
                }
            };
        }
        fill_in!(
            Style::Everyday,
            Style::Positive,
            Style::Bits,
            Style::Edge,
            Style::Wide,
            Style::Small,
            Style::Round
        )
    }
}

/// A case that guidance found.
#[derive(Clone, Debug)]
pub(super) struct Find {
    pub record: Vec<u8>,
    /// The inputs that were chosen for it, by their positions.
    pub pinned: Vec<usize>,
    /// Whether the original returns on it.
    pub finishes: bool,
}

/// The cases of one run.
pub(super) struct Cases {
    /// How many there are.
    pub count: u64,
    /// Whether they are all the inputs that there are.
    pub exhaustive: bool,
    pub columns: Vec<Column>,
    /// The first of them, which are the user's own.
    pub given: Given,
    /// The input along which mismatches are profiled.
    axis: Option<usize>,
    /// Each is a case, and those that finish also lend their pinned inputs to random cases.
    finds: Vec<Find>,
    size: usize,
    /// The number of combinations of edges, if they are all tried.
    crossed: u64,
    styles: Stream,
    containers: Containers,
}

impl Cases {
    /// The one case that the shape's blank record holds.
    pub fn single(shape: &Shape) -> Cases {
        let (size, styles) = (shape.inputs.size, Stream::new(0));
        Cases {
            count: 1,
            exhaustive: false,
            columns: Vec::new(),
            given: Given::default(),
            axis: None,
            finds: Vec::new(),
            size,
            crossed: 0,
            styles,
            containers: Containers::default(),
        }
    }

    pub fn new(shape: &Shape, scope: &Declarations, settings: &Settings) -> Result<Cases, VerifyError> {
        let columns = columns(shape, scope, settings)?;
        let product = |count: fn(&Column) -> u128| columns.iter().map(count).fold(1, u128::saturating_mul);
        let (all, crossed) = (product(|it| it.domain.count(it.number)), product(|it| it.edges.len() as u128));
        if settings.exhaustive && all > EXHAUSTIVE_LIMIT {
            let bits = columns.iter().map(|it| (it.domain.count(it.number) as f64).log2()).sum::<f64>();
            return Err(VerifyError::TooMany { bits: bits.ceil() as u64 });
        }
        let given = settings.cases_from.as_ref().map(|path| Given::read(path, shape, scope, &columns));
        let given = given.transpose()?.unwrap_or_default();
        let usual = if given.count() > 0 { 0 } else { Settings::CASES };
        let exhaustive =
            usual > 0 && (settings.exhaustive || (settings.cases.is_none() && all <= usual.into()));
        Ok(Cases {
            count: if exhaustive {
                all as u64
            } else {
                settings.cases.unwrap_or(usual).saturating_add(given.count())
            },
            given,
            exhaustive,
            crossed: if crossed <= CROSSED_LIMIT { crossed as u64 } else { 0 },
            styles: Stream::new(settings.seed),
            size: shape.inputs.size,
            containers: Containers::of(&shape.inputs),
            axis: columns
                .iter()
                .position(|it| matches!(it.number, Number::Float(_)))
                .or(columns.first().map(|_| 0)),
            finds: Vec::new(),
            columns,
        })
    }

    /// Whether there is a choice of cases to make.
    pub fn is_random(&self) -> bool {
        !self.exhaustive && !self.columns.is_empty() && self.count > self.given.count()
    }

    #[inline]
    pub fn axis(&self) -> Option<&Column> {
        Some(&self.columns[self.axis?])
    }

    /// Puts finds among the cases. The last found lie deepest, so a short run gets those.
    pub fn guide(&mut self, mut finds: Vec<Find>) {
        finds.reverse();
        self.finds = finds;
    }

    pub fn finds(&self) -> &[Find] {
        &self.finds
    }

    /// Writes the inputs of `cases` into records that began as copies of the blank one.
    pub fn fill(&self, cases: Range<u64>, records: &mut [u8]) {
        let records = &mut records[..(cases.end - cases.start) as usize * self.size];
        if self.exhaustive {
            self.enumerate(cases.start, records)
        } else {
            self.generate(cases.start, records)
        }
        self.settle(records);
    }

    /// The same for the cases of a run that is not exhaustive.
    pub fn sample(&self, cases: Range<u64>, records: &mut [u8]) {
        let records = &mut records[..(cases.end - cases.start) as usize * self.size];
        self.generate(cases.start, records);
        self.settle(records);
    }

    /// Clears what a change of inputs has put out of use.
    pub fn settle(&self, records: &mut [u8]) {
        self.containers.trim(records, self.size);
    }

    /// The user's cases, with what they leave open made up, and then the cases of a run without them.
    fn generate(&self, first: u64, records: &mut [u8]) {
        let count = self.given.count();
        let (own, rest) =
            records.split_at_mut(records.len().min(count.saturating_sub(first) as usize * self.size));
        self.make_up(first, own);
        self.given.overlay(first.min(count), own, self.size);
        self.make_up(first.saturating_sub(count), rest);
    }

    fn make_up(&self, mut first: u64, mut records: &mut [u8]) {
        let size = self.size;
        while !records.is_empty() {
            let is_varied = first < VARIED.max(4 * self.crossed);
            let (group, length) =
                if is_varied { (first, 1) } else { (first / STRETCH * STRETCH, STRETCH - first % STRETCH) };
            let stretch;
            (stretch, records) = records.split_at_mut(records.len().min(length as usize * size));
            if first.is_multiple_of(4) && first / 4 < self.crossed {
                self.cross(first / 4, stretch);
            } else if let Some(find) = self.finds.get(first as usize / 4).filter(|_| first % 4 == 1) {
                stretch.copy_from_slice(&find.record);
            } else {
                self.draw(group, first, stretch);
            }
            first += length;
        }
    }

    /// Counts through the inputs, the last one fastest.
    fn enumerate(&self, first: u64, records: &mut [u8]) {
        let mut period = 1;
        for column @ Column { domain, number, .. } in self.columns.iter().rev() {
            let count = domain.count(*number) as u64;
            if (period * count).is_power_of_two() {
                let shift = period.ilog2();
                column.fill(first, records, self.size, |i, _| domain.nth(*number, i >> shift & (count - 1)));
            } else {
                column.fill(first, records, self.size, |i, _| domain.nth(*number, i / period % count));
            }
            period *= count;
        }
    }

    /// One combination of edges. A short run gets a fair share of each input's.
    fn cross(&self, position: u64, record: &mut [u8]) {
        let mut rest =
            if self.columns.len() == 1 { position } else { position * STRIDE % self.crossed } as usize;
        for column in &self.columns {
            column.fill(0, record, self.size, |_, _| column.edges[rest % column.edges.len()]);
            rest /= column.edges.len();
        }
    }

    fn draw(&self, group: u64, first: u64, records: &mut [u8]) {
        let random = self.styles.at(group);
        let shared = Style::SHARED[below(random, Style::SHARED.len())];
        for column in &self.columns {
            let own = column.random.at(!group);
            // All inputs alike; or a few odd ones among them; or each in its own way.
            let is_odd = match random & 3 {
                0 | 1 => false,
                2 => below(own << 32, self.columns.len()) == 0,
                _ => true,
            };
            let style = if is_odd { Style::MIXED[below(own, Style::MIXED.len())] } else { shared };
            column.draw(style, first, records, self.size);
        }
        let find = self.finds.get(below(random << 24, self.finds.len()));
        if let Some(find) = find.filter(|find| find.finishes && random & 0x1C == 0) {
            for column in find.pinned.iter().map(|&position| &self.columns[position]) {
                let bits = column.get(&find.record);
                column.fill(first, records, self.size, |_, _| bits);
            }
        }
    }
}

fn columns(shape: &Shape, scope: &Declarations, settings: &Settings) -> Result<Vec<Column>, VerifyError> {
    let parts =
        containers::parts(&shape.inputs, settings.ranges.iter().any(|(name, _)| name.ends_with(".length")));
    let part = |leaf: &Leaf| parts.get(&leaf.offset).copied();
    let leaves = shape.inputs.variables.iter().flat_map(|variable| {
        let generated = variable.leaves.len() - usize::from(is_text(variable));
        variable.leaves[..generated]
            .iter()
            .filter(|leaf| !is_pointer(leaf) && part(leaf) != Some(Part::Spare))
            .map(|leaf| (leaf, is_text(variable) || part(leaf) == Some(Part::Character)))
    });
    let (mut columns, mut used) = (Vec::<Column>::new(), vec![false; settings.ranges.len()]);
    for (label, (leaf, is_text)) in (1..).zip(leaves) {
        let number = Number::of(leaf);
        let is_finite = settings.finite && matches!(number, Number::Float(_));
        let mut domain = if is_finite { Domain::finite(number) } else { Domain::of(leaf) };
        let longest = if let Some(Part::Length(longest)) = part(leaf) { Some(longest) } else { None };
        if let Some(longest) = longest {
            domain = Domain::parse(&format!("0..{longest}"), leaf, scope).expect("it is a range of sizes");
        }
        for ((name, text), used) in settings.ranges.iter().zip(&mut used) {
            if names(name, &leaf.path) && (longest.is_none() || name.ends_with(".length")) {
                let bad = |why| VerifyError::Range { name: leaf.path.clone(), why };
                (domain, *used) = (Domain::parse(text, leaf, scope).map_err(bad)?, true);
            }
        }
        let kin = columns.iter().rev().take(16).filter(|other| other.number == number);
        columns.push(Column {
            leaf: leaf.clone(),
            number,
            is_text,
            edges: domain.edges(number),
            domain,
            random: Stream::new(settings.seed).split(label),
            kin: kin.map(|other| other.leaf.clone()).collect(),
        });
    }
    match used.iter().position(|used| !used) {
        Some(unused) => {
            let why =
                format!("no input has that name; there are {}", listed(columns.iter().map(|it| &it.leaf)));
            Err(VerifyError::Range { name: settings.ranges[unused].0.clone(), why })
        }
        None => Ok(columns),
    }
}

/// The names of the first few.
pub(super) fn listed<'a>(leaves: impl Iterator<Item = &'a Leaf>) -> String {
    let known: Vec<_> = leaves.take(12).map(|leaf| leaf.path.as_str()).collect();
    if known.is_empty() { "none".into() } else { known.join(", ") }
}

/// Whether `name` is `path`, or a structure or array that holds it.
pub(super) fn names(name: &str, path: &str) -> bool {
    let name = name.trim().trim_start_matches('*').replace("->", ".");
    path.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
