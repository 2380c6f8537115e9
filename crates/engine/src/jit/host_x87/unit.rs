//! Moving the guest's registers between the context and the unit.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use crate::context::{Context, NARROW};

/// Whether the unit has 64 bits and heeds its rounding mode. An emulated one may not.
pub fn is_sound() -> bool {
    let (mut third, mut controls) = ([0u64; 2], [0x0B7Fu16, 0]);
    // SAFETY: it writes only to the two arrays, and leaves the stack empty and the control word as it was.
    unsafe {
        asm!(
            "fnstcw [{controls} + 2]",
            "fldcw [{controls}]",
            "fld1",
            "fdiv dword ptr [{three}]",
            "fstp tbyte ptr [{third}]",
            "fnclex",
            "fldcw [{controls} + 2]",
            controls = in(reg) &mut controls,
            three = in(reg) &3f32,
            third = in(reg) &mut third,
            clobber_abi("C"),
        );
    }
    third == [0xAAAA_AAAA_AAAA_AAAB, 0x3FFD]
}

/// Pushes the guest's registers, and masks every exception.
///
/// # Safety
/// The context has been prepared, and no Rust runs before [`store`].
#[unsafe(naked)]
unsafe extern "sysv64" fn load(context: *mut Context) {
    naked_asm!(
        "fnstcw [rdi + {hosts}]",
        "mov word ptr [rdi + {control}], 0x37F",
        "cmp word ptr [rdi + {hosts}], 0x37F",
        "je 2f",
        "fldcw [rdi + {control}]",
        "2: mov eax, [rdi + {slots}]",
        "3: cmp qword ptr [rdi + rax + 8], {narrow}",
        "jne 4f",
        "fld qword ptr [rdi + rax]",
        "jmp 5f",
        "4: fld tbyte ptr [rdi + rax]",
        "5: add eax, 16",
        "cmp eax, [rdi + {slots} + 4]",
        "jbe 3b",
        "ret",
        hosts = const offset_of!(Context, x87.hosts_control),
        control = const offset_of!(Context, x87.control),
        slots = const offset_of!(Context, x87.slots),
        narrow = const NARROW,
    )
}

/// Pops them into the context, and gives the host its control word back.
///
/// # Safety
/// It follows [`load`].
#[unsafe(naked)]
unsafe extern "sysv64" fn store(context: *mut Context) {
    naked_asm!(
        "mov eax, [rdi + {slots} + 4]",
        "2: mov qword ptr [rdi + rax + 8], 0",
        "fstp tbyte ptr [rdi + rax]",
        "sub eax, 16",
        "cmp eax, [rdi + {slots}]",
        "jae 2b",
        "movzx eax, word ptr [rdi + {hosts}]",
        "cmp ax, [rdi + {control}]",
        "je 3f",
        "fnclex",
        "fldcw [rdi + {hosts}]",
        "3: ret",
        hosts = const offset_of!(Context, x87.hosts_control),
        control = const offset_of!(Context, x87.control),
        slots = const offset_of!(Context, x87.slots),
    )
}

/// The addresses of [`load`] and [`store`].
pub fn routines() -> [usize; 2] {
    [load as *const () as usize, store as *const () as usize]
}
