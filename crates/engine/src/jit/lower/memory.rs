//! Loads and stores, and the checks that keep them inside guest memory.
//!
//! The tables cannot change while generated code runs, so one check of a range covers every later
//! access within it. A check therefore takes in the later accesses at constant distances from its own.

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use ir::passes::ssa::{Function, Step};
use ir::{BinaryOp, Code, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Lowering, Reg, host_type};
use crate::context::Context;
use crate::memory::window::{GRANULE, Table, WINDOW};

/// Guest accesses need not be aligned, and have been checked.
const GUEST: MemFlagsData = MemFlagsData::new().with_notrap();

/// The most operations that are looked through for the constant part of an address.
const DEPTH_LIMIT: u32 = 4;

/// The variable part of an address: values, each with its factor, in their order.
type Base = Vec<(Value, i64)>;

/// Bytes at constant distances from a base.
#[derive(Clone, Debug)]
struct Span {
    offsets: Range<i128>,
    table: Table,
    node: usize,
}

/// A span that has been checked.
struct Checked {
    span: Span,
    anchor: Anchor,
}

/// The window position of one byte of a span.
#[derive(Clone, Copy)]
struct Anchor {
    position: clif::Value,
    offset: i128,
    /// The node that computed it.
    node: usize,
}

pub(super) struct Checks {
    /// Every access, by base.
    accesses: FxHashMap<Base, Vec<Span>>,
    checked: FxHashMap<Base, Vec<Checked>>,
    /// The current instruction's stores, which wait until all its guards have passed.
    stores: Vec<(Place, clif::Value)>,
}

/// A host address, as a register and a displacement.
#[derive(Clone, Copy)]
pub(super) struct Place(pub clif::Value, pub i32);

impl Checks {
    pub fn new(function: &Function) -> Checks {
        let code = &function.code;
        let mut accesses: FxHashMap<_, Vec<Span>> = FxHashMap::default();
        for &node in &function.flow.order {
            for step in &function.bodies[node].steps {
                let Step::Run(value) = *step else { continue };
                let (address, ty, table) = match code[value].op {
                    Op::Load(address) => (address, code[value].ty, Table::Read),
                    Op::Store(address, new) => (address, code[new].ty, Table::Write),
                    _ => continue,
                };
                let (base, offset) = split(code, address);
                accesses.entry(base).or_default().push(Span::new(offset, ty, table, node));
            }
        }
        Checks { accesses, checked: FxHashMap::default(), stores: Vec::new() }
    }
}

/// An address as its variable and its constant part.
fn split(code: &Code, address: Value) -> (Base, i64) {
    fn add(code: &Code, value: Value, factor: i64, depth: u32, sum: &mut (Base, i64)) {
        match code[value].op {
            Op::Const(bits) => sum.1 = sum.1.wrapping_add(factor.wrapping_mul(bits as i64)),
            Op::Binary(BinaryOp::Add, a, b) if depth < DEPTH_LIMIT => {
                [a, b].into_iter().for_each(|term| add(code, term, factor, depth + 1, sum));
            }
            Op::Binary(BinaryOp::Shl, a, count)
                if depth < DEPTH_LIMIT
                    && let Some(count @ 0..32) = code.constant(count) =>
            {
                add(code, a, factor.wrapping_shl(count as u32), depth + 1, sum);
            }
            _ => sum.0.push((value, factor)),
        }
    }
    let (ty, mut sum) = (code[address].ty, (Base::new(), 0));
    add(code, address, 1, if ty.bits() < 32 { DEPTH_LIMIT } else { 0 }, &mut sum);
    sum.0.sort_unstable_by_key(|&(value, factor)| (value.index(), factor));
    (sum.0, ty.signed(sum.1 as u128 & ty.mask()))
}

impl Span {
    fn new(offset: i64, ty: Type, table: Table, node: usize) -> Span {
        Span { offsets: offset.into()..i128::from(offset) + ty.bytes() as i128, table, node }
    }

    fn covers(&self, other: &Span) -> bool {
        self.table >= other.table
            && self.offsets.start <= other.offsets.start
            && other.offsets.end <= self.offsets.end
    }
}

