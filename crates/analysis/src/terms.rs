//! Expressions of a function's inputs. Equal ones are one value.

use std::ops::Index;

use ir::{BinaryOp, Code, Inst, Op, Simplifier, Slot, Type, UnaryOp, Value, eval};
use rustc_hash::FxHashMap;

/// How deep the walks over an expression go.
const DEPTH: u32 = 48;

/// Where a term comes from that no operation computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A register at the function's start.
    Register(Slot),
    /// The word at this offset from the stack pointer, at the function's start.
    Stack(i64),
    /// One of several values, by the way into a block. The numbers only tell merges apart.
    Merge(usize, i64),
    /// A register after the call at this address.
    Result(u64, Slot),
    /// Memory that the instruction at this address may have changed.
    Changed(u64, i64),
    /// Stack that nothing has written.
    Undefined,
}

/// All the expressions of one function. A [`Source`] is an [`Op::Param`].
pub struct Terms {
    simplifier: Simplifier,
    /// The operations that the simplifier does not share, with the state of memory for a load.
    pinned: FxHashMap<(Type, Op, Option<Value>), Value>,
    leaves: FxHashMap<(Source, Type), Value>,
    /// The registers after each call. Most terms are these, so they are found by their call.
    results: FxHashMap<u64, Vec<Option<Value>>>,
    /// By the term's index.
    sources: Vec<Option<Source>>,
    pub(crate) merged: FxHashMap<Value, Vec<Value>>,
}

impl Index<Value> for Terms {
    type Output = Inst;

    fn index(&self, term: Value) -> &Inst {
        &self.simplifier.code[term]
    }
}

impl Default for Terms {
    fn default() -> Terms {
        Terms {
            simplifier: Simplifier { shared: Some(FxHashMap::default()), ..Simplifier::default() },
            pinned: FxHashMap::default(),
            leaves: FxHashMap::default(),
            results: FxHashMap::default(),
            sources: Vec::new(),
            merged: FxHashMap::default(),
        }
    }
}

fn fresh(simplifier: &mut Simplifier, sources: &mut Vec<Option<Source>>, source: Source, ty: Type) -> Value {
    let term = simplifier.emit(ty, Op::Param);
    sources.resize(term.index(), None);
    sources.push(Some(source));
    term
}

impl Terms {
    /// Every term.
    pub fn code(&self) -> &Code {
        &self.simplifier.code
    }

    /// Where `term` comes from, if no operation computes it.
    pub fn source(&self, term: Value) -> Option<Source> {
        self.sources.get(term.index()).copied().flatten()
    }

    /// The term for a `source` other than a register, if there is one.
    pub fn find(&self, source: Source, ty: Type) -> Option<Value> {
        self.leaves.get(&(source, ty)).copied()
    }

    /// The values of a [`Source::Merge`].
    pub fn merged(&self, term: Value) -> &[Value] {
        self.merged.get(&term).map_or(&[], Vec::as_slice)
    }

    /// The number that `term` is, if it is a constant.
    pub fn number(&self, term: Value) -> Option<u64> {
        self.code().constant(term).map(|bits| bits as u64)
    }

    pub(crate) fn set_address(&mut self, address: u64) {
        self.simplifier.address = address;
    }

    pub(crate) fn leaf(&mut self, source: Source, ty: Type) -> Value {
        *self
            .leaves
            .entry((source, ty))
            .or_insert_with(|| fresh(&mut self.simplifier, &mut self.sources, source, ty))
    }

    /// What a register holds at the function's start. It is asked for once.
    pub(crate) fn register(&mut self, slot: Slot, ty: Type) -> Value {
        fresh(&mut self.simplifier, &mut self.sources, Source::Register(slot), ty)
    }

    /// Gives what each register holds after the call at an address.
    pub(crate) fn results(&mut self, address: u64, slots: usize) -> impl FnMut(Slot, Type) -> Value {
        let (simplifier, sources) = (&mut self.simplifier, &mut self.sources);
        let known = self.results.entry(address).or_insert_with(|| vec![None; slots]);
        move |slot, ty| {
            *known[slot.index()]
                .get_or_insert_with(|| fresh(simplifier, sources, Source::Result(address, slot), ty))
        }
    }

    pub(crate) fn emit(&mut self, ty: Type, op: Op) -> Value {
        if ir::passes::floats(&op) { self.simplifier.emit(ty, op) } else { self.pin(ty, op, None) }
    }

    pub(crate) fn pin(&mut self, ty: Type, op: Op, memory: Option<Value>) -> Value {
        *self.pinned.entry((ty, op, memory)).or_insert_with(|| self.simplifier.emit(ty, op))
    }

