//! Keeps branches from skipping exactly 63 dwords, which some processors get wrong. Linear.

use wavelift_isa::{FAULTY_BRANCH_OFFSET, Op};

use crate::Block;
use crate::late::operands::control;
use crate::phys::{Function, Note};

/// A copy of `function` with an `s_nop` after each branch that needs one, if any does. `branches` has where each ends and
/// its target, in order.
pub(in crate::late) fn padded(function: &Function, branches: &[(u32, Block)], starts: &[u32]) -> Option<Function> {
    // Padding lengthens only the branches that pass over it, so the last is decided first. The nearest is on top.
    let mut padded_ends: Vec<u32> = Vec::new();
    for &(end, target) in branches.iter().rev() {
        let start = starts[target.0 as usize];
        let dwords = (i64::from(start) - i64::from(end)) / 4;
        let added = || padded_ends.iter().rev().take_while(|&&later| later <= start).count() as i64;
        let faulty = i64::from(FAULTY_BRANCH_OFFSET);
        if (0..=faulty).contains(&dwords) && dwords + added() == faulty {
            padded_ends.push(end);
        }
    }
    if padded_ends.is_empty() {
        return None;
    }
    let (mut function, mut ends) = (function.clone(), branches.iter().map(|&(end, _)| end));
    for block in function.blocks.values_mut() {
        for inst in std::mem::take(&mut block.insts) {
            block.insts.push(inst);
            if matches!(inst.note, Note::Target(_)) && ends.next() == padded_ends.last().copied() {
                padded_ends.pop();
                block.insts.push(control(Op::S_NOP, 0, inst.origin));
            }
        }
    }
    Some(function)
}
