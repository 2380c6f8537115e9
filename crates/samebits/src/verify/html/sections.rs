//! The parts of one report's place on a page.

use std::fmt::Display;

use super::markup::{Markup, element, group, leaf, text};
use super::plot::plot;
use crate::verify::{Example, Explanation, Input, Line, Report, Skipped, words};
use crate::{Typed, bits};

/// The most examples of each kind, and the most rows in a list.
const EXAMPLES: usize = 3;
const ROWS: usize = 16;

/// `index` keeps the anchors of one report apart from another's.
pub(super) fn all(report: &Report, index: usize) -> Markup {
    let unexplained = words::unexplained(report)
        .map(|(title, advice)| group("section.cause", [leaf("h3", title), leaf("p", advice)]));
    let examples = report.examples_by_kind().flat_map(|kind| kind.iter().take(EXAMPLES)).map(example);
    let examples =
        (!report.examples.is_empty()).then(|| section("Examples", group("div.examples", examples)));
    let sections = [
        group("ul.notes", words::notes(report).into_iter().map(|note| leaf("li", note))),
        report.causes.iter().map(|it| cause(report, it, index)).chain(unexplained).collect(),
        report.profile.iter().map(plot).chain(examples).collect(),
        report.skipped.iter().map(|it| skipped(report, it)).collect(),
        [true, false].into_iter().filter_map(|are_written| globals(report, are_written)).collect(),
        [false, true].into_iter().filter_map(|are_written| fields(report, are_written)).collect(),
        listing(report, index),
        conditions(report),
    ];
    group("div.body", sections)
}

fn section(title: impl Display, content: Markup) -> Markup {
    group("section", [leaf("h3", title), content])
}

/// A table, which scrolls by itself if it is too wide.
fn table(tag: &'static str, rows: impl IntoIterator<Item = Markup>) -> Markup {
    group("div.scroll", [group(tag, rows)])
}

fn row<const N: usize>(cells: [&dyn Display; N]) -> Markup {
    group("tr", cells.map(|cell| leaf("td", cell)))
}

