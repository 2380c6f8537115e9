//! Guest memory: a 64-bit address space of 4 KiB pages, with a write log.
//!
//! A page is copied into the [`window`] when it is first touched, so each machine has its own
//! copy-on-write view of a shared [`Layout`]. What the window's tables do not let through comes here.

mod layout;
mod mapping;
mod reservation;
mod translated;
mod watch;
pub(crate) mod window;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use layout::Layout;
pub use layout::{Access, Backing, MapError, Permissions};
use mapping::Remapped;
use translated::Marks;
pub(crate) use translated::Source;
use watch::Watching;
pub use watch::{Sighting, Watch};
use window::{GRANULE, Table, Window};

/// The unit of mapping and of permissions, on every host.
pub const PAGE: u64 = 4 << 10;

/// A write log of up to this many granules stays open after a rollback, since the next call is likely to
/// write the same ones, and restoring one costs much less than opening it again.
const OPEN_LOG_LIMIT: usize = 64;
/// After this many rollbacks the log is closed anyway, to forget what only a rare call wrote.
const OPEN_LOG_ROUNDS: u32 = 1 << 12;
/// The bytes opened ahead of a guest that walks upward through memory.
const LOOK_AHEAD: u64 = 16 << 10;

/// An access that the guest may not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Nothing is mapped at the address.
    #[error("cannot {0} {1:#x}, where nothing is mapped")]
    Unmapped(Access, u64),
    /// The page's permissions forbid the access.
    #[error("cannot {0} {1:#x}, which its page forbids")]
    Forbidden(Access, u64),
    /// The host has no memory for the page.
    #[error("cannot {0} {1:#x}, because the host is out of memory")]
    OutOfMemory(Access, u64),
    /// The byte lies behind a [fence](Memory::fence).
    #[error("cannot {0} {1:#x}, which is fenced off")]
    Fenced(Access, u64),
    /// The byte is under [`Watch::Refuse`].
    #[error("cannot {0} {1:#x}, which nothing has set")]
    Watched(Access, u64),
}

impl Fault {
    /// The kind of access, and the first address at which it failed.
    pub fn access(self) -> (Access, u64) {
        let (Fault::Unmapped(access, address)
        | Fault::Forbidden(access, address)
        | Fault::OutOfMemory(access, address)
        | Fault::Fenced(access, address)
        | Fault::Watched(access, address)) = self;
        (access, address)
    }
}

/// A page that is in the window.
struct Resident {
    address: u64,
    /// It may differ from the layout's copy.
    written: bool,
}

/// A granule's bytes as they were at the checkpoint.
struct Saved {
    address: u64,
    bytes: [u8; GRANULE as usize],
}

/// One guest's memory.
pub struct Memory {
    pub(crate) window: Window,
    layout: Layout,
    /// By the low 32 bits of the address.
    resident: FxHashMap<u32, Resident>,
    log: Vec<Saved>,
    /// Granules that were all zero, once the log is long. They need no copy.
    blank: Vec<u64>,
    logged: FxHashSet<u64>,
    /// More than the log has changed since the checkpoint: `blank`, `remapped` or `watching`.
    is_rearranged: bool,
    /// Bytes that the window does not let through have been written since the checkpoint.
    has_patches: bool,
    remapped: Option<Remapped>,
    watching: Watching,
    rollbacks: u32,
    /// For each granule, the bytes that translated code depends on, one bit each.
    translated: FxHashMap<u64, Marks>,
    /// The granules in which such a byte has changed.
    pub(crate) stale: Vec<u64>,
}

impl Memory {
    pub(crate) fn new(layout: Layout) -> io::Result<Memory> {
        Ok(Memory {
            window: Window::new()?,
            layout,
            resident: FxHashMap::default(),
            log: Vec::new(),
            blank: Vec::new(),
            logged: FxHashSet::default(),
            is_rearranged: false,
            has_patches: false,
            remapped: None,
            watching: Watching::default(),
            rollbacks: 0,
            translated: FxHashMap::default(),
            stale: Vec::new(),
        })
    }

