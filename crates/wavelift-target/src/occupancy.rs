//! How many waves fit on a SIMD, and how many registers each may have for a given number to fit.

use crate::Subtarget;
use crate::platform::SgprPool;

/// What a kernel takes of the resources that waves share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// SGPRs, with [`Subtarget::extra_sgprs`].
    pub sgprs: u32,
    /// Vector registers, as [`Subtarget::unified_vgprs`] counts them.
    pub vgprs: u32,
    /// LDS for a workgroup, in bytes.
    pub lds_bytes: u32,
    /// Work-items in a workgroup.
    pub workgroup_size: u32,
}

/// The resource that keeps more waves from fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    /// Every wave slot is in use.
    WaveSlots,
    /// Vector registers.
    Vgprs,
    /// Scalar registers.
    Sgprs,
    /// LDS.
    Lds,
    /// Barriers, or wave slots too few for one more workgroup.
    WorkgroupSize,
}

/// How many waves of a kernel a SIMD holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// The number of waves.
    pub waves: u32,
    /// Why there are no more.
    pub limiter: Limiter,
}

impl Subtarget {
    /// The waves per SIMD that a kernel reaches.
    pub fn occupancy(&self, usage: Usage) -> Occupancy {
        let limits = [
            (self.waves_with_vgprs(usage.vgprs), Limiter::Vgprs),
            (self.waves_with_sgprs(usage.sgprs), Limiter::Sgprs),
            (self.waves_with_lds(0, usage.workgroup_size), Limiter::WorkgroupSize),
            (self.waves_with_lds(usage.lds_bytes, usage.workgroup_size), Limiter::Lds),
        ];
        let full = Occupancy { waves: self.max_waves_per_eu(), limiter: Limiter::WaveSlots };
        limits.into_iter().fold(
            full,
            |least, (waves, limiter)| if waves < least.waves { Occupancy { waves, limiter } } else { least },
        )
    }

    /// The waves per SIMD that fit if each has `vgprs` vector registers.
    pub fn waves_with_vgprs(&self, vgprs: u32) -> u32 {
        let granule = self.vgpr_allocation_granule();
        (self.total_vgprs() / granule / vgprs.div_ceil(granule).max(1)).clamp(1, self.max_waves_per_eu())
    }

    /// The waves per SIMD that fit if each has `sgprs` SGPRs, the extra ones included.
    pub fn waves_with_sgprs(&self, sgprs: u32) -> u32 {
        let waves = match self.platform().sgprs.pool {
            SgprPool::Of512 => (512 / 8 / sgprs.div_ceil(8).max(1)).max(5),
            SgprPool::Of800 => (800 / sgprs.max(1)).max(7),
            SgprPool::PerWave => u32::MAX,
        };
        waves.min(self.max_waves_per_eu())
    }

    /// The waves per SIMD that fit if each workgroup has this much LDS and this many work-items.
    pub fn waves_with_lds(&self, lds_bytes: u32, workgroup_size: u32) -> u32 {
        let compute_units = if self.is_wgp_mode() { 2 } else { 1 };
        let group_waves = self.waves_per_workgroup(workgroup_size);
        let mut groups = self.max_waves_per_eu() * self.eus_per_cu() / group_waves;
        if group_waves > 1 {
            // Each such workgroup holds one of a compute unit's 16 barriers.
            groups = groups.min(16 * compute_units);
        }
        let granule = self.processor.lds_granule;
        let granules = self.processor.lds_bytes * compute_units / granule;
        groups = groups.min(granules.checked_div(lds_bytes.div_ceil(granule)).unwrap_or(u32::MAX));
        (groups * group_waves).div_ceil(self.eus_per_cu()).clamp(1, self.max_waves_per_eu())
    }

    /// The waves in a workgroup of this many work-items.
    pub fn waves_per_workgroup(&self, workgroup_size: u32) -> u32 {
        workgroup_size.div_ceil(self.wave.lanes()).max(1)
    }

    /// The waves that one SIMD must hold for a workgroup of this size to launch at all.
    pub fn min_waves_for_workgroup(&self, workgroup_size: u32) -> u32 {
        self.waves_per_workgroup(workgroup_size).div_ceil(self.eus_per_cu())
    }

    /// The most vector registers, AGPRs included where they share the file, with which `waves` waves fit on a SIMD.
    pub fn vgpr_budget(&self, waves: u32) -> u32 {
        let granule = self.vgpr_allocation_granule();
        (self.total_vgprs() / waves.clamp(1, self.max_waves_per_eu()) / granule * granule).min(self.max_vgprs())
    }

    /// The most numbered SGPRs with which `waves` waves fit on a SIMD, leaving room for all the extra ones.
    pub fn sgpr_budget(&self, waves: u32) -> u32 {
        let (total, granule) = match self.platform().sgprs.pool {
            SgprPool::Of512 => (512, 8),
            SgprPool::Of800 => (800, 16),
            SgprPool::PerWave => return self.addressable_sgprs(),
        };
        let share = total / waves.clamp(1, self.max_waves_per_eu()) / granule * granule;
        (share - self.extra_sgprs(true, true)).min(self.addressable_sgprs())
    }
}
