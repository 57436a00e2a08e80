//! Works around gfx950's `v_pk_fma_f32`, which now and then drops the product from its low result when that takes the
//! high half of source 1 (`op_sel:[0,1,0]`, ROCm/rocMLIR pull 2459).
//!
//! Nothing says that source 0 is safe, so an instruction that picks the high half of either factor becomes two
//! `v_fma_f32`. It adds instructions that touch registers, so it comes before the waits. Linear.

use smallvec::{SmallVec, smallvec};
use wavelift_isa::{Op, Operand};
use wavelift_target::Features;

use crate::late::flow::Edits;
use crate::late::operands::{added, short};
use crate::phys::{Function, Inst, Note};

pub(in crate::late) fn run(function: &mut Function) {
    if !function.context.subtarget.has(Features::PK_FMA_OP_SEL_BUG) {
        return;
    }
    let mut edits = Edits::default();
    for block in function.blocks.values_mut() {
        for (at, packed) in block.insts.iter().enumerate() {
            if packed.inst.op == Op::V_PK_FMA_F32 && packed.inst.mods.op_sel & 3 != 0 && packed.note == Note::None {
                replacement(packed).into_iter().for_each(|inst| edits.insert(at, inst));
                edits.remove(at);
            }
        }
        edits.apply(&mut block.insts);
    }
}

fn replacement(packed: &Inst) -> SmallVec<[Inst; 3]> {
    let results = [0, 1].map(|index| half(packed.inst.dst[0], index));
    let swap = short(Op::V_SWAP_B32, &results, &[results[1], results[0]], packed.origin);
    // The first result must not overwrite a source of the second. Results in each other's place are swapped back.
    for (is_crossed, first) in [(false, 0), (false, 1), (true, 0), (true, 1)] {
        let [before, after] =
            [first, 1 - first].map(|lane| single(packed, lane, results[usize::from(lane ^ u8::from(is_crossed))]));
        if !after.inst.src.contains(&before.inst.dst[0]) {
            return [before, after].into_iter().chain(is_crossed.then_some(swap)).collect();
        }
    }
    // Each result reads both of the registers that they replace, so it must stay one instruction. One factor is in
    // those registers: it becomes source 1, with the half that the low result takes in the low register.
    let mut kept = *packed;
    let own = packed.inst.dst[0];
    if kept.inst.src[1] != own || kept.inst.src[0] == own && kept.inst.mods.op_sel & 1 == 0 {
        kept.inst.commute();
    }
    if kept.inst.mods.op_sel & 2 == 0 {
        return smallvec![kept];
    }
    let swapped: u8 = (0..3).map(|index| u8::from(kept.inst.src[index] == own) << index).sum();
    kept.inst.mods.op_sel ^= swapped;
    kept.inst.mods.op_sel_hi ^= swapped;
    smallvec![swap, kept]
}

/// The `v_fma_f32` that computes the low (0) or the high (1) result.
fn single(packed: &Inst, lane: u8, result: Operand) -> Inst {
    let mods = packed.inst.mods;
    let (picks, neg) = if lane == 0 { (mods.op_sel, mods.neg) } else { (mods.op_sel_hi, mods.abs) };
    let sources = [0, 1, 2].map(|index| half(packed.inst.src[index], picks >> index & 1));
    let mut single = added(Op::V_FMA_F32, &[result], &sources, packed.origin);
    (single.inst.mods.neg, single.inst.mods.flags) = (neg, mods.flags);
    single
}

fn half(pair: Operand, index: u8) -> Operand {
    match pair {
        Operand::Reg(first, _) => Operand::Reg(first.plus(index.into()), 1),
        constant => constant,
    }
}
