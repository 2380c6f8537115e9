//! The function with the original's name and prototype.

use std::fmt::Write;

use super::parameters::Parameters;
use super::{Program, names};

const STUB_CALLS: &str = include_str!("support/stub_calls.rs.txt");

impl Program<'_> {
    pub fn export(&self, parameters: &Parameters) -> String {
        let (own, name) = (&self.interface.regions[..self.interface.parameters], &self.name);
        let returned = self.findings.returned.map(|it| &own[it].name);
        let arguments: Vec<_> = parameters.list.iter().map(|it| &*it.name).collect();
        let making: Vec<_> =
            parameters.list.iter().map(|it| &*it.from_c).filter(|it| !it.is_empty()).collect();
        let mut body =
            format!("{}{}\ncrate::{name}({})", parameters.pointers, making.join("\n"), arguments.join(", "));
        let is_unsafe =
            body.contains(".as_ref()") || body.contains(".as_mut()") || body.contains("from_raw_parts");
        if is_unsafe {
            body = format!("// SAFETY: the caller promises it.\nunsafe {{\n{body}\n}}");
        }
        if self.findings.returns_index {
            let element = returned.map_or("core::ptr::null_mut::<u8>()", |it| it);
            let at = self.names.clone().fresh("at");
            body = format!(
                "let {at} = {{\n{body}\n}};\n{at}.map_or(core::ptr::null_mut(), |{at}| {element}.wrapping_add({at}).cast())"
            );
        } else if let Some(returned) = returned {
            body = format!("{{\n{body};\n}}\n{returned}.cast()");
        }
        let declared = own.iter().map(|it| {
            format!(
                "{}{}: {}",
                if names::words(&body).any(|word| word == it.name) { "" } else { "_" },
                it.name,
                it.shape.name
            )
        });
        let arrow = self.interface.result.as_ref().map(|it| format!(" -> {}", it.name)).unwrap_or_default();
        let signature = format!("({}){arrow}", declared.collect::<Vec<_>>().join(", "));
        let structs = self
            .interface
            .structs
            .iter()
            .map(|it| &*it.0.name)
            .filter(|&name| names::words(&signature).any(|it| it == name));
        let imports: Vec<_> = structs.chain(parameters.has_globals.then_some("Globals")).collect();
        let mut text = String::from(
            "//! The function with the original's name and prototype, for C and for `samebits verify`.\n\n",
        );
        if !imports.is_empty() {
            _ = writeln!(text, "use crate::{{{}}};\n", imports.join(", "));
        }
        if parameters.has_globals {
            text += "/// What the calls so far have left.\npub static GLOBALS: std::sync::Mutex<Globals> = std::sync::Mutex::new(Globals::START);\n\n";
        }
        if !self.stubs.is_empty() {
            text += STUB_CALLS;
            text += "\n";
        }
        let safety = "///\n/// # Safety\n/// Each pointer must lead to what its type and length say, and what is written must overlap nothing else.\n";
        let (safety, keyword) = if is_unsafe { (safety, "unsafe ") } else { ("", "") };
        text + &format!(
            "/// Calls [`crate::{name}`].\n{safety}#[unsafe(export_name = {:?})]\npub {keyword}extern \"C\" fn {name}{signature} {{\n{}\n}}\n",
            self.job.name,
            body.trim_start()
        )
    }
}
