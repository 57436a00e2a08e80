//! Marks the global loads of a kernel that nothing earlier can have written to, so that they may be scalar loads.
//!
//! "Earlier" is any block before the load's, or in a loop with it. After a barrier or fence it includes every write
//! that has one after it, since a wave on another path may have passed that. Cost: linear.

use wavelift_mir::{Access, AccessFlags, Space};

use super::writes::Location;
use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::{Block, Flags, Function, Memory, Op, Value};

/// How many writes are told apart by their bases. Further ones are told apart by their objects, until there are twice
/// as many, and then by their types and scopes alone.
const MAX_BASES: usize = 12;

/// What in global memory may have been written, and when first, counted in barriers and fences.
#[derive(Default)]
struct Written {
    now: u32,
    /// When the writes of other kernels and of the host may have become visible.
    foreign: Option<u32>,
    /// In order of time.
    locations: Vec<(Location, u32)>,
}

impl Written {
    #[inline]
    fn note(&mut self, function: &Function, value: Value) {
        if function[value].effects == Effects::Ordered {
            self.note_effect(function, value);
        }
    }

    fn note_effect(&mut self, function: &Function, value: Value) {
        match function.clobbers(value) {
            Some(_) if function.only_synchronizes(value) => self.now += 1,
            Some(access) if matches!(access.space, Space::Global | Space::Flat) => match function[value].op {
                Op::Store(memory) if !access.flags.contains(AccessFlags::ORDERED) => {
                    self.add(Location::new(function, memory, function.operands(value)[0]), value);
                }
                Op::Machine(..) if !access.flags.contains(AccessFlags::ORDERED) => {
                    self.add(Location::somewhere(access, value), value);
                }
                // A callee or an atomic may synchronize with anyone.
                _ => {
                    self.foreign.get_or_insert(self.now);
                    self.now += 1;
                }
            },
            _ => {}
        }
    }

    fn add(&mut self, new: Location, inst: Value) {
        let is_like = |old: &Location| {
            old.has_base_of(new) && (old.access.object, old.access.aliases) == (new.access.object, new.access.aliases)
        };
        let count = self.locations.len();
        let mut known = self.locations.iter_mut().map(|entry| &mut entry.0);
        if let Some(old) = known.find(|old| is_like(old)) {
            *old = old.hull(new);
            return;
        }
        if count < MAX_BASES {
            return self.locations.push((new, self.now));
        }
        let same_object = self.locations[MAX_BASES..].iter().position(|old| old.0.access.object == new.access.object);
        let index = same_object.map_or(count.min(2 * MAX_BASES), |index| MAX_BASES + index);
        if index == count {
            self.locations.push((new, self.now));
        }
        let old = &mut self.locations[index].0;
        let access = Access { space: Space::Global, ..old.access.union(new.access) };
        *old = Location::somewhere(access, inst);
    }

    /// `has_one_base` says that the base of `load` had the same value at every write that may come before it.
    fn first_write(&self, load: Location, has_one_base: bool) -> Option<u32> {
        let may_write =
            |store: Location| store.may_overlap(load) || !has_one_base && store.access.may_alias(load.access);
        let own = self.locations.iter().find(|entry| may_write(entry.0)).map(|entry| entry.1);
        own.into_iter().chain(self.foreign).min()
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
            let Op::Load(memory @ Memory { access: Access { space: Space::Global, .. }, .. }) = function[value].op
            else {
                continue;
            };
            let memory = Memory { access: memory.access.in_any_iteration(), ..memory };
            let load = Location::new(function, memory, function.operands(value)[0]);
            // In another wave or iteration, the base may have another value.
            let has_one_base = written.now == 0 && cfg.blocks[function[load.base].block].in_loop.is_none();
            if written.first_write(load, has_one_base).is_none() {
                function.insts[value].flags.insert(Flags::UNCLOBBERED);
                after_synchronizing.extend((written.now > 0).then_some((value, load)));
            }
        }
    }
    for (value, load) in after_synchronizing {
        let is_unclobbered = written.first_write(load, false).is_none_or(|time| time == written.now);
        function.insts[value].flags.set(Flags::UNCLOBBERED, is_unclobbered);
    }
}
