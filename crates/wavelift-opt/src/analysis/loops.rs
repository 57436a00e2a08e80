//! The natural loops of a function. Cost: near-linear.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_graph::Loops;
use wavelift_ir::{Block, Op};

use crate::function::Function;

/// How the loops lie in one another. A loop is named by its header.
pub(crate) struct Nest(Loops);

/// A loop with no other cycle in it, one way in and one way round.
pub(crate) struct Loop {
    /// In order, so the header is first.
    pub blocks: Vec<Block>,
    /// The predecessor of the header that is outside, and the one that is inside.
    pub entering: Block,
    pub latch: Block,
    /// The blocks with an edge out of the loop, in order.
    pub exiting: Vec<Block>,
    /// Where all those edges lead, if that is one block.
    pub exit: Option<Block>,
}

impl Loop {
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn contains(&self, block: Block) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    /// Whether the latch ends in a two-way branch to the header or out of the loop.
    pub fn tests_at_end(&self, f: &Function<'_>) -> bool {
        self.exiting.last() == Some(&self.latch) && matches!(f[f.terminator(self.latch)].op, Op::CondBr { .. })
    }
}

impl Nest {
    pub fn of(f: &Function<'_>) -> Self {
        Self(Loops::new(&f.cfg.reversed(), |header, latch| f.cfg.dominates(Block::new(header), Block::new(latch))))
    }

    /// The innermost loop around a block. For a header it is its own.
    fn innermost(&self, block: Block) -> Option<Block> {
        self.0.innermost(block.index()).map(|number| Block::new(self.0.all()[number].header))
    }

    /// The loop around the one that `header` starts, if it starts one.
    fn outer(&self, header: Block) -> Option<Block> {
        let parent = self.0.all()[self.0.headed_by(header.index())?].parent?;
        Some(Block::new(self.0.all()[parent].header))
    }

    /// The blocks of each loop that has no other cycle in it.
    pub fn innermost_loops(&self, f: &Function<'_>) -> Vec<Vec<Block>> {
        let (mut members, mut has_cycle) =
            (SecondaryMap::<Block, Vec<Block>>::new(), SecondaryMap::<Block, bool>::new());
        for block in f.blocks.keys() {
            let Some(header) = self.innermost(block) else { continue };
            members[header].push(block);
            has_cycle[header] |= f.cfg.is_irreducible(block) || block != header && f.cfg.starts_cycle(block);
            self.outer(block).into_iter().for_each(|outer| has_cycle[outer] = true);
        }
        let simple = members.iter_mut().filter(|(header, blocks)| !blocks.is_empty() && !has_cycle[*header]);
        simple.map(|(_, blocks)| std::mem::take(blocks)).collect()
    }
}

/// The loops that passes transform. No two share a block.
pub(crate) fn simple_loops(f: &Function<'_>) -> Vec<Loop> {
    if !f.blocks.keys().any(|block| f.cfg.starts_cycle(block)) {
        return Vec::new();
    }
    let nest = Nest::of(f);
    let describe = |blocks: Vec<Block>| {
        let header = blocks[0];
        let &[entering, latch] = f.cfg.predecessors(header) else { return None };
        let exits = |block: Block| f.successors(block).iter().copied().filter(|&to| nest.innermost(to) != Some(header));
        let exiting: Vec<Block> = blocks.iter().copied().filter(|&block| exits(block).next().is_some()).collect();
        let mut targets = exiting.iter().flat_map(|&block| exits(block));
        let exit = targets.next().filter(|&first| targets.all(|other| other == first));
        Some(Loop { blocks, entering, latch, exiting, exit })
    };
    nest.innermost_loops(f).into_iter().filter_map(describe).collect()
}
