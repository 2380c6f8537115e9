//! The program as a user runs it, on the sample game and on files made by hand.

mod answers;
mod arm64;
mod classes;
mod completions;
mod control;
mod debug_types;
mod errors;
mod explain;
mod float_modes;
mod loading;
mod names;
mod objects;
mod snippets;
mod trace;

use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;
use testkit::fixtures::{Workshop, sample};
use testkit::pe::{CODE, DATA, File};

const X87: &str = "game-x87.dll";
const X64: &str = "game-x64.dll";
const ELF: &str = "libgame.so";
const SAMPLES: [&str; 3] = [X87, X64, ELF];

/// What one run printed, and how it ended.
#[derive(Debug)]
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    /// Runs the program in the folder of the sample's binaries.
    fn of(words: &[&str]) -> Run {
        let output = Command::new(env!("CARGO_BIN_EXE_samebits"))
            .args(words)
            .current_dir(sample(""))
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().expect("no signal"), stdout, stderr }
    }

    #[track_caller]
    fn json(&self) -> Json {
        assert_eq!(self.status, 0, "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Checks the status and the parts of the message, and that standard output holds one JSON error.
    #[track_caller]
    fn fails(&self, status: i32, parts: &[&str]) -> Json {
        assert!(
            self.status == status && parts.iter().all(|part| self.stderr.contains(part)),
            "{parts:?}: {self:?}"
        );
        let error = serde_json::from_str::<Json>(&self.stdout).unwrap()["error"].take();
        assert!(error["kind"].is_string() && error["message"].is_string(), "{self:?}");
        error
    }
}

fn call(binary: &str, prototype: &str, rest: &[&str]) -> Run {
    Run::of(&[&["call", binary, prototype, "--json"], rest].concat())
}

/// Calls the function at 0x401000.
fn call_file(file: &File, prototype: &str, rest: &[&str]) -> Run {
    let workshop = Workshop::default();
    call(text(&workshop.write("made.exe", &file.0)), prototype, &[&["--at", "0x401000"], rest].concat())
}

/// A 32-bit program with `code` at 0x401000, and a page of data at 0x402000 that is stored at 0x400.
fn program(code: &[u8]) -> File {
    let mut file =
        File::new(0x1000, &[[0x200, 0x1000, 0x200, 0x200, CODE], [0x1000, 0x2000, 0x200, 0x400, DATA]]);
    file.name(0, ".text").name(1, ".data").bytes(0x200, code);
    file
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
