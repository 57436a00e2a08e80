//! Integer arithmetic of any width.

mod bits;
mod divide;
mod magic;
mod overflow;
mod wide;

use smallvec::SmallVec;
use wavelift_ir::{self as ir, BinaryOp, IntPredicate};
use wavelift_isa as isa;
use wavelift_lir::{Flags, Op, Predicate, Type, Value};

use crate::error::Result;
use crate::lowering::{Lowering, Parts, one_part};
use crate::shape::Shape;

/// One integer or pointer. It has the parts of its type, except that an `i1` is a dword.
#[derive(Clone, Debug)]
pub(crate) struct Int {
    pub bits: u32,
    pub parts: Parts,
}

impl Int {
    /// An integer of at most 64 bits.
    pub fn new(bits: u32, value: Value) -> Self {
        Self { bits, parts: one_part(value) }
    }

    /// The only part of an integer of at most 64 bits.
    pub fn value(&self) -> Value {
        self.parts[0]
    }

    pub fn is_wide(&self) -> bool {
        self.bits > 64
    }
}

pub(crate) type Ints = SmallVec<[Int; 2]>;

pub(crate) fn predicate_of(predicate: IntPredicate) -> Predicate {
    use Predicate::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][predicate as usize]
}

fn is_signed(predicate: Predicate) -> bool {
    matches!(predicate, Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge)
}

