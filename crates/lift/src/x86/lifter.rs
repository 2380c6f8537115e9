//! What every family of instructions needs: operands, the stack, the mode and ways to end a block.

use std::cell::Cell;
use std::ops::Deref;

use iced_x86::{Instruction, OpKind, Register};
use ir::{Block, Builder, Exit, Isa, Location, Operand, Slot, Transfer, Trap, Type, Value};

use super::registers::{AX, FLAGS, FS_BASE, GS_BASE, RELIANCES, SP, gpr};
use super::{Mode, Processor, Reliance, X86};

/// A [`Builder`] that knows the current x86 instruction.
pub(super) struct Lifter<'a> {
    ir: Builder<'a>,
    pub insn: Instruction,
    /// The type of a general register or an address.
    pub word: Type,
    pub processor: Processor,
    /// Whether nothing reads the flags that the instruction writes.
    pub omits_flags: bool,
    /// Whether the instruction may be the first to set MXCSR's inexact flag.
    pub may_be_inexact: Cell<bool>,
    mode: Cell<Mode>,
    exit: Cell<Option<Exit>>,
    /// The memory operand's address, kept because the instruction may overwrite its registers.
    address: Cell<Option<Value>>,
}

impl<'a> Deref for Lifter<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.ir
    }
}

impl<'a> Lifter<'a> {
    pub fn new(isa: &'a X86, mode: Mode) -> Lifter<'a> {
        Lifter {
            ir: Builder::new(isa.slots(), isa.flags()),
            insn: Instruction::default(),
            word: isa.width.word(),
            processor: isa.processor,
            omits_flags: false,
            may_be_inexact: Cell::new(false),
            mode: Cell::new(mode),
            exit: Cell::new(None),
            address: Cell::new(None),
        }
    }

    pub fn start(&mut self, at: Location, insn: Instruction) {
        self.ir.begin(at);
        self.insn = insn;
        self.address.set(None);
    }

    pub fn finish(&self, start: Location, length: usize, exit: Exit) -> Block {
        self.ir.finish(start, length as u32, exit)
    }

    pub fn mode(&self) -> Mode {
        self.mode.get()
    }

    /// Changes the mode from here on.
    pub fn change_mode(&self, change: impl FnOnce(&mut Mode)) {
        let mut mode = self.mode();
        change(&mut mode);
        self.mode.set(mode);
    }

    /// `address` in the current mode.
    pub fn at(&self, address: u64) -> Location {
        Location { address: address & self.word.mask() as u64, mode: self.mode().into() }
    }

    /// The next instruction, in the current mode.
    pub fn next(&self) -> Location {
        self.at(self.insn.next_ip())
    }

    pub fn exit(&self) -> Option<Exit> {
        self.exit.get()
    }

    /// Ends the block after this instruction.
    pub fn end(&self, exit: Exit) {
        self.exit.set(Some(exit));
    }

    /// Ends the block with a transfer to `address` in the current mode.
    pub fn transfer(&self, kind: Transfer, address: Value) {
        let mode = self.constant(Type::I64, ir::Mode::from(self.mode()).0);
        self.end(Exit::Transfer { kind, address, mode });
    }

    /// Ends the block, and goes on at the next instruction in a mode known only at run time: the current
    /// one, with each field's value ORed in at its position. The caller has cleared those fields.
    pub fn continue_with(&self, fields: &[(Value, u32)]) {
        let fixed = self.constant(Type::I64, ir::Mode::from(self.mode()).0);
        let place = |&(value, position): &(Value, u32)| self.shl(self.resize(Type::I64, value), position);
        let mode = fields.iter().map(place).fold(fixed, |mode, field| self.or(field, mode));
        self.end(Exit::Transfer {
            kind: Transfer::Jump,
            address: self.constant(self.word, self.next().address),
            mode,
        });
    }

    /// Records that the guest's results may now depend on more than the architecture.
    pub fn rely_on(&self, reliance: Reliance) {
        self.set(RELIANCES, self.or(self.get(RELIANCES), reliance as u8));
    }

    /// Always stops the guest at this instruction. It counts as reading the flags, since a handler may.
    pub fn trap(&self, trap: Trap) {
        FLAGS.into_iter().for_each(|flag| _ = self.get(flag));
        self.trap_if(true, trap);
        self.end(Exit::Jump(self.at(self.insn.ip())));
    }

    /// The low `ty` of a general register.
    pub fn read_gpr(&self, slot: Slot, ty: Type) -> Value {
        self.trap_if(slot == AX && self.mode().al_uncomputed, Trap::NeedsStatus);
        self.resize(ty, self.get(slot))
    }

    /// Writes the low part of a general register. A 32-bit write clears the rest; a narrower one keeps it.
    pub fn write_gpr(&self, slot: Slot, value: Value) {
        if slot == AX {
            self.change_mode(|mode| mode.al_uncomputed = false);
        }
        let keeps_rest = self.ty(value).bits() < 32;
        self.set(
            slot,
            if keeps_rest { self.insert(self.get(slot), 0, value) } else { self.resize(self.word, value) },
        );
    }

    /// Writes the low part of a general register if `condition` holds, and else leaves all of it alone.
    pub fn write_gpr_if(&self, condition: Value, slot: Slot, value: Value) {
        let old = self.read_gpr(slot, self.word);
        self.write_gpr(slot, value);
        self.set(slot, self.select(condition, self.get(slot), old));
    }

    /// Reads a general register of any size.
    pub fn read_register(&self, register: Register) -> Value {
        if is_high_byte(register) {
            self.extract(Type::I8, self.get(slot_of(register)), 1)
        } else {
            self.read_gpr(slot_of(register), integer(register.size()))
        }
    }

    /// Writes a general register of any size.
    pub fn write_register(&self, register: Register, value: Value) {
        let slot = slot_of(register);
        if is_high_byte(register) {
            self.set(slot, self.insert(self.get(slot), 1, value));
        } else {
            self.write_gpr(slot, value);
        }
    }

    pub fn is_memory(&self, n: u32) -> bool {
        self.insn.op_kind(n) == OpKind::Memory
    }

    /// The type of integer operand `n`.
    pub fn operand_type(&self, n: u32) -> Type {
        match self.insn.op_kind(n) {
            OpKind::Register => integer(self.insn.op_register(n).size()),
            OpKind::Immediate8 | OpKind::Immediate8_2nd => Type::I8,
            OpKind::Immediate16 | OpKind::Immediate8to16 => Type::I16,
            OpKind::Immediate32 | OpKind::Immediate8to32 => Type::I32,
            OpKind::Immediate64 | OpKind::Immediate8to64 | OpKind::Immediate32to64 => Type::I64,
            _ => integer(self.insn.memory_size().size()),
        }
    }

    /// Reads integer operand `n`: a general register, memory or an immediate.
    pub fn read(&self, n: u32) -> Value {
        match self.insn.op_kind(n) {
            OpKind::Register => self.read_register(self.insn.op_register(n)),
            OpKind::Memory => self.load(self.operand_type(n), self.address()),
            _ => self.constant(self.operand_type(n), self.insn.immediate(n)),
        }
    }

    /// Writes integer operand `n`: a general register or memory.
    pub fn write(&self, n: u32, value: Value) {
        if self.is_memory(n) {
            self.store(self.address(), value);
        } else {
            self.write_register(self.insn.op_register(n), value);
        }
    }

    /// The address of the memory operand, from the registers as they are when this is first called.
    pub fn address(&self) -> Value {
        let address = self.address.get().unwrap_or_else(|| self.in_segment(self.offset()));
        self.address.set(Some(address));
        address
    }

    /// The memory operand's offset within its segment, in the instruction's address size.
    /// A vector index, as in a gather, is left out.
    pub fn offset(&self) -> Value {
        let insn = &self.insn;
        let (base, index) = (insn.memory_base(), insn.memory_index());
        let base = base.is_gpr().then(|| self.read_register(base));
        let index =
            index.is_gpr().then(|| self.shl(self.read_register(index), insn.memory_index_scale().ilog2()));
        match base.into_iter().chain(index).reduce(|base, index| self.add(base, index)) {
            Some(variable) => self.add(variable, insn.memory_displacement64()),
            // The decoder has already added the instruction pointer, and cut the sum to the address size.
            None => self.constant(self.word, insn.memory_displacement64()),
        }
    }

    /// The address of `offset` in the instruction's data segment. Only fs and gs have a base.
    pub fn in_segment(&self, offset: Value) -> Value {
        let offset = self.resize(self.word, offset);
        match self.insn.memory_segment() {
            Register::FS => self.add(self.get(FS_BASE), offset),
            Register::GS => self.add(self.get(GS_BASE), offset),
            _ => offset,
        }
    }

    /// Faults unless the memory operand's address is a multiple of `bytes`.
    pub fn require_alignment(&self, bytes: usize) {
        self.trap_if(self.ne(self.and(self.address(), bytes - 1), 0), Trap::Misaligned);
    }

    /// The type of each of the `count` values that the instruction pushes or pops.
    pub fn stack_type(&self, count: usize) -> Type {
        integer(self.insn.stack_pointer_increment().unsigned_abs() as usize / count)
    }

    /// How many xmm registers the code can name.
    pub fn vector_count(&self) -> usize {
        if self.word == Type::I64 { 16 } else { 8 }
    }

    pub fn push(&self, value: Value) {
        self.move_stack(-(self.ty(value).bytes() as i64));
        self.store(self.get(SP), value);
    }

    pub fn pop(&self, ty: Type) -> Value {
        let value = self.load(ty, self.get(SP));
        self.move_stack(ty.bytes());
        value
    }

    pub fn move_stack(&self, bytes: impl Operand) {
        self.set(SP, self.add(self.get(SP), bytes));
    }
}

/// The slot that holds a general register of any size.
pub(super) fn slot_of(register: Register) -> Slot {
    gpr(register.full_register().number())
}

fn is_high_byte(register: Register) -> bool {
    matches!(register, Register::AH | Register::CH | Register::DH | Register::BH)
}

/// The integer type of `bytes` bytes, a size that the caller knows from the instruction's form.
pub(super) fn integer(bytes: usize) -> Type {
    Type::integer(bytes).expect("an integer operand has 1, 2, 4 or 8 bytes")
}
