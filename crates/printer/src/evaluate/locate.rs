//! Finding the object that an address lies in.

use std::ops::Range;
use std::rc::Rc;

use ir::{BinaryOp, Cond, Op, Type, UnaryOp, Value};

use super::{Array, Round, Space, State};
use crate::Refusal;
use crate::flow::Effect;
use crate::graph::{Facts, Interval, Linear, Source, Stride, Table, gcd, overlap};
use crate::interface::{Form, Number, Shape};

/// The most bytes in a table or a local array.
const ARRAY_LIMIT: i128 = 1 << 20;
/// The most places in a structure that one access may choose from.
const CHOICE_LIMIT: usize = 256;
/// The step of a loop that probes a large frame.
const PAGE: u64 = 4096;
/// Globals that are no further apart than this are taken for one array's.
const NEAR: u64 = 256;
/// Below this, a number is no address.
const FIRST_ADDRESS: i128 = 1 << 16;

/// Where an address leads.
pub enum Target {
    Fixed(Space, i64),
    /// An array, by its number, and the offset in it.
    Array(usize, Linear),
    /// Constants, and the offset from the first.
    Table(Table, Linear),
    /// The one of these addresses whose condition holds.
    Among(Vec<(Value, Value)>),
    /// Another round will tell.
    Pending,
}

