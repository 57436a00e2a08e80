//! Merges block parameters that together carry a wide value, dword by dword, into one wide parameter.
//!
//! A matrix accumulator then stays in one register tuple around its loop, whether the input held it in one vector phi
//! or in many scalar ones, and a load that is issued an iteration ahead is not copied before its use.
//!
//! Needs and keeps a normalized function. Costs a few sweeps over the parameters, and one over the instructions if
//! anything merged.

use smallvec::SmallVec;

use crate::cfg::Cfg;
use crate::rewrite::Replacements;
use crate::{Block, Function, Op, Type, Value};

/// A merge that follows from another along a back edge takes one more sweep.
const MAX_SWEEPS: usize = 4;

/// The positions, among a block's parameters, of the dwords of one wide value.
type Group = SmallVec<[usize; 16]>;

pub(crate) fn merge_params(function: &mut Function, cfg: &Cfg) {
    let mut sweep = || function.blocks.keys().fold(false, |merged, block| merge_in(function, cfg, block) | merged);
    if (0..MAX_SWEEPS).take_while(|_| sweep()).count() == 0 {
        return;
    }
    let mut replacements = Replacements::new(function);
    for &value in function.blocks.values().flat_map(|block| &block.insts) {
        if function[value].is(Op::Collect)
            && let Some(whole) = whole_of(function, function.operands(value))
        {
            replacements.replace(value, whole);
        }
    }
    replacements.apply(function);
}

/// The wide value that `value` is one dword of, and which.
fn source(function: &Function, value: Value) -> Option<(Value, u8)> {
    let Op::Extract(index) = function[value].op else { return None };
    let whole = function.operands(value)[0];
    let is_tuple =
        matches!(function[whole].op, Op::Machine(..) | Op::Load(_) | Op::Addressed(..) | Op::Put | Op::Param);
    (is_tuple && function[value].ty == Type::B32).then_some((whole, index))
}

/// The value whose dwords are exactly `dwords`.
fn whole_of(function: &Function, dwords: &[Value]) -> Option<Value> {
    let (whole, _) = source(function, dwords[0])?;
    let is_in_order = (0..).zip(dwords).all(|(index, &dword)| source(function, dword) == Some((whole, index)));
    (is_in_order && dwords.len() == usize::from(function[whole].ty.dwords())).then_some(whole)
}

/// The disjoint groups of parameters for which some edge passes a whole value.
fn groups(function: &Function, cfg: &Cfg, block: Block) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut is_taken = vec![false; function.blocks[block].params.len()];
    let mut dwords = Vec::new();
    // The back edge comes first, since it runs most often.
    for &pred in cfg.blocks[block].preds.iter().rev() {
        let args = function.blocks[pred].exit.edges()[0].args.iter().enumerate();
        dwords.clear();
        dwords
            .extend(args.filter(|&(at, _)| !is_taken[at]).filter_map(|(at, &arg)| Some((source(function, arg)?, at))));
        dwords.sort_unstable();
        dwords.dedup_by_key(|&mut (source, _)| source);
        for run in dwords.chunk_by(|(first, _), (second, _)| first.0 == second.0) {
            if run.len() == usize::from(function[run[0].0.0].ty.dwords()) {
                run.iter().for_each(|&(_, at)| is_taken[at] = true);
                groups.push(run.iter().map(|&(_, at)| at).collect());
            }
        }
    }
    groups
}

/// Returns whether anything merged.
fn merge_in(function: &mut Function, cfg: &Cfg, block: Block) -> bool {
    let groups = if function.blocks[block].params.len() < 2 { Vec::new() } else { groups(function, cfg, block) };
    if groups.is_empty() {
        return false;
    }
    let params = function.blocks[block].params.clone();
    let mut extracts = Vec::new();
    for group in &groups {
        let ty = Type::of_dwords(group.len() as u8);
        for &pred in &cfg.blocks[block].preds {
            let args = &function.blocks[pred].exit.edges()[0].args;
            let dwords: SmallVec<[Value; 16]> = group.iter().map(|&at| args[at]).collect();
            let arg = if dwords.iter().all(|&dword| function[dword].is(Op::Undef)) {
                function.create(Op::Undef, ty, &[], Block::ENTRY)
            } else {
                let collected = function.create(Op::Collect, ty, &dwords, pred);
                function.blocks[pred].insts.push(collected);
                collected
            };
            function.blocks[pred].exit.edges_mut()[0].args.push(arg);
        }
        let wide = function.add_param(block, ty);
        for (index, &at) in (0..).zip(group) {
            let extract = function.create(Op::Extract(index), Type::B32, &[wide], block);
            function.insts[params[at]] = function[extract];
            extracts.push(params[at]);
        }
    }
    let is_kept: Vec<bool> = function.blocks[block].params.iter().map(|&param| function[param].is(Op::Param)).collect();
    for &pred in &cfg.blocks[block].preds {
        let mut is_kept = is_kept.iter();
        function.blocks[pred].exit.edges_mut()[0].args.retain(|_| is_kept.next() == Some(&true));
    }
    let (data, mut is_kept) = (&mut function.blocks[block], is_kept.iter());
    data.params.retain(|_| is_kept.next() == Some(&true));
    data.insts.splice(..0, extracts);
    true
}
