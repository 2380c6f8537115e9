//! PE32 and PE32+: the headers, and the memory that Windows makes of them.

mod linking;
mod loaded;
mod symbols;
mod tables;
mod toolchain;

use std::ops::Range;

use object::read::pe::{DataDirectories, ImageNtHeaders, ImageOptionalHeader};
use object::{LittleEndian as LE, pe};

pub(crate) use loaded::parse_loaded;
pub(crate) use tables::{arm64_function_starts, base_relocations, function_starts};

use crate::error::{FormatError, Result};
use crate::image::Deferred;
use crate::layout::arrange;
use crate::reader::{Reader, extent, file_range, record, records};
use crate::{Architecture, FileBytes, Image, Kind, PAGE_SIZE, Permissions, Platform, Section, Segment};

pub(crate) fn parse(bytes: &FileBytes) -> Result<Image> {
    let file = (**bytes).as_ref();
    let dos: &pe::ImageDosHeader = record(file, 0, "DOS header")?;
    let offset = dos.e_lfanew.get(LE).into();
    // Linkers of newer formats put 0x40 here; in a DOS program the offset's field is something else.
    if dos.e_lfarlc.get(LE) < 0x40 && dos.e_lfarlc.get(LE) > 0 && offset >= file.len() as u64 {
        return Err(FormatError::foreign("a DOS program"));
    }
    match record::<[u8; 4]>(file, offset, "PE header")? {
        b"PE\0\0" => {}
        [b'N', b'E', ..] => return Err(FormatError::foreign("a 16-bit Windows program")),
        [b'L', b'E' | b'X', ..] => return Err(FormatError::foreign("a DOS-extender or OS/2 program")),
        _ => return Err(FormatError::foreign("a DOS program, or a PE file whose header is damaged")),
    }
    let machine = match record::<pe::ImageFileHeader>(file, offset + 4, "PE header")?.machine.get(LE) {
        pe::IMAGE_FILE_MACHINE_I386 => {
            return parse_as::<pe::ImageNtHeaders32>(bytes, offset, Architecture::X86);
        }
        pe::IMAGE_FILE_MACHINE_AMD64 => {
            return parse_as::<pe::ImageNtHeaders64>(bytes, offset, Architecture::X64);
        }
        pe::IMAGE_FILE_MACHINE_ARM64 => {
            return parse_as::<pe::ImageNtHeaders64>(bytes, offset, Architecture::Arm64);
        }
        pe::IMAGE_FILE_MACHINE_ARM64EC => "ARM64EC".into(),
        pe::IMAGE_FILE_MACHINE_ARM | pe::IMAGE_FILE_MACHINE_THUMB | pe::IMAGE_FILE_MACHINE_ARMNT => {
            "32-bit ARM".into()
        }
        other => format!("machine {other:#x}"),
    };
    Err(FormatError::foreign(format!("a PE file for {machine}")))
}

/// The image's memory, with the means to find its tables.
struct Pe<'a> {
    reader: Reader<'a>,
    architecture: Architecture,
    base: u64,
    directories: DataDirectories<'a>,
}

impl Pe<'_> {
    fn address(&self, rva: impl Into<u64>) -> u64 {
        self.base.wrapping_add(rva.into())
    }

    fn directory(&self, index: usize) -> Option<Range<u64>> {
        let (rva, size) = self.directories.get(index)?.address_range();
        Some(extent(self.address(rva), size.into()))
    }

    /// What a PE is both in a file and in a process. `stub` is everything before the PE header.
    fn image(
        &self,
        bytes: &FileBytes,
        nt: &impl ImageNtHeaders,
        stub: &[u8],
        sections: Vec<Section>,
        imports: linking::Imports,
        exports: linking::Exports,
    ) -> Image {
        let optional = nt.optional_header();
        let is_library = nt.file_header().characteristics.get(LE) & pe::IMAGE_FILE_DLL != 0;
        let linker = (optional.major_linker_version(), optional.minor_linker_version());
        let unwind_index = self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION).filter(|_| nt.is_type_64());
        Image {
            kind: if is_library { Kind::Library } else { Kind::Executable },
            toolchain: toolchain::recognise(self, stub, linker, &sections, &exports.symbols),
            own_name: exports.own_name,
            base: self.base,
            entry: Some(optional.address_of_entry_point())
                .filter(|&rva| rva != 0)
                .map(|rva| self.address(rva)),
            sections,
            needed: imports.needed,
            imports: imports.imports,
            exports: exports.exports,
            symbols: exports.symbols,
            deferred: Deferred { unwind_index: unwind_index.unwrap_or_default(), ..Deferred::default() },
            ..Image::bare(bytes, Platform::Windows, self.architecture, self.reader.segments.into())
        }
    }
}

