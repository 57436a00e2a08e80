//! The cycle model: how long a wave would take with a SIMD to itself. docs/cycle-model.md gives the figures' sources.

use wavelift_isa::{Class, Op, Reg, Traits, Type};
use wavelift_target::architecture::{AluTiming, WmmaTiming};

use crate::check::{Effect, Footprint};
use crate::machine::Machine;
use crate::matrix::Shape;

const TAKEN_BRANCH: u64 = 32;
const LDS_LATENCY: u32 = 20;
const SCALAR_MEMORY_LATENCY: u32 = 20;
const VECTOR_MEMORY_LATENCY: u32 = 320;
const LDS_BYTES_PER_CYCLE: u32 = 128;
const VECTOR_MEMORY_BYTES_PER_CYCLE: u32 = 64;

/// A part of the hardware that stays busy after the wave has moved on.
#[derive(Clone, Copy)]
enum Unit {
    Transcendental,
    Matrix,
    Lds,
    VectorMemory,
}

/// All in clock cycles from the moment that the instruction starts.
#[derive(Clone, Copy)]
pub struct Cost {
    /// Until the wave can start another.
    issue: u32,
    /// Until the result can be used.
    latency: u32,
    unit: Option<(Unit, u32)>,
}

impl Cost {
    pub fn of(machine: &Machine, footprint: &Footprint) -> Self {
        let (inst, info) = (&footprint.inst, footprint.info);
        let timing = machine.emulation().timing;
        let (slot, scalar_latency) = match timing {
            AluTiming::EveryFourthCycle => (4, 4),
            AluTiming::Pipelined { .. } => (1, 2),
        };
        let simple = |latency| Self { issue: slot, latency, unit: None };
        let memory = |unit, latency, bandwidth: u32| {
            let addresses = machine.lanes() as u32 * if info.is(Traits::TWO_ADDRESS) { 2 } else { 1 };
            let busy = addresses * u32::from(info.bytes.max(4)) / bandwidth;
            Self { issue: slot, latency: latency + busy, unit: Some((unit, busy)) }
        };
        match info.class {
            Class::Sopp if inst.op == Op::S_NOP => {
                Self { issue: slot * (1 + (inst.mods.imm as u32 & 15)), ..simple(0) }
            }
            Class::Sopp if inst.op == Op::S_DELAY_ALU => Self { issue: 0, ..simple(0) },
            Class::Salu | Class::Sopp => simple(if info.src[0].ty.is_float() { 4 } else { scalar_latency }),
            Class::Smem => simple(SCALAR_MEMORY_LATENCY),
            Class::Ds => memory(Unit::Lds, LDS_LATENCY, LDS_BYTES_PER_CYCLE),
            Class::Valu => match timing {
                AluTiming::EveryFourthCycle => Self::of_valu_in_turns(footprint),
                AluTiming::Pipelined { double_cycles, wmma } => match wmma.zip(Shape::of(machine, inst)) {
                    Some((timing, shape)) => Self::of_wmma(timing, &shape),
                    None => Self::of_pipelined_valu(machine, footprint, double_cycles),
                },
            },
            _ => memory(Unit::VectorMemory, VECTOR_MEMORY_LATENCY, VECTOR_MEMORY_BYTES_PER_CYCLE),
        }
    }

    fn of_valu_in_turns(footprint: &Footprint) -> Self {
        if let Some(mfma) = footprint.mfma {
            let busy = 4 * u32::from(mfma.passes);
            return Self { issue: 4, latency: busy, unit: Some((Unit::Matrix, busy)) };
        }
        let cycles = if footprint.info.is(Traits::SLOW_CONVERSION | Traits::TRANSCENDENTAL) { 16 } else { 4 };
        Self { issue: cycles, latency: cycles, unit: None }
    }

    fn of_wmma(timing: WmmaTiming, shape: &Shape) -> Self {
        let (bits, stored_depth) = (shape.factors[0].bits(), shape.depth as u32 >> u32::from(shape.is_sparse));
        let busy = match timing {
            WmmaTiming::ByElement => 4 * bits.min(8),
            WmmaTiming::ByRow => (stored_depth * bits / 16).max(8),
        };
        Self { issue: busy, latency: busy + 4, unit: None }
    }

    fn of_pipelined_valu(machine: &Machine, footprint: &Footprint, double_cycles: u32) -> Self {
        let info = footprint.info;
        // A wave of 64 goes through twice.
        let passes = machine.lanes() as u32 / 32;
        let (rate, latency) = if [info.dst[0], info.src[0]].iter().any(|slot| slot.ty == Type::F64) {
            (double_cycles, double_cycles + if info.is(Traits::TRANSCENDENTAL) { 8 } else { 6 })
        } else if info.is(Traits::TRANSCENDENTAL) {
            return Self { issue: passes, latency: 6 + 4 * passes, unit: Some((Unit::Transcendental, 4 * passes)) };
        } else if info.is(Traits::SLOW_MULTIPLY) {
            (4, 8)
        } else if info.src[..2].iter().any(|slot| matches!(slot.ty, Type::B64 | Type::I64)) {
            (2, 6)
        } else {
            (1, 5)
        };
        Self { issue: rate * passes, latency: latency + rate * (passes - 1), unit: None }
    }
}

/// One wave's progress in time.
pub struct Clock {
    pub now: u64,
    /// When each register's ALU result arrives. Waits cover the results of memory instructions.
    ready: [u64; Reg::COUNT],
    free: [u64; 4],
}

impl Default for Clock {
    fn default() -> Self {
        Self { now: 0, ready: [0; Reg::COUNT], free: [0; 4] }
    }
}

impl Clock {
    /// Accounts for an instruction, and returns when it completes.
    pub fn advance(&mut self, footprint: &Footprint, cost: &Cost, effect: Effect, has_jumped: bool) -> u64 {
        let mut start = footprint.reads.iter().fold(self.now, |start, reg| start.max(self.ready[usize::from(reg.0)]));
        let mut issued = start;
        if let Some((unit, busy)) = cost.unit {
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
