//! The functions that stand in for the system, and for a C runtime that is missing.
//!
//! Each is an ordinary function of a [`Guest`] and typed parameters, from which its [signature] is read.
//! They see no file, registry, network, clock or randomness of the host's. One that runtimes disagree on
//! is left out, or refuses the arguments on which they do.

mod android;
mod apple;
mod c;
mod linux;
mod signature;
mod windows;

use std::sync::{Arc, LazyLock};

use image::{ImportName, Platform};
use rustc_hash::FxHashMap;

use crate::cpu::{Arguments, Convention, Returned, SystemCall};
use crate::guest::Result;
use crate::state::Field;
use crate::{Abort, Cause, Guest};
use signature::Signature;

/// A guest address.
type Ptr = u64;
/// A `size_t`, or another number as wide as a pointer.
type Size = u64;

/// Who provides a function in a real process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    /// Windows' own libraries. Files of those names are not loaded, since they need its kernel.
    Windows,
    /// A C or C++ runtime.
    C,
    /// ELF's dynamic linker, whose own state is never set up.
    DynamicLinker,
    /// What Apple's libSystem adds to C, or does in its own way.
    Apple,
    /// Linux's system calls, and those of Apple's that are like them.
    Linux,
}

impl Family {
    /// The family of a DLL.
    pub fn of(library: &str) -> Option<Family> {
        const WINDOWS: &str = "kernel32. kernelbase. ntdll. advapi32. user32. winmm. bcrypt. bcryptprimitives. \
                               shell32. api-ms-win- ext-ms-";
        const C: &str = "ucrtbase msvcr msvcp vcruntime crtdll";
        let name = library.to_ascii_lowercase() + ".";
        let is_among = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
        [(WINDOWS, Family::Windows), (C, Family::C)]
            .into_iter()
            .find(|(starts, _)| is_among(starts))
            .map(|it| it.1)
    }
}

type Body = dyn Fn(&mut Guest, &mut Arguments) -> Result<Returned> + Send + Sync;

#[derive(Clone)]
enum Kind {
    Function(Arc<Body>),
    Variable(Field),
}

/// A built-in function or variable.
pub(crate) struct Builtin {
    pub name: &'static str,
    pub convention: Convention,
    kind: Kind,
    /// It uses registers that ARM64 lacks.
    is_for_x86: bool,
}

impl Builtin {
    pub fn variable(&self) -> Option<Field> {
        if let Kind::Variable(field) = self.kind { Some(field) } else { None }
    }

    /// Runs it for a guest that has called it by `convention`, and returns to that guest.
    pub fn serve(&self, guest: &mut Guest, convention: Convention) -> Result<()> {
        let Kind::Function(body) = &self.kind else { return Err(Abort::Stop(engine::Stop::Gate)) };
        if self.is_for_x86 && guest.process.is_arm64() {
            return Err(Abort::Stop(engine::Stop::Gate));
        }
        let mut arguments = Arguments::new(guest, convention);
        guest.serving = self.name;
        let result = body(guest, &mut arguments)?;
        arguments.finish(guest, convention, result)
    }
}

/// All that is built in. Its methods take several names, with spaces between them.
struct Table {
    builtins: Vec<Builtin>,
    numbers: FxHashMap<(Family, &'static str), usize>,
    /// Those of what is added next.
    family: Family,
    convention: Convention,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (builtins, numbers) = Default::default();
    let mut table = Table { builtins, numbers, family: Family::Windows, convention: Convention::Stdcall };
    windows::register(&mut table);
    (table.family, table.convention) = (Family::C, Convention::Cdecl);
    c::register(&mut table);
    android::register(&mut table);
    linux::register(&mut table);
    table.family = Family::Apple;
    apple::register(&mut table);
    table
});

impl Table {
    fn insert(&mut self, names: &'static str, kind: Kind) {
        for name in names.split_whitespace() {
            let earlier = self.numbers.insert((self.family, name), self.builtins.len());
            debug_assert_eq!(earlier, None, "{name} is built in twice");
            self.builtins.push(Builtin {
                name,
                convention: self.convention,
                kind: kind.clone(),
                is_for_x86: matches!(self.convention, Convention::X87(_)),
            });
        }
    }

