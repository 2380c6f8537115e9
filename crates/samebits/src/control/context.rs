//! The guest as the user's code sees it, in a session or from a stub or a hook.

use abi::{Argument, Declarations, Part, Type};
use os::{Abort, Cause, Guest};

use super::place::{Expression, Place};
use super::text::cut;
use super::{ControlError, State, Variable};
use crate::call::registers;
use crate::{Error, Typed};

/// The guest's memory and registers.
pub struct Context<'a, 'b> {
    pub(super) guest: &'a mut Guest<'b>,
    pub(super) state: &'a State,
    pub(super) scope: &'a Declarations,
}

impl<'a, 'b> Context<'a, 'b> {
    pub(crate) fn new(guest: &'a mut Guest<'b>, state: &'a State, scope: &'a Declarations) -> Self {
        Context { guest, state, scope }
    }

    /// Reads `PLACE: TYPE` once, for a closure that uses it often.
    pub fn variable(&self, text: &str) -> Result<Variable, Error> {
        Variable::parse(text, self.scope, self.guest.process, self.state)
    }

    /// A text once for each element of the array that its `[]` follows. A text with none stands for itself.
    pub(super) fn each(&self, text: &str) -> Result<Vec<String>, Error> {
        let (place, _) = cut(cut(text, '=').0, ':');
        let Some((array, _)) = place.split_once("[]") else { return Ok(vec![text.into()]) };
        match self.variable(array)?.ty.kind() {
            &abi::Kind::Array(_, count @ 1..) => {
                Ok((0..count).map(|index| text.replace("[]", &format!("[{index}]"))).collect())
            }
            _ => Err(ControlError::syntax(text, format!("{array:?} is no array"))),
        }
    }

    /// Refuses a variable that no call could use. The heap and the room for arguments are mapped as a call needs them.
    pub(super) fn require_mapped(&mut self, variable: &Variable) -> Result<(), Error> {
        let space = &self.guest.process.space;
        let mut addresses = variable.fixed_addresses();
        addresses.retain(|address| !space.heap.contains(address) && !space.arguments.contains(address));
        let peeked = addresses.into_iter().try_for_each(|it| self.guest.machine.memory.peek(it, &mut [0]));
        peeked.map_err(|fault| self.failed(format!("cannot bind {:?}", variable.name), fault.into()))
    }

    /// The value at `PLACE: TYPE`.
    pub fn get(&mut self, text: &str) -> Result<Typed, Error> {
        self.load(&self.variable(text)?)
    }

    /// Carries out `PLACE: TYPE = VALUE`.
    pub fn set(&mut self, text: &str) -> Result<(), Error> {
        let (variable, bytes) = self.assignment(text)?;
        self.store(&variable, &bytes)
    }

    /// The value of a variable.
    pub fn load(&mut self, variable: &Variable) -> Result<Typed, Error> {
        self.try_load(variable)
            .map_err(|abort| self.failed(format!("cannot read {:?}", variable.name), abort))
    }

    /// Writes a variable, even one that the guest may only read.
    pub fn store(&mut self, variable: &Variable, bytes: &[u8]) -> Result<(), Error> {
        if bytes.len() != variable.ty.size() {
            return Err(ControlError::syntax(
                &variable.name,
                format!("it has {} bytes, not {}", variable.ty.size(), bytes.len()),
            ));
        }
        self.try_store(variable, bytes)
            .map_err(|abort| self.failed(format!("cannot set {:?}", variable.name), abort))
    }

