//! How a function is called, and what a port must copy, read from its code with no start-up.

mod conventions;
mod items;
mod json;
mod listing;
pub(crate) mod names;
mod parameters;
mod prototype;
mod structures;

use std::path::Path;

use abi::{Convention, Target};
use analysis::{Analyzer, File, Function, Place, Program, Signature};
use image::{Image, SymbolKind};
use ir::{Location, Op, Type};
pub use items::Item;
pub use listing::Line;
pub use parameters::Parameter;
pub use structures::{Draft, Member};

use crate::audit::changes;
use crate::function::naming::{self, Overload};
use crate::{Error, FloatMode, Names, Options};

/// How many levels of callees are read, and how many instructions before only the first level is.
const DEPTH: u32 = 4;
const BUDGET: u64 = 20_000;
/// How many callers are asked whether they use a result.
const CALLERS: usize = 8;

/// What a function's code says.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// Its name, demangled, or Ghidra's for its address.
    pub name: String,
    /// Its address, as Ghidra shows it.
    pub address: u64,
    /// What its mangled name or debug information declares, which is surer than the code.
    pub declared: Option<String>,
    /// Its convention.
    pub convention: Convention,
    /// What shows that.
    pub evidence: Vec<String>,
    /// A prototype that uses `structures`.
    pub declaration: String,
    /// Its parameters, without a hidden pointer.
    pub parameters: Vec<Parameter>,
    /// Its result, unless it has none.
    pub result: Option<Parameter>,
    /// Where the address of the result is passed, if it is.
    pub hidden_pointer: Option<String>,
    /// What the code leaves open.
    pub unsure: Vec<String>,
    /// The structures behind its pointers, each after those that it needs.
    pub structures: Vec<Draft>,
    /// The float mode in which it is taken to start.
    pub mode: FloatMode,
    /// What a port must copy, by address.
    pub items: Vec<Item>,
    /// The functions that it calls, each once, with the address of a call.
    pub calls: Vec<(u64, String)>,
    /// Its instructions.
    pub lines: Vec<Line>,
    /// Trouble with the files that gave the binary names.
    pub warnings: Vec<String>,
}

/// Explains the functions of one image.
pub struct Explainer<'a> {
    file: File<'a>,
    target: Target,
    mode: FloatMode,
}

/// A recovered function with all that is known of it.
struct Subject<'a> {
    file: &'a File<'a>,
    cpu: &'a analysis::Cpu,
    target: Target,
    function: &'a Function,
    signature: Signature,
    uses: analysis::Uses,
    /// The bytes of arguments that it pops.
    pops: i64,
}

impl Explanation {
    /// Explains the function that `function` names: by a name, an address or a prototype.
    pub fn read(path: impl AsRef<Path>, function: &str, options: &Options) -> Result<Explanation, Error> {
        let (image, names, target) = crate::binary::open(path.as_ref(), options)?;
        let address = locate(&image, target, function)?;
        let explainer = Explainer::new(&image, target, options);
        let mut explanation = explainer.explain(explainer.file.loaded(address))?;
        explanation.declared = recorded(&names, address, target).or(explanation.declared);
        explanation.warnings = names.warnings.iter().map(|it| format!("names left out: {it}")).collect();
        Ok(explanation)
    }

    /// The declaration after its structures, which is all that `call` needs.
    pub fn prototype(&self) -> String {
        let structures: String = self
            .structures
            .iter()
            .map(|it| it.in_c().replace("\n    ", " ").replace('\n', " ") + " ")
            .collect();
        structures + &self.declaration
    }
}

fn recorded(names: &Names, address: u64, target: Target) -> Option<String> {
    let text = names.prototype(address, None, target).ok()??.text;
    Some(
        text[text.trim_end_matches([';', '\n', ' ']).rfind([';', '\n']).map_or(0, |at| at + 1)..]
            .trim()
            .into(),
    )
}

/// The image's own address of the function that a user means.
fn locate(image: &Image, target: Target, text: &str) -> Result<u64, Error> {
    let text = text.trim();
    let prototype = abi::Prototype::parse(text, target).ok();
    let (_, name, parameters) = naming::split(text).unwrap_or(("", text, ""));
    let name = prototype.as_ref().map_or(name, |it| &it.name);
    let address = crate::text::address(name).ok();
    let found = match address {
        Some(address) if name.starts_with(|c: char| c.is_ascii_digit()) => image.resolve_address(address),
        _ => image.resolve(name),
    };
    let error = match found {
        Ok(found)
            if found
                .symbol
                .is_some_and(|it| it.kind != SymbolKind::Function && it.kind != SymbolKind::Resolver) =>
        {
            return Err(Error::NotCode {
                name: name.into(),
                address: found.address - image.base + image.load_base(),
            });
        }
        Ok(found) => return Ok(found.address),
        Err(error) => error,
    };
    let mut overloads = Overload::named(image, name);
    if let (Some(prototype), false) = (&prototype, overloads.is_empty()) {
        return Ok(naming::choose(prototype, overloads)?.symbol.address);
    }
    let wanted = naming::squeezed(parameters).replace("(void)", "()");
    overloads.retain(|it| naming::squeezed(&it.signature()).ends_with(&wanted));
    match &overloads[..] {
        [] => Err(error.into()),
        [only] => Ok(only.symbol.address),
        _ => Err(naming::listing(format!("{name:?} is overloaded"), &overloads)),
    }
}

