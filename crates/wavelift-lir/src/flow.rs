//! The order in which a wave visits blocks when its lanes disagree: Moll and Hack's partial linearization.
//!
//! The wave always runs the first block, in layout order, at which lanes wait. A block at which lanes may have to wait
//! is *masked*; all others are entered by a plain jump, with every lane that was active. Unlike the paper, the set of
//! blocks that may be waiting is a linked list, shared between blocks, and loops keep their several exits.

use cranelift_entity::SecondaryMap;

use crate::Block;
use crate::cfg::{Cfg, Loop};

/// What divergent branches imply for a function. It only ever grows as more of them are found.
pub struct Flow {
    /// How the wave gets to each block.
    pub blocks: SecondaryMap<Block, BlockFlow>,
    /// For a loop that lanes may leave at different times, the blocks that they leave for; else nothing.
    pub exits: SecondaryMap<Loop, Vec<Block>>,
    /// There is such a loop.
    pub has_divergent_loop: bool,
}

/// How the wave gets to a block and leaves it.
#[derive(Clone, Copy, Default)]
pub struct BlockFlow {
    /// It is entered by setting EXEC.
    pub masked: bool,
    /// Its lanes may disagree at its branch.
    pub diverges: bool,
    /// The first later block at which lanes may be waiting while this one runs.
    pub waiting: Option<Block>,
}

impl Flow {
    pub(crate) fn new(cfg: &Cfg) -> Self {
        Self {
            blocks: SecondaryMap::with_capacity(cfg.blocks.len()),
            exits: SecondaryMap::new(),
            has_divergent_loop: false,
        }
    }

    /// Whether lanes may leave the loop at different times.
    pub fn is_divergent(&self, each: Loop) -> bool {
        !self.exits[each].is_empty()
    }

    /// Whether lanes that are together in `to` may have last been in `from` at different times.
    pub fn leaves_divergent_loop(&self, cfg: &Cfg, from: Block, to: Block) -> bool {
        cfg.loops_left(from, to).any(|each| self.is_divergent(each))
    }

    /// Follows the forward edge from `from` to `to`. Returns whether that changes anything for earlier blocks.
    pub fn add_edge(&mut self, cfg: &Cfg, from: Block, to: Block) -> bool {
        let BlockFlow { diverges, waiting, .. } = self.blocks[from];
        if let Some(outermost) = cfg.loops_left(from, to).last() {
            let others_stay = diverges || waiting.is_some_and(|waiting| cfg.loops[outermost].contains(waiting));
            if others_stay || self.leaves_divergent_loop(cfg, from, to) {
                return self.add_divergent_exit(cfg, from, to);
            }
        }
        match waiting {
            Some(waiting) if waiting <= to => self.add_waiting(from, to),
            _ if diverges && to.0 != from.0 + 1 => self.add_waiting(Block(from.0 + 1), to),
            _ => self.blocks[to].masked |= diverges,
        }
        if let Some(waiting) = waiting.filter(|&waiting| waiting > to) {
            self.add_waiting(to, waiting);
        }
        false
    }

    /// Lanes may wait at `to` from the first iteration on.
    fn add_divergent_exit(&mut self, cfg: &Cfg, from: Block, to: Block) -> bool {
        let mut is_new = false;
        for each in cfg.loops_left(from, to) {
            if let Err(index) = self.exits[each].binary_search(&to) {
                self.exits[each].insert(index, to);
                self.add_waiting(cfg.loops[each].header, to);
                (is_new, self.has_divergent_loop) = (true, true);
            }
        }
        is_new
    }

    /// Merges `later`, and all that waits behind it, into the list of what waits behind `block`.
    fn add_waiting(&mut self, mut block: Block, mut later: Block) {
        self.blocks[later].masked = true;
        loop {
            match self.blocks[block].waiting {
                Some(next) if next == later => return,
                Some(next) if next < later => block = next,
                next => {
                    self.blocks[block].waiting = Some(later);
                    let Some(next) = next else { return };
                    (block, later) = (later, next);
                }
            }
        }
    }
}
