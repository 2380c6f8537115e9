//! What a call needs to know of an instruction set: where its registers and its float mode are kept.

mod x87;

use abi::{Arch, Register};
use engine::Machine;
use ir::{Mode, Slot};
use lift::{arm64, x86};

pub(crate) use x87::X87Stack;

use crate::FloatMode;

/// Windows and Apple keep it for themselves, and Android for its shadow stack.
const PLATFORM_REGISTER: Register = Register::General(18);
const LINK_REGISTER: Register = Register::General(30);

/// An instruction set, as its lifter lays it out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Isa(pub Arch);

impl Isa {
    pub fn of(process: &os::Process) -> Isa {
        Isa(crate::binary::arch_of(process.module.image.architecture))
    }

    #[inline]
    pub fn is_arm(self) -> bool {
        self.0 == Arch::Arm64
    }

    /// An x87 register has this slot only while the top of its stack is physical register 0.
    #[inline]
    pub fn slot(self, register: Register) -> Slot {
        match (register, self.is_arm()) {
            (Register::General(number), false) => x86::registers::gpr(number.into()),
            (Register::Vector(number), false) => x86::registers::xmm(number.into()),
            (Register::Flag(number), false) => x86::registers::FLAGS[usize::from(number)],
            (Register::X87(number), _) => x86::registers::x87(number),
            (Register::General(number), true) => arm64::registers::x(number.into()),
            (Register::Vector(number), true) => arm64::registers::v(number.into()),
            (Register::Flag(number), true) => arm64::registers::FLAGS[usize::from(number)],
        }
    }

    #[inline]
    pub fn stack_pointer(self) -> Slot {
        if self.is_arm() { arm64::registers::SP } else { x86::registers::SP }
    }

    pub fn frame_pointer(self) -> Slot {
        self.slot(if self.is_arm() { Register::General(29) } else { Register::BP })
    }

    /// The register that takes the return address, unless the stack does.
    pub fn link(self) -> Option<Slot> {
        self.is_arm().then(|| self.slot(LINK_REGISTER))
    }

    /// The general and vector registers in which a caller may leave anything.
    pub fn free_registers(self) -> impl Iterator<Item = Register> {
        let taken = [Register::stack_pointer(self.0), PLATFORM_REGISTER, LINK_REGISTER];
        Register::all(self.0)
            .filter(move |it| matches!(it, Register::General(_) | Register::Vector(_)) && !taken.contains(it))
    }

    /// Whether an instruction that writes `size` bytes at the low end of a register clears the rest.
    pub fn write_clears(self, register: Register, size: usize) -> bool {
        match register {
            Register::Vector(_) => self.is_arm(),
            _ => size == 4,
        }
    }

    /// One bit for each thing that the guest has relied on.
    #[inline]
    pub fn reliances(self, machine: &Machine) -> u8 {
        machine.get(self.reliances_slot()) as u8
    }

    fn reliances_slot(self) -> Slot {
        if self.is_arm() { arm64::registers::RELIANCES } else { x86::registers::RELIANCES }
    }

    /// The registers that tell what a run has relied on and whether it used the x87 unit, each with the bits in
    /// which another run could show more than this one.
    pub(super) fn marks(self, machine: &Machine) -> impl Iterator<Item = (Slot, u128)> {
        let x87 = (x86::registers::X87_LAST, if self.ran_x87(machine) { 0 } else { u128::MAX });
        [(self.reliances_slot(), (!self.reliances(machine)).into())]
            .into_iter()
            .chain((!self.is_arm()).then_some(x87))
    }

    /// The control words that hold in `mode`.
    #[inline]
    pub fn float_mode(self, mode: Mode) -> FloatMode {
        if self.is_arm() {
            return FloatMode::Arm64 { fpcr: arm64::Mode::from(mode).fpcr };
        }
        let x86::Mode { x87_control: x87, mxcsr, .. } = mode.into();
        FloatMode::X86 { x87, mxcsr }
    }

    /// Whether a register holds float status flags that a run which ended in `mode` did not compute.
    #[inline]
    pub fn lacks_status(self, mode: Mode, slot: Slot) -> bool {
        !self.is_arm() && x86::Mode::from(mode).al_uncomputed && slot == x86::registers::AX
    }

    /// `mode`, once the host has written `register`.
    pub fn after_write(self, mode: Mode, register: Register) -> Mode {
        match self.lacks_status(mode, self.slot(register)) {
            true => x86::Mode { al_uncomputed: false, ..mode.into() }.into(),
            false => mode,
        }
    }
}

/// Which float status flags a run computes. Each step costs more, and is taken when the last was not enough.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tracking {
    Nothing,
    /// Runtimes read MXCSR for its mode, and that must not slow down the x87 unit.
    Mxcsr,
    All,
}

impl FloatMode {
    pub(super) fn tracking(self, tracking: Tracking) -> Mode {
        let mode = self.at_call(tracking == Tracking::All);
        match self {
            FloatMode::X86 { .. } => {
                x86::Mode { track_mxcsr: tracking != Tracking::Nothing, ..mode.into() }.into()
            }
            FloatMode::Arm64 { .. } => mode,
        }
    }

    /// The mode in which a call begins.
    pub(crate) fn at_call(self, track_status: bool) -> Mode {
        match self {
            FloatMode::X86 { x87, mxcsr } => x86::Mode { track_status, ..x86::Mode::new(x87, mxcsr) }.into(),
            FloatMode::Arm64 { fpcr } => arm64::Mode { track_status, ..arm64::Mode::new(fpcr) }.into(),
        }
    }

    /// Sets the status flags with which a call begins. MXCSR holds them beside its mode.
    pub(super) fn set_status(self, machine: &mut Machine) {
        match self {
            FloatMode::X86 { mxcsr, .. } => {
                machine.set(x86::registers::MXCSR_STICKY, (mxcsr & 0x3F).into());
                machine.set(x86::registers::X87_LAST, 0);
            }
            FloatMode::Arm64 { .. } => machine.set(arm64::registers::FPSR, 0),
        }
    }
}
