//! The wait states around AGPRs in a file of their own, which only MFMA, `v_accvgpr_read` and `v_accvgpr_write` reach
//! (CDNA 1 ISA, 7.2). Those before memory instructions are LLVM's.
//!
//! LLVM takes the passes of the longest product nearby for those of each. Here it is the longest in the function, which
//! seldom has two kinds.

use wavelift_isa::{Bank, Class, Inst, Isa, Op, Operand, Traits};

use super::recent::{Entry, Recent};
use super::wait_states::{pad, wait_states_of};
use crate::late::flow;
use crate::late::operands::{Span, is_vector_memory, leaves_function, spans, writes_exec};
use crate::phys::Function;

/// What a recent instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// The vector ALU wrote VGPRs.
    VectorResult,
    /// `v_accvgpr_read` did.
    MovedOut,
    /// A move of an AGPR came just after the vector ALU wrote these VGPRs.
    MovedPast,
    /// `v_accvgpr_write` wrote an AGPR.
    MovedIn,
    /// The vector ALU wrote EXEC.
    Exec,
    /// A product of so many passes wrote AGPRs.
    Product(u8),
    /// A product reads AGPRs as its addend.
    Addend,
}

impl Cause {
    /// The most wait states that anything needs after it.
    fn reach(self, passes: u8) -> u8 {
        match self {
            Self::MovedPast => 1,
            Self::VectorResult | Self::MovedOut => 2,
            Self::MovedIn => 3,
            Self::Exec => 4,
            Self::Product(_) => passes + 2,
            Self::Addend => passes.saturating_sub(3),
        }
    }
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    let insts = || function.blocks.values().flat_map(|block| &block.insts).map(|inst| &inst.inst);
    let is_agpr = |operand: &Operand| matches!(operand, Operand::Reg(reg, _) if reg.bank() == Bank::Accumulator);
    if !insts().any(|inst| is_agpr(&inst.dst[0]) || is_agpr(&inst.src[0])) {
        return;
    }
    let passes = insts().filter_map(|inst| passes_of(isa, inst)).max().unwrap_or(0);
    flow::rewrite(function, Recent::<Cause>::default(), |function, block, recent, edits| {
        for (at, inst) in function.blocks[block].insts.iter().enumerate() {
            let missing_after = |entry: &Entry<Cause>| {
                needed(isa, entry, &inst.inst, passes).saturating_sub(entry.kind.reach(passes) - entry.left)
            };
            let missing = recent.0.iter().map(missing_after).max().unwrap_or(0);
            pad(edits, at, missing, inst.origin);
            recent.advance(missing + wait_states_of(&inst.inst));
            record(isa, &inst.inst, passes, recent);
        }
    });
}

fn passes_of(isa: Isa, inst: &Inst) -> Option<u8> {
    isa.mfma_timing(inst).map(|timing| timing.passes)
}

/// How many wait states must lie between the instruction of `entry` and `inst`.
fn needed(isa: Isa, entry: &Entry<Cause>, inst: &Inst, passes: u8) -> u8 {
    let info = isa.info(inst.op);
    let (regs, is_product) = (entry.regs, info.is(Traits::MFMA));
    let (moves_in, moves_out) = (inst.op == Op::V_ACCVGPR_WRITE_B32, inst.op == Op::V_ACCVGPR_READ_B32);
    let is_memory = info.class == Class::Ds || is_vector_memory(info);
    let (is_read, is_written) = (regs.is_in(&inst.src), regs.is_in(&inst.dst));
    let is_factor = is_product && regs.is_in(&inst.src[..2]);
    match entry.kind {
        // The jump is one wait state.
        cause if leaves_function(inst) => cause.reach(passes).saturating_sub(1),
        Cause::VectorResult if (is_product || moves_in) && is_read => 2,
        Cause::MovedOut if is_memory && is_read => 2,
        Cause::MovedPast if is_memory && is_read => 1,
        Cause::Exec if is_product || moves_in => 4,
        Cause::MovedIn if is_factor || moves_out && is_read || moves_in && is_written => 3,
        Cause::MovedIn if is_read => 1,
        Cause::Product(_) if is_factor => 4,
        // An addend that is exactly the last result is forwarded, between products of equally many passes.
        Cause::Product(own) if is_product && is_read => {
            2 * u8::from(Span::of(inst.src[2]) != regs || passes_of(isa, inst) != Some(own))
        }
        Cause::Product(_) if moves_out && is_read => passes + 2,
        Cause::Product(_) if moves_in && is_written => passes - 1,
        Cause::Addend if moves_in && is_written => Cause::Addend.reach(passes),
        _ => 0,
    }
}

/// Adds what later instructions must keep their distance from.
fn record(isa: Isa, inst: &Inst, passes: u8, recent: &mut Recent<Cause>) {
    let info = isa.info(inst.op);
    if matches!(inst.op, Op::V_ACCVGPR_READ_B32 | Op::V_ACCVGPR_WRITE_B32) {
        for index in 0..recent.0.len() {
            let Entry { kind, regs, .. } = recent.0[index];
            if kind == Cause::VectorResult {
                recent.add(Cause::MovedPast, regs, Cause::MovedPast.reach(passes));
            }
        }
    }
    let mut add = |cause: Cause, regs| recent.add(cause, regs, cause.reach(passes));
    let result = Span::of(inst.dst[0]);
    match inst.op {
        Op::V_ACCVGPR_WRITE_B32 => add(Cause::MovedIn, result),
        // Any VGPR may have been written just before.
        Op::S_SWAPPC_B64 | Op::S_SET_GPR_IDX_OFF => add(Cause::VectorResult, Span::VGPRS),
        _ if info.is(Traits::MFMA) => {
            add(Cause::Product(passes_of(isa, inst).unwrap_or(passes)), result);
            add(Cause::Addend, Span::of(inst.src[2]));
        }
        _ if info.class == Class::Valu => {
            spans(&inst.dst).filter(|span| span.is_vector()).for_each(|span| add(Cause::VectorResult, span));
            if inst.op == Op::V_ACCVGPR_READ_B32 {
                add(Cause::MovedOut, result);
            }
            if writes_exec(inst, info) {
                add(Cause::Exec, Span::EXEC);
            }
        }
        _ => {}
    }
}
