//! The safe function's parameters, and how the exported one makes them from C's.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::Program;
use super::text::{bits_of, literal};
use crate::evaluate::Space;
use crate::flow::{Callee, Effect, End};
use crate::graph::Source;
use crate::interface::{Form, number_of};
use crate::{Answer, Refusal};

pub struct Parameter {
    pub name: String,
    pub ty: String,
    pub is_used: bool,
    /// The statement with which the safe function begins for it.
    pub opening: String,
    /// How the safe function hands it on.
    pub onward: String,
    /// The statement by which the exported function makes it.
    pub from_c: String,
}

#[derive(Default)]
pub struct Parameters {
    pub list: Vec<Parameter>,
    /// The statements that read pointers out of structures, before any reference to those is made.
    pub pointers: String,
    /// Each pointer's length, as `verify` takes it.
    pub lengths: Vec<(String, String)>,
    pub notes: Vec<String>,
    pub has_globals: bool,
}

impl Parameter {
    fn new(name: &str, ty: String, from_c: String) -> Parameter {
        Parameter {
            name: name.into(),
            ty,
            is_used: true,
            opening: String::new(),
            onward: name.into(),
            from_c,
        }
    }
}

impl Program<'_> {
    /// The regions that are used and that are written, where `None` stands for the globals.
    fn regions_in_use(&self) -> [FxHashSet<Option<usize>>; 2] {
        let (mut used, mut written) = (FxHashSet::default(), FxHashSet::default());
        let owner = |array: usize| match self.findings.arrays[array].space {
            Space::Region(region) => Some(Some(region)),
            _ => self.arrays[array].starts_with("globals.").then_some(None),
        };
        used.extend(self.values.iter().filter_map(|&it| match self.function.graph.source(it)? {
            Source::Input(place) => Some(place.region),
            Source::IsNull(region) => Some(Some(*region)),
            Source::Element(array, _) => owner(*array),
            _ => None,
        }));
        for block in &self.function.blocks {
            for effect in &block.effects {
                match *effect {
                    Effect::Read { array, .. } => used.extend(owner(array)),
                    Effect::Write { array, .. } => written.extend(owner(array)),
                    Effect::Update(ref update) => {
                        written.extend(owner(update.runs[0].array));
                        used.extend(update.runs.iter().filter_map(|it| owner(it.array)));
                    }
                    _ => {}
                }
            }
            if let End::Return(_, writes) = &block.end {
                written.extend(writes.iter().map(|it| it.0.region));
            }
        }
        used.extend(&written);
        [used, written]
    }

    pub fn parameters(&self) -> Result<Parameters, Refusal> {
        let ([used, written], regions) = (self.regions_in_use(), &self.interface.regions);
        let mut all = Parameters::default();
        let root = |region: usize| {
            std::iter::successors(Some(region), |&it| Some(regions[it].pointer.as_ref()?.0)).last()
        };
        let mut order: Vec<_> = (0..regions.len()).collect();
        order.sort_by_key(|&it| root(it));
        for region in order {
            let (own, is_used) = (&regions[region], used.contains(&Some(region)));
            let Some((_, _, path)) = &own.pointer else {
                if !matches!(own.shape.form, Form::Pointer(..)) {
                    all.list.push(Parameter {
                        is_used,
                        ..Parameter::new(&own.name, own.shape.name.clone(), String::new())
                    });
                }
                continue;
            };
            if is_used {
                if self.pointer(region) != own.name || !path.is_empty() {
                    _ = writeln!(all.pointers, "let {} = {};", own.name, self.pointer(region));
                }
                let parameter = self.reference(region, written.contains(&Some(region)), &mut all)?;
                all.list.push(parameter);
            }
        }
        all.has_globals = used.contains(&None);
        if all.has_globals {
            let from_c =
                "let globals = &mut *GLOBALS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);"
                    .into();
            all.list.push(Parameter::new("globals", "&mut Globals".into(), from_c));
        }
        all.list.extend((0..self.stubs.len()).filter_map(|it| self.stub(it)));
        Ok(all)
    }

    /// The raw pointer to a region, in the exported function.
    pub fn pointer(&self, region: usize) -> String {
        match &self.interface.regions[region].pointer {
            Some((owner, _, path)) if *owner < self.interface.parameters => {
                format!("{}{path}", self.interface.regions[*owner].name)
            }
            Some((owner, _, path)) => format!("(*{}){path}", self.pointer(*owner)),
            None => String::new(),
        }
    }

    fn reference(&self, region: usize, is_written: bool, all: &mut Parameters) -> Result<Parameter, Refusal> {
        let own = &self.interface.regions[region];
        let (name, element, mutable) = (&own.name, &own.shape.name, if is_written { "mut " } else { "" });
        let slice =
            self.findings.arrays.iter().position(|it| it.space == Space::Region(region) && it.is_slice());
        let (may_lack, flag) = (
            self.values.iter().any(|&it| self.function.graph.source(it) == Some(&Source::IsNull(region))),
            self.null_flag(region),
        );
        let (ty, from_c, spare) = match slice {
            Some(slice) => {
                let length = self.length(region, slice, is_written, all)?;
                let made = format!(
                    "core::slice::from_raw_parts{}({name}, {length})",
                    if is_written { "_mut" } else { "" }
                );
                let (none, some) = if may_lack {
                    ("None".into(), format!("Some({made})"))
                } else {
                    (format!("&{mutable}[]"), made)
                };
                (
                    format!("&{mutable}[{element}]"),
                    format!("if {name}.is_null() {{ {none} }} else {{ {some} }}"),
                    None,
                )
            }
            None => {
                let sure = if may_lack { String::new() } else { format!(".expect(\"`{name}` is null\")") };
                let zeros = own.shape.scalars().map(|it| literal(it.shape.number_type(), 0, false));
                let spare = may_lack.then(|| own.shape.literal(&mut zeros.into_iter()));
                (
                    format!("&{mutable}{element}"),
                    format!("{name}.as_{}(){sure}", if is_written { "mut" } else { "ref" }),
                    spare,
                )
            }
        };
        let from_c = format!("let {name} = {from_c};");
        if !may_lack {
            return Ok(Parameter::new(name, ty, from_c));
        }
        let opening = match spare {
            Some(spare) => format!(
                "let {mutable}no_{name} = {spare};\nlet ({flag}, {name}) = ({name}.is_none(), {name}.unwrap_or(&{mutable}no_{name}));\n"
            ),
            None => format!("let ({flag}, {name}) = ({name}.is_none(), {name}.unwrap_or_default());\n"),
        };
        all.notes.push(format!("`{name}` may be null, and no case tries that"));
        Ok(Parameter {
            opening,
            onward: format!("(!{flag}).then_some({name})"),
            ..Parameter::new(name, format!("Option<{ty}>"), from_c)
        })
    }

    /// A stub is a closure. The exported function passes one that answers as the stub did.
    fn stub(&self, stub: usize) -> Option<Parameter> {
        let (prototype, Answer::Stub(answers)) = self.findings.stubs[stub].known.as_ref()? else {
            return None;
        };
        let (name, numbers) = self.callee(Callee::Stub(stub));
        let types: Vec<_> = numbers.iter().map(|it| it.name()).collect();
        let declared =
            types.iter().enumerate().map(|(at, it)| format!("a{at}: {it}")).collect::<Vec<_>>().join(", ");
        let bits = numbers.iter().enumerate().map(|(at, &it)| format!(", a{at}{}", bits_of(it)));
        let head = format!("&mut |{declared}| {{\nnote_call(&[{}{}]);", stub + 1, bits.collect::<String>());
        let result = number_of(&prototype.signature.result);
        let answers: Vec<_> = result
            .iter()
            .flat_map(|&number| answers.iter().map(move |&it| literal(number, it, false)))
            .collect();
        let from_c = match &answers[..] {
            [] => format!("let {name} = {head} }};"),
            [only] => format!("let {name} = {head} {only} }};"),
            [first @ .., last] => format!(
                "let mut {name} = [{}].into_iter();\nlet {name} = {head} {name}.next().unwrap_or({last}) }};",
                first.join(", ")
            ),
        };
        let result = result.map(|it| format!(" -> {}", it.name())).unwrap_or_default();
        Some(Parameter::new(&name, format!("&mut dyn FnMut({}){result}", types.join(", ")), from_c))
    }
}
