//! The port's source files.

use std::fmt::Write;

use ir::Type;

use super::body::Needs;
use super::nans::Care;
use super::parameters::Parameters;
use super::text::literal;
use super::{Program, body, names};
use crate::evaluate::{Array, Space};
use crate::flow::schedule::Schedule;
use crate::flow::{Callee, Effect};

use crate::interface::{Form, Number};
use crate::{Guest, Refusal};

const GUARD: &str = include_str!("support/guard.rs.txt");
const UPDATE: &str = include_str!("support/update.rs.txt");
const UPDATE_GUARDED: &str = include_str!("support/update_guarded.rs.txt");
const WITH_FMA: &str = include_str!("support/with_fma.rs.txt");

const FROM_EXACT: [&str; 10] =
    ["Arm", "Env", "F32", "F64", "F80", "Rounding", "Sse", "Vendor", "X87", "scalar"];

pub struct Library {
    /// The safe function's name.
    pub name: String,
    /// Each file under `src`, with its text.
    pub files: Vec<(&'static str, String)>,
    pub lengths: Vec<(String, String)>,
    pub notes: Vec<String>,
    pub has_guessed_extent: bool,
    pub globals: Vec<Global>,
    pub stubs: Vec<(String, Vec<Option<Number>>)>,
}

/// A field of `Globals`.
pub struct Global {
    pub name: String,
    pub address: u64,
    pub number: Number,
    /// Its length, if it is an array.
    pub count: Option<u64>,
}

pub fn write(programs: &[Program], guest: &mut dyn Guest) -> Result<Library, Refusal> {
    let program = &programs[0];
    let (name, mut parameters) = (&program.name, program.parameters()?);
    let (mut needs, mut files) = (Needs::default(), Vec::new());
    let mut functions = program.functions(&parameters, &mut needs)?;
    for routine in &programs[1..] {
        functions = functions + "\n" + &routine.functions(&routine.parameters()?, &mut needs)?;
    }
    let (mut aliases, exact) = (needs.aliases, needs.cold.text);
    if !exact.is_empty() {
        let about = "//! The same again, for when a NaN is met. Rust's operators do not promise a NaN's bits, and these do.";
        let is_outside = |it: &str| {
            it.starts_with(char::is_uppercase) && !["Some", "None", "Option"].contains(&it)
                || it == "scalar"
                || programs.iter().any(|own| own.name == it && !exact.contains(&format!("fn {it}(")))
        };
        let unqualified = exact.replace("::", ".");
        let import = if names::words(&unqualified).any(is_outside) { "use crate::*;\n\n" } else { "" };
        files.push(("nan.rs", format!("{about}\n\n{import}{exact}")));
    }
    let (mut types, mut head) = (program.structs(), String::new());
    let globals = if parameters.has_globals { program.globals() } else { Vec::new() };
    if parameters.has_globals {
        types += &globals_text(&globals, guest);
    }
    if !program.tables.is_empty() {
        files.push(("tables.rs", program.tables.text(guest)));
    }
    let used = |word: &str| {
        [&functions]
            .into_iter()
            .chain(files.iter().map(|it| &it.1))
            .chain(&aliases)
            .any(|it| names::words(it).any(|it| it == word))
    };
    let helpers =
        [("guard", GUARD), ("update", UPDATE), ("update_guarded", UPDATE_GUARDED), ("with_fma", WITH_FMA)];
    let support: Vec<_> = helpers.into_iter().filter(|it| used(it.0)).collect();
    let is_needed = |name| used(name) || name != "with_fma" && used("update_guarded");
    let texts: Vec<_> = helpers.iter().filter(|it| is_needed(it.0)).map(|it| it.1).collect();
    let has_x87 = used("St");
    let from_exact: Vec<_> =
        FROM_EXACT.into_iter().filter(|&it| used(it) || it == "X87" && has_x87).collect();
    let mut imports = String::from(if used("Ordering") { "use core::cmp::Ordering;\n\n" } else { "" });
    if !from_exact.is_empty() {
        _ = writeln!(imports, "use exact::{{{}}};", from_exact.join(", "));
    }
    if !support.is_empty() {
        let names = used("with_fma").then_some("Fma").into_iter().chain(support.iter().map(|it| it.0));
        _ = writeln!(imports, "use support::{{{}}};", names.collect::<Vec<_>>().join(", "));
        files.push((
            "support.rs",
            format!("//! What the function needs beside `exact`.\n\n{}", texts.join("\n")),
        ));
    }
    if !program.tables.is_empty() {
        imports += "use tables::*;\n";
    }
    if has_x87 {
        aliases.insert(format!(
            "/// An x87 register, under the control word at the call.\ntype St = X87<{:#06X}>;\n",
            program.control
        ));
    }
    files.iter().for_each(|it| _ = writeln!(head, "mod {};", it.0.trim_end_matches(".rs")));
    let has_guessed_extent = program.tables.are_guessed()
        || programs.iter().flat_map(|it| &it.findings.arrays).any(|it| it.is_guessed);
    let mut notes = std::mem::take(&mut parameters.notes);
    notes.extend(program.findings.dropped.iter().map(|it| format!("left out: {it}")));
    if has_guessed_extent {
        notes.push(
            "the code does not show where an array ends, so an index far beyond those that were tried panics"
                .into(),
        );
    }
    let aliases = Vec::from_iter(aliases).join("\n");
    let lib = format!(
        "//! `{name}` with the bits of {}.\n//!\n//! Written by `samebits port`.\n#![deny(unsafe_code)]\n\n#[cfg(feature = \"export\")]\n#[allow(unsafe_code)]\npub mod export;\n{head}\n{imports}\n{aliases}\n{types}{functions}",
        program.job.origin
    );
    files.extend([("export.rs", program.export(&parameters)), ("lib.rs", lib)]);
    Ok(Library {
        name: name.clone(),
        files,
        lengths: parameters.lengths,
        notes,
        has_guessed_extent,
        globals,
        stubs: (0..program.stubs.len())
            .map(|it| (program.findings.stubs[it].name.clone(), program.stub_parameters(it)))
            .collect(),
    })
}

impl Program<'_> {
    fn arrow(&self) -> String {
        let name =
            self.result().map(|it| &*it.name).or(self.findings.returns_index.then_some("Option<usize>"));
        name.map(|it| format!(" -> {it}")).unwrap_or_default()
    }

