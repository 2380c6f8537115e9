//! A function's statements.

use std::collections::BTreeSet;

use ir::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;
use super::names::{self, Names};
use super::nans::{Care, Cold};
use super::parameters::Parameter;
use super::text::{Expression, atom, literal};
use crate::Refusal;
use crate::flow::schedule::Schedule;
use crate::flow::stores::stored_float;
use crate::flow::structure::{self, Choice, Text};
use crate::flow::tree::{self, Condition, Statement};
use crate::flow::{Block, Callee, Edge, Effect, End};
use crate::graph::Graph;
use crate::interface::{Number, Place};

/// What the bodies of a port need beside them.
#[derive(Default)]
pub struct Needs {
    /// The definitions of the type aliases in use.
    pub aliases: BTreeSet<String>,
    pub cold: Cold,
}

pub struct Body<'a> {
    pub program: &'a Program<'a>,
    pub graph: &'a Graph,
    pub parameters: &'a [Parameter],
    pub schedule: &'a Schedule,
    pub care: Care<'a>,
    pub aliases: &'a mut BTreeSet<String>,
    pub cold: &'a mut Cold,
    /// The floats whose NaNs may have other bits than the original's.
    pub tainted: FxHashSet<Value>,
    /// Those that are known to be right, from a block on.
    pub checked: FxHashSet<(Value, usize)>,
    /// The variables that only name an element or a call's result.
    pub reads: FxHashSet<String>,
    pub names: Names,
    /// The variables that hold each value, with the block from which on they do.
    pub variables: FxHashMap<Value, Vec<(usize, String)>>,
    /// The values that get a variable here, in order.
    pub shared: Vec<Value>,
    /// The values that only a closure computes.
    pub in_closures: FxHashSet<Value>,
    /// The slice and the position by which this block names an element, by its array and index.
    pub windows: FxHashMap<(usize, Value), (String, usize)>,
    /// The block being written, and its statements so far.
    pub at: usize,
    pub statements: Vec<Statement>,
    pub refusal: Option<Refusal>,
}

pub fn write(
    program: &Program,
    parameters: &[Parameter],
    schedule: &Schedule,
    care: Care,
    Needs { aliases, cold }: &mut Needs,
) -> Result<String, Refusal> {
    let function = program.function;
    let mut body = Body {
        program,
        graph: &function.graph,
        care,
        cold,
        tainted: care.tainted(function, &program.values),
        shared: Vec::new(),
        windows: FxHashMap::default(),
        in_closures: FxHashSet::default(),
        aliases,
        parameters,
        reads: FxHashSet::default(),
        schedule,
        names: program.names.clone(),
        variables: FxHashMap::default(),
        checked: FxHashSet::default(),
        at: 0,
        statements: Vec::new(),
        refusal: None,
    };
    for &phi in schedule.flow.order.iter().flat_map(|&it| &function.blocks[it].phis) {
        body.name(phi);
    }
    let mut texts: Vec<_> = function.blocks.iter().map(|_| Text::default()).collect();
    for &at in &schedule.flow.order {
        (body.at, body.shared) = (at, schedule.bound[at].clone());
        texts[at] = body.block(&function.blocks[at]);
    }
    // An inner call may write what was read.
    if function
        .blocks
        .iter()
        .flat_map(|it| &it.effects)
        .any(|it| matches!(it, Effect::Call { callee: Callee::Itself, .. }))
    {
        body.reads.clear();
    }
    body.refusal
        .map_or_else(|| Ok(tree::print(&structure::nest(function, schedule, texts, &body.reads))), Err)
}

