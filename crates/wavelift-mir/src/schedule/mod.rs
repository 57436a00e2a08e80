//! Orders each block's instructions to hide latency within the registers of a chosen occupancy.
//!
//! 1. Blocks that need many registers are ordered for [the fewest](lean). That shows the best occupancy within reach.
//! 2. If that leaves more registers than instructions can name as VGPRs, [matrices move to AGPRs](regalloc::choose_banks).
//! 3. Each region is [ordered for time](list) within the registers of that occupancy.
//! 4. Where loads then waited for registers, step 3 is repeated with fewer waves, and the estimated throughput decides.
//!
//! Needs and guarantees: the invariants of [`crate::virt`]. Cost: O(n log n), for at most six attempts at a region.

mod graph;
mod hints;
mod lean;
mod list;
mod ordering;
mod pressure;
mod ready;
mod regions;
mod rematerialize;
mod timing;

use std::cmp::Reverse;

use wavelift_isa::Bank;

use self::lean::{Lean, Style};
use self::list::List;
use self::pressure::Pressure;
use self::regions::{MIN_REGION, Regions};
use self::rematerialize::Plan;
use self::timing::Estimate;
use crate::virt::{Function, Inst, Opcode};
use crate::{Block, regalloc};

/// The SGPRs left below the limit, for reserved ones and the gaps that aligned tuples leave.
const SCALAR_SLACK: i32 = 16;

/// How many lower occupancies are tried.
const MOST_TRIALS: usize = 2;

/// Schedules a function.
pub fn schedule(function: &mut Function) {
    let subtarget = function.context.subtarget;
    let mut blocks: Vec<Block> = function
        .blocks
        .iter()
        .filter(|(_, data)| data.lanes && data.insts.len() >= MIN_REGION)
        .map(|(block, _)| block)
        .collect();
    let mut scheduler =
        Scheduler { regions: Regions::new(function), list: List::default(), need: Pressure::NONE, peaks: Vec::new() };
    for &block in &blocks {
        if function.blocks[block].insts.iter().any(|inst| matches!(inst.opcode, Opcode::Hint(_))) {
            hints::follow(function, &mut scheduler.regions, block);
            scheduler.peaks.push((block, 0));
        }
    }
    if !scheduler.peaks.is_empty() {
        scheduler.regions = Regions::new(function);
    }
    let mut waves = scheduler.lower_pressure(function, &mut blocks);
    if let Some(plan) = scheduler.plan_to_remake(function, waves) {
        plan.apply(function);
        scheduler.regions = Regions::new(function);
        waves = scheduler.lower_pressure(function, &mut blocks);
    }
    if vgprs_with(function, waves) > subtarget.addressable_vgprs() as i32
        && scheduler.need.vector() > subtarget.addressable_vgprs() as i32 * 3 / 4
        && regalloc::choose_banks(function)
    {
        scheduler.regions = Regions::new(function);
        let [sgprs, vgprs, agprs] = regalloc::Liveness::new(function).max_pressure().map(|count| count as i32);
        scheduler.need = Pressure::new(sgprs, vgprs, agprs);
    }

    let mut parts: Vec<Part> = blocks.iter().map(|&block| scheduler.order_in_place(function, block, waves)).collect();
    let (mut tried, mut cost) = (waves, total(function, &parts).per_wave(waves));
    for _ in 0..MOST_TRIALS {
        let Some(fewer) = fewer_waves(function, tried) else { break };
        tried = fewer;
        let to_beat = cost * (f64::from(fewer) / f64::from(waves)).powf(0.35);
        if least_cost(function, &parts, fewer) >= to_beat {
            continue;
        }
        let (mut trial, mut orders) = (parts.clone(), Vec::new());
        for part in trial.iter_mut().filter(|part| part.starved > 0) {
            let mut insts = function.blocks[part.block].insts.clone();
            *part = scheduler.order(function, part.block, &mut insts, fewer);
            orders.push((part.block, insts));
        }
        let trial_cost = total(function, &trial).per_wave(fewer);
        if trial_cost < to_beat {
            orders.into_iter().for_each(|(block, insts)| function.blocks[block].insts = insts);
            (parts, waves, cost) = (trial, fewer, trial_cost);
        }
    }
}

/// How a block turned out.
#[derive(Clone, Copy)]
struct Part {
    block: Block,
    time: Estimate,
    /// The cycles in which its loads waited for registers.
    starved: u32,
}

struct Scheduler {
    regions: Regions,
    list: List,
    /// The highest pressure that no order avoids, if it is high enough to matter.
    need: Pressure,
    /// The same in vector registers, for each block that got a lean order.
    peaks: Vec<(Block, i32)>,
}

