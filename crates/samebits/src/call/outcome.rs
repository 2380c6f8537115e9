//! What one call gave.

use abi::{Convention, Kind, Return, Scalar, Text, Type, Value};
use os::FILLER;

use super::{Reliance, Runner};
use crate::{Binary, Error, FloatMode, ModeOrigin};

/// The most characters that are read through a returned pointer.
const TEXT_LIMIT: u64 = 1 << 16;

/// Bytes with their type.
#[derive(Clone, Debug)]
pub struct Typed {
    /// The type.
    pub ty: Type,
    /// The bytes, as the guest lays them out.
    pub bytes: Vec<u8>,
    /// What its strings and vectors hold.
    pub contents: abi::Contents,
}

impl Typed {
    /// The value, which displays as an initialiser.
    pub fn value(&self) -> Value {
        Value::read_with(&self.ty, &self.bytes, &self.contents)
    }

    /// A value whose containers are empty, or flat.
    pub fn new(ty: Type, bytes: Vec<u8>) -> Typed {
        Typed { ty, bytes, contents: abi::Contents::new() }
    }

    pub(super) fn is_same(&self, other: &Typed) -> bool {
        (&self.bytes, &self.contents) == (&other.bytes, &other.contents)
    }
}

/// What a pointer among the arguments points to after the call.
#[derive(Clone, Debug)]
pub struct Pointed {
    /// The parameter's name, or the pointer's path within one: `p`, `p.next`.
    pub name: String,
    /// The memory, unless the parameter was null or a bare address.
    pub after: Option<Typed>,
    /// Where that memory is.
    pub address: Option<u64>,
    /// Whether the call changed it.
    pub changed: bool,
}

/// What a call gives under another x87 control word.
#[derive(Clone, Debug)]
pub struct Alternative {
    /// The mode with that word.
    pub mode: FloatMode,
    /// The outcome, or why there is none.
    pub outcome: Result<Outcome, String>,
}

/// Whether an outcome depends on the x87 control word.
#[derive(Clone, Debug)]
pub enum Sensitivity {
    /// The call ran no x87 code.
    NoX87,
    /// The caller chose the word, so no other was tried.
    Chosen,
    /// The call was too long to repeat unasked, or has closures, which must not run twice.
    TooLong,
    /// [`FloatMode::DIRECT3D`] and [`FloatMode::TRUNCATING`] were tried, and these gave something else.
    Tried(Vec<Alternative>),
}

impl Sensitivity {
    /// The words that are known to give something else.
    pub fn alternatives(&self) -> &[Alternative] {
        if let Sensitivity::Tried(alternatives) = self { alternatives } else { &[] }
    }
}

/// What a call returned and changed, and what that depends on.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The result, with its padding zero. One in st(0) is rounded under the control word at the return.
    pub result: Typed,
    /// The 80 bits of a result in st(0), lowest byte first.
    pub st0: Option<[u8; 10]>,
    /// Where a returned pointer leads, if that has a name: `buffer+0x4`.
    pub points_to: Option<String>,
    /// The string that a returned pointer to characters leads to.
    pub text: Option<Value>,
    /// The memory that the arguments point to.
    pub out: Vec<Pointed>,
    /// The dynamic class behind each pointer in the result and in that memory, after the pointer's path.
    pub classes: Vec<(String, String)>,
    /// The address at which the call began.
    pub address: u64,
    /// The convention that it followed.
    pub convention: Convention,
    /// The float mode in which it began.
    pub mode: FloatMode,
    /// Where that came from.
    pub mode_origin: ModeOrigin,
    /// The float mode that it left, if that is another.
    pub mode_left: Option<FloatMode>,
    /// Whether another x87 control word changes the outcome.
    pub sensitivity: Sensitivity,
    /// What it used that differs between processors.
    pub reliances: Vec<Reliance>,
    /// The instructions that it took.
    pub instructions: u64,
    /// The binary that it was made in.
    pub binary: Binary,
    /// What stubs, hooks and watches saw.
    pub observed: crate::Observations,
    /// Reasons to doubt the prototype.
    pub warnings: Vec<String>,
    output: Vec<u8>,
}

impl Outcome {
    /// The output buffer that it describes.
    pub(crate) fn output(&self) -> Vec<u8> {
        self.output.clone()
    }

    /// The memory that differs from that of another call with the same arguments.
    pub fn differences<'a>(&'a self, other: &'a Outcome) -> impl Iterator<Item = &'a Pointed> {
        let bytes =
            |pointed: &'a Pointed| pointed.after.as_ref().map(|after| (&after.bytes, &after.contents));
        self.out.iter().zip(&other.out).filter(move |(a, b)| bytes(a) != bytes(b)).map(|(own, _)| own)
    }
}

