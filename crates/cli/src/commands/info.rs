//! `samebits info`.

use std::path::PathBuf;

use clap::Args;
use samebits::{Audit, Counts, Error, Named};

use crate::names::{self, NameFiles};
use crate::output::{self, Status};
use crate::table::Table;

/// The most names of one kind that are listed when there is no pattern.
const LIST_LIMIT: usize = 40;

/// The most changes of the float mode that are listed. JSON has them all.
const CHANGE_LIMIT: usize = 12;

#[derive(Args)]
pub struct Info {
    /// The executable, library or minidump
    binary: PathBuf,
    /// List only the names that hold this, in any letter case; * stands for any text
    pattern: Option<String>,
    /// In a minidump, the module to describe [default: the program]
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// In a universal Mach-O file, the slice: arm64, arm64e or x86_64
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,
    #[command(flatten)]
    names: NameFiles,
}

impl Info {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let info = samebits::Info::read_part(
            &self.binary,
            samebits::Part { module: self.module.as_deref(), arch: self.arch.as_deref() },
            self.pattern.as_deref().unwrap_or_default(),
            &self.names.sources(),
        )?;
        names::warn(&info.names);
        Ok(output::answer(&info, json, |info| describe(info, self.pattern.as_deref())))
    }
}

/// An overview, or the names that a pattern has found.
pub fn describe(info: &samebits::Info, pattern: Option<&str>) -> String {
    match pattern {
        None => {
            overview(info)
                + &info.audit.as_ref().map(|it| floats(info, it)).unwrap_or_default()
                + &names(info, LIST_LIMIT)
        }
        Some(pattern) => match names(info, usize::MAX).trim_start() {
            "" => format!("no export, symbol or import matches {pattern:?}\n"),
            names => names.into(),
        },
    }
}

fn overview(info: &samebits::Info) -> String {
    let (image, mut facts, mut sections) = (&info.image, Table::default(), Table::default());
    let runtime = image.c_runtime().map(|runtime| format!("{} ({})", runtime.product, runtime.library));
    facts.row([
        "file",
        &format!("{} {} {} for {}", image.architecture, image.format, image.kind, image.platform),
    ]);
    let mut modules = String::new();
    if let Some((dump, own)) = &image.dump {
        let extent = if dump.is_full { "all" } else { "only part" };
        facts.row([
            "dump",
            &format!("{} in a minidump with {extent} of its process's memory", dump.modules[*own].name),
        ]);
        modules = list("modules", &dump.modules, usize::MAX, |table, module| {
            table.row([&format!("{:#x}", module.addresses.start), &module.name]);
        });
    }
    facts.row(["built by", &image.toolchain.to_string()]);
    if let Some(packing) = image.packing() {
        facts.row(["packed", &packing.to_string()]);
    }
    facts.row(["target", &info.target.to_string()]);
    facts.row(["runtime", runtime.as_deref().unwrap_or("none imported: it is linked in, or not used")]);
    facts.row(["libraries", &if image.needed.is_empty() { "none".into() } else { image.needed.join(", ") }]);
    facts.row(["base", &format!("{:#x}", image.ghidra_base())]);
    if let Some(entry) = image.entry {
        facts.row(["entry", &format!("{:#x}", info.shown(entry))]);
    }
    for used in &info.names.used {
        facts.row([used.kind, &format!("{}, which adds {} names", used.path.display(), used.names)]);
    }
    facts.row(["start-up", info.start_up()]);
    for section in &image.sections {
        let (address, size) =
            (format!("{:#x}", info.shown(section.address)), format!("{} bytes", section.size));
        sections.row([&address, &section.permissions.to_string(), &section.name, &size]);
    }
    format!("{}{modules}\nsections ({})\n{}", facts.render(""), image.sections.len(), sections.render("  "))
}

