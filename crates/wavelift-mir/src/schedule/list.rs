//! Orders a region for time, from its start, within a limit of registers.
//!
//! Each node is *due* at its time in the given order, or earlier if a latency lies between it and its readers. Cycle by
//! cycle, of the nodes whose operands and unit are ready, the one that is due first is issued. So loads go ahead of
//! their readers, and other work fills the time of a matrix product or a stall.
//!
//! Filling the registers can lead into a corner, with too few left for what has to come first. This avoids it as a
//! banker avoids ruin: the first node of the given order that is not yet placed, the *front*, may always go, and any
//! other only if the rest, in the given order, still fits. With a limit of 6:
//!
//! ```text
//! given order     pressure
//! a = load x2     2          the front
//! b = load x2     4
//! c = a * b       1
//! d = load x2     3          may go first: 4 + 2 fits
//! e = load x2     5          may then not pass c: 6 + 2 does not
//! ```
//!
//! So no pressure exceeds both the limit and what the given order has.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wavelift_isa::{Bank, Cost, Unit};

use super::graph::{Graph, Node};
use super::pressure::{Pressure, Profile};
use super::ready::Ready;
use super::timing::Clock;

/// Arithmetic from further behind the front than this leaves some registers for loads.
const NEAR: u32 = 32;

/// Nodes wait for their turn in queues, so that one that finds no unit or no register holds up only its like.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    /// Accesses beyond LDS, and the arithmetic of the addresses of loads.
    Memory,
    /// The same for LDS.
    Lds,
    Matrix,
    /// What cannot run beside the matrix core, or has a unit of its own.
    Special,
    Vector,
    Scalar,
}

const QUEUES: usize = Queue::Scalar as usize + 1;

impl Queue {
    fn of(cost: &Cost) -> Self {
        match cost.unit {
            Unit::VectorMemory | Unit::ScalarMemory => Self::Memory,
            Unit::Lds => Self::Lds,
            Unit::Matrix => Self::Matrix,
            Unit::Transcendental => Self::Special,
            Unit::Vector if cost.needs_idle_matrix => Self::Special,
            Unit::Vector => Self::Vector,
            Unit::Scalar | Unit::Control => Self::Scalar,
        }
    }

    fn is_for_accesses(self) -> bool {
        matches!(self, Self::Memory | Self::Lds)
    }
}

#[derive(Clone, Copy)]
struct State {
    /// What placing it now would add to the pressure.
    growth: Pressure,
    /// The edges to it from nodes that are not yet placed.
    waiting: u32,
    /// When its operands are ready.
    earliest: u32,
    /// When it is due, and once all are sorted by that, its place among them.
    turn: u32,
    queue: Queue,
    is_queued: bool,
    is_placed: bool,
}

/// The readers of a piece that are not yet placed.
#[derive(Clone, Copy)]
struct Unread {
    count: u32,
    last_read: u32,
}

/// How an order turned out.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub clock: Clock,
    /// The cycles of stalls in which a load was ready, but had no vector registers.
    pub starved: u32,
}

/// The buffers, and the state of a run.
#[derive(Default)]
pub(super) struct List {
    /// The result.
    pub order: Vec<u32>,
    states: Vec<State>,
    unread: Vec<Unread>,
    /// Each node in the low half, under when it is due, in order.
    by_turn: Vec<u64>,
    /// The turns of the nodes whose operands are ready.
    queues: [Ready; QUEUES],
    /// Those of them that add nothing to the pressure, once the limit has had a say.
    harmless: Ready,
    /// The nodes whose operands are on their way, each under the time when they arrive.
    too_soon: BinaryHeap<Reverse<u64>>,
    /// The changes of pressure if the rest go in the given order, once the limit has had a say.
    profile: Profile,
    is_limited: bool,
    clock: Clock,
    front: u32,
    pressure: Pressure,
    /// Until the limit has a say: no pressure of the rest, in the given order, is above this.
    ceiling: Pressure,
    /// For loads and what is near the front, and for the rest.
    limits: [Pressure; 2],
}

impl List {
    /// Fills [`List::order`].
    pub fn run(&mut self, graph: &Graph, at_start: Pressure, limit: Pressure) -> Outcome {
        self.start(graph, at_start, limit);
        let mut starved = 0;
        while (self.front as usize) < graph.nodes.len() {
            self.queue_arrivals();
            match self.choose(graph) {
                Ok(node) => self.place(graph, node),
                Err(Stall { until, is_starved }) => {
                    starved += if is_starved { until - self.clock.now } else { 0 };
                    self.clock.now = until;
                }
            }
        }
        Outcome { clock: self.clock, starved }
    }

