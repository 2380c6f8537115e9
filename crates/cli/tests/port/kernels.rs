//! Kernels with loops, structures, switches, recursion, stubs and globals, as clang builds them.

use std::process::Command;

use abi::Target;
use testkit::fixtures::{Workshop, output, repository};

use super::Folder;

const SOURCE: &str = include_str!("fixtures/kernels.c");
const TYPES: &str = include_str!("fixtures/types.h");
/// What compiled code expects of a runtime.
const RUNTIME: &str = "typedef __SIZE_TYPE__ size;
    __attribute__((visibility(\"hidden\"))) void *memmove(void *to, const void *from, size n) {
        volatile char *a = to; const char *b = from;
        if (a < b) while (n--) *a++ = *b++; else while (n--) a[n] = b[n];
        return to;
    }
    __attribute__((visibility(\"hidden\"))) void *memcpy(void *to, const void *from, size n) { return memmove(to, from, n); }
    __attribute__((visibility(\"hidden\"))) void *memset(void *to, int byte, size n) {
        volatile char *a = to;
        while (n--) *a++ = byte;
        return to;
    }";
const STUBS: [&str; 2] =
    ["--stub=int outside(int a, float b): return = 7", "--stub=void say(const char *s, const Vec *at)"];
const BUILDS: [(&str, &str); 6] = [
    ("x86_64-pc-windows-msvc", "-O2"),
    ("aarch64-unknown-linux-gnu", "-O0"),
    ("i686-pc-windows-msvc", "-O2 -mno-sse"),
    ("x86_64-unknown-linux-gnu", "-O0"),
    ("aarch64-unknown-linux-gnu", "-O2"),
    ("i686-pc-windows-msvc", "-O0 -mno-sse"),
];

/// Each kernel is taken from two of the builds, one of them optimised.
#[test]
#[ignore = "second tier: needs clang-19, lld-19, rustfmt and clippy"]
fn ports_kernels() {
    let (folder, workshop) = (Folder::new("kernels"), Workshop::default());
    let types = format!("--types={}", repository("crates/cli/tests/port/fixtures/types.h").display());
    let prototypes = SOURCE.lines().filter_map(|it| Some(it.strip_prefix("KERNEL ")?.split_once(" {")?.0));
    for (number, (triple, flags)) in BUILDS.into_iter().enumerate() {
        let target: Target = triple.parse().unwrap();
        let flags = format!("{flags} -fno-math-errno -fno-stack-protector");
        let objects = [("kernels.c", &*format!("{TYPES}{SOURCE}")), ("runtime.c", RUNTIME)]
            .map(|(file, source)| workshop.compile(target, file, source, &flags));
        let binary = workshop.link(
            target,
            if target.is_windows() { "kernels.dll" } else { "kernels.so" },
            &objects.join(" "),
        );
        for prototype in prototypes.clone().skip(number / 2).step_by(3) {
            folder.port_and_lint(&binary, &[prototype, &types, STUBS[0], STUBS[1]]);
            let code = folder.read("src/lib.rs");
            if prototype.contains(" blend(") && triple.starts_with("x86_64") {
                assert!(code.contains("smooth(a)") && code.contains("smooth(b)"), "{code}");
            } else if prototype.contains(" axpy(") && flags.contains("-O2") && !triple.starts_with("i686") {
                assert!(code.contains("update_guarded("), "{code}");
            } else if prototype.contains(" sum(") && flags.contains("-O0") {
                assert!(code.contains("while i < n {"), "{code}");
            }
        }
    }
}

#[test]
#[ignore = "second tier: needs gcc for x86, rustfmt and clippy"]
fn ports_calls_of_the_c_library() {
    let (folder, scratch) = (Folder::new("library"), tempfile::tempdir().unwrap());
    let source = "#include <math.h>\n#include <string.h>
        float wrap(float a) { return roundf(fmodf(a + 180, 360)); }
        int named(const char *s) { return strcmp(s, \"orc\") * 64 + strlen(s); }
        int known(const char *s) { return strcmp(s, \"orc\") ? strlen(s) : -1; }
        float cell(float x) { return floorf(x / 16); }";
    std::fs::write(scratch.path().join("f.c"), source).unwrap();
    output(
        Command::new("gcc").current_dir(&scratch).args("-m32 -O2 -fPIC -shared f.c -o f.so -lm".split(' ')),
    );
    let binary = scratch.path().join("f.so");
    folder.port_and_lint(&binary, &["float wrap(float a)"]);
    folder.port_and_lint(&binary, &["int named(const char *s)"]);
    folder.port_and_lint(&binary, &["int known(const char *s)", "--lib=/usr/lib32"]);
    // glibc's saves and restores the whole x87 environment.
    folder.port_and_lint(&binary, &["float cell(float x)", "--lib=/usr/lib32"]);
}
