//! Thread-local storage and locks. There is one thread, so every lock is free, and none can be started.

use super::super::{Ptr, Table};
use super::ERROR_INVALID_PARAMETER;
use crate::guest::Result;
use crate::state::{FLS_USED, FLS_VALUES, Field, TLS_USED};
use crate::thread::THREAD_ID;
use crate::{Guest, Process};

const INFINITE: u32 = u32::MAX;
const WAIT_TIMEOUT: u32 = 0x102;
const ERROR_TIMEOUT: u32 = 1460;

/// A kind of dynamic thread-local slot.
#[derive(Clone, Copy)]
struct Slots {
    used: Field,
    place: fn(&Process, u64) -> Ptr,
}

const TLS: Slots = Slots { used: TLS_USED, place: Process::tls_slot_place };
const FLS: Slots = Slots { used: FLS_USED, place: |process, index| process.place(FLS_VALUES.nth(index)) };

/// What a waitable object holds, in a block of the heap that its handle points to.
#[derive(Clone, Copy)]
struct Waitable {
    /// It is signalled while this is above zero.
    count: u32,
    /// What a wait takes from the count.
    cost: u32,
}

pub(super) fn register(table: &mut Table) {
    table.add("TlsAlloc", |g: &mut Guest| TLS.allocate(g));
    table.add("FlsAlloc", |g: &mut Guest, _: Ptr| FLS.allocate(g));
    for (slots, [free, get, set]) in
        [(TLS, ["TlsFree", "TlsGetValue", "TlsSetValue"]), (FLS, ["FlsFree", "FlsGetValue", "FlsSetValue"])]
    {
        table.add(free, move |g: &mut Guest, index: u32| slots.free(g, index));
        table.add(get, move |g: &mut Guest, index: u32| slots.get(g, index));
        table.add(set, move |g: &mut Guest, index: u32, value: Ptr| slots.set(g, index, value));
    }
    table.answer("GetCurrentThread", 0, -2);
    table.answer("GetCurrentThreadId", 0, THREAD_ID.into());
    table.answer(
        "IsThreadAFiber SwitchToThread GetCurrentProcessorNumber FlushProcessWriteBuffers NtYieldExecution",
        0,
        0,
    );
    table.answer("GetThreadPriority", 1, 0);
    table.answer("SetThreadPriority SetThreadAffinityMask", 2, 1);
    table.add(
        "DuplicateHandle",
        |g: &mut Guest, _: Ptr, handle: Ptr, _: Ptr, out: Ptr, _: u32, _: u32, _: u32| {
            g.write_word(out, handle).map(|()| true)
        },
    );

    table.answer(
        "InitializeCriticalSection EnterCriticalSection TryEnterCriticalSection LeaveCriticalSection \
         DeleteCriticalSection RtlEnterCriticalSection RtlLeaveCriticalSection InitializeSRWLock \
         AcquireSRWLockExclusive AcquireSRWLockShared TryAcquireSRWLockExclusive TryAcquireSRWLockShared \
         ReleaseSRWLockExclusive ReleaseSRWLockShared InitializeConditionVariable WakeConditionVariable \
         WakeAllConditionVariable WakeByAddressSingle WakeByAddressAll ReleaseMutex",
        1,
        1,
    );
    table.answer("InitializeCriticalSectionAndSpinCount SetCriticalSectionSpinCount", 2, 1);
    table.answer("InitializeCriticalSectionEx", 3, 1);
    table.add("SleepConditionVariableCS", |g: &mut Guest, _: Ptr, _: Ptr, time: u32| {
        time_out(g, time).map(|_| false)
    });
    table.add("SleepConditionVariableSRW", |g: &mut Guest, _: Ptr, _: Ptr, time: u32, _: u32| {
        time_out(g, time).map(|_| false)
    });
    table.add("InitOnceInitialize", |g: &mut Guest, once: Ptr| g.write_word(once, 0));
    table.add("InitOnceExecuteOnce", execute_once);
    table.add("InitOnceBeginInitialize", |g: &mut Guest, once: Ptr, _: u32, pending: Ptr, context: Ptr| {
        let is_done = give_context(g, once, context)?;
        g.write(pending, u32::from(!is_done)).map(|()| true)
    });
    table.add("InitOnceComplete", |g: &mut Guest, once: Ptr, flags: u32, context: Ptr| {
        const FAILED: u32 = 4;
        g.write_word(once, if flags & FAILED == 0 { context | ONCE_DONE } else { 0 }).map(|()| true)
    });

    table.add("CreateEventA CreateEventW", |g: &mut Guest, _: Ptr, is_manual: bool, is_set: bool, _: Ptr| {
        Waitable { count: is_set.into(), cost: (!is_manual).into() }.create(g)
    });
    table.add("CreateEventExA CreateEventExW", |g: &mut Guest, _: Ptr, _: Ptr, flags: u32, _: u32| {
        Waitable { count: flags >> 1 & 1, cost: !flags & 1 }.create(g)
    });
    table.add("CreateSemaphoreA CreateSemaphoreW", |g: &mut Guest, _: Ptr, count: u32, _: u32, _: Ptr| {
        Waitable { count, cost: 1 }.create(g)
    });
    table.ignoring("CreateMutexA CreateMutexW", 3, |g| Waitable { count: 1, cost: 0 }.create(g));
    table.add("SetEvent", |g: &mut Guest, event: Ptr| g.write_optional(event, 1u32).map(|()| true));
    table.add("ResetEvent", |g: &mut Guest, event: Ptr| g.write_optional(event, 0u32).map(|()| true));
    table.add("ReleaseSemaphore", |g: &mut Guest, semaphore: Ptr, count: u32, before: Ptr| {
        let old = add(g, semaphore, count)?;
        g.write_optional(before, old).map(|()| true)
    });
    table.add("WaitForSingleObject", wait);
    table
        .add("WaitForSingleObjectEx", |g: &mut Guest, object: Ptr, time: u32, _: bool| wait(g, object, time));

    table.add("InterlockedIncrement", |g: &mut Guest, at: Ptr| Ok(add(g, at, 1)?.wrapping_add(1)));
    table.add("InterlockedDecrement", |g: &mut Guest, at: Ptr| Ok(add(g, at, u32::MAX)?.wrapping_sub(1)));
    table.add("InterlockedExchangeAdd", add);
    table.add("InterlockedExchange", |g: &mut Guest, at: Ptr, new: u32| update(g, at, |_| new));
    table.add("InterlockedCompareExchange", |g: &mut Guest, at: Ptr, new: u32, expected: u32| {
        update(g, at, |old| if old == expected { new } else { old })
    });
    table.add("InitializeSListHead", |g: &mut Guest, list: Ptr| g.write_words(list, &[0, 0]));
    table.add("InterlockedPushEntrySList", |g: &mut Guest, list: Ptr, entry: Ptr| {
        let first = replace_first(g, list, entry)?;
        g.write_word(entry, first).map(|()| first)
    });
    table.add("InterlockedPopEntrySList", |g: &mut Guest, list: Ptr| match g.read_word(list)? {
        0 => Ok(0),
        first => g.read_word(first).and_then(|next| replace_first(g, list, next)),
    });
    table.add("InterlockedFlushSList", |g: &mut Guest, list: Ptr| replace_first(g, list, 0));
}