impl Runner<'_> {
    /// Makes one [`run`](Self::run) and describes it. No other x87 control word is tried.
    pub fn call(&mut self, input: &[u8]) -> Result<Outcome, Error> {
        let (prepared, function) = (self.prepared, &self.prepared.function);
        let mut output = vec![0; prepared.output_len];
        self.run(input, &mut output).map_err(|halt| self.explain(halt))?;
        let ty = prepared.result().clone();
        let bytes = output.iter().zip(ty.value_mask()).map(|(byte, mask)| byte & mask).collect();
        let (mut result, mut out) = (Typed::new(ty, bytes), self.pointed(input, &output));
        self.add_contents(&mut result, &mut out)?;
        let mut classes = self.classes_in("return", &result);
        for Pointed { name, after, .. } in &out {
            classes.extend(after.iter().flat_map(|after| self.classes_in(name, after)));
        }
        let pointer = if let Value::Pointer(address) = result.value() { Some(address) } else { None };
        let st0 = matches!(prepared.plan.result, Return::X87(_))
            .then(|| self.x87_stack().read(&self.machine, 0, 10).to_le_bytes());
        Ok(Outcome {
            st0: st0.and_then(|bytes| bytes.first_chunk().copied()),
            points_to: pointer.and_then(|address| self.name_of(address)),
            text: pointer.and_then(|address| self.text_at(address)),
            out,
            classes,
            address: self.entry,
            convention: prepared.plan.convention,
            mode: self.mode,
            mode_origin: function.binary.float_mode().1,
            mode_left: self.mode_left(),
            sensitivity: if self.ran_x87() { Sensitivity::Chosen } else { Sensitivity::NoX87 },
            reliances: self.reliances().collect(),
            instructions: self.instructions(),
            observed: self.observations()?,
            binary: function.binary.clone(),
            warnings: function.contradiction.iter().cloned().chain(self.unwritten(&output)).collect(),
            output: [&result.bytes, &output[result.bytes.len()..]].concat(),
            result,
        })
    }

    fn pointed(&self, input: &[u8], output: &[u8]) -> Vec<Pointed> {
        let mut pointees = self.prepared.pointees.iter().peekable();
        let mut out = Vec::new();
        for (index, argument) in self.prepared.arguments.iter().enumerate() {
            let before = out.len();
            while let Some(pointee) = pointees.next_if(|pointee| pointee.argument == index) {
                let (field, bytes) = (&pointee.field, &output[pointee.output.clone()]);
                let after = Some(Typed::new(field.ty.clone(), bytes.into()));
                out.push(Pointed {
                    name: field.name.clone(),
                    after,
                    address: Some(pointee.address),
                    changed: *bytes != input[field.input.clone()],
                });
            }
            if out.len() == before && argument.ty.as_pointer().is_some() {
                out.push(Pointed { name: argument.name.clone(), after: None, address: None, changed: false });
            }
        }
        out
    }

    fn name_of(&self, address: u64) -> Option<String> {
        let within = self.prepared.pointees.iter().find_map(|pointee| {
            let offset =
                address.checked_sub(pointee.address).filter(|&it| it <= pointee.output.len() as u64)?;
            Some(image::Location { name: pointee.field.name.as_str().into(), offset })
        });
        let module = self.prepared.function.binary.process().module_at(address);
        within
            .or_else(|| module?.locate(address).filter(|symbol| symbol.offset == 0))
            .map(|it| it.to_string())
    }

    fn text_at(&mut self, address: u64) -> Option<Value> {
        let element =
            self.prepared.function.prototype.declarations.pointee(self.prepared.result().as_pointer()?);
        if !matches!(element.kind(), Kind::Scalar(Scalar::Integer(integer)) if integer.character) {
            return None;
        }
        let (mut units, unit_size) = (Vec::new(), element.size());
        for index in 0..TEXT_LIMIT {
            let mut unit = [0; 4];
            self.machine
                .memory
                .read(address.wrapping_add(index * unit_size as u64), &mut unit[..unit_size])
                .ok()?;
            match u32::from_le_bytes(unit) {
                0 => return Some(Value::Text(Text { units, unit_size })),
                unit => units.push(unit),
            }
        }
        None
    }

    /// Warns of a result whose place still holds its filler.
    fn unwritten(&self, output: &[u8]) -> Option<String> {
        let (plan, size) = (&self.prepared.plan, self.prepared.result().size());
        let place = match &plan.result {
            Return::Memory(_) if size >= 4 && output[..size].iter().all(|&byte| byte == FILLER) => {
                "the result's memory".into()
            }
            Return::Direct(pieces) => pieces.iter().find_map(|piece| {
                let register = self.prepared.isa.free_registers().find(|&it| piece.register() == Some(it))?;
                let filler = super::filler::value(register, plan.target.pointer_size());
                (self.machine.get(self.prepared.isa.slot(register)) == filler)
                    .then(|| register.name(plan.target.arch))
            })?,
            _ => return None,
        };
        Some(format!("the function never wrote {place}: does it return another type, or nothing?"))
    }
}
