//! The functions of the system and of a missing runtime that a port can do without.

use analysis::runtime::{never_returns, plain};
use exact::Rounding;
use ir::FloatKind;
use printer::Answer;

/// Those whose answer is the same throughout a call, with their results and parameters.
const FIXED: [(&str, &str, &str); 4] = [
    ("GetLastError GetCurrentThreadId", "unsigned __stdcall", "void"),
    ("FlsGetValue FlsGetValue2 TlsGetValue", "void * __stdcall", "unsigned"),
    ("SetLastError EnterCriticalSection LeaveCriticalSection", "void __stdcall", "void *"),
    ("errno errno_location error", "void *", "void"),
];

const FLOATS: [(&str, FloatKind, Rounding); 5] = [
    ("round", FloatKind::RoundToIntegral, Rounding::NearestAway),
    ("sqrt", FloatKind::Sqrt, Rounding::NearestEven),
    ("floor", FloatKind::RoundToIntegral, Rounding::Down),
    ("ceil", FloatKind::RoundToIntegral, Rounding::Up),
    ("trunc", FloatKind::RoundToIntegral, Rounding::TowardZero),
];

/// The prototype of an import, and what it does.
pub fn known(name: &str, is_windows: bool) -> Option<(String, Answer)> {
    let bare = plain(name);
    let float = FLOATS.iter().find_map(|&(own, kind, rounding)| {
        let ty =
            [("", "double"), ("f", "float")].into_iter().find(|it| bare.strip_prefix(own) == Some(it.0))?.1;
        Some((format!("{ty} f({ty})"), Answer::Float(kind, rounding)))
    });
    match bare {
        // glibc's `error` prints a message, and Apple's `__error` finds `errno`.
        "error" if name == bare => None,
        _ if never_returns(name) => Some(("void f(void)".into(), Answer::Stop)),
        "memcpy" | "memmove" => Some(("void *f(void *, void *, size_t)".into(), Answer::Copy)),
        "strlen" => Some(("size_t f(char *)".into(), Answer::Length)),
        "strcmp" => Some(("int f(char *, char *)".into(), Answer::Compare { is_sign: is_windows })),
        "fmod" => Some(("double f(double, double)".into(), Answer::Remainder)),
        "fmodf" => Some(("float f(float, float)".into(), Answer::Remainder)),
        "memset" => Some(("void *f(void *, int, size_t)".into(), Answer::Fill)),
        _ => float.or_else(|| {
            let (_, result, parameters) = FIXED.iter().find(|it| it.0.split(' ').any(|it| it == bare))?;
            Some((format!("{result} f({parameters})"), Answer::Fixed))
        }),
    }
}
