//! Selects integer operations on one dword, for the scalar or the vector unit.

use smallvec::{SmallVec, smallvec};
use wavelift_isa::{Modifiers, Op as IsaOp};
use wavelift_lir::{Op, Value};

use super::Selector;
use super::operand::Source;

/// A source of a pattern.
#[derive(Clone, Copy)]
enum Term {
    Of(Value),
    Const(u32),
}

use Term::{Const, Of};

/// An instruction that computes a value.
type Pattern = (IsaOp, SmallVec<[Term; 3]>);

/// `outer(inner(a, b), c)` as one instruction on `a, b, c`, with `outer` commutative unless it is a shift.
const THREE_OPERAND: [(Op, Op, IsaOp); 12] = [
    (Op::Add, Op::Shl, IsaOp::V_LSHL_ADD_U32),
    (Op::Add, Op::Add, IsaOp::V_ADD3_U32),
    (Op::Add, Op::Xor, IsaOp::V_XAD_U32),
    (Op::Shl, Op::Add, IsaOp::V_ADD_LSHL_U32),
    (Op::Or, Op::Shl, IsaOp::V_LSHL_OR_B32),
    (Op::Or, Op::And, IsaOp::V_AND_OR_B32),
    (Op::Or, Op::Or, IsaOp::V_OR3_B32),
    (Op::Xor, Op::Xor, IsaOp::V_XOR3_B32),
    (Op::SMin, Op::SMin, IsaOp::V_MIN3_I32),
    (Op::SMax, Op::SMax, IsaOp::V_MAX3_I32),
    (Op::UMin, Op::UMin, IsaOp::V_MIN3_U32),
    (Op::UMax, Op::UMax, IsaOp::V_MAX3_U32),
];

