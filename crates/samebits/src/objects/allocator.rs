//! Memory that the guest can free.

use image::ImportName;
use os::{Abort, Guest, Module};

use crate::{Binary, Error};

/// The names of `operator new`, and then that of `malloc`, which it calls unless a program replaces it.
const ALLOCATE: [&[&str]; 2] = [&["??2@YAPAXI@Z", "??2@YAPEAX_K@Z", "_Znwj", "_Znwm", "_Znwy"], &["malloc"]];
/// How the names of their counterparts begin.
const FREE: [&[&str]; 2] = [&["??3@YAXP", "_ZdlPv"], &["free"]];

/// The function that goes with the guest's `operator delete`. Without one, the process's own heap does.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Allocator(Option<u64>);

impl Allocator {
    pub fn of(binary: &Binary) -> Result<Allocator, Error> {
        let (process, module) = (binary.process(), &binary.process().module);
        if let Some(name) = &binary.options().allocator {
            let address = crate::text::address_in_place_of_name(name);
            let found =
                address.map_or_else(|| module.image.resolve(name), |it| module.image.resolve_address(it))?;
            return Ok(Allocator(Some(module.loaded(found.address))));
        }
        let mut machine = binary.machine()?;
        let mut guest = Guest::new(process, &mut machine, u64::MAX);
        let is_library = |it: &&Module| {
            ["msvcp", "libstdc++", "libc++"].iter().any(|name| it.name.to_lowercase().starts_with(name))
        };
        for module in [module].into_iter().chain(process.libraries.iter().filter(is_library)) {
            for (allocate, free) in ALLOCATE.into_iter().zip(FREE) {
                let defined = |module: &Module| {
                    let is_named = |it: &&image::Symbol| {
                        allocate.contains(&&*it.name)
                            || it.name.strip_prefix('_').is_some_and(|it| allocate.contains(&it))
                    };
                    module.image.symbols.iter().find(is_named).map(|symbol| module.loaded(symbol.address))
                };
                let is_related = |name: &str| {
                    allocate.contains(&name)
                        || free.iter().any(|it| name == *it || (*it != "free" && name.starts_with(it)))
                };
                let import = module
                    .image
                    .imports
                    .iter()
                    .find(|it| matches!(&it.name, ImportName::Name(name) if is_related(name)));
                match (defined(module), import.and_then(|it| guest.peek_word(module.loaded(it.slot?)))) {
                    (_, Some(provider)) => {
                        return Ok(Allocator(process.module_at(provider).and_then(defined)));
                    }
                    (Some(own), None) => return Ok(Allocator(Some(own))),
                    (None, None) => {}
                }
            }
        }
        Ok(Allocator(None))
    }
}

/// A guest with its allocator.
pub(crate) struct GuestHeap<'a>(pub Guest<'a>, pub Allocator);

impl abi::Heap for GuestHeap<'_> {
    type Error = Abort;

    fn allocate(&mut self, size: u64) -> Result<u64, Abort> {
        let mask = u64::MAX >> (64 - 8 * self.0.process.word());
        match self.1 {
            Allocator(Some(function)) => Ok(self.0.call(function, &[size])? & mask),
            Allocator(None) => self.0.allocate(size, 1),
        }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Abort> {
        self.0.write_bytes(address, bytes)
    }
}
