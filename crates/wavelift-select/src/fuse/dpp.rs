//! Gives an operation the DPP control of the move that feeds it, as in each step of a reduction across lanes.
//!
//! ```text
//! %t = v_mov_b32 %x row_shr:1, old 0      ->      %sum = v_add_u32 %x row_shr:1, %y, old %y
//! %sum = v_add_u32 %t, %y
//! ```
//!
//! The difficulty is the lanes that DPP skips, here the first of each row. The move leaves `old` in them, and the
//! addition then makes `old + y`. The joined instruction skips them altogether. So the two agree only if no lane is
//! skipped, or if `old` is the operation's identity and the skipped lanes are given `y`.

use wavelift_isa::{Control, Form, Format, Modifiers, Op as IsaOp, Traits};
use wavelift_lir::{Op, Type, Value};

use crate::Selector;
use crate::operand::Source;

/// A move with DPP.
struct DppMove {
    source: Value,
    /// What it leaves in the lanes that it skips.
    old: Value,
    mods: Modifiers,
}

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
pub(crate) fn writes_every_lane(control: Control) -> bool {
    matches!(control, Control::Dpp16 { row_mask: 0xf, bank_mask: 0xf, bound_ctrl: true, .. })
}

impl Selector<'_> {
    /// Emits `value` as `op` with the DPP control of a move that feeds it. Returns whether it could.
    pub(crate) fn absorb_dpp(&mut self, value: Value, op: IsaOp) -> bool {
        let &[left, right] = self.lir.operands(value) else { return false };
        for (moved, other) in [(left, right), (right, left)] {
            let Some(DppMove { source, old, mods }) = self.absorbable_dpp_move(moved) else { continue };
            let skips_none = writes_every_lane(mods.control);
            let old_is_identity = identity(op).is_some_and(|identity| self.lir.constant(old) == Some(identity.into()));
            if self.takes_dpp(value, op) && (skips_none || old_is_identity) {
                let (def, source, other) = (self.def(value), self.source(source), self.source(other));
                let for_skipped_lanes = if skips_none { Source::Undef } else { other };
                self.emit(op, &[def], &[source, other, for_skipped_lanes], mods);
                return true;
            }
        }
        false
    }

    /// It must be in this block, since what it reads depends on which lanes are active.
    fn absorbable_dpp_move(&self, moved: Value) -> Option<DppMove> {
        let Op::Machine(IsaOp::V_MOV_B32, id) = self.lir[moved].op else { return None };
        let mods = self.lir.modifiers(IsaOp::V_MOV_B32, id);
        let (Control::Dpp16 { .. }, &[source, old]) = (mods.control, self.lir.operands(moved)) else { return None };
        (self.uses.is_single(moved) && self.lir[moved].block == self.block).then_some(DppMove { source, old, mods })
    }

    /// Whether `op` has a short form with DPP that works on whole dwords and writes no carry. DPP applies to the first
    /// source only, so it must be commutative too.
    fn takes_dpp(&self, value: Value, op: IsaOp) -> bool {
        let info = self.isa.info(op);
        let is_simple = info.format == Format::Vop2 && info.is(Traits::COMMUTATIVE) && !info.dst[1].exists();
        let is_on_dwords = self.lir[value].ty == Type::B32 && !info.src[0].ty.is_16_bit();
        is_simple && is_on_dwords && self.isa.has_dpp(op, Form::Short)
    }
}
