//! The fast way to guest memory, for the interpreter and for generated code.
//!
//! A guest byte that is in use lives in a 4 GiB window, at the low 32 bits of its address. Two tables,
//! for reading and for writing, have an entry for each granule of the window: the guest address at
//! which the accessible bytes from there on end, looking at most one granule ahead. So one comparison
//! checks a range of up to a granule's length for its permissions, for the write log, for writes to
//! code, and for whether the window holds that address and not another with the same low bits.
//!
//! The tables change only while no generated code runs.

use std::io;

use super::PAGE;
use super::reservation::Reservation;
use crate::context::Context;

/// The unit of the tables and of the write log.
pub(crate) const GRANULE: u64 = 1 << 10;
/// The unit in which host memory is committed.
const CHUNK: usize = 256 << 10;
const WINDOW_SIZE: usize = 1 << 32;
const TABLE_SIZE: usize = WINDOW_SIZE / GRANULE as usize * size_of::<u64>();
/// The distance from the [`Context`] to the first guest byte.
pub(crate) const WINDOW: usize = Table::Write.offset() + TABLE_SIZE;

/// One of the two tables. A writable granule is always readable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Table {
    Read,
    Write,
}

impl Table {
    /// The distance from the [`Context`].
    pub const fn offset(self) -> usize {
        size_of::<Context>().next_multiple_of(CHUNK) + self as usize * TABLE_SIZE
    }

    const fn entry_offset(self, address: u64) -> usize {
        self.offset() + address as u32 as usize / GRANULE as usize * size_of::<u64>()
    }
}

/// A [`Context`], the tables and the window, in one reservation.
pub(crate) struct Window {
    host: Reservation,
    /// Which chunks of the reservation are writable.
    committed: Vec<bool>,
}

impl Window {
    pub fn new() -> io::Result<Window> {
        let mut host = Reservation::new(WINDOW + WINDOW_SIZE)?;
        host.commit(0..Table::Read.offset(), true)?;
        host.commit(Table::Read.offset()..WINDOW, false)?;
        let mut window = Window { host, committed: vec![false; (WINDOW + WINDOW_SIZE) / CHUNK] };
        // A range that ends near zero would pass an empty entry, so the last page gets one that nothing passes:
        // it is far from every address in that page, and negative.
        for table in [Table::Read, Table::Write] {
            window.commit(table.entry_offset(u64::MAX))?;
            (1..=PAGE / GRANULE)
                .for_each(|n| window.set_limit(table, (n * GRANULE).wrapping_neg(), 1 << 63 | 1 << 31));
        }
        Ok(window)
    }

    /// The pointer from which generated code reaches everything.
    #[inline]
    pub fn base(&mut self) -> *mut Context {
        self.host.start().cast()
    }

    #[inline]
    pub fn context(&self) -> &Context {
        // SAFETY: the start of the reservation is committed and page-aligned, and any bits are a valid `Context`.
        unsafe { &*self.host.start().cast() }
    }

    #[inline]
    pub fn context_mut(&mut self) -> &mut Context {
        // SAFETY: as in `context`, and `self` is borrowed exclusively.
        unsafe { &mut *self.base() }
    }

    #[inline]
    fn limit(&self, table: Table, address: u64) -> u64 {
        // SAFETY: both tables are readable throughout, and have an aligned entry for every 32-bit address.
        unsafe { self.host.start().add(table.entry_offset(address)).cast::<u64>().read() }
    }

    fn set_limit(&mut self, table: Table, address: u64, limit: u64) {
        assert!(self.committed[table.entry_offset(address) / CHUNK]);
        // SAFETY: the entry is aligned, and writable as just checked.
        unsafe { self.host.start().add(table.entry_offset(address)).cast::<u64>().write(limit) }
    }

    /// Whether `table` lets through `length` bytes at `address`.
    #[inline]
    pub fn allows(&self, table: Table, address: u64, length: usize) -> bool {
        let spare = self.limit(table, address).wrapping_sub(address).wrapping_sub(length as u64);
        (1..=GRANULE as usize).contains(&length) && spare <= 2 * GRANULE
    }

    /// The guest's bytes, if the tables allow reading them.
    #[inline]
    pub fn readable(&self, address: u64, length: usize) -> Option<&[u8]> {
        // SAFETY: only granules of committed pages are ever enabled.
        self.allows(Table::Read, address, length)
            .then(|| unsafe { std::slice::from_raw_parts(self.at(address), length) })
    }

    /// The guest's bytes, if the tables allow writing them.
    #[inline]
    pub fn writable(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        // SAFETY: only granules of committed pages are ever enabled, and `self` is borrowed exclusively.
        self.allows(Table::Write, address, length)
            .then(|| unsafe { std::slice::from_raw_parts_mut(self.at(address), length) })
    }

    #[inline]
    fn at(&self, address: u64) -> *mut u8 {
        self.host.start().wrapping_add(WINDOW + address as u32 as usize)
    }

    fn commit(&mut self, offset: usize) -> io::Result<()> {
        let chunk = offset / CHUNK;
        if !self.committed[chunk] {
            self.host.commit(chunk * CHUNK..(chunk + 1) * CHUNK, true)?;
            self.committed[chunk] = true;
        }
        Ok(())
    }

    /// Gets host memory for the page at `address` and for its table entries.
    pub fn commit_page(&mut self, address: u64) -> io::Result<()> {
        [
            WINDOW + address as u32 as usize,
            Table::Read.entry_offset(address),
            Table::Write.entry_offset(address),
        ]
        .into_iter()
        .try_for_each(|offset| self.commit(offset))
    }

    /// The place of the committed page that holds `address`, whatever the tables say.
    pub fn page(&mut self, address: u64) -> &mut [u8; PAGE as usize] {
        assert!(self.committed[(WINDOW + address as u32 as usize) / CHUNK]);
        // SAFETY: the page is committed, as just checked, and `self` is borrowed exclusively.
        unsafe { &mut *self.at(address & !(PAGE - 1)).cast() }
    }

    /// How many of the granule's first bytes `table` lets through.
    #[inline]
    pub fn open_length(&self, table: Table, granule: u64) -> u64 {
        let reach = self.limit(table, granule).wrapping_sub(granule);
        if reach <= 2 * GRANULE { reach.min(GRANULE) } else { 0 }
    }

    /// Opens the first `length` bytes of a granule that lies in a committed page, and closes the rest.
    pub fn set_open(&mut self, table: Table, granule: u64, length: u64) {
        assert!(length <= GRANULE);
        let in_last_page = |address: u64| address as u32 >= (PAGE as u32).wrapping_neg();
        if in_last_page(granule) {
            return;
        }
        assert!(self.committed[(WINDOW + granule as u32 as usize) / CHUNK]);
        let (before, end) = (granule.wrapping_sub(GRANULE), granule + GRANULE);
        let beyond = if length == GRANULE { self.open_length(table, end) } else { 0 };
        self.set_limit(table, granule, if length > 0 { granule + length + beyond } else { 0 });
        if self.open_length(table, before) == GRANULE {
            self.set_limit(table, before, granule + length);
        }
    }
}
