//! A call's plan as flat moves between two buffers and the guest.

use std::ops::{Range, RangeInclusive};

use abi::{Argument, Convention, Passing, Piece, Place, Plan, Register, Return, Type};
use engine::{Machine, PAGE};
use ir::{Slot, Slots};

use super::cxx::Cxx;
use super::filler;
use super::isa::Isa;
use crate::{Error, Function};

/// The most bytes of arguments on the stack.
const STACK_LIMIT: u64 = 4 << 20;

/// The stack above the start of a fragment, where its function's frame would be. The frame pointer is in the middle.
const FRAGMENT_FRAME: u64 = 128 << 10;

/// A value in the input buffer.
#[derive(Clone, Debug)]
pub struct Field {
    /// The parameter's name, or the path of the pointer that leads here: `p`, `p.next`.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its bytes in the input buffer.
    pub input: Range<usize>,
}

/// Memory that an argument points to.
#[derive(Clone, Debug)]
pub struct Pointee {
    /// What it holds before the call.
    pub field: Field,
    /// The index of the argument that leads to it.
    pub argument: usize,
    /// Its bytes in the output buffer, after the call.
    pub output: Range<usize>,
    /// Its address in the guest.
    pub address: u64,
}

/// Guest memory that ends at a guard page.
#[derive(Clone, Debug)]
pub(super) struct Allocation {
    pub bytes: Range<u64>,
    pub owner: Owner,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Owner {
    /// An index into [`Prepared::pointees`].
    Pointee(usize),
    /// An index into [`Prepared::arguments`], for a copy that is passed by its address.
    Copy(usize),
    Result,
    /// MSVC's table of an object's virtual bases.
    Table,
}

impl Allocation {
    pub fn pages(&self) -> Range<u64> {
        let end = self.bytes.end.next_multiple_of(PAGE);
        (self.bytes.start & !(PAGE - 1)).min(end - PAGE)..end
    }
}

/// A call whose arguments have their shapes and addresses, but not yet their values. Threads share it.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// The function.
    pub function: Function,
    /// Where the convention puts everything.
    pub plan: Plan,
    /// Each argument's own value.
    pub arguments: Vec<Field>,
    /// The memory that they point to: the blocks of each [`Argument`] in turn.
    pub pointees: Vec<Pointee>,
    /// An input buffer with the values that it was prepared from. Its pointers hold guest addresses, so
    /// other inputs start as copies of it.
    pub input: Vec<u8>,
    /// The length of an output buffer: the result at its start, and then the pointees.
    pub output_len: usize,
    pub(super) isa: Isa,
    pub(super) cxx: Cxx,
    pub(super) allocations: Vec<Allocation>,
    /// The stack pointer at the function's first instruction.
    pub(super) sp: u64,
    /// What is the same in every call, and so is written once.
    pub(super) fixed_slots: Vec<(Slot, u128)>,
    pub(super) fixed_words: Vec<(u64, u64)>,
    /// Moves from the input buffer.
    pub(super) to_slots: Vec<(Piece, Slot)>,
    pub(super) to_parts: Vec<(Piece, Register)>,
    pub(super) to_widened: Vec<(Piece, u64)>,
    pub(super) to_memory: Vec<(Range<usize>, u64)>,
    /// Moves to the output buffer.
    pub(super) from_slots: Vec<(Slot, Range<usize>)>,
    pub(super) from_parts: Vec<(Piece, Register)>,
    pub(super) from_memory: Vec<(u64, Range<usize>)>,
    /// The depths that the x87 stack may have at the return.
    pub(super) x87_depths: RangeInclusive<usize>,
    pub(super) preserved: Vec<Preserved>,
    pub(super) preserved_slots: Slots,
}

/// A callee-saved register.
#[derive(Clone, Debug)]
pub(super) struct Preserved {
    pub register: Register,
    pub slot: Slot,
    /// The bits that it must keep.
    pub mask: u128,
}

