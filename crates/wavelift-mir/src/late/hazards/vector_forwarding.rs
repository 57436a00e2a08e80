//! Works around the cases in which a vector instruction can see the old value of a recent result.
//! Distances here count vector ALU instructions only, and a dual pair as one.

use wavelift_isa::{Class, Depctr, Isa, Op, Traits};
use wavelift_target::Features;

use super::recent::Recent;
use super::{drains, insert_drain};
use crate::late::flow::{self, Edits};
use crate::late::operands::{Span, is_vector_memory, issued, leaves_function, reads, short, spans, writes_exec};
use crate::phys::{Function, Inst, Note};

/// The errata that this pass works around.
pub(super) const ERRATA: Features = Features::VALU_TRANS_USE_HAZARD
    .union(Features::VALU_PARTIAL_FORWARDING_HAZARD)
    .union(Features::VCMPX_PERMLANE_HAZARD)
    .union(Features::WMMA_RESULT_HAZARD);

/// What a recent instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// A transcendental operation wrote VGPRs, and so many others have followed it.
    Transcendental { followers: u8 },
    /// In wave64, an operation wrote VGPRs, and the scalar ALU has since written EXEC or not.
    Result { exec_changed: bool },
    /// `v_cmpx` wrote EXEC.
    Cmpx,
    /// A matrix operation wrote VGPRs.
    Wmma,
}

/// A transcendental result is safe after this many vector instructions, or after two transcendental ones.
const TRANSCENDENTAL_REACH: u8 = 6;
/// A result from before a change of EXEC is safe after this many.
const RESULT_REACH: u8 = 8;
/// It is only unsafe together with another result that is less than this many old.
const SECOND_RESULT_REACH: u8 = 5;

pub(super) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    let isa = Isa::new(subtarget);
    let transcendental_use = subtarget.has(Features::VALU_TRANS_USE_HAZARD);
    let partial_forwarding = !subtarget.is_wave32() && subtarget.has(Features::VALU_PARTIAL_FORWARDING_HAZARD);
    let mut entry = Recent::default();
    if !function.context.is_kernel {
        inherit(&mut entry);
    }
    flow::rewrite(function, entry, |function, block, recent, edits| {
        let insts = &function.blocks[block].insts;
        for (at, group) in issued(insts) {
            let (first, info) = (&group[0], isa.info(group[0].inst.op));
            if info.class != Class::Valu {
                if !recent.0.is_empty() {
                    pass_other(isa, insts, at, recent, edits);
                }
                if first.inst.op == Op::S_SWAPPC_B64 {
                    inherit(recent);
                }
                continue;
            }
            if !recent.0.is_empty() {
                separate(isa, group, at, recent, edits);
                // What an indexed move reads is not known.
                if reads_stale_result(group, recent) || matches!(first.note, Note::Indexed(..)) && has_results(recent) {
                    insert_drain(insts, at, [Depctr::VaVdst], edits);
                    forget_results(recent);
                }
                pass_vector(first.inst.op, info.is(Traits::TRANSCENDENTAL), recent);
            }
            let result = Span::of(first.inst.dst[0]);
            if transcendental_use && info.is(Traits::TRANSCENDENTAL) {
                recent.add(Cause::Transcendental { followers: 0 }, result, TRANSCENDENTAL_REACH);
            }
            if partial_forwarding {
                for span in spans(&first.inst.dst).filter(|span| span.is_vector()) {
                    recent.add(Cause::Result { exec_changed: false }, span, RESULT_REACH);
                }
                if let Note::Indexed(tuple, count) = first.note {
                    recent.add(Cause::Result { exec_changed: false }, Span::new(tuple, count), RESULT_REACH);
                }
            }
            if info.is(Traits::WMMA) {
                recent.add(Cause::Wmma, result, 1);
            }
            if info.is(Traits::COMPARE) && writes_exec(&first.inst, info) {
                recent.add(Cause::Cmpx, Span::EXEC, 1);
            }
        }
    });
}

/// Assumes the worst of another function's last vector instruction. That costs nothing unless the first one here is of
/// the rare kind that minds.
fn inherit(recent: &mut Recent<Cause>) {
    recent.0.clear();
    recent.add(Cause::Cmpx, Span::EXEC, 1);
    recent.add(Cause::Wmma, Span::VGPRS, 1);
}