impl<'a> Explainer<'a> {
    /// Functions are taken to start in the system's float mode, changed by `options`.
    pub fn new(image: &'a Image, target: Target, options: &Options) -> Explainer<'a> {
        Explainer { file: File::new(image), target, mode: FloatMode::of_system(image).under(options) }
    }

    /// Explains the function at `address`, as Ghidra shows it.
    pub fn explain(&self, address: u64) -> Result<Explanation, Error> {
        let mut analyzer = Analyzer::new(&self.file);
        (analyzer.depth, analyzer.budget) = (DEPTH, BUDGET);
        let function = self.recover(&mut analyzer, address)?;
        let cpu = analyzer.cpu();
        let callers = self.file.calls_of(address).take(CALLERS);
        let wanted = callers.map(|back| analyzer.used_after(back)).reduce(|a, b| a | b);
        let (signature, uses) = Signature::with_callers(&function, &self.file, cpu, wanted);
        let summary = analyzer.summarise(&function);
        let pops =
            summary.as_ref().and_then(|it| it.pops).unwrap_or_else(|| self.method_pops(&signature)).max(0);
        let subject = Subject {
            file: &self.file,
            cpu,
            target: self.target,
            function: &function,
            signature,
            uses,
            pops,
        };
        let mut draft = prototype::draft(&subject);
        if summary.is_some_and(|it| it.returns.is_none()) {
            draft.unsure.push("it never returns".into());
        }
        draft.unsure.extend(function.gaps().map(|gap| format!("part of it was not read: {gap}")));
        let changes = changes::of(&function, &self.file, cpu);
        draft.unsure.extend(changes.iter().find(|it| it.mode.is_none()).map(|it| {
            format!(
                "the items after {:#x} take the float mode to be as before, though it is changed there",
                it.address
            )
        }));
        let items = items::find(&subject, &draft.parameters, &changes);
        let symbol = self.file.name(address).and_then(image::demangle::symbol);
        Ok(Explanation {
            name: names::function(&self.file, address),
            address,
            declared: symbol.map(|it| it.text),
            lines: listing::lines(&subject, &draft.parameters, &items),
            calls: listing::calls(&subject),
            items,
            mode: self.mode,
            convention: draft.convention,
            evidence: draft.evidence,
            declaration: draft.declaration,
            parameters: draft.parameters,
            result: draft.result,
            hidden_pointer: draft.hidden_pointer,
            unsure: draft.unsure,
            structures: draft.structures,
            warnings: Vec::new(),
        })
    }

    /// What a function pops that only ends in jumps to unknown code: its arguments, if it is a method.
    fn method_pops(&self, signature: &Signature) -> i64 {
        let is_method = self.target.arch == abi::Arch::X86
            && self.target.is_windows()
            && signature.inputs.iter().any(|it| it.place == Place::Register(lift::x86::registers::CX));
        match signature.inputs.last().map(|it| it.place) {
            Some(Place::Stack(offset)) if is_method => offset,
            _ => 0,
        }
    }

    /// Starts with as many values on the x87 stack as the function takes from it.
    fn recover(&self, analyzer: &mut Analyzer, address: u64) -> Result<Function, Error> {
        let not_code = || Error::NotCode {
            name: names::data(&self.file, address).unwrap_or_else(|| format!("{address:#x}")),
            address,
        };
        let mut at = |count| {
            let mode = analyzer.cpu().moving_x87(self.mode.at_call(false), 0, count);
            analyzer.function(Location { address, mode }).map_err(|error| match error {
                analysis::Error::Data(_) => not_code(),
                error => Error::Unreadable(error),
            })
        };
        let first = at(0)?;
        if !underflows(&first) {
            // Bytes that lead nowhere but to invalid instructions are a table among the code.
            let is_invalid = |it| {
                matches!(
                    it,
                    analysis::Error::Instruction(_, ir::LiftError::Invalid | ir::LiftError::Cut)
                        | analysis::Error::Data(_)
                )
            };
            let goes_on = first
                .nodes
                .iter()
                .any(|it| it.call().is_some() || matches!(it.ending, analysis::Ending::Return));
            return if !goes_on && first.gaps().any(is_invalid) { Err(not_code()) } else { Ok(first) };
        }
        Ok((1..=2).filter_map(|count| at(count).ok()).find(|it| !underflows(it)).unwrap_or(first))
    }
}

/// Whether a function reads an empty x87 register before it calls anything.
fn underflows(function: &Function) -> bool {
    let indefinite = Op::Const(exact::Float::to_bits(exact::F80::INDEFINITE));
    let calls = function.nodes.iter().position(|node| node.call().is_some()).unwrap_or(usize::MAX);
    let mut code = function.nodes.iter().take(calls.saturating_add(1)).flat_map(|node| &node.block.code.0);
    code.any(|inst| inst.ty == Type::F80 && inst.op == indefinite)
}

impl crate::Binary {
    /// The prototype that the code suggests for a function whose name or address gives no types.
    pub(crate) fn suggest(&self, name: &str, at: Option<u64>) -> Option<String> {
        let image = &self.process().module.image;
        let address = at.map_or_else(
            || locate(image, self.target(), name).ok(),
            |at| Some(image.resolve_address(at).ok()?.address),
        )?;
        let explainer = Explainer::new(image, self.target(), self.options());
        Some(explainer.explain(explainer.file.loaded(address)).ok()?.prototype())
    }
}
