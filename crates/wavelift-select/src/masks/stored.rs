//! Lane masks in scratch, for functions in which lanes wait for too many blocks at once.
//!
//! In SSA form every path that skips to such a block needs a source for each of the other masks, which is quadratic. A
//! mask in memory needs no phi. It is zero whenever no lane waits: it starts so, and its block clears it.

use wavelift_mir::context::{Slot, SlotData, SlotKind};
use wavelift_mir::virt::{Inst, Opcode, Operand};

use crate::Selector;
use crate::operand::Source;

/// A mask's place: lanes of a stack object, as for a spilled SGPR.
#[derive(Clone, Copy)]
pub(super) struct StoredMask {
    slot: Slot,
    lane: u32,
}

impl Selector<'_> {
    /// Makes room for `count` masks.
    pub(super) fn stored_masks(&mut self, count: u32) -> impl Iterator<Item = StoredMask> + use<> {
        let (frame, dwords) = (&mut self.mir.context.frame, u32::from(self.mask_dwords));
        let mut add = |size| frame.slots.push(SlotData { kind: SlotKind::Spill, size, align: 4, offset: 0 });
        let slot = add(4 * (count * dwords).div_ceil(32));
        frame.emergency_slot.get_or_insert_with(|| add(4));
        (0..count).map(move |index| StoredMask { slot, lane: index * dwords })
    }

    /// The instruction that loads a mask, and its result.
    pub(super) fn load_mask(&mut self, place: StoredMask) -> (Inst, Operand) {
        let mask = self.new_mask();
        let mut reload = self.mir.new_inst(Opcode::Reload, &[mask], &[Operand::Slot(place.slot)]);
        reload.mods.imm = place.lane as i32;
        (reload, mask)
    }

    pub(super) fn store_mask(&mut self, place: StoredMask, mask: Operand) -> Inst {
        self.mir.context.frame.sgpr_spills += u32::from(self.mask_dwords);
        let mut spill = self.mir.new_inst(Opcode::Spill, &[], &[mask, Operand::Slot(place.slot)]);
        spill.mods.imm = place.lane as i32;
        spill
    }

    pub(super) fn clear_mask(&mut self, place: StoredMask) -> [Inst; 2] {
        let zero = self.new_mask();
        let constant = self.mir.new_inst(Opcode::Collect, &[zero], &Source::Const(0).pieces(self.mask_dwords));
        [constant, self.store_mask(place, zero)]
    }
}
