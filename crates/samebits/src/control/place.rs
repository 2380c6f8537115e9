//! Typed places in the guest, as users write them: `g_dt: float`, `eax`, `[esp+0x1c]: int`.

use abi::{Declarations, Part, Register, Type};
use os::Process;

use super::path::Located;
use super::text::{cut, is_name_character};
use super::{ControlError, State};
use crate::Error;

/// The deepest nesting of brackets, and the most terms.
const LIMIT: usize = 64;

/// A number that may depend on the guest's state.
#[derive(Clone, Debug)]
pub(super) enum Expression {
    Constant(u64),
    Register(Part),
    /// The pointer at an address.
    Load(Box<Expression>),
    /// Terms, each with its factor.
    Sum(Vec<(Expression, u64)>),
}

impl Expression {
    pub(super) fn plus(self, offset: u64) -> Expression {
        match self {
            Expression::Constant(address) => Expression::Constant(address.wrapping_add(offset)),
            _ => Expression::Sum(vec![(self, 1), (Expression::Constant(offset), 1)]),
        }
    }

    /// The addresses that `size` bytes here begin and end at, or those of the pointers that lead here, as far as
    /// they are the same in every call.
    fn fixed_ends(&self, size: u64) -> Vec<u64> {
        match self {
            Expression::Constant(address) => vec![*address, address.wrapping_add(size.saturating_sub(1))],
            Expression::Register(_) => Vec::new(),
            Expression::Load(address) => address.fixed_ends(1),
            Expression::Sum(terms) => {
                let loads = terms.iter().filter(|(term, _)| !matches!(term, Expression::Constant(_)));
                loads.flat_map(|(term, _)| term.fixed_ends(1)).collect()
            }
        }
    }

    fn uses_registers(&self) -> bool {
        match self {
            Expression::Constant(_) => false,
            Expression::Register(_) => true,
            Expression::Load(address) => address.uses_registers(),
            Expression::Sum(terms) => terms.iter().any(|(term, _)| term.uses_registers()),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    Register(Part),
    Memory(Expression),
}

/// A place with a type.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The place as it was written.
    pub name: String,
    /// Its type.
    pub ty: Type,
    pub(super) place: Place,
}

impl Variable {
    pub(super) fn at(name: String, ty: Type, address: u64) -> Variable {
        Variable { name, ty, place: Place::Memory(Expression::Constant(address)) }
    }

    /// Reads `PLACE: TYPE`. A register without a type is an unsigned integer, or for the x87 a float of 80 bits.
    pub(crate) fn parse(
        text: &str,
        scope: &Declarations,
        process: &Process,
        state: &State,
    ) -> Result<Variable, Error> {
        let (name, ty) = cut(text, ':');
        let mut parser = Parser { text: name, rest: name, steps: 0, ty: None, scope, process, state };
        let place = match parser.sum()? {
            _ if !parser.rest.is_empty() => return Err(parser.expected("+, - or the end")),
            Expression::Register(part) => Place::Register(part),
            Expression::Load(address) => Place::Memory(*address),
            address => Place::Memory(address),
        };
        let own = match place {
            Place::Register(Part { register: Register::X87(_), .. }) => Some("float10".into()),
            Place::Register(Part { size: 16, .. }) => Some("__m128".into()),
            Place::Register(Part { size, .. }) => Some(format!("uint{}_t", 8 * size)),
            Place::Memory(_) => None,
        };
        let untyped = || ControlError::syntax(text, format!("give its type, as in '{name}: float'"));
        let ty = match ty.or(own.as_deref()) {
            Some(ty) => scope.parse_type(ty).map_err(|error| ControlError::syntax(text, error))?,
            None => parser.ty.filter(|_| parser.steps == 1).ok_or_else(untyped)?,
        };
        match place {
            Place::Register(part) if ty.size() > part.size => Err(ControlError::syntax(
                text,
                format!("the register has {} bytes, and the type {}", part.size, ty.size()),
            )),
            Place::Register(Part { register: Register::X87(_), .. })
                if !matches!(ty.as_scalar(), Some(abi::Scalar::Float(_))) =>
            {
                Err(ControlError::syntax(text, "an x87 register holds a float"))
            }
            _ => Ok(Variable { name: name.into(), ty, place }),
        }
    }

