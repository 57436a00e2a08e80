//! Orders each block's instructions to hide latency within the registers of a chosen occupancy.
//!
//! 1. The author's [`hints`] become an order.
//! 2. [Crowded blocks](crowding) are ordered for the fewest registers. That shows the best occupancy within reach.
//! 3. If a wave then has more registers than it can name as VGPRs, [matrices move to AGPRs](regalloc::choose_banks).
//! 4. Each region is [ordered for time](list) within the registers of that occupancy.
//! 5. Where loads waited for registers, step 4 is repeated with more, and the estimated throughput decides.
//!
//! Needs and guarantees: the invariants of [`crate::virt`]. Cost: O(n log n), for at most eleven attempts at a region.

mod crowding;
mod graph;
mod hints;
mod lean;
mod list;
mod occupancy;
mod ordering;
mod pressure;
mod ready;
mod regions;
mod rematerialize;
mod timing;

use wavelift_isa::Bank;

use self::crowding::Crowding;
use self::list::List;
use self::occupancy::Occupancy;
use self::pressure::Pressure;
use self::regions::{MIN_REGION, Regions};
use self::timing::Estimate;
use crate::virt::{Function, Inst, Opcode};
use crate::{Block, regalloc};

/// More spills have to bring the estimated time down to this share.
const WORTH_SPILLING: f64 = 0.8;

/// Schedules a function.
pub fn schedule(function: &mut Function) {
    let worth_it = function.blocks.iter().filter(|(_, data)| data.lanes && data.insts.len() >= MIN_REGION);
    let mut blocks: Vec<Block> = worth_it.map(|(block, _)| block).collect();
    let mut regions = Regions::new(function);
    let has_hints = |block: &Block| function.blocks[*block].insts.iter().any(|it| matches!(it.opcode, Opcode::Hint(_)));
    let hinted: Vec<Block> = blocks.iter().copied().filter(has_hints).collect();
    if !hinted.is_empty() {
        hinted.into_iter().for_each(|block| hints::follow(function, &mut regions, block));
        regions = Regions::new(function);
    }

    let Crowding { occupancy, mut need, .. } = Crowding::relieve(function, &mut regions, &mut blocks);
    let has_agprs = occupancy.registers() > occupancy.vgprs();
    if has_agprs && need.vector() > occupancy.vgprs() * 3 / 4 && regalloc::choose_banks(function) {
        regions = Regions::with_liveness(function);
        need = blocks.iter().filter_map(|&block| regions.given_pressure(block)).fold(Pressure::NONE, Pressure::max);
    }

    let mut scheduler = Scheduler { regions, list: List::default(), parts: Vec::with_capacity(blocks.len()) };
    let limit = occupancy.limit(need);
    // What is live after one block is then mostly what was live before the last.
    blocks.sort_unstable();
    for &block in blocks.iter().rev() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let part = scheduler.order(function, block, &mut insts, limit);
        scheduler.parts.push(part);
        function.blocks[block].insts = insts;
    }
    if scheduler.parts.iter().any(|part| part.starved > 0.0) {
        scheduler.try_more_registers(function, occupancy, need);
    }
}

/// How a block turned out, with its times multiplied by how often it is likely to run.
#[derive(Clone, Copy)]
struct Part {
    block: Block,
    time: Estimate,
    /// The cycles in which its loads waited for registers.
    starved: f64,
}

struct Scheduler {
    regions: Regions,
    list: List,
    parts: Vec<Part>,
}

impl Scheduler {
    /// Orders the instructions of a block for time.
    fn order(&mut self, function: &Function, block: Block, insts: &mut [Inst], limit: Pressure) -> Part {
        let times = regalloc::frequency(function.blocks[block].loop_depth) as f64;
        let mut part = Part { block, time: Estimate::default(), starved: 0.0 };
        self.regions.visit(function, block, insts, |region| {
            let outcome = self.list.run(region.graph, region.at_start, limit);
            part.time += Estimate::of(&outcome.clock, times);
            part.starved += f64::from(outcome.starved) * times;
            region.reorder(&self.list.order);
        });
        part
    }

    /// Gives up waves for registers, or spills more, if that pays.
    fn try_more_registers(&mut self, function: &mut Function, mut chosen: Occupancy, need: Pressure) {
        let mut limit = chosen.limit(need);
        if chosen.is_lowest() && need[Bank::Vector] > limit[Bank::Vector] {
            // The stack has to hold the peak anyway.
            limit[Bank::Vector] = need[Bank::Vector];
            let to_beat = total(&self.parts).per_wave(chosen.resident()) * WORTH_SPILLING;
            self.try_limit(function, limit, chosen.resident(), to_beat);
        }
        for lower in chosen.lower() {
            // Waves also hide the misses and conflicts that the estimate knows nothing of.
            let margin = (f64::from(lower.waves) / f64::from(chosen.waves)).sqrt().sqrt();
            let to_beat = total(&self.parts).per_wave(chosen.resident()) * margin;
            if self.try_limit(function, lower.limit(need), lower.resident(), to_beat) {
                chosen = lower;
            }
        }
    }

    /// Orders the starved blocks again, and keeps the result if each of so many waves then costs less than `to_beat`.
    fn try_limit(&mut self, function: &mut Function, limit: Pressure, waves: u32, to_beat: f64) -> bool {
        let starved = self.parts.iter().map(|part| part.starved).sum();
        if total(&self.parts).without(starved).per_wave(waves) >= to_beat {
            return false;
        }
        let (mut parts, mut orders) = (self.parts.clone(), Vec::new());
        for part in parts.iter_mut().filter(|part| part.starved > 0.0) {
            let mut insts = function.blocks[part.block].insts.clone();
            *part = self.order(function, part.block, &mut insts, limit);
            orders.push((part.block, insts));
        }
        let is_better = total(&parts).per_wave(waves) < to_beat;
        if is_better {
            orders.into_iter().for_each(|(block, insts)| function.blocks[block].insts = insts);
            self.parts = parts;
        }
        is_better
    }
}

fn total(parts: &[Part]) -> Estimate {
    let mut total = Estimate::default();
    parts.iter().for_each(|part| total += part.time);
    total
}
