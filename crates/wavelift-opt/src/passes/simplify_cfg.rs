//! Joins blocks that follow each other in a line, and lets branches pass over empty ones.
//!
//! No block is duplicated, and none that starts a cycle or leads into one is passed over. So each instruction stays in
//! the loops that it was in, and the same lanes meet at it. Cost: near-linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Attachments, Block, Op};

use crate::function::Function;

pub(crate) fn simplify_cfg(f: &mut Function<'_>) -> bool {
    let has_joined = join_lines(f);
    let has_skipped = skip_empty_blocks(f);
    has_joined || has_skipped
}

fn join_lines(f: &mut Function<'_>) -> bool {
    let mut joined_to = SecondaryMap::<Block, Option<Block>>::new();
    let (mut has_changed, mut has_replaced) = (false, false);
    for block in f.blocks.keys() {
        while let Some(&jump) = f.blocks[block].last()
            && let Op::Br { target } = f[jump].op
            && f.cfg.only_predecessor(target).is_some()
        {
            let phis = f.phis(target);
            phis.iter().for_each(|&(phi, values, _)| f.replace(phi, f.code[values][0]));
            let insts = std::mem::take(&mut f.blocks[target]);
            f.blocks[block].pop();
            f.blocks[block].extend(&insts[phis.len()..]);
            // The hints of a loop stand on one of its branches.
            let end = f.terminator(block);
            if f[end].attachments == Attachments::NONE {
                f[end].attachments = f[jump].attachments;
            }
            (joined_to[target], has_changed, has_replaced) = (Some(block), true, has_replaced || !phis.is_empty());
        }
    }
    if has_replaced {
        f.apply_replacements();
    }
    if has_changed {
        for block in f.blocks.keys() {
            f.phis(block)
                .into_iter()
                .for_each(|(phi, ..)| f.code.map_blocks(phi, |from| joined_to[from].unwrap_or(from)));
        }
        f.update_cfg();
    }
    has_changed
}

/// Two edges from one block cannot bring a phi different values. So an empty block before phis is passed over only by
/// a two-way branch whose other edge leads elsewhere.
fn skip_empty_blocks(f: &mut Function<'_>) -> bool {
    let (mut onward, mut has_changed) = (SecondaryMap::<Block, Option<Block>>::new(), false);
    for block in f.blocks.keys().skip(1).rev() {
        let Op::Br { target } = f[f.blocks[block][0]].op else { continue };
        if f.cfg.starts_cycle(block) || f.cfg.starts_cycle(target) {
            continue;
        }
        if !f.has_phis(target) {
            (onward[block], has_changed) = (onward[target].or(Some(target)), true);
        } else if let Some(before) = f.cfg.only_predecessor(block)
            && matches!(f[f.terminator(before)].op, Op::CondBr { targets, .. } if !targets.contains(&target))
        {
            let entry = f.cfg.entry(block, target);
            f.phis(target).into_iter().for_each(|(_, _, blocks)| f.code[blocks][entry] = before);
            f.code.map_blocks(f.terminator(before), |to| if to == block { target } else { to });
            has_changed = true;
        }
    }
    if has_changed {
        for block in f.blocks.keys() {
            f.code.map_blocks(f.terminator(block), |target| onward[target].unwrap_or(target));
            f.is_unsettled |= matches!(f.successors(block), [first, rest @ .., last] if first == last && rest.iter().all(|it| it == first));
        }
        f.update_cfg();
    }
    has_changed
}
