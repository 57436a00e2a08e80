//! Bottom-up list scheduling of one region.
//!
//! While registers are plenty, the next node is the last in the given order whose result is not needed too soon, which
//! lets loads float upward. At the limit it is the one that frees most registers, which makes them sink instead.

use std::collections::BinaryHeap;

use super::graph::{Graph, NONE, Pressure};
use super::ready::Ready;

#[derive(Clone, Copy)]
struct State {
    /// The dependences on it that are not yet scheduled.
    waiting: u32,
    /// The time, counted from the region's end, from which it can be placed without a stall.
    earliest: u32,
    /// What placing it now would add to the pressure.
    growth: Pressure,
    is_placed: bool,
}

impl State {
    /// Higher for less growth. Of the nodes that free registers, the one that stalls least ranks highest.
    fn rank(&self, time: u32) -> u32 {
        const NO_GROWTH: u32 = 1 << 16;
        match u32::try_from(self.growth.vector) {
            Ok(growth) => NO_GROWTH.saturating_sub(growth),
            Err(_) => (u32::MAX - self.earliest.max(time)).max(NO_GROWTH + 1),
        }
    }
}

/// How an order turned out.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// The most VGPRs that are live at once.
    pub peak: i32,
    pub time: u32,
    /// The part of that time that it stalls because of the vector limit.
    pub forced_stalls: u32,
    /// A limit had a say in it.
    pub was_limited: bool,
}

/// The scheduler's buffers. Its heaps may hold nodes that have since been placed.
#[derive(Default)]
pub(super) struct List {
    /// The result: nodes, last first.
    pub order: Vec<u32>,
    states: Vec<State>,
    live: Vec<bool>,
    timely: Ready,
    /// The others that can be placed, by the complement of their earliest time.
    too_soon: BinaryHeap<u64>,
    /// Every node that can be placed, once the pressure has first reached a limit.
    by_rank: BinaryHeap<u64>,
    freeing_scalars: BinaryHeap<u64>,
    /// From then on, the timely nodes that add nothing to the vector pressure.
    harmless: Ready,
    is_ranked: bool,
    time: u32,
}

impl List {
    /// Fills [`List::order`].
    pub fn run(&mut self, graph: &Graph, at_end: Pressure, limit: Pressure) -> Outcome {
        self.start(graph);
        let (mut pressure, mut peak, mut forced_stalls) = (at_end, at_end.vector, 0);
        while let Some(mut node) = self.next_in_time() {
            let start = self.time.max(self.states[node as usize].earliest);
            let growth = self.states[node as usize].growth;
            if pressure.vector + growth.vector.max(0) > limit.vector {
                self.rank_all();
                let leanest = first_unplaced(&mut self.by_rank, &self.states).unwrap_or(node);
                let stalls = self.states[leanest as usize].earliest > self.time;
                node = self.harmless.last().filter(|_| stalls).unwrap_or(leanest);
                forced_stalls += self.states[node as usize].earliest.saturating_sub(start);
            }
            let growth = self.states[node as usize].growth;
            if pressure.scalar + growth.scalar.max(0) > limit.scalar && growth.vector >= 0 {
                self.rank_all();
                node = first_unplaced(&mut self.freeing_scalars, &self.states).unwrap_or(node);
            }
            pressure += self.states[node as usize].growth;
            peak = peak.max(pressure.vector);
            self.place(graph, node);
        }
        Outcome { peak, time: self.time, forced_stalls, was_limited: self.is_ranked }
    }