    /// Reads as the guest would.
    #[inline]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        match self.window.readable(address, bytes.len()) {
            Some(source) => bytes.copy_from_slice(source),
            None => self.read_slowly(Access::Read, address, bytes)?,
        }
        Ok(())
    }

    /// Writes as the guest would: all of the bytes, or none.
    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        match self.window.writable(address, bytes.len()) {
            Some(target) => target.copy_from_slice(bytes),
            None => self.write_slowly(address, bytes)?,
        }
        Ok(())
    }

    /// Writes to mapped memory whatever its permissions, as a loader or a debugger does.
    pub fn patch(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        for (at, part) in pieces(address, bytes.len()) {
            self.make_resident(Access::Write, at)?;
            self.open_for_writing(at & !(GRANULE - 1));
            self.has_patches |= !self.window.allows(Table::Write, at, part.len());
            self.end_watches(at, part.len());
            self.overwrite(at, &bytes[part]);
        }
        Ok(())
    }

    /// Reads mapped memory whatever its permissions, and unseen by fences and watches.
    pub fn peek(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        for (at, part) in pieces(address, bytes.len()) {
            self.make_resident(Access::Read, at)?;
            bytes[part.clone()].copy_from_slice(&self.window.page(at)[(at % PAGE) as usize..][..part.len()]);
        }
        Ok(())
    }

    /// The executable bytes at `address`: as many as fit in `buffer`, and at least one.
    pub fn fetch<'a>(&mut self, address: u64, buffer: &'a mut [u8]) -> Result<&'a [u8], Fault> {
        let length = match self.read_slowly(Access::Execute, address, buffer) {
            Ok(()) => buffer.len(),
            Err(fault) if fault.access().1 == address => return Err(fault),
            Err(fault) => fault.access().1.wrapping_sub(address) as usize,
        };
        Ok(&buffer[..length])
    }

    #[cold]
    fn read_slowly(&mut self, access: Access, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        for (at, part) in pieces(address, bytes.len()) {
            self.check(access, at)?;
            self.open_for_reading(access, at)?;
            bytes[part.clone()].copy_from_slice(&self.window.page(at)[(at % PAGE) as usize..][..part.len()]);
        }
        self.observe(access, address, bytes.len())
    }

    #[cold]
    fn write_slowly(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        pieces(address, bytes.len()).try_for_each(|(at, _)| self.check(Access::Write, at))?;
        self.observe(Access::Write, address, bytes.len())?;
        self.patch(address, bytes)
    }

    /// Tries to make `table` let a range through, and tells whether it now does.
    pub(crate) fn prepare(&mut self, table: Table, address: u64, length: usize) -> bool {
        let access = if table == Table::Write { Access::Write } else { Access::Read };
        let streaming = (1..=4).all(|n| self.window.allows(table, address.wrapping_sub(n * GRANULE), 1));
        for (at, _) in pieces(address, if streaming { LOOK_AHEAD as usize } else { length }) {
            if self.check(access, at).and_then(|()| self.open_for_reading(access, at)).is_err() {
                break;
            }
            if table == Table::Write {
                self.open_for_writing(at & !(GRANULE - 1));
            }
        }
        self.window.allows(table, address, length)
    }

    fn check(&self, access: Access, address: u64) -> Result<(), Fault> {
        let permissions = self.permissions(address).ok_or(Fault::Unmapped(access, address))?;
        permissions.allow(access).then_some(()).ok_or(Fault::Forbidden(access, address))
    }

    fn is_resident(&self, page: u64) -> bool {
        self.resident.get(&(page as u32)).is_some_and(|resident| resident.address == page)
    }

    /// Brings the page of `address` into the window, in place of any other with the same low bits.
    fn make_resident(&mut self, access: Access, address: u64) -> Result<(), Fault> {
        let page = address & !(PAGE - 1);
        if self.is_resident(page) {
            return Ok(());
        }
        self.permissions(address).ok_or(Fault::Unmapped(access, address))?;
        self.window.commit_page(page).map_err(|_| Fault::OutOfMemory(access, address))?;
        if let Some(old) = self.resident.insert(page as u32, Resident { address: page, written: false }) {
            self.close_page(old.address);
            if old.written {
                self.layout.changed.insert(old.address, Arc::new(*self.window.page(page)));
            }
        }
        self.layout.fill(page, self.window.page(page));
        Ok(())
    }

    /// Opens the page of `address`, which the guest may read.
    fn open_for_reading(&mut self, access: Access, address: u64) -> Result<(), Fault> {
        if !self.window.allows(Table::Read, address, 1) {
            self.make_resident(access, address)?;
            granules(address).for_each(|granule| self.open(Table::Read, granule));
        }
        Ok(())
    }

    fn open(&mut self, table: Table, granule: u64) {
        self.window.set_open(table, granule, self.open_length(granule));
    }

    /// Logs a resident granule, and opens it unless its writes have to come here.
    fn open_for_writing(&mut self, granule: u64) {
        if self.logged.insert(granule) {
            let bytes = *self.granule(granule);
            if self.log.len() > OPEN_LOG_LIMIT && bytes == [0; _] {
                self.blank.push(granule);
                self.is_rearranged = true;
            } else {
                self.log.push(Saved { address: granule, bytes });
            }
        }
        self.mark_written(granule);
        if self.check(Access::Write, granule).is_ok() && !self.translated.contains_key(&granule) {
            [Table::Read, Table::Write].into_iter().for_each(|table| self.open(table, granule));
        }
    }

    fn close_page(&mut self, page: u64) {
        for granule in granules(page) {
            [Table::Read, Table::Write].into_iter().for_each(|table| self.window.set_open(table, granule, 0));
        }
    }

    fn granule(&mut self, address: u64) -> &mut [u8; GRANULE as usize] {
        &mut self.window.page(address).as_chunks_mut().0[(address % PAGE / GRANULE) as usize]
    }

    fn mark_written(&mut self, address: u64) {
        self.resident.entry((address & !(PAGE - 1)) as u32).and_modify(|page| page.written = true);
    }

    /// Writes within one resident granule, and notes if that changes translated code.
    fn overwrite(&mut self, address: u64, bytes: &[u8]) {
        let (granule, start) = (address & !(GRANULE - 1), (address % GRANULE) as usize);
        let marks = self.translated.get(&granule).copied().unwrap_or_default();
        let target = &mut self.granule(granule)[start..][..bytes.len()];
        let stale = marks.are_changed(start, target, bytes);
        target.copy_from_slice(bytes);
        if stale {
            self.translated.remove(&granule);
            self.stale.push(granule);
        }
    }

    /// The runs of bytes that differ from the checkpoint's, in no order.
    pub fn changes(&mut self) -> Vec<Range<u64>> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        for index in 0..self.log.len() + self.blank.len() {
            let (granule, before) = match self.log.get(index) {
                Some(saved) => (saved.address, saved.bytes),
                None => (self.blank[index - self.log.len()], [0; _]),
            };
            let mut now = [0; GRANULE as usize];
            self.peek(granule, &mut now).expect("a logged page is mapped and committed");
            for at in (0..now.len()).filter(|&i| now[i] != before[i]).map(|i| granule + i as u64) {
                match runs.last_mut() {
                    Some(run) if run.end == at => run.end += 1,
                    _ => runs.push(at..at + 1),
                }
            }
        }
        runs
    }

    /// Makes the present contents those that [`Memory::rollback`] returns to.
    pub(crate) fn checkpoint(&mut self) {
        let mut open = true;
        for saved in self.log.iter_mut().take(OPEN_LOG_LIMIT) {
            match self.window.writable(saved.address, GRANULE as usize) {
                Some(bytes) => saved.bytes.copy_from_slice(bytes),
                None => open = false,
            }
        }
        self.end_round(open);
        if std::mem::take(&mut self.is_rearranged) {
            self.remapped = None;
            self.keep_marks();
        }
    }

    /// Undoes every write, mapping, fence and watch since the checkpoint.
    #[inline]
    pub(crate) fn rollback(&mut self) {
        // Otherwise what lies behind a fence, as the end of a block of the heap does, is as it was.
        let is_whole = std::mem::take(&mut self.has_patches) | self.is_rearranged;
        if self.is_rearranged {
            self.restore_arrangement();
        }
        let open = self.restore_open(is_whole);
        if !open {
            self.restore_slowly();
        }
        self.end_round(open);
    }

    /// Restores the logged granules that can be written, and tells whether that is all. Unless `is_whole`, it
    /// leaves what lies behind a fence.
    #[inline]
    pub(crate) fn restore_open(&mut self, is_whole: bool) -> bool {
        let mut open = true;
        for saved in &self.log {
            let length = if is_whole { GRANULE } else { self.window.open_length(Table::Write, saved.address) }
                as usize;
            match self.window.writable(saved.address, length) {
                Some(bytes) => bytes.copy_from_slice(&saved.bytes[..length]),
                None => open = false,
            }
        }
        open
    }

    #[cold]
    fn restore_arrangement(&mut self) {
        self.is_rearranged = false;
        self.restore_marks();
        for index in 0..self.blank.len() {
            self.restore(self.blank[index], &[0; _]);
        }
        if let Some(remapped) = self.remapped.take() {
            self.restore_slowly();
            self.close_log();
            self.restore_mappings(remapped);
        }
    }

    /// Restores granules that hold code or marks, are protected or have left the window.
    #[cold]
    fn restore_slowly(&mut self) {
        let log = std::mem::take(&mut self.log);
        log.iter().for_each(|saved| self.restore(saved.address, &saved.bytes));
        self.log = log;
    }

    fn restore(&mut self, granule: u64, bytes: &[u8; GRANULE as usize]) {
        self.make_resident(Access::Write, granule).expect("a logged page is mapped and committed");
        self.mark_written(granule);
        self.overwrite(granule, bytes);
    }

    #[inline]
    fn end_round(&mut self, open: bool) {
        self.rollbacks = self.rollbacks.wrapping_add(1);
        if !open || self.log.len() > OPEN_LOG_LIMIT || self.rollbacks.is_multiple_of(OPEN_LOG_ROUNDS) {
            self.close_log();
        }
    }

    #[cold]
    fn close_log(&mut self) {
        self.logged.clear();
        for granule in self.log.iter().map(|saved| saved.address).chain(self.blank.drain(..)) {
            if self.window.allows(Table::Write, granule, 1) {
                self.window.set_open(Table::Write, granule, 0);
            }
        }
        self.log.clear();
    }

    /// The address space with its present contents.
    pub(crate) fn share(&mut self) -> Layout {
        let mut layout = self.layout.clone();
        for page in self.resident.values().filter(|page| page.written) {
            layout.changed.insert(page.address, Arc::new(*self.window.page(page.address)));
        }
        layout
    }
}

/// The granules of the page that holds `address`.
fn granules(address: u64) -> impl Iterator<Item = u64> {
    (0..PAGE / GRANULE).map(move |n| (address & !(PAGE - 1)) + n * GRANULE)
}

/// Cuts a range at the ends of granules: each piece's address, and its position in the whole.
fn pieces(address: u64, length: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done as u64);
        let part = done..length.min(done + (GRANULE - at % GRANULE) as usize);
        done = part.end;
        (!part.is_empty()).then_some((at, part))
    })
}
