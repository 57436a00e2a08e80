//! Reads a byte or word of a VGPR with SDWA, in place of the shift and mask that would extract it.
//!
//! ```text
//! %t = lshr %x, 8
//! %u = and %t, 0xff      ->      %sum = v_add_u32 %x src0_sel:BYTE_1, %y
//! %sum = add %u, %y
//! ```
//!
//! That costs no further instruction, so it is done even if the field has other users.

use wavelift_isa::{Control, Format, Modifiers, Op as IsaOp, SDWA_DWORD, SDWA_WORD_0, Type as IsaType};
use wavelift_lir::{Op, Type, Value};

use crate::Selector;
use crate::emit::{Sources, inline};

/// SDWA's selector for the low byte. Those of the others follow it.
const BYTE_0: u8 = 0;

/// A source as SDWA reads it.
#[derive(Clone, Copy)]
struct Field {
    dword: Value,
    selector: u8,
    extends_sign: bool,
}

impl Field {
    fn whole(dword: Value) -> Self {
        Self { dword, selector: SDWA_DWORD, extends_sign: false }
    }
}

impl Selector<'_> {
    /// Emits `value` as `op` with SDWA, if a source is a byte or word of a VGPR. Returns whether it did.
    pub(crate) fn absorb_fields(&mut self, value: Value, op: IsaOp, operands: &[Value]) -> bool {
        // Most instructions end at this first, quick test.
        let may_be_field =
            |&operand: &Value| matches!(self.lir[operand].op, Op::And | Op::LShr | Op::AShr | Op::SignExtend(_));
        if !operands.iter().any(may_be_field) || !self.takes_sdwa(op, operands.len()) {
            return false;
        }
        let mut fields = [Field::whole(Value::NONE); 2];
        for ((field, &operand), slot) in fields.iter_mut().zip(operands).zip(self.isa.info(op).src) {
            if self.wants_another_form(operand, slot.ty) {
                return false;
            }
            *field = self.byte_or_word(operand, slot.ty).unwrap_or(Field::whole(operand));
        }
        if fields.iter().all(|field| field.selector == SDWA_DWORD) {
            return false;
        }
        let (src_sel, sext) = (fields.map(|field| field.selector), fields.map(|field| field.extends_sign));
        let control = Control::Sdwa { dst_sel: SDWA_DWORD, dst_unused: 0, src_sel, sext };
        let sources: Sources = fields[..operands.len()].iter().map(|field| self.dword(field.dword, 0)).collect();
        let def = self.def(value);
        self.emit(op, &[def], &sources, Modifiers { control, ..Modifiers::default() });
        true
    }

    /// Whether `op` has an SDWA form with so many sources, whose only result is a VGPR.
    fn takes_sdwa(&self, op: IsaOp, sources: usize) -> bool {
        let info = self.isa.info(op);
        let writes_mask = info.format == Format::Vopc || info.dst[1].exists();
        self.isa.has_sdwa(op) && !writes_mask && sources == info.src_count() && sources <= 2
    }

    /// Whether an operand would cost an instruction here that another form saves. SDWA has no room for a literal, and
    /// this rule folds no change of sign.
    fn wants_another_form(&self, operand: Value, slot: IsaType) -> bool {
        match self.lir.constant(operand) {
            Some(bits) => inline(bits, slot).is_none(),
            None => matches!(self.lir[operand].op, Op::FNeg(_) | Op::FAbs(_)),
        }
    }

    /// `value` as an extended byte or word of a dword, for a source of type `slot`.
    fn byte_or_word(&self, value: Value, slot: IsaType) -> Option<Field> {
        // It is the low `width` bits of `source`.
        let (source, width, is_signed) = match (self.lir[value].op, self.lir.with_constant(value)) {
            (Op::And, Some((source, mask @ (0xff | 0xffff)))) => (source, mask.count_ones(), false),
            (op @ (Op::LShr | Op::AShr), Some((_, amount @ (16 | 24)))) => (value, 32 - amount as u32, op == Op::AShr),
            (Op::SignExtend(width @ (8 | 16)), _) => (self.lir.operands(value)[0], width.into(), true),
            _ => return None,
        };
        // If that is a shift by whole fields, the selector does the shifting too.
        let shifted = self.field(source, width).filter(|&(_, offset)| offset % width == 0);
        let (dword, offset) = shifted.unwrap_or((source, 0));
        let selector = (offset / width) as u8 + if width == 16 { SDWA_WORD_0 } else { BYTE_0 };
        // A 16-bit source does not see how a word is extended.
        let extends_sign = is_signed && !(slot.is_16_bit() && width == 16);
        // A float source has its sign modifiers in place of the sign extension.
        let is_encodable = !(extends_sign && slot.is_float());
        let is_local_vgpr = self.lir[value].ty == Type::B32 && !self.is_scalar(value) && self.is_in_same_loop(value);
        (is_encodable && is_local_vgpr).then_some(Field { dword, selector, extends_sign })
    }
}
