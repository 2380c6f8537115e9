//! A PE as it lies in the memory of a process. Packers ruin tables that they are done with, so only its
//! headers have to be sound.

use object::read::pe::ImageNtHeaders;
use object::{LittleEndian as LE, pe};

use super::symbols::Coff;
use super::{Pe, linking};
use crate::error::{FormatError, Result};
use crate::layout::arrange;
use crate::reader::{Reader, record, records};
use crate::{Architecture, FileBytes, Image, Segment, SymbolKind};

/// The first of `segments` starts with the headers, and the module reaches to `end`.
pub(crate) fn parse_loaded(bytes: &FileBytes, mut segments: Vec<Segment>, end: u64) -> Result<Image> {
    let headers = &(**bytes).as_ref()[segments[0].file_range.clone()];
    // What the dump lacks at the module's end is still the module's.
    if let Some(last) = segments.last_mut() {
        last.size = end - last.address;
    }
    let offset = record::<pe::ImageDosHeader>(headers, 0, "DOS header")?.e_lfanew.get(LE).into();
    match record::<pe::ImageFileHeader>(headers, offset + 4, "PE header")?.machine.get(LE) {
        pe::IMAGE_FILE_MACHINE_I386 => {
            parse_as::<pe::ImageNtHeaders32>(bytes, segments, offset, Architecture::X86)
        }
        pe::IMAGE_FILE_MACHINE_AMD64 => {
            parse_as::<pe::ImageNtHeaders64>(bytes, segments, offset, Architecture::X64)
        }
        _ => Err(FormatError::damaged("the module's header is wiped, or is not for x86 or x86-64")),
    }
}

fn parse_as<Nt: ImageNtHeaders>(
    bytes: &FileBytes,
    segments: Vec<Segment>,
    mut offset: u64,
    architecture: Architecture,
) -> Result<Image> {
    let (file, segments) = ((**bytes).as_ref(), arrange(segments, architecture)?);
    let (headers, base) = (&file[segments[0].file_range.clone()], segments[0].address);
    let stub = &headers[..offset as usize];
    let (nt, directories) = Nt::parse(headers, &mut offset)?;
    let header = nt.file_header();
    let pe = Pe { reader: Reader::for_part(file, &segments, architecture), architecture, base, directories };
    let section_headers =
        records(headers, offset, header.number_of_sections.get(LE).into(), "section table")?;
    let sections = Coff::default().sections(&pe, section_headers)?;
    let mut exports = linking::exports(&pe).unwrap_or_default();
    let imports = linking::imports(&pe).unwrap_or_default();
    // A dump need not say which pages are code.
    for symbol in &mut exports.symbols {
        let section = sections[..sections.partition_point(|it| it.address <= symbol.address)].last();
        if section.is_some_and(|it| !it.permissions.execute) {
            symbol.kind = SymbolKind::Data;
        }
    }
    Ok(pe.image(bytes, nt, stub, sections, imports, exports))
}