    /// Whether the function can start again when it meets a NaN, because it changes nothing that it has read.
    fn can_restart(&self) -> bool {
        let effects = || self.function.blocks.iter().flat_map(|it| &it.effects);
        let is_read = |own| effects().any(|it| matches!(*it, Effect::Read { array, .. } if array == own));
        effects().all(|effect| match *effect {
            Effect::Write { array, .. } => self.is_local(&self.findings.arrays[array]) || !is_read(array),
            Effect::Update(_) => false,
            Effect::Call { callee, .. } => !matches!(callee, Callee::Stub(_)),
            _ => true,
        })
    }

    fn is_local(&self, array: &Array) -> bool {
        array.space == Space::Memory && self.job.start.stack.contains(&(array.bytes.start as u64))
    }

    fn functions(&self, parameters: &Parameters, needs: &mut Needs) -> Result<String, Refusal> {
        let (name, schedule, list) = (&self.name, Schedule::new(self.function), &parameters.list);
        let spelled = |it: &super::parameters::Parameter| {
            if it.is_used { it.name.clone() } else { format!("_{}", it.name) }
        };
        let declared: Vec<_> = list.iter().map(|it| format!("{}: {}", spelled(it), it.ty)).collect();
        let signature = format!("({}){}", declared.join(", "), self.arrow());
        let onward: Vec<_> =
            list.iter().map(|it| if it.is_used { it.onward.clone() } else { spelled(it) }).collect();
        let fallback = format!("nan::{name}({})", onward.join(", "));
        let mut write = |care| {
            let text = body::write(self, list, &schedule, care, needs)?;
            let locals = self
                .findings
                .arrays
                .iter()
                .zip(&self.arrays)
                .filter(|it| self.is_local(it.0) && names::words(&text).any(|word| word == it.1));
            let locals = locals.map(|(array, name)| {
                let zero = super::text::typed_literal(array.element.number_type(), 0, false);
                format!(
                    "let {}{name} = [{zero}; {}];\n",
                    if array.is_written { "mut " } else { "" },
                    count(array)
                )
            });
            Ok(list.iter().map(|it| it.opening.clone()).chain(locals).collect::<String>() + &text)
        };
        let body = write(if self.can_restart() { Care::Restart(&fallback) } else { Care::Repair })?;
        if body.contains(&fallback) {
            let exact = write(Care::Exact)?;
            _ = write!(needs.cold.text, "#[cold]\npub fn {name}{signature} {{\n{exact}}}\n\n");
        }
        let visibility = if self.job.is_routine { "" } else { "pub " };
        let head = format!(
            "/// The original is at {:#x}.\n{visibility}fn {name}{signature}",
            self.job.start.at.address
        );
        if !body.contains(".fma(") {
            return Ok(format!("{head} {{\n{body}}}\n"));
        }
        let (arguments, inner) = (
            list.iter().map(spelled).collect::<Vec<_>>().join(", "),
            self.names.clone().fresh(&format!("{name}_fused")),
        );
        Ok(format!(
            "{head} {{\nwith_fma(#[inline(always)] move || {inner}({arguments}))\n}}\n\n#[inline(always)]\nfn {inner}{signature} {{\n{body}}}\n"
        ))
    }

