//! The natural loops of a function. Cost: near-linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Op};

use crate::function::Function;

/// A loop is named by its header.
pub(crate) struct Nest {
    /// The innermost loop around each block. For a header it is its own.
    pub innermost: SecondaryMap<Block, Option<Block>>,
    /// The loop around each loop.
    pub outer: SecondaryMap<Block, Option<Block>>,
}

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
        let mut nest = Self { innermost: SecondaryMap::new(), outer: SecondaryMap::new() };
        // Leads from a loop towards the outermost one found around it so far.
        let mut shortcuts = SecondaryMap::<Block, Option<Block>>::new();
        let mut pending = Vec::new();
        for header in f.blocks.keys().rev().filter(|&block| f.cfg.starts_cycle(block)) {
            pending.extend(f.cfg.predecessors(header).iter().filter(|&&latch| f.cfg.dominates(header, latch)));
            nest.innermost[header] = pending.first().map(|_| header);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = nest.innermost[block] else {
                    nest.innermost[block] = Some(header);
                    pending.extend(f.cfg.predecessors(block));
                    continue;
                };
                while let Some(next) = shortcuts[inner] {
                    (shortcuts[inner], inner) = (Some(header), next);
                }
                if inner != header {
                    (nest.outer[inner], shortcuts[inner]) = (Some(header), Some(header));
                    pending.extend(f.cfg.predecessors(inner));
                }
            }
        }
        nest
    }

    /// The blocks of each loop that has no other cycle in it.
    pub fn innermost_loops(&self, f: &Function<'_>) -> Vec<Vec<Block>> {
        let (mut members, mut has_cycle) =
            (SecondaryMap::<Block, Vec<Block>>::new(), SecondaryMap::<Block, bool>::new());
        for block in f.blocks.keys() {
            let Some(header) = self.innermost[block] else { continue };
            members[header].push(block);
            has_cycle[header] |= f.cfg.is_irreducible(block) || block != header && f.cfg.starts_cycle(block);
            self.outer[block].into_iter().for_each(|outer| has_cycle[outer] = true);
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
        let exits = |block: Block| f.successors(block).iter().copied().filter(|&to| nest.innermost[to] != Some(header));
        let exiting: Vec<Block> = blocks.iter().copied().filter(|&block| exits(block).next().is_some()).collect();
        let mut targets = exiting.iter().flat_map(|&block| exits(block));
        let exit = targets.next().filter(|&first| targets.all(|other| other == first));
        Some(Loop { blocks, entering, latch, exiting, exit })
    };
    nest.innermost_loops(f).into_iter().filter_map(describe).collect()
}
