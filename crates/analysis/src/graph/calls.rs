//! What a call does to its caller: read from the callee, or else guessed from its name and from the call.

use std::sync::Arc;

use image::{Architecture, Platform};
use ir::{BinaryOp, Block, Exit, Location, Mode, Op, Slot, Slots, Transfer, Value};

use super::run::Run;
use super::{Analyzer, Call, Callee, Ending, Function, Summary, explore};
use crate::runtime::{self, Passing};
use crate::{Cpu, Signature, Source, State};

/// The most instructions in a thunk.
const THUNK: u32 = 5;
/// The most instructions in a helper that makes or removes its caller's frame.
const HELPER: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub address: u64,
    pub target: Value,
    pub mode: Mode,
    /// Where it returns to, unless it is a tail call.
    pub back: Option<u64>,
    /// How many levels of callees may be read.
    pub depth: u32,
}

/// Takes `run` through a call. `exit` becomes the state in which the callee starts.
pub(super) fn follow(analyzer: &mut Analyzer, run: &mut Run, mut site: Site, exit: &mut State) -> Call {
    let first = through_thunks(analyzer, run, &mut site);
    *exit = run.state.clone();
    let callee = match (run.terms.number(site.target), &first) {
        (Some(address), Some(_)) => Callee::Code(address),
        (Some(address), None) => Callee::Import(address),
        (None, _) => Callee::Computed(site.target),
    };
    let name = run.terms.number(site.target).and_then(|address| run.program.name(address));
    let read = first.as_ref().and_then(|block| analyzer.summary(block.start, site.depth));
    let mut summary = read.unwrap_or_else(|| Arc::new(guess(analyzer, run, site, name)));
    let is_end = |back| {
        run.program.is_function(back)
            || analyzer
                .lift(Location { address: back, mode: site.mode }, 4)
                .is_err_and(|it| it == super::Error::Data(back))
    };
    if summary.returns.is_some()
        && (name.is_some_and(runtime::never_returns) || site.back.is_some_and(is_end))
    {
        Arc::make_mut(&mut summary).returns = None;
    }
    let cpu = run.cpu;
    // The function's own stack arguments that a tail call passes on get their terms here.
    if let (Some(sp), None, Some(signature)) = (run.sp(), site.back, &summary.signature) {
        for input in &signature.inputs {
            if let crate::Place::Stack(offset) = input.place {
                run.terms.leaf(Source::Stack(sp + offset), cpu.word);
            }
        }
    }
    // Helpers that fetch their return address, or that move the stack pointer, are run in place.
    let is_helper = |block: &&Arc<Block>| {
        matches!(block.exit, Exit::Transfer { kind: Transfer::Return, .. })
            && block.instructions <= HELPER
            && cpu.architecture == Architecture::X86
            && (summary.pops.is_none_or(|it| it < 0) || fetches_return_address(cpu, block))
    };
    match first.as_ref().filter(is_helper) {
        Some(block) => _ = run.block(block),
        None => {
            if summary.pops.is_none() && summary.is_read && !probes_stack(run, &summary) {
                Arc::make_mut(&mut summary).pops = Some(guess_pops(analyzer, run, site, name));
            }
            let declared =
                analyzer.declared(run, site).and_then(|it| Some(it.sizes.as_ref()?.iter().sum::<i64>()));
            let base = run.sp().filter(|_| summary.pops == Some(0) && summary.signature.is_none());
            let may_pop = cpu.architecture == Architecture::X86 && cpu.platform == Platform::Windows;
            run.state.guesses += u32::from(may_pop && !summary.is_read && declared.is_none());
            apply(run, site, &summary);
            if let Some(sp) = base {
                run.state.pushed.retain(|&it| declared.is_some_and(|bytes| it > sp + bytes));
            }
        }
    }
    Call { address: site.address, callee, summary }
}

fn fetches_return_address(cpu: &Cpu, block: &Block) -> bool {
    let is_top =
        |value: Value| matches!(block.code[value].op, Op::Load(it) if block.code[it].op == Op::Get(cpu.sp));
    block.code.0.iter().any(|inst| matches!(inst.op, Op::Set(_, value) if is_top(value)))
}

