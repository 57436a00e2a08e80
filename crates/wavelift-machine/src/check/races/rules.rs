//! Which accesses conflict and what orders them, for LDS and global memory alike.
//!
//! Barriers order waves, and so does reading what another wave wrote with an atomic, a coherent load or a load that
//! polls. Either way a wave passes on only the stores that it has waited for, except that vector memory is in order
//! within a compute unit.

use std::ops::Range;

use super::clock::{Clock, Joins, Progress};
use super::history::{Event, History, Manner};
use super::lookahead::Lookahead;
use super::shadow::{Cell, Id, Lanes};
use crate::check::counters::Queue;
use crate::memory::AccessKind::{self, Atomic, Load, SilentStore, Store};

/// Of more stores of one value than this, those of earlier workgroups are forgotten, but for the first.
const REPEATS_KEPT: usize = 64;

/// What a wave knows of the progress of others.
#[derive(Clone, Default)]
pub struct Knowledge {
    pub seen: Clock,
    /// What it had seen when caches were last invalidated. Only that counts for other workgroups.
    pub fenced: Clock,
}

impl Knowledge {
    pub fn join(&mut self, other: &Self, joins: &mut Joins) {
        self.seen.join(&other.seen, joins);
        self.fenced.join(&other.fenced, joins);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// Nothing lies between the two accesses.
    Unordered,
    /// The earlier one was issued before a barrier or a release, and not waited for.
    Pending,
    /// The same, for an LDS store of a loop's last iteration.
    PendingInLoop,
    /// The same, for a scalar load. The scalar cache keeps no order with the vector caches, even within a wave.
    PendingScalarLoad,
}

pub struct Conflict {
    pub flaw: Flaw,
    pub address: u64,
    pub earlier: Event,
}

/// One instruction's accesses to one memory.
pub struct Visit<'a, 'b> {
    pub event: Event,
    pub knowledge: &'a mut Knowledge,
    /// Whether accesses of the workgroup's other waves go through the same cache, in order.
    pub shares_cache: bool,
    pub lookahead: &'a mut Lookahead<'b>,
    pub joins: &'a mut Joins,
    /// The first with each flaw.
    pub conflicts: &'a mut Vec<Conflict>,
    /// Whether it has found a store or an atomic of its workgroup that is not ordered with it.
    pub meets_writer: bool,
}

impl Visit<'_, '_> {
    pub fn run(mut self, history: &mut History, lanes: Lanes) {
        let Event { kind, manner, .. } = self.event;
        if kind == Load && manner.contains(Manner::COHERENT) {
            return self.acquire(history, lanes);
        }
        // A wave learns nothing from an atomic whose result it does not get.
        if kind == Atomic && manner.contains(Manner::RETURNS) {
            self.acquire(history, lanes);
        }
        match kind {
            Atomic => self.release(history, lanes),
            Store | SilentStore => self.event.known = self.knowledge.seen.clone(),
            Load => {}
        }
        history.collect_garbage();
        let (History { shadow, events, .. }, found) = (&mut *history, self.conflicts.len());
        let id = events.len() as Id;
        events.push(self.event.clone());
        shadow.update(lanes, |cell, bytes| {
            let is_general = cell == Cell::default() || kind == SilentStore || self.check(events, cell, bytes);
            (self.enter(events, id, cell), is_general)
        });
        if kind == Load && self.meets_writer && self.lookahead.is_poll(&self.event) {
            self.conflicts.truncate(found);
            self.acquire(history, lanes);
        }
    }

    fn acquire(&mut self, history: &mut History, lanes: Lanes) {
        let (seen, mut last) = (&mut self.knowledge.seen, (0, None));
        let mut meets_atomic = false;
        for (_, address) in lanes.each() {
            if last.1.replace(address) == Some(address) {
                continue;
            }
            let cell = history.shadow.cell_at(address);
            let store = &mut history.events[cell.store as usize];
            // A plain store may unlock or set a flag, but one that meets arithmetic initializes a counter too late.
            let is_release = self.event.kind == Load
                || self.event.manner.contains(Manner::EXCHANGES)
                || store.manner.contains(Manner::COHERENT);
            if std::mem::replace(&mut last.0, cell.store) != cell.store && cell.store != 0 && is_release {
                store.was_observed = true;
                seen.join(&store.known, self.joins);
                seen.join(&store.release(), self.joins);
            }
            if cell.atomics[0] != 0 {
                meets_atomic = true;
                cell.atomics.iter().for_each(|&id| history.events[id as usize].was_observed = true);
                history.released.get(&address).into_iter().for_each(|released| seen.join(released, self.joins));
            }
        }
        if meets_atomic {
            seen.join(&history.released_anywhere, self.joins);
        }
    }

    fn release(&mut self, history: &mut History, lanes: Lanes) {
        let mut addresses = lanes.each().map(|(_, address)| address);
        let released = match addresses.next().filter(|&first| addresses.all(|address| address == first)) {
            Some(address) => {
                let released = history.released.entry(address).or_default();
                if history.shadow.cell_at(address).atomics[0] == 0 {
                    *released = Clock::EMPTY;
                }
                released
            }
            None => &mut history.released_anywhere,
        };
        released.join(&self.knowledge.seen, self.joins);
        released.join(&self.event.release(), self.joins);
    }

