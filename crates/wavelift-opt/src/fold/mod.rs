//! Rewrites of one instruction that look only at it and at what gives its operands.
//!
//! No rule spreads `undef` or `poison` through arithmetic, and none adds more than one instruction. That one goes to the
//! end of the open block.

mod aggregate;
mod cast;
mod float;
mod integer;
mod memory;

use wavelift_ir::{
    BinaryOp, CastOp, Flags, Inst, IntPredicate, Intrinsic, Op, Type, TypeKind, Value, address_space, evaluate,
};

use crate::function::Function;
use crate::intrinsics::Known;

/// How many rules may apply to one instruction in turn.
const MAX_REWRITES: usize = 6;

enum Folded {
    /// It is this value.
    Value(Value),
    /// It is this operation with these flags.
    Op(Op, Flags),
}

impl From<Op> for Folded {
    fn from(op: Op) -> Self {
        Self::Op(op, Flags::empty())
    }
}

impl Function<'_> {
    /// Simplifies `inst` in place, or gives the value that can stand for it.
    pub fn fold(&mut self, inst: Inst, has_changed: &mut bool) -> Option<Value> {
        self.at(inst);
        for _ in 0..MAX_REWRITES {
            match self.fold_once(inst)? {
                Folded::Value(value) => return Some(value),
                Folded::Op(op, flags) => (self[inst].op, self[inst].flags, *has_changed) = (op, flags, true),
            }
        }
        None
    }

    fn fold_once(&mut self, inst: Inst) -> Option<Folded> {
        let (ty, flags) = (self[inst].ty, self[inst].flags);
        match self[inst].op {
            Op::Binary { op, lhs, rhs }
                if is_commutative(op) && lhs.as_const().is_some() && rhs.as_const().is_none() =>
            {
                Some(Folded::Op(Op::Binary { op, lhs: rhs, rhs: lhs }, flags))
            }
            Op::Binary { op, lhs, rhs } if op.is_float() => self.fold_float(op, lhs, rhs, ty, flags),
            Op::Binary { op, lhs, rhs } => self.fold_integer(op, lhs, rhs, ty, flags),
            Op::FNeg { value } => self.fold_negation(value, ty),
            Op::Cast { op, value } => self.fold_cast(op, value, ty),
            Op::ICmp { predicate, lhs, rhs } if ty == Type::I1 => self.fold_comparison(predicate, lhs, rhs),
            Op::FCmp { predicate, lhs, rhs } => self.fold_float_comparison(predicate, lhs, rhs),
            Op::Select { condition, if_true, if_false } => self.fold_select(condition, if_true, if_false, ty, flags),
            Op::Freeze { value } => self.unsigned(value).map(|_| Folded::Value(value)),
            Op::ExtractElement { vector, index } => self.fold_extract_element(vector, index, ty),
            Op::InsertElement { vector, element, index } => self.fold_insert_element(vector, element, index, ty),
            Op::ExtractValue { aggregate, indices } => self.fold_extract_value(aggregate, indices, ty),
            Op::Gep { .. } => self.fold_gep(inst),
            Op::Load { pointer, access } if self.is_plain(inst, access) => self.fold_load(pointer, ty),
            Op::Call { args, .. } => {
                let first = *self.code[args].first()?;
                match self.intrinsic(inst)? {
                    Known::Expect => Some(Folded::Value(first)),
                    Known::IsConstant => self.unsigned(first).map(|_| self.truth(true)),
                    Known::IsInSpace(space) => self.fold_space_test(first, space),
                    Known::HighProduct(is_signed) => self.fold_high_product([first, self.code[args][1]], is_signed, ty),
                    Known::Extreme(predicate) => {
                        let second = self.code[args][1];
                        let holds =
                            evaluate::compare(predicate, self.unsigned(first)?, self.unsigned(second)?, self.bits(ty));
                        Some(Folded::Value(if holds { first } else { second }))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn number(&mut self, ty: Type, value: u64) -> Folded {
        Folded::Value(self.int(ty, value as i64))
    }

    fn truth(&mut self, value: bool) -> Folded {
        self.number(Type::I1, value.into())
    }

    fn negation(&mut self, value: Value) -> Folded {
        Op::Binary { op: BinaryOp::Xor, lhs: value, rhs: self.int(Type::I1, 1) }.into()
    }

    /// The boolean that `value` is the opposite of.
    pub fn negated(&self, value: Value) -> Option<Value> {
        let Op::Binary { op: BinaryOp::Xor, lhs, rhs } = self.op(value)? else { return None };
        (self.type_of(value) == Type::I1 && self.unsigned(rhs) == Some(1)).then_some(lhs)
    }

    fn fold_select(
        &mut self,
        condition: Value,
        if_true: Value,
        if_false: Value,
        ty: Type,
        flags: Flags,
    ) -> Option<Folded> {
        if let Some(bit) = self.unsigned(condition) {
            return Some(Folded::Value(if bit == 1 { if_true } else { if_false }));
        }
        if if_true == if_false {
            return Some(Folded::Value(if_true));
        }
        if let Some(condition) = self.negated(condition) {
            return Some(Folded::Op(Op::Select { condition, if_true: if_false, if_false: if_true }, flags));
        }
        match (self.op(if_true), self.op(if_false)) {
            (Some(Op::Select { condition: inner, if_true, .. }), _) if inner == condition => {
                return Some(Folded::Op(Op::Select { condition, if_true, if_false }, flags));
            }
            (_, Some(Op::Select { condition: inner, if_false, .. })) if inner == condition => {
                return Some(Folded::Op(Op::Select { condition, if_true, if_false }, flags));
            }
            _ => {}
        }
        match (self.unsigned(if_true), self.unsigned(if_false), self.op(condition)) {
            (Some(1), Some(0), _) if ty == Type::I1 => Some(Folded::Value(condition)),
            (Some(0), Some(1), _) if ty == Type::I1 => Some(self.negation(condition)),
            (Some(1), Some(0), _) => Some(Op::Cast { op: CastOp::ZExt, value: condition }.into()),
            (_, _, Some(Op::ICmp { predicate, lhs, rhs }))
                if matches!(self.module.types[ty], TypeKind::Int(8..=32)) =>
            {
                let predicate = match (if_true, if_false) {
                    arms if arms == (lhs, rhs) => predicate,
                    arms if arms == (rhs, lhs) => evaluate::swapped(predicate),
                    _ => return None,
                };
                let intrinsic = match predicate {
                    IntPredicate::Sgt | IntPredicate::Sge => Intrinsic::SMAX,
                    IntPredicate::Slt | IntPredicate::Sle => Intrinsic::SMIN,
                    IntPredicate::Ugt | IntPredicate::Uge => Intrinsic::UMAX,
                    IntPredicate::Ult | IntPredicate::Ule => Intrinsic::UMIN,
                    IntPredicate::Eq | IntPredicate::Ne => return None,
                };
                Some(self.intrinsic_call(intrinsic, ty, &[lhs, rhs], &[0]).into())
            }
            _ => None,
        }
    }

    /// An operation on a choice between two constants is a choice between its results, if `apply` knows both.
    fn fold_into_arms(&mut self, select: Value, apply: impl Fn(&mut Self, Value) -> Option<Folded>) -> Option<Folded> {
        let Op::Select { condition, if_true, if_false } = self.op(select)? else { return None };
        if_true.as_const().and(if_false.as_const())?;
        match [if_true, if_false].map(|arm| apply(self, arm)) {
            [Some(Folded::Value(if_true)), Some(Folded::Value(if_false))] => {
                Some(Op::Select { condition, if_true, if_false }.into())
            }
            _ => None,
        }
    }

    /// A pointer from another space is not in this one. One from this space may be null, which is in none.
    fn fold_space_test(&mut self, pointer: Value, space: u32) -> Option<Folded> {
        let Op::Cast { op: CastOp::AddrSpaceCast, value } = self.op(pointer)? else { return None };
        let from = self.space_of(value)?;
        (from != space && (address_space::GLOBAL..=address_space::PRIVATE).contains(&from)).then(|| self.truth(false))
    }
}

pub(crate) fn is_commutative(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Add | Mul | And | Or | Xor | FAdd | FMul)
}
