//! Where a workgroup is in its cluster.

use wavelift_ir as ir;
use wavelift_isa::{Modifiers, Op as Isa, Reg};
use wavelift_lir::{Flags, Op, Predicate, Type, Value};
use wavelift_target::Features;

use crate::error::{Result, unsupported};
use crate::lowering::Lowering;
use crate::plan::VARIABLE_CLUSTER;

/// The hardware register with the state of the cluster, and the first bits of two of its fields of four.
const IB_STS2: i32 = 28;
const CLUSTER_NUMBER: i32 = 6;
const FLAT_POSITION: i32 = 21;
/// The fields of `ttmp6`, of four bits each: three positions, the three last positions, and the last flat one.
const LAST_POSITIONS: usize = 3;

/// An intrinsic that reads a property of the cluster.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ClusterProperty {
    /// The cluster's own position on an axis.
    Id(usize),
    /// This field of `ttmp6`.
    Field(usize),
    FlatPosition,
}

impl ClusterProperty {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        const IDS: [ir::Intrinsic; 3] = [AMDGCN_CLUSTER_ID_X, AMDGCN_CLUSTER_ID_Y, AMDGCN_CLUSTER_ID_Z];
        const FIELDS: [ir::Intrinsic; 7] = [
            AMDGCN_CLUSTER_WORKGROUP_ID_X,
            AMDGCN_CLUSTER_WORKGROUP_ID_Y,
            AMDGCN_CLUSTER_WORKGROUP_ID_Z,
            AMDGCN_CLUSTER_WORKGROUP_MAX_ID_X,
            AMDGCN_CLUSTER_WORKGROUP_MAX_ID_Y,
            AMDGCN_CLUSTER_WORKGROUP_MAX_ID_Z,
            AMDGCN_CLUSTER_WORKGROUP_MAX_FLAT_ID,
        ];
        let position = |list: &[ir::Intrinsic]| list.iter().position(|&each| each == intrinsic);
        (position(&IDS).map(Self::Id))
            .or_else(|| position(&FIELDS).map(Self::Field))
            .or((intrinsic == AMDGCN_CLUSTER_WORKGROUP_FLAT_ID).then_some(Self::FlatPosition))
    }
}

impl Lowering<'_> {
    pub(super) fn read_cluster_property(&mut self, property: ClusterProperty) -> Result<Value> {
        if !self.has(Features::CLUSTERS) {
            return unsupported!("{} has no clusters", self.b.context.subtarget.processor);
        }
        Ok(match property {
            ClusterProperty::Id(axis) => self.architected_workgroup_id(axis),
            ClusterProperty::Field(field) => self.cluster_field(field),
            ClusterProperty::FlatPosition => self.cluster_state(FLAT_POSITION),
        })
    }

    /// The workgroup's position in the grid, given what the dispatcher has left for it.
    pub(super) fn workgroup_id_in_grid(&mut self, given: Value, axis: usize) -> Value {
        let stated = self.abi.own.cluster_dims[axis];
        let size = match stated {
            Some(0 | 1) => return given,
            Some(size) if size != VARIABLE_CLUSTER => self.b.b32(size),
            _ => {
                let last = self.cluster_field(LAST_POSITIONS + axis);
                self.add(last, 1)
            }
        };
        let (first, position) = (self.mul(given, size), self.cluster_field(axis));
        let in_cluster = self.add(first, position);
        if stated.is_some() {
            return in_cluster;
        }
        // Outside a cluster, `ttmp6` is not initialized.
        let number = self.cluster_state(CLUSTER_NUMBER);
        let is_alone = self.compare(Predicate::Eq, number, 0);
        self.select(is_alone, given, in_cluster)
    }

    fn cluster_field(&mut self, field: usize) -> Value {
        let fields = self.b.emit(Op::Special(Reg::TTMP0.plus(6)), Type::B32, &[]);
        let shifted = self.lshr(fields, 4 * field as u32);
        self.and(shifted, 15)
    }

    /// These fields stay the same as long as the wave runs.
    fn cluster_state(&mut self, first_bit: i32) -> Value {
        let mods = Modifiers { imm: IB_STS2 | first_bit << 6 | 3 << 11, ..Modifiers::default() };
        self.machine_promising(Isa::S_GETREG_B32, &[], mods, Flags::NO_EFFECTS)
    }
}
