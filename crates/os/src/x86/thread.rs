//! The layout of the thread block.

use engine::Machine;
use lift::x86::registers::{FS_BASE, GS_BASE};
use lift::x86::{Cpu, Reliance};

use crate::gates::Gate;
use crate::thread::{COOKIE, THREAD_ID};
use crate::{Guest, Process};

/// Points the segment register at the thread block, and gives the words to write there.
pub(crate) fn create_thread(process: &Process, machine: &mut Machine) -> Vec<(u64, u64)> {
    let (word, pointer) = (process.word(), process.thread.pointer);
    let either = |narrow, wide| if word == 4 { narrow } else { wide };
    if process.is_apple() {
        machine.set(GS_BASE, pointer.into());
        return process.apple_thread_words();
    }
    machine.set(if process.is_windows() == (word == 8) { GS_BASE } else { FS_BASE }, pointer.into());
    if !process.is_windows() {
        return vec![
            (pointer, pointer),
            (pointer + 2 * word, pointer),
            (pointer + 4 * word, either(process.gates.address(Gate::Kernel), 0)),
            (pointer + 5 * word, COOKIE),
            (pointer + either(0x68, 0x2D0), THREAD_ID.into()), // glibc's locks compare their owner with it.
        ];
    }
    process.windows_thread_words()
}

/// A dumped thread's TEB. In a 32-bit process, that lies two pages after the 64-bit one.
pub(crate) fn dumped_thread_block(process: &Process, thread: image::DumpedThread) -> u64 {
    thread.block.wrapping_add(if thread.is_wide && process.word() == 4 { 0x2000 } else { 0 })
}

/// Points the segment register at a dumped TEB, and gives the words that move it to the process's own stack.
pub(crate) fn adopt_thread(process: &Process, machine: &mut Machine) -> Vec<(u64, u64)> {
    create_thread(process, machine).into_iter().take(3).collect()
}

/// What `IsProcessorFeaturePresent` answers, which agrees with `cpuid`.
pub(crate) fn has_windows_feature(guest: &mut Guest, feature: u32) -> bool {
    let since = match feature {
        2 | 3 | 6 | 8 | 9 | 12 | 23 => return true, // CX8, MMX, SSE, RDTSC, PAE, NX, fast fail
        10 | 11 => Cpu::Pentium4,                   // SSE2, denormals-are-zero
        13 | 14 | 36 => Cpu::Core2,                 // SSE3, CX16, SSSE3
        32 | 37 | 38 => Cpu::Nehalem,               // RDTSCP, SSE4.1, SSE4.2
        17 | 39 => Cpu::SandyBridge,                // XSAVE, AVX
        40 => Cpu::Skylake,                         // AVX2
        _ => return false,
    };
    guest.rely_on(Reliance::Identity as u8);
    guest.process.settings.processor.cpu >= since
}
