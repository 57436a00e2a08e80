//! Inserts `s_set_vgpr_msb` where instructions name VGPRs beyond v255.
//!
//! Needs the final order of instructions. Afterwards the high bits in MODE are those of each instruction's registers.
//! They are zero between blocks and functions, and when MODE is read or written. One setting serves the longest run of
//! instructions that agree. Linear.

use wavelift_isa::{Isa, Op, Traits, VgprMsbs};

use super::flow::Edits;
use super::operands::{control, issued, sets_mode};
use crate::Origin;
use crate::phys::{Function, Inst, Note};

const ZERO: VgprMsbs = VgprMsbs { bits: 0, mask: u8::MAX };
/// Where MODE has the high bits.
const FIELD: u32 = 0xff << 12;

/// The high bits that `group` needs, unless no setting would do.
pub(super) fn needed_by(isa: Isa, group: &[Inst]) -> Option<VgprMsbs> {
    let first = &group[0].inst;
    if isa.info(first.op).is(Traits::BRANCH | Traits::SETS_HWREG) || first.op == Op::S_GETREG_B32 {
        return Some(ZERO);
    }
    group.iter().try_fold(VgprMsbs::default(), |all, inst| all.join(isa.vgpr_msbs(&[inst.inst])?))
}

/// Whether the high bits are unknown after `inst`. A write of any part of MODE may take them from its value.
fn scrambles(inst: &wavelift_isa::Inst) -> bool {
    sets_mode(inst) && (inst.op != Op::S_SETREG_IMM32_B32 || inst.literal & FIELD != 0)
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    if !isa.has_vgpr_msbs() {
        return;
    }
    let mut edits = Edits::default();
    let mut follows_setreg = false;
    for block in function.blocks.values_mut() {
        let insts = &mut block.insts;
        insts.retain(|inst| inst.inst.op != Op::S_SET_VGPR_MSB || inst.note != Note::None);
        // Where each run starts, and what its instructions need.
        let mut runs = vec![(0, ZERO)];
        for (at, group) in issued(insts) {
            // The encoder refuses what has no setting.
            let (needed, last) = (needed_by(isa, group).unwrap_or_default(), runs.len() - 1);
            match runs[last].1.join(needed) {
                Some(joined) => runs[last].1 = joined,
                // A wait that must be directly before its instruction stays there.
                None => runs.push((at - usize::from(at > 0 && insts[at - 1].inst.op == Op::S_WAITCNT_DEPCTR), needed)),
            }
            if scrambles(&group[0].inst) {
                runs.push((at + 1, VgprMsbs::default()));
            }
        }
        if runs.last().is_some_and(|run| run.1.bits != 0) {
            runs.push((insts.len(), ZERO));
        }
        for pair in runs.windows(2) {
            let [(_, old), (at, new)] = [pair[0], pair[1]];
            let origin = insts.get(at).or(insts.last()).map_or(Origin::NONE, |inst| inst.origin);
            if at.checked_sub(1).map_or(follows_setreg, |before| sets_mode(&insts[before].inst)) {
                edits.insert(at, control(Op::S_NOP, 0, origin));
            }
            // The high byte is for a trap handler, and tells the setting before.
            edits.insert(at, control(Op::S_SET_VGPR_MSB, u16::from_be_bytes([old.bits, new.bits]), origin));
        }
        edits.apply(insts);
        follows_setreg = insts.last().map_or(follows_setreg, |last| sets_mode(&last.inst));
    }
}
