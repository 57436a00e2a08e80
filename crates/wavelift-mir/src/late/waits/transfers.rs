//! What a function's loads straight to LDS write. They count as vector loads, so nothing but waits orders them with the
//! accesses to LDS before and after them.

use std::ops::Range;

use wavelift_isa::Isa;
use wavelift_target::Features;

use super::scoreboard::{ASYNC_PLACE, LDS_PLACES, Place};
use crate::late::operands::is_lds_dma;
use crate::phys::Function;
use crate::{Access, AccessFlags, Space};

#[derive(Default)]
pub(super) struct Transfers {
    /// What each of [`LDS_PLACES`] stands for.
    targets: Vec<Access>,
    /// What any of them writes, the asynchronous ones included.
    all: Option<Access>,
}

/// Stored code may not say what such a load writes.
fn target_of(access: Access) -> Access {
    if access.space == Space::Local { access.in_any_iteration() } else { Access::to(Space::Local) }
}

impl Transfers {
    pub fn of(isa: Isa, function: &Function) -> Self {
        let mut transfers = Self::default();
        if !isa.subtarget().has(Features::VMEM_TO_LDS_LOAD_INSTS) {
            return transfers;
        }
        let insts = function.blocks.values().flat_map(|block| &block.insts);
        for inst in insts.filter(|inst| is_lds_dma(&inst.inst, inst.inst.op.info())) {
            let (target, targets) = (target_of(inst.access), &mut transfers.targets);
            transfers.all = Some(transfers.all.map_or(target, |all| all.union(target)));
            if inst.access.flags.contains(AccessFlags::ASYNC) || targets.contains(&target) {
                continue;
            }
            match targets.get_mut(LDS_PLACES.len() - 1) {
                Some(last) => *last = last.union(target),
                None => targets.push(target),
            }
        }
        transfers
    }

    /// The place that stands for what one of these loads writes.
    pub fn place_filled_by(&self, access: Access) -> Range<Place> {
        if access.flags.contains(AccessFlags::ASYNC) {
            return ASYNC_PLACE;
        }
        let index = self.targets.iter().position(|&known| known == target_of(access));
        let place = index.map_or(LDS_PLACES.end - 1, |index| LDS_PLACES.start + index);
        place..place + 1
    }

    /// The places of the loads that an access to LDS must wait for.
    pub fn places_before(&self, access: Access) -> impl Iterator<Item = Range<Place>> {
        let places = LDS_PLACES.zip(&self.targets);
        places.filter(move |(_, target)| target.may_alias(access.in_any_iteration())).map(|(place, _)| place..place + 1)
    }

    /// Whether one of these loads may overwrite what an access to LDS touches.
    #[inline]
    pub fn may_overwrite(&self, access: Access) -> bool {
        self.all.is_some_and(|all| all.may_alias(access.in_any_iteration()))
    }
}