/// Whether the callee is x86's `_chkstk`, which moves the stack pointer down by eax.
fn probes_stack(run: &Run, summary: &Summary) -> bool {
    let size = run.cpu.integer_results[0];
    run.cpu.architecture == Architecture::X86
        && summary.pops.is_none()
        && summary.kept.contains(run.cpu.fp)
        && run.terms.number(run.state.get(size)).is_some_and(|bytes| bytes >= 0x1000)
}

/// Runs the jumps by which a call reaches its function, and gives that function's first block.
fn through_thunks(analyzer: &Analyzer, run: &mut Run, site: &mut Site) -> Option<Arc<Block>> {
    for hops in 0.. {
        let at = Location { address: run.terms.number(site.target)?, mode: site.mode };
        let block = analyzer
            .firsts
            .borrow_mut()
            .entry(at)
            .or_insert_with(|| analyzer.lift(at, u64::MAX).ok())
            .clone()?;
        let only_jumps = block.instructions <= THUNK
            && hops < 4
            && !block.code.0.iter().any(|inst| matches!(inst.op, Op::Store(..) | Op::TrapIf(..)));
        site.target = match block.exit {
            Exit::Jump(next)
                if only_jumps && block.instructions == 1 && run.program.name(at.address).is_none() =>
            {
                run.terms.constant(run.cpu.word, next.address.into())
            }
            Exit::Transfer { kind: Transfer::Jump, address, .. }
                if only_jumps && block.code.constant(address).is_none() =>
            {
                run.block(&block)[address.index()]
            }
            _ => return Some(block),
        };
    }
    None
}

fn apply(run: &mut Run, site: Site, summary: &Summary) {
    let cpu = run.cpu;
    let sp = run.terms.add(run.state.get(cpu.sp), cpu.return_address_bytes() + summary.pops.unwrap_or(0));
    let size = run.state.get(cpu.integer_results[0]);
    let sp = if summary.pops.is_some() {
        sp
    } else {
        run.terms.emit(cpu.word, Op::Binary(BinaryOp::Sub, sp, size))
    };
    let mut result = run.terms.results(site.address, cpu.isa.slots().len());
    for (info, n) in cpu.isa.slots().iter().zip(0..).filter(|&(_, n)| !summary.kept.contains(Slot(n))) {
        run.state.set(Slot(n), result(Slot(n), info.ty));
    }
    drop(result);
    run.state.set(cpu.sp, sp);
    if let Some(sp) = run.sp() {
        run.state.release(sp);
    }
    // What a callee has read, and left for the caller to pop, is no argument of a later call.
    if let (Some(0), Some(sp)) = (summary.pops, run.sp()) {
        let last = summary.signature.as_ref().and_then(|it| it.inputs.last());
        if let Some(crate::Place::Stack(offset)) = last.map(|it| it.place) {
            run.state.pushed.retain(|&it| it >= sp + offset);
        }
    }
    let results = summary.signature.iter().flat_map(|it| &it.results).filter(|it| it.is_sure);
    let inputs = summary.signature.iter().flat_map(|it| &it.inputs);
    let read =
        inputs.filter_map(|it| if let crate::Place::Register(slot) = it.place { Some(slot) } else { None });
    let touched = (Slots(u128::MAX) - summary.kept) | read.collect();
    run.state.unread = run.state.unread.after((touched, results.map(|it| it.slot).collect()));
    run.state.disturb(site.address, run.terms);
}

