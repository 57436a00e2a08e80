//! Tidies the scalar code around branches: removes what nothing reads, such as a write of EXEC before the next one,
//! and what only repeats a move or comparison. Fuses saving and narrowing EXEC, and drops the branches that skip less than they cost.
//!
//! Needs and keeps what `simplify-branches` guarantees. Inline assembly is left as it is. Linear, but for one more scan
//! of a block whenever what is live after it grows.

use wavelift_isa::{Class, Isa, Op, Operand, Reg, Traits};

use super::liveness::{Liveness, only_computes, step_back};
use super::operands::{EXEC, SCC, Scalars, Span, VCC, is_lds_dma, reads_m0_unnamed, scalar_reads, scalar_writes};
use super::simplify_branches::simplify;
use crate::phys::{Function, Inst, Note};
use crate::{AccessFlags, Block};

/// The most that code may cost, in ALU instructions, to be run with no lane enabled rather than skipped.
const CHEAPER_THAN_A_SKIP: u32 = 8;
/// What a memory instruction counts for toward that.
const MEMORY_COST: u32 = 4;
/// How far before a write of EXEC or a comparison the instruction that it combines with is looked for.
const WINDOW: usize = 12;
/// How far back an equal move or comparison is looked for.
const REPEAT_WINDOW: usize = 24;

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    let mut has_dead = vec![false; function.blocks.len()];
    let liveness = Liveness::solve(function, |block, data, mut live| {
        let dead = data.insts.iter().rev().filter(|inst| !step_back(isa, &mut live, inst)).count();
        has_dead[block.0 as usize] = dead > 0;
        live
    });
    let mut reshaped = false;
    for block in function.blocks.keys().rev() {
        let data = &mut function.blocks[block];
        if has_dead[block.0 as usize] {
            let live = liveness.after(data);
            remove_dead(isa, &mut data.insts, live);
            reshaped |= data.insts.iter().all(|inst| matches!(inst.note, Note::Target(_)));
        }
        combine(isa, &mut data.insts);
        let live = liveness.after(data);
        branch_on_vcc(isa, &mut data.insts, live);
        if is_needless_skip(isa, function, block, &liveness) {
            let data = &mut function.blocks[block];
            data.insts.pop();
            data.succs = [Block(block.0 + 1)][..].into();
            reshaped = true;
        }
    }
    if reshaped {
        simplify(function);
    }
}

fn remove_dead(isa: Isa, insts: &mut Vec<Inst>, mut live: Scalars) {
    let mut needed: Vec<_> = insts.iter().rev().map(|inst| step_back(isa, &mut live, inst)).collect();
    insts.retain(|_| needed.pop() == Some(true));
}

/// Combines pairs of instructions into one.
fn combine(isa: Isa, insts: &mut Vec<Inst>) {
    let mut removed = Vec::new();
    for at in 0..insts.len() {
        if insts[at].note != Note::None {
            continue;
        }
        // What has been removed is no partner, so the search stops there.
        let start = at.saturating_sub(WINDOW).max(removed.last().map_or(0, |last| last + 1));
        let (before, inst) = (&insts[start..at], &insts[at].inst);
        match inst.op {
            Op::S_AND_B32 | Op::S_AND_B64 | Op::S_ANDN2_B32 | Op::S_ANDN2_B64 => {
                if let Some((save, fused)) = fuse_save_exec(isa, before, inst) {
                    insts[at].inst = fused;
                    removed.push(start + save);
                }
            }
            Op::S_CMP_LG_U32 | Op::S_CMP_LG_I32 | Op::S_CMP_LG_U64 if repeats_scc(isa, before, inst) => {
                removed.push(at)
            }
            _ if is_repeated(isa, &insts[at.saturating_sub(REPEAT_WINDOW)..at], inst) => removed.push(at),
            _ => {}
        }
    }
    if !removed.is_empty() {
        let mut removed = removed.into_iter().peekable();
        let mut indices = 0..;
        insts.retain(|_| removed.next_if_eq(&indices.next().unwrap_or_default()).is_none());
    }
}

