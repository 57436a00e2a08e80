//! Integer operations on constants of at most 64 bits, which are held zero-extended.

use crate::{BinaryOp, IntPredicate};

/// The low `bits`, from 1 to 64.
pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The signed number that the low `bits` stand for.
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// `None` where the result is undefined. Where a flag would make it poison, the wrapped result serves.
pub fn binary(op: BinaryOp, left: u64, right: u64, bits: u32) -> Option<u64> {
    use BinaryOp::*;
    let (signed_left, signed_right) = (sign_extend(left, bits), sign_extend(right, bits));
    let result = match op {
        Add => left.wrapping_add(right),
        Sub => left.wrapping_sub(right),
        Mul => left.wrapping_mul(right),
        UDiv => left.checked_div(right)?,
        URem => left.checked_rem(right)?,
        SDiv => signed_left.checked_div(signed_right)? as u64,
        SRem => signed_left.checked_rem(signed_right)? as u64,
        Shl | LShr | AShr if right >= bits.into() => return None,
        Shl => left << right,
        LShr => left >> right,
        AShr => (signed_left >> right) as u64,
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        FAdd | FSub | FMul | FDiv | FRem => return None,
    };
    Some(result & mask(bits))
}

/// Whether `predicate` holds.
pub fn compare(predicate: IntPredicate, left: u64, right: u64, bits: u32) -> bool {
    use IntPredicate::*;
    let order = match predicate {
        Sgt | Sge | Slt | Sle => sign_extend(left, bits).cmp(&sign_extend(right, bits)),
        _ => left.cmp(&right),
    };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}

/// The predicate that holds where this one does not.
pub fn inverse(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match predicate {
        Eq => Ne,
        Ne => Eq,
        Ugt => Ule,
        Uge => Ult,
        Ult => Uge,
        Ule => Ugt,
        Sgt => Sle,
        Sge => Slt,
        Slt => Sge,
        Sle => Sgt,
    }
}

/// The predicate for the operands the other way round.
pub fn swapped(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match predicate {
        Eq | Ne => predicate,
        Ugt => Ult,
        Uge => Ule,
        Ult => Ugt,
        Ule => Uge,
        Sgt => Slt,
        Sge => Sle,
        Slt => Sgt,
        Sle => Sge,
    }
}
