//! The compiled loop of a [`Series`](crate::Series).

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I32, I64, I64X2};
use cranelift_codegen::ir::{self as clif, Function, InstBuilder, MemFlagsData, UserFuncName, Value};
use exact::{Env, F32, F64, F80, Float};
use ir::{Location, Slot, Slots, Type};
use memmap2::Mmap;

use super::Jit;
use super::backend::{Host, limit_stack, region_signature, switching_x87};
use crate::Memory;
use crate::context::{Context, FUEL_EMPTY, from_stored, slot_offset};
use crate::machine::{Move, Place, Routine};
use crate::memory::window::{GRANULE, Table, WINDOW};

/// Records need not be aligned.
const ANYWHERE: MemFlagsData = MemFlagsData::new().with_notrap();

/// `extern "C" fn(context, progress) -> fuel`, with what it relies on.
pub(crate) struct Loop {
    code: Mmap,
    uses_x87: bool,
    /// The registers that it restores or sets before each call.
    pub written: Slots,
    /// How many the guest has.
    pub slots: usize,
    /// The guest memory that it reads and writes unchecked.
    pub ranges: Vec<(Table, Range<u64>)>,
    /// The least sizes of an input and an output record.
    pub sizes: [usize; 2],
    /// The code holds their addresses.
    _moves: Box<[Move]>,
}

/// The loop's arguments, and how far it has come.
#[repr(C)]
pub(crate) struct Progress {
    pub code: usize,
    pub end: Location,
    /// What each call starts with.
    pub fuel: i64,
    /// The instructions after which it begins no further call. The last call's are not taken off.
    pub allowance: i64,
    /// The calls that are left, the last that it began included.
    pub left: usize,
    pub records: [*mut u8; 2],
    pub sizes: [usize; 2],
    pub saved: *const u128,
    pub usual: *const [u128; 2],
    /// Null if no call can write to it.
    pub memory: *mut Memory,
    /// Whether the last call ended as usual.
    pub is_usual: bool,
}

extern "C" fn restore(memory: &mut Memory) {
    memory.restore_open(false);
}

extern "C" fn round(stored: &u128, Move { bytes, place, .. }: &Move, record: *mut u8) {
    let (value, Place::Rounded(_, env)) = (F80::from_bits(from_stored(Type::F80, *stored)), place) else {
        return;
    };
    let target = record.wrapping_add(bytes.start);
    // SAFETY: the record has room for every move, and each arm writes this one's length.
    unsafe {
        match bytes.len() {
            4 => {
                target.cast::<u32>().write_unaligned(Env::convert::<F80, F32>(*env, value).0.to_bits() as u32)
            }
            8 => {
                target.cast::<u64>().write_unaligned(Env::convert::<F80, F64>(*env, value).0.to_bits() as u64)
            }
            length => target.copy_from(value.to_bits().to_le_bytes().as_ptr(), length.min(16)),
        }
    }
}

impl Jit {
    #[inline]
    pub fn suits(&self, compiled: &Loop) -> bool {
        compiled.uses_x87 == self.x87.is_some()
    }

    /// Runs the loop. If the guest returned from its last call, gives the region's `mode`.
    ///
    /// # Safety
    /// The loop suits this JIT, whose code `progress` names. Its pointers lead to all that the loop touches, and
    /// the tables allow the loop's ranges.
    #[inline]
    pub unsafe fn run_loop(
        &self,
        compiled: &Loop,
        progress: &mut Progress,
        memory: &mut Memory,
    ) -> Option<u64> {
        self.x87.inspect(|x87| x87.prepare(memory.window.context_mut()));
        let context = memory.window.base();
        if self.has_stores {
            progress.memory = memory;
        }
        // SAFETY: the loop was compiled with this signature, and the caller answers for the rest.
        unsafe {
            let run: extern "C" fn(*mut Context, &mut Progress) -> i64 =
                std::mem::transmute(compiled.code.as_ptr());
            Context::returned(context, run(context, progress))
        }
    }

