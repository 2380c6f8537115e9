//! A case in the host's layout: one record with the arguments, their objects and the result.

use abi::{Argument, Passing, Piece, Return, Target, Type};

use super::frame::{FIRST_ADDRESS, Frame, Move};
use super::trampoline::{self, ST0};
use crate::Error;
use crate::verify::shape::{Record, Shape, Variable, is_pointer};
use crate::verify::{Original, arguments};

/// What follows each object, so that a write past its end shows.
pub(super) const GUARD: [u8; 16] = [0xA5; 16];

pub(super) struct Layout {
    /// Inputs and outputs lie in the same record, where the port changes them in place.
    pub shape: Shape,
    pub frame: Frame,
}

/// A record in the making.
#[derive(Default)]
struct Builder {
    blank: Vec<u8>,
    align: usize,
}

impl Builder {
    fn place(&mut self, ty: &Type, least_align: usize) -> usize {
        let align = ty.align().max(least_align);
        let start = self.blank.len().next_multiple_of(align);
        self.blank.resize(start + ty.size(), 0);
        self.align = self.align.max(align);
        start
    }

    /// Adds an argument, and gives it with its objects.
    fn add(&mut self, argument: &Argument, least_align: usize) -> Result<(Variable, Vec<Variable>), Error> {
        let own = Variable::new(&argument.name, &argument.ty, self.place(&argument.ty, least_align), None)?;
        let mut objects = Vec::new();
        for block in &argument.blocks {
            let start = self.place(&block.ty, 1);
            self.blank.extend(GUARD);
            objects.push(Variable::new(&block.name, &block.ty, start, Some(FIRST_ADDRESS + start as u64))?);
        }
        let addresses: Vec<u64> = objects.iter().filter_map(|object| object.address).collect();
        let contents = argument.blocks.iter().map(|block| &block.data).zip(&objects);
        for (data, variable) in contents.chain([(&argument.data, &own)]) {
            self.blank[variable.bytes.clone()].copy_from_slice(&data.linked(&addresses, size_of::<usize>()));
        }
        Ok((own, objects))
    }
}

impl Layout {
    pub fn new(original: &Original) -> Result<Layout, Error> {
        let guest = original.prototype;
        let prototype = guest.ported(Target::host().expect("a native port was opened"))?;
        let arguments = arguments::like(&prototype, guest, original.arguments)?;
        let plan = prototype.plan_for(&arguments);
        let (mut builder, mut frame) = (Builder::default(), Frame::default());
        let (mut inputs, mut objects) = (Vec::new(), Vec::new());
        for (argument, passing) in arguments.iter().zip(&plan.arguments) {
            let (own, more) =
                builder.add(argument, if matches!(passing, Passing::Reference(_)) { 16 } else { 1 })?;
            match passing {
                Passing::Direct(pieces) => frame.loads.extend(pieces.iter().map(|piece| moved(piece, &own))),
                Passing::Reference(place) => {
                    frame.addresses.push((own.bytes.start, trampoline::offset(*place)))
                }
            }
            inputs.push(own);
            objects.extend(more);
        }
        let ty = &prototype.signature.result;
        let result = Variable::new("return", ty, builder.place(ty, 1), None)?;
        match &plan.result {
            Return::Void => {}
            Return::Direct(pieces) => frame.stores.extend(pieces.iter().map(|piece| moved(piece, &result))),
            Return::X87(_) => {
                frame.stores.push(Move { record: result.bytes.start, frame: ST0, length: 10, signed: false })
            }
            Return::Memory(place) => frame.addresses.push((result.bytes.start, trampoline::offset(*place))),
        }
        let size = builder.blank.len().max(1).next_multiple_of(builder.align.max(1));
        builder.blank.resize(size, 0);
        let outputs = ty.is_complete().then_some(result).into_iter().chain(objects.iter().cloned()).collect();
        let outputs = Record { variables: outputs, size };
        let inputs = Record { variables: inputs.into_iter().chain(objects).collect(), size };
        let pointers =
            |record: &Record| record.leaves().filter(|it| is_pointer(it)).map(|it| it.offset).collect();
        let frame = Frame {
            size,
            stack_bytes: plan.stack_bytes,
            in_st0: matches!(plan.result, Return::X87(_)),
            pointers_in: pointers(&inputs),
            pointers_out: pointers(&outputs),
            ..frame
        };
        Ok(Layout { shape: Shape { inputs, outputs, blank: builder.blank }, frame })
    }
}

fn moved(piece: &Piece, variable: &Variable) -> Move {
    Move {
        record: variable.bytes.start + piece.bytes.start,
        frame: trampoline::offset(piece.place),
        length: piece.bytes.len(),
        signed: variable.ty.as_scalar().and_then(abi::Scalar::signedness) == Some(true),
    }
}
