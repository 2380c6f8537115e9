//! Repeated calls, which the JIT makes in a compiled loop, against the interpreter's one by one.

use fastrand::Rng;
use samebits::{Binary, Engine, Options, Prepared};
use testkit::fixtures::sample;

/// More calls than it takes for the function and then the loop to be compiled.
const CALLS: usize = 4000;

fn prepared(build: &str, engine: Engine, x87: Option<u16>, prototype: &str, arguments: &[&str]) -> Prepared {
    let binary = Binary::load(sample(build), Options { engine, fpu: x87, ..Options::default() }).unwrap();
    let function = binary.function(prototype).unwrap();
    Prepared::new(&function, &function.arguments(arguments).unwrap()).unwrap()
}

/// Everyday floats, with any bits now and then, so that some calls leave the loop.
fn word(rng: &mut Rng) -> [u8; 4] {
    match rng.u8(..16) {
        0 => [f32::NAN, f32::INFINITY, 0.0, 1e-42][rng.usize(..4)].to_le_bytes(),
        1 => rng.u32(..).to_le_bytes(),
        _ => (rng.f32() * 8.0 - 4.0).to_le_bytes(),
    }
}

#[test]
fn every_call_begins_afresh_and_gives_the_interpreters_bits() {
    let functions: [(&str, &[&str]); 6] = [
        ("float ease(float t)", &["0"]),
        ("int tile_of(int at)", &["0"]),
        ("int tile_of(signed char at)", &["0"]),
        ("int random_next(unsigned *state)", &["{0}"]),
        ("void vec_normalize(float v[3])", &["{0, 0, 0}"]),
        ("float clamp(float value, float low, float high)", &["0", "0", "0"]),
    ];
    let x87 = [0x27F, 0x37F, 0xE7F].map(|word| ("game-x87.dll", Some(word)));
    for (build, x87) in x87.into_iter().chain([("libgame.so", None), ("libgame-arm64.so", None)]) {
        for (prototype, arguments) in functions {
            let calls =
                [Engine::Interpreter, Engine::Jit].map(|it| prepared(build, it, x87, prototype, arguments));
            let (mut runners, mut rng) = (calls.each_ref().map(|it| it.runner().unwrap()), Rng::with_seed(1));
            let fields = calls[0].pointees.iter().map(|it| &it.field);
            let fields: Vec<_> =
                fields.chain(calls[0].arguments.iter().filter(|_| calls[0].pointees.is_empty())).collect();
            let mut input = calls[0].input.clone();
            for _ in 0..CALLS {
                for field in &fields {
                    for bytes in input[field.input.clone()].chunks_mut(4) {
                        bytes.copy_from_slice(&word(&mut rng)[..bytes.len()]);
                    }
                }
                let [expected, actual] = runners.each_mut().map(|runner| {
                    let mut output = vec![0; calls[0].output_len];
                    (runner.run(&input, &mut output), output, runner.instructions())
                });
                assert_eq!(actual, expected, "{prototype} in {build} on {input:x?}");
            }
        }
    }
}

#[test]
fn a_map_gives_what_single_calls_do() {
    let mut rng = Rng::with_seed(2);
    let column: Vec<u8> = (0..40 * CALLS).flat_map(|_| word(&mut rng)).collect();
    for build in ["game-x87.dll", "game-x64.dll", "libgame-arm64.dylib"] {
        for (prototype, argument) in
            [("float ease(float t)", "0"), ("int random_next(unsigned *state)", "{0}")]
        {
            let [expected, actual] = [Engine::Interpreter, Engine::Jit].map(|engine| {
                let (function, mut results) =
                    (prepared(build, engine, None, prototype, &[argument]).function, vec![0; column.len()]);
                function.map(&[&column], column.len() / 4, &mut results, Some(2)).unwrap();
                results
            });
            assert!(actual == expected, "{prototype} in {build}");
        }
    }
}
