//! Where the guest's registers are at each point, and how they get to the context on the way out.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData, types};
use ir::passes::ssa::Step;
use ir::{Location, Slot, Slots, Type, Value};

use super::x87::Contents;
use super::{Lowering, Reg, host_type};
use crate::context::{Context, FUEL_EMPTY, NARROW, slot_offset};
use crate::jit::region::Region;
use crate::jit::{Cause, ExitSite};

/// What the context does not yet know, at one point of the code.
#[derive(Clone)]
pub(super) struct Path {
    /// The registers that are newer than their place in the context.
    dirty: Vec<(Slot, Value)>,
    fuel: clif::Value,
    /// The instructions since `fuel` was computed.
    uncharged: u32,
    pub x87: Contents,
}

impl Path {
    /// The state when all of it is in the context.
    pub fn clean(fuel: clif::Value) -> Path {
        Path { dirty: Vec::new(), fuel, uncharged: 0, x87: Contents::default() }
    }
}

/// An instruction from which the interpreter can take over.
struct Checkpoint {
    location: Location,
    live_flags: Slots,
    path: Path,
    /// The code that leaves there, once a guard has needed it.
    exit: Option<clif::Block>,
}

pub(super) struct State<'a> {
    pub path: Path,
    checkpoint: Option<Checkpoint>,
    /// Where failed guards go, if not to the checkpoint.
    pub fallback: Option<clif::Block>,
    /// Each node's first block, once it is needed.
    blocks: Vec<Option<clif::Block>>,
    /// For a node with one way in, the state on that way, with the context's register and whether it is rare.
    inherited: Vec<Option<(Path, clif::Value, bool)>>,
    /// For a merge, the instructions that are uncharged at its start.
    owed: Vec<Option<u32>>,
    /// Where the context's address is kept, in a region that makes calls.
    context_slot: Option<clif::StackSlot>,
    /// For a merge, the registers that stay out of the context on the way in.
    carried: Vec<Slots>,
    exits: &'a mut Vec<ExitSite>,
    /// The common end of all exits, which takes the exit's number.
    way_out: Option<clif::Block>,
}