fn parse_as<Nt: ImageNtHeaders>(
    bytes: &FileBytes,
    mut offset: u64,
    architecture: Architecture,
) -> Result<Image> {
    let file = (**bytes).as_ref();
    let stub = &file[..offset as usize];
    let header = record::<Nt>(file, offset, "PE header")?.file_header();
    file_range(file, offset + 24, header.size_of_optional_header.get(LE).into(), "PE header")?;
    let (nt, directories) = Nt::parse(file, &mut offset)?;
    let optional = nt.optional_header();
    let section_headers = records(file, offset, header.number_of_sections.get(LE).into(), "section table")?;

    let base = optional.image_base();
    if base % PAGE_SIZE != 0 {
        return Err(FormatError::damaged(format!("its base {base:#x} is not the start of a page")));
    }
    let segments = arrange(segments(file, optional, section_headers)?, architecture)?;
    let pe = Pe { reader: Reader::new(file, &segments, architecture), architecture, base, directories };
    if tables::is_managed(&pe)? {
        return Err(FormatError::foreign("a .NET assembly, which holds no machine code (ILSpy can read it)"));
    }

    if tables::is_hybrid(&pe) {
        let kind = if architecture == Architecture::Arm64 { "ARM64X" } else { "ARM64EC" };
        return Err(FormatError::foreign(format!("a PE file for {kind}, which mixes ARM64 and x86-64 code")));
    }

    let coff = symbols::Coff::new(file, header);
    let sections = coff.sections(&pe, section_headers)?;
    let mut imports = linking::imports(&pe)?;
    let mut exports = linking::exports(&pe)?;
    exports.symbols.extend(coff.symbols(&pe, &sections)?);
    let relocations = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC);
    let (links, tls, security_cookie) =
        (std::mem::take(&mut imports.fixups), tables::tls(&pe)?, tables::security_cookie(&pe));
    let image = pe.image(bytes, nt, stub, sections, imports, exports);
    let is_stripped = header.characteristics.get(LE) & pe::IMAGE_FILE_RELOCS_STRIPPED != 0;
    Ok(Image {
        // A DLL with no absolute address in it has no table, and may still move.
        movable: !is_stripped && (relocations.is_some() || image.kind == Kind::Library),
        tls,
        security_cookie,
        links,
        deferred: Deferred { relocations: relocations.unwrap_or_default(), ..image.deferred },
        ..image
    })
}

fn permissions(section: &pe::ImageSectionHeader) -> Permissions {
    let has = |flags| section.characteristics.get(LE) & flags != 0;
    Permissions {
        read: has(pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_MEM_WRITE | pe::IMAGE_SCN_MEM_EXECUTE),
        write: has(pe::IMAGE_SCN_MEM_WRITE),
        execute: has(pe::IMAGE_SCN_MEM_EXECUTE | pe::IMAGE_SCN_CNT_CODE),
    }
}

/// Some linkers leave the virtual size at zero, and mean the size in the file.
fn virtual_size(section: &pe::ImageSectionHeader) -> u64 {
    match section.virtual_size.get(LE) {
        0 => section.size_of_raw_data.get(LE).into(),
        size => size.into(),
    }
}

/// The headers and each section, as Windows maps them. Whatever follows the sections in the file is left out.
fn segments(
    file: &[u8],
    optional: &impl ImageOptionalHeader,
    sections: &[pe::ImageSectionHeader],
) -> Result<Vec<Segment>> {
    const SECTOR: u64 = 0x200;
    let base = optional.image_base();
    let alignment = u64::from(optional.section_alignment()).max(1);
    let mut starts: Vec<u64> =
        sections.iter().map(|section| section.virtual_address.get(LE).into()).collect();
    starts.sort_unstable();
    // The padding after a part belongs to it, as far as the next part.
    let padded = |rva: u64, size: u64| {
        let next = starts.get(starts.partition_point(|&start| start <= rva));
        size.next_multiple_of(alignment).min(next.map_or(u64::MAX, |next| next - rva))
    };

    let header_size = u64::from(optional.size_of_headers()).max(1);
    let size = padded(0, header_size);
    let mut segments = vec![Segment {
        address: base,
        size,
        permissions: Permissions { read: true, write: false, execute: false },
        file_range: 0..header_size.min(size).min(file.len() as u64) as usize,
    }];
    for section in sections {
        let rva = section.virtual_address.get(LE).into();
        let size = padded(rva, virtual_size(section));
        let offset = u64::from(section.pointer_to_raw_data.get(LE));
        let stored = if offset == 0 { 0 } else { u64::from(section.size_of_raw_data.get(LE)) };
        // Windows reads whole sectors, unless the alignment is so small that it maps the file as it is.
        let sector = if alignment < PAGE_SIZE || stored == 0 { 1 } else { SECTOR };
        let start = offset - offset % sector;
        let read = ((offset + stored).next_multiple_of(sector) - start).min(size);
        // The file may lack the padding of its last section, but nothing more.
        let needed = stored.min(virtual_size(section)).min(size);
        let length = read.min((file.len() as u64).saturating_sub(start)).max(needed);
        segments.push(Segment {
            address: base.saturating_add(rva),
            size,
            permissions: permissions(section),
            file_range: file_range(file, start, length, "section data")?,
        });
    }
    Ok(segments)
}
