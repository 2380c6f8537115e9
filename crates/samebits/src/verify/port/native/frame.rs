//! A native call as flat moves between a record and the registers and stack.

use serde::{Deserialize, Serialize};

use super::trampoline::{self, STACK};

/// What a pointer to a record's first byte holds outside the call, when it must not depend on any process.
pub(super) const FIRST_ADDRESS: u64 = 0x1000;

/// Bytes of a record, and their place in the [trampoline](super::trampoline)'s frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Move {
    pub record: usize,
    pub frame: usize,
    pub length: usize,
    /// A short integer fills its whole register, so that a port may take the guest's `long` as its own.
    pub signed: bool,
}

/// How to call a function on a record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Frame {
    /// The bytes in a record.
    pub size: usize,
    pub stack_bytes: usize,
    pub in_st0: bool,
    /// Where the record holds pointers, before the call and after it.
    pub pointers_in: Vec<usize>,
    pub pointers_out: Vec<usize>,
    pub loads: Vec<Move>,
    /// Places in the record whose addresses go in the frame.
    pub addresses: Vec<(usize, usize)>,
    pub stores: Vec<Move>,
}

/// The registers and the stack of one [`Frame`]'s calls.
pub(super) struct Scratch {
    bytes: Vec<u8>,
    has_few_vectors: bool,
}

impl Frame {
    pub fn scratch(&self) -> Scratch {
        Scratch {
            bytes: vec![0; STACK + self.stack_bytes.next_multiple_of(trampoline::STACK_ALIGN)],
            has_few_vectors: self.loads.iter().all(|it| trampoline::needs_few_vectors(it.frame, it.length)),
        }
    }

    /// Calls `function` on each of `records`, and first tells `begin` its position.
    ///
    /// # Safety
    /// The function may do anything to this process.
    pub unsafe fn call_each(
        &self,
        function: usize,
        records: &mut [u8],
        scratch: &mut Scratch,
        begin: impl Fn(usize),
    ) {
        macro_rules! each {
            ($loads:expr, $stores:expr, $has_pointers:expr) => {
                for (position, record) in records.chunks_exact_mut(self.size).enumerate() {
                    begin(position);
                    // SAFETY: the caller answers for the function.
                    unsafe { self.call(function, record, scratch, [$loads, $stores], $has_pointers) };
                }
            };
        }
        // A short function on a word or two takes less time than looking through these lists would.
        let has_pointers = self.pointers_in.len() + self.addresses.len() + self.pointers_out.len() > 0;
        let word = |it: Move| Move { length: 4, ..it };
        match (&self.loads[..], &self.stores[..]) {
            _ if has_pointers => each!(&self.loads, &self.stores, true),
            (&[a], &[result]) if a.length == 4 && result.length == 4 => {
                each!(&[word(a)], &[word(result)], false)
            }
            (&[a], &[result]) => each!(&[a], &[result], false),
            (&[a, b], &[result]) => each!(&[a, b], &[result], false),
            (loads, stores) => each!(loads, stores, false),
        }
    }

    /// # Safety
    /// As for [`Frame::call_each`].
    #[inline(always)]
    unsafe fn call(
        &self,
        function: usize,
        record: &mut [u8],
        scratch: &mut Scratch,
        [loads, stores]: [&[Move]; 2],
        has_pointers: bool,
    ) {
        let frame = &mut scratch.bytes[..];
        let base = record.as_mut_ptr().expose_provenance() as u64;
        for &at in if has_pointers { &self.pointers_in[..] } else { &[] } {
            update(record, at, |address| base + (address - FIRST_ADDRESS));
        }
        for &Move { record: from, frame: to, length, signed } in loads {
            let word = match record[from..from + length] {
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
                ref bytes if length < 8 => {
                    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
                }
                ref bytes => {
                    frame[to..to + length].copy_from_slice(bytes);
                    continue;
                }
            };
            let spare = if signed { 64 - 8 * length } else { 0 };
            frame[to..to + 8].copy_from_slice(&((word << spare) as i64 >> spare).to_le_bytes());
        }
        for &(from, to) in if has_pointers { &self.addresses[..] } else { &[] } {
            frame[to..to + 8].copy_from_slice(&(base + from as u64).to_le_bytes());
        }
        // SAFETY: the frame came from `scratch`, and the caller answers for the function.
        unsafe { trampoline::call(function, frame, self.in_st0, scratch.has_few_vectors) };
        for &Move { record: to, frame: from, length, .. } in stores {
            match length {
                4 => record[to..to + 4].copy_from_slice(&frame[from..from + 4]),
                8 => record[to..to + 8].copy_from_slice(&frame[from..from + 8]),
                _ => record[to..to + length].copy_from_slice(&frame[from..from + length]),
            }
        }
        let size = self.size as u64;
        for &at in if has_pointers { &self.pointers_out[..] } else { &[] } {
            update(record, at, |address| match address.wrapping_sub(base) {
                offset if offset < size => FIRST_ADDRESS + offset,
                _ => u64::MAX,
            });
        }
    }
}

/// Changes the pointer at `at`, unless it is null.
#[inline]
fn update(record: &mut [u8], at: usize, change: impl FnOnce(u64) -> u64) {
    let bytes = record[at..].first_chunk_mut().expect("a pointer lies in its record");
    if *bytes != [0; 8] {
        *bytes = change(u64::from_le_bytes(*bytes)).to_le_bytes();
    }
}
