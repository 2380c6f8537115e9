//! ELF32 and ELF64. What the system's loader reads comes from the program headers; sections only add to it.

mod android;
mod dynamic;
mod relocations;
mod sections;
mod symbols;

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};

use self::dynamic::Dynamic;
use self::sections::Sections;
use self::symbols::Symbols;
use crate::error::{FormatError, Result};
use crate::image::Deferred;
use crate::layout::arrange;
use crate::reader::{Reader, entries, entries_in, extent, file_range, record, records};
use crate::{Architecture, FileBytes, Image, Initialiser, Kind, Permissions, Platform, Segment, Tls};

/// The file header of either width.
trait Header: FileHeader<Endian = LE> {}
impl<H: FileHeader<Endian = LE>> Header for H {}

pub(crate) fn parse(bytes: &FileBytes) -> Result<Image> {
    // The fields as far as the machine are the same in both widths.
    let header: &elf::FileHeader32<LE> = record((**bytes).as_ref(), 0, "ELF header")?;
    if header.e_ident.data == elf::ELFDATA2MSB {
        return Err(FormatError::foreign("an ELF file for a big-endian processor"));
    }
    match header.e_type.get(LE) {
        elf::ET_EXEC | elf::ET_DYN => {}
        elf::ET_REL => return Err(FormatError::foreign("an ELF object file, which is not linked yet")),
        elf::ET_CORE => return Err(FormatError::foreign("a core dump")),
        other => return Err(FormatError::foreign(format!("an ELF file of type {other:#x}"))),
    }
    let machine = match (header.e_machine.get(LE), header.e_ident.class) {
        (elf::EM_386, elf::ELFCLASS32) => return parse_as::<elf::FileHeader32<LE>>(bytes, Architecture::X86),
        (elf::EM_X86_64, elf::ELFCLASS64) => {
            return parse_as::<elf::FileHeader64<LE>>(bytes, Architecture::X64);
        }
        (elf::EM_AARCH64, elf::ELFCLASS64) => {
            return parse_as::<elf::FileHeader64<LE>>(bytes, Architecture::Arm64);
        }
        (elf::EM_X86_64, elf::ELFCLASS32) => "the x32 ABI".into(),
        (elf::EM_386 | elf::EM_X86_64, _) => {
            return Err(FormatError::damaged("its class does not fit its machine"));
        }
        (elf::EM_AARCH64, _) => "ARM64 with 32-bit pointers".into(),
        (elf::EM_ARM, _) => "32-bit ARM".into(),
        (elf::EM_MIPS, _) => "MIPS".into(),
        (elf::EM_PPC | elf::EM_PPC64, _) => "PowerPC".into(),
        (elf::EM_RISCV, _) => "RISC-V".into(),
        (other, _) => format!("machine {other}"),
    };
    Err(FormatError::foreign(format!("an ELF file for {machine}")))
}