impl Preserved {
    #[inline]
    pub fn changes(&self, machine: &Machine) -> u128 {
        machine.changes(self.slot) & self.mask
    }
}

impl Prepared {
    /// Prepares calls with arguments of the same shapes as these.
    pub fn new(function: &Function, arguments: &[Argument]) -> Result<Prepared, Error> {
        Self::with(function, arguments, false)
    }

    /// The same, for a port to be compared with: containers are flat in both buffers, and a member that is
    /// declared for a vtable pointer reads as it was given.
    pub(crate) fn for_port(function: &Function, arguments: &[Argument]) -> Result<Prepared, Error> {
        let mut prepared = Self::with(function, arguments, true)?;
        prepared.flatten().map(|()| prepared)
    }

    fn with(function: &Function, arguments: &[Argument], is_for_port: bool) -> Result<Prepared, Error> {
        if function.address == 0 && function.slot.is_some() {
            let name = &function.prototype.name;
            return Err(Error::Object(format!(
                "{name:?} is pure, or its class has no vtable in the binary; \
                 give an object of a class that `samebits classes` lists, as in 'Sword{{}}'"
            )));
        }
        let plan = function.prototype.plan_for(arguments);
        let (process, word) = (function.binary.process(), plan.target.pointer_size());
        if (plan.stack_bytes + plan.stack_align) as u64 > STACK_LIMIT {
            return Err(Error::TooLarge { place: "stack", limit: STACK_LIMIT });
        }
        // A page of filler lies above the arguments, for a function that reads more than it was given.
        let frame = if function.end.is_some() { FRAGMENT_FRAME } else { 0 };
        let above = process.space.stack.end - PAGE - plan.stack_bytes as u64 - frame;
        // In mid-function the stack is aligned as it is before a call.
        let is_entry = function.end.is_none()
            || process
                .module_at(function.address)
                .and_then(|it| it.locate(function.address))
                .is_some_and(|it| it.offset == 0);
        let pushed = if is_entry { plan.target.return_address_size() } else { 0 };
        let (isa, sp) =
            (Isa(plan.target.arch), (above & !(plan.stack_align.max(16) as u64 - 1)) - pushed as u64);
        let is_set = |register| {
            function.binary.state().at_entry.iter().any(|(variable, _)| variable.register() == Some(register))
                || function.binding.as_ref().is_some_and(|it| it.sets(register))
        };
        let filled = |register| (isa.slot(register), filler::value(register, word));
        let preserved = plan.callee_saved.iter().filter(|&&it| !is_set(it)).map(|&register| Preserved {
            register,
            slot: isa.slot(register),
            mask: u128::MAX >> (128 - 8 * register.saved_size(isa.0)),
        });
        let mut prepared = Prepared {
            function: function.clone(),
            arguments: Vec::new(),
            pointees: Vec::new(),
            input: Vec::new(),
            output_len: function.prototype.signature.result.size(),
            isa,
            cxx: Cxx::default(),
            allocations: Vec::new(),
            sp,
            fixed_slots: isa.free_registers().map(filled).chain([(isa.stack_pointer(), sp.into())]).collect(),
            fixed_words: Vec::new(),
            to_slots: Vec::new(),
            to_parts: Vec::new(),
            from_parts: Vec::new(),
            x87_depths: plan.x87_depths(),
            to_widened: Vec::new(),
            to_memory: Vec::new(),
            from_slots: Vec::new(),
            from_memory: Vec::new(),
            preserved_slots: preserved.clone().map(|it| it.slot).collect(),
            preserved: preserved.collect(),
            plan: plan.clone(),
        };
        if function.end.is_some() {
            prepared.fixed_slots.push((isa.frame_pointer(), ((sp & !15) + FRAGMENT_FRAME / 2).into()));
        }
        let back = function.end.map_or(process.return_address(), |_| crate::control::escape_gate(process));
        match isa.link() {
            Some(link) => prepared.fixed_slots.push((link, back.into())),
            None => prepared.fixed_words.push((sp, back)),
        }
        prepared.fixed_slots.extend(plan.vector_count.map(|count| (isa.slot(Register::AX), count.into())));
        for (argument, passing) in arguments.iter().zip(&plan.arguments) {
            prepared.add_argument(argument, passing, is_for_port)?;
        }
        prepared.add_result(&plan.result)?;
        Ok(prepared)
    }

