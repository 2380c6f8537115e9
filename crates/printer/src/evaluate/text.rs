//! `strlen` and `strcmp`.

use ir::{BinaryOp, Cond, Type, UnaryOp, Value};

use super::{Round, State};
use crate::flow::{Block, Edge, End};
use crate::graph::{Interval, Source};

/// The longest constant string whose end is looked for.
const LENGTH_LIMIT: u64 = 4096;

impl Round<'_> {
    /// The length of the string at a constant address, if nothing changes that.
    fn constant_length(&mut self, state: &State, text: Value) -> Option<u64> {
        let start = self.graph.bits(text).map(|it| it as u64).filter(|&it| !self.is_stack(it as i64))?;
        let mut byte = [0];
        let length = (0..LENGTH_LIMIT).find(|&at| !self.guest.read(start + at, &mut byte) || byte == [0])?;
        (!self.is_changed(state, &(start as i64..(start + length) as i64 + 1))).then_some(length)
    }

    /// Walks along one string or two, until they end or differ. Gives the block in which the code goes on, the position,
    /// and each string's byte there.
    pub(super) fn scan(
        &mut self,
        block: usize,
        state: &mut State,
        texts: &[Value],
    ) -> (usize, Value, Vec<Value>) {
        let (at, zero) = (self.graph.fresh(self.word, Source::Phi), self.graph.constant(self.word, 0));
        self.origins.insert(at, (self.graph.address(), true, zero));
        self.findings.rolled.insert(self.graph.address());
        let head = self.blocks.len();
        self.blocks[block].edges.push(Edge { to: head, arguments: vec![zero] });
        self.blocks.extend([Block { phis: vec![at], ..Block::default() }, Block::default()]);
        self.claim_all(state);
        let most = texts.iter().filter_map(|&it| self.constant_length(state, it)).min();
        state.facts.extend(most.map(|it| (at, Interval::new(0, it.into()))));
        let bytes = Vec::from_iter(texts.iter().map(|&text| {
            let address = self.graph.binary(BinaryOp::Add, text, at);
            let byte = self.load(head, state, address, Type::I8);
            self.graph.join(Type::I8, &byte)
        }));
        let end = self.graph.constant(Type::I8, 0);
        let is_inside = self.graph.compare(Cond::Ne, bytes[0], end);
        let is_same = self.graph.compare(Cond::Eq, bytes[0], bytes[bytes.len() - 1]);
        let next = self.graph.with(BinaryOp::Add, at, 1);
        self.blocks[head].end = End::Branch(self.graph.binary(BinaryOp::And, is_inside, is_same));
        self.blocks[head].edges =
            vec![Edge { to: head, arguments: vec![next] }, Edge { to: head + 1, arguments: Vec::new() }];
        (head + 1, at, bytes)
    }

    /// How one byte compares with another: by their difference, or only by its sign.
    pub(super) fn order_of(&mut self, a: Value, b: Value, is_sign: bool) -> Value {
        let parts = match is_sign {
            true => [(b, a), (a, b)].map(|(small, large)| self.graph.compare(Cond::Below, small, large)),
            false => [a, b],
        };
        let [a, b] = parts.map(|it| self.graph.unary(Type::I32, UnaryOp::ZeroExtend, it));
        self.graph.binary(BinaryOp::Sub, a, b)
    }
}
