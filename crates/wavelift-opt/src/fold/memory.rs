//! Addresses at constant offsets, and loads from constant variables.

use wavelift_ir::{CastOp, Constant, Flags, Inst, Linkage, Op, Type, TypeKind, Value, address_space};

use super::Folded;
use crate::function::Function;

impl Function<'_> {
    /// Gives constant offsets one spelling, a single step over bytes, so that equal addresses get one number.
    pub(super) fn fold_gep(&mut self, inst: Inst) -> Option<Folded> {
        let (mut base, mut offset) = self.constant_step(inst.into())?;
        let Op::Gep { source, indices, .. } = self[inst].op else { return None };
        let mut flags = self[inst].flags;
        if let Some((inner, (below, more))) = base.as_inst().zip(self.constant_step(base)) {
            (base, offset) = (below, offset.wrapping_add(more));
            // Two steps that stay in one object are one that does. Without that the sum may wrap.
            let both = flags & self[inner].flags;
            flags = if both.contains(Flags::INBOUNDS) { both } else { Flags::empty() };
        } else if offset != 0 && source == Type::I8 && self.type_of(self.code[indices][0]) == Type::I64 {
            return None;
        }
        if offset == 0 {
            return Some(Folded::Value(base));
        }
        let index = self.int(Type::I64, offset);
        Some(Folded::Op(Op::Gep { source: Type::I8, base, indices: self.code.add_values(&[index]) }, flags))
    }

    /// The device libraries read their control constants so.
    pub(super) fn fold_load(&mut self, pointer: Value, ty: Type) -> Option<Folded> {
        let (mut base, mut offset) = self.base_and_offset(pointer);
        if let &Constant::Cast { op: CastOp::AddrSpaceCast, value } = self.constant(base)? {
            let (inner, more) = self.base_and_offset(value.into());
            (base, offset) = (inner, offset.checked_add(more)?);
        }
        let &Constant::Global(global) = self.constant(base)? else { return None };
        let (data, variable) = (&self.module[global], self.module[global].variable()?);
        let may_differ = variable.is_externally_initialized
            || matches!(data.linkage, Linkage::Weak | Linkage::LinkOnce | Linkage::Common | Linkage::Appending)
            || data.address_space == address_space::LOCAL;
        let mut constant = variable.initializer.filter(|_| variable.is_constant && !may_differ)?;
        let mut offset = u64::try_from(offset).ok()?;
        loop {
            let (types, whole) = (&self.module.types, self.module.constants.ty(constant));
            let (index, start) = match types[whole] {
                _ if offset == 0 && whole == ty => return Some(Folded::Value(constant.into())),
                TypeKind::Array { element, .. } => {
                    (offset.checked_div(types.size(element))?, offset - offset.checked_rem(types.size(element))?)
                }
                TypeKind::Struct { .. } => {
                    let starts = types.field_offsets(whole);
                    let field = starts.partition_point(|&start| start <= offset).checked_sub(1)?;
                    (field as u64, starts[field])
                }
                _ => {
                    let is_number = |ty| (types.is_int(ty) || types.is_float(ty)) && types.bits(ty).is_multiple_of(8);
                    let is_same_bits =
                        offset == 0 && is_number(ty) && is_number(whole) && types.bits(ty) == types.bits(whole);
                    return is_same_bits.then(|| self.fold_cast(CastOp::Bitcast, constant.into(), ty))?;
                }
            };
            let member = types.member(whole, index)?;
            (constant, offset) = (self.constant_member(constant, index, member)?, offset - start);
        }
    }
}
