//! The description of one binary.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, fs};

use crate::error::{FormatError, OpenError, Result};
use crate::identify::identify;
use crate::layout::page_start;
use crate::reader::{Reader, extent};
use crate::{
    Dump, Export, Fixup, Import, MAX_SPAN, MachO, Name, Section, Segment, Symbol, Toolchain, elf, macho,
    minidump, pe,
};

/// A file's bytes, shared without copying.
pub type FileBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// A file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// PE32 or PE32+.
    Pe,
    /// ELF32 or ELF64.
    Elf,
    /// 64-bit Mach-O.
    MachO,
}

/// An instruction set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Architecture {
    /// 32-bit x86.
    X86,
    /// x86-64.
    X64,
    /// 64-bit ARM.
    Arm64,
}

impl Architecture {
    /// The one with this name, in any of its usual spellings.
    pub fn named(name: &str) -> Option<Self> {
        match &*name.to_ascii_lowercase().replace('-', "_") {
            "x86" | "i386" | "i686" => Some(Self::X86),
            "x86_64" | "x86_64h" | "x64" | "amd64" => Some(Self::X64),
            "arm64" | "arm64e" | "aarch64" | "arm64_v8a" => Some(Self::Arm64),
            _ => None,
        }
    }

    /// The size of a pointer in bytes.
    pub fn pointer_size(self) -> u64 {
        match self {
            Self::X86 => 4,
            Self::X64 | Self::Arm64 => 8,
        }
    }
}

/// The system that a binary expects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    /// Windows.
    Windows,
    /// Linux, Android, and other systems that follow the System V ABI.
    Linux,
    /// macOS and iOS.
    Apple,
}

/// What a binary is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A program, whose entry point never returns.
    Executable,
    /// A DLL or shared object.
    Library,
}

macro_rules! display {
    ($($type:ty { $($variant:ident => $text:literal),* })*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $text),* })
            }
        }
    )*};
}

display! {
    Format { Pe => "PE", Elf => "ELF", MachO => "Mach-O" }
    Architecture { X86 => "x86", X64 => "x86-64", Arm64 => "ARM64" }
    Platform { Windows => "Windows", Linux => "Linux", Apple => "macOS or iOS" }
    Kind { Executable => "executable", Library => "library" }
}

/// What each thread's copy of the thread-local variables starts as.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tls {
    /// The addresses of the initial bytes. Copy them after the fix-ups are applied.
    pub template: Range<u64>,
    /// The size of the block: the template, then zeros.
    pub size: u64,
    /// The block's alignment, a power of two.
    pub alignment: u64,
    /// Where a Windows loader writes the module's 32-bit TLS index.
    pub index_slot: Option<u64>,
    /// Functions that Windows calls before the entry point.
    pub callbacks: Vec<u64>,
}

impl Tls {
    /// The block of an ELF or a Mach-O, whose first `stored` bytes are those at `start`.
    pub(crate) fn checked(
        reader: &Reader,
        start: u64,
        stored: u64,
        size: u64,
        alignment: u64,
    ) -> Result<Self> {
        if stored > size || size.max(alignment) > MAX_SPAN || !alignment.is_power_of_two() {
            return Err(FormatError::damaged("its thread-local block has an impossible size or alignment"));
        }
        if stored > 0 {
            reader.stored(start, stored, "TLS template")?;
        }
        Ok(Self { template: extent(start, stored), size, alignment, index_slot: None, callbacks: Vec::new() })
    }
}

/// A function that the file lists to run at start-up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Initialiser {
    /// The function at this address.
    Function(u64),
    /// The function that this address points to, once the fix-ups are applied.
    Slot(u64),
}

/// Which of the binaries in one file is meant.
#[derive(Debug, Clone, Copy, Default)]
pub struct Part<'a> {
    /// A minidump's module, in place of the program.
    pub module: Option<&'a str>,
    /// A universal file's slice, such as `arm64` or `x86_64`. Any other file must be for that processor.
    pub arch: Option<&'a str>,
}

