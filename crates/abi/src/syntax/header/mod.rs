//! Headers as Ghidra and IDA export them, in which a declaration that cannot be read is passed over.

mod preprocessor;

use std::borrow::Cow;

use super::declaration::TAG_KEYWORDS;
use super::{Class, Parser, Token, lexer};
use crate::error::Located;
use crate::{Declarations, Problem, Skipped};

/// How often declarations are tried again, since the types that they need may stand further down.
const PASSES: usize = 8;

/// A declaration that failed, with the state in which to try it again.
struct Failure {
    start: usize,
    pack: Option<usize>,
    path: String,
    error: Located,
    /// What it would have declared.
    names: Vec<String>,
}

/// Adds what `text` declares to `scope`. `file` is its name in messages.
pub(crate) fn read_header(scope: Declarations, file: &str, text: &str) -> Declarations {
    let tokens = lexer::tokens(text, true).expect("a forgiving lexer takes any text");
    let preprocessed = preprocessor::run(text, &tokens, &scope);
    let mut parser = Parser::new(text, preprocessed.tokens, Cow::Owned(scope));
    (parser.is_header, parser.is_lenient) = (true, true);
    let mut failures = Vec::new();
    while parser.peek().class != Class::End {
        failures.extend(parser.attempt());
    }
    for _ in 0..PASSES {
        let before = failures.len();
        failures = failures.into_iter().filter_map(|failure| parser.retry(failure)).collect();
        if failures.len() == before {
            break;
        }
    }
    preprocessed.constants.into_iter().for_each(|(name, body)| parser.define_constant(name, body));

    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut scope = parser.scope.into_owned();
    let refused = preprocessed.errors.into_iter().map(|error| (error, Vec::new()));
    for (error, names) in refused.chain(failures.into_iter().map(|it| (it.error, it.names))) {
        let line = line_ends.partition_point(|&end| end < error.span().start) + 1;
        scope.unread.extend(names.into_iter().map(|name| (name, scope.skipped.len())));
        scope.skipped.push(Skipped { file: file.into(), line, problem: error.problem().clone() });
    }
    scope
}

impl<'a> Parser<'a> {
    /// Reads one declaration, or else passes over it.
    fn attempt(&mut self) -> Option<Failure> {
        let (start, pack, path) = (self.at, self.pack, self.path.clone());
        self.defining.clear();
        let error = self.declaration().err()?;
        (self.at, self.pack, self.path) = (start, pack, path.clone());
        self.skip_declaration();
        self.at = self.at.max(start + 1).min(self.tokens.len() - 1);
        let mut names = std::mem::take(&mut self.defining);
        names.extend(declared_name(&self.tokens[start..self.at]).map(|name| self.qualify(name)));
        Some(Failure { start, pack, path, error, names })
    }

    fn retry(&mut self, failure: Failure) -> Option<Failure> {
        if !matches!(failure.error.problem(), Problem::Incomplete(_) | Problem::UnknownConstant { .. }) {
            return Some(failure);
        }
        (self.at, self.pack, self.path) = (failure.start, failure.pack, failure.path);
        self.attempt()
    }

    /// Makes a macro a constant for arguments, if its body is a number.
    fn define_constant(&mut self, name: &str, body: Vec<Token<'a>>) {
        (self.tokens, self.at) = (lexer::ended(body), 0);
        if let Some(value) = self.expression().ok().filter(|_| self.peek().class == Class::End) {
            self.scope.to_mut().constants.insert(name.into(), value);
        }
    }

    /// Passes one declaration without understanding it.
    pub(super) fn skip_declaration(&mut self) {
        let (start, mut depth, mut is_body) = (self.at, 0usize, false);
        while self.peek().class != Class::End {
            let token = self.peek();
            // With a brace or a semicolon missing, the next declaration still begins a line.
            let begins_another = self.text[..token.span.start].ends_with('\n')
                && (TAG_KEYWORDS.contains(&token.text) || matches!(token.text, "typedef" | "#"))
                && self.tokens[self.at.saturating_sub(1)].text != ">";
            if (self.is_header && begins_another && self.at > start) || (token.text == "}" && depth == 0) {
                return;
            }
            is_body |= depth == 0 && token.text == "(" && !TAG_KEYWORDS.contains(&self.tokens[start].text);
            match self.next().text {
                "{" => depth += 1,
                "}" if depth == 1 && is_body && self.tokens[start].text != "typedef" => return,
                "}" => depth -= 1,
                ";" if depth == 0 => return,
                _ => {}
            }
        }
    }
}

/// The last name outside all brackets, which is that of a function or of most typedefs.
fn declared_name<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let mut depth = 0usize;
    let outside = tokens.iter().filter(|token| {
        depth += usize::from(matches!(token.text, "(" | "{" | "["));
        depth = depth.saturating_sub(usize::from(matches!(token.text, ")" | "}" | "]")));
        depth == 0 && token.class == Class::Name && token.text != "const" && !token.text.starts_with("__attr")
    });
    outside.fold(None, |_, token| Some(token.text))
}
