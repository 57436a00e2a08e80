//! Selects instructions on pairs: picks and negates their halves with modifiers, or does the halves apart.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Modifiers, Op as IsaOp, OpInfo, Traits, Type as IsaType};
use wavelift_lir::{Float, Op, Type, Value};
use wavelift_mir::virt::Operand;
use wavelift_target::Features;

use super::Selector;
use super::emit::{Sources, inline};
use super::operand::Source;

impl Selector<'_> {
    /// Emits an operation on two floats as two operations, if that saves moving its sources into pairs or only one is
    /// needed. Returns whether it did.
    pub(super) fn unpack(&mut self, value: Value, op: IsaOp, operands: &[Value], mods: Modifiers) -> bool {
        let single = match op {
            IsaOp::V_PK_ADD_F32 => IsaOp::V_ADD_F32,
            IsaOp::V_PK_MUL_F32 => IsaOp::V_MUL_F32,
            IsaOp::V_PK_FMA_F32 => IsaOp::V_FMA_F32,
            _ => return false,
        };
        let count = if self.demands[value.index()].is_low_dword_only() { 1 } else { 2 };
        let singles = |this: &Self, picks: u8| -> SmallVec<[_; 3]> {
            operands.iter().enumerate().map(|(index, &operand)| this.locate(operand, picks >> index & 1, 1)).collect()
        };
        let mixes = operands.iter().any(|&pair| {
            self.lir[pair].is(Op::Collect)
                && self.uses.count(pair) <= 2
                && (0..2).all(|index| self.gains_by_mixing(single, &[self.locate(pair, index, 1)], value))
        });
        let has_two_sgprs = |&pair: &Value| {
            self.is_scalar(pair)
                && self.locate(pair, 0, 1) != self.locate(pair, 1, 1)
                && self.lir.constant(pair).is_none_or(|bits| bits >> 32 != bits & 0xffff_ffff)
        };
        let needs_copy =
            self.isa.subtarget().has(Features::PACKED_FP32_READS_ONE_SGPR) && operands.iter().any(has_two_sgprs);
        if count == 2
            && !mixes
            && !needs_copy
            && operands.iter().map(|&operand| self.moves_to_pair(operand)).sum::<f32>() < 1.0
        {
            return false;
        }
        self.define_halves(value, |this, halves| {
            for (def, (picks, neg)) in
                halves.into_iter().zip([(mods.op_sel, mods.neg), (mods.op_sel_hi, mods.abs)]).take(count)
            {
                let mods = Modifiers { neg, flags: mods.flags, ..Modifiers::default() };
                let singles = singles(this, picks);
                if this.gains_by_mixing(single, &singles, value) {
                    this.mix(single, def, &singles, mods, value);
                    continue;
                }
                let sources: Sources = singles.iter().map(|&(holder, index)| this.dword(holder, index)).collect();
                if !(single == IsaOp::V_FMA_F32 && this.fma_with_literal(def, &sources, mods)) {
                    this.emit(single, &[def], &sources, mods);
                }
            }
        });
        true
    }

    /// About how many moves it takes, for each of its uses, to have `pair` in a pair of registers.
    pub(super) fn moves_to_pair(&self, pair: Value) -> f32 {
        let [low, high] = [0, 1].map(|index| self.locate(pair, index, 1));
        if !self.lir[pair].is(Op::Collect) || low.0 == high.0 && low.1 / 2 == high.1 / 2 {
            return 0.0;
        }
        // A dword that is computed for this pair alone is computed in place.
        let is_moved = |&(holder, _): &(Value, u8)| {
            let is_in_place =
                self.lir[holder].ty == Type::B32 && self.uses.is_single(holder) && !self.is_scalar(holder);
            !is_in_place && !self.lir[holder].is(Op::Undef)
        };
        let is_padded = self.lir[high.0].is(Op::Undef) && self.lir[low.0].ty == Type::B32;
        if is_padded {
            0.0
        } else {
            [low, high].into_iter().filter(is_moved).count() as f32 / self.uses.count(pair).max(1) as f32
        }
    }

    /// A source of a packed instruction, with the choice and the signs of its halves in `mods`.
    pub(super) fn packed_source(&mut self, info: &OpInfo, index: usize, value: Value, mods: &mut Modifiers) -> Source {
        let (ty, bit) = (info.src[index].ty, 1 << index);
        if !info.is(Traits::DOT)
            && matches!(ty, IsaType::PackedF16 | IsaType::PackedB16)
            && (mods.op_sel | mods.op_sel_hi) & bit == 0
        {
            // Both halves are the low one of `value`.
            let half = self.lir.low_bits(value, 16);
            let Some(whole) = self.lir.high_half_of(half) else { return self.source(half) };
            (mods.op_sel, mods.op_sel_hi) = (mods.op_sel | bit, mods.op_sel_hi | bit);
            return self.source(whole);
        }
        if info.is(Traits::DOT) || mods.op_sel & bit != 0 || mods.op_sel_hi & bit == 0 {
            return self.source(value);
        }
        let negates = info.is(Traits::NEG) && ty.is_float();
        let (source, picks, signs) = match ty {
            IsaType::PackedF32 | IsaType::PackedB32 => self.packed_dwords(value, ty, negates),
            IsaType::PackedF16 | IsaType::PackedB16 => self.packed_halves(value, ty, negates),
            _ => return self.source(value),
        };
        let [pick_low, pick_high, neg_low, neg_high] =
            [picks[0], picks[1], signs[0], signs[1]].map(|set| u8::from(set) << index);
        (mods.op_sel, mods.op_sel_hi) = (mods.op_sel | pick_low, mods.op_sel_hi & !bit | pick_high);
        (mods.neg, mods.abs) = (mods.neg ^ neg_low, mods.abs ^ neg_high);
        source
    }

    fn without_fneg(&self, value: Value, float: Float, negates: bool) -> (Value, bool) {
        if negates && self.lir[value].is(Op::FNeg(float)) {
            (self.lir.operands(value)[0], true)
        } else {
            (value, false)
        }
    }

    /// A dword, which of its halves each half of `value` is, and whether each is negated.
    fn packed_halves(&mut self, value: Value, ty: IsaType, negates: bool) -> (Source, [bool; 2], [bool; 2]) {
        let (value, negated) = self.without_fneg(value, Float::F16x2, negates);
        if let Some(bits) = self.lir.constant(value)
            && bits >> 16 == bits & 0xffff
            && let low = if bits & 0x8000 != 0 && ty == IsaType::PackedB16 { bits | 0xffff_0000 } else { bits & 0xffff }
            && inline(low, ty).is_some()
        {
            return (Source::Const(low), [false; 2], [negated; 2]);
        }
        if let (Op::Pack16, &[low, high]) = (self.lir[value].op, self.lir.operands(value)) {
            let [low, high] = [low, high].map(|half| {
                let (half, negated) = self.without_fneg(half, Float::F16, negates);
                let whole = self.lir.high_half_of(half);
                (whole.unwrap_or(half), whole.is_some(), negated)
            });
            if low.0 == high.0 {
                return (self.source(low.0), [low.1, high.1], [low.2 != negated, high.2 != negated]);
            }
        }
        (self.source(value), [false, true], [negated; 2])
    }

    /// The same for a pair of dwords.
    fn packed_dwords(&mut self, value: Value, ty: IsaType, negates: bool) -> (Source, [bool; 2], [bool; 2]) {
        if let Some(bits) = self.lir.constant(value)
            && bits >> 32 == bits & 0xffff_ffff
            && let Some(constant) = inline(bits, ty)
        {
            return (constant.into(), [false; 2], [false; 2]);
        }
        if let Some(bits) = self.lir.constant(value)
            && bits >> 32 == bits & 0xffff_ffff
            && self.isa.subtarget().has(Features::PACKED_FP32_READS_ONE_SGPR)
        {
            let single = self.in_bank(Source::Const(bits >> 32), Bank::Scalar, 1);
            return (self.padded_to_pair(single.into()).into(), [false; 2], [false; 2]);
        }
        let [(low, low_negated), (high, high_negated)] = [0, 1].map(|index| {
            let (holder, first) = self.locate(value, index, 1);
            let (plain, negated) = self.without_fneg(holder, Float::F32, negates);
            (self.locate(plain, first, 1), negated)
        });
        let signs = [low_negated, high_negated];
        let (holder, pair) = (low.0, low.1 & !1);
        if holder == high.0 && pair == high.1 & !1 && self.lir.constant(holder).is_none() {
            let is_one_sgpr = low.1 == high.1
                && low.1 != pair
                && self.is_scalar(holder)
                && self.isa.subtarget().has(Features::PACKED_FP32_READS_ONE_SGPR);
            if pair + 2 <= self.dwords(holder) && !is_one_sgpr {
                return (self.part(holder, pair, 2), [low.1 != pair, high.1 != pair], signs);
            }
            let single = self.dword(holder, low.1);
            return (self.padded_to_pair(single).into(), [false; 2], signs);
        }
        (self.source(value), [false, true], [false; 2])
    }

    /// A pair of registers whose first is `single`.
    fn padded_to_pair(&mut self, single: Source) -> Operand {
        match single {
            Source::Reg(operand) => self.copy(operand, self.bank_of_operand(operand), 2),
            _ => self.in_bank(single, Bank::Scalar, 2),
        }
    }
}
