//! Named objects with types, and the paths into them: `citizen.kind->rate`, `pool[3].size`.

use abi::{Declarations, Kind, Type};

use super::place::Expression;
use super::text::is_name_character;

/// The most members and elements in a path. Each pointer on the way nests its address one deeper.
const STEP_LIMIT: usize = 256;

/// An object that places can name, or a part of one.
#[derive(Clone, Debug)]
pub(crate) struct Located {
    pub(super) address: Expression,
    pub ty: Type,
}

impl Located {
    /// Follows the members and elements that `text` begins with, and gives the rest of it.
    pub(super) fn follow<'a>(
        mut self,
        mut text: &'a str,
        scope: &Declarations,
    ) -> Result<(Located, &'a str), String> {
        for _ in 0..=STEP_LIMIT {
            if let Some(rest) = text.strip_prefix('.').or(text.strip_prefix("->")) {
                let name;
                (name, text) = rest.split_at(rest.find(|c| !is_name_character(c)).unwrap_or(rest.len()));
                self = self.pointee(scope).member(name)?;
            } else if let Some((index, rest)) = text.strip_prefix('[').and_then(|it| it.split_once(']')) {
                let index = index.trim().parse().map_err(|_| format!("{index:?} is no index"))?;
                (self, text) = (self.element(index, scope)?, rest);
            } else {
                return Ok((self, text));
            }
        }
        Err(format!("it follows more than {STEP_LIMIT} members and elements"))
    }

    fn pointee(self, scope: &Declarations) -> Located {
        match self.ty.as_pointer() {
            Some(pointer) => {
                Located { ty: scope.pointee(pointer), address: Expression::Load(self.address.into()) }
            }
            None => self,
        }
    }

    fn member(self, name: &str) -> Result<Located, String> {
        let (offset, ty) =
            find(&self.ty, name)?.ok_or_else(|| format!("{} has no member {name:?}", self.ty))?;
        Ok(Located { address: self.address.plus(offset as u64), ty })
    }

    fn element(self, index: usize, scope: &Declarations) -> Result<Located, String> {
        let first = match self.ty.kind() {
            Kind::Array(ty, count) | Kind::Vector(ty, count) if index < *count => {
                Located { ty: ty.clone(), ..self }
            }
            _ if self.ty.as_pointer().is_some() => self.pointee(scope),
            _ => return Err(format!("{} has no element {index}", self.ty)),
        };
        Ok(Located { address: first.address.plus(index.wrapping_mul(first.ty.size()) as u64), ..first })
    }
}

/// A member, also of a base or of an unnamed member.
fn find(ty: &Type, name: &str) -> Result<Option<(usize, Type)>, String> {
    let Kind::Record(record) = ty.kind() else { return Ok(None) };
    for field in &record.fields {
        match (&field.name, field.bits) {
            (Some(own), None) if own == name => return Ok(Some((field.offset, field.ty.clone()))),
            (Some(own), Some(_)) if own == name => {
                return Err(format!("{name:?} is a bit-field; declare the whole integer that holds it"));
            }
            (None, _) if let Some((offset, ty)) = find(&field.ty, name)? => {
                return Ok(Some((field.offset + offset, ty)));
            }
            _ => {}
        }
    }
    Ok(None)
}
