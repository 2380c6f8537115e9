//! `samebits classes`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use samebits::classes::{Class, Evidence};
use samebits::{Error, Hierarchy, ToJson};

use crate::names::{self, NameFiles};
use crate::output::{self, Status};
use crate::table::Table;

/// The most classes whose slots are listed when there is no pattern, and the most warnings.
const LIST_LIMIT: usize = 40;

#[derive(Args)]
pub struct Classes {
    /// The executable or library
    binary: PathBuf,
    /// List only the classes whose names hold this, in any letter case; * stands for any text
    pattern: Option<String>,
    /// Print the classes and their bases as a C header, as Rust types or as a Graphviz graph
    #[arg(long, value_enum, value_name = "FORMAT", alias = "format")]
    export: Option<Export>,
    /// In a universal Mach-O file, the slice: arm64, arm64e or x86_64
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,
    #[command(flatten)]
    names: NameFiles,
}

#[derive(Clone, Copy, ValueEnum)]
enum Export {
    #[value(alias = "h", alias = "header")]
    C,
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "graphviz")]
    Dot,
}

struct Exported(String);

impl ToJson for Exported {
    fn to_json(&self) -> serde_json::Value {
        serde_json::json!({ "text": self.0 })
    }
}

impl Classes {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let found = Hierarchy::read_part(
            &self.binary,
            samebits::Part { module: None, arch: self.arch.as_deref() },
            self.pattern.as_deref().unwrap_or_default(),
            &self.names.sources(),
        )?;
        names::warn(&found.names);
        let all = &found.all;
        for problem in all.problems.iter().take(LIST_LIMIT) {
            output::tell(format_args!("warning: damaged RTTI: {problem}"));
        }
        if all.problems.len() > LIST_LIMIT {
            output::tell(format_args!(
                "warning: and {} more; --json lists all",
                all.problems.len() - LIST_LIMIT
            ));
        }
        let Some(format) = self.export else {
            return Ok(output::answer(&found, json, |found| describe(found, self.pattern.as_deref())));
        };
        let chosen = all.with_bases(&found.matching);
        let text = match format {
            Export::C => all.to_c(&chosen),
            Export::Rust => all.to_rust(&chosen),
            Export::Dot => all.to_graphviz(&chosen),
        };
        Ok(output::answer(&Exported(text), json, |exported| exported.0.clone()))
    }
}

/// The classes that a pattern has found, with their slots unless there are too many.
pub fn describe(found: &Hierarchy, pattern: Option<&str>) -> String {
    match (pattern, found.matching.len()) {
        _ if found.all.classes.is_empty() => "no C++ class: the file has neither RTTI nor vtables\n".into(),
        (Some(pattern), 0) => {
            format!("none of the {} classes matches {pattern:?}\n", found.all.classes.len())
        }
        (None, count) if count > LIST_LIMIT => {
            format!("{}\n{count} classes: give a pattern for their slots, or '*' for all\n", summary(found))
        }
        _ => found.classes().map(|class| details(found, class)).collect::<Vec<_>>().join("\n"),
    }
}

fn summary(found: &Hierarchy) -> String {
    let mut table = Table::default();
    table.row(["vtable", "slots", "class"]);
    for class in found.classes() {
        let address = class.vtables.first().map_or("-".into(), |vtable| format!("{:#x}", vtable.address));
        let lengths: Vec<_> = class.vtables.iter().map(|vtable| vtable.slots.len().to_string()).collect();
        table.row([&address, &lengths.join("+"), &found.all.heading(class)]);
    }
    table.render("")
}

fn details(found: &Hierarchy, class: &Class) -> String {
    let line = |indent, text: &str| {
        let mut table = Table::default();
        table.row([text]);
        table.render(indent)
    };
    let name = |class: usize| &found.all.classes[class].name;
    let mut text = line("", &found.all.heading(class));
    text += match class.evidence {
        Evidence::Rtti if class.vtables.is_empty() => "  no vtable in this file\n",
        Evidence::Rtti => "",
        Evidence::Import => "  defined in another library\n",
        Evidence::Symbol | Evidence::Code => "  no RTTI, so its bases are unknown\n",
    };
    for base in &class.virtual_bases {
        let place = base.offset.map_or("an unknown offset".into(), |offset| format!("{offset:#x}"));
        text += &line("  ", &format!("virtual base {} at {place}", name(base.class)));
    }
    for vtable in &class.vtables {
        let place = vtable.offset.map(|offset| format!(" at {offset:#x}")).unwrap_or_default();
        let base = vtable.base.map(|base| format!(", for {}", name(base))).unwrap_or_default();
        text += &line("  ", &format!("vtable {:#x}{place}{base}", vtable.address));
        let mut table = Table::default();
        for (index, slot) in vtable.slots.iter().enumerate() {
            let address = if slot.address == 0 { "-".into() } else { format!("{:#x}", slot.address) };
            let name = slot.name.as_deref().unwrap_or("-");
            table.row([&index.to_string(), &address, name, &found.all.remarks(slot)]);
        }
        text += &table.render("    ");
    }
    text
}
