//! C types, each with its layout for one target.

mod class;
mod layout;
mod leaves;

use std::{fmt, sync::Arc};

pub use class::{Base, Class, Subobject, TablePointer, VirtualSlot};
pub(crate) use class::{DESTRUCTOR, MemberFunction, Special, Specials, lay_out};
pub(crate) use layout::{Alignment, Definition, Member};
pub use leaves::{BitRange, Leaf, Scalar};

use crate::{Convention, Custom, MAX_DEPTH, MAX_SIZE, Problem, Target};

/// A type with its size and alignment. It is cheap to clone, and displays as its name.
#[derive(Clone, Debug)]
pub struct Type {
    name: Arc<str>,
    kind: Arc<Kind>,
    size: usize,
    align: usize,
    /// The alignment that was asked for by name, which MSVC's packing cannot lower.
    required_align: usize,
    depth: usize,
    /// The steps in a walk over a value, which unions can make far more than its size.
    weight: usize,
    holds_container: bool,
}

/// What a type is made of.
#[derive(Debug)]
pub enum Kind {
    /// `void`.
    Void,
    /// One number or address.
    Scalar(Scalar),
    /// An element type and a count.
    Array(Type, usize),
    /// `__m128` and its kin: a lane type and a count.
    Vector(Type, usize),
    /// A structure or union.
    Record(Record),
    /// A structure or union whose members were not known where it was named.
    Tag(String),
    /// A function.
    Function(Signature),
}

/// How the bits of an integer are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    /// Whether the top bit is a sign.
    pub signed: bool,
    /// Whether arrays of it are text: `char` and the wide characters.
    pub character: bool,
}

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatFormat {
    /// IEEE binary16.
    F16,
    /// IEEE binary32.
    F32,
    /// IEEE binary64.
    F64,
    /// The x87's 80 bits.
    F80,
    /// IEEE binary128.
    F128,
}

impl FloatFormat {
    /// The bits in a value, without padding.
    pub fn bits(self) -> usize {
        match self {
            Self::F16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::F80 => 80,
            Self::F128 => 128,
        }
    }
}

/// An `enum`.
#[derive(Debug)]
pub struct Enumeration {
    /// The qualified name, which is empty if there is none.
    pub name: String,
    /// Whether its underlying integer is signed.
    pub signed: bool,
    /// The constants, in the order declared.
    pub constants: Vec<(String, i128)>,
}

/// A pointer, a reference, or an array parameter.
#[derive(Clone, Debug)]
pub struct Pointer {
    /// Read it through [`Declarations::pointee`](crate::Declarations::pointee), which resolves tags.
    pub(crate) pointee: Type,
    /// How many elements the declaration promises.
    pub extent: Extent,
    /// Whether it is a C++ reference.
    pub is_reference: bool,
}

/// How many elements a pointer is declared to point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// `T *p`.
    Unstated,
    /// `T p[]`.
    Open,
    /// `T p[N]`.
    Fixed(usize),
}

/// A structure or union.
#[derive(Debug)]
pub struct Record {
    /// Whether the fields overlap.
    pub is_union: bool,
    /// The fields in the order declared, without unnamed bit-fields. Each base that holds data is one: direct
    /// bases come first, and virtual ones last.
    pub fields: Vec<Field>,
    /// What C++ adds.
    pub class: Box<Class>,
}

/// A member of a [`Record`].
#[derive(Clone, Debug)]
pub struct Field {
    /// `None` for an anonymous structure or union.
    pub name: Option<String>,
    /// The declared type.
    pub ty: Type,
    /// The offset of its first byte.
    pub offset: usize,
    /// For a bit-field, its bits, counted from that byte.
    pub bits: Option<BitRange>,
}

impl Field {
    /// Its name, or those of its members if it is anonymous.
    pub(crate) fn names(&self) -> Vec<&str> {
        match (&self.name, self.ty.kind()) {
            (Some(name), _) => vec![name],
            (None, Kind::Record(record)) => record.fields.iter().flat_map(Field::names).collect(),
            (None, _) => Vec::new(),
        }
    }
}