impl<'a> State<'a> {
    pub fn new(region: &Region, exits: &'a mut Vec<ExitSite>, fuel: clif::Value) -> State<'a> {
        let nodes = region.sites.len();
        State {
            path: Path::clean(fuel),
            checkpoint: None,
            fallback: None,
            blocks: vec![None; nodes],
            inherited: vec![None; nodes],
            owed: vec![None; nodes],
            context_slot: None,
            carried: carried(region),
            exits,
            way_out: None,
        }
    }

    pub fn set(&mut self, slot: Slot, value: Value) {
        self.path.dirty.retain(|&(other, _)| other != slot);
        self.path.dirty.push((slot, value));
    }

    /// Memory has changed, so the last checkpoint cannot be run again.
    pub fn forget_checkpoint(&mut self) {
        self.checkpoint = None;
    }
}

/// For each merge, the registers that it holds and that some way into it may have written.
fn carried(region: &Region) -> Vec<Slots> {
    let (bodies, flow) = (&region.function.bodies, &region.function.flow);
    let written = |step: &Step| if let Step::Set(slot, _) = step { Some(*slot) } else { None };
    let written: Vec<Slots> =
        bodies.iter().map(|body| body.steps.iter().filter_map(written).collect()).collect();
    let mut dirty = vec![Slots::NONE; bodies.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &node in &flow.order {
            for &(_, next) in &region.sites[node].cases {
                let mut arriving = dirty[node] | written[node];
                if flow.is_merge(next) {
                    arriving = arriving & bodies[next].held.iter().map(|&(slot, _)| slot).collect();
                }
                changed |= arriving - dirty[next] != Slots::NONE;
                dirty[next] |= arriving;
            }
        }
    }
    dirty
}

impl Lowering<'_> {
    /// The code at the function's entry.
    pub fn enter(&mut self) {
        if self.region.sites.iter().any(|site| !site.resumptions.is_empty()) {
            let word = clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, 8, 3);
            let (slot, context) = (self.at.func.create_sized_stack_slot(word), self.context);
            self.ins().stack_store(types::I64, context, slot, 0);
            self.state.context_slot = Some(slot);
        }
        self.go_to(0, None);
    }

    /// Gives the context's address a short life. Cranelift would load one that spans calls before every use.
    pub fn reload_context(&mut self) {
        if let Some(slot) = self.state.context_slot {
            self.context = self.ins().stack_load(types::I64, types::I64, slot, 0);
        }
    }

    /// A merge's parameters, but for those that stay in the host's x87 unit.
    fn params(&self, node: usize) -> Vec<(Slot, Value)> {
        let params = self.region.function.bodies[node].params.iter().copied();
        params.filter(|&(slot, _)| self.x87_register(slot).is_none()).collect()
    }

    fn block_of(&mut self, node: usize) -> clif::Block {
        if let Some(block) = self.state.blocks[node] {
            return block;
        }
        let block = self.new_block();
        if self.flow.is_merge(node) {
            self.at.func.dfg.append_block_param(block, types::I64);
            for (_, param) in self.params(node) {
                let wide = self.code[param].ty == Type::F80 && self.is_wide(node);
                let mut add = |ty| self.at.func.dfg.append_block_param(block, ty);
                let reg = if wide {
                    Reg::Wide(add(types::I64), add(types::I64))
                } else {
                    Reg::One(add(host_type(self.code[param].ty)))
                };
                self.regs[param.index()] = Some((reg, node));
            }
        }
        *self.state.blocks[node].insert(block)
    }

    pub fn start_node(&mut self, node: usize) {
        (self.node, self.blamed) = (node, node);
        self.undo.clear();
        let (block, inherited) = (self.block_of(node), self.state.inherited[node].take());
        self.is_rare = inherited.as_ref().is_some_and(|it| it.2);
        self.switch_to(block);
        self.state.checkpoint = None;
        if let Some((path, context, _)) = inherited {
            (self.state.path, self.context) = (path, context);
            return;
        }
        let (fuel, uncharged) = (self.at.func.dfg.block_params(block)[0], self.state.owed[node].unwrap_or(0));
        self.state.path = Path { uncharged, ..Path::clean(fuel) };
        for &(slot, value) in &self.region.function.bodies[node].held {
            match self.x87_register(slot) {
                Some(register) => self.x87_holds(register, value),
                None if self.state.carried[node].contains(slot) => self.state.path.dirty.push((slot, value)),
                None => {}
            }
        }
        self.reload_context();
    }

    /// Ends the current block with a jump to `next`. `known` gives the registers' values, unless they are
    /// all in the context.
    pub fn go_to(&mut self, next: usize, known: Option<&[Option<Value>]>) {
        let block = self.block_of(next);
        if !self.flow.is_merge(next) {
            let is_rare = next != 0 && (self.is_rare || self.site().rare == Some(next));
            self.state.inherited[next] = Some((self.state.path.clone(), self.context, is_rare));
            self.ins().jump(block, &[]);
            return;
        }
        let (body, wide) = (&self.region.function.bodies[next], self.is_wide(next));
        let (location, path) = (self.region.sites[next].start, self.state.path.clone());
        self.state.checkpoint = Some(Checkpoint { location, live_flags: body.live_flags, path, exit: None });
        // A value that does not fit the next node is that node's failure.
        let source = std::mem::replace(&mut self.blamed, next);
        let owed = *self.state.owed[next].get_or_insert(self.state.path.uncharged);
        let mut arguments = vec![self.fuel_but_for(owed)];
        for (slot, param) in self.params(next) {
            let reg = match known.and_then(|known| known[slot.index()]) {
                Some(value) => self.reg(value),
                None => self.load_slot(slot, wide),
            };
            match self.code[param].ty {
                Type::F80 if wide => arguments.extend(self.words(Type::F80, reg)),
                Type::F80 => arguments.push(self.narrow(reg)),
                ty => {
                    let Reg::One(reg) = reg else { unreachable!("only an x87 value is wide") };
                    arguments.push(self.cast(host_type(ty), reg));
                }
            }
        }
        self.blamed = source;
        self.save_registers(body.live_flags, self.state.carried[next]);
        self.ins().jump(block, &arguments.into_iter().map(BlockArg::Value).collect::<Vec<_>>());
    }

    /// Makes the instruction at `location` the checkpoint, unless a float result is still in doubt.
    pub fn begin_instruction(&mut self, location: Location, live_flags: Slots) {
        if self.doubts.is_empty() {
            self.state.checkpoint =
                Some(Checkpoint { location, live_flags, path: self.state.path.clone(), exit: None });
        }
        self.state.path.uncharged += 1;
    }

    pub fn check_fuel(&mut self) {
        let fuel = self.state.path.fuel;
        let spent = self.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, FUEL_EMPTY);
        self.leave_if(spent);
    }

    pub fn charged_fuel(&mut self) -> clif::Value {
        self.fuel_but_for(0)
    }

    fn fuel_but_for(&mut self, owed: u32) -> clif::Value {
        let Path { fuel, uncharged, .. } = self.state.path;
        let change = i64::from(owed) - i64::from(uncharged);
        if change == 0 { fuel } else { self.ins().iadd_imm_s(fuel, change) }
    }

    /// The block to which a failed guard goes.
    pub fn guard_exit(&mut self) -> clif::Block {
        let checkpoint =
            self.state.checkpoint.as_ref().expect("a guard comes before its instruction's stores");
        if let Some(block) = self.state.fallback.or(checkpoint.exit) {
            return block;
        }
        let (location, live_flags, path) =
            (checkpoint.location, checkpoint.live_flags, checkpoint.path.clone());
        let current = std::mem::replace(&mut self.state.path, path);
        self.state.path.x87.control = None;
        let block = self.cold_path(|l| {
            l.save_registers(live_flags, Slots::NONE);
            l.leave(Cause::Guard, Some(location), None);
        });
        self.state.path = current;
        self.state.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.exit = Some(block));
        block
    }

    /// A guard that fails if `condition` holds.
    pub fn leave_if(&mut self, condition: clif::Value) {
        let exit = self.guard_exit();
        self.branch_if(condition, exit);
    }

    /// Writes the dirty registers to the context, except dead flags and those in `except`.
    pub fn save_registers(&mut self, live_flags: Slots, except: Slots) {
        let skipped = (self.isa.flags() - live_flags) | except;
        for index in 0..self.state.path.dirty.len() {
            let (slot, value) = self.state.path.dirty[index];
            if skipped.contains(slot) {
                continue;
            }
            match (self.code[value].ty, self.reg(value)) {
                (Type::F80, Reg::One(narrow)) => {
                    let tag = self.word(NARROW);
                    self.store_words(slot_offset(slot), [narrow, tag]);
                }
                (_, Reg::One(reg)) => self.store_context(slot_offset(slot), reg),
                (_, Reg::Wide(low, high)) => self.store_words(slot_offset(slot), [low, high]),
            }
        }
    }

    pub fn store_words(&mut self, offset: usize, [low, high]: [clif::Value; 2]) {
        self.store_context(offset, low);
        self.store_context(offset + 8, high);
    }

    pub fn load_words(&mut self, offset: usize) -> [clif::Value; 2] {
        [0, 8].map(|word| self.load_context(types::I64, offset + word))
    }

    /// Reads a register from the context. An x87 register that is not to be `wide` is guarded.
    pub fn load_slot(&mut self, slot: Slot, wide: bool) -> Reg {
        let (ty, offset) = (self.isa.slots()[slot.index()].ty, slot_offset(slot));
        if ty == Type::F80 && wide {
            let [low, high] = self.load_words(offset);
            return Reg::Wide(low, high);
        }
        if ty == Type::F80 {
            let tag = self.load_context(types::I64, offset + 8);
            self.require_narrow(tag);
        }
        Reg::One(self.load_context(host_type(ty), offset))
    }

    fn require_narrow(&mut self, tag: clif::Value) {
        let wide = self.ins().icmp_imm_u(IntCC::NotEqual, tag, NARROW as i64);
        self.leave_if(wide);
    }

    /// An x87 value as an `f64`, guarded.
    pub fn narrow(&mut self, reg: Reg) -> clif::Value {
        match reg {
            Reg::One(narrow) => narrow,
            Reg::Wide(low, high) => {
                self.require_narrow(high);
                self.cast(types::F64, low)
            }
        }
    }

    /// Ends the current block by leaving generated code, with the registers already saved. `call` is the
    /// return address of a call that the node has just made.
    pub fn leave(&mut self, cause: Cause, target: Option<Location>, call: Option<u64>) {
        let Path { fuel, uncharged, .. } = self.state.path;
        if cause != Cause::Unwind {
            self.store_context(offset_of!(Context, fuel), fuel);
        }
        let site = &self.region.sites[self.blamed];
        let calls = site.calls.iter().copied().chain(call).collect();
        let region = self.region.sites[0].start;
        self.state.exits.push(ExitSite {
            cause,
            region,
            block: site.start,
            caution: site.caution,
            target,
            uncharged,
            calls,
        });
        let number = self.state.exits.len() - 1;
        let number = self.ins().iconst(types::I32, number as i64);
        let way_out = self.state.way_out.unwrap_or_else(|| self.cold_path(Self::note_exit));
        self.state.way_out = Some(way_out);
        self.ins().jump(way_out, &[number.into()]);
    }

    /// Adds the exit's number to the context's list. That has room for a frame per 16 bytes of host stack.
    fn note_exit(&mut self) {
        let block = self.at.func.layout.last_block().expect("this block is there");
        let number = self.at.func.dfg.append_block_param(block, types::I32);
        let own = self.context;
        self.reload_context();
        let (context, count) =
            (self.context, self.load_context(types::I64, offset_of!(Context, unwound_count)));
        let offset = self.ins().ishl_imm_u(count, 2);
        let place = self.ins().iadd(context, offset);
        self.ins().store(MemFlagsData::trusted(), number, place, offset_of!(Context, unwound) as i32);
        let count = self.ins().iadd_imm_u(count, 1);
        self.store_context(offset_of!(Context, unwound_count), count);
        let zero = self.word(0);
        self.ins().return_(&[zero, zero]);
        self.context = own;
    }
}
