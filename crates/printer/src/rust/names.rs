//! Identifiers. Whatever a binary or a prototype calls a thing, only letters, digits and `_` get into the code.

use rustc_hash::FxHashSet;

use crate::Guest;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct \
    super trait true try type typeof unsafe unsized use virtual where while yield Self";
/// What the code around the function uses.
const TAKEN: &str = "globals note_call guard update update_guarded with_fma main nan exact scalar core std export support tables bool usize u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 St Float Fma Double \
    Globals Env Sse Arm X87 F32 F64 F80 Rounding Ordering Option Some None Default Mutex Fixed Class Vendor";

#[derive(Clone, Default)]
pub struct Names(FxHashSet<String>);

impl Names {
    pub fn fresh(&mut self, wish: &str) -> String {
        self.fresh_field(&if TAKEN.split_whitespace().any(|it| it == wish) {
            format!("{wish}2")
        } else {
            wish.into()
        })
    }

    pub fn reserve(&mut self, name: &str) {
        self.0.insert(name.into());
    }

    pub fn fresh_field(&mut self, wish: &str) -> String {
        let first =
            if KEYWORDS.split_whitespace().any(|it| it == wish) { format!("{wish}_") } else { wish.into() };
        let joint = if wish.ends_with(|it: char| it.is_ascii_digit()) { "_" } else { "" };
        let mut choices = std::iter::once(first).chain((2..).map(|it| format!("{wish}{joint}{it}")));
        choices.find(|it| self.0.insert(it.clone())).expect("there is no end to them")
    }
}

pub fn snake(text: &str) -> String {
    let (mut name, mut last) = (String::new(), ' ');
    for it in text.chars() {
        let starts_word =
            !last.is_ascii_alphanumeric() || it.is_ascii_uppercase() && last.is_ascii_lowercase();
        if it.is_ascii_alphanumeric() {
            name.extend(
                (starts_word && !name.is_empty()).then_some('_').into_iter().chain([it.to_ascii_lowercase()]),
            );
        }
        last = it;
    }
    if name.starts_with(|it: char| it.is_ascii_alphabetic()) { name } else { format!("item{name}") }
}

pub fn camel(text: &str) -> String {
    snake(text).split('_').map(|it| it[..1].to_ascii_uppercase() + &it[1..]).collect()
}

pub fn global(guest: &dyn Guest, address: u64) -> String {
    guest
        .symbol(address)
        .map_or_else(|| format!("at_{address:x}"), |it| Names::default().fresh_field(&snake(&it)))
}

/// The identifiers in some code that can be variables or items: not fields, methods or what is in strings.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_letter = |it: char| it.is_ascii_alphanumeric() || it == '_';
    text.split('"').step_by(2).flat_map(move |code| {
        code.split(move |it: char| !is_letter(it)).filter(move |word| {
            let at = word.as_ptr().addr() - code.as_ptr().addr();
            !word.is_empty() && !code[..at].ends_with('.') && !code[at + word.len()..].starts_with(": ")
        })
    })
}
