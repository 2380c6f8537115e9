//! Where conventions matter: the function's own arguments and result, and calls that are not put in line.

use std::rc::Rc;

use abi::{Extension, Passing, Place as Home, Plan, Prototype, Register, Return};
use exact::Env;
use ir::{BinaryOp, FloatKind, FloatOp, Intrinsic, Mode, Op, Outcomes, Transfer, Type, UnaryOp, Value};

use super::{Point, Round, Space, State};
use crate::flow::{Callee, Effect, End};
use crate::graph::{Pieces, Source};
use crate::interface::{Form, Place, number_of};
use crate::{Answer, Import, Refusal};

/// `fmodf` and `fmod`, which never round.
static REMAINDERS: [Intrinsic; 2] = [
    Intrinsic {
        name: "remainder",
        run: |[a, b, ..]| (f32::from_bits(a as u32) % f32::from_bits(b as u32)).to_bits().into(),
    },
    Intrinsic {
        name: "remainder",
        run: |[a, b, ..]| (f64::from_bits(a as u64) % f64::from_bits(b as u64)).to_bits().into(),
    },
];

impl Round<'_> {
    /// The state in which the function begins.
    pub(super) fn arguments(&mut self) -> Result<State, Refusal> {
        let (job, start, mut state) = (self.job, &self.job.start, State::default());
        self.graph.set_address(start.at.address);
        for &(slot, bits) in &start.fixed {
            state.set(
                slot,
                0,
                &self.graph.constant_pieces(&bits.to_le_bytes()[..start.slots[slot.index()].bytes()]),
            );
        }
        let back = self.graph.constant_pieces(&start.return_address.to_le_bytes()[..self.word.bytes()]);
        self.put(&mut state, Home::Stack(0), 0, &back, start.link)?;
        let plan = job.prototype.plan_for(&[]);
        for (region, passing) in plan.arguments.iter().enumerate() {
            let mut value =
                self.initial(Space::Region(region), 0..self.interface.regions[region].shape.size as i64);
            if let Some(method) =
                job.prototype.method.as_ref().filter(|it| region == 0 && it.this_offset != 0)
            {
                let this = self.graph.join(self.word, &value);
                let this = self.graph.with(BinaryOp::Add, this, method.this_offset as u128);
                value = self.graph.pieces(this);
            }
            match passing {
                Passing::Direct(pieces) => self.scatter(&mut state, pieces, &value)?,
                Passing::Reference(home) => self.put_address(&mut state, *home, region)?,
            }
        }
        if let Return::Memory(home) = plan.result {
            self.put_address(&mut state, home, self.interface.regions.len())?;
        }
        for (name, _) in &job.lengths {
            let Some(region) = self.interface.labelled(name) else {
                return Err(Refusal::of_types(format!(
                    "--length names {name:?}, which is no pointer among the arguments"
                )));
            };
            if !self.findings.arrays.iter().any(|it| it.space == Space::Region(region)) {
                self.add_array(
                    Space::Region(region),
                    0..i64::MAX,
                    self.interface.regions[region].shape.clone(),
                    false,
                );
            }
        }
        self.first = state.clone();
        Ok(state)
    }

    fn put_address(&mut self, state: &mut State, home: Home, region: usize) -> Result<(), Refusal> {
        let base = self.base(region);
        let base = self.graph.pieces(base);
        self.put(state, home, 0, &base, None)
    }

    fn stack(&mut self, state: &State, offset: usize) -> Result<i64, Refusal> {
        let sp = self.slot(state, self.job.start.sp);
        self.graph.bits(sp).map_or_else(
            || self.refuse("the stack pointer is not known here"),
            |it| Ok(it as i64 + offset as i64),
        )
    }

    /// Writes to a home, or to a slot in its stead.
    fn put(
        &mut self,
        state: &mut State,
        home: Home,
        shift: usize,
        value: &Pieces,
        instead: Option<ir::Slot>,
    ) -> Result<(), Refusal> {
        match (home, instead) {
            (_, Some(slot)) => state.set(slot, 0, value),
            (Home::Stack(offset), _) => state.write(Space::Memory, self.stack(state, offset)?, value),
            (Home::Register(Register::X87(_) | Register::Flag(_)), _) => {
                return Err(Refusal::of_types("it takes an argument in a flag or on the x87 stack"));
            }
            (Home::Register(register), _) => {
                state.set(self.guest.slot(register, self.job.start.at.mode), shift, value)
            }
        }
        Ok(())
    }

    fn scatter(&mut self, state: &mut State, pieces: &[abi::Piece], value: &Pieces) -> Result<(), Refusal> {
        for piece in pieces {
            let mut part = value.slice(piece.bytes.clone());
            if let Some(ty) =
                Type::integer(part.len()).filter(|it| piece.extension != Extension::None && it.bytes() < 4)
            {
                let extend = if piece.extension == Extension::Sign {
                    UnaryOp::SignExtend
                } else {
                    UnaryOp::ZeroExtend
                };
                let narrow = self.graph.join(ty, &part);
                let wide = self.graph.unary(Type::I32, extend, narrow);
                part = self.graph.pieces(wide);
            }
            self.put(state, piece.place, piece.shift, &part, None)?;
        }
        Ok(())
    }

    fn gather(
        &mut self,
        state: &State,
        mode: Mode,
        pieces: &[abi::Piece],
        size: usize,
    ) -> Result<Pieces, Refusal> {
        let mut value = self.graph.garbage_pieces(size);
        for piece in pieces {
            let len = piece.bytes.len();
            let part = match piece.place {
                Home::Stack(offset) => {
                    let at = self.stack(state, offset)?;
                    self.read(state, Space::Memory, at, len)
                }
                Home::Register(register @ Register::X87(_)) => {
                    let (wide, to) = (
                        self.slot(state, self.guest.slot(register, mode)),
                        if len == 4 { Type::F32 } else { Type::F64 },
                    );
                    let op = FloatOp {
                        kind: FloatKind::Convert,
                        from: Type::F80,
                        to,
                        env: self.guest.x87_env(mode).masked(),
                    };
                    let stored = self.float(op, [wide; 3]);
                    self.graph.pieces(stored)
                }
                Home::Register(register) => {
                    self.get(state, self.guest.slot(register, mode), piece.shift..piece.shift + len)
                }
            };
            value = value.replaced(piece.bytes.start, &part);
        }
        Ok(value)
    }

    /// Ends a block with the function's return.
    pub(super) fn finish(&mut self, block: usize, state: &State, mode: Mode) -> Result<(), Refusal> {
        let (interface, mut result) = (self.interface, Vec::new());
        if self.job.is_routine {
            self.note_changed(state, mode)?;
        }
        if interface.result.as_ref().is_some_and(|it| it.number_type().ty == Type::F80) {
            result.push(self.slot(state, self.guest.slot(Register::X87(0), mode)));
        } else if let Some(shape) = &interface.result {
            let bytes = match self.job.prototype.plan_for(&[]).result {
                Return::Direct(pieces) => self.gather(state, mode, &pieces, shape.size)?,
                Return::X87(_) => self.gather(
                    state,
                    mode,
                    &[abi::Piece::at(0..shape.size, Home::Register(Register::X87(0)))],
                    shape.size,
                )?,
                _ => self.read(state, Space::Region(interface.regions.len()), 0, shape.size),
            };
            for member in shape.scalars() {
                let part = bytes.slice(member.offset..member.offset + member.shape.size);
                if let Form::Number(ty, number) = member.shape.form {
                    let value = self.graph.join(ty, &part);
                    result.push(self.convert(value, number));
                    continue;
                }
                let pointer = self.graph.join(self.word, &part);
                match self.returned_index(pointer).filter(|_| member.path.is_empty()) {
                    Some(index) if self.findings.returns_index => result.push(index),
                    Some(_) => {}
                    None => {
                        self.keep_apart(pointer);
                        return self.refuse(
                            "it returns a pointer, and not always null or an element of the same parameter",
                        );
                    }
                }
            }
        }
        self.blocks[block].end = End::Return(result, self.changes(state)?);
        Ok(())
    }

    /// The position of the element that a result points to, or all ones for null.
    fn returned_index(&mut self, pointer: Value) -> Option<Value> {
        let index = match self.graph.op(pointer) {
            Op::Const(0) => self.graph.constant(self.word, u128::MAX),
            Op::Select(condition, a, b) => {
                let (a, b) = (self.returned_index(a)?, self.returned_index(b)?);
                self.graph.select(condition, a, b)
            }
            _ => {
                let (region, offset) = self.graph.split_base(pointer)?;
                let (own, stride) = (self.interface.regions.get(region)?, self.graph.stride(&offset));
                let (parameter, _, path) = own.pointer.as_ref()?;
                let size = own.shape.size as i64;
                let is_whole = stride.step.is_multiple_of(size as u64) && stride.rest % size == 0;
                (*parameter < self.interface.parameters
                    && path.is_empty()
                    && is_whole
                    && *self.findings.returned.get_or_insert(*parameter) == *parameter)
                    .then_some(())?;
                self.graph.divide(&offset, size)
            }
        };
        if self.graph.bits(index) != Some(0) {
            self.is_outdated |= !std::mem::replace(&mut self.findings.returns_index, true);
        }
        Some(index)
    }

    /// The places outside the function that it has written, with their values.
    pub(super) fn changes(&mut self, state: &State) -> Result<Vec<(Rc<Place>, Value)>, Refusal> {
        let (interface, mut changes) = (self.interface, Vec::new());
        for (&(space, at), &piece) in state.cells.iter().filter(|it| it.0.0 == Space::Memory) {
            let (end, pieces) = (at + piece.len as i64, Pieces(vec![piece]));
            let old = self.initial(space, at..end);
            if !self.is_stack(at)
                && self.graph.constant_of(&pieces).is_none_or(|it| self.graph.constant_of(&old) != Some(it))
            {
                let mut next = at;
                while next < end {
                    next = self.add_global(next, (end - next) as usize, Some(self.graph.ty(piece.value)));
                }
            }
        }
        for (at, place) in self.findings.globals.clone() {
            let pieces = self.read(state, Space::Memory, at, place.number.ty.bytes());
            changes.push((place.clone(), self.graph.join(place.number.ty, &pieces)));
        }
        for (region, own) in interface.regions.iter().enumerate().filter(|it| it.1.pointer.is_some()) {
            let (space, mut next) = (Space::Region(region), 0);
            let written = state
                .within(space, &(0..own.shape.size as i64))
                .flat_map(|(at, it)| at as usize..at as usize + it.len)
                .collect::<Vec<_>>();
            for member in written.into_iter().filter_map(|it| own.shape.scalar_at(it)) {
                if std::mem::replace(&mut next, member.offset + 1) > member.offset {
                    continue;
                }
                let (at, size) = (member.offset as i64, member.shape.size);
                let pieces = self.read(state, space, at, size);
                if let Form::Number(ty, number) = member.shape.form {
                    let value = self.graph.join(ty, &pieces);
                    changes.push((interface.place(region, &member, number), self.convert(value, number)));
                } else if pieces != self.initial(space, at..at + size as i64) {
                    return self.refuse(format!("it has changed the pointer `{}{}`", own.name, member.path));
                }
            }
        }
        Ok(changes)
    }

    /// The arguments of a call that has just been made. Pointers count as integers.
    pub(super) fn passed(
        &mut self,
        state: &State,
        mode: Mode,
        prototype: &Prototype,
        plan: &Plan,
    ) -> Result<Vec<Value>, Refusal> {
        let each = prototype.signature.parameters.iter().zip(&plan.arguments).map(|(parameter, passing)| {
            let ty =
                number_of(&parameter.ty).map(|it| it.ty).or(parameter.ty.as_pointer().map(|_| self.word));
            let (Some(ty), Passing::Direct(pieces)) = (ty, passing) else {
                return self.refuse(format!("it passes a structure to {:?}", prototype.name));
            };
            let bytes = self.gather(state, mode, pieces, ty.bytes())?;
            Ok(self.graph.join(ty, &bytes))
        });
        each.collect()
    }

    /// Returns from such a call.
    pub(super) fn answer(
        &mut self,
        block: usize,
        point: &Point,
        mut state: State,
        plan: &Plan,
        result: Option<Value>,
    ) -> Result<(), Refusal> {
        let (start, mut mode) = (&self.job.start, point.at.mode);
        match (&plan.result, result) {
            (Return::Direct(pieces), Some(result)) => {
                let result = self.graph.pieces(result);
                self.scatter(&mut state, pieces, &result)?;
            }
            (Return::X87(_), Some(result)) => {
                mode = self.guest.x87_pushed(mode);
                let op = FloatOp {
                    kind: FloatKind::Convert,
                    from: self.graph.ty(result),
                    to: Type::F80,
                    env: self.guest.x87_env(mode),
                };
                let loaded = if op.from == Type::F80 { result } else { self.float(op, [result; 3]) };
                state.set(self.guest.slot(Register::X87(0), mode), 0, &self.graph.pieces(loaded));
            }
            _ => {}
        }
        let sp = self.slot(&state, start.sp);
        let back = match start.link {
            Some(link) => self.get(&state, link, 0..self.word.bytes()),
            None => self.load(block, &state, sp, self.word),
        };
        let sp = self.graph.with(
            BinaryOp::Add,
            sp,
            (plan.target.return_address_size() + plan.callee_pops) as u128,
        );
        state.set(start.sp, 0, &self.graph.pieces(sp));
        let target = [self.graph.join(self.word, &back), self.graph.constant(Type::I64, mode.0.into())];
        self.transfer(block, point, state, Transfer::Return, target)
    }

    fn call_stub(
        &mut self,
        block: usize,
        point: &Point,
        state: State,
        prototype: &Prototype,
        stub: usize,
    ) -> Result<(), Refusal> {
        let (signature, plan) = (&prototype.signature, prototype.plan_for(&[]));
        let number = number_of(&signature.result);
        if signature.result.is_complete() && number.is_none() {
            return self.refuse(format!("it calls {:?}, a stub whose result is no number", prototype.name));
        }
        let arguments = self.passed(&state, point.at.mode, prototype, &plan)?;
        for (at, &value) in arguments.iter().enumerate() {
            let parameter = &signature.parameters[at];
            if parameter.ty.as_pointer().is_some() {
                if self.is_private(value) {
                    self.findings.withheld.insert((stub, at));
                }
                if self.findings.withheld.contains(&(stub, at)) {
                    self.findings.dropped.insert(format!(
                        "the pointer {:?} that it passes to {:?}",
                        parameter.name, prototype.name
                    ));
                }
            }
        }
        let result = number.map(|it| self.graph.fresh(it.ty, Source::Result(it)));
        self.blocks[block].effects.push(Effect::Call { result, callee: Callee::Stub(stub), arguments });
        self.answer(block, point, state, &plan, result)
    }

    /// Whether a pointer may lead to an argument or a local.
    fn is_private(&self, pointer: Value) -> bool {
        self.leaves(pointer).into_iter().any(|it| {
            matches!(self.graph.source(it), Some(Source::Base(_) | Source::Unknown(_)))
                || self.graph.bits(it).is_some_and(|it| self.is_stack(it as i64))
        })
    }

    pub(super) fn call_import(
        &mut self,
        mut block: usize,
        point: &Point,
        mut state: State,
        import: Import,
    ) -> Result<(), Refusal> {
        let name = import.name.escape_debug().to_string();
        let Some((prototype, answer)) = &import.known else {
            self.doubt_path(&state);
            if import.is_stub {
                return self.refuse(format!(
                    "it calls {name}, and a port takes only a stub that returns a number and writes nothing"
                ));
            }
            return self.refuse(format!("it calls {name}, whose code is not loaded; give its library with --lib, or make it a parameter with --stub"));
        };
        let (plan, ty) =
            (prototype.plan_for(&[]), number_of(&prototype.signature.result).map_or(self.word, |it| it.ty));
        let arguments = self.passed(&state, point.at.mode, prototype, &plan)?;
        let result = match *answer {
            Answer::Stop => {
                self.blocks[block].end = End::Panic(format!("the original calls {name}"));
                return Ok(());
            }
            Answer::Stub(_) => {
                let stubs = &mut self.findings.stubs;
                let stub = stubs.iter().position(|it| it.name == import.name).unwrap_or_else(|| {
                    stubs.push(import.clone());
                    stubs.len() - 1
                });
                return self.call_stub(block, point, state, prototype, stub);
            }
            Answer::Fixed if !prototype.signature.result.is_complete() => self.graph.garbage(ty),
            Answer::Fixed => {
                let numbers: Option<Vec<_>> =
                    arguments.iter().map(|&it| self.graph.bits(it).map(|it| it as u64)).collect();
                match numbers.and_then(|it| self.guest.serve(point.at.address, &it)) {
                    Some(bits) => self.graph.constant(ty, bits.into()),
                    None => {
                        return self.refuse(format!(
                            "it calls {name} with arguments that are not known until it runs"
                        ));
                    }
                }
            }
            Answer::Copy | Answer::Fill => {
                block = self.copy(block, &mut state, &arguments, matches!(answer, Answer::Fill))?;
                arguments[0]
            }
            Answer::Length | Answer::Compare { .. } => {
                let (rest, position, bytes) = self.scan(block, &mut state, &arguments);
                block = rest;
                if let Answer::Compare { is_sign } = *answer {
                    self.order_of(bytes[0], bytes[1], is_sign)
                } else {
                    position
                }
            }
            Answer::Remainder => {
                let [a, b] = [arguments[0], arguments[1]];
                let remainder =
                    self.graph.make(ty, Op::Call(&REMAINDERS[usize::from(ty == Type::F64)], [a, b, a, a]));
                self.without_nan(block, remainder, &name)
            }
            Answer::Float(kind, rounding) => {
                let env = Env::from_mxcsr(0x1F80).with_rounding(rounding);
                let result = self.float(FloatOp { kind, from: ty, to: ty, env }, [arguments[0]; 3]);
                self.without_nan(block, result, &name)
            }
        };
        self.answer(block, point, state, &plan, Some(result))
    }

    /// Makes the port panic if a missing runtime's result is a NaN.
    fn without_nan(&mut self, block: usize, result: Value, name: &str) -> Value {
        let is_nan = self
            .graph
            .make(Type::Bool, Op::Order(Env::from_mxcsr(0x1F80), result, result, Outcomes([0, 0, 0, 1])));
        let message = format!("the NaN that {name} gives depends on the runtime, which was not loaded");
        self.blocks[block].effects.push(Effect::Check(is_nan, message));
        result
    }
}
