//! The process after start-up, as the printer sees it.

use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use abi::{Prototype, Register, Target};
use analysis::runtime::{Passing, maths, never_returns, plain};
use engine::Machine;
use exact::Env;
use ir::{Block, Location, Mode, Slot};
use lift::{arm64, x86};
use printer::{Answer, Guest, Import, Job, Refusal, Start};
use rustc_hash::FxHashMap;

use super::{PortError, imports};
use crate::call::isa::{Isa, X87Stack};
use crate::control::State;
use crate::explain::Explainer;
use crate::verify::Settings;
use crate::{Error, Function};

/// The most instructions that finding `errno` or answering an import may take.
const SERVICE_BUDGET: u64 = 1_000_000;
/// The runtimes' functions that give the address of `errno`.
const ERRNO: [&str; 4] = ["_errno", "__errno_location", "__errno", "__error"];
/// The functions that become plain loops, because a runtime's own code for them depends on addresses.
const LOOPS: [&str; 5] = ["memcpy", "memmove", "memset", "strlen", "strcmp"];
/// The room above the stack pointer, for arguments.
const ARGUMENT_BYTES: u64 = 64 << 10;

pub struct Process<'a> {
    function: &'a Function,
    isa: Isa,
    machine: Machine,
    /// The addresses that imports have given for `errno`.
    errno: Vec<u64>,
    /// The unnamed code that glibc has chosen for each of [`LOOPS`].
    chosen: FxHashMap<u64, &'static str>,
    symbols: RefCell<FxHashMap<u64, Option<String>>>,
}

impl<'a> Process<'a> {
    pub fn new(function: &'a Function) -> Result<Process<'a>, Error> {
        let (process, machine) = (function.binary.process(), function.binary.machine()?);
        let mut guest = Process {
            function,
            isa: Isa::of(process),
            machine,
            errno: Vec::new(),
            chosen: FxHashMap::default(),
            symbols: RefCell::default(),
        };
        guest.machine.checkpoint();
        let finders = ERRNO.iter().filter_map(|name| State::symbol(process, name).ok());
        guest.errno = finders.filter_map(|it| guest.serve(it, &[])).collect();
        for (module, name) in process.modules().flat_map(|module| LOOPS.map(|it| (module, it))) {
            let is_resolver =
                |it: &image::Resolved| it.symbol.is_some_and(|it| it.kind == image::SymbolKind::Resolver);
            if let Some(found) = module.image.resolve(name).ok().filter(is_resolver) {
                guest.chosen.insert(process.choose(&mut guest.machine, module.loaded(found.address)), name);
                guest.machine.rollback();
            }
        }
        Ok(guest)
    }

    pub fn job(&mut self, folder: &Path, settings: &Settings, guessed_bytes: u64) -> Result<Job, Error> {
        let (function, binary) = (self.function, &self.function.binary);
        let state = binary.state();
        let is_plain = function.end.is_none()
            && function.binding.is_none()
            && state.hooks.is_empty()
            && state.at_entry.is_empty();
        let Some(host) = Target::host().filter(|_| is_plain && !state.has_closures) else {
            let reason =
                "a port is of a whole function, without hooks, bindings or registers that are set".into();
            return Err(self.refusal(Refusal { address: None, reason }));
        };
        let file = binary.path().file_name().unwrap_or_default().display().to_string();
        Ok(Job {
            name: function.plain_name().into(),
            folder: folder.file_name().unwrap_or_default().display().to_string(),
            origin: format!(
                "`{}`, under {}",
                file.replace(|it: char| it.is_control() || it == '`', "?"),
                binary.float_mode().0
            ),
            prototype: function.prototype.clone(),
            ported: function.prototype.ported(host)?,
            start: self.start(),
            lengths: settings.lengths.clone(),
            errno: self.errno.clone(),
            bound: state.given.clone(),
            guessed_bytes,
            is_routine: false,
        })
    }

    fn start(&mut self) -> Start {
        let (function, isa, process) = (self.function, self.isa, self.function.binary.process());
        let address = if function.is_indirect {
            process.choose(&mut self.machine, function.address)
        } else {
            function.address
        };
        self.machine.rollback();
        let sp =
            process.space.stack.end - ARGUMENT_BYTES - function.binary.target().return_address_size() as u64;
        let (thread, status) = if isa.is_arm() {
            use arm64::registers::*;
            (vec![TPIDR, TPIDRRO, x(18)], vec![(FPSR, FPSR_BITS.into())])
        } else {
            use x86::registers::*;
            (vec![FS_BASE, GS_BASE], vec![(MXCSR_STICKY, 0x3F), (X87_STICKY, 0x7F), (X87_C1, 2)])
        };
        let thread = thread.into_iter().map(|it| (it, self.machine.get(it)));
        Start {
            at: Location { address, mode: function.binary.float_mode().0.at_call(true) },
            slots: self.machine.types().into(),
            sp: isa.stack_pointer(),
            link: isa.link(),
            fixed: thread.chain([(isa.stack_pointer(), sp.into())]).collect(),
            status,
            return_address: process.return_address(),
            stack: process.space.stack.clone(),
        }
    }

    pub fn refusal(&mut self, Refusal { address, reason }: Refusal) -> Error {
        let (process, machine) = (self.function.binary.process(), &mut self.machine);
        // A call of an import is known by its last byte.
        let site =
            address.map(|it| match reason.starts_with("it calls") || reason.starts_with("it copies") {
                true => process.call_site(machine, it + 1).into(),
                false => process.site(machine, it).into(),
            });
        PortError::Refused { name: self.function.prototype.name.clone(), reason, site }.into()
    }
}

impl Guest for Process<'_> {
    fn block(&mut self, at: Location) -> Option<Arc<Block>> {
        self.machine.block(at)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        self.machine.memory.peek(address, bytes).is_ok()
    }