    /// Reads memory.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.guest
            .machine
            .memory
            .peek(address, bytes)
            .map_err(|fault| self.failed("cannot read memory".into(), fault.into()))
    }

    /// Writes memory, even where the guest may only read.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.guest
            .machine
            .memory
            .patch(address, bytes)
            .map_err(|fault| self.failed("cannot write memory".into(), fault.into()))
    }

    /// Allocates zeros on the process's heap, aligned for any type.
    pub fn allocate(&mut self, size: u64) -> Result<u64, Error> {
        self.guest.allocate_zeroed(size, 32).map_err(|abort| self.failed("cannot allocate".into(), abort))
    }

    /// Calls a function of the guest whose arguments and result are integers or pointers, by the platform's
    /// C convention. The registers are put back afterwards.
    pub fn call(&mut self, function: u64, arguments: &[u64]) -> Result<u64, Error> {
        let saved = self.guest.machine.registers();
        let result = self.guest.call(function, arguments);
        let result =
            result.map_err(|abort| self.failed(format!("the call of {function:#x} did not return"), abort));
        self.guest.machine.set_registers(&saved);
        result
    }

    /// The address of the hooked instruction or the stub.
    pub fn address(&self) -> u64 {
        self.guest.at.address
    }

    /// Makes the guest go on at `address`, in place of the hooked instruction.
    pub fn jump(&mut self, address: u64) {
        self.guest.at.address = address;
    }

    fn failed(&mut self, what: String, abort: Abort) -> Error {
        ControlError::Access { what, cause: self.guest.process.cause(self.guest.machine, abort, 0).into() }
            .into()
    }

    /// The value of an address such as `0x401a20` or `update+0x1c`.
    pub fn address_of(&mut self, text: &str) -> Result<u64, Error> {
        self.locate(&Variable { name: text.into(), ..self.variable(&format!("{text}: char"))? })
    }

    /// Where a variable is in memory.
    pub fn locate(&mut self, Variable { name: text, place, .. }: &Variable) -> Result<u64, Error> {
        match place {
            Place::Memory(address) => {
                self.evaluate(address).map_err(|abort| self.failed(format!("cannot find {text:?}"), abort))
            }
            Place::Register(_) => Err(ControlError::syntax(text, "it is a register, and no address")),
        }
    }

    /// The two sides of `PLACE: TYPE = VALUE`.
    pub(super) fn assignment(&mut self, text: &str) -> Result<(Variable, Vec<u8>), Error> {
        let (variable, value) = cut(text, '=');
        let value = value.ok_or_else(|| {
            ControlError::syntax(text, "write PLACE: TYPE = VALUE, as in 'g_dt: float = 0.016'")
        })?;
        let variable = self.variable(variable)?;
        let bytes = self.value(&variable.name, &variable.ty, value)?;
        Ok((variable, bytes))
    }

    /// The bytes of an initialiser. What its pointers point to is allocated.
    pub(super) fn value(&mut self, name: &str, ty: &Type, text: &str) -> Result<Vec<u8>, Error> {
        let parsed = self.scope.initialize(name, ty, &self.state.expand(self.guest.process, text)?);
        let Argument { data, blocks, .. } = parsed.map_err(|error| ControlError::syntax(text, error))?;
        if !data.contents.is_empty() || blocks.iter().any(|block| !block.data.contents.is_empty()) {
            let why = "a string or a vector cannot be built during a call; make it with --new, and give its address";
            return Err(ControlError::syntax(text, why));
        }
        let addresses: Vec<u64> =
            blocks.iter().map(|block| self.allocate(block.ty.size() as u64)).collect::<Result<_, _>>()?;
        let word = self.guest.process.word() as usize;
        for (block, &address) in blocks.iter().zip(&addresses) {
            self.write(address, &block.data.linked(&addresses, word))?;
        }
        Ok(data.linked(&addresses, word))
    }

    pub(crate) fn try_load(&mut self, variable: &Variable) -> Result<Typed, Abort> {
        let mut bytes = vec![0; variable.ty.size()];
        match &variable.place {
            Place::Register(Part { register, offset, .. }) => {
                registers::read(self.guest, *register, *offset, &mut bytes)
            }
            Place::Memory(address) => {
                let address = self.evaluate(address)?;
                return read_value(self.guest, &variable.name, &variable.ty, address);
            }
        }
        Ok(Typed::new(variable.ty.clone(), bytes))
    }

    pub(crate) fn try_store(&mut self, variable: &Variable, bytes: &[u8]) -> Result<(), Abort> {
        match &variable.place {
            Place::Register(Part { register, offset, .. }) => {
                registers::write(self.guest, *register, *offset, bytes)
            }
            Place::Memory(address) => {
                let address = self.evaluate(address)?;
                self.guest.machine.memory.patch(address, bytes)?;
            }
        }
        Ok(())
    }

    pub(super) fn evaluate(&mut self, expression: &Expression) -> Result<u64, Abort> {
        let value = match expression {
            Expression::Constant(number) => *number,
            Expression::Register(Part { register, offset, size }) => {
                let mut bytes = [0; 8];
                registers::read(self.guest, *register, *offset, &mut bytes[..8.min(*size)]);
                u64::from_le_bytes(bytes)
            }
            Expression::Load(address) => {
                let address = self.evaluate(address)?;
                self.guest.read_word(address)?
            }
            Expression::Sum(terms) => terms.iter().try_fold(0u64, |sum, (term, factor)| {
                Ok::<_, Abort>(sum.wrapping_add(self.evaluate(term)?.wrapping_mul(*factor)))
            })?,
        };
        Ok(value & u64::MAX >> (64 - 8 * self.guest.process.word()))
    }
}

/// The value at an address, with what its strings and vectors hold.
pub(super) fn read_value(guest: &mut Guest, name: &str, ty: &Type, address: u64) -> Result<Typed, Abort> {
    let (memory, mut bytes) = (&mut guest.machine.memory, vec![0; ty.size()]);
    memory.peek(address, &mut bytes)?;
    let contents = ty.load(&mut |address, bytes| memory.peek(address, bytes).is_ok(), address);
    let contents = contents.map_err(|why| Cause::Stub { name: name.into(), why: format!("it {why}") })?;
    Ok(Typed { ty: ty.clone(), bytes, contents })
}
