//! Conditions, and macros without parameters. Other files are never opened.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::error::{Located, Parsed};
use crate::syntax::lexer::ended;
use crate::syntax::{Class, Parser, Token, lexer};
use crate::{Arch, Declarations, MAX_DEPTH, Platform, Problem, Span, Target};

/// The most tokens that macros may add to a header.
const MAX_EXPANSION: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Preprocessed<'a> {
    pub tokens: Vec<Token<'a>>,
    /// Each macro that is defined at the end, with its body expanded.
    pub constants: Vec<(&'a str, Vec<Token<'a>>)>,
    pub errors: Vec<Located>,
}

/// One `#if`.
struct Condition {
    is_on: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
}

struct Preprocessor<'a> {
    text: &'a str,
    target: Target,
    /// A macro with parameters has no body here, and stays as it is.
    macros: HashMap<&'a str, Option<Vec<Token<'a>>>>,
    conditions: Vec<Condition>,
    expanded: usize,
    out: Preprocessed<'a>,
}

/// The tokens of our own text, as if they stood at `span`.
fn made(text: &'static str, span: Span) -> Vec<Token<'static>> {
    let tokens = lexer::tokens(text, true).unwrap_or_default().into_iter();
    tokens.filter(|token| token.class != Class::End).map(|token| Token { span, ..token }).collect()
}

fn predefined(target: Target) -> impl Iterator<Item = (&'static str, &'static str)> {
    let (is_msvc, is_wide) = (target.platform == Platform::Msvc, target.pointer_size() == 8);
    let all = [
        ("__cplusplus", "201703", true),
        ("_WIN32", "1", target.is_windows()),
        ("_WIN64", "1", target.is_windows() && is_wide),
        ("_MSC_VER", "1900", is_msvc),
        ("_M_IX86", "600", is_msvc && target.arch == Arch::X86),
        ("_M_X64", "100", is_msvc && target.arch == Arch::X64),
        ("__GNUC__", "12", !is_msvc),
        ("__i386__", "1", !is_msvc && target.arch == Arch::X86),
        ("__x86_64__", "1", !is_msvc && target.arch == Arch::X64),
        ("_M_ARM64", "1", is_msvc && target.arch == Arch::Arm64),
        ("__aarch64__", "1", !is_msvc && target.arch == Arch::Arm64),
        ("__arm64__", "1", target.is_apple_arm()),
        ("__APPLE__", "1", target.platform == Platform::Apple),
        ("__LP64__", "1", !target.is_windows() && is_wide),
    ];
    all.into_iter().filter(|(.., holds)| *holds).map(|(name, value, _)| (name, value))
}

pub(super) fn run<'a>(text: &'a str, tokens: &[Token<'a>], scope: &Declarations) -> Preprocessed<'a> {
    let macros =
        predefined(scope.sizes).map(|(name, value)| (name, Some(made(value, Span::default())))).collect();
    let (target, out) = (scope.sizes, Preprocessed::default());
    let mut state = Preprocessor { text, target, macros, conditions: Vec::new(), expanded: 0, out };
    let starts_line = |at: usize| {
        let previous = tokens[..at].last();
        previous.is_none_or(|it| it.text != "\\" && text[it.span.end..tokens[at].span.start].contains('\n'))
    };
    let (mut at, end) = (0, tokens.len() - 1);
    while at < end {
        let mut next = at + 1;
        let result = if tokens[at].text == "#" && starts_line(at) {
            next = (next..end).find(|&at| starts_line(at)).unwrap_or(end);
            state
                .directive(&tokens[at..next].iter().copied().filter(|it| it.text != "\\").collect::<Vec<_>>())
        } else if state.is_on() {
            state.expand(&tokens[at..next]).map(|tokens| state.out.tokens.extend(tokens))
        } else {
            Ok(())
        };
        // What a declaration cannot do without must not go missing in silence.
        if result.is_err() && tokens[at].text != "#" {
            state.out.tokens.extend(made("\\", tokens[at].span));
        }
        state.out.errors.extend(result.err());
        at = next;
    }
    if !state.conditions.is_empty() {
        state.out.errors.push(Problem::Expected("`#endif`".into()).at(tokens[end].span));
    }
    let mut names: Vec<_> = state.macros.keys().copied().collect();
    names.sort_unstable();
    for name in names {
        let body = state.expand(&[Token { class: Class::Name, text: name, span: Span::default() }]);
        state.out.constants.extend(body.ok().filter(|body| !body.is_empty()).map(|body| (name, body)));
    }
    Preprocessed { tokens: ended(state.out.tokens), ..state.out }
}

impl<'a> Preprocessor<'a> {
    fn is_on(&self) -> bool {
        self.conditions.last().is_none_or(|condition| condition.is_on)
    }

    /// `line` begins with the `#`.
    fn directive(&mut self, line: &[Token<'a>]) -> Parsed<()> {
        let [hash, word, rest @ ..] = line else { return Ok(()) };
        let unmatched = || Problem::Invalid("this has no `#if` before it").at(word.span);
        match (word.text, rest) {
            ("if" | "ifdef" | "ifndef", _) => {
                self.conditions.push(Condition { is_on: false, is_settled: !self.is_on() });
                self.branch(word, rest)?;
            }
            ("elif" | "else", _) => {
                self.conditions.last_mut().ok_or_else(unmatched)?.is_on = false;
                self.branch(word, rest)?;
            }
            ("endif", _) => _ = self.conditions.pop().ok_or_else(unmatched)?,
            _ if !self.is_on() => {}
            ("define", [name, body @ ..]) => {
                let has_parameters =
                    body.first().is_some_and(|it| it.text == "(" && it.span.start == name.span.end);
                self.macros.insert(name.text, (!has_parameters).then(|| body.into()));
            }
            ("undef", [name, ..]) => _ = self.macros.remove(name.text),
            ("pragma", [first, ..]) if first.text == "pack" => {
                let arguments = self.expand(rest)?;
                self.out.tokens.extend([*hash, *word].into_iter().chain(arguments));
            }
            ("include", [first, .., last] | [first @ last]) => {
                let file = self.text[first.span.start..last.span.end].trim_matches(['<', '>', '"']);
                let pragma = match &*file.to_ascii_lowercase() {
                    "pshpack1.h" => "#pragma pack(push, 1)",
                    "pshpack2.h" => "#pragma pack(push, 2)",
                    "pshpack4.h" => "#pragma pack(push, 4)",
                    "pshpack8.h" => "#pragma pack(push, 8)",
                    "poppack.h" => "#pragma pack(pop)",
                    _ => "",
                };
                self.out.tokens.extend(made(pragma, hash.span));
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes the branch that `word` opens, if it is the first whose condition holds.
    fn branch(&mut self, word: &Token, rest: &[Token<'a>]) -> Parsed<()> {
        let last = self.conditions.len() - 1;
        if !self.conditions[last].is_settled {
            // A condition that cannot be read takes no branch at all.
            self.conditions[last].is_settled = true;
            let is_defined = rest.first().is_some_and(|name| self.macros.contains_key(name.text));
            let holds = match word.text {
                "ifdef" => is_defined,
                "ifndef" => !is_defined,
                "else" => true,
                _ => self.evaluate(rest).map_err(|error| error.problem().clone().at(word.span))?,
            };
            self.conditions[last] = Condition { is_on: holds, is_settled: holds };
        }
        Ok(())
    }

    fn evaluate(&mut self, mut rest: &[Token<'a>]) -> Parsed<bool> {
        let number = |holds: bool, at: &Token| Token {
            class: Class::Number,
            text: if holds { "1" } else { "0" },
            ..*at
        };
        let mut tokens = Vec::new();
        while let Some(first) = rest.split_off_first() {
            let (name, length) = match rest {
                _ if first.text != "defined" => (None, 0),
                [open, name, _, ..] if open.text == "(" => (Some(name), 3),
                _ => (rest.first(), rest.len().min(1)),
            };
            tokens.push(name.map_or(*first, |name| number(self.macros.contains_key(name.text), name)));
            rest = &rest[length..];
        }
        let known = |it: Token<'a>| if it.class == Class::Name { number(it.text == "true", &it) } else { it };
        let tokens = ended(self.expand(&tokens)?.into_iter().map(known).collect());
        let mut parser = Parser::new(self.text, tokens, Cow::Owned(Declarations::new(self.target)));
        parser.whole(Parser::expression).map(|value| value != 0)
    }

    fn expand(&mut self, tokens: &[Token<'a>]) -> Parsed<Vec<Token<'a>>> {
        let mut out = Vec::new();
        tokens.iter().try_for_each(|token| self.expand_into(*token, &mut Vec::new(), &mut out)).map(|()| out)
    }

    /// `open` are the macros that are being expanded, which stand for themselves.
    fn expand_into(
        &mut self,
        token: Token<'a>,
        open: &mut Vec<&'a str>,
        out: &mut Vec<Token<'a>>,
    ) -> Parsed<()> {
        let Some(Some(body)) = self.macros.get(token.text).filter(|_| !open.contains(&token.text)) else {
            out.push(token);
            return Ok(());
        };
        self.expanded += body.len() + 1;
        if self.expanded > MAX_EXPANSION {
            return Err(Problem::Limit { what: "tokens from macros", limit: MAX_EXPANSION }.at(token.span));
        } else if open.len() == MAX_DEPTH {
            return Err(Problem::Limit { what: "levels of macros", limit: MAX_DEPTH }.at(token.span));
        }
        open.push(token.text);
        for inner in body.clone() {
            self.expand_into(Token { span: token.span, ..inner }, open, out)?;
        }
        open.pop();
        Ok(())
    }
}
