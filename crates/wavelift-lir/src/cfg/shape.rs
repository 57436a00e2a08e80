//! Finds the loops of a reducible function, and numbers its blocks so that loops and regions are contiguous.
//!
//! A block's *region* is what it dominates, except that the blocks after a loop belong to the region of the loop's
//! header and not to that of a block inside. A wave that has no lane for a block can skip its whole region.

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;
use wavelift_graph::{Dominators, Graph, Loops, Preorder};
use wavelift_mir::index_type;

use super::order::Order;
use crate::{Block, Exit, Function};

index_type!(
    /// A loop. Inner loops have lower numbers than those around them.
    Loop,
    "loop"
);

/// Some steps walk the loops around a value. Up to here that costs next to nothing.
pub(crate) const MAX_NESTING: usize = 1024;

/// The shape of a normalized function.
#[derive(Clone)]
pub struct Cfg {
    /// Where each block stands.
    pub blocks: PrimaryMap<Block, BlockShape>,
    /// Its loops.
    pub loops: PrimaryMap<Loop, LoopShape>,
}

/// Where a block stands among the others.
#[derive(Clone)]
pub struct BlockShape {
    /// In ascending order.
    pub preds: SmallVec<[Block; 2]>,
    /// The block whose region this one is directly in. The entry is its own parent.
    pub parent: Block,
    /// The last block of its region.
    pub region_end: Block,
    /// The innermost loop that it is in.
    pub in_loop: Option<Loop>,
}

/// A loop, which is a range of blocks.
#[derive(Clone)]
pub struct LoopShape {
    /// Its first block. The one before is its preheader.
    pub header: Block,
    /// Its last block.
    pub latch: Block,
    /// The loop around it.
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u16,
}

impl LoopShape {
    /// Whether `block` is in it, or in a loop inside it.
    pub fn contains(&self, block: Block) -> bool {
        self.header <= block && block <= self.latch
    }

    /// The one block from which it is entered.
    pub fn preheader(&self) -> Block {
        Block(self.header.0 - 1)
    }
}

impl Cfg {
    /// Whether `block` is in the region of `head`.
    pub fn region_contains(&self, head: Block, block: Block) -> bool {
        head <= block && block <= self.blocks[head].region_end
    }

    /// The loops that hold `block`, innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.blocks[block].in_loop, |&inner| self.loops[inner].parent)
    }

    /// The loops that hold `from` but not `to`, innermost first.
    pub fn loops_left(&self, from: Block, to: Block) -> impl Iterator<Item = Loop> {
        self.loops_around(from).take_while(move |&each| !self.loops[each].contains(to))
    }

    /// The loop whose header `block` is.
    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.blocks[block].in_loop.filter(|&each| self.loops[each].header == block)
    }

    /// How many loops hold `block`.
    pub fn loop_depth(&self, block: Block) -> u16 {
        self.blocks[block].in_loop.map_or(0, |each| self.loops[each].depth)
    }

    pub(super) fn arrange(function: &mut Function, order: &Order, dominators: &Dominators) -> Self {
        let count = order.blocks.len();
        let (mut loops, mut in_loop) = find_loops(order);
        let mut parents = (0..count).map(|position| dominators.immediate(position)).collect::<Vec<_>>();
        let mut ranks = vec![Rank::Within; count];
        for position in 1..count {
            let dominator = parents[position];
            let data = &function.blocks[order.blocks[position]];
            // An empty edge into a join runs straight after its branch, so that no mask has to be kept for it. On the
            // way out of a loop that puts it inside, and all exits to one block share a mask.
            if let (Exit::Jump(edge), [], [_]) = (&data.exit, data.insts.as_slice(), order.preds.of(position))
                && order.retreating_preds(order.position(edge.target)).next().is_none()
            {
                (in_loop[position], ranks[position]) = (in_loop[dominator], Rank::Edge);
            }
            let depth = |each: Option<Loop>| each.map_or(0, |each| loops[each].depth);
            let mut left = in_loop[dominator];
            while let Some(each) = left.filter(|_| depth(left) > depth(in_loop[position])) {
                (parents[position], ranks[position]) = (loops[each].header.index(), Rank::After);
                left = loops[each].parent;
            }
        }
        let mut sequence: Vec<usize> = (1..count).collect();
        // Of the blocks after a loop, those that one block inside dominates come in a row. Otherwise the wave could
        // reach one of them from another exit, on a path that lacks the scalar values of that block.
        let dominator_tree = Preorder::new(count, 1..count, |position| dominators.immediate(position));
        sequence.sort_by_key(|&position| (parents[position], ranks[position], dominator_tree.number(position)));
        let regions = Preorder::new(count, sequence.iter().copied(), |position| parents[position]);
        let renumbered = |position: usize| Block(regions.number(position));

        let mut positions = vec![0; count];
        (0..count).for_each(|position| positions[renumbered(position).index()] = position);
        let mut old_blocks = std::mem::replace(&mut function.blocks, PrimaryMap::with_capacity(count));
        let mut blocks = PrimaryMap::with_capacity(count);
        for position in positions {
            let mut data = std::mem::take(&mut old_blocks[order.blocks[position]]);
            data.exit.edges_mut().iter_mut().for_each(|edge| edge.target = renumbered(order.position(edge.target)));
            let block = function.blocks.next_key();
            data.params.iter().chain(&data.insts).for_each(|&value| function.insts[value].block = block);
            function.blocks.push(data);
            let mut preds: SmallVec<_> = order.preds.successors(position).map(renumbered).collect();
            preds.sort_unstable();
            let (parent, region_end) = (renumbered(parents[position]), Block(block.0 + regions.size(position) - 1));
            blocks.push(BlockShape { preds, parent, region_end, in_loop: in_loop[position] });
        }
        for each in loops.values_mut() {
            (each.header, each.latch) = (renumbered(each.header.index()), renumbered(each.latch.index()));
        }
        Self { blocks, loops }
    }
}

/// The order of the blocks that are directly in one region; within a rank it is that of the dominator tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Edge,
    Within,
    /// After the loop that the region's head is the header of.
    After,
}

/// The loops, with positions for blocks, and the innermost loop of each position.
fn find_loops(order: &Order) -> (PrimaryMap<Loop, LoopShape>, Vec<Option<Loop>>) {
    let found = Loops::new(&order.preds, |_, _| true);
    let shape = |each: &wavelift_graph::Loop| LoopShape {
        header: Block::new(each.header),
        latch: Block::new(order.retreating_preds(each.header).next().unwrap_or(each.header)),
        parent: each.parent.map(Loop::new),
        depth: each.depth.try_into().unwrap_or(u16::MAX),
    };
    let in_loop = (0..order.blocks.len()).map(|position| found.innermost(position).map(Loop::new));
    (found.all().iter().map(shape).collect(), in_loop.collect())
}
