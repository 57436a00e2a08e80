//! Gives each stay of a spilled value in registers a name of its own if it starts and ends in one block, so that the
//! plan need not find one home for all of them.
//!
//! ```text
//! %1 = reload            %8 = reload
//! ... = %1               ... = %8
//! %1 = reload     ->     %1 = reload      this stay goes on in the next block, and keeps its name
//! ```

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::regalloc::graph::Graph;
use crate::regalloc::liveness::Liveness;
use crate::regalloc::rules::part;
use crate::virt::{Class, Function, Opcode, Operand, VReg};

/// A stretch of code through which some dword of a register is live.
#[derive(Clone, Default)]
struct Stay {
    live: u32,
    /// The positions of its operands so far, if it started in this block.
    positions: Option<Vec<usize>>,
}

struct Renamer<'a> {
    operands: &'a mut [Operand],
    vregs: &'a mut PrimaryMap<VReg, Class>,
    dead: &'a [u32],
    /// Only a register with several definitions has several stays.
    redefined: Vec<bool>,
    stays: Vec<Stay>,
}

pub(super) fn rename_local_stays(function: &mut Function, liveness: &Liveness) {
    let mut renamer = Renamer {
        redefined: crate::regalloc::liveness::redefined(function),
        stays: vec![Stay::default(); function.vregs.len()],
        operands: &mut function.operands,
        vregs: &mut function.vregs,
        dead: &liveness.dead,
    };
    for (block, data) in function.blocks.iter().filter(|(_, data)| !data.insts.is_empty()) {
        for live in Graph::BOTH.into_iter().flat_map(|graph| liveness.live_in(block, graph)) {
            renamer.stays[live.reg.index()].live = live.mask;
        }
        for inst in &data.insts {
            // A phi reads its sources in other blocks.
            if inst.opcode != Opcode::Phi {
                renamer.visit(inst.use_range(), false);
            }
            renamer.visit(inst.def_range(), true);
        }
        for live in Graph::BOTH.into_iter().flat_map(|graph| liveness.live_out(block, graph)) {
            renamer.stays[live.reg.index()] = Stay::default();
        }
    }
}

impl Renamer<'_> {
    /// Follows an instruction's sources or its results. A stay ends only after all of them, as several may name it.
    fn visit(&mut self, positions: std::ops::Range<usize>, are_results: bool) {
        let mut ended = Vec::new();
        for position in positions {
            let Some((reg, mask)) = part(self.operands[position]) else { continue };
            if !self.redefined[reg.index()] {
                continue;
            }
            let stay = &mut self.stays[reg.index()];
            if are_results {
                if stay.live == 0 {
                    stay.positions = Some(Vec::new());
                }
                stay.live |= mask;
            }
            if let Some(positions) = &mut stay.positions {
                positions.push(position);
            }
            stay.live &= !self.dead[position];
            if stay.live == 0 {
                ended.push(reg);
            }
        }
        ended.into_iter().for_each(|reg| self.rename_stay(reg));
    }

    fn rename_stay(&mut self, old: VReg) {
        let Some(positions) = self.stays[old.index()].positions.take() else { return };
        let new = self.vregs.push(self.vregs[old]);
        for position in positions {
            if let Operand::Virtual { reg, .. } = &mut self.operands[position] {
                *reg = new;
            }
        }
    }
}
