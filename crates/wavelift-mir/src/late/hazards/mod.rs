//! Separates the instructions that the hardware does not keep apart itself. `docs/hazards.md` lists the rules.
//!
//! Needs the final order of instructions, waits included, since each counts toward a distance. Afterwards instructions
//! may be added that touch no register, but none removed. Linear, but for revisiting loops.

pub(super) mod branch_offsets;
mod coexecution;
mod late_reads;
mod matrix;
mod matrix_file;
mod mode_changes;
pub(super) mod packed;
mod recent;
mod replay;
mod sgpr_reads;
pub(super) mod shifts;
mod spacing;
mod translations;
pub(super) mod traps;
mod vector_forwarding;
mod wait_states;

use wavelift_isa::{Depctr, Op};
use wavelift_target::Features;
use wavelift_target::architecture::{HazardModel, MatrixHazards};

pub(super) use self::late_reads::wait_for_sources;
use super::flow::Edits;
use super::operands::control;
use crate::phys::{Function, Inst};

pub(super) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    if subtarget.xnack.may_be_on() {
        replay::run(function);
    }
    match &subtarget.architecture().hazards {
        HazardModel::WaitStates(rules) => {
            if let MatrixHazards::OwnFile = rules.matrix {
                matrix_file::run(function);
            }
            wait_states::run(function, rules);
        }
        HazardModel::Interlocked => {}
    }
    if subtarget.has(Features::FP_ATOMIC_TO_DENORM_MODE_HAZARD) {
        mode_changes::run(function);
    }
    if subtarget.features.intersects(vector_forwarding::ERRATA) {
        vector_forwarding::run(function);
    }
    if subtarget.features.intersects(late_reads::ERRATA) {
        late_reads::run(function);
    }
    if subtarget.has(Features::VALU_READ_SGPR_HAZARD) {
        sgpr_reads::run(function);
    }
    if subtarget.has(Features::VALU_MASK_WRITE_HAZARD) && !subtarget.is_wave32() {
        sgpr_reads::fix_mask_writes(function);
    }
    if subtarget.features.intersects(spacing::ERRATA) {
        spacing::run(function);
    }
    if subtarget.features.intersects(Features::TRANS_COEXECUTION_HAZARD | Features::WMMA_COEXECUTION_HAZARDS) {
        coexecution::run(function);
    }
    if subtarget.has(Features::WAIT_XCNT) {
        if function.context.is_kernel {
            spacing::start_kernel(function);
        }
        translations::run(function);
    }
}

/// Whether `inst` waits until `counter` is zero.
fn drains(inst: &Inst, counter: Depctr) -> bool {
    inst.inst.op == Op::S_WAITCNT_DEPCTR && counter.get(inst.inst.mods.imm as u16) == 0
}

/// Inserts before `insts[at]` a wait until each of `counters` is zero.
fn insert_drain(insts: &[Inst], at: usize, counters: impl IntoIterator<Item = Depctr>, edits: &mut Edits) {
    let imm = counters.into_iter().fold(Depctr::NO_WAIT, |imm, counter| counter.set(imm, 0));
    edits.insert(at, control(Op::S_WAITCNT_DEPCTR, imm, insts[at.min(insts.len() - 1)].origin));
}
