//! What is remembered of the accesses to one memory: a workgroup's LDS, or the global memory of a dispatch.

use bitflags::bitflags;
use rustc_hash::FxHashMap;

use super::clock::{Clock, Progress};
use super::shadow::{Id, Shadow};
use crate::check::counters::Queue;
use crate::memory::AccessKind;

/// Fewer events than this are not worth a collection.
const LEAST_GARBAGE: usize = 4096;

bitflags! {
    /// What an instruction's encoding says of its accesses.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Manner: u8 {
        /// It has the cache bits of an atomic load or store.
        const COHERENT = 1;
        const COMPARES = 2;
        /// A swap or a compare-and-swap, which is how a lock is taken.
        const EXCHANGES = 4;
        const RETURNS = 8;
        /// It moves more at once than an atomic load or store can.
        const WIDE = 16;
        const FILLS_LDS = 32;
    }
}

/// What all lanes of an instruction did to one memory.
#[derive(Clone)]
pub struct Event {
    /// The workgroup's number, in the order of starting.
    pub group: u64,
    pub wave: u8,
    pub kind: AccessKind,
    pub manner: Manner,
    pub queue: Queue,
    /// Whether another wave has synchronized through what it wrote, which proves it complete.
    pub was_observed: bool,
    /// Its position among the wave's memory instructions, and how far their queues had completed.
    pub serial: u32,
    pub completed: [u32; Queue::COUNT],
    pub instruction: u64,
    /// For a silent store, the store before it, or 0 if the value is older than the history.
    pub repeats: Id,
    /// For a store, what the wave knew.
    pub known: Clock,
}

impl Event {
    pub const NONE: Self = Self {
        group: u64::MAX,
        wave: 0,
        kind: AccessKind::Load,
        manner: Manner::empty(),
        queue: Queue::Load,
        was_observed: false,
        serial: 0,
        completed: [0; Queue::COUNT],
        instruction: 0,
        repeats: 0,
        known: Clock::EMPTY,
    };

    pub fn is_of_same_wave(&self, other: &Self) -> bool {
        (self.group, self.wave) == (other.group, other.wave)
    }

    /// What a wave that sees this store or atomic learns of the one that made it.
    pub fn release(&self) -> Clock {
        let mut progress = Progress { issued: self.serial, completed: self.completed, looped: 0 };
        // LDS executes a wave's instructions in order.
        if self.queue == Queue::Lds {
            progress.completed[Queue::Lds as usize] = self.serial;
        }
        Clock::of_wave(self.group, self.wave, progress)
    }
}

pub struct History {
    pub shadow: Shadow,
    /// By [`Id`].
    pub events: Vec<Event>,
    /// How many events the last collection left.
    survivors: usize,
    /// What the waves knew whose atomics went to an address.
    pub released: FxHashMap<u64, Clock>,
    /// The same for all atomics whose lanes go to several addresses, since a clock for each would grow with their number.
    pub released_anywhere: Clock,
}

impl History {
    pub fn new(shadow: Shadow) -> Self {
        let (released, released_anywhere) = Default::default();
        Self { shadow, events: vec![Event::NONE], survivors: 0, released, released_anywhere }
    }

    pub fn clear(&mut self) {
        self.shadow.clear();
        self.events.truncate(1);
        self.released.clear();
        (self.survivors, self.released_anywhere) = (0, Clock::EMPTY);
    }

    /// Drops the events that no cell leads to, if enough have been added to pay for that.
    #[inline]
    pub fn collect_garbage(&mut self) {
        if self.events.len() > LEAST_GARBAGE + 2 * self.survivors + self.shadow.cell_count / 8 {
            self.compact();
        }
    }

    #[cold]
    fn compact(&mut self) {
        let mut is_live = vec![false; self.events.len()];
        is_live[0] = true;
        self.shadow.cells().flat_map(|cell| cell.ids()).for_each(|id| is_live[*id as usize] = true);
        for (id, event) in self.events.iter().enumerate().rev() {
            is_live[event.repeats as usize] |= is_live[id];
        }
        let count = |next: &mut Id, &is_live: &bool| Some(std::mem::replace(next, *next + Id::from(is_live)));
        let new_ids: Vec<Id> = is_live.iter().scan(0, count).collect();
        let mut verdicts = is_live.into_iter();
        self.events.retain(|_| verdicts.next() == Some(true));
        let ids = self.shadow.cells().flat_map(|cell| cell.ids());
        ids.chain(self.events.iter_mut().map(|event| &mut event.repeats)).for_each(|id| *id = new_ids[*id as usize]);
        self.survivors = self.events.len();
    }
}
