//! Lowers the pressure of the blocks that are short of registers, and so finds the best occupancy within reach.

use std::cmp::Reverse;

use wavelift_isa::Bank;

use super::lean::{Lean, Style};
use super::occupancy::{Occupancy, with_slack};
use super::pressure::Pressure;
use super::regions::{Region, Regions};
use super::rematerialize::Plan;
use crate::Block;
use crate::regalloc::frequency;
use crate::virt::Function;

/// Each style of lean order is tried unless the pressure is within so many VGPRs of that at the region's ends.
const LEAN_ENOUGH: [i32; Style::ALL.len()] = [1, 6, 12, 16];

/// The instructions that may be added, in a hundred, to make room for another wave.
const PRICE_OF_A_WAVE: u64 = 3;

pub(super) struct Crowding {
    pub occupancy: Occupancy,
    /// The highest pressure that no order avoids, if it is high enough to matter.
    pub need: Pressure,
    /// The same in vector registers, for each block that was looked at.
    peaks: Vec<(Block, i32)>,
}

impl Crowding {
    /// Reorders `blocks` and remakes values where that helps.
    pub fn relieve(function: &mut Function, regions: &mut Regions, blocks: &mut [Block]) -> Self {
        let crowding = Self::after_lean_orders(function, regions, blocks);
        let Some(plan) = crowding.plan_to_remake(function) else { return crowding };
        plan.apply(function);
        *regions = Regions::new(function);
        Self::after_lean_orders(function, regions, blocks)
    }

    fn after_lean_orders(function: &mut Function, regions: &mut Regions, blocks: &mut [Block]) -> Self {
        let mut crowding =
            Self { occupancy: Occupancy::highest(&function.context), need: Pressure::NONE, peaks: Vec::new() };
        // The fullest go first, as they may lower the occupancy so far that the others have room.
        blocks.sort_by_key(|&block| Reverse(regions.given_pressure(block).map(Pressure::vector)));
        let (mut lean, mut room) = (Lean::default(), Room::at(crowding.occupancy));
        for &block in &*blocks {
            if regions.given_pressure(block).is_some_and(|given| room.holds(given)) {
                continue;
            }
            let (mut insts, mut peak) = (std::mem::take(&mut function.blocks[block].insts), Pressure::NONE);
            regions.visit(function, block, &mut insts, |region| peak = peak.max(room.make(&mut lean, region)));
            function.blocks[block].insts = insts;
            let registers = crowding.occupancy.taken_by(peak);
            crowding.peaks.push((block, registers));
            crowding.need = crowding.need.max(peak);
            crowding.occupancy = crowding.occupancy.lowered_for(registers);
            room = Room::at(crowding.occupancy);
        }
        crowding.peaks.sort_unstable();
        crowding
    }

    /// What to remake in place of spilling it, or else to make room for one more wave at little cost.
    fn plan_to_remake(&self, function: &Function) -> Option<Plan> {
        let plan = |target: i32| {
            let excess = self.peaks.iter().map(|&(block, peak)| (block, peak - target));
            Plan::new(function, excess.filter(|&(_, excess)| excess > 0).collect())
        };
        // Each target leaves some registers to schedule in.
        let limit = with_slack(self.occupancy.registers());
        if self.occupancy.taken_by(self.need) > limit && self.occupancy.is_lowest() {
            return plan(limit - limit / 12);
        }
        let limit = with_slack(self.occupancy.higher()?.registers());
        let runs: u64 = function.blocks.values().map(|data| data.insts.len() as u64 * frequency(data.loop_depth)).sum();
        plan(limit - limit / 24).filter(|plan| plan.makes_room() && plan.cost <= (runs * PRICE_OF_A_WAVE / 100) as i64)
    }
}

/// The pressure below which a lean order gains nothing: it leaves room to schedule in, and is in no wave's way.
#[derive(Clone, Copy)]
struct Room {
    sgprs: i32,
    vgprs: i32,
    counts_agprs: bool,
}

impl Room {
    fn at(occupancy: Occupancy) -> Self {
        let above = occupancy.higher().map_or(i32::MAX, |higher| with_slack(higher.registers()));
        let counts_agprs = !occupancy.subtarget.has_separate_agprs();
        Self { sgprs: occupancy.sgprs(), vgprs: above.min(occupancy.vgprs() * 3 / 4), counts_agprs }
    }

    fn holds(self, pressure: Pressure) -> bool {
        self.excess(pressure) == 0
    }

    /// In quarters of a VGPR. An SGPR that does not fit takes only a lane, but an instruction each time it moves.
    fn excess(self, pressure: Pressure) -> i32 {
        let vgprs = if self.counts_agprs { pressure.vector() } else { pressure[Bank::Vector] };
        4 * (vgprs - self.vgprs).max(0) + (pressure[Bank::Scalar] - self.sgprs).max(0)
    }

    /// Gives a region the leanest order that is found, and returns its highest pressure.
    fn make(self, lean: &mut Lean, region: Region<'_>) -> Pressure {
        let (mut peak, mut best) = (region.graph.peak(region.at_start), Vec::new());
        let unavoidable = self.excess(region.at_start.max(region.at_end));
        for (style, tolerance) in Style::ALL.into_iter().zip(LEAN_ENOUGH) {
            if self.holds(peak) || unavoidable > 0 && self.excess(peak) <= unavoidable + 4 * tolerance {
                break;
            }
            let to_beat = self.excess(peak);
            if let Some(other) =
                lean.run(region.graph, region.at_end, self.sgprs, style, |it| self.excess(it) < to_beat)
            {
                peak = other;
                std::mem::swap(&mut best, &mut lean.order);
            }
        }
        region.reorder(&best);
        peak
    }
}
