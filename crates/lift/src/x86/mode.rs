//! The part of the x86 state that is constant while lifting.

/// The fields of an x86 [`ir::Mode`]. They are stored nowhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    /// The x87 control word.
    pub x87_control: u16,
    /// MXCSR without its six sticky flags.
    pub mxcsr: u16,
    /// One bit for each physical x87 register that is not empty.
    pub x87_valid: u8,
    /// The physical register that is st(0).
    pub x87_top: u8,
    /// An unmasked x87 exception waits for the next x87 instruction.
    pub x87_pending: bool,
    /// The direction flag.
    pub downward: bool,
    /// A repeated string instruction has found its count to be above zero.
    pub repeating: bool,
    /// Float operations compute their sticky flags and C1. Otherwise they mark them
    /// [`UNCOMPUTED`](super::registers::UNCOMPUTED), and reading them is [`ir::Trap::NeedsStatus`].
    pub track_status: bool,
    /// SSE operations compute their sticky flags, whatever the x87 unit does, and look out for the first inexact result.
    pub track_mxcsr: bool,
    /// They have found that MXCSR's inexact flag, the dearest to compute, is set. Whoever clears it must clear this.
    pub is_inexact: bool,
    /// `fnstsw ax` has put uncomputed flags in al. Every x87 comparison does so, and hardly any goes on to
    /// read al, so the trap waits until something does. Whoever reads a result from eax must check this.
    pub al_uncomputed: bool,
}

impl Mode {
    /// The position of [`Mode::x87_control`] in the packed form.
    pub(super) const X87_CONTROL: u32 = 0;
    /// The position of [`Mode::mxcsr`].
    pub(super) const MXCSR: u32 = 16;
    /// The position of [`Mode::x87_valid`].
    pub(super) const X87_VALID: u32 = 32;
    /// The position of [`Mode::x87_top`].
    pub(super) const X87_TOP: u32 = 40;
    /// The position of [`Mode::x87_pending`].
    pub(super) const X87_PENDING: u32 = 43;
    /// The position of [`Mode::downward`].
    pub(super) const DOWNWARD: u32 = 44;
    const REPEATING: u32 = 45;
    const TRACK_STATUS: u32 = 46;
    const AL_UNCOMPUTED: u32 = 47;
    const TRACK_MXCSR: u32 = 48;
    /// The position of [`Mode::is_inexact`].
    pub(super) const IS_INEXACT: u32 = 49;

    /// The mode at a call: these control words and an empty x87 stack. As on the processor, the
    /// reserved bits of the x87 word keep their fixed values.
    pub const fn new(x87_control: u16, mxcsr: u16) -> Mode {
        Mode {
            x87_control: x87_control & 0x1F3F | 0x40,
            mxcsr: mxcsr & !0x3F,
            x87_valid: 0,
            x87_top: 0,
            x87_pending: false,
            downward: false,
            repeating: false,
            track_status: false,
            track_mxcsr: false,
            is_inexact: false,
            al_uncomputed: false,
        }
    }
}

impl From<Mode> for ir::Mode {
    #[inline]
    fn from(mode: Mode) -> ir::Mode {
        ir::Mode(
            u64::from(mode.x87_control) << Mode::X87_CONTROL
                | u64::from(mode.mxcsr) << Mode::MXCSR
                | u64::from(mode.x87_valid) << Mode::X87_VALID
                | u64::from(mode.x87_top & 7) << Mode::X87_TOP
                | u64::from(mode.x87_pending) << Mode::X87_PENDING
                | u64::from(mode.downward) << Mode::DOWNWARD
                | u64::from(mode.repeating) << Mode::REPEATING
                | u64::from(mode.track_status) << Mode::TRACK_STATUS
                | u64::from(mode.al_uncomputed) << Mode::AL_UNCOMPUTED
                | u64::from(mode.track_mxcsr) << Mode::TRACK_MXCSR
                | u64::from(mode.is_inexact) << Mode::IS_INEXACT,
        )
    }
}

impl From<ir::Mode> for Mode {
    #[inline]
    fn from(ir::Mode(bits): ir::Mode) -> Mode {
        let bit = |position: u32| bits >> position & 1 != 0;
        Mode {
            x87_control: (bits >> Mode::X87_CONTROL) as u16,
            mxcsr: (bits >> Mode::MXCSR) as u16,
            x87_valid: (bits >> Mode::X87_VALID) as u8,
            x87_top: (bits >> Mode::X87_TOP) as u8 & 7,
            x87_pending: bit(Mode::X87_PENDING),
            downward: bit(Mode::DOWNWARD),
            repeating: bit(Mode::REPEATING),
            track_status: bit(Mode::TRACK_STATUS),
            al_uncomputed: bit(Mode::AL_UNCOMPUTED),
            track_mxcsr: bit(Mode::TRACK_MXCSR),
            is_inexact: bit(Mode::IS_INEXACT),
        }
    }
}
