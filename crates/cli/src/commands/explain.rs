//! `samebits explain`.

use std::path::PathBuf;

use clap::Args;
use samebits::explain::{Explanation, Item};
use samebits::text::{address, fpcr, word, x87_word};
use samebits::{Error, Options, Target};

use crate::names::NameFiles;
use crate::output::{self, Status};
use crate::table::Table;

/// The most items of one sort, and the most instructions, that are shown without `--all`.
const ITEM_LIMIT: usize = 8;
const LINE_LIMIT: usize = 400;

#[derive(Args)]
pub struct Explain {
    /// The executable, library or minidump
    binary: PathBuf,
    /// The function's name, address or prototype
    function: String,
    /// The function's address in hexadecimal, as Ghidra shows it, in place of its name
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    at: Option<u64>,
    /// Show every item and every instruction of a long function
    #[arg(long)]
    all: bool,
    /// Whose layouts and conventions apply: msvc, mingw, sysv or apple [default: as the file shows]
    #[arg(long)]
    abi: Option<String>,
    /// Take the file as bare code for a target such as win32, linux64 or linux-arm64
    #[arg(long, value_name = "TARGET", requires = "base")]
    raw: Option<Target>,
    /// The address of its first byte
    #[arg(long, value_name = "ADDRESS", value_parser = address, requires = "raw")]
    base: Option<u64>,
    /// In a minidump, the module that holds the function [default: the program]
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// In a universal Mach-O file, the slice: arm64, arm64e or x86_64
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,
    /// The x87 control word at the call [default: the system's]
    #[arg(long, value_name = "WORD|d3d8|d3d9", value_parser = x87_word)]
    fpu: Option<u16>,
    /// MXCSR at the call [default: the system's]
    #[arg(long, value_name = "WORD", value_parser = word)]
    mxcsr: Option<u16>,
    /// ARM64's FPCR at the call [default: the system's]
    #[arg(long, value_name = "WORD", value_parser = fpcr)]
    fpcr: Option<u32>,
    #[command(flatten)]
    names: NameFiles,
}

impl Explain {
    pub fn run(self, json: bool) -> Result<Status, Error> {
        let Explain { abi, module, arch, fpu, mxcsr, fpcr, .. } = self;
        let (names, raw) = (self.names.sources(), self.raw.zip(self.base));
        let options = Options { abi, module, arch, fpu, mxcsr, fpcr, names, raw, ..Options::default() };
        let function = self.at.map_or(self.function, |at| format!("{at:#x}"));
        let explanation = Explanation::read(&self.binary, &function, &options)?;
        explanation.warnings.iter().for_each(|warning| output::tell(format_args!("warning: {warning}")));
        Ok(output::answer(&explanation, json, |it| describe(it, self.all)))
    }
}

/// Without `all`, long lists are cut.
pub fn describe(it: &Explanation, all: bool) -> String {
    let limit = |limit| if all { usize::MAX } else { limit };
    [signature(it), structures(it), items(it, limit(ITEM_LIMIT)), listing(it, limit(LINE_LIMIT))].concat()
}

fn signature(explanation: &Explanation) -> String {
    let (mut facts, mut parameters, mut unsure) = (Table::default(), Table::default(), Table::default());
    facts.row(["function", &format!("{} at {:#x}", explanation.name, explanation.address)]);
    explanation.declared.iter().for_each(|it| facts.row(["declared", it]));
    let title = if explanation.structures.is_empty() { "prototype" } else { "inferred" };
    facts.row([title, &explanation.declaration]);
    facts
        .row(["convention", &format!("{}: {}", explanation.convention, explanation.evidence.join(", and "))]);
    for it in explanation.parameters.iter().chain(&explanation.result) {
        parameters.row([&it.name, &it.place, &it.ty, &it.evidence]);
    }
    explanation.unsure.iter().for_each(|it| unsure.row([it]));
    facts.render("") + &parameters.section("arguments and result") + &unsure.section("unsure")
}

fn structures(explanation: &Explanation) -> String {
    let (mut options, mut whole) = (Table::default(), Table::default());
    explanation.structures.iter().for_each(|it| options.row([&format!("--struct '{}'", it.half_known())]));
    if !explanation.structures.is_empty() {
        whole.row([&explanation.prototype()]);
    }
    options.section("structures, as far as this function reaches")
        + &whole.section("prototype, with these structures in C")
}

fn items(explanation: &Explanation, limit: usize) -> String {
    let mut sorts: Vec<Vec<&Item>> = Vec::new();
    for item in &explanation.items {
        match sorts.iter_mut().find(|sort| sort[0].message == item.message) {
            Some(sort) => sort.push(item),
            None => sorts.push(vec![item]),
        }
    }
    let (mut table, mut calls) = (Table::default(), Table::default());
    for sort in sorts {
        table.row([&sort[0].message]);
        sort.iter().take(limit).for_each(|it| table.row([&format!("  {:#x}", it.address), &it.rust]));
        if sort.len() > limit {
            table.row([&format!("  and {} more, which --all shows", sort.len() - limit)]);
        }
    }
    explanation.calls.iter().for_each(|(at, name)| calls.row([&format!("{at:#x}"), name]));
    table.section("a port must copy") + &calls.section("it calls, and a port must copy these too")
}

fn listing(explanation: &Explanation, limit: usize) -> String {
    let mut table = Table::default();
    for line in explanation.lines.iter().take(limit) {
        let notes =
            if line.notes.is_empty() { String::new() } else { format!("; {}", line.notes.join("; ")) };
        table.row([
            &format!("{:#x}{}", line.address, if line.is_target { ":" } else { "" }),
            &line.text,
            &notes,
        ]);
    }
    if explanation.lines.len() > limit {
        table.row([&format!("and {} more, which --all shows", explanation.lines.len() - limit)]);
    }
    table.section("code")
}
