//! What the registers and the stack hold at one point.

use std::borrow::Cow;

use ir::{Op, Slot, Type, UnaryOp, Value};

use crate::graph::Unread;
use crate::{Cpu, Source, Terms};

/// The most conditions that are remembered.
const FACTS: usize = 4;
/// The most stack cells that are followed. Further locals hold unknown values.
const CELLS: usize = 1024;

/// The term in each register and stack cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    registers: Vec<Value>,
    /// By their offset from the first stack pointer, none overlapping.
    cells: Vec<(i64, Value)>,
    /// Stands for all other memory: loads of one address agree while this does.
    pub(crate) memory: Value,
    /// The conditions of the last branches, with their outcomes.
    pub(crate) facts: Vec<(Value, bool)>,
    /// Whether a pointer may lead into the stack.
    pub(crate) exposed: bool,
    /// The offsets of the words that were pushed, and that no call has taken yet.
    pub(crate) pushed: Vec<i64>,
    pub(crate) unread: Unread,
    /// The offsets at which the x87's control word was saved. No pointer leads there.
    pub(crate) saved_modes: Vec<i64>,
    /// How many guesses at what a callee pops the stack pointer rests on.
    pub(crate) guesses: u32,
}

impl State {
    pub(crate) fn at_entry(cpu: &Cpu, terms: &mut Terms) -> State {
        let slots = cpu.isa.slots().iter().zip(0..);
        State {
            registers: slots.map(|(info, n)| terms.register(Slot(n), info.ty)).collect(),
            cells: Vec::new(),
            memory: terms.leaf(Source::Undefined, Type::Void),
            facts: Vec::new(),
            exposed: false,
            pushed: Vec::new(),
            unread: Unread::NONE,
            saved_modes: Vec::new(),
            guesses: 0,
        }
    }

    /// The term in a register.
    pub fn get(&self, slot: Slot) -> Value {
        self.registers[slot.index()]
    }

    /// What was written to the stack, by its offset from the first stack pointer.
    pub fn cells(&self) -> &[(i64, Value)] {
        &self.cells
    }

    pub(crate) fn set(&mut self, slot: Slot, term: Value) {
        self.registers[slot.index()] = term;
    }

    pub(crate) fn learn(&mut self, condition: Value, holds: bool) {
        self.facts.truncate(FACTS - 1);
        self.facts.insert(0, (condition, holds));
    }

    /// The cell that holds the byte at `offset`, or what stands there if nothing was written.
    fn cell(&self, offset: i64, word: Type, terms: &mut Terms) -> (i64, Value) {
        let after = self.cells.partition_point(|&(start, _)| start <= offset);
        match self.cells[..after].last() {
            Some(&(start, term)) if offset < start + terms[term].ty.bytes() as i64 => (start, term),
            _ => {
                let start = offset & -(word.bytes() as i64);
                (start, terms.leaf(if start < 0 { Source::Undefined } else { Source::Stack(start) }, word))
            }
        }
    }

    pub(crate) fn load(&self, offset: i64, ty: Type, word: Type, terms: &mut Terms) -> Value {
        let (size, (start, term)) = (ty.bytes() as i64, self.cell(offset, word, terms));
        let next = self.cells.get(self.cells.partition_point(|&(other, _)| other <= offset));
        let is_cut = next.is_some_and(|&(other, _)| other < offset + size);
        let (within, length) = (offset - start, terms[term].ty.bytes() as i64);
        if !is_cut && within == 0 && length == size {
            return terms.emit(ty, Op::Unary(UnaryOp::Bitcast, term));
        }
        if !is_cut && within % size == 0 && within + size <= length {
            return terms.emit(ty, Op::Extract(term, (within / size) as u8));
        }
        let piece = Type::integer(if ty == Type::F80 { 2 } else { size as usize / 2 }).unwrap_or(Type::I8);
        let (step, mut whole) = (piece.bytes() as i64, terms.constant(ty, 0));
        for n in 0..size / step {
            let part = self.load(offset + n * step, piece, word, terms);
            whole = terms.emit(ty, Op::Insert(whole, n as u8, part));
        }
        whole
    }

