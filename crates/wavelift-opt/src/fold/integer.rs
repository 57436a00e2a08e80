//! Arithmetic and comparisons on scalar integers of at most 64 bits.

use wavelift_ir::evaluate::{self, sign_extend};
use wavelift_ir::{BinaryOp, CastOp, Constant, Flags, IntPredicate, Op, Type, TypeKind, Value, address_space};

use super::{Folded, is_commutative};
use crate::function::Function;

/// How many operations with constants are looked through to compare two integers.
const MAX_LINE_DEPTH: usize = 4;

impl Function<'_> {
    pub(super) fn fold_integer(
        &mut self,
        op: BinaryOp,
        lhs: Value,
        rhs: Value,
        ty: Type,
        flags: Flags,
    ) -> Option<Folded> {
        use BinaryOp::*;
        let TypeKind::Int(bits @ ..=64) = self.module.types[ty] else { return None };
        let Some(right) = self.unsigned(rhs) else {
            return match op {
                And | Or if lhs == rhs => Some(Folded::Value(lhs)),
                Sub | Xor if lhs == rhs => Some(self.number(ty, 0)),
                Sub => self.distance(lhs, rhs, bits).map(|distance| self.number(ty, distance)),
                Shl | LShr | AShr if self.unsigned(lhs) == Some(0) => Some(Folded::Value(lhs)),
                And if bits == 1 => self.fold_interval(lhs, rhs).or_else(|| self.fold_interval(rhs, lhs)),
                _ => None,
            };
        };
        if let Some(left) = self.unsigned(lhs) {
            return Some(self.number(ty, evaluate::binary(op, left, right, bits)?));
        }
        let ones = evaluate::mask(bits);
        match (op, right) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul | UDiv | SDiv, 1) => return Some(Folded::Value(lhs)),
            (Mul | And, 0) | (URem | SRem, 1) => return Some(self.number(ty, 0)),
            (And, _) if right == ones => return Some(Folded::Value(lhs)),
            (Or, _) if right == ones => return Some(Folded::Value(rhs)),
            (Sub, _) => {
                // The least integer is its own negation, with the opposite effect on overflow.
                let kept = if right == 1 << (bits - 1) { Flags::empty() } else { flags & Flags::NSW };
                let rhs = self.int(ty, right.wrapping_neg() as i64);
                return Some(Folded::Op(Op::Binary { op: Add, lhs, rhs }, kept));
            }
            _ => {}
        }
        let inner = lhs.as_inst()?;
        match self[inner].op {
            Op::Binary { op: same, lhs, rhs: other } if same == op && is_commutative(op) => {
                let other = self.unsigned(other)?;
                let both = evaluate::binary(op, other, right, bits)?;
                let exact = i128::from(sign_extend(other, bits)) + i128::from(sign_extend(right, bits));
                let mut kept = if op == Add { flags & self[inner].flags } else { Flags::empty() };
                if exact != i128::from(sign_extend(both, bits)) {
                    kept -= Flags::NSW;
                }
                Some(Folded::Op(Op::Binary { op, lhs, rhs: self.int(ty, both as i64) }, kept))
            }
            Op::Cast { op: CastOp::SExt, value }
                if matches!(op, SDiv | SRem) && self.type_of(value) == Type::I32 && (1..1 << 31).contains(&right) =>
            {
                let rhs = self.int(Type::I32, right as i64);
                let value = self.emit(Op::Binary { op, lhs: value, rhs }, Type::I32).into();
                Some(Op::Cast { op: CastOp::SExt, value }.into())
            }
            Op::ICmp { predicate, lhs, rhs } if op == Xor => {
                Some(Op::ICmp { predicate: evaluate::inverse(predicate), lhs, rhs }.into())
            }
            Op::Cast { op: CastOp::ZExt, value } if op == And && self.type_of(value) == Type::I1 => {
                Some(if right & 1 == 1 { Folded::Value(lhs) } else { self.number(ty, 0) })
            }
            _ => None,
        }
    }

    /// `lhs - rhs`, if both are the same multiple of one value plus a constant, as the bounds of a loop over a tile are.
    fn distance(&self, lhs: Value, rhs: Value, bits: u32) -> Option<u64> {
        let [(left, scale, first), (right, other_scale, second)] = [lhs, rhs].map(|value| self.as_line(value));
        let is_parallel = left == right && (scale ^ other_scale) & evaluate::mask(bits) == 0;
        is_parallel.then(|| first.wrapping_sub(second) & evaluate::mask(bits))
    }

    /// An integer as `variable * scale + offset`, modulo its width.
    fn as_line(&self, mut variable: Value) -> (Value, u64, u64) {
        let (mut scale, mut offset) = (1_u64, 0_u64);
        for _ in 0..MAX_LINE_DEPTH {
            let Some(Op::Binary { op, lhs, rhs }) = self.op(variable) else { break };
            match (op, self.unsigned(rhs)) {
                (BinaryOp::Add, Some(term)) => offset = offset.wrapping_add(scale.wrapping_mul(term)),
                (BinaryOp::Mul, Some(factor)) => scale = scale.wrapping_mul(factor),
                (BinaryOp::Shl, Some(count @ ..64)) => scale <<= count,
                _ => break,
            }
            variable = lhs;
        }
        (variable, scale, offset)
    }

    /// `llvm.smulh` or `llvm.umulh`.
    pub(super) fn fold_high_product(&mut self, factors: [Value; 2], is_signed: bool, ty: Type) -> Option<Folded> {
        let TypeKind::Int(bits @ ..=64) = self.module.types[ty] else { return None };
        let extended = |factor| {
            if is_signed { self.signed(factor).map(i128::from) } else { self.unsigned(factor).map(i128::from) }
        };
        let high = match factors.map(extended) {
            [Some(left), Some(right)] => (left.wrapping_mul(right) >> bits) as u64,
            [Some(0), _] | [_, Some(0)] => 0,
            _ => return None,
        };
        Some(self.number(ty, high))
    }

    /// `x >= 0 && x < limit` is one unsigned comparison.
    fn fold_interval(&self, lower: Value, upper: Value) -> Option<Folded> {
        let (
            Op::ICmp { predicate: above, lhs: tested, rhs: start },
            Op::ICmp { predicate: IntPredicate::Slt, lhs, rhs },
        ) = (self.op(lower)?, self.op(upper)?)
        else {
            return None;
        };
        let is_natural = matches!((above, self.signed(start)?), (IntPredicate::Sgt, -1) | (IntPredicate::Sge, 0));
        (is_natural && lhs == tested && self.signed(rhs)? >= 0)
            .then_some(Op::ICmp { predicate: IntPredicate::Ult, lhs, rhs }.into())
    }

    pub(super) fn fold_comparison(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<Folded> {
        if lhs == rhs {
            return Some(self.truth(evaluate::compare(predicate, 0, 0, 1)));
        }
        if lhs.as_const().is_some() && rhs.as_const().is_none() {
            return Some(Op::ICmp { predicate: evaluate::swapped(predicate), lhs: rhs, rhs: lhs }.into());
        }
        if self.constant(rhs) == Some(&Constant::Zero) && self.is_flat_alloca(lhs) {
            let is_equality = matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
            return is_equality.then(|| self.truth(predicate == IntPredicate::Ne));
        }
        if rhs.as_const().is_none()
            && let TypeKind::Int(bits @ ..=64) = self.module.types[self.type_of(lhs)]
        {
            // Either side may wrap, so a distance says nothing of their order.
            let distance = self.distance(lhs, rhs, bits)?;
            let is_decided = distance == 0 || matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
            return is_decided.then(|| self.truth(evaluate::compare(predicate, distance, 0, bits)));
        }
        let (right, bits) = (self.unsigned(rhs)?, self.bits(self.type_of(rhs)));
        // The left side is one of two constants, and a boolean says which.
        let (condition, choices) = match self.op(lhs) {
            None if let Some(left) = self.unsigned(lhs) => (lhs, [left; 2]),
            _ if bits == 1 => (lhs, [1, 0]),
            Some(Op::Cast { op: CastOp::ZExt, value }) if self.type_of(value) == Type::I1 => (value, [1, 0]),
            Some(Op::Cast { op: CastOp::SExt, value }) if self.type_of(value) == Type::I1 => {
                (value, [evaluate::mask(bits), 0])
            }
            Some(Op::Select { condition, if_true, if_false }) => {
                (condition, [self.unsigned(if_true)?, self.unsigned(if_false)?])
            }
            _ => return None,
        };
        Some(match choices.map(|left| evaluate::compare(predicate, left, right, bits)) {
            [true, false] => Folded::Value(condition),
            [false, true] => self.negation(condition),
            [both, _] => self.truth(both),
        })
    }

    /// Such an address is not null, though the private one may be zero.
    fn is_flat_alloca(&self, pointer: Value) -> bool {
        let Some(Op::Cast { op: CastOp::AddrSpaceCast, value }) = self.op(pointer) else { return false };
        self.space_of(pointer) == Some(address_space::FLAT) && matches!(self.op(value), Some(Op::Alloca { .. }))
    }
}
