//! `getelementptr` and `alloca`.

use wavelift_ir::{self as ir, TypeKind, address_space};
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::context::{SlotData, SlotKind};

use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts, SharedSlot, one_part};
use crate::plan::is_static_alloca;

impl Lowering<'_> {
    /// `getelementptr`, whose result has the type `ty`. The first part of any pointer is what an offset is added to.
    pub fn element_pointer(
        &mut self,
        ty: ir::Type,
        source: ir::Type,
        base: ir::Value,
        indices: &[ir::Value],
        promises: ir::Flags,
    ) -> Result<Parts> {
        let (types, shape) = (&self.module.types, self.shape(ty));
        if types.address_space(ty) == Some(address_space::BUFFER_RESOURCE) {
            return unsupported!("a buffer resource (address space 8) cannot be indexed");
        }
        // Most take one step from one pointer, by an index of its own width.
        if let &[index] = indices
            && shape.is_plain_scalar()
            && self.shape_of(index).bits == shape.bits
        {
            let (pointer, index) = (self.scalar(base), self.scalar(index));
            return Ok(one_part(self.step_pointer(pointer, index, types.size(source), promises)));
        }
        let mut parts = self.parts(base);
        let stride = shape.element().parts as usize;
        if parts.len() < shape.parts as usize {
            parts = parts.repeat(shape.lanes as usize).into();
        }
        let mut current = source;
        for (step, &index) in indices.iter().enumerate() {
            let ints = self.ints(index);
            let mut field_offset = None;
            match &types[current] {
                _ if step == 0 => {}
                TypeKind::Struct { fields, .. } => {
                    let field = self.b.constant(ints[0].value()).unwrap_or(0) as usize;
                    field_offset = Some(types.field_offsets(current)[field]);
                    current = fields[field];
                }
                &(TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) => current = element,
                _ => {}
            }
            for (lane, pointer) in parts.iter_mut().step_by(stride).enumerate() {
                let width = self.b[*pointer].ty.bits();
                let (index, scale) = match field_offset {
                    Some(offset) => (self.like(*pointer, offset), 1),
                    None => (self.resize(&ints[lane % ints.len()], width, true).value(), types.size(current)),
                };
                *pointer = self.step_pointer(*pointer, index, scale, promises);
            }
        }
        Ok(parts)
    }

    fn step_pointer(&mut self, pointer: Value, index: Value, scale: u64, promises: ir::Flags) -> Value {
        let is_forward = self.significant_bits(index) < self.b[index].ty.bits();
        let mut flags = Flags::empty();
        flags.set(Flags::NUW, promises.contains(ir::Flags::NUW) || promises.contains(ir::Flags::NUSW) && is_forward);
        flags.set(Flags::IN_BOUNDS, promises.contains(ir::Flags::INBOUNDS));
        self.b.offset_pointer(pointer, index, scale, flags)
    }

    /// The size of an alloca whose count is a constant.
    pub(super) fn alloca_size(&self, inst: ir::Inst) -> Option<u64> {
        let ir::Op::Alloca { allocated, count, .. } = self.body[inst].op else { return None };
        Some(self.module.types.size(allocated).saturating_mul(self.module.int_value(count)?))
    }

    pub fn lower_alloca(&mut self, inst: ir::Inst, count: ir::Value, align: ir::Align) -> Result {
        if !is_static_alloca(self.body, inst, count) {
            return self.lower_dynamic_alloca(inst);
        }
        let Some(size) = self.alloca_size(inst) else {
            return unsupported!("the count of an alloca must not be undefined or a constant expression");
        };
        let object = self.object_of(inst.into());
        let (needed, limit) = (size.max(align.bytes()), self.b.context.subtarget.max_scratch_bytes());
        let address = if self.is_promoted(object) {
            self.b.b32(0)
        } else if needed > limit.into() {
            return unsupported!("this needs {needed} bytes of scratch, and a work-item can have {limit}");
        } else {
            let mut own = SharedSlot { size, align: align.bytes(), slot: None };
            let SharedSlot { size, align, slot } = self.variables.shared_slots.get_mut(&object).unwrap_or(&mut own);
            let data =
                SlotData { kind: SlotKind::Variable, size: (*size).max(1) as u32, align: *align as u32, offset: 0 };
            let slot = *slot.get_or_insert_with(|| self.b.context_mut().frame.slots.push(data));
            self.b.emit(Op::SlotAddress(slot), Type::B32, &[])
        };
        self.define(inst, &[address]);
        Ok(())
    }
}
