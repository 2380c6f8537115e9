//! What a report says in words, the same in a terminal and on a page.

use super::{Example, Explanation, Input, LooseField, Report, Skip, Trial, Verdict};

/// A number with commas between its thousands.
pub fn thousands(number: impl Into<u128>) -> String {
    match number.into() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", thousands(large / 1000), large % 1000),
    }
}

/// `1 case`, `2,000 cases`.
pub fn cases(count: u64) -> String {
    format!("{} case{}", thousands(count), if count == 1 { "" } else { "s" })
}

/// How far apart two floats are.
pub fn distance(ulps: u128) -> String {
    match ulps {
        0 => "the other zero".into(),
        1 => "1 ULP away".into(),
        _ => format!("{ulps} ULPs away"),
    }
}

/// The verdict in a word or two, and in a sentence.
pub fn verdict(report: &Report) -> (&'static str, String) {
    let compared = cases(report.compared);
    match report.verdict {
        Verdict::Match if !report.settings.tolerances().is_empty() => {
            ("MATCH", format!("the port agrees, within tolerances, on {compared}"))
        }
        Verdict::Match => ("MATCH", format!("the port gives the same bits on {compared}")),
        Verdict::Mismatch => {
            ("MISMATCH", format!("the port differs on {} of {compared}", thousands(report.mismatches)))
        }
        Verdict::Astray => (
            "ASTRAY",
            format!("the port agrees on {compared}, but they are not the cases that the check asks for"),
        ),
        Verdict::NothingCompared => ("NOTHING COMPARED", "the original gave no result to compare".into()),
    }
}

/// What qualifies the verdict.
pub fn notes(report: &Report) -> Vec<String> {
    let settings = &report.settings;
    let is_whole = report.exhaustive && report.compared == report.cases && settings.shard.1 == 1;
    let is_narrowed = settings.finite || !settings.ranges.is_empty() || !settings.lengths.is_empty();
    let whole = if is_narrowed { "that is every input in the chosen ranges" } else { "that is every input" };
    let counts = [
        (settings.any_nan || settings.ulps.is_some(), format!("that let {} pass", cases(report.tolerated))),
        (
            report.nan_only > 0,
            format!("in {}, only the sign or payload of a NaN differs", cases(report.nan_only)),
        ),
        (report.mishaps > 0, format!("in {}, the port gave no result", cases(report.mishaps))),
        (report.cut_short, "the run ended early because of that".into()),
        (
            report.compared < report.cases,
            format!("{} could not be compared", cases(report.cases - report.compared)),
        ),
    ];
    let counts = counts.into_iter().filter_map(|(holds, note)| holds.then_some(note));
    let first = is_whole.then(|| whole.into()).into_iter().chain(settings.tolerances());
    first.chain(counts).chain(report.warnings.iter().cloned()).collect()
}

/// How many of the mismatches a cause explains.
pub fn share(report: &Report, cause: &Explanation) -> String {
    let all = thousands(report.mismatches);
    let share = match (cause.mismatches == report.mismatches, cause.sampled) {
        _ if report.mismatches == 1 => return "That explains the mismatch.".into(),
        (true, None) => "all".into(),
        (true, Some(sampled)) => format!("all {sampled} that were tried of the"),
        (false, None) => format!("{} of the", thousands(cause.mismatches)),
        (false, Some(sampled)) => {
            let percent = 100.0 * cause.mismatches as f64 / report.mismatches as f64;
            format!("about {percent:.0}%, going by {sampled}, of the")
        }
    };
    format!("That explains {share} {all} mismatches.")
}

/// A title and advice for the mismatches that have no cause, if causes were looked for and there are any.
pub fn unexplained(report: &Report) -> Option<(String, &'static str)> {
    let about = if report.causes.iter().any(|it| it.sampled.is_some()) { "about " } else { "" };
    let advice = "No other way of computing that was tried gives the port's bits. Compare its logic and its constants.";
    (report.unexplained > 0 && report.settings.finds_causes)
        .then(|| (format!("Unexplained: {about}{}", cases(report.unexplained)), advice))
}

