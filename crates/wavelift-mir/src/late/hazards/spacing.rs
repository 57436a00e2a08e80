//! The errata of rare instructions that need something directly before or after them, and how a kernel must start.
//! What stands there already is not added again.

use wavelift_isa::{Class, Depctr, Isa, Op, Operand, Reg};
use wavelift_target::Features;
use wavelift_target::architecture::cache_bits::SCOPE_SE;

use crate::late::flow::Edits;
use crate::late::operands::{Span, added, control, hardware_register, sets_mode, short};
use crate::phys::{Function, Inst};
use crate::{Block, Origin};

/// The errata that [`run`] works around.
pub(super) const ERRATA: Features = Features::SETREG_MODE_HAZARD
    .union(Features::GETREG_IDLE_HAZARD)
    .union(Features::SCRATCH_BASE_FORWARDING_HAZARD)
    .union(Features::NEEDS_TDM_DRAIN)
    .union(Features::ASYNC_BARRIER_ARRIVE_BUG)
    .union(Features::PERM_PK16_HAZARD);

// Hardware registers.
const STATUS_AND_EXCEPTIONS: [i32; 4] = [2, 4, 17, 18];
const SCRATCH_BASE: [i32; 2] = [20, 21];
/// Bit 25 of MODE, with which the hardware leaves it to `xcnt` to keep accesses safe to replay.
const REPLAY_MODE: i32 = 1 | 25 << 6;

/// The first of the two SGPRs that the scratch base is mistaken for.
const FIRST_FORWARDED_SGPR: u16 = 102;
const MOST_EARLIER_TENSOR_TRANSFERS: u16 = 10;

pub(super) fn run(function: &mut Function) {
    use Op::*;
    let subtarget = function.context.subtarget;
    let (isa, has) = (Isa::new(subtarget), |erratum| subtarget.has(erratum));
    let has_calls = function.blocks.values().flat_map(|block| &block.insts).any(|inst| inst.inst.op == S_SWAPPC_B64);
    let may_forward = has(Features::SCRATCH_BASE_FORWARDING_HAZARD)
        && (function.usage.sgprs > FIRST_FORWARDED_SGPR || has_calls || !function.context.is_kernel);
    let mut edits = Edits::default();
    for (number, block) in &mut function.blocks {
        let (insts, starts_kernel) = (&block.insts, number == Block(0) && function.context.is_kernel);
        for (at, Inst { inst, origin, .. }) in insts.iter().enumerate() {
            let drain = |counters: &[Depctr]| {
                control(S_WAITCNT_DEPCTR, counters.iter().fold(Depctr::NO_WAIT, |imm, each| each.set(imm, 0)), *origin)
            };
            let nop = || short(V_NOP, &[], &[], *origin);
            let read = (inst.op == S_GETREG_B32).then(|| hardware_register(inst));
            let reads_any = |registers: &[i32]| read.is_some_and(|register| registers.contains(&register));
            let (before, after): (&[Inst], Option<Inst>) = match inst.op {
                _ if sets_mode(inst) && has(Features::SETREG_MODE_HAZARD) && !(starts_kernel && at == 0) => {
                    (&[nop(), nop()], None)
                }
                _ if reads_any(&STATUS_AND_EXCEPTIONS) && has(Features::GETREG_IDLE_HAZARD) => {
                    (&[drain(&Depctr::ALL)], None)
                }
                _ if may_forward
                    && (reads_any(&SCRATCH_BASE) || Span::new(Reg::FLAT_SCRATCH_BASE_LO, 2).is_in(&inst.src)) =>
                {
                    (&[drain(&[Depctr::SaSdst, Depctr::VaSdst])], None)
                }
                _ if isa.info(inst.op).class == Class::Tensor && has(Features::NEEDS_TDM_DRAIN) => {
                    (&[control(S_WAIT_TENSORCNT, MOST_EARLIER_TENSOR_TRANSFERS, *origin)], None)
                }
                DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64 if has(Features::ASYNC_BARRIER_ARRIVE_BUG) => {
                    (&[drain(&[Depctr::VmVsrc])], Some(drain(&[Depctr::VmVsrc])))
                }
                V_PERM_PK16_B4_U4 | V_PERM_PK16_B6_U4 | V_PERM_PK16_B8_U4 if has(Features::PERM_PK16_HAZARD) => {
                    (&[], Some(nop()))
                }
                _ => continue,
            };
            let is_at = |start: usize, wanted: &[Inst]| {
                insts
                    .get(start..start + wanted.len())
                    .is_some_and(|found| found.iter().zip(wanted).all(|(a, b)| a.inst == b.inst))
            };
            if !at.checked_sub(before.len()).is_some_and(|start| is_at(start, before)) {
                // The halves of a dual pair stay together.
                let start = at - usize::from(inst.form == wavelift_isa::Form::DualY);
                before.iter().for_each(|&filler| edits.insert(start, filler));
            }
            if let Some(filler) = after.filter(|&filler| !is_at(at + 1, &[filler])) {
                edits.insert(at + 1, filler);
            }
        }
        edits.apply(&mut block.insts);
    }
}

/// Makes a kernel start by choosing the mode of replay that `xcnt` is for, and with a prefetch.
pub(super) fn start_kernel(function: &mut Function) {
    let (subtarget, origin) = (function.context.subtarget, Origin::NONE);
    let is_in_loop = function.blocks.values().any(|block| block.succs.contains(&Block(0)));
    let insts = &mut function.blocks[Block(0)].insts;
    let sets_replay_mode = |inst: &Inst| sets_mode(&inst.inst) && inst.inst.mods.imm == REPLAY_MODE;
    if !insts.first().is_some_and(sets_replay_mode) {
        let mut set = added(Op::S_SETREG_IMM32_B32, &[], &[Operand::Literal], origin);
        (set.inst.mods.imm, set.inst.literal) = (REPLAY_MODE, 1);
        insts.insert(0, set);
    }
    let has_prefetch = insts.iter().take(4).any(|inst| inst.inst.op == Op::GLOBAL_PREFETCH_B8);
    if subtarget.has(Features::REQUIRES_INITIAL_UNCLAUSE_VMEM) && !has_prefetch {
        // A prefetch cannot fault, so any address will do where no registers are sure to be free.
        let first = function
            .usage
            .sgprs
            .max(function.context.kernel_entry.initialized_sgprs)
            .next_multiple_of(2)
            .min(FIRST_FORWARDED_SGPR - 2);
        let base = Operand::Reg(Reg::sgpr(first), 2);
        let clear = (!is_in_loop || first >= function.usage.sgprs)
            .then(|| added(Op::S_MOV_B64, &[base], &[Operand::Inline(128)], origin));
        let mut prefetch =
            added(Op::GLOBAL_PREFETCH_B8, &[], &[Operand::Reg(Reg::vgpr(0), 1), Operand::None, base], origin);
        prefetch.inst.mods.cache = SCOPE_SE;
        insts.splice(1..1, clear.into_iter().chain([short(Op::V_NOP, &[], &[], origin), prefetch]));
        function.usage.sgprs = function.usage.sgprs.max(first + 2);
        function.usage.vgprs = function.usage.vgprs.max(1);
    }
}
