//! From a region in SSA form to Cranelift's IR.
//!
//! Guest registers live in host registers and reach the context only when they have to ([`state`]).
//! Whatever the fast code cannot promise, it guards, and a failed guard leaves at the last checkpoint:
//! the start of an instruction since which nothing has been stored.

mod arm;
mod control;
mod convert;
mod extended;
mod float;
mod integer;
mod memory;
mod rounding;
mod slow;
mod state;
mod tiny;
mod vector;
mod x87;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir as clif;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Opcode, types};
use exact::{F80, Float, Precision};
use ir::passes::Flow;
use ir::passes::ssa::Step;
use ir::{BinaryOp, Code, Cond, Isa, Op, Slots, Type, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ExitSite;
use super::backend::Host;
use super::host_x87::patches::Patches;
use super::region::{Region, Site};
pub(super) use slow::SlowOps;

/// A value in host registers.
#[derive(Clone, Copy, Debug)]
enum Reg {
    /// In one register. For an `F80`, it is an `f64` of the same value.
    One(clif::Value),
    /// An `F80` as the two words of its stored form.
    Wide(clif::Value, clif::Value),
}

struct Lowering<'a> {
    region: &'a Region,
    code: &'a Code,
    flow: &'a Flow,
    isa: &'a dyn Isa,
    host: &'a Host,
    at: FuncCursor<'a>,
    /// The address of the context, which is the function's first parameter.
    context: clif::Value,
    /// Its third parameter.
    expected: clif::Value,
    /// The node being lowered.
    node: usize,
    /// The node to which exits are put down: this one, or on an edge the next.
    blamed: usize,
    /// Whether the guest seldom comes to that node.
    is_rare: bool,
    /// Whether x87 values are mostly more than an `f64` here, so that assuming otherwise would be futile.
    mostly_wide: bool,
    /// Each value's register, and the node that computed it.
    regs: Vec<Option<(Reg, usize)>>,
    /// The changes to `regs` made on the current side path, with the entries that they replaced.
    undo: Vec<(Value, Option<(Reg, usize)>)>,
    /// The host register that holds the status of each float operation whose status is used.
    statuses: FxHashMap<Value, Option<clif::Value>>,
    /// The operations among those whose inexact flag is used.
    inexact_used: FxHashSet<Value>,
    /// The bits of values that a guard has found to be zero, and its node.
    passed: FxHashMap<(Value, u64), usize>,
    state: state::State<'a>,
    memory: memory::Checks,
    doubts: float::Doubts,
    x87: x87::Unit,
    slow: SlowOps,
}

/// Fills `function` with the code for `region`, and adds its ways out to `exits`.
pub(super) fn lower(
    region: &Region,
    isa: &dyn Isa,
    host: &Host,
    function: &mut clif::Function,
    exits: &mut Vec<ExitSite>,
) -> Option<(SlowOps, Patches)> {
    let entry = function.dfg.make_block();
    let [context, fuel, expected] = [(); 3].map(|()| function.dfg.append_block_param(entry, types::I64));
    let mut at = FuncCursor::new(function);
    at.insert_block(entry);
    let (code, flow) = (&region.function.code, &region.function.flow);
    let status_of =
        |inst: &ir::Inst| if let Op::Status(float) = inst.op { Some((float, None)) } else { None };
    let mut lowering = Lowering {
        region,
        code,
        flow,
        isa,
        host,
        at,
        context,
        expected,
        node: 0,
        blamed: 0,
        is_rare: false,
        mostly_wide: region.x87.is_some() || code.0.iter().any(needs_all_80_bits),
        regs: vec![None; code.0.len()],
        undo: Vec::new(),
        statuses: code.0.iter().filter_map(status_of).collect(),
        inexact_used: float::inexact_used(&region.function),
        passed: FxHashMap::default(),
        state: state::State::new(region, exits, fuel),
        memory: memory::Checks::new(&region.function),
        doubts: float::Doubts::default(),
        x87: x87::Unit::default(),
        slow: SlowOps::default(),
    };
    lowering.enter();
    flow.order.iter().for_each(|&node| lowering.body(node));
    (!lowering.x87.has_lost_a_value).then_some((lowering.slow, lowering.x87.patches))
}

