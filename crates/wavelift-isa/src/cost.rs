//! What an instruction costs: the one query behind the scheduler's timings and the emulator's cycle model.

use wavelift_target::architecture::{MatrixIssue, Rate, Timing};

use crate::{Class, Control, Element, Isa, MatrixPipeline, MatrixShape, Op, OpInfo, Traits, Type};

/// The part of a compute unit that an instruction keeps busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// None: a branch, a wait or a `s_nop` only takes its own wave's time.
    Control,
    /// A SIMD's scalar ALU.
    Scalar,
    /// The scalar ALU too, but the result comes from memory.
    ScalarMemory,
    /// A SIMD's vector ALU. WMMAs run there.
    Vector,
    /// A SIMD's transcendental unit, where that works beside the vector ALU.
    Transcendental,
    /// A SIMD's matrix core.
    Matrix,
    /// LDS, which several SIMDs share.
    Lds,
    /// The path to the vector cache, which several SIMDs share.
    VectorMemory,
}

/// The time of an instruction, in clock cycles from its start. Accesses have every lane active and no conflict, and are
/// fully coalesced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// Where it runs.
    pub unit: Unit,
    /// Until its wave can start another instruction.
    pub issue: u16,
    /// Until any wave of its SIMD can start another on the vector ALU, the transcendental unit or the matrix core. It is
    /// 0 for what runs elsewhere.
    pub vector_hold: u16,
    /// Until its unit can start another. For LDS that is the time in the banks, without the bus.
    pub busy: u16,
    /// Until its result can be used. A matrix product can add to the result of another as soon as the unit is free.
    pub latency: u16,
    /// Whether it cannot start while the matrix core is busy.
    pub needs_idle_matrix: bool,
}

