//! The builder's simplifications. Each rule looks at a bounded number of instructions, and makes the operation
//! simpler or its operands older, so folding ends.
//!
//! Afterwards a constant is the right operand of a commutative operation, and bitwise operations, selects, minima and
//! maxima are at most a dword wide.

use smallvec::SmallVec;
use wavelift_isa::{Class, OpInfo};

use super::Builder;
use crate::function::known::{Known, sign_extend};
use crate::{Flags, Float, Op, Predicate, Type, Value};

impl Builder {
    pub(super) fn fold(&mut self, op: Op, ty: Type, operands: &[Value], flags: Flags) -> Value {
        use Op::*;
        let simpler = match (op, operands) {
            (Compare(predicate), &[left, right]) => return self.fold_compare(predicate, left, right),
            (Select, &[condition, if_true, if_false]) => return self.fold_select(ty, condition, if_true, if_false),
            (Pack16, &[low, high]) => return self.fold_pack(low, high),
            (SignExtend(bits), &[value]) => return self.fold_sign_extend(bits, value),
            (Collect, _) => self.fold_collect(ty, operands),
            (Extract(first), &[whole]) => self.fold_extract(first, ty, whole),
            (FNeg(float) | FAbs(float), &[value]) => self.fold_sign(op, float, value),
            (FirstLane, &[value]) => matches!(self[value].op, Const(_) | Undef | FirstLane).then_some(value),
            (Ballot, &[value]) if self.constant(value) == Some(0) => Some(self.int(ty, 0)),
            (Machine(machine, mods), _) if reads_halves(machine.info()) => {
                let mut operands = SmallVec::<[Value; 6]>::from_slice(operands);
                for (index, (operand, slot)) in operands.iter_mut().zip(machine.info().src).enumerate() {
                    if slot.ty.is_16_bit() && self[*operand].ty == Type::B32 {
                        let mods = self.modifiers(machine, mods);
                        if mods.op_sel >> index & 1 == 0 && mods.control.is_none() {
                            *operand = self.low_bits(*operand, 16);
                        }
                    }
                }
                return self.intern_machine(machine, mods, ty, &operands, flags);
            }
            (Machine(machine, mods), _) => return self.intern_machine(machine, mods, ty, operands, flags),
            (_, &[left, right]) if op.is_arithmetic() => return self.fold_binary(op, ty, left, right, flags),
            (Store(memory), &[address, data]) if memory.bytes < 4 => {
                let data = if memory.bytes == 2 { self.as_half(data) } else { self.low_bits(data, 8) };
                return self.intern(op, ty, &[address, data], flags);
            }
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(op, ty, operands, flags))
    }

    #[inline(never)]
    pub(super) fn fold_binary(&mut self, op: Op, ty: Type, left: Value, right: Value, flags: Flags) -> Value {
        use Op::*;
        let (mut left, mut right) = (self.defined(left), self.defined(right));
        let mut constants = (self.constant(left), self.constant(right));
        if matches!(op, Shl | LShr | AShr) {
            if constants.1.is_none() {
                right = self.low_bits(right, ty.bits().ilog2());
                constants.1 = self.constant(right);
            }
            if let Some(amount) = constants.1.as_mut().filter(|amount| **amount >= ty.bits().into()) {
                *amount %= u64::from(ty.bits());
                right = self.b32(*amount as u32);
            }
        } else if !matches!(op, Sub) && (constants.0.is_some(), left) > (constants.1.is_some(), right) {
            (left, right, constants) = (right, left, (constants.1, constants.0));
        }
        let simpler = match constants {
            (Some(left), Some(right)) => Some(self.int(ty, evaluate(op, ty.bits(), left, right))),
            (_, Some(constant)) => self.fold_with_constant(op, ty, left, constant, flags),
            _ => self.fold_variables(op, ty, left, right),
        };
        if let Some(value) = simpler {
            return value;
        }
        let known = Known::of_arithmetic(self, op, ty, [left, right]);
        if (known.possible() == 0 || ty == Type::B64 || matches!(op, Xor | AShr))
            && let Some(value) = self.fold_by_bits(op, ty, [left, right], flags, known)
        {
            return value;
        }
        self.intern_binary(op, ty, [left, right], flags, known)
    }

