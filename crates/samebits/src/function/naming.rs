//! From what a user writes to a prototype and a symbol, by way of mangled names.

use abi::{Arch, Declarations, Hints, Kind, Prototype, Scalar, Type};
use image::demangle::{self, Demangled, Mangling};
use image::{Image, Resolved, Symbol, SymbolKind};

use crate::Error;

/// How the demanglers spell the strings that users know by shorter names.
const STRINGS: [(&str, &str); 2] = [("char", "std::string"), ("wchar_t", "std::wstring")];

/// A function with a mangled name.
#[derive(Clone)]
pub(crate) struct Overload<'a> {
    pub symbol: &'a Symbol,
    pub demangled: Demangled,
}

pub(crate) fn squeezed(text: &str) -> String {
    text.replace(' ', "")
}

impl<'a> Overload<'a> {
    pub fn of(symbol: &'a Symbol) -> Option<Self> {
        let demangled = demangle::symbol(&symbol.name).filter(|it| it.parameters.is_some())?;
        (symbol.kind != SymbolKind::Data && symbol.has_address()).then_some(Self { symbol, demangled })
    }

    /// All that have this name, or else this name within some namespace.
    pub fn named(image: &'a Image, name: &str) -> Vec<Self> {
        let (scope, last) = demangle::split(name);
        let word = if last.starts_with("operator") { demangle::split(scope).1 } else { last };
        let word = word.trim_start_matches('~').split('<').next().unwrap_or_default();
        let mut found: Vec<_> =
            image.symbols.iter().filter(|it| it.name.contains(word)).filter_map(Self::of).collect();
        let (name, suffix) = (squeezed(name), format!("::{}", squeezed(name)));
        let own = |it: &Self| squeezed(&shorten(&it.demangled.name));
        found.retain(|it| !it.demangled.is_thunk && !it.demangled.text.contains("[clone"));
        let is_exact = found.iter().any(|it| own(it) == name);
        found.retain(|it| if is_exact { own(it) == name } else { own(it).ends_with(&suffix) });
        // The Itanium ABI has several of each constructor and destructor. The first is for a complete object.
        let variant = |it: &Self| {
            ["C1", "D1", "C2", "D2"].iter().position(|code| {
                ["E", "I", "B"].iter().any(|next| it.symbol.name.contains(&format!("{code}{next}")))
            })
        };
        found.sort_by_cached_key(|it| (it.signature(), variant(it).unwrap_or(4), it.symbol.scope));
        found.dedup_by(|a, b| {
            a.signature() == b.signature() && (a.is_structor() || a.symbol.address == b.symbol.address)
        });
        found
    }

    /// Its name and parameters, which a user can give back to choose it.
    pub fn signature(&self) -> String {
        shorten(&self.demangled.signature())
    }

    fn is_structor(&self) -> bool {
        let (scope, last) = self.demangled.split();
        last.trim_start_matches('~').split('<').next() == demangle::split(scope).1.split('<').next()
    }

    /// What its name says of `this`, and its text as a declaration. The Itanium ABI gives no result.
    fn declaration(&self) -> (Hints, String) {
        let hints = Hints { is_demangled: true, ..Hints::default() };
        if self.demangled.mangling == Mangling::Itanium {
            return (hints, format!("{}{}", if self.is_structor() { "" } else { "void " }, self.signature()));
        }
        let text = &self.demangled.text;
        let member =
            ["public: ", "protected: ", "private: "].iter().find_map(|access| text.strip_prefix(access));
        let is_method = Some(member.is_some_and(|rest| !rest.starts_with("static ")));
        (Hints { is_method, ..hints }, member.unwrap_or(text).into())
    }

    pub fn resolved(&self) -> Resolved<'a> {
        Resolved { address: self.symbol.address, symbol: Some(self.symbol), decoration: None }
    }

    pub fn is_virtual(&self) -> bool {
        self.demangled.text.contains(": virtual ")
    }

    fn outline(&self, scope: &Declarations) -> Option<Prototype> {
        let (hints, text) = self.declaration();
        scope.outline(&text, hints).ok()
    }

    /// Its prototype, if its name and `scope` tell all of it.
    pub fn prototype(&self, scope: &Declarations) -> Result<Prototype, Error> {
        let (name, (hints, text)) = (self.signature(), self.declaration());
        if self.demangled.mangling == Mangling::Itanium && !self.is_structor() {
            let advice = format!("write the prototype with its result, such as 'int {name}'");
            return Err(Error::Untold { name, what: "what it returns".into(), advice });
        }
        scope.prototype_with(&text, hints).map_err(|error| match &*error.problem {
            abi::Problem::Incomplete(ty) => {
                let ty = ty.trim_start_matches("class ").trim_start_matches("struct ");
                let advice = format!(
                    "declare it first, as in 'struct {ty} {{ ... }}; {name}', or give a header with --types"
                );
                Error::Untold { name, what: format!("the size and members of `{ty}`"), advice }
            }
            _ => error.into(),
        })
    }

    /// `written`, with what this name adds to it: whether it takes `this`, and its convention.
    pub fn complete(
        &self,
        image: &Image,
        scope: &Declarations,
        written: Prototype,
    ) -> Result<Prototype, Error> {
        let Some(own) = self.outline(&written.declarations) else { return Ok(written) };
        let is_method = match self.demangled.mangling {
            Mangling::Msvc => own.method.is_some(),
            Mangling::Itanium => {
                let class = self.demangled.split().0;
                let has_structor =
                    || !Overload::named(image, &format!("{class}::{}", demangle::split(class).1)).is_empty();
                let is_unsure = own.method.is_none() && !class.is_empty() && !written.text.contains("static");
                written.method.is_some()
                    || written.signature.is_const
                    || (is_unsure && has_structor())
                    || (own.signature.is_const)
            }
        };
        let mut written = match is_method == written.method.is_some() && own.name == written.name {
            true => written,
            false => scope.prototype_with(
                &written.text,
                Hints { is_method: Some(is_method), ..written.hints().clone() },
            )?,
        };
        let is_custom = |it: &Prototype| {
            matches!(it.signature.convention, Some(abi::Convention::Usercall | abi::Convention::Userpurge))
        };
        if self.demangled.mangling == Mangling::Itanium || is_custom(&written) {
            return Ok(written);
        }
        let (named, result) = (own.signature.convention, &written.signature.result);
        let is_default = !is_method && written.signature.convention.is_none()
            || written.signature.convention == Some(abi::Convention::Thiscall);
        let differs = !is_default
            && written.target().arch == Arch::X86
            && written.signature.convention.is_some_and(|it| Some(it) != named);
        if differs
            || !(matches!(result.kind(), Kind::Void)
                || self.is_structor()
                || resembles(result, &own.signature.result))
        {
            return Err(Error::Decoration(format!(
                "its mangled name says `{}`",
                shorten(&self.demangled.text).escape_debug()
            )));
        }
        written.signature.convention = named;
        Ok(written)
    }
}

