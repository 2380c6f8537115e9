//! Small binaries for each system, with libraries that are there and runtimes that are not.

use std::path::PathBuf;

use abi::{Arch, Platform, Target};
use testkit::fixtures::Workshop;

const ARM64: [Target; 3] = [
    Target::new(Arch::Arm64, Platform::SystemV),
    Target::new(Arch::Arm64, Platform::Apple),
    Target::new(Arch::Arm64, Platform::Msvc),
];
const APPLE_X64: Target = Target::new(Arch::X64, Platform::Apple);

/// A target, and how its linker encodes fix-ups.
pub struct Build {
    pub workshop: Workshop,
    pub target: Target,
    flags: &'static str,
}

impl Build {
    pub fn new(target: Target, flags: &'static str) -> Build {
        Build { workshop: Workshop::default(), target, flags }
    }

    pub fn linux() -> Build {
        Build::new(ARM64[0], "")
    }

    pub fn apple() -> impl Iterator<Item = Build> {
        let encodings = |target| ["-no_fixup_chains", "-fixup_chains"].map(|flags| Build::new(target, flags));
        [ARM64[1], APPLE_X64].into_iter().flat_map(encodings)
    }

    pub fn unix() -> impl Iterator<Item = Build> {
        let packings = [
            "",
            "--pack-dyn-relocs=android",
            "--pack-dyn-relocs=relr",
            "--pack-dyn-relocs=android+relr --use-android-relr-tags",
        ];
        packings.into_iter().map(|flags| Build::new(ARM64[0], flags)).chain(Build::apple())
    }

    pub fn all() -> impl Iterator<Item = Build> {
        Build::unix().chain([Build::new(ARM64[2], "")])
    }

    /// Builds `source` as `name`, whose extension tells a library. The C runtime has `functions`, and is absent.
    pub fn link(
        &self,
        name: &str,
        file: &str,
        source: &str,
        [compiling, linking, functions]: [&str; 3],
    ) -> PathBuf {
        let (workshop, target) = (&self.workshop, self.target);
        let object =
            workshop.compile(target, file, source, &format!("-O1 -w -fno-stack-protector {compiling}"));
        let functions = functions.split_whitespace();
        let runtime = match target.platform {
            Platform::SystemV => "",
            Platform::Apple => {
                let symbols: String = functions.map(|name| format!(", '_{name}'")).collect();
                let targets = "targets: [ arm64-macos, x86_64-macos ]";
                let head = format!(
                    "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: /usr/lib/libSystem.B.dylib"
                );
                workshop.write(
                    "system.tbd",
                    format!(
                        "{head}\nexports:\n  - {targets}\n    symbols: [ dyld_stub_binder{symbols} ]\n...\n"
                    ),
                );
                "system.tbd"
            }
            _ => {
                workshop.write(
                    "runtime.def",
                    format!("LIBRARY msvcrt.dll\nEXPORTS\n{}\n", Vec::from_iter(functions).join("\n")),
                );
                let machine = if target.arch == Arch::Arm64 { "arm64" } else { "i386:x86-64" };
                workshop.run(&format!("llvm-dlltool-19 -m {machine} -d runtime.def -l runtime.lib"));
                "runtime.lib"
            }
        };
        let name = if target.is_windows() { name.replace(".so", ".dll") } else { name.into() };
        workshop.link(target, &name, &format!("{object} {runtime} {linking} {}", self.flags))
    }

    /// A library that needs nothing but those functions.
    pub fn library(&self, source: &str, functions: &str) -> PathBuf {
        self.link("game.so", "game.c", source, ["", "", functions])
    }
}
