//! A function and the types that it needs, as text that the prototype parser reads.

use std::collections::VecDeque;

use abi::{Declarations, Platform, Prototype, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::record::{Body, Member, Style, fits};
use super::{Field, Function, Id, Record, Result, Type, Types};
use crate::TypesError;

/// A record is declared with its members if it is this many pointers away at most, and among the first so many.
const MAX_HOPS: usize = 2;
const MAX_POINTEES: usize = 64;
/// The deepest nesting of types, and the most types that are looked at for one function.
const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 100_000;

/// A type as it is written around a name, and its size.
struct Written {
    before: String,
    after: String,
    size: u64,
}

impl Written {
    fn plain(name: impl Into<String>, size: u64) -> Written {
        Written { before: name.into(), after: String::new(), size }
    }

    fn around(&self, name: &str) -> String {
        let space = if self.before.ends_with('*') || name.is_empty() { "" } else { " " };
        format!("{}{space}{name}{}", self.before, self.after)
    }
}

/// Where a type stands.
#[derive(Clone, Copy, Default)]
struct Place {
    /// How many pointers lead to the record that is being declared.
    hops: usize,
    depth: usize,
    is_pointee: bool,
}

/// Makes names into identifiers, no two the same.
#[derive(Default)]
struct Identifiers(FxHashSet<String>);

impl Identifiers {
    fn make(&mut self, name: &str) -> String {
        let mut name = crate::identifier(name);
        while !self.0.insert(name.clone()) {
            name = format!("{name}_{}", self.0.len());
        }
        name
    }
}

struct Writer<'a> {
    types: &'a dyn Types,
    target: Target,
    text: String,
    /// What `text` declares.
    scope: Declarations,
    /// The tags and the constants in use.
    identifiers: Identifiers,
    /// The tag of each record and enumeration.
    tags: FxHashMap<String, String>,
    defined: FxHashMap<String, u64>,
    /// The declarations that decide how a record is passed, by its key.
    marks: FxHashMap<String, &'static str>,
    pointees: VecDeque<(Id, usize)>,
    steps: usize,
}

/// The prototype of `function` under the name `symbol`, or else its own.
pub(crate) fn declare(
    types: &dyn Types,
    function: &Function,
    symbol: Option<&str>,
    target: Target,
) -> Result<Prototype> {
    let mut writer = Writer {
        types,
        target,
        text: String::new(),
        scope: Declarations::new(target),
        identifiers: Identifiers::default(),
        tags: FxHashMap::default(),
        defined: FxHashMap::default(),
        marks: FxHashMap::default(),
        pointees: VecDeque::new(),
        steps: 0,
    };
    let head = writer.function(function, symbol.unwrap_or(&function.name))?;
    for _ in 0..MAX_POINTEES {
        let Some((id, hops)) = writer.pointees.pop_front() else { break };
        // One that cannot be declared stays a mere tag, which a pointer can do with.
        let _ = writer.written(id, Place { hops, ..Place::default() });
    }
    Prototype::parse(&(writer.text + &head), target).map_err(|error| TypesError(error.to_string()))
}

fn key(record: &Record) -> String {
    if record.name.is_empty() { format!("unnamed {:x}", record.identity) } else { record.name.clone() }
}