    pub(crate) fn register(&self) -> Option<Register> {
        if let Place::Register(part) = self.place { Some(part.register) } else { None }
    }

    /// Addresses that every use of it touches.
    pub(super) fn fixed_addresses(&self) -> Vec<u64> {
        match &self.place {
            Place::Register(_) => Vec::new(),
            Place::Memory(address) => address.fixed_ends(self.ty.size() as u64),
        }
    }

    /// Whether it exists only during a call, as a register or a slot of the stack does.
    pub fn is_transient(&self) -> bool {
        match &self.place {
            Place::Register(_) => true,
            Place::Memory(address) => address.uses_registers(),
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    steps: usize,
    /// That of the last object, or part of one.
    ty: Option<Type>,
    scope: &'a Declarations,
    process: &'a Process,
    state: &'a State,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> Error {
        ControlError::syntax(self.text, format!("expected {what} at {:?}", self.rest))
    }

    fn sum(&mut self) -> Result<Expression, Error> {
        let (mut terms, mut sign) = (Vec::new(), 1u64);
        loop {
            let term = self.term()?;
            let factor = match self.eat('*').then(|| self.term()).transpose()? {
                None => 1,
                Some(Expression::Constant(factor)) => factor,
                Some(_) => return Err(self.expected("a number after *")),
            };
            terms.push((term, factor.wrapping_mul(sign)));
            sign = match (self.eat('+'), self.eat('-')) {
                (_, true) => u64::MAX,
                (true, false) => 1,
                (false, false) if matches!(terms[..], [(_, 1)]) => return Ok(terms.remove(0).0),
                (false, false) => {
                    let value = |(term, factor): &(_, u64)| {
                        if let Expression::Constant(it) = term {
                            Some(it.wrapping_mul(*factor))
                        } else {
                            None
                        }
                    };
                    let constant =
                        terms.iter().try_fold(0u64, |sum, term| Some(sum.wrapping_add(value(term)?)));
                    return Ok(constant.map_or(Expression::Sum(terms), Expression::Constant));
                }
            };
        }
    }

    fn term(&mut self) -> Result<Expression, Error> {
        self.steps += 1;
        if self.steps > LIMIT {
            return Err(ControlError::syntax(self.text, format!("it has more than {LIMIT} parts")));
        }
        if self.eat('[') {
            let address = self.sum()?;
            return if self.eat(']') {
                Ok(Expression::Load(address.into()))
            } else {
                Err(self.expected("]"))
            };
        }
        let (name, path) =
            self.rest.split_at(self.rest.find(|c| !is_name_character(c)).unwrap_or(self.rest.len()));
        if let Some(object) = self.state.typed.get(name) {
            let followed = object.clone().follow(path, self.scope);
            let (Located { address, ty }, rest) =
                followed.map_err(|why| ControlError::syntax(self.text, why))?;
            // As in C, a scalar member stands for its value, and anything larger for its address.
            let is_value = ty.as_scalar().is_some() && rest.len() < path.len();
            (self.rest, self.ty) = (rest, Some(ty));
            return Ok(if is_value { Expression::Load(address.into()) } else { address.plus(0) });
        }
        let word;
        (word, self.rest) =
            self.rest.split_at(self.rest.find(['+', '-', '*', '[', ']', ' ']).unwrap_or(self.rest.len()));
        let lower = word.to_ascii_lowercase().replace(['(', ')'], "");
        let number = match lower
            .strip_prefix("0x")
            .or(lower.strip_suffix('h').filter(|_| lower.starts_with(|c: char| c.is_ascii_digit())))
        {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => lower.parse().ok(),
        };
        let arch = self.scope.target().arch;
        let register = Register::all(arch).flat_map(|it| it.parts(arch)).find(|(name, _)| *name == lower);
        match (number, register) {
            _ if word.is_empty() => Err(self.expected("a name, a number or a register")),
            (Some(number), _) => Ok(Expression::Constant(number)),
            (_, Some((_, part))) => Ok(Expression::Register(part)),
            _ => self.state.address(self.process, word).map(Expression::Constant),
        }
    }
}
