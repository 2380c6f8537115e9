//! The samebits command, as a library for the Python package to install it too.

mod arguments;
mod cases;
mod cluster;
mod commands;
mod names;
mod output;
mod own;
mod progress;
mod project;
mod second;
mod shell;
mod steps;

use std::ffi::OsString;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser};

pub use cluster::Scheduler;
use commands::Command;
pub use commands::verify::WORKER;
use samebits::table;
use samebits::verify::findings;

/// The commands' answers as text, which the Python package shows too.
pub mod words {
    pub use crate::commands::classes::describe as classes;
    pub use crate::commands::explain::describe as explanation;
    pub use crate::commands::info::describe as info;
    pub use crate::commands::port::describe as ported;
    pub use crate::commands::trace::{difference, ending, line as step};
}

/// Call a game's function under an exact emulator, and verify a port of it bit for bit.
#[derive(Parser)]
#[command(name = "samebits", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object on standard output
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Leave out the settings that samebits.toml in this folder has for the binary
    #[arg(long, global = true, display_order = 100)]
    no_project: bool,
}

/// How the command was started.
struct Invocation {
    words: Vec<OsString>,
    program: Vec<OsString>,
    scheduler: Option<Box<dyn Scheduler>>,
}

static INVOCATION: OnceLock<Invocation> = OnceLock::new();

fn invocation() -> &'static Invocation {
    INVOCATION.get().expect("`run` has set it")
}

/// Runs the process's command line, and gives its exit status. `program` starts the command once more.
pub fn run(words: Vec<OsString>, program: Vec<OsString>, scheduler: Option<Box<dyn Scheduler>>) -> u8 {
    let words = &INVOCATION.get_or_init(|| Invocation { words, program, scheduler }).words;
    let words: Vec<_> = words.iter().cloned().map(arguments::shield_negative).collect();
    let json = words.iter().any(|word| word == "--json");
    let status = match project::complete(Cli::command, words).map(Cli::try_parse_from) {
        Ok(Ok(Cli { command, json, .. })) => {
            command.run(json).unwrap_or_else(|error| output::fail(&error, json))
        }
        Ok(Err(error)) => output::usage(&error, json),
        Err(error) => output::fail(&error, json),
    };
    status as u8
}
