//! How far off a dword's next use is.
//!
//! The paper finds distances by data flow over the graph. Here they come from a sorted list of each dword's uses, which
//! works because loops are contiguous. Seen from point 16, in a loop that holds the points from 10 up to 20:
//!
//! | read at | next use | why |
//! | --- | --- | --- |
//! | 18 | 18 | |
//! | 12, and defined before the loop | 22 | That is where 12 comes in the next round. |
//! | 30 | 30 + [`LOOP_EXIT`] | The loop may run for long, so whatever it reads comes first. |

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::Bank;

use crate::Block;
use crate::regalloc::file::{Dword, DwordMap};
use crate::regalloc::graph::{Graph, loop_end};
use crate::regalloc::liveness::Liveness;
use crate::regalloc::rules::part;
use crate::virt::{Function, Opcode, Operand};

/// A use beyond the end of a loop is this much further off for each loop that it leaves.
pub(super) const LOOP_EXIT: u64 = 1 << 36;
/// Uses beyond so many loops are all alike.
const MOST_LOOPS: usize = 4;

pub(super) struct NextUse {
    /// The points at which each dword is read, in order.
    uses: DwordMap<SmallVec<[u32; 4]>>,
    /// The point at which each register is defined.
    defined: Vec<u32>,
    /// The loops around the current block, outermost first: their last blocks and their points.
    loops: Vec<(Block, std::ops::Range<u32>)>,
}

impl NextUse {
    pub(super) fn new(function: &Function, liveness: &Liveness, block_starts: &[u32], bank: Bank) -> Self {
        let graph = Graph::of(bank);
        let mut uses = DwordMap::new(function, SmallVec::new());
        let mut defined = vec![0; function.vregs.len()];
        let mut read = |source: Operand, point: u32| {
            if let Some((reg, mask)) = part(source).filter(|&(reg, _)| function.vregs[reg].bank == bank) {
                Dword::all(reg, mask).for_each(|dword| uses[dword].push(point));
            }
        };
        for (block, data) in function.blocks.iter() {
            for (inst, point) in data.insts.iter().zip((block_starts[block.index()]..).step_by(2)) {
                function.defs(inst).iter().filter_map(|def| def.vreg()).for_each(|reg| defined[reg.index()] = point);
                if inst.opcode != Opcode::Phi {
                    function.uses(inst).iter().for_each(|&source| read(source, point));
                }
            }
            // A phi reads its source at the end of the predecessor.
            let index = liveness.pred_indices[block.index()][graph as usize] as usize;
            for (phi, _) in graph.succs(data).into_iter().flat_map(|succ| graph.phis(function, succ)) {
                read(function.uses(phi)[index], block_starts[block.index() + 1].saturating_sub(1));
            }
        }
        Self { uses, defined, loops: Vec::new() }
    }

    /// Moves on to a later block.
    pub(super) fn enter(&mut self, function: &Function, block_starts: &[u32], block: Block) {
        while self.loops.pop_if(|(last, _)| *last < block).is_some() {}
        if let Some(last) = loop_end(function, block) {
            self.loops.push((last, block_starts[block.index()]..block_starts[last.index() + 1]));
        }
    }

    /// The first point from `point` on at which a dword is read, as if each loop around it were written out twice.
    pub(super) fn after(&self, dword: Dword, point: u32) -> u64 {
        let uses = &self.uses[dword];
        let first_from = |point: u32| uses.get(uses.partition_point(|&it| it < point)).copied().unwrap_or(u32::MAX);
        let next = first_from(point);
        let mut exits = 0;
        for (_, points) in self.loops.iter().rev().take(MOST_LOOPS) {
            if next < points.end {
                break;
            }
            let again = first_from(points.start);
            // If the loop defines the dword, the next round reads a new one.
            let is_invariant = || self.defined[dword.reg().index()] < points.start;
            if again < points.end && is_invariant() {
                return exits + u64::from(points.end) + u64::from(again - points.start);
            }
            exits += LOOP_EXIT;
        }
        exits + u64::from(next)
    }
}
