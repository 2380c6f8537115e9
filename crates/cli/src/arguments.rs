//! The arguments and options that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use samebits::text::{address, count, fpcr, number, word, x87_word};
use samebits::{
    Binary, Cpu, Engine, Error, Function, Library, Options, Outcome, Rounding, Structure, Target, Type,
    Vendor, VirtualSlot,
};

use crate::names::{self, NameFiles};
use crate::steps::Steps;

/// Puts a space before `-2.5` and `-inf`, so that clap does not take them for short options.
pub fn shield_negative(word: OsString) -> OsString {
    let is_value = match word.as_encoded_bytes() {
        [b'-', b'-', ..] => false,
        [b'-', only] => !only.is_ascii_alphabetic(),
        bytes => bytes.len() > 2 && bytes[0] == b'-',
    };
    if is_value { OsString::from_iter([" ".into(), word]) } else { word }
}

/// A function of a binary, and how to run it.
#[derive(Args)]
pub struct Guest {
    /// The executable, library or minidump
    binary: PathBuf,
    /// A C or C++ prototype after any declarations that it needs, 'float ease(float t)', or a name whose types are known
    pub function: String,
    /// The function's address in hexadecimal, as Ghidra shows it, in place of its name
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    at: Option<u64>,
    /// Run a fragment, from the function's address up to this one
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    until: Option<u64>,
    /// Take the file as bare code for a target such as win32, linux64 or linux-arm64
    #[arg(long, value_name = "TARGET", requires = "base")]
    raw: Option<Target>,
    /// The address of its first byte, which is also the function's unless --at gives another
    #[arg(long, value_name = "ADDRESS", value_parser = address, requires = "raw")]
    base: Option<u64>,
    /// The function's place in its class's vtable, from 0; N@OFFSET for the vtable of a base at that offset
    #[arg(long, value_name = "N", value_parser = slot, conflicts_with = "at", help_heading = CXX)]
    slot: Option<VirtualSlot>,
    /// The name or address of the game's own operator new [default: found by its symbols and imports]
    #[arg(long, value_name = "FUNCTION", help_heading = CXX)]
    allocator: Option<String>,
    #[command(flatten)]
    types: Types,
    /// Whose layouts and conventions apply: msvc, mingw, sysv or apple [default: as the file shows]
    #[arg(long)]
    abi: Option<String>,
    /// What runs the code; both give the same bits
    #[arg(long, value_enum, default_value_t = EngineName::Jit)]
    engine: EngineName,
    /// The most instructions in a call, such as 1e12 [default: 4e9; for verify, scaled to the first cases]
    #[arg(long, value_name = "N", value_parser = count)]
    pub budget: Option<u64>,
    /// A library to load, or a folder in which to look for libraries; may be repeated
    #[arg(long, value_name = "PATH", help_heading = PROCESS)]
    lib: Vec<PathBuf>,
    /// In a minidump, the module that holds the function [default: the program]
    #[arg(long, value_name = "NAME", help_heading = PROCESS)]
    module: Option<String>,
    /// In a universal Mach-O file, the slice: arm64, arm64e or x86_64
    #[arg(long, value_name = "NAME", help_heading = PROCESS)]
    arch: Option<String>,
    /// Skip start-up, and take globals as the file has them
    #[arg(long, help_heading = PROCESS)]
    no_init: bool,
    /// The most instructions in start-up [default: 1e9]
    #[arg(long, value_name = "N", value_parser = count, help_heading = PROCESS)]
    init_budget: Option<u64>,
    /// Let this machine's sin, pow and the like stand in for a missing runtime's; the result is inexact
    #[arg(long, alias = "host-math", help_heading = PROCESS)]
    host_maths: bool,
    /// The x87 control word at the call [default: as start-up leaves it]
    #[arg(long, value_name = "WORD|d3d8|d3d9", value_parser = x87_word, help_heading = FLOATS)]
    fpu: Option<u16>,
    /// MXCSR at the call [default: as start-up leaves it]
    #[arg(long, value_name = "WORD", value_parser = word, help_heading = FLOATS)]
    mxcsr: Option<u16>,
    /// ARM64's FPCR at the call [default: as start-up leaves it]
    #[arg(long, value_name = "WORD", value_parser = fpcr, help_heading = FLOATS)]
    fpcr: Option<u32>,
    /// On ARM64, make every NaN result the default NaN
    #[arg(long, help_heading = FLOATS)]
    default_nan: bool,
    /// Make tiny SSE results zero; on ARM64, tiny operands too
    #[arg(long, help_heading = FLOATS)]
    flush_to_zero: bool,
    /// Read denormal SSE operands as zero
    #[arg(long, help_heading = FLOATS)]
    denormals_are_zero: bool,
    /// How SSE or ARM64 rounds; --fpu sets how the x87 does
    #[arg(long, value_enum, help_heading = FLOATS)]
    rounding: Option<RoundingName>,
    /// Whose bits rcpps and rsqrtps give [default: the host's]
    #[arg(long, value_enum, help_heading = FLOATS)]
    vendor: Option<VendorName>,
    /// What cpuid reports: pentium3, pentium4, core2, nehalem, sandybridge or skylake
    #[arg(long, value_name = "PROFILE", default_value_t, help_heading = FLOATS)]
    cpu: Cpu,
    #[command(flatten)]
    names: NameFiles,
    #[command(flatten)]
    pub steps: Steps,
}

