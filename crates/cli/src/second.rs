//! The second binary of `verify --against-binary`.

use std::path::{Path, PathBuf};

use clap::Args;
use samebits::text::{address, fpcr, word, x87_word};
use samebits::verify::{BinaryPort, VerifyError};
use samebits::{Binary, Cpu, Error, Function, Options, Sources};

use crate::arguments::Guest;
use crate::steps::Steps;
use crate::table::{Table, mode_rows, process_rows};

pub const HEADING: &str = "The second binary, with --against-binary";

/// What differs for the second binary. Its other options are the original's.
#[derive(Args, Default, PartialEq)]
pub struct Second {
    /// Its own prototype, if the original's does not fit it
    #[arg(long, value_name = "FUNCTION", conflicts_with = "symbol", help_heading = HEADING)]
    against_function: Option<String>,
    /// The function's address in it
    #[arg(long, value_name = "ADDRESS", value_parser = address, help_heading = HEADING)]
    against_at: Option<u64>,
    /// Where a fragment ends in it
    #[arg(long, value_name = "ADDRESS", value_parser = address, help_heading = HEADING)]
    against_until: Option<u64>,
    /// A library of its own, or a folder with some; may be repeated
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    against_lib: Vec<PathBuf>,
    /// Its slice, if it is a universal Mach-O file
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    against_arch: Option<String>,
    /// Its linker map or table of names; may be repeated
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    against_names: Vec<PathBuf>,
    /// Whose layouts and conventions it follows [default: as the file shows]
    #[arg(long, value_name = "ABI", help_heading = HEADING)]
    against_abi: Option<String>,
    /// Its x87 control word [default: that of --fpu, or else as its start-up leaves it]
    #[arg(long, value_name = "WORD|d3d8|d3d9", value_parser = x87_word, help_heading = HEADING)]
    against_fpu: Option<u16>,
    /// Its MXCSR, in place of what the other float options make it
    #[arg(long, value_name = "WORD", value_parser = word, help_heading = HEADING)]
    against_mxcsr: Option<u16>,
    /// Its FPCR, likewise
    #[arg(long, value_name = "WORD", value_parser = fpcr, help_heading = HEADING)]
    against_fpcr: Option<u32>,
}

impl Second {
    /// Whether any of these options was given.
    pub fn is_given(&self) -> bool {
        *self != Second::default()
    }

    /// Loads the binary at `path`, and finds the counterpart of `original` in it.
    pub fn port(
        &self,
        path: &Path,
        (guest, original): (&Guest, &Function),
        symbol: Option<&str>,
        steps: &Steps<true>,
    ) -> Result<BinaryPort, Error> {
        let advised = |advice: &'static str| {
            move |error: Error| {
                Error::from(VerifyError::Port { path: path.into(), why: format!("{error}{advice}") })
            }
        };
        let binary = self.load(path, guest.options()).map_err(advised(LOADING))?;
        crate::names::warn(binary.names());
        let function = self.find(&binary, guest, original, symbol).map_err(advised(FINDING))?;
        let prepared = if steps.is_empty() { guest.steps.prepare(function) } else { steps.prepare(function) };
        let function = prepared.map_err(advised(PREPARING))?;
        match (self.against_until, original.end) {
            (Some(end), _) => function.until(end),
            (None, None) => Ok(function),
            (None, Some(_)) => {
                Err(Error::Object("a fragment needs its end there too: --against-until".into()))
            }
        }
        .map(BinaryPort::new)
        .map_err(advised(""))
    }

    fn load(&self, path: &Path, shared: Options) -> Result<Binary, Error> {
        let load = |mut options: Options| {
            if self.against_mxcsr.is_some() || self.against_fpcr.is_some() {
                (options.mxcsr, options.fpcr, options.rounding) =
                    (self.against_mxcsr, self.against_fpcr, None);
                (options.flush_to_zero, options.denormals_are_zero, options.default_nan) = Default::default();
            }
            let own = Options {
                fpu: self.against_fpu.or(options.fpu),
                abi: self.against_abi.clone(),
                libraries: self.against_lib.clone(),
                names: Sources { lists: self.against_names.clone(), ..Sources::default() },
                module: None,
                arch: self.against_arch.clone(),
                raw: None,
                std_library: None,
                allocator: None,
                ..options
            };
            Binary::load(path, own)
        };
        // What only the original's kind of processor has is the original's alone.
        let common = Options {
            fpu: None,
            mxcsr: None,
            fpcr: None,
            denormals_are_zero: false,
            default_nan: false,
            vendor: None,
            cpu: Cpu::default(),
            ..shared.clone()
        };
        match load(shared) {
            Err(Error::FloatOption { .. }) => load(common),
            loaded => loaded,
        }
    }

    fn find(
        &self,
        binary: &Binary,
        guest: &Guest,
        original: &Function,
        symbol: Option<&str>,
    ) -> Result<Function, Error> {
        let read =
            |text| self.against_at.map_or_else(|| binary.function(text), |at| binary.function_at(text, at));
        let alike = || binary.counterpart(original, symbol, self.against_at);
        match &self.against_function {
            Some(text) => read(text),
            None if original.binary.declarations().prototype(&guest.function).is_ok() => alike(),
            // A name alone has the types that this binary knows for it, if it knows any.
            None => read(symbol.unwrap_or(&guest.function)).or_else(|_| alike()),
        }
    }
}

const LOADING: &str = "\n  hint: its own options begin with --against-";
const FINDING: &str = "\n  hint: give the function there with --symbol, --against-at or --against-function";
const PREPARING: &str =
    "\n  hint: it has the original's set-up, unless --against-set and its kin give it its own";

/// What its results depend on.
pub fn describe(port: &BinaryPort) -> String {
    let (function, notes, mut table) = (&port.function, port.notes(), Table::default());
    let (binary, convention) = (&function.binary, function.prototype.plan(&[]).convention);
    table.row(["ran", &format!("from {:#x}, as {convention} on {}", function.address, binary.target())]);
    mode_rows(&mut table, binary.float_mode(), None);
    notes.reliances.iter().for_each(|reliance| table.row(["used", &reliance.to_string()]));
    notes.warnings.iter().for_each(|warning| table.row(["warning", warning]));
    process_rows(&mut table, binary.process());
    format!("\nThe port is {:?}\n{}", binary.path(), table.render("  "))
}
