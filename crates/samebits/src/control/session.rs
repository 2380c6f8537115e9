//! A process that remembers what is done to it.

use std::sync::Arc;

use abi::{Declarations, Prototype};
use engine::Machine;
use os::Guest;

use super::path::Located;
use super::stub::{Answer, Reply, Stub};
use super::text::{cut, cut_function, is_name, split};
use super::visits::{Hook, Visits};
use super::{Context, ControlError, State, Variable};
use crate::objects::Expression;
use crate::{Binary, Error, Function, Outcome, Prepared, Typed};

/// A process that keeps the effects of its calls. In an initialiser, `@name` stands for an object, a stub,
/// an earlier result or a symbol's address.
///
/// ```
/// use samebits::{Binary, Options};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sample/bin/game-x64.dll");
/// let mut session = Binary::load(path, Options::default())?.session()?;
/// session.set("last_id: int = 100")?;
/// session.stub("int audio_play(int sound) = 7")?;
/// assert_eq!(session.set_up("int next_id(void)")?.result.value().to_string(), "101");
/// assert_eq!(session.set_up("int play_sound(int sound): @1")?.result.value().to_string(), "8");
///
/// // Every call into a snapshot starts from the same state.
/// let next_id = session.snapshot().function("int next_id(void)")?;
/// for _ in 0..2 {
///     assert_eq!(next_id.call(&[""; 0])?.result.value().to_string(), "102");
/// }
/// # Ok::<(), samebits::Error>(())
/// ```
pub struct Session {
    /// Its state is current, and its snapshot is not.
    pub(super) binary: Binary,
    /// A call borrows it for a while.
    machine: Option<Machine>,
    pub(super) scope: Declarations,
}

impl Binary {
    /// A session that starts where this binary's calls do.
    pub fn session(&self) -> Result<Session, Error> {
        Ok(Session {
            binary: self.clone(),
            machine: Some(self.machine()?),
            scope: self.declarations().clone(),
        })
    }
}

impl Function {
    /// A session that starts where its calls do, and knows the types of its prototype.
    pub fn session(&self) -> Result<Session, Error> {
        let mut session = self.binary.session()?;
        session.use_types_of(self);
        Ok(session)
    }
}

impl Session {
    /// The binary in the present state. Its calls and checks all start from here, and change nothing.
    pub fn snapshot(&mut self) -> Binary {
        let snapshot = self.machine().snapshot();
        self.binary.starting_from(snapshot)
    }

    /// Returns to a snapshot of this session, or to the binary that it began with.
    pub fn restore(&mut self, snapshot: &Binary) -> Result<(), Error> {
        if !std::ptr::eq(snapshot.process(), self.binary.process()) {
            return Err(ControlError::Foreign.into());
        }
        (self.machine, self.binary) = (Some(snapshot.machine()?), snapshot.clone());
        Ok(())
    }

    /// Lets later texts use the types that a function's prototype declared.
    pub fn use_types_of(&mut self, function: &Function) {
        self.scope = function.prototype.declarations.clone();
    }

    /// The function that `prototype` names, for [`Session::call`].
    pub fn function(&self, prototype: &str) -> Result<Function, Error> {
        Function::new(&self.binary, &self.scope, prototype, None)
    }

    fn machine(&mut self) -> &mut Machine {
        self.machine.as_mut().expect("no call is in progress")
    }

    pub(super) fn state(&mut self) -> &mut State {
        self.binary.state_mut()
    }

