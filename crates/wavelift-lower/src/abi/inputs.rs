//! The dispatch state that code can read: where a kernel finds it, and where a callee does.

use wavelift_isa::Reg;
use wavelift_lir::{Op, Type, Value};
use wavelift_target::Features;

use crate::lowering::Lowering;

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
pub(super) const CALLEE_SGPRS: [(Inputs, Reg, Type); 8] = [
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
pub(super) const CALLEE_WORKITEM_IDS: Reg = Reg::vgpr(31);
/// The width of each ID where the three share a register.
const WORKITEM_ID_BITS: u32 = 10;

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
            AMDGCN_WORKGROUP_ID_X => Self::WORKGROUP_X,
            AMDGCN_WORKGROUP_ID_Y => Self::WORKGROUP_Y,
            AMDGCN_WORKGROUP_ID_Z => Self::WORKGROUP_Z,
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

impl Lowering<'_> {
    /// The value of one input that [`Inputs::read_by`] gives, other than [`Inputs::FLAT_SCRATCH`].
    pub(super) fn read_input(&mut self, input: Inputs) -> Value {
        if let Some(axis) = Inputs::WORKITEM.iter().position(|&id| id == input) {
            return self.workitem_id(axis);
        }
        let workgroup_axis = Inputs::WORKGROUP.iter().position(|&id| id == input);
        if let Some(axis) = workgroup_axis.filter(|_| self.has(Features::ARCHITECTED_SGPRS)) {
            return self.architected_workgroup_id(axis);
        }
        let Some(kernel) = &self.abi.own.kernel else {
            return match CALLEE_SGPRS.iter().find(|entry| entry.0 == input) {
                Some(&(_, register, ty)) => self.input_in(input, register, ty),
                // Outside a kernel, LLVM defines the address of the kernel arguments to be null.
                None => self.b.b64(0),
            };
        };
        let (register, ty) = match (input, workgroup_axis) {
            (_, Some(axis)) => (kernel.registers.workgroup_ids[axis], Type::B32),
            (Inputs::DISPATCH_PTR, _) => (kernel.registers.dispatch_ptr, Type::B64),
            (Inputs::QUEUE_PTR, _) => (kernel.registers.queue_ptr, Type::B64),
            (Inputs::DISPATCH_ID, _) => (kernel.registers.dispatch_id, Type::B64),
            (Inputs::LDS_KERNEL_ID, _) => return self.b.b32(kernel.lds_id),
            (Inputs::HIDDEN_ARGUMENTS, _) => return self.kernarg_address(kernel.kernarg.hidden_offset),
            _ => (kernel.entry.kernarg_segment_ptr, Type::B64),
        };
        match register {
            Some(register) => self.input_in(input, register, ty),
            None => self.b.int(ty, 0),
        }
    }

    fn input_in(&mut self, input: Inputs, register: Reg, ty: Type) -> Value {
        let value = self.b.input(register, ty);
        // HSA aligns packets to 64 bytes and kernel arguments to 16, and the hidden ones start at a multiple of 8.
        if input.intersects(Inputs::DISPATCH_PTR | Inputs::KERNARG_PTR | Inputs::HIDDEN_ARGUMENTS) {
            self.b.assume_zeros(value, 3);
        }
        value
    }

    /// x is in `ttmp9`, and y and z are the halves of `ttmp7`.
    fn architected_workgroup_id(&mut self, axis: usize) -> Value {
        let register = self.b.emit(Op::Special(Reg::TTMP0.plus(if axis == 0 { 9 } else { 7 })), Type::B32, &[]);
        match axis {
            0 => register,
            1 => self.and(register, 0xffff),
            _ => self.lshr(register, 16),
        }
    }

    /// The bits that the work-item ID on an axis may have set.
    fn workitem_id_mask(&self, axis: usize) -> u32 {
        (self.abi.own.max_workitem_ids[axis] + 1).next_power_of_two() - 1
    }

    fn workitem_id(&mut self, axis: usize) -> Value {
        let mask = self.workitem_id_mask(axis);
        if mask == 0 {
            return self.b.b32(0);
        }
        if self.abi.own.kernel.is_some() && !self.has(Features::PACKED_TID) {
            let id = self.b.input(Reg::vgpr(axis as u16), Type::B32);
            self.b.assume_zeros(id, (!mask).into());
            return id;
        }
        let packed = self.packed_workitem_ids(Inputs::empty());
        let shifted = self.lshr(packed, WORKITEM_ID_BITS * axis as u32);
        self.and(shifted, mask)
    }

    /// A dword with the work-item IDs side by side. It holds at least those that are `wanted`.
    pub(super) fn packed_workitem_ids(&mut self, wanted: Inputs) -> Value {
        let Some(kernel) = &self.abi.own.kernel else { return self.b.input(CALLEE_WORKITEM_IDS, Type::B32) };
        let axes = 0..=usize::from(kernel.registers.last_workitem_id);
        if self.has(Features::PACKED_TID) {
            // The dispatcher clears the fields that the descriptor does not ask for.
            let possible =
                axes.fold(0, |bits, axis| bits | self.workitem_id_mask(axis) << (WORKITEM_ID_BITS * axis as u32));
            let packed = self.b.input(Reg::vgpr(0), Type::B32);
            self.b.assume_zeros(packed, (!possible).into());
            return packed;
        }
        let zero = self.b.b32(0);
        axes.filter(|&axis| wanted.contains(Inputs::WORKITEM[axis])).fold(zero, |packed, axis| {
            let id = self.workitem_id(axis);
            let field = self.shl(id, WORKITEM_ID_BITS * axis as u32);
            self.or(packed, field)
        })
    }
}