    fn start(&mut self, graph: &Graph) {
        self.order.clear();
        self.order.reserve(graph.nodes.len());
        self.by_rank.clear();
        self.freeing_scalars.clear();
        self.timely.reset(graph.nodes.len());
        self.too_soon.clear();
        (self.is_ranked, self.time) = (false, 0);
        self.live.clear();
        self.live.extend(graph.locals.iter().map(|local| local.is_live_at_end));
        self.states.clear();
        self.states.reserve(graph.nodes.len());
        for (index, node) in graph.nodes.iter().enumerate() {
            let mut growth = Pressure::default();
            growth -= node.defined;
            graph
                .reads_of(node)
                .filter(|&local| !self.live[local])
                .for_each(|local| growth += graph.locals[local].weight);
            // A result that only later blocks use is assumed to be needed at once.
            let earliest = if node.dependents == 0 && node.defined.vector + node.defined.scalar > 0 {
                node.timing.latency.into()
            } else {
                0
            };
            self.states.push(State { waiting: node.dependents, earliest, growth, is_placed: false });
            if node.dependents == 0 {
                self.release(index as u32, earliest);
            }
        }
    }

    /// The node that timing alone would place next.
    fn next_in_time(&mut self) -> Option<u32> {
        while let Some(&key) = self.too_soon.peek() {
            let (earliest, node) = (!(key >> 32) as u32, key as u32);
            if !self.states[node as usize].is_placed {
                if earliest > self.time {
                    return self.timely.last().or(Some(node));
                }
                self.timely.insert(node);
                if self.is_ranked && self.states[node as usize].growth.vector <= 0 {
                    self.harmless.insert(node);
                }
            }
            self.too_soon.pop();
        }
        self.timely.last()
    }

    fn rank_all(&mut self) {
        if !std::mem::replace(&mut self.is_ranked, true) {
            self.harmless.reset(self.states.len());
            (0..self.states.len() as u32).for_each(|node| self.rank(node));
        }
    }

    #[inline(never)]
    fn rank(&mut self, node: u32) {
        let state = &self.states[node as usize];
        if state.waiting == 0 && !state.is_placed {
            self.by_rank.push(u64::from(state.rank(self.time)) << 32 | u64::from(node));
            if state.growth.vector <= 0 && state.earliest <= self.time {
                self.harmless.insert(node);
            }
            if state.growth.scalar < 0 {
                self.freeing_scalars.push(node.into());
            }
        }
    }

    #[inline(always)]
    fn release(&mut self, node: u32, earliest: u32) {
        if earliest > self.time {
            self.too_soon.push(u64::from(!earliest) << 32 | u64::from(node));
        } else {
            self.timely.insert(node);
        }
        if self.is_ranked {
            self.rank(node);
        }
    }

    fn place(&mut self, graph: &Graph, index: u32) {
        let node = &graph.nodes[index as usize];
        self.order.push(index);
        self.timely.remove(index);
        if self.is_ranked {
            self.harmless.remove(index);
        }
        self.states[index as usize].is_placed = true;
        self.time = (self.time + u32::from(node.timing.issue)).max(self.states[index as usize].earliest);
        for read in graph.reads_of(node) {
            let local = &graph.locals[read];
            if !std::mem::replace(&mut self.live[read], true) {
                for reader in graph.readers(local) {
                    self.states[reader as usize].growth -= local.weight;
                    if self.is_ranked {
                        self.rank(reader);
                    }
                }
            }
            if local.def != NONE {
                let timing = graph.nodes[local.def as usize].timing;
                self.satisfy(local.def, self.time + u32::from(timing.latency.saturating_sub(timing.issue)));
            }
        }
        graph.memory_predecessors(node).for_each(|earlier| self.satisfy(earlier, 0));
    }

    #[inline(always)]
    fn satisfy(&mut self, node: u32, earliest: u32) {
        let state = &mut self.states[node as usize];
        (state.waiting, state.earliest) = (state.waiting - 1, state.earliest.max(earliest));
        if let State { waiting: 0, earliest, .. } = *state {
            self.release(node, earliest);
        }
    }
}

/// The top of a heap whose keys have a node as their low half.
fn first_unplaced(heap: &mut BinaryHeap<u64>, states: &[State]) -> Option<u32> {
    while states[*heap.peek()? as u32 as usize].is_placed {
        heap.pop();
    }
    heap.peek().map(|&key| key as u32)
}