/// Tables that are large and seldom needed, and so are read on demand.
#[derive(Default)]
pub(crate) struct Deferred {
    /// The addresses of a PE's base relocations.
    pub relocations: Range<u64>,
    /// The addresses of `.pdata` or `.eh_frame_hdr`.
    pub unwind_index: Range<u64>,
    pub function_starts: OnceLock<Vec<u64>>,
}

/// An executable or a library.
pub struct Image {
    /// The whole file, or its slice of a universal one, which [`Segment::file_range`] indexes.
    pub bytes: FileBytes,
    /// The file's format.
    pub format: Format,
    /// The instruction set of its code.
    pub architecture: Architecture,
    /// The system that it expects.
    pub platform: Platform,
    /// Whether it is a program or a library.
    pub kind: Kind,
    /// What built it.
    pub toolchain: Toolchain,
    /// The name that a library gives itself.
    pub own_name: Option<Name>,
    /// The preferred base: the start of the first page. It is 0 for a position-independent ELF.
    pub base: u64,
    /// Whether it can be placed at another base.
    pub movable: bool,
    /// Where a program starts, or a DLL's `DllMain` wrapper.
    pub entry: Option<u64>,
    /// What goes into memory: at least one, in address order, none overlapping.
    pub segments: Vec<Segment>,
    /// The named parts of that memory.
    pub sections: Vec<Section>,
    /// What becomes read-only once the fix-ups are applied.
    pub read_only_after_fixups: Option<Range<u64>>,
    /// The libraries that it loads at start-up, in order.
    pub needed: Vec<Name>,
    /// What it takes from other libraries.
    pub imports: Vec<Import>,
    /// What it offers them.
    pub exports: Vec<Export>,
    /// Every named place, exported or not.
    pub symbols: Vec<Symbol>,
    /// Its thread-local variables.
    pub tls: Option<Tls>,
    /// The address of the stack cookie that a PE's load configuration names.
    pub security_cookie: Option<u64>,
    /// An ELF's `preinit_array`, `DT_INIT` and `init_array`, or a Mach-O's lists, in running order. A PE lists none.
    pub initialisers: Vec<Initialiser>,
    /// The dump that it is a module of, and its position there.
    pub dump: Option<(Arc<Dump>, usize)>,
    /// What only a Mach-O file says.
    pub mach_o: Option<MachO>,
    /// The fix-ups that are needed at any base.
    pub(crate) links: Vec<Fixup>,
    pub(crate) deferred: Deferred,
}

impl Image {
    /// An immovable library that is only memory, to which each format adds what it knows.
    pub(crate) fn bare(
        bytes: &FileBytes,
        platform: Platform,
        architecture: Architecture,
        segments: Vec<Segment>,
    ) -> Self {
        Self {
            bytes: bytes.clone(),
            format: match platform {
                Platform::Windows => Format::Pe,
                Platform::Linux => Format::Elf,
                Platform::Apple => Format::MachO,
            },
            architecture,
            platform,
            kind: Kind::Library,
            toolchain: Toolchain::Unknown,
            own_name: None,
            base: page_start(segments[0].address),
            movable: false,
            entry: None,
            segments,
            sections: Vec::new(),
            read_only_after_fixups: None,
            needed: Vec::new(),
            imports: Vec::new(),
            exports: Vec::new(),
            symbols: Vec::new(),
            tls: None,
            security_cookie: None,
            initialisers: Vec::new(),
            dump: None,
            mach_o: None,
            links: Vec::new(),
            deferred: Deferred::default(),
        }
    }

