//! Finding libraries, and applying every module's fix-ups.

pub(crate) mod apple;
mod resolve;
mod search;

use std::collections::HashMap;

use engine::{Fault, Machine, PAGE};
use image::{Fixup, FixupKind, ImportName, Kind, Scope, Symbol, SymbolKind, Target};
use ir::Location;

pub(crate) use resolve::{Exports, Provider};
pub use search::Missing;
pub(crate) use search::{Found, file_name, find_libraries, list};

use crate::gates::Gate;
use crate::{Guest, LoadError, Module, Process, builtin, state};

/// The instructions that one IFUNC resolver may take.
const RESOLVER_BUDGET: u64 = 100_000;
/// The instructions that all of them may take.
const RESOLVERS_BUDGET: u64 = 5_000_000;

/// The module with this file name, or else the one that calls itself so.
fn named<'a>(mut modules: impl Iterator<Item = &'a Module> + Clone, name: &str) -> Option<&'a Module> {
    let by_file = modules.clone().find(|module| module.name.eq_ignore_ascii_case(name));
    by_file.or_else(|| modules.find(|module| module.is_called(name)))
}

/// What a fix-up's target has turned out to be.
#[derive(Clone, Copy)]
struct Bound<'a> {
    address: u64,
    size: u64,
    is_resolver: bool,
    /// The module that defines it.
    owner: Option<&'a Module>,
}

impl<'a> Bound<'a> {
    fn at(address: u64) -> Bound<'a> {
        Bound { address, size: 0, is_resolver: false, owner: None }
    }

    fn symbol(module: &'a Module, symbol: &Symbol) -> Bound<'a> {
        let address = match symbol.kind {
            SymbolKind::ThreadLocal => module.locals.start.wrapping_add(symbol.address),
            SymbolKind::Absolute => symbol.address,
            _ => module.loaded(symbol.address),
        };
        Bound {
            address,
            size: symbol.size,
            is_resolver: symbol.kind == SymbolKind::Resolver,
            owner: Some(module),
        }
    }
}

