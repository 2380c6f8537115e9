//! A function as a graph of lifted blocks.

mod calls;
mod explore;
mod run;
mod tables;
mod unread;

use std::cell::RefCell;
use std::sync::Arc;

use ir::{Block, LiftError, Location, Mode, Slots, Trap, Type, Value};
use rustc_hash::FxHashMap;

pub(crate) use calls::popped_by_return;
pub(crate) use unread::Unread;

use crate::runtime::Declared;
use crate::{Cpu, Program, State, Terms};

/// The most blocks in one function.
const NODE_LIMIT: usize = 50_000;

/// Why code cannot be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The address holds no code.
    #[error("{0:#x} is data, not code: give the address of a function's first instruction")]
    Data(u64),
    /// An instruction cannot be lifted.
    #[error("the code cannot be read at {0:#x}: {1}")]
    Instruction(u64, LiftError),
    /// A jump's targets were not found.
    #[error(
        "the indirect jump at {0:#x} goes through no table that could be found, so its targets are unknown"
    )]
    UnresolvedJump(u64),
    /// The function is beyond the limit.
    #[error("the function at {0:#x} has more than {NODE_LIMIT} blocks")]
    TooLarge(u64),
}

/// A recovered function.
pub struct Function {
    /// Its blocks, cold parts included. The first is the entry, and reaches all others. They overlap only
    /// where the same code runs in two modes. No branch is left out for having a constant condition.
    pub nodes: Vec<Node>,
    /// What its values are, as expressions of its inputs.
    pub terms: Terms,
    /// The registers at its start.
    pub entry: State,
}

/// One block of a function.
pub struct Node {
    /// Its code. That of a tail call to a known address is empty, and starts there.
    pub block: Arc<Block>,
    /// Where it goes on.
    pub ending: Ending,
    /// Where each of its [`ir::Op::LeaveIf`] goes, in order, but for those of an angle out of the x87's range.
    pub early: Vec<usize>,
    /// The term of each of the block's values.
    pub terms: Vec<Value>,
    /// Its loads and stores, and those of a small function that it calls.
    pub accesses: Vec<Access>,
    /// The registers and the stack at its exit, before a callee runs.
    pub exit: State,
}

/// How a [`Node`] ends. Numbers are positions in [`Function::nodes`].
#[derive(Clone, Debug)]
pub enum Ending {
    /// It goes on at one place.
    Jump(usize),
    /// It goes on at the first place if the block's condition holds.
    Branch(usize, usize),
    /// It jumps through a table.
    Switch {
        /// The term that selects a case.
        index: Value,
        /// Where each value of the index leads.
        cases: Vec<(u64, usize)>,
        /// Whether the code checks the index. Otherwise the table was read for as long as it looked like one.
        is_bounded: bool,
    },
    /// It loads a mode.
    SetMode {
        /// The next instruction, in that mode.
        next: usize,
        /// The bits of the mode that only a run can tell. They are taken to be as at the function's start.
        assumed: u64,
    },
    /// It calls, and goes on unless the callee never returns.
    Call(Call, Option<usize>),
    /// It jumps to another function, which returns in its place.
    TailCall(Call),
    /// It returns.
    Return,
    /// Its last instruction always stops the guest.
    Trap(Trap),
    /// What follows is unknown.
    Stuck(Error),
}

/// A call or a tail call.
#[derive(Clone, Debug)]
pub struct Call {
    /// The instruction's address.
    pub address: u64,
    /// Where it arrives, after any thunk.
    pub callee: Callee,
    /// What the callee does to its caller.
    pub summary: Arc<Summary>,
}

/// What is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Code of the program.
    Code(u64),
    /// An address without code, which [`Program::name`] may know.
    Import(u64),
    /// The address in this term.
    Computed(Value),
}

/// What a function does, as far as its caller must know.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The mode in which it returns, with its x87 stack, unless it never does.
    pub returns: Option<Mode>,
    /// The bytes of arguments that it pops, if that is always the same.
    pub pops: Option<i64>,
    /// The registers that it leaves as they were.
    pub kept: Slots,
    /// Whether this comes from its code. Otherwise it is guessed, from its name and from the call.
    pub is_read: bool,
    /// What it takes and returns, if its code or its name tells.
    pub signature: Option<crate::Signature>,
}

/// A load or a store.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The instruction's address.
    pub instruction: u64,
    /// The term of the address.
    pub address: Value,
    /// The term that is moved.
    pub value: Value,
    /// Its type.
    pub ty: Type,
    /// Whether it is a store.
    pub writes: bool,
}

