//! What a recording says before its cases, and after them.

use std::collections::BTreeMap;

use abi::{Argument, Declarations, Hints, Prototype};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::verify::form::Form;
use crate::verify::shape::Shape;
use crate::verify::{Settings, Skip, arguments};
use crate::{FloatMode, Reliance, text};

/// The binary that a recording was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    /// Its file's name.
    pub name: String,
    /// The SHA-256 of that file, in hexadecimal.
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub samebits: String,
    pub version: u32,
    pub function: String,
    pub symbol: String,
    pub binary: Provenance,
    /// The digest of a project's check.
    pub check: Option<String>,
    /// The digests of the files that the check names, by their paths in the project.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    pub float_mode: BTreeMap<String, String>,
    pub tolerances: Tolerances,
    pub seed: u64,
    pub shard: (u64, u64),
    pub ranges: Vec<(String, String)>,
    pub finite: bool,
    pub budget: u64,
    pub inputs: Json,
    pub outputs: Json,
    pub bindings: Option<Bindings>,
    pub source: Source,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Tolerances {
    pub any_nan: bool,
    pub ulps: Option<u64>,
    pub masks: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Bindings {
    /// The stubs whose calls are compared, by their numbers from 1.
    pub stubs: Vec<String>,
    /// The offset of the first tick's outputs, and the distance to the next.
    pub tick_bytes: Option<(usize, usize)>,
}

/// The function in C or C++, from which each host works out its own layout.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Source {
    target: String,
    library: Option<String>,
    /// Each text, after its file's name if it is a header.
    declarations: Vec<(Option<String>, String)>,
    prototype: String,
    is_method: Option<bool>,
    is_demangled: bool,
    scope: String,
    /// The elements behind pointers.
    lengths: Vec<(String, usize)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct End {
    pub summary: Summary,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Summary {
    pub exhaustive: bool,
    pub astray: bool,
    pub skipped: Vec<Skipped>,
    pub branches: usize,
    pub directions: usize,
    pub mode_left: Option<BTreeMap<String, String>>,
    pub relied_on: Vec<Reliance>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Skipped {
    pub reason: Skip,
    pub count: u64,
    /// The first few, with their inputs.
    pub examples: Vec<(u64, Json)>,
}

pub(super) fn mode_words(mode: FloatMode) -> BTreeMap<String, String> {
    mode.words().into_iter().map(|word| (word.name.into(), word.bits)).collect()
}

pub(super) fn mode_of(words: &BTreeMap<String, String>) -> Option<FloatMode> {
    let word = |name| text::number::<u32>(words.get(name)?).ok();
    match word("fpcr") {
        Some(fpcr) => Some(FloatMode::Arm64 { fpcr }),
        None => Some(FloatMode::X86 { x87: word("x87")? as u16, mxcsr: word("mxcsr")? as u16 }),
    }
}

impl Source {
    pub fn new(prototype: &Prototype, lengths: &[(String, usize)]) -> Source {
        let (scope, Hints { is_method, is_demangled, scope: name }) =
            (&prototype.declarations, prototype.hints().clone());
        // Where a header lay is the user's own business.
        let plain = |file: &str| file.rsplit(['/', '\\']).next().unwrap_or(file).to_owned();
        Source {
            target: prototype.target().to_string(),
            library: scope.library.map(|it| it.to_string()),
            declarations: scope.sources().map(|(file, text)| (file.map(plain), text.into())).collect(),
            prototype: prototype.text.clone(),
            is_method,
            is_demangled,
            scope: name,
            lengths: lengths.into(),
        }
    }

    fn prototype(&self) -> Result<Prototype, Box<dyn std::error::Error>> {
        let mut scope = Declarations::new(self.target.parse()?);
        scope.library = self.library.as_deref().map(str::parse).transpose()?;
        let scope =
            scope.with_sources(self.declarations.iter().map(|(file, text)| (file.as_deref(), &**text)))?;
        let hints =
            Hints { is_method: self.is_method, is_demangled: self.is_demangled, scope: self.scope.clone() };
        Ok(scope.prototype_with(&self.prototype, hints)?)
    }
}

/// A header, worked out.
pub(super) struct Types {
    pub prototype: Prototype,
    pub arguments: Vec<Argument>,
    /// The records as a port's function has them, and as users know them.
    pub shape: Shape,
    pub members: Shape,
    pub inputs: Form,
    pub outputs: Form,
}

impl Header {
    pub fn has_calls(&self) -> bool {
        self.bindings.as_ref().is_some_and(|it| !it.stubs.is_empty())
    }

    pub fn types(&self) -> Result<Types, Box<dyn std::error::Error>> {
        let prototype = self.source.prototype()?;
        let arguments = arguments::blank(&prototype, &self.source.lengths)?;
        let is_record = |ty: &abi::Type| matches!(ty.kind(), abi::Kind::Record(_)) && ty.size() > 0;
        let (shape, members) = match (&self.bindings, &arguments[..]) {
            (None, _) => Shape::of_arguments(&prototype, &arguments).map(|it| (it.clone(), it))?,
            (Some(_), [only]) if is_record(&only.ty) && is_record(&prototype.signature.result) => {
                let shape = Shape::of_face(&prototype, only)?;
                shape.by_members().map(|members| (shape, members))?
            }
            _ => return Err("its prototype is not that of a check".into()),
        };
        let (inputs, outputs) = (Form::of_inputs(&members), Form::of_outputs(&members, self.has_calls()));
        if (&inputs.describe(), &outputs.describe()) != (&self.inputs, &self.outputs) {
            return Err("its prototype does not give the types of its cases".into());
        }
        Ok(Types { prototype, arguments, shape, members, inputs, outputs })
    }

    /// The settings that it was recorded with, as far as a report tells of them.
    pub fn settings(&self) -> Result<Settings, &'static str> {
        let Tolerances { any_nan, ulps, masks } = &self.tolerances;
        let mask = |(name, bits): &(String, String)| Ok((name.clone(), text::number(bits)?));
        Ok(Settings {
            seed: self.seed,
            shard: self.shard,
            ranges: self.ranges.clone(),
            lengths: self
                .source
                .lengths
                .iter()
                .map(|(name, count)| (name.clone(), count.to_string()))
                .collect(),
            finite: self.finite,
            any_nan: *any_nan,
            ulps: *ulps,
            masks: masks.iter().map(mask).collect::<Result<_, _>>()?,
            finds_causes: false,
            ..Settings::default()
        })
    }
}
