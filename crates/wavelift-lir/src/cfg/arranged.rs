//! Describes a function whose blocks are said to be normalized already, and checks that they are. No block moves.
//!
//! Cost: linear, times the loop depth for a block that follows a loop.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use wavelift_graph::Dominators;

use super::shape::{BlockShape, Cfg, Loop, LoopShape, MAX_NESTING};
use crate::{Block, Edge, Exit, Function};

/// A block, and the rule that it breaks.
pub(crate) enum Misplaced {
    /// Its place or the edges into it are wrong.
    Block(Block, &'static str),
    /// The way that it ends is wrong.
    Exit(Block, &'static str),
}

type Result<T = ()> = std::result::Result<T, Misplaced>;

fn require(holds: bool, block: Block, rule: &'static str) -> Result {
    if holds { Ok(()) } else { Err(Misplaced::Block(block, rule)) }
}

impl Cfg {
    /// The shape of `function`, whose edges all lead to blocks.
    pub(crate) fn of_arranged(function: &Function, dominators: &Dominators) -> Result<Self> {
        let alone = |block| BlockShape { preds: SmallVec::new(), parent: block, region_end: block, in_loop: None };
        let mut cfg = Self { blocks: function.blocks.keys().map(alone).collect(), loops: PrimaryMap::new() };
        for (block, data) in &function.blocks {
            data.exit.edges().iter().for_each(|edge| cfg.blocks[edge.target].preds.push(block));
        }
        function.blocks.keys().try_for_each(|block| cfg.check_edges(function, block))?;
        cfg.nest_loops()?;
        cfg.check_loops_are_left(function)?;
        cfg.nest_regions(dominators)?;
        Ok(cfg)
    }

    fn check_edges(&self, function: &Function, block: Block) -> Result {
        let (data, preds) = (&function.blocks[block], self.blocks[block].preds.as_slice());
        let is_reached = block == Block::ENTRY || preds.first().is_some_and(|&first| first < block);
        require(is_reached, block, "no earlier block leads to it")?;
        require(preds.len() > 1 || data.params.is_empty(), block, "it has parameters, but only one predecessor")?;
        if preds.last().is_some_and(|&last| last >= block) {
            let is_header = matches!(*preds, [before, _] if before.0 + 1 == block.0);
            require(is_header, block, "a loop's header is reached only from the block before it and from one latch")?;
        }
        let is_last = block.index() + 1 == function.blocks.len();
        let is_shared = |edge: &Edge| self.blocks[edge.target].preds.len() > 1;
        let is_next = |edge: &Edge| edge.target.0 == block.0 + 1;
        let broken = match &data.exit {
            Exit::Unreachable => "a normalized function has no `unreachable`",
            Exit::Return(_) if !is_last => "only the last block returns",
            Exit::Jump(_) | Exit::Branch(..) if is_last => "the last block must return",
            Exit::Branch(_, edges) if edges.iter().any(is_shared) => "a side of its branch has another predecessor",
            Exit::Branch(_, edges) if !edges.iter().any(is_next) => "neither side of its branch is the next block",
            _ => return Ok(()),
        };
        Err(Misplaced::Exit(block, broken))
    }

    /// Each back edge closes a loop, which holds the blocks from its target to its source.
    fn nest_loops(&mut self) -> Result {
        for (header, shape) in self.blocks.iter_mut().rev() {
            if let Some(&latch) = shape.preds.last().filter(|&&last| last >= header) {
                shape.in_loop = Some(self.loops.push(LoopShape { header, latch, parent: None, depth: 1 }));
            }
        }
        let mut open: Vec<Loop> = Vec::new();
        for (block, shape) in self.blocks.iter_mut() {
            while open.pop_if(|each| self.loops[*each].latch < block).is_some() {}
            let around = open.last().copied();
            if let Some(own) = shape.in_loop {
                let is_nested = around.is_none_or(|around| self.loops[own].latch < self.loops[around].latch);
                require(is_nested, block, "its loop overlaps the end of another")?;
                open.push(own);
                require(open.len() <= MAX_NESTING, block, "too many loops are inside one another")?;
                (self.loops[own].parent, self.loops[own].depth) = (around, open.len() as u16);
            } else {
                let is_entered_aside = around.is_some_and(|around| shape.preds[0] < self.loops[around].header);
                require(!is_entered_aside, block, "it is in a loop, but is entered from before the header")?;
                shape.in_loop = around;
            }
        }
        Ok(())
    }

    fn check_loops_are_left(&self, function: &Function) -> Result {
        let mut furthest = SecondaryMap::<Loop, u32>::new();
        for (block, data) in &function.blocks {
            let Some(each) = self.blocks[block].in_loop else { continue };
            furthest[each] = data.exit.edges().iter().fold(furthest[each], |most, edge| most.max(edge.target.0));
        }
        for (each, shape) in &self.loops {
            require(furthest[each] > shape.latch.0, shape.header, "no edge leaves its loop")?;
            if let Some(parent) = shape.parent {
                furthest[parent] = furthest[parent].max(furthest[each]);
            }
        }
        Ok(())
    }

    fn nest_regions(&mut self, dominators: &Dominators) -> Result {
        let mut open = vec![Block::ENTRY];
        for block in self.blocks.keys().skip(1) {
            let dominator = Block::new(dominators.immediate(block.index()));
            let parent = self.loops_left(dominator, block).last().map_or(dominator, |left| self.loops[left].header);
            while open.pop_if(|head| *head != parent).is_some() {}
            require(!open.is_empty(), block, "other blocks stand between it and the region that it belongs to")?;
            open.push(block);
            self.blocks[block].parent = parent;
        }
        for block in self.blocks.keys().skip(1).rev() {
            let BlockShape { parent, region_end, .. } = self.blocks[block];
            self.blocks[parent].region_end = self.blocks[parent].region_end.max(region_end);
        }
        Ok(())
    }
}
