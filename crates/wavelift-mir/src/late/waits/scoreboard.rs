//! Which memory instructions may be outstanding, and how many have been issued since each.
//!
//! Within a block, the instructions of each counter are numbered, and each register remembers the number of the last
//! that writes it. A wait only raises the number up to which all have completed, so it touches no register. After the
//! loads 1, 2 and 3 to v0, v1 and v2, v0 has the age 3 - 1 = 2. A wait for that count completes all up to 3 - 2 = 1.
//!
//! Numbers mean nothing on another path, so between blocks there is a list of ages instead.
//!
//! The marks of asynchronous loads are places too, by how many marks have followed them. So paths with different
//! numbers of marks meet like any others.

use std::ops::Range;

use wavelift_isa::{Inst, Isa, Operand, Reg};
use wavelift_target::Features;
use wavelift_target::architecture::WaitCounters;

use super::counts::{Counter, Counts};
use crate::late::flow::State;
use crate::late::operands::Span;
use crate::regset::RegTable;

bitflags::bitflags! {
    /// Kinds of outstanding instructions.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Events: u16 {
        /// Anything that [`Counter::Load`] counts.
        const LOAD = 1;
        /// A store, on whichever counter.
        const STORE = 1 << 1;
        /// A store that may go to scratch.
        const SCRATCH_STORE = 1 << 2;
        const LDS = 1 << 3;
        const SCALAR = 1 << 4;
        /// A scalar load from memory that a store could change.
        const MUTABLE_SCALAR = 1 << 5;
        /// A message, or a barrier instruction's result.
        const MESSAGE = 1 << 6;
        /// A flat instruction, while [`Counter::Load`] has not been drained.
        const FLAT_LOAD = 1 << 7;
        /// A flat instruction, while [`Counter::Lds`] has not been drained.
        const FLAT_LDS = 1 << 8;
        const GDS = 1 << 9;
    }
}

/// What an instruction may be waited for by: a register's number, or one of the pseudo-registers for LDS.
pub(super) type Place = usize;

/// What loads write in LDS: one for each different [`crate::Access`], and the last for any further ones. Like the places
/// below, these are among the scalar numbers that no register has.
pub(super) const LDS_PLACES: Range<Place> = 144..160;
/// What accesses to LDS touch that such a load may overwrite.
pub(super) const IN_USE_PLACE: Range<Place> = 143..144;
/// What asynchronous loads write.
pub(super) const ASYNC_PLACE: Range<Place> = 160..161;
/// The latest asynchronous load before each mark, from the newest mark back. The last stands for all older marks too.
const MARK_PLACES: Range<Place> = 161..192;

/// The counters that places are tracked on.
const ORDERED: [Counter; 3] = [Counter::Load, Counter::Lds, Counter::Scalar];

/// What may be outstanding between blocks.
#[derive(Clone, Debug, Default)]
pub(super) struct Outstanding {
    pub events: Events,
    /// Each pending place and its counter, in order, with how many instructions were counted after its own.
    pub places: Vec<((u16, Counter), u8)>,
}

impl State for Outstanding {
    /// Keeps the lesser age of each place, as the wait for that is enough on both paths.
    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = !self.events.contains(other.events);
        self.events |= other.events;
        let known = self.places.len();
        if known == 0 {
            self.places.clone_from(&other.places);
            return changed || !other.places.is_empty();
        }
        // Both lists are sorted, so one cursor serves. New places wait at the end until the sort.
        let mut at = 0;
        for &(key, age) in &other.places {
            at += self.places[at..known].iter().take_while(|(own, _)| *own < key).count();
            match self.places[..known].get_mut(at) {
                Some((own, own_age)) if *own == key => {
                    changed |= age < *own_age;
                    *own_age = age.min(*own_age);
                }
                _ => self.places.push((key, age)),
            }
        }
        if self.places.len() > known {
            self.places.sort();
        }
        changed || self.places.len() > known
    }
}

