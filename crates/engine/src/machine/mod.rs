//! A guest: its registers and memory, and the ways back to earlier states.

mod run;
mod series;

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use ir::{Isa, Location, Slot, Slots, Type};

use crate::blocks::Blocks;
use crate::calls::Calls;
use crate::context::{from_stored, to_stored};
use crate::interpreter::Interpreter;
use crate::jit::Jit;
use crate::memory::{Layout, Source};
use crate::{Branch, Memory, Observer, interrupt};
pub use series::{Move, Place, Reached, Records, Routine, Series};

const ALL_SLOTS: Slots = Slots(u128::MAX);
/// The most registers that a rollback restores one by one. For more, copying all is quicker.
const FEW_SLOTS: usize = 24;

/// How guest code is run. All three give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Starts in the interpreter and compiles what turns out to be hot.
    #[default]
    Jit,
    /// The reference: runs each operation as it was lifted.
    Interpreter,
    /// Compiles everything at first sight. Slow; for testing the JIT.
    EagerJit,
}

/// What a machine has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Guest instructions run, by either engine.
    pub instructions: u64,
    /// Those of them that the interpreter ran.
    pub interpreted: u64,
    /// Regions compiled.
    pub regions: u64,
}

/// A guest's registers and memory, from which any thread can make machines.
#[derive(Clone)]
pub struct Snapshot {
    isa: Arc<dyn Isa>,
    layout: Layout,
    slots: Vec<u128>,
    gates: Range<u64>,
}

impl Snapshot {
    /// The value of every slot.
    pub fn registers(&self) -> &[u128] {
        &self.slots
    }

    /// The pages that no longer hold what they were mapped with, by their addresses.
    pub fn changed_pages(&self) -> std::collections::BTreeMap<u64, &[u8]> {
        self.layout.changed.iter().map(|(&address, page)| (address, &page[..])).collect()
    }
}

/// What one machine has made of a guest's code, for the machines of other threads.
pub struct Translations {
    blocks: Blocks,
    jit: Option<Jit>,
    sources: Vec<Source>,
}

/// One guest thread with its memory.
pub struct Machine {
    /// The guest's memory.
    pub memory: Memory,
    types: Vec<Type>,
    /// The registers at the checkpoint.
    saved_slots: Vec<u128>,
    /// Those that the host has written since.
    written: Slots,
    /// The registers that the last rollback restored, with their values if they are few.
    restored: (Slots, Option<Vec<(Slot, u128)>>),
    gates: Range<u64>,
    passes_hook: bool,
    calls: Calls,
    blocks: Blocks,
    interpreter: Interpreter,
    jit: Option<Jit>,
    statistics: Statistics,
    /// The count of instructions at which it asks whether to stop.
    next_poll: u64,
    was_interrupted: bool,
}

impl Machine {
    /// A guest with no memory and every register zero. Fails if the host has no address space for it.
    pub fn new(isa: Arc<dyn Isa>, engine: Engine) -> io::Result<Machine> {
        let (slots, layout) = (vec![0; isa.slots().len()], Layout::new(isa.address_type().mask() as u64));
        Machine::from_snapshot(&Snapshot { isa, layout, slots, gates: 0..0 }, engine)
    }

    /// A guest in the state of `snapshot`, which is also its checkpoint.
    pub fn from_snapshot(snapshot: &Snapshot, engine: Engine) -> io::Result<Machine> {
        let mut machine = Machine {
            memory: Memory::new(snapshot.layout.clone())?,
            types: snapshot.isa.slots().iter().map(|slot| slot.ty).collect(),
            saved_slots: snapshot.slots.clone(),
            written: ALL_SLOTS,
            restored: (ALL_SLOTS, None),
            gates: snapshot.gates.clone(),
            passes_hook: false,
            calls: Calls::default(),
            blocks: Blocks::new(snapshot.isa.clone(), engine != Engine::Interpreter),
            interpreter: Interpreter::default(),
            jit: (engine != Engine::Interpreter).then(|| Jit::new(engine == Engine::EagerJit)),
            statistics: Statistics::default(),
            next_poll: interrupt::next_poll(0),
            was_interrupted: false,
        };
        machine.rollback();
        Ok(machine)
    }

    /// The present registers and memory.
    pub fn snapshot(&mut self) -> Snapshot {
        let slots = self.registers();
        Snapshot {
            isa: self.blocks.isa.clone(),
            layout: self.memory.share(),
            slots,
            gates: self.gates.clone(),
        }
    }

    /// Makes the present registers and memory those that [`Machine::rollback`] returns to.
    pub fn checkpoint(&mut self) {
        self.saved_slots.copy_from_slice(&self.memory.window.context().slots[..self.types.len()]);
        (self.written, self.restored) = (Slots::NONE, (ALL_SLOTS, None));
        self.memory.checkpoint();
    }

    /// Returns to the checkpoint, in time that depends only on what was written since.
    #[inline(always)]
    pub fn rollback(&mut self) {
        let changeable = self.changeable();
        if changeable != self.restored.0 {
            self.list_restored(changeable);
        }
        let slots = &mut self.memory.window.context_mut().slots;
        match &self.restored.1 {
            Some(few) => few.iter().for_each(|&(slot, bits)| slots[slot.index() % Slot::LIMIT] = bits),
            None => slots[..self.types.len()].copy_from_slice(&self.saved_slots),
        }
        self.written = Slots::NONE;
        self.memory.rollback();
    }

