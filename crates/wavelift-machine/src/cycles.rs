//! The cycle model: how long a wave would take with a SIMD to itself. docs/cycle-model.md gives the figures' sources.

use wavelift_isa::{Cost, Op, Reg, Unit};

use crate::check::{Effect, Footprint};
use crate::machine::Machine;

const TAKEN_BRANCH: u64 = 32;

pub fn cost_of(machine: &Machine, footprint: &Footprint) -> Cost {
    let inst = &footprint.inst;
    let cost = machine.isa().cost(inst.op, inst.mods.control);
    if inst.op == Op::S_NOP { Cost { issue: cost.issue * (1 + (inst.mods.imm as u16 & 15)), ..cost } } else { cost }
}

/// One wave's progress in time.
pub struct Clock {
    pub now: u64,
    /// When each register's ALU result arrives. Waits cover the results of memory instructions.
    ready: [u64; Reg::COUNT],
    free: [u64; 8],
}

impl Default for Clock {
    fn default() -> Self {
        Self { now: 0, ready: [0; Reg::COUNT], free: [0; 8] }
    }
}

impl Clock {
    /// Accounts for an instruction, and returns when it completes.
    pub fn advance(&mut self, footprint: &Footprint, cost: &Cost, effect: Effect, has_jumped: bool) -> u64 {
        let mut start = footprint.reads.iter().fold(self.now, |start, reg| start.max(self.ready[usize::from(reg.0)]));
        let mut issued = start;
        let Cost { unit, busy, .. } = *cost;
        if unit != Unit::Control {
            start = start.max(self.free[unit as usize]);
            self.free[unit as usize] = start + u64::from(busy);
            // Memory instructions queue for their unit, but ALU ones hold up the wave.
            issued = if effect == Effect::None { start } else { issued };
        }
        self.now = issued + if has_jumped { TAKEN_BRANCH } else { cost.issue.into() };
        let done = start + u64::from(cost.latency);
        if effect == Effect::None {
            footprint.writes.iter().for_each(|reg| self.ready[usize::from(reg.0)] = done);
        }
        done
    }

    pub fn wait_until(&mut self, cycle: u64) {
        self.now = self.now.max(cycle);
    }
}
