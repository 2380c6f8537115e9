//! Declaring each variable in the smallest scope that holds all its uses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Jump, Statement, diverges};
use crate::rust::names::words;

pub fn declare(statements: &mut Vec<Statement>) {
    let mut names = Vec::new();
    statements.iter().for_each(|it| assigned(it, &mut names));
    let mut seen = FxHashSet::default();
    names.retain(|it| seen.insert(it.clone()));
    declare_in(statements, names);
}

fn assigned(statement: &Statement, names: &mut Vec<String>) {
    if let Statement::Assign(own, _) = statement {
        names.extend_from_slice(own);
    }
    statement.bodies().into_iter().flatten().for_each(|it| assigned(it, names));
}

/// The words of a statement outside its bodies.
pub fn own_words(statement: &Statement) -> Vec<&str> {
    use Statement::*;
    match statement {
        Assign(names, text) => names.iter().map(|it| &**it).chain(words(text)).collect(),
        If(condition, ..) => words(&condition.0).collect(),
        Line(text) | Return(text) | Match(text, _) | Loop(_, Some(text), _) => words(text).collect(),
        _ => Vec::new(),
    }
}

fn all_words<'a>(statement: &'a Statement, words: &mut FxHashSet<&'a str>) {
    words.extend(own_words(statement));
    statement.bodies().into_iter().flatten().for_each(|it| all_words(it, words));
}

fn declare_in(statements: &mut Vec<Statement>, names: Vec<String>) {
    // Each word's places: a statement, and one of its bodies unless it stands outside them.
    let mut places = FxHashMap::<&str, Vec<(usize, Option<usize>)>>::default();
    for (at, statement) in statements.iter().enumerate() {
        own_words(statement).into_iter().for_each(|it| places.entry(it).or_default().push((at, None)));
        for (side, body) in statement.bodies().into_iter().enumerate() {
            let mut words = FxHashSet::default();
            body.iter().for_each(|it| all_words(it, &mut words));
            words.into_iter().for_each(|it| places.entry(it).or_default().push((at, Some(side))));
        }
    }
    let (mut inner, mut here) = (FxHashMap::<_, Vec<_>>::default(), vec![Vec::new(); statements.len()]);
    for name in names {
        match places[&*name][..] {
            [(at, Some(side))] => inner.entry((at, side)).or_default().push(name),
            ref all => here[all[0].0].push((is_reassigned(&statements[all[0].0..], &name), name)),
        }
    }
    for (at, (mut statement, mut names)) in std::mem::take(statements).into_iter().zip(here).enumerate() {
        for (side, body) in statement.bodies_mut().into_iter().enumerate() {
            declare_in(body, inner.remove(&(at, side)).unwrap_or_default());
        }
        let pattern =
            |(is_mutable, name): &(bool, String)| format!("{}{name}", if *is_mutable { "mut " } else { "" });
        if let Statement::Assign(own, value) = &statement
            && own.len() > 1
            && own.len() == names.len()
        {
            let parts: Vec<_> =
                own.iter().flat_map(|own| names.iter().find(|it| it.1 == *own)).map(pattern).collect();
            if parts.len() == own.len() {
                let given = Statement::Value(value.clone());
                statements.push(Statement::Let(super::tree::pattern(&parts, value), Some(given.into())));
                continue;
            }
        }
        let given = names.iter().position(|it| gives(&statement, &it.1)).map(|it| names.remove(it));
        statements.extend(names.iter().map(|it| Statement::Let(pattern(it), None)));
        statements.push(match given {
            Some(name) => {
                make_value(&mut statement);
                Statement::Let(pattern(&name), Some(statement.into()))
            }
            None => statement,
        });
    }
}

/// Whether a statement sets a variable as the last thing on each path, and nowhere else.
fn gives(statement: &Statement, name: &str) -> bool {
    let sets = |it: &Statement| {
        it.any(&|it| matches!(it, Statement::Assign(names, _) if names.iter().any(|it| it == name)))
    };
    let ends = |body: &Vec<Statement>| {
        body.split_last().is_some_and(|(last, rest)| {
            !rest.iter().any(sets) && (gives(last, name) || diverges(body) && !sets(last))
        })
    };
    match statement {
        Statement::Assign(names, _) => names == &[name],
        Statement::If(..) | Statement::Match(..) => {
            sets(statement) && statement.bodies().into_iter().all(ends)
        }
        _ => false,
    }
}

fn make_value(statement: &mut Statement) {
    if let Statement::Assign(_, value) = statement {
        *statement = Statement::Value(std::mem::take(value));
    }
    let open = statement.bodies_mut().into_iter().filter(|it| !diverges(it));
    open.filter_map(|it| it.last_mut()).for_each(make_value);
}

/// Whether some path sets a variable twice.
fn is_reassigned(statements: &[Statement], name: &str) -> bool {
    let mut walk = Walk { name, jumps: FxHashMap::default(), is_twice: false };
    walk.list(statements, false);
    walk.is_twice
}

struct Walk<'a> {
    name: &'a str,
    /// Whether the variable may be set at each jump that has been seen.
    jumps: FxHashMap<Jump, bool>,
    is_twice: bool,
}

impl Walk<'_> {
    /// Whether the variable may be set at the end, if that can be reached.
    fn list(&mut self, statements: &[Statement], is_set: bool) -> Option<bool> {
        statements.iter().try_fold(is_set, |is_set, statement| match statement {
            Statement::Assign(names, _) if names.iter().any(|it| it == self.name) => {
                self.is_twice |= is_set;
                Some(true)
            }
            Statement::If(..) | Statement::Match(..) => {
                statement.bodies().into_iter().map(|it| self.list(it, is_set)).max()?
            }
            Statement::Block(label, body) => {
                self.list(body, is_set).max(self.jumps.remove(&Jump::Break(*label)))
            }
            Statement::Loop(label, condition, body) => {
                let again =
                    self.list(body, is_set).max(self.jumps.remove(&Jump::Continue(*label))) == Some(true);
                if again && !is_set {
                    self.list(body, true);
                }
                self.jumps.remove(&Jump::Break(*label)).max(condition.as_ref().map(|_| is_set || again))
            }
            Statement::Jump(jump) => {
                *self.jumps.entry(*jump).or_default() |= is_set;
                None
            }
            Statement::Return(_) | Statement::Panic(_) => None,
            _ => Some(is_set),
        })
    }
}