fn parse_as<H: Header>(bytes: &FileBytes, architecture: Architecture) -> Result<Image> {
    let file = (**bytes).as_ref();
    let header: &H = record(file, 0, "ELF header")?;
    let programs: &[H::ProgramHeader] =
        records(file, header.e_phoff(LE).into(), header.e_phnum(LE).into(), "table of program headers")?;
    let program = |kind| programs.iter().find(|program| program.p_type(LE) == kind);
    let addresses = |kind| program(kind).map(|p| extent(p.p_vaddr(LE).into(), p.p_memsz(LE).into()));

    let loads = programs.iter().filter(|program| program.p_type(LE) == elf::PT_LOAD);
    let segments = arrange(loads.map(|load| segment(file, load)).collect::<Result<_>>()?, architecture)?;
    let reader = Reader::new(file, &segments, architecture);
    let sections = Sections::read(&reader, header)?;
    if sections.lack_code() {
        return Err(FormatError::foreign("a separate file of debug information, with no code"));
    }
    let dynamic = Dynamic::read(&reader, addresses(elf::PT_DYNAMIC).unwrap_or_default())?;

    let mut symbols = Symbols::<H>::read_dynamic(&reader, &dynamic)?;
    let links = relocations::read(&reader, architecture, &dynamic, &sections, &mut symbols)?;
    symbols.add_static(&sections)?;

    let own_name = dynamic.names(&reader, elf::DT_SONAME)?.pop();
    let movable = header.e_type(LE) == elf::ET_DYN;
    // Older linkers do not set the flag. A library that can also be run, as glibc can, has a name.
    let is_program = !movable
        || dynamic.get(elf::DT_FLAGS_1).is_some_and(|flags| flags & u64::from(elf::DF_1_PIE) != 0)
        || (program(elf::PT_INTERP).is_some() && own_name.is_none());
    Ok(Image {
        kind: if is_program { Kind::Executable } else { Kind::Library },
        toolchain: sections.toolchain(),
        own_name,
        movable,
        entry: Some(header.e_entry(LE).into()).filter(|&entry| entry != 0),
        sections: sections.loaded(),
        read_only_after_fixups: addresses(elf::PT_GNU_RELRO),
        needed: dynamic.names(&reader, elf::DT_NEEDED)?,
        imports: symbols.imports,
        exports: symbols.exports,
        symbols: symbols.symbols,
        tls: program(elf::PT_TLS).map(|program| tls(&reader, program)).transpose()?,
        initialisers: initialisers(&reader, &dynamic, &sections)?,
        links,
        deferred: Deferred {
            unwind_index: addresses(elf::PT_GNU_EH_FRAME).unwrap_or_default(),
            ..Deferred::default()
        },
        ..Image::bare(bytes, Platform::Linux, architecture, segments)
    })
}

fn segment(file: &[u8], load: &impl ProgramHeader<Endian = LE>) -> Result<Segment> {
    let has = |flags| load.p_flags(LE) & flags != 0;
    let (offset, stored) = load.file_range(LE);
    Ok(Segment {
        address: load.p_vaddr(LE).into(),
        size: load.p_memsz(LE).into(),
        permissions: Permissions {
            read: has(elf::PF_R | elf::PF_W | elf::PF_X),
            write: has(elf::PF_W),
            execute: has(elf::PF_X),
        },
        file_range: file_range(file, offset, stored, "segment data")?,
    })
}

fn tls(reader: &Reader, program: &impl ProgramHeader<Endian = LE>) -> Result<Tls> {
    let (start, stored, size) =
        (program.p_vaddr(LE).into(), program.p_filesz(LE).into(), program.p_memsz(LE).into());
    Tls::checked(reader, start, stored, size, program.p_align(LE).into().max(1))
}

fn initialisers<H: Header>(
    reader: &Reader,
    dynamic: &Dynamic,
    sections: &Sections<H>,
) -> Result<Vec<Initialiser>> {
    // A static program has no dynamic table, so only its sections tell.
    let slots = |start, size, kind| {
        let array = dynamic.table(start, size).or_else(|| sections.loaded_of_type(kind).next());
        entries_in(array.unwrap_or_default(), reader.pointer_size)
            .map(|slot| reader.pointer(slot, "list of initialisers").map(|_| Initialiser::Slot(slot)))
    };
    slots(elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ, elf::SHT_PREINIT_ARRAY)
        .chain(dynamic.get(elf::DT_INIT).map(|function| Ok(Initialiser::Function(function))))
        .chain(slots(elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ, elf::SHT_INIT_ARRAY))
        .collect()
}

/// Reads the search table in `.eh_frame_hdr`.
pub(crate) fn function_starts(reader: &Reader, header: Range<u64>) -> Result<Vec<u64>> {
    const PART: &str = "unwind table";
    // Version 1, a 4-byte pointer, a 4-byte count, and 4-byte offsets from the header: the one form that
    // linkers write and unwinders search.
    if header.is_empty() || reader.get::<[u8; 4]>(header.start, PART)? != [1, 0x1b, 0x03, 0x3b] {
        return Ok(Vec::new());
    }
    let count = reader.unsigned(header.start + 8, 4, PART)?;
    (entries(header.start + 12, 8).take(count as usize))
        .map(|entry| Ok(header.start.wrapping_add_signed(reader.signed(entry, 4, PART)?)))
        .collect()
}
