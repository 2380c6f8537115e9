//! A report in words.

use std::fmt::Write;

use super::words::{self, cases, distance};
use super::{Difference, Example, Explanation, Input, Profile, Report, Skip, Skipped, Verdict};
use crate::{Site, Typed, bits};

use crate::table::{Table, mode_rows, process_rows, value_row};

/// The most examples of each kind, and the most differences in each. JSON has more.
const EXAMPLES: usize = 3;
const DIFFERENCES: usize = 6;
/// The most characters of an input's value.
const VALUE_LENGTH: usize = 400;
/// The most instructions or globals in a list, and the most rows that say where mismatches lie.
const SITES: usize = 8;
const STRETCHES: usize = 8;

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&describe(self, &|input| format!("with the arguments {}", input.arguments.join(", "))))
    }
}

impl Report {
    /// For a test.
    ///
    /// # Panics
    /// With the whole report, unless its verdict is a match.
    #[track_caller]
    pub fn assert_match(&self) {
        assert!(self.verdict == Verdict::Match, "{self}");
    }
}

/// Describes a report. `repeat` gives the command that runs a case again.
pub fn describe(report: &Report, repeat: &dyn Fn(&Input) -> String) -> String {
    let mut sections = vec![verdict(report)];
    sections.extend(report.causes.iter().map(|it| cause(report, it)));
    sections.extend(words::unexplained(report).map(|(title, advice)| format!("{title}\n  {advice}\n")));
    sections.extend(report.profile.iter().filter(|it| it.is_only_input).map(profile));
    for kind in report.examples_by_kind() {
        let shown = if kind[0].nan_only && report.nan_only < report.mismatches { 1 } else { EXAMPLES };
        sections.extend(kind.iter().take(shown).map(|it| example(it, &repeat(&it.input))));
    }
    with_limits(report, sections)
}

/// Describes what has been recorded.
pub fn describe_recorded(report: &Report) -> String {
    let mut text =
        format!("{}  {}: {}", recorded(report), report.function.escape_debug(), cases(report.compared));
    let notes = report.settings.tolerances().into_iter().map(|it| format!("on replay: {it}"));
    notes.chain(report.warnings.iter().cloned()).for_each(|note| _ = write!(text, "\n  {note}"));
    with_limits(report, vec![text + "\n"])
}

/// The verdict of a run that had no port.
pub fn recorded(report: &Report) -> &'static str {
    match report.verdict {
        Verdict::Match => "RECORDED",
        Verdict::NothingCompared => "NOTHING RECORDED",
        _ => words::verdict(report).0,
    }
}

/// Adds what was not compared, and what the verdict depends on.
fn with_limits(report: &Report, mut sections: Vec<String>) -> String {
    sections.extend(report.skipped.iter().map(|it| skipped(report, it)));
    sections.extend(fields(report).chain(globals(report)));
    sections.push(conditions(report));
    sections.join("\n")
}

fn verdict(report: &Report) -> String {
    let (word, sentence) = words::verdict(report);
    let mut text = format!("{word}  {}: {sentence}", report.function.escape_debug());
    words::notes(report).iter().for_each(|note| _ = write!(text, "\n  {note}"));
    text + "\n"
}

fn cause(report: &Report, cause: &Explanation) -> String {
    let share = words::share(report, cause);
    let mut table = Table::default();
    for (position, site) in cause.instructions.iter().take(SITES).enumerate() {
        site_row(&mut table, if position == 0 { "at" } else { "" }, site, "");
    }
    if cause.instructions.len() > SITES {
        table.row(["", &format!("and {} more", cause.instructions.len() - SITES)]);
    }
    table.row(["Rust", &cause.rust]);
    table.row(["C", &cause.c]);
    format!("Cause: {}\n  {}\n  {share}\n{}", cause.kind, cause.message, table.render("  "))
}

fn site_row(table: &mut Table, label: &str, site: &Site, note: &str) {
    let text = words::instruction(site);
    let place = site.symbol.as_ref().map(|symbol| format!("  ({symbol})")).unwrap_or_default();
    table.row([label, &format!("{:#x}  {text}{place}{note}", site.address)]);
}

/// The bands, joined into a few stretches of neighbours.
fn profile(profile: &Profile) -> String {
    let mut table = Table::default();
    for bands in profile.bands.chunks(profile.bands.len().div_ceil(STRETCHES).max(1)) {
        let [from, to] =
            [&bands[0].ends[0], &bands[bands.len() - 1].ends[1]].map(|end| end.value().to_string());
        let ulps =
            bands.iter().filter_map(|it| it.ulps).max().map(|ulps| format!("at most {}", distance(ulps)));
        let count = cases(bands.iter().map(|it| it.mismatches).sum());
        table.row([&format!("{from} to {to}"), &count, &ulps.unwrap_or_default()]);
    }
    format!("Where they differ, by {}\n{}", profile.input.escape_debug(), table.render("  "))
}

