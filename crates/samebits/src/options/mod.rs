//! The choices that hold for every call into a binary.

mod structure;
pub mod text;

use std::path::PathBuf;

use engine::Engine;
use exact::{Rounding, Vendor};
use lift::x86::Cpu;
pub use structure::Structure;

/// How a binary is loaded and run. The default is what the game's system would do.
#[derive(Clone, Debug)]
pub struct Options {
    /// What runs the code.
    pub engine: Engine,
    /// Whose layouts and conventions apply, in place of those that the file shows: `msvc`, `mingw`, `sysv`, `apple`.
    pub abi: Option<String>,
    /// C or C++ headers, whose types and prototypes every prototype can use.
    pub types: Vec<PathBuf>,
    /// Half-known structures, which every prototype can use too.
    pub structures: Vec<Structure>,
    /// Whose strings and vectors it uses, in place of those that the file shows.
    pub std_library: Option<abi::Library>,
    /// The name or the address of its `operator new`, if it has one of its own that no symbol names.
    pub allocator: Option<String>,
    /// The x87 control word at the call.
    pub fpu: Option<u16>,
    /// MXCSR at the call, before the named modes change it.
    pub mxcsr: Option<u16>,
    /// ARM64's FPCR at the call, likewise.
    pub fpcr: Option<u32>,
    /// Sets FPCR's default-NaN bit.
    pub default_nan: bool,
    /// Sets the flush-to-zero bit of MXCSR or FPCR.
    pub flush_to_zero: bool,
    /// Sets MXCSR's denormals-are-zero bit.
    pub denormals_are_zero: bool,
    /// Sets the rounding direction of MXCSR or FPCR.
    pub rounding: Option<Rounding>,
    /// Whose tables `rcpps` and `rsqrtps` follow. Without one, the host's own instructions run.
    pub vendor: Option<Vendor>,
    /// The processor that `cpuid` reports.
    pub cpu: Cpu,
    /// The most instructions in one call.
    pub budget: u64,
    /// Libraries to load, and folders in which to look for libraries before the binary's own.
    pub libraries: Vec<PathBuf>,
    /// In a minidump, the module whose functions are called, in place of the program.
    pub module: Option<String>,
    /// In a universal Mach-O file, the slice: `arm64`, `arm64e` or `x86_64`.
    pub arch: Option<String>,
    /// Whether start-up code runs. Without it, globals hold the file's bytes.
    pub start_up: bool,
    /// The most instructions in start-up. One initialiser may take half of what is left.
    pub start_up_budget: u64,
    /// Lets the host's maths stand in for that of a missing runtime. Results that use it are inexact.
    pub host_maths: bool,
    /// Files that name what is in the binary.
    pub names: names::Sources,
    /// Takes the file as bare code for this target, at this address.
    pub raw: Option<(abi::Target, u64)>,
    /// Has each outcome list the globals that the call read and wrote.
    pub list_globals: bool,
}

impl Options {
    /// The default [`budget`](Self::budget).
    pub const BUDGET: u64 = 4_000_000_000;
    /// The default [`start_up_budget`](Self::start_up_budget).
    pub const START_UP_BUDGET: u64 = 1_000_000_000;
}

impl Default for Options {
    fn default() -> Options {
        Options {
            engine: Engine::default(),
            abi: None,
            types: Vec::new(),
            structures: Vec::new(),
            std_library: None,
            allocator: None,
            fpu: None,
            mxcsr: None,
            fpcr: None,
            default_nan: false,
            flush_to_zero: false,
            denormals_are_zero: false,
            rounding: None,
            vendor: None,
            cpu: Cpu::default(),
            budget: Options::BUDGET,
            libraries: Vec::new(),
            module: None,
            arch: None,
            start_up: true,
            start_up_budget: Options::START_UP_BUDGET,
            host_maths: false,
            names: names::Sources::default(),
            raw: None,
            list_globals: false,
        }
    }
}