    /// The result's type. Its bytes are the first of an output buffer, and its padding holds anything.
    pub fn result(&self) -> &Type {
        &self.function.prototype.signature.result
    }

    /// Where the memory of its arguments ends, if they have any.
    pub(crate) fn arguments_end(&self) -> Option<u64> {
        self.allocations.last().map(|last| last.pages().end)
    }

    /// Whether the prototype places the arguments itself, so that several may share a register.
    pub(super) fn is_custom(&self) -> bool {
        matches!(self.plan.convention, Convention::Usercall | Convention::Userpurge)
    }

    fn add_argument(
        &mut self,
        argument: &Argument,
        passing: &Passing,
        is_for_port: bool,
    ) -> Result<(), Error> {
        let (index, word) = (self.arguments.len(), self.plan.target.pointer_size());
        let blocks = argument.blocks.iter().zip(self.pointees.len()..);
        let addresses = blocks.map(|(block, number)| self.allocate(&block.ty, 1, Owner::Pointee(number)));
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        let mut data = argument.data.resolved(&addresses, word);
        self.set_tables(&argument.ty, &mut data)?;
        let field = self.add_field(&argument.name, &argument.ty, &data.bytes);
        let method = self.function.prototype.method.as_ref().filter(|it| index == 0 && it.this_offset != 0);
        let address = match (passing, method) {
            (Passing::Direct(pieces), Some(method)) => {
                let this = pieces[0].word(&data.bytes) as u64;
                self.fix(pieces[0].place, this.wrapping_add(method.this_offset as u64));
                None
            }
            (Passing::Direct(pieces), None) => {
                pieces.iter().for_each(|piece| self.add_piece(piece, field.input.start));
                if let [Piece { place: Place::Stack(at), .. }] = pieces[..] {
                    Some(self.sp + at as u64)
                } else {
                    None
                }
            }
            (Passing::Reference(place), _) => {
                let address = self.allocate(&argument.ty, 16, Owner::Copy(index))?;
                self.to_memory.push((field.input.clone(), address));
                self.fix(*place, address);
                Some(address)
            }
        };
        self.hold(&argument.name, &argument.ty, address, Some(data), false)?;
        self.arguments.push(field);
        for (block, &address) in argument.blocks.iter().zip(&addresses) {
            let mut data = block.data.resolved(&addresses, word);
            self.set_tables(&block.ty, &mut data)?;
            if is_for_port && !block.ty.holds_container() {
                self.spell_tables(block, &addresses, &mut data.bytes);
            }
            let field = self.add_field(&block.name, &block.ty, &data.bytes);
            let output = self.output_len..self.output_len + field.input.len();
            self.output_len = output.end;
            self.to_memory.push((field.input.clone(), address));
            self.from_memory.push((address, output.clone()));
            self.pointees.push(Pointee { field, argument: index, output, address });
            self.hold(&block.name, &block.ty, Some(address), Some(data), true)?;
        }
        Ok(())
    }

    /// Sets every vtable pointer of the next pointee, also where a generated case has put something else.
    fn spell_tables(&mut self, block: &abi::Block, addresses: &[u64], bytes: &mut [u8]) {
        let (word, mut found) = (self.plan.target.pointer_size(), Vec::new());
        let given = block.data.linked(addresses, word);
        self.cxx.tables.within(&block.ty, 0, &mut found);
        for (at, table) in found {
            bytes[at..][..word].copy_from_slice(&table.to_le_bytes()[..word]);
            self.cxx.spelled.push((self.output_len + at, table, given[at..][..word].into()));
        }
    }