/// For `s_and exec, saved, mask`: the place of `s_mov saved, exec`, and the one instruction that does both.
fn fuse_save_exec(isa: Isa, before: &[Inst], narrow: &wavelift_isa::Inst) -> Option<(usize, wavelift_isa::Inst)> {
    use Op::*;
    let wave = isa.subtarget().wave;
    let exec = Operand::Reg(Reg::EXEC_LO, wave.mask_dwords());
    if narrow.dst[0] != exec {
        return None;
    }
    let mut touched = 0;
    for (at, earlier) in before.iter().enumerate().rev() {
        let (inst, info) = (&earlier.inst, isa.info(earlier.inst.op));
        let written = scalar_writes(inst, info, wave);
        if written & EXEC != 0 || earlier.note != Note::None {
            return None;
        }
        if matches!(inst.op, S_MOV_B32 | S_MOV_B64) && inst.src[0] == exec && written != 0 && written & touched == 0 {
            let is_old_exec = |operand| operand == exec || operand == inst.dst[0];
            let (op, mask) = match (narrow.op, narrow.src[0], narrow.src[1]) {
                (S_AND_B32, old, mask) | (S_AND_B32, mask, old) if is_old_exec(old) => (S_AND_SAVEEXEC_B32, mask),
                (S_AND_B64, old, mask) | (S_AND_B64, mask, old) if is_old_exec(old) => (S_AND_SAVEEXEC_B64, mask),
                (S_ANDN2_B32, old, mask) if is_old_exec(old) => (S_ANDN1_SAVEEXEC_B32, mask),
                (S_ANDN2_B64, old, mask) if is_old_exec(old) => (S_ANDN1_SAVEEXEC_B64, mask),
                _ => return None,
            };
            let mut fused = wavelift_isa::Inst { op, ..*narrow };
            (fused.dst[0], fused.src[0], fused.src[1]) = (inst.dst[0], mask, Operand::None);
            return (Span::of(mask).scalars() & written == 0).then_some((at, fused));
        }
        touched |= written | scalar_reads(inst, info, wave);
    }
    None
}

/// Lets the branch at the end of a block test VCC itself, where SCC only says whether a vector comparison held in
/// some lane. `live` is what is needed after the block.
fn branch_on_vcc(isa: Isa, insts: &mut Vec<Inst>, live: Scalars) {
    use Op::*;
    let is_on_scc = |inst: &Inst| matches!(inst.inst.op, S_CBRANCH_SCC0 | S_CBRANCH_SCC1);
    let Some(back) = insts.iter().rev().take(2).position(is_on_scc) else { return };
    let branch = insts.len() - 1 - back;
    let (Some(at), wave) = (branch.checked_sub(1), isa.subtarget().wave) else { return };
    let [vcc, exec] = [Reg::VCC_LO, Reg::EXEC_LO].map(|first| Operand::Reg(first, wave.mask_dwords()));
    let (test, zero) = (insts[at].inst, Operand::int(0));
    let is_set_if_any = match (test.op, test.src[0], test.src[1]) {
        (S_CMP_LG_U32 | S_CMP_LG_U64, mask, other) if mask == vcc && Some(other) == zero => true,
        (S_CMP_EQ_U32 | S_CMP_EQ_U64, mask, other) if mask == vcc && Some(other) == zero => false,
        (S_AND_B32 | S_AND_B64, mask, other) if mask == vcc && other == exec => true,
        _ => return,
    };
    let writes = |inst: &Inst| scalar_writes(&inst.inst, isa.info(inst.inst.op), wave);
    // A comparison clears the bits of inactive lanes, and VCCZ is sure to follow it.
    let mut before = insts[at.saturating_sub(WINDOW)..at].iter();
    let is_compared =
        before.rfind(|inst| inst.note != Note::None || writes(inst) & (VCC | EXEC) != 0).is_some_and(|it| {
            let info = isa.info(it.inst.op);
            it.note == Note::None && info.is(Traits::COMPARE) && it.inst.dst[0] == vcc && !info.is(Traits::WRITES_EXEC)
        });
    let ends_block = insts[branch + 1..].iter().all(|inst| inst.inst.op == S_BRANCH);
    let is_plain = insts[at].note == Note::None && matches!(insts[branch].note, Note::Target(_));
    if is_compared && is_plain && ends_block && writes(&insts[at]) & (live | EXEC) == 0 {
        let if_any = (insts[branch].inst.op == S_CBRANCH_SCC1) == is_set_if_any;
        insts[branch].inst.op = if if_any { S_CBRANCH_VCCNZ } else { S_CBRANCH_VCCZ };
        insts.remove(at);
    }
}

