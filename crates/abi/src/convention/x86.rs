//! The 32-bit conventions, as MSVC and GCC have them.

use super::{Call, Convention, Operand, Passing, Piece, Place, Plan, Register, Return, vectorcall};
use crate::{Kind, Platform, Scalar, Type};

const VECTORS: u8 = 3;
pub(super) const SAVED: [Register; 4] = [Register::BX, Register::BP, Register::SI, Register::DI];
pub(super) const REGPARM: [Register; 3] = [Register::AX, Register::DX, Register::CX];

/// Whether it is an integer or a pointer that one register holds.
pub(super) fn is_word(ty: &Type) -> bool {
    ty.size() <= 4 && ty.as_scalar().is_some_and(|scalar| !matches!(scalar, Scalar::Float(_)))
}

/// Whether `sseregparm` moves it to a vector register.
fn is_sse_float(call: &Call, ty: &Type) -> bool {
    call.signature.custom.modifiers.sseregparm && ty.is_single_or_double()
}

/// Windows returns a structure in registers only if it and each of its parts has a register's size.
fn fits_registers(ty: &Type) -> bool {
    matches!(ty.size(), 1 | 2 | 4 | 8)
        && match ty.kind() {
            Kind::Array(element, _) => fits_registers(element),
            Kind::Record(record) => record.fields.iter().all(|field| fits_registers(&field.ty)),
            _ => true,
        }
}

/// GCC treats a structure that one member fills as that member.
fn unwrapped(ty: &Type) -> &Type {
    let inner = match ty.kind() {
        Kind::Array(element, 1) => Some(element),
        Kind::Record(record) if !record.is_union => {
            record.fields.iter().map(|field| &field.ty).find(|inner| inner.size() == ty.size())
        }
        _ => None,
    };
    inner.map_or(ty, unwrapped)
}

fn holds_vector(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Array(element, _) => holds_vector(element),
        Kind::Record(record) => ty.align() >= 16 && record.fields.iter().any(|field| holds_vector(&field.ty)),
        kind => matches!(kind, Kind::Vector(..)),
    }
}

/// `None` for a result in memory.
fn result(call: &Call) -> Option<Return> {
    let platform = call.target.platform;
    let ty =
        if platform == Platform::MinGw { unwrapped(&call.signature.result) } else { &call.signature.result };
    match ty.kind() {
        Kind::Void => Some(Return::Void),
        _ if is_sse_float(call, ty) => Some(Return::register(ty, Register::Vector(0))),
        Kind::Scalar(Scalar::Float(format)) => Some(Return::X87(*format)),
        Kind::Vector(..) => Some(Return::register(ty, Register::Vector(0))),
        Kind::Record(_) if platform == Platform::SystemV || call.is_msvc_method => None,
        _ if !fits_registers(ty) => None,
        _ => Some(Return::Direct(Piece::words(ty, &[Register::AX, Register::DX]))),
    }
}

struct Assigner<'a> {
    call: &'a Call<'a>,
    plan: Plan,
    general: &'static [Register],
    /// The vector registers that are left for vectors, and for the aggregates of `__vectorcall`.
    vectors: Vec<u8>,
    for_aggregates: Vec<u8>,
}

impl Assigner<'_> {
    /// The place of an integer or pointer of at most 4 bytes.
    fn word(&mut self) -> Place {
        self.general
            .split_off_first()
            .map_or_else(|| self.plan.push(4, 4), |&register| Place::Register(register))
    }

    fn argument(&mut self, ty: &Type) -> Passing {
        let (call, is_msvc) = (self.call, self.call.target.platform == Platform::Msvc);
        let is_fixed = self.plan.arguments.len() < call.signature.parameters.len();
        let is_vectorcall = self.plan.convention == Convention::Vectorcall;
        let is_regparm = call.signature.custom.modifiers.regparm > 0;
        if is_vectorcall && vectorcall::is_aggregate(ty) {
            let pieces = vectorcall::take(ty, &mut self.for_aggregates);
            return pieces.map_or_else(|| Passing::Reference(self.word()), Passing::Direct);
        }
        let takes_vector = matches!(ty.kind(), Kind::Vector(..))
            || (is_vectorcall && vectorcall::is_vector(ty))
            || (is_sse_float(call, ty) && !call.signature.variadic);
        let place = match ty.kind() {
            _ if is_word(ty) => self.word(),
            _ if takes_vector && !self.vectors.is_empty() => {
                let register = Register::Vector(self.vectors.remove(0));
                match call.signature.variadic {
                    true => self.plan.push(16, if is_msvc { 4 } else { 16 }),
                    false => Place::Register(register),
                }
            }
            // MSVC's stack is aligned to 4 bytes only, so what needs more goes by reference.
            Kind::Vector(..) if is_msvc => return Passing::Reference(self.word()),
            _ if is_msvc && is_fixed && ty.required_align() > 4 => return Passing::Reference(self.word()),
            _ if is_msvc && !(is_regparm && ty.as_scalar().is_some()) => self.plan.push(ty.size(), 4),
            _ => {
                // GCC lets integers and structures on the stack use up the registers that they would fill.
                if !matches!(unwrapped(ty).kind(), Kind::Scalar(Scalar::Float(_)) | Kind::Vector(..)) {
                    let split = self.general.split_at_checked(ty.size().div_ceil(4));
                    self.general = split.unwrap_or_default().1;
                    if let Some((registers, _)) = split.filter(|_| is_regparm) {
                        return Passing::Direct(Piece::words(ty, registers));
                    }
                }
                self.plan.push(ty.size(), if holds_vector(ty) { ty.align() } else { 4 })
            }
        };
        Passing::Direct(vec![Piece::whole(ty, place)])
    }
}

pub(super) fn plan(call: &Call, convention: Convention) -> Plan {
    let regparm = usize::from(call.signature.custom.modifiers.regparm);
    let general: &[Register] = match convention {
        Convention::Fastcall | Convention::Vectorcall => &[Register::CX, Register::DX],
        Convention::Thiscall => &[Register::CX],
        _ if call.signature.variadic => &[],
        _ => &REGPARM[..regparm],
    };
    let is_vectorcall = convention == Convention::Vectorcall;
    let mut vectors = Vec::from_iter(0..if is_vectorcall { vectorcall::VECTORS } else { VECTORS });
    let lone = call.arguments.iter().filter(|ty| !is_vectorcall || vectorcall::is_vector(ty)).count();
    let for_aggregates = vectors.split_off(lone.min(vectors.len()));
    let plan = Plan::new(call.target, convention, SAVED.into());
    let mut assigner = Assigner { call, plan, general, vectors, for_aggregates };
    let result =
        vectorcall::result(&call.signature.result).filter(|_| is_vectorcall).or_else(|| result(call));
    let in_memory = result.is_none();
    assigner.plan.result = result.unwrap_or(Return::Void);
    for operand in call.operands(in_memory) {
        match operand {
            Operand::Argument(ty) => {
                let passing = assigner.argument(ty);
                assigner.plan.arguments.push(passing);
            }
            Operand::ResultPointer if call.target.platform == Platform::Msvc && regparm == 0 => {
                assigner.plan.result = Return::Memory(assigner.plan.push(4, 4));
            }
            Operand::ResultPointer => assigner.plan.result = Return::Memory(assigner.word()),
        }
    }
    let mut plan = assigner.plan;
    plan.callee_pops = match convention {
        Convention::Cdecl if in_memory && !call.target.is_windows() && regparm == 0 => 4,
        Convention::Cdecl => 0,
        _ => plan.stack_bytes,
    };
    plan
}