    /// Maps the file at `path` and reads its tables.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path.as_ref(), Self::from_bytes)
    }

    /// Maps the file at `path`, and has `read` make an image of it.
    pub fn open_with(
        path: &Path,
        read: impl FnOnce(memmap2::Mmap) -> Result<Self>,
    ) -> Result<Self, OpenError> {
        let unreadable = |cause| OpenError::Unreadable { path: path.into(), cause };
        let unusable = |cause| OpenError::Unusable { path: path.into(), cause };
        // Asked before opening, because opening a pipe waits for its writer.
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() {
            let what = if metadata.is_dir() { "a directory" } else { "a device or a pipe" };
            return Err(unusable(FormatError::foreign(what)));
        }
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: the mapping is read-only, and is read as plain bytes with checked bounds. As for the
        // system's own loader, the file must not be rewritten in place while it is loaded.
        let map = unsafe { memmap2::Mmap::map(&file) }.map_err(unreadable)?;
        read(map).map_err(unusable)
    }

    /// The same for a file that holds several binaries.
    pub fn open_part(path: impl AsRef<Path>, part: Part) -> Result<Self, OpenError> {
        Self::open_with(path.as_ref(), |map| Self::from_part(Arc::new(map), part))
    }

    /// Reads a file that is already in memory.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::from_part(Arc::new(bytes), Part::default())
    }

    /// The same for a file that holds several binaries.
    pub fn from_part(mut bytes: FileBytes, Part { module, arch }: Part) -> Result<Self> {
        if macho::is_universal((*bytes).as_ref()) {
            bytes = macho::choose(&bytes, arch)?;
        }
        let image = if (*bytes).as_ref().starts_with(minidump::MAGIC) {
            let dump = Dump::parse(&bytes)?;
            dump.image(module.map_or(Ok(0), |name| dump.find(name))?)?
        } else {
            match identify((*bytes).as_ref())? {
                _ if module.is_some() => return Err(FormatError::NoDump),
                Format::Pe => pe::parse(&bytes)?,
                Format::Elf => elf::parse(&bytes)?,
                Format::MachO => macho::parse(&bytes)?,
            }
        };
        match arch.filter(|&name| Architecture::named(name) != Some(image.architecture)) {
            Some(wanted) => {
                Err(FormatError::NoSlice { wanted: wanted.into(), held: image.architecture.to_string() })
            }
            None => Ok(image),
        }
    }

    /// Where it is in a process of its own. That is where Ghidra places it, except that a Mach-O library lies
    /// 4 GiB higher, so that null is no address.
    pub fn load_base(&self) -> u64 {
        if (self.format, self.base) == (Format::MachO, 0) && self.movable {
            1 << 32
        } else {
            self.ghidra_base()
        }
    }

    /// Where Ghidra places the image: at [`base`](Self::base), unless it is an ELF whose base is 0.
    pub fn ghidra_base(&self) -> u64 {
        match (self.format, self.base, self.architecture) {
            (Format::Elf, 0, Architecture::X86) if self.movable => 0x1_0000,
            (Format::Elf, 0, _) if self.movable => 0x10_0000,
            _ => self.base,
        }
    }

    /// What a loader must write when it places the image at `base`, whatever the pages' permissions.
    pub fn fixups(&self, base: u64) -> Result<Vec<Fixup>> {
        let mut fixups = Vec::new();
        if base != self.base {
            if !self.movable {
                return Err(FormatError::Immovable { base: self.base });
            }
            fixups = pe::base_relocations(&self.reader(), self.base, self.deferred.relocations.clone())?;
        }
        fixups.extend_from_slice(&self.links);
        Ok(fixups)
    }

    /// The functions that the unwind tables list, in address order. A 32-bit PE has no such table, and a
    /// 64-bit one omits leaf functions. A damaged table lists none.
    pub fn function_starts(&self) -> &[u64] {
        self.deferred.function_starts.get_or_init(|| {
            let index = self.deferred.unwind_index.clone();
            let starts = match self.format {
                Format::Pe if self.architecture == Architecture::Arm64 => {
                    pe::arm64_function_starts(&self.reader(), self.base, index)
                }
                Format::Pe => pe::function_starts(&self.reader(), self.base, index),
                Format::Elf | Format::MachO => elf::function_starts(&self.reader(), index),
            };
            let mut starts = starts.unwrap_or_default();
            starts.sort_unstable();
            starts.dedup();
            starts
        })
    }

    /// The addresses of `.pdata` or `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Range<u64> {
        self.deferred.unwind_index.clone()
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new((*self.bytes).as_ref(), &self.segments, self.architecture)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({} {} {} at {:#x})", self.architecture, self.format, self.kind, self.base)
    }
}