const PROCESS: &str = "Libraries and start-up";
/// What prototypes can use without declaring it.
#[derive(Args)]
pub struct Types {
    /// A C or C++ header with types and prototypes, such as Ghidra and IDA export
    #[arg(long, value_name = "FILE", help_heading = CXX)]
    types: Vec<PathBuf>,
    /// A structure of which only some fields are known: 'Unit[0x200]: 0x80 = float hunger; 0x84 = int gold'
    #[arg(long = "struct", value_name = "NAME[SIZE]: FIELDS", help_heading = CXX)]
    structures: Vec<Structure>,
    /// Whose std::string and std::vector: vs2005 to vs2022, libstdc++, libc++ [default: as the file shows]
    #[arg(long, value_name = "NAME", help_heading = CXX)]
    std_library: Option<Library>,
}

impl Types {
    pub fn options(&self) -> Options {
        Options {
            types: self.types.clone(),
            structures: self.structures.clone(),
            std_library: self.std_library,
            ..Options::default()
        }
    }
}

pub const CXX: &str = "Types and C++";
/// The most skipped declarations that are listed.
const SKIPPED_LIMIT: usize = 5;
const FLOATS: &str = "Float mode and processor";

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    Jit,
    Interpreter,
}

#[derive(Clone, Copy, ValueEnum)]
enum RoundingName {
    Nearest,
    Down,
    Up,
    Zero,
}

#[derive(Clone, Copy, ValueEnum)]
enum VendorName {
    Intel,
    Amd,
}

impl Guest {
    /// Loads the binary, finds the function and prepares the process for it.
    pub fn function(&self, list_globals: bool) -> Result<Function, Error> {
        let binary = Binary::load(&self.binary, Options { list_globals, ..self.options() })?;
        names::warn(binary.names());
        let skipped = binary.declarations().skipped();
        skipped
            .iter()
            .take(SKIPPED_LIMIT)
            .for_each(|it| crate::output::tell(format_args!("warning: skipped {it}")));
        if skipped.len() > SKIPPED_LIMIT {
            crate::output::tell(format_args!(
                "warning: skipped {} more declarations",
                skipped.len() - SKIPPED_LIMIT
            ));
        }
        let function = match self.at.or(self.base) {
            None if let Some(slot) = self.slot => binary.virtual_function(&self.function, slot),
            Some(address) => binary.function_at(&self.function, address),
            None => binary.function(&self.function),
        }?;
        let function = self.steps.prepare(function)?;
        match self.until {
            Some(end) => function.until(end),
            None => Ok(function),
        }
    }