fn terms(terms: impl IntoIterator<Item = (&'static str, Markup)>) -> Markup {
    group("dl", terms.into_iter().flat_map(|(term, meaning)| [leaf("dt", term), group("dd", [meaning])]))
}

/// Advice has code between backticks.
fn advice(advice: &str) -> Markup {
    advice
        .split('`')
        .enumerate()
        .map(|(n, part)| if n % 2 == 0 { text(part) } else { leaf("code", part) })
        .collect()
}

fn cause(report: &Report, cause: &Explanation, index: usize) -> Markup {
    let sites = cause.instructions.iter().take(ROWS).map(|site| {
        let instruction = words::instruction(site);
        let target = format!("#at-{index}-{:x}", site.address);
        let link = element("a", &[("href", &target)], [text(format_args!("{:#x}", site.address))]);
        group("div.site", [link, text(format_args!(" {instruction}"))])
    });
    let more = (cause.instructions.len() > ROWS).then(|| text("and more"));
    let sites = (!cause.instructions.is_empty()).then(|| ("At", sites.chain(more).collect()));
    let parts = [
        leaf("h3", format_args!("Cause: {}", cause.kind)),
        group("p", [advice(&cause.message), text(" "), text(words::share(report, cause))]),
        terms(sites.into_iter().chain([("Rust", advice(&cause.rust)), ("C", advice(&cause.c))])),
    ];
    group("section.cause", parts)
}

/// The bits of a scalar. Those of anything larger say less than its value.
fn short_bits(typed: &Typed) -> String {
    if typed.ty.as_scalar().is_some() { bits(&typed.bytes) } else { String::new() }
}

fn inputs(input: &Input) -> Markup {
    input.values.iter().map(|(name, typed)| row([name, &typed.value(), &short_bits(typed)])).collect()
}

fn example(example: &Example) -> Markup {
    let differences = example.differences.iter().take(ROWS).flat_map(|it| {
        let side = |index: usize, who: &str, typed: &Typed| match &it.places {
            Some(places) => row([&format_args!("{}, {who}", it.path), &places[index]]),
            None => row([&format_args!("{}, {who}", it.path), &typed.value(), &short_bits(typed)]),
        };
        let distance =
            it.ulps.map(|ulps| group("tr.distance", [leaf("td", ""), leaf("td", words::distance(ulps))]));
        [side(0, "original", &it.original), side(1, "port", &it.port)].into_iter().chain(distance)
    });
    let rows = [group("tbody", [inputs(&example.input)]), group("tbody.outputs", differences)];
    let mishap = example.port.as_ref().err().map(|why| leaf("pre", why));
    group(
        "div.example",
        [leaf("h4", words::case(&example.input)), table("table", rows)]
            .into_iter()
            .chain(words::onset(example).map(|it| leaf("p", it)))
            .chain(mishap),
    )
}

fn skipped(report: &Report, skipped: &Skipped) -> Markup {
    let title =
        format!("Not compared: {} {}", words::cases(skipped.count), words::skip(report, skipped.reason));
    let first = table("table", skipped.inputs.first().map(inputs));
    section(
        title,
        [first].into_iter().chain(skipped.error.as_ref().map(|error| leaf("pre", error))).collect(),
    )
}

fn fields(report: &Report, are_written: bool) -> Option<Markup> {
    let mut all = report.fields.iter().filter(|it| it.is_written == are_written).peekable();
    all.peek()?;
    let rows = all.take(ROWS).map(|it| group("tr", words::field(it).map(|cell| leaf("td", cell))));
    Some(section(words::fields(are_written), table("table", rows)))
}

fn globals(report: &Report, are_written: bool) -> Option<Markup> {
    let mut all = report.globals.iter().filter(|it| it.is_written == are_written).peekable();
    all.peek()?;
    let rows = all.map(|it| {
        row([&it.place, &format_args!("{} bytes", it.length), &format_args!("by {:#x}", it.instruction)])
    });
    Some(section(words::globals(are_written), table("table", rows)))
}

fn listing(report: &Report, index: usize) -> Markup {
    let content = report.listing().map(|listing| {
        let unrun = listing.lines.iter().filter(|line| !line.ran).count();
        let notes = [
            words::coverage(report),
            (unrun > 0)
                .then(|| format!("{unrun} of the instructions below never ran, so they were not checked")),
            listing.is_cut.then(|| "more code is left out".into()),
        ];
        let notes = leaf("p.note", notes.into_iter().flatten().collect::<Vec<_>>().join("; "));
        Markup::from_iter([
            notes,
            table("table.code", listing.lines.iter().map(|it| line(report, it, index))),
        ])
    });
    section("The original", content.unwrap_or_else(|error| leaf("pre", error)))
}

fn line(report: &Report, line: &Line, index: usize) -> Markup {
    let kinds: Vec<_> = line.causes.iter().map(|&cause| report.causes[cause].kind).collect();
    let (tag, mark) = match line.directions {
        _ if !kinds.is_empty() => ("tr.guilty", &*kinds.join(", ")),
        _ if !line.ran => ("tr.unrun", "never ran"),
        Some([true, false]) => ("tr.one-way", "always jumped"),
        Some([false, true]) => ("tr.one-way", "never jumped"),
        Some(_) => ("tr", "both ways"),
        None => ("tr", ""),
    };
    let instruction = line.instruction.text.clone().unwrap_or_else(|| line.instruction.hex());
    let cells = [leaf("td", format_args!("{:x}", line.address)), leaf("td", mark), leaf("td", instruction)];
    let anchor = [("id", &format!("at-{index}-{:x}", line.address) as _)];
    let label =
        line.label.as_ref().map(|label| group("tr", [element("th", &[("colspan", &3)], [text(label)])]));
    label.into_iter().chain([element(tag, &anchor[..kinds.len().min(1)], cells)]).collect()
}

/// What the verdict depends on.
fn conditions(report: &Report) -> Markup {
    let name =
        report.binary.as_ref().and_then(|it| it.path().file_name()).map(|it| it.to_string_lossy().into());
    let mut rows = Vec::from_iter(name.or_else(|| words::recording(report)).map(|name| ("binary", name)));
    rows.extend(words::source(report).map(|source| ("cases", source)));
    rows.extend(report.settings.ranges.iter().map(|(name, values)| ("range", format!("{name}={values}"))));
    rows.extend(
        report
            .mode
            .words()
            .iter()
            .map(|word| (word.name, format!("{word}, {}", report.mode_origin.of(word)))),
    );
    rows.extend(report.trials.iter().map(|trial| ("also", words::trial(trial))));
    rows.extend(report.mode_left.map(|left| ("left", left.to_string())));
    rows.extend(report.reliances.iter().map(|reliance| ("used", reliance.to_string())));
    if let Some(process) = report.binary.as_ref().map(|it| it.process()) {
        if process.dump().is_none() {
            rows.extend(process.libraries.iter().map(|library| ("linked", library.name.clone())));
            rows.extend((!process.start_up.ran).then(|| ("start-up", "not run".into())));
        }
        let skipped = process.start_up.skipped.iter().take(ROWS);
        rows.extend(skipped.map(|it| ("skipped", format!("{}: {}", it.function, it.cause))));
    }
    section("Conditions", terms(rows.into_iter().map(|(term, meaning)| (term, text(meaning)))))
}
