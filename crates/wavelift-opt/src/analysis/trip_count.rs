//! How often a loop runs, where constants decide it.

use wavelift_ir::evaluate::{self, sign_extend};
use wavelift_ir::{BinaryOp, Block, Inst, IntPredicate, Op, Value};

use crate::function::Function;

/// How many iterations are tried for a counter that does not go by a fixed step. A shift ends within 64.
const MAX_SIMULATED: u64 = 65;

/// A phi of a loop's header that starts at a constant, and that one operation with a constant advances.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub phi: Inst,
    pub start: u64,
    pub op: BinaryOp,
    pub step: u64,
    pub bits: u32,
    /// How often the latch runs, unless another exit is taken first.
    pub trips: u64,
}

/// The counter that the branch at the end of `latch` tests. The header's other predecessor is outside the loop.
pub(crate) fn counter(f: &Function<'_>, header: Block, latch: Block) -> Option<Counter> {
    let Op::CondBr { condition, targets } = f[f.terminator(latch)].op else { return None };
    let Op::ICmp { predicate, lhs: tested, rhs } = f.op(condition)? else { return None };
    let goes_on = if targets[0] == header { predicate } else { evaluate::inverse(predicate) };
    let (limit, bits) = (f.unsigned(rhs)?, f.bits(f.type_of(rhs)));
    let phi = match f.op(tested)? {
        Op::Binary { lhs, .. } => lhs.as_inst()?,
        _ => tested.as_inst()?,
    };
    let Op::Phi { values, blocks } = f[phi].op else { return None };
    let &[start, next] = &f.code[values] else { return None };
    let Op::Binary { op, lhs, rhs: step } = f.op(next)? else { return None };
    let is_counter = f.code[blocks][1] == latch && lhs == phi.into() && [next, Value::from(phi)].contains(&tested);
    if !is_counter || targets[0] == targets[1] || !f.blocks[header].contains(&phi) {
        return None;
    }
    let (start, step) = (f.unsigned(start)?, f.unsigned(step)?);
    let advance = |value| evaluate::binary(op, value, step, bits);
    let first = if tested == next { advance(start)? } else { start };
    let trips = if op == BinaryOp::Add {
        stepped_trips(goes_on, first, step, limit, bits)?
    } else {
        let values = std::iter::successors(Some(first), |&value| advance(value));
        (1..=MAX_SIMULATED).zip(values).find(|&(_, value)| !evaluate::compare(goes_on, value, limit, bits))?.0
    };
    Some(Counter { phi, start, op, step, bits, trips })
}

/// The number of the first of `first`, `first + step` and so on to fail the test, if none before it wraps.
fn stepped_trips(goes_on: IntPredicate, first: u64, step: u64, limit: u64, bits: u32) -> Option<u64> {
    use IntPredicate::*;
    if !evaluate::compare(goes_on, first, limit, bits) {
        return Some(1);
    }
    let is_signed = matches!(goes_on, Sgt | Sge | Slt | Sle | Ne);
    let number = |value: u64| if is_signed { i128::from(sign_extend(value, bits)) } else { i128::from(value) };
    let (distance, stride) = (number(limit) - number(first), i128::from(sign_extend(step, bits)));
    let steps = match goes_on {
        Ne if stride != 0 && distance % stride == 0 => distance / stride,
        Ult | Slt if stride > 0 => (distance + stride - 1) / stride,
        Ugt | Sgt if stride < 0 => (distance + stride + 1) / stride,
        Ule | Sle if stride > 0 => distance / stride + 1,
        Uge | Sge if stride < 0 => distance / stride + 1,
        _ => return None,
    };
    let last = number(first) + steps * stride;
    (number(last as u64 & evaluate::mask(bits)) == last).then_some(u64::try_from(steps).ok()?.checked_add(1)?)
}

#[cfg(test)]
mod tests {
    use super::{evaluate, stepped_trips};
    use wavelift_ir::IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};

    #[test]
    fn the_closed_form_agrees_with_running_the_loop() {
        let mut answered = 0;
        for predicate in [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle] {
            for (first, step, limit) in (0..1 << 12).map(|all| (all & 15, all >> 4 & 15, all >> 8)) {
                let Some(trips) = stepped_trips(predicate, first, step, limit, 4) else { continue };
                let fails = |index: &u64| !evaluate::compare(predicate, (first + index * step) & 15, limit, 4);
                assert_eq!((0..32).find(fails), Some(trips - 1), "{predicate:?} {first} {step} {limit}");
                answered += usize::from(trips > 1);
            }
        }
        assert!(answered > 5000, "{answered}");
    }
}
