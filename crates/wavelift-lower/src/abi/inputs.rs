//! Reads dispatch state, in a kernel or in a callee.

use wavelift_isa::Reg;
use wavelift_lir::{Op, Type, Value};
use wavelift_target::Features;

use crate::lowering::Lowering;
use crate::plan::inputs::{CALLEE_SGPRS, CALLEE_WORKITEM_IDS, Inputs, WORKITEM_ID_BITS};

impl Lowering<'_> {
    /// The value of one input that [`Inputs::read_by`] gives, other than [`Inputs::FLAT_SCRATCH`].
    pub(super) fn read_input(&mut self, input: Inputs) -> Value {
        if let Some(axis) = Inputs::WORKITEM.iter().position(|&id| id == input) {
            return self.workitem_id(axis);
        }
        let workgroup_axis = Inputs::WORKGROUP.iter().position(|&id| id == input);
        if let Some(axis) = workgroup_axis.filter(|_| self.has(Features::ARCHITECTED_SGPRS)) {
            let id = self.architected_workgroup_id(axis);
            return if self.has(Features::CLUSTERS) { self.workgroup_id_in_grid(id, axis) } else { id };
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

    /// x is in `ttmp9`, and y and z are the halves of `ttmp7`. In a cluster, they are the cluster's.
    pub(super) fn architected_workgroup_id(&mut self, axis: usize) -> Value {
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