/// The same within a block. Each counted instruction gets the next number of its counter.
pub(super) struct Scoreboard {
    isa: Isa,
    pub events: Events,
    /// The events of each counter on this processor.
    counted: [Events; Counter::ALL.len()],
    /// The number of the latest instruction.
    issued: [u32; 3],
    /// The number up to which all have completed.
    completed: [u32; 3],
    /// No place has a later writer than these.
    latest_writers: [u32; 3],
    /// The number of the instruction that last wrote each place.
    writers: RegTable<[u32; 3]>,
    /// The places written in this block or pending at its start.
    written: Vec<(u16, Counter)>,
}

impl Scoreboard {
    pub fn new(isa: Isa) -> Self {
        let mut board = Self {
            isa,
            events: Events::empty(),
            counted: Default::default(),
            issued: [0; 3],
            completed: [0; 3],
            latest_writers: [0; 3],
            writers: RegTable::default(),
            written: Vec::new(),
        };
        for (counter, events) in [
            (Counter::Load, Events::LOAD | Events::FLAT_LOAD),
            (Counter::Lds, Events::LDS | Events::FLAT_LDS),
            (board.store_counter(), Events::STORE | Events::SCRATCH_STORE),
            (board.scalar_counter(), Events::SCALAR | Events::MUTABLE_SCALAR | Events::MESSAGE),
            (Counter::Export, Events::GDS),
        ] {
            board.counted[counter as usize] |= events;
        }
        board
    }

    pub fn store_counter(&self) -> Counter {
        if self.isa.subtarget().has(Features::VSCNT) { Counter::Store } else { Counter::Load }
    }

    pub fn scalar_counter(&self) -> Counter {
        match self.isa.subtarget().architecture().counters {
            WaitCounters::Combined => Counter::Lds,
            WaitCounters::Split => Counter::Scalar,
        }
    }

    /// Starts a block.
    pub fn load(&mut self, outstanding: &Outstanding) {
        self.events = outstanding.events;
        // Nothing is cleared: all earlier numbers count as completed, and a gap leaves room for any age.
        self.completed = self.issued;
        self.issued = self.issued.map(|issued| issued + u32::from(u8::MAX));
        self.written.clear();
        for &((place, counter), age) in &outstanding.places {
            let (index, writer) = (counter as usize, self.issued[counter as usize] - u32::from(age));
            self.writers.entry(Reg(place))[index] = writer;
            self.latest_writers[index] = self.latest_writers[index].max(writer);
            self.written.push((place, counter));
        }
    }

    /// Ends a block.
    pub fn store(&mut self, outstanding: &mut Outstanding) {
        outstanding.events = self.events;
        outstanding.places.clear();
        outstanding.places.extend(self.pending().map(|(place, counter, age)| ((place as u16, counter), age)));
        outstanding.places.sort();
        outstanding.places.dedup();
    }

    /// The pending places, some more than once, with their counters and ages.
    pub fn pending(&self) -> impl Iterator<Item = (Place, Counter, u8)> {
        self.written.iter().filter_map(|&(place, counter)| {
            Some((place.into(), counter, self.age(self.writers.get(Reg(place))[counter as usize], counter)?))
        })
    }

    /// How many instructions have been counted since the one of this number, if that may be outstanding.
    #[inline]
    fn age(&self, writer: u32, counter: Counter) -> Option<u8> {
        // The greatest value of a field does not wait.
        (writer > self.completed[counter as usize])
            .then(|| (self.issued[counter as usize] - writer).min(u32::from(counter.limit(self.isa)) - 1) as u8)
    }

    /// Counts an instruction that writes `places`.
    pub fn issue(&mut self, counter: Counter, events: Events, places: Range<Place>) {
        self.events |= events;
        if ORDERED.contains(&counter) {
            self.issued[counter as usize] += 1;
            self.mark(counter, places);
        }
    }

