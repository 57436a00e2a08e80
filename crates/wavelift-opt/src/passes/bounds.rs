//! Uses the ranges of integers: decides comparisons, makes signed division unsigned, and marks sums that cannot wrap.
//!
//! The flags carry what is known of loop counters and clamps down to LIR, whose known bits cannot see it. Cost: linear.

use wavelift_ir::{BinaryOp, CastOp, Flags, Inst, IntPredicate, Op, Type, TypeKind, Value, evaluate};

use crate::analysis::ranges::{Range, Ranges};
use crate::function::Function;

/// Returns whether a value has been replaced. New flags and signs give no other pass work.
pub(crate) fn use_bounds(f: &mut Function<'_>) -> bool {
    let (ranges, mut has_replaced) = (Ranges::of(f), false);
    for block in f.blocks.keys() {
        for inst in f.reopen(block) {
            match improve(f, &ranges, inst) {
                Some(value) => {
                    f.replace(inst, value);
                    has_replaced = true;
                }
                None => f.keep(inst),
            }
        }
    }
    if has_replaced {
        f.apply_replacements();
    }
    has_replaced
}

/// Rewrites `inst` in place, or gives the value that can stand for it.
fn improve(f: &mut Function<'_>, ranges: &Ranges, inst: Inst) -> Option<Value> {
    use BinaryOp::*;
    let range = |value| matches!(f.module.types[f.type_of(value)], TypeKind::Int(..=64)).then(|| ranges.get(f, value));
    match f[inst].op {
        Op::ICmp { predicate, lhs, rhs } => {
            let holds = decide(predicate, range(lhs)?, range(rhs)?)?;
            return Some(f.int(Type::I1, holds.into()));
        }
        Op::Cast { op: CastOp::SExt, value } if range(value)?.least >= 0 => {
            (f[inst].op, f[inst].flags) = (Op::Cast { op: CastOp::ZExt, value }, Flags::NNEG);
        }
        Op::Binary { op, lhs, rhs } => {
            let (left, right) = (range(lhs)?, range(rhs)?);
            let is_natural = left.least >= 0 && right.least >= 0;
            let is_below_divisor = left.most < right.least
                && (is_natural || matches!(op, SDiv | SRem) && right.least > 0 && left.least > -right.least);
            match op {
                URem | SRem if is_below_divisor => return Some(lhs),
                UDiv | SDiv if is_below_divisor => return Some(f.int(f[inst].ty, 0)),
                SDiv if is_natural => f[inst].op = Op::Binary { op: UDiv, lhs, rhs },
                SRem if is_natural => f[inst].op = Op::Binary { op: URem, lhs, rhs },
                AShr if is_natural => f[inst].op = Op::Binary { op: LShr, lhs, rhs },
                Add | Mul | Shl if ranges.cannot_wrap(f, inst) => {
                    f[inst].flags |= if is_natural { Flags::NSW | Flags::NUW } else { Flags::NSW };
                }
                _ => {}
            }
        }
        _ => {}
    }
    None
}

/// The result of a comparison, if it is the same throughout both ranges.
fn decide(predicate: IntPredicate, left: Range, right: Range) -> Option<bool> {
    use IntPredicate::*;
    if matches!(predicate, Eq | Ne) {
        return (left.most < right.least || right.most < left.least).then_some(predicate == Ne);
    }
    let is_ordered = matches!(predicate, Sgt | Sge | Slt | Sle) || left.least >= 0 && right.least >= 0;
    let [one, other] = [(left.least, right.most), (left.most, right.least)]
        .map(|(left, right)| evaluate::compare(predicate, left as u64, right as u64, 64));
    (is_ordered && one == other).then_some(one)
}
