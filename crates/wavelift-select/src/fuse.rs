//! Joins an instruction with the one that feeds it: multiply-adds, three-way bounds, DPP moves and fields of dwords.

use wavelift_isa::{Control, Form, Format, Modifiers, Op as IsaOp, Traits, Type as IsaType};
use wavelift_lir::{Flags, Float, Op, Type, Value};

use super::Selector;
use super::emit::{Sources, inline};

/// SDWA's selectors, after the four for bytes.
const WORD_0: u8 = 4;
const DWORD: u8 = 6;

/// The constant that leaves the other operand of an operation as it is.
fn identity(op: IsaOp) -> Option<u32> {
    use IsaOp::*;
    match op {
        V_ADD_U32 | V_OR_B32 | V_XOR_B32 | V_MAX_U32 => Some(0),
        V_AND_B32 | V_MIN_U32 => Some(u32::MAX),
        V_MIN_I32 => Some(i32::MAX as u32),
        V_MAX_I32 => Some(i32::MIN as u32),
        _ => None,
    }
}

/// Whether a DPP instruction has no use for the old value of its result.
pub(super) fn writes_every_lane(control: Control) -> bool {
    matches!(control, Control::Dpp16 { row_mask: 0xf, bank_mask: 0xf, bound_ctrl: true, .. })
}

