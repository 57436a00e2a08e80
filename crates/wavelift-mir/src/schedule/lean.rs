//! Orders a region for the fewest registers, with no thought of time.
//!
//! It works from the end, so each value is made just before its first reader. What adds nothing to the pressure is
//! always placed at once. Where everything adds to it, no one rule is best, so there are two [`Style`]s.

use std::collections::BinaryHeap;

use wavelift_isa::Bank;

use super::graph::Graph;
use super::pressure::Pressure;

/// What to place next if everything needs more registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Style {
    /// What needs the fewest. In a product of tiles, that finishes with each factor before it loads the next.
    Cheapest,
    /// What was waiting for the last node, which finishes one tree of operations before it starts another.
    DepthFirst,
}

#[derive(Clone, Copy)]
struct State {
    /// What placing it now would add to the vector and the scalar pressure.
    vector: i32,
    scalar: i32,
    /// The edges from it to nodes that are not yet placed. It is `u32::MAX` once it is placed itself.
    waiting: u32,
    /// How many nodes were free to be placed before it.
    released: u32,
}

/// The buffers. The heaps may hold nodes that have since been placed.
#[derive(Default)]
pub(super) struct Lean {
    /// The result.
    pub order: Vec<u32>,
    states: Vec<State>,
    live: Vec<bool>,
    /// The nodes that can be placed, with their ranks.
    by_rank: BinaryHeap<(u64, u32)>,
    freeing_scalars: BinaryHeap<(u64, u32)>,
    released: u32,
}

impl Lean {
    /// Fills [`Lean::order`] and returns its highest pressure. It saves SGPRs only where they exceed `scalar_limit`.
    pub fn run(&mut self, graph: &Graph, at_end: Pressure, scalar_limit: i32, style: Style) -> Pressure {
        self.start(graph, style);
        let (mut pressure, mut peak) = (at_end, at_end);
        while let Some(mut node) = first_unplaced(&mut self.by_rank, &self.states) {
            let State { vector, scalar, .. } = self.states[node as usize];
            if pressure[Bank::Scalar] + scalar.max(0) > scalar_limit && vector >= 0 {
                node = first_unplaced(&mut self.freeing_scalars, &self.states).unwrap_or(node);
            }
            pressure += self.place(graph, node, style);
            peak = peak.max(pressure);
        }
        self.order.reverse();
        peak
    }

    fn start(&mut self, graph: &Graph, style: Style) {
        self.order.clear();
        self.freeing_scalars.clear();
        self.released = 0;
        self.live.clear();
        self.live.extend(graph.pieces.iter().map(|piece| piece.is_live_at_end));
        self.states.clear();
        self.states.extend(graph.nodes.iter().map(|node| {
            let pieces = graph.reads_of(node).iter().map(|read| &graph.pieces[read.piece as usize]);
            let read = pieces.filter(|piece| !piece.is_live_at_end).fold(Pressure::NONE, |sum, it| sum + it.weight());
            let growth = read - node.defined;
            State { vector: growth.vector(), scalar: growth[Bank::Scalar], waiting: 0, released: 0 }
        }));
        graph.edges.iter().for_each(|edge| self.states[edge.from as usize].waiting += 1);
        for node in 0..graph.nodes.len() as u32 {
            if self.states[node as usize].waiting == 0 {
                self.release(node, style);
            }
        }
    }

    #[inline]
    fn release(&mut self, node: u32, style: Style) {
        self.states[node as usize].released = self.released;
        self.released += 1;
        self.rank(node, style);
    }

    #[inline]
    fn rank(&mut self, node: u32, style: Style) {
        let State { vector, scalar, released, .. } = self.states[node as usize];
        let (growth, tie) = match style {
            Style::Cheapest => (vector.max(-1), node),
            Style::DepthFirst => (vector.signum(), released),
        };
        self.by_rank.push((((i32::MAX / 2 - growth) as u64) << 32 | u64::from(tie), node));
        if scalar < 0 {
            self.freeing_scalars.push((0, node));
        }
    }

    /// Returns what it adds to the pressure.
    fn place(&mut self, graph: &Graph, index: u32, style: Style) -> Pressure {
        let node = &graph.nodes[index as usize];
        self.order.push(index);
        self.states[index as usize].waiting = u32::MAX;
        let mut growth = Pressure::NONE - node.defined;
        for read in graph.reads_of(node) {
            if !std::mem::replace(&mut self.live[read.piece as usize], true) {
                let piece = &graph.pieces[read.piece as usize];
                let weight = piece.weight();
                growth += weight;
                for reader in graph.readers(piece) {
                    let state = &mut self.states[reader as usize];
                    (state.vector, state.scalar) =
                        (state.vector - weight.vector(), state.scalar - weight[Bank::Scalar]);
                    if state.waiting == 0 {
                        self.rank(reader, style);
                    }
                }
            }
        }
        for edge in graph.edges_to(node) {
            self.states[edge.from as usize].waiting -= 1;
            if self.states[edge.from as usize].waiting == 0 {
                self.release(edge.from, style);
            }
        }
        growth
    }
}

#[inline]
fn first_unplaced(heap: &mut BinaryHeap<(u64, u32)>, states: &[State]) -> Option<u32> {
    while states[heap.peek()?.1 as usize].waiting != 0 {
        heap.pop();
    }
    heap.peek().map(|&(_, node)| node)
}