    fn start(&mut self, graph: &Graph, at_start: Pressure, limit: Pressure) {
        let count = graph.nodes.len();
        let reserve = Pressure::new(limit[Bank::Scalar] / 4, limit[Bank::Vector] / 8, 0);
        (self.pressure, self.ceiling, self.limits) = (at_start, at_start, [limit, limit - reserve]);
        (self.clock, self.front, self.is_limited) = (Clock::default(), 0, false);
        self.order.clear();
        self.order.reserve(count);
        self.queues.iter_mut().for_each(|queue| queue.reset(count));
        self.unread.clear();
        self.unread.extend(graph.pieces.iter().map(|it| Unread { count: it.readers, last_read: it.last_read }));

        // Times start so high that no chain of latencies takes them below zero.
        let mut time = u32::MAX / 2;
        self.states.clear();
        self.states.reserve(count);
        let mut pressure = at_start;
        for node in &graph.nodes {
            let mut growth = node.defined;
            pressure += node.defined;
            for read in graph.reads_of(node) {
                let piece = &graph.pieces[read.piece as usize];
                if !piece.is_live_at_end && graph.reads[piece.last_read as usize].node == read.node {
                    pressure -= piece.weight();
                    growth -= if piece.readers == 1 { piece.weight() } else { Pressure::NONE };
                }
            }
            self.ceiling = self.ceiling.max(pressure);
            let (turn, queue, waiting) = (time, Queue::of(&node.cost), node.edges_in.len() as u32);
            time += u32::from(if queue == Queue::Matrix { node.cost.busy } else { node.cost.issue });
            self.states.push(State { growth, waiting, earliest: 0, turn, queue, is_queued: false, is_placed: false });
        }
        (0..count).rev().for_each(|index| self.find_due(graph, index, time));

        self.by_turn.clear();
        self.by_turn.extend(self.states.iter().zip(0..).map(|(state, node)| u64::from(state.turn) << 32 | node));
        self.by_turn.sort();
        for turn in 0..count {
            let node = self.by_turn[turn] as u32;
            self.states[node as usize].turn = turn as u32;
            if self.states[node as usize].waiting == 0 {
                self.enqueue(node);
            }
        }
    }

    /// Makes a node due early enough for all that follow it. The region ends at `end`.
    #[inline]
    fn find_due(&mut self, graph: &Graph, index: usize, end: u32) {
        let node = &graph.nodes[index];
        let State { turn: mut due, queue: own, .. } = self.states[index];
        // An access can take far longer than usual, and starting it early costs only registers.
        let margin = if own.is_for_accesses() { 2 } else { 1 };
        if node.is_live_out {
            due = due.min(end - margin * u32::from(node.cost.latency));
        }
        let mut queue = own;
        for edge in graph.edges_from(node) {
            let later = &self.states[edge.to as usize];
            let is_address = edge.is_data
                && later.queue.is_for_accesses()
                && matches!(own, Queue::Vector | Queue::Scalar)
                && graph.nodes[edge.to as usize].defined != Pressure::NONE;
            // An address is due with its load, or those of many loads would all be made before the first load.
            let lead = if is_address { 0 } else { margin * u32::from(edge.latency) };
            if later.turn.saturating_sub(lead) < due {
                (due, queue) = (later.turn.saturating_sub(lead), if is_address { later.queue } else { own });
            }
        }
        (self.states[index].turn, self.states[index].queue) = (due, queue);
    }

    #[inline]
    fn enqueue(&mut self, node: u32) {
        let state = &mut self.states[node as usize];
        state.is_queued = true;
        self.queues[state.queue as usize].insert(state.turn);
        if self.is_limited && state.growth.above(Pressure::NONE) == 0 {
            self.harmless.insert(state.turn);
        }
    }

    #[inline]
    fn queue_arrivals(&mut self) {
        while let Some(&Reverse(key)) = self.too_soon.peek()
            && (key >> 32) as u32 <= self.clock.now
        {
            self.too_soon.pop();
            self.enqueue(key as u32);
        }
    }

    /// The node to issue now.
    #[inline]
    fn choose(&mut self, graph: &Graph) -> Result<u32, Stall> {
        let mut until = self.too_soon.peek().map_or(u32::MAX, |key| (key.0 >> 32) as u32);
        let mut heads = [u32::MAX; QUEUES];
        for (head, queue) in heads.iter_mut().zip(&self.queues) {
            if let Some(turn) = queue.least() {
                match self.clock.start(&self.node_at(graph, turn).cost) {
                    start if start <= self.clock.now => *head = turn,
                    start => until = until.min(start),
                }
            }
        }
        // The matrix core is never left idle for what can run beside it.
        let product = heads[Queue::Matrix as usize];
        if product < heads[Queue::Special as usize] && self.may_go(graph, self.by_turn[product as usize] as u32) {
            return Ok(self.by_turn[product as usize] as u32);
        }
        let mut is_starved = false;
        let mut turn = heads.into_iter().fold(u32::MAX, u32::min);
        if turn != u32::MAX && self.may_go(graph, self.by_turn[turn as usize] as u32) {
            return Ok(self.by_turn[turn as usize] as u32);
        }

        // The front may stand behind a node that cannot go, and so may one that needs no registers.
        let front = &self.states[self.front as usize];
        let spare = [front.is_queued.then_some(front.turn), self.harmless.least().filter(|_| self.is_limited)];
        let mut fallback = u32::MAX;
        for turn in spare.into_iter().flatten() {
            match self.clock.start(&self.node_at(graph, turn).cost) {
                start if start <= self.clock.now => fallback = fallback.min(turn),
                start => until = until.min(start),
            }
        }
        while turn < fallback {
            let refused = &self.states[self.by_turn[turn as usize] as u32 as usize];
            is_starved |= refused.queue.is_for_accesses() && refused.growth.vector() > 0;
            heads[refused.queue as usize] = u32::MAX;
            turn = heads.into_iter().fold(u32::MAX, u32::min);
            if turn < fallback && self.may_go(graph, self.by_turn[turn as usize] as u32) {
                fallback = turn;
            }
        }
        self.by_turn.get(fallback as usize).map(|&key| key as u32).ok_or(Stall { until, is_starved })
    }

