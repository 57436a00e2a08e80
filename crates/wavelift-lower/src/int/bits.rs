//! Counting, reversing and rotating bits.

use wavelift_ir::BinaryOp;
use wavelift_isa::Op::{V_ALIGNBIT_B32, V_BCNT_U32_B32, V_BFREV_B32, V_FFBH_U32, V_FFBL_B32};
use wavelift_lir::Value;

use super::{Int, wide};
use crate::emit::machine;
use crate::error::Result;
use crate::lowering::{Lowering, Parts};

impl Lowering<'_> {
    /// The number of leading zeros, as a dword. Unless `allows_zero`, it is unspecified for zero.
    pub fn leading_zeros(&mut self, int: &Int, allows_zero: bool) -> Value {
        let filled = self.filled(int, false);
        let mut limbs = self.limbs(&filled);
        limbs.reverse();
        let count = self.first_set_bit(V_FFBH_U32, &limbs);
        let count = if allows_zero { self.umin(count, filled.bits) } else { count };
        self.sub(count, filled.bits - int.bits)
    }

    /// [`Lowering::leading_zeros`] from the other end.
    pub fn trailing_zeros(&mut self, int: &Int, allows_zero: bool) -> Value {
        let limbs = self.limbs(int);
        let count = self.first_set_bit(V_FFBL_B32, &limbs);
        if allows_zero { self.umin(count, int.bits) } else { count }
    }

    /// `find` gives all ones for a zero, which a bitwise or keeps and a minimum passes over.
    fn first_set_bit(&mut self, find: wavelift_isa::Op, limbs: &[Value]) -> Value {
        let mut first = machine!(self, find, limbs[0]);
        for (at, &limb) in (0_u32..).zip(limbs).skip(1) {
            let within = machine!(self, find, limb);
            let position = self.or(within, 32 * at);
            first = self.umin(first, position);
        }
        first
    }

    pub fn count_ones(&mut self, int: &Int) -> Value {
        let filled = self.filled(int, false);
        let zero = self.b.b32(0);
        let count = self.limbs(&filled).into_iter().fold(zero, |sum, limb| machine!(self, V_BCNT_U32_B32, limb, sum));
        self.b.assume_zeros(count, u64::MAX << (int.bits.ilog2() + 1));
        count
    }

    pub fn reverse_bytes(&mut self, int: &Int) -> Int {
        let (limbs, bytes) = (self.limbs(int), int.bits / 8);
        let limb = |first: u32| {
            let byte = |at: u32| match (bytes - 1).checked_sub(first + at) {
                Some(source) => self.byte_of(limbs[source as usize / 4], source % 4),
                None => crate::parts::Byte::Undefined,
            };
            self.gather_bytes([0, 1, 2, 3].map(byte))
        };
        let reversed: Parts = (0..bytes).step_by(4).map(limb).collect();
        self.int_of_limbs(int.bits, &reversed)
    }

    pub fn reverse_bits(&mut self, int: &Int) -> Int {
        let limbs: Parts = self.limbs(int).into_iter().rev().map(|limb| machine!(self, V_BFREV_B32, limb)).collect();
        let padding = int.bits.next_multiple_of(32) - int.bits;
        let limb = |at: u32| self.bit_field(&limbs, padding + at, (int.bits - at).min(32));
        let shifted: Parts = (0..int.bits).step_by(32).map(limb).collect();
        self.int_of_limbs(int.bits, &shifted)
    }

    /// The low dword of `high:low`, shifted right by the low five bits of `amount`.
    pub fn funnel_right(&mut self, high: Value, low: Value, amount: Value) -> Value {
        match (self.b.constant(high), self.b.constant(low), self.b.constant(amount).map(|amount| amount % 32)) {
            (.., Some(0)) => low,
            (Some(0), ..) => self.lshr(low, amount),
            (_, Some(0), Some(amount)) => self.shl(high, 32 - amount),
            _ => machine!(self, V_ALIGNBIT_B32, high, low, self.b.low_bits(amount, 5)),
        }
    }

    /// The high dword of `high:low`, shifted left by the low five bits of `amount`.
    pub fn funnel_left(&mut self, high: Value, low: Value, amount: Value) -> Value {
        match self.b.constant(amount).map(|amount| amount as u32 % 32) {
            Some(0) => high,
            Some(amount) => {
                let rest = self.b.b32(32 - amount);
                self.funnel_right(high, low, rest)
            }
            None if high == low => {
                let rest = self.sub_from(0, amount);
                self.funnel_right(high, low, rest)
            }
            None => {
                let (both, amount) = (self.b.collect(&[low, high]), self.and(amount, 31));
                let shifted = self.shl(both, amount);
                self.b.halves(shifted)[1]
            }
        }
    }

    /// `llvm.fshl` and `llvm.fshr`.
    pub fn funnel_shift(&mut self, leftward: bool, [high, low, amount]: [&Int; 3]) -> Result<Int> {
        use BinaryOp::*;
        let bits = high.bits;
        wide::check_width(bits)?;
        if bits == 1 {
            return Ok(if leftward { high } else { low }.clone());
        }
        let funnel = if leftward { Self::funnel_left } else { Self::funnel_right };
        if bits == 32 {
            return Ok(Int::new(32, funnel(self, high.value(), low.value(), amount.value())));
        }
        if let (64, Some(constant)) = (bits, self.b.constant(amount.value())) {
            let limbs = [self.b.halves(low.value()), self.b.halves(high.value())];
            let first = usize::from((constant & 32 != 0) != leftward);
            let (limbs, amount) = (&limbs.as_flattened()[first..], self.low_dword(amount.value()));
            let shifted = [0, 1].map(|at| funnel(self, limbs[at + 1], limbs[at], amount));
            return Ok(self.int_of_limbs(64, &shifted));
        }
        if bits == 64 && high.value() == low.value() {
            // Shifts take their amounts modulo the width.
            let (x, by) = (high.value(), self.low_dword(amount.value()));
            let rest = self.sub_from(0, by);
            let (left, right) = if leftward { (by, rest) } else { (rest, by) };
            let (left, right) = (self.shl(x, left), self.lshr(x, right));
            return Ok(Int::new(64, self.or(left, right)));
        }
        let amount = self.int_op_imm(URem, amount, bits);
        if matches!(bits, 8 | 16) {
            let (both, amount) = (self.pack_dword(bits, &[low.value(), high.value()]), self.dword_of(&amount, false));
            let amount = if leftward { self.sub_from(bits, amount) } else { amount };
            return Ok(Int::new(bits, self.lshr(both, amount)));
        }
        let last = self.int_constant(bits, i64::from(bits) - 1);
        let rest = self.int_op(Sub, &last, &amount);
        let (near, far, forth, back) = if leftward { (high, low, Shl, LShr) } else { (low, high, LShr, Shl) };
        // Two shifts, since one by the whole width would be undefined.
        let far = self.int_op_imm(back, far, 1);
        let (near, far) = (self.int_op(forth, near, &amount), self.int_op(back, &far, &rest));
        Ok(self.int_op(Or, &near, &far))
    }
}