fn needs_all_80_bits(inst: &ir::Inst) -> bool {
    match inst.op {
        Op::Float(op, _) => {
            op.to == Type::F80 && op.env.precision == Precision::Extended && op.kind.arity() == 2
        }
        _ => false,
    }
}

/// The Cranelift type in which a value is made. A vector takes whichever lanes its last operation had.
fn host_type(ty: Type) -> clif::Type {
    match ty {
        Type::Void | Type::Bool | Type::I8 => types::I8,
        Type::I16 | Type::F16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::F64 | Type::F80 => types::F64,
        Type::V128 => types::F32X4,
    }
}

/// The load that widens an integer with zeros.
fn widening_load(ty: clif::Type) -> Opcode {
    match ty {
        types::I8 => Opcode::Uload8,
        types::I16 => Opcode::Uload16,
        _ => Opcode::Uload32,
    }
}

impl<'a> Lowering<'a> {
    fn site(&self) -> &'a Site {
        &self.region.sites[self.node]
    }

    fn ins(&mut self) -> impl InstBuilder<'_> {
        self.at.ins()
    }

    fn body(&mut self, node: usize) {
        self.start_node(node);
        let body = &self.region.function.bodies[node];
        let mut checks_fuel = node == 0 || self.flow.is_loop_head(node);
        for &step in &body.steps {
            match step {
                Step::Begin(location, live_flags) => {
                    self.finish_stores();
                    self.begin_instruction(location, live_flags);
                    if std::mem::take(&mut checks_fuel) {
                        self.check_fuel();
                    }
                }
                Step::Set(slot, value) if let Some(register) = self.x87_register(slot) => {
                    self.x87_write(register, value);
                }
                Step::Set(slot, value) => {
                    self.x87_compare(value);
                    if (Slots::of(slot) - self.isa.flags()) != Slots::NONE {
                        self.compute_costly_part(value);
                    }
                    self.state.set(slot, value);
                }
                Step::Run(value) => self.run(value),
            }
        }
        self.finish_stores();
        self.settle_doubts();
        self.end_node(body.exit);
    }

    fn run(&mut self, value: Value) {
        let reg = match self.code[value].op {
            Op::Store(address, new) => return self.store(address, new),
            Op::TrapIf(condition, _) | Op::LeaveIf(condition, _) => {
                return self.require_not(condition);
            }
            Op::Get(slot) if let Some(register) = self.x87_register(slot) => {
                return self.x87_holds(register, value);
            }
            Op::Get(slot) => self.load_slot(slot, self.is_wide(self.node)),
            Op::Load(address) => self.load(value, address),
            // The unit computes a value when it is written.
            Op::Float(op, _) if self.is_for_the_unit(value, op) => return,
            Op::Float(op, _) if self.region.x87.is_some() && [op.from, op.to].contains(&Type::F80) => {
                self.call_slow(value)
            }
            Op::Float(op, operands) => self.float(value, op, operands),
            Op::Status(float) => Reg::One(self.statuses[&float].expect("a status follows its operation")),
            Op::Binary(op, a, b) => self.guarded(value, |l| l.divide(op, a, b)),
            _ => self.call_slow(value),
        };
        self.regs[value.index()] = Some((reg, self.node));
    }

    /// Guards against `condition`, unless an earlier guard has. Addresses that differ by a multiple of their
    /// alignment count as one.
    fn require_not(&mut self, condition: Value) {
        let test = match self.code[condition].op {
            Op::Compare(Cond::Ne, masked, zero)
                if let Op::Binary(BinaryOp::And, address, mask) = self.code[masked].op
                    && let (Some(0), Some(mask)) = (self.code.constant(zero), self.code.constant(mask))
                    && let (Some(base), offset) = self.code.split_offset(address)
                    && (mask + 1).is_power_of_two()
                    && offset as u128 & mask == 0 =>
            {
                (base, mask as u64)
            }
            _ => (condition, u64::MAX),
        };
        if self.passed.get(&test).is_none_or(|&node| !self.flow.dominates(node, self.node)) {
            self.passed.insert(test, self.node);
            let failed = match (self.one(test.0), test.1) {
                (condition, u64::MAX) => condition,
                (base, mask) => self.ins().band_imm_u(base, mask as i64),
            };
            self.leave_if(failed);
        }
    }

    /// Computes a register's new value now, so that its operands can die. Its cheap outer layers wait
    /// until something needs them, which is often only an exit.
    fn compute_costly_part(&mut self, value: Value) {
        match self.code[value].op {
            Op::Const(_) | Op::Order(..) => {}
            Op::Unary(UnaryOp::ZeroExtend, inner) if self.code[inner].ty == Type::I32 => {
                self.compute_costly_part(inner)
            }
            Op::Insert(whole, _, part) => {
                if !matches!(self.code[whole].op, Op::Const(_)) {
                    self.reg(whole);
                }
                self.compute_costly_part(part);
            }
            Op::Binary(..) if let (Some(base), _) = self.code.split_offset(value) => _ = self.reg(base),
            _ => _ = self.reg(value),
        }
    }

    /// Whether a node keeps the x87 registers that it is given in their stored form.
    fn is_wide(&self, node: usize) -> bool {
        self.mostly_wide || self.region.sites[node].caution.in_place
    }

    /// The register of `value`, which is computed here if it floats and is not at hand.
    fn reg(&mut self, value: Value) -> Reg {
        let inst = &self.code[value];
        if let Op::Const(bits) = inst.op {
            return self.constant(inst.ty, bits);
        }
        self.at_hand(value).unwrap_or_else(|| {
            let reg = self.compute(value);
            self.undo.push((value, self.regs[value.index()].replace((reg, self.node))));
            reg
        })
    }

    fn at_hand(&self, value: Value) -> Option<Reg> {
        self.regs[value.index()].filter(|&(_, node)| self.flow.dominates(node, self.node)).map(|it| it.0)
    }

    /// The register of a value that is not a wide `F80`.
    fn one(&mut self, value: Value) -> clif::Value {
        match self.reg(value) {
            Reg::One(reg) => reg,
            Reg::Wide(..) => unreachable!("only an x87 value is wide"),
        }
    }

    fn compute(&mut self, value: Value) -> Reg {
        let ir::Inst { op, ty, .. } = self.code[value];
        let mut on_x87 = ty == Type::F80;
        op.for_each_operand(|operand| on_x87 |= self.code[operand].ty == Type::F80);
        let native = match op {
            _ if ty == Type::F80 && self.region.x87.is_some() => return self.x87_words(value),
            Op::Float(..) => None,
            Op::Order(_, a, b, table) if on_x87 && self.region.x87.is_some() => {
                self.x87_order(ty, [a, b], table)
            }
            Op::Order(env, a, b, table) => self.order(ty, env, [a, b], table),
            _ if on_x87 => self.x87_move(op),
            Op::Shuffle(..) | Op::Lanes(..) | Op::SignBits(..) => Some(self.vector(op)),
            _ => Some(self.integer(ty, op)),
        };
        native.map_or_else(|| self.call_slow(value), Reg::One)
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Reg {
        Reg::One(match ty {
            Type::F32 => self.ins().f32const(clif::immediates::Ieee32::with_bits(bits as u32)),
            Type::F64 => self.ins().f64const(clif::immediates::Ieee64::with_bits(bits as u64)),
            Type::F80 => {
                return match F80::from_bits(bits).to_f64_exact().filter(|_| self.region.x87.is_none()) {
                    Some(narrow) => self.constant(Type::F64, narrow.to_bits()),
                    None => Reg::Wide(self.word(bits as u64), self.word((bits >> 64) as u64)),
                };
            }
            Type::V128 => self.vector_constant(host_type(ty), bits),
            _ => self.ins().iconst(host_type(ty), bits as i64),
        })
    }

    fn word(&mut self, bits: u64) -> clif::Value {
        self.ins().iconst(types::I64, bits as i64)
    }

    fn type_of(&self, reg: clif::Value) -> clif::Type {
        self.at.func.dfg.value_type(reg)
    }

    /// The same bits as another type.
    fn cast(&mut self, ty: clif::Type, reg: clif::Value) -> clif::Value {
        let little = MemFlagsData::new().with_endianness(clif::Endianness::Little);
        if self.type_of(reg) == ty { reg } else { self.ins().bitcast(ty, little, reg) }
    }

    /// The instruction that gives `reg`, unless it is a block's parameter.
    fn definition(&self, reg: clif::Value) -> Option<clif::InstructionData> {
        let dfg = &self.at.func.dfg;
        dfg.value_def(reg).inst().map(|inst| dfg.insts[inst])
    }

    /// What `reg` is made from, if that takes this operation.
    fn operand_of(&self, operation: Opcode, reg: clif::Value) -> Option<clif::Value> {
        let data = self.definition(reg).filter(|data| data.opcode() == operation)?;
        data.arguments(&self.at.func.dfg.value_lists).first().copied()
    }

    /// An integer cut or widened with zeros.
    fn resize(&mut self, ty: clif::Type, mut reg: clif::Value) -> clif::Value {
        // A load has widened it already.
        if let Some(loaded) = self.operand_of(Opcode::Ireduce, reg)
            && self.operand_of(widening_load(self.type_of(reg)), loaded).is_some()
        {
            reg = loaded;
        }
        match ty.bits().cmp(&self.type_of(reg).bits()) {
            std::cmp::Ordering::Less => self.ins().ireduce(ty, reg),
            std::cmp::Ordering::Equal => reg,
            std::cmp::Ordering::Greater => self.ins().uextend(ty, reg),
        }
    }

    fn load_context(&mut self, ty: clif::Type, offset: usize) -> clif::Value {
        let context = self.context;
        self.ins().load(ty, MemFlagsData::trusted(), context, offset as i32)
    }

    fn store_context(&mut self, offset: usize, reg: clif::Value) {
        let context = self.context;
        self.ins().store(MemFlagsData::trusted(), reg, context, offset as i32);
    }

    fn new_block(&mut self) -> clif::Block {
        self.at.func.dfg.make_block()
    }

    /// Goes on in `block`, which is new.
    fn switch_to(&mut self, block: clif::Block) {
        self.at.func.layout.append_block(block);
        if self.is_rare {
            self.at.func.layout.set_cold(block);
        }
        self.at.goto_bottom(block);
    }

    /// A new block that `fill` fills and ends, off the current path, which does not see what it computes.
    fn side_path(&mut self, fill: impl FnOnce(&mut Self)) -> clif::Block {
        let (block, position, mark) = (self.new_block(), self.at.position(), self.undo.len());
        let control = self.state.path.x87.control;
        self.switch_to(block);
        fill(self);
        self.state.path.x87.control.take_if(|&mut now| Some(now) != control);
        self.undo.drain(mark..).rev().for_each(|(value, old)| self.regs[value.index()] = old);
        self.at.set_position(position);
        block
    }

    /// A side path that is seldom taken.
    fn cold_path(&mut self, fill: impl FnOnce(&mut Self)) -> clif::Block {
        let last = self.at.func.layout.last_block().expect("the entry is there");
        let block = self.side_path(fill);
        let layout = &mut self.at.func.layout;
        for cold in std::iter::successors(layout.next_block(last), |&block| layout.next_block(block))
            .collect::<Vec<_>>()
        {
            layout.set_cold(cold);
        }
        block
    }

    /// Goes to `target` if `condition` holds, and otherwise goes on.
    fn branch_if(&mut self, condition: clif::Value, target: clif::Block) {
        let next = self.new_block();
        self.ins().brif(condition, target, &[], next, &[]);
        self.switch_to(next);
    }
}
