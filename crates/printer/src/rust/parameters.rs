//! The safe function's parameters, and how the exported one makes them from C's.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::text::{bits_of, literal};
use super::{Program, names};
use crate::evaluate::{Array, Space};
use crate::flow::{Callee, Effect, End};
use crate::graph::Source;
use crate::interface::{Form, Reach, number_of};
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
    fn pointer(&self, region: usize) -> String {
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
        let slice = self.findings.arrays.iter().find(|it| it.space == Space::Region(region) && it.is_slice());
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

    /// The number of elements in a slice, as an expression of C's parameters.
    fn length(
        &self,
        region: usize,
        slice: &Array,
        is_written: bool,
        all: &mut Parameters,
    ) -> Result<String, Refusal> {
        let (own, parameters) = (&self.interface.regions[region], &self.job.prototype.signature.parameters);
        let position =
            own.pointer.as_ref().filter(|it| it.0 < parameters.len() && it.2.is_empty()).map(|it| it.0);
        let given = self
            .job
            .lengths
            .iter()
            .rfind(|it| names::region_of(self.job, self.interface, &it.0) == Some(region));
        let is_text = own.reach == Reach::Text && !is_written;
        let guess = |position: usize| match slice.least {
            Some(least) => (!is_text).then(|| least.to_string()),
            None => self.counter(position).map(|it| parameters[it].name.clone()),
        };
        let length = match (given, position) {
            (Some(given), _) => given.1.clone(),
            (_, Some(position)) if let Some(guess) = guess(position) => {
                all.notes.push(format!(
                    "`{}` is taken to have {guess} elements; --length says otherwise",
                    own.name
                ));
                guess
            }
            _ if is_text => {
                return Ok(format!("core::ffi::CStr::from_ptr({}.cast()).count_bytes() + 1", own.name));
            }
            _ => {
                return Err(Refusal::of_types(format!(
                    "it indexes `{0}`, whose length is not known; give it, as in --length {0}=8",
                    own.name
                )));
            }
        };
        all.lengths.extend(position.map(|it| (parameters[it].name.clone(), length.clone())));
        let factor = |text: &str| match parameters.iter().position(|it| it.name == text) {
            _ if let Ok(number) = text.parse::<u32>() => Ok(number.to_string()),
            Some(at) if self.is_integer(at) => {
                let own = &self.interface.regions[at];
                Ok(format!(
                    "{}{} as usize",
                    own.name,
                    if own.shape.number_type().signed { ".max(0)" } else { "" }
                ))
            }
            _ => Err(Refusal::of_types(format!(
                "the length {text:?} is neither a number nor an integer parameter"
            ))),
        };
        Ok(length.split('*').map(|it| factor(it.trim())).collect::<Result<Vec<_>, _>>()?.join(" * "))
    }

    fn is_integer(&self, parameter: usize) -> bool {
        matches!(self.interface.regions[parameter].shape.form, Form::Number(_, it) if it.ty.is_integer() && it.ty.bits() > 8)
    }

    /// The integer parameter nearest to a pointer that some branch tests.
    fn counter(&self, pointer: usize) -> Option<usize> {
        let graph = &self.function.graph;
        let (tests, incoming) = (
            self.function.blocks.iter().filter(|it| it.edges.len() > 1).flat_map(|it| it.end.operands()),
            self.function.incoming(),
        );
        let effects = self.function.blocks.iter().flat_map(|it| &it.effects);
        let counts = effects.filter_map(|it| if let Effect::Update(it) = it { Some(it.count) } else { None });
        let tested = graph.closure(tests.chain(counts));
        let tested =
            graph.closure(tested.iter().filter_map(|it| incoming.get(it)).flatten().chain(&tested).copied());
        let inputs = tested
            .into_iter()
            .filter_map(|it| if let Source::Input(place) = graph.source(it)? { place.region } else { None });
        inputs
            .filter(|&it| it < self.interface.parameters && self.is_integer(it))
            .min_by_key(|&it| (it.abs_diff(pointer), it < pointer))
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
