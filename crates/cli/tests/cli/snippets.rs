//! The Rust that `explain` gives for each item.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use serde_json::Value as Json;
use testkit::fixtures::{Workshop, output, repository};

use crate::{Run, text};

const SOURCE: &str = "
    #define EACH _Pragma(\"clang loop vectorize(enable)\") for (int i = 0; i < 256; i++)
    void lanes(int *restrict a, unsigned *restrict b, short *restrict c, int n) {
        EACH a[i] = (a[i] >> 3) + (a[i] > n ? 5 : 7);
        EACH b[i] = (b[i] >> 5) + (b[i] < 99u ? b[i] : 99u);
        EACH c[i] = __builtin_elementwise_add_sat(c[i], (short)n) + (short)(c[i] * 77 >> 16);
    }
    int integers(int a, unsigned b, signed char c, int n) {
        return a / n + b % n + a / 7 + (a >> n) + (b >> 3) + (c < a) + (b < n) + (a * 214013 + 2531011) + (b << n);
    }
    double floats(float a, double b, int n, unsigned u) {
        float least = a < 0.1f ? a : 0.1f;
        return (int)a + (long long)b + n * least + u / __builtin_sqrt(b) + (float)(b * b - a) + (a >= b) + (a != b);
    }
    float rounds(float a, float b) { return __builtin_floorf(a) + __builtin_fmaxf(a, b) + (int)__builtin_rintf(b); }";
const BUILDS: [(&str, &str); 3] = [("win32", "-mno-sse"), ("linux64", "-mavx -mfma"), ("linux-arm64", "")];
/// What an operand may be. A snippet passes if it compiles with one of these for its first, and one for the others.
const TYPES: [&str; 5] = ["f32", "f64", "u32", "u64", "X87<0x027F>"];

/// The names that stand for operands, in order.
fn operands(snippet: &str) -> Vec<&str> {
    let is_operand = |word: &&str| {
        ["a", "b", "c", "n", "state", "fpcr"].contains(word)
            || word.starts_with("arg")
            || word.strip_prefix('v').is_some_and(|it| u16::from_str_radix(it, 16).is_ok())
    };
    let mut seen = BTreeSet::new();
    snippet.split(|it: char| !it.is_alphanumeric()).filter(is_operand).filter(|&it| seen.insert(it)).collect()
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn snippets_compile() {
    let (workshop, mut snippets) = (Workshop::default(), BTreeSet::new());
    for (target, flags) in BUILDS {
        let is_x87 = target == "win32";
        let source = if is_x87 { SOURCE.split("float rounds").next().unwrap() } else { SOURCE };
        let path =
            workshop.library(target.parse().unwrap(), "f.c", source, &format!("-O2 -fno-math-errno {flags}"));
        for name in ["lanes", "integers", "floats", "rounds"].into_iter().take(if is_x87 { 3 } else { 4 }) {
            let found = Run::of(&["explain", text(&path), name, "--json"]).json();
            let all = Vec::from_iter(
                found["must_copy"].as_array().unwrap().iter().map(|it| it["rust"].as_str().unwrap()),
            );
            if name == "lanes" && !is_x87 {
                for wanted in [
                    "(a as i32) >> 3",
                    "(a as u32) >> 5",
                    "(a as u32).min(b as u32)",
                    "(a as i32) > (b as i32)",
                ] {
                    assert!(all.contains(&wanted), "{target}: {wanted} is not in {all:?}");
                }
            }
            let plain = all.iter().filter(|it| {
                !it.contains("field_")
                    && !it.contains("*arg")
                    && !it.contains("arg1[")
                    && !it.contains("arg2[")
                    && !it.contains("arg3[")
            });
            snippets.extend(plain.map(|it| it.to_string()));
        }
    }
    assert!(snippets.len() > 60, "{snippets:?}");

    let (mut code, mut lines) = (String::from("#![allow(warnings)] use exact::*;\n"), Vec::new());
    for snippet in &snippets {
        for (first, other) in TYPES.iter().flat_map(|first| TYPES.map(|other| (*first, other))) {
            let declared = operands(snippet).into_iter().enumerate().map(|(at, it)| match it {
                "n" | "fpcr" => format!("{it}: u32"),
                _ => format!("mut {it}: {}", if at == 0 || it == "a" { first } else { other }),
            });
            let value = snippet.split("//").next().unwrap();
            _ = writeln!(
                code,
                "fn f{}({}) {{ let _ = {{ {value} }}; }}",
                lines.len(),
                Vec::from_iter(declared).join(", ")
            );
            lines.push(snippet);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let rustc = |arguments: &str| {
        let mut command = Command::new("rustc");
        command.current_dir(&folder).args("--edition=2024 --crate-type=lib --emit=metadata".split(' '));
        command.args(arguments.split(' '));
        command
    };
    output(rustc("--crate-name=exact").arg(repository("crates/exact/src/lib.rs")));
    // The last line shows that types were checked at all.
    fs::write(folder.path().join("all.rs"), code + "fn last() -> u8 { 0.5 }\n").unwrap();
    let errors =
        rustc("--extern=exact=libexact.rmeta --error-format=json -Awarnings all.rs").output().unwrap().stderr;
    let errors = serde_json::Deserializer::from_slice(&errors).into_iter::<Json>().map(Result::unwrap);
    let line = |span: &Json| {
        (span["file_name"] == "all.rs").then(|| span["line_start"].as_u64().unwrap() as usize - 2)
    };
    let failed: BTreeSet<_> = errors
        .flat_map(|it| Vec::from_iter(it["spans"].as_array().unwrap().iter().filter_map(line)))
        .collect();
    assert!(failed.contains(&lines.len()));
    let passed: BTreeSet<_> =
        lines.iter().enumerate().filter(|it| !failed.contains(&it.0)).map(|it| *it.1).collect();
    assert_eq!(Vec::from_iter(snippets.iter().filter(|it| !passed.contains(it))), [""; 0]);
}
