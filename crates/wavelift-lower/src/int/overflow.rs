//! Arithmetic that reports overflow, saturates, or gives what overflows.

use wavelift_ir::BinaryOp;
use wavelift_isa::Op;
use wavelift_lir::{Predicate, Value};

use super::{Int, wide};
use crate::error::Result;
use crate::lowering::Lowering;

impl Lowering<'_> {
    /// A wrapping sum, difference, product or left shift, and whether it wrapped.
    pub fn overflowing(&mut self, op: BinaryOp, signed: bool, left: &Int, right: &Int) -> Result<(Int, Value)> {
        use BinaryOp::*;
        use Predicate::*;
        wide::check_width(left.bits)?;
        if op == Mul {
            let [left_long, right_long] = [left, right].map(|int| self.resize(int, 2 * int.bits, signed));
            let exact = self.int_op(Mul, &left_long, &right_long);
            let result = self.resize(&exact, left.bits, signed);
            let kept = self.resize(&result, exact.bits, signed);
            let [exact, kept] = [exact, kept].map(|int| self.int_op_imm(LShr, &int, left.bits));
            return Ok((result, self.int_compare(Ne, &exact, &kept)));
        }
        let result = self.int_op(op, left, right);
        let wrapped = match (op, signed) {
            (Shl, _) => {
                let restored = self.int_op(if signed { AShr } else { LShr }, &result, right);
                self.int_compare(Ne, &restored, left)
            }
            (Add, false) => self.int_compare(Ult, &result, left),
            (_, false) => self.int_compare(Ult, left, right),
            (_, true) => {
                let fell = self.int_compare(Slt, &result, left);
                let should_fall = self.int_compare_imm(if op == Add { Slt } else { Sgt }, right, 0);
                self.xor(fell, should_fall)
            }
        };
        Ok((result, wrapped))
    }

    /// The high half of the product of twice the width.
    pub fn high_half_of_product(&mut self, signed: bool, left: &Int, right: &Int) -> Result<Int> {
        let bits = left.bits;
        wide::check_width(bits)?;
        if bits == 32 {
            let (left, right) = (left.value(), right.value());
            return Ok(Int::new(bits, if signed { self.mul_hi_s(left, right) } else { self.mul_hi_u(left, right) }));
        }
        // Beyond a dword, correcting the unsigned product is cheaper than multiplying by the extended signs.
        let corrects = signed && bits > 32;
        let [left_long, right_long] = [left, right].map(|int| self.resize(int, 2 * bits, signed && !corrects));
        let product = self.int_op(BinaryOp::Mul, &left_long, &right_long);
        let shifted = self.int_op_imm(BinaryOp::LShr, &product, bits);
        let mut high = self.resize(&shifted, bits, false);
        for (factor, other) in [(left, right), (right, left)].into_iter().filter(|_| corrects) {
            let sign = Int::new(32, self.sign_mask(factor));
            let sign = self.resize(&sign, bits, true);
            let excess = self.int_op(BinaryOp::And, other, &sign);
            high = self.int_op(BinaryOp::Sub, &high, &excess);
        }
        Ok(high)
    }

    /// A sum, difference or left shift that stops at the limits of its type.
    pub fn saturating(&mut self, op: BinaryOp, signed: bool, left: &Int, right: &Int) -> Result<Int> {
        let bits = left.bits;
        if matches!(bits, 16 | 32) && op != BinaryOp::Shl {
            let instructions = match bits {
                16 => [[Op::V_ADD_U16, Op::V_ADD_I16], [Op::V_SUB_U16, Op::V_SUB_I16]],
                _ => [[Op::V_ADD_U32, Op::V_ADD_I32], [Op::V_SUB_U32, Op::V_SUB_I32]],
            };
            let instruction = instructions[usize::from(op == BinaryOp::Sub)][usize::from(signed)];
            return Ok(Int::new(bits, self.machine_clamped(instruction, &[left.value(), right.value()])));
        }
        if bits < 32 && op != BinaryOp::Shl {
            let [left, right] = [left, right].map(|int| self.filled(int, signed));
            let exact = self.int_op(op, &left, &right).value();
            let result = match (signed, op) {
                (false, BinaryOp::Add) => self.umin(exact, (1_u32 << bits) - 1),
                (false, _) => self.machine_clamped(Op::V_SUB_U32, &[left.value(), right.value()]),
                (true, _) => {
                    let raised = self.smax(exact, -1 << (bits - 1));
                    self.smin(raised, (1 << (bits - 1)) - 1)
                }
            };
            return Ok(Int::new(bits, result));
        }
        let (result, wrapped) = self.overflowing(op, signed, left, right)?;
        let limit = if signed {
            // Only the sign of the left operand can be that of a result that is out of range.
            let sign = Int::new(32, self.sign_mask(left));
            let (sign, greatest) = (self.resize(&sign, bits, true), self.signed_limit(bits, true));
            self.int_op(BinaryOp::Xor, &sign, &greatest)
        } else {
            self.int_constant(bits, if op == BinaryOp::Sub { 0 } else { -1 })
        };
        Ok(self.int_select(wrapped, &limit, &result))
    }
}
