//! 64-bit Mach-O, for macOS and iOS. Its names lose the underscore that the compiler put before them.

mod chains;
mod commands;
mod links;
mod opcodes;
mod symbols;
mod universal;

use std::sync::OnceLock;

use object::{LittleEndian as LE, macho};

pub(crate) use universal::{choose, is_universal};

use self::commands::{Commands, Header, SectionHeader};
use self::links::Links;
use self::symbols::Symbols;
use crate::error::{FormatError, Result};
use crate::image::Deferred;
use crate::layout::{arrange, page_start};
use crate::reader::{Reader, entries_in, extent, record};
use crate::{Architecture, FileBytes, Image, Initialiser, Kind, Name, Platform, Tls};

/// The commands that name a library. Their order gives the ordinals.
const LIBRARIES: [u32; 5] = [
    macho::LC_LOAD_DYLIB,
    macho::LC_LOAD_WEAK_DYLIB,
    macho::LC_REEXPORT_DYLIB,
    macho::LC_LAZY_LOAD_DYLIB,
    macho::LC_LOAD_UPWARD_DYLIB,
];

/// What only a Mach-O file says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MachO {
    /// What Apple's tools call its processor: `arm64`, `arm64e`, `x86_64` or `x86_64h`.
    pub slice: &'static str,
    /// The libraries all of whose exports count as its own.
    pub reexported: Vec<Name>,
    /// What `@rpath` may stand for in the paths of libraries.
    pub run_paths: Vec<Name>,
}

pub(crate) fn parse(bytes: &FileBytes) -> Result<Image> {
    let file = (**bytes).as_ref();
    // A 32-bit header is shorter, and starts with the same fields.
    let start: &macho::MachHeader32<LE> = record(file, 0, "Mach-O header")?;
    let slice = universal::processor_name(start.cputype.get(LE), start.cpusubtype.get(LE));
    let architecture = Architecture::named(slice).filter(|_| file[0] == 0xCF);
    let architecture =
        architecture.ok_or_else(|| FormatError::foreign(format!("a Mach-O file for {slice}")))?;
    let header: &Header = record(file, 0, "Mach-O header")?;
    let (kind, commands) = (kind(header)?, Commands::read(file, header)?);
    let encryption = commands.get::<macho::EncryptionInfoCommand32<LE>>(&[
        macho::LC_ENCRYPTION_INFO_64,
        macho::LC_ENCRYPTION_INFO,
    ])?;
    let has_flag = |flag| commands.segments.iter().find(|segment| segment.flags.get(LE) & flag != 0);
    if encryption.is_some_and(|it| it.cryptid.get(LE) != 0)
        || has_flag(macho::SG_PROTECTED_VERSION_1).is_some()
    {
        return Err(FormatError::Encrypted);
    }

    let segments = arrange(commands.loaded_segments()?, architecture)?;
    let (reader, base) = (Reader::new(file, &segments, architecture), page_start(segments[0].address));
    let sections: Vec<_> = commands.sections.iter().map(|it| commands::section(it, &segments)).collect();
    let needed = commands.paths(&LIBRARIES)?;
    let info =
        commands.get::<macho::DyldInfoCommand<LE>>(&[macho::LC_DYLD_INFO_ONLY, macho::LC_DYLD_INFO])?;

    let mut symbols = Symbols::new(&sections);
    let old_trie =
        info.map(|it| commands.table(it.export_off, it.export_size, "tree of exports")).transpose()?;
    if let Some(trie) = commands.linked_table(macho::LC_DYLD_EXPORTS_TRIE, "tree of exports")?.or(old_trie) {
        symbols.add_exports(&reader, &trie, base, &needed)?;
    }
    symbols.add_table(&reader, &commands)?;

    let mut links = Links::new(&reader, &commands, &needed, &symbols.exported);
    match (commands.linked_table(macho::LC_DYLD_CHAINED_FIXUPS, "table of fix-ups")?, info) {
        (Some(table), _) => links.follow_chains(table, base)?,
        (None, Some(info)) => links.run_opcodes(info)?,
        (None, None) if has_old_relocations(&commands)? => {
            return Err(FormatError::foreign(
                "a Mach-O file for Mac OS X 10.5 or earlier, with that system's relocations",
            ));
        }
        (None, None) => {}
    }
    let (imports, links) = links.finish();
    let starts = commands.linked_table(macho::LC_FUNCTION_STARTS, "list of functions")?;
    let main = commands.get::<macho::EntryPointCommand<LE>>(&[macho::LC_MAIN])?;
    Ok(Image {
        kind,
        own_name: commands.paths(&[macho::LC_ID_DYLIB])?.pop(),
        movable: kind == Kind::Library || header.flags.get(LE) & macho::MH_PIE != 0,
        entry: main.map(|it| base.wrapping_add(it.entryoff.get(LE))),
        sections,
        read_only_after_fixups: has_flag(macho::SG_READ_ONLY)
            .map(|it| extent(it.vmaddr.get(LE), it.vmsize.get(LE))),
        needed,
        imports,
        exports: symbols.exports,
        symbols: symbols.symbols,
        tls: tls(&reader, &commands)?,
        initialisers: initialisers(&reader, &commands, base)?,
        mach_o: Some(MachO {
            slice,
            reexported: commands.paths(&[macho::LC_REEXPORT_DYLIB])?,
            run_paths: commands.paths(&[macho::LC_RPATH])?,
        }),
        links,
        deferred: Deferred {
            function_starts: OnceLock::from(
                starts.map_or(Vec::new(), |it| symbols::function_starts(it, base)),
            ),
            ..Deferred::default()
        },
        ..Image::bare(bytes, Platform::Apple, architecture, segments)
    })
}