    fn add_field(&mut self, name: &str, ty: &Type, bytes: &[u8]) -> Field {
        let start = self.input.len();
        self.input.extend_from_slice(bytes);
        Field { name: name.into(), ty: ty.clone(), input: start..self.input.len() }
    }

    /// Adds the move for a piece of the value at `start` in the input buffer.
    fn add_piece(&mut self, piece: &Piece, start: usize) {
        let piece = Piece { bytes: start + piece.bytes.start..start + piece.bytes.end, ..piece.clone() };
        let address = match piece.place {
            Place::Register(register) if self.is_custom() => {
                if matches!(register, Register::General(_) | Register::Vector(_)) {
                    self.fixed_slots.push((self.isa.slot(register), 0));
                }
                return self.to_parts.push((piece, register));
            }
            Place::Register(register) => return self.to_slots.push((piece, self.isa.slot(register))),
            Place::Stack(offset) => self.sp + offset as u64,
        };
        match self.to_memory.last_mut() {
            _ if piece.extension != abi::Extension::None => self.to_widened.push((piece, address)),
            // Neighbours on the stack move as one.
            Some((last, at)) if last.end == piece.bytes.start && *at + last.len() as u64 == address => {
                last.end = piece.bytes.end;
            }
            _ => self.to_memory.push((piece.bytes, address)),
        }
    }

    fn add_result(&mut self, result: &Return) -> Result<(), Error> {
        match result {
            Return::Void => {}
            Return::X87(format) => {
                let (bytes, register) = (0..format.bits() / 8, Register::X87(0));
                self.from_parts.push((Piece::at(bytes, Place::Register(register)), register));
            }
            Return::Direct(pieces) => {
                for piece in pieces {
                    let register = piece.register().expect("no result is on the stack");
                    if piece.shift > 0 || matches!(register, Register::X87(_)) {
                        self.from_parts.push((piece.clone(), register));
                    } else {
                        self.from_slots.push((self.isa.slot(register), piece.bytes.clone()));
                    }
                }
            }
            Return::Memory(place) => {
                let ty = self.result().clone();
                let address = self.allocate(&ty, 1, Owner::Result)?;
                self.from_memory.push((address, 0..ty.size()));
                self.fix(*place, address);
                return self.hold("return", &ty, Some(address), None, true);
            }
        }
        self.hold("return", &self.result().clone(), None, None, true)
    }

    /// Puts an address in the same place for every call.
    fn fix(&mut self, place: Place, address: u64) {
        match place {
            Place::Register(register) => self.fixed_slots.push((self.isa.slot(register), address.into())),
            Place::Stack(offset) => self.fixed_words.push((self.sp + offset as u64, address)),
        }
    }

    /// Places a value as close to a guard page as its alignment allows.
    fn allocate(&mut self, ty: &Type, least_align: usize, owner: Owner) -> Result<u64, Error> {
        self.allocate_bytes(ty.size(), ty.align().max(least_align), owner)
    }

    pub(super) fn allocate_bytes(&mut self, size: usize, align: usize, owner: Owner) -> Result<u64, Error> {
        let (binary, align) = (&self.function.binary, align as u64);
        let (room, size) = (&binary.process().space.arguments, (size as u64).next_multiple_of(align));
        // Two guard pages apart, so that one belongs to each neighbour.
        let free = self.arguments_end().unwrap_or(binary.free_arguments()) + 2 * PAGE;
        let end = (free + size.max(1)).next_multiple_of(PAGE.max(align));
        if end + PAGE > room.end {
            return Err(Error::TooLarge { place: "memory", limit: room.end - room.start });
        }
        self.allocations.push(Allocation { bytes: end - size..end, owner });
        Ok(end - size)
    }
}
