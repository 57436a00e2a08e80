//! Dominance queries in constant time, after Lengauer and Tarjan's algorithm in its simple O(m log n) form.

use cranelift_entity::EntityRef;

use crate::Block;

const NONE: u32 = u32::MAX;

/// The dominator tree of a graph whose root is [`Block::ENTRY`]. It keeps its buffers from one graph to the next.
#[derive(Default)]
pub struct Dominators {
    /// Each block's position in a depth-first preorder, or `NONE` if it is unreachable.
    number: Vec<u32>,
    /// Indexed by that position, as are all links in a node.
    nodes: Vec<Node>,
    stack: Vec<(u32, u32)>,
}

#[derive(Clone, Copy)]
struct Node {
    block: Block,
    parent: u32,
    semidominator: u32,
    dominator: u32,
    /// The link to a processed ancestor, and the node of least semidominator on the way there.
    ancestor: u32,
    least: u32,
    /// A list of the nodes whose semidominator this is.
    first_in_bucket: u32,
    next_in_bucket: u32,
    /// The node dominates those whose `entry` is in `entry..entry + size`.
    entry: u32,
    size: u32,
}

impl Dominators {
    /// Analyses a graph of `count` blocks.
    pub fn compute<'a>(
        &mut self,
        count: usize,
        successors: impl Fn(Block) -> &'a [Block],
        predecessors: impl Fn(Block) -> &'a [Block],
    ) {
        self.number_depth_first(count, successors);
        for node in (1..self.nodes.len()).rev() {
            let mut semidominator = node as u32;
            for predecessor in predecessors(self.nodes[node].block) {
                let number = self.number[predecessor.index()];
                if number != NONE {
                    let least = self.least_on_path(number);
                    semidominator = semidominator.min(self.nodes[least as usize].semidominator);
                }
            }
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
        for node in 1..self.nodes.len() {
            let Node { dominator, semidominator, .. } = self.nodes[node];
            if dominator != semidominator {
                self.nodes[node].dominator = self.nodes[dominator as usize].dominator;
            }
        }
        self.assign_intervals();
    }

    /// The nearest other block that dominates a reachable one. That of the entry is the entry.
    pub fn immediate(&self, block: Block) -> Block {
        self.nodes[self.nodes[self.number[block.index()] as usize].dominator as usize].block
    }

    pub(crate) fn is_reachable(&self, block: Block) -> bool {
        self.number[block.index()] != NONE
    }

    /// Whether every path from the entry to `block`, which must be reachable, passes through `dominator`.
    #[inline]
    pub(crate) fn dominates(&self, dominator: Block, block: Block) -> bool {
        let entry = self.nodes[self.number[block.index()] as usize].entry;
        let outer = self.nodes.get(self.number[dominator.index()] as usize);
        outer.is_some_and(|outer| entry.wrapping_sub(outer.entry) < outer.size)
    }

    fn number_depth_first<'a>(&mut self, count: usize, successors: impl Fn(Block) -> &'a [Block]) {
        self.number.clear();
        self.number.resize(count, NONE);
        self.nodes.clear();
        self.stack.push((Block::ENTRY.as_u32(), 0));
        while let Some((block, parent)) = self.stack.pop() {
            if self.number[block as usize] != NONE {
                continue;
            }
            let (number, block) = (self.nodes.len() as u32, Block::from_u32(block));
            self.number[block.index()] = number;
            self.nodes.push(Node {
                block,
                parent,
                semidominator: number,
                dominator: 0,
                ancestor: NONE,
                least: number,
                first_in_bucket: NONE,
                next_in_bucket: NONE,
                entry: 0,
                size: 1,
            });
            self.stack.extend(successors(block).iter().map(|successor| (successor.as_u32(), number)));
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

    /// A dominator is numbered before all it dominates, so two sweeps stand in for a walk of the tree.
    fn assign_intervals(&mut self) {
        for node in (1..self.nodes.len()).rev() {
            let Node { dominator, size, .. } = self.nodes[node];
            self.nodes[node].entry = self.nodes[dominator as usize].size;
            self.nodes[dominator as usize].size += size;
        }
        for node in 1..self.nodes.len() {
            self.nodes[node].entry += self.nodes[self.nodes[node].dominator as usize].entry;
        }
    }
}
