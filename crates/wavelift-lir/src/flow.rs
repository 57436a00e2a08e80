//! The order in which a wave visits blocks when its lanes disagree: Moll and Hack's partial linearization.
//!
//! The wave always runs the first block, in layout order, at which lanes wait. A block at which lanes may have to wait
//! is *masked*; all others are entered by a plain jump, with every lane that was active. So a uniform branch stays a
//! real branch even inside divergent code, unless it would jump past waiting lanes:
//!
//! ```text
//! block                      masked   waiting
//! b0: divergent to b1, b5
//! b1: uniform to b2, b3      yes      b5         the lanes for b5 wait from here on
//! b2: jump b4                         b5
//! b3: jump b4                         b5
//! b4: jump b6                         b5         the wave goes to b5 instead, so these lanes wait at b6
//! b5: jump b6                yes      b6
//! b6:                        yes
//! ```
//!
//! This module only finds those facts; selection writes the masks. It departs from the paper in two ways. The set of
//! blocks that may be waiting is a sorted linked list whose tails blocks share: each block names the first, and that one
//! the next. Sharing can add blocks to a set, which costs a mask but is never wrong. And loops keep their several exits.

use cranelift_entity::SecondaryMap;

use crate::Block;
use crate::cfg::{Cfg, Loop};

/// What divergent branches imply for a function. It only ever grows as more of them are found.
#[derive(Clone)]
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
        if self.is_divergent_exit(cfg, from, to) {
            return self.add_divergent_exit(cfg, from, to);
        }
        let BlockFlow { diverges, waiting, .. } = self.blocks[from];
        let next = Block(from.0 + 1);
        if waiting.is_some_and(|waiting| waiting <= to) {
            // Other lanes come first, or are at `to` already, so these have to wait there.
            self.add_waiting(from, to);
        } else if diverges && to != next {
            // This is the later side, which waits while the first runs.
            self.add_waiting(next, to);
        } else {
            self.blocks[to].masked |= diverges;
        }
        // Lanes that wait beyond `to` still do so while it runs.
        if let Some(waiting) = waiting.filter(|&waiting| waiting > to) {
            self.add_waiting(to, waiting);
        }
        false
    }

    /// Whether the edge leaves a loop that other lanes may stay in, or may have left before.
    fn is_divergent_exit(&self, cfg: &Cfg, from: Block, to: Block) -> bool {
        let Some(outermost) = cfg.loops_left(from, to).last() else { return false };
        let BlockFlow { diverges, waiting, .. } = self.blocks[from];
        let others_wait_inside = waiting.is_some_and(|waiting| cfg.loops[outermost].contains(waiting));
        diverges || others_wait_inside || self.leaves_divergent_loop(cfg, from, to)
    }

    /// Lanes may wait at `to` from the first iteration on, so behind each header. Returns whether that is news.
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
                // Link `later` in here. What came next is then merged into the list behind it.
                next => {
                    self.blocks[block].waiting = Some(later);
                    let Some(next) = next else { return };
                    (block, later) = (later, next);
                }
            }
        }
    }
}
