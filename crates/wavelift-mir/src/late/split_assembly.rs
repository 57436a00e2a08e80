//! Turns the branches inside inline assembly into edges of the control-flow graph, so that waits and hazards are
//! right on every path, and a branch still reaches its label when instructions are added.
//!
//! A branch that leads out of its assembly, or into the middle of an instruction, is left for the encoder to refuse.

use cranelift_entity::PrimaryMap;
use wavelift_isa::{Immediate, Isa, Op};

use super::operands::issued;
use crate::Block;
use crate::phys::{BlockData, Function, Inst, Note};

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    if !function.blocks.values().flat_map(|block| &block.insts).any(is_assembly_branch) {
        return;
    }
    let mut first_piece = Vec::new();
    let mut pieces = 0;
    let mut plans = Vec::new();
    for block in function.blocks.values() {
        let branches = branches(isa, &block.insts);
        let mut starts: Vec<_> = branches.iter().flat_map(|&(from, to)| [from + 1, to]).chain([0]).collect();
        starts.sort_unstable();
        starts.dedup();
        first_piece.push(pieces);
        pieces += starts.len() as u32;
        plans.push((branches, starts));
    }
    let moved = |block: Block| Block(first_piece[block.0 as usize]);
    let mut blocks = PrimaryMap::new();
    for ((old, block), (branches, starts)) in function.blocks.iter_mut().zip(plans) {
        for inst in &mut block.insts {
            if let Note::Target(target) = &mut inst.note {
                *target = moved(*target);
            }
        }
        for (from, to) in branches {
            let piece = starts.partition_point(|&start| start < to) as u32;
            block.insts[from].note = Note::Target(Block(moved(old).0 + piece));
            block.insts[from].inst.mods.imm = 0;
        }
        for (index, &start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).copied();
            let insts = block.insts[start..end.unwrap_or(block.insts.len())].to_vec();
            let next = Block(blocks.len() as u32 + 1);
            let succs = match insts.last().map(|last| (last.inst.op, last.note)) {
                _ if end.is_none() => block.succs.iter().map(|&succ| moved(succ)).collect(),
                Some((Op::S_BRANCH, Note::Target(target))) => [target][..].into(),
                Some((_, Note::Target(target))) => [target, next].into(),
                _ => [next][..].into(),
            };
            blocks.push(BlockData { insts, succs, loop_depth: block.loop_depth });
        }
    }
    function.blocks = blocks;
}

/// Whether it is a branch that still has the distance that its assembly gave.
pub(super) fn is_assembly_branch(inst: &Inst) -> bool {
    inst.note == Note::Assembly && inst.inst.op.info().immediate == Immediate::Branch
}

/// The index of each assembly branch in a block, and that of the instruction that it leads to.
fn branches(isa: Isa, insts: &[Inst]) -> Vec<(usize, usize)> {
    let mut branches = Vec::new();
    let mut base = 0;
    for run in insts.chunk_by(|a, b| a.note == b.note) {
        if run.iter().any(is_assembly_branch) {
            let mut boundaries = vec![(0, base)];
            let mut offset = 0;
            for (at, group) in issued(run) {
                let group: Vec<_> = group.iter().map(|inst| inst.inst).collect();
                offset += i64::from(isa.size_of(&group));
                boundaries.push((offset, base + at + group.len()));
            }
            for &(end, after) in &boundaries[1..] {
                let inst = &insts[after - 1];
                let target = end + 4 * i64::from(inst.inst.mods.imm);
                if is_assembly_branch(inst)
                    && inst.inst.op.info().format == wavelift_isa::Format::Sopp
                    && let Ok(found) = boundaries.binary_search_by_key(&target, |&(offset, _)| offset)
                {
                    branches.push((after - 1, boundaries[found].1));
                }
            }
        }
        base += run.len();
    }
    branches
}
