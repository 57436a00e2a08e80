//! Forward data flow for the passes that insert instructions according to what came before.
//!
//! What a block starts with only grows, although an inserted instruction shrinks what leaves the block. So the
//! iteration ends, and each block's last edits are right for every path into it. A block outside loops is visited once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::Block;
use crate::phys::{Function, Inst};

/// What may be outstanding at a point. The default is nothing.
pub(super) trait State: Clone + Default {
    /// Adds what may be outstanding on another path, and returns whether that was news.
    fn merge(&mut self, other: &Self) -> bool;
}

/// Changes to a block, given in order of position, and at one position insertions first.
#[derive(Default)]
pub(super) struct Edits(Vec<(usize, Option<Inst>)>);

impl Edits {
    /// Puts `inst` before the instruction at `at`, or at the end.
    pub fn insert(&mut self, at: usize, inst: Inst) {
        self.0.push((at, Some(inst)));
    }

    pub fn remove(&mut self, at: usize) {
        self.0.push((at, None));
    }

    /// Makes the changes and forgets them.
    pub fn apply(&mut self, insts: &mut Vec<Inst>) {
        self.apply_range(0..self.0.len(), insts);
        self.0.clear();
    }

    fn apply_range(&self, range: Range<usize>, insts: &mut Vec<Inst>) {
        if range.is_empty() {
            return;
        }
        let edits = &self.0[range];
        // Removals close up from the front, and then insertions open up from the back.
        let (mut removed, count) = (0, insts.len());
        let mut removals = edits.iter().filter(|edit| edit.1.is_none()).map(|edit| edit.0).peekable();
        while let Some(at) = removals.next() {
            insts.copy_within(at + 1..removals.peek().copied().unwrap_or(count), at - removed);
            removed += 1;
        }
        insts.truncate(count - removed);
        let (mut end, mut added) = (insts.len(), edits.len() - removed);
        insts.extend(edits.iter().filter_map(|edit| edit.1));
        for &(at, inserted) in edits.iter().rev() {
            let Some(inst) = inserted else {
                removed -= 1;
                continue;
            };
            let at = at - removed;
            insts.copy_within(at..end, at + added);
            (end, added) = (at, added - 1);
            insts[at + added] = inst;
        }
    }
}

/// Has `visit` carry a state through each block until none changes, then makes each block's last edits.
pub(super) fn rewrite<S: State>(
    function: &mut Function,
    entry: S,
    mut visit: impl FnMut(&Function, Block, &mut S, &mut Edits),
) {
    let count = function.blocks.len();
    let mut incoming = vec![S::default(); count];
    let mut stale = vec![true; count];
    let mut edits_of = vec![0..0; count];
    let mut edits = Edits::default();
    if let Some(first) = incoming.first_mut() {
        *first = entry;
    }
    // The blocks to look at again come first, so a loop settles before the code after it is looked at.
    let (mut again, mut unseen) = (BinaryHeap::new(), 0..count);
    while let Some(index) = again.pop().map(|Reverse(index)| index).or_else(|| unseen.next()) {
        stale[index] = false;
        let (block, first_edit) = (Block(index as u32), edits.0.len());
        let mut state = incoming[index].clone();
        visit(function, block, &mut state, &mut edits);
        edits_of[index] = first_edit..edits.0.len();
        for succ in function.blocks[block].succs.iter().map(|succ| succ.0 as usize) {
            if incoming[succ].merge(&state) && !std::mem::replace(&mut stale[succ], true) {
                again.push(Reverse(succ));
            }
        }
    }
    for (data, range) in function.blocks.values_mut().zip(edits_of) {
        edits.apply_range(range, &mut data.insts);
    }
}