    pub(crate) fn store(&mut self, offset: i64, term: Value, terms: &mut Terms) {
        let end = offset + terms[term].ty.bytes() as i64;
        let first = self.cells.partition_point(|&(at, old)| at + terms[old].ty.bytes() as i64 <= offset);
        let last = self.cells.partition_point(|&(at, _)| at < end);
        let mut new = vec![(offset, term)];
        for &(start, old) in &self.cells[first..last] {
            let length = terms[old].ty.bytes() as i64;
            let step = 1 << ((offset - start) | (end - start) | length | 8).trailing_zeros();
            let piece = Type::integer(step as usize).unwrap_or(Type::I8);
            for n in (0..length / step).filter(|n| !(offset..end).contains(&(start + n * step))) {
                new.push((start + n * step, terms.emit(piece, Op::Extract(old, n as u8))));
            }
        }
        new.sort_unstable();
        if self.cells.len() < CELLS || first < last || offset >= 0 {
            self.cells.splice(first..last, new);
        }
    }

    /// Drops the cells below the stack pointer.
    pub(crate) fn release(&mut self, sp: i64) {
        self.cells.retain(|&(offset, _)| offset >= sp);
        self.pushed.retain(|&offset| offset >= sp);
    }

    /// The instruction at `address` may have written anywhere. Only constants in the stack are given up,
    /// since no other term decides where the code goes.
    pub(crate) fn disturb(&mut self, address: u64, terms: &mut Terms) {
        self.memory = terms.leaf(Source::Changed(address, 0), Type::Void);
        for (offset, term) in self.cells.iter_mut().filter(|_| self.exposed) {
            if terms.number(*term).is_some() && !self.saved_modes.contains(offset) {
                *term = terms.leaf(Source::Changed(address, *offset), terms[*term].ty);
            }
        }
    }

    /// The state at a block with several ways in. `varying` holds the places that have ever differed there.
    pub(crate) fn join(
        states: &[Cow<State>],
        node: usize,
        varying: &mut Vec<i64>,
        word: Type,
        terms: &mut Terms,
    ) -> State {
        /// The places' numbers: stack offsets, and below those the registers and memory.
        const REGISTERS: i64 = i64::MIN + 1;
        let mut merge = |place: i64, values: &mut Vec<Value>, terms: &mut Terms| {
            values.dedup();
            let position = varying.binary_search(&place);
            if values.len() == 1 && position.is_err() {
                return values[0];
            }
            position.unwrap_or_else(|position| {
                varying.insert(position, place);
                position
            });
            let term = terms.leaf(Source::Merge(node, place), terms[values[0]].ty);
            terms.merged.entry(term).or_default().clone_from(values);
            term
        };
        let (mut joined, mut values) = (State::clone(&states[0]), Vec::new());
        for (n, term) in joined.registers.iter_mut().enumerate() {
            values.clear();
            values.extend(states.iter().map(|state| state.registers[n]));
            *term = merge(REGISTERS + n as i64, &mut values, terms);
        }
        joined.memory = merge(i64::MIN, &mut states.iter().map(|state| state.memory).collect(), terms);
        for state in &states[1..] {
            joined.facts.retain(|fact| state.facts.contains(fact));
            joined.pushed.retain(|offset| state.pushed.contains(offset));
            joined.saved_modes.retain(|offset| state.saved_modes.contains(offset));
            joined.guesses = joined.guesses.min(state.guesses);
            joined.exposed |= state.exposed;
            joined.unread = joined.unread.join(state.unread);
            for &(offset, term) in &state.cells {
                if joined.cells.binary_search_by_key(&offset, |cell| cell.0).is_err() {
                    joined.store(offset, term, terms);
                }
            }
        }
        for (offset, term) in &mut joined.cells {
            let ty = terms[*term].ty;
            values.clear();
            for state in states {
                let same = state.cells.binary_search(&(*offset, *term)).is_ok();
                values.push(if same { *term } else { state.load(*offset, ty, word, terms) });
            }
            *term = merge(*offset, &mut values, terms);
        }
        joined
    }
}
