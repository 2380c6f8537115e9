//! Calls that stay calls in Rust: of the function itself, and of its routines.

use abi::{Prototype, Return};
use ir::{Location, Mode, Slot, Type};

use super::{Point, Round, Space, State};
use crate::Refusal;
use crate::flow::{Callee, Effect};
use crate::graph::Source;
use crate::interface::{Form, Number, Shape, number_of};
use crate::routines::{LEFTOVER, Routines};

impl Round<'_> {
    /// The routine at a place, if a call from this state can be one of that.
    pub(super) fn routine_for(&mut self, state: &State, at: Location) -> Option<usize> {
        (at.mode == self.job.start.at.mode && self.guest.import(at.address).is_none()).then_some(())?;
        let number = Routines::find(self.routines, self.job, self.guest, at.address)?;
        let routine = self.routines.list[number].clone();
        let arguments =
            self.passed(state, at.mode, &routine.job.prototype, &routine.job.prototype.plan_for(&[])).ok()?;
        let is_plain = |it: &ir::Value| !self.graph.is_garbage(*it) && self.graph.split_base(*it).is_none();
        let is_fit = arguments.iter().all(is_plain)
            && (routine.is_recursive() || arguments.iter().any(|&it| self.graph.bits(it).is_none()))
            && !routine.findings.reads.iter().any(|it| self.is_changed(state, it));
        is_fit.then_some(number)
    }

    pub(super) fn call_routine(
        &mut self,
        block: usize,
        point: &Point,
        mut state: State,
        number: usize,
    ) -> Result<(), Refusal> {
        let routine = self.routines.list[number].clone();
        let plan = routine.job.prototype.plan_for(&[]);
        let arguments = self.passed(&state, point.at.mode, &routine.job.prototype, &plan)?;
        for &slot in &routine.findings.changed {
            let leftover = self.graph.unknown_pieces(self.job.start.slots[slot].bytes(), LEFTOVER);
            state.set(Slot(slot as _), 0, &leftover);
        }
        self.findings.reads.extend_from_slice(&routine.findings.reads);
        self.findings.dropped.extend(routine.findings.dropped.iter().cloned());
        let own = routine.interface.result.as_ref().expect("a routine has a result").number_type();
        let result = Some(self.graph.fresh(own.ty, Source::Result(own)));
        self.blocks[block].effects.push(Effect::Call { result, callee: Callee::Routine(number), arguments });
        self.answer(block, point, state, &plan, result)
    }

    /// Notes the registers that a routine returns with other contents than it was given.
    pub(super) fn note_changed(&mut self, state: &State, mode: Mode) -> Result<(), Refusal> {
        let (start, plan, first) = (&self.job.start, self.job.prototype.plan_for(&[]), self.first.clone());
        let expected = if matches!(plan.result, Return::X87(_)) {
            self.guest.x87_pushed(start.at.mode)
        } else {
            start.at.mode
        };
        let [before, after] = [&first, state].map(|it| self.slot(it, start.sp));
        let popped = self.graph.bits(after).zip(self.graph.bits(before)).map(|it| it.0.wrapping_sub(it.1));
        if mode != expected || popped != Some((plan.target.return_address_size() + plan.callee_pops) as u128)
        {
            return self.refuse("it does not keep to its convention");
        }
        for (number, ty) in start.slots.iter().enumerate().filter(|it| it.0 != start.sp.index()) {
            let [before, after] = [&first, state].map(|it| self.get(it, Slot(number as _), 0..ty.bytes()));
            let is_back = start.link.is_some_and(|it| it.index() == number);
            if !is_back && !self.is_same(&before, &after) {
                self.findings.changed.insert(number);
            }
        }
        Ok(())
    }

    /// What the inner call may change must be in arrays, whose reads and writes keep their order.
    pub(super) fn call_itself(&mut self, block: usize, point: &Point, state: State) -> Result<(), Refusal> {
        let (prototype, interface): (&Prototype, _) = (&self.job.prototype, self.interface);
        let (result, plan) = (interface.result.as_ref(), prototype.plan_for(&[]));
        if self.guest.x87_env(point.at.mode) != self.guest.x87_env(self.job.start.at.mode) {
            return self.refuse("it calls itself in another float mode");
        }
        // A result in st(0) would lose its further bits in the function's own type.
        let is_cut = matches!(plan.result, Return::X87(_)) && !self.job.is_routine;
        if is_cut {
            return self.refuse(crate::routines::UNROUNDED);
        } else if result.is_some() && number_of(&prototype.signature.result).is_none() {
            return self.refuse("it calls itself, and its result is no number");
        }
        self.changes(&state)?;
        for (at, place) in self.findings.globals.clone() {
            self.add_array(
                Space::Memory,
                at..at + place.number.ty.bytes() as i64,
                Shape::number(place.number),
                false,
            );
        }
        let mut arguments = self.passed(&state, point.at.mode, prototype, &plan)?;
        for (parameter, argument) in arguments.iter_mut().enumerate() {
            if matches!(interface.regions[parameter].shape.form, Form::Pointer(..)) {
                *argument = self.position(parameter, *argument)?;
            }
        }
        let own = result.map(|it| match it.number_type() {
            number if number.ty == Type::F80 => number,
            _ => number_of(&prototype.signature.result).unwrap_or(Number::unsigned(self.word)),
        });
        let result = own.map(|it| self.graph.fresh(it.ty, Source::Result(it)));
        self.blocks[block].effects.push(Effect::Call { result, callee: Callee::Itself, arguments });
        self.answer(block, point, state, &plan, result)
    }

    /// The element of a parameter's own slice at which an inner call's begins.
    fn position(&mut self, parameter: usize, pointer: ir::Value) -> Result<ir::Value, Refusal> {
        let own = self.interface.pointee(parameter, 0).filter(|&it| self.interface.is_plain_pointee(it));
        let found = self.graph.split_base(pointer).filter(|it| Some(it.0) == own);
        let Some((region, offset)) = found else {
            return self.refuse("it calls itself with a pointer to something else than it was given");
        };
        let (shape, stride) = (&self.interface.regions[region].shape, self.graph.stride(&offset));
        if !stride.step.is_multiple_of(shape.size as u64) || stride.rest % shape.size as i64 != 0 {
            return self.refuse("it calls itself with a pointer into the middle of an element");
        }
        match self.findings.arrays.iter_mut().find(|it| it.space == Space::Region(region) && it.is_slice()) {
            Some(slice) if !offset.terms.is_empty() || offset.constant != 0 => {
                (slice.least, slice.most) = (None, None)
            }
            Some(_) => {}
            None => self.add_array(Space::Region(region), 0..i64::MAX, shape.clone(), false),
        }
        Ok(self.graph.divide(&offset, shape.size as i64))
    }
}