impl Analyzer<'_> {
    /// What the code at `at` does, if there is depth and budget left to read it.
    fn summary(&mut self, at: Location, depth: u32) -> Option<Arc<Summary>> {
        let may_read = depth > 0 && (self.budget > 0 || depth == self.depth);
        match self.summaries.get(&at) {
            Some((read_to, summary)) if *read_to >= depth || !may_read => return summary.clone(),
            _ if !may_read => return None,
            _ => self.summaries.insert(at, (u32::MAX, None)),
        };
        let function = explore::function(self, at, depth - 1).ok();
        let summary = function.and_then(|function| self.summarise(&function)).map(Arc::new);
        // Reading a function again, one level deeper each time, would cost more than it tells.
        self.summaries.insert(at, (if depth > 2 { u32::MAX } else { depth }, summary.clone()));
        summary
    }

    /// What a function does to its caller, unless it was lost on every way to its end.
    pub fn summarise(&self, function: &Function) -> Option<Summary> {
        let cpu = &self.cpu;
        let (mut modes, mut pops, mut kept) = (Vec::new(), Vec::new(), Slots(u128::MAX));
        for node in &function.nodes {
            let sp = function.stack_offset(cpu, node.exit.get(cpu.sp));
            match (&node.ending, node.block.exit) {
                (Ending::Return, Exit::Transfer { mode, .. }) => {
                    modes.push(Mode(node.block.code.constant(mode).unwrap_or_default() as u64));
                    pops.push(sp.map(|sp| sp - cpu.return_address_bytes()).filter(|&it| it <= 0xFFFF));
                    // A guess about a callee may have misled the count, but not the instruction itself.
                    if function.nodes.iter().any(|node| node.call().is_some()) {
                        *pops.last_mut()? = Some(popped_by_return(cpu, &node.block))
                            .filter(|_| sp.is_some() || function.nodes.len() > 4);
                    }
                }
                (Ending::TailCall(call), _) if let Some(mode) = call.summary.returns => {
                    modes.push(mode);
                    pops.extend(call.summary.is_read.then_some(call.summary.pops));
                    kept = kept & call.summary.kept;
                }
                _ => continue,
            }
            let same = (0..cpu.isa.slots().len() as u8)
                .map(Slot)
                .filter(|&it| node.exit.get(it) == function.entry.get(it));
            kept = kept & same.collect();
        }
        let deepest = modes.into_iter().max_by_key(|&mode| cpu.x87_stack(mode).len());
        let returns = deepest.map(|mode| cpu.moving_x87(mode, 0, 0));
        if returns.is_none() && function.gaps().next().is_some() {
            return None;
        }
        if function.nodes.len() > 1 {
            kept |= cpu.preserved
                - returns.iter().flat_map(|&mode| cpu.x87_stack(mode).first().copied()).collect();
        }
        let pops = match cpu.architecture {
            Architecture::X86 => {
                pops.first().copied().flatten().filter(|&first| pops.iter().all(|&it| it == Some(first)))
            }
            _ => Some(0),
        };
        let signature = Some(Signature::of(function, self.program, cpu).0);
        Some(Summary { returns, pops, kept, is_read: true, signature })
    }
}

/// The operand of the `ret` that ends `block`.
pub(crate) fn popped_by_return(cpu: &Cpu, block: &Block) -> i64 {
    let Exit::Transfer { address, .. } = block.exit else { return 0 };
    let after = block.code.0.iter().rev().find_map(|inst| match inst.op {
        Op::Set(slot, value) if slot == cpu.sp => Some(value),
        _ => None,
    });
    match (block.code[address].op, after) {
        (Op::Load(before), Some(after)) => {
            block.code.split_offset(after).1 - block.code.split_offset(before).1 - cpu.return_address_bytes()
        }
        _ => 0,
    }
}

fn guess(analyzer: &Analyzer, run: &Run, site: Site, name: Option<&str>) -> Summary {
    let cpu = run.cpu;
    let (pops, pushes) = match name.and_then(runtime::maths) {
        _ if cpu.is_arm64() => (0, false),
        Some(maths) if maths.passing == Passing::X87 => (maths.arity, true),
        Some(maths) => (0, maths.passing == Passing::Plain && cpu.architecture == Architecture::X86),
        None if name.is_some_and(runtime::is_ftol) => (1, false),
        None if let Some(declared) = analyzer.declared(run, site) => {
            (0, declared.returns_float && cpu.architecture == Architecture::X86)
        }
        None => (0, site.back.is_some_and(|back| takes_x87_result(analyzer, back, site.mode))),
    };
    let returns = cpu.moving_x87(site.mode, pops, pushes.into());
    let kept = cpu.preserved - cpu.x87_stack(returns).into_iter().take(pushes.into()).collect();
    Summary {
        returns: Some(returns),
        pops: Some(guess_pops(analyzer, run, site, name)),
        kept,
        is_read: false,
        signature: name.and_then(|name| Signature::of_runtime(name, cpu, site.mode)),
    }
}

