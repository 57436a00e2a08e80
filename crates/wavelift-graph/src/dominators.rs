//! Dominance queries in constant time, after Lengauer and Tarjan's algorithm in its simple O(m log n) form.

use crate::graph::Graph;
use crate::tree::Preorder;

const NONE: u32 = u32::MAX;

/// The dominator tree of a graph whose entry is node 0. It keeps its buffers from one graph to the next.
#[derive(Default)]
pub struct Dominators {
    /// Each node's position in a depth-first preorder, or `NONE` if it is unreachable.
    number: Vec<u32>,
    /// Indexed by that position, as are all links in a node and the tree.
    nodes: Vec<Node>,
    tree: Preorder,
    stack: Vec<(u32, u32)>,
}

#[derive(Clone, Copy)]
struct Node {
    /// Its number in the graph.
    name: u32,
    parent: u32,
    semidominator: u32,
    dominator: u32,
    /// The link to a processed ancestor, and the node of least semidominator on the way there.
    ancestor: u32,
    least: u32,
    /// A list of the nodes whose semidominator this is.
    first_in_bucket: u32,
    next_in_bucket: u32,
}

impl Dominators {
    /// The dominators of a graph, given also its edges turned round.
    pub fn new(graph: &(impl Graph + ?Sized), predecessors: &(impl Graph + ?Sized)) -> Self {
        let mut dominators = Self::default();
        dominators.compute(graph, predecessors);
        dominators
    }

    /// Likewise, in the buffers of an earlier graph.
    pub fn compute(&mut self, graph: &(impl Graph + ?Sized), predecessors: &(impl Graph + ?Sized)) {
        self.number_depth_first(graph);
        for node in (1..self.nodes.len()).rev() {
            let mut semidominator = node as u32;
            for predecessor in predecessors.successors(self.nodes[node].name as usize) {
                let number = self.number[predecessor];
                if number != NONE {
                    let least = self.least_on_path(number);
                    semidominator = semidominator.min(self.nodes[least as usize].semidominator);
                }
            }
            self.link(node, semidominator);
        }
        self.finish_tree();
    }

    /// The nearest other node that dominates a reachable one. That of the entry is the entry.
    #[inline]
    pub fn immediate(&self, node: usize) -> usize {
        self.nodes[self.nodes[self.number[node] as usize].dominator as usize].name as usize
    }

    /// Whether a path leads from the entry to `node`.
    #[inline]
    pub fn is_reachable(&self, node: usize) -> bool {
        self.number[node] != NONE
    }

    /// Whether every path from the entry to `node`, which must be reachable, passes through `dominator`.
    #[inline]
    pub fn dominates(&self, dominator: usize, node: usize) -> bool {
        self.is_reachable(dominator) && self.tree.contains(self.number[dominator] as usize, self.number[node] as usize)
    }

    /// Counts a node as processed. That gives those whose semidominator is its parent their dominator, or else a node
    /// that has the same one.
    fn link(&mut self, node: usize, semidominator: u32) {
        let parent = self.nodes[node].parent;
        let next = std::mem::replace(&mut self.nodes[semidominator as usize].first_in_bucket, node as u32);
        self.nodes[node] = Node { semidominator, next_in_bucket: next, ancestor: parent, ..self.nodes[node] };
        let mut waiting = std::mem::replace(&mut self.nodes[parent as usize].first_in_bucket, NONE);
        while waiting != NONE {
            let least = self.least_on_path(waiting);
            let is_deferred = self.nodes[least as usize].semidominator < parent;
            self.nodes[waiting as usize].dominator = if is_deferred { least } else { parent };
            waiting = self.nodes[waiting as usize].next_in_bucket;
        }
    }

    fn finish_tree(&mut self) {
        let count = self.nodes.len();
        for node in 1..count {
            let Node { dominator, semidominator, .. } = self.nodes[node];
            if dominator != semidominator {
                self.nodes[node].dominator = self.nodes[dominator as usize].dominator;
            }
        }
        self.tree = Preorder::new(count, 1..count, |node| self.nodes[node].dominator as usize);
    }

    fn number_depth_first(&mut self, graph: &(impl Graph + ?Sized)) {
        self.number.clear();
        self.number.resize(graph.node_count(), NONE);
        self.nodes.clear();
        self.nodes.reserve(graph.node_count());
        self.stack.push((0, 0));
        while let Some((name, parent)) = self.stack.pop() {
            if self.number[name as usize] != NONE {
                continue;
            }
            let number = self.nodes.len() as u32;
            self.number[name as usize] = number;
            self.nodes.push(Node {
                name,
                parent,
                semidominator: number,
                dominator: 0,
                ancestor: NONE,
                least: number,
                first_in_bucket: NONE,
                next_in_bucket: NONE,
            });
            self.stack.extend(graph.successors(name as usize).map(|successor| (successor as u32, number)));
        }
    }

    /// The processed node of least semidominator on the tree path up from `start`, which this shortens.
    fn least_on_path(&mut self, start: u32) -> u32 {
        let mut node = start;
        loop {
            let ancestor = self.nodes[node as usize].ancestor;
            if ancestor == NONE || self.nodes[ancestor as usize].ancestor == NONE {
                break;
            }
            self.stack.push((node, ancestor));
            node = ancestor;
        }
        while let Some((node, ancestor)) = self.stack.pop() {
            let (above, own_least) = (self.nodes[ancestor as usize], self.nodes[node as usize].least);
            if self.nodes[above.least as usize].semidominator < self.nodes[own_least as usize].semidominator {
                self.nodes[node as usize].least = above.least;
            }
            self.nodes[node as usize].ancestor = above.ancestor;
        }
        self.nodes[start as usize].least
    }
}

/// The dominance frontier of each node, given its predecessors and its immediate dominator. All must be reachable.
/// Frontiers can be quadratic in size, so this gives up if they have more than `budget` members in all.
pub fn dominance_frontiers(
    predecessors: &(impl Graph + ?Sized),
    immediate: impl Fn(usize) -> usize,
    mut budget: usize,
) -> Option<Vec<Vec<usize>>> {
    let mut frontiers = vec![Vec::new(); predecessors.node_count()];
    for join in 0..frontiers.len() {
        for mut node in predecessors.successors(join) {
            while node != immediate(join) && frontiers[node].last() != Some(&join) {
                budget = budget.checked_sub(1)?;
                frontiers[node].push(join);
                node = immediate(node);
            }
        }
    }
    Some(frontiers)
}
