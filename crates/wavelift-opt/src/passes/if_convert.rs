//! Runs short arms of a branch for all lanes, and turns the phis where they join into selects.
//!
//! An arm qualifies if only the branch leads to it and it holds nothing but cheap pure operations: no load, no call,
//! nothing convergent. Cost: near-linear, for one level of nesting.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Op, Type, Value};

use crate::function::Function;

/// The most instructions, selects included, that replace a branch. A divergent one costs about as many by itself.
const MAX_COST: u32 = 10;
/// A join with more phis than this is not looked at, since it may be the join of many branches.
const MAX_PHIS: usize = 32;

/// Converts `if` and `if ... else`.
pub(crate) fn if_convert(f: &mut Function<'_>) -> bool {
    convert(f, |f, head, condition, [yes, no]| {
        let onward = |side: Block| match (arm_cost(f, head, side), f[f.terminator(side)].op) {
            (Some(cost), Op::Br { target }) => (side, target, cost),
            _ => (head, side, 0),
        };
        let (yes_edge, no_edge) = match (onward(yes), onward(no)) {
            (arm, _) if arm.1 == no => (arm, (head, no, 0)),
            (_, arm) if arm.1 == yes => ((head, yes, 0), arm),
            arms => arms,
        };
        let (join, sources) = (yes_edge.1, [yes_edge.0, no_edge.0]);
        if join != no_edge.1
            || f.cfg.starts_cycle(join)
            || yes_edge.2 + no_edge.2 + select_cost(f, sources, join)? > MAX_COST
        {
            return None;
        }
        absorb(f, head, condition, sources, join);
        f.emit(Op::Br { target: join }, Type::VOID);
        Some(sources)
    })
}

/// Makes one branch of two in a row that share a target, as `&&` and `||` give.
pub(crate) fn merge_branches(f: &mut Function<'_>) -> bool {
    convert(f, |f, head, condition, targets| {
        let (side, cost, second, onward) = (0..2).find_map(|side| {
            let (arm, shared) = (targets[side], targets[1 - side]);
            let Op::CondBr { condition, targets: onward } = f[f.terminator(arm)].op else { return None };
            let is_shared = onward.contains(&shared) && onward[0] != onward[1] && !f.cfg.starts_cycle(shared);
            is_shared.then_some((side, arm_cost(f, head, arm)?, condition, onward))
        })?;
        let (arm, shared) = (targets[side], targets[1 - side]);
        let (other, sources) =
            (onward[usize::from(onward[0] == shared)], if side == 0 { [arm, head] } else { [head, arm] });
        if cost + 1 + select_cost(f, sources, shared)? > MAX_COST || f.phis_up_to(other, MAX_PHIS).is_none() {
            return None;
        }
        let entry = f.cfg.entry(arm, other);
        f.phis(other).into_iter().for_each(|(_, _, blocks)| f.code[blocks][entry] = head);
        let attachments = f[f.terminator(arm)].attachments;
        absorb(f, head, condition, sources, shared);
        // A select, unlike `and`, ignores poison in a condition that would not have been tested.
        let to_shared = f.int(Type::I1, (onward[0] == shared).into());
        let (if_true, if_false) = if side == 0 { (second, to_shared) } else { (to_shared, second) };
        let condition = f.emit(Op::Select { condition, if_true, if_false }, Type::I1).into();
        let branch = f.emit(Op::CondBr { condition, targets: onward }, Type::VOID);
        f[branch].attachments = attachments;
        Some(sources)
    })
}

/// Tries `rewrite` on each two-way branch. It gives the blocks that it has used up.
fn convert(
    f: &mut Function<'_>,
    rewrite: impl Fn(&mut Function<'_>, Block, Value, [Block; 2]) -> Option<[Block; 2]>,
) -> bool {
    let mut is_used = SecondaryMap::<Block, bool>::new();
    for head in f.blocks.keys() {
        if let Op::CondBr { condition, targets } = f[f.terminator(head)].op
            && targets[0] != targets[1]
            && !is_used[head]
        {
            rewrite(f, head, condition, targets).into_iter().flatten().for_each(|block| is_used[block] = true);
        }
    }
    let has_changed = is_used.values().any(|&is_used| is_used);
    if has_changed {
        f.update_cfg();
    }
    has_changed
}

fn arm_cost(f: &Function<'_>, head: Block, arm: Block) -> Option<u32> {
    let (_, insts) = f.blocks[arm].split_last()?;
    let is_candidate = f.cfg.only_predecessor(arm) == Some(head) && insts.len() <= 4 * MAX_COST as usize;
    is_candidate.then(|| insts.iter().map(|&inst| f.speculation_cost(inst)).sum())?
}

fn select_cost(f: &Function<'_>, sources: [Block; 2], join: Block) -> Option<u32> {
    let entries = sources.map(|source| f.cfg.entry(source, join));
    let phis = f.phis_up_to(join, MAX_PHIS)?;
    let differing = phis.iter().filter(|&&(_, values, _)| f.code[values][entries[0]] != f.code[values][entries[1]]);
    differing.map(|&(phi, ..)| (f[phi].ty != Type::TOKEN).then(|| f.dwords(f[phi].ty))).sum()
}

/// Moves the arms into `head`, whose branch goes, and gives the phis of `join` one entry for it. `sources` lead to
/// `join` if the condition holds and if it does not.
fn absorb(f: &mut Function<'_>, head: Block, condition: Value, sources: [Block; 2], join: Block) {
    f.at(f.terminator(head));
    f.blocks[head].pop();
    f.append_to(head);
    for arm in sources.into_iter().filter(|&source| source != head) {
        let end = f.blocks[arm].len() - 1;
        let moved: Vec<_> = f.blocks[arm].drain(..end).collect();
        f.blocks[head].extend(moved);
    }
    let entries = sources.map(|source| f.cfg.entry(source, join));
    for (phi, values, blocks) in f.phis(join) {
        let [if_true, if_false] = entries.map(|entry| f.code[values][entry]);
        let select = Op::Select { condition, if_true, if_false };
        let value = if if_true == if_false { if_true } else { f.emit(select, f[phi].ty).into() };
        entries.into_iter().for_each(|entry| (f.code[values][entry], f.code[blocks][entry]) = (value, head));
    }
}
