//! Puts any control flow into the shape that the later passes need.
//!
//! Needs: nothing. Guarantees:
//! - Every block is reachable and reaches the last one, which alone returns.
//! - Every cycle is a loop, whose header has two predecessors: a preheader and then a latch.
//! - No edge is critical, and a block with one predecessor has no parameters.
//! - Blocks are numbered in topological order, back edges aside, and each loop and each region is contiguous.
//!
//! No block is ever duplicated, since that would change which lanes meet. Cost: linear, but for irreducible cycles,
//! where it is linear for each level of nesting.

mod arranged;
mod irreducible;
mod order;
mod shape;
mod simplify;

pub(crate) use arranged::Misplaced;
pub(crate) use shape::MAX_NESTING;
pub use shape::{Cfg, Loop, LoopShape};

use self::order::{Order, edge_between};
use crate::{Block, BlockData, Edge, Exit, Function, Value};

/// Normalizes the control flow of `function`, and describes the result.
pub(crate) fn normalize(function: &mut Function) -> Cfg {
    simplify::simplify(function);
    loop {
        let order = Order::of(function);
        let order = if add_loop_blocks_and_split_edges(function, &order) { Order::of(function) } else { order };
        if let Some(dominators) = order.dominators_if_reducible(function) {
            return Cfg::arrange(function, &order, &dominators);
        }
        irreducible::make_reducible(function, &order);
        simplify::simplify(function);
    }
}

/// Gives the target of back edges one edge from before and one from behind, and splits critical edges. Returns whether
/// it added a block.
fn add_loop_blocks_and_split_edges(function: &mut Function, order: &Order) -> bool {
    let block_count = function.blocks.len();
    for (position, &block) in order.blocks.iter().enumerate() {
        let preds = order.preds.of(position);
        if preds.len() < 2 {
            continue;
        }
        let (forward, backward) = preds.split_at(preds.partition_point(|&pred| (pred as usize) < position));
        for group in [forward, backward] {
            let target = if group.len() > 1 && !backward.is_empty() { forwarder(function, block) } else { block };
            for &pred in group {
                let source = order.blocks[pred as usize];
                let is_critical = function.blocks[source].exit.edges().len() > 1;
                let split = function.blocks.next_key();
                let edge = edge_between(function, source, block);
                edge.target = target;
                if is_critical {
                    let exit = Exit::Jump(std::mem::replace(edge, split.into()));
                    function.blocks.push(BlockData { exit, ..BlockData::default() });
                }
            }
        }
    }
    function.blocks.len() > block_count
}

/// A new block that passes its parameters on to `target`.
fn forwarder(function: &mut Function, target: Block) -> Block {
    let block = function.blocks.push(BlockData::default());
    let params: Vec<Value> = function.blocks[target].params.clone();
    let args = params.into_iter().map(|param| function.add_param(block, function[param].ty)).collect();
    function.blocks[block].exit = Exit::Jump(Edge { target, args });
    block
}
