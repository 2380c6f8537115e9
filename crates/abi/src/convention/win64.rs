//! Windows x64: four positions, each a general or a vector register, and then the stack.

use super::{Call, Convention, Operand, Passing, Piece, Place, Plan, Register, Return, vectorcall};
use crate::{Kind, Type};

const GENERAL: [Register; 4] = [Register::CX, Register::DX, Register::General(8), Register::General(9)];

fn fits_register(ty: &Type) -> bool {
    matches!(ty.size(), 1 | 2 | 4 | 8)
}

/// `None` for a result in memory.
fn result(call: &Call) -> Option<Return> {
    let ty = &call.signature.result;
    let is_wide = matches!(ty.kind(), Kind::Vector(..)) || (ty.signedness().is_some() && ty.size() == 16);
    match ty.kind() {
        Kind::Void => Some(Return::Void),
        Kind::Record(_) if call.is_msvc_method => None,
        _ if ty.is_single_or_double() || is_wide => Some(Return::register(ty, Register::Vector(0))),
        _ => fits_register(ty).then(|| Return::register(ty, Register::AX)),
    }
}

/// The registers of each operand that `__vectorcall` puts in vector registers.
fn in_vectors(operands: &[Operand]) -> Vec<Option<Vec<Piece>>> {
    let types =
        || operands.iter().map(|operand| if let Operand::Argument(ty) = operand { Some(*ty) } else { None });
    let is_vector =
        |position: &u8| types().nth(usize::from(*position)).flatten().is_some_and(vectorcall::is_vector);
    // A lone vector has the register of its position, and aggregates share the others.
    let (mut own, mut shared): (Vec<u8>, Vec<u8>) = (0..vectorcall::VECTORS).partition(is_vector);
    types()
        .map(|ty| vectorcall::take(ty?, if vectorcall::is_vector(ty?) { &mut own } else { &mut shared }))
        .collect()
}

pub(super) fn plan(call: &Call, convention: Convention) -> Plan {
    let is_vectorcall = convention == Convention::Vectorcall;
    let saved = [Register::BX, Register::BP, Register::SI, Register::DI].into_iter();
    let saved = saved.chain((12..16).map(Register::General)).chain((6..16).map(Register::Vector));
    let mut plan = Plan::new(call.target, convention, saved.collect());
    (plan.shadow_bytes, plan.stack_bytes) = (32, 32);
    let result =
        vectorcall::result(&call.signature.result).filter(|_| is_vectorcall).or_else(|| result(call));
    let operands = call.operands(result.is_none());
    plan.result = result.unwrap_or(Return::Void);
    let mut vectors = if is_vectorcall { in_vectors(&operands) } else { Vec::new() }.into_iter();
    for (position, operand) in operands.into_iter().enumerate() {
        if let Some(pieces) = vectors.next().flatten() {
            if (GENERAL.len()..vectorcall::VECTORS.into()).contains(&position) {
                plan.push(8, 8);
            }
            plan.arguments.push(Passing::Direct(pieces));
            continue;
        }
        let place =
            GENERAL.get(position).map_or_else(|| plan.push(8, 8), |&register| Place::Register(register));
        let Operand::Argument(ty) = operand else {
            plan.result = Return::Memory(place);
            continue;
        };
        plan.arguments.push(if !fits_register(ty) || (is_vectorcall && vectorcall::is_aggregate(ty)) {
            Passing::Reference(place)
        } else if ty.is_single_or_double() && position < GENERAL.len() {
            // A variadic callee spills the general registers without knowing what they hold.
            let copy = call.signature.variadic.then(|| Piece::whole(ty, place));
            Passing::Direct(
                [Piece::part(0..ty.size(), Register::Vector(position as u8))]
                    .into_iter()
                    .chain(copy)
                    .collect(),
            )
        } else {
            Passing::Direct(vec![Piece::whole(ty, place)])
        });
    }
    plan
}