fn fields(report: &Report) -> impl Iterator<Item = String> {
    [false, true].into_iter().filter_map(|is_written| {
        let mut table = Table::default();
        for [place, instruction, advice] in
            report.fields.iter().filter(|it| it.is_written == is_written).map(words::field)
        {
            table.row([&place, &instruction, &advice]);
        }
        Some(table.render("  "))
            .filter(|rows| !rows.is_empty())
            .map(|rows| format!("{}\n{rows}", words::fields(is_written)))
    })
}

/// What the original touched beside its arguments.
fn globals(report: &Report) -> impl Iterator<Item = String> {
    [true, false].into_iter().filter_map(|is_written| {
        let title = words::globals(is_written);
        let (mut table, mut all) =
            (Table::default(), report.globals.iter().filter(|it| it.is_written == is_written));
        for it in all.by_ref().take(SITES) {
            table.row([
                &it.place.to_string(),
                &format!("{} bytes", it.length),
                &format!("by {:#x}", it.instruction),
            ]);
        }
        all.next().inspect(|_| table.row(["and more"]));
        Some(table.render("  ")).filter(|rows| !rows.is_empty()).map(|rows| format!("{title}\n{rows}"))
    })
}

fn inputs(table: &mut Table, input: &Input) {
    for (name, typed) in &input.values {
        let text = typed.value().to_string();
        match text.char_indices().nth(VALUE_LENGTH) {
            Some((end, _)) => table.row([name, &format!("{} ...", &text[..end])]),
            None => value_row(table, name, typed, ""),
        }
    }
}

fn example(example: &Example, command: &str) -> String {
    let (mut given, mut results) = (Table::default(), Table::default());
    inputs(&mut given, &example.input);
    example.differences.iter().take(DIFFERENCES).for_each(|it| difference(&mut results, it));
    if example.differences.len() > DIFFERENCES {
        results.row(["and more"]);
    }
    let mut mishap: String = words::onset(example).map(|it| format!("  {it}\n")).collect();
    if let Err(why) = &example.port {
        for (name, typed) in &example.original {
            results.row([name, "original", &typed.value().to_string()]);
        }
        mishap = format!("  {}\n", why.to_string().replace('\n', "\n  "));
    }
    let (given, results) = (given.render("  "), results.render("  "));
    let title = words::case(&example.input);
    format!("{title}\n{given}{results}{mishap}  repeat: {command}\n")
}

fn difference(table: &mut Table, difference: &Difference) {
    let distance = difference.ulps.map(distance).unwrap_or_default();
    let mut row = |path: &str, side: &str, typed: &Typed, place: Option<&String>, note: &str| match place {
        Some(place) => table.row([path, side, place]),
        None => {
            table.row([path, side, &typed.value().to_string(), &format!("bits {}", bits(&typed.bytes)), note])
        }
    };
    let place = |side: usize| difference.places.as_ref().map(|places| &places[side]);
    row(&difference.path, "original", &difference.original, place(0), "");
    row("", "port", &difference.port, place(1), &distance);
}

fn skipped(report: &Report, skipped: &Skipped) -> String {
    let reason = words::skip(report, skipped.reason);
    let mut table = Table::default();
    skipped.inputs.iter().take(1).for_each(|input| inputs(&mut table, input));
    let detail = match (skipped.reason, &skipped.error) {
        (Skip::Endless, _) => {
            let name = skipped.inputs[0].values.first().map_or("x", |(name, _)| name).escape_debug();
            format!(
                "  keep to the values that the game uses, as in --range '{name}=0..1000', or raise --budget\n"
            )
        }
        (_, Some(error)) => format!("  {}\n", error.to_string().replace('\n', "\n  ")),
        (_, None) => String::new(),
    };
    format!("Not compared: {} {reason}, such as\n{}{detail}", cases(skipped.count), table.render("  "))
}

/// What the verdict depends on.
fn conditions(report: &Report) -> String {
    let mut table = Table::default();
    words::source(report).inspect(|source| table.row(["cases", source]));
    if let Some(coverage) = words::coverage(report) {
        table.row(["coverage", &coverage]);
        for it in report.coverage.one_way.iter().take(SITES) {
            site_row(
                &mut table,
                "",
                &it.site,
                if it.always_taken { "  always jumped" } else { "  never jumped" },
            );
        }
    }
    mode_rows(
        &mut table,
        (report.mode, report.mode_origin),
        report.trials.iter().map(words::trial).chain(report.x87_evidence().iter().cloned()),
    );
    if let Some(left) = report.mode_left {
        table.row(["changed", &format!("the original left another float mode: {left}")]);
    }
    report.reliances.iter().for_each(|reliance| table.row(["used", &reliance.to_string()]));
    words::recording(report).inspect(|binary| table.row(["recorded", &format!("from {binary}")]));
    report.binary.iter().for_each(|binary| process_rows(&mut table, binary.process()));
    table.render("")
}