impl Node {
    /// The address of its last instruction.
    pub fn last(&self) -> u64 {
        self.block.code.0.last().map_or(self.block.start.address, |inst| inst.address)
    }

    /// The call or tail call in which it ends.
    pub fn call(&self) -> Option<&Call> {
        match &self.ending {
            Ending::Call(call, _) | Ending::TailCall(call) => Some(call),
            _ => None,
        }
    }

    /// The nodes at which it may go on, each once.
    pub fn successors(&self) -> Vec<usize> {
        let mut all = self.early.clone();
        self.ending.clone().each_successor(|next| all.push(*next));
        all.sort_unstable();
        all.dedup();
        all
    }
}

impl Ending {
    fn each_successor(&mut self, mut visit: impl FnMut(&mut usize)) {
        match self {
            Ending::Jump(next) | Ending::SetMode { next, .. } | Ending::Call(_, Some(next)) => visit(next),
            Ending::Branch(taken, otherwise) => [taken, otherwise].into_iter().for_each(visit),
            Ending::Switch { cases, .. } => cases.iter_mut().for_each(|(_, next)| visit(next)),
            _ => {}
        }
    }
}

impl Function {
    /// Where it starts.
    pub fn start(&self) -> Location {
        self.nodes[0].block.start
    }

    /// The places beyond which it could not be followed.
    pub fn gaps(&self) -> impl Iterator<Item = Error> {
        self.nodes
            .iter()
            .filter_map(|node| if let Ending::Stuck(error) = node.ending { Some(error) } else { None })
    }

    /// The offset of an address from the stack pointer at the function's start, if it lies in the stack.
    pub fn stack_offset(&self, cpu: &Cpu, address: Value) -> Option<i64> {
        run::stack_offset(&self.terms, self.entry.get(cpu.sp), address)
    }
}

/// Recovers the functions of one program, and remembers what it has learnt of their callees.
pub struct Analyzer<'a> {
    program: &'a dyn Program,
    cpu: Arc<Cpu>,
    /// How many levels of callees are read. Deeper ones are guessed.
    pub depth: u32,
    /// How many more instructions are followed before only a function's own callees are read.
    pub budget: u64,
    /// With the depth to which each was read. One that is being read has none.
    summaries: FxHashMap<Location, (u32, Option<Arc<Summary>>)>,
    /// The first block of each callee, and what its name declares. Every call of it asks for those.
    firsts: RefCell<FxHashMap<Location, Option<Arc<Block>>>>,
    declared: RefCell<FxHashMap<u64, Option<Arc<Declared>>>>,
}

impl<'a> Analyzer<'a> {
    /// An analyzer for the default processor, which reads callees 12 levels deep with no budget.
    pub fn new(program: &'a dyn Program) -> Analyzer<'a> {
        let (architecture, platform) = program.system();
        Analyzer::with_cpu(program, Cpu::new(architecture, platform, Default::default()))
    }

    /// The same for another processor.
    pub fn with_cpu(program: &'a dyn Program, cpu: Cpu) -> Analyzer<'a> {
        Analyzer {
            program,
            cpu: cpu.into(),
            depth: 12,
            budget: u64::MAX,
            summaries: FxHashMap::default(),
            firsts: RefCell::default(),
            declared: RefCell::default(),
        }
    }

    /// The instruction set.
    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// The program.
    pub fn program(&self) -> &'a dyn Program {
        self.program
    }

    /// Recovers the function that starts at `at`. Trouble beyond its first instruction is in [`Function::gaps`].
    pub fn function(&mut self, at: Location) -> Result<Function, Error> {
        explore::function(self, at, self.depth)
    }

    /// The registers that the code at a return address goes on to use.
    pub fn used_after(&self, address: u64) -> Slots {
        self.lift(self.cpu.entry(address), u64::MAX).map_or(Slots::NONE, |it| unread::used_at_start(&it))
    }

    /// The block at `at`, from at most so many bytes.
    fn lift(&self, at: Location, limit: u64) -> Result<Arc<Block>, Error> {
        let (code, isa) = (self.program.code(at.address), &self.cpu.isa);
        if code.is_empty() {
            return Err(Error::Data(at.address));
        }
        let cut = &code[..code.len().min(usize::try_from(limit).unwrap_or(usize::MAX))];
        let lifted = isa.lift(at, cut).or_else(|_| isa.lift(at, &code));
        let mut block = lifted.map_err(|cause| Error::Instruction(at.address, cause))?;
        ir::passes::remove_dead_code(&mut block, isa.flags());
        Ok(block.into())
    }
}
