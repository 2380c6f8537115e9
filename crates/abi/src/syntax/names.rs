//! Qualified names, and what they stand for in the scope at hand.

use super::builtins::builtin;
use super::declaration::TAG_KEYWORDS;
use super::{Class, Parser, Token};
use crate::error::Parsed;
use crate::{Container, Kind, Problem, Register, Scalar, Type, in_std};

/// Cuts a qualified name at its last `::` outside brackets.
pub(crate) fn split(name: &str) -> (&str, &str) {
    let (mut depth, mut start) = (0usize, 0);
    for (at, byte) in name.bytes().enumerate() {
        match byte {
            _ if at == start && is_operator(&name[at..]) => break,
            b'<' | b'(' | b'`' => depth += 1,
            b'>' | b')' | b'\'' => depth = depth.saturating_sub(1),
            b':' if depth == 0 && at >= start && name[at..].starts_with("::") => start = at + 2,
            _ => {}
        }
    }
    (&name[..start.saturating_sub(2)], &name[start..])
}

pub(super) fn is_operator(name: &str) -> bool {
    name.strip_prefix("operator")
        .is_some_and(|rest| rest.starts_with(|c: char| !c.is_alphanumeric() && c != '_'))
}

/// A name without its template arguments.
pub(super) fn stem(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

/// Tokens as one name, spaced as demanglers space them.
fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens.iter().filter(|token| !TAG_KEYWORDS.contains(&token.text)) {
        let after_word = text.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '>');
        let is_apart = matches!(token.class, Class::Name | Class::Number) || matches!(token.text, "*" | "&");
        if text.ends_with(',') || (after_word && is_apart) {
            text.push(' ');
        }
        text.push_str(token.text);
    }
    text
}

