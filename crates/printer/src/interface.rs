//! The prototype in Rust's terms.

use std::rc::Rc;

use abi::{Extent, FloatFormat, Kind, Prototype, Scalar};
use ir::Type;

use crate::rust::names::{self, Names};
use crate::{Job, Refusal};

/// How many pointers are followed from a parameter.
const DEPTH_LIMIT: usize = 4;
/// The most objects that the parameters lead to.
const REGION_LIMIT: usize = 256;

/// A scalar type of Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    pub ty: Type,
    pub signed: bool,
}

impl Number {
    pub fn unsigned(ty: Type) -> Number {
        Number { ty, signed: false }
    }

    pub fn name(self) -> String {
        match self.ty {
            Type::Bool => "bool".into(),
            Type::F80 => "St".into(),
            Type::F32 | Type::F64 => format!("f{}", self.ty.bits()),
            _ => format!("{}{}", if self.signed { 'i' } else { 'u' }, self.ty.bits()),
        }
    }
}

/// A scalar that Rust can name, such as `body.position.x`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub text: String,
    pub number: Number,
    /// The object that holds it, unless that is the globals.
    pub region: Option<usize>,
}

/// A type, with its size in the guest and its name in Rust.
#[derive(Debug)]
pub struct Shape {
    pub size: usize,
    pub name: String,
    pub form: Form,
}

#[derive(Debug)]
pub enum Form {
    /// The guest's type, and the host's, which is wider for a `long` of Windows.
    Number(Type, Number),
    /// What it points to, if that is followed.
    Pointer(Option<Rc<Shape>>, Reach),
    Array(Rc<Shape>, usize),
    Struct(Vec<Field>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    One,
    Text,
    Bytes,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    /// Its name in C, if it has one.
    pub label: Option<String>,
    pub offset: usize,
    pub shape: Rc<Shape>,
    /// Bytes before it that alignment does not explain, such as a vtable pointer.
    pub gap: usize,
}

/// A scalar within a shape.
pub struct Member<'a> {
    pub path: String,
    pub offset: usize,
    pub shape: &'a Rc<Shape>,
}

impl Shape {
    pub fn number(number: Number) -> Rc<Shape> {
        Rc::new(Shape { size: number.ty.bytes(), name: number.name(), form: Form::Number(number.ty, number) })
    }

    /// Its type in Rust, if it is a number.
    pub fn number_type(&self) -> Number {
        if let Form::Number(_, number) = self.form { number } else { Number::unsigned(Type::I64) }
    }

    /// What an array holds, or an array of arrays.
    pub fn innermost(&self) -> Option<&Rc<Shape>> {
        let Form::Array(element, _) = &self.form else { return None };
        element.innermost().or(Some(element))
    }

    /// The lengths of an array, and of the arrays in it.
    pub fn dimensions(&self) -> Vec<usize> {
        let Form::Array(element, count) = &self.form else { return Vec::new() };
        [vec![*count], element.dimensions()].concat()
    }

