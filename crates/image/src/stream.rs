//! Bytes that are read in order.

use object::read::Bytes;

use crate::error::{FormatError, Result};
use crate::reader::little_endian;

/// What is left of a table of bytes, LEB128 numbers and strings.
pub(crate) struct Stream<'a> {
    pub rest: &'a [u8],
    part: &'static str,
}

impl<'a> Stream<'a> {
    /// `part` names the table, for errors.
    pub fn new(rest: &'a [u8], part: &'static str) -> Self {
        Self { rest, part }
    }

    fn read<T>(&mut self, read: impl FnOnce(&mut Bytes<'a>) -> Result<T, ()>) -> Result<T> {
        let mut bytes = Bytes(self.rest);
        let value = read(&mut bytes);
        self.rest = bytes.0;
        value.map_err(|()| FormatError::damaged(format!("its {} has a broken entry", self.part)))
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.read(|bytes| bytes.read().copied())
    }

    /// The bytes before the next zero.
    pub fn text(&mut self) -> Result<&'a [u8]> {
        self.read(Bytes::read_string)
    }

    pub fn take(&mut self, count: u64) -> Result<Stream<'a>> {
        Ok(Stream::new(self.read(|bytes| bytes.read_bytes(count as usize))?.0, self.part))
    }

    /// A little-endian number of 1 to 8 bytes.
    pub fn fixed(&mut self, size: u64) -> Result<u64> {
        Ok(little_endian(self.take(size)?.rest))
    }

    /// The same table from `offset` bytes further on.
    pub fn at(&self, offset: u64) -> Result<Stream<'a>> {
        let mut stream = Stream::new(self.rest, self.part);
        stream.take(offset).map(|_| stream)
    }

    pub fn unsigned(&mut self) -> Result<u64> {
        self.read(Bytes::read_uleb128)
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.read(Bytes::read_sleb128)
    }
}
