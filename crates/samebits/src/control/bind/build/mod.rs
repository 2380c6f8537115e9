//! Working bindings out.

mod calls;
mod inputs;
mod outputs;

use std::collections::HashMap;
use std::sync::Arc;

use abi::Type;

use super::face::Face;
use super::form::{Fields, Form, check_name};
use super::wire::{End, Wiring};
use super::{Binding, Bindings, Entry, Mark};
use crate::control::path::Located;
use crate::control::place::Expression;
use crate::control::text::cut;
use crate::{ControlError, Error, Function, Prepared, Session, Variable};

/// The most ticks, and the most calls of a stub.
const COUNT_LIMIT: usize = 100_000;

struct Builder<'a> {
    session: &'a mut Session,
    function: &'a Function,
    /// Where each parameter is in the real call's input buffer.
    parameters: Vec<crate::Field>,
    ticks: Option<usize>,
    input: Fields,
    ranges: Vec<(String, String)>,
    wiring: Wiring,
    /// The name of each input so far, by where it lies.
    owners: HashMap<String, String>,
}

pub(super) fn within_limit(count: usize, what: &str) -> Result<usize, String> {
    if (1..=COUNT_LIMIT).contains(&count) {
        Ok(count)
    } else {
        Err(format!("there can be from 1 to {COUNT_LIMIT} {what}"))
    }
}

impl Session {
    /// `function`, starting from the present state, as a port with these inputs and outputs sees it.
    /// [`Function::face`] gives the port's types.
    pub fn bind(mut self, function: &Function, bindings: &Bindings) -> Result<Function, Error> {
        let whole = |why| ControlError::syntax(&bindings.name, why);
        check_name(&bindings.name).map_err(whole)?;
        let ticks = bindings.ticks.map(|ticks| within_limit(ticks, "ticks")).transpose().map_err(whole)?;
        let names =
            |entries: &[Entry], name: &str| entries.iter().any(|it| cut(cut(&it.text, '=').0, ':').0 == name);
        let (mut texts, mut unnamed) = (Vec::new(), Vec::new());
        for parameter @ abi::Parameter { name, ty } in &function.prototype.signature.parameters {
            let is_bound = names(&bindings.inputs, name) || names(&bindings.each_tick, name);
            texts.push(match bindings.arguments.iter().rfind(|it| it.name == *name) {
                Some(given) => given.text.clone(),
                None if ty.as_pointer().is_some() && self.state().typed.contains_key(name) => {
                    format!("@{name}")
                }
                None => {
                    unnamed.extend((!is_bound).then(|| Entry::from((&**name, &**name))));
                    if parameter.ty.as_pointer().is_some() {
                        "NULL"
                    } else if ty.as_scalar().is_some() {
                        "0"
                    } else {
                        "{0}"
                    }
                    .into()
                }
            });
        }
        if let Some(odd) = bindings
            .arguments
            .iter()
            .find(|it| function.prototype.signature.parameters.iter().all(|own| own.name != it.name))
        {
            return Err(odd.refuse(format!("no parameter is called {:?}", odd.name)));
        }
        let function = Function { binary: self.snapshot(), ..function.clone() };
        let arguments = function.arguments(&texts)?;
        let parameters = Prepared::new(&function, &arguments)?.arguments;
        let (input, ranges, wiring) = (Fields::new("In"), Vec::new(), Wiring::default());
        let mut builder = Builder {
            session: &mut self,
            function: &function,
            parameters,
            ticks,
            input,
            ranges,
            wiring,
            owners: HashMap::new(),
        };
        builder.number_objects().map_err(whole)?;
        unnamed.iter().chain(&bindings.inputs).try_for_each(|it| it.blame(|| builder.input(it, false)))?;
        bindings.each_tick.iter().try_for_each(|it| it.blame(|| builder.input(it, true)))?;

        let (mut output, mut log) = (Fields::new("Out"), Fields::new("Calls"));
        let (stubs, helpers) = builder.stubs(&bindings.stubs, &mut log)?;
        let log_size = if log.members.is_empty() { 0 } else { Form::Struct(log.clone()).size() };
        if log_size > 0 {
            output.add("calls", Form::Struct(log)).map_err(whole)?;
        }
        let has_result = function.prototype.signature.result.is_complete()
            && !bindings.outputs.iter().any(|it| it.text.starts_with("return"));
        builder.outputs(
            has_result.then(|| Entry::from(("result", "return"))).iter().chain(&bindings.outputs),
            &mut output,
        )?;
        if output.members.is_empty() {
            return Err(whole("there is nothing to compare; give it outputs".into()));
        }
        let Builder { mut input, mut ranges, wiring, .. } = builder;
        if input.members.is_empty() {
            input.add("unused", Form::COUNT).map_err(whole)?;
            ranges.push(("unused".into(), "0".into()));
        }
        let marks = self.marks(bindings)?;
        let face =
            Face::new(&bindings.name, input, output, wiring.objects.clone(), helpers).map_err(whole)?;
        let binding =
            Binding { face, arguments, ranges, wiring, stubs, log_size, ticks: ticks.unwrap_or(1), marks };
        Ok(Function { binary: self.snapshot(), binding: Some(Arc::new(binding)), ..function })
    }