/// The instruction at a site, or nothing if it cannot be decoded.
pub(super) fn instruction(site: &os::Site) -> &str {
    site.instruction.as_ref().and_then(|it| it.text.as_deref()).unwrap_or_default()
}

/// What a case is called.
pub fn case(input: &Input) -> String {
    input.line.map_or_else(|| format!("case {}", input.case), |line| format!("the case on line {line}"))
}

/// Where an example of a check first goes wrong.
pub fn onset(example: &Example) -> impl Iterator<Item = String> {
    let tick = example
        .tick
        .map(|tick| format!("tick {} is the first that differs, counted from 0", thousands(tick as u64)));
    tick.into_iter().chain(example.divergence.as_ref().map(ToString::to_string))
}

/// The title of the fields that the original writes, or of those that it reads.
pub fn fields(are_written: bool) -> &'static str {
    match are_written {
        true => "The original writes fields that nothing compares",
        false => "The original reads fields that nothing supplied, so they were zero",
    }
}

/// Where a field is, what touched it, and what to write for it.
pub fn field(field: &LooseField) -> [String; 3] {
    let instruction = instruction(&field.site);
    let advice = match &field.place {
        Some(place) => format!("bind or set {place}"),
        None => format!("add to [structs.{}]: {}", field.structure, field.declaration()),
    };
    [
        format!("{}+{:#x}, {} bytes", field.object, field.offset, field.size),
        format!("{:#x}  {instruction}", field.site.address),
        advice,
    ]
}

/// Which cases were not compared: `on which …`.
pub fn skip(report: &Report, reason: Skip) -> String {
    match reason {
        Skip::Fault => "on which the original cannot finish".into(),
        Skip::Endless => {
            format!("on which the original does not end in {} instructions", thousands(report.budget))
        }
        Skip::Contents => "on which the original leaves a string or a vector that cannot be read".into(),
        Skip::Pointer => "on which the original returns a pointer that leads outside the arguments".into(),
    }
}

/// The title of the globals that the original writes, or of those that it reads.
pub fn globals(are_written: bool) -> &'static str {
    match are_written {
        true => "The original writes globals that nothing compares",
        false => {
            "The original reads globals that nothing has set; give the game's values with --set or --setup"
        }
    }
}

/// How many cases there were and where they came from, unless there was one from arguments.
pub fn source(report: &Report) -> Option<String> {
    let (settings, (index, count)) = (&report.settings, report.settings.shard);
    let shard = if count > 1 { format!(", shard {index}/{count}") } else { String::new() };
    let source = match (report.given, settings.cases) {
        _ if report.exhaustive => "exhaustive".into(),
        (0, _) => format!("seed {}", settings.seed),
        (_, None) => "from your file".into(),
        (given, Some(_)) => format!("{} from your file, then seed {}", thousands(given), settings.seed),
    };
    settings.arguments.is_none().then(|| format!("{}, {source}{shard}", thousands(report.cases)))
}

/// The binary for which a recording stood in.
pub fn recording(report: &Report) -> Option<String> {
    report
        .recording
        .as_ref()
        .map(|it| format!("{}, SHA-256 {}", it.name.escape_debug(), it.sha256.escape_debug()))
}

/// How many branches went both ways, unless there are none or there was one case from arguments.
pub fn coverage(report: &Report) -> Option<String> {
    let (branches, both) = (report.coverage.branches, report.coverage.directions - report.coverage.branches);
    (branches > 0 && report.settings.arguments.is_none())
        .then(|| format!("{both} of the {branches} branches reached went both ways"))
}

/// How the port fares under another x87 control word.
pub fn trial(trial: &Trial) -> String {
    let effect = match (trial.changes_results, trial.mismatches) {
        (false, _) => "the same on".into(),
        (true, 0) => "other results, and the port matches".into(),
        (true, count) => format!("other results, and the port differs on {} of", thousands(count)),
    };
    let word = &trial.mode.words()[0].bits;
    format!("games also run at --fpu {word}: the original gives {effect} the first {}", cases(trial.compared))
}