/// A function's type.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The result, which may be `void`.
    pub result: Type,
    /// The fixed parameters.
    pub parameters: Vec<Parameter>,
    /// Whether `...` follows them.
    pub variadic: bool,
    /// The convention as written. [`Plan::convention`](crate::Plan::convention) is the one in force.
    pub convention: Option<Convention>,
    /// The modifiers and locations that were written.
    pub custom: Custom,
    /// Whether the first parameter is a C++ method's `this`.
    pub is_method: bool,
    /// Whether `const` follows the parameters.
    pub is_const: bool,
    /// How many of the parameters that were written have no default.
    pub required: usize,
}

/// One parameter of a function.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name; `arg1` for an unnamed first parameter, and so on.
    pub name: String,
    /// Its type, with arrays and functions turned into pointers.
    pub ty: Type,
}

impl Parameter {
    pub(crate) fn default_name(index: usize) -> String {
        format!("arg{}", index + 1)
    }
}

impl Type {
    /// What it is made of.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// `sizeof`, or 0 where there is no layout.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Its alignment inside a structure.
    pub fn align(&self) -> usize {
        self.align
    }

    /// Whether it has a layout: it is not `void`, a function or an undefined structure.
    pub fn is_complete(&self) -> bool {
        !matches!(self.kind(), Kind::Void | Kind::Tag(_) | Kind::Function(_))
    }

    /// The scalar that it is, if it is one.
    pub fn as_scalar(&self) -> Option<&Scalar> {
        if let Kind::Scalar(scalar) = self.kind() { Some(scalar) } else { None }
    }

    /// The pointer that it is, if it is one.
    pub fn as_pointer(&self) -> Option<&Pointer> {
        if let Some(Scalar::Pointer(pointer)) = self.as_scalar() { Some(pointer) } else { None }
    }

    /// Whether it is a string or a vector, or has one among its parts.
    pub fn holds_container(&self) -> bool {
        self.holds_container
    }

    /// Text that two types share if they are the same apart from typedefs and qualifiers. Integers of one
    /// size and sign count as the same.
    pub fn identity(&self) -> String {
        match self.kind() {
            _ if let Some(container) = self.as_container() => {
                format!(
                    "{}<{}>",
                    if container.is_string { "string" } else { "vector" },
                    container.element.identity()
                )
            }
            Kind::Record(record) if !record.class.name.is_empty() => record.class.name.clone(),
            Kind::Tag(tag) => tag.clone(),
            Kind::Scalar(Scalar::Enum(Enumeration { name, .. })) if !name.is_empty() => name.clone(),
            Kind::Scalar(Scalar::Pointer(pointer)) => {
                let sign = if self.name.ends_with("&&") {
                    "&&"
                } else if pointer.is_reference {
                    "&"
                } else {
                    "*"
                };
                pointer.pointee.identity() + sign
            }
            Kind::Scalar(scalar @ (Scalar::Integer(_) | Scalar::Float(_) | Scalar::Bool)) => {
                format!("{scalar:?}{}", self.size)
            }
            Kind::Array(element, count) | Kind::Vector(element, count) => {
                format!("{}[{count}]", element.identity())
            }
            Kind::Void => "void".into(),
            Kind::Function(_) => "function".into(),
            Kind::Record(_) | Kind::Scalar(Scalar::Enum(_)) => self.to_string(),
        }
    }

    /// A structure of `size` bytes that is aligned as this type is.
    pub(crate) fn opaque(&self, size: usize, target: Target) -> Type {
        let byte =
            Type::scalar("char", Scalar::Integer(Integer { signed: false, character: false }), 1, target);
        let ty = Type { size, ..Type::incomplete("bytes", Kind::Array(byte, size)) };
        let fields = vec![Field { name: None, ty, offset: 0, bits: None }];
        let kind = Kind::Record(Record { is_union: false, fields, class: Box::default() }).into();
        Type { kind, size, depth: 1, holds_container: false, ..self.clone() }
    }