    /// The parts that hold the byte at `offset`, from the whole down to a scalar or to padding.
    pub fn around(self: &Rc<Self>, offset: usize) -> impl Iterator<Item = Member<'_>> {
        let whole = (offset < self.size).then(|| Member { path: String::new(), offset: 0, shape: self });
        std::iter::successors(whole, move |outer| {
            let within = offset - outer.offset;
            let (step, start, shape) = match &outer.shape.form {
                Form::Array(element, _) => {
                    let index = within / element.size;
                    (format!("[{index}]"), index * element.size, element)
                }
                Form::Struct(fields) => {
                    let field =
                        fields.iter().find(|it| (it.offset..it.offset + it.shape.size).contains(&within))?;
                    (format!(".{}", field.name), field.offset, &field.shape)
                }
                _ => return None,
            };
            Some(Member { path: outer.path.clone() + &step, offset: outer.offset + start, shape })
        })
    }

    /// The scalar that holds the byte at `offset`.
    pub fn scalar_at(self: &Rc<Self>, offset: usize) -> Option<Member<'_>> {
        self.around(offset).last().filter(|it| matches!(it.shape.form, Form::Number(..) | Form::Pointer(..)))
    }

    pub fn scalars(self: &Rc<Self>) -> impl Iterator<Item = Member<'_>> {
        (0..self.size).filter_map(|offset| self.scalar_at(offset).filter(|it| it.offset == offset))
    }

    /// An expression of this type, from one for each scalar.
    pub fn literal(&self, scalars: &mut dyn Iterator<Item = String>) -> String {
        match &self.form {
            Form::Number(..) | Form::Pointer(..) => scalars.next().unwrap_or_default(),
            Form::Array(element, count) => {
                format!("[{}]", (0..*count).map(|_| element.literal(scalars)).collect::<Vec<_>>().join(", "))
            }
            Form::Struct(fields) => {
                let field = |it: &Field| {
                    let gap =
                        if it.gap > 0 { format!("before_{}: [0; {}], ", it.name, it.gap) } else { "".into() };
                    match it.shape.literal(scalars) {
                        value if value == it.name => gap + &value,
                        value => format!("{gap}{}: {value}", it.name),
                    }
                };
                format!("{} {{ {} }}", self.name, fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// An object that the function is given: a parameter, or what a pointer leads to.
pub struct Region {
    /// Its name in the safe function.
    pub name: String,
    /// Its name in the prototype and in options, such as `bag.items`.
    pub label: String,
    pub shape: Rc<Shape>,
    pub reach: Reach,
    /// The pointer that leads here: its region, its offset in that, and its path.
    pub pointer: Option<(usize, usize, String)>,
}

impl Region {
    /// What options call the scalar at an offset.
    pub fn label_at(&self, offset: usize) -> String {
        self.shape.around(offset).fold(self.label.clone(), |label, outer| {
            let within = offset - outer.offset;
            match &outer.shape.form {
                Form::Array(element, _) => format!("{label}[{}]", within / element.size),
                Form::Struct(fields) => {
                    let field =
                        fields.iter().rfind(|it| it.offset <= within).and_then(|it| it.label.as_ref());
                    field.map_or(label.clone(), |it| format!("{label}.{it}"))
                }
                _ => label,
            }
        })
    }
}

pub struct Interface {
    /// The parameters' own values come first, in their order.
    pub regions: Vec<Region>,
    pub parameters: usize,
    pub result: Option<Rc<Shape>>,
    /// Each structure, with its alignment if that is not its members'.
    pub structs: Vec<(Rc<Shape>, Option<usize>)>,
    pub names: Names,
}

impl Interface {
    pub fn new(job: &Job) -> Result<Interface, Refusal> {
        let (guest, host) = (&job.prototype, &job.ported);
        if guest.signature.variadic {
            return Err(Refusal::of_types("it takes a variable number of arguments"));
        }
        let mut shapes =
            Shapes { guest, host, structs: Vec::new(), open: Vec::new(), names: Names::default() };
        let (mut regions, mut names) = (Vec::new(), Names::default());
        for (own, ported) in guest.signature.parameters.iter().zip(&host.signature.parameters) {
            let (name, shape) = (names.fresh(&names::snake(&own.name)), shapes.of(&own.ty, &ported.ty)?);
            regions.push(Region { name, label: own.name.clone(), shape, reach: Reach::One, pointer: None });
        }
        let (parameters, mut next) = (regions.len(), 0);
        while next < regions.len().min(REGION_LIMIT) {
            let (owner, shape) = (regions[next].name.clone(), regions[next].shape.clone());
            for member in shape.scalars().take(REGION_LIMIT) {
                if let Form::Pointer(Some(shape), reach) = &member.shape.form {
                    let name = match member.path.is_empty() && next < parameters {
                        true => owner.clone(),
                        false => names.fresh(&names::snake(&format!("{owner}_{}", member.path))),
                    };
                    let label = regions[next].label_at(member.offset);
                    let pointer = Some((next, member.offset, member.path));
                    regions.push(Region { name, label, shape: shape.clone(), reach: *reach, pointer });
                }
            }
            next += 1;
        }
        let (own, ported) = (&guest.signature.result, &host.signature.result);
        let result = match guest.plan_for(&[]).result {
            // The caller gets it unrounded.
            abi::Return::X87(_) if job.is_routine => Some(Shape::number(Number::unsigned(Type::F80))),
            _ => own.is_complete().then(|| shapes.of(own, ported)).transpose()?,
        };
        let structs = shapes.structs.into_iter().map(|(_, shape, align)| (shape, align)).collect();
        Ok(Interface { regions, parameters, result, structs, names })
    }

    /// The region that the pointer at an offset in another one leads to.
    pub fn pointee(&self, region: usize, offset: usize) -> Option<usize> {
        self.regions
            .iter()
            .position(|it| it.pointer.as_ref().is_some_and(|it| (it.0, it.1) == (region, offset)))
    }

    /// The region that a pointer leads to, by what options call it.
    pub fn labelled(&self, label: &str) -> Option<usize> {
        self.regions.iter().position(|it| it.pointer.is_some() && it.label == label.trim())
    }

    /// Whether a parameter points straight to a region, which holds no pointers.
    pub fn is_plain_pointee(&self, region: usize) -> bool {
        self.regions.get(region).is_some_and(|own| {
            own.pointer.as_ref().is_some_and(|it| it.0 < self.parameters && it.2.is_empty())
                && own.shape.scalars().all(|it| matches!(it.shape.form, Form::Number(..)))
        })
    }

    /// The place of a scalar in a region.
    pub fn place(&self, region: usize, member: &Member, number: Number) -> Rc<Place> {
        let Region { name, pointer, .. } = &self.regions[region];
        let star = if pointer.is_some() && member.path.is_empty() { "*" } else { "" };
        Rc::new(Place { text: format!("{star}{name}{}", member.path), number, region: Some(region) })
    }
}

/// The type in which a stub takes or gives a value.
pub fn number_of(ty: &abi::Type) -> Option<Number> {
    match ty.as_scalar()? {
        Scalar::Float(FloatFormat::F32) => Some(Number::unsigned(Type::F32)),
        Scalar::Float(FloatFormat::F64) => Some(Number::unsigned(Type::F64)),
        scalar => Some(Number { ty: Type::integer(ty.size())?, signed: scalar.signedness()? }),
    }
}

struct Shapes<'a> {
    guest: &'a Prototype,
    host: &'a Prototype,
    structs: Vec<(String, Rc<Shape>, Option<usize>)>,
    /// The structures that are being built.
    open: Vec<String>,
    names: Names,
}

impl Shapes<'_> {
    fn of(&mut self, own: &abi::Type, ported: &abi::Type) -> Result<Rc<Shape>, Refusal> {
        let unsupported =
            || Refusal::of_types(format!("a port has no type for `{}`", own.to_string().escape_debug()));
        let (name, form) = match (own.kind(), ported.kind()) {
            _ if own.holds_container() => return Err(unsupported()),
            (Kind::Scalar(Scalar::Bool), _) => {
                ("bool".into(), Form::Number(Type::I8, Number::unsigned(Type::Bool)))
            }
            (Kind::Scalar(Scalar::Pointer(pointer)), Kind::Scalar(Scalar::Pointer(theirs))) => {
                self.pointer(pointer, theirs)
            }
            (Kind::Scalar(_), _) => {
                let (own, ported) = number_of(own).zip(number_of(ported)).ok_or_else(unsupported)?;
                let number = Number { signed: own.signed, ..ported };
                (number.name(), Form::Number(own.ty, number))
            }
            (Kind::Array(element, count), Kind::Array(theirs, _)) => {
                let element = self.of(element, theirs)?;
                (format!("[{}; {count}]", element.name), Form::Array(element, *count))
            }
            (Kind::Record(record), Kind::Record(theirs)) => {
                let identity = own.identity();
                if let Some(known) = self.structs.iter().find(|it| it.0 == identity) {
                    return Ok(known.1.clone());
                }
                self.open.push(identity.clone());
                let fields = self.fields(record, theirs, ported);
                self.open.pop();
                let (fields, align) = fields?.ok_or_else(unsupported)?;
                let name = self.names.fresh(&names::camel(&identity));
                let shape = Rc::new(Shape { size: own.size(), name, form: Form::Struct(fields) });
                self.structs.push((identity, shape.clone(), Some(ported.align()).filter(|&it| it > align)));
                return Ok(shape);
            }
            _ => return Err(unsupported()),
        };
        Ok(Rc::new(Shape { size: own.size(), name, form }))
    }

    fn pointer(&mut self, own: &abi::Pointer, ported: &abi::Pointer) -> (String, Form) {
        let (element, theirs) =
            (self.guest.declarations.pointee(own), self.host.declarations.pointee(ported));
        let is_text = matches!(element.as_scalar(), Some(Scalar::Integer(it)) if it.character);
        let (target, reach) = match own.extent {
            _ if matches!(element.kind(), Kind::Void) => {
                (Some(Shape::number(Number::unsigned(Type::I8))), Reach::Bytes)
            }
            _ if self.open.len() >= DEPTH_LIMIT || self.open.contains(&element.identity()) => {
                (None, Reach::One)
            }
            Extent::Fixed(count) => {
                let arrays = element.array(count).ok().zip(theirs.array(count).ok());
                (arrays.and_then(|(own, ported)| self.of(&own, &ported).ok()), Reach::One)
            }
            _ => (self.of(&element, &theirs).ok(), if is_text { Reach::Text } else { Reach::One }),
        };
        let target = target.filter(|it| it.size > 0);
        (
            format!("*mut {}", target.as_ref().map_or("core::ffi::c_void", |it| &it.name)),
            Form::Pointer(target, reach),
        )
    }

    /// The fields and their alignment, unless `repr(C)` cannot lay them out. A union stands for a member that fills it.
    fn fields(
        &mut self,
        own: &abi::Record,
        ported: &abi::Record,
        whole: &abi::Type,
    ) -> Result<Option<(Vec<Field>, usize)>, Refusal> {
        let size = whole.size();
        let mut pairs: Vec<_> =
            own.fields.iter().zip(&ported.fields).filter(|it| it.0.ty.size() > 0).collect();
        if own.is_union {
            // With any integer in it, it is passed as integers are.
            pairs.retain(|it| it.1.ty.size() == size);
            pairs = Vec::from_iter(pairs.into_iter().min_by_key(|it| has_float(&it.1.ty)));
        }
        pairs.sort_by_key(|it| it.1.offset);
        let (mut fields, mut names, mut end, mut align) = (Vec::new(), Names::default(), 0usize, 1);
        for run in pairs.chunk_by(|a, b| a.0.bits.is_some() && b.0.bits.is_some()) {
            let (field, theirs) = run[0];
            let (shape, own_size, own_align) = match field.bits {
                Some(_) if let Some(shape) = bit_fields(run) => {
                    let (size, align) = (shape.size, shape.innermost().unwrap_or(&shape).size);
                    (shape, size, align)
                }
                Some(_) => return Ok(None),
                None => (self.of(&field.ty, &theirs.ty)?, theirs.ty.size(), theirs.ty.align()),
            };
            if theirs.offset < end || !theirs.offset.is_multiple_of(own_align) {
                return Ok(None);
            }
            let name: Vec<_> = run.iter().take(3).map(|it| it.0.name.as_deref().unwrap_or("base")).collect();
            fields.push(Field {
                name: names.fresh_field(&names::snake(&name.join("_"))),
                label: field.name.as_deref().map(String::from),
                offset: field.offset,
                shape,
                gap: if end.next_multiple_of(own_align) == theirs.offset { 0 } else { theirs.offset - end },
            });
            (end, align) = (theirs.offset + own_size, align.max(own_align));
        }
        Ok((end.next_multiple_of(align.max(whole.align())) == size && !fields.is_empty())
            .then_some((fields, align)))
    }
}

fn has_float(ty: &abi::Type) -> bool {
    match ty.kind() {
        Kind::Scalar(scalar) => matches!(scalar, Scalar::Float(_)),
        Kind::Array(element, _) => has_float(element),
        Kind::Record(record) => record.fields.iter().any(|it| has_float(&it.ty)),
        _ => false,
    }
}

/// The bytes of some bit-fields as one field, if the guest and the host lay them out alike.
fn bit_fields(run: &[(&abi::Field, &abi::Field)]) -> Option<Rc<Shape>> {
    let bits = |it: &abi::Field, first: &abi::Field| {
        let (range, offset) = (it.bits.as_ref()?, it.offset.checked_sub(first.offset)?);
        Some(8 * offset + range.start..8 * offset + range.start + range.width)
    };
    let mut size = 0;
    for (own, ported) in run {
        size = size.max(
            bits(own, run[0].0).filter(|it| Some(it) == bits(ported, run[0].1).as_ref())?.end.div_ceil(8),
        );
    }
    Some(match Type::integer(size).filter(|_| run[0].1.offset.is_multiple_of(size)) {
        Some(ty) => Shape::number(Number::unsigned(ty)),
        None => {
            let byte = Shape::number(Number::unsigned(Type::I8));
            Rc::new(Shape { size, name: format!("[u8; {size}]"), form: Form::Array(byte, size) })
        }
    })
}
