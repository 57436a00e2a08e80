//! Conversions of constants, and pairs of conversions that are one or none.

use wavelift_ir::{CastOp, Constant, Op, Type, TypeKind, Value, address_space};

use super::Folded;
use crate::function::Function;

impl Function<'_> {
    pub(super) fn fold_cast(&mut self, op: CastOp, value: Value, ty: Type) -> Option<Folded> {
        use CastOp::*;
        if self.type_of(value) == ty {
            return Some(Folded::Value(value));
        }
        let (first, source) = match (self.op(value), self.constant(value)) {
            (Some(Op::Cast { op, value }), _) => (op, value),
            (_, Some(&Constant::Cast { op, value })) => (op, value.into()),
            (_, Some(_)) => return self.convert_constant(op, value, ty),
            (Some(Op::InsertElement { element, index, .. }), _)
                if op == Bitcast
                    && self.module.types.member_count(self.type_of(value)) == 1
                    && self.unsigned(index)? == 0 =>
            {
                return Some(Op::Cast { op, value: element }.into());
            }
            (Some(Op::Select { .. }), _) if matches!(op, SiToFp | UiToFp) => {
                return self.fold_into_arms(value, |f, arm| f.convert_constant(op, arm, ty));
            }
            _ => return None,
        };
        let (from, between) = (self.type_of(source), self.type_of(value));
        let once = |op| Some(if from == ty { Folded::Value(source) } else { Op::Cast { op, value: source }.into() });
        match (first, op) {
            (ZExt, ZExt | SExt) | (SExt, SExt) | (Trunc, Trunc) | (Bitcast, Bitcast) => once(first),
            (ZExt | SExt, Trunc) => once(if self.bits(from) < self.bits(ty) { first } else { Trunc }),
            (FpExt, FpTrunc) if from == ty && !self.has_varying_mode => once(op),
            (PtrToInt, IntToPtr) | (IntToPtr, PtrToInt) if from == ty && self.bits(from) == self.bits(between) => {
                once(op)
            }
            // The other way round, the casts say which space a flat pointer is in.
            (AddrSpaceCast, AddrSpaceCast) if from == ty && self.space_of(value) == Some(address_space::FLAT) => {
                once(op)
            }
            _ => None,
        }
    }

    fn convert_constant(&mut self, op: CastOp, value: Value, ty: Type) -> Option<Folded> {
        use CastOp::*;
        let is_number = matches!(self.module.types[ty], TypeKind::Int(..=64));
        let is_real = (Type::HALF..=Type::DOUBLE).contains(&ty);
        // Every integer below 2^53 is a double, so there is one rounding.
        let exactly = |number: i64| (number.unsigned_abs() < 1 << 53).then_some(number as f64);
        match (op, self.constant(value)?) {
            (Trunc | Bitcast, Constant::Undef) => Some(Folded::Value(self.intern(ty, Constant::Undef))),
            (Trunc | ZExt | Bitcast, &(Constant::Int(bits) | Constant::Float(bits))) if is_number => {
                Some(self.number(ty, bits))
            }
            (Bitcast, &(Constant::Int(bits) | Constant::Float(bits))) if is_real => {
                Some(Folded::Value(self.intern(ty, Constant::Float(bits))))
            }
            (Bitcast, Constant::Zero | Constant::Int(0) | Constant::Float(0)) => {
                Some(Folded::Value(self.module.constants.zero(&self.module.types, ty).into()))
            }
            (SExt, _) => Some(self.number(ty, self.signed(value)? as u64)),
            (SiToFp, _) => self.rounded(ty, exactly(self.signed(value)?)?),
            (UiToFp, _) => self.rounded(ty, exactly(self.unsigned(value)?.try_into().ok()?)?),
            (FpExt | FpTrunc, _) => self.rounded(ty, self.real(value)?),
            (AddrSpaceCast, Constant::Global(_) | Constant::Gep { .. }) => {
                let constant = Constant::Cast { op, value: value.as_const()? };
                Some(Folded::Value(self.intern(ty, constant)))
            }
            _ => None,
        }
    }
}
