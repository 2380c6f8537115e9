//! A dump's directory, and its streams about modules and threads.

use std::slice::ChunksExact;

use super::{DumpedModule, DumpedThread, MODULE_LIMIT};
use crate::error::{FormatError, Result};
use crate::reader::{extent, file_range, little_endian};
use crate::{MAX_SPAN, PAGE_SIZE};

const THREADS: u64 = 3;
const MODULES: u64 = 4;
const EXCEPTION: u64 = 6;
const SYSTEM: u64 = 7;
/// The most bytes of a module's path that are read, from its end.
const NAME_LIMIT: usize = 512;

/// The number of `size` bytes at `offset`. What is not there reads as zero.
pub(super) fn number(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes.get(offset..offset + size).map_or(0, little_endian)
}

/// The `count` entries of `size` bytes that follow a stream's head.
pub(super) fn entries<'a>(
    stream: &'a [u8],
    head: u64,
    count: u64,
    size: u64,
    part: &str,
) -> Result<ChunksExact<'a, u8>> {
    let bytes = file_range(stream, head, count.saturating_mul(size), "")
        .map_err(|_| FormatError::damaged(format!("its {part} has no room for its {count} entries")))?;
    Ok(stream[bytes].chunks_exact(size.max(1) as usize))
}

pub(super) struct Streams<'a> {
    pub file: &'a [u8],
    pub flags: u64,
    directory: &'a [u8],
}

impl<'a> Streams<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self> {
        let header = &file[file_range(file, 0, 32, "header")?];
        let directory =
            file_range(file, number(header, 12, 4), 12 * number(header, 8, 4), "directory of streams")?;
        Ok(Streams { file, flags: number(header, 24, 8), directory: &file[directory] })
    }

    /// The bytes that a size and an offset locate.
    fn located(&self, location: &[u8], part: &'static str) -> Result<&'a [u8]> {
        Ok(&self.file[file_range(self.file, number(location, 4, 4), number(location, 0, 4), part)?])
    }

    /// A stream, which is empty if the dump has none of that kind.
    pub fn get(&self, kind: u64, part: &'static str) -> Result<&'a [u8]> {
        let entry = self.directory.chunks_exact(12).find(|entry| number(entry, 0, 4) == kind);
        entry.map_or(Ok(&[]), |entry| self.located(&entry[4..], part))
    }

    /// The entries of a stream that starts with their number. Some writers pad that to eight bytes.
    pub fn list(&self, kind: u64, size: u64, part: &'static str) -> Result<ChunksExact<'a, u8>> {
        let stream = self.get(kind, part)?;
        let count = number(stream, 0, 4);
        entries(stream, if stream.len() as u64 == 8 + count * size { 8 } else { 4 }, count, size, part)
    }

    pub fn modules(&self) -> Result<Vec<DumpedModule>> {
        let list = self.list(MODULES, 108, "list of modules")?;
        if !(1..=MODULE_LIMIT).contains(&list.len()) {
            return Err(FormatError::damaged(format!(
                "it lists {} modules, and not 1 to {MODULE_LIMIT}",
                list.len()
            )));
        }
        let mut modules: Vec<DumpedModule> = Vec::new();
        for entry in list {
            let (addresses, at) = (extent(number(entry, 0, 8), number(entry, 8, 4)), number(entry, 20, 4));
            if addresses.is_empty()
                || addresses.start % PAGE_SIZE != 0
                || addresses.end > (1 << 63) - MAX_SPAN
            {
                return Err(FormatError::damaged(format!("no module can be at {addresses:#x?}")));
            }
            let text = &self.file
                [file_range(self.file, at + 4, number(self.file, at as usize, 4) & !1, "module's name")?];
            let text = text[text.len().saturating_sub(NAME_LIMIT)..].as_chunks().0;
            let path =
                String::from_utf16_lossy(&text.iter().map(|&it| u16::from_le_bytes(it)).collect::<Vec<_>>());
            if modules
                .iter()
                .all(|it| it.addresses.end <= addresses.start || addresses.end <= it.addresses.start)
            {
                modules.push(DumpedModule {
                    name: path.rsplit(['\\', '/']).next().unwrap_or_default().into(),
                    addresses,
                });
            }
        }
        let program = modules.iter().position(|it| it.name.to_ascii_lowercase().ends_with(".exe"));
        modules[..=program.unwrap_or(0)].rotate_right(1);
        Ok(modules)
    }

    pub fn thread(&self) -> Result<Option<DumpedThread>> {
        let is_wide = match number(self.get(SYSTEM, "system information")?, 0, 2) {
            0 | 10 => false,
            9 => true,
            other => {
                return Err(FormatError::foreign(format!("a minidump from processor architecture {other}")));
            }
        };
        let (mut threads, exception) =
            (self.list(THREADS, 48, "list of threads")?, self.get(EXCEPTION, "exception")?);
        let crashed = threads.clone().find(|it| exception.len() >= 168 && it[..4] == exception[..4]);
        let Some(thread) = crashed.or(threads.next()) else { return Ok(None) };
        let location = if crashed.is_some() { &exception[160..] } else { &thread[40..] };
        let control_words = control_words(self.located(location, "thread's registers")?, is_wide);
        // A 32-bit writer extends the sign of an address.
        let block = number(thread, 16, if is_wide { 8 } else { 4 });
        Ok(Some(DumpedThread { block, is_wide, control_words }))
    }
}

/// The x87 control word and MXCSR in a `CONTEXT`, whose flags say which parts it has.
fn control_words(context: &[u8], is_wide: bool) -> Option<(u16, u16)> {
    const FLOATS: u64 = 8;
    const EXTENDED: u64 = 0x20;
    const USUAL_MXCSR: u16 = 0x1F80;
    let half = |offset| number(context, offset, 2) as u16;
    let flags = number(context, if is_wide { 0x30 } else { 0 }, 4);
    let words = match is_wide {
        true => (half(0x100), half(0x34)),
        false => (half(0x1C), if flags & EXTENDED == 0 { USUAL_MXCSR } else { half(0xE4) }),
    };
    // A real control word has a reserved bit set.
    (flags & FLOATS != 0 && words.0 != 0).then_some(words)
}
