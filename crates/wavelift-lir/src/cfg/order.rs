//! The reachable blocks in reverse postorder, as a graph whose nodes are their positions.

use cranelift_entity::EntityRef;
use wavelift_graph::{Dominators, Graph, Predecessors, from_fn, reverse_postorder};

use crate::{Block, Edge, Function};

impl Graph for Function {
    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.blocks[Block::new(node)].exit.edges().iter().map(|edge| edge.target.index())
    }
}

pub(super) struct Order {
    pub blocks: Vec<Block>,
    positions: Vec<u32>,
    pub preds: Predecessors,
}

impl Order {
    pub fn of(function: &Function) -> Self {
        let blocks: Vec<Block> = with_barriers_last(function).into_iter().map(Block::new).collect();
        let mut positions = vec![u32::MAX; function.blocks.len()];
        (0..).zip(&blocks).for_each(|(position, block)| positions[block.index()] = position);
        let mut order = Self { blocks, positions, preds: Predecessors::default() };
        let preds = Predecessors::new(&order.graph(function));
        order.preds = preds;
        order
    }

    fn graph(&self, function: &Function) -> impl Graph {
        from_fn(self.blocks.len(), |position| {
            function.successors(self.blocks[position].index()).map(|target| self.positions[target] as usize)
        })
    }

    pub fn has(&self, block: Block) -> bool {
        self.position(block) < self.blocks.len()
    }

    /// Each edge into `position`, as its source and its index among that block's edges.
    pub fn edges_into(&self, function: &Function, position: usize) -> impl Iterator<Item = (Block, usize)> {
        let sources = self.preds.of(position).chunk_by(u32::eq).map(|same| self.blocks[same[0] as usize]);
        sources.flat_map(move |source| {
            let edges = function.blocks[source].exit.edges().iter().enumerate();
            edges.filter(move |(_, edge)| edge.target == self.blocks[position]).map(move |(index, _)| (source, index))
        })
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions[block.index()] as usize
    }

    /// The sources of the edges into `position` that come from there or from behind it.
    pub fn retreating_preds(&self, position: usize) -> impl Iterator<Item = usize> {
        self.preds.successors(position).filter(move |&pred| pred >= position)
    }

    /// The dominators, if the target of each retreating edge dominates its source.
    pub fn dominators_if_reducible(&self, function: &Function) -> Option<Dominators> {
        let dominators = Dominators::new(&self.graph(function), &self.preds);
        let has_one_entry = |header| self.retreating_preds(header).all(|latch| dominators.dominates(header, latch));
        (0..self.blocks.len()).all(has_one_entry).then_some(dominators)
    }
}

/// A reverse postorder in which a side of a branch that leads to no barrier comes before a side that leads to one.
/// Work-items that return count as having arrived, so what they store must be there when the others pass the barrier.
fn with_barriers_last(function: &Function) -> Vec<usize> {
    if !function.may_have.barriers {
        return reverse_postorder(function);
    }
    let blocks = function.blocks.values();
    let mut leads = Vec::from_iter(blocks.map(|data| data.insts.iter().any(|&value| function[value].op.is_barrier())));
    let mut pending = Vec::from_iter((0..leads.len()).filter(|&block| leads[block]));
    if pending.is_empty() {
        return reverse_postorder(function);
    }
    let preds = Predecessors::new(function);
    while let Some(block) = pending.pop() {
        pending.extend(preds.successors(block).filter(|&pred| !std::mem::replace(&mut leads[pred], true)));
    }
    let leads = &leads;
    let sides = |block: usize, to_barrier: bool| function.successors(block).filter(move |&it| leads[it] == to_barrier);
    reverse_postorder(&from_fn(leads.len(), |block| sides(block, false).chain(sides(block, true))))
        .into_iter()
        .collect()
}

/// The first edge from `source` to `target`, which must have one.
pub(super) fn edge_between(function: &mut Function, source: Block, target: Block) -> &mut Edge {
    let edges = function.blocks[source].exit.edges_mut();
    &mut edges[usize::from(edges[0].target != target)]
}
