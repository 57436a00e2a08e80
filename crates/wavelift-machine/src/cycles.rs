//! The cycle model: how long a wave would take with a SIMD to itself. docs/cycle-model.md gives the figures' sources.

use wavelift_isa::{Class, Format, Op, Reg, Traits, Type};
use wavelift_target::Generation;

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
        let is_cdna = machine.generation() == Generation::Gfx9;
        // A CDNA SIMD visits a wave every fourth cycle.
        let slot = if is_cdna { 4 } else { 1 };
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
            Class::Salu | Class::Sopp => simple(if is_cdna || info.src[0].ty.is_float() { 4 } else { 2 }),
            Class::Smem => simple(SCALAR_MEMORY_LATENCY),
            Class::Ds => memory(Unit::Lds, LDS_LATENCY, LDS_BYTES_PER_CYCLE),
            Class::Valu if is_cdna => Self::of_cdna_valu(footprint),
            Class::Valu => Self::of_rdna_valu(machine, footprint),
            _ => memory(Unit::VectorMemory, VECTOR_MEMORY_LATENCY, VECTOR_MEMORY_BYTES_PER_CYCLE),
        }
    }

    fn of_cdna_valu(footprint: &Footprint) -> Self {
        if let Some(mfma) = footprint.mfma {
            let busy = 4 * u32::from(mfma.passes);
            return Self { issue: 4, latency: busy, unit: Some((Unit::Matrix, busy)) };
        }
        let (op, info) = (footprint.inst.op, footprint.info);
        let is_conversion = info.format == Format::Vop1
            && op.name().starts_with("v_cvt_")
            && !["f64", "ubyte"].iter().any(|part| op.name().contains(part));
        let cycles = if is_conversion || info.is(Traits::TRANSCENDENTAL) { 16 } else { 4 };
        Self { issue: cycles, latency: cycles, unit: None }
    }

    fn of_rdna_valu(machine: &Machine, footprint: &Footprint) -> Self {
        use Op::*;
        let (op, info) = (footprint.inst.op, footprint.info);
        let is_double = [info.dst[0], info.src[0]].iter().any(|slot| slot.ty == Type::F64);
        let double_rate = if machine.generation() == Generation::Gfx10 { 16 } else { 32 };
        // A wave of 64 goes through twice.
        let passes = machine.lanes() as u32 / 32;
        if let Some(shape) = Shape::of(machine, &footprint.inst) {
            let (bits, stored_depth) = (shape.factors[0].bits(), shape.depth as u32 >> u32::from(shape.is_sparse));
            let busy = if machine.generation() == Generation::Gfx11 {
                4 * bits.min(8)
            } else {
                (stored_depth * bits / 16).max(8)
            };
            return Self { issue: busy, latency: busy + 4, unit: None };
        }
        let (rate, latency) = match op {
            _ if is_double => (double_rate, double_rate + if info.is(Traits::TRANSCENDENTAL) { 8 } else { 6 }),
            _ if info.is(Traits::TRANSCENDENTAL) => {
                return Self { issue: passes, latency: 6 + 4 * passes, unit: Some((Unit::Transcendental, 4 * passes)) };
            }
            V_MUL_LO_U32 | V_MUL_HI_U32 | V_MUL_HI_I32 | V_MAD_U64_U32 | V_MAD_I64_I32 => (4, 8),
            V_QSAD_PK_U16_U8 | V_MQSAD_PK_U16_U8 | V_MQSAD_U32_U8 => (4, 8),
            _ if info.src[..2].iter().any(|slot| matches!(slot.ty, Type::B64 | Type::I64)) => (2, 6),
            _ => (1, 5),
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
