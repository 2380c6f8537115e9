//! Undoing what compilers do to loops: moving the test to the end, and counting bytes.

use ir::passes::Flow;
use ir::{BinaryOp, Cond, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::structure::body_of;
use super::{Block, Edge, End, Function};
use crate::graph::{Facts, Linear, Source};

/// Moves the test of one loop to its start. Tells whether there was one.
pub fn test_first(function: &mut Function) -> bool {
    let flow = function.flow();
    flow.order.iter().any(|&head| flow.is_loop_head(head) && rotate(function, &flow, head).is_some())
}

/// That takes a test that is known to pass on the way in, and nothing after it but what the next turn would get.
fn rotate(function: &mut Function, flow: &Flow, head: usize) -> Option<()> {
    let (latches, entries): (Vec<usize>, Vec<usize>) =
        flow.predecessors[head].iter().partition(|&&it| flow.goes_back(it, head));
    let ([latch], body) = (<[usize; 1]>::try_from(latches).ok()?, body_of(flow, head));
    let Block { end: End::Branch(condition), edges, .. } = function.blocks[latch].clone() else {
        return None;
    };
    let side = edges.iter().position(|it| it.to == head)?;
    let (back, exit, phis) = (&edges[side], &edges[1 - side], function.blocks[head].phis.clone());
    (!body.contains(&exit.to)).then_some(())?;

    let mut own: FxHashSet<_> = body.iter().flat_map(|&it| function.blocks[it].definitions()).collect();
    let (mut map, graph) = (FxHashMap::default(), &mut function.graph);
    for (&phi, &next) in phis.iter().zip(&back.arguments) {
        if graph.closure([next]).iter().any(|it| own.contains(it)) {
            map.insert(next, phi);
        }
    }
    for (&phi, &next) in phis.iter().zip(&back.arguments) {
        if let Op::Binary(BinaryOp::Add, old, step) = graph.op(next)
            && let Some(step) = graph.bits(step).filter(|_| old == phi)
        {
            map.entry(phi).or_insert(graph.with(BinaryOp::Add, phi, step.wrapping_neg()));
        }
    }
    let (after, shared) = following(function, flow, head, exit.to);
    let uses = |blocks: &[usize]| Vec::from_iter(blocks.iter().flat_map(|&it| function.blocks[it].uses()));
    (!function.graph.closure(uses(&shared)).iter().any(|it| own.contains(it))).then_some(())?;
    let needed = [uses(&after), exit.arguments.clone(), vec![condition]].concat();
    for value in function.graph.closure(needed.iter().copied()) {
        if map.contains_key(&value) {
            own.remove(&value);
        } else if function.graph.operands(value).iter().any(|it| own.contains(it)) {
            own.insert(value);
        }
    }
    (!needed.iter().any(|it| own.contains(it))).then_some(())?;
    function.graph.substitute(needed, &mut map);
    let stays = if side == 0 { map[&condition] } else { function.graph.not(map[&condition]) };
    entries.into_iter().all(|from| holds_at_first(function, flow, (from, head), stays)).then_some(())?;

    after.into_iter().for_each(|it| function.blocks[it].replace(&mut function.graph, &mut map));
    (function.blocks[latch].end, function.blocks[latch].edges) = (End::Jump, vec![back.clone()]);
    let exit = Edge { to: exit.to, arguments: exit.arguments.iter().map(|it| map[it]).collect() };
    let edges = vec![Edge { to: function.blocks.len(), arguments: Vec::new() }, exit];
    let test = Block { phis, effects: Vec::new(), end: End::Branch(stays), edges };
    let first = std::mem::replace(&mut function.blocks[head], test);
    function.blocks.push(Block { phis: Vec::new(), ..first });
    Some(())
}

/// The blocks from a loop's exit on: those that only it leads to, and the others.
fn following(function: &Function, flow: &Flow, head: usize, exit: usize) -> (Vec<usize>, Vec<usize>) {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![exit]);
    while let Some(at) = pending.pop() {
        if at != head && seen.insert(at) {
            pending.extend(function.blocks[at].edges.iter().map(|it| it.to));
        }
    }
    let is_only = flow.predecessors[exit].iter().filter(|&&it| !flow.goes_back(it, exit)).count() == 1;
    let mut seen = Vec::from_iter(seen);
    seen.sort_unstable();
    seen.into_iter().partition(|&it| is_only && flow.dominates(head, exit) && flow.dominates(exit, it))
}

/// Whether the branches before a way into a loop show that a test of its phis passes.
fn holds_at_first(function: &mut Function, flow: &Flow, (from, head): (usize, usize), test: Value) -> bool {
    let (parents, blocks, graph) = (flow.immediate_dominators(), &function.blocks, &mut function.graph);
    let chain = std::iter::successors(Some(from), |&it| (it != 0).then(|| parents[it]));
    let only_ways = chain.filter_map(|to| {
        let mut ways = flow.predecessors[to].iter().filter(|&&it| !flow.goes_back(it, to));
        ways.next().filter(|_| ways.next().is_none()).map(|&from| (from, to))
    });
    let mut facts = Facts::default();
    for (from, to) in Vec::from_iter(only_ways).into_iter().rev().chain([(from, head)]) {
        if let Block { end: End::Branch(condition), edges, .. } = &blocks[from]
            && edges[0].to != edges[1].to
        {
            let opposite = graph.not(*condition);
            graph.assume(*condition, edges[0].to == to, &mut facts);
            graph.assume(opposite, edges[0].to != to, &mut facts);
        }
    }
    blocks[from].edges.iter().filter(|it| it.to == head).all(|edge| {
        let mut map = blocks[head].phis.iter().copied().zip(edge.arguments.iter().copied()).collect();
        graph.substitute([test], &mut map);
        graph.decide(map[&test], &facts) == Some(true)
    })
}

