//! Works around gfx950's packed f32 arithmetic, which now and then gets its low result wrong when that takes the high
//! half of source 1 or 2. ROCm/rocMLIR pull 2459 reports it, and LLVM 24's assembler refuses such an `op_sel`.
//!
//! Afterwards the sources are exchanged, or the halves are computed apart. Only an FMA whose results both read both of
//! their own registers is left: allocation makes none, and encoding refuses it. It adds instructions that touch
//! registers, so it comes before the waits. Linear.

use smallvec::{SmallVec, smallvec};
use wavelift_isa::{Op, Operand};
use wavelift_target::{Features, Subtarget};

use crate::late::flow::Edits;
use crate::late::operands::{added, short};
use crate::phys::{Function, Inst, Note};

pub(in crate::late) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    if !subtarget.has(Features::PACKED_OP_SEL_BUG) {
        return;
    }
    let mut edits = Edits::default();
    for block in function.blocks.values_mut() {
        for (at, packed) in block.insts.iter().enumerate().filter(|(_, inst)| is_affected(subtarget, inst)) {
            if let Some(insts) = mended(subtarget, packed) {
                insts.into_iter().for_each(|inst| edits.insert(at, inst));
                edits.remove(at);
            }
        }
        edits.apply(&mut block.insts);
    }
}

#[inline]
pub(in crate::late) fn is_beyond_repair(subtarget: Subtarget, inst: &Inst) -> bool {
    is_affected(subtarget, inst) && mended(subtarget, inst).is_none()
}

fn mended(subtarget: Subtarget, packed: &Inst) -> Option<SmallVec<[Inst; 3]>> {
    let mut exchanged = *packed;
    exchanged.inst.commute();
    if is_affected(subtarget, &exchanged) { taken_apart(packed) } else { Some(smallvec![exchanged]) }
}

#[inline]
fn is_affected(subtarget: Subtarget, Inst { inst, note, .. }: &Inst) -> bool {
    let picks_badly = match inst.op {
        Op::V_PK_FMA_F32 => inst.mods.op_sel & 0b110 != 0,
        Op::V_PK_ADD_F32 | Op::V_PK_MUL_F32 => inst.mods.op_sel == 0b10,
        _ => false,
    };
    picks_badly && *note == Note::None && subtarget.has(Features::PACKED_OP_SEL_BUG)
}

/// An FMA as two, of which the first overwrites no source of the second. Results in each other's place are swapped back.
fn taken_apart(packed: &Inst) -> Option<SmallVec<[Inst; 3]>> {
    let results = [0, 1].map(|index| half(packed.inst.dst[0], index));
    let swap = short(Op::V_SWAP_B32, &results, &[results[1], results[0]], packed.origin);
    [(false, 0), (false, 1), (true, 0), (true, 1)].into_iter().find_map(|(is_crossed, first)| {
        let [before, after] =
            [first, 1 - first].map(|lane| single(packed, lane, results[usize::from(lane ^ u8::from(is_crossed))]));
        let is_safe = !after.inst.src.contains(&before.inst.dst[0]);
        is_safe.then(|| [before, after].into_iter().chain(is_crossed.then_some(swap)).collect())
    })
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