fn kind(header: &Header) -> Result<Kind> {
    Err(FormatError::foreign(match header.filetype.get(LE) {
        _ if header.flags.get(LE) & macho::MH_DYLIB_IN_CACHE != 0 => {
            "a library cut out of Apple's shared cache, without the fix-ups to run alone".into()
        }
        macho::MH_EXECUTE => return Ok(Kind::Executable),
        macho::MH_DYLIB | macho::MH_BUNDLE => return Ok(Kind::Library),
        macho::MH_OBJECT => "a Mach-O object file, which is not linked yet".into(),
        macho::MH_CORE => "a core dump".into(),
        macho::MH_DSYM => "a dSYM, which holds debug information and no code".into(),
        other => format!("a Mach-O file of type {other}"),
    }))
}

fn has_old_relocations(commands: &Commands) -> Result<bool> {
    let table = commands.get::<macho::DysymtabCommand<LE>>(&[macho::LC_DYSYMTAB])?;
    Ok(table
        .is_some_and(|it| [it.nindirectsyms, it.nextrel, it.nlocrel].iter().any(|count| count.get(LE) != 0)))
}

fn addresses(section: &SectionHeader) -> std::ops::Range<u64> {
    extent(section.addr.get(LE), section.size.get(LE))
}

/// The block spans the sections of initial values and of zeros. Descriptors hold offsets into it.
fn tls(reader: &Reader, commands: &Commands) -> Result<Option<Tls>> {
    let stored = commands.sections_of_type(macho::S_THREAD_LOCAL_REGULAR);
    let all = stored.clone().chain(commands.sections_of_type(macho::S_THREAD_LOCAL_ZEROFILL));
    let Some(start) = all.clone().map(|it| it.addr.get(LE)).min() else { return Ok(None) };
    let stored = stored.map(|it| addresses(it).end).fold(start, u64::max) - start;
    let size = all.clone().map(|it| addresses(it).end).fold(start, u64::max) - start;
    let alignment = 1 << all.map(|it| it.align.get(LE)).fold(4, u32::max).min(63);
    Tls::checked(reader, start, stored, size, alignment).map(Some)
}

fn initialisers(reader: &Reader, commands: &Commands, base: u64) -> Result<Vec<Initialiser>> {
    const PART: &str = "list of initialisers";
    let first = commands.get::<macho::RoutinesCommand64<LE>>(&[macho::LC_ROUTINES_64])?;
    let entries =
        |kind, size| commands.sections_of_type(kind).flat_map(move |it| entries_in(addresses(it), size));
    let slots = entries(macho::S_MOD_INIT_FUNC_POINTERS, 8)
        .map(|slot| reader.pointer(slot, PART).map(|_| Initialiser::Slot(slot)));
    let offsets = entries(macho::S_INIT_FUNC_OFFSETS, 4)
        .map(|at| Ok(Initialiser::Function(base + reader.unsigned(at, 4, PART)?)));
    first
        .map(|it| Ok(Initialiser::Function(it.init_address.get(LE))))
        .into_iter()
        .chain(slots)
        .chain(offsets)
        .collect()
}
