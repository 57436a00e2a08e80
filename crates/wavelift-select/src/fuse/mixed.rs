//! Reads halves with `v_fma_mix_f32`, in place of their conversions to single precision.
//!
//! A sum is `a * 1 + b`, and a product `a * b + -0`. Each rounds just as the plain instruction does, except that
//! rounding downward would make a product of positive zero negative.

use wavelift_isa::{Bank, Inst, Modifiers, Op as IsaOp};
use wavelift_lir::{Float, Op, Type, Value};
use wavelift_mir::virt::Operand;
use wavelift_target::Features;

use crate::Selector;
use crate::operand::Source;

/// A source in single precision: a value, and which of its dwords.
pub(crate) type Single = (Value, u8);

impl Selector<'_> {
    /// The half that `single` is converted from, if `user` may read that instead, and how many users the conversion has.
    fn converted_half(&self, (single, _): Single, user: Value) -> Option<(Value, u32)> {
        let conversion = self.signed(single, Float::F32).value;
        let is_foldable = self.lir[conversion].is(Op::Machine(IsaOp::V_CVT_F32_F16, Default::default()))
            && !self.is_scalar(conversion)
            && self.is_in_same_loop(conversion)
            && self.lir.is_in_mode_of(conversion, self.block, user);
        is_foldable.then(|| (self.lir.operands(conversion)[0], self.uses.count(conversion)))
    }

    /// Whether `op` on these sources is likely to leave a conversion without users. The mixed instruction is longer,
    /// and cannot be half of a dual pair, so one that many share is better kept.
    pub(crate) fn gains_by_mixing(&self, op: IsaOp, singles: &[Single], user: Value) -> bool {
        let most_users = match op {
            IsaOp::V_FMA_F32 if !self.isa.subtarget().has(Features::VOPD) => 4,
            IsaOp::V_MUL_F32 if self.lir.may_change_mode() => return false,
            IsaOp::V_FMA_F32 | IsaOp::V_MUL_F32 | IsaOp::V_ADD_F32 | IsaOp::V_SUB_F32 => 2,
            _ => return false,
        };
        let is_gain =
            |&single: &Single| self.converted_half(single, user).is_some_and(|(_, users)| users <= most_users);
        singles.iter().any(is_gain) && self.isa.has(IsaOp::V_FMA_MIX_F32)
    }

    /// Emits `op`, for which [`Selector::gains_by_mixing`] holds, with the signs and clamp of `mods`.
    pub(crate) fn mix(&mut self, op: IsaOp, def: Operand, singles: &[Single], mods: Modifiers, user: Value) {
        const ONE: Source = Source::Const(1_f32.to_bits() as u64);
        let info = self.isa.info(IsaOp::V_FMA_MIX_F32);
        let mut mixed = Modifiers { op_sel_hi: 0, flags: mods.flags, ..Inst::new(IsaOp::V_FMA_MIX_F32).mods };
        let mut sources = [Source::Const(0); 3];
        let slots = if matches!(op, IsaOp::V_ADD_F32 | IsaOp::V_SUB_F32) {
            sources[1] = self.in_bank(ONE, Bank::Scalar, 1).into();
            [0, 2, 1]
        } else {
            [0, 1, 2]
        };
        mixed.neg = if matches!(op, IsaOp::V_MUL_F32 | IsaOp::V_SUB_F32) { 1 << 2 } else { 0 };
        for (index, (&single, slot)) in singles.iter().zip(slots).enumerate() {
            let signed = self.signed(single.0, Float::F32);
            let (neg, abs) = (mods.neg >> index & 1 != 0, mods.abs >> index & 1 != 0);
            mixed.neg ^= u8::from(neg != (signed.neg && !abs)) << slot;
            mixed.abs |= u8::from(abs || signed.abs) << slot;
            sources[slot] = match self.converted_half(single, user) {
                Some((half, _)) => {
                    mixed.op_sel_hi |= 1 << slot;
                    self.modified_source(info, slot, half, &mut mixed)
                }
                None if self.lir[signed.value].ty == Type::B32 => {
                    self.modified_source(info, slot, signed.value, &mut mixed)
                }
                None => match self.dword(signed.value, single.1) {
                    constant @ Source::Const(1..) => self.in_bank(constant, Bank::Scalar, 1).into(),
                    source => source,
                },
            };
        }
        self.emit(IsaOp::V_FMA_MIX_F32, &[def], &sources, mixed);
    }
}