    /// Zero in place of an undefined integer, which lets the other rules remove it.
    #[inline(always)]
    fn defined(&mut self, value: Value) -> Value {
        if self[value].is(Op::Undef) { self.int(self[value].ty, 0) } else { value }
    }

    #[inline(never)]
    fn fold_with_constant(&mut self, op: Op, ty: Type, value: Value, constant: u64, flags: Flags) -> Option<Value> {
        use Op::*;
        let (bits, all, possible) = (ty.bits(), ty.mask(), self.possible_bits(value));
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr | UMax if constant == 0 => return Some(value),
            And if possible & !constant == 0 => return Some(value),
            UMin if possible <= constant => return Some(value),
            SMin if self.is_non_negative(value) && possible as i64 <= sign_extend(constant, bits) => {
                return Some(value);
            }
            SMax if self.is_non_negative(value) && sign_extend(constant, bits) <= 0 => return Some(value),
            Or if possible & !constant == 0 => return Some(self.int(ty, constant)),
            Sub => {
                let flags = if constant == 1 << (bits - 1) { Flags::empty() } else { flags & Flags::NSW };
                let negated = self.int(ty, constant.wrapping_neg());
                return Some(self.binary(Add, value, negated, flags));
            }
            Mul if constant.is_power_of_two() => {
                let amount = self.b32(constant.ilog2());
                let flags = if constant == 1 << (bits - 1) { Flags::empty() } else { flags };
                return Some(self.binary(Shl, value, amount, flags));
            }
            Mul if constant == all => {
                let zero = self.int(ty, 0);
                return Some(self.sub(zero, value));
            }
            Xor if ty == Type::BOOL => {
                if let (Compare(predicate), &[left, right]) = (self[value].op, self.operands(value)) {
                    return Some(self.compare(predicate.inverse(), left, right));
                }
            }
            _ => {}
        }
        if let Some((inner, inner_constant)) = self.with_constant(value)
            && let Some(merged) = self.merge_constants(op, value, inner, [inner_constant, constant], flags)
        {
            return Some(merged);
        }
        if ty != Type::B32 {
            return None;
        }
        if let (Select, &[condition, if_true, if_false]) = (self[value].op, self.operands(value))
            && let (Some(if_true), Some(if_false)) = (self.constant(if_true), self.constant(if_false))
            && let results = [if_true, if_false].map(|arm| evaluate(op, bits, arm, constant))
            && results.iter().all(|&result| (-16..=64).contains(&(result as i32)))
        {
            let [if_true, if_false] = results.map(|result| self.int(ty, result));
            return Some(self.select(condition, if_true, if_false));
        }
        let source = match (op, self[value].op, self.operands(value)) {
            (LShr, Pack16, &[_, high]) if constant >= 16 => {
                let high = self.extend_low(high, 16, false);
                return Some(self.binary_imm(LShr, high, constant - 16));
            }
            (LShr, Or, &[low, high]) | (LShr, Or, &[high, low]) if self.possible_bits(low) >> constant == 0 => high,
            (And, Or, &[other, rest]) | (And, Or, &[rest, other]) if self.possible_bits(other) & constant == 0 => rest,
            (And, ..) if constant != 0 => self.low_bits(value, constant.ilog2() + 1),
            (Shl, ..) => self.low_bits(value, 32 - constant as u32),
            _ => value,
        };
        (source != value).then(|| self.binary_imm(op, source, constant))
    }

    /// `(inner FIRST first) op second` as one operation, where `value` is the bracket.
    fn merge_constants(
        &mut self,
        op: Op,
        value: Value,
        inner: Value,
        [first, second]: [u64; 2],
        flags: Flags,
    ) -> Option<Value> {
        use Op::*;
        let ty = self[value].ty;
        let bits = u64::from(ty.bits());
        Some(match (self[value].op, op) {
            (Add, Add) => {
                let mut flags = flags & self[value].flags;
                let [first, second] = [first, second].map(|each| i128::from(sign_extend(each, ty.bits())));
                if i128::from(sign_extend((first + second) as u64, ty.bits())) != first + second {
                    flags.remove(Flags::NSW);
                }
                let sum = self.int(ty, (first + second) as u64);
                self.binary(Add, inner, sum, flags)
            }
            (And, And) | (Or, Or) | (Xor, Xor) | (Mul, Mul) => {
                self.binary_imm(op, inner, evaluate(op, ty.bits(), first, second))
            }
            (Mul, Shl) => self.binary_imm(Mul, inner, first << second),
            (Shl, Mul) => self.binary_imm(Mul, inner, second << first),
            (Shl, Shl) | (LShr, LShr) if first + second < bits => self.binary_imm(op, inner, first + second),
            (AShr, AShr) => self.binary_imm(op, inner, (first + second).min(bits - 1)),
            (Shl, LShr) if first == second => self.binary_imm(And, inner, ty.mask() >> first),
            (LShr | AShr, Shl) if first == second => self.binary_imm(And, inner, ty.mask() << first),
            (Shl, AShr) if first == second && ty == Type::B32 => self.extend_low(inner, 32 - first as u32, true),
            _ => return None,
        })
    }

    fn fold_variables(&mut self, op: Op, ty: Type, left: Value, right: Value) -> Option<Value> {
        use Op::*;
        match (op, self[right].op, self.operands(right)) {
            (Sub | Xor, ..) if left == right => Some(self.int(ty, 0)),
            (And | Or | SMin | SMax | UMin | UMax, ..) if left == right => Some(left),
            (Or, And, _) if self[left].is(And) => {
                let ((whole, first), (other, second)) = (self.with_constant(left)?, self.with_constant(right)?);
                (whole == other).then(|| self.binary_imm(And, whole, first | second))
            }
            (Add, Sub, &[zero, negated]) if self.constant(zero) == Some(0) => Some(self.sub(left, negated)),
            _ => None,
        }
    }

    /// The rules that rest on known bits, and the splitting of 64-bit operations.
    #[inline(never)]
    fn fold_by_bits(
        &mut self,
        op: Op,
        ty: Type,
        [left, right]: [Value; 2],
        flags: Flags,
        known: Known,
    ) -> Option<Value> {
        use Op::*;
        if known.possible() == 0 {
            return Some(self.int(ty, 0));
        }
        match op {
            Xor if self.possible_bits(left) & self.possible_bits(right) == 0 => return Some(self.or(left, right)),
            AShr if self.is_non_negative(left) => return Some(self.lshr(left, right)),
            AShr if self.sign_bits(left) == ty.bits() => return Some(left),
            _ if ty != Type::B64 => return None,
            _ => {}
        }
        let amount = self.constant(right);
        let fits_dword = |value: Value| self.possible_bits(value) >> 32 == 0;
        let halves = match op {
            And | Or | Xor => {
                let (left, right) = (self.halves(left), self.halves(right));
                let halves = [0, 1].map(|half| self.binary(op, left[half], right[half], Flags::empty()));
                // The halves alone do not show that the high one only extends the sign of the low one.
                let whole = self.collect(&halves);
                if known.sign_bits() > self.sign_bits(whole) {
                    self.function.insts[whole].known.replace(None, Some(known.sign_bits()), ty);
                }
                return Some(whole);
            }
            SMin | SMax | UMin | UMax => {
                let predicate = match op {
                    SMin => Predicate::Slt,
                    SMax => Predicate::Sgt,
                    UMin => Predicate::Ult,
                    _ => Predicate::Ugt,
                };
                let keeps_left = self.compare(predicate, left, right);
                return Some(self.select(keeps_left, left, right));
            }
            Add if self.possible_bits(left) & self.possible_bits(right) == 0 && amount.is_none() => {
                return Some(self.or(left, right));
            }
            Add | Mul if known.possible() >> 32 == 0 && fits_dword(left) && fits_dword(right) => {
                let [left, right] = [left, right].map(|value| self.extract(value, 0, Type::B32));
                [self.binary(op, left, right, Flags::NUW), self.b32(0)]
            }
            Shl | LShr | AShr if amount? >= 32 => {
                let source = self.extract(left, u8::from(op != Shl), Type::B32);
                let shifted = self.binary_imm(op, source, amount? - 32);
                if op != Shl {
                    return Some(self.widen(shifted, op == AShr));
                }
                [self.b32(0), shifted]
            }
            Shl | LShr if known.possible() >> 32 == 0 && fits_dword(left) => {
                let low = self.extract(left, 0, Type::B32);
                let flags = if op == Shl { flags & Flags::NUW } else { Flags::empty() };
                [self.binary(op, low, right, flags), self.b32(0)]
            }
            _ => return None,
        };
        Some(self.collect(&halves))
    }

    #[inline(never)]
    fn fold_sign_extend(&mut self, bits: u8, value: Value) -> Value {
        let width = u32::from(bits);
        if self.sign_bits(value) > 32 - width {
            return value;
        }
        let value = self.low_bits(value, width);
        match (self.constant(value), self[value].op, self.with_constant(value)) {
            (Some(constant), ..) => self.b32(sign_extend(constant, width) as u32),
            (_, Op::LShr, Some((whole, amount))) if amount as u32 + width == 32 => {
                self.binary_imm(Op::AShr, whole, amount)
            }
            _ if self.sign_bits(value) > 32 - width => value,
            _ if self.possible_bits(value) >> (width - 1) & 1 == 0 => self.extend_low(value, width, false),
            _ => self.intern(Op::SignExtend(bits), Type::B32, &[value], Flags::empty()),
        }
    }

    #[inline(never)]
    fn fold_pack(&mut self, low: Value, high: Value) -> Value {
        if self[high].is(Op::Undef) {
            return low;
        }
        let [low, high] = [low, high].map(|half| {
            let half = self.defined(half);
            self.as_half(half)
        });
        if let (Op::Select, Op::Select) = (self[low].op, self[high].op)
            && let (&[condition, low_true, low_false], &[same, high_true, high_false]) =
                (self.operands(low), self.operands(high))
            && condition == same
            && let arms = [[low_true, high_true], [low_false, high_false]]
            && arms.iter().any(|arm| arm.iter().all(|&half| self.constant(half).is_some()))
            && arms.iter().flatten().all(|&half| !self[half].is(Op::Select))
        {
            let [if_true, if_false] = arms.map(|[low, high]| self.fold_pack(low, high));
            return self.select(condition, if_true, if_false);
        }
        match (self.constant(low).map(|low| low & 0xffff), self.constant(high).map(|high| high & 0xffff)) {
            (Some(low), Some(high)) => self.int(Type::B32, low | high << 16),
            (Some(0), _) => self.binary_imm(Op::Shl, high, 16),
            (_, Some(0)) => self.extend_low(low, 16, false),
            _ => match self.high_half_of(high) {
                Some(whole) if self.low_bits(whole, 16) == low => whole,
                _ => self.intern(Op::Pack16, Type::B32, &[low, high], Flags::empty()),
            },
        }
    }

    /// A dword with the same low half as `value`, for a user that can take a high half as well. A choice between high
    /// halves, such as ends a rounding to bfloat, becomes the high half of a choice.
    fn as_half(&mut self, value: Value) -> Value {
        let value = self.low_bits(value, 16);
        let (Op::Select, &[condition, if_true, if_false]) = (self[value].op, self.operands(value)) else {
            return value;
        };
        let arms = [if_true, if_false].map(|arm| self.low_bits(arm, 16));
        let wholes = arms.map(|arm| self.high_half_of(arm));
        let is_raised = |index: usize| wholes[index].is_some() || self.constant(arms[index]).is_some();
        if wholes == [None; 2] || !is_raised(0) || !is_raised(1) || self[value].block != self.block {
            return value;
        }
        let [if_true, if_false] = [0, 1].map(|at| wholes[at].unwrap_or_else(|| self.binary_imm(Op::Shl, arms[at], 16)));
        let whole = self.select(condition, if_true, if_false);
        self.binary_imm(Op::LShr, whole, 16)
    }

    #[inline(never)]
    fn fold_compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        use Predicate::*;
        let (left, right) = (self.defined(left), self.defined(right));
        let ty = self[left].ty;
        if self.constant(left).is_some() && self.constant(right).is_none() {
            return self.fold_compare(predicate.swapped(), right, left);
        }
        if ty == Type::BOOL {
            let [left, right] = [left, right].map(|value| {
                let (set, clear) = (self.b32(u32::MAX), self.b32(0));
                self.select(value, set, clear)
            });
            return self.fold_compare(predicate, left, right);
        }
        if let Some(result) = self.decide(predicate, left, right) {
            return self.bool(result);
        }
        if let (Op::Select, &[condition, if_true, if_false]) = (self[left].op, self.operands(left))
            && let (Some(when_true), Some(when_false)) =
                (self.decide(predicate, if_true, right), self.decide(predicate, if_false, right))
        {
            let [when_true, when_false] = [when_true, when_false].map(|result| self.bool(result));
            return self.select(condition, when_true, when_false);
        }
        if ty == Type::B64 {
            let unsigned = [Eq, Ne, Ult, Ule, Ugt, Uge, Ult, Ule, Ugt, Uge][predicate as usize];
            let right_low = self.constant(right).map(|constant| constant as u32);
            let narrow = if (self.possible_bits(left) | self.possible_bits(right)) >> 32 == 0 {
                Some((unsigned, 0))
            } else if self.sign_bits(left).min(self.sign_bits(right)) > 32 {
                Some((predicate, 0))
            } else {
                // The low dword of the constant is such that it cannot tip the result.
                matches!((unsigned, right_low), (Ult | Uge, Some(0)) | (Ugt | Ule, Some(u32::MAX)))
                    .then_some((predicate, 1))
            };
            if let Some((predicate, half)) = narrow {
                let [left, right] = [left, right].map(|value| self.extract(value, half, Type::B32));
                return self.fold_compare(predicate, left, right);
            }
        }
        self.intern(Op::Compare(predicate), Type::BOOL, &[left, right], Flags::empty())
    }

    /// The result of a comparison, if the ranges of its operands decide it.
    fn decide(&self, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
        use Predicate::*;
        let bits = self[left].ty.bits();
        let is_signed = matches!(predicate, Slt | Sle | Sgt | Sge);
        let range = |value: Value| match self.constant(value) {
            Some(constant) if is_signed => [i128::from(sign_extend(constant, bits)); 2],
            Some(constant) => [i128::from(constant); 2],
            None if !is_signed || self.is_non_negative(value) => [0, self.possible_bits(value).into()],
            None => [-1 << (bits - self.sign_bits(value)), (1 << (bits - self.sign_bits(value))) - 1],
        };
        let same = left == right && !self[left].is(Op::Undef);
        let ([left_min, left_max], [right_min, right_max]) =
            if same { ([0; 2], [0; 2]) } else { (range(left), range(right)) };
        let known = |holds: bool, fails: bool| (holds || fails).then_some(holds);
        match predicate {
            Eq | Ne => known(same, left_max < right_min || right_max < left_min).map(|is| is == (predicate == Eq)),
            Ult | Slt => known(left_max < right_min, left_min >= right_max),
            Ule | Sle => known(left_max <= right_min, left_min > right_max),
            Ugt | Sgt => known(left_min > right_max, left_max <= right_min),
            Uge | Sge => known(left_min >= right_max, left_max < right_min),
        }
    }

    #[inline(never)]
    fn fold_select(&mut self, ty: Type, condition: Value, if_true: Value, if_false: Value) -> Value {
        match (self.constant(condition), self[if_true].op, self[if_false].op) {
            (Some(0), ..) | (None, Op::Undef, _) => return if_false,
            (Some(_), ..) | (None, _, Op::Undef) => return if_true,
            _ if if_true == if_false || self[condition].is(Op::Undef) => return if_true,
            _ => {}
        }
        if let Some(negated) = self.negation_of(condition) {
            return self.fold_select(ty, negated, if_false, if_true);
        }
        if ty == Type::BOOL {
            let otherwise = self.not(condition);
            return match (self.constant(if_true), self.constant(if_false)) {
                (Some(1), _) => self.or(condition, if_false),
                (_, Some(1)) => self.or(otherwise, if_true),
                _ => {
                    let (taken, other) = (self.and(condition, if_true), self.and(otherwise, if_false));
                    self.or(taken, other)
                }
            };
        }
        if ty != Type::B32 {
            let dwords: SmallVec<[Value; 4]> = (0..ty.dwords())
                .map(|index| {
                    let [if_true, if_false] = [if_true, if_false].map(|arm| self.extract(arm, index, Type::B32));
                    self.fold_select(Type::B32, condition, if_true, if_false)
                })
                .collect();
            return self.collect(&dwords);
        }
        self.intern(Op::Select, ty, &[condition, if_true, if_false], Flags::empty())
    }

    pub(super) fn fold_collect(&mut self, ty: Type, parts: &[Value]) -> Option<Value> {
        if let &[only] = parts {
            return Some(only);
        }
        if parts.iter().all(|&part| self[part].is(Op::Undef)) {
            return Some(self.undef(ty));
        }
        if let (Type::B64, &[low, high]) = (ty, parts)
            && let (Some(low), Some(high)) = (self.constant(low), self.constant(high))
        {
            return Some(self.b64(low | high << 32));
        }
        let Op::Extract(first) = self[parts[0]].op else { return None };
        let whole = self.operands(parts[0])[0];
        let mut next = first;
        for &part in parts {
            if !self[part].is(Op::Extract(next)) || self.operands(part)[0] != whole {
                return None;
            }
            next += self[part].ty.dwords();
        }
        Some(self.extract(whole, first, ty))
    }

    #[inline]
    pub(super) fn fold_extract(&mut self, first: u8, ty: Type, whole: Value) -> Option<Value> {
        if self[whole].ty == ty {
            return Some(whole);
        }
        match self[whole].op {
            Op::Const(dwords) => Some(self.b32(dwords[usize::from(first)])),
            Op::Undef => Some(self.undef(ty)),
            Op::Extract(outer) => Some(self.extract(self.operands(whole)[0], outer + first, ty)),
            Op::Collect if self.operands(whole).len() == self[whole].ty.dwords().into() && ty == Type::B32 => {
                Some(self.operands(whole)[usize::from(first)])
            }
            Op::Collect => {
                let mut pieces = SmallVec::<[Value; 8]>::new();
                let mut start = 0;
                for index in 0..self.operands(whole).len() {
                    let part = self.operands(whole)[index];
                    let end = start + self[part].ty.dwords();
                    let (from, to) = (start.max(first), end.min(first + ty.dwords()));
                    if from < to {
                        pieces.push(self.extract(part, from - start, Type::of_dwords(to - from)));
                    }
                    start = end;
                }
                Some(self.collect(&pieces))
            }
            _ if self[whole].ty == Type::B64 && (self.possible_bits(whole) >> (32 * first)) as u32 == 0 => {
                Some(self.b32(0))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn fold_sign(&mut self, op: Op, float: Float, value: Value) -> Option<Value> {
        let negates = op == Op::FNeg(float);
        let ty = self[value].ty;
        match (self.constant(value), self[value].op) {
            (Some(bits), _) => Some(self.int(ty, if negates { bits ^ float.signs() } else { bits & !float.signs() })),
            (_, Op::FNeg(inner)) if inner == float && negates => Some(self.operands(value)[0]),
            (_, Op::FNeg(inner) | Op::FAbs(inner)) if inner == float && !negates => {
                Some(self.emit(op, ty, &[self.operands(value)[0]]))
            }
            _ if float == Float::F16 && self.low_bits(value, 16) != value => {
                Some(self.emit(op, ty, &[self.low_bits(value, 16)]))
            }
            _ => None,
        }
    }
}

fn reads_halves(info: &OpInfo) -> bool {
    info.class == Class::Valu && info.src.iter().any(|slot| slot.ty.is_16_bit())
}

/// An integer operation on constants of this width. Bits beyond it may be set in the result.
fn evaluate(op: Op, bits: u32, left: u64, right: u64) -> u64 {
    let (signed_left, signed_right) = (sign_extend(left, bits), sign_extend(right, bits));
    match op {
        Op::Add => left.wrapping_add(right),
        Op::Sub => left.wrapping_sub(right),
        Op::Mul => left.wrapping_mul(right),
        Op::MulHiU => (left * right) >> 32,
        Op::MulHiS => ((signed_left * signed_right) >> 32) as u64,
        Op::And => left & right,
        Op::Or => left | right,
        Op::Xor => left ^ right,
        Op::Shl => left << right,
        Op::LShr => left >> right,
        Op::AShr => (signed_left >> right) as u64,
        Op::SMin => signed_left.min(signed_right) as u64,
        Op::SMax => signed_left.max(signed_right) as u64,
        Op::UMin => left.min(right),
        Op::UMax => left.max(right),
        _ => unreachable!("{op:?} is not an integer operation"),
    }
}
