//! Takes the test of whether a sum wrapped from the carry of its addition.
//!
//! ```text
//! %sum = add %a, %b                       ->      %sum, %wrapped = v_add_co_u32 %a, %b
//! %wrapped = compare(ult) %sum, %a
//! ```
//!
//! The comparison is selected first. It emits nothing, and leaves its register for the addition to write.

use wavelift_isa::{Modifiers, Op as IsaOp};
use wavelift_lir::{Op, Predicate, Type, Value};
use wavelift_mir::virt::Operand;

use crate::Selector;

impl Selector<'_> {
    /// Leaves the comparison `value` to an addition, if it is its carry. Returns whether it did.
    pub(crate) fn leave_to_carry(&mut self, value: Value, predicate: Predicate, left: Value, right: Value) -> bool {
        let (sum, term) = match predicate {
            Predicate::Ult => (left, right),
            Predicate::Ugt => (right, left),
            _ => return false,
        };
        let is_carry = self.lir[sum].is(Op::Add)
            && self.lir.operands(sum).contains(&term)
            && self.lir[sum].block == self.block
            && !self.is_scalar(sum)
            && !self.carries.contains_key(&sum);
        if is_carry {
            let carry = self.def(value);
            self.carries.insert(sum, carry);
        }
        is_carry
    }

    /// Emits the sum `value`, with its carry in `carry`.
    pub(crate) fn sum_with_carry(&mut self, value: Value, carry: Operand) {
        let &[left, right] = self.lir.operands(value) else { unreachable!("a sum has two terms") };
        if self.lir[value].ty == Type::B32 {
            let (def, sources) = (self.def(value), [self.source(left), self.source(right)]);
            return self.emit(IsaOp::V_ADD_CO_U32, &[def, carry], &sources, Modifiers::default());
        }
        for (product, addend) in [(left, right), (right, left)] {
            // The comparison may be the product's second user.
            if let (Op::Mul, &[a, b]) = (self.lir[product].op, self.lir.operands(product))
                && self.uses.count(product) <= 2
                && self.lir[product].block == self.block
                && !self.is_scalar(product)
                && self.is_zero_extended(a)
                && self.is_zero_extended(b)
            {
                let (def, sources) = (self.def(value), [self.dword(a, 0), self.dword(b, 0), self.source(addend)]);
                return self.emit(IsaOp::V_MAD_U64_U32, &[def, carry], &sources, Modifiers::default());
            }
        }
        self.sum(value, true, [left, right], Some(carry));
    }
}
