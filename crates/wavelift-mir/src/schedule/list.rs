//! Bottom-up list scheduling of one region.
//!
//! While registers are plenty, the next node is the last in the given order whose result is not needed too soon, which
//! lets loads float upward. At the limit it is the one that frees most registers, which makes them sink instead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NONE, Pressure};

/// Nodes are ranked by what they add to the vector pressure: less than nothing, 0, 1, 2, or more.
const RANKS: usize = 5;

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
    fn rank(&self) -> usize {
        (self.growth.vector + 1).clamp(0, RANKS as i32 - 1) as usize
    }
}

/// How an order turned out.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// The most VGPRs that are live at once.
    pub peak: i32,
    pub time: u32,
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
    timely: BinaryHeap<u64>,
    too_soon: BinaryHeap<(Reverse<u32>, u32)>,
    /// Every node that can be placed, once the pressure has first reached a limit.
    by_rank: [BinaryHeap<u64>; RANKS],
    freeing_scalars: BinaryHeap<u64>,
    is_ranked: bool,
    time: u32,
}

impl List {
    /// Fills [`List::order`].
    pub fn run(&mut self, graph: &Graph, at_end: Pressure, limit: Pressure) -> Outcome {
        self.start(graph);
        let (mut pressure, mut peak) = (at_end, at_end.vector);
        while let Some(mut node) = self.next_in_time() {
            let growth = self.states[node as usize].growth;
            if pressure.vector + growth.vector.max(0) > limit.vector {
                self.rank_all();
                node = self.by_rank.iter_mut().find_map(|heap| first_unplaced(heap, &self.states)).unwrap_or(node);
            } else if pressure.scalar + growth.scalar.max(0) > limit.scalar {
                self.rank_all();
                node = first_unplaced(&mut self.freeing_scalars, &self.states).unwrap_or(node);
            }
            pressure += self.states[node as usize].growth;
            peak = peak.max(pressure.vector);
            self.place(graph, node);
        }
        Outcome { peak, time: self.time, was_limited: self.is_ranked }
    }

    fn start(&mut self, graph: &Graph) {
        self.order.clear();
        self.by_rank.iter_mut().chain([&mut self.freeing_scalars, &mut self.timely]).for_each(BinaryHeap::clear);
        self.too_soon.clear();
        (self.is_ranked, self.time) = (false, 0);
        self.live.clear();
        self.live.extend(graph.locals.iter().map(|local| local.is_live_at_end));
        self.states.clear();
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
                self.release(index as u32);
            }
        }
    }

    /// The node that timing alone would place next.
    fn next_in_time(&mut self) -> Option<u32> {
        while let Some(&(Reverse(earliest), node)) = self.too_soon.peek() {
            if earliest > self.time && !self.states[node as usize].is_placed {
                return first_unplaced(&mut self.timely, &self.states).or(Some(node));
            }
            self.too_soon.pop();
            self.timely.push(node.into());
        }
        first_unplaced(&mut self.timely, &self.states)
    }

    fn rank_all(&mut self) {
        if !std::mem::replace(&mut self.is_ranked, true) {
            (0..self.states.len() as u32).for_each(|node| self.rank(node));
        }
    }

    fn rank(&mut self, node: u32) {
        let state = &self.states[node as usize];
        if self.is_ranked && state.waiting == 0 && !state.is_placed {
            // Of the nodes that free registers, the one that stalls least goes first.
            let urgency = if state.rank() == 0 { u32::MAX - state.earliest.max(self.time) } else { 0 };
            self.by_rank[state.rank()].push(u64::from(urgency) << 32 | u64::from(node));
            if state.growth.scalar < 0 {
                self.freeing_scalars.push(node.into());
            }
        }
    }

    fn release(&mut self, node: u32) {
        match self.states[node as usize].earliest {
            earliest if earliest > self.time => self.too_soon.push((Reverse(earliest), node)),
            _ => self.timely.push(node.into()),
        }
        self.rank(node);
    }

    fn place(&mut self, graph: &Graph, index: u32) {
        let node = &graph.nodes[index as usize];
        self.order.push(index);
        self.states[index as usize].is_placed = true;
        self.time = (self.time + u32::from(node.timing.issue)).max(self.states[index as usize].earliest);
        for read in graph.reads_of(node) {
            let local = &graph.locals[read];
            if !std::mem::replace(&mut self.live[read], true) {
                for reader in graph.readers(local) {
                    let before = self.states[reader as usize];
                    self.states[reader as usize].growth -= local.weight;
                    if local.weight.scalar > 0 || self.states[reader as usize].rank() != before.rank() {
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

    fn satisfy(&mut self, node: u32, earliest: u32) {
        let state = &mut self.states[node as usize];
        (state.waiting, state.earliest) = (state.waiting - 1, state.earliest.max(earliest));
        if state.waiting == 0 {
            self.release(node);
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