/// The scalar and the vector instruction for an operation on two dwords. Vector shifts take the amount first.
pub(super) fn plain(op: Op) -> [IsaOp; 2] {
    use IsaOp::*;
    match op {
        Op::Add => [S_ADD_I32, V_ADD_U32],
        Op::Sub => [S_SUB_I32, V_SUB_U32],
        Op::Mul => [S_MUL_I32, V_MUL_LO_U32],
        Op::MulHiU => [S_MUL_HI_U32, V_MUL_HI_U32],
        Op::MulHiS => [S_MUL_HI_I32, V_MUL_HI_I32],
        Op::And => [S_AND_B32, V_AND_B32],
        Op::Or => [S_OR_B32, V_OR_B32],
        Op::Xor => [S_XOR_B32, V_XOR_B32],
        Op::Shl => [S_LSHL_B32, V_LSHLREV_B32],
        Op::LShr => [S_LSHR_B32, V_LSHRREV_B32],
        Op::AShr => [S_ASHR_I32, V_ASHRREV_I32],
        Op::SMin => [S_MIN_I32, V_MIN_I32],
        Op::SMax => [S_MAX_I32, V_MAX_I32],
        Op::UMin => [S_MIN_U32, V_MIN_U32],
        Op::UMax => [S_MAX_U32, V_MAX_U32],
        _ => unreachable!("{op:?} is not an operation on two dwords"),
    }
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, value: Value) {
        let (op, is_scalar) = (self.lir[value].op, self.is_scalar(value));
        let (machine, terms) = match (op, self.lir.operands(value)) {
            (Op::FNeg(float), &[source]) => self.with_mask(Op::Xor, source, float.signs() as u32, is_scalar),
            (Op::FAbs(float), &[source]) => self.with_mask(Op::And, source, !float.signs() as u32, is_scalar),
            (Op::SignExtend(bits), &[source]) => self.signed_field(source, bits.into(), is_scalar),
            (Op::Pack16, &[low, high]) if !is_scalar && self.pack_in_place(value, low, high) => return,
            (Op::Pack16, &[low, high]) => self.pack(low, high, is_scalar),
            (Op::Add, &[base, offset])
                if matches!(self.lir[base].op, Op::SlotAddress(_))
                    && let Some(offset) = self.lir.constant(offset) =>
            {
                return self.address_of(value, base, offset as i32);
            }
            (_, &[left, right]) if !is_scalar && self.add_with_carry(value, op, left, right) => return,
            _ if !is_scalar && self.absorb_dpp(value, plain(op)[1]) => return,
            _ if !is_scalar && self.absorb_logic(value) => return,
            (_, &[left, right]) => {
                let fused =
                    if is_scalar { self.scalar_fusion(op, left, right) } else { self.vector_fusion(op, left, right) };
                fused.unwrap_or_else(|| {
                    let reversed = !is_scalar && matches!(op, Op::Shl | Op::LShr | Op::AShr);
                    let terms = if reversed { [Of(right), Of(left)] } else { [Of(left), Of(right)] };
                    (plain(op)[usize::from(!is_scalar)], terms.as_slice().into())
                })
            }
            _ => unreachable!("{op:?} is not an integer operation"),
        };
        let values = terms.iter().map_while(|term| if let Of(value) = *term { Some(value) } else { None });
        if !is_scalar && self.absorb_fields(value, machine, &values.collect::<SmallVec<[Value; 3]>>()) {
            return;
        }
        let source = |term| match term {
            Of(value) => self.dword(value, 0),
            Const(bits) => Source::Const(bits.into()),
        };
        let sources: SmallVec<[Source; 3]> = terms.into_iter().map(source).collect();
        let def = self.def(value);
        self.alu(machine, def, &sources);
    }

    fn with_mask(&self, op: Op, source: Value, mask: u32, is_scalar: bool) -> Pattern {
        (plain(op)[usize::from(!is_scalar)], smallvec![Of(source), Const(mask)])
    }

    /// `source` as bits of a wider value from some offset on, if there are `width` of them.
    pub(super) fn field(&self, source: Value, width: u32) -> Option<(Value, u32)> {
        let (whole, offset) = self.lir.with_constant(source)?;
        (matches!(self.lir[source].op, Op::LShr | Op::AShr) && offset + u64::from(width) <= 32)
            .then_some((whole, offset as u32))
    }

    fn signed_field(&self, source: Value, width: u32, is_scalar: bool) -> Pattern {
        match (self.field(source, width).unwrap_or((source, 0)), width) {
            ((whole, offset), _) if !is_scalar => (IsaOp::V_BFE_I32, smallvec![Of(whole), Const(offset), Const(width)]),
            ((whole, 0), 8) => (IsaOp::S_SEXT_I32_I8, smallvec![Of(whole)]),
            ((whole, 0), 16) => (IsaOp::S_SEXT_I32_I16, smallvec![Of(whole)]),
            ((whole, offset), _) => (IsaOp::S_BFE_I32, smallvec![Of(whole), Const(offset | width << 16)]),
        }
    }

    /// The whole, offset and width of `source & mask`, if that is a field of a shifted value.
    fn unsigned_field(&self, source: Value, mask: Value) -> Option<(Value, u32, u32)> {
        let mask = self.lir.constant(mask).filter(|mask| (mask + 1).is_power_of_two())?;
        let (whole, offset) = self.field(source, mask.count_ones())?;
        Some((whole, offset, mask.count_ones()))
    }

    fn pack(&self, low: Value, high: Value, is_scalar: bool) -> Pattern {
        use IsaOp::*;
        let [(low_whole, low_is_high), (high_whole, high_is_high)] =
            [low, high].map(|half| self.lir.high_half_of(half).map_or((half, false), |whole| (whole, true)));
        match (low_is_high, high_is_high) {
            (true, true) if is_scalar => (S_PACK_HH_B32_B16, smallvec![Of(low_whole), Of(high_whole)]),
            (_, true) if is_scalar => (S_PACK_LH_B32_B16, smallvec![Of(low), Of(high_whole)]),
            _ if is_scalar => (S_PACK_LL_B32_B16, smallvec![Of(low), Of(high)]),
            (true, false) => (V_ALIGNBIT_B32, smallvec![Of(high), Of(low_whole), Const(16)]),
            (false, false) if self.lir.possible_bits(low) >> 16 == 0 => {
                (V_LSHL_OR_B32, smallvec![Of(high), Const(16), Of(low)])
            }
            _ => {
                // Bytes 0 to 3 are those of the second source, and 4 to 7 those of the first.
                let bytes = 0x0504_0100 + u32::from(low_is_high) * 0x0202 + u32::from(high_is_high) * 0x0202_0000;
                (V_PERM_B32, smallvec![Of(high_whole), Of(low_whole), Const(bytes)])
            }
        }
    }

    fn scalar_fusion(&self, op: Op, left: Value, right: Value) -> Option<Pattern> {
        use IsaOp::*;
        if let (Op::And, Some((whole, offset, width))) = (op, self.unsigned_field(left, right)) {
            return Some((S_BFE_U32, smallvec![Of(whole), Const(offset | width << 16)]));
        }
        [(left, right), (right, left)].into_iter().find_map(|(inner, other)| match op {
            Op::And => Some((S_ANDN2_B32, smallvec![Of(other), Of(self.lir.negation_of(inner)?)])),
            Op::Or => Some((S_ORN2_B32, smallvec![Of(other), Of(self.lir.negation_of(inner)?)])),
            Op::SMax => {
                let [zero, negated] = self.absorbable(inner, Op::Sub)?;
                (self.lir.constant(zero) == Some(0) && negated == other).then(|| (S_ABS_I32, smallvec![Of(other)]))
            }
            Op::Add => {
                let [shifted, amount] = self.absorbable(inner, Op::Shl)?;
                let by_amount = [S_LSHL1_ADD_U32, S_LSHL2_ADD_U32, S_LSHL3_ADD_U32, S_LSHL4_ADD_U32];
                let op = by_amount.get((self.lir.constant(amount)? as usize).checked_sub(1)?)?;
                Some((*op, smallvec![Of(shifted), Of(other)]))
            }
            _ => None,
        })
    }

    /// The one of an unsigned and a signed 24-bit multiplication that gives the product of these dwords.
    fn multiply_24(&self, factors: [Value; 2], unsigned: IsaOp, signed: IsaOp) -> Option<IsaOp> {
        if factors.iter().all(|&factor| self.lir.possible_bits(factor) >> 24 == 0) {
            Some(unsigned)
        } else {
            factors.iter().all(|&factor| self.lir.sign_bits(factor) > 8).then_some(signed)
        }
    }

    /// [`Selector::absorbable`] by a vector instruction, which gains nothing from doing the scalar unit's work.
    pub(super) fn vector_operation(&self, value: Value, op: Op) -> Option<[Value; 2]> {
        self.absorbable(value, op).filter(|_| !self.is_scalar(value))
    }

    fn vector_fusion(&self, op: Op, left: Value, right: Value) -> Option<Pattern> {
        use IsaOp::*;
        let narrow = |unsigned, signed| self.multiply_24([left, right], unsigned, signed);
        let on_both = |op: IsaOp| (op, smallvec![Of(self.lir.low_bits(left, 24)), Of(self.lir.low_bits(right, 24))]);
        match op {
            Op::Mul => return narrow(V_MUL_U32_U24, V_MUL_I32_I24).map(on_both),
            Op::MulHiU => return narrow(V_MUL_HI_U32_U24, V_MUL_HI_U32).filter(|&op| op != V_MUL_HI_U32).map(on_both),
            Op::MulHiS => return narrow(V_MUL_HI_U32_U24, V_MUL_HI_I32_I24).map(on_both),
            Op::Xor if self.lir.constant(right) == Some(u32::MAX.into()) => {
                return Some((V_NOT_B32, smallvec![Of(left)]));
            }
            Op::And if let Some((whole, offset, width)) = self.unsigned_field(left, right) => {
                return Some((V_BFE_U32, smallvec![Of(whole), Const(offset), Const(width)]));
            }
            _ => {}
        }
        let orders = [(left, right), (right, left)];
        orders[..if op == Op::Shl { 1 } else { 2 }].iter().find_map(|&(inner, other)| {
            let inner_op = self.lir[inner].op;
            let [a, b] = self.absorbable(inner, inner_op)?;
            let special = match (op, inner_op) {
                _ if self.is_scalar(inner) => None,
                (Op::Add, Op::Mul) => self
                    .multiply_24([a, b], V_MAD_U32_U24, V_MAD_I32_I24)
                    .map(|op| (op, smallvec![Of(self.lir.low_bits(a, 24)), Of(self.lir.low_bits(b, 24)), Of(other)])),
                (Op::Xor | Op::Or, Op::And) => self.bit_select(op, [a, b], other),
                (Op::And, Op::Xor) if self.lir.negation_of(inner).is_some() => {
                    Some((V_BFI_B32, smallvec![Of(a), Const(0), Of(other)]))
                }
                (Op::SMin, Op::SMax) | (Op::SMax, Op::SMin) | (Op::UMin, Op::UMax) | (Op::UMax, Op::UMin) => {
                    self.clamp(op, a, b, other)
                }
                _ => None,
            };
            special.or_else(|| {
                let &(.., fused) = THREE_OPERAND.iter().find(|entry| (entry.0, entry.1) == (op, inner_op))?;
                (self.isa.has(fused) && self.fits_bus(fused, &[a, b, other]))
                    .then(|| (fused, smallvec![Of(a), Of(b), Of(other)]))
            })
        })
    }

    /// Whether an instruction can read these dwords without first moving one, which would undo the gain of fusing.
    pub(super) fn fits_bus(&self, op: IsaOp, sources: &[Value]) -> bool {
        let on_bus = sources.iter().filter(|&&source| match self.lir.constant(source) {
            Some(bits) => super::emit::inline(bits, wavelift_isa::Type::B32).is_none(),
            None => self.is_scalar(source),
        });
        on_bus.count() <= self.isa.constant_bus_limit(op).into()
    }

    /// `((x ^ y) & mask) ^ y` or `(x & mask) | (y & !mask)`, where `masked` are the operands of the first and.
    fn bit_select(&self, op: Op, masked: [Value; 2], other: Value) -> Option<Pattern> {
        [masked, [masked[1], masked[0]]].into_iter().find_map(|[rest, mask]| {
            let (if_set, if_clear) = if op == Op::Xor {
                let [x, y] = self.vector_operation(rest, Op::Xor)?;
                if y == other { (x, y) } else { (x == other).then_some((y, x))? }
            } else {
                let [first, second] = self.vector_operation(other, Op::And)?;
                let is_complement = |candidate: Value| match (self.lir.constant(candidate), self.lir.constant(mask)) {
                    (Some(candidate), Some(mask)) => candidate ^ mask == u64::from(u32::MAX),
                    _ => self.lir.negation_of(candidate) == Some(mask),
                };
                (rest, if is_complement(second) { first } else { is_complement(first).then_some(second)? })
            };
            Some((IsaOp::V_BFI_B32, smallvec![Of(mask), Of(if_set), Of(if_clear)]))
        })
    }

    /// A minimum and a maximum with constant bounds in the right order are a median.
    fn clamp(&self, outer: Op, source: Value, inner_bound: Value, outer_bound: Value) -> Option<Pattern> {
        let (inner, outer_constant) = (self.lir.constant(inner_bound)? as u32, self.lir.constant(outer_bound)? as u32);
        let (low, high) =
            if matches!(outer, Op::SMin | Op::UMin) { (inner, outer_constant) } else { (outer_constant, inner) };
        let (op, is_ordered) = match outer {
            Op::SMin | Op::SMax => (IsaOp::V_MED3_I32, low as i32 <= high as i32),
            _ => (IsaOp::V_MED3_U32, low <= high),
        };
        is_ordered.then(|| (op, smallvec![Of(source), Const(low), Const(high)]))
    }

    /// Adds or subtracts an extended boolean as a carry. Returns whether `value` is such a sum.
    fn add_with_carry(&mut self, value: Value, op: Op, left: Value, right: Value) -> bool {
        let extended = |term: Value| match (self.lir[term].op, self.lir.operands(term)) {
            (Op::Select, &[condition, if_true, if_false])
                if self.lir.constant(if_false) == Some(0)
                    && self.uses.is_single(term)
                    && self.is_in_same_loop(term) =>
            {
                self.lir
                    .constant(if_true)
                    .filter(|&step| step == 1 || step == u32::MAX.into())
                    .map(|step| (condition, step == 1))
            }
            _ => None,
        };
        let (other, (condition, is_one)) = match (op, extended(left), extended(right)) {
            (Op::Add | Op::Sub, _, Some(carry)) => (left, carry),
            (Op::Add, Some(carry), _) => (right, carry),
            _ => return false,
        };
        let adds = is_one == (op == Op::Add);
        let terms = match self.vector_operation(other, if adds { Op::Add } else { Op::Sub }) {
            Some(terms) => terms.map(|term| self.source(term)),
            None => [self.source(other), Source::Const(0)],
        };
        let (defs, carry) = ([self.def(value), self.discarded_mask()], self.source(condition));
        let op = if adds { IsaOp::V_ADDC_U32 } else { IsaOp::V_SUBB_U32 };
        self.emit(op, &defs, &[terms[0], terms[1], carry], Modifiers::default());
        true
    }
}
