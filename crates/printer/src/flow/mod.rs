//! A function as blocks, and the way from those to nested statements.

mod branches;
mod loops;
mod phis;
mod reads;
pub mod schedule;
pub mod stores;
pub mod structure;
pub mod tree;
pub mod updates;
mod variables;

use std::rc::Rc;

use ir::Value;
use ir::passes::Flow;
use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::interface::Place;

pub struct Function {
    pub graph: Graph,
    /// The first is the entry, and no edge leads to it.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub phis: Vec<Value>,
    pub effects: Vec<Effect>,
    pub end: End,
    pub edges: Vec<Edge>,
}

#[derive(Clone, PartialEq)]
pub struct Edge {
    pub to: usize,
    /// A value for each phi there.
    pub arguments: Vec<Value>,
}

/// What has a fixed place in the order of things.
#[derive(Clone)]
pub enum Effect {
    /// Reads a scalar of an array's element.
    Read {
        result: Value,
        array: usize,
        index: Value,
        member: Rc<Place>,
    },
    Write {
        array: usize,
        index: Value,
        member: Rc<Place>,
        value: Value,
    },
    Update(updates::Update),
    /// The original stops if the condition holds.
    Check(Value, String),
    Call {
        result: Option<Value>,
        callee: Callee,
        arguments: Vec<Value>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Callee {
    Stub(usize),
    Routine(usize),
    /// For a pointer, the argument is the element at which the inner call's slice begins.
    Itself,
}

#[derive(Clone, Default, PartialEq)]
pub enum End {
    #[default]
    Jump,
    /// Takes the first edge if the condition holds.
    Branch(Value),
    /// Takes the edge whose list has the value.
    Switch(Value, Vec<Vec<u128>>),
    /// The scalars of the result, and the places that have changed.
    Return(Vec<Value>, Vec<(Rc<Place>, Value)>),
    /// The original stops.
    Panic(String),
}

impl Effect {
    fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Effect::Read { index: value, .. } | Effect::Check(value, _) => vec![value],
            Effect::Write { index, value, .. } => vec![index, value],
            Effect::Call { arguments, .. } => arguments.iter_mut().collect(),
            Effect::Update(updates::Update { runs, count, formula }) => {
                runs.iter_mut().map(|it| &mut it.start).chain([count, formula]).collect()
            }
        }
    }

    /// The array, the index and the member that it reads or writes.
    pub fn access(&self) -> Option<(usize, Value, &Rc<Place>)> {
        match self {
            Effect::Read { array, index, member, .. } | Effect::Write { array, index, member, .. } => {
                Some((*array, *index, member))
            }
            _ => None,
        }
    }

    pub fn operands(&self) -> Vec<Value> {
        self.clone().operands_mut().into_iter().map(|it| *it).collect()
    }
}

impl End {
    fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            End::Jump | End::Panic(_) => Vec::new(),
            End::Branch(value) | End::Switch(value, _) => vec![value],
            End::Return(result, writes) => {
                result.iter_mut().chain(writes.iter_mut().map(|it| &mut it.1)).collect()
            }
        }
    }

    pub fn operands(&self) -> Vec<Value> {
        self.clone().operands_mut().into_iter().map(|it| *it).collect()
    }
}

impl Block {
    /// The values that come into being in it.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        let results = self.effects.iter().filter_map(|it| match *it {
            Effect::Read { result, .. } => Some(result),
            Effect::Call { result, .. } => result,
            _ => None,
        });
        self.phis.iter().copied().chain(results)
    }

    /// Every value that it uses, once for each use.
    pub fn uses(&self) -> Vec<Value> {
        let arguments = self.edges.iter().flat_map(|it| it.arguments.iter().copied());
        self.effects.iter().flat_map(Effect::operands).chain(self.end.operands()).chain(arguments).collect()
    }

    fn replace(&mut self, graph: &mut Graph, map: &mut FxHashMap<Value, Value>) {
        graph.substitute(self.uses(), map);
        let arguments = self.edges.iter_mut().flat_map(|it| &mut it.arguments);
        let uses = self.effects.iter_mut().flat_map(Effect::operands_mut).chain(self.end.operands_mut());
        uses.chain(arguments).for_each(|it| *it = map[it]);
    }
}

impl Function {
    pub fn flow(&self) -> Flow {
        let successors = |block: &Block| block.edges.iter().map(|it| it.to).collect();
        Flow::new(&self.blocks.iter().map(successors).collect::<Vec<_>>())
    }

    /// Every value in use, each after its operands.
    pub fn values(&self) -> Vec<Value> {
        self.graph.closure(self.blocks.iter().flat_map(Block::uses))
    }

    /// What each phi can be.
    pub fn incoming(&self) -> FxHashMap<Value, Vec<Value>> {
        let mut incoming = FxHashMap::<_, Vec<_>>::default();
        for edge in self.blocks.iter().flat_map(|it| &it.edges) {
            for (&phi, &argument) in self.blocks[edge.to].phis.iter().zip(&edge.arguments) {
                incoming.entry(phi).or_default().push(argument);
            }
        }
        incoming
    }

    pub fn replace(&mut self, mut map: FxHashMap<Value, Value>) {
        self.blocks.iter_mut().for_each(|block| block.replace(&mut self.graph, &mut map));
    }
}

/// Removes what has no bearing on the results, and simplifies the rest.
pub fn simplify(function: &mut Function) {
    while branches::simplify(function) | phis::simplify(function) {}
}

/// Gives a function the shape that a person would, and makes it ready to be written.
pub fn tidy(function: &mut Function) {
    while loops::count_elements(function)
        || stores::forward(function)
        || updates::reroll(function)
        || loops::test_first(function)
        || branches::absorb_tail(function)
    {
        simplify(function);
    }
    stores::gather(function);
    phis::settle_garbage(function);
    branches::split_edges(function);
}