impl Scheduler {
    /// Gives lean orders to the blocks that are short of registers, and returns the waves that then fit.
    fn lower_pressure(&mut self, function: &mut Function, blocks: &mut [Block]) -> u32 {
        let subtarget = function.context.subtarget;
        let mut waves = u32::from(function.context.budget.max_waves);
        let given = |regions: &Regions, block| {
            let [sgprs, vgprs, agprs] = regions.liveness.as_ref()?.pressure(block).map(|count| count as i32);
            Some(Pressure::new(sgprs, vgprs, agprs))
        };
        // The fullest go first, as they may lower the occupancy so far that the others have room.
        blocks.sort_by_key(|&block| Reverse(given(&self.regions, block).map(Pressure::vector)));
        self.need = Pressure::NONE;
        self.peaks.clear();
        let (mut lean, mut best) = (Lean::default(), Vec::new());
        let scalar_limit = scalar_limit(function);
        for &block in &*blocks {
            let roomy = vgprs_with(function, waves).min(subtarget.addressable_vgprs() as i32) * 3 / 4;
            let roomy =
                more_waves(function, waves).map_or(roomy, |more| roomy.min(with_slack(vgprs_with(function, more))));
            let mut block_peak = Pressure::NONE;
            let has_room = |peak: Pressure| peak.vector() <= roomy && peak[Bank::Scalar] <= scalar_limit;
            // An SGPR that does not fit takes a lane of a VGPR, and an instruction each time it moves.
            let badness = |peak: Pressure| 4 * peak.vector().max(roomy) + (peak[Bank::Scalar] - scalar_limit).max(0);
            if given(&self.regions, block).is_some_and(has_room) {
                continue;
            }
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            self.regions.visit(function, block, &mut insts, |region| {
                let mut peak = region.graph.peak(region.at_start);
                best.clear();
                for style in [Style::Cheapest, Style::DepthFirst] {
                    if has_room(peak) {
                        break;
                    }
                    let other = lean.run(region.graph, region.at_end, scalar_limit, style);
                    if badness(other) < badness(peak) {
                        peak = other;
                        std::mem::swap(&mut best, &mut lean.order);
                    }
                }
                block_peak = block_peak.max(peak);
                region.reorder(&best);
            });
            function.blocks[block].insts = insts;
            self.need = self.need.max(block_peak);
            self.peaks.push((block, block_peak.vector()));
            waves = waves.min(subtarget.waves_with_vgprs(self.need.vector() as u32));
        }
        waves
    }

    /// What to remake in place of spilling it, or else to make room for one more wave at little cost.
    fn plan_to_remake(&mut self, function: &Function, waves: u32) -> Option<Plan> {
        self.regions.liveness.as_ref()?;
        self.peaks.sort_unstable();
        let plan = |target: i32| {
            let excess = self.peaks.iter().map(|&(block, peak)| (block, peak - target));
            let plan = Plan::new(function, excess.filter(|&(_, excess)| excess > 0).collect());
            plan
        };
        let limit = with_slack(vgprs_with(function, waves));
        if self.need.vector() > limit && vgprs_with(function, waves) == vgprs_with(function, 1) {
            return plan(limit - limit / 12);
        }
        let limit = with_slack(vgprs_with(function, more_waves(function, waves)?));
        let runs =
            |(block, data): (Block, &crate::virt::BlockData)| data.insts.len() as f64 * frequency(function, block);
        let allowance = function.blocks.iter().map(runs).sum::<f64>() * 0.03;
        plan(limit - limit / 24).filter(|plan| plan.makes_room() && plan.cost as f64 <= allowance)
    }

    fn order_in_place(&mut self, function: &mut Function, block: Block, waves: u32) -> Part {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let part = self.order(function, block, &mut insts, waves);
        function.blocks[block].insts = insts;
        part
    }

    /// Orders the instructions of a block for time, with so many waves on a SIMD.
    fn order(&mut self, function: &Function, block: Block, insts: &mut [Inst], waves: u32) -> Part {
        let limit = self.limit(function, waves);
        let mut part = Part { block, time: Estimate::default(), starved: 0 };
        self.regions.visit(function, block, insts, |region| {
            let outcome = self.list.run(region.graph, region.at_start, limit);
            part.time.add(&outcome.clock, 1.0);
            part.starved += outcome.starved;
            region.reorder(&self.list.order);
        });
        part
    }

    fn limit(&self, function: &Function, waves: u32) -> Pressure {
        let (all, most) = (vgprs_with(function, waves), function.context.subtarget.addressable_vgprs() as i32);
        let vgprs = (all - self.need[Bank::Accumulator]).min(most);
        // VGPRs that do not fit are spilled to the AGPRs that are left.
        let agprs = all - vgprs.max(self.need[Bank::Vector]);
        Pressure::new(scalar_limit(function), with_slack(vgprs), with_slack(agprs))
    }
}

/// The registers to fill at most of `limit`. Kernels that need many have wide tuples, which leave wider gaps.
fn with_slack(limit: i32) -> i32 {
    limit - (limit / 16).clamp(4, 8)
}

fn scalar_limit(function: &Function) -> i32 {
    i32::from(function.context.budget.sgprs) - SCALAR_SLACK
}

/// The VGPRs and AGPRs that each of so many waves may have.
fn vgprs_with(function: &Function, waves: u32) -> i32 {
    function.context.subtarget.vgpr_budget(waves).min(function.context.budget.vgprs.into()) as i32
}

/// The next higher occupancy, if it is of use.
fn more_waves(function: &Function, waves: u32) -> Option<u32> {
    (waves + 1..=function.context.budget.max_waves.into())
        .find(|&more| vgprs_with(function, more) < vgprs_with(function, waves))
}

/// The next occupancy to try: about a quarter less, with more VGPRs.
fn fewer_waves(function: &Function, waves: u32) -> Option<u32> {
    let subtarget = function.context.subtarget;
    let vgprs = vgprs_with(function, waves * 3 / 4).min(subtarget.addressable_vgprs() as i32);
    (vgprs > vgprs_with(function, waves)).then(|| subtarget.waves_with_vgprs(vgprs as u32))
}

fn frequency(function: &Function, block: Block) -> f64 {
    regalloc::frequency(function.blocks[block].loop_depth) as f64
}

fn total(function: &Function, parts: &[Part]) -> Estimate {
    let mut total = Estimate::default();
    parts.iter().for_each(|part| total.add_all(&part.time, frequency(function, part.block)));
    total
}

/// The cost of each of so many waves if no load had to wait for registers.
fn least_cost(function: &Function, parts: &[Part], waves: u32) -> f64 {
    let starved = parts.iter().map(|part| f64::from(part.starved) * frequency(function, part.block)).sum();
    total(function, parts).without(starved).per_wave(waves)
}