    pub(crate) fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.emit(ty, Op::Const(bits & ty.mask()))
    }

    pub(crate) fn add(&mut self, term: Value, offset: i64) -> Value {
        let ty = self[term].ty;
        let offset = self.constant(ty, offset as u128);
        self.emit(ty, Op::Binary(BinaryOp::Add, term, offset))
    }

    /// The bits of `term`, given the `known` terms' and a way to `read` memory. Adds to `known`.
    pub fn evaluate(
        &self,
        term: Value,
        known: &mut FxHashMap<Value, u128>,
        read: &impl Fn(u64, Type) -> Option<u128>,
    ) -> Option<u128> {
        self.evaluate_within(term, known, read, DEPTH)
    }

    /// The bits of `term` if `variable` has these. Code often reads the low half of a register in one place,
    /// and in another all of it, so what `variable` is cut or widened from has the same bits.
    pub fn evaluate_at(
        &self,
        term: Value,
        variable: Value,
        bits: u128,
        read: &impl Fn(u64, Type) -> Option<u128>,
    ) -> Option<u128> {
        let same = std::iter::successors(Some(variable), |&it| match self[it].op {
            Op::Extract(whole, 0) | Op::Unary(UnaryOp::ZeroExtend, whole) => Some(whole),
            _ => None,
        });
        self.evaluate(term, &mut same.map(|it| (it, bits & self[it].ty.mask())).collect(), read)
    }

    fn evaluate_within(
        &self,
        term: Value,
        known: &mut FxHashMap<Value, u128>,
        read: &impl Fn(u64, Type) -> Option<u128>,
        depth: u32,
    ) -> Option<u128> {
        if let Some(&bits) = known.get(&term) {
            return Some(bits);
        }
        let (Inst { op, ty, .. }, depth) = (self[term], depth.checked_sub(1)?);
        let mut whole = !matches!(op, Op::Param | Op::Status(_));
        op.for_each_operand(|it| whole = whole && self.evaluate_within(it, known, read, depth).is_some());
        let bits = match op {
            _ if !whole => return None,
            Op::Load(address) => read(known[&address] as u64, ty)?,
            _ => eval(self.code(), ty, &op, |operand| known[&operand]),
        };
        known.insert(term, bits);
        Some(bits)
    }

    /// A number that `term` never exceeds, taken as unsigned.
    pub fn most(&self, term: Value) -> u128 {
        let bound = |term| {
            let (mask, bits) = self.known_bits(term);
            !mask | bits
        };
        let found = match self[term].op {
            Op::Binary(BinaryOp::Mul, a, b) => bound(a).saturating_mul(bound(b)),
            _ => u128::MAX,
        };
        found.min(bound(term))
    }

    /// The bits of `term` that are always the same, as a mask and their values.
    pub fn known_bits(&self, term: Value) -> (u128, u128) {
        self.known_bits_within(term, &mut 256)
    }

    fn known_bits_within(&self, term: Value, steps: &mut u32) -> (u128, u128) {
        let Inst { op, ty, .. } = self[term];
        let Some(left) = steps.checked_sub(1) else { return (0, 0) };
        *steps = left;
        let mut of = |operand| self.known_bits_within(operand, steps);
        let (mask, bits) = match op {
            Op::Const(bits) => (u128::MAX, bits),
            Op::Unary(UnaryOp::ZeroExtend, a) => of(a),
            Op::Unary(UnaryOp::SignExtend, a) => {
                let ((mask, bits), sign) = (of(a), 1 << (self[a].ty.bits() - 1));
                if mask & !bits & sign != 0 { (mask, bits) } else { (0, 0) }
            }
            Op::Extract(a, piece) => {
                let ((mask, bits), shift) = (of(a), u32::from(piece) * ty.bits());
                (mask >> shift, bits >> shift)
            }
            Op::Insert(a, piece, b) => {
                let (a, part, shift) = (of(a), self[b].ty.mask(), u32::from(piece) * self[b].ty.bits());
                let (b, rest) = (of(b), !(part << shift));
                (a.0 & rest | (b.0 & part) << shift, a.1 & rest | b.1 << shift)
            }
            Op::Compare(ir::Cond::Ne, a, b) if self.number(b) == Some(0) && of(a) == (u128::MAX, 0) => (1, 0),
            Op::Binary(op, a, b) => match (op, of(a), of(b)) {
                (BinaryOp::And, a, b) => (a.0 & b.0 | a.0 & !a.1 | b.0 & !b.1, a.1 & b.1),
                (BinaryOp::Or, a, b) => (a.0 & b.0 | a.1 | b.1, a.1 | b.1),
                (BinaryOp::Xor, a, b) => (a.0 & b.0, a.1 ^ b.1),
                (BinaryOp::Shl, a, (u128::MAX, n)) if n < ty.bits().into() => (!(!a.0 << n), a.1 << n),
                (BinaryOp::Shr, a, (u128::MAX, n)) if n < ty.bits().into() => (!(!a.0 >> n), a.1 >> n),
                _ => (0, 0),
            },
            _ => (0, 0),
        };
        (mask | !ty.mask(), bits & mask & ty.mask())
    }
}