/// Whether `inst` is a scalar move or comparison whose result is there already.
fn is_repeated(isa: Isa, before: &[Inst], inst: &wavelift_isa::Inst) -> bool {
    let (info, wave) = (isa.info(inst.op), isa.subtarget().wave);
    if info.class != Class::Salu || !(info.is(Traits::COMPARE) || matches!(inst.op, Op::S_MOV_B32 | Op::S_MOV_B64)) {
        return false;
    }
    let Some(equal) = before.iter().rposition(|earlier| earlier.inst.op == inst.op && earlier.inst == *inst) else {
        return false;
    };
    let (read, written) = (scalar_reads(inst, info, wave), scalar_writes(inst, info, wave));
    // Special registers, such as the clock, change by themselves.
    let is_tracked = |operand: &Operand| !matches!(*operand, Operand::Reg(Reg(128..), _));
    let keeps_them = |other: &Inst| scalar_writes(&other.inst, isa.info(other.inst.op), wave) & (read | written) == 0;
    read & written == 0
        && inst.src.iter().chain(&inst.dst).all(is_tracked)
        && before[equal..].iter().all(|other| matches!(other.note, Note::None | Note::Indexed(..)))
        && before[equal + 1..].iter().all(keeps_them)
}

/// Whether `compare` tests for nonzero a value whose computation has left just that in SCC.
fn repeats_scc(isa: Isa, before: &[Inst], compare: &wavelift_isa::Inst) -> bool {
    use Op::*;
    let value = Span::of(compare.src[0]).scalars();
    let changes_either = |inst: &&Inst| {
        inst.note != Note::None
            || scalar_writes(&inst.inst, isa.info(inst.inst.op), isa.subtarget().wave) & (value | SCC) != 0
    };
    Some(compare.src[1]) == Operand::int(0)
        && value != 0
        && before.iter().rfind(changes_either).is_some_and(|Inst { inst, .. }| {
            inst.dst[0] == compare.src[0]
                && (matches!(inst.op, S_AND_B32 | S_AND_B64 | S_ANDN2_B32 | S_ANDN2_B64 | S_OR_B32 | S_OR_B64)
                    || matches!(inst.op, S_XOR_B32 | S_XOR_B64 | S_LSHL_B32 | S_LSHR_B32 | S_ASHR_I32 | S_BFE_U32))
        })
}

/// Whether `block` ends in a branch, taken when no lane is enabled, over a little code that would then do nothing.
fn is_needless_skip(isa: Isa, function: &Function, block: Block, liveness: &Liveness) -> bool {
    let Some(Inst { inst, note: Note::Target(target), .. }) = function.blocks[block].insts.last() else { return false };
    if inst.op != Op::S_CBRANCH_EXECZ || *target <= block || target.0 - block.0 > 2 * CHEAPER_THAN_A_SKIP {
        return false;
    }
    let needed = liveness.before(*target) | EXEC;
    let mut cost = 0;
    (block.0 + 1..target.0).all(|skipped| {
        let skipped_block = &function.blocks[Block(skipped)];
        skipped_block.succs[..] == [Block(skipped + 1)]
            && skipped_block.insts.iter().all(|inst| {
                cost += idle_cost(isa, inst, needed).unwrap_or(CHEAPER_THAN_A_SKIP + 1);
                cost <= CHEAPER_THAN_A_SKIP
            })
    })
}

/// What an instruction costs with no lane enabled, or `None` if it then has an effect, as by writing any of `needed`.
fn idle_cost(isa: Isa, inst: &Inst, needed: Scalars) -> Option<u32> {
    let info = isa.info(inst.inst.op);
    if inst.note != Note::None || scalar_writes(&inst.inst, info, isa.subtarget().wave) & needed != 0 {
        return None;
    }
    match info.class {
        Class::Salu => only_computes(inst, info).then_some(1),
        Class::Sopp | Class::Smem => None,
        // `v_writelane` and the matrix operations ignore EXEC.
        Class::Valu => (info.is(Traits::READS_EXEC) && !info.is(Traits::MFMA | Traits::WMMA)).then_some(1),
        // The wave would go on to wait for it.
        _ if info.is(Traits::LOAD | Traits::ATOMIC) => None,
        // Cache operations, and those that work through M0, act once for the wave.
        _ => (info.is(Traits::STORE)
            && !reads_m0_unnamed(&inst.inst, info)
            && !is_lds_dma(&inst.inst, info)
            && !inst.access.flags.contains(AccessFlags::ORDERED))
        .then_some(MEMORY_COST),
    }
}