impl Lowering<'_> {
    pub fn load(&mut self, value: Value, address: Value) -> Reg {
        let ty = self.code[value].ty;
        let place @ Place(reg, displacement) = self.place(address, ty, Table::Read);
        self.x87.loaded = Some((value, place));
        if ty == Type::F80 {
            let low = self.ins().load(types::I64, GUEST, reg, displacement);
            return Reg::Wide(low, self.ins().uload16(types::I64, GUEST, reg, displacement + 8));
        }
        let loaded = match ty {
            Type::I8 => self.ins().uload8(types::I64, GUEST, reg, displacement),
            Type::I16 => self.ins().uload16(types::I64, GUEST, reg, displacement),
            _ => return Reg::One(self.ins().load(host_type(ty), GUEST, reg, displacement)),
        };
        Reg::One(self.ins().ireduce(host_type(ty), loaded))
    }

    pub fn store(&mut self, address: Value, new: Value) {
        let ty = self.code[new].ty;
        let place @ Place(reg, displacement) = self.place(address, ty, Table::Write);
        if self.x87_waits_for_store(new) {
            self.x87.store = Some((new, place));
        } else if ty == Type::F80 {
            let [low, high] = self.all_80_bits(new);
            let high = self.resize(types::I16, high);
            self.memory.stores.extend([(place, low), (Place(reg, displacement + 8), high)]);
        } else {
            let new = self.one(new);
            self.memory.stores.push((place, new));
        }
    }

    /// Performs the stores of the instruction that has just ended.
    pub fn finish_stores(&mut self) {
        if !self.memory.stores.is_empty() || self.has_x87_writes() {
            self.settle_doubts();
            self.state.forget_checkpoint();
        }
        for (Place(reg, displacement), new) in std::mem::take(&mut self.memory.stores) {
            self.ins().store(GUEST, new, reg, displacement);
            self.x87.loaded = None;
        }
        self.finish_x87_writes();
    }

    /// Where in the window a checked access goes.
    fn place(&mut self, address: Value, ty: Type, table: Table) -> Place {
        let (base, offset) = split(self.code, address);
        let (access, node) = (Span::new(offset, ty, table, self.node), self.node);
        let earlier = self.memory.checked.get(&base).map_or(&[][..], Vec::as_slice);
        let found =
            earlier.iter().rposition(|it| it.span.covers(&access) && self.flow.dominates(it.span.node, node));
        let anchor = match found.map(|index| (index, earlier[index].anchor)) {
            Some((_, anchor)) if anchor.node == node && !base.is_empty() => anchor,
            // Computing it again costs less than keeping a host register for it.
            Some((index, _)) => {
                let anchor = Anchor { position: self.position(address, 0), offset: offset.into(), node };
                self.memory.checked.entry(base).or_default()[index].anchor = anchor;
                anchor
            }
            None => {
                let span = self.widen(&base, access.clone());
                let [first, last] =
                    [span.offsets.start, span.offsets.end - 1].map(|it| (it - access.offsets.start) as i64);
                let anchor = Anchor {
                    position: self.check(address, first, last, span.table),
                    offset: span.offsets.end - 1,
                    node,
                };
                self.memory.checked.entry(base).or_default().push(Checked { span, anchor });
                anchor
            }
        };
        let (context, distance) = (self.context, access.offsets.start - anchor.offset);
        Place(self.ins().iadd(context, anchor.position), (WINDOW as i128 + distance) as i32)
    }

    /// `access`, with as many of the accesses that may follow it as one check can take.
    fn widen(&self, base: &Base, mut access: Span) -> Span {
        let candidates =
            self.memory.accesses[base].iter().filter(|other| self.flow.dominates(self.node, other.node));
        for other in candidates.filter(|_| !self.site().caution.exact_ranges) {
            let joined =
                access.offsets.start.min(other.offsets.start)..access.offsets.end.max(other.offsets.end);
            // Only a write that is sure to come makes a read check for writing, and never among globals,
            // where constants lie next to variables.
            let may_join = other.table == access.table
                || (!base.is_empty() && (other.table == Table::Read || other.node == self.node));
            if may_join && joined.end - joined.start <= GRANULE.into() {
                (access.offsets, access.table) = (joined, access.table.max(other.table));
            }
        }
        access
    }

    /// `address + distance` in the guest's address size, or in fewer bits if `most` has fewer, as a word.
    fn moved(&mut self, address: Value, distance: i64, most: Type) -> clif::Value {
        let ty = if self.code[address].ty.bits() < most.bits() { self.code[address].ty } else { most };
        let (base, offset) = self.code.split_offset(address);
        let offset = (offset.wrapping_add(distance) as u128 & ty.mask()) as i64;
        let Some(base) = base.map(|base| self.one(base)) else { return self.word(offset as u64) };
        let base = self.resize(host_type(ty), base);
        let sum = if offset == 0 { base } else { self.ins().iadd_imm_u(base, offset) };
        self.resize(types::I64, sum)
    }

    /// The window position of the byte at `distance` from `address`.
    fn position(&mut self, address: Value, distance: i64) -> clif::Value {
        self.moved(address, distance, Type::I32)
    }

    /// Guards that `table` allows the bytes from `first` to `last`, counted from `address`, as `Window::allows`
    /// does. Gives the window position of the last.
    fn check(&mut self, address: Value, first: i64, last: i64, table: Table) -> clif::Value {
        let (start, position) = (self.position(address, first), self.position(address, last));
        let entry = match self.code.constant(address) {
            Some(bits) => self.word(u64::from((bits as u32).wrapping_add(first as u32)) / GRANULE * 8),
            None => {
                let start = self.resize(types::I32, if first == last { position } else { start });
                let granule = self.ins().ushr_imm_u(start, i64::from(GRANULE.ilog2()));
                let granule = self.resize(types::I64, granule);
                self.ins().ishl_imm_u(granule, 3)
            }
        };
        let context = self.context;
        let entry = self.ins().iadd(context, entry);
        // In a 32-bit address space no other address has the same low bits, so the upper bound is enough.
        let is_small = [self.code[address].ty, self.isa.address_type()] == [Type::I32; 2];
        let end = if is_small { position } else { self.moved(address, last, Type::I64) };
        let limit = self.ins().load(types::I64, MemFlagsData::trusted(), entry, table.offset() as i32);
        let denied = if is_small {
            self.ins().icmp(IntCC::SignedGreaterThanOrEqual, end, limit)
        } else {
            let excess = self.ins().isub(end, limit);
            self.ins().icmp_imm_s(IntCC::UnsignedLessThan, excess, -2 * GRANULE as i64 - 1)
        };
        let exit = self.guard_exit();
        let missed = self.cold_path(|l| {
            let check = 2 * (last - first + 1) as u64 + table as u64;
            let words = [l.moved(address, first, Type::I64), l.word(check)];
            l.store_words(offset_of!(Context, missed), words);
            l.ins().jump(exit, &[]);
        });
        self.branch_if(denied, missed);
        position
    }
}
