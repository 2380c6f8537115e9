//! Why a port differs, by experiment.
//!
//! The original is run again with some operations done in one of the ways that ports commonly do them.
//! A change is a cause if the original then gives the port's bits on mismatches, and still does on matches.

mod advice;
mod divisions;
mod evidence;
mod experiment;
mod explanation;
mod floats;
mod integers;
mod lab;
mod maths;
mod reorder;
mod search;
mod variant;

use evidence::Evidence;
pub use explanation::Explanation;
use lab::Lab;
use search::Search;

use super::job::Job;
use super::order::Inquiry;
use super::tally::{Case, Tally};
use crate::{Error, Runner};

/// The mismatches and the matches that the search begins with.
const WORKING: [usize; 2] = [32, 48];
/// The instructions that each round of the search may run.
const WORK: [u64; 2] = [4_000_000, 2_000_000];
/// The instructions in one pass over the cases that its answer is checked on.
const CHECK: u64 = 150_000;

/// The causes of the mismatches that are not of NaNs alone, and the number that they explain together.
pub(super) fn explain(
    job: &Job,
    runner: &mut Runner,
    tally: &Tally,
    matches: &[Case],
) -> Result<(Vec<Explanation>, u64), Error> {
    let (total, budget, mut sample) =
        (tally.different.count, runner.budget, Vec::from_iter(tally.sample.cases()));
    let mut inquiry = Inquiry::new(job, runner);
    // Each cause has the number of sampled cases that it explains, until they are scaled below.
    let (mut causes, open) = match inquiry.as_mut().and_then(|it| it.explain(&sample, false)) {
        Some((cause, explained)) if 10 * explained.len() >= 9 * sample.len() => (
            vec![Explanation { mismatches: explained.len() as u64, ..cause }],
            sample.len() - explained.len(),
        ),
        _ => {
            let odds = (tally.compared() - tally.mismatches()) as f64 / total as f64;
            let mut evidence = Evidence { mismatches: sample, matches: matches.iter().collect(), odds };
            let (mut causes, rest) = experiment(job, &mut evidence, budget)?;
            let (order, explained) = inquiry.and_then(|mut it| it.explain(&rest, true)).unzip();
            let explained = explained.unwrap_or_default().len();
            causes.extend(order.map(|cause| Explanation { mismatches: explained as u64, ..cause }));
            sample = evidence.mismatches;
            (causes, rest.len() - explained)
        }
    };
    let scaled = |count: u64| (u128::from(total) * u128::from(count) / sample.len() as u128) as u64;
    for cause in &mut causes {
        (cause.mismatches, cause.sampled) =
            (scaled(cause.mismatches), Some(sample.len() as u64).filter(|&it| it < total));
    }
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.mismatches));
    Ok((causes, scaled((sample.len() - open) as u64)))
}

/// Changes the original's operations. It cuts `whole` to what the work allows, and gives the cases left open.
fn experiment<'a>(
    job: &Job,
    whole: &mut Evidence<'a>,
    budget: u64,
) -> Result<(Vec<Explanation>, Vec<&'a Case>), Error> {
    let function = &job.call.function;
    let mut calls = vec![job.call.clone()];
    for same_format in [true, false] {
        calls.extend(maths::replaced(function, same_format)?.map(|binary| job.call_in(binary)).transpose()?);
    }
    let working = whole.first(WORKING[0], WORKING[1]);
    let mut lab = Lab::new(job, &calls, &[&*working.mismatches, &working.matches].concat(), budget)?;
    let count = ((CHECK / lab.mean) as usize).max(WORKING[0]);
    *whole = whole.first(count, count);
    let own = function.module().span();
    let mut search = Search { lab: &mut lab, evidence: working, options: Vec::new(), own };
    let mut changes = Vec::new();
    for work in WORK {
        search.lab.work = work;
        search.survey();
        changes = search.run(changes);
        // The cases that the answer gets wrong show what a few cases could not.
        let (missed, spoiled) =
            (search.lab.failures(&changes, &whole.mismatches), search.lab.failures(&changes, &whole.matches));
        if changes.is_empty() || (missed.is_empty() && spoiled.is_empty()) {
            break;
        }
        let Evidence { mismatches, matches, .. } = &mut search.evidence;
        mismatches.splice(..0, missed.into_iter().take(WORKING[0] / 2));
        matches.splice(..0, spoiled.into_iter().take(WORKING[0] / 2));
    }
    let options = search.options;
    while !changes.is_empty() && !whole.supports(&mut lab, &changes) {
        changes.pop();
    }
    let causes = explanation::of_changes(&mut lab, &changes, &options, &whole.mismatches);
    Ok((causes, lab.failures(&changes, &whole.mismatches)))
}