    fn structs(&self) -> String {
        let mut text = String::new();
        for (shape, align) in &self.interface.structs {
            let Form::Struct(fields) = &shape.form else { continue };
            let align = align.map(|it| format!(", align({it})")).unwrap_or_default();
            _ = writeln!(
                text,
                "#[repr(C{align})]\n#[derive(Clone, Copy, Debug, PartialEq)]\npub struct {} {{",
                shape.name
            );
            for field in fields {
                if field.gap > 0 {
                    _ = writeln!(text, "pub before_{}: [u8; {}],", field.name, field.gap);
                }
                _ = writeln!(text, "pub {}: {},", field.name, field.shape.name);
            }
            text += "}\n\n";
        }
        text
    }

    fn globals(&self) -> Vec<Global> {
        let scalars = self.findings.globals.iter().map(|(&at, place)| (&place.text, at, place.number, None));
        let arrays = self.findings.arrays.iter().zip(&self.arrays);
        let arrays =
            arrays.map(|(it, name)| (name, it.bytes.start, it.element.number_type(), Some(count(it))));
        let each = scalars.chain(arrays).filter_map(|(name, at, number, count)| {
            Some(Global { name: name.strip_prefix("globals.")?.into(), address: at as u64, number, count })
        });
        each.collect()
    }
}

fn globals_text(globals: &[Global], guest: &mut dyn Guest) -> String {
    let (mut fields, mut values) = (String::new(), String::new());
    for Global { name, address, number, count } in globals {
        let all = constants(guest, *number, *address, number.ty.bytes() as u64, count.unwrap_or(1));
        let mut each = all.split(',').map(str::trim);
        let first = each.next().unwrap_or_default();
        let (ty, value) = match count {
            Some(count) if each.all(|it| it == first) => {
                (format!("[{}; {count}]", number.name()), format!("[{first}; {count}]"))
            }
            Some(count) => (format!("[{}; {count}]", number.name()), format!("[{all}]")),
            None => (number.name(), all.clone()),
        };
        _ = writeln!(fields, "/// At {address:#x}.\npub {name}: {ty},");
        _ = write!(values, "{name}: {value}, ");
    }
    format!(
        "/// The globals that the function writes, or that were set for it.\n#[derive(Clone, Debug, PartialEq)]\npub struct Globals {{\n{fields}}}\n\n\
         impl Globals {{\n/// Their values after start-up.\npub const START: Globals = Globals {{ {values}}};\n}}\n\n"
    )
}

fn count(array: &Array) -> u64 {
    ((array.bytes.end - array.bytes.start) as u64).div_ceil(array.element.size as u64)
}

/// Values from the guest's memory, with commas between them, in lines.
pub fn constants(guest: &mut dyn Guest, number: Number, start: u64, stride: u64, count: u64) -> String {
    let entries: Vec<_> = (0..count)
        .map(|index| {
            let mut bytes = [0; 16];
            guest.read(start + index * stride, &mut bytes[..number.ty.bytes()]);
            match u128::from_le_bytes(bytes) {
                bits if number.ty == Type::F80 => format!(
                    "exact::F80 {{ significand: {:#X}, sign_exponent: {:#X} }}",
                    bits as u64,
                    bits >> 64
                ),
                bits => literal(number, bits, count > 1),
            }
        })
        .collect();
    let widest = entries.iter().map(String::len).max().unwrap_or(0);
    entries
        .chunks(1 << (104 / (widest + 2)).max(1).ilog2())
        .map(|it| it.join(", "))
        .collect::<Vec<_>>()
        .join(",\n    ")
}
