//! Joins blocks into one function, in which register reads are replaced by the values last written.
//!
//! Writes stay, as [`Step::Set`], to tell a back end what the guest's state is at each instruction.
//! It decides when to put that state in memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dead_code::live_before;
use super::{FlagUse, Flow, floats};
use crate::simplify::Simplifier;
use crate::{Block, Code, Exit, Isa, Location, Op, Slot, Slots, Type, Value, eval};

/// A block and its place in the graph. Node 0 is the entry.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its code.
    pub block: Arc<Block>,
    /// Whether the guest could overwrite that code.
    pub writable: bool,
    /// The nodes that it may go to directly, each once.
    pub successors: Vec<usize>,
    /// The nodes at which it may go on after calling code outside the graph, which can change any register.
    pub resumptions: Vec<usize>,
    /// The flags that matter on its ways out of the graph.
    pub flags_out: Slots,
}

/// A graph of blocks in SSA form.
#[derive(Clone, Debug)]
pub struct Function {
    /// Every value. Those that [float](floats) belong to no block.
    pub code: Code,
    /// One for each node.
    pub bodies: Vec<Body>,
    /// The graph's shape.
    pub flow: Flow,
}

/// One node in SSA form.
#[derive(Clone, Debug)]
pub struct Body {
    /// The registers whose value depends on the way in, each with its [`Op::Param`]. The argument on an
    /// edge is the source's entry in `known_out`, or else what the register holds in memory.
    pub params: Vec<(Slot, Value)>,
    /// At a merge, the registers whose value is known, params included. Every other one is read from memory.
    pub held: Vec<(Slot, Value)>,
    /// The flags that matter at its start.
    pub live_flags: Slots,
    /// What it does, in order.
    pub steps: Vec<Step>,
    /// How it ends.
    pub exit: Exit,
    /// For each register, its value at the end, if known.
    pub known_out: Vec<Option<Value>>,
}

/// One thing that a [`Body`] does.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// A guest instruction starts, and these flags matter there.
    Begin(Location, Slots),
    /// A register takes a value.
    Set(Slot, Value),
    /// An operation that does not float takes place.
    Run(Value),
}

/// After this many attempts, every register read in a loop is taken to change in it.
const OPTIMISTIC_ROUNDS: usize = 5;

/// Builds the function. `constant` gives the bits at an address, if they cannot change.
pub fn build(nodes: &[Node], isa: &dyn Isa, constant: &mut dyn FnMut(u64, Type) -> Option<u128>) -> Function {
    let edges: Vec<Vec<usize>> =
        nodes.iter().map(|node| [&node.successors[..], &node.resumptions].concat()).collect();
    let flow = Flow::new(&edges);
    let usage: Vec<Usage> = nodes.iter().map(|node| Usage::of(node, isa.flags())).collect();
    let (wanted, live_flags) = liveness(nodes, &flow, &usage);
    // A register is assumed not to change around a loop until the finished function shows that it does.
    let mut varying = vec![Slots::NONE; nodes.len()];
    varying[0] = wanted[0];
    for round in 1.. {
        let code = Simplifier { shared: Some(FxHashMap::default()), ..Simplifier::default() };
        let (usage, live_flags, bodies) = (&usage[..], &live_flags[..], vec![None; nodes.len()]);
        let mut pass = Pass { isa, nodes, flow: &flow, usage, live_flags, constant, code, bodies };
        flow.order.iter().for_each(|&node| pass.convert(node, wanted[node], varying[node]));
        let mut settled = true;
        for head in (0..nodes.len()).filter(|&node| flow.is_loop_head(node)) {
            let wrong = pass.wrong_assumptions(head);
            settled &= wrong == Slots::NONE;
            varying[head] |= if round < OPTIMISTIC_ROUNDS { wrong } else { wanted[head] };
        }
        if settled {
            let (code, bodies) = (pass.code.code, pass.bodies.into_iter().flatten().collect());
            return Function { code, bodies, flow };
        }
    }
    unreachable!("the loop ends by returning")
}

