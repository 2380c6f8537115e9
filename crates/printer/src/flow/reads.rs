//! Writing an element or a routine's result where it is used, if that is once and nothing comes between.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::Statement::{self, *};
use super::variables::own_words;
use crate::rust::names::words;

/// A statement that would grow longer than this keeps its variable.
const LENGTH_LIMIT: usize = 140;

/// `reads` are the variables that only name such a value.
pub fn inline(statements: &mut Vec<Statement>, reads: &FxHashSet<String>) {
    loop {
        let mut counts = FxHashMap::default();
        statements.iter().for_each(|it| count(it, &mut counts));
        if !drop_unused(statements, &counts) {
            return inline_in(statements, reads, &counts);
        }
    }
}

/// Removes the variables that a shorter way to write their users has left unused. Tells whether there was one.
fn drop_unused(statements: &mut Vec<Statement>, counts: &FxHashMap<String, usize>) -> bool {
    let before = statements.len();
    let is_call = |text: &str| {
        text.split_once('(').is_some_and(|it| !it.0.is_empty() && !it.0.contains(['.', ' ', '[']))
    };
    statements.retain(
        |it| !matches!(it, Assign(names, text) if names.iter().all(|it| counts[it] == 1) && !is_call(text)),
    );
    let has_dropped = statements.len() < before;
    statements
        .iter_mut()
        .flat_map(Statement::bodies_mut)
        .fold(has_dropped, |any, it| drop_unused(it, counts) | any)
}

fn count(statement: &Statement, counts: &mut FxHashMap<String, usize>) {
    own_words(statement).into_iter().for_each(|it| *counts.entry(it.into()).or_default() += 1);
    statement.bodies().into_iter().flatten().for_each(|it| count(it, counts));
}

fn inline_in(statements: &mut Vec<Statement>, reads: &FxHashSet<String>, counts: &FxHashMap<String, usize>) {
    statements.iter_mut().flat_map(Statement::bodies_mut).for_each(|it| inline_in(it, reads, counts));
    for at in (0..statements.len()).rev() {
        let ([.., Assign(names, value)], rest) = statements.split_at_mut(at + 1) else { continue };
        let [name] = &names[..] else { continue };
        let is_returned = matches!(rest.first(), Some(Return(it)) if it == name);
        if counts[name] != 2 || !reads.contains(name) && !is_returned {
            continue;
        }
        let is_harmless = |it: &Statement| matches!(it, Assign(names, _) if !words(value).any(|word| names.iter().any(|it| it == word)));
        let user = rest.iter_mut().find(|it| own_words(it).contains(&&**name) || !is_harmless(it));
        let texts = match user {
            // A name may stand for its field there.
            Some(Return(text)) if text.contains(" { ") => continue,
            // An array that is updated cannot be read meanwhile.
            Some(Line(text)) if text.starts_with("update") || text.contains("].fill(") => continue,
            // The element that is written is borrowed before its index is worked out.
            Some(Line(text))
                if text
                    .split("= ")
                    .next()
                    .is_some_and(|it| it.contains("_mut()") && words(it).any(|it| it == name)) =>
            {
                continue;
            }
            Some(Line(text) | Return(text) | Assign(_, text) | Match(text, _)) => vec![text],
            Some(If(condition, ..)) => vec![&mut condition.0, &mut condition.1],
            _ => continue,
        };
        let position = |text: &str| {
            words(text).find(|it| it == name).map(|it| it.as_ptr().addr() - text.as_ptr().addr())
        };
        if texts
            .iter()
            .all(|it| position(it).is_some() && (is_returned || it.len() + value.len() <= LENGTH_LIMIT))
        {
            for text in texts {
                let start = position(text).expect("it was found above");
                text.replace_range(start..start + name.len(), value);
            }
            statements.remove(at);
        }
    }
}
