//! Moves, extensions, the stack and the flags register.

use iced_x86::{Mnemonic::*, Register};
use ir::{LiftError, Trap, Type, UnaryOp, Value};

use crate::x86::registers::{AX, BP, CF, DX, IDLE_FLAGS, SP, gpr};
use crate::x86::{Lifted, Lifter, Mode};

/// The bits of EFLAGS that [`IDLE_FLAGS`] keeps: NT, AC and ID.
const IDLE: u32 = 1 << 14 | 1 << 18 | 1 << 21;
const TRAP_FLAG: u32 = 8;
const INTERRUPT_FLAG: u32 = 9;
const DIRECTION_FLAG: u32 = 10;

pub(super) fn lift(l: &Lifter) -> Lifted {
    let general = |n| l.insn.op_register(n) == Register::None || l.insn.op_register(n).is_gpr();
    match l.insn.mnemonic() {
        Mov | Movnti if general(0) && general(1) => l.write(0, l.read(1)),
        Movzx => l.write(0, l.resize(l.operand_type(0), l.read(1))),
        Movsx | Movsxd => l.write(0, l.sign_extend(l.operand_type(0), l.read(1))),
        Movbe => l.write(0, l.unary(UnaryOp::SwapBytes, l.read(1))),
        Bswap if l.operand_type(0) != Type::I16 => l.write(0, l.unary(UnaryOp::SwapBytes, l.read(0))),
        Lea => l.write(0, l.resize(l.operand_type(0), l.offset())),
        Xchg => {
            let (a, b) = (l.read(0), l.read(1));
            l.write(1, a);
            l.write(0, b);
        }
        Xlatb => {
            let table = l.read_register(l.insn.memory_base());
            let entry = l.add(table, l.resize(l.ty(table), l.read_gpr(AX, Type::I8)));
            l.write_gpr(AX, l.load(Type::I8, l.in_segment(entry)));
        }
        // The source is read, and a 32-bit destination is written, whatever the condition.
        Cmovo | Cmovno | Cmovb | Cmovae | Cmove | Cmovne | Cmovbe | Cmova | Cmovs | Cmovns | Cmovp
        | Cmovnp | Cmovl | Cmovge | Cmovle | Cmovg => {
            l.write(0, l.select(l.condition(), l.read(1), l.read(0)))
        }
        Seto | Setno | Setb | Setae | Sete | Setne | Setbe | Seta | Sets | Setns | Setp | Setnp | Setl
        | Setge | Setle | Setg => l.write(0, l.resize(Type::I8, l.condition())),
        Salc => l.write_gpr(AX, l.neg(l.resize(Type::I8, l.get(CF)))),
        Cbw => l.write_gpr(AX, l.sign_extend(Type::I16, l.read_gpr(AX, Type::I8))),
        Cwde => l.write_gpr(AX, l.sign_extend(Type::I32, l.read_gpr(AX, Type::I16))),
        Cdqe => l.write_gpr(AX, l.sign_extend(Type::I64, l.read_gpr(AX, Type::I32))),
        Cwd => l.write_gpr(DX, l.sar(l.read_gpr(AX, Type::I16), 15)),
        Cdq => l.write_gpr(DX, l.sar(l.read_gpr(AX, Type::I32), 31)),
        Cqo => l.write_gpr(DX, l.sar(l.read_gpr(AX, Type::I64), 63)),

        Push if general(0) => l.push(l.read(0)),
        // A memory destination is addressed with the stack pointer already moved.
        Pop if general(0) => l.write(0, l.pop(l.operand_type(0))),
        Pusha | Pushad => {
            let values: [Value; 8] = std::array::from_fn(|n| l.read_gpr(gpr(n), l.stack_type(8)));
            values.into_iter().for_each(|value| l.push(value));
        }
        Popa | Popad => {
            for slot in (0..8).rev().map(gpr) {
                let value = l.pop(l.stack_type(8));
                if slot != SP {
                    l.write_gpr(slot, value);
                }
            }
        }
        Enter if l.insn.code() != iced_x86::Code::Enterw_imm16_imm8 => enter(l),
        Leave if l.insn.code() != iced_x86::Code::Leavew => {
            l.set(SP, l.get(BP));
            l.set(BP, l.pop(l.word));
        }

        Lahf => l.write_register(Register::AH, l.pack_flags(Type::I8)),
        Sahf => l.unpack_flags(l.read_register(Register::AH)),
        Pushf | Pushfd | Pushfq => {
            let fixed = 1 << INTERRUPT_FLAG | u32::from(l.mode().downward) << DIRECTION_FLAG;
            let flags = l.or(l.or(l.pack_flags(Type::I32), l.get(IDLE_FLAGS)), fixed);
            l.push(l.resize(l.stack_type(1), flags));
        }
        Popf | Popfd | Popfq => popf(l),
        Clc => l.set(CF, false),
        Stc => l.set(CF, true),
        Cmc => l.set(CF, l.not(l.get(CF))),
        Cld => l.change_mode(|mode| mode.downward = false),
        Std => l.change_mode(|mode| mode.downward = true),
        _ => return Err(LiftError::Unsupported),
    }
    Ok(())
}

/// ENTER: a nested procedure also copies the frame pointers of those around it.
fn enter(l: &Lifter) {
    let (locals, depth) = (l.insn.immediate16(), usize::from(l.insn.immediate8_2nd() % 32));
    if depth > 1 {
        // If the frames overlap, the processor reads back some of what it has just pushed.
        let distance = l.add(l.sub(l.get(BP), l.get(SP)), depth * l.word.bytes());
        l.trap_if(l.below(distance, (2 * depth - 1) * l.word.bytes()), Trap::Unsupported);
    }
    let outer: Vec<Value> =
        (1..depth).map(|n| l.load(l.word, l.sub(l.get(BP), n * l.word.bytes()))).collect();
    l.push(l.get(BP));
    let frame = l.get(SP);
    outer.into_iter().chain((depth > 0).then_some(frame)).for_each(|pointer| l.push(pointer));
    l.set(BP, frame);
    l.move_stack(-i64::from(locals));
}

/// POPF: user code cannot change the interrupt flag, and single-stepping is not emulated.
fn popf(l: &Lifter) {
    let popped = l.pop(l.stack_type(1));
    let flags = l.resize(Type::I32, popped);
    l.trap_if(l.bit(flags, TRAP_FLAG), Trap::Unsupported);
    l.unpack_flags(flags);
    let kept = l.and(l.get(IDLE_FLAGS), !l.ty(popped).mask());
    l.set(IDLE_FLAGS, l.or(l.and(flags, IDLE), kept));
    l.change_mode(|mode| mode.downward = false);
    l.continue_with(&[(l.bit(flags, DIRECTION_FLAG), Mode::DOWNWARD)]);
}