    fn add<Types>(&mut self, names: &'static str, function: impl Signature<Types>) {
        self.insert(
            names,
            Kind::Function(Arc::new(move |guest, arguments| function.apply(guest, arguments))),
        );
    }

    /// Adds a function of `wchar_t`, in its forms for Windows and for the rest.
    fn add_wide<Types>(
        &mut self,
        names: &'static str,
        windows: impl Signature<Types>,
        other: impl Signature<Types>,
    ) {
        let body = move |guest: &mut Guest, arguments: &mut Arguments| match guest.process.is_windows() {
            true => windows.apply(guest, arguments),
            false => other.apply(guest, arguments),
        };
        self.insert(names, Kind::Function(Arc::new(body)));
    }

    /// Adds a function that ignores its `count` words of arguments.
    fn ignoring(
        &mut self,
        names: &'static str,
        count: usize,
        answer: impl Fn(&mut Guest) -> Result<u64> + Send + Sync + 'static,
    ) {
        let body = move |guest: &mut Guest, arguments: &mut Arguments| {
            (0..count).try_for_each(|_| arguments.integer(guest, guest.process.word()).map(drop))?;
            answer(guest).map(Returned::Word)
        };
        self.insert(names, Kind::Function(Arc::new(body)));
    }

    /// The same, with a fixed result.
    fn answer(&mut self, names: &'static str, count: usize, result: i64) {
        self.ignoring(names, count, move |_| Ok(result as u64));
    }

    /// Adds a function that gives the address of a part of the state.
    fn locate(&mut self, names: &'static str, field: Field) {
        self.ignoring(names, 0, move |guest| Ok(guest.process.place(field)));
    }

    fn variable(&mut self, names: &'static str, field: Field) {
        self.insert(names, Kind::Variable(field));
    }

    /// Adds functions that ARM64 code does not get.
    fn for_x86(&mut self, add: impl FnOnce(&mut Table)) {
        let first = self.builtins.len();
        add(self);
        self.builtins[first..].iter_mut().for_each(|builtin| builtin.is_for_x86 = true);
    }

    /// Adds functions that have another convention than their family.
    fn by(&mut self, convention: Convention, add: impl FnOnce(&mut Table)) {
        let usual = std::mem::replace(&mut self.convention, convention);
        add(self);
        self.convention = usual;
    }
}

/// Every built-in, by its number.
pub(crate) fn all() -> &'static [Builtin] {
    &TABLE.builtins
}

/// The number of a built-in.
pub(crate) fn find(family: Family, name: &ImportName) -> Option<usize> {
    let ImportName::Name(name) = name else { return None };
    TABLE.numbers.get(&(family, name)).copied()
}

/// Gives the state its first contents.
pub(crate) fn initialise(guest: &mut Guest) -> Result<()> {
    c::initialise(guest)?;
    match guest.process.module.image.platform {
        Platform::Windows => Ok(()),
        Platform::Linux => android::initialise(guest),
        Platform::Apple => apple::initialise(guest),
    }
}

/// Serves a system call by its name, as the function of that name.
pub(crate) fn serve_system_call(guest: &mut Guest, call: SystemCall) -> Result<()> {
    guest.charge(100)?;
    let family = if guest.process.is_windows() { Family::Windows } else { Family::Linux };
    if let Some(&number) = call.name.as_deref().and_then(|name| TABLE.numbers.get(&(family, name))) {
        return all()[number].serve(guest, call.convention);
    }
    let (mut arguments, process) = (Arguments::new(guest, call.convention), guest.process);
    let arguments = (0..6)
        .map_while(|_| arguments.integer(guest, process.word()).ok())
        .map(|it| it & process.word_mask());
    Err(Cause::SystemCall { number: call.number, name: call.name, arguments: arguments.collect() }.into())
}