/// Steps over an instruction that is not the vector ALU's.
fn pass_other(isa: Isa, insts: &[Inst], at: usize, recent: &mut Recent<Cause>, edits: &mut Edits) {
    let (inst, info) = (&insts[at], isa.info(insts[at].inst.op));
    // Vector memory and LDS instructions wait for all earlier results themselves.
    if info.class == Class::Ds || is_vector_memory(info) || drains(inst, Depctr::VaVdst) {
        forget_results(recent);
    } else if leaves_function(&inst.inst) {
        // The other function does not know.
        if has_results(recent) {
            insert_drain(insts, at, [Depctr::VaVdst], edits);
            forget_results(recent);
        }
    } else if writes_exec(&inst.inst, info) {
        for entry in &mut recent.0 {
            // At most two vector instructions lie between the two results, so no more before this.
            if entry.kind == (Cause::Result { exec_changed: false }) && RESULT_REACH - entry.left <= 2 {
                entry.kind = Cause::Result { exec_changed: true };
            }
        }
    }
}

fn has_results(recent: &Recent<Cause>) -> bool {
    recent.0.iter().any(|entry| matches!(entry.kind, Cause::Transcendental { .. } | Cause::Result { .. }))
}

fn forget_results(recent: &mut Recent<Cause>) {
    recent.0.retain(|entry| matches!(entry.kind, Cause::Cmpx | Cause::Wmma));
}

/// Steps over a vector instruction.
fn pass_vector(op: Op, is_transcendental: bool, recent: &mut Recent<Cause>) {
    for entry in &mut recent.0 {
        match &mut entry.kind {
            Cause::Transcendental { followers: 1.. } if is_transcendental => entry.left = 0,
            Cause::Transcendental { followers } => *followers += u8::from(is_transcendental),
            // The sequencer discards `v_nop` before it would count here.
            Cause::Cmpx if op == Op::V_NOP => entry.left += 1,
            _ => {}
        }
    }
    recent.advance(1);
}

/// Inserts a vector instruction where `group` may not directly follow the last one.
fn separate(isa: Isa, group: &[Inst], at: usize, recent: &mut Recent<Cause>, edits: &mut Edits) {
    use Op::*;
    let (inst, origin) = (&group[0].inst, group[0].origin);
    let info = isa.info(inst.op);
    let is_permlane = info.is(Traits::PERMLANE);
    let minds_cmpx = is_permlane && isa.subtarget().has(Features::VCMPX_PERMLANE_HAZARD);
    let minds_wmma = info.is(Traits::WMMA) && isa.subtarget().has(Features::WMMA_RESULT_HAZARD);
    // The factors and a sparse product's index are read too early. The addend is interlocked.
    let early_sources = &inst.src[..if info.is(Traits::SPARSE) { 3 } else { 2 }];
    let filler = recent.0.iter().find_map(|entry| match entry.kind {
        Cause::Cmpx if minds_cmpx => Some(short(V_MOV_B32, &inst.src[..1], &inst.src[..1], origin)),
        Cause::Wmma if minds_wmma && entry.regs.is_in(early_sources) => Some(short(V_NOP, &[], &[], origin)),
        _ => None,
    });
    if let Some(filler) = filler {
        if reads_stale_result(&[filler], recent) {
            insert_drain(&[filler], at, [Depctr::VaVdst], edits);
            forget_results(recent);
        }
        edits.insert(at, filler);
        pass_vector(filler.inst.op, false, recent);
    }
}

/// Whether `group` must wait for earlier vector results to be written.
fn reads_stale_result(group: &[Inst], recent: &Recent<Cause>) -> bool {
    let read = recent.0.iter().filter(|entry| group.iter().any(|inst| reads(&inst.inst, entry.regs)));
    read.clone().any(|entry| match entry.kind {
        Cause::Transcendental { .. } => true,
        Cause::Result { exec_changed: true } => read.clone().any(|second| {
            matches!(second.kind, Cause::Result { .. })
                && second.left > entry.left
                && RESULT_REACH - second.left < SECOND_RESULT_REACH
        }),
        _ => false,
    })
}
