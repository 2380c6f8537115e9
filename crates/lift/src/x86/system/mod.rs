//! The instructions that ask about the processor and the system: its identity, its clock and its segments.

mod cpuid;

use exact::Vendor;
use iced_x86::{Mnemonic::*, Register};
use ir::{Intrinsic, LiftError, Trap, Type, Value};

use super::registers::{AX, BX, CX, DX, FS_BASE, GS_BASE, TIME_STAMP};
use super::x87::COMPONENTS;
use super::{Cpu, Lifted, Lifter, Processor, Reliance};

/// How far the clock moves from one reading to the next. It never stands still, because code divides by
/// the time that has passed, and waits for it to pass.
const TICKS_PER_READING: u64 = 10_000;

/// The selector that Windows gives user code for its data and stack.
const DATA_SELECTOR: u16 = 0x2B;

pub(super) fn lift(l: &Lifter) -> Lifted {
    let (first, second) = (l.insn.op0_register(), l.insn.op1_register());
    let is_flat = matches!(first, Register::DS | Register::ES | Register::SS);
    match l.insn.mnemonic() {
        Cpuid => identify(l),
        Xgetbv if l.processor.cpu < Cpu::SandyBridge => l.trap(Trap::Illegal),
        Xgetbv => {
            l.rely_on(Reliance::Identity);
            l.trap_if(l.ne(l.read_gpr(CX, Type::I32), 0), Trap::Protection);
            write_pair(l, l.constant(Type::I64, COMPONENTS));
        }
        Rdtsc => read_clock(l),
        Rdtscp => {
            read_clock(l);
            l.write_gpr(CX, l.constant(Type::I32, 0));
        }
        Rdfsbase => l.write(0, l.resize(l.operand_type(0), l.get(FS_BASE))),
        Rdgsbase => l.write(0, l.resize(l.operand_type(0), l.get(GS_BASE))),
        Mov if second.is_segment_register() => l.write(0, l.constant(l.operand_type(0), selector(l, second))),
        Push if first.is_segment_register() => l.push(l.constant(l.stack_type(1), selector(l, first))),
        Mov if is_flat => reload_selector(l, l.read(1)),
        Pop if is_flat => reload_selector(l, l.pop(l.stack_type(1))),
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

fn identify(l: &Lifter) {
    static CPUID: Intrinsic = Intrinsic {
        name: "cpuid",
        run: |[leaf, subleaf, cpu, is_amd]| {
            let cpu = Cpu::ALL.get(cpu as usize).copied().unwrap_or_default();
            let processor = Processor { cpu, vendor: (is_amd != 0).then_some(Vendor::Amd) };
            let registers = processor.cpuid(leaf as u32, subleaf as u32);
            registers.into_iter().rfold(0, |all, register| all << 32 | u128::from(register))
        },
    };
    l.rely_on(Reliance::Identity);
    let [leaf, subleaf] = [AX, CX].map(|slot| l.read_gpr(slot, Type::I32));
    let cpu = l.constant(Type::I8, l.processor.cpu as u8);
    let is_amd = l.constant(Type::Bool, l.processor.vendor == Some(Vendor::Amd));
    let answer = l.call(Type::V128, &CPUID, &[leaf, subleaf, cpu, is_amd]);
    (0..).zip([AX, BX, CX, DX]).for_each(|(n, slot)| l.write_gpr(slot, l.extract(Type::I32, answer, n)));
}

fn read_clock(l: &Lifter) {
    l.rely_on(Reliance::Clock);
    l.set(TIME_STAMP, l.add(l.get(TIME_STAMP), TICKS_PER_READING));
    write_pair(l, l.get(TIME_STAMP));
}

/// Writes edx:eax.
fn write_pair(l: &Lifter, value: Value) {
    l.write_gpr(AX, l.extract(Type::I32, value, 0));
    l.write_gpr(DX, l.extract(Type::I32, value, 1));
}

/// What a segment register holds under 64-bit Windows.
fn selector(l: &Lifter, segment: Register) -> u16 {
    match segment {
        Register::CS if l.word == Type::I64 => 0x33,
        Register::CS => 0x23,
        Register::FS => 0x53,
        _ => DATA_SELECTOR,
    }
}

/// There are no other segments, so only the selector that is there already can be loaded.
fn reload_selector(l: &Lifter, value: Value) {
    l.trap_if(l.ne(l.resize(Type::I16, value), DATA_SELECTOR), Trap::Unsupported);
}
