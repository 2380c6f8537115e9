//! The values of options, as users write them.

use std::path::{Path, PathBuf};

use engine::Engine;
use exact::{Rounding, Vendor};

use crate::{FloatMode, Options};

fn hexadecimal(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(&text), 16).ok()
}

/// An address in hexadecimal.
pub fn address(text: &str) -> Result<u64, &'static str> {
    hexadecimal(text).ok_or("give an address in hexadecimal, such as 0x10081e70")
}

/// The address that a text is, where it could also be a name.
pub(crate) fn address_in_place_of_name(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// Digits alone could be meant as decimal, so they need their `0x`.
fn control_word<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let is_decimal = text != "0" && text.bytes().all(|byte| byte.is_ascii_digit());
    hexadecimal(text).filter(|_| !is_decimal)?.try_into().ok()
}

/// A value of MXCSR.
pub fn word(text: &str) -> Result<u16, &'static str> {
    control_word(text).ok_or("give 16 bits in hexadecimal after 0x, such as 0x1f80")
}

/// A value of FPCR.
pub fn fpcr(text: &str) -> Result<u32, &'static str> {
    control_word(text).ok_or("give 32 bits in hexadecimal after 0x, such as 0x01000000")
}

/// An x87 control word, or the name of one.
pub fn x87_word(text: &str) -> Result<u16, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "d3d8" | "d3d9" => Ok(FloatMode::DIRECT3D),
        // Another version of Direct3D would pass for hexadecimal.
        other => word(text)
            .ok()
            .filter(|_| !other.starts_with("d3d"))
            .ok_or("give d3d8, d3d9, or 16 bits in hexadecimal after 0x, such as 0x027f"),
    }
}

/// A whole number above zero, which may be written `1e12` or `1_000_000`.
pub fn count(text: &str) -> Result<u64, &'static str> {
    let text = text.replace('_', "");
    let whole = |number: &f64| number.fract() == 0.0 && (0.0..u64::MAX as f64).contains(number);
    let count = text.parse().ok().or_else(|| text.parse().ok().filter(whole).map(|number| number as u64));
    count.filter(|&count| count > 0).ok_or("give a whole number from 1 to 1e19, such as 5000 or 1e12")
}

/// A number in decimal, or in hexadecimal after `0x`.
pub fn number<T: TryFrom<u128>>(text: &str) -> Result<T, &'static str> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u128::from_str_radix(hex, 16));
    number.ok().and_then(|it| it.try_into().ok()).ok_or("give a whole number, such as 16 or 0x1800")
}

/// `true` or `false`.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    text.parse().or(Err("give true or false"))
}

/// A path in a file that is in `folder`, with either kind of separator.
pub fn path(folder: &Path, text: &str) -> Result<PathBuf, &'static str> {
    match text.contains(char::is_control) {
        true => Err("a backslash in double quotes is an escape; write the path with / or in single quotes"),
        false => Ok(folder.join(text.replace('\\', "/"))),
    }
}

fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let names = || choices.iter().map(|it| it.0).collect::<Vec<_>>().join(", ");
    choices
        .iter()
        .find(|it| it.0.eq_ignore_ascii_case(text))
        .map(|it| it.1)
        .ok_or_else(|| format!("give one of {}", names()))
}

impl Options {
    /// The names that [`set`](Self::set) takes, which are those of the command line's options.
    pub const NAMES: &[&str] = &[
        "engine",
        "abi",
        "types",
        "std-library",
        "allocator",
        "fpu",
        "mxcsr",
        "fpcr",
        "default-nan",
        "flush-to-zero",
        "denormals-are-zero",
        "rounding",
        "vendor",
        "cpu",
        "lib",
        "module",
        "arch",
        "no-init",
        "init-budget",
        "host-maths",
        "pdb",
        "names",
    ];
    /// Those of them that take a path.
    pub const PATHS: &[&str] = &["types", "lib", "pdb", "names"];

    /// Sets an option by its name, or adds to one that is a list. Paths start from `folder`.
    pub fn set(&mut self, name: &str, text: &str, folder: &Path) -> Result<(), String> {
        use Rounding::*;
        match name {
            "engine" => {
                self.engine = one_of(text, &[("jit", Engine::Jit), ("interpreter", Engine::Interpreter)])?
            }
            "abi" => self.abi = Some(text.into()),
            "types" => self.types.push(path(folder, text)?),
            "std-library" => {
                self.std_library = Some(text.parse::<abi::Library>().map_err(|it| it.to_string())?)
            }
            "allocator" => self.allocator = Some(text.into()),
            "fpu" => self.fpu = Some(x87_word(text)?),
            "mxcsr" => self.mxcsr = Some(word(text)?),
            "fpcr" => self.fpcr = Some(fpcr(text)?),
            "default-nan" => self.default_nan = switch(text)?,
            "flush-to-zero" => self.flush_to_zero = switch(text)?,
            "denormals-are-zero" => self.denormals_are_zero = switch(text)?,
            "rounding" => {
                self.rounding = Some(one_of(
                    text,
                    &[("nearest", NearestEven), ("down", Down), ("up", Up), ("zero", TowardZero)],
                )?)
            }
            "vendor" => self.vendor = Some(one_of(text, &[("intel", Vendor::Intel), ("amd", Vendor::Amd)])?),
            "cpu" => self.cpu = text.parse::<crate::Cpu>().map_err(|it| it.to_string())?,
            "lib" => self.libraries.push(path(folder, text)?),
            "module" => self.module = Some(text.into()),
            "arch" => self.arch = Some(text.into()),
            "no-init" => self.start_up = !switch(text)?,
            "init-budget" => self.start_up_budget = count(text)?,
            "host-maths" => self.host_maths = switch(text)?,
            "pdb" => self.names.pdb = Some(path(folder, text)?),
            "names" => self.names.lists.push(path(folder, text)?),
            _ => return Err(format!("no option is called {name:?}")),
        }
        Ok(())
    }
}