    #[cold]
    fn list_restored(&mut self, slots: Slots) {
        let few = slots
            .iter()
            .nth(FEW_SLOTS)
            .is_none()
            .then(|| slots.iter().map(|it| (it, self.saved_slots[it.index()])).collect());
        self.restored = (slots, few);
    }

    /// The registers that may differ from the checkpoint's.
    #[inline]
    pub fn changeable(&self) -> Slots {
        self.written | self.blocks.written
    }

    /// All that it has lifted and compiled, for [`Machine::adopt`].
    pub fn translations(&mut self) -> Translations {
        self.forget_stale_code();
        Translations { blocks: self.blocks.clone(), jit: self.jit.clone(), sources: self.memory.sources() }
    }

    /// Takes another machine's translations in place of its own, and shares their code. Tells whether they
    /// fit, which they do if both have the same engine and hooks, and the same bytes behind them.
    pub fn adopt(&mut self, Translations { blocks, jit, sources }: &Translations) -> bool {
        let kind = |jit: &Option<Jit>| jit.as_ref().map(Jit::is_eager);
        let fits =
            self.blocks.is_like(blocks) && kind(&self.jit) == kind(jit) && self.memory.depend_on(sources);
        if fits {
            self.jit.iter_mut().for_each(|own| own.forget(0, true, &mut self.memory));
            self.written |= self.blocks.written;
            (self.blocks, self.jit) = (blocks.clone(), jit.clone());
        }
        fits
    }

    /// Sets the addresses at which the guest hands over to the host, such as a return address or an
    /// import. They must not be executable memory.
    pub fn set_gates(&mut self, gates: Range<u64>) {
        self.gates = gates;
    }

    /// Sets the instructions before which the guest stops with all its state exact. Snapshots have none.
    pub fn set_hooks(&mut self, hooks: BTreeSet<u64>) {
        if hooks != self.blocks.hooks {
            self.blocks.restart(hooks);
            self.jit.iter_mut().for_each(|jit| jit.forget(0, true, &mut self.memory));
        }
    }

    /// Lets the next run begin with a hooked instruction, and not stop before it.
    pub fn pass_hook(&mut self) {
        self.passes_hook = true;
    }

    /// All registers, in a form that only [`Machine::set_registers`] reads.
    pub fn registers(&self) -> Vec<u128> {
        self.memory.window.context().slots[..self.types.len()].to_vec()
    }

    /// Puts back what [`Machine::registers`] gave.
    pub fn set_registers(&mut self, registers: &[u128]) {
        self.written = ALL_SLOTS;
        self.memory.window.context_mut().slots[..self.types.len()].copy_from_slice(registers);
    }

    /// The bits of a register.
    #[inline]
    pub fn get(&self, slot: Slot) -> u128 {
        from_stored(self.types[slot.index()], self.memory.window.context().slots[slot.index()])
    }

    /// The bits of an integer or vector register that differ from the checkpoint's. Those above its width mean nothing.
    #[inline]
    pub fn changes(&self, slot: Slot) -> u128 {
        self.memory.window.context().slots[slot.index()] ^ self.saved_slots[slot.index()]
    }

    /// Writes a register. Bits that it has no room for are dropped.
    #[inline]
    pub fn set(&mut self, slot: Slot, bits: u128) {
        let ty = self.types[slot.index()];
        self.written |= Slots::of(slot);
        self.memory.window.context_mut().slots[slot.index()] = to_stored(ty, bits & ty.mask());
    }

    /// Where the guest stopped.
    #[inline]
    pub fn location(&self) -> Location {
        self.memory.window.context().location
    }

    /// Changes what [`Machine::location`] says.
    pub fn set_location(&mut self, at: Location) {
        self.memory.window.context_mut().location = at;
    }

    /// The return addresses of the calls that the last run made and has not returned from, outermost
    /// first. A call that the guest abandoned stays until one further out returns.
    pub fn calls(&self) -> &[u64] {
        &self.calls.0
    }

    /// Has the interpreter run everything from now on, and show `observer` what it computes.
    pub fn observe(&mut self, observer: impl Observer) {
        self.jit.take().iter_mut().for_each(|jit| jit.forget(0, true, &mut self.memory));
        self.interpreter.observer = Some(Box::new(observer));
    }

    /// From now on, keeps a block only when it runs a second time. That is quicker for code that runs once, and
    /// leaves [`Machine::branches`] and [`Machine::reached`] incomplete.
    pub fn skim(&mut self) {
        self.blocks.start_skimming();
    }

    /// The observer, if it is of this type.
    pub fn observer<T: Observer>(&mut self) -> Option<&mut T> {
        (&mut **self.interpreter.observer.as_mut()? as &mut dyn std::any::Any).downcast_mut()
    }

    /// The conditional branches that have run since the machine was made, some more than once. Under
    /// [`Engine::EagerJit`] the list is incomplete.
    pub fn branches(&self) -> impl Iterator<Item = Branch> {
        self.blocks.branches()
    }

    /// The blocks that have run, in no order. With [`Engine::EagerJit`], those that were compiled ahead are missing.
    pub fn reached(&self) -> impl Iterator<Item = &ir::Block> {
        self.blocks.reached()
    }

    /// The type of each slot.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// The block at `at`, if the code there can be lifted.
    pub fn block(&mut self, at: Location) -> Option<Arc<ir::Block>> {
        self.blocks.lift(&mut self.memory, at).ok().map(|cached| cached.block.clone())
    }

    /// What the machine has done so far.
    #[inline]
    pub fn statistics(&self) -> Statistics {
        Statistics { regions: self.jit.as_ref().map_or(0, Jit::regions_compiled), ..self.statistics }
    }
}
