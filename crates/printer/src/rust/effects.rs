//! Reads and writes of arrays, and calls.

use std::collections::BTreeMap;

use ir::{Op, Type, Value};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::names::snake;
use super::parameters::Parameter;
use super::text::{Expression, atom};
use crate::flow::tree::{self, Statement};
use crate::flow::updates::{Run, Update};
use crate::flow::{Callee, Effect};
use crate::graph::{Linear, Source};
use crate::interface::{Form, Number, Place};

/// The fewest neighbours that get a slice of their own.
const LEAST_WINDOW: usize = 4;

impl Body<'_> {
    pub fn effect(&mut self, effect: &Effect) {
        let statement = match effect {
            Effect::Read { result, array, index, member } => {
                let (element, name) = (self.element(*array, *index, member), self.name(*result));
                self.reads.insert(name.clone());
                Statement::Assign(vec![name], element.text)
            }
            Effect::Write { array, index, member, value } => {
                let value = self.observed(*value, member.number.signed);
                let place = self.element(*array, *index, member).text;
                let depth = if self.graph.bits(*index).is_some() {
                    0
                } else {
                    self.program.dimensions[*array].len().saturating_sub(1)
                };
                let (whole, index) = place.split_at(self.program.arrays[*array].len());
                Statement::Line(tree::assignment(
                    &(format!("{whole}{}", index.replacen("flattened()", "flattened_mut()", depth))),
                    &value.text,
                ))
            }
            Effect::Update(update) => Statement::Line(self.update(update)),
            Effect::Check(condition, message) => Statement::Line(format!(
                "assert!({}, {});",
                self.condition(*condition, false),
                tree::quoted(message)
            )),
            Effect::Call { result, callee, arguments } => {
                let (name, numbers) = self.program.callee(*callee);
                self.check(arguments);
                let arguments: Vec<_> = match callee {
                    Callee::Itself => {
                        self.parameters.iter().map(|it| self.handed_on(it, arguments, &numbers)).collect()
                    }
                    _ => {
                        arguments.iter().zip(numbers).map(|(&it, number)| self.argument(it, number)).collect()
                    }
                };
                let call = format!("{name}({})", arguments.join(", "));
                match result.filter(|it| self.program.values.binary_search(it).is_ok()) {
                    Some(result) => {
                        let name = self.name(result);
                        self.reads.extend(matches!(callee, Callee::Routine(_)).then(|| name.clone()));
                        Statement::Assign(vec![name], call)
                    }
                    None => Statement::Line(call + ";"),
                }
            }
        };
        self.statements.push(statement);
    }

    /// An argument with which the function calls itself.
    fn handed_on(&mut self, parameter: &Parameter, arguments: &[Value], numbers: &[Number]) -> String {
        let regions = &self.program.interface.regions;
        match regions.iter().position(|it| it.name == parameter.name).filter(|&it| it < arguments.len()) {
            Some(at) if matches!(regions[at].shape.form, Form::Number(..)) => {
                self.argument(arguments[at], numbers[at])
            }
            Some(at) if self.graph.bits(arguments[at]) != Some(0) => {
                let borrow = if parameter.ty.contains("&mut") { "&mut " } else { "&" };
                let rest = format!("{borrow}{}[{}..]", parameter.name, self.index(arguments[at]));
                if parameter.opening.is_empty() { rest } else { format!("Some({rest})") }
            }
            _ => parameter.onward.clone(),
        }
    }

    fn argument(&mut self, value: Value, number: Number) -> String {
        let text = self.observed(value, number.signed);
        match number.ty {
            ty if ty == self.graph.ty(value) => text.text,
            Type::Bool => text.infix("!=", &atom("0")).text,
            _ => text.cast(number.name()).text,
        }
    }

    pub fn element(&mut self, array: usize, index: Value, member: &Place) -> Expression {
        if let Some((window, at)) = self.windows.get(&(array, index)) {
            return atom(format!("{window}[{at}]{}", member.text));
        }
        let dimensions = &self.program.dimensions[array];
        let position = match self.graph.bits(index) {
            Some(mut rest) if dimensions.len() > 1 => {
                dimensions.iter().rev().fold(String::new(), |inner, &count| {
                    let own = rest % count as u128;
                    rest /= count as u128;
                    format!("[{own}]{inner}")
                })
            }
            _ => return atom(format!("{}[{}]{}", self.flat(array, ""), self.index(index), member.text)),
        };
        atom(format!("{}{position}{}", self.program.arrays[array], member.text))
    }

    /// Gives a slice of its own to each row of neighbours that the block reads, so that one test of bounds serves all.
    pub fn open_windows(&mut self) {
        let (graph, mut rows) = (self.graph, BTreeMap::<_, BTreeMap<_, _>>::new());
        for &load in &self.schedule.loads[self.at] {
            if let (Some(&Source::Element(array, _)), Op::Load(index)) = (graph.source(load), graph.op(load))
                && let Linear { terms, constant, .. } = graph.linear(index)
                && matches!(terms[..], [(it, 1)] if graph.is_phi(it))
            {
                rows.entry((array, terms)).or_default().insert(constant, index);
            }
        }
        self.windows.clear();
        for ((array, _), row) in rows {
            let (offsets, indices): (Vec<_>, Vec<_>) = row.into_iter().unzip();
            if offsets.len() >= LEAST_WINDOW && offsets.windows(2).all(|it| it[0] + 1 == it[1]) {
                let name = self.names.fresh(&format!("{}_part", snake(&self.program.arrays[array])));
                let slice =
                    format!("&{}[{}..][..{}]", self.flat(array, ""), self.index(indices[0]), indices.len());
                self.statements.push(Statement::Assign(vec![name.clone()], slice));
                self.windows.extend(
                    indices.into_iter().enumerate().map(|(at, it)| ((array, it), (name.clone(), at))),
                );
            }
        }
    }

    /// All elements of an array, in one row.
    fn flat(&self, array: usize, suffix: &str) -> String {
        let depth = self.program.dimensions[array].len().saturating_sub(1);
        self.program.arrays[array].clone() + &format!(".as_flattened{suffix}()").repeat(depth)
    }

    /// The text of a run's start, as the start of a range.
    fn start_of(&mut self, run: &Run) -> String {
        if self.graph.bits(run.start) == Some(0) { String::new() } else { self.index(run.start).text }
    }

    /// A run as a shared slice.
    fn rest_of(&mut self, run: &Run) -> String {
        let (all, start, array) =
            (self.flat(run.array, ""), self.start_of(run), &self.program.findings.arrays[run.array]);
        let is_slice = array.is_slice() && !array.is_written || self.program.dimensions[run.array].len() > 1;
        if is_slice && start.is_empty() { all } else { format!("&{all}[{start}..]") }
    }

    fn update(&mut self, Update { runs, count, formula }: &Update) -> String {
        let (graph, own, formula) = (self.graph, &runs[0], *formula);
        let (parts, mut varying) =
            (graph.closure([formula]), FxHashSet::from_iter(runs.iter().map(|it| it.element)));
        for &part in &parts {
            if graph.operands(part).iter().any(|it| varying.contains(it)) {
                varying.insert(part);
            }
        }
        let fixed = self.frontier(&[formula], |it| varying.contains(&it));
        self.check(&fixed);
        fixed.iter().for_each(|&it| _ = self.named(it));
        self.in_closures.extend(&varying);

        let (start, count) = (self.start_of(own), self.index(*count));
        let from = if start.is_empty() { start } else { format!("[{start}..]") };
        let (elements, signed) = (
            format!("{}{from}[..{count}]", self.flat(own.array, "_mut")),
            self.program.findings.arrays[own.array].element.number_type().signed,
        );
        if !varying.contains(&formula) {
            return format!("{elements}.fill({});", self.plain(formula, signed));
        }
        let slices = runs[1..].iter().map(|it| self.rest_of(it));
        let source = paired(slices.collect());

        let mut names: Vec<_> = runs
            .iter()
            .map(|it| if parts.contains(&it.element) { self.name(it.element) } else { "_".into() })
            .collect();
        let head = format!("|{}, {}|", names.remove(0), paired(names));
        let plain =
            format!("{head} {{\n{}}}", self.enclosed(&[formula], |this| this.plain(formula, signed).text));
        if self.is_unchecked(formula) {
            let exactly = self.enclosed(&[formula], |this| this.exactly(&[formula]));
            format!("update_guarded(&mut {elements}, {source}, {plain}, {head} {{\n{exactly}}});")
        } else {
            format!("update(&mut {elements}, {source}, {plain});")
        }
    }
}

/// Nothing, one thing, or nested pairs.
fn paired(items: Vec<String>) -> String {
    items.into_iter().reduce(|a, b| format!("({a}, {b})")).unwrap_or("()".into())
}
