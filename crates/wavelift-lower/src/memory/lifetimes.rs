//! Which allocas hold something at the same time.
//!
//! Scratch is a lane's own and a lane follows the edges of the IR, so divergence changes nothing here. An alloca is
//! *occupied* where an access may have come before and its contents may still matter:
//!
//! | its address | "before" ends at | contents matter |
//! | --- | --- | --- |
//! | only reaches accesses | a lifetime marker | if an access may follow with no marker between |
//! | escapes | nothing, since a pointer may be kept from an earlier round | from `lifetime.start` to `lifetime.end` |
//!
//! An alloca becomes occupied only at one of its own events, so it conflicts with those that are occupied there.
//! Cost: a pass over the blocks and the events for each level of nested loops, up to [`MAX_ROUNDS`].

use std::ops::{BitAnd, BitOr};

use wavelift_graph::{Graph, Predecessors};

/// The most allocas that are told apart.
pub(super) const MAX_ALLOCAS: usize = 512;
const MAX_ROUNDS: usize = 32;

/// Allocas, by their numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Set([u64; MAX_ALLOCAS / 64]);

impl Set {
    pub fn contains(&self, alloca: usize) -> bool {
        self.0[alloca / 64] >> (alloca % 64) & 1 != 0
    }

    pub fn set(&mut self, alloca: usize, is_member: bool) {
        let word = &mut self.0[alloca / 64];
        *word = *word & !(1 << (alloca % 64)) | u64::from(is_member) << (alloca % 64);
    }

    pub fn meets(self, other: Self) -> bool {
        self & other != Self::default()
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Start,
    End,
    /// An access, or an instruction by which the address escapes.
    Use,
}

/// What a function does with its allocas.
pub(super) struct History {
    pub count: usize,
    /// The events of each block in order, with their allocas.
    pub events: Vec<Vec<(Event, usize)>>,
    pub escaping: Set,
}

impl History {
    /// For each alloca, those that are occupied at one of its events. `order` is the reverse postorder of `graph`.
    pub fn conflicts(&self, graph: &impl Graph, order: &[usize]) -> Option<Vec<Set>> {
        let mut unstarted = self.escaping;
        let starts = self.events.iter().flatten().filter(|event| event.0 == Event::Start);
        starts.for_each(|&(_, alloca)| unstarted.set(alloca, false));
        let forward = |step: fn(&Self, &mut Set, Event, usize), at_entry| {
            spread(graph, order.iter(), at_entry, |block, set| {
                self.events[block].iter().for_each(|&(event, alloca)| step(self, set, event, alloca));
            })
        };
        let (used, alive) = (forward(Self::track_use, Set::default())?, forward(Self::track_life, unstarted)?);
        let needed = spread(&Predecessors::new(graph), order.iter().rev(), Set::default(), |block, set| {
            self.events[block].iter().rev().for_each(|&(event, alloca)| self.track_need(set, event, alloca));
        })?;

        let (mut conflicts, mut is_needed_after) = (vec![Set::default(); self.count], Vec::new());
        for &block in order {
            let (mut used, mut alive, mut needed) = (used[block], alive[block], needed[block]);
            for &(event, alloca) in self.events[block].iter().rev() {
                is_needed_after.push(needed.contains(alloca));
                self.track_need(&mut needed, event, alloca);
            }
            for (&(event, alloca), is_needed) in self.events[block].iter().zip(is_needed_after.drain(..).rev()) {
                self.track_use(&mut used, event, alloca);
                self.track_life(&mut alive, event, alloca);
                needed.set(alloca, is_needed);
                let occupied = used & (alive | needed);
                if event == Event::Use || occupied.contains(alloca) {
                    conflicts[alloca] = conflicts[alloca] | occupied;
                }
            }
        }
        Some(conflicts)
    }

    fn track_use(&self, used: &mut Set, event: Event, alloca: usize) {
        if event == Event::Use || !self.escaping.contains(alloca) {
            used.set(alloca, event == Event::Use);
        }
    }

    fn track_life(&self, alive: &mut Set, event: Event, alloca: usize) {
        if event != Event::Use && self.escaping.contains(alloca) {
            alive.set(alloca, event == Event::Start);
        }
    }

    fn track_need(&self, needed: &mut Set, event: Event, alloca: usize) {
        needed.set(alloca, event == Event::Use && !self.escaping.contains(alloca));
    }
}

/// What may reach each block along the edges of `graph`, if `cross` takes a set through a block. `None` if that takes
/// too many rounds.
fn spread<'a>(
    graph: &impl Graph,
    order: impl Iterator<Item = &'a usize> + Clone,
    at_entry: Set,
    cross: impl Fn(usize, &mut Set),
) -> Option<Vec<Set>> {
    let (mut sets, mut is_pending) = (vec![Set::default(); graph.node_count()], vec![true; graph.node_count()]);
    sets[0] = at_entry;
    for _ in 0..MAX_ROUNDS {
        for &block in order.clone() {
            if !std::mem::take(&mut is_pending[block]) {
                continue;
            }
            let mut set = sets[block];
            cross(block, &mut set);
            for next in graph.successors(block) {
                let joined = sets[next] | set;
                is_pending[next] |= std::mem::replace(&mut sets[next], joined) != joined;
            }
        }
        if order.clone().all(|&block| !is_pending[block]) {
            return Some(sets);
        }
    }
    None
}