/// The blocks that follow a call on one path, up to the next call.
fn blocks_after(analyzer: &Analyzer, at: Location) -> impl Iterator<Item = Arc<Block>> {
    let next = |block: &Arc<Block>| match block.exit {
        Exit::Jump(next) | Exit::Branch(_, _, next) => analyzer.lift(next, u64::MAX).ok(),
        Exit::Transfer { .. } => None,
    };
    std::iter::successors(analyzer.lift(at, u64::MAX).ok(), next).take(3)
}

/// Whether the code after a call uses a value that the callee has left on the x87 stack.
fn takes_x87_result(analyzer: &Analyzer, address: u64, mode: Mode) -> bool {
    let cpu = &analyzer.cpu;
    let mode = cpu.moving_x87(mode, 0, 1);
    let result = cpu.x87_stack(mode)[0];
    (cpu.platform != Platform::Windows || cpu.architecture == Architecture::X86)
        && blocks_after(analyzer, Location { address, mode }).any(|block| {
            block.code.0.iter().any(|inst| match inst.op {
                Op::Get(slot) => slot == result,
                Op::Begin { mode, .. } => !cpu.x87_stack(mode).contains(&result),
                _ => false,
            })
        })
}

/// On 32-bit Windows, an unknown callee may pop its arguments.
fn guess_pops(analyzer: &Analyzer, run: &Run, site: Site, name: Option<&str>) -> i64 {
    let cpu = run.cpu;
    let declared = analyzer.declared(run, site).filter(|_| cpu.architecture == Architecture::X86);
    match declared.as_deref() {
        Some(runtime::Declared { pops: false, .. }) => return 0,
        Some(runtime::Declared { sizes: Some(sizes), .. }) => return sizes.iter().sum(),
        _ => {}
    }
    let (Some(back), Some(sp)) = (site.back, run.sp()) else { return 0 };
    let library = run.terms.number(site.target).and_then(|it| run.program.library(it)).map(str::to_lowercase);
    if cpu.architecture != Architecture::X86 || cpu.platform != Platform::Windows {
        return 0;
    }
    if let Some(bytes) = name.zip(library).and_then(|(name, library)| runtime::pops(name, &library)) {
        return bytes;
    }
    let pushed = (1..).take_while(|n| run.state.pushed.contains(&(sp + 4 * n))).count() as i64 * 4;
    let Some(block) = blocks_after(analyzer, Location { address: back, mode: site.mode }).next() else {
        return pushed;
    };
    let moves = block.code.0.iter().find_map(|inst| match inst.op {
        Op::Set(slot, value) if slot == cpu.sp => Some((inst.address, block.code.split_offset(value))),
        _ => None,
    });
    let Some((address, (Some(base), distance))) = moves else { return pushed };
    let instruction = || block.code.0.iter().filter(move |inst| inst.address == address);
    let touches_memory = instruction().any(|inst| matches!(inst.op, Op::Store(..) | Op::Load(_)));
    let pops_scratch = instruction()
        .any(|inst| matches!(inst.op, Op::Set(slot, _) if (cpu.general - cpu.preserved).contains(slot)));
    match distance {
        _ if block.code[base].op != Op::Get(cpu.sp) => pushed,
        // GCC keeps room for arguments in its frame, and takes back what a callee has popped.
        ..0 if !touches_memory && address == back && pushed <= 8 && analyzer.stores_arguments(run) => {
            -distance
        }
        0.. if declared.is_none() && (!touches_memory || pops_scratch) && distance <= pushed + 16 => 0,
        _ => pushed,
    }
}

impl Analyzer<'_> {
    /// What the name of a call's target says of its parameters.
    fn declared(&self, run: &Run, site: Site) -> Option<Arc<runtime::Declared>> {
        let address = run.terms.number(site.target)?;
        let read = || Some(runtime::declared(self.program.name(address)?)?.into());
        self.declared.borrow_mut().entry(address).or_insert_with(read).clone()
    }

    /// Whether the block before a call has written the first argument without moving the stack pointer.
    fn stores_arguments(&self, run: &Run) -> bool {
        let first = run.sp().map(|sp| sp + 4);
        let store = run.accesses.iter().rfind(|it| it.writes && run.offset(it.address) == first);
        // A push is at most two bytes, unless its operand is a constant or in memory.
        store.is_some_and(|it| {
            !matches!(self.program.code(it.instruction).first(), Some(0x50..=0x57 | 0x68 | 0x6A | 0xFF))
        })
    }
}