    /// A loop for calls that may write the registers `written`, unless a move is of a rare kind.
    pub fn compile_loop(&self, routine: &Routine, written: Slots, types: &[Type]) -> Option<Loop> {
        let is_plain = |slot: Slot| types.get(slot.index()).is_some_and(|&ty| ty != Type::F80);
        let (mut ranges, mut set) = (Vec::new(), Slots::NONE);
        for (table, moves) in [(Table::Write, &routine.inputs), (Table::Read, &routine.outputs)] {
            for Move { bytes, place, widening } in moves {
                let (length, is_input) = (bytes.len(), table == Table::Write);
                (widening.is_none() || (is_input && matches!(length, 1 | 2))).then_some(())?;
                match *place {
                    Place::Memory(address) if (1..=GRANULE as usize).contains(&length) => {
                        ranges.push((
                            table,
                            address..address.checked_add(widening.map_or(length, |_| 4) as u64)?,
                        ));
                    }
                    Place::Slot(slot)
                        if is_plain(slot) && is_input && matches!(length, 1 | 2 | 4 | 8 | 16) =>
                    {
                        set |= Slots::of(slot)
                    }
                    Place::Slot(slot) if is_plain(slot) && !is_input && length <= 16 => {}
                    Place::Rounded(..) if !is_input => {}
                    _ => return None,
                }
            }
        }
        // The unit's eighth register would have to be widened before each call.
        self.x87.is_none_or(|x87| !written.contains(x87.eighth())).then_some(())?;
        let (host, outputs) = (Host::get()?, Box::<[Move]>::from(&routine.outputs[..]));
        let mut function = Function::with_name_signature(UserFuncName::default(), host.c_signature(2, 1));
        let entry = function.dfg.make_block();
        let [context, progress] = [(); 2].map(|()| function.dfg.append_block_param(entry, I64));
        let mut writer = Writer { at: FuncCursor::new(&mut function), host, types, context, progress };
        writer.at.insert_block(entry);
        let restored = (written - set).iter().filter(|slot| slot.index() < types.len());
        writer.write_loop(restored, routine, &outputs, written, self.x87.is_some());
        let size = |moves: &[Move]| moves.iter().map(|it| it.bytes.end).max().unwrap_or(0);
        Some(Loop {
            code: host.compile(function)?,
            uses_x87: self.x87.is_some(),
            written: written | set,
            slots: types.len(),
            ranges,
            sizes: [size(&routine.inputs), size(&outputs)],
            _moves: outputs,
        })
    }
}

/// A register and a displacement.
type Address = (Value, usize);

struct Writer<'a> {
    at: FuncCursor<'a>,
    host: &'a Host,
    types: &'a [Type],
    context: Value,
    progress: Value,
}