    #[inline]
    fn node_at<'a>(&self, graph: &'a Graph, turn: u32) -> &'a Node {
        &graph.nodes[self.by_turn[turn as usize] as u32 as usize]
    }

    /// Whether the rest still fit if a node goes now.
    #[inline]
    fn may_go(&mut self, graph: &Graph, node: u32) -> bool {
        let State { growth, queue, .. } = self.states[node as usize];
        let growing = growth.above(Pressure::NONE);
        if node == self.front || growing == 0 {
            return true;
        }
        let room = self.limits[usize::from(node - self.front > NEAR && !queue.is_for_accesses())] - growth;
        if self.ceiling.above(room) & growing == 0 && !self.is_limited {
            return true;
        }
        if !self.is_limited {
            self.start_limiting(graph);
        }
        self.pressure.above(room) & growing == 0
            && (self.pressure + self.profile.climb(self.front..node)).above(room) & growing == 0
    }

    #[inline(never)]
    fn start_limiting(&mut self, graph: &Graph) {
        self.is_limited = true;
        self.profile.reset(graph.nodes.iter().zip(&self.states).zip(0..graph.nodes.len() as u32).map(
            |((node, state), index)| {
                let reads = graph.reads_of(node).iter().map(|read| read.piece as usize);
                let last = reads.filter(|&piece| {
                    let last_read = graph.reads.get(self.unread[piece].last_read as usize);
                    !graph.pieces[piece].is_live_at_end && last_read.is_some_and(|read| read.node == index)
                });
                let change = last.fold(node.defined, |change, piece| change - graph.pieces[piece].weight());
                if state.is_placed { Pressure::NONE } else { change }
            },
        ));
        self.harmless.reset(graph.nodes.len());
        for state in self.states.iter().filter(|state| state.is_queued && state.growth.above(Pressure::NONE) == 0) {
            self.harmless.insert(state.turn);
        }
    }

    fn place(&mut self, graph: &Graph, index: u32) {
        let (node, state) = (&graph.nodes[index as usize], &mut self.states[index as usize]);
        self.order.push(index);
        (state.is_queued, state.is_placed) = (false, true);
        self.queues[state.queue as usize].remove(state.turn);
        self.pressure += state.growth;
        if self.is_limited {
            self.harmless.remove(state.turn);
        }
        if index == self.front {
            while self.states.get(self.front as usize).is_some_and(|state| state.is_placed) {
                self.front += 1;
            }
        } else if self.is_limited {
            self.profile.set(index, Pressure::NONE);
        } else {
            self.ceiling += state.growth.max(Pressure::NONE);
        }
        for read in graph.reads_of(node) {
            if !graph.pieces[read.piece as usize].is_live_at_end {
                self.note_read(graph, read.piece as usize, index);
            }
        }
        let start = self.clock.issue(&node.cost);
        for edge in graph.edges_from(node) {
            let later = &mut self.states[edge.to as usize];
            if edge.latency > 0 {
                later.earliest = later.earliest.max(start + u32::from(edge.latency));
            }
            later.waiting -= 1;
            match *later {
                State { waiting: 1.., .. } => {}
                State { earliest, .. } if earliest <= self.clock.now => self.enqueue(edge.to),
                State { earliest, .. } => self.too_soon.push(Reverse(u64::from(earliest) << 32 | u64::from(edge.to))),
            }
        }
    }

    /// Passes the end of a piece's life on to the readers that are left, now that `reader` is placed.
    #[inline]
    fn note_read(&mut self, graph: &Graph, piece: usize, reader: u32) {
        let (unread, weight) = (&mut self.unread[piece], graph.pieces[piece].weight());
        unread.count -= 1;
        if unread.count == 0 {
            return;
        }
        let mut last = graph.reads[unread.last_read as usize];
        if last.node == reader {
            while self.states[last.node as usize].is_placed {
                unread.last_read = last.previous;
                last = graph.reads[last.previous as usize];
            }
            if self.is_limited {
                self.profile.set(last.node, self.profile.change_at(last.node) - weight);
            }
        }
        if unread.count == 1 {
            let state = &mut self.states[last.node as usize];
            state.growth -= weight;
            if self.is_limited && state.is_queued && state.growth.above(Pressure::NONE) == 0 {
                self.harmless.insert(state.turn);
            }
        }
    }
}

/// Nothing can be issued now.
struct Stall {
    until: u32,
    /// A load could, but for the registers.
    is_starved: bool,
}
