//! Checked reading of a file, by offset and by address.

use std::cell::Cell;
use std::ops::Range;

use object::pod::{self, Pod};

use crate::error::{FormatError, Result};
use crate::layout::segment_at;
use crate::{Architecture, Name, Segment};

/// The offsets of `size` bytes at `offset`, if the file is that long.
pub(crate) fn file_range(file: &[u8], offset: u64, size: u64, part: &'static str) -> Result<Range<usize>> {
    let needed = offset.saturating_add(size);
    match size {
        0 => Ok(0..0),
        _ if needed <= file.len() as u64 => Ok(offset as usize..needed as usize),
        _ => Err(FormatError::Cut { part, size: file.len() as u64, needed }),
    }
}

/// The `count` records at `offset`.
pub(crate) fn records<'a, T: Pod>(
    file: &'a [u8],
    offset: u64,
    count: u64,
    part: &'static str,
) -> Result<&'a [T]> {
    let range = file_range(file, offset, count.saturating_mul(size_of::<T>() as u64), part)?;
    Ok(pod::slice_from_all_bytes(&file[range]).expect("whole records, which need no alignment"))
}

/// The number in up to eight bytes, lowest first.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The record at `offset`.
pub(crate) fn record<'a, T: Pod>(file: &'a [u8], offset: u64, part: &'static str) -> Result<&'a T> {
    Ok(&records(file, offset, 1, part)?[0])
}

/// Reads the memory that the segments describe. `part` names what is being read, for errors.
///
/// Tables can point into each other and so describe far more than the file holds. Every read is therefore paid
/// from an allowance in proportion to the file's size, which bounds every loop and every allocation.
pub(crate) struct Reader<'a> {
    pub file: &'a [u8],
    pub segments: &'a [Segment],
    pub pointer_size: u64,
    allowance: Cell<u64>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a [u8], segments: &'a [Segment], architecture: Architecture) -> Self {
        let allowance = Cell::new(8 * file.len() as u64 + 0x1_0000);
        Self { file, segments, pointer_size: architecture.pointer_size(), allowance }
    }

    /// The same for one of the many images in a file, whose allowance follows its own size.
    pub fn for_part(file: &'a [u8], segments: &'a [Segment], architecture: Architecture) -> Self {
        let size: usize = segments.iter().map(|segment| segment.file_range.len()).sum();
        Self { allowance: Cell::new(8 * size as u64), ..Self::new(file, segments, architecture) }
    }

    /// Takes work or memory from the allowance.
    pub fn pay(&self, bytes: usize, part: &str) -> Result<()> {
        let left = self.allowance.get().checked_sub(bytes.max(8) as u64);
        let endless = || FormatError::damaged(format!("its {part} describes more than the file could hold"));
        self.allowance.set(left.ok_or_else(endless)?);
        Ok(())
    }

    /// Checks that one segment holds `size` bytes at `address`, and gives the file's bytes from there to the
    /// segment's end. Those may be fewer, since zeros follow them.
    pub fn stored(&self, address: u64, size: u64, part: &str) -> Result<&'a [u8]> {
        let segment =
            segment_at(self.segments, address).filter(|segment| size <= segment.end() - address).ok_or_else(
                || FormatError::damaged(format!("its {part} at {address:#x} is outside its segments")),
            )?;
        Ok(self.file[segment.file_range.clone()]
            .get((address - segment.address) as usize..)
            .unwrap_or_default())
    }

    fn fill(&self, buffer: &mut [u8], address: u64, part: &str) -> Result<()> {
        self.pay(buffer.len(), part)?;
        let stored = self.stored(address, buffer.len() as u64, part)?;
        let count = stored.len().min(buffer.len());
        buffer[..count].copy_from_slice(&stored[..count]);
        Ok(())
    }

    /// A record of at most 64 bytes.
    pub fn get<T: Pod>(&self, address: u64, part: &str) -> Result<T> {
        const { assert!(size_of::<T>() <= 64 && align_of::<T>() == 1) };
        let mut buffer = [0; 64];
        self.fill(&mut buffer[..size_of::<T>()], address, part)?;
        Ok(*pod::from_bytes(&buffer).expect("size and alignment are asserted above").0)
    }

    /// A number of 1 to 8 bytes.
    pub fn unsigned(&self, address: u64, size: u64, part: &str) -> Result<u64> {
        let mut buffer = [0; 8];
        self.fill(&mut buffer[..size as usize], address, part)?;
        Ok(u64::from_le_bytes(buffer))
    }

    pub fn signed(&self, address: u64, size: u64, part: &str) -> Result<i64> {
        let unused = 64 - 8 * size;
        Ok((self.unsigned(address, size, part)? << unused) as i64 >> unused)
    }

    pub fn pointer(&self, address: u64, part: &str) -> Result<u64> {
        self.unsigned(address, self.pointer_size, part)
    }

    /// The string at `address`.
    pub fn name(&self, address: u64, part: &str) -> Result<Name> {
        self.name_in(self.stored(address, 1, part)?, 0, part)
    }

    /// The string at `offset` in a table of strings.
    pub fn name_in(&self, table: &[u8], offset: u64, part: &str) -> Result<Name> {
        let outside =
            || FormatError::damaged(format!("a name in its {part} is outside the table of strings"));
        let rest = table.get(offset as usize..).ok_or_else(outside)?;
        let text = &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())];
        self.pay(text.len(), part)?;
        // The strict check is several times faster than the lossy one, and names are most of the work.
        Ok(str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text).into(), Name::from))
    }
}

/// The address of each `step`-byte entry from `start` on. Reading fails long before the addresses run out.
pub(crate) fn entries(start: u64, step: u64) -> impl Iterator<Item = u64> {
    (start..=u64::MAX).step_by(step as usize)
}

/// The address of each whole `step`-byte entry in `table`.
pub(crate) fn entries_in(table: Range<u64>, step: u64) -> impl Iterator<Item = u64> {
    entries(table.start, step).take(((table.end - table.start) / step) as usize)
}

/// The `size` addresses from `start` on.
pub(crate) fn extent(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}
