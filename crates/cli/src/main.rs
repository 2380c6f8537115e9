//! The samebits command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    // A path that is missing shows when a port's worker is started.
    let program = vec![env::current_exe().unwrap_or_default().into()];
    samebits_cli::run(env::args_os().collect(), program, None).into()
}
