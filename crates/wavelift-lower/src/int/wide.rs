//! Integers of more than 64 bits, dword by dword.

use wavelift_ir::BinaryOp;
use wavelift_isa::Op::{V_ADD_CO_U32, V_ADDC_U32, V_SUB_CO_U32, V_SUBB_U32};
use wavelift_lir::{Edge, Flags, Op, Predicate, Type, Value};

use super::{Int, is_signed};
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// The widest integer for operations whose code grows faster than the width.
const MAX_BITS: u32 = 4096;

pub(super) fn check_width(bits: u32) -> Result {
    if bits > MAX_BITS {
        return unsupported!("this operation is not supported on integers of more than {MAX_BITS} bits");
    }
    Ok(())
}

impl Lowering<'_> {
    pub(super) fn wide_binary(&mut self, op: BinaryOp, left: &Int, right: &Int) -> Int {
        use BinaryOp::*;
        let parts = match op {
            Add | Sub => self.carry_chain(op == Sub, &left.parts, &right.parts).0,
            Mul => self.wide_product(&left.parts, &right.parts),
            And | Or | Xor => {
                let op = [Op::And, Op::Or, Op::Xor][op as usize - And as usize];
                left.parts.iter().zip(&right.parts).map(|(&a, &b)| self.binary(op, a, b, Flags::empty())).collect()
            }
            Shl | LShr | AShr => self.wide_shift(op, left, right.parts[0]),
            UDiv | URem => self.wide_divide(left, right, op == URem).parts,
            _ => {
                let (dividend, divisor) = (self.int_abs(left), self.int_abs(right));
                let magnitude = self.wide_divide(&dividend, &divisor, op == SRem);
                let signs = if op == SRem { left } else { &self.int_op(Xor, left, right) };
                let sign = self.sign_mask(signs);
                self.negate_by_mask(&magnitude, sign).parts
            }
        };
        Int { bits: left.bits, parts }
    }

    /// A sum or difference, and the carry or borrow out of it.
    fn carry_chain(&mut self, subtract: bool, left: &[Value], right: &[Value]) -> (Parts, Value) {
        let (first, next) = if subtract { (V_SUB_CO_U32, V_SUBB_U32) } else { (V_ADD_CO_U32, V_ADDC_U32) };
        let mut carry = None;
        let limb = |(&left, &right): (&Value, &Value)| {
            let limb = match carry {
                None if self.b.constant(right) == Some(0) => return left,
                None => self.machine(first, &[left, right]),
                Some(carry) => self.machine(next, &[left, right, carry]),
            };
            carry = Some(self.carry_of(limb));
            limb
        };
        let limbs = left.iter().zip(right).map(limb).collect();
        (limbs, carry.unwrap_or_else(|| self.b.bool(false)))
    }

    /// The halves of `left * right` plus at most two dwords, which cannot overflow.
    pub(super) fn multiply_add(&mut self, left: Value, right: Value, addends: &[Value]) -> [Value; 2] {
        let mut sum = self.long_product(left, right);
        for &addend in addends {
            let addend = self.b.widen(addend, false);
            sum = self.add(sum, addend);
        }
        self.b.halves(sum)
    }

    fn wide_product(&mut self, left: &[Value], right: &[Value]) -> Parts {
        let zero = self.b.b32(0);
        let mut product = Parts::from_elem(zero, left.len());
        for (row, &factor) in right.iter().enumerate().filter(|&(_, &factor)| factor != zero) {
            let mut carry = zero;
            for (at, &limb) in (row..left.len()).zip(left) {
                if at + 1 < left.len() {
                    [product[at], carry] = self.multiply_add(limb, factor, &[product[at], carry]);
                } else {
                    let low = self.mul(limb, factor);
                    let addend = self.add(product[at], carry);
                    product[at] = self.add(low, addend);
                }
            }
        }
        product
    }

    /// Moves whole dwords for each bit of the amount above the fifth, then bits.
    fn wide_shift(&mut self, op: BinaryOp, value: &Int, amount: Value) -> Parts {
        let leftward = op == BinaryOp::Shl;
        let mut limbs = if leftward { value.parts.clone() } else { self.filled(value, op == BinaryOp::AShr).parts };
        let fill = if op == BinaryOp::AShr { self.sign_mask(value) } else { self.b.b32(0) };
        if leftward {
            limbs.reverse();
        }
        let count = limbs.len();
        for distance in (0..).map(|step| 1_usize << step).take_while(|&distance| distance < count) {
            let bit = self.and(amount, 32 * distance as u32);
            let moves = self.compare(Predicate::Ne, bit, 0);
            for at in 0..count {
                limbs[at] = self.select(moves, limbs.get(at + distance).copied().unwrap_or(fill), limbs[at]);
            }
        }
        for at in 0..count {
            limbs[at] = match (limbs.get(at + 1), op) {
                (Some(&next), BinaryOp::Shl) => self.funnel_left(limbs[at], next, amount),
                (Some(&next), _) => self.funnel_right(next, limbs[at], amount),
                (None, BinaryOp::Shl) => self.shl(limbs[at], amount),
                (None, BinaryOp::LShr) => self.lshr(limbs[at], amount),
                (None, _) => self.ashr(limbs[at], amount),
            };
        }
        if leftward {
            limbs.reverse();
        }
        limbs
    }

    pub(super) fn wide_compare(&mut self, predicate: Predicate, left: &Int, right: &Int) -> Value {
        use Predicate::*;
        let [left, right] = [left, right].map(|int| self.filled(int, is_signed(predicate)).parts);
        let unsigned = [Eq, Ne, Ult, Ule, Ugt, Uge, Ult, Ule, Ugt, Uge][predicate as usize];
        let last = (left.len() - 1) / 2;
        let mut result = None;
        for (at, (left, right)) in left.chunks(2).zip(right.chunks(2)).enumerate() {
            let (left, right) = (self.join(left), self.join(right));
            let here = self.b.compare(if at == last { predicate } else { unsigned }, left, right);
            result = Some(match (result, predicate) {
                (None, _) => here,
                (Some(below), Eq) => self.and(here, below),
                (Some(below), Ne) => self.or(here, below),
                (Some(below), _) => {
                    let is_tied = self.b.compare(Eq, left, right);
                    self.select(is_tied, below, here)
                }
            });
        }
        result.expect("an integer has a limb")
    }

    /// Unsigned division by shifting and subtracting, in a loop over the dividend's significant bits.
    fn wide_divide(&mut self, dividend: &Int, divisor: &Int, wants_remainder: bool) -> Int {
        let bits = dividend.bits;
        let [dividend, divisor] = [dividend, divisor].map(|int| self.filled(int, false));
        if let Some(log2) = self.power_of_two(&divisor.parts) {
            let quotient = self.int_op_imm(BinaryOp::LShr, &dividend, log2);
            let multiple = self.int_op_imm(BinaryOp::Shl, &quotient, log2);
            let result = if wants_remainder { self.int_op(BinaryOp::Xor, &dividend, &multiple) } else { quotient };
            return Int { bits, ..result };
        }
        let count = dividend.parts.len();
        let zeros = self.leading_zeros(&dividend, true);
        let skipped = self.umin(zeros, dividend.bits - 1);
        // The dividend leaves the low limbs for the high ones, which hold the remainder, and the quotient follows it.
        let mut start = self.wide_shift(BinaryOp::Shl, &dividend, skipped);
        start.resize(2 * count, self.b.b32(0));
        start.push(self.sub_from(dividend.bits, skipped));
        let [step, done] = [(); 2].map(|()| self.b.new_block());
        self.b.jump(step, &start);
        self.b.switch_to(step);
        let state: Parts = start.iter().map(|_| self.b.add_param(step, Type::B32)).collect();
        let one = self.b.b32(1);
        let mut next = Parts::from_slice(&[self.shl(state[0], 1)]);
        next.extend(state[..2 * count].windows(2).map(|pair| self.funnel_left(pair[1], pair[0], one)));
        let (reduced, is_short) = self.carry_chain(true, &next[count..], &divisor.parts);
        for (limb, reduced) in next[count..].iter_mut().zip(reduced) {
            *limb = self.select(is_short, *limb, reduced);
        }
        let bit = self.select32(is_short, 0, 1);
        next[0] = self.or(next[0], bit);
        next.push(self.sub(state[2 * count], 1));
        let repeats = self.compare(Predicate::Ne, next[2 * count], 0);
        self.b.branch(repeats, Edge { target: step, args: next[..].into() }, done);
        self.b.switch_to(done);
        Int { bits, parts: Parts::from_slice(&next[if wants_remainder { count } else { 0 }..][..count]) }
    }

    /// The logarithm of a constant that is a power of two.
    fn power_of_two(&self, limbs: &[Value]) -> Option<u32> {
        let mut nonzero = (0..).zip(limbs).filter(|&(_, &limb)| self.b.constant(limb) != Some(0));
        let (at, &limb) = nonzero.next()?;
        let constant = self.b.constant(limb).filter(|constant| constant.is_power_of_two())?;
        nonzero.next().is_none().then(|| 32 * at + constant.ilog2())
    }
}