impl Selector<'_> {
    /// Whether no change of the floating-point mode parts `operand` from its `user`, which is being selected.
    fn shares_mode(&self, operand: Value, user: Value) -> bool {
        self.lir.is_in_mode_of(operand, self.block, user)
    }

    /// The fused multiply-add that an addition and the multiplication that feeds it may become.
    pub(super) fn contraction(
        &self,
        value: Value,
        op: IsaOp,
        mods: Modifiers,
    ) -> Option<(IsaOp, [Value; 3], Modifiers)> {
        use IsaOp::*;
        let (multiply, fused, float) = match op {
            V_ADD_F32 | V_SUB_F32 => (V_MUL_F32, V_FMA_F32, Float::F32),
            V_ADD_F16 | V_SUB_F16 => (V_MUL_F16, V_FMA_F16, Float::F16),
            V_ADD_F64 => (V_MUL_F64, V_FMA_F64, Float::F64),
            V_PK_ADD_F16 => (V_PK_MUL_F16, V_PK_FMA_F16, Float::F16x2),
            V_PK_ADD_F32 => (V_PK_MUL_F32, V_PK_FMA_F32, Float::F32),
            _ => return None,
        };
        let is_packed = op.info().format == Format::Vop3p;
        let is_plain = |mods: Modifiers| mods.control.is_none() && mods.omod == 0 && mods.flags.is_empty();
        if !self.lir[value].flags.contains(Flags::CONTRACT) || !is_plain(mods) {
            return None;
        }
        let terms = self.lir.operands(value);
        (0..2).find_map(|index| {
            let product = self.signed(terms[index], float);
            let inner = &self.lir[product.value];
            let Op::Machine(_, id) = inner.op else { return None };
            let [left, right] = self.vector_operation(product.value, Op::Machine(multiply, id))?;
            let factors = self.lir.modifiers(multiply, id);
            let [of_product, of_addend] = [index, 1 - index].map(|index| move |mask: u8| mask >> index & 1);
            let is_whole = of_product(mods.op_sel) == 0
                && if is_packed { of_product(mods.op_sel_hi) == 1 } else { of_product(mods.abs) == 0 };
            let may_contract = inner.flags.contains(Flags::CONTRACT) && self.shares_mode(product.value, value);
            if product.abs || !is_whole || !may_contract || !is_plain(factors) {
                return None;
            }
            let merged = |of: fn(Modifiers) -> u8| of(factors) & 3 | of_addend(of(mods)) << 2;
            let subtracted = u8::from(matches!(op, V_SUB_F32 | V_SUB_F16)) * if index == 1 { 1 } else { 4 };
            let negated = |mask: u8| of_product(mask) ^ u8::from(product.neg);
            let fused_mods = Modifiers {
                neg: merged(|mods| mods.neg) ^ negated(mods.neg) ^ subtracted,
                abs: merged(|mods| mods.abs) ^ if is_packed { negated(mods.abs) } else { 0 },
                op_sel: merged(|mods| mods.op_sel),
                op_sel_hi: merged(|mods| mods.op_sel_hi),
                ..Modifiers::default()
            };
            Some((fused, [left, right, terms[1 - index]], fused_mods))
        })
    }

    /// The factors and the addend of `s_fmac_f32`, if the scalar `op` that computes `value` may become one.
    pub(super) fn scalar_contraction(&self, value: Value, op: IsaOp) -> Option<[Value; 3]> {
        let may_contract = |value: Value| self.lir[value].flags.contains(Flags::CONTRACT);
        let terms = self.lir.operands(value);
        (0..2).filter(|_| op == IsaOp::S_ADD_F32 && may_contract(value)).find_map(|index| {
            let [left, right] = self.absorbable(terms[index], Op::Machine(IsaOp::V_MUL_F32, Default::default()))?;
            let is_scalar = self.is_scalar(left) && self.is_scalar(right);
            let may_join = may_contract(terms[index]) && self.shares_mode(terms[index], value);
            (is_scalar && may_join).then_some([left, right, terms[1 - index]])
        })
    }

    /// Two minima, or two maxima, of floats as one.
    pub(super) fn three_way_bound(
        &self,
        value: Value,
        op: IsaOp,
        mods: Modifiers,
    ) -> Option<(IsaOp, [Value; 3], Modifiers)> {
        let fused = match op {
            IsaOp::V_MIN_F32 => IsaOp::V_MIN3_F32,
            IsaOp::V_MAX_F32 => IsaOp::V_MAX3_F32,
            _ => return None,
        };
        let terms = self.lir.operands(value);
        (0..2).filter(|_| mods.are_default()).find_map(|index| {
            let [first, second] = self.vector_operation(terms[index], Op::Machine(op, Default::default()))?;
            self.shares_mode(terms[index], value).then_some((fused, [first, second, terms[1 - index]], mods))
        })
    }

    /// Emits `value` as `op` with the DPP control of a move that feeds it. Returns whether it could.
    pub(super) fn absorb_dpp(&mut self, value: Value, op: IsaOp) -> bool {
        let &[left, right] = self.lir.operands(value) else { return false };
        for (moved, other) in [(left, right), (right, left)] {
            let Op::Machine(IsaOp::V_MOV_B32, id) = self.lir[moved].op else { continue };
            let (mods, info) = (self.lir.modifiers(IsaOp::V_MOV_B32, id), self.isa.info(op));
            let (Control::Dpp16 { .. }, &[source, old]) = (mods.control, self.lir.operands(moved)) else {
                continue;
            };
            let is_simple = info.format == Format::Vop2 && info.is(Traits::COMMUTATIVE) && !info.dst[1].exists();
            let is_local = self.uses.is_single(moved) && self.lir[moved].block == self.block;
            if !(is_simple && is_local && self.lir[value].ty == Type::B32 && self.isa.has_dpp(op, Form::Short))
                || info.src[0].ty.is_16_bit()
            {
                continue;
            }
            // A lane that the move skips keeps `old`; the joined instruction skips it too, and must keep `other`.
            let skips_none = writes_every_lane(mods.control);
            let keeps_other = identity(op).is_some_and(|identity| self.lir.constant(old) == Some(identity.into()));
            if skips_none || keeps_other {
                let (def, source, other) = (self.def(value), self.source(source), self.source(other));
                self.emit(op, &[def], &[source, other, if skips_none { super::Source::Undef } else { other }], mods);
                return true;
            }
        }
        false
    }

    /// Emits `value` as `op` with SDWA, if a source is a byte or word of a VGPR. Returns whether it did.
    pub(super) fn absorb_fields(&mut self, value: Value, op: IsaOp, operands: &[Value]) -> bool {
        let may_be_field =
            |&operand: &Value| matches!(self.lir[operand].op, Op::And | Op::LShr | Op::AShr | Op::SignExtend(_));
        if !operands.iter().any(may_be_field) || !self.isa.has_sdwa(op) {
            return false;
        }
        let info = self.isa.info(op);
        if info.format == Format::Vopc
            || info.dst[1].exists()
            || operands.len() != info.src_count()
            || operands.len() > 2
        {
            return false;
        }
        let mut parts = [(Value::NONE, DWORD, false); 2];
        for ((part, &operand), slot) in parts.iter_mut().zip(operands).zip(info.src) {
            let needs_more = match self.lir.constant(operand) {
                Some(bits) => inline(bits, slot.ty).is_none(),
                None => matches!(self.lir[operand].op, Op::FNeg(_) | Op::FAbs(_)),
            };
            if needs_more {
                return false;
            }
            *part = self.byte_or_word(operand, slot.ty).unwrap_or((operand, DWORD, false));
        }
        if parts.iter().all(|part| part.1 == DWORD) {
            return false;
        }
        let (src_sel, sext) = (parts.map(|part| part.1), parts.map(|part| part.2));
        let sources: Sources = parts[..operands.len()].iter().map(|part| self.dword(part.0, 0)).collect();
        let (def, control) = (self.def(value), Control::Sdwa { dst_sel: DWORD, dst_unused: 0, src_sel, sext });
        self.emit(op, &[def], &sources, Modifiers { control, ..Modifiers::default() });
        true
    }

    /// The dword that `value` is an extended byte or word of, the selector for it, and whether the sign is extended.
    fn byte_or_word(&self, value: Value, slot: IsaType) -> Option<(Value, u8, bool)> {
        let (source, width, is_signed) = match (self.lir[value].op, self.lir.with_constant(value)) {
            (Op::And, Some((source, mask @ (0xff | 0xffff)))) => (source, mask.count_ones(), false),
            (op @ (Op::LShr | Op::AShr), Some((_, amount @ (16 | 24)))) => (value, 32 - amount as u32, op == Op::AShr),
            (Op::SignExtend(width @ (8 | 16)), _) => (self.lir.operands(value)[0], width.into(), true),
            _ => return None,
        };
        let (whole, offset) = self.field(source, width).filter(|field| field.1 % width == 0).unwrap_or((source, 0));
        let is_signed = is_signed && !(slot.is_16_bit() && width == 16);
        let is_usable = self.lir[value].ty == Type::B32 && !self.is_scalar(value) && self.is_in_same_loop(value);
        let selector = (offset / width) as u8 + if width == 16 { WORD_0 } else { 0 };
        // A float source has its sign modifiers in place of the sign extension.
        (is_usable && !(is_signed && slot.is_float())).then_some((whole, selector, is_signed))
    }
}
