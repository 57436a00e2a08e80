//! The lanes and scratch that hold spilled dwords, for both spilling and parking.
//!
//! A [`Row`] numbers dwords so that values that are never in use together share numbers. Once its length is known,
//! [`Storage`] reserves that much room and tells the [`Place`] of each number.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wavelift_isa::{Bank, Reg};

use crate::context::{Slot, SlotData, SlotKind};
use crate::regalloc::limits::Limits;
use crate::regalloc::liveness::Liveness;
use crate::regset::{RegSet, WIDE, reg_in};
use crate::virt::{Function, Operand};

/// SGPRs reach scratch in the lanes of a VGPR, so many to each dword of a stack object.
pub(super) const SGPRS_PER_STACK_DWORD: u32 = 32;

/// Where a cell lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// In a virtual AGPR that stands for one of the spare ones.
    Register(Operand),
    Lane(Reg, u32),
    /// At this index of a stack object, which counts lanes for SGPRs and else dwords.
    Stack(Slot, u32),
}

impl Place {
    /// The operand and the immediate that name it in a spill or reload of `bank`.
    pub(super) fn operand(self, bank: Bank) -> (Operand, i32) {
        match self {
            Self::Register(agpr) => (agpr, 0),
            Self::Lane(vgpr, lane) => (Operand::Physical(vgpr, 1), lane as i32),
            Self::Stack(slot, index) => (Operand::Slot(slot), index as i32 * if bank == Bank::Scalar { 1 } else { 4 }),
        }
    }
}

/// Room for a row of dwords of one bank.
pub(super) struct Storage {
    /// The VGPRs that hold SGPRs and the lanes in each, if not a stack object.
    lane_vgprs: Vec<Reg>,
    lanes: u32,
    slot: Option<Slot>,
}

impl Storage {
    /// Reserves room for `count` dwords: lanes for SGPRs if it can, and else a stack object.
    pub(super) fn new(function: &mut Function, liveness: &Liveness, limits: &Limits, bank: Bank, count: u32) -> Self {
        let lanes = function.context.subtarget.wave.lanes();
        let mut storage = Self { lane_vgprs: Vec::new(), lanes, slot: None };
        if bank == Bank::Scalar && function.context.budget.spill_sgprs_to_lanes {
            storage.lane_vgprs = lane_vgprs(function, liveness, limits, count.div_ceil(lanes));
            function.context.frame.lane_vgprs.extend(&storage.lane_vgprs);
        }
        if count > 0 && storage.lane_vgprs.is_empty() {
            let frame = &mut function.context.frame;
            let mut add = |size| frame.slots.push(SlotData { kind: SlotKind::Spill, size, align: 4, offset: 0 });
            storage.slot =
                Some(add(4 * if bank == Bank::Scalar { count.div_ceil(SGPRS_PER_STACK_DWORD) } else { count }));
            // The VGPR that carries SGPRs to scratch has to wait somewhere meanwhile.
            if bank == Bank::Scalar && frame.emergency_slot.is_none() {
                frame.emergency_slot = Some(add(4));
            }
        }
        storage
    }

    pub(super) fn at(&self, index: u32) -> Place {
        match self.slot {
            Some(slot) => Place::Stack(slot, index),
            None => Place::Lane(self.lane_vgprs[(index / self.lanes) as usize], index % self.lanes),
        }
    }
}

/// A row of cells, which are handed out in the order of their first use and come back after their last.
pub(super) struct Row {
    /// Where the free runs of each width start.
    free: [Vec<u32>; 33],
    /// The last point, start and width of each run in use.
    active: BinaryHeap<Reverse<(u32, u32, u32)>>,
    pub(super) len: u32,
}

impl Row {
    pub(super) fn new() -> Self {
        Self { free: std::array::from_fn(|_| Vec::new()), active: BinaryHeap::new(), len: 0 }
    }

    /// The start of `width` cells for the points from `first` to `last`. They are part of an earlier run, or else new
    /// ones at a multiple of `align`.
    pub(super) fn take(&mut self, first: u32, last: u32, width: u32, align: u32) -> u32 {
        self.release_before(first);
        let smallest_fit = (width..=32).find_map(|size| Some((self.free[size as usize].pop()?, size)));
        let base = match smallest_fit {
            Some((base, size)) => {
                self.free[(size - width) as usize].push(base + width);
                base
            }
            None => {
                self.len = self.len.next_multiple_of(align) + width;
                self.len - width
            }
        };
        self.active.push(Reverse((last, base, width)));
        base
    }

    fn release_before(&mut self, point: u32) {
        while let Some(&Reverse((last, base, width))) = self.active.peek()
            && last < point
        {
            self.active.pop();
            self.free[width as usize].push(base);
        }
    }
}

/// `count` VGPRs that no instruction names or destroys, or none if the function cannot afford so many.
fn lane_vgprs(function: &Function, liveness: &Liveness, limits: &Limits, count: u32) -> Vec<Reg> {
    let end = limits.end[Bank::Vector as usize];
    let mut free = RegSet::<WIDE>::below(end);
    for site in &liveness.sites {
        free -=
            limits.taken_at(function, liveness, &function.blocks[site.block].insts[site.index]).in_bank(Bank::Vector);
    }
    // Beside the work-item IDs, the lowest VGPRs would leave a gap that no tuple fits.
    let free = free.prefer(!RegSet::below(2));
    let affordable = count <= free.len() && count <= end / 4;
    free.iter().take(if affordable { count as usize } else { 0 }).map(|index| reg_in(Bank::Vector, index)).collect()
}