    fn marks(&mut self, bindings: &Bindings) -> Result<Vec<Mark>, Error> {
        let all =
            bindings.reaches.iter().map(|it| (it, false)).chain(bindings.avoids.iter().map(|it| (it, true)));
        let mark = |(position, (entry, is_forbidden)): (usize, (&Entry, bool))| {
            if position == 64 {
                return Err(entry.refuse("a check can name 64 addresses"));
            }
            entry.blame(|| self.hook(&entry.text))?;
            Ok(Mark { address: self.with(|context| context.address_of(&entry.text))?, is_forbidden })
        };
        all.enumerate().map(mark).collect()
    }
}

impl Builder<'_> {
    /// Numbers the objects in the order in which they were declared.
    fn number_objects(&mut self) -> Result<(), String> {
        for name in self.session.state().declared.clone() {
            let Located { address, ty } = self.session.state().typed[&name].clone();
            let Expression::Constant(address) = address else {
                unreachable!("a session's objects do not move")
            };
            self.wiring.objects.add(&name, address, &ty)?;
        }
        Ok(())
    }

    /// The places that a text names, of which there are several if it has `[]`, and their type.
    fn ends(&mut self, text: &str, is_input: bool) -> Result<(Vec<End>, Type), Error> {
        let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        // A pointer that has an object of its name stands for that object.
        let has_object = self.session.state().typed.contains_key(name);
        let in_call = match self
            .parameters
            .iter()
            .find(|it| it.name == name && !(has_object && it.ty.as_pointer().is_some()))
        {
            Some(it) if is_input && (rest.is_empty() || it.ty.as_pointer().is_none()) => {
                Some((it.input.start, &it.ty))
            }
            _ => (!is_input && name == "return").then_some((0, &self.function.prototype.signature.result)),
        };
        if let Some((offset, ty)) = in_call {
            let whole = Located { address: Expression::Constant(offset as u64), ty: ty.clone() };
            return match whole
                .follow(rest, &self.function.prototype.declarations)
                .map_err(|why| ControlError::syntax(text, why))?
            {
                (Located { address: Expression::Constant(offset), ty }, "") => {
                    Ok((vec![End::Call(offset as usize)], ty))
                }
                _ => Err(ControlError::syntax(text, "name the value or one of its members")),
            };
        }
        let variables = self.variables(text)?;
        let ty = variables[0].ty.clone();
        Ok((variables.into_iter().map(End::Place).collect(), ty))
    }

    fn variables(&mut self, text: &str) -> Result<Vec<Variable>, Error> {
        self.session.with(|context| {
            let variables: Vec<_> =
                context.each(text)?.iter().map(|it| context.variable(it)).collect::<Result<_, _>>()?;
            variables.iter().try_for_each(|it| context.require_mapped(it)).map(|()| variables)
        })
    }
}
