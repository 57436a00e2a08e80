//! What the algorithms ask of a graph, and its edges seen from their targets.

/// A directed graph whose nodes are numbered from 0. There are fewer than 2^32 nodes and edges.
pub trait Graph {
    /// How many nodes it has.
    fn node_count(&self) -> usize;

    /// The target of each edge that leaves `node`.
    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize>;
}

impl Graph for [Vec<usize>] {
    fn node_count(&self) -> usize {
        self.len()
    }

    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self[node].iter().copied()
    }
}

/// The graph of `count` nodes whose edges a function gives.
pub fn from_fn<I: DoubleEndedIterator<Item = usize>>(count: usize, successors: impl Fn(usize) -> I) -> impl Graph {
    FromFn(count, successors)
}

struct FromFn<F>(usize, F);

impl<I: DoubleEndedIterator<Item = usize>, F: Fn(usize) -> I> Graph for FromFn<F> {
    fn node_count(&self) -> usize {
        self.0
    }

    #[inline]
    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.1(node)
    }
}

/// The sources of the edges into each node. As a [`Graph`], it is the original with its edges turned round.
#[derive(Default)]
pub struct Predecessors {
    /// Where each node's share of `sources` starts, and then where the last one ends.
    starts: Vec<u32>,
    sources: Vec<u32>,
}

impl Predecessors {
    /// Those of a graph. Cost: linear.
    pub fn new(graph: &(impl Graph + ?Sized)) -> Self {
        let mut predecessors = Self::default();
        predecessors.compute(graph);
        predecessors
    }

    /// Likewise, in the buffers of an earlier graph.
    pub fn compute(&mut self, graph: &(impl Graph + ?Sized)) {
        let nodes = 0..graph.node_count();
        self.starts.clear();
        self.starts.resize(nodes.end + 1, 0);
        for source in nodes.clone() {
            graph.successors(source).for_each(|target| self.starts[target] += 1);
        }
        // Each share is filled from its end, which leaves its mark at its start.
        let mut total = 0;
        for end in &mut self.starts {
            total += *end;
            *end = total;
        }
        self.sources.resize(total as usize, 0);
        for source in nodes.rev() {
            for target in graph.successors(source) {
                self.starts[target] -= 1;
                self.sources[self.starts[target] as usize] = source as u32;
            }
        }
    }

    /// The source of each edge into `node`, in ascending order.
    #[inline]
    pub fn of(&self, node: usize) -> &[u32] {
        &self.sources[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

impl Graph for Predecessors {
    fn node_count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    #[inline]
    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.of(node).iter().map(|&source| source as usize)
    }
}
