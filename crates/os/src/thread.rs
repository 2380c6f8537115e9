//! The one thread: its TEB or TCB, and its thread-local variables.

use engine::{Machine, PAGE, Permissions};
use image::{Architecture, Kind, Platform};

use crate::{Guest, LoadError, Module, Process, Space, builtin, state};

/// The most bytes of thread-local variables.
const LOCALS_LIMIT: u64 = 32 << 20;
/// The bytes at an ARM64 thread pointer that every system keeps, and those that Android does.
const CONTROL_BLOCK: u64 = 16;
const BIONIC_SLOTS: u64 = 64;
/// Fixed, so that runs repeat. Windows wants the top 16 bits zero, and glibc the low 8.
pub(crate) const COOKIE: u64 = 0x5AFE_C00C_1E00;
pub(crate) const PROCESS_ID: u32 = 0x100;
pub(crate) const THREAD_ID: u32 = 0x104;

/// Where the thread's own data is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thread {
    /// The lowest address in use.
    locals: u64,
    /// The TEB or TCB.
    pub pointer: u64,
    /// The PEB.
    pub peb: u64,
    /// Windows' array with each module's thread-local variables.
    pub locals_array: u64,
    /// The system's [`state`].
    pub state: u64,
}

impl Thread {
    /// Places the thread block, and each module's variables.
    pub fn place(modules: &mut [Module], space: &Space) -> Result<Thread, LoadError> {
        let top = (space.thread.start + LOCALS_LIMIT).next_multiple_of(LOCALS_LIMIT);
        let binary = &modules[0].image;
        // ELF linkers expect the variables below the pointer on x86, and above it on ARM64.
        let is_upward = (binary.architecture, binary.platform) == (Architecture::Arm64, Platform::Linux);
        let pointer = if is_upward { top - LOCALS_LIMIT } else { top };
        let mut used = 0;
        for module in modules {
            let Some(tls) = &module.image.tls else { continue };
            let size = tls.size.max(tls.template.end.saturating_sub(tls.template.start));
            let needed = size.saturating_add(tls.alignment).saturating_add(used + BIONIC_SLOTS);
            if needed > LOCALS_LIMIT {
                return Err(LoadError::ThreadLocals { size: needed, limit: LOCALS_LIMIT });
            }
            // A copy keeps the template's offset within its alignment, except on Windows.
            let (skew, alignment) = match module.image.platform {
                Platform::Windows => (0, tls.alignment.max(16)),
                Platform::Linux | Platform::Apple => (tls.template.start, tls.alignment),
            };
            let start = if is_upward {
                let is_program = module.index == 0 && module.image.kind == Kind::Executable;
                let free = pointer + used.max(if is_program { CONTROL_BLOCK } else { BIONIC_SLOTS });
                free + skew.wrapping_sub(free) % alignment
            } else {
                let room = pointer - used - size;
                room - room.wrapping_sub(skew) % alignment
            };
            module.locals = start..start + size;
            used = if is_upward { start + size - pointer } else { pointer - start };
        }
        let (page, locals) = (|number| top + number * PAGE, pointer - if is_upward { PAGE } else { used });
        Ok(Thread { locals, pointer, peb: page(2), locals_array: page(3), state: page(6) })
    }
}

impl Process {
    /// Maps the thread block, and maps and fills the system's state.
    pub(crate) fn create_state(&self, machine: &mut Machine) -> Result<(), LoadError> {
        let Thread { locals, state, .. } = self.thread;
        let pages = locals & !(PAGE - 1)..(state + state::SIZE).next_multiple_of(PAGE);
        machine.memory.map(pages, Permissions::READ_WRITE, Vec::new())?;
        builtin::initialise(&mut Guest::new(self, machine, u64::MAX))
            .expect("the state has just been mapped");
        Ok(())
    }

    /// The same, and then fills the thread block and sets the security cookies.
    pub(crate) fn create_thread(&self, machine: &mut Machine) -> Result<(), LoadError> {
        self.create_state(machine)?;
        let locals_array = self.thread.locals_array;
        let mut words = self.thread_words(machine);
        for module in self.modules() {
            words.push((locals_array + module.index as u64 * self.word(), module.locals.start));
            words.extend(module.image.security_cookie.map(|address| (module.loaded(address), COOKIE)));
        }
        for (address, value) in words {
            self.patch_word(machine, address, value)?;
        }
        Ok(())
    }

    /// What Windows has in the TEB and the PEB.
    pub(crate) fn windows_thread_words(&self) -> Vec<(u64, u64)> {
        let (word, Thread { pointer, peb, locals_array, .. }, stack) =
            (self.word(), self.thread, &self.space.stack);
        let either = |narrow, wide| if word == 4 { narrow } else { wide };
        vec![
            (pointer, either(u64::MAX, 0)), // The end of the SEH chain.
            (pointer + word, stack.end),
            (pointer + 2 * word, stack.start),
            (pointer + 6 * word, pointer),
            (pointer + 8 * word, PROCESS_ID.into()),
            (pointer + 9 * word, THREAD_ID.into()),
            (pointer + 11 * word, locals_array),
            (pointer + 12 * word, peb),
            (pointer + either(0xF94, 0x1780), self.place(state::TLS_EXPANSION)),
            (peb + 2 * word, self.module.base),
            (peb + 4 * word, peb + 0x800), // The process's parameters, whose flags the runtime reads.
            (peb + 6 * word, self.space.heap.start),
            (peb + either(0x64, 0xB8), 1),   // Processors.
            (peb + either(0xA4, 0x118), 10), // The major version.
        ]
    }

    /// Where `GetLastError` reads.
    pub(crate) fn last_error_place(&self) -> u64 {
        self.thread.pointer + 13 * self.word()
    }

    /// Where `TlsGetValue` reads.
    pub(crate) fn tls_slot_place(&self, index: u64) -> u64 {
        /// The dynamic TLS slots in the TEB itself.
        const INLINE_SLOTS: u64 = 64;
        let word = self.word();
        match index.checked_sub(INLINE_SLOTS) {
            None => self.thread.pointer + if word == 4 { 0xE10 } else { 0x1480 } + index * word,
            Some(index) => self.place(state::TLS_EXPANSION) + index * word,
        }
    }

    /// Apple's thread block is an array of slots, which starts with the thread and the address of `errno`.
    pub(crate) fn apple_thread_words(&self) -> Vec<(u64, u64)> {
        let pointer = self.thread.pointer;
        vec![(pointer, pointer), (pointer + 8, self.place(state::ERRNO))]
    }

    /// Gives the thread its copy of a module's variables, whose template has had its fix-ups.
    pub(crate) fn copy_thread_locals(&self, module: &Module, machine: &mut Machine) -> Result<(), LoadError> {
        let Some(tls) = &module.image.tls else { return Ok(()) };
        let mut template = vec![0; tls.template.end.saturating_sub(tls.template.start) as usize];
        machine.memory.peek(module.loaded(tls.template.start), &mut template)?;
        machine.memory.write(module.locals.start, &template)?;
        if let Some(slot) = tls.index_slot {
            machine.memory.patch(module.loaded(slot), &(module.index as u32).to_le_bytes())?;
        }
        Ok(())
    }
}
