//! Built-in functions, system calls and failures.

use abi::{Arch, Platform, Target};

use crate::Running;
use crate::build::Build;

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn variable_arguments_arrive_in_each_convention() {
    let source = r#"int sprintf(char *, const char *, ...), vsprintf(char *, const char *, __builtin_va_list);
        double floor(double); float sqrtf(float);
        static char text[200];
        __attribute__((noinline)) static void listed(double unused, const char *format, ...) {
            __builtin_va_list list; __builtin_va_start(list, format); vsprintf(text, format, list);
        }
        #define ROW(n) n, n + .5,
        #define ALL "%d %.1f %d %.1f %d %.1f %d %.1f %d %.1f %d %.1f %d %.1f %d %.1f %d %.1f %s %.0f", \
            ROW(1) ROW(2) ROW(3) ROW(4) ROW(5) ROW(6) ROW(7) ROW(8) ROW(9) "end", floor(sqrtf(50))
        char *run(int direct) { if (direct) sprintf(text, ALL); else listed(0, ALL); return text; }"#;
    let expected = (1..=9).map(|n| format!("{n} {n}.5 ")).collect::<String>() + "end 7\0";
    for build in Build::all().skip(3) {
        for direct in [0, 1] {
            let mut game = Running::start(&build.library(source, "sprintf vsprintf floor sqrtf"), &[]);
            let (text, mut bytes) = (game.call("run", &[direct]), vec![0; expected.len()]);
            game.machine.memory.read(text, &mut bytes).unwrap();
            assert_eq!(String::from_utf8_lossy(&bytes), expected, "{} {direct}", build.target);
        }
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn callbacks_jumps_and_float_modes_work() {
    let source = "void qsort(void *, long, long, void *), longjmp(void *, int);
        __attribute__((returns_twice)) int setjmp(void *); int fesetround(int), fegetround(void);
        static long buffer[40];
        static int compare(int *a, int *b) { if (*a == 9 || *b == 9) longjmp(buffer, 7); return *a - *b; }
        int sort(int x) {
            int a[] = { 3, x, 2 }, jumped = setjmp(buffer);
            if (jumped) return jumped;
            qsort(a, 3, 4, compare);
            return 100 * a[0] + 10 * a[1] + a[2];
        }
        int upward(int mode) { volatile float x = 1, y = 1e-30; fesetround(mode); return x + y > 1 && fegetround() == mode; }";
    for build in Build::unix().skip(3) {
        let mut game =
            Running::start(&build.library(source, "qsort setjmp longjmp fesetround fegetround"), &[]);
        let upward = if build.target.arch == Arch::Arm64 { 0x40_0000 } else { 0x800 };
        let results = [("sort", 1), ("sort", 9), ("upward", 0), ("upward", upward)]
            .map(|(name, it)| game.call(name, &[it]) as u32);
        assert_eq!(results, [123, 7, 0, 1], "{}", build.target);
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn the_basics_of_libsystem_are_built_in() {
    let source = r#"void memset_pattern16(void *, const void *, long), dispatch_once_f(long *, void *, void *);
        int *__error(void), pthread_once(void *, void *), __maskrune(int, long);
        long strtol(const char *, char **, int); struct pair { float sin, cos; } __sincosf_stret(float);
        extern struct { char names[40]; void *functions[2]; int invalid; unsigned types[256]; int lower[256]; } _DefaultRuneLocale;
        static int count; static void add(void) { count++; }
        int pattern(void) { char big[20000]; memset_pattern16(big, "0123456789abcdef", 19999); return big[19998]; }
        int once(void) {
            static long control[2] = { 0x30B1BCBA }, flag;
            for (int i = 0; i < 2; i++) pthread_once(control, add), dispatch_once_f(&flag, 0, add);
            return count;
        }
        int range(void) { strtol("99999999999999999999", 0, 10); return *__error(); }
        int classes(void) { return (_DefaultRuneLocale.types['7'] & 0x5ff) + __maskrune('x', 0x4000) + _DefaultRuneLocale.lower['A']; }
        int sine(void) { return __sincosf_stret(1).sin * 100; }"#;
    let functions = "memset_pattern16 dispatch_once_f __error pthread_once __maskrune strtol __sincosf_stret \
                     _DefaultRuneLocale __stack_chk_guard __stack_chk_fail";
    for build in Build::apple() {
        let mut game = Running::start(
            &build.link("game.so", "game.c", source, ["-fstack-protector-all", "", functions]),
            &[],
        );
        let results = ["pattern", "once", "range", "classes"].map(|it| game.call(it, &[]) as u32);
        assert_eq!(results, ['e'.into(), 2, 34, 0x407 + 97]);
        assert_eq!(game.try_call("sine", &[]).unwrap_err().cause.kind(), "missing-import");
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn bionic_has_its_stack_guard_and_keys() {
    let source = "__thread int local = 3; __attribute__((noinline)) void set(char *at, int n) { for (int i = 0; i < n; i++) ((volatile char *)at)[i] = 1; }
        int pthread_key_create(int *, void *), pthread_setspecific(int, void *); void *pthread_getspecific(int);
        int run(int n) { char bytes[8]; set(bytes, n); return local++; }
        long keys(void) { int a, b; pthread_key_create(&a, 0); pthread_key_create(&b, 0);
            pthread_setspecific(a, (void *)6); return (long)pthread_getspecific(a) + (long)pthread_getspecific(b); }";
    let (build, flags) = (Build::linux(), "--target=aarch64-linux-android30 -fstack-protector-all");
    let mut game = Running::start(&build.link("game.so", "game.c", source, [flags, "", ""]), &[]);
    assert_eq!([game.call("run", &[0]), game.call("run", &[8]), game.call("keys", &[])], [3, 4, 6]);
    assert!(game.try_call("run", &[24]).unwrap_err().to_string().contains("__stack_chk_fail"));
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn system_calls_are_served_or_named() {
    let source = r#"long kernel(long number, long first, long size, long flags) {
        #ifdef __x86_64__
            register long fourth __asm__("r10") = flags; long protection = 3;
            __asm__ volatile("syscall; jnc 1f; neg %0; 1:" : "+a"(number), "+d"(protection) : "D"(first), "S"(size), "r"(fourth) : "rcx", "r11");
            return number;
        #else
            register long x0 __asm__("x0") = first, x1 __asm__("x1") = size, x2 __asm__("x2") = 3, x3 __asm__("x3") = flags;
        #ifdef __APPLE__
            register long x16 __asm__("x16") = number;
            __asm__ volatile("svc #0x80\n cneg x0, x0, cs" : "+r"(x0), "+r"(x1) : "r"(x2), "r"(x3), "r"(x16) : "cc");
        #else
            register long x8 __asm__("x8") = number;
            __asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8));
        #endif
            return x0;
        #endif
        }"#;
    for build in Build::unix().skip(3) {
        let class = if build.target.arch == Arch::X64 { 0x200_0000 } else { 0 };
        let ([close, mmap, socket], anonymous) = match build.target.platform {
            Platform::Apple => ([6, 197, 97].map(|number| number + class), 0x1002),
            _ => ([57, 222, 198], 0x22),
        };
        let mut game = Running::start(&build.library(source, ""), &[]);
        assert_eq!(game.call("kernel", &[close, 77]) as i64, -9);
        let pages = game.call("kernel", &[mmap, 0, 0x4000, anonymous]);
        game.machine.memory.write(pages + 0x3FFF, &[1]).unwrap();
        let failure = game.try_call("kernel", &[socket, 2, 1]).unwrap_err().to_string();
        assert!(failure.contains("(socket) with (0x2, 0x1, 0x3"), "{failure}");
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn a_failure_shows_its_instruction_and_its_callers() {
    let source = "__attribute__((noinline)) int leaf(int *at) { return *at; }
        __attribute__((noinline)) int descend(int *at, int n) { volatile int it = n ? descend(at, n - 1) : leaf(at); return it; }
        int run(int *at) { return descend(at, 5) + 1; }";
    for build in Build::all().skip(3).filter(|it| it.target.arch == Arch::Arm64) {
        let failure =
            Running::start(&build.library(source, ""), &[]).try_call("run", &[0]).unwrap_err().to_string();
        let parts = ["read 0x0", "ldr w0, [x0]", "leaf", "descend+", "descend+", "5 times", "run+"];
        assert!(
            parts.iter().try_fold(&*failure, |rest, part| Some(rest.split_once(part)?.1)).is_some(),
            "{failure}"
        );
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn setjmp_writes_nothing_beyond_its_buffer() {
    let source = r#"int save(volatile char *, void *) asm("_setjmp");
        static volatile char buffer[1024];
        int changed_from(int start) {
            int count = 0;
            for (int i = 0; i < 1024; i++) buffer[i] = 7;
            save(buffer, 0);
            for (int i = start; i < 1024; i++) count += buffer[i] != 7;
            return count;
        }"#;
    for (arch, size) in [(Arch::X64, 256), (Arch::Arm64, 192)] {
        let build = Build::new(Target::new(arch, Platform::Msvc), "");
        let mut game = Running::start(&build.library(source, "_setjmp"), &[]);
        assert_ne!(game.call("changed_from", &[size - 8]), 0, "{arch:?}");
        assert_eq!(game.call("changed_from", &[size]), 0, "{arch:?}");
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn zeros_are_printed_as_c_says_or_refused() {
    let source = r#"int sprintf(char *, const char *, ...);
        long print(const char *format) { long text = 0; sprintf((char *)&text, format, 0); return text; }"#;
    let mut game = Running::start(&Build::linux().library(source, ""), &[]);
    for (format, expected) in [("%#.0o", b"0\0\0"), ("%.0o", b"\0\0\0"), ("%03d", b"000")] {
        let format = game.text(format);
        assert_eq!(game.call("print", &[format]).to_le_bytes()[..3], *expected);
    }
    let format = game.text("%03c");
    assert_eq!(game.try_call("print", &[format]).unwrap_err().cause.kind(), "missing-import");
}
