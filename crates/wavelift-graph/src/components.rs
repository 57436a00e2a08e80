//! Strongly connected components, by Gabow's path-based search.

use crate::graph::Graph;

const UNSEEN: u32 = u32::MAX;
const FINISHED: u32 = u32::MAX - 1;

/// The groups of nodes that reach each other.
#[derive(Default)]
pub struct Components {
    /// The members of all components, end to end, and where each component lies among them.
    members: Vec<usize>,
    ranges: Vec<std::ops::Range<usize>>,
    /// During a search, where each node is among the open ones: those that are entered and have no component yet.
    positions: Vec<u32>,
}

impl Components {
    /// The components that `roots` reach.
    pub fn new(graph: &(impl Graph + ?Sized), roots: impl IntoIterator<Item = usize>) -> Self {
        let mut components = Self::default();
        components.compute(graph, roots);
        components
    }

    /// Likewise, in the buffers of an earlier search. Cost: linear in what the two reach, however large the graph.
    pub fn compute(&mut self, graph: &(impl Graph + ?Sized), roots: impl IntoIterator<Item = usize>) {
        let Self { members, ranges, positions } = self;
        members.drain(..).for_each(|node| positions[node] = UNSEEN);
        ranges.clear();
        positions.resize(graph.node_count(), UNSEEN);
        // `starts` has the positions among the open nodes at which a component may still start.
        let (mut open, mut starts, mut path) = (Vec::new(), Vec::new(), Vec::new());
        let mut roots = roots.into_iter();
        loop {
            let next = match path.last_mut() {
                Some((_, rest)) => Iterator::next(rest),
                None => roots.next(),
            };
            match next.map(|node| (node, positions[node])) {
                Some((node, UNSEEN)) => {
                    positions[node] = open.len() as u32;
                    starts.push(positions[node]);
                    open.push(node);
                    path.push((node, graph.successors(node)));
                }
                Some((_, FINISHED)) => {}
                // An edge to an open node closes a cycle through all that were entered since.
                Some((_, position)) => while starts.pop_if(|start| *start > position).is_some() {},
                None => {
                    let Some((node, _)) = path.pop() else { return };
                    if let Some(start) = starts.pop_if(|start| *start == positions[node]) {
                        let first = members.len();
                        members.extend(open.drain(start as usize..));
                        members[first..].iter().for_each(|&member| positions[member] = FINISHED);
                        ranges.push(first..members.len());
                    }
                }
            }
        }
    }

    /// Each component after all that it reaches, with its members in the order in which the search met them.
    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        self.ranges.iter().map(|range| &self.members[range.clone()])
    }

    /// Whether the roots reach `node`.
    pub fn has(&self, node: usize) -> bool {
        self.positions[node] == FINISHED
    }
}
