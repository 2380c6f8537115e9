//! Calls through the public interface, into binaries that compilers built.

mod custom_conventions;
mod cxx;
mod executables;
mod explain;
mod process;
mod random_prototypes;
mod real_arm64;
mod real_code;
mod series;
mod typed;

use std::path::Path;

use samebits::{Binary, Engine, Options, Outcome};

/// The outcome of a call, in which both engines must agree.
fn call(binaries: &[Binary; 2], prototype: &str, arguments: &[impl AsRef<str>]) -> Outcome {
    let [first, second] = binaries.each_ref().map(|binary| {
        let outcome = binary.function(prototype).and_then(|function| function.call(arguments));
        outcome.unwrap_or_else(|error| panic!("{binary:?}, {prototype}: {error}"))
    });
    assert!(first.result.bytes == second.result.bytes && first.differences(&second).next().is_none());
    assert_eq!(first.warnings, [""; 0], "{prototype}");
    first
}

/// The result of a [`call`], as an initialiser.
fn result(binaries: &[Binary; 2], prototype: &str, arguments: &[&str]) -> String {
    call(binaries, prototype, arguments).result.value().to_string()
}

/// The file loaded for the interpreter, and for a JIT that compiles everything.
fn on_both_engines(path: &Path, options: &Options) -> [Binary; 2] {
    [Engine::Interpreter, Engine::EagerJit]
        .map(|engine| Binary::load(path, Options { engine, ..options.clone() }).unwrap())
}
