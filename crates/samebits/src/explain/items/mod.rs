//! What a port must copy, and a decompiler hides.

mod constants;
mod floats;
mod integers;
mod landmarks;
mod lanes;
mod runtime;

use analysis::{Place, Role, Source, anchor};
use ir::{FloatKind, Op, Type, UnaryOp, Value};

use super::{Parameter, Subject, names};
use crate::ModeChange;

/// One thing that a port must do as the original does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// The instruction's address.
    pub address: u64,
    /// A name for scripts, such as `conversion` or `shift`.
    pub kind: &'static str,
    /// What the original does. Items of one sort have the same words.
    pub message: String,
    /// The Rust that does it. Operands have their parameter's or field's name, or are `v1a2b` for the
    /// value computed at the address that ends in 1a2b, or else are `a`, `b` and `c`.
    pub rust: String,
}

/// An item's kind, message and Rust.
type Note = (&'static str, String, String);

struct Finder<'a> {
    subject: &'a Subject<'a>,
    parameters: &'a [Parameter],
}

pub(super) fn find(subject: &Subject, parameters: &[Parameter], changes: &[ModeChange]) -> Vec<Item> {
    let (finder, function, mut items) = (Finder { subject, parameters }, subject.function, Vec::new());
    let mut add = |address, (kind, message, rust): Note| items.push(Item { address, kind, message, rust });
    let divisions = finder.divisions();
    for node in &function.nodes {
        for (value, inst) in node.block.code.iter().filter(|it| it.1.ty != Type::Void) {
            let term = node.terms[value.index()];
            // A value may only be fetched or moved here. Its item stands where it was computed.
            let is_computed =
                function.terms[term].address == inst.address || matches!(inst.op, Op::Float(..));
            if subject.uses.of(term).iter().all(|it| it.role < Role::Copied)
                && !matches!(inst.op, Op::Float(..) | Op::Const(_))
            {
                continue;
            }
            let note = match (inst.op, divisions.get(&term)) {
                (Op::Load(address), _) if function.terms.number(term).is_none() => {
                    finder.table(node.terms[address.index()], term)
                }
                (Op::Const(_) | Op::Load(_), _) => finder.constant(term),
                (Op::Insert(..), _) if function.terms.number(term).is_some() => finder.constant(term),
                _ if !is_computed => None,
                (_, Some(division)) => division.clone(),
                _ => finder
                    .float(term)
                    .or_else(|| finder.integer(term))
                    .or_else(|| finder.lanes(term))
                    .or_else(|| landmarks::xorshift(&function.terms, term)),
            };
            note.into_iter().for_each(|note| add(inst.address, note));
        }
        node.call()
            .and_then(|call| finder.runtime_call(call.callee).zip(Some(call.address)))
            .into_iter()
            .for_each(|(note, at)| add(at, note));
    }
    for change in changes {
        let rust = change.rust();
        add(change.address, ("mode", format!("it changes the float mode: {}", change.effect), rust));
    }
    items.sort_by_key(|it| it.address.wrapping_sub(function.start().address));
    let mut seen = rustc_hash::FxHashSet::default();
    items.retain(|it| seen.insert((it.address, it.kind, it.rust.clone())));
    items
}

impl Finder<'_> {
    fn terms(&self) -> &analysis::Terms {
        &self.subject.function.terms
    }

    /// A term without the moves and the exact widenings around it.
    fn core(&self, mut term: Value) -> Value {
        loop {
            term = match self.terms()[term].op {
                Op::Unary(UnaryOp::Bitcast, inner) | Op::Extract(inner, 0) | Op::Insert(_, 0, inner) => inner,
                Op::Insert(whole, 1, _) if self.subject.word() == 4 && self.terms()[term].ty == Type::F64 => {
                    whole
                }
                Op::Float(float, [inner, ..])
                    if float.to == Type::F80
                        && matches!(float.kind, FloatKind::Widen | FloatKind::Convert) =>
                {
                    inner
                }
                _ => return term,
            };
        }
    }

    /// An operand by its name or its value, or else as `letter`.
    fn operand(&self, term: Value, letter: &str) -> String {
        let (terms, mut shown) = (self.terms(), term);
        while let Op::Float(float, [inner, ..]) = terms[shown].op
            && float.to == Type::F80
            && matches!(float.kind, FloatKind::Widen | FloatKind::Convert)
        {
            shown = inner;
        }
        let (ty, core) = (terms[shown].ty, self.core(term));
        match (terms.code().constant(shown), terms.source(core).and_then(Place::of), terms[core].op) {
            (Some(bits), ..) if ty.is_float() => floats::literal(ty, bits),
            (Some(bits), ..) if ty.is_integer() && ty.signed(bits).unsigned_abs() < 1 << 16 => {
                ty.signed(bits).to_string()
            }
            (Some(bits), ..) if ty.is_integer() => format!("{bits:#x}"),
            (_, Some(place), _) if let Some(name) = name_of(self.parameters, place) => name.into(),
            (.., Op::Load(address)) if let Some(path) = field(self.subject, self.parameters, address) => path,
            (.., Op::Load(address)) => terms
                .number(address)
                .and_then(|it| names::variable(self.subject.file, it))
                .unwrap_or(letter.into()),
            (.., Op::Float(..) | Op::Binary(..)) => computed(terms[core].address),
            _ if let Some(Source::Result(address, _)) = terms.source(core) => computed(address),
            _ => letter.into(),
        }
    }
}

/// The name of what the instruction at `address` computes.
fn computed(address: u64) -> String {
    format!("v{:04x}", address & 0xFFFF)
}

pub(super) fn name_of(parameters: &[Parameter], place: Place) -> Option<&str> {
    parameters.iter().find(|it| it.input == Some(place)).map(|it| &*it.name)
}

/// The field that an address leads to: `this.field_8.field_0`.
pub(super) fn field(subject: &Subject, parameters: &[Parameter], address: Value) -> Option<String> {
    let (place, path, stride) = anchor(&subject.function.terms, address)?;
    let parameter = parameters.iter().find(|it| it.input == Some(place) && it.kind == "pointer")?;
    let (mut text, is_structure) = (parameter.name.clone(), parameter.ty.starts_with(char::is_uppercase));
    for (n, &offset) in path.iter().enumerate() {
        let (is_indexed, mut offset) = (stride.is_some() && n + 1 == path.len(), offset);
        let element = parameter.stride.filter(|_| n == 0);
        if let Some(size) = element {
            let index = offset.div_euclid(size);
            text += &match (is_indexed, index) {
                (true, 0) => "[i]".into(),
                (true, _) => format!("[i{index:+}]"),
                _ => format!("[{index}]"),
            };
            offset = offset.rem_euclid(size);
        }
        if is_structure {
            text += &format!(".field_{:x}", u64::try_from(offset).ok()?);
        }
        if is_indexed && element.is_none() {
            text += "[i]";
        }
    }
    Some(if text == parameter.name { format!("*{text}") } else { text })
}
