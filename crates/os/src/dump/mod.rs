//! A process from a minidump. It has been linked and started, and its own system libraries are there.

mod system;

use std::ops::Range;
use std::sync::Arc;

use engine::{Backing, Fault, Machine, Memory, PAGE, Permissions, Watch};
use image::{Dump, Segment};

use crate::link::Found;
use crate::space::{GRANULARITY, is_near_filler};
use crate::{LoadError, Module, Process, StartUp, x86};

/// How far a heap's reserved pages may reach past those in use, if the dump does not list them.
const RESERVE: u64 = 16 << 20;

/// The binary, and then the dump's other modules that have its width.
pub(crate) fn find_modules(mut binary: Module, dump: &Arc<Dump>, own: usize) -> Found {
    binary.name = dump.modules[own].name.to_string();
    let mut modules = vec![binary];
    for (position, listed) in dump.modules.iter().enumerate().filter(|&(position, _)| position != own) {
        let image = dump.image(position).ok().filter(|it| it.architecture == modules[0].image.architecture);
        let module = image.map(|image| Module::new(&modules[0].path, image));
        modules.extend(module.map(|it| Module { name: listed.name.to_string(), index: modules.len(), ..it }));
    }
    Found { modules, missing: Vec::new(), folders: Vec::new() }
}

/// The addresses that nothing of this process's own may have.
pub(crate) fn occupied(dump: &Dump) -> impl Iterator<Item = Range<u64>> {
    let margin = if dump.reserved.is_empty() { RESERVE } else { 0 };
    let memory = dump.memory.iter().map(move |it| it.address..it.end() + margin);
    memory.chain(dump.reserved.iter().cloned()).chain(dump.modules.iter().map(|it| it.addresses.clone()))
}

/// Maps a stretch, which stays in the file. Of a page that it only partly fills, the rest cannot be read.
fn map(dump: &Dump, segment: &Segment, memory: &mut Memory) -> Result<(), LoadError> {
    let image::Permissions { read, write, execute } = segment.permissions;
    let (permissions, Range { start, end }) =
        (Permissions { read, write, execute }, segment.address..segment.end());
    let first = start.next_multiple_of(PAGE).min(end);
    let last = (end & !(PAGE - 1)).max(first);
    if first < last {
        let backing =
            Backing { address: start, source: dump.bytes.clone(), range: segment.file_range.clone() };
        memory.map(first..last, permissions, vec![backing])?;
    }
    for part in [start..first, last..end].into_iter().filter(|part| !part.is_empty()) {
        let page = part.start & !(PAGE - 1)..part.end.next_multiple_of(PAGE);
        if memory.is_free(&page) {
            memory.map(page.clone(), permissions, Vec::new())?;
            memory.watch(page, Watch::Refuse, true);
        }
        let bytes = &(*dump.bytes).as_ref()[segment.file_range.clone()];
        memory.patch(part.start, &bytes[(part.start - start) as usize..(part.end - start) as usize])?;
        memory.watch(part, Watch::Refuse, false);
    }
    Ok(())
}

impl Process {
    /// The dump that it comes from.
    pub fn dump(&self) -> Option<&Dump> {
        self.module.image.dump.as_ref().map(|(dump, _)| &**dump)
    }

    /// Gives the machine the dump's memory and thread, in place of linking and start-up.
    pub(crate) fn revive(&mut self, dump: &Dump, machine: &mut Machine) -> Result<(), LoadError> {
        let top = if self.word() == 4 { 1 << 32 } else { u64::MAX };
        for segment in dump.memory.iter().take_while(|segment| segment.end() <= top) {
            map(dump, segment, &mut machine.memory)?;
        }
        self.create_state(machine)?;
        // Without its own block, a thread finds the dump lacking, and never reads a blank one.
        let absent = self.space.thread.start;
        let pointer =
            dump.thread.map_or(absent, |thread| x86::dumped_thread_block(self, thread) % (top - PAGE));
        self.thread.pointer = pointer;
        for (address, value) in x86::adopt_thread(self, machine) {
            // A call that needs a block that is missing says so.
            let _ = self.patch_word(machine, address, value);
        }
        self.divert_system(machine);
        self.start_up = StartUp::from_dump(dump.thread.and_then(|thread| thread.control_words));
        Ok(())
    }

    /// A word as the dump has it.
    pub(crate) fn dumped_word(&self, address: u64) -> Option<u64> {
        let dump = self.dump()?;
        let segment = dump.memory[..dump.memory.partition_point(|it| it.address <= address)].last()?;
        let bytes =
            (*dump.bytes).as_ref()[segment.file_range.clone()].get((address - segment.address) as usize..)?;
        Some(
            bytes
                .get(..self.word() as usize)?
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u64::from(byte)),
        )
    }

    /// Whether a fault is at memory that the process may have had, and that its dump has left out.
    pub(crate) fn is_left_out(&self, fault: Fault) -> bool {
        let Some(dump) = self.dump() else { return false };
        match fault {
            Fault::Watched(..) => true,
            Fault::Unmapped(_, address) if address.wrapping_sub(self.thread.pointer) < 2 * PAGE => true,
            Fault::Unmapped(_, address) => {
                let is_made_up = (self.space.stack_guard.start..self.space.arguments.end).contains(&address);
                let was_in_use = match &dump.reserved[..] {
                    [] => address >= GRANULARITY && !is_near_filler(address),
                    all => all
                        .get(all.partition_point(|it| it.end <= address))
                        .is_some_and(|it| it.start <= address),
                };
                !dump.is_full && was_in_use && !is_made_up
            }
            _ => false,
        }
    }
}