    /// Gives `work` the guest's memory and heap. If it fails, nothing has changed.
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Context) -> Result<T, Error>) -> Result<T, Error> {
        self.with_guest(|mut guest, state, scope| work(&mut Context::new(&mut guest, state, scope)))
    }

    /// Undoes all of `work` if it fails.
    pub(super) fn atomically<T>(
        &mut self,
        work: impl FnOnce(&mut Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let before = self.snapshot();
        work(self).or_else(|error| self.restore(&before).and(Err(error)))
    }

    pub(super) fn with_guest<T>(
        &mut self,
        work: impl FnOnce(Guest, &State, &Declarations) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.state();
        let (binary, machine) = (&self.binary, self.machine.as_mut().expect("no call is in progress"));
        let mut visits = Visits::new(binary.state(), &self.scope, None);
        visits.reset();
        machine.set_hooks(binary.state().interruptions().collect());
        let mut guest = Guest::new(binary.process(), machine, binary.options().budget);
        guest.host = Some(&visits);
        guest.empty_stack();
        let result = work(guest, binary.state(), &self.scope);
        if result.is_ok() {
            machine.checkpoint()
        } else {
            machine.rollback()
        }
        result
    }

    /// The value at `PLACE: TYPE`, such as `g_dt: float` or `[g_world]+0x80: int[4]`.
    pub fn get(&mut self, text: &str) -> Result<Typed, Error> {
        self.with(|context| context.get(text))
    }

    /// Carries out `PLACE: TYPE = VALUE`. A register or a slot of the stack is set as each later call begins.
    pub fn set(&mut self, text: &str) -> Result<(), Error> {
        self.with(|context| context.each(text))?.iter().try_for_each(|text| self.set_one(text))
    }

    fn set_one(&mut self, text: &str) -> Result<(), Error> {
        let (place, value) = cut(text, '=');
        let variable = self.with(|context| context.variable(place)).ok().filter(|it| !it.is_transient());
        if let Some((variable, value)) = variable.zip(value) {
            let address = self.fill(&variable, value, false)?;
            self.state().given.push(address..address + variable.ty.size() as u64);
            return Ok(());
        }
        let (variable, bytes) = self.with(|context| context.assignment(text))?;
        self.state().at_entry.push((variable, bytes));
        Ok(())
    }

    /// Has `PLACE: TYPE` read as each later call ends.
    pub fn show(&mut self, text: &str) -> Result<(), Error> {
        let variable = self.with(|context| context.variable(text))?;
        self.state().shown.push(variable);
        Ok(())
    }

    /// Allocates `NAME: TYPE = VALUE` on the heap, zero without a value, and gives its address.
    /// `NAME = Unit(1, 2)` names what [`construct`](Self::construct) makes.
    pub fn create(&mut self, text: &str) -> Result<u64, Error> {
        let (declaration, value) = cut(text, '=');
        if let Some(object) = value.filter(|_| is_name(declaration)) {
            let address = self.construct(object)?.address;
            return self.name(declaration, format!("bits:{address:x}")).map(|()| address);
        }
        let (name, Some(ty)) = cut(declaration, ':') else {
            return Err(ControlError::syntax(
                text,
                "write NAME: TYPE = VALUE, as in 'unit: int[4] = {1, 2}'",
            ));
        };
        let ty = self.scope.parse_type(ty).map_err(|error| ControlError::syntax(text, error))?;
        let address = self.with(|context| context.allocate(ty.size() as u64))?;
        // It may point to itself.
        self.declare(name, address, ty.clone())?;
        if let Some(value) = value {
            self.fill(&Variable::at(name.into(), ty, address), value, false)?;
        }
        Ok(address)
    }

    /// Gives what is at `PLACE: TYPE` a name, as if it had been [created](Self::create).
    pub fn view(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let variable = self.with(|context| context.variable(text))?;
        let address = self.with(|context| context.locate(&variable))?;
        self.declare(name, address, variable.ty)
    }

    /// The same for an object, so that places can name its members.
    pub fn view_object(&mut self, name: &str, object: &crate::Object) -> Result<(), Error> {
        match &object.ty {
            Some(ty) => self.declare(name, object.address, ty.clone()),
            None => self.view(name, &format!("{:#x}: {}", object.address, object.class)),
        }
    }

    fn declare(&mut self, name: &str, address: u64, ty: abi::Type) -> Result<(), Error> {
        self.name(name, format!("bits:{address:x}"))?;
        let state = self.state();
        if state
            .typed
            .insert(name.into(), Located { address: super::place::Expression::Constant(address), ty })
            .is_none()
        {
            state.declared.push(name.into());
        }
        Ok(())
    }

    fn name(&mut self, name: &str, value: String) -> Result<(), Error> {
        if !name.split('.').all(is_name) {
            return Err(ControlError::syntax(name, "a name has only letters, digits and underscores"));
        }
        self.state().names.insert(name.into(), value);
        Ok(())
    }

    /// Calls a function and keeps what it did, with the memory that its arguments point to. An argument may be an
    /// [`Object`](crate::Object), or what [`construct`](Self::construct) takes. A call that fails changes nothing.
    pub fn call(&mut self, function: &Function, arguments: &[impl AsRef<str>]) -> Result<Outcome, Error> {
        self.prepare_and_run(function, arguments).map(|it| it.1)
    }

    fn prepare_and_run(
        &mut self,
        function: &Function,
        arguments: &[impl AsRef<str>],
    ) -> Result<(Prepared, Outcome), Error> {
        if !std::ptr::eq(function.binary.process(), self.binary.process()) {
            return Err(ControlError::Foreign.into());
        }
        let call = |session: &mut Session| {
            let prepared = session.prepare(function, arguments, 0).map_err(|error| match error {
                Error::TooLarge { place: "memory", limit } if session.state().kept_arguments > limit / 2 => {
                    Error::Object(
                        "the session has no room for more arguments, since it keeps what every call's pointers \
                         lead to; make one object in it, and give each call that address"
                            .into(),
                    )
                }
                other => other,
            })?;
            session.run(&prepared).map(|outcome| (prepared, outcome))
        };
        let makes_objects = arguments.iter().any(|text| Expression::parse(text.as_ref()).is_some());
        if makes_objects { self.atomically(call) } else { call(self) }
    }

    /// The same, with names for its result and for what its pointers lead to.
    fn call_numbered(
        &mut self,
        function: &Function,
        arguments: &[impl AsRef<str>],
    ) -> Result<Outcome, Error> {
        let (prepared, outcome) = self.prepare_and_run(function, arguments)?;
        let state = self.state();
        state.calls += 1;
        let number = state.calls;
        state.names.insert(number.to_string(), outcome.result.value().to_string());
        for pointee in &prepared.pointees {
            state
                .names
                .insert(format!("{number}.{}", pointee.field.name), format!("bits:{:x}", pointee.address));
        }
        Ok(outcome)
    }

    /// Makes a prepared call, and keeps what it did.
    pub(super) fn run(&mut self, prepared: &Prepared) -> Result<Outcome, Error> {
        let entry = prepared.install(self.machine()).inspect_err(|_| self.machine().rollback())?;
        if let Some(end) = prepared.arguments_end() {
            self.state().kept_arguments = end - self.binary.process().space.arguments.start;
        }
        let mut runner = prepared.runner_on(self.machine.take().expect("no call is in progress"), entry);
        let outcome = runner.call(&prepared.input);
        let (machine, answered) = runner.into_parts();
        let machine = self.machine.insert(machine);
        let outcome = outcome.inspect_err(|_| machine.rollback())?;
        machine.checkpoint();
        let state = self.state();
        (state.answered, state.mode) = (answered, outcome.mode_left.or(state.mode));
        Ok(outcome)
    }

    /// [Calls](Self::call) `FUNCTION: ARG, ARG`. The first such result is `@1`, and the address behind its parameter
    /// `p` is `@1.p`. `NAME =` before it gives the result another name.
    pub fn set_up(&mut self, text: &str) -> Result<Outcome, Error> {
        let (name, text) = match cut(text, '=') {
            (name, Some(rest)) if is_name(name) => (Some(name), rest),
            _ => (None, text),
        };
        let (function, arguments) = cut_function(text);
        let outcome =
            self.call_numbered(&self.function(function)?, &split(arguments.unwrap_or_default(), ','))?;
        let number = self.state().calls.to_string();
        let names = self.state().names.clone().into_iter();
        for (rest, value) in
            names.filter_map(|(key, value)| Some((key.strip_prefix(&number)?.to_owned(), value)))
        {
            if let Some(name) = name.filter(|_| rest.is_empty() || rest.starts_with('.')) {
                self.state().names.insert(format!("{name}{rest}"), value);
            }
        }
        Ok(outcome)
    }

    /// Replaces a function, an import or a system call: `PROTOTYPE = A, B` gives its results in turn, and
    /// `PROTOTYPE: return = A; PARAMETER = B` also writes through a pointer.
    pub fn stub(&mut self, text: &str) -> Result<(), Error> {
        let (prototype, answer) = self.script(text)?;
        self.replace(prototype, answer)
    }

    /// The same with a closure, which is given the arguments.
    pub fn stub_with(
        &mut self,
        prototype: &str,
        closure: impl Fn(&mut Context, &[Typed]) -> Reply + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.replace(self.scope.prototype(prototype)?, Answer::Closure(Box::new(closure)))
    }

    /// Makes a stub that replaces nothing, for a callback or a slot of a vtable. Gives its address, which is
    /// also `@` and its name.
    pub fn callback(&mut self, text: &str) -> Result<u64, Error> {
        let (prototype, answer) = self.script(text)?;
        self.invent(prototype, answer)
    }

    /// The same with a closure, which is given the arguments.
    pub fn callback_with(
        &mut self,
        prototype: &str,
        closure: impl Fn(&mut Context, &[Typed]) -> Reply + Send + Sync + 'static,
    ) -> Result<u64, Error> {
        self.invent(self.scope.prototype(prototype)?, Answer::Closure(Box::new(closure)))
    }

    /// A stub that a binding will answer for, with its addresses.
    pub(super) fn reserve(
        &mut self,
        prototype: &str,
        is_made_up: bool,
    ) -> Result<(Arc<Stub>, Vec<u64>), Error> {
        let prototype = crate::function::parse(prototype, &self.scope)
            .or_else(|error| self.function(prototype).map(|it| it.prototype).or(Err(error)))?;
        let (index, answer) = (self.state().stubs.len(), Answer::zeros(&prototype));
        if is_made_up { self.invent(prototype, answer).map(drop) } else { self.replace(prototype, answer) }?;
        let state = self.state();
        Ok((
            state.stubs[index].clone(),
            state.stubbed.iter().filter(|it| *it.1 == index).map(|it| *it.0).collect(),
        ))
    }

    fn script(&mut self, text: &str) -> Result<(Prototype, Answer), Error> {
        let (prototype, clauses) = match cut(text, '=') {
            (front, Some(values)) if cut_function(front).1.is_none() => (front, format!("return = {values}")),
            _ => (cut_function(text).0, cut_function(text).1.unwrap_or_default().into()),
        };
        let prototype = crate::function::parse(prototype, &self.scope)?;
        let answer = self.with(|context| Answer::script(context, &prototype, &clauses))?;
        Ok((prototype, answer))
    }

    fn invent(&mut self, prototype: Prototype, answer: Answer) -> Result<u64, Error> {
        let address = self.binary.process().spare_gate(1 + self.binary.state().stubs.len());
        self.name(&prototype.name, format!("bits:{address:x}"))?;
        self.install(&[address], prototype, answer);
        Ok(address)
    }

    fn replace(&mut self, prototype: Prototype, answer: Answer) -> Result<(), Error> {
        let (binary, name) = (self.binary.clone(), &prototype.name);
        let process = binary.process();
        let mut targets = process.import_targets(name);
        if targets.is_empty() && !name.starts_with("syscall_") {
            let function = self.function(&prototype.text)?;
            targets.push((function.address, function.is_indirect));
        }
        let chosen = |(address, is_resolver)| {
            if is_resolver { process.choose(self.machine(), address) } else { address }
        };
        let addresses: Vec<u64> = targets.into_iter().map(chosen).collect();
        self.install(&addresses, prototype, answer);
        Ok(())
    }

    fn install(&mut self, addresses: &[u64], prototype: Prototype, answer: Answer) {
        let state = self.state();
        state.has_closures |= matches!(answer, Answer::Closure(_));
        state.stubbed.extend(addresses.iter().map(|&address| (address, state.stubs.len())));
        let plan = prototype.plan(&[]);
        let x87_depths = [plan.inputs().x87_depth(), plan.outputs().x87_depth()];
        state.stubs.push(Arc::new(Stub { plan, x87_depths, prototype, answer }));
        state.answered.push(0);
    }

    /// Acts before an instruction, each time: `ADDRESS: eax, [esp+4]: float` notes values, and
    /// `ADDRESS: eax = 0` sets one.
    pub fn hook(&mut self, text: &str) -> Result<(), Error> {
        let (place, items) = cut(text, ':');
        let (address, items) = self.with(|context| {
            let address = context.address_of(place)?;
            let item = |item| match cut(item, '=') {
                (_, Some(_)) => context.assignment(item).map(|(variable, bytes)| (variable, Some(bytes))),
                (_, None) => context.variable(item).map(|variable| (variable, None)),
            };
            Ok((
                address,
                split(items.unwrap_or_default(), ',').into_iter().map(item).collect::<Result<_, _>>()?,
            ))
        })?;
        self.add_hook(address, Hook::Script(items))
    }

    /// Runs a closure before the instruction at `address`, each time.
    pub fn hook_with(
        &mut self,
        address: u64,
        closure: impl Fn(&mut Context) -> Reply<()> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.state().has_closures = true;
        self.add_hook(address, Hook::Closure(Arc::new(closure)))
    }

    fn add_hook(&mut self, address: u64, hook: Hook) -> Result<(), Error> {
        if !self.machine().memory.permissions(address).is_some_and(|it| it.execute) {
            return Err(ControlError::NotCode { address }.into());
        }
        self.state().hooks.entry(address).or_default().push(hook);
        Ok(())
    }
}
