//! `printf` and its kin. What goes to a stream is dropped.

use super::super::signature::Parameter;
use super::super::{Ptr, Size, Table};
use super::ENOENT;
use crate::Guest;
use crate::cpu::Arguments;
use crate::guest::Result;
use crate::state::{STREAM_POINTERS, STREAMS};

/// The most characters that one call may produce.
const LENGTH_LIMIT: usize = 16 << 20;

/// What a function does when the buffer is too short.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overflow {
    /// It ends the text with a zero, and gives the full length.
    Standard,
    /// It fills the buffer, and gives -1 unless only the zero is missing.
    Microsoft,
    /// It ends the text with a zero, and gives -2.
    Secure,
}

pub(super) fn register(table: &mut Table) {
    use Overflow::{Microsoft, Secure, Standard};
    table.add("sprintf", |g: &mut Guest, out: Ptr, format: Ptr, rest: Arguments| {
        print(g, out, u64::MAX, Standard, format, rest)
    });
    table.add("vsprintf", |g: &mut Guest, out: Ptr, format: Ptr, list: Ptr| {
        print_list(g, out, u64::MAX, Standard, format, list)
    });
    for (direct, listed, overflow) in
        [("snprintf", "vsnprintf", Standard), ("_snprintf", "_vsnprintf", Microsoft)]
    {
        table.add(direct, move |g: &mut Guest, out: Ptr, room: Size, format: Ptr, rest: Arguments| {
            print(g, out, room, overflow, format, rest)
        });
        table.add(listed, move |g: &mut Guest, out: Ptr, room: Size, format: Ptr, list: Ptr| {
            print_list(g, out, room, overflow, format, list)
        });
    }
    table.add("__sprintf_chk", |g: &mut Guest, out: Ptr, _: u32, _: Size, format: Ptr, rest: Arguments| {
        print(g, out, u64::MAX, Standard, format, rest)
    });
    table.add("__vsprintf_chk", |g: &mut Guest, out: Ptr, _: u32, _: Size, format: Ptr, list: Ptr| {
        print_list(g, out, u64::MAX, Standard, format, list)
    });
    table.add(
        "__snprintf_chk",
        |g: &mut Guest, out: Ptr, room: Size, _: u32, _: Size, format: Ptr, rest: Arguments| {
            print(g, out, room, Standard, format, rest)
        },
    );
    table.add(
        "__vsnprintf_chk",
        |g: &mut Guest, out: Ptr, room: Size, _: u32, _: Size, format: Ptr, list: Ptr| {
            print_list(g, out, room, Standard, format, list)
        },
    );
    table.add(
        "__stdio_common_vsprintf __stdio_common_vsprintf_s",
        |g: &mut Guest, options: i64, out: Ptr, room: Size, format: Ptr, _: Ptr, list: Ptr| {
            let overflow = [Secure, Microsoft, Standard, Standard][options as usize & 3];
            print_list(g, out, room, overflow, format, list)
        },
    );

    table.add("printf", |g: &mut Guest, format: Ptr, rest: Arguments| measure(g, format, rest));
    table.add("fprintf __printf_chk", |g: &mut Guest, _: Ptr, format: Ptr, rest: Arguments| {
        measure(g, format, rest)
    });
    table.add("__fprintf_chk", |g: &mut Guest, _: Ptr, _: u32, format: Ptr, rest: Arguments| {
        measure(g, format, rest)
    });
    table.add("vprintf", measure_list);
    table.add("vfprintf", |g: &mut Guest, _: Ptr, format: Ptr, list: Ptr| measure_list(g, format, list));
    table.add("__stdio_common_vfprintf", |g: &mut Guest, _: i64, _: Ptr, format: Ptr, _: Ptr, list: Ptr| {
        measure_list(g, format, list)
    });
    table.add("putchar fputc putc", |_: &mut Guest, character: u32| Ok(character & 0xFF));
    table.add("fwrite", |_: &mut Guest, _: Ptr, _: Size, count: Size| Ok(count));
    table.answer("puts fputs fflush setvbuf setbuf perror _lock_file _unlock_file", 0, 0);
    table.ignoring("fopen fopen64 _wfopen _fsopen _wfsopen opendir getcwd _getcwd _wgetcwd", 0, |g| {
        g.with_errno(ENOENT, 0)
    });
    table.ignoring(
        "open open64 _open _wopen access _access _waccess stat _stat _stat64 _wstat64 _stat64i32 _wstat64i32",
        0,
        |g| g.with_errno(ENOENT, u64::MAX),
    );
    table.variable("_iob", STREAMS);
    table.locate("__iob_func __p__iob", STREAMS);
    table.add("__acrt_iob_func", |g: &mut Guest, index: u32| Ok(stream(g, index.into())));
    table.add(
        "_get_stream_buffer_pointers",
        |g: &mut Guest, stream: Ptr, base: Ptr, next: Ptr, count: Ptr| {
            let mut fields = (0..).zip([next, base, count]).filter(|&(_, out)| out != 0);
            fields
                .try_for_each(|(n, out)| g.write_word(out, stream.wrapping_add(n * g.process.word())))
                .map(|()| 0u32)
        },
    );
    (0..)
        .zip(["stdin", "stdout", "stderr"])
        .for_each(|(n, name)| table.variable(name, STREAM_POINTERS.nth(n)));
}