fn floats(info: &samebits::Info, audit: &Audit) -> String {
    let (Counts { x87, vector, avx, fused, estimates, transcendentals }, mut table) =
        (audit.counts, Table::default());
    let counted = |sorts: &[(u64, &str)]| {
        let present: Vec<_> =
            sorts.iter().filter(|it| it.0 > 0).map(|(count, name)| format!("{count} {name}")).collect();
        if present.is_empty() { "none".into() } else { present.join(", ") }
    };
    if info.image.packing().is_some() {
        return String::new();
    }
    let is_arm = info.target.arch == samebits::abi::Arch::Arm64;
    table.row([
        "arithmetic",
        &counted(&[
            (x87, "x87"),
            (vector, if is_arm { "plain" } else { "SSE" }),
            (avx, "AVX"),
            (fused, "FMA"),
        ]),
    ]);
    if !is_arm {
        table.row([
            "by vendor",
            &counted(&[(estimates, "rcpps or rsqrtps"), (transcendentals, "x87 transcendentals")]),
        ]);
    }
    let lasting: Vec<_> = audit.changes.iter().filter(|it| it.is_lasting).collect();
    let mut brief: Vec<_> = audit.changes.iter().filter(|it| !it.is_lasting && !it.restores).collect();
    let count = brief.len();
    brief.sort_by_key(|it| &it.effect);
    brief.dedup_by_key(|it| &it.effect);
    let mut notes: Vec<String> = lasting.iter().take(CHANGE_LIMIT).map(|it| audit.describe(it)).collect();
    notes.extend(
        (lasting.len() > CHANGE_LIMIT)
            .then(|| format!("and {} more, which --json lists", lasting.len() - CHANGE_LIMIT)),
    );
    notes.extend((count > 0).then(|| format!("changes that their own function undoes ({count}), such as:")));
    notes.extend(brief.iter().take(CHANGE_LIMIT).map(|it| format!("  {}", audit.describe(it))));
    notes.extend(audit.unread.first().map(|at| {
        format!(
            "loads of a control word in bytes that were not read as code ({}), the first at {at:#x}",
            audit.unread.len()
        )
    }));
    notes.extend((!audit.imports.is_empty()).then(|| format!("it imports {}", audit.imports.join(", "))));
    notes.extend(notes.is_empty().then(|| "it never changes it".into()));
    notes.iter().enumerate().for_each(|(n, note)| table.row([if n == 0 { "float mode" } else { "" }, note]));
    for (name, version) in &audit.direct3d {
        table.row([
            "Direct3D",
            &format!("{name} uses version {version}, which leaves the x87 at 24 bits: --fpu d3d{version}"),
        ]);
    }
    table.section("floats")
}

fn names(info: &samebits::Info, limit: usize) -> String {
    let named = |table: &mut Table, named: &Named| {
        let address = named.address.map(|address| format!("{address:#x}")).unwrap_or_default();
        let forward = named.forward.as_ref().map(|(library, name)| format!(", to {name} in {library}"));
        table.row([&address, named.kind, &format!("{}{}", named.name, forward.unwrap_or_default())]);
        if let Some(demangled) = &named.demangled {
            table.row(["", "", &format!("  {demangled}")]);
        }
    };
    let imports = list("imports", &info.imports, limit, |table, import| {
        let note = [(import.weak, " (weak)"), (import.delayed, " (delayed)")].into_iter().find(|(is, _)| *is);
        let name = format!("{}{}", import.name, note.unwrap_or_default().1);
        table.row([import.library.as_deref().unwrap_or("-"), &name]);
    });
    list("exports", &info.exports, limit, named)
        + &list("other symbols", &info.symbols, limit, named)
        + &imports
}

fn list<T>(title: &str, items: &[T], limit: usize, row: impl Fn(&mut Table, &T)) -> String {
    let mut table = Table::default();
    items.iter().take(limit).for_each(|item| row(&mut table, item));
    if items.len() > limit {
        table.row([&format!("and {} more: give a pattern, or '*' for all", items.len() - limit)]);
    }
    if items.is_empty() {
        String::new()
    } else {
        format!("\n{title} ({})\n{}", items.len(), table.render("  "))
    }
}
