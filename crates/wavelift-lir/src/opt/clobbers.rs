//! Marks the global loads of a kernel that nothing earlier can have written to, so that they may be scalar loads.
//!
//! "Earlier" is any block before the load's, or in a loop with it. After a barrier or fence that includes every write
//! in the kernel, since another wave may be ahead. Cost: linear.

use rustc_hash::FxHashSet;
use wavelift_mir::{Access, AccessFlags, Space};

use crate::cfg::Cfg;
use crate::{Block, Flags, Function, Op, Value};

/// The objects in global memory that may have been written.
#[derive(Default)]
struct Written {
    unknown: bool,
    objects: FxHashSet<u16>,
    has_synchronized: bool,
}

impl Written {
    fn note(&mut self, function: &Function, value: Value) {
        match function.clobbers(value) {
            Some(_) if function.only_synchronizes(value) => self.has_synchronized = true,
            Some(access) if matches!(access.space, Space::Global | Space::Flat) => {
                // After an atomic, other kernels' and the host's writes may be visible.
                self.unknown |= access.object == 0 || access.flags.contains(AccessFlags::ORDERED);
                self.objects.insert(access.object);
            }
            _ => {}
        }
    }

    fn may_hold(&self, access: Access) -> bool {
        self.unknown
            || if access.object == 0 { !self.objects.is_empty() } else { self.objects.contains(&access.object) }
    }
}

pub(crate) fn mark_unclobbered_loads(function: &mut Function, cfg: &Cfg) {
    if !function.context.is_kernel {
        return;
    }
    let mut written = Written::default();
    let mut after_synchronizing = Vec::new();
    let mut noted_up_to = Block::ENTRY;
    for block in function.blocks.keys() {
        let nest = cfg.blocks[block].in_loop;
        if let Some(nest) = nest.filter(|_| block >= noted_up_to) {
            noted_up_to = Block(cfg.loops[nest].latch.0 + 1);
            let insts = (block.0..noted_up_to.0).flat_map(|block| &function.blocks[Block(block)].insts);
            insts.for_each(|&value| written.note(function, value));
        }
        for index in 0..function.blocks[block].insts.len() {
            let value = function.blocks[block].insts[index];
            if nest.is_none() {
                written.note(function, value);
            }
            if let Op::Load(memory) = function[value].op
                && memory.access.space == Space::Global
                && !written.may_hold(memory.access)
            {
                function.insts[value].flags.insert(Flags::UNCLOBBERED);
                after_synchronizing.extend(written.has_synchronized.then_some((value, memory.access)));
            }
        }
    }
    for (value, access) in after_synchronizing {
        function.insts[value].flags.set(Flags::UNCLOBBERED, !written.may_hold(access));
    }
}
