//! The commands: each one's arguments, and its answer in words.

mod abi;
mod bindings;
pub mod call;
mod check;
pub mod classes;
mod completions;
pub mod explain;
pub mod info;
mod init;
pub mod port;
mod record;
mod replay;
pub mod trace;
pub mod verify;

use clap::Subcommand;
use samebits::Error;

use crate::output::Status;

#[derive(Subcommand)]
pub enum Command {
    /// Call a function, and show what it returns and changes
    Call(Box<call::Call>),
    /// Check that a port gives the same bits as the original
    Verify(Box<verify::Verify>),
    /// Write cases with the original's results to a file, for checks without the binary
    Record(Box<record::Record>),
    /// Check a port against such a file
    Replay(Box<replay::Replay>),
    /// Run the checks of a project
    Check(Box<check::Check>),
    /// Write a first samebits.toml for a binary
    Init(init::Init),
    /// Write the types that a port needs for a project's checks, in Rust or C
    Bindings(bindings::Bindings),
    /// Write a function as exact Rust, and verify that
    Port(Box<port::Port>),
    /// Show what a file is, which runtime it uses and what is in it
    Info(info::Info),
    /// List the C++ classes, their bases and their virtual functions
    Classes(classes::Classes),
    /// Show how a function is called, and what a port must copy
    Explain(explain::Explain),
    /// Call a function, and show what each instruction computes
    Trace(Box<trace::Trace>),
    /// Show where each argument of a prototype goes
    Abi(abi::Abi),
    /// Print a script with which a shell completes commands and options
    Completions(completions::Completions),
    #[command(name = verify::WORKER, hide = true)]
    PortWorker,
}

impl Command {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        match self {
            Command::Call(command) => command.run(json),
            Command::Verify(command) => command.run(json),
            Command::Record(command) => command.run(json),
            Command::Replay(command) => command.run(json),
            Command::Check(command) => command.run(json),
            Command::Init(command) => command.run(json),
            Command::Bindings(command) => command.run(json),
            Command::Port(command) => command.run(json),
            Command::Info(command) => command.run(json),
            Command::Classes(command) => command.run(json),
            Command::Explain(command) => command.run(json),
            Command::Trace(command) => command.run(json),
            Command::Abi(command) => command.run(json),
            Command::Completions(command) => Ok(command.run(json)),
            Command::PortWorker => {
                Ok(samebits::verify::serve_port().map_or(Status::BadInput, |()| Status::Done))
            }
        }
    }
}