/// Makes the variables behind one index count elements, where they count bytes. Tells whether there was one.
pub fn count_elements(function: &mut Function) -> bool {
    let loads = function
        .values()
        .into_iter()
        .filter_map(|it| if let Op::Load(index) = function.graph.op(it) { Some(index) } else { None });
    let effects = function.blocks.iter().flat_map(|it| &it.effects);
    let others = effects.filter_map(|it| Some(it.access()?.1));
    let quotients: Vec<_> = (loads.chain(others))
        .filter_map(|index| {
            let Op::Binary(BinaryOp::DivUnsigned, bytes, size) = function.graph.op(index) else {
                return Some((index, function.graph.linear(index), 1)).filter(|it| is_absolute(&it.1));
            };
            Some((
                index,
                function.graph.linear(bytes),
                function.graph.bits(size).filter(|it| (2..1 << 31).contains(it))? as i64,
            ))
        })
        .collect();
    quotients.iter().any(|it| rescale(function, &it.1, it.2, &quotients).is_some())
}

/// Whether an offset is a variable that holds an address, less that of the array.
fn is_absolute(bytes: &Linear) -> bool {
    matches!(bytes.terms[..], [(_, 1)]) && bytes.constant.unsigned_abs() >= 1 << 16
}

fn rescale(
    function: &mut Function,
    bytes: &Linear,
    size: i64,
    quotients: &[(Value, Linear, i64)],
) -> Option<()> {
    let (incoming, tests, graph) = (function.incoming(), function.values(), &mut function.graph);
    // Each phi is `size` times a new one, plus a rest.
    let (mut web, mut pending) = (FxHashMap::<Value, (Value, i64)>::default(), vec![bytes.clone()]);
    let origin = if is_absolute(bytes) { bytes.constant.wrapping_neg() / size * size } else { 0 };
    while let Some(sum) = pending.pop() {
        let is_address =
            origin != 0 && matches!(sum.terms[..], [(_, 1)]) && (web.is_empty() || !is_absolute(&sum));
        for (phi, _) in sum.terms.into_iter().filter(|it| it.1 % size != 0 || is_address) {
            if let std::collections::hash_map::Entry::Vacant(entry) = web.entry(phi) {
                pending.extend(incoming.get(&phi)?.iter().map(|&it| graph.linear(it)));
                let rest =
                    graph.strides.get(&phi).map_or(0, |it| it.rest.rem_euclid(size)).wrapping_add(origin);
                entry.insert((graph.fresh(graph.ty(phi), Source::Phi), rest));
            }
        }
    }
    let renewed = |sum: &Linear| {
        let mut sum = sum.clone();
        for (value, factor) in &mut sum.terms {
            if let Some(&(new, rest)) = web.get(value) {
                sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(rest));
                (*value, *factor) = (new, factor.checked_mul(size)?);
            }
        }
        Some(sum)
    };
    (!web.is_empty() && renewed(bytes).is_some_and(|it| it.is_multiple_of(size) && !is_absolute(&it)))
        .then_some(())?;
    let mut blocks = function.blocks.clone();
    for edge in blocks.iter_mut().flat_map(|it| &mut it.edges) {
        for (argument, phi) in edge.arguments.iter_mut().zip(&function.blocks[edge.to].phis) {
            if let Some(&(_, rest)) = web.get(phi) {
                let sum = renewed(&graph.linear(*argument))
                    .map(|it| it.plus(rest.wrapping_neg()))
                    .filter(|it| it.is_multiple_of(size))?;
                *argument = graph.divide(&sum, size);
            }
        }
    }
    let mut map = FxHashMap::default();
    for phi in blocks.iter_mut().flat_map(|it| &mut it.phis) {
        if let Some(&(new, rest)) = web.get(phi) {
            let sum = Linear { ty: graph.ty(new), terms: vec![(new, size)], constant: rest };
            map.insert(std::mem::replace(phi, new), graph.sum(&sum));
        }
    }
    let mut indices = Vec::new();
    for (index, bytes, size) in
        quotients.iter().filter(|it| it.1.terms.iter().any(|it| web.contains_key(&it.0)))
    {
        if let Some(sum) = renewed(bytes).filter(|it| it.is_multiple_of(*size)) {
            let new = graph.divide(&sum, *size);
            graph.substitute([new], &mut map);
            indices.push((*index, map[&new]));
        }
    }
    for test in tests {
        let Op::Compare(cond @ (Cond::Eq | Cond::Ne), a, b) = graph.op(test) else { continue };
        let [a, b] = [a, b].map(|it| graph.linear(it));
        let counts = |it: &Linear| it.terms.iter().any(|it| web.contains_key(&it.0));
        // No offset in an array wraps, and no product of 32 bits does in 64.
        let is_small = |it: &(Value, i64)| {
            web.contains_key(&it.0)
                || a.ty == Type::I64 && graph.possible(it.0) >> 32 == 0 && it.1.unsigned_abs() >> 30 == 0
        };
        if counts(&a) != counts(&b)
            && a.terms.iter().chain(&b.terms).all(is_small)
            && let Some((a, b)) = renewed(&a).zip(renewed(&b))
            && let rest = a.constant.rem_euclid(size)
            && let sides = [a.plus(-rest), b.plus(-rest)]
            && sides.iter().all(|it| it.is_multiple_of(size))
        {
            let [a, b] = sides.map(|it| graph.divide(&it, size));
            let new = graph.compare(cond, a, b);
            graph.substitute([new], &mut map);
            indices.push((test, map[&new]));
        }
    }
    map.extend(indices);
    function.blocks = blocks;
    function.replace(map);
    Some(())
}