    /// An array of `count` of it.
    pub fn array(&self, count: usize) -> Result<Type, Problem> {
        self.require_complete()?;
        let (element, inner) = self.name.split_at(self.name.find('[').unwrap_or(self.name.len()));
        Type {
            name: format!("{element}[{count}]{inner}").into(),
            kind: Arc::new(Kind::Array(self.clone(), count)),
            size: self.size.saturating_mul(count),
            depth: self.depth + 1,
            weight: self.weight.saturating_mul(count).saturating_add(1),
            ..*self
        }
        .within_limits()
    }

    /// Whether it has the format of a `float` or a `double`.
    pub(crate) fn is_single_or_double(&self) -> bool {
        matches!(self.as_scalar(), Some(Scalar::Float(FloatFormat::F32 | FloatFormat::F64)))
    }

    pub(crate) fn required_align(&self) -> usize {
        self.required_align
    }

    /// Whether it is signed, if it is an integer, an enumeration or `bool`.
    pub(crate) fn signedness(&self) -> Option<bool> {
        self.as_scalar()?.signedness()
    }

    pub(crate) fn require_complete(&self) -> Result<(), Problem> {
        if self.is_complete() { Ok(()) } else { Err(Problem::Incomplete(self.to_string())) }
    }

    pub(crate) fn named(&self, name: &str) -> Type {
        Type { name: name.into(), ..self.clone() }
    }

    pub(crate) fn incomplete(name: &str, kind: Kind) -> Type {
        Type {
            name: name.into(),
            kind: Arc::new(kind),
            size: 0,
            align: 1,
            required_align: 1,
            depth: 0,
            weight: 1,
            holds_container: false,
        }
    }

    pub(crate) fn scalar(name: &str, scalar: Scalar, size: usize, target: Target) -> Type {
        Type { size, align: target.scalar_align(size), ..Type::incomplete(name, Kind::Scalar(scalar)) }
    }

    pub(crate) fn vector(name: &str, lane: Type, size: usize) -> Type {
        let count = size / lane.size;
        let base = Type::incomplete(name, Kind::Vector(lane, count));
        Type { size, align: size, required_align: size, weight: count, ..base }
    }

    pub(crate) fn pointer(&self, extent: Extent, target: Target) -> Result<Type, Problem> {
        self.indirect("*", extent, target)
    }

    /// A pointer or a reference, as `sign` says.
    pub(crate) fn indirect(&self, sign: &str, extent: Extent, target: Target) -> Result<Type, Problem> {
        let name = if self.name.ends_with('*') { format!("{self}{sign}") } else { format!("{self} {sign}") };
        let pointer = Scalar::Pointer(Pointer { pointee: self.clone(), extent, is_reference: sign != "*" });
        Type { depth: self.depth + 1, ..Type::scalar(&name, pointer, target.pointer_size(), target) }
            .within_limits()
    }

    pub(crate) fn function(signature: Signature) -> Result<Type, Problem> {
        let depth = signature.parameters.iter().map(|p| p.ty.depth).fold(signature.result.depth, usize::max);
        Type { depth: depth + 1, ..Type::incomplete("function", Kind::Function(signature)) }.within_limits()
    }

    fn within_limits(self) -> Result<Type, Problem> {
        let limits = [
            (self.size, MAX_SIZE, "bytes in one type"),
            (self.weight, 2 * MAX_SIZE, "members in one type"),
            (self.depth, MAX_DEPTH, "levels of nesting"),
        ];
        match limits.into_iter().find(|&(value, limit, _)| value > limit) {
            Some((_, limit, what)) => Err(Problem::Limit { what, limit }),
            None => Ok(self),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
