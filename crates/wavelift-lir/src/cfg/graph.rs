//! Reverse postorder, predecessors and dominators of the reachable blocks. Blocks are named by their position.

use cranelift_entity::EntityRef;
use wavelift_mir::Ancestors;

use crate::{Block, Function};

/// The position of a block that is not reachable.
pub(super) const UNREACHED: u32 = u32::MAX;

/// An edge, seen from its target.
#[derive(Clone, Copy, Default)]
pub(super) struct Pred {
    pub position: u32,
    /// Which of the source's edges it is.
    pub edge: u8,
}

/// The reachable blocks in reverse postorder.
pub(super) struct Order {
    pub blocks: Vec<Block>,
    positions: Vec<u32>,
    pred_starts: Vec<u32>,
    preds: Vec<Pred>,
}

impl Order {
    pub fn of(function: &Function) -> Self {
        let mut positions = vec![UNREACHED; function.blocks.len()];
        let mut blocks = Vec::with_capacity(positions.len());
        let mut stack = vec![(Block::ENTRY, 0)];
        positions[0] = 0;
        while let Some((block, visited)) = stack.pop() {
            let edges = function.blocks[block].exit.edges();
            if visited == edges.len() {
                blocks.push(block);
                continue;
            }
            stack.push((block, visited + 1));
            // The edge that is visited last comes first in the order.
            let target = edges[edges.len() - 1 - visited].target;
            if std::mem::replace(&mut positions[target.index()], 0) == UNREACHED {
                stack.push((target, 0));
            }
        }
        blocks.reverse();
        for (position, block) in blocks.iter().enumerate() {
            positions[block.index()] = position as u32;
        }

        let edges = || {
            blocks.iter().enumerate().flat_map(|(position, &block)| {
                let pred = move |edge: usize| Pred { position: position as u32, edge: edge as u8 };
                let edges = function.blocks[block].exit.edges().iter().enumerate();
                edges.map(move |(index, edge)| (edge.target, pred(index)))
            })
        };
        let mut pred_starts = vec![0; blocks.len() + 2];
        edges().for_each(|(target, _)| pred_starts[positions[target.index()] as usize + 2] += 1);
        for index in 2..pred_starts.len() {
            pred_starts[index] += pred_starts[index - 1];
        }
        let mut preds = vec![Pred::default(); pred_starts[blocks.len() + 1] as usize];
        for (target, pred) in edges() {
            let next = &mut pred_starts[positions[target.index()] as usize + 1];
            preds[*next as usize] = pred;
            *next += 1;
        }
        Self { blocks, positions, pred_starts, preds }
    }

    pub fn position(&self, block: Block) -> u32 {
        self.positions[block.index()]
    }

    /// The edges into the block at `position`, in the order of their sources.
    pub fn preds(&self, position: usize) -> &[Pred] {
        &self.preds[self.pred_starts[position] as usize..self.pred_starts[position + 1] as usize]
    }

    /// The sources of the edges that come from `position` or from behind it.
    pub fn retreating_preds(&self, position: usize) -> impl Iterator<Item = u32> {
        self.preds(position).iter().map(|pred| pred.position).filter(move |&pred| pred as usize >= position)
    }
}

/// The dominator tree of the forward edges, which is that of all edges if the graph is reducible.
pub(super) struct Dominators {
    pub immediate: Vec<u32>,
}

impl Dominators {
    /// One pass of Cooper, Harvey and Kennedy's algorithm, with jumps that keep a join of thousands of early exits cheap.
    pub fn of(order: &Order) -> Self {
        let mut tree = Ancestors::with_capacity(order.blocks.len());
        for position in 1..order.blocks.len() {
            let preds = order.preds(position).iter().map(|pred| pred.position);
            tree.push_below(preds.filter(|&pred| (pred as usize) < position));
        }
        Self { immediate: tree.parents().collect() }
    }

    /// Whether the target of each retreating edge dominates its source.
    pub fn is_reducible(&self, order: &Order) -> bool {
        let (starts, sizes) = number_tree(&self.immediate, 1..self.immediate.len());
        (0..self.immediate.len()).all(|header| {
            let dominated = starts[header]..starts[header] + sizes[header];
            order.retreating_preds(header).all(|latch| dominated.contains(&starts[latch as usize]))
        })
    }
}

/// The preorder number and subtree size of each node of a tree whose parents come before their children. `sequence`
/// lists all but the root, each after its parent, and gives the order of siblings.
pub(super) fn number_tree(parents: &[u32], sequence: impl Iterator<Item = usize>) -> (Vec<u32>, Vec<u32>) {
    let mut sizes = vec![1; parents.len()];
    for node in (1..parents.len()).rev() {
        sizes[parents[node] as usize] += sizes[node];
    }
    let mut starts = vec![0; parents.len()];
    let mut filled = vec![1; parents.len()];
    for node in sequence {
        let parent = parents[node] as usize;
        starts[node] = starts[parent] + filled[parent];
        filled[parent] += sizes[node];
    }
    (starts, sizes)
}