/// What a node does with the registers.
#[derive(Clone, Copy)]
struct Usage {
    /// Those that it reads before it writes them.
    read: Slots,
    written: Slots,
    flags: FlagUse,
}

impl Usage {
    fn of(node: &Node, flags: Slots) -> Usage {
        let (mut read, mut written) = (Slots::NONE, Slots::NONE);
        for inst in &node.block.code.0 {
            match inst.op {
                Op::Get(slot) => read |= Slots::of(slot) - written,
                Op::Set(slot, _) => written |= Slots::of(slot),
                _ => {}
            }
        }
        Usage { read, written, flags: FlagUse::of(&node.block, flags, node.writable) }
    }
}

/// At the start of each node: the registers that the graph goes on to read, and the flags that matter.
fn liveness(nodes: &[Node], flow: &Flow, usage: &[Usage]) -> (Vec<Slots>, Vec<Slots>) {
    let (mut wanted, mut live) = (vec![Slots::NONE; nodes.len()], vec![Slots::NONE; nodes.len()]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &index in flow.order.iter().rev() {
            let (node, Usage { read, written, flags }) = (&nodes[index], usage[index]);
            let now = (
                read | (union(&wanted, node) - written),
                flags.live_before(union(&live, node) | node.flags_out),
            );
            changed |= (wanted[index], live[index]) != now;
            (wanted[index], live[index]) = now;
        }
    }
    (wanted, live)
}

fn union(sets: &[Slots], node: &Node) -> Slots {
    node.successors.iter().fold(Slots::NONE, |all, &next| all | sets[next])
}

/// One attempt at converting every node.
struct Pass<'a> {
    isa: &'a dyn Isa,
    nodes: &'a [Node],
    flow: &'a Flow,
    usage: &'a [Usage],
    live_flags: &'a [Slots],
    constant: &'a mut dyn FnMut(u64, Type) -> Option<u128>,
    code: Simplifier,
    bodies: Vec<Option<Body>>,
}

