//! Orders a region for the fewest registers, with no thought of time.
//!
//! It works from the end, so each value is made just before its first reader. What adds nothing to the pressure is
//! always placed at once. Where everything adds to it, no one rule is best, so there are several [`Style`]s.

use std::collections::BinaryHeap;

use wavelift_isa::Bank;

use super::graph::{Graph, is_load};
use super::pressure::Pressure;

/// What to place next if everything needs more registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Style {
    /// What needs the fewest. In a product of tiles, that finishes with each factor before it loads the next.
    Cheapest,
    /// What was waiting for the last node, which finishes one tree of operations before it starts another.
    DepthFirst,
    /// What has waited longest, which takes long sums that share their terms a step at a time.
    BreadthFirst,
    /// What needs the fewest, once every store is placed.
    StoresLast,
}

impl Style {
    /// Those that most often do best come first.
    pub const ALL: [Self; 4] = [Self::Cheapest, Self::DepthFirst, Self::BreadthFirst, Self::StoresLast];
}

#[derive(Clone, Copy)]
struct State {
    /// What placing it now would add to the vector and the scalar pressure.
    vector: i32,
    scalar: i32,
    /// The edges from it to nodes that are not yet placed, and those of them that carry data.
    waiting: u32,
    unread: u32,
    /// How many nodes were free to be placed before it.
    released: u32,
    /// It goes before all that add to the pressure, because it stands in the way of something.
    is_urgent: bool,
}

/// The value of [`State::waiting`] for a node that has its place.
const PLACED: u32 = u32::MAX;

/// The buffers, and the state of a run. The lists may hold nodes that have since been placed.
#[derive(Default)]
pub(super) struct Lean {
    /// The result.
    pub order: Vec<u32>,
    states: Vec<State>,
    live: Vec<bool>,
    /// The nodes that can be placed: those that add nothing to the vector pressure, and the others with their ranks.
    harmless: Vec<u32>,
    by_rank: BinaryHeap<(u64, u32)>,
    freeing_scalars: Vec<u32>,
    released: u32,
    stack: Vec<u32>,
}

impl Lean {
    /// Fills [`Lean::order`] and returns its highest pressure, or gives up once that is no longer `of_use`. It saves SGPRs
    /// only where they exceed `scalar_limit`.
    pub fn run(
        &mut self,
        graph: &Graph,
        at_end: Pressure,
        scalar_limit: i32,
        style: Style,
        of_use: impl Fn(Pressure) -> bool,
    ) -> Option<Pressure> {
        self.start(graph, style);
        let (mut pressure, mut peak) = (at_end, at_end);
        while let Some(mut node) = last_unplaced(&mut self.harmless, &self.states).or_else(|| self.best_ranked()) {
            let State { vector, scalar, .. } = self.states[node as usize];
            if pressure[Bank::Scalar] + scalar.max(0) > scalar_limit && vector >= 0 {
                node = last_unplaced(&mut self.freeing_scalars, &self.states).unwrap_or(node);
            }
            pressure += self.place(graph, node, style);
            peak = Some(peak.max(pressure)).filter(|&peak| of_use(peak))?;
        }
        self.order.reverse();
        Some(peak)
    }

    fn best_ranked(&mut self) -> Option<u32> {
        while self.states[self.by_rank.peek()?.1 as usize].waiting == PLACED {
            self.by_rank.pop();
        }
        self.by_rank.peek().map(|&(_, node)| node)
    }

    fn start(&mut self, graph: &Graph, style: Style) {
        self.order.clear();
        self.harmless.clear();
        self.by_rank.clear();
        self.freeing_scalars.clear();
        self.released = 0;
        self.live.clear();
        self.live.extend(graph.pieces.iter().map(|piece| piece.is_live_at_end));
        self.states.clear();
        self.states.extend(graph.nodes.iter().map(|node| {
            let pieces = graph.reads_of(node).iter().map(|read| &graph.pieces[read.piece as usize]);
            let dead = pieces.filter(|piece| !piece.is_live_at_end);
            let growth = dead.fold(Pressure::NONE - node.defined, |sum, piece| sum + piece.weight());
            let is_urgent = style == Style::StoresLast && node.defined == Pressure::NONE;
            State {
                vector: growth.vector(),
                scalar: growth[Bank::Scalar],
                waiting: 0,
                unread: 0,
                released: 0,
                is_urgent,
            }
        }));
        for edge in &graph.edges {
            let state = &mut self.states[edge.from as usize];
            (state.waiting, state.unread) = (state.waiting + 1, state.unread + u32::from(edge.is_data));
        }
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

    /// Notes the rank of a node, if it can be placed. Ranks only ever rise.
    #[inline]
    fn rank(&mut self, node: u32, style: Style) {
        let State { vector, scalar, released, is_urgent, waiting: 0, .. } = self.states[node as usize] else { return };
        if scalar < 0 {
            self.freeing_scalars.push(node);
        }
        let (growth, tie) = match style {
            _ if vector <= 0 => return self.harmless.push(node),
            Style::Cheapest | Style::StoresLast => (vector as u16, node),
            Style::DepthFirst => (0, released),
            Style::BreadthFirst => (0, !released),
        };
        self.by_rank.push((u64::from(is_urgent) << 48 | u64::from(!growth) << 32 | u64::from(tie), node));
    }

    /// Returns what it adds to the pressure.
    fn place(&mut self, graph: &Graph, index: u32, style: Style) -> Pressure {
        let node = &graph.nodes[index as usize];
        self.order.push(index);
        self.states[index as usize].waiting = PLACED;
        let mut growth = Pressure::NONE - node.defined;
        for read in graph.reads_of(node) {
            if !std::mem::replace(&mut self.live[read.piece as usize], true) {
                let piece = &graph.pieces[read.piece as usize];
                growth += piece.weight();
                graph.readers(piece).for_each(|reader| self.relieve(reader, piece.weight(), style));
            }
        }
        for edge in graph.edges_to(node) {
            let state = &mut self.states[edge.from as usize];
            (state.waiting, state.unread) = (state.waiting - 1, state.unread - u32::from(edge.is_data));
            if state.waiting == 0 {
                self.release(edge.from, style);
            } else if edge.is_data && state.unread == 0 && is_load(&graph.nodes[edge.from as usize].cost) {
                self.clear_the_way(graph, edge.from, style);
            }
        }
        growth
    }

    /// Notes that something which a node reads is live anyway.
    #[inline]
    fn relieve(&mut self, node: u32, weight: Pressure, style: Style) {
        let state = &mut self.states[node as usize];
        (state.vector, state.scalar) = (state.vector - weight.vector(), state.scalar - weight[Bank::Scalar]);
        self.rank(node, style);
    }

    /// Hurries all that has to follow a load whose readers are placed, such as a barrier and the stores after that.
    fn clear_the_way(&mut self, graph: &Graph, load: u32, style: Style) {
        self.stack.push(load);
        while let Some(node) = self.stack.pop() {
            for edge in graph.edges_from(&graph.nodes[node as usize]) {
                let later = &mut self.states[edge.to as usize];
                if later.waiting != PLACED && !std::mem::replace(&mut later.is_urgent, true) {
                    self.stack.push(edge.to);
                    self.rank(edge.to, style);
                }
            }
        }
    }
}

#[inline]
fn last_unplaced(nodes: &mut Vec<u32>, states: &[State]) -> Option<u32> {
    while nodes.pop_if(|node| states[*node as usize].waiting == PLACED).is_some() {}
    nodes.last().copied()
}