    /// Tries a call without a large PDB, and gives its outcome only if no name could have changed that.
    pub fn call_without_pdb(&self, arguments: &[&str]) -> Option<Outcome> {
        let mut options = self.options();
        let has_files =
            options.names.pdb.is_some() || !options.names.lists.is_empty() || !options.types.is_empty();
        let is_prepared =
            !self.steps.is_empty() || self.slot.is_some() || self.until.is_some() || self.raw.is_some();
        // Brackets make an object, which needs the game's allocator, and `@` names a symbol.
        let is_plain = |text: &&str| {
            let is_object =
                text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.ends_with([')', '}']);
            !is_object && !text.contains('@')
        };
        if has_files || is_prepared || !arguments.iter().all(is_plain) || !names::has_large_pdb(&self.binary)
        {
            return None;
        }
        options.names.skips_pdb = true;
        let binary = Binary::load(&self.binary, options).ok()?;
        let (prototype, process) = (binary.declarations().prototype(&self.function).ok()?, binary.process());
        let address =
            self.at.or_else(|| Some(process.module.image.resolve(&prototype.name).ok()?.address))?;
        let function = self
            .at
            .map_or_else(|| binary.function(&self.function), |at| binary.function_at(&self.function, at))
            .ok()?;
        let prepared = function.arguments(arguments).ok()?;
        let mut types =
            prepared.iter().flat_map(|it| it.blocks.iter().map(|block| &block.ty).chain([&it.ty]));
        let result = &prototype.signature.result;
        let needs_names = types.any(Type::holds_container)
            || result.holds_container()
            || result.as_pointer().is_some()
            || prototype.method.is_some()
            || !process.start_up.skipped.is_empty();
        if needs_names || function.address != address {
            return None;
        }
        function.call(arguments).ok()
    }

    pub fn options(&self) -> Options {
        Options {
            engine: match self.engine {
                EngineName::Jit => Engine::Jit,
                EngineName::Interpreter => Engine::Interpreter,
            },
            abi: self.abi.clone(),
            allocator: self.allocator.clone(),
            fpu: self.fpu,
            mxcsr: self.mxcsr,
            fpcr: self.fpcr,
            default_nan: self.default_nan,
            flush_to_zero: self.flush_to_zero,
            denormals_are_zero: self.denormals_are_zero,
            rounding: self.rounding.map(|name| match name {
                RoundingName::Nearest => Rounding::NearestEven,
                RoundingName::Down => Rounding::Down,
                RoundingName::Up => Rounding::Up,
                RoundingName::Zero => Rounding::TowardZero,
            }),
            vendor: self.vendor.map(|name| match name {
                VendorName::Intel => Vendor::Intel,
                VendorName::Amd => Vendor::Amd,
            }),
            cpu: self.cpu,
            budget: self.budget.unwrap_or(Options::BUDGET),
            module: self.module.clone(),
            arch: self.arch.clone(),
            libraries: self.lib.clone(),
            start_up: !self.no_init,
            start_up_budget: self.init_budget.unwrap_or(Options::START_UP_BUDGET),
            host_maths: self.host_maths,
            names: self.names.sources(),
            raw: self.raw.zip(self.base),
            ..self.types.options()
        }
    }
}

fn slot(text: &str) -> Result<VirtualSlot, &'static str> {
    let (index, offset) = text.split_once('@').unwrap_or((text, "0"));
    let read = |text| number::<u32>(text).ok().map(|it| it as usize);
    let slot = read(index).zip(read(offset)).map(|(index, offset)| VirtualSlot { index, offset });
    slot.ok_or("give the slot's number, such as 6, or 2@8 for the vtable at offset 8")
}
