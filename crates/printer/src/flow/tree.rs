//! Rust's statements, with expressions as text.

use std::fmt::Write;

use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Label {
    /// A loop, by its head.
    Loop(usize),
    /// What comes before a block.
    Before(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Jump {
    Break(Label),
    Continue(Label),
}

/// A test, and its opposite.
#[derive(Clone)]
pub struct Condition(pub String, pub String);

impl Condition {
    fn opposite(self) -> Condition {
        Condition(self.1, self.0)
    }
}

#[derive(Clone)]
pub enum Statement {
    Line(String),
    /// Sets variables, all at once.
    Assign(Vec<String>, String),
    /// A pattern, and the statement that gives its value.
    Let(String, Option<Box<Statement>>),
    /// The value of the block that it ends.
    Value(String),
    If(Condition, Vec<Statement>, Vec<Statement>),
    Match(String, Vec<(String, Vec<Statement>)>),
    /// With a condition, a `while`.
    Loop(Label, Option<String>, Vec<Statement>),
    Block(Label, Vec<Statement>),
    Jump(Jump),
    Return(String),
    Panic(String),
}

use Statement::*;

impl Statement {
    pub fn bodies(&self) -> Vec<&Vec<Statement>> {
        match self {
            If(_, a, b) => vec![a, b],
            Match(_, arms) => arms.iter().map(|it| &it.1).collect(),
            Loop(.., body) | Block(_, body) => vec![body],
            Let(_, Some(value)) => value.bodies(),
            _ => Vec::new(),
        }
    }

    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Statement>> {
        match self {
            If(_, a, b) => vec![a, b],
            Match(_, arms) => arms.iter_mut().map(|it| &mut it.1).collect(),
            Loop(.., body) | Block(_, body) => vec![body],
            Let(_, Some(value)) => value.bodies_mut(),
            _ => Vec::new(),
        }
    }

    pub fn any(&self, test: &impl Fn(&Statement) -> bool) -> bool {
        test(self) || self.bodies().into_iter().flatten().any(|it| it.any(test))
    }

    fn has(&self, jump: self::Jump) -> bool {
        self.any(&|it| matches!(it, Jump(own) if *own == jump))
    }
}

/// Whether the end is never reached.
pub fn diverges(statements: &[Statement]) -> bool {
    statements.last().is_some_and(|last| match last {
        Jump(_) | Return(_) | Panic(_) => true,
        If(..) | Match(..) => last.bodies().into_iter().all(|it| diverges(it)),
        Loop(label, None, _) => !last.has(self::Jump::Break(*label)),
        _ => false,
    })
}

fn size(statements: &[Statement]) -> usize {
    statements.iter().map(|it| 1 + it.bodies().into_iter().map(|it| size(it)).sum::<usize>()).sum()
}

pub fn tidy(mut statements: Vec<Statement>, reads: &FxHashSet<String>) -> Vec<Statement> {
    drop_jumps(&mut statements, &[]);
    super::reads::inline(&mut statements, reads);
    let mut statements = flatten(statements);
    super::variables::declare(&mut statements);
    statements
}

/// Removes the jumps that lead where the end does, which are `idle`.
fn drop_jumps(statements: &mut Vec<Statement>, idle: &[self::Jump]) {
    statements.pop_if(|it| matches!(it, Jump(jump) if idle.contains(jump)));
    let count = statements.len();
    for (at, statement) in statements.iter_mut().enumerate() {
        let idle = if at + 1 == count { idle } else { &[] };
        match statement {
            Block(label, body) => drop_jumps(body, &[idle, &[self::Jump::Break(*label)]].concat()),
            Loop(label, _, body) => {
                redirect(body, idle, self::Jump::Break(*label));
                drop_jumps(body, &[self::Jump::Continue(*label)]);
            }
            _ => statement.bodies_mut().into_iter().for_each(|it| drop_jumps(it, idle)),
        }
    }
}

fn redirect(statements: &mut [Statement], old: &[self::Jump], new: self::Jump) {
    for statement in statements {
        match statement {
            Jump(jump) if old.contains(jump) => *jump = new,
            _ => statement.bodies_mut().into_iter().for_each(|it| redirect(it, old, new)),
        }
    }
}

/// Takes out labels that nothing uses, and the `else` after an arm that leaves.
fn flatten(statements: Vec<Statement>) -> Vec<Statement> {
    let mut flat = Vec::new();
    for mut statement in statements {
        statement.bodies_mut().into_iter().for_each(|it| *it = flatten(std::mem::take(it)));
        match statement {
            Block(label, ref mut body) if !body.iter().any(|it| it.has(self::Jump::Break(label))) => {
                flat.append(body)
            }
            If(_, a, b) if a.is_empty() && b.is_empty() => {}
            If(condition, a, b) => {
                let swaps = a.is_empty() || diverges(&b) && (!diverges(&a) || size(&b) < size(&a));
                let (condition, a, b) = if swaps { (condition.opposite(), b, a) } else { (condition, a, b) };
                let (otherwise, after) = if diverges(&a) { (Vec::new(), b) } else { (b, Vec::new()) };
                flat.push(If(condition, a, otherwise));
                flat.extend(after);
            }
            Loop(label, None, mut body) => {
                let test = match body.first() {
                    Some(If(test, a, _)) if matches!(a[..], [Jump(self::Jump::Break(own))] if own == label) => {
                        Some(test.1.clone())
                    }
                    _ => None,
                };
                body.drain(..usize::from(test.is_some()));
                flat.push(Loop(label, test, body));
            }
            _ => flat.push(statement),
        }
    }
    flat
}

/// A function's body as text.
pub fn print(statements: &[Statement]) -> String {
    let mut printer = Printer::default();
    printer.list(statements, true);
    printer.text
}

#[derive(Default)]
struct Printer {
    text: String,
    /// The loops and labelled blocks around the statement.
    open: Vec<Label>,
    /// The labels that have been given names.
    named: Vec<Label>,
}

impl Printer {
    fn list(&mut self, statements: &[Statement], is_tail: bool) {
        for (at, statement) in statements.iter().enumerate() {
            self.statement(statement, is_tail && at + 1 == statements.len());
            self.text.push('\n');
        }
    }

    fn braced(&mut self, head: &str, body: &[Statement], is_tail: bool) {
        _ = writeln!(self.text, "{head}{{");
        self.list(body, is_tail);
        self.text.push('}');
    }

    fn label(&mut self, label: Label) -> String {
        if !self.named.contains(&label) {
            self.named.push(label);
        }
        let kin = self
            .named
            .iter()
            .take_while(|&&it| it != label)
            .filter(|&it| std::mem::discriminant(it) == std::mem::discriminant(&label));
        let number = Some(kin.count() + 1).filter(|&it| it > 1).map(|it| it.to_string()).unwrap_or_default();
        format!("'{}{number}", if matches!(label, Label::Loop(_)) { "outer" } else { "step" })
    }

    fn statement(&mut self, statement: &Statement, is_tail: bool) {
        match statement {
            Line(text) | Value(text) => self.text += text,
            Assign(names, value) if let [name] = &names[..] => self.text += &assignment(name, value),
            Assign(names, value) => _ = write!(self.text, "{} = {value};", pattern(names, value)),
            Let(pattern, None) => _ = write!(self.text, "let {pattern};"),
            Let(pattern, Some(value)) => {
                _ = write!(self.text, "let {pattern} = ");
                self.statement(value, false);
                self.text.push(';');
            }
            If(condition, a, b) => {
                self.braced(&format!("if {} ", condition.0), a, is_tail && !b.is_empty());
                match &b[..] {
                    [] => {}
                    [only @ If(..)] => {
                        self.text += " else ";
                        self.statement(only, is_tail);
                    }
                    _ => self.braced(" else ", b, is_tail),
                }
            }
            Match(value, arms) => {
                _ = writeln!(self.text, "match {value} {{");
                arms.iter()
                    .for_each(|(pattern, body)| self.braced(&format!("\n{pattern} => "), body, is_tail));
                self.text += "\n}";
            }
            Loop(label, _, body) | Block(label, body) => {
                let head = match statement {
                    Loop(_, Some(condition), _) => format!("while {condition} "),
                    Loop(..) => "loop ".into(),
                    _ => String::new(),
                };
                let start = self.text.len();
                self.open.push(*label);
                self.braced(&head, body, false);
                self.open.pop();
                if self.named.contains(label) {
                    let name = self.label(*label) + ": ";
                    self.text.insert_str(start, &name);
                }
            }
            Jump(jump @ (self::Jump::Break(label) | self::Jump::Continue(label))) => {
                let is_near = matches!(label, Label::Loop(_)) && self.open.last() == Some(label);
                let name = if is_near { String::new() } else { format!(" {}", self.label(*label)) };
                _ = write!(
                    self.text,
                    "{}{name};",
                    if matches!(jump, self::Jump::Break(_)) { "break" } else { "continue" }
                );
            }
            Return(value) if is_tail => self.text += value,
            Return(value) => _ = write!(self.text, "return {value};"),
            Panic(message) => _ = write!(self.text, "panic!({});", quoted(message)),
        }
    }
}

/// What takes a value apart, which is a tuple or else an array.
pub fn pattern(names: &[String], value: &str) -> String {
    if value.starts_with('(') { format!("({})", names.join(", ")) } else { format!("[{}]", names.join(", ")) }
}

/// A message for `panic!`.
pub fn quoted(message: &str) -> String {
    format!("{:?}", message.replace(['{', '}'], ""))
}

/// `place = value;`, with a compound operator where the value is one operation on the place.
pub fn assignment(place: &str, value: &str) -> String {
    let is_whole = |rest: &str| {
        let depths = rest.chars().scan(0, |depth, it| {
            *depth += i32::from("([".contains(it)) - i32::from(")]".contains(it));
            Some((it, *depth))
        });
        let outer: String = depths.filter(|it| it.1 == 0).map(|it| it.0).collect();
        outer.split(' ').skip(1).step_by(2).map(String::from).collect::<Vec<_>>()
    };
    let compound = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"].into_iter().find_map(|operator| {
        let rest = value.strip_prefix(&format!("{place} {operator} "))?;
        let binds = |it: &String| it == "as" || "+-".contains(operator) && "*/".contains(&**it);
        let inner = is_whole(rest);
        let bare = rest
            .strip_prefix('(')
            .and_then(|it| it.strip_suffix(')'))
            .filter(|it| inner.is_empty() && !it.contains(")."));
        inner.iter().all(binds).then(|| format!("{place} {operator}= {};", bare.unwrap_or(rest)))
    });
    compound.unwrap_or_else(|| format!("{place} = {value};"))
}