    fn import(&self, address: u64) -> Option<Import> {
        let binary = &self.function.binary;
        if let Some(&stub) = binary.state().stubbed.get(&address) {
            let stub = &binary.state().stubs[stub];
            let known = stub.results().map(|(prototype, results)| (prototype.clone(), Answer::Stub(results)));
            return Some(Import { name: stub.name().into(), is_stub: true, known });
        }
        let name = match binary.process().absent(address) {
            Some(os::Absent::Import { name, .. }) => name.to_string(),
            Some(other) => other.to_string(),
            None if address == self.function.address => return None,
            None if let Some(name) = self.chosen.get(&address) => name.to_string(),
            None => self.symbol(address).filter(|it| never_returns(it) || LOOPS.contains(&plain(it)))?,
        };
        let known = imports::known(&name, binary.target().is_windows())
            .and_then(|(text, answer)| Some((Prototype::parse(&text, binary.target()).ok()?, answer)));
        Some(Import { name, is_stub: false, known })
    }

    fn serve(&mut self, address: u64, arguments: &[u64]) -> Option<u64> {
        let answer = os::Guest::new(self.function.binary.process(), &mut self.machine, SERVICE_BUDGET)
            .call(address, arguments);
        self.machine.rollback();
        answer.ok()
    }

    fn symbol(&self, address: u64) -> Option<String> {
        let find = || {
            let found = self.function.binary.process().module_at(address)?.locate(address)?;
            let name =
                image::demangle::symbol(&found.name).map_or(found.name.to_string(), |it| it.name.to_string());
            (found.offset == 0 && !name.starts_with("FUN_"))
                .then(|| if name.contains('@') { plain(&name).into() } else { name })
        };
        self.symbols.borrow_mut().entry(address).or_insert_with(find).clone()
    }

    fn prototype(&self, address: u64) -> Option<Prototype> {
        let binary = &self.function.binary;
        let text =
            match self.symbol(address).as_deref().and_then(maths).filter(|it| it.passing == Passing::Plain) {
                Some(it) => {
                    let ty = if it.is_single { "float" } else { "double" };
                    format!(
                        "{ty} f({ty} x{})",
                        if it.arity == 2 { format!(", {ty} y") } else { String::new() }
                    )
                }
                None => {
                    let module = binary.process().module_at(address)?;
                    let own = module.own(address);
                    let declared = || binary.names().prototype(own, None, binary.target()).ok()?;
                    if let Some(declared) =
                        std::ptr::eq(module, &binary.process().module).then(declared).flatten()
                    {
                        declared.text
                    } else {
                        let shown = own - module.image.base + module.image.ghidra_base();
                        Explainer::new(&module.image, binary.target(), binary.options())
                            .explain(shown)
                            .ok()?
                            .prototype()
                    }
                }
            };
        let mut prototype = Prototype::parse(&text, binary.target()).ok()?;
        // Further registers that seem to hold a part of the result are mostly scratch.
        if let abi::Kind::Record(record) = prototype.signature.result.kind() {
            prototype.signature.result = record.fields.first()?.ty.clone();
        }
        Some(prototype)
    }

    fn is_code(&self, address: u64) -> bool {
        let module = self.function.binary.process().module_at(address);
        let is_in = |it: &os::Module| {
            it.image
                .sections
                .iter()
                .any(|own| own.permissions.execute && it.own(address).wrapping_sub(own.address) < own.size)
        };
        module.is_some_and(is_in)
    }

    fn extents(&self, address: u64) -> (Option<Range<u64>>, Range<u64>) {
        let mapped = self.machine.memory.extent(address).unwrap_or(address..address);
        let Some(module) = self.function.binary.process().module_at(address) else { return (None, mapped) };
        let around = |start, size| {
            Some(module.loaded(start))
                .map(|it| it..it.saturating_add(size))
                .filter(|it| it.contains(&address))
        };
        let variable = module
            .image
            .symbols
            .iter()
            .filter(|it| it.has_address())
            .find_map(|it| around(it.address, it.size));
        let section = module.image.sections.iter().find_map(|it| around(it.address, it.size));
        let span = module.span();
        let inside = |it: Range<u64>| it.start.max(span.start)..it.end.min(span.end);
        (variable.map(inside), section.map_or(mapped, inside))
    }

    fn slot(&self, register: Register, mode: Mode) -> Slot {
        match register {
            Register::X87(index) => x86::registers::x87(x86::Mode::from(mode).x87_top + index),
            _ => self.isa.slot(register),
        }
    }

    fn x87_env(&self, mode: Mode) -> Env {
        Env::from_x87_control(self.isa.float_mode(mode).x87().unwrap_or_default())
    }

    fn x87_pushed(&self, mode: Mode) -> Mode {
        let mut mode = x86::Mode::from(X87Stack::moved(mode, 0, 1));
        mode.x87_valid |= 1 << mode.x87_top;
        mode.into()
    }
}
