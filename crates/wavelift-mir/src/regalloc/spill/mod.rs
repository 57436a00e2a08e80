//! Spilling, after Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009).
//!
//! Needs SSA form. Afterwards the [demand](super::rules::Rules::demand) of every instruction fits the function's
//! limits. A function that fits already costs one comparison a bank; otherwise each bank that does not fit takes a
//! pass over the code and a new liveness analysis. SGPRs go first, because they take VGPRs to spill into.
//!
//! It departs from the paper in three ways. It counts dwords, not values. Distances are measured along the layout and
//! not through the graph, as a wave runs both sides of a divergent branch. And SSA form is not rebuilt: a reload
//! defines the same dwords again, which is all that assignment needs.

mod edges;
mod next_use;
mod park;
mod places;
mod rename;
mod rewrite;
mod steps;
mod walk;

pub use park::park;
use wavelift_isa::{Bank, Op, Type};

use super::file::Content;
use super::limits::Limits;
use super::liveness::Liveness;
use super::ranges::Ranges;
use super::webs::Webs;
use crate::virt::{Function, Inst, Opcode, Operand};
use crate::{Error, Origin};

/// Spills until the function fits, and returns its liveness and limits as they then are.
pub(super) fn fit(function: &mut Function) -> Result<(Liveness, Limits), Error> {
    let (liveness, limits) = analyze(function);
    if crate::regset::BANKS.into_iter().all(|bank| limits.fits(bank)) {
        return Ok((liveness, limits));
    }
    make_fit(function, liveness, limits)
}

#[inline(never)]
fn make_fit(function: &mut Function, mut liveness: Liveness, mut limits: Limits) -> Result<(Liveness, Limits), Error> {
    let mut prepared = false;
    for bank in [Bank::Scalar, Bank::Accumulator, Bank::Vector] {
        if limits.fits(bank) {
            continue;
        }
        if super::verify::redefined(function)
            .iter()
            .zip(function.vregs.values())
            .any(|(&again, class)| again && class.bank == bank)
        {
            return Err(limits.overflow(bank));
        }
        if !std::mem::replace(&mut prepared, true) && prepare(function) {
            (liveness, limits) = analyze(function);
        }
        let Ranges { pieces, block_starts } = Ranges::new(function, &liveness);
        let webs = Webs::new(function, &liveness, pieces);
        let steps = walk::decide(function, &liveness, &limits, &webs, &block_starts, bank)?;
        let places = places::assign(function, &liveness, &limits, &webs, &steps, bank);
        rewrite::apply(function, &steps, &places, bank);
        (liveness, limits) = analyze(function);
    }
    if prepared {
        rename::rename_local_stays(function, &liveness);
        // The order within live sets guides assignment, and must not depend on whether this pass ran separately.
        liveness = Liveness::with_demand(function);
    }
    match crate::regset::BANKS.into_iter().find(|&bank| !limits.fits(bank)) {
        Some(bank) => Err(limits.overflow(bank)),
        None => Ok((liveness, limits)),
    }
}

fn analyze(function: &Function) -> (Liveness, Limits) {
    let liveness = Liveness::with_demand(function);
    let limits = Limits::new(function, &liveness);
    (liveness, limits)
}

/// Turns moves of constants into collects, which can be repeated dword by dword and cost nothing when dead, and
/// likewise the phis of blocks with one predecessor, which may have no place for an edge's code. Returns whether there
/// were any.
fn prepare(function: &mut Function) -> bool {
    let mut changed = false;
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut had_phi = false;
        for inst in &mut insts {
            let (Some(&result @ Operand::Virtual { dwords, .. }), &[source]) =
                (function.defs(inst).first(), function.uses(inst))
            else {
                continue;
            };
            let plain = inst.mods.are_default();
            let sources: Vec<Operand> = match (inst.opcode, source) {
                (Opcode::Phi, Operand::Literal(_) | Operand::Inline(_)) => {
                    (0..dwords.into()).map(|index| constant(Content::of(source, index))).collect()
                }
                (Opcode::Phi, _) => vec![source],
                (Opcode::Machine(Op::S_MOV_B32 | Op::V_MOV_B32), Operand::Literal(_) | Operand::Inline(_)) if plain => {
                    vec![source]
                }
                (Opcode::Machine(Op::S_MOV_B64 | Op::V_MOV_B64), Operand::Inline(code)) if plain => {
                    let Some(bits) = wavelift_isa::Operand::Inline(code).value(0, Type::B64) else { continue };
                    vec![Operand::Literal(bits as u32), Operand::Literal((bits >> 32) as u32)]
                }
                _ => continue,
            };
            had_phi |= inst.opcode == Opcode::Phi;
            changed = true;
            *inst = collect(function, result, &sources, inst.origin);
        }
        if had_phi {
            insts.sort_by_key(|inst| inst.opcode != Opcode::Phi);
        }
        function.blocks[block].insts = insts;
    }
    changed
}

fn constant(content: Content) -> Operand {
    if let Content::Constant(value) = content { Operand::Literal(value) } else { Operand::Undef(1) }
}

fn collect(function: &mut Function, result: Operand, sources: &[Operand], origin: Origin) -> Inst {
    Inst { origin, ..function.new_inst(Opcode::Collect, &[result], sources) }
}
