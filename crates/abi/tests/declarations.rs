//! Targets, and the declarations that users paste in.

use samebits_abi::{Convention, Problem, Prototype, Target};

fn parse(text: &str, target: &str) -> Prototype {
    Prototype::parse(text, target.parse().unwrap()).unwrap_or_else(|error| panic!("{error}"))
}

fn error(text: &str) -> samebits_abi::Error {
    Prototype::parse(text, "win32".parse().unwrap()).unwrap_err()
}

#[test]
fn targets_have_many_names() {
    for (names, target) in [
        ("win32 x86 x86-windows-msvc i686-pc-windows-msvc19.29 Windows-x86 msvc32 stdcall", "win32"),
        ("win64 x64 x86_64-pc-windows-msvc x86-64-windows", "win64"),
        ("mingw32 i686-w64-mingw32 i686-pc-windows-gnu", "mingw32"),
        ("mingw64 x86_64-w64-mingw32 x86_64-pc-windows-gnu", "mingw64"),
        ("linux32 i386 sysv32 sysv-i386 i686-unknown-linux-gnu", "linux32"),
        ("linux64 sysv64 x86_64 x86_64-linux-gnu", "linux64"),
        ("macos64 x86_64-apple-darwin x86_64-apple-macosx10.15", "macos64"),
        (
            "linux-arm64 arm64 aarch64 aapcs64 aarch64-linux-android21 aarch64-none-elf arm64-v8a",
            "linux-arm64",
        ),
        ("macos-arm64 apple-arm64 arm64-apple-ios13 aarch64-apple-darwin", "macos-arm64"),
        ("win-arm64 aarch64-pc-windows-msvc", "win-arm64"),
        ("mingw-arm64 aarch64-w64-mingw32 aarch64-pc-windows-gnullvm", "mingw-arm64"),
    ] {
        names
            .split(' ')
            .for_each(|name| assert_eq!(name.parse::<Target>().unwrap().to_string(), target, "{name}"));
    }
    for name in ["", "arm-linux-gnueabihf", "msvc", "i386-apple-darwin", "x86_64-linux-gnux32"] {
        assert!(name.parse::<Target>().unwrap_err().to_string().contains("win32, win64"), "{name}");
    }
    let win32: Target = "win32".parse().unwrap();
    assert_eq!(win32.with_abi("mingw").unwrap().to_string(), "mingw32");
    assert!(win32.with_abi("sysv64").is_err());
}

#[test]
fn scalars_follow_the_target() {
    let text =
        "void f(long, long double, wchar_t, size_t, DWORD, undefined8, unsigned __int64, _BYTE, LPCSTR)";
    let sizes =
        |target| parse(text, target).signature.parameters.iter().map(|p| p.ty.size()).collect::<Vec<_>>();
    assert_eq!(sizes("win64"), [4, 8, 2, 8, 4, 8, 8, 1, 8]);
    assert_eq!(sizes("mingw32"), [4, 12, 2, 4, 4, 8, 8, 1, 4]);
    assert_eq!(sizes("linux64"), [8, 16, 4, 8, 4, 8, 8, 1, 8]);
    assert_eq!(sizes("macos-arm64"), [8, 8, 4, 8, 4, 8, 8, 1, 8]);
    assert_eq!(sizes("mingw-arm64"), [4, 8, 2, 8, 4, 8, 8, 1, 8]);
}

#[test]
fn declarators_and_decorations() {
    for (text, name, convention) in [
        ("extern \"C\" __declspec(dllexport) int WINAPI f(void);", "f", Some(Convention::Stdcall)),
        (
            "static inline char * __fastcall @f@12(int (*g)(int), float v[], int m[2][3])",
            "@f@12",
            Some(Convention::Fastcall),
        ),
        ("int (__stdcall *get(void))(int) // no convention of its own", "get", None),
        ("int f.part.0(int) __attribute__((nonnull(1), stdcall))", "f.part.0", Some(Convention::Stdcall)),
        (
            "void __thiscall ?go@Unit@@QAEXXZ(struct Unit *this)",
            "?go@Unit@@QAEXXZ",
            Some(Convention::Thiscall),
        ),
        ("#include <stdint.h>\ntypedef short DWORD, *P; P \"a b\"(DWORD byte) { return 0; }", "a b", None),
    ] {
        let prototype = parse(text, "win32");
        assert_eq!((&*prototype.name, prototype.signature.convention), (name, convention));
    }
}

#[test]
fn leaves_pair_up_across_targets() {
    let text = "enum { N = 1 << 1 }; typedef struct S S; struct S { char c; long m[N]; union { S *next; int i : 3; }; }; void f(S v)";
    let leaves = |target| parse(text, target).signature.parameters[0].ty.leaves("v").unwrap();
    let (guest, host) = (leaves("win32"), leaves("linux64"));
    let places: Vec<_> =
        guest.iter().zip(&host).map(|(g, h)| (&*g.path, g.offset, h.offset, h.in_union)).collect();
    assert_eq!(
        places,
        [
            ("v.c", 0, 0, false),
            ("v.m[0]", 4, 8, false),
            ("v.m[1]", 8, 16, false),
            ("v.next", 12, 24, true),
            ("v.i", 12, 24, true)
        ]
    );
    let mut converted = [0; 32];
    host[1].write(&mut converted, guest[1].read(&[0xff; 16]));
    assert_eq!(converted[8..16], (-1i64).to_le_bytes());
}

#[test]
fn errors_point_at_the_place() {
    assert_eq!(
        error("int f(flaot x)").to_string(),
        "unknown type `flaot`; did you mean `float`?\n  int f(flaot x)\n        ^^^^^"
    );
    assert_eq!(error("int f(int x").to_string(), "expected `,` or `)`\n  int f(int x\n             ^");
    for (text, message) in [
        ("struct A { struct A a; }; void f(A)", "no known size"),
        ("void f(struct B b)", "no known size"),
        ("void f(std::vector<int[0]> v)", "no known size"),
        ("void f(int a, int a)", "twice"),
        ("struct A { int x; } int f(A)", "expected `;`"),
        ("void f(int a,)", "expected a type"),
        ("void f(int a[1 / 0])", "divides by zero"),
        ("int __regcall f(void)", "not supported"),
        ("long char f(void)", "do not make a type"),
        ("struct A { int x; };", "a function prototype"),
        ("int f(int); int g(int);", "nothing more"),
    ] {
        assert!(error(text).to_string().contains(message), "{}", error(text));
    }
}

#[test]
fn limits_hold() {
    let deep = |open: &str| open.repeat(100_000);
    let unions: String = (1..60).map(|i| format!("union U{i} {{ U{} a, b; }};", i - 1)).collect();
    for text in [
        format!("int {}f(void)", deep("*")),
        format!("int {}", deep("(")),
        format!("int f({}", deep("int (")),
        deep("struct {"),
        format!("int f(int a[{}", deep("-(")),
        format!("int f(int a[{}", deep("sizeof(int[")),
        format!("int f(int a[{}", deep("1 ? 1 : ")),
        "void f(int a[0x7fffffffffffffff][9])".into(),
        format!("union U0 {{ char c; }}; {unions} void f(U59)"),
    ] {
        assert!(matches!(*error(&text).problem, Problem::Limit { .. }), "{}", error(&text));
    }
}
