//! The state that a wave starts in.

use wavelift_isa::Reg;

use crate::float::Mode;
use crate::machine::Machine;
use crate::memory::GLOBAL_SCRATCH_APERTURE;
use crate::row::Row;
use crate::simd::vectorized;
use crate::wave::{Cluster, Status, Wave};

/// A wave that is about to start. Each register that is not set holds garbage, the same on every run.
pub struct FreshWave<'a>(&'a mut Wave);

vectorized! {
    fn fill_with_garbage[](rows: &mut Vec<Row>, count: usize, seed: u32) {
        rows.resize(count, Row::default());
        for (row, seed) in rows.iter_mut().zip(seed..) {
            *row = Row::garbage(seed);
        }
    }
}

impl<'a> FreshWave<'a> {
    pub(crate) fn reusing(wave: &'a mut Wave, machine: &Machine, follows_values: bool) -> Self {
        wave.marks.reset(machine, follows_values);
        let seed = wave.index << 10;
        for (index, chunk) in (0..).zip(wave.scalar.chunks_exact_mut(64)) {
            chunk.copy_from_slice(&*Row::garbage(seed + 1000 + index));
        }
        wave.set_scc(wave.index.is_multiple_of(2));
        fill_with_garbage(&mut wave.vector, (machine.vgprs + machine.agprs).into(), seed);
        wave.scratch_origins.clear();
        wave.calls.clear();
        (wave.cluster, wave.cluster_barriers_awaited) = (None, 0);
        (wave.status, wave.barriers_signalled, wave.barriers_awaited) = (Status::Running, 0, 0);
        Self(wave)
    }

    /// Its position in the workgroup.
    pub fn index(&self) -> u32 {
        self.0.index
    }

    /// Sets the address of its first instruction, and its MODE register.
    pub fn enter(&mut self, address: u64, mode: Mode) {
        (self.0.pc, self.0.mode) = (address, mode);
    }

    /// Gives each lane `bytes` of the scratch memory at `base`. Running out of a dynamic stack is always a fault.
    pub fn set_scratch(&mut self, base: u64, bytes: u32, is_dynamic_stack: bool) {
        self.0.scratch.reset(base, bytes, is_dynamic_stack);
        // Compilers align an alloca's offset and expect the same of its flat address, so this is a multiple of 4 KiB.
        self.set_pair(Reg::FLAT_SCRATCH_BASE_LO, GLOBAL_SCRATCH_APERTURE << 58 | base >> 9 << 12);
    }

    /// Puts it in a cluster.
    pub fn join(&mut self, cluster: Cluster) {
        self.0.cluster = Some(cluster);
    }

    /// Sets a scalar register.
    pub fn set(&mut self, reg: Reg, value: u32) {
        self.0.set(reg, value);
        self.0.marks.clear_scalar(reg);
    }

    /// Sets two scalar registers.
    pub fn set_pair(&mut self, first: Reg, value: u64) {
        self.set(first, value as u32);
        self.set(first.plus(1), (value >> 32) as u32);
    }

    /// Sets one lane of a VGPR that is allocated.
    #[inline]
    pub fn set_lane(&mut self, vgpr: usize, lane: usize, value: u32) {
        self.0.vector[vgpr][lane] = value;
        self.0.marks.clear_lanes(vgpr, 1 << lane);
    }
}