impl Isa {
    /// The figures behind [`Self::cost`].
    #[inline]
    pub fn timing(self) -> &'static Timing {
        &self.subtarget().architecture().timing
    }

    /// What `op` costs. A vector load misses the first cache, a scalar one hits it, a branch is not taken, and `s_nop`
    /// is one wait state.
    #[inline]
    pub fn cost(self, op: Op, control: Control) -> Cost {
        let (info, timing) = (self.info(op), self.timing());
        let plain = |unit, busy, latency| Cost {
            unit,
            issue: timing.slot,
            vector_hold: 0,
            busy,
            latency,
            needs_idle_matrix: false,
        };
        match info.class {
            Class::Valu if info.is(Traits::MFMA | Traits::WMMA) => self.matrix_cost(op, control),
            Class::Valu => self.vector_cost(info),
            Class::Salu => {
                let rate = if info.src[0].ty.is_float() { timing.scalar_float } else { timing.scalar };
                plain(Unit::Scalar, rate.interval, rate.latency)
            }
            Class::Sopp if matches!(op, Op::S_DELAY_ALU | Op::S_SET_VGPR_MSB) => {
                Cost { issue: 0, ..plain(Unit::Control, 0, 0) }
            }
            Class::Sopp => plain(Unit::Control, 0, 0),
            Class::Smem => plain(Unit::ScalarMemory, timing.slot, timing.memory.cached_scalar_latency),
            Class::Ds => {
                let busy = self.cycles_in_banks(info);
                plain(Unit::Lds, busy, timing.lds.latency + busy.max(self.lds_bus_cycles(op)))
            }
            Class::Flat | Class::Global | Class::Scratch | Class::Buffer | Class::Tensor => {
                let memory = &timing.memory;
                let busy = self.lanes() * u16::from(info.bytes.max(4)) / memory.segment_bytes;
                let latency = if info.class == Class::Scratch { memory.scratch_latency } else { memory.latency };
                plain(Unit::VectorMemory, busy, latency + busy)
            }
        }
    }

    /// How long the DS instruction `op` holds the bus between LDS and a pair of SIMDs. Addresses and stored data go one
    /// way while results come back the other.
    pub fn lds_bus_cycles(self, op: Op) -> u16 {
        let (info, wave) = (self.info(op), self.subtarget().wave);
        let sent: u8 = info.src[..3].iter().map(|slot| slot.dwords(wave)).sum();
        let dwords = sent.max(info.dst[0].dwords(wave)).max(1);
        4 * self.lanes() * u16::from(dwords) / self.timing().lds.bus_bytes
    }

    /// How many banks serve a DS instruction.
    #[inline]
    pub fn lds_banks(self, info: &OpInfo) -> u16 {
        let lds = &self.timing().lds;
        if info.is(Traits::STORE | Traits::ATOMIC) { lds.write_banks } else { lds.read_banks }
    }

    #[inline]
    fn lanes(self) -> u16 {
        self.subtarget().wave.lanes() as u16
    }

    #[inline]
    fn cycles_in_banks(self, info: &OpInfo) -> u16 {
        let dwords = u16::from(info.bytes.div_ceil(4)).next_power_of_two();
        (self.lanes() * dwords).div_ceil(self.lds_banks(info)) << u8::from(info.is(Traits::TWO_ADDRESS))
    }

    #[inline]
    fn vector_cost(self, info: &OpInfo) -> Cost {
        let timing = self.timing();
        let (is_double, is_transcendental) =
            (info.dst[0].ty == Type::F64 || info.src[0].ty == Type::F64, info.is(Traits::TRANSCENDENTAL));
        let Rate { interval, latency } = match (is_double, is_transcendental) {
            (true, true) => timing.double_transcendental,
            (true, false) => timing.double,
            (false, true) => timing.transcendental,
            _ if info.is(Traits::SLOW_MULTIPLY) => timing.multiply,
            _ if info.src[..2].iter().any(|slot| matches!(slot.ty, Type::B64 | Type::I64)) => timing.wide,
            _ => timing.vector,
        };
        let halves = if self.lanes() > timing.lanes { 2 } else { 1 };
        let busy = interval * halves;
        let (unit, hold) = match is_transcendental && !is_double && timing.has_transcendental_unit {
            true => (Unit::Transcendental, timing.slot * halves),
            false => (Unit::Vector, busy),
        };
        let is_packed = info.is(Traits::DOT) || matches!(info.dst[0].ty, Type::PackedF32 | Type::PackedB32);
        Cost {
            unit,
            issue: hold,
            vector_hold: hold,
            busy,
            latency: latency + busy - interval,
            needs_idle_matrix: is_packed
                && matches!(timing.matrix, MatrixIssue::BesideVectorAlu { excludes_packed: true, .. }),
        }
    }

    fn matrix_cost(self, op: Op, control: Control) -> Cost {
        let (timing, is_sparse) = (self.timing(), self.info(op).is(Traits::SPARSE));
        if let (MatrixIssue::BesideVectorAlu { dense_hold, sparse_hold, write_back, .. }, Some(mfma)) =
            (timing.matrix, self.mfma_timing_of(op, control))
        {
            let busy = timing.slot * u16::from(mfma.passes);
            let vector_hold = match mfma.pipeline {
                MatrixPipeline::Xdl if is_sparse => sparse_hold,
                MatrixPipeline::Xdl => dense_hold,
                MatrixPipeline::Sgemm | MatrixPipeline::Dgemm => busy,
            };
            let latency = busy + timing.slot * write_back;
            return Cost {
                unit: Unit::Matrix,
                issue: timing.slot,
                vector_hold,
                busy,
                latency,
                needs_idle_matrix: true,
            };
        }
        if let (MatrixIssue::CoExecuting, Some(cycles)) = (timing.matrix, op.wmma_cycles()) {
            let busy = u16::from(cycles) >> u8::from(control.of_wmma().formats == [4, 4]);
            let latency = busy + timing.vector.latency - timing.vector.interval;
            return Cost {
                unit: Unit::Matrix,
                issue: timing.slot,
                vector_hold: busy / 2,
                busy,
                latency,
                needs_idle_matrix: true,
            };
        }
        let (depth, bits) = match op.matrix() {
            Some(MatrixShape { depth, factors: [Element::Iu4, _], .. }) => (depth, 4),
            Some(MatrixShape { depth, factors: [Element::Iu8 | Element::Fp8 | Element::Bf8, _], .. }) => (depth, 8),
            shape => (shape.map_or(16, |shape| shape.depth), 16),
        };
        let busy = match timing.matrix {
            MatrixIssue::ByElement => 4 * bits.min(8),
            _ => ((u16::from(depth) >> u8::from(is_sparse)) * bits / 16).max(8),
        };
        let latency = busy + timing.vector.latency - timing.vector.interval;
        Cost { unit: Unit::Vector, issue: busy, vector_hold: busy, busy, latency, needs_idle_matrix: false }
    }
}
