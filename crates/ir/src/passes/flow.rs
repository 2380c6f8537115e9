//! The shape of a control-flow graph.

/// Order and dominance in a graph whose nodes are numbered, and can all be reached from node 0.
#[derive(Clone, Debug)]
pub struct Flow {
    /// The nodes in reverse postorder: each comes after its predecessors, loops aside.
    pub order: Vec<usize>,
    /// For each node, the source of each edge into it.
    pub predecessors: Vec<Vec<usize>>,
    /// Each node's position in `order`.
    rank: Vec<usize>,
    /// Each node's subtree of the dominator tree, as a range of preorder numbers.
    subtree: Vec<std::ops::Range<usize>>,
}

impl Flow {
    /// Analyses the graph with these successors. A node's first successor tends to follow it in `order`.
    pub fn new(successors: &[Vec<usize>]) -> Flow {
        let count = successors.len();
        let mut predecessors = vec![Vec::new(); count];
        let mut order = Vec::with_capacity(count);
        let mut stack = vec![(0, successors[0].iter().rev())];
        while let Some((node, rest)) = stack.last_mut() {
            if let Some(&next) = rest.next() {
                predecessors[next].push(*node);
                if next != 0 && predecessors[next].len() == 1 {
                    stack.push((next, successors[next].iter().rev()));
                }
            } else {
                order.push(*node);
                stack.pop();
            }
        }
        order.reverse();
        let mut rank = vec![0; count];
        order.iter().enumerate().for_each(|(position, &node)| rank[node] = position);
        let mut flow = Flow { order, predecessors, rank, subtree: vec![0..1; count] };
        flow.number_subtrees(&flow.immediate_dominators());
        flow
    }

    /// Whether every path to `node` goes through `by`.
    pub fn dominates(&self, by: usize, node: usize) -> bool {
        self.subtree[by].contains(&self.subtree[node].start)
    }

    /// Whether the edge goes against `order`. Every loop has such an edge.
    pub fn goes_back(&self, from: usize, to: usize) -> bool {
        self.rank[from] >= self.rank[to]
    }

    /// Whether an edge goes back to `node`.
    pub fn is_loop_head(&self, node: usize) -> bool {
        self.predecessors[node].iter().any(|&from| self.goes_back(from, node))
    }

    /// Whether there is more than one way into `node`. Node 0 is also entered from outside.
    pub fn is_merge(&self, node: usize) -> bool {
        self.predecessors[node].len() + usize::from(node == 0) > 1
    }

    /// The nodes in `order` from `head` to the last that goes back to it. They include its loop, if it has one.
    pub fn stretch(&self, head: usize) -> &[usize] {
        let end = self.predecessors[head].iter().map(|&from| self.rank[from] + 1).max().unwrap_or(0);
        &self.order[self.rank[head]..end.max(self.rank[head])]
    }

    /// Each node's nearest dominator, by the iterative algorithm of Cooper, Harvey and Kennedy.
    pub fn immediate_dominators(&self) -> Vec<usize> {
        const UNKNOWN: usize = usize::MAX;
        let mut parent = vec![UNKNOWN; self.order.len()];
        parent[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &self.order[1..] {
                let known = self.predecessors[node].iter().copied().filter(|&from| parent[from] != UNKNOWN);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        if self.rank[a] > self.rank[b] { a = parent[a] } else { b = parent[b] }
                    }
                    a
                });
                let common = common.expect("some predecessor comes first in the order");
                changed |= std::mem::replace(&mut parent[node], common) != common;
            }
        }
        parent
    }

    fn number_subtrees(&mut self, parent: &[usize]) {
        let mut size = vec![1; parent.len()];
        self.order[1..].iter().rev().for_each(|&node| size[parent[node]] += size[node]);
        // Each range starts as its node alone, and grows as its children are placed.
        for &node in &self.order[1..] {
            let start = self.subtree[parent[node]].end;
            self.subtree[parent[node]].end += size[node];
            self.subtree[node] = start..start + 1;
        }
    }
}
