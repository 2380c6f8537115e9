//! How many elements the exported function takes a pointer to have.

use std::fmt::Write;

use ir::{BinaryOp, Op, Value};

use super::Program;
use super::parameters::Parameters;
use crate::Refusal;
use crate::flow::Effect;
use crate::graph::Source;
use crate::interface::{Form, Number, Reach};

/// The most elements that are taken from the range of an index.
const RANGE_LIMIT: i64 = 4096;

/// An integer among the arguments.
struct Integer {
    /// What options call it, and the safe function.
    label: String,
    place: String,
    /// How the exported function reads it.
    text: String,
    region: usize,
    offset: usize,
    number: Number,
}

impl Program<'_> {
    /// The number of elements in a slice, as an expression of C's parameters.
    pub fn length(
        &self,
        region: usize,
        slice: usize,
        is_written: bool,
        all: &mut Parameters,
    ) -> Result<String, Refusal> {
        let (own, integers) = (&self.interface.regions[region], self.integers());
        let given = self.job.lengths.iter().rfind(|it| self.interface.labelled(&it.0) == Some(region));
        let is_text = own.reach == Reach::Text && !is_written;
        let length = match given {
            Some(given) => given.1.clone(),
            None if let Some(guess) = self.guess(region, slice, is_text, &integers) => {
                all.notes.push(format!(
                    "`{}` is taken to have {guess} elements; --length says otherwise",
                    own.label
                ));
                guess
            }
            None if is_text => {
                return Ok(format!("core::ffi::CStr::from_ptr({}.cast()).count_bytes() + 1", own.name));
            }
            None => {
                return Err(Refusal::of_types(format!(
                    "it indexes `{0}`, whose length is not known; give it, as in --length {0}=8",
                    own.label
                )));
            }
        };
        all.lengths.push((own.label.clone(), length.clone()));
        let factor = |text: &str| match integers.iter().find(|it| it.label == text.replace("->", ".")) {
            _ if let Ok(number) = text.parse::<u32>() => Ok(number.to_string()),
            Some(it) => Ok(format!("{}{} as usize", it.text, if it.number.signed { ".max(0)" } else { "" })),
            None => Err(Refusal::of_types(format!(
                "the length {text:?} is neither a number nor an integer among the arguments"
            ))),
        };
        let product =
            length.split('*').map(|it| factor(it.trim())).collect::<Result<Vec<_>, _>>()?.join(" * ");
        if !product.contains("(*") {
            return Ok(product);
        }
        let name = self.names.clone().fresh(&format!("{}_len", own.name));
        _ = writeln!(all.pointers, "let {name} = {product};");
        Ok(name)
    }

    fn integers(&self) -> Vec<Integer> {
        let mut integers = Vec::new();
        for (region, own) in self.interface.regions.iter().enumerate() {
            for member in own.shape.scalars() {
                let Form::Number(_, number) = member.shape.form else { continue };
                if number.ty.is_integer() && number.ty.bits() >= 8 {
                    let whole = own
                        .pointer
                        .as_ref()
                        .map_or(own.name.clone(), |_| format!("(*{})", self.pointer(region)));
                    integers.push(Integer {
                        label: own.label_at(member.offset),
                        place: self.interface.place(region, &member, number).text.clone(),
                        text: whole + &member.path,
                        region,
                        offset: member.offset,
                        number,
                    });
                }
            }
        }
        integers
    }

    /// All that some values are made of, on any path.
    fn origins(&self, roots: Vec<Value>) -> Vec<Value> {
        let (graph, incoming) = (&self.function.graph, self.function.incoming());
        let mut parts = graph.closure(roots);
        loop {
            let more = graph
                .closure(parts.iter().filter_map(|it| incoming.get(it)).flatten().chain(&parts).copied());
            if more.len() == parts.len() {
                return parts;
            }
            parts = more;
        }
    }

    fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.function.blocks.iter().flat_map(|it| &it.effects)
    }

    fn indices(&self, slice: usize) -> Vec<Value> {
        let graph = &self.function.graph;
        let mut indices =
            Vec::from_iter(self.values.iter().filter_map(|&it| match (graph.source(it)?, graph.op(it)) {
                (&Source::Element(array, _), Op::Load(index)) if array == slice => Some(index),
                _ => None,
            }));
        for effect in self.effects() {
            indices.extend(effect.access().filter(|it| it.0 == slice).map(|it| it.1));
            if let Effect::Update(update) = effect {
                indices.extend(
                    update.runs.iter().filter(|it| it.array == slice).flat_map(|it| [it.start, update.count]),
                );
            }
        }
        indices
    }

    /// A length as `--length` takes it: the range of the indices, or else the tested integer that is nearest to the
    /// pointer. For rows, it is the product of two.
    fn guess(&self, region: usize, slice: usize, is_text: bool, integers: &[Integer]) -> Option<String> {
        let (graph, array) = (&self.function.graph, &self.findings.arrays[slice]);
        if let Some(least) = array.least {
            return (!is_text).then(|| least.to_string());
        }
        let choices = self.function.blocks.iter().filter(|it| it.edges.len() > 1);
        let counts =
            self.effects().filter_map(|it| if let Effect::Update(it) = it { Some(it.count) } else { None });
        let tested = self.origins(choices.flat_map(|it| it.end.operands()).chain(counts).collect());
        let is_among = |values: &[Value], integer: &Integer| {
            values
                .iter()
                .any(|&it| matches!(graph.source(it), Some(Source::Input(it)) if it.text == integer.place))
        };
        let &(owner, offset, _) = self.interface.regions[region].pointer.as_ref()?;
        let is_near = |it: &&Integer| {
            it.region == owner || it.region < self.interface.parameters && it.number.ty.bits() > 8
        };
        let mut near: Vec<_> = integers.iter().filter(is_near).filter(|it| is_among(&tested, it)).collect();
        near.sort_by_key(|it| (it.region.abs_diff(owner), it.region < owner, it.offset.abs_diff(offset)));

        let parts = self.origins(self.indices(slice));
        let most = array.most.filter(|it| (1..=RANGE_LIMIT).contains(it) && !is_text);
        if let Some(most) = most.filter(|_| near.is_empty() || !parts.iter().any(|&it| graph.is_phi(it))) {
            return Some(most.to_string());
        }
        // The length of a row is a factor of an index, or its step.
        let incoming = self.function.incoming();
        let strides = parts.iter().flat_map(|&part| match graph.op(part) {
            Op::Binary(BinaryOp::Mul, a, b) if graph.bits(b).is_none() => vec![a, b],
            Op::Binary(BinaryOp::Add, a, b) => {
                let is_stepped = |phi| incoming.get(&phi).is_some_and(|it| it.contains(&part));
                [(a, b), (b, a)].into_iter().filter(|it| is_stepped(it.0)).map(|it| it.1).collect()
            }
            _ => Vec::new(),
        });
        let strides = graph.closure(strides);
        match near[..] {
            [a, b, ..] if is_among(&strides, a) || is_among(&strides, b) => {
                Some(format!("{}*{}", a.label, b.label))
            }
            _ => Some(near.first()?.label.clone()),
        }
    }
}