impl Slots {
    /// Index 0 is never given out, since much code takes it for none.
    fn allocate(self, guest: &mut Guest) -> Result<u32> {
        let used = guest.process.place(self.used);
        let Some(index) = guest.find::<u8>(used + 1, self.used.size - 1, |it| it == 0)? else {
            return Ok(u32::MAX);
        };
        guest.write(used + index + 1, 1u8)?;
        self.set(guest, index as u32 + 1, 0).map(|_| index as u32 + 1)
    }

    fn free(self, guest: &mut Guest, index: u32) -> Result<bool> {
        Ok(self.set(guest, index, 0)?
            && guest.write(guest.process.place(self.used) + u64::from(index), 0u8).is_ok())
    }

    fn get(self, guest: &mut Guest, index: u32) -> Result<Ptr> {
        if u64::from(index) >= self.used.size {
            return guest.failing(ERROR_INVALID_PARAMETER, 0);
        }
        let value = guest.read_word((self.place)(guest.process, index.into()))?;
        guest.failing(0, value)
    }

    fn set(self, guest: &mut Guest, index: u32, value: Ptr) -> Result<bool> {
        if u64::from(index) >= self.used.size {
            return guest.failing(ERROR_INVALID_PARAMETER, false);
        }
        guest.write_word((self.place)(guest.process, index.into()), value).map(|()| true)
    }
}

impl Waitable {
    fn create(self, guest: &mut Guest) -> Result<Ptr> {
        let handle = guest.allocate(8, 1)?;
        guest.write_all(handle, &[self.count, self.cost])?;
        guest.failing(0, handle)
    }
}

fn wait(guest: &mut Guest, object: Ptr, time: u32) -> Result<u32> {
    if guest.size_of(object).is_err() || guest.read::<u32>(object)? == 0 {
        return time_out(guest, time);
    }
    let cost: u32 = guest.read(object + 4)?;
    add(guest, object, cost.wrapping_neg()).map(|_| 0)
}

fn time_out(guest: &mut Guest, milliseconds: u32) -> Result<u32> {
    if milliseconds == INFINITE {
        return Err(guest.deadlock());
    }
    super::time::sleep(guest, milliseconds)?;
    guest.failing(ERROR_TIMEOUT, WAIT_TIMEOUT)
}

/// The low bits of an `INIT_ONCE` that has been completed. The others hold its context.
const ONCE_DONE: u64 = 2;

fn give_context(guest: &mut Guest, once: Ptr, out: Ptr) -> Result<bool> {
    let state = guest.read_word(once)?;
    if state & 3 == ONCE_DONE && out != 0 {
        guest.write_word(out, state & !3)?;
    }
    Ok(state & 3 == ONCE_DONE)
}

fn execute_once(guest: &mut Guest, once: Ptr, function: Ptr, parameter: Ptr, context: Ptr) -> Result<bool> {
    if give_context(guest, once, context)? {
        return Ok(true);
    }
    if guest.call(function, &[once, parameter, context])? as u32 == 0 {
        return Ok(false);
    }
    let context = if context == 0 { 0 } else { guest.read_word(context)? };
    guest.write_word(once, context & !3 | ONCE_DONE).map(|()| true)
}

/// Gives the old value.
fn update(guest: &mut Guest, at: Ptr, change: impl Fn(u32) -> u32) -> Result<u32> {
    let old = guest.read(at)?;
    guest.write(at, change(old)).map(|()| old)
}

fn add(guest: &mut Guest, at: Ptr, step: u32) -> Result<u32> {
    update(guest, at, |old| old.wrapping_add(step))
}

fn replace_first(guest: &mut Guest, list: Ptr, new: Ptr) -> Result<Ptr> {
    let first = guest.read_word(list)?;
    guest.write_word(list, new).map(|()| first)
}