impl Writer<'_> {
    fn write_loop(
        &mut self,
        restored: impl Iterator<Item = Slot>,
        routine: &Routine,
        outputs: &[Move],
        written: Slots,
        uses_x87: bool,
    ) {
        let [head, usual, again, undo, end] = [(); 5].map(|()| self.at.func.dfg.make_block());
        let [input, output] = [(); 2].map(|()| self.at.func.dfg.append_block_param(head, I64));
        let (context, records) = (self.context, offset_of!(Progress, records));
        limit_stack(&mut self.at, context);
        let first = [0, 8].map(|at| self.field(records + at).into());
        self.at.ins().jump(head, &first);

        self.at.insert_block(head);
        let saved = self.field(offset_of!(Progress, saved));
        for slot in restored {
            let length = if self.types[slot.index()].bits() > 64 { 16 } else { 8 };
            self.copy((context, slot_offset(slot)), (saved, slot.index() * size_of::<u128>()), length);
        }
        routine.inputs.iter().for_each(|it| self.put(it, input));
        let [code, full, back] =
            [offset_of!(Progress, code), offset_of!(Progress, fuel), offset_of!(Progress, end.address)]
                .map(|at| self.field(at));
        let signature = self.at.func.import_signature(region_signature());
        let call = switching_x87(&mut self.at, uses_x87.then_some(context), false, |at| {
            at.ins().call_indirect(signature, code, &[context, full, back])
        });
        let [fuel, mode] = [0, 1].map(|n| self.at.func.dfg.inst_results(call)[n]);
        let is_spent = self.at.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, FUEL_EMPTY);
        self.go_if(is_spent, end);
        let strangeness = self.strangeness(mode, &routine.checked, written);
        self.at.ins().brif(strangeness, end, &[], usual, &[]);

        self.at.insert_block(usual);
        outputs.iter().for_each(|it| self.take(it, output));
        let [left, allowance, full] =
            [offset_of!(Progress, left), offset_of!(Progress, allowance), offset_of!(Progress, fuel)]
                .map(|at| self.field(at));
        let (left, used) = (self.at.ins().iadd_imm_s(left, -1), self.at.ins().isub(full, fuel));
        let allowance = self.at.ins().isub(allowance, used);
        let done = self.at.func.dfg.make_block();
        for count in [left, allowance] {
            let is_out = self.at.ins().icmp_imm_s(IntCC::SignedLessThanOrEqual, count, 0);
            self.go_if(is_out, done);
        }
        self.store((self.progress, offset_of!(Progress, left)), left);
        self.store((self.progress, offset_of!(Progress, allowance)), allowance);
        let memory = self.field(offset_of!(Progress, memory));
        self.at.ins().brif(memory, undo, &[], again, &[]);

        self.at.insert_block(undo);
        self.call(restore as *const () as usize, &[memory]);
        self.at.ins().jump(again, &[]);

        self.at.insert_block(again);
        let next = [(input, 0), (output, 8)].map(|(record, at)| {
            let size = self.field(offset_of!(Progress, sizes) + at);
            self.at.ins().iadd(record, size).into()
        });
        self.at.ins().jump(head, &next);

        self.at.insert_block(done);
        let yes = self.at.ins().iconst(I8, 1);
        self.store((self.progress, offset_of!(Progress, is_usual)), yes);
        self.at.ins().jump(end, &[]);

        self.at.insert_block(end);
        self.store((context, offset_of!(Context, returned_mode)), mode);
        self.at.ins().return_(&[fuel]);
        [done, end].into_iter().for_each(|block| self.at.func.layout.set_cold(block));
    }

    /// Zero if the call has left the usual mode, and the usual bits in those registers that it can write.
    fn strangeness(&mut self, mode: Value, checked: &[Slot], written: Slots) -> Value {
        let [usual, expected] =
            [offset_of!(Progress, usual), offset_of!(Progress, end.mode)].map(|at| self.field(at));
        let mut all = self.at.ins().bxor(mode, expected);
        for (index, &slot) in checked.iter().enumerate().filter(|&(_, &slot)| written.contains(slot)) {
            for word in (0..self.types[slot.index()].bytes()).step_by(8) {
                let (ty, pair) = (self.types[slot.index()], index * size_of::<[u128; 2]>() + word);
                let found = self.integer((self.context, slot_offset(slot) + word), ty.bytes().min(8), false);
                let [mask, bits] = [pair, pair + size_of::<u128>()].map(|at| self.load(I64, (usual, at)));
                let different = self.at.ins().bxor(found, bits);
                let different = self.at.ins().band(different, mask);
                all = self.at.ins().bor(all, different);
            }
        }
        all
    }

    fn put(&mut self, Move { bytes, place, widening }: &Move, record: Value) {
        let (from, to) = ((record, bytes.start), self.address(*place));
        let is_vector = matches!(place, Place::Slot(slot) if self.types[slot.index()] == Type::V128);
        if bytes.len() > 8 || (matches!(place, Place::Memory(_)) && widening.is_none()) {
            return self.copy(to, from, bytes.len());
        }
        let mut word = self.integer(from, bytes.len(), *widening == Some(true));
        if let Place::Memory(_) = place {
            word = self.at.ins().ireduce(I32, word);
        } else if is_vector {
            word = self.at.ins().scalar_to_vector(I64X2, word);
        }
        self.store(to, word);
    }

    fn take(&mut self, output: &Move, record: Value) {
        let from = self.address(output.place);
        if let Place::Rounded(..) = output.place {
            let stored = self.at.ins().iadd_imm_u(from.0, from.1 as i64);
            let output = self.at.ins().iconst(I64, &raw const *output as i64);
            self.call(round as *const () as usize, &[stored, output, record]);
        } else {
            self.copy((record, output.bytes.start), from, output.bytes.len());
        }
    }

    fn address(&mut self, place: Place) -> Address {
        match place {
            Place::Slot(slot) | Place::Rounded(slot, _) => (self.context, slot_offset(slot)),
            Place::Memory(address) => {
                let position = self.at.ins().iconst(I64, i64::from(address as u32));
                (self.at.ins().iadd(self.context, position), WINDOW)
            }
        }
    }

    /// An integer of `length` bytes as a word. If it is `signed`, its sign fills the first 32 bits.
    fn integer(&mut self, from: Address, length: usize, signed: bool) -> Value {
        let mut value =
            self.load(clif::Type::int_with_byte_size(length as u16).expect("it is a power of two"), from);
        if signed {
            value = self.at.ins().sextend(I32, value);
        }
        if length < 8 { self.at.ins().uextend(I64, value) } else { value }
    }

    fn copy(&mut self, to: Address, from: Address, length: usize) {
        let mut done = 0;
        while done < length {
            let size = 1 << (length - done).min(16).ilog2();
            let ty = if size == 16 {
                I8X16
            } else {
                clif::Type::int_with_byte_size(size as u16).expect("it is a power of two")
            };
            let value = self.load(ty, (from.0, from.1 + done));
            self.store((to.0, to.1 + done), value);
            done += size;
        }
    }

    fn call(&mut self, function: usize, arguments: &[Value]) {
        let signature = self.at.func.import_signature(self.host.c_signature(arguments.len(), 0));
        let function = self.at.ins().iconst(I64, function as i64);
        self.at.ins().call_indirect(signature, function, arguments);
    }

    fn go_if(&mut self, condition: Value, target: clif::Block) {
        let next = self.at.func.dfg.make_block();
        self.at.ins().brif(condition, target, &[], next, &[]);
        self.at.insert_block(next);
    }

    fn field(&mut self, offset: usize) -> Value {
        self.load(I64, (self.progress, offset))
    }

    fn load(&mut self, ty: clif::Type, (base, offset): Address) -> Value {
        self.at.ins().load(ty, ANYWHERE, base, offset as i32)
    }

    fn store(&mut self, (base, offset): Address, value: Value) {
        self.at.ins().store(ANYWHERE, value, base, offset as i32);
    }
}
