//! Builds the benchmark's kernels as static ELF programs.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::shell::{CLANG, command, root, run};

const SOURCES: [&str; 5] = ["game.c", "engine.c", "tools.c", "world.c", "start.c"];
const FLAGS: &str = "-O2 -Wall -Werror -ffreestanding -fno-math-errno -fno-stack-protector -fno-pic \
    -static -nostdlib -fuse-ld=lld";

/// One way to compile the kernels.
#[derive(Clone, Copy, PartialEq)]
pub struct Build {
    name: &'static str,
    flags: &'static str,
}

pub const SSE: Build = Build { name: "x64-sse", flags: "--target=x86_64-linux-gnu" };
pub const AVX2: Build = Build { name: "x64-avx2", flags: "--target=x86_64-linux-gnu -mavx2 -mfma" };
pub const X87: Build = Build { name: "x86-x87", flags: "--target=i686-linux-gnu -march=i686 -mno-sse" };
pub const ARM64: Build = Build { name: "arm64", flags: "--target=aarch64-linux-gnu" };
/// It is linked to the system's libraries.
pub const LIBRARIES: Build = Build { name: "libraries", flags: "-O2 -no-pie libraries.c -lz -lchipmunk -lm" };

impl Build {
    pub fn path(self) -> PathBuf {
        folder().join(format!("kernels-{}", self.name))
    }
}

/// Where everything that the benchmark makes goes.
pub fn folder() -> PathBuf {
    root().join("target/bench")
}

pub fn build() -> Result<()> {
    fs::create_dir_all(folder())?;
    for build in [SSE, AVX2, X87, ARM64, LIBRARIES] {
        let mut compiler = command(CLANG);
        compiler.current_dir(root().join("benches/kernels"));
        if build != LIBRARIES {
            compiler.args(FLAGS.split_whitespace()).args(SOURCES);
        }
        run(compiler.args(build.flags.split_whitespace()).arg("-o").arg(build.path()))?;
    }
    Ok(())
}
