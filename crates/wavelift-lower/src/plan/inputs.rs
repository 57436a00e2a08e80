//! The dispatch state that code can read: where a kernel finds it, and where a callee does.

use wavelift_isa::Reg;
use wavelift_lir::Type;

bitflags::bitflags! {
    /// Pieces of dispatch state.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Inputs: u32 {
        const DISPATCH_PTR = 1;
        const QUEUE_PTR = 1 << 1;
        /// The address of the hidden kernel arguments.
        const HIDDEN_ARGUMENTS = 1 << 2;
        const DISPATCH_ID = 1 << 3;
        const WORKGROUP_X = 1 << 4;
        const WORKGROUP_Y = 1 << 5;
        const WORKGROUP_Z = 1 << 6;
        /// The kernel's row in the table of LDS addresses.
        const LDS_KERNEL_ID = 1 << 7;
        const WORKITEM_X = 1 << 8;
        const WORKITEM_Y = 1 << 9;
        const WORKITEM_Z = 1 << 10;
        /// Flat addresses reach scratch.
        const FLAT_SCRATCH = 1 << 11;
        const KERNARG_PTR = 1 << 12;
        // The hidden arguments that the runtime fills only on request.
        const HOSTCALL = 1 << 13;
        const MULTIGRID_SYNC = 1 << 14;
        const HEAP = 1 << 15;
        const DEFAULT_QUEUE = 1 << 16;
        const COMPLETION_ACTION = 1 << 17;
    }
}

/// The SGPRs in which a function receives each input.
pub(crate) const CALLEE_SGPRS: [(Inputs, Reg, Type); 8] = [
    (Inputs::DISPATCH_PTR, Reg::sgpr(4), Type::B64),
    (Inputs::QUEUE_PTR, Reg::sgpr(6), Type::B64),
    (Inputs::HIDDEN_ARGUMENTS, Reg::sgpr(8), Type::B64),
    (Inputs::DISPATCH_ID, Reg::sgpr(10), Type::B64),
    (Inputs::WORKGROUP_X, Reg::sgpr(12), Type::B32),
    (Inputs::WORKGROUP_Y, Reg::sgpr(13), Type::B32),
    (Inputs::WORKGROUP_Z, Reg::sgpr(14), Type::B32),
    (Inputs::LDS_KERNEL_ID, Reg::sgpr(15), Type::B32),
];
/// The VGPR in which a function receives the three work-item IDs.
pub(crate) const CALLEE_WORKITEM_IDS: Reg = Reg::vgpr(31);
/// The width of each ID where the three share a register.
pub(crate) const WORKITEM_ID_BITS: u32 = 10;

impl Inputs {
    pub const WORKGROUP: [Self; 3] = [Self::WORKGROUP_X, Self::WORKGROUP_Y, Self::WORKGROUP_Z];
    pub const WORKITEM: [Self; 3] = [Self::WORKITEM_X, Self::WORKITEM_Y, Self::WORKITEM_Z];
    pub const WORKGROUP_IDS: Self = Self::WORKGROUP_X.union(Self::WORKGROUP_Y).union(Self::WORKGROUP_Z);
    pub const WORKITEM_IDS: Self = Self::WORKITEM_X.union(Self::WORKITEM_Y).union(Self::WORKITEM_Z);
    /// All that a callee can be given.
    pub const FOR_CALLEES: Self = Self::from_bits_retain(Self::KERNARG_PTR.bits() - 1);

    /// The input that `amdgpu-no-<name>` rules out, if any.
    pub fn named(name: &str) -> Self {
        match name {
            "dispatch-ptr" => Self::DISPATCH_PTR,
            "queue-ptr" => Self::QUEUE_PTR,
            "implicitarg-ptr" => Self::HIDDEN_ARGUMENTS,
            "dispatch-id" => Self::DISPATCH_ID,
            "workgroup-id-x" => Self::WORKGROUP_X,
            "workgroup-id-y" => Self::WORKGROUP_Y,
            "workgroup-id-z" => Self::WORKGROUP_Z,
            "lds-kernel-id" => Self::LDS_KERNEL_ID,
            "workitem-id-x" => Self::WORKITEM_X,
            "workitem-id-y" => Self::WORKITEM_Y,
            "workitem-id-z" => Self::WORKITEM_Z,
            "flat-scratch-init" => Self::FLAT_SCRATCH,
            "hostcall-ptr" => Self::HOSTCALL,
            "multigrid-sync-arg" => Self::MULTIGRID_SYNC,
            "heap-ptr" => Self::HEAP,
            "default-queue" => Self::DEFAULT_QUEUE,
            "completion-action" => Self::COMPLETION_ACTION,
            _ => Self::empty(),
        }
    }

    /// The input that an intrinsic depends on, if any.
    pub fn read_by(intrinsic: wavelift_ir::Intrinsic) -> Self {
        use wavelift_ir::Intrinsic::*;
        match intrinsic {
            AMDGCN_DISPATCH_PTR => Self::DISPATCH_PTR,
            AMDGCN_QUEUE_PTR => Self::QUEUE_PTR,
            AMDGCN_IMPLICITARG_PTR => Self::HIDDEN_ARGUMENTS,
            AMDGCN_DISPATCH_ID => Self::DISPATCH_ID,
            AMDGCN_WORKGROUP_ID_X | AMDGCN_CLUSTER_ID_X => Self::WORKGROUP_X,
            AMDGCN_WORKGROUP_ID_Y | AMDGCN_CLUSTER_ID_Y => Self::WORKGROUP_Y,
            AMDGCN_WORKGROUP_ID_Z | AMDGCN_CLUSTER_ID_Z => Self::WORKGROUP_Z,
            AMDGCN_LDS_KERNEL_ID => Self::LDS_KERNEL_ID,
            AMDGCN_WORKITEM_ID_X => Self::WORKITEM_X,
            AMDGCN_WORKITEM_ID_Y => Self::WORKITEM_Y,
            AMDGCN_WORKITEM_ID_Z => Self::WORKITEM_Z,
            AMDGCN_ADDRSPACECAST_NONNULL | FRAMEADDRESS | SPONENTRY => Self::FLAT_SCRATCH,
            AMDGCN_KERNARG_SEGMENT_PTR => Self::KERNARG_PTR,
            _ => Self::empty(),
        }
    }
}

/// The registers in which the dispatcher hands a kernel what its body reads.
#[derive(Clone, Debug, Default)]
pub struct InputRegisters {
    /// The address of the dispatch packet.
    pub dispatch_ptr: Option<Reg>,
    /// The address of the queue.
    pub queue_ptr: Option<Reg>,
    /// The dispatch's number.
    pub dispatch_id: Option<Reg>,
    /// The workgroup's position along each axis.
    pub workgroup_ids: [Option<Reg>; 3],
    /// The last axis whose work-item ID is initialized.
    pub last_workitem_id: u8,
}
