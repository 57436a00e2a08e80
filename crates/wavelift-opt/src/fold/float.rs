//! Floating-point identities, and arithmetic on `float` and `double` constants.
//!
//! Constants are folded only if the operands and the result are normal or zero, so that neither the denormal mode nor
//! the payload of a NaN can matter. Where the mode may change, only exact conversions, signs and comparisons are.

use wavelift_ir::{BinaryOp, Constant, Flags, FloatPredicate, Op, Type, Value};

use super::Folded;
use crate::function::Function;

impl Function<'_> {
    /// The value of a constant that is normal or zero.
    pub(super) fn real(&self, value: Value) -> Option<f64> {
        let &Constant::Float(bits) = self.constant(value)? else { return None };
        match self.type_of(value) {
            Type::FLOAT => Some(f32::from_bits(bits as u32)).filter(|it| it.is_normal() || *it == 0.0).map(f64::from),
            Type::DOUBLE => Some(f64::from_bits(bits)).filter(|it| it.is_normal() || *it == 0.0),
            Type::HALF if bits & 0x7fff == 0 => Some(if bits == 0 { 0.0 } else { -0.0 }),
            Type::HALF if bits == 0x3c00 => Some(1.0),
            _ => None,
        }
    }

    /// `value` rounded to `ty`, if both are normal or it is zero, and the direction of rounding is known or immaterial.
    pub(super) fn rounded(&mut self, ty: Type, value: f64) -> Option<Folded> {
        let bits = match ty {
            Type::FLOAT if self.has_varying_mode && f64::from(value as f32) != value => return None,
            Type::FLOAT if value == 0.0 || value.abs() >= f32::MIN_POSITIVE.into() && (value as f32).is_finite() => {
                (value as f32).to_bits().into()
            }
            Type::DOUBLE if value == 0.0 || value.is_normal() => value.to_bits(),
            _ => return None,
        };
        Some(Folded::Value(self.intern(ty, Constant::Float(bits))))
    }

    pub(super) fn fold_float(
        &mut self,
        op: BinaryOp,
        lhs: Value,
        rhs: Value,
        ty: Type,
        flags: Flags,
    ) -> Option<Folded> {
        use BinaryOp::{FAdd, FDiv, FMul, FSub};
        let right = self.real(rhs).filter(|_| !self.has_varying_mode)?;
        if let Some(left) = self.real(lhs) {
            // A double has more than twice a float's digits, so rounding twice gives what rounding once does.
            let result = match op {
                FAdd => left + right,
                FSub => left - right,
                FMul => left * right,
                FDiv => left / right,
                _ => return None,
            };
            return self.rounded(ty, result);
        }
        let is_identity = match op {
            FAdd | FSub => right == 0.0 && (flags.contains(Flags::NSZ) || right.is_sign_negative() == (op == FAdd)),
            FMul | FDiv => right == 1.0,
            _ => false,
        };
        if is_identity {
            return Some(Folded::Value(lhs));
        }
        if lhs.as_inst().is_some()
            && let Some(choice) = self.fold_into_arms(lhs, |f, arm| f.fold_float(op, arm, rhs, ty, flags))
        {
            return Some(choice);
        }
        let is_power_of_two = right.to_bits() << 12 == 0;
        match op {
            FMul if right == -1.0 => Some(Folded::Op(Op::FNeg { value: lhs }, flags)),
            FDiv if is_power_of_two || flags.contains(Flags::ARCP) => {
                let Folded::Value(rhs) = self.rounded(ty, 1.0 / right)? else { return None };
                Some(Folded::Op(Op::Binary { op: FMul, lhs, rhs }, flags))
            }
            _ => None,
        }
    }

    pub(super) fn fold_negation(&mut self, value: Value, ty: Type) -> Option<Folded> {
        match (self.op(value), self.constant(value)) {
            (Some(Op::FNeg { value }), _) => Some(Folded::Value(value)),
            (_, Some(&Constant::Float(bits))) => {
                Some(Folded::Value(self.intern(ty, Constant::Float(bits ^ 1 << (self.bits(ty) - 1)))))
            }
            _ => None,
        }
    }

    pub(super) fn fold_float_comparison(
        &mut self,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Option<Folded> {
        // As a number, a predicate has a bit for each of equal, greater and less.
        let outcome = match self.real(lhs)?.partial_cmp(&self.real(rhs)?)? {
            std::cmp::Ordering::Equal => 1,
            std::cmp::Ordering::Greater => 2,
            std::cmp::Ordering::Less => 4,
        };
        Some(self.truth(predicate as u8 & outcome != 0))
    }
}