    /// What a cell becomes with the access `id`.
    #[inline(never)]
    fn enter(&self, events: &mut Vec<Event>, id: Id, cell: Cell) -> Cell {
        match self.event.kind {
            Load => Cell { loads: with_latest(events, cell.loads, id), ..cell },
            Atomic => Cell { atomics: with_latest(events, cell.atomics, id), ..cell },
            Store => Cell { store: id, ..Cell::default() },
            SilentStore if cell.store == 0 => Cell { store: id, ..cell },
            SilentStore if stores(events, cell.store).any(|store| store.is_of_same_wave(&self.event)) => cell,
            SilentStore => {
                let is_full = events[cell.store as usize].group != self.event.group
                    && stores(events, cell.store).count() >= REPEATS_KEPT;
                let mut repeats = cell.store;
                while is_full && events[repeats as usize].repeats != 0 {
                    repeats = events[repeats as usize].repeats;
                }
                events.push(Event { repeats, ..self.event.clone() });
                Cell { store: events.len() as Id - 1, ..cell }
            }
        }
    }

    /// Notes the conflicts with the cell of some bytes. Says whether they would be the same for any other bytes.
    #[inline(never)]
    pub fn check(&mut self, events: &[Event], cell: Cell, bytes: Range<u64>) -> bool {
        let (kind, mut is_general) = (self.event.kind, true);
        // To a reader, several stores of one value are as good as any of them.
        let is_enough = |store: &Event| (store.kind, store.repeats) == (SilentStore, 0) || self.flaw(store).is_none();
        let is_settled = kind != Store && stores(events, cell.store).any(is_enough);
        let atomics = if kind == Atomic { [0; 2] } else { cell.atomics };
        let loads = if kind == Load { [0; 2] } else { cell.loads };
        let others = atomics.into_iter().chain(loads).filter(|&id| id != 0).map(|id| &events[id as usize]);
        for earlier in stores(events, if is_settled { 0 } else { cell.store }).chain(others) {
            let Some(flaw) = self.flaw(earlier) else { continue };
            let is_near = earlier.group == self.event.group;
            self.meets_writer |= is_near;
            let is_new = self.conflicts.iter().all(|conflict| conflict.flaw != flaw);
            if !is_new || may_meet(&self.event, earlier) || (is_near && self.lookahead.is_poll(earlier)) {
                continue;
            }
            if [earlier, &self.event].iter().any(|event| self.lookahead.is_unused(event, bytes.clone())) {
                is_general = false;
            } else {
                self.conflicts.push(Conflict { flaw, address: bytes.start, earlier: earlier.clone() });
            }
        }
        is_general
    }

    /// What is missing for an earlier access to be ordered before this one.
    fn flaw(&self, earlier: &Event) -> Option<Flaw> {
        let (&Event { serial, queue, .. }, is_near) = (earlier, earlier.group == self.event.group);
        let progress = if earlier.is_of_same_wave(&self.event) {
            if queue != Queue::Scalar || earlier.kind != Load {
                return None;
            }
            Progress { issued: serial, completed: self.event.completed, looped: 0 }
        } else {
            let Knowledge { seen, fenced } = &*self.knowledge;
            // Caches cannot hide an atomic or a flag from a write to the same place.
            let needs_fence = !is_near && (!earlier.was_observed || self.event.kind == Load);
            if needs_fence { fenced } else { seen }.progress(earlier.group, earlier.wave)
        };
        if serial > progress.issued {
            Some(Flaw::Unordered)
        } else if serial <= progress.completed[queue as usize] {
            None
        } else if earlier.kind == Load {
            (queue == Queue::Scalar && self.event.queue != Queue::Scalar).then_some(Flaw::PendingScalarLoad)
        } else if earlier.was_observed || (is_near && self.shares_cache && self.event.queue != Queue::Scalar) {
            None
        } else if queue == Queue::Lds && serial <= progress.looped {
            Some(Flaw::PendingInLoop)
        } else {
            Some(Flaw::Pending)
        }
    }
}

/// The stores of a cell's value, the latest first.
fn stores(events: &[Event], latest: Id) -> impl Iterator<Item = &Event> {
    let event = move |id: Id| (id != 0).then(|| &events[id as usize]);
    std::iter::successors(event(latest), move |store| event(store.repeats))
}

/// Whether correct code has two such accesses without an order.
fn may_meet(a: &Event, b: &Event) -> bool {
    let is_store = |kind: AccessKind| matches!(kind, Store | SilentStore);
    let one_way = |a: &Event, b: &Event| match b.kind {
        // A compare-and-swap loop starts with a plain load, whose value is only a guess.
        Atomic if a.kind == Load => b.manner.contains(Manner::COMPARES),
        Atomic => a.manner.contains(Manner::COHERENT),
        _ => is_store(a.kind) && is_store(b.kind) && (a.manner & b.manner).contains(Manner::COHERENT),
    };
    // A store opens a lock that others have tried in vain.
    let unlocks =
        is_store(a.kind) && !a.manner.contains(Manner::WIDE) && b.manner.contains(Manner::EXCHANGES | Manner::RETURNS);
    one_way(a, b) || one_way(b, a) || unlocks
}

/// Two accesses of one kind, after `id`. A barrier orders none of another workgroup, so that is the one to keep.
fn with_latest(events: &[Event], [latest, other]: [Id; 2], id: Id) -> [Id; 2] {
    let [new, last, before] = [id, latest, other].map(|id| &events[id as usize]);
    let keeps_other = last.is_of_same_wave(new) || (other != 0 && last.group == new.group && before.group != new.group);
    [id, if keeps_other { other } else { latest }]
}
