//! The numbers of waves that a function can have on a SIMD, and the registers that go with each.

use wavelift_isa::Bank;
use wavelift_target::Subtarget;

use super::pressure::Pressure;
use crate::Context;
use crate::context::Budget;

/// The SGPRs left below the limit, for reserved ones and the gaps that aligned tuples leave.
const SCALAR_SLACK: i32 = 16;

/// A number of waves that the budget allows.
#[derive(Clone, Copy)]
pub(super) struct Occupancy {
    pub subtarget: Subtarget,
    budget: Budget,
    pub waves: u32,
    /// The waves that one workgroup has on each SIMD, or 1 if its size is not known.
    group_waves: u32,
}

impl Occupancy {
    pub fn highest(context: &Context) -> Self {
        let Context { subtarget, budget, max_workgroup_size: size, .. } = *context;
        // The greatest size is also the default, which says nothing of the launch.
        let group_waves =
            if size < Subtarget::MAX_WORKGROUP_SIZE { subtarget.min_waves_for_workgroup(size) } else { 1 };
        Self { subtarget, budget, waves: budget.max_waves.into(), group_waves }
    }

    /// The waves of whole workgroups.
    pub fn resident(self) -> u32 {
        (self.waves / self.group_waves).max(1) * self.group_waves
    }

    /// This one, or the highest below it with `vgprs`. If there is none, they will be spilled.
    pub fn lowered_for(self, vgprs: i32) -> Self {
        let waves = self.subtarget.waves_with_vgprs((vgprs as u32).min(self.budget.vgprs.into()));
        Self { waves: self.waves.min(waves), ..self }
    }

    /// The VGPRs and AGPRs of each wave.
    pub fn registers(self) -> i32 {
        self.subtarget.vgpr_budget(self.waves).min(self.budget.vgprs.into()) as i32
    }

    /// How many of them `pressure` takes.
    pub fn taken_by(self, pressure: Pressure) -> i32 {
        if self.subtarget.has_separate_agprs() { pressure.fuller_file() } else { pressure.vector() }
    }

    /// Those of them that instructions can name as VGPRs.
    pub fn vgprs(self) -> i32 {
        self.registers().min(self.subtarget.addressable_vgprs() as i32)
    }

    pub fn sgprs(self) -> i32 {
        i32::from(self.budget.sgprs) - SCALAR_SLACK
    }

    /// Whether no occupancy has more registers.
    pub fn is_lowest(self) -> bool {
        self.registers() == Self { waves: 1, ..self }.registers()
    }

    /// The next one up, if that is of use.
    pub fn higher(self) -> Option<Self> {
        let mut above = (self.waves + 1..=self.budget.max_waves.into()).map(|waves| Self { waves, ..self });
        above.find(|above| above.registers() < self.registers() && above.resident() > self.resident())
    }

    /// Up to two with more VGPRs, highest first. No estimate is trusted with more than a quarter of the waves.
    pub fn lower(self) -> impl Iterator<Item = Self> {
        let fewest = (3 * self.waves).div_ceil(4);
        let mut registers = self.registers();
        [(self.waves + fewest) / 2, fewest].into_iter().filter_map(move |waves| {
            let whole = Self { waves, ..self }.resident();
            let vgprs = Self { waves: if whole >= fewest { whole } else { waves }, ..self }.vgprs();
            (vgprs > std::mem::replace(&mut registers, vgprs)).then(|| self.lowered_for(vgprs))
        })
    }

    /// How full the banks may get, if no order takes less than `need`.
    pub fn limit(self, need: Pressure) -> Pressure {
        if self.subtarget.has_separate_agprs() {
            return Pressure::new(self.sgprs(), with_slack(self.vgprs()), self.vgprs());
        }
        let vgprs = (self.registers() - need[Bank::Accumulator]).min(self.vgprs());
        // VGPRs that do not fit are spilled to the AGPRs that are left.
        let agprs = self.registers() - vgprs.max(need[Bank::Vector]);
        Pressure::new(self.sgprs(), with_slack(vgprs), with_slack(agprs))
    }
}

/// The registers to fill at most of `limit`. Kernels that need many have wide tuples, which leave wider gaps.
pub(super) fn with_slack(limit: i32) -> i32 {
    limit - (limit / 16).clamp(4, 8)
}
