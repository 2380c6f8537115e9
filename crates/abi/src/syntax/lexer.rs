//! Splits C text into tokens.

use crate::error::Parsed;
use crate::{Problem, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Name,
    /// Anything that C's preprocessor takes for a number.
    Number,
    Character,
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub span: Span,
}

/// `>>` is not among them, because it also closes two lists of template arguments.
const LONG_SYMBOLS: [&str; 9] = ["...", "<<", "<=", ">=", "==", "!=", "&&", "||", "::"];

/// The tokens of `text`, and then one of class `End`. If `is_forgiving`, what is never closed is no error.
pub(super) fn tokens(text: &str, is_forgiving: bool) -> Parsed<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let unclosed = |what| Problem::Invalid(what).at(Span { start, end: start + 1 });
        let word = rest.find(|c| !in_name(c)).unwrap_or(rest.len());
        let (class, length) = if first.is_whitespace() || first == '\u{feff}' {
            (None, first.len_utf8())
        } else if rest.starts_with("//") {
            (None, rest.find('\n').unwrap_or(rest.len()))
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let end = comment.find("*/").map(|end| end + 4);
            match end {
                None if is_forgiving => (Some(Class::Symbol), rest.len()),
                _ => (None, end.ok_or_else(|| unclosed("this comment is never closed"))?),
            }
        } else if matches!(&rest[..word], "" | "L" | "u" | "U" | "u8")
            && rest[word..].starts_with(['"', '\''])
        {
            let class = if rest[word..].starts_with('"') { Class::String } else { Class::Character };
            match quoted(&rest.as_bytes()[word..], is_forgiving) {
                Some(length) => (Some(class), word + length),
                None if is_forgiving => (Some(Class::Symbol), rest.find('\n').unwrap_or(rest.len())),
                None => return Err(unclosed("this quote is never closed")),
            }
        } else if let Some(length) = made_up_name(rest) {
            (Some(Class::Name), length)
        } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            (Some(Class::Number), number(rest.as_bytes()))
        } else if word > 0 {
            (Some(Class::Name), word)
        } else {
            let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
            (Some(Class::Symbol), long.map_or(first.len_utf8(), |symbol| symbol.len()))
        };
        let span = Span { start, end: start + length };
        tokens.extend(class.map(|class| Token { class, text: &rest[..length], span }));
        start = span.end;
    }
    Ok(ended(tokens))
}

/// Adds the token of class `End`, which the parser never goes past.
pub(super) fn ended(mut tokens: Vec<Token<'_>>) -> Vec<Token<'_>> {
    let end = tokens.last().map_or(0, |token| token.span.end);
    tokens.push(Token { class: Class::End, text: "", span: Span { start: end, end } });
    tokens
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// The length of a name that a demangler makes up: `` `vftable' `` or `(anonymous namespace)`.
fn made_up_name(text: &str) -> Option<usize> {
    const ANONYMOUS: &str = "(anonymous namespace)";
    if !text.starts_with('`') {
        return text.starts_with(ANONYMOUS).then_some(ANONYMOUS.len());
    }
    let mut depth = 0;
    let last = text.bytes().take(1024).take_while(|&byte| byte != b'\n').position(|byte| {
        depth += i32::from(byte == b'`') - i32::from(byte == b'\'');
        depth == 0
    });
    Some(last? + 1)
}

fn quoted(text: &[u8], ends_with_line: bool) -> Option<usize> {
    let mut at = 1;
    while *text.get(at).filter(|&&byte| byte != b'\n' || !ends_with_line)? != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

fn number(text: &[u8]) -> usize {
    let hex = text.get(1).is_some_and(|x| x.eq_ignore_ascii_case(&b'x'));
    let exponent = if hex { b'p' } else { b'e' };
    let continues = |pair: &&[u8]| match pair[1] {
        b'+' | b'-' => pair[0].eq_ignore_ascii_case(&exponent),
        next => next.is_ascii_alphanumeric() || next == b'.' || next == b'_',
    };
    1 + text.windows(2).take_while(continues).count()
}
