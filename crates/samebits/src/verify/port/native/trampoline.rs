//! Calling a native function whose signature is known only at run time.
//!
//! A frame holds the general registers, the vector registers, st(0) and then the arguments on the stack.
//! The results come back in the same places.

use abi::{Place, Register};

const VECTORS: usize = 16 * 8;
pub(super) const ST0: usize = VECTORS + 8 * 16;
pub(super) const STACK: usize = ST0 + 16;
/// The alignment of the arguments on the stack, and the unit of their size.
pub(super) const STACK_ALIGN: usize = 64;

/// Where a register or a stack slot lies in a frame.
pub(super) fn offset(place: Place) -> usize {
    let return_address = if cfg!(target_arch = "x86_64") { 8 } else { 0 };
    match place {
        Place::Register(Register::General(number)) => usize::from(number) * 8,
        Place::Register(Register::Vector(number)) => VECTORS + usize::from(number) * 16,
        Place::Register(Register::X87(_) | Register::Flag(_)) => unreachable!("a port has the C convention"),
        Place::Stack(offset) => STACK + offset - return_address,
    }
}

/// Whether these bytes of a frame need no vector register but the low halves of the first two.
pub(super) fn needs_few_vectors(offset: usize, length: usize) -> bool {
    !(VECTORS..ST0).contains(&offset) || ([VECTORS, VECTORS + 16].contains(&offset) && length <= 8)
}

/// Loads the frame, calls `function`, and stores the result's registers.
///
/// # Safety
/// The frame has [`STACK`] bytes and then a multiple of [`STACK_ALIGN`]. The function follows the System V
/// or the Windows convention, and leaves a value in st(0) only if `in_st0`.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(super) unsafe fn call(function: usize, frame: &mut [u8], in_st0: bool, has_few_vectors: bool) {
    // SAFETY: the stack pointer is put back, and System V lets a callee change every register that Windows does.
    unsafe {
        std::arch::asm!(
            "mov r13, rsp",
            "and rsp, -{align}",
            "test rcx, rcx",
            "jz 3f",
            "2:",
            "push qword ptr [r12 + rcx + {stack} - 8]",
            "sub rcx, 8",
            "jnz 2b",
            "3:",
            // In halves, as they were stored: a wider load would wait for the stores to finish.
            "movq xmm0, qword ptr [r12 + {vectors}]",
            "movq xmm1, qword ptr [r12 + {vectors} + 16]",
            "test eax, eax",
            "jnz 5f",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movq xmm\\n, qword ptr [r12 + {vectors} + 16 * \\n]",
            "movhps xmm\\n, qword ptr [r12 + {vectors} + 16 * \\n + 8]",
            ".endr",
            "5:",
            "mov rcx, [r12 + 1 * 8]",
            "mov rdx, [r12 + 2 * 8]",
            "mov rsi, [r12 + 6 * 8]",
            "mov rdi, [r12 + 7 * 8]",
            "mov r8, [r12 + 8 * 8]",
            "mov r9, [r12 + 9 * 8]",
            // For a variadic function, the most vector registers that may be in use.
            "mov eax, 8",
            "call r11",
            "mov rsp, r13",
            "mov [r12], rax",
            "mov [r12 + 2 * 8], rdx",
            "movups [r12 + {vectors}], xmm0",
            "movups [r12 + {vectors} + 16], xmm1",
            "test r14d, r14d",
            "jz 4f",
            "fstp tbyte ptr [r12 + {st0}]",
            "4:",
            align = const STACK_ALIGN,
            stack = const STACK,
            vectors = const VECTORS,
            st0 = const ST0,
            in("r11") function,
            in("r12") frame.as_mut_ptr(),
            out("r13") _,
            in("r14") u32::from(in_st0),
            in("eax") u32::from(has_few_vectors),
            in("rcx") frame.len() - STACK,
            clobber_abi("sysv64"),
        );
    }
}

/// Loads the frame, calls `function`, and stores the result's registers.
///
/// # Safety
/// The frame has [`STACK`] bytes and then a multiple of [`STACK_ALIGN`]. The function follows AAPCS64.
#[cfg(target_arch = "aarch64")]
#[inline]
pub(super) unsafe fn call(function: usize, frame: &mut [u8], _in_st0: bool, _has_few_vectors: bool) {
    // SAFETY: the stack pointer is put back, and every register that a callee may change is declared.
    unsafe {
        std::arch::asm!(
            "mov x21, sp",
            "and x10, x21, #-{align}",
            "mov sp, x10",
            "cbz x9, 3f",
            "2:",
            "add x10, x20, x9",
            "ldp x11, x12, [x10, #{stack} - 16]",
            "stp x11, x12, [sp, #-16]!",
            "subs x9, x9, #16",
            "b.ne 2b",
            "3:",
            "ldp q0, q1, [x20, #{vectors}]",
            "ldp q2, q3, [x20, #{vectors} + 32]",
            "ldp q4, q5, [x20, #{vectors} + 64]",
            "ldp q6, q7, [x20, #{vectors} + 96]",
            "ldp x0, x1, [x20]",
            "ldp x2, x3, [x20, #16]",
            "ldp x4, x5, [x20, #32]",
            "ldp x6, x7, [x20, #48]",
            "ldr x8, [x20, #64]",
            "blr x16",
            "mov sp, x21",
            "stp x0, x1, [x20]",
            "stp q0, q1, [x20, #{vectors}]",
            "stp q2, q3, [x20, #{vectors} + 32]",
            align = const STACK_ALIGN,
            stack = const STACK,
            vectors = const VECTORS,
            in("x16") function,
            in("x20") frame.as_mut_ptr(),
            out("x21") _,
            in("x9") frame.len() - STACK,
            clobber_abi("C"),
        );
    }
}