impl Body<'_> {
    pub fn refuse(&mut self, value: Value, reason: impl Into<String>) -> Expression {
        self.refusal.get_or_insert(Refusal::at(self.graph[value].address, reason));
        atom("")
    }

    pub fn number(&self, value: Value) -> Number {
        Number { ty: self.graph.ty(value), signed: self.program.signed.contains(&value) }
    }

    fn block(&mut self, block: &Block) -> Text {
        let graph = self.graph;
        self.open_windows();
        for run in block.effects.chunk_by(|a, b| [a, b].iter().all(|it| stored_float(graph, it).is_some())) {
            self.check(&Vec::from_iter(run.iter().filter_map(|it| stored_float(graph, it))));
            run.iter().for_each(|it| self.effect(it));
        }
        for &value in &self.schedule.bound[self.at] {
            if !self.in_closures.contains(&value) {
                self.bind(value);
            }
        }
        let choice = match &block.end {
            End::Branch(condition) => {
                // Writing one form may name parts of it, which the other must see.
                self.condition(*condition, false);
                Some(Choice::If(Condition(
                    self.condition(*condition, true).text,
                    self.condition(*condition, false).text,
                )))
            }
            End::Switch(value, cases) => {
                let number = self.number(*value);
                let mut patterns: Vec<_> = cases.iter().map(|it| pattern(number, it)).collect();
                let last = patterns.len() - 1;
                patterns[last] = "_".into();
                Some(Choice::Match(self.value(*value).text, patterns))
            }
            End::Jump => {
                self.pass(&block.edges[0]);
                None
            }
            End::Return(result, writes) => {
                self.finish(result, writes);
                None
            }
            End::Panic(message) => {
                self.statements.push(Statement::Panic(message.clone()));
                None
            }
        };
        Text { statements: std::mem::take(&mut self.statements), choice }
    }

    /// Sets the phis of an edge's block, each before the old value of another is lost.
    fn pass(&mut self, edge: &Edge) {
        let phis = &self.program.function.blocks[edge.to].phis;
        if self.care == Care::Repair {
            self.check(&edge.arguments);
        }
        let mut moves = Vec::new();
        for (&phi, &argument) in phis.iter().zip(&edge.arguments).filter(|it| it.0 != it.1) {
            moves.push((
                self.variables[&phi][0].1.clone(),
                self.typed(argument, self.number(phi).signed).text,
            ));
        }
        let is_read = |moves: &[(String, String)], at: usize| {
            moves
                .iter()
                .enumerate()
                .any(|(other, it)| other != at && names::words(&it.1).any(|word| word == moves[at].0))
        };
        while let Some(at) = (0..moves.len()).find(|&at| !is_read(&moves, at)) {
            let (name, value) = moves.remove(at);
            self.statements.push(Statement::Assign(vec![name], value));
        }
        if !moves.is_empty() {
            let (names, values): (_, Vec<_>) = moves.into_iter().unzip();
            self.statements.push(Statement::Assign(names, format!("({})", values.join(", "))));
        }
    }

    /// Every NaN is looked for before anything is written, so that the fallback starts from the same inputs.
    fn finish(&mut self, result: &[Value], writes: &[(std::rc::Rc<Place>, Value)]) {
        let shape = self.program.result();
        if let (&[only], [], Care::Restart(fallback), Some(shape)) = (result, writes, self.care, shape)
            && self.is_unchecked(only)
            && shape.name.starts_with('f')
        {
            let value = self.plain(only, false);
            return self.statements.push(Statement::Return(format!("guard({value}, || {fallback})")));
        }
        let numbers = shape.into_iter().flat_map(|it| it.scalars()).map(|it| it.shape.number_type());
        let outputs: Vec<_> =
            writes.iter().map(|it| (it.1, it.0.number)).chain(result.iter().copied().zip(numbers)).collect();
        self.check(&outputs.iter().map(|it| it.0).collect::<Vec<_>>());
        let mut texts = Vec::new();
        for (at, &(value, number)) in outputs.iter().enumerate() {
            let mut text = self.plain(value, number.signed);
            if writes.iter().take(at).any(|it| text.text.contains(&it.0.text)) {
                self.bind(value);
                text = self.plain(value, number.signed);
            }
            texts.push(text.text);
        }
        let position =
            result.first().filter(|_| self.program.findings.returns_index).map(|&it| self.position(it));
        let position = position.map(|text| match writes.iter().any(|it| text.contains(&it.0.text)) {
            true => {
                let name = self.names.fresh("found");
                self.statements.push(Statement::Assign(vec![name.clone()], text));
                name
            }
            false => text,
        });
        let mut texts = texts.into_iter();
        self.statements.extend(
            writes
                .iter()
                .zip(&mut texts)
                .map(|(it, text)| Statement::Line(tree::assignment(&it.0.text, &text))),
        );
        let result = position.or(shape.map(|it| it.literal(&mut texts)));
        self.statements.push(Statement::Return(result.unwrap_or_default()));
    }

    /// The element that the original's result points to, as an `Option`. All ones stand for null.
    fn position(&mut self, index: Value) -> String {
        match self.graph.op(index) {
            Op::Const(bits) if bits == self.graph.ty(index).mask() => "None".into(),
            Op::Select(condition, a, b) => {
                format!(
                    "if {} {{ {} }} else {{ {} }}",
                    self.condition(condition, true),
                    self.position(a),
                    self.position(b)
                )
            }
            _ => format!("Some({})", self.index(index)),
        }
    }
}

/// The values of a case, with runs as ranges.
fn pattern(number: Number, values: &[u128]) -> String {
    let runs = values.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => {
            format!("{}..={}", literal(number, *first, false), literal(number, *last, false))
        }
        _ => literal(number, run[0], false),
    });
    runs.collect::<Vec<_>>().join(" | ")
}