pub(super) fn stream(guest: &Guest, index: u64) -> Ptr {
    guest.process.place(STREAMS) + index.min(2) * (4 * guest.process.word() + 16)
}

fn print_list(
    guest: &mut Guest,
    out: Ptr,
    room: Size,
    overflow: Overflow,
    format: Ptr,
    list: Ptr,
) -> Result<i32> {
    let rest = Arguments::from_list(guest, list)?;
    print(guest, out, room, overflow, format, rest)
}

fn print(
    guest: &mut Guest,
    out: Ptr,
    room: Size,
    overflow: Overflow,
    format: Ptr,
    rest: Arguments,
) -> Result<i32> {
    let (mut text, is_certain) = render(guest, format, rest)?;
    if !is_certain {
        return Err(guest.runtime_dependent("with a conversion that runtimes print differently"));
    }
    let length = text.len() as u64;
    text.push(0);
    text.truncate(room.min(length + 1) as usize);
    if let Some(last) = text.last_mut().filter(|_| overflow != Overflow::Microsoft) {
        *last = 0;
    }
    guest.write_bytes(out, &text)?;
    Ok(match overflow {
        Overflow::Microsoft if length > room && out != 0 => -1,
        Overflow::Secure if length >= room && out != 0 => -2,
        _ => length as i32,
    })
}

fn measure_list(guest: &mut Guest, format: Ptr, list: Ptr) -> Result<i32> {
    let rest = Arguments::from_list(guest, list)?;
    measure(guest, format, rest)
}

fn measure(guest: &mut Guest, format: Ptr, rest: Arguments) -> Result<i32> {
    Ok(render(guest, format, rest)?.0.len() as i32)
}

/// What stands between a `%` and its conversion.
struct Specification<'a> {
    flags: &'a [u8],
    width: i32,
    precision: Option<usize>,
    size: &'a [u8],
}

/// The text, and whether every runtime would give the same.
fn render(guest: &mut Guest, format: Ptr, mut rest: Arguments) -> Result<(Vec<u8>, bool)> {
    let (format, mut text) = (guest.read_text::<u8>(format)?, Vec::new());
    let mut left = &format[..];
    while let Some(&byte) = left.split_off_first() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        let flags = take(&mut left, b"-+ #0");
        let width = number(guest, &mut left, &mut rest)?;
        let precision =
            if take(&mut left, b".").is_empty() { -1 } else { number(guest, &mut left, &mut rest)? };
        let precision = usize::try_from(precision).ok();
        let specification = Specification { flags, width, precision, size: take(&mut left, b"hlzjtI2346") };
        let conversion = left.split_off_first().copied().unwrap_or(0);
        let asked = width.unsigned_abs() as usize
            + precision.unwrap_or(0).min(if conversion == b's' { 0 } else { usize::MAX / 2 });
        guest.charge(if text.len() + asked > LENGTH_LIMIT { u64::MAX } else { asked as u64 + 50 })?;
        match specification.convert(guest, conversion, &mut rest)? {
            Some((prefix, body)) => text.extend(specification.pad(conversion, prefix, body)),
            None => return Ok((text, false)),
        }
    }
    Ok((text, true))
}

fn take<'a>(left: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    let count = left.iter().take_while(|byte| among.contains(byte)).count();
    left.split_off(..count).unwrap_or_default()
}