impl Lowering<'_> {
    /// The elements of an operand.
    pub fn ints(&mut self, value: ir::Value) -> Ints {
        let shape = self.shape_of(value);
        if shape.is_plain_scalar() {
            return smallvec::smallvec![Int::new(shape.bits, self.scalar(value))];
        }
        let lanes = self.lanes(value);
        let int = |parts: &[Value]| match shape.bits {
            1 => Int::new(1, self.select32(parts[0], 1, 0)),
            bits => Int { bits, parts: Parts::from_slice(parts) },
        };
        lanes.chunks(shape.element().parts as usize).map(int).collect()
    }

    /// The first element of an operand.
    pub fn int(&mut self, value: ir::Value) -> Int {
        self.ints(value).swap_remove(0)
    }

    /// The parts of the value with these elements.
    pub fn parts_of_ints(&mut self, shape: Shape, ints: &[Int]) -> Parts {
        let mut lanes = Parts::new();
        for int in ints {
            match shape.bits {
                1 => lanes.extend(self.parts_from_dwords(shape.element(), &int.parts)),
                _ => lanes.extend_from_slice(&int.parts),
            }
        }
        self.pack(shape, lanes)
    }

    /// Applies `map` to each element of the operands, for a result of type `ty`.
    pub fn map_ints<const N: usize>(
        &mut self,
        ty: ir::Type,
        operands: [ir::Value; N],
        mut map: impl FnMut(&mut Self, [&Int; N]) -> Result<Int>,
    ) -> Result<Parts> {
        let operands = operands.map(|operand| self.ints(operand));
        let lanes = 0..operands[0].len();
        let results: Ints = lanes
            .map(|lane| map(self, operands.each_ref().map(|ints| &ints[lane % ints.len()])))
            .collect::<Result<_>>()?;
        Ok(self.parts_of_ints(self.shape(ty), &results))
    }

    /// The dwords of an integer, lowest first.
    pub fn limbs(&mut self, int: &Int) -> Parts {
        if int.is_wide() { int.parts.clone() } else { self.split(int.value()) }
    }

    /// The integer in the low `bits` of `limbs`.
    pub fn int_of_limbs(&mut self, bits: u32, limbs: &[Value]) -> Int {
        let limbs = &limbs[..bits.div_ceil(32) as usize];
        if bits <= 64 { Int::new(bits, self.join(limbs)) } else { Int { bits, parts: Parts::from_slice(limbs) } }
    }

    /// The constant `value`, truncated or sign-extended.
    pub fn int_constant(&mut self, bits: u32, value: i64) -> Int {
        let limb = |index: u32| self.b.b32((value >> (32 * index).min(63)) as u32);
        let limbs: Parts = (0..bits.div_ceil(32)).map(limb).collect();
        self.int_of_limbs(bits, &limbs)
    }

    /// The least signed integer, or the greatest.
    pub fn signed_limit(&mut self, bits: u32, greatest: bool) -> Int {
        let fill = if greatest { u32::MAX } else { 0 };
        let mut limbs = Parts::from_elem(self.b.b32(fill), (bits as usize - 1) / 32);
        limbs.push(self.b.b32((u32::MAX << ((bits - 1) % 32)) ^ fill));
        self.int_of_limbs(bits, &limbs)
    }

    /// The same number, as wide as its parts.
    pub fn filled(&mut self, int: &Int, signed: bool) -> Int {
        let mut parts = int.parts.clone();
        let top = parts.len() - 1;
        parts[top] = self.extend(parts[top], int.bits - 32 * top as u32, signed);
        Int { bits: int.bits.next_multiple_of(32), parts }
    }

    /// Truncates or extends.
    pub fn resize(&mut self, int: &Int, bits: u32, signed: bool) -> Int {
        if bits <= int.bits && (bits > 32) == (int.bits > 32) && !int.is_wide() {
            return Int::new(bits, int.value());
        }
        if bits <= 32 && bits <= int.bits {
            return Int::new(bits, self.low_dword(int.parts[0]));
        }
        let int = if bits > int.bits { &self.filled(int, signed) } else { int };
        let mut limbs = self.limbs(int);
        if bits > int.bits {
            let fill = if signed { self.ashr(limbs[limbs.len() - 1], 31) } else { self.b.b32(0) };
            limbs.resize(bits.div_ceil(32) as usize, fill);
        }
        self.int_of_limbs(bits, &limbs)
    }

    /// The dword that has the value of `int` if that fits.
    pub fn dword_of(&mut self, int: &Int, signed: bool) -> Value {
        self.resize(int, 32, signed).value()
    }

    pub fn int_select(&mut self, condition: Value, if_true: &Int, if_false: &Int) -> Int {
        let parts = if_true.parts.iter().zip(&if_false.parts).map(|(&a, &b)| self.b.select(condition, a, b)).collect();
        Int { bits: if_true.bits, parts }
    }

    /// The sign in every bit of a dword.
    pub fn sign_mask(&mut self, int: &Int) -> Value {
        let top = self.limbs(int)[(int.bits as usize - 1) / 32];
        let top = self.extend(top, (int.bits - 1) % 32 + 1, true);
        self.ashr(top, 31)
    }

    /// `int`, negated if the dword `mask` is all ones rather than zero.
    pub fn negate_by_mask(&mut self, int: &Int, mask: Value) -> Int {
        let mask = self.resize(&Int::new(32, mask), int.bits, true);
        let flipped = self.int_op(BinaryOp::Xor, int, &mask);
        self.int_op(BinaryOp::Sub, &flipped, &mask)
    }

    pub fn int_abs(&mut self, int: &Int) -> Int {
        if int.bits <= 32 {
            let value = self.extend(int.value(), int.bits, true);
            let negated = self.sub_from(0, value);
            return Int::new(int.bits, self.smax(value, negated));
        }
        let sign = self.sign_mask(int);
        self.negate_by_mask(int, sign)
    }

    /// An integer instruction or constant expression.
    pub fn integer_binary(&mut self, op: BinaryOp, [lhs, rhs]: [ir::Value; 2], flags: ir::Flags) -> Result<Parts> {
        use BinaryOp::*;
        let ty = self.type_of(lhs);
        let shape = self.shape(ty);
        if shape.bits == 1 && op == Xor && self.module.int_value(rhs) == Some(1) {
            if let Some(inverse) = self.inverted_float_compare(lhs) {
                return Ok(inverse);
            }
        } else if shape.is_plain_scalar() {
            let (left, right) = (self.scalar(lhs), self.scalar(rhs));
            return Ok(one_part(self.narrow_binary(op, shape.bits, left, right, flags)));
        }
        let by_part = match op {
            And | Mul if op == And || shape.bits == 1 => Some(Op::And),
            Or => Some(Op::Or),
            Xor | Add | Sub if op == Xor || shape.bits == 1 => Some(Op::Xor),
            _ => None,
        };
        if let Some(op) = by_part {
            let (left, right) = (self.parts(lhs), self.parts(rhs));
            return Ok(left.into_iter().zip(right).map(|(a, b)| self.binary(op, a, b, Flags::empty())).collect());
        }
        let packed = match op {
            Add => Some((isa::Op::V_PK_ADD_U16, [lhs, rhs])),
            Sub => Some((isa::Op::V_PK_SUB_U16, [lhs, rhs])),
            Mul => Some((isa::Op::V_PK_MUL_LO_U16, [lhs, rhs])),
            Shl => Some((isa::Op::V_PK_LSHLREV_B16, [rhs, lhs])),
            LShr => Some((isa::Op::V_PK_LSHRREV_B16, [rhs, lhs])),
            AShr => Some((isa::Op::V_PK_ASHRREV_I16, [rhs, lhs])),
            _ => None,
        };
        if let Some((op, operands)) = packed.filter(|_| shape.per_dword == 2) {
            return Ok(self.map_pairs(op, operands, false));
        }
        if !matches!(op, Add | Sub) {
            wide::check_width(shape.bits)?;
        }
        if shape.bits > 1 && shape.bits <= 64 {
            let (mut lanes, others) = (self.lanes(lhs), self.lanes(rhs));
            for (lane, &other) in lanes.iter_mut().zip(&others) {
                *lane = self.narrow_binary(op, shape.bits, *lane, other, flags);
            }
            return Ok(self.pack(shape, lanes));
        }
        self.map_ints(ty, [lhs, rhs], |this, [left, right]| Ok(this.int_op_with(op, left, right, flags)))
    }

    /// A packed instruction on each dword of two vectors of 16-bit elements.
    pub fn map_pairs(&mut self, op: isa::Op, operands: [ir::Value; 2], clamp: bool) -> Parts {
        let [left, right] = operands.map(|operand| self.parts(operand));
        left.into_iter().zip(right).map(|(a, b)| self.packed_16(op, &[a, b], clamp, Flags::empty())).collect()
    }

    /// An integer operation. If it takes more than linear code, the caller has checked the width.
    pub fn int_op(&mut self, op: BinaryOp, left: &Int, right: &Int) -> Int {
        self.int_op_with(op, left, right, ir::Flags::empty())
    }

    /// [`Lowering::int_op`] with a constant on the right.
    pub fn int_op_imm(&mut self, op: BinaryOp, left: &Int, right: impl Into<i64>) -> Int {
        let right = self.int_constant(left.bits, right.into());
        self.int_op(op, left, &right)
    }

    fn int_op_with(&mut self, op: BinaryOp, left: &Int, right: &Int, flags: ir::Flags) -> Int {
        if left.is_wide() {
            return self.wide_binary(op, left, right);
        }
        Int::new(left.bits, self.narrow_binary(op, left.bits, left.value(), right.value(), flags))
    }

    /// An operation on integers of at most 64 bits.
    pub fn narrow_binary(&mut self, op: BinaryOp, bits: u32, left: Value, right: Value, promises: ir::Flags) -> Value {
        use BinaryOp::*;
        let mut flags = Flags::empty();
        if bits == 32 || bits == 64 {
            flags.set(Flags::NUW, promises.intersects(ir::Flags::NUW | ir::Flags::DISJOINT));
            flags.set(Flags::NSW, promises.intersects(ir::Flags::NSW | ir::Flags::DISJOINT));
        }
        match op {
            Add => self.b.binary(Op::Add, left, right, flags),
            Sub => self.b.binary(Op::Sub, left, right, flags),
            // A full multiplication has a quarter of the rate, unless selection can see that 24 bits are enough.
            Mul if bits <= 24
                && self.b.constant(right).is_none_or(|factor| !factor.is_power_of_two())
                && self.significant_bits(left).max(self.significant_bits(right)) > 24 =>
            {
                let operands = [left, right].map(|value| self.b.low_bits(value, bits));
                self.machine(isa::Op::V_MUL_U32_U24, &operands)
            }
            Mul => self.b.binary(Op::Mul, left, right, flags),
            And => self.b.and(left, right),
            // As a sum, a constant can move into an address's offset field.
            Or if !flags.is_empty() && !self.are_disjoint(left, right) => self.b.binary(Op::Add, left, right, flags),
            Or => self.b.or(left, right),
            Xor => self.b.xor(left, right),
            Shl | LShr | AShr => {
                let amount = if bits < 5 { self.extend(right, bits, false) } else { self.low_dword(right) };
                if op == Shl {
                    return self.b.binary(Op::Shl, left, amount, flags);
                }
                let value = self.extend(left, bits, op == AShr);
                self.b.binary(if op == AShr { Op::AShr } else { Op::LShr }, value, amount, Flags::empty())
            }
            _ => {
                let signed = matches!(op, SDiv | SRem);
                let [left, right] = [left, right].map(|value| self.extend(value, bits, signed));
                if matches!(op, URem | SRem) {
                    self.remainder(left, right, signed)
                } else {
                    self.quotient(left, right, signed, promises.contains(ir::Flags::EXACT))
                }
            }
        }
    }

    /// The greatest value that the known bits allow.
    pub fn upper_bound(&self, value: Value) -> u64 {
        self.b.possible_bits(value) & self.b[value].ty.mask()
    }

    /// How many low bits may be set.
    pub fn significant_bits(&self, value: Value) -> u32 {
        64 - self.upper_bound(value).leading_zeros()
    }

    fn are_disjoint(&self, left: Value, right: Value) -> bool {
        self.upper_bound(left) & self.upper_bound(right) == 0
    }

    /// `icmp`.
    pub fn integer_compare(&mut self, predicate: Predicate, lhs: ir::Value, rhs: ir::Value) -> Parts {
        let shape = self.shape_of(lhs);
        if shape.is_plain_scalar() {
            let (left, right) = (self.scalar(lhs), self.scalar(rhs));
            return one_part(self.narrow_compare(predicate, shape.bits, left, right));
        }
        if shape.bits == 1 && matches!(predicate, Predicate::Eq | Predicate::Ne) {
            let (left, right) = (self.parts(lhs), self.parts(rhs));
            let compare = |(left, right)| {
                let differs = self.b.xor(left, right);
                self.xor(differs, u32::from(predicate == Predicate::Eq))
            };
            return left.into_iter().zip(right).map(compare).collect();
        }
        let (left, right) = (self.ints(lhs), self.ints(rhs));
        left.iter().zip(&right).map(|(left, right)| self.int_compare(predicate, left, right)).collect()
    }

    pub fn int_compare(&mut self, predicate: Predicate, left: &Int, right: &Int) -> Value {
        if left.is_wide() {
            return self.wide_compare(predicate, left, right);
        }
        self.narrow_compare(predicate, left.bits, left.value(), right.value())
    }

    pub fn int_compare_imm(&mut self, predicate: Predicate, left: &Int, right: i64) -> Value {
        let right = self.int_constant(left.bits, right);
        self.int_compare(predicate, left, &right)
    }

    fn narrow_compare(&mut self, predicate: Predicate, bits: u32, left: Value, right: Value) -> Value {
        use isa::Op::*;
        if bits == self.b[left].ty.bits() {
            return self.b.compare(predicate, left, right);
        }
        // Extending the sign keeps the unsigned order too.
        let signed = is_signed(predicate) || [left, right].iter().all(|&value| self.is_extended(value, bits, true));
        if bits == 16 && !self.are_extended([left, right], signed) {
            let op = [
                [V_CMP_EQ_U16, V_CMP_NE_U16],
                [V_CMP_LT_U16, V_CMP_LE_U16],
                [V_CMP_GT_U16, V_CMP_GE_U16],
                [V_CMP_LT_I16, V_CMP_LE_I16],
                [V_CMP_GT_I16, V_CMP_GE_I16],
            ];
            return self.machine(op.as_flattened()[predicate as usize], &[left, right]);
        }
        let [left, right] = [left, right].map(|value| self.extend(value, bits, signed));
        self.b.compare(predicate, left, right)
    }

    /// Whether extending the low `bits` costs nothing.
    fn is_extended(&self, value: Value, bits: u32, signed: bool) -> bool {
        self.b.constant(value).is_some()
            || match signed {
                true => self.b.sign_bits(value) > self.b[value].ty.bits() - bits,
                false => self.significant_bits(value) <= bits,
            }
    }

    fn are_extended(&self, halves: [Value; 2], signed: bool) -> bool {
        halves.iter().all(|&half| self.is_extended(half, 16, signed))
    }

    /// A minimum or maximum: the left operand if `predicate` holds, which is a strict order.
    pub fn int_extreme(&mut self, predicate: Predicate, left: &Int, right: &Int) -> Int {
        let (op, on_halves, on_pairs) = match predicate {
            Predicate::Slt => (Op::SMin, isa::Op::V_MIN_I16, isa::Op::V_MIN_I64),
            Predicate::Sgt => (Op::SMax, isa::Op::V_MAX_I16, isa::Op::V_MAX_I64),
            Predicate::Ult => (Op::UMin, isa::Op::V_MIN_U16, isa::Op::V_MIN_U64),
            _ => (Op::UMax, isa::Op::V_MAX_U16, isa::Op::V_MAX_U64),
        };
        if left.is_wide() {
            let keeps_left = self.wide_compare(predicate, left, right);
            return self.int_select(keeps_left, left, right);
        }
        let (bits, operands, signed) = (left.bits, [left.value(), right.value()], is_signed(predicate));
        if bits == 16 && !self.are_extended(operands, signed) {
            return Int::new(bits, self.machine(on_halves, &operands));
        }
        if bits == 64
            && self.isa.has(on_pairs)
            && !operands.iter().all(|&value| self.is_extended(value, 32, signed))
            && !operands.iter().all(|&value| self.b.is_evidently_uniform(value))
        {
            return Int::new(bits, self.b.machine(on_pairs, Type::B64, &operands));
        }
        let [left, right] = operands.map(|value| self.extend(value, bits, signed));
        Int::new(bits, self.b.binary(op, left, right, Flags::empty()))
    }

    /// The full product of two dwords.
    pub fn long_product(&mut self, left: Value, right: Value) -> Value {
        debug_assert!(self.b[left].ty == Type::B32);
        let [left, right] = [left, right].map(|value| self.b.widen(value, false));
        self.b.mul(left, right)
    }
}
