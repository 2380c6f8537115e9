//! Windows' own libraries.

mod exceptions;
pub(super) mod locale;
mod memory;
mod modules;
mod outside;
mod threads;
mod time;

use super::{Ptr, Table};
use crate::guest::Result;
use crate::state::HANDLES;
use crate::{Guest, Plain};

const ERROR_FILE_NOT_FOUND: u32 = 2;
const ERROR_INVALID_PARAMETER: u32 = 87;
const ERROR_INSUFFICIENT_BUFFER: u32 = 122;

pub(super) fn register(table: &mut Table) {
    table.add("GetLastError", |g: &mut Guest| g.read::<u32>(g.process.last_error_place()));
    table.add("SetLastError RtlSetLastWin32Error", |g: &mut Guest, error: u32| g.failing(error, ()));
    exceptions::register(table);
    locale::register(table);
    memory::register(table);
    modules::register(table);
    outside::register(table);
    threads::register(table);
    time::register(table);
}

impl Table {
    /// Adds a function that ignores its `count` words of arguments, and fails with `error`.
    fn refuse(&mut self, names: &'static str, count: usize, result: i64, error: u32) {
        self.ignoring(names, count, move |guest| guest.failing(error, result as u64));
    }
}

impl Guest<'_> {
    /// Sets the last error.
    fn failing<T>(&mut self, error: u32, result: T) -> Result<T> {
        self.write(self.process.last_error_place(), error).map(|()| result)
    }

    fn new_handle(&mut self) -> Result<u64> {
        Ok(0x100 + self.advance(HANDLES, 4)? % (1 << 30))
    }

    /// Writes through a pointer unless it is null.
    fn write_optional<T: Plain>(&mut self, pointer: Ptr, value: T) -> Result<()> {
        if pointer == 0 { Ok(()) } else { self.write(pointer, value) }
    }

    /// Copies a name out with its zero and gives its length, or gives the room that it needs.
    fn give_name<T: Plain>(&mut self, name: &str, out: Ptr, room: u32) -> Result<u32> {
        let units: Vec<T> = name.encode_utf16().chain([0]).map(|unit| T::truncate(unit.into())).collect();
        if units.len() > room as usize {
            return self.failing(ERROR_INSUFFICIENT_BUFFER, units.len() as u32);
        }
        self.write_all(out, &units).map(|()| units.len() as u32 - 1)
    }

    fn read_name<T: Plain>(&mut self, name: Ptr) -> Result<String> {
        let units: Vec<u16> = self.read_text::<T>(name)?.into_iter().map(|unit| unit.into() as u16).collect();
        Ok(String::from_utf16_lossy(&units))
    }
}