fn number(guest: &mut Guest, left: &mut &[u8], rest: &mut Arguments) -> Result<i32> {
    if !take(left, b"*").is_empty() {
        return i32::take(guest, rest);
    }
    let digits = take(left, b"0123456789").iter();
    Ok(digits.fold(0, |value: i32, digit| value.saturating_mul(10).saturating_add((digit - b'0').into())))
}

impl Specification<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let signs = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        signs.into_iter().find(|sign| sign.0).map_or("", |sign| sign.1)
    }

    /// The sign or prefix and the rest, unless runtimes disagree on them.
    fn convert(
        &self,
        guest: &mut Guest,
        conversion: u8,
        rest: &mut Arguments,
    ) -> Result<Option<(&'static str, Vec<u8>)>> {
        // Microsoft's runtimes pad text with zeros if asked, and glibc never does.
        let pads_surely =
            !self.has(b'0') || self.has(b'-') || (guest.process.is_windows() && self.precision.is_none());
        Ok(match (conversion, self.size) {
            (b'c' | b's', _) if !pads_surely => None,
            (b'%', b"") => Some(("", vec![b'%'])),
            (b'c', b"") => Some(("", vec![u32::take(guest, rest)? as u8])),
            (b's', b"") => match Ptr::take(guest, rest)? {
                0 => None,
                text => {
                    let length =
                        guest.text_length::<u8>(text, self.precision.map_or(u64::MAX, |it| it as u64))?;
                    Some(("", guest.read_all(text, length)?))
                }
            },
            (b'f', b"" | b"l") if guest.has_plain_float_mode() && !self.has(b'#') => {
                self.fixed(f64::take(guest, rest)?)
            }
            (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', _) => self.integer(guest, conversion, rest)?,
            _ => None,
        })
    }

    fn integer(
        &self,
        guest: &mut Guest,
        conversion: u8,
        rest: &mut Arguments,
    ) -> Result<Option<(&'static str, Vec<u8>)>> {
        let bits = match self.size {
            b"h" => 16,
            b"" | b"I32" => 32,
            b"l" => guest.long_bits(),
            b"ll" | b"j" | b"I64" => 64,
            b"z" | b"t" | b"I" => 8 * guest.process.word() as u32,
            _ => return Ok(None),
        };
        let high = rest.integer(guest, if bits == 64 { 8 } else { 4 })? << (64 - bits);
        let (signed, value) = (high as i64 >> (64 - bits), high >> (64 - bits));
        let prefix = |text| if self.has(b'#') && value != 0 { text } else { "" };
        let (prefix, digits) = match conversion {
            b'u' => ("", value.to_string()),
            b'x' => (prefix("0x"), format!("{value:x}")),
            b'X' => (prefix("0X"), format!("{value:X}")),
            b'o' => ("", format!("{}{value:o}", prefix("0"))),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let keeps_zero = self.precision != Some(0) || (conversion == b'o' && self.has(b'#'));
        let digits = if value == 0 && !keeps_zero { "" } else { &digits };
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        Ok(Some((prefix, (zeros + digits).into_bytes())))
    }

    /// Older Microsoft runtimes keep 17 digits and round halves up, so only numbers far from both pass.
    fn fixed(&self, value: f64) -> Option<(&'static str, Vec<u8>)> {
        let precision = Some(self.precision.unwrap_or(6)).filter(|&it| it <= 40 && value.is_finite())?;
        let digits = format!("{:.precision$}", value.abs());
        let nudged = [1.0 - 4.0 * f64::EPSILON, 1.0 + 4.0 * f64::EPSILON]
            .map(|it| format!("{:.precision$}", value.abs() * it));
        nudged
            .iter()
            .all(|it| *it == digits)
            .then(|| (self.sign(value.is_sign_negative()), digits.into_bytes()))
    }

    fn pad(&self, conversion: u8, prefix: &str, body: Vec<u8>) -> Vec<u8> {
        let missing = (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
        let takes_zeros = self.has(b'0') && (conversion == b'f' || self.precision.is_none());
        match (self.has(b'-') || self.width < 0, takes_zeros) {
            (true, _) => [prefix.as_bytes(), &body, &vec![b' '; missing]].concat(),
            (false, true) => [prefix.as_bytes(), &vec![b'0'; missing], &body].concat(),
            (false, false) => [&vec![b' '; missing], prefix.as_bytes(), &body].concat(),
        }
    }
}
