//! Calls that end as the last one did, which the engine can make in a loop of its own.

use abi::{Extension, Piece, Register};
use engine::{Move, Place, Records, Routine};
use ir::Location;

use super::{Halt, Runner};

/// After this many runs in a row that end in other circumstances than the usual ones, theirs are taken.
const ODDITY_LIMIT: u32 = 8;

impl Runner<'_> {
    /// Calls the function from the state at loading. It allocates nothing once the code is warm.
    ///
    /// # Panics
    /// If a buffer is shorter than [`Prepared::input`](super::Prepared::input) or
    /// [`Prepared::output_len`](super::Prepared::output_len).
    #[inline]
    pub fn run(&mut self, input: &[u8], output: &mut [u8]) -> Result<(), Halt> {
        let sizes = [input.len(), output.len()];
        self.run_some(Records { inputs: input, outputs: output, sizes, count: 1 }).1
    }

    /// Makes the first of some calls, and perhaps more. Gives their number, and how the last has ended. The
    /// others have returned, with no [circumstances](Self::circumstances) beyond the usual ones.
    #[inline]
    pub(crate) fn run_some(&mut self, records: Records) -> (usize, Result<(), Halt>) {
        let Records { inputs, outputs, sizes, count } = records;
        let records = Records { inputs, outputs: &mut *outputs, sizes, count };
        self.visits.reset();
        let reached =
            self.usual.and_then(|_| self.machine.run_series(&mut self.series, records, self.budget));
        let Some(reached) = reached else {
            return (1, self.run_alone(&inputs[..sizes[0]], &mut outputs[..sizes[1]]));
        };
        self.instructions_before = reached.instructions_before;
        if reached.calls > 1 || reached.stop.is_none() {
            self.oddities = 0;
        }
        let Some(stop) = reached.stop else { return (reached.calls, Ok(())) };
        let [input, output] = sizes.map(|size| (reached.calls - 1) * size..reached.calls * size);
        (reached.calls, self.finish(stop, &inputs[input], &mut outputs[output]))
    }

    /// Takes the run that has just passed every check as the usual one, if there is none or it no longer is.
    #[inline]
    pub(super) fn note_usual(&mut self) {
        let circumstances = self.circumstances();
        self.oddities = if self.usual == Some(circumstances) { 0 } else { self.oddities.saturating_add(1) };
        if (self.usual.is_none() || self.oddities > ODDITY_LIMIT) && self.prepared.is_plain() {
            self.usual = Some(circumstances);
            self.describe_series();
        }
    }

    #[cold]
    fn describe_series(&mut self) {
        let (prepared, isa, stack) = (self.prepared, self.prepared.isa, self.x87_stack());
        let whole =
            |bytes: &std::ops::Range<usize>, place| Move { bytes: bytes.clone(), place, widening: None };
        let widened = |piece: &Piece, place| Move {
            widening: (piece.extension != Extension::None).then_some(piece.extension == Extension::Sign),
            ..whole(&piece.bytes, place)
        };
        let inputs = (prepared
            .to_memory
            .iter()
            .map(|(bytes, address)| whole(bytes, Place::Memory(*address))))
        .chain(prepared.to_widened.iter().map(|(piece, address)| widened(piece, Place::Memory(*address))))
        .chain(prepared.to_slots.iter().map(|(piece, slot)| widened(piece, Place::Slot(*slot))));
        let rounded = prepared.from_parts.iter().filter_map(|(piece, register)| match *register {
            Register::X87(index) => Some(whole(&piece.bytes, Place::Rounded(stack.slot(index), stack.env()))),
            _ => None,
        });
        let outputs = (prepared.from_slots.iter().map(|(slot, bytes)| whole(bytes, Place::Slot(*slot))))
            .chain(prepared.from_memory.iter().map(|(address, bytes)| whole(bytes, Place::Memory(*address))))
            .chain(rounded);
        let kept =
            prepared.preserved.iter().map(|it| (it.slot, it.mask)).chain([(isa.stack_pointer(), u128::MAX)]);
        let (checked, usual) = kept
            .chain(isa.marks(&self.machine))
            .map(|(slot, mask)| (slot, [mask, self.machine.get(slot)]))
            .unzip();
        let way = [Location { address: self.entry, mode: self.start }, self.machine.location()];
        self.series.describe(
            Routine { inputs: inputs.collect(), outputs: outputs.collect(), checked },
            way,
            usual,
        );
    }
}

impl super::Prepared {
    /// Whether a call takes nothing but copies to and from registers and memory.
    fn is_plain(&self) -> bool {
        let function = &self.function;
        self.to_parts.is_empty()
            && self.from_parts.iter().all(|(_, register)| matches!(register, Register::X87(_)))
            && self.cxx.holders.is_empty()
            && self.cxx.spelled.is_empty()
            && function.binary.state().at_entry.is_empty()
            && function.end.is_none()
    }
}