impl Writer<'_> {
    fn get(&mut self, id: Id, place: Place) -> Result<Type> {
        self.steps += 1;
        if place.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Err(TypesError(format!(
                "its types nest more than {MAX_DEPTH} deep, or have more than {MAX_STEPS} parts"
            )));
        }
        self.types.get(id, !place.is_pointee && place.hops <= 1)
    }

    fn function(&mut self, function: &Function, name: &str) -> Result<String> {
        for (_, id) in &function.parameters {
            self.mark(*id, false)?;
        }
        let is_msvc = self.target.platform == Platform::Msvc;
        let result_is_record = function.result.map_or(Ok(false), |id| {
            self.mark(id, is_msvc && !function.is_method && function.returns_in_memory)
        })?;
        let mut names = Identifiers::default();
        let mut parameters = Vec::new();
        for (index, (name, id)) in function.parameters.iter().enumerate() {
            let name = match index {
                0 if function.is_method => "this".into(),
                _ if name.is_empty() => String::new(),
                _ => names.make(name),
            };
            parameters.push(self.written(*id, Place::default())?.around(&name));
        }
        parameters.extend(function.is_variadic.then(|| "...".into()));
        let convention = match function.convention {
            _ if self.target.pointer_size() == 8 && is_msvc && function.convention != "__vectorcall" => {
                if function.is_method {
                    "__thiscall"
                } else {
                    ""
                }
            }
            other if is_msvc && function.is_method && result_is_record && other != "__thiscall" => {
                return Err(TypesError(format!("it is a {other} method that returns a structure")));
            }
            other => other,
        };
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let name = if is_plain { name.into() } else { format!("\"{}\"", name.replace(['"', '\\'], "_")) };
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let mut result =
            function.result.map_or(Ok(Written::plain("void", 0)), |id| self.written(id, Place::default()))?;
        // Around a function's name, the brackets of a pointer to code or to an array would take its convention.
        if !result.after.is_empty() {
            result = Written::plain("void *", result.size);
        }
        Ok(result.around(format!("{convention} {name}({parameters})").trim_start()))
    }

    /// Notes what makes a class that is passed by value differ from a C structure, and says whether it is a record.
    fn mark(&mut self, id: Id, is_in_memory: bool) -> Result<bool> {
        let Type::Record(record) = self.get(id, Place::default())? else { return Ok(false) };
        if record.size.is_some()
            && self.fields(&record, Place::default())?.is_empty()
            && !record.has_virtual_bases
        {
            return Err(TypesError(format!("it passes the empty class {}", record.name)));
        }
        let is_no_aggregate = record.has_private_fields || !record.bases.is_empty();
        if self.is_nontrivial(id, Place::default())? {
            self.marks.insert(key(&record), "(const @ &)");
        } else if is_in_memory || (self.target.platform == Platform::Msvc && is_no_aggregate) {
            self.marks.insert(key(&record), "()");
        }
        Ok(true)
    }

    fn is_nontrivial(&mut self, id: Id, place: Place) -> Result<bool> {
        let inner = Place { depth: place.depth + 1, ..place };
        match self.get(id, place)? {
            Type::Array(element, _) => self.is_nontrivial(element, inner),
            Type::Record(record) => {
                let mut parts =
                    record.bases.iter().map(|base| base.0).chain(record.fields.iter().map(|field| field.ty));
                let own = record.is_nontrivial || record.has_vtable || record.has_virtual_bases;
                parts.try_fold(own, |known, part| Ok(known || self.is_nontrivial(part, inner)?))
            }
            _ => Ok(false),
        }
    }

    fn builtin(&self, name: &str) -> Result<Written> {
        let ty =
            Declarations::new(self.target).parse_type(name).map_err(|error| TypesError(error.to_string()))?;
        Ok(Written::plain(name, ty.size() as u64))
    }

    fn tag(&mut self, key: String) -> String {
        self.tags.entry(key).or_insert_with_key(|key| self.identifiers.make(key)).clone()
    }

    /// The scope after `declaration`, if that parses.
    fn with(&self, declaration: &str) -> std::result::Result<Declarations, abi::Error> {
        Ok(self.scope.prototype(&format!("{declaration}void f(void)"))?.declarations)
    }

    /// Writes a type, after declaring what it holds by value.
    fn written(&mut self, id: Id, place: Place) -> Result<Written> {
        let inner = Place { depth: place.depth + 1, ..place };
        Ok(match self.get(id, place)? {
            Type::Builtin("void") => Written::plain("void", 0),
            Type::Builtin(name) => self.builtin(name)?,
            Type::Function => Written { before: "void".into(), after: "()".into(), size: 0 },
            Type::Other(name, _) => {
                return Err(TypesError(format!("it needs {name}, which prototypes lack")));
            }
            Type::Pointer(pointee) => {
                let pointee =
                    pointee.and_then(|id| self.written(id, Place { is_pointee: true, ..inner }).ok());
                let pointee = pointee.unwrap_or(Written::plain("void", 0));
                let (open, close) =
                    if pointee.after.starts_with(['[', '(']) { ("(*", ")") } else { ("*", "") };
                let before = Written::plain(pointee.before, 0).around(open);
                Written {
                    before,
                    after: format!("{close}{}", pointee.after),
                    size: self.target.pointer_size() as u64,
                }
            }
            Type::Array(element, lengths) => {
                let element = self.written(element, Place { is_pointee: false, ..inner })?;
                let size = lengths.iter().fold(element.size, |size, &length| size.saturating_mul(length));
                if size == 0 && place.is_pointee {
                    return Ok(element);
                }
                let after =
                    lengths.iter().map(|length| format!("[{length}]")).collect::<String>() + &element.after;
                Written { after, size, ..element }
            }
            Type::Enumeration { name, base, constants } => self.enumeration(id, name, base, constants)?,
            Type::Record(record) if let Some(library) = self.library_type(&record, inner) => library,
            Type::Record(record) if place.is_pointee => {
                let is_new = !self.tags.contains_key(&key(&record));
                self.pointees.extend((is_new && place.hops < MAX_HOPS).then_some((id, place.hops + 1)));
                Written::plain(self.record_name(&record), 0)
            }
            Type::Record(record) => self.record(&record, inner)?,
        })
    }

    /// A standard string or vector, if prototypes know it at that size.
    fn library_type(&mut self, record: &Record, place: Place) -> Option<Written> {
        let name = abi::in_std(&record.name)?;
        let place = Place { is_pointee: false, ..place };
        let text = match name.split_once(',').filter(|(_, rest)| rest.contains("::allocator<"))?.0 {
            "basic_string<char" => "std::string".into(),
            "basic_string<wchar_t" => "std::wstring".into(),
            start if start.starts_with("vector<") && start != "vector<bool" => {
                let element = self.first_pointee(record, place)?;
                format!("std::vector<{}>", self.written(element, place).ok()?.around(""))
            }
            _ => return None,
        };
        let size = self.scope.parse_type(&text).ok()?.size() as u64;
        record.size.is_none_or(|recorded| recorded == size).then(|| Written::plain(text, size))
    }

    fn first_pointee(&mut self, record: &Record, place: Place) -> Option<Id> {
        let first = self.fields(record, place).ok()?.first()?.ty;
        match self.get(first, place).ok()? {
            Type::Pointer(pointee) => pointee,
            Type::Record(inner) => self.first_pointee(&inner, Place { depth: place.depth + 1, ..place }),
            _ => None,
        }
    }

    fn enumeration(
        &mut self,
        id: Id,
        name: String,
        base: &str,
        constants: Vec<(String, i128)>,
    ) -> Result<Written> {
        let plain = self.builtin(base)?;
        let tag =
            format!("enum {}", self.tag(if name.is_empty() { format!("unnamed {id:x}") } else { name }));
        if !self.defined.contains_key(&tag) {
            let constants =
                constants.iter().map(|(name, value)| format!("{} = {value}", self.identifiers.make(name)));
            let declaration = format!("{tag} : {base} {{ {} }};\n", constants.collect::<Vec<_>>().join(", "));
            let Ok(scope) = self.with(&declaration) else { return Ok(plain) };
            self.keep(&tag, plain.size, &declaration, scope);
        }
        Ok(Written::plain(tag, plain.size))
    }

    fn keep(&mut self, name: &str, size: u64, declaration: &str, scope: Declarations) {
        self.text += declaration;
        self.scope = scope;
        self.defined.insert(name.into(), size);
    }

    fn record_name(&mut self, record: &Record) -> String {
        format!("{} {}", if record.is_union { "union" } else { "struct" }, self.tag(key(record)))
    }

    /// A record's fields, with those of its bases and of its nameless members among them. A vtable pointer
    /// is a field without a name.
    fn fields(&mut self, record: &Record, place: Place) -> Result<Vec<Field>> {
        let inner = Place { depth: place.depth + 1, is_pointee: false, ..place };
        let vtable = Field { name: String::new(), ty: 0, position: 0, width: None };
        let mut all: Vec<_> = record.has_vtable.then_some(vtable).into_iter().collect();
        let mut bases = record.bases.clone();
        bases.sort_by_key(|(_, offset)| *offset);
        let bases = bases.into_iter().map(|(ty, offset)| Field {
            name: String::new(),
            ty,
            position: offset.saturating_mul(8),
            width: None,
        });
        for field in bases.chain(record.fields.iter().cloned()) {
            match self.get(field.ty, inner)? {
                Type::Record(part) if part.size.is_none() => return Err(undefined(&part)),
                Type::Record(part) if field.name.is_empty() => {
                    let moved =
                        |own: Field| Field { position: own.position.saturating_add(field.position), ..own };
                    all.extend(self.fields(&part, inner)?.into_iter().map(moved));
                }
                // An empty class takes no initialiser, and no register.
                Type::Record(part) if part.size == Some(1) && self.fields(&part, inner)?.is_empty() => {}
                _ => all.extend((!field.name.is_empty()).then_some(field)),
            }
        }
        Ok(all)
    }

    fn members(&mut self, record: &Record, place: Place) -> Result<Vec<Member>> {
        let (mut members, mut names) = (Vec::new(), Identifiers::default());
        for field in self.fields(record, place)? {
            let (name, ty) = match &*field.name {
                "" => ("__vftable", Ok(Written::plain("void *", self.target.pointer_size() as u64))),
                name => (name, self.written(field.ty, place)),
            };
            let ty = match (ty, self.get(field.ty, place)) {
                (Ok(ty), _) => ty,
                // In memory its bytes can stand for it, but they would be passed in other registers.
                (_, Ok(Type::Other(_, size))) if place.hops > 0 => {
                    Written { after: format!("[{size}]"), ..Written::plain("unsigned char", size) }
                }
                (Err(error), _) => return Err(error),
            };
            if ty.size > 0 {
                let bits = field.width.map(|width| (ty.before.clone(), width));
                members.push(Member {
                    text: ty.around(&names.make(name)),
                    bits,
                    position: field.position,
                    size: ty.size,
                });
            }
        }
        if members.is_empty() {
            members.push(Member { text: "unsigned char empty".into(), bits: None, position: 0, size: 1 });
        }
        Ok(members)
    }

    fn record(&mut self, record: &Record, place: Place) -> Result<Written> {
        let (name, size) = (self.record_name(record), record.size.ok_or_else(|| undefined(record))?);
        match self.defined.get(&name) {
            Some(&known) if known == size => return Ok(Written::plain(name, size)),
            Some(_) => return Err(TypesError(format!("two different types are called {}", record.name))),
            None => {}
        }
        let members = self.members(record, place)?;
        if self.defined.contains_key(&name) {
            return Ok(Written::plain(name, size));
        }
        let (keyword, tag) = name.split_once(' ').unwrap_or_default();
        let mark = self
            .marks
            .get(&key(record))
            .map(|mark| format!(" {tag}{};", mark.replace('@', tag)))
            .unwrap_or_default();
        let mut refusal = None;
        for style in Style::all(record.alignment) {
            let (body, end) = (Body { style, target: self.target }, Some(size.saturating_mul(8)));
            let body = if record.is_union {
                body.union(&members, end, 0)
            } else {
                body.structure(&members, 0, end, 0)
            };
            let aligned = style.alignment.map(|it| format!(" alignas({it})")).unwrap_or_default();
            let mut declaration = format!("{keyword}{aligned} {tag} {{{body}{mark} }};\n");
            if let Some(pack) = style.pack {
                declaration = format!("#pragma pack(push, {pack})\n{declaration}#pragma pack(pop)\n");
            }
            match self.with(&declaration) {
                Ok(scope) if scope.parse_type(&name).is_ok_and(|ty| fits(&ty, size, &members)) => {
                    self.keep(&name, size, &declaration, scope);
                    return Ok(Written::plain(name, size));
                }
                Ok(_) => {}
                Err(error) => {
                    refusal = refusal.or(error.to_string().lines().next().map(|line| format!(" ({line})")))
                }
            }
        }
        Err(TypesError(format!(
            "no declaration gives {tag} its recorded layout{}",
            refusal.unwrap_or_default()
        )))
    }
}

fn undefined(record: &Record) -> TypesError {
    TypesError(format!("it only declares {}, without its members", record.name))
}

#[test]
fn a_numbered_identifier_is_new_too() {
    let mut identifiers = Identifiers::default();
    assert_eq!(["a_2", "a", "a"].map(|name| identifiers.make(name)), ["a_2", "a", "a_2_2"]);
}