impl Process {
    /// The modules, each after those that it needs. In a cycle, the one that was reached first comes last.
    pub(crate) fn dependency_order(&self) -> Vec<&Module> {
        let mut seen = vec![false; 1 + self.libraries.len()];
        let (mut order, mut path) = (Vec::new(), vec![(&self.module, self.module.needs.iter())]);
        seen[0] = true;
        while let Some((module, needs)) = path.last_mut() {
            match needs.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
                Some(&next) => path.push((self.nth(next), self.nth(next).needs.iter())),
                None => {
                    order.push(*module);
                    path.pop();
                }
            }
        }
        order
    }

    /// Writes every fix-up, and fills in the thread-local variables.
    pub(crate) fn link(&self, machine: &mut Machine) -> Result<(), LoadError> {
        // Resolvers are the guest's code, and copies are of linked data, so both need the rest in place.
        let mut late = Vec::new();
        for module in self.dependency_order() {
            let blame = |why: String| LoadError::Library { path: module.path.clone(), why };
            let fixups = module.image.fixups(module.base);
            let fixups =
                fixups.map_err(|it| if module.index == 0 { it.into() } else { blame(it.to_string()) })?;
            let is_static = module.image.kind == Kind::Executable && module.image.needed.is_empty();
            if is_static && fixups.iter().any(|fixup| fixup.kind == FixupKind::Indirect) {
                self.identify_processor(machine, module)?;
            }
            for fixup in fixups {
                let mut target = self.bind(module, &fixup);
                if target.is_resolver || matches!(fixup.kind, FixupKind::Indirect | FixupKind::Copy) {
                    late.push((module, fixup, target));
                    target.address = self.gates.address(Gate::Choice);
                }
                self.apply(machine, module, &fixup, target)?;
            }
            self.copy_thread_locals(module, machine)?;
        }
        let mut choices = HashMap::new();
        for (module, fixup, mut target) in late {
            if fixup.kind == FixupKind::Copy {
                self.copy(machine, module.loaded(fixup.address), fixup.size.into(), target)?;
                continue;
            }
            let addend = if fixup.kind == FixupKind::Indirect { fixup.addend } else { 0 };
            let resolver = target.address.wrapping_add_signed(addend);
            target.address = *choices.entry(resolver).or_insert_with(|| self.choose(machine, resolver));
            self.apply(machine, module, &fixup, target)?;
        }
        Ok(())
    }

    /// A static glibc's resolvers choose by what its entry point learns from `cpuid`, before its first
    /// system call. So that much of it runs here.
    fn identify_processor(&self, machine: &mut Machine, program: &Module) -> Result<(), Fault> {
        const PAGE_SIZE: u64 = 6;
        const FEATURES: [u64; 2] = [16, 26];
        let Some(entry) = program.image.entry else { return Ok(()) };
        let sp = self.space.stack.end - PAGE;
        // The arguments, an empty environment and the auxiliary vector.
        let mut words = vec![1, self.place(state::COMMAND_LINE), 0, 0, PAGE_SIZE, PAGE];
        if self.is_arm64() {
            words.extend(FEATURES.into_iter().zip(lift::arm64::FEATURES).flat_map(<[u64; 2]>::from));
        }
        let bytes: Vec<_> = words.into_iter().chain([0, 0]).map(u64::to_le_bytes).collect();
        machine.memory.write(
            sp,
            &bytes.iter().flat_map(|it| &it[..self.word() as usize]).copied().collect::<Vec<_>>(),
        )?;
        self.set_sp(machine, sp);
        machine.run(
            Location { address: program.loaded(entry), mode: self.resting_mode() },
            10 * RESOLVER_BUDGET,
        );
        Ok(())
    }

    /// Runs an IFUNC's resolver, and gives the function that it chooses. If it does not finish, that is a
    /// gate which says so.
    pub fn choose(&self, machine: &mut Machine, resolver: u64) -> u64 {
        machine.checkpoint();
        self.set_sp(machine, self.space.stack.end);
        let budget = RESOLVERS_BUDGET.saturating_sub(machine.statistics().instructions).min(RESOLVER_BUDGET);
        Guest::new(self, machine, budget).call_resolver(resolver).unwrap_or_else(|_| {
            machine.rollback();
            self.gates.address(Gate::Choice)
        })
    }

    /// The address of what provides a name, where no import's gate can stand for it.
    pub(crate) fn address_of(&self, provider: Provider) -> u64 {
        match provider {
            Provider::Symbol(module, symbol) => Bound::symbol(module, symbol).address,
            Provider::Builtin(number) => match builtin::all()[number].variable() {
                Some(field) => self.place(field),
                None => self.gates.address(Gate::Builtin(number)),
            },
        }
    }

    fn bind<'a>(&'a self, module: &'a Module, fixup: &Fixup) -> Bound<'a> {
        use FixupKind::{TlsDescriptor, TlsFromThread, TlsModule, TlsOffset, TlsToThread};
        match fixup.target {
            Target::Image => {
                let is_local =
                    matches!(fixup.kind, TlsModule | TlsOffset | TlsFromThread | TlsToThread | TlsDescriptor);
                Bound {
                    owner: Some(module),
                    ..Bound::at(if is_local { module.locals.start } else { module.loaded(0) })
                }
            }
            Target::Symbol(index) => {
                // An earlier module's definition wins over an ELF's own, and over a Mach-O's weak one.
                let symbol = &module.image.symbols[index];
                let (name, version) = (ImportName::Name(symbol.name.clone()), symbol.version.as_ref());
                let earlier = if symbol.scope == Scope::Exported { module.index } else { 0 };
                let mut rivals = self.modules().take(earlier).filter_map(|other| {
                    Some(Bound::symbol(other, other.versioned(&name, version.map(|it| &it.name))?))
                });
                rivals.next().unwrap_or_else(|| Bound::symbol(module, symbol))
            }
            Target::Import(index) => {
                let import = &module.image.imports[index];
                match self.provider(import, if fixup.kind == FixupKind::Copy { module.index + 1 } else { 0 })
                {
                    Some(Provider::Symbol(owner, symbol)) => Bound::symbol(owner, symbol),
                    Some(Provider::Builtin(number))
                        if let Some(field) = builtin::all()[number].variable() =>
                    {
                        Bound { size: field.size, ..Bound::at(self.place(field)) }
                    }
                    None if import.weak => Bound::at(0),
                    _ => Bound::at(self.gates.address(Gate::Import { module: module.index, index })),
                }
            }
        }
    }

    fn apply(
        &self,
        machine: &mut Machine,
        module: &Module,
        fixup: &Fixup,
        target: Bound,
    ) -> Result<(), Fault> {
        let (place, addend, word) = (module.loaded(fixup.address), fixup.addend as u64, self.word());
        let from_thread = target.address.wrapping_sub(self.thread.pointer);
        let value = match fixup.kind {
            FixupKind::Address => target.address.wrapping_add(addend),
            FixupKind::PcRelative => target.address.wrapping_add(addend).wrapping_sub(place),
            FixupKind::Indirect => target.address,
            FixupKind::Copy => return Ok(()),
            FixupKind::Size => target.size.wrapping_add(addend),
            // A missing variable has module 0 and its gate for an offset.
            FixupKind::TlsModule => target.owner.map_or(0, |owner| owner.index as u64 + 1),
            FixupKind::TlsOffset => {
                target.address.wrapping_sub(target.owner.map_or(0, |it| it.locals.start)).wrapping_add(addend)
            }
            FixupKind::TlsFromThread => from_thread.wrapping_add(addend),
            FixupKind::TlsToThread => addend.wrapping_sub(from_thread),
            FixupKind::TlsDescriptor => {
                self.patch_word(machine, place + word, from_thread.wrapping_add(addend))?;
                self.gates.address(Gate::TlsDescriptor)
            }
        };
        machine.memory.patch(place, &value.to_le_bytes()[..u64::from(fixup.size).min(word) as usize])
    }

    /// Copies a library's variable into a program. If it is missing, reading the copy is refused.
    fn copy(&self, machine: &mut Machine, place: u64, size: u64, source: Bound) -> Result<(), Fault> {
        if self.space.gates.contains(&source.address) {
            machine.memory.watch(place..place + size, engine::Watch::Refuse, true);
            return Ok(());
        }
        let mut bytes = vec![0; size.min(source.size) as usize];
        machine.memory.peek(source.address, &mut bytes)?;
        machine.memory.patch(place, &bytes)
    }

    /// The gate of the missing variable whose copy would be at `address`.
    pub(crate) fn missing_copy(&self, address: u64) -> Option<u64> {
        let module = self.module_at(address)?;
        let covers = |fixup: &Fixup| module.own(address).wrapping_sub(fixup.address) < fixup.size.into();
        let fixups = module.image.fixups(module.image.base).ok()?;
        fixups
            .iter()
            .find(|it| it.kind == FixupKind::Copy && covers(it))
            .map(|it| self.bind(module, it).address)
    }
}
