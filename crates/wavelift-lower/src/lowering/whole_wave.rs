//! What is planned for whole-wave mode, which `intrinsic::whole_wave` carries out.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir as ir;

/// Whether this is `strict.wwm` or `set.inactive`.
pub(crate) fn is_marker(intrinsic: ir::Intrinsic) -> bool {
    use ir::Intrinsic::{AMDGCN_SET_INACTIVE, AMDGCN_STRICT_WWM, AMDGCN_WWM};
    matches!(intrinsic, AMDGCN_STRICT_WWM | AMDGCN_WWM | AMDGCN_SET_INACTIVE)
}

/// What is still to be run in whole-wave mode.
#[derive(Default)]
pub(crate) struct WholeWave {
    /// Absent from a function without these intrinsics.
    pub schedule: Option<Box<Schedule>>,
    /// The builder is that of a unit.
    pub is_inside: bool,
}

pub(crate) struct Schedule {
    pub plan: Plan,
    /// The units that follow an instruction, to keep its value.
    pub keepers: FxHashMap<ir::Value, Unit>,
    /// The index of each kept value's first dword.
    pub kept: FxHashMap<ir::Value, u16>,
    pub kept_dwords: u16,
}

impl WholeWave {
    pub fn is_used(&self) -> bool {
        self.schedule.is_some()
    }

    pub fn kept_dwords(&self) -> u16 {
        self.schedule.as_ref().map_or(0, |schedule| schedule.kept_dwords)
    }

    pub fn kept_at(&self, value: ir::Value) -> u16 {
        self.schedule.as_ref().map_or(0, |schedule| schedule.kept[&value])
    }
}

/// What one unit computes.
#[derive(Default)]
pub(crate) struct Unit {
    /// The values that it takes, each with whether its inactive lanes are kept.
    pub inputs: Vec<(ir::Value, bool)>,
    /// Its instructions in order, each with the first operand if it is a `set.inactive`.
    pub insts: Vec<(ir::Inst, Option<ir::Value>)>,
    /// The values that it gives, each with whether it is the same in all lanes.
    pub results: Vec<(ir::Value, bool)>,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// The instructions that only units compute.
    pub deferred: FxHashSet<ir::Inst>,
    /// The unit that stands at each of some of them.
    pub units: FxHashMap<ir::Inst, Unit>,
    /// The unit that keeps each value that is needed in other blocks, and whether it stands at the function's entry.
    pub keepers: Vec<(ir::Value, Unit, bool)>,
}