fn shorten(text: &str) -> String {
    let text = text.replace("std::__cxx11::", "std::").replace("std::__1::", "std::");
    let text = text.replace("std::__ndk1::", "std::");
    STRINGS.iter().fold(text, |text, (unit, short)| {
        text.replace(
            &format!("std::basic_string<{unit}, std::char_traits<{unit}>, std::allocator<{unit}>>"),
            short,
        )
    })
}

/// Whether values of the two types can travel alike. A type without a layout may be anything.
fn resembles(a: &Type, b: &Type) -> bool {
    let kind = |ty: &Type| match ty.as_scalar() {
        Some(Scalar::Float(_)) => (0, ty.size()),
        Some(_) => (1, ty.size()),
        None => (2 + usize::from(ty.as_container().is_some()), 0),
    };
    let is_open = |ty: &Type| matches!(ty.kind(), Kind::Tag(_) | Kind::Scalar(Scalar::Enum(_)));
    kind(a) == kind(b) || (is_open(b) && a.as_container().is_none() && kind(a).0 != 0)
}

/// The one of `overloads` that `written` declares. The closest match wins.
pub(crate) fn choose<'a>(written: &Prototype, overloads: Vec<Overload<'a>>) -> Result<Overload<'a>, Error> {
    let distance = |overload: &Overload| {
        let Some(own) = overload.outline(&written.declarations) else {
            return (overloads.len() == 1).then_some([true; 3]);
        };
        let (mut ours, theirs) = (written.source_parameters(), own.source_parameters());
        // A C prototype, or a decompiler's, spells out what C++ hides.
        if ours.len() == theirs.len() + 1 && ours[0].name == "__return_storage_ptr__" {
            ours = &ours[1..];
        }
        let all = |same: fn(&Type, &Type) -> bool| ours.iter().zip(theirs).all(|(a, b)| same(&a.ty, &b.ty));
        let fits = all(resembles)
            && (ours.len(), written.signature.variadic) == (theirs.len(), own.signature.variadic);
        let is_spelled_alike = squeezed(&written.text).contains(&squeezed(&overload.signature()));
        fits.then(|| {
            [
                !all(|a, b| a.identity() == b.identity()),
                own.signature.is_const != written.signature.is_const,
                !is_spelled_alike,
            ]
        })
    };
    let ranked: Vec<_> = overloads.iter().filter_map(|it| Some((distance(it)?, it))).collect();
    let best = ranked.iter().map(|(distance, _)| *distance).min();
    let closest: Vec<_> =
        ranked.iter().filter(|(distance, _)| Some(*distance) == best).map(|(_, it)| (*it).clone()).collect();
    match &closest[..] {
        [only] => Ok(only.clone()),
        [] => Err(listing(format!("no {:?} has these parameters", written.name), &overloads)),
        _ => Err(listing(format!("several of {:?} fit these parameters", written.name), &closest)),
    }
}

pub(crate) fn listing(why: String, overloads: &[Overload]) -> Error {
    let line = |it: &Overload| format!("{}   {}", it.signature(), it.symbol.name);
    Error::Overloads { why, choices: overloads.iter().map(line).collect() }
}

/// Takes apart a text that ends in a name and no prototype: the declarations, the name, and any parameters.
pub(crate) fn split(text: &str) -> Option<(&str, &str, &str)> {
    let text = text.trim().trim_end_matches(';');
    let (declarations, tail) = text.split_at(text.rfind([';', '}']).map_or(0, |at| at + 1));
    let (tail, mut depth) = (tail.trim(), 0usize);
    for (at, c) in tail.char_indices() {
        let is_operator = demangle::split(&tail[..at]).1.starts_with("operator");
        match c {
            _ if at > 4096 => return None,
            '(' if depth == 0 && !tail[..at].ends_with("operator") => {
                return Some((declarations, tail[..at].trim(), &tail[at..]));
            }
            _ if is_operator => {}
            '<' | '`' => depth += 1,
            '>' | '\'' => depth = depth.saturating_sub(1),
            _ if depth == 0 && !c.is_alphanumeric() && !"_:?@$~.".contains(c) => return None,
            _ => {}
        }
    }
    (!tail.is_empty()).then_some((declarations, tail, ""))
}
