//! What `__vectorcall` adds on both widths: floats, vectors and aggregates of them in xmm0 to xmm5.

use super::homogeneous::Element;
use super::{Piece, Return};
use crate::{Kind, Type};

pub(super) const VECTORS: u8 = 6;

/// Whether it takes one vector register by itself.
pub(super) fn is_vector(ty: &Type) -> bool {
    matches!(ty.kind(), Kind::Vector(..)) || ty.is_single_or_double()
}

fn element(ty: &Type) -> Option<Element> {
    Element::of(ty, &|part| part.as_scalar().is_none() || is_vector(part))
}

/// Whether it is a homogeneous vector aggregate.
pub(super) fn is_aggregate(ty: &Type) -> bool {
    !is_vector(ty) && element(ty).is_some()
}

/// Gives each element one of the `free` registers, if there are enough.
pub(super) fn take(ty: &Type, free: &mut Vec<u8>) -> Option<Vec<Piece>> {
    element(ty)?.take(ty, free)
}

/// The result, if it comes back in vector registers.
pub(super) fn result(ty: &Type) -> Option<Return> {
    take(ty, &mut (0..4).collect()).map(Return::Direct)
}