impl Pass<'_> {
    /// What `slot` is known to hold on the way from `from`, which has been converted, to `to`.
    fn incoming(&self, from: usize, to: usize, slot: Slot) -> Option<Value> {
        let after_call = self.nodes[from].resumptions.contains(&to);
        self.bodies[from].as_ref().filter(|_| !after_call)?.known_out[slot.index()]
    }

    fn wrong_assumptions(&self, head: usize) -> Slots {
        let body = self.bodies[head].as_ref().expect("every node is converted");
        let holds = |&(slot, value): &(Slot, Value)| {
            body.params.contains(&(slot, value))
                || self.flow.predecessors[head]
                    .iter()
                    .all(|&from| self.incoming(from, head, slot) == Some(value))
        };
        body.held.iter().filter(|assumption| !holds(assumption)).map(|&(slot, _)| slot).collect()
    }

    fn convert(&mut self, node: usize, wanted: Slots, varying: Slots) {
        let (slots, predecessors) = (self.isa.slots(), &self.flow.predecessors[node]);
        let block = &self.nodes[node].block;
        let mut body = Body {
            params: Vec::new(),
            held: Vec::new(),
            live_flags: self.live_flags[node],
            steps: Vec::new(),
            exit: block.exit,
            known_out: vec![None; slots.len()],
        };
        self.code.address = block.start.address;
        if self.flow.is_merge(node) {
            let in_loop = self.flow.stretch(node).iter().map(|&inner| self.usage[inner]);
            let in_loop = in_loop.fold(Slots::NONE, |all, it| all | it.read | it.written);
            for slot in wanted.iter() {
                let earlier = predecessors.iter().filter(|&&from| !self.flow.goes_back(from, node));
                let incoming = earlier.map(|&from| self.incoming(from, node, slot));
                // Reading it from memory now would only keep a host register busy.
                if !in_loop.contains(slot) && incoming.clone().all(|value| value.is_none()) {
                    continue;
                }
                let agreed = incoming.reduce(|a, b| a.filter(|_| a == b));
                let value = agreed.flatten().filter(|_| !varying.contains(slot)).unwrap_or_else(|| {
                    let param = self.code.emit(slots[slot.index()].ty, Op::Param);
                    body.params.push((slot, param));
                    param
                });
                body.held.push((slot, value));
                body.known_out[slot.index()] = Some(value);
            }
        } else if let [from] = predecessors[..] {
            body.known_out = (0..slots.len()).map(|n| self.incoming(from, node, Slot(n as u8))).collect();
        }
        self.convert_code(node, &mut body);
        self.bodies[node] = Some(body);
    }

    /// For each operation of a node, the flags that matter before it.
    fn flags_before(&self, node: &Node) -> Vec<Slots> {
        let flags = self.isa.flags();
        let after = union(self.live_flags, node) | node.flags_out;
        let backward = node.block.code.0.iter().rev().scan(after, |live, inst| {
            *live = if node.writable { flags } else { live_before(&inst.op, *live, flags) };
            Some(*live)
        });
        let mut before: Vec<Slots> = backward.collect();
        before.reverse();
        before
    }

    fn convert_code(&mut self, node: usize, body: &mut Body) {
        let node = &self.nodes[node];
        let (old, live) = (&node.block.code, self.flags_before(node));
        let mut renamed: Vec<Value> = Vec::with_capacity(old.0.len());
        for (value, inst) in old.iter() {
            self.code.address = inst.address;
            let mut new = Value(0);
            match inst.op.map(|operand| renamed[operand.index()]) {
                Op::Begin { mode, .. } => {
                    body.steps
                        .push(Step::Begin(Location { address: inst.address, mode }, live[value.index()]));
                }
                Op::Get(slot) => new = self.get(body, slot),
                Op::Set(slot, value) => set(body, slot, value),
                Op::SetIf(condition, flag, taken) if live[value.index()].contains(flag) => {
                    let kept = self.get(body, flag);
                    set(body, flag, self.code.emit(Type::Bool, Op::Select(condition, taken, kept)));
                }
                Op::SetIf(..) => {}
                Op::TrapIf(condition, _) | Op::LeaveIf(condition, _)
                    if self.code.code.constant(condition) == Some(0) => {}
                Op::Load(address)
                    if let Some(address) = self.code.code.constant(address)
                        && let Some(bits) = (self.constant)(address as u64, inst.ty) =>
                {
                    new = self.code.emit(inst.ty, Op::Const(bits));
                }
                Op::Float(..) | Op::Status(_) if let Some(bits) = self.fold_float(old, value, &renamed) => {
                    new = self.code.emit(inst.ty, Op::Const(bits));
                }
                op => new = self.run(body, inst.ty, op),
            }
            renamed.push(new);
        }
        body.exit = body.exit.map(|operand| renamed[operand.index()]);
    }

    /// The bits of a float operation of `old`, or of its status, if its operands have become constants.
    fn fold_float(&self, old: &Code, value: Value, renamed: &[Value]) -> Option<u128> {
        let float = if let Op::Status(float) = old[value].op { float } else { value };
        let bits = |operand: Value| self.code.code.constant(renamed[operand.index()]);
        let mut known = true;
        old[float].op.for_each_operand(|operand| known &= bits(operand).is_some());
        known.then(|| eval(old, old[value].ty, &old[value].op, |operand| bits(operand).unwrap_or_default()))
    }

    fn get(&mut self, body: &mut Body, slot: Slot) -> Value {
        let ty = self.isa.slots()[slot.index()].ty;
        let value = body.known_out[slot.index()].unwrap_or_else(|| self.run(body, ty, Op::Get(slot)));
        body.known_out[slot.index()] = Some(value);
        value
    }

    fn run(&mut self, body: &mut Body, ty: Type, op: Op) -> Value {
        let first_new = self.code.code.0.len();
        let value = self.code.emit(ty, op);
        if value.index() >= first_new && !floats(&self.code.code[value].op) {
            body.steps.push(Step::Run(value));
        }
        value
    }
}

fn set(body: &mut Body, slot: Slot, value: Value) {
    body.known_out[slot.index()] = Some(value);
    body.steps.push(Step::Set(slot, value));
}