    /// Records that the latest instruction of `counter` writes `places`.
    pub fn mark(&mut self, counter: Counter, places: Range<Place>) {
        for (place, writers) in places.clone().zip(self.writers.span_mut(places)) {
            writers[counter as usize] = self.issued[counter as usize];
            self.latest_writers[counter as usize] = self.issued[counter as usize];
            self.written.push((place as u16, counter));
        }
    }

    /// Ends a group of asynchronous loads: each mark becomes one older.
    pub fn add_async_mark(&mut self) {
        const LOAD: usize = Counter::Load as usize;
        let places = ASYNC_PLACE.start..MARK_PLACES.end;
        let writers = self.writers.span_mut(places.clone());
        let last = writers.len() - 1;
        let oldest = writers[last][LOAD];
        writers.copy_within(..last, 1);
        writers[last][LOAD] = writers[last][LOAD].max(oldest);
        let pending = places.zip(writers).filter(|(_, writer)| writer[LOAD] > self.completed[LOAD]);
        self.written.extend(pending.map(|(place, _)| (place as u16, Counter::Load)));
    }

    /// Adds to `counts` the wait for the loads before all but the newest `left` marks.
    pub fn require_async_marks(&self, counts: &mut Counts, left: u8) {
        let first = (MARK_PLACES.start + usize::from(left)).min(MARK_PLACES.end - 1);
        self.require(counts, Counter::Load, first..MARK_PLACES.end);
    }

    /// Whether a count above zero says which instructions have completed. Scalar loads return in any order, different
    /// kinds of instruction overtake each other, and a flat one leaves the counter of the path it does not take early.
    pub fn is_in_order(&self, counter: Counter) -> bool {
        let events = self.events & self.counted[counter as usize];
        let has_flat = counter != Counter::Scalar && self.events.intersects(Events::FLAT_LOAD | Events::FLAT_LDS);
        let has_two_kinds = events.contains(Events::LDS | Events::MESSAGE);
        !events.contains(Events::SCALAR) && !has_two_kinds && !has_flat
    }

    /// Adds to `counts` the wait for what `counter` has outstanding to `places`.
    #[inline]
    pub fn require(&self, counts: &mut Counts, counter: Counter, places: Range<Place>) {
        if !self.is_busy(counter) {
            return;
        }
        let latest = self.writers.span(places).iter().map(|writers| writers[counter as usize]).max().unwrap_or(0);
        if let Some(age) = self.age(latest, counter) {
            counts.require(counter, if self.is_in_order(counter) { age } else { 0 });
        }
    }

    /// Whether an instruction may be outstanding to a register that `inst` names. It is quicker than asking for the counts.
    #[inline(always)]
    pub fn may_be_pending(&self, inst: &Inst) -> bool {
        let is_after =
            |writers: &[u32; 3]| (0..3).fold(false, |any, index| any | (writers[index] > self.completed[index]));
        let is_pending = |&operand: &Operand| match operand {
            Operand::Reg(first, count) => self.writers.span(Span::new(first, count).indices()).iter().any(is_after),
            _ => false,
        };
        is_after(&self.latest_writers) && (inst.src.iter().any(is_pending) || inst.dst.iter().any(is_pending))
    }

    #[inline]
    pub fn is_busy(&self, counter: Counter) -> bool {
        self.events.intersects(self.counted[counter as usize])
    }

    /// Adds to `counts` the wait for all that `counter` has outstanding.
    pub fn drain(&self, counts: &mut Counts, counter: Counter) {
        if self.is_busy(counter) {
            counts.require(counter, 0);
        }
    }

    /// Records a wait. Only one for zero tells anything about a counter that is out of order, or ends its events.
    pub fn wait(&mut self, counts: Counts) {
        for counter in ORDERED {
            let index = counter as usize;
            if let Some(count) = counts.get(counter).filter(|&count| count == 0 || self.is_in_order(counter)) {
                self.completed[index] = self.completed[index].max(self.issued[index] - u32::from(count));
            }
        }
        for counter in Counter::ALL.into_iter().filter(|&counter| counts.get(counter) == Some(0)) {
            self.events -= self.counted[counter as usize];
        }
    }
}
