//! Loading.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use engine::{Engine, Fault, Machine, Permissions};
use image::{Image, Platform};
use lift::x86::Processor;

use crate::cpu::Isa;
use crate::gates::{Gate, Gates};
use crate::link::{Missing, find_libraries};
use crate::thread::Thread;
use crate::{Guest, LoadError, Module, Space, StartUp, dump, map_filled};

/// How a process is made.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The processor that it runs on.
    pub processor: Processor,
    /// What runs its start-up code.
    pub engine: Engine,
    /// Libraries to load, and folders in which to look for those that it needs.
    pub libraries: Vec<PathBuf>,
    /// The most instructions in start-up. Without any, start-up is left out.
    pub start_up_budget: Option<u64>,
    /// Whether the host's maths stands in for that of a missing runtime.
    pub host_maths: bool,
}

/// What stays the same in every machine that runs one binary.
#[derive(Debug)]
pub struct Process {
    /// The binary.
    pub module: Module,
    /// The libraries that are linked to it, breadth first.
    pub libraries: Vec<Module>,
    /// The libraries that were not found, and are no part of the system that is built in.
    pub missing: Vec<Missing>,
    /// Where everything else is.
    pub space: Space,
    /// What start-up did.
    pub start_up: StartUp,
    pub(crate) settings: Settings,
    /// Where libraries were looked for.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) isa: Isa,
    pub(crate) gates: Gates,
    pub(crate) thread: Thread,
    /// The address of `__cxa_current_exception_type`.
    pub(crate) current_exception: OnceLock<Option<u64>>,
}

impl Process {
    /// The MXCSR with which every system starts a thread.
    pub const MXCSR: u16 = 0x1F80;

    /// Loads `image`, which was read from `path`, into a new machine that is ready for calls.
    pub fn load(path: &Path, image: Image, settings: Settings) -> Result<(Process, Machine), LoadError> {
        let (dump, binary) = (image.dump.clone(), Module::new(path, image));
        let mut found = match (&dump, settings.libraries.first()) {
            (None, _) => find_libraries(binary, &settings.libraries)?,
            (Some((dump, own)), None) => dump::find_modules(binary, dump, *own),
            (Some(_), Some(path)) => {
                let why = "a dump holds all its libraries; leave out --lib".into();
                return Err(LoadError::Library { path: path.clone(), why });
            }
        };
        let space = match &dump {
            Some((dump, _)) => Space::among(dump::occupied(dump), found.modules[0].image.architecture)?,
            None => Space::arrange(&mut found.modules)?,
        };
        let thread = Thread::place(&mut found.modules, &space)?;
        let gates = Gates::new(&space.gates, &found.modules);
        let module = found.modules.remove(0);
        let mut process = Process {
            isa: Isa::new(module.image.architecture, settings.processor),
            libraries: found.modules,
            missing: found.missing,
            folders: found.folders,
            start_up: StartUp::default(),
            current_exception: OnceLock::new(),
            module,
            space,
            settings,
            gates,
            thread,
        };
        let mut machine = Machine::new(process.isa.lifter(), process.settings.engine)?;
        machine.skim();
        machine.set_gates(process.space.gates.clone());
        map_filled(&mut machine.memory, process.space.stack.clone())?;
        machine.memory.map(process.space.heap.clone(), Permissions::READ_WRITE, Vec::new())?;
        if let Some((dump, _)) = &dump {
            process.revive(dump, &mut machine)?;
            return Ok((process, machine));
        }
        process.modules().try_for_each(|module| module.map(&mut machine.memory))?;
        process.create_thread(&mut machine)?;
        process.link(&mut machine)?;
        process.modules().try_for_each(|module| module.seal(&mut machine.memory))?;
        process.start_up = Guest::new(&process, &mut machine, 0).start_up()?;
        Ok((process, machine))
    }

    /// The binary, and then its libraries.
    pub fn modules(&self) -> impl Iterator<Item = &Module> + Clone {
        std::iter::once(&self.module).chain(&self.libraries)
    }

    /// The module with this position among [`Process::modules`].
    pub(crate) fn nth(&self, index: usize) -> &Module {
        index.checked_sub(1).map_or(&self.module, |index| &self.libraries[index])
    }

    /// The module that covers `address`.
    pub fn module_at(&self, address: u64) -> Option<&Module> {
        self.modules().find(|module| module.span().contains(&address))
    }

    /// The size of a pointer in bytes.
    #[inline]
    pub fn word(&self) -> u64 {
        self.module.image.architecture.pointer_size()
    }

    /// The bits of a pointer.
    pub(crate) fn word_mask(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.word())
    }

    /// Writes a pointer as a loader does, whatever the page's permissions.
    pub(crate) fn patch_word(&self, machine: &mut Machine, address: u64, value: u64) -> Result<(), Fault> {
        machine.memory.patch(address, &value.to_le_bytes()[..self.word() as usize])
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.module.image.platform == Platform::Windows
    }

    /// Whether the binary needs Android's C library.
    pub(crate) fn is_bionic(&self) -> bool {
        self.module.image.needed.iter().any(|library| &**library == "libc.so")
    }

    pub(crate) fn is_apple(&self) -> bool {
        self.module.image.platform == Platform::Apple
    }

    /// The address of a symbol in any module. In 32-bit Windows code its name has one more underscore.
    pub(crate) fn symbol_named(&self, name: &str) -> Option<u64> {
        self.modules().find_map(|module| {
            let mut symbols = module.image.symbols.iter();
            let found = symbols.find(|it| &*it.name == name || it.name.strip_prefix('_') == Some(name))?;
            Some(module.loaded(found.address))
        })
    }

    /// The x87 control word with which the binary's system starts a thread.
    pub fn x87_control(&self) -> u16 {
        if self.is_windows() { 0x027F } else { 0x037F }
    }

    /// The gate through which a called function returns to the host.
    #[inline]
    pub fn return_address(&self) -> u64 {
        self.gates.address(Gate::Return)
    }
}