impl Round<'_> {
    pub(super) fn locate(
        &mut self,
        block: usize,
        state: &State,
        address: Value,
        ty: Type,
        is_store: bool,
    ) -> Result<Target, Refusal> {
        let address = self.graph.resize(self.word, address);
        if let Some(choices) = self.either(address) {
            return Ok(Target::Among(choices));
        }
        let (region, mut sum) = self
            .graph
            .split_base(address)
            .map_or((None, self.graph.linear(address)), |it| (Some(it.0), it.1));
        // Either such an address never changes, or the end of the round will find its step.
        if let Stride { step: 0, rest } = self.graph.stride(&sum) {
            sum = Linear { ty: sum.ty, terms: Vec::new(), constant: 0 }.plus(rest);
        }
        let target = match region {
            Some(region) => self.locate_in(block, state, region, sum, ty),
            None => {
                // An index may be so far from zero that only the instruction's own offset leads to the table.
                let displacement = if let Op::Binary(BinaryOp::Add, _, it) = self.graph.op(address) {
                    self.graph.bits(it)
                } else {
                    None
                };
                self.locate_absolute(state, sum, displacement, ty, is_store)
            }
        };
        if target.is_err() && self.keep_apart(address) { Ok(Target::Pending) } else { target }
    }

    /// The two addresses that a condition chooses between, if it chooses between objects.
    fn either(&mut self, address: Value) -> Option<Vec<(Value, Value)>> {
        let mut sum = self.graph.linear(address);
        let (at, condition, a, b) = sum.terms.iter().enumerate().find_map(|(at, term)| {
            let value =
                if let Op::Unary(UnaryOp::ZeroExtend, it) = self.graph.op(term.0) { it } else { term.0 };
            let Op::Select(condition, a, b) = self.graph.op(value) else { return None };
            (term.1 == 1).then_some((at, condition, a, b))
        })?;
        (self.is_pointer(a) && self.is_pointer(b)).then(|| {
            let choices = [(condition, a), (self.graph.not(condition), b)].map(|(holds, it)| {
                sum.terms[at].0 = self.graph.resize(sum.ty, it);
                (holds, self.graph.sum(&sum))
            });
            choices.into()
        })
    }

    fn is_pointer(&mut self, value: Value) -> bool {
        let sample = self.sample(&self.graph.linear(value)) as u64 & self.word.mask() as u64;
        let is_choice =
            matches!(self.graph.op(value), Op::Select(_, a, b) if self.is_pointer(a) && self.is_pointer(b));
        is_choice
            || self.graph.split_base(value).is_some()
            || i128::from(sample) >= FIRST_ADDRESS && self.guest.read(sample, &mut [0])
    }

    /// The value of a sum in the first turn of each loop, with an unknown index taken as zero.
    fn sample(&self, sum: &Linear) -> i64 {
        sum.terms.iter().fold(sum.constant, |total, &(value, factor)| {
            let inner = match self.graph.op(value) {
                Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, inner) => Some(inner),
                _ => self.origins.get(&value).map(|it| it.2),
            };
            let own = inner.map(|it| self.sample(&self.graph.linear(it))).unwrap_or_else(|| {
                let range = self.graph.range(value, &Facts::default());
                let is_address = range.low.abs() >= FIRST_ADDRESS && range.width() < ARRAY_LIMIT;
                let is_offset = self.graph.entries.contains_key(&value) && sum.terms.len() == 1;
                if is_address || is_offset { range.low as i64 } else { 0 }
            });
            total.wrapping_add(own.wrapping_mul(factor))
        })
    }

    /// The values that a sum can have, if they are few.
    fn span(&self, state: &State, sum: &Linear) -> Option<Interval> {
        let mut facts = self.likely.clone();
        facts.extend(
            state.facts.iter().map(|(&value, &it)| {
                (value, self.likely.get(&value).map_or(it, |likely| it.narrower(*likely)))
            }),
        );
        let constant = Interval::new(sum.constant.into(), sum.constant.into());
        let range = sum.terms.iter().try_fold(constant, |total, term| {
            let own = self.graph.range(term.0, &facts).times(term.1)?;
            Some(Interval::new(total.low + own.low, total.high + own.high))
        });
        range.filter(|it| it.width() < ARRAY_LIMIT)
    }

    fn array_at(&self, space: Space, at: i64) -> Option<usize> {
        self.findings
            .arrays
            .iter()
            .position(|it| it.space == space && (it.is_slice() || it.bytes.contains(&at)))
    }

    /// Adds an array, which takes in those that it overlaps.
    pub(super) fn add_array(
        &mut self,
        space: Space,
        mut bytes: Range<i64>,
        mut element: Rc<Shape>,
        mut is_guessed: bool,
    ) {
        // Its number may be in use in this round, so an array that is taken in stays, without any bytes.
        while let Some(old) =
            self.findings.arrays.iter_mut().find(|it| it.space == space && overlap(&it.bytes, &bytes))
        {
            if space == Space::Memory {
                element = common(&old.element, &element, old.bytes.start.abs_diff(bytes.start));
            }
            bytes = bytes.start.min(old.bytes.start)..bytes.end.max(old.bytes.end);
            is_guessed |= std::mem::take(&mut old.is_guessed);
            old.bytes = i64::MIN..i64::MIN;
        }
        if space == Space::Memory {
            // A global that it takes in must be whole.
            for (at, place) in self.findings.globals.clone() {
                let own = at..at + place.number.ty.bytes() as i64;
                if overlap(&own, &bytes) {
                    self.findings.globals.remove(&at);
                    element = common(&element, &element, bytes.start.abs_diff(own.start.min(bytes.start)));
                    bytes = bytes.start.min(own.start)..bytes.end.max(own.end);
                }
            }
            element = common(&element, &element, bytes.end.abs_diff(bytes.start));
        }

        self.findings.arrays.push(Array {
            space,
            bytes,
            element,
            is_written: false,
            is_guessed,
            least: Some(0),
            most: None,
        });
        self.is_outdated = true;
    }

    fn locate_in(
        &mut self,
        block: usize,
        state: &State,
        region: usize,
        offset: Linear,
        ty: Type,
    ) -> Result<Target, Refusal> {
        let (space, step, sample) =
            (Space::Region(region), self.graph.stride(&offset).step, self.sample(&offset));
        let (interface, is_fixed) = (self.interface, offset.terms.is_empty());
        let own = interface.regions.get(region);
        let shape = own.map(|it| &it.shape).or(interface.result.as_ref()).expect("a region has a shape");
        let (name, is_pointee) =
            (own.map_or("the result", |it| &it.name), own.is_some_and(|it| it.pointer.is_some()));
        let array = self.array_at(space, sample).map(|it| (it, &self.findings.arrays[it]));
        let (mut start, mut outer) = (0, None);
        if let Some((number, array)) = array.filter(|it| !is_fixed || it.1.is_slice()) {
            let (size, most) = (array.element.size, array.most);
            (start, outer) = (array.bytes.start, Some(size));
            let end =
                self.span(state, &offset).filter(|it| it.low >= 0).map(|it| it.high as usize + ty.bytes());
            self.findings.arrays[number].most =
                most.zip(end).map(|(most, end)| most.max(end.div_ceil(size) as i64));
            if step.is_multiple_of(size as u64) {
                return Ok(Target::Array(number, offset.plus(-start)));
            }
        } else if is_fixed && sample >= 0 && sample as usize + ty.bytes() <= shape.size {
            return Ok(Target::Fixed(space, sample));
        } else if is_pointee {
            let steps_over = |size: usize| {
                step.is_multiple_of(size as u64) || offset.terms.iter().any(|it| it.1 % size as i64 == 0)
            };
            let is_slice = match shape.form {
                Form::Number(..) => !is_fixed || sample >= 0,
                Form::Array(..) => false,
                _ => !is_fixed && steps_over(shape.size),
            };
            let field = shape.around(sample as usize).find_map(|it| {
                let element = it.shape.innermost().filter(|it| !is_fixed && steps_over(it.size))?;
                Some((it.offset as i64..(it.offset + it.shape.size) as i64, element.clone()))
            });
            if let Some((bytes, element)) = is_slice.then(|| (0..i64::MAX, shape.clone())).or(field) {
                if matches!(element.form, Form::Pointer(..)) {
                    return self.refuse(format!(
                        "it follows one of the pointers in `{name}`, and which is not known until it runs"
                    ));
                }
                self.add_array(space, bytes, element, false);
                return Ok(Target::Pending);
            }
        }
        if is_fixed {
            let size = shape.size;
            return self.refuse(format!("it reaches offset {sample} of `{name}`, which has {size} bytes; declare the rest, or give --length"));
        }
        let (base, offset) = (self.base(region), offset.plus(-start));
        let base = self.graph.with(BinaryOp::Add, base, start as u128);
        let among =
            self.among(block, state, base, &offset, (outer.unwrap_or(shape.size), outer.is_some()), ty);
        among.map_or_else(
            || {
                self.refuse(format!(
                    "it indexes `{name}` in steps of {step} bytes, which fit no array in its type"
                ))
            },
            Ok,
        )
    }

    /// The places that an offset can have in an object of a size, or in each of several.
    fn among(
        &mut self,
        block: usize,
        state: &State,
        mut base: Value,
        offset: &Linear,
        (size, repeats): (usize, bool),
        ty: Type,
    ) -> Option<Target> {
        let Stride { step, rest } = self.graph.stride(offset);
        let (step, mut within) =
            (if repeats { gcd(step, size as u64) } else { step }, self.graph.sum(offset));
        let range = self.span(state, offset).filter(|_| !repeats).unwrap_or(Interval::new(0, size as i128));
        let last = size.checked_sub(ty.bytes())?;
        let places = (rest.rem_euclid(step as i64) as usize..=last).step_by(step as usize);
        let places: Vec<_> = places.filter(|&it| (range.low..=range.high).contains(&(it as i128))).collect();
        (1..=CHOICE_LIMIT).contains(&places.len()).then_some(())?;
        if repeats {
            let index = self.graph.with(BinaryOp::DivUnsigned, within, size as u128);
            let whole = self.graph.with(BinaryOp::Mul, index, size as u128);
            base = self.graph.binary(BinaryOp::Add, base, whole);
            within = self.graph.with(BinaryOp::RemUnsigned, within, size as u128);
        }
        let last = self.graph.constant(self.word, last as u128);
        let strays = self.graph.compare(Cond::Below, last, within);
        if self.graph.decide(strays, &state.facts) != Some(false) {
            self.blocks[block]
                .effects
                .push(Effect::Check(strays, "the original reaches beyond a structure".into()));
        }
        let each = places.into_iter().map(|at| {
            let place = self.graph.constant(self.word, at as u128);
            (self.graph.compare(Cond::Eq, within, place), self.graph.binary(BinaryOp::Add, base, place))
        });
        Some(Target::Among(each.collect()))
    }

    fn locate_absolute(
        &mut self,
        state: &State,
        sum: Linear,
        displacement: Option<u128>,
        ty: Type,
        is_store: bool,
    ) -> Result<Target, Refusal> {
        let mask = self.word.mask() as i64;
        let (sample, stride, len) = (self.sample(&sum) & mask, self.graph.stride(&sum), ty.bytes() as i64);
        if sum.terms.is_empty() {
            return match sample >= 0 && self.guest.read(sample as u64, &mut [0]) {
                true => Ok(Target::Fixed(Space::Memory, sample)),
                false => self.refuse(format!("it reaches {sample:#x}, where there is no memory")),
            };
        }

        let range = self
            .span(state, &sum)
            .map(|it| it.within(self.word, false))
            .filter(|it| it.width() < ARRAY_LIMIT && it.high < 1 << 62);
        let is_there = sample >= 0 && self.guest.read(sample as u64, &mut [0]);
        let sample = displacement.filter(|_| !is_there).map_or(sample, |it| it as i64);
        let (step, rest) = (stride.step as i64, stride.rest & mask);
        let up = |at: i64| at + rest.wrapping_sub(at).rem_euclid(step);
        let range = range
            .map(|it| up(it.low as i64)..up(it.high as i64 + 1) - step + len)
            .filter(|it| !it.is_empty())
            .filter(|it| self.can_hold(state, it));
        let start = range.as_ref().map_or(sample, |it| it.start);
        if sum.terms.iter().any(|it| self.is_choice(it.0))
            || start < 0
            || !self.guest.read(start as u64, &mut [0])
        {
            let sources = sum.terms.iter().filter_map(|it| self.graph.source(it.0));
            let cause = sources
                .filter_map(
                    |it| if let Source::Unknown(cause) = it { Some(cause.reason.clone()) } else { None },
                )
                .next();
            return self.refuse(cause.unwrap_or(
                "it follows a pointer that leads to no parameter, local or global that is known".into(),
            ));
        }
        let size = gcd(gcd(len as u64, stride.step), 8) as usize;
        let unit =
            if ty.is_float() && ty.bytes() == size { ty } else { Type::integer(size).expect("it divides 8") };
        let unit = Shape::number(Number::unsigned(unit));
        let known = self.array_at(Space::Memory, start).or(self.array_at(Space::Memory, sample));
        let is_enough = |array: &Array| match &range {
            Some(range) => array.bytes.start <= range.start && range.end <= array.bytes.end,
            None => array.is_guessed,
        };
        if let Some(number) = known.filter(|&it| is_enough(&self.findings.arrays[it])) {
            let array = &mut self.findings.arrays[number];
            if array.element.size > unit.size {
                (array.element, self.is_outdated) = (unit, true);
            }
            return Ok(Target::Array(number, sum.plus(-array.bytes.start)));
        } else if range.is_none() && self.parting.is_some() {
            return Ok(Target::Pending);
        } else if range.is_none() && (self.is_outdated || self.findings.is_settling) {
            self.is_outdated = true;
            return Ok(Target::Pending);
        }
        let is_probe = range.is_none() && self.is_stack(sample) && stride.step.is_multiple_of(PAGE);
        if is_probe && self.keep_apart(sum.terms[0].0) {
            return Ok(Target::Pending);
        }
        let is_guessed = range.is_none();
        let mut bytes = range.unwrap_or_else(|| self.guess_extent(state, sample, len));
        bytes.start = up(bytes.start);
        let count = (bytes.end - len - bytes.start).max(0) / step + 1;
        if is_store || self.is_stack(bytes.start) || self.is_changed(state, &bytes) {
            let whole = (bytes.end - bytes.start).max(len) / size as i64 * size as i64;
            self.add_array(Space::Memory, bytes.start..bytes.start + whole, unit, is_guessed);
            return Ok(Target::Pending);
        }
        Ok(Target::Table(
            Table { start: bytes.start as u64, stride: stride.step, count: count as u64, is_guessed },
            sum.plus(-bytes.start),
        ))
    }

    /// Whether a value is one object's address on one path, and another's on another.
    fn is_choice(&mut self, value: Value) -> bool {
        let Some(&(_, false, first)) = self.origins.get(&value) else { return false };
        let place =
            |it: Value| (self.graph.split_base(it).map(|it| it.0), self.sample(&self.graph.linear(it)));
        let (region, at) = place(first);
        let is_far = |&it: &Value| match place(it) {
            (own, _) if own != region => true,
            (_, own) if self.is_stack(at) => {
                own != at
                    && self
                        .array_at(Space::Memory, at)
                        .is_none_or(|it| Some(it) != self.array_at(Space::Memory, own))
            }
            (_, own) => own.abs_diff(at) > NEAR,
        };
        self.incoming[&value].iter().any(is_far) && self.is_pointer(first)
    }

    /// Whether some bytes can all be one array. On the stack, that ends below the next return address.
    fn can_hold(&mut self, state: &State, bytes: &Range<i64>) -> bool {
        let is_inside = !self.is_stack(bytes.start) || bytes.end <= self.frame_end(state, bytes.start);
        is_inside && self.guest.read(bytes.start as u64, &mut vec![0; (bytes.end - bytes.start) as usize])
    }

    /// Where the first word above an address on the stack is that can be in no array of numbers.
    fn frame_end(&mut self, state: &State, from: i64) -> i64 {
        let top = self.job.start.stack.end as i64;
        let mut cells = Vec::from_iter(state.within(Space::Memory, &(from..top))).into_iter();
        let is_back =
            |it: u128| it as u64 == self.job.start.return_address || self.backs.contains(&(it as u64));
        cells
            .find(|it| it.0 > from && self.graph.bits(it.1.value).is_some_and(is_back))
            .map_or(top, |it| it.0)
    }

    /// Whether some globals may differ from what start-up has left.
    pub(super) fn is_changed(&self, state: &State, bytes: &Range<i64>) -> bool {
        let mut globals = self.findings.globals.range(bytes.start - 8..bytes.end);
        state.within(Space::Memory, bytes).next().is_some()
            || globals.any(|(&at, it)| at + it.number.ty.bytes() as i64 > bytes.start)
            || self.findings.arrays.iter().any(|it| it.space == Space::Memory && overlap(&it.bytes, bytes))
            || self.job.bound.iter().any(|it| overlap(&(it.start as i64..it.end as i64), bytes))
    }

    /// The bytes of an array whose index has no known range. A wrong guess makes the port panic, never differ.
    fn guess_extent(&mut self, state: &State, first: i64, len: i64) -> Range<i64> {
        if !self.is_stack(first) {
            let (most, (variable, section)) =
                (self.job.guessed_bytes as i64, self.guest.extents(first as u64));
            // A wider guess looks back too, and across the end of a variable.
            let back = if most > 4096 { most / 16 } else { 0 };
            let bytes = match variable.filter(|_| back == 0) {
                Some(it) => it.start as i64..it.end as i64,
                None => (first - back).max(section.start as i64)..(first + most).min(section.end as i64),
            };
            return bytes.start..bytes.end.max(first + len);
        }
        let (top, mut end) = (self.job.start.stack.end as i64, first);
        for (at, piece) in Vec::from_iter(state.within(Space::Memory, &(first..top))) {
            // A wider guess takes in the locals above it.
            let is_other = self.job.guessed_bytes <= 4096
                && (at > end || at > first && self.graph.is_garbage(piece.value));
            if is_other || self.is_pointer(piece.value) {
                return first..at.max(first + len);
            }
            end = at + piece.len as i64;
        }
        // Nothing is saved above it, so it may reach to where the frame began.
        let frame =
            self.job.start.fixed.iter().find(|it| it.0 == self.job.start.sp).map_or(0, |it| it.1 as i64);
        first..end.max(first + len).max(frame)
    }
}

/// A number whose size divides those of two others, and a distance.
fn common(a: &Rc<Shape>, b: &Rc<Shape>, distance: u64) -> Rc<Shape> {
    let size = gcd(gcd(a.size as u64, b.size as u64), distance) as usize;
    let made = || Shape::number(Number::unsigned(Type::integer(size).expect("it divides 8")));
    [a, b].into_iter().find(|it| it.size == size).map_or_else(made, Rc::clone)
}