impl Parser<'_> {
    /// `a`, `a::b<int>::~b` or `a::operator+=`.
    pub(super) fn qualified_name(&mut self) -> Parsed<String> {
        self.eat("::");
        let start = self.at;
        loop {
            self.eat("~");
            if self.name()?.text == "operator" && self.names_operator() {
                let name = spell(&self.tokens[start..self.at]);
                return self.operator().map(|operator| name + &operator);
            }
            if self.peek().text == "<" && !self.opens_location() {
                self.skip_group("<", ">")?;
            }
            if self.peek().text == "::" && self.ahead(1).text == "*" {
                return Err(Problem::Unsupported("a pointer to a member".into()).at(self.peek().span));
            } else if !self.eat("::") {
                return Ok(spell(&self.tokens[start..self.at]));
            }
        }
    }

    /// In C, `operator` is a name like any other.
    fn names_operator(&self) -> bool {
        match self.peek().text {
            "" | ")" | ";" | ":" => false,
            "," => self.ahead(1).text == "(",
            "[" => self.ahead(1).text == "]",
            "(" => self.ahead(1).text == ")",
            _ => true,
        }
    }

    /// What follows the word `operator`.
    fn operator(&mut self) -> Parsed<String> {
        let start = self.at;
        if self.eat("(") {
            self.expect(")")?;
        }
        while !matches!(self.peek().text, "(" | ")" | ";" | "") {
            self.next();
        }
        let gap = if self.tokens[start].class == Class::Name { " " } else { "" };
        let tokens = &self.tokens[start..self.at];
        Ok(if gap.is_empty() {
            tokens.iter().map(|it| it.text).collect()
        } else {
            format!(" {}", spell(tokens))
        })
    }

    /// Whether the `<` that is next begins a location as older versions of IDA write it: `f<eax>`.
    fn opens_location(&self) -> bool {
        let (first, arch) = (self.ahead(1), self.scope.sizes.arch);
        let is_register = || {
            let mut names = Register::all(arch).flat_map(|register| register.parts(arch));
            first.text == "st" || names.any(|(name, _)| name.eq_ignore_ascii_case(first.text))
        };
        match first.class {
            Class::Number => self.ahead(2).text == ":",
            Class::Name if first.text == "Stack" => self.ahead(2).text == "[",
            Class::Name => {
                first.text.len() <= 8
                    && self.ahead(2).text != "::"
                    && !self.starts_type(first)
                    && is_register()
            }
            _ => first.text == "^",
        }
    }

    /// `name` as the scope at hand would declare it.
    pub(super) fn qualify(&self, name: &str) -> String {
        if self.path.is_empty() { name.into() } else { format!("{}::{name}", self.path) }
    }

    /// The first that `find` knows of `name` in the scope at hand, and in each around it.
    pub(super) fn look_up<T>(&self, name: &str, find: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut path = &*self.path;
        while !path.is_empty() {
            if let Some(found) = find(&format!("{path}::{name}")) {
                return Some(found);
            }
            path = split(path).0;
        }
        find(name)
    }

    /// A tag, also by the last part of its name if no other has that, which is how C sees nested ones.
    pub(super) fn tag(&self, name: &str) -> Option<Type> {
        let scope = &*self.scope;
        let found = self.look_up(name, |name| scope.tags.get(name));
        found.or_else(|| scope.nested_tag(name)).map(|ty| scope.complete(ty))
    }

    /// The user's typedefs come first, then tags, then built-in names.
    pub(super) fn named_type(&self, name: &str) -> Option<Type> {
        let scope = &*self.scope;
        let declared = self.look_up(name, |name| scope.typedefs.get(name).or_else(|| scope.tags.get(name)));
        match declared.map(|ty| scope.complete(ty)) {
            Some(ty) => Some(ty.named(name)),
            None => {
                (builtin(in_std(name).unwrap_or(name), scope)).or_else(|| Some(self.tag(name)?.named(name)))
            }
        }
    }

    /// What stands for a qualified name that nothing declares: Ghidra's headers drop the namespaces.
    pub(super) fn unqualified_type(&self, name: &str) -> Option<Type> {
        let (namespace, last) = split(name);
        let is_foreign = namespace.is_empty() || in_std(name).is_some();
        self.scope.tags.get(last).filter(|ty| !is_foreign && ty.is_complete()).cloned()
    }

    /// The string or the vector that `name` is, whose tokens begin at `start` and have just been taken.
    pub(super) fn library_type(&mut self, name: &str, start: usize) -> Parsed<Option<Type>> {
        let (end, span) = (self.at, self.since(self.tokens[start].span));
        let Some(local) = in_std(name).filter(|local| split(local).0.is_empty()) else { return Ok(None) };
        let element = match stem(local) {
            "string" => builtin("char", &self.scope),
            "wstring" => builtin("wchar_t", &self.scope),
            "u16string" => builtin("char16_t", &self.scope),
            "u32string" => builtin("char32_t", &self.scope),
            "basic_string" | "vector" if local.ends_with('>') => {
                self.at = start + self.tokens[start..end].iter().take_while(|it| it.text != "<").count() + 1;
                let element = self.nested(Self::element);
                self.at = end;
                element?
            }
            _ => None,
        };
        let (is_string, target) = (stem(local) != "vector", self.scope.target);
        let suits = |element: &Type| match element.as_scalar() {
            Some(Scalar::Integer(_)) => !is_string || element.size() <= 4,
            Some(Scalar::Bool) => false,
            // The count of elements is their bytes divided by their size.
            _ => !is_string && (element.size() > 0 || !element.is_complete()),
        };
        let Some(element) = element.filter(suits) else { return Ok(None) };
        let library = self.scope.library.ok_or_else(|| Problem::UnknownLibrary.at(span))?;
        let name = match &*element.to_string() {
            _ if !is_string => format!("std::vector<{element}>"),
            "char" => "std::string".into(),
            "wchar_t" => "std::wstring".into(),
            _ => format!("std::basic_string<{element}>"),
        };
        let container = Container::new(element.clone(), is_string, library, target);
        let ty = match self.scope.is_ported {
            true if !element.is_complete() => {
                return Ok(Some(Type::incomplete(&name, Kind::Tag(name.clone()))));
            }
            true => container.flat(&name, element, target),
            false => container.ty(&name, target),
        };
        ty.map(Some).map_err(|problem| problem.at(span))
    }

    /// The first template argument of a container, if the others are the defaults.
    fn element(&mut self) -> Parsed<Option<Type>> {
        let specifiers = self.specifiers()?;
        let element = self.declarator(&specifiers)?.ty;
        while self.eat(",") {
            _ = self.eat("class") || self.eat("struct");
            if !matches!(in_std(&self.qualified_name()?).map(stem), Some("allocator" | "char_traits")) {
                return Ok(None);
            }
        }
        Ok(Some(element))
    }
}
