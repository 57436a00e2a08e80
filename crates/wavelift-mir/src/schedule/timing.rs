//! A wave's time as the scheduler reckons it, from the figures that the emulator's cycle model uses.

use std::ops::AddAssign;

use wavelift_isa::{Bank, Cost, Isa, Traits, Unit};

use crate::AccessFlags;
use crate::virt::{Function, Inst, Opcode, Operand};

const UNITS: usize = Unit::VectorMemory as usize + 1;

/// So many of a wave's accesses can wait for LDS or the vector cache without holding it up.
const BACKLOG: u32 = 4;

/// The cost of what may take no instruction at all.
pub(super) const FREE: Cost =
    Cost { unit: Unit::Control, issue: 0, vector_hold: 0, busy: 0, latency: 0, needs_idle_matrix: false };

/// What an instruction costs while the other SIMDs run the same code.
#[inline]
pub(super) fn cost(isa: Isa, function: &Function, inst: &Inst) -> Cost {
    let Opcode::Machine(op) = inst.opcode else { return pseudo_cost(isa, function, inst) };
    let (mut cost, timing) = (isa.cost(op, inst.mods.control), isa.timing());
    match cost.unit {
        Unit::Lds => {
            cost.busy *= timing.simds_per_cache;
            cost.latency += cost.latency / 2;
        }
        Unit::VectorMemory => cost.busy *= timing.simds_per_cache,
        // Other waves have brought a kernel's arguments into the cache.
        Unit::ScalarMemory if inst.access.flags.contains(AccessFlags::DEREFERENCEABLE) => {}
        Unit::ScalarMemory => cost.latency = timing.memory.scalar_latency,
        Unit::Vector if timing.vector.latency == timing.slot => {
            // Where the pipeline is hidden, the results that it cannot forward take wait states.
            let is_scalar = |def: &Operand| def.vreg().is_some_and(|reg| function.vregs[reg].bank == Bank::Scalar);
            if function.defs(inst).iter().any(is_scalar) {
                cost.latency += 2 * timing.slot;
            } else if isa.info(op).is(Traits::TRANSCENDENTAL) {
                cost.latency += timing.slot;
            }
        }
        _ => {}
    }
    cost
}

/// A collect is free but for the dwords that come from another bank or from constants.
fn pseudo_cost(isa: Isa, function: &Function, inst: &Inst) -> Cost {
    let bank = |operand: &Operand| operand.vreg().map(|reg| function.vregs[reg].bank);
    let (Opcode::Collect, Some(to @ (Bank::Vector | Bank::Accumulator))) =
        (inst.opcode, function.defs(inst).first().and_then(bank))
    else {
        return FREE;
    };
    let moved = function.uses(inst).iter().map(|source| match *source {
        Operand::Virtual { dwords, .. } if bank(source) != Some(to) => u16::from(dwords),
        Operand::Literal(_) | Operand::Inline(_) => 1,
        _ => 0,
    });
    match moved.sum::<u16>() * isa.timing().slot {
        0 => FREE,
        busy => {
            let latency = busy + isa.timing().vector.latency - isa.timing().slot;
            Cost { unit: Unit::Vector, issue: busy, vector_hold: busy, busy, latency, needs_idle_matrix: false }
        }
    }
}

/// The cost of two instructions as one.
pub(super) fn joined(first: Cost, second: Cost) -> Cost {
    let slower = if second.latency >= first.latency { second } else { first };
    Cost {
        issue: first.issue.saturating_add(second.issue),
        latency: slower.latency.max(first.issue.saturating_add(second.latency)),
        ..slower
    }
}

/// One wave's progress, in cycles.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub now: u32,
    /// When each unit has done what it was given.
    free: [u32; UNITS],
    vector_free: u32,
    /// How long each unit has been busy.
    pub busy: [u32; UNITS],
}

impl Clock {
    /// When the units can take an instruction. It may be in the past.
    #[inline]
    pub fn start(&self, cost: &Cost) -> u32 {
        let free = self.free[cost.unit as usize];
        match cost.unit {
            Unit::Lds | Unit::VectorMemory => free.saturating_sub(BACKLOG * u32::from(cost.busy)),
            _ if cost.needs_idle_matrix => self.free[Unit::Matrix as usize].max(self.vector_free),
            _ if cost.vector_hold > 0 => free.max(self.vector_free),
            _ => free,
        }
    }

    /// Issues an instruction now, and returns when its unit starts on it.
    #[inline]
    pub fn issue(&mut self, cost: &Cost) -> u32 {
        let start = self.free[cost.unit as usize].max(self.now);
        self.free[cost.unit as usize] = start + u32::from(cost.busy);
        self.busy[cost.unit as usize] += u32::from(cost.busy);
        self.vector_free = self.vector_free.max(self.now + u32::from(cost.vector_hold));
        self.now += u32::from(cost.issue);
        start
    }
}

/// The time of some code, with each part counted as often as it is likely to run.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    alone: f64,
    busy: [f64; UNITS],
}

impl Estimate {
    pub fn of(clock: &Clock, times: f64) -> Self {
        Self { alone: times * f64::from(clock.now), busy: clock.busy.map(|busy| times * f64::from(busy)) }
    }

    /// With so many fewer cycles of stalls.
    pub fn without(self, stalls: f64) -> Self {
        Self { alone: self.alone - stalls, ..self }
    }

    /// What each of so many waves costs their SIMD. They hide each other's stalls until some unit is always busy, and
    /// get in each other's way before that. It takes only operations that give the same result on every host.
    pub fn per_wave(&self, waves: u32) -> f64 {
        let (shared, busiest) = (self.alone / f64::from(waves), self.busy.into_iter().fold(0.0, f64::max));
        let fourth_power = |number: f64| number * number * number * number;
        (fourth_power(shared) + fourth_power(busiest)).sqrt().sqrt()
    }
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        self.alone += other.alone;
        self.busy.iter_mut().zip(other.busy).for_each(|(sum, busy)| *sum += busy);
    }
}
