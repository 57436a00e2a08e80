//! Marks the global loads of a kernel that nothing earlier can have written to, so that they may be scalar loads.
//!
//! "Earlier" is any block before the load's, or in a loop with it. After a barrier or fence it includes every write
//! that has one after it, since a wave on another path may have passed that. Cost: linear.

use rustc_hash::FxHashMap;
use wavelift_mir::{Access, AccessFlags, Space};

use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::{Block, Flags, Function, Op, Value};

/// When objects in global memory may first have been written, counted in barriers and fences.
#[derive(Default)]
struct Written {
    now: u32,
    any: Option<u32>,
    unknown: Option<u32>,
    objects: FxHashMap<u16, u32>,
}

impl Written {
    #[inline]
    fn note(&mut self, function: &Function, value: Value) {
        if function[value].effects != Effects::Pure {
            self.note_effect(function, value);
        }
    }

    fn note_effect(&mut self, function: &Function, value: Value) {
        match function.clobbers(value) {
            Some(_) if function.only_synchronizes(value) => self.now += 1,
            Some(access) if matches!(access.space, Space::Global | Space::Flat) => {
                self.any.get_or_insert(self.now);
                self.objects.entry(access.object).or_insert(self.now);
                // After an atomic, other kernels' and the host's writes may be visible.
                if access.object == 0 || access.flags.contains(AccessFlags::ORDERED) {
                    self.unknown.get_or_insert(self.now);
                }
                // A callee or an atomic may synchronize too.
                let is_plain = matches!(function[value].op, Op::Store(_) | Op::Machine(..));
                self.now += u32::from(!is_plain || access.flags.contains(AccessFlags::ORDERED));
            }
            _ => {}
        }
    }

    fn first_write(&self, access: Access) -> Option<u32> {
        let own = if access.object == 0 { self.any } else { self.objects.get(&access.object).copied() };
        own.into_iter().chain(self.unknown).min()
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
            let before = written.now;
            insts.for_each(|&value| written.note(function, value));
            // The loop's barriers also come after its last writes.
            written.now += u32::from(written.now > before);
        }
        for index in 0..function.blocks[block].insts.len() {
            let value = function.blocks[block].insts[index];
            if nest.is_none() {
                written.note(function, value);
            }
            if let Op::Load(memory) = function[value].op
                && memory.access.space == Space::Global
                && written.first_write(memory.access).is_none()
            {
                function.insts[value].flags.insert(Flags::UNCLOBBERED);
                after_synchronizing.extend((written.now > 0).then_some((value, memory.access)));
            }
        }
    }
    for (value, access) in after_synchronizing {
        function.insts[value]
            .flags
            .set(Flags::UNCLOBBERED, written.first_write(access).is_none_or(|time| time == written.now));
    }
}
