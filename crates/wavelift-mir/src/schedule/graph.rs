//! The dependences among the instructions of a region, and the registers that they touch.
//!
//! A node is one instruction, or the few from a writer of SCC or M0 to its last reader, which stay together. Nodes are
//! numbered in the given order. As in allocation, a tuple that is read in parts lives and dies in *pieces*. One that is
//! loaded and used up within the region stays whole, since the next load has no use for scattered registers.

use std::ops::Range;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use wavelift_isa::{Bank, Cost, Isa, Traits, Unit};

use super::ordering::{Accesses, Barriers, Role, loads_to_lds, needed_before, role};
use super::pressure::Pressure;
use super::timing;
use crate::WaitFor;
use crate::hint::Hint;
use crate::regset::{bits, span_mask};
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

pub(super) const NONE: u32 = u32::MAX;

pub(super) struct Node {
    /// The registers that it defines and something needs.
    pub defined: Pressure,
    pub cost: Cost,
    first_inst: u32,
    reads: Range<u32>,
    /// The edges that lead to it.
    pub edges_in: Range<u32>,
    /// The last edge that leaves it, or [`NONE`].
    last_out: u32,
    /// Something after the region reads a result, or what it loads to LDS.
    pub is_live_out: bool,
}

/// One node must come before another.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: u32,
    pub to: u32,
    /// The cycles between their starts.
    pub latency: u16,
    /// The later one reads a result of the earlier.
    pub is_data: bool,
    /// The previous edge from the same node.
    previous: u32,
}

/// Dwords of a register that are always read together.
pub(super) struct Piece {
    reg: VReg,
    mask: u32,
    bank: Bank,
    dwords: u8,
    pub is_live_at_end: bool,
    /// The node that defines it, or [`NONE`].
    def: u32,
    /// Its last entry in [`Graph::reads`], or [`NONE`].
    pub last_read: u32,
    pub readers: u32,
}

impl Piece {
    #[inline]
    pub fn weight(&self) -> Pressure {
        Pressure::of(self.bank, self.dwords.into())
    }
}

/// A node reads a piece from outside itself.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub piece: u32,
    pub node: u32,
    /// The previous read of the same piece, or [`NONE`].
    pub previous: u32,
}

/// What is known of a register throughout the function.
#[derive(Clone, Copy)]
struct Register {
    /// The dwords at which the parts that are read start, and those at which its pieces do in the present region.
    parts: u32,
    cuts: u32,
    /// Its first piece, where that names it back.
    first_piece: u32,
    /// The phi that it becomes in a loop's next round.
    carried_to: PackedOption<VReg>,
}

pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub pieces: Vec<Piece>,
    pub reads: Vec<Read>,
    inst_count: u32,
    registers: Vec<Register>,
    starts: Vec<u32>,
    accesses: Accesses,
    barriers: Option<Box<Barriers>>,
}

impl Graph {
    pub fn new(function: &Function) -> Self {
        let mut registers =
            vec![Register { parts: 1, cuts: 1, first_piece: 0, carried_to: None.into() }; function.vregs.len()];
        for &operand in &function.operands {
            if let Operand::Virtual { reg, first, dwords } = operand
                && let size = function.vregs[reg].dwords
                && dwords != size
            {
                let end = if first + dwords < size { 1 << (first + dwords) } else { 0 };
                registers[reg.index()].parts |= 1 << first | end;
            }
        }
        for (block, data) in function.blocks.iter() {
            if data.wave_preds.last().is_some_and(|&latch| latch >= block) || data.lane_preds.last() >= Some(&block) {
                for phi in data.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi) {
                    if let Some(carried) = function.uses(phi).last().and_then(|source| source.vreg()) {
                        registers[carried.index()].carried_to = function.defs(phi)[0].vreg().into();
                    }
                }
            }
        }
        Self {
            nodes: Vec::new(),
            edges: Vec::new(),
            pieces: Vec::new(),
            reads: Vec::new(),
            inst_count: 0,
            registers,
            starts: Vec::new(),
            accesses: Accesses::default(),
            barriers: None,
        }
    }

    pub fn insts_of(&self, node: u32) -> Range<usize> {
        let end = self.nodes.get(node as usize + 1).map_or(self.inst_count, |next| next.first_inst);
        self.nodes[node as usize].first_inst as usize..end as usize
    }

    #[inline]
    pub fn reads_of(&self, node: &Node) -> &[Read] {
        &self.reads[node.reads.start as usize..node.reads.end as usize]
    }

    #[inline]
    pub fn edges_to(&self, node: &Node) -> &[Edge] {
        &self.edges[node.edges_in.start as usize..node.edges_in.end as usize]
    }

    #[inline]
    pub fn edges_from(&self, node: &Node) -> impl Iterator<Item = &Edge> {
        let edge = |index: u32| self.edges.get(index as usize);
        std::iter::successors(edge(node.last_out), move |last| edge(last.previous))
    }

    /// The nodes that read a piece, last first.
    #[inline]
    pub fn readers(&self, piece: &Piece) -> impl Iterator<Item = u32> {
        let read = |index: u32| self.reads.get(index as usize);
        std::iter::successors(read(piece.last_read), move |last| read(last.previous)).map(|read| read.node)
    }

    /// `live` has the dwords of each register that are live after `insts`.
    pub fn build(&mut self, isa: Isa, function: &Function, insts: &[Inst], live: &[u32]) {
        self.nodes.clear();
        self.edges.clear();
        self.pieces.clear();
        self.reads.clear();
        self.accesses.clear();
        self.inst_count = insts.len() as u32;

        self.nodes.reserve(insts.len());
        self.starts.reserve(insts.len());
        self.pieces.reserve(insts.len() + insts.len() / 2 + 8);
        self.reads.reserve(2 * insts.len());
        self.edges.reserve(2 * insts.len());

        let (mut needed, mut has_barriers) = (Traits::empty(), false);
        for (index, inst) in insts.iter().enumerate().rev() {
            has_barriers |= matches!(inst.opcode, Opcode::Hint(Hint::Barrier(_)));
            needed = needed_before(isa, function, inst, needed);
            if needed.is_empty() || index == 0 {
                self.starts.push(index as u32);
            }
        }
        self.barriers = has_barriers.then(Box::default);
        while let Some(start) = self.starts.pop() {
            let end = self.starts.last().copied().unwrap_or(self.inst_count);
            self.add_node(isa, function, start, &insts[start as usize..end as usize], live);
        }
    }

    /// The pieces of an operand, as indices.
    #[inline(always)]
    fn pieces_of(&mut self, function: &Function, operand: Operand, live: &[u32], is_loaded: bool) -> Range<u32> {
        let Operand::Virtual { reg, first, dwords } = operand else { return 0..0 };
        let start = match self.known_pieces(reg) {
            Some(start) => start,
            None => self.add_pieces(function, reg, live[reg.index()], is_loaded),
        };
        match self.registers[reg.index()].cuts {
            1 => start..start + 1,
            cuts if dwords == 1 && cuts & cuts.wrapping_add(1) == 0 => {
                // Every dword up to the last cut is a piece.
                start + u32::from(first)..start + u32::from(first) + 1
            }
            cuts => {
                let start = start + (cuts & !(u32::MAX << first)).count_ones();
                start..start + (cuts & span_mask(first.into(), dwords.into())).count_ones()
            }
        }
    }

    /// The first piece of a register that the region has touched.
    #[inline(always)]
    fn known_pieces(&self, reg: VReg) -> Option<u32> {
        let first = self.registers[reg.index()].first_piece;
        let is_its_own = |piece: &Piece| piece.reg == reg && piece.mask & 1 != 0;
        self.pieces.get(first as usize).is_some_and(is_its_own).then_some(first)
    }

    #[inline(always)]
    fn add_pieces(&mut self, function: &Function, reg: VReg, live: u32, is_loaded: bool) -> u32 {
        let (class, register) = (function.vregs[reg], &mut self.registers[reg.index()]);
        register.first_piece = self.pieces.len() as u32;
        register.cuts = if is_loaded && live == 0 { 1 } else { register.parts };
        let mut start = 0;
        let mut add = |end: u32| {
            let mask = span_mask(start, end - start);
            self.pieces.push(Piece {
                reg,
                mask,
                bank: class.bank,
                dwords: (end - start) as u8,
                is_live_at_end: live & mask != 0,
                def: NONE,
                last_read: NONE,
                readers: 0,
            });
            start = end;
        };
        if register.cuts != 1 {
            bits(register.cuts & !1).for_each(&mut add);
        }
        add(class.dwords.into());
        register.first_piece
    }

    fn add_node(&mut self, isa: Isa, function: &Function, first_inst: u32, insts: &[Inst], live: &[u32]) {
        let (node, first_read, first_edge) = (self.nodes.len() as u32, self.reads.len() as u32, self.edges.len());
        let mut cost = timing::cost(isa, function, &insts[0]);
        insts[1..].iter().for_each(|inst| cost = timing::joined(cost, timing::cost(isa, function, inst)));
        let (mut defined, mut is_live_out) = (Pressure::NONE, false);
        for inst in insts {
            for &source in function.uses(inst) {
                for piece in self.pieces_of(function, source, live, false) {
                    self.add_read(piece, first_read, cost.unit);
                }
            }
            for &def in function.defs(inst) {
                for piece in self.pieces_of(function, def, live, is_load(&cost)) {
                    let piece = &mut self.pieces[piece as usize];
                    piece.def = node;
                    if piece.is_live_at_end {
                        (defined, is_live_out) = (defined + piece.weight(), true);
                    }
                }
                if let Some(phi) = def.vreg().and_then(|reg| self.registers[reg.index()].carried_to.expand()) {
                    self.follow_readers(phi);
                }
            }
            if (insts.len() > 1 || cost.vector_hold == 0) && role(isa, function, inst) != Role::Free {
                self.follow_accesses(isa, function, inst);
                is_live_out |= loads_to_lds(isa, inst);
            }
            if let Some(barriers) = &mut self.barriers {
                barriers.add(isa, inst, node, |from| follow(&mut self.nodes, &mut self.edges, from));
            }
        }
        let (reads, edges_in) = (first_read..self.reads.len() as u32, first_edge as u32..self.edges.len() as u32);
        self.nodes.push(Node { defined, cost, first_inst, reads, edges_in, last_out: NONE, is_live_out });
    }

    /// Notes that the node that is being added, whose reads start at `first_read`, reads a piece.
    #[inline(always)]
    fn add_read(&mut self, index: u32, first_read: u32, unit: Unit) {
        let (node, piece) = (self.nodes.len() as u32, &mut self.pieces[index as usize]);
        if piece.def == node || piece.last_read != NONE && piece.last_read >= first_read {
            return;
        }
        let previous = std::mem::replace(&mut piece.last_read, self.reads.len() as u32);
        self.reads.push(Read { piece: index, node, previous });
        piece.readers += 1;
        if let Some(def) = self.nodes.get_mut(piece.def as usize) {
            if previous == NONE && !piece.is_live_at_end {
                def.defined += piece.weight();
            }
            // The matrix core passes a sum on to its next product without going through the registers.
            let latency = if unit == Unit::Matrix && def.cost.unit == unit { def.cost.busy } else { def.cost.latency };
            link(&mut self.edges, def, Edge { from: piece.def, to: node, latency, is_data: true, previous: NONE });
        }
    }

    /// Keeps a loop's next value after the readers of the present one, so that the two can share registers.
    fn follow_readers(&mut self, phi: VReg) {
        let Some(first) = self.known_pieces(phi) else { return };
        for piece in self.pieces[first as usize..].iter().take_while(|piece| piece.reg == phi) {
            let mut read = piece.last_read;
            while let Some(&Read { node: from, previous, .. }) = self.reads.get(read as usize) {
                follow(&mut self.nodes, &mut self.edges, from);
                read = previous;
            }
        }
    }

    fn follow_accesses(&mut self, isa: Isa, function: &Function, inst: &Inst) {
        let to = self.nodes.len() as u32;
        let awaited = if let Opcode::Wait(kinds) = inst.opcode { kinds } else { WaitFor::empty() };
        self.accesses.add(isa, function, inst, to, |from| {
            if let Some(earlier) = self.nodes.get_mut(from as usize) {
                let is_awaited = match earlier.cost.unit {
                    Unit::Lds => awaited.contains(WaitFor::LDS),
                    Unit::VectorMemory => awaited.intersects(WaitFor::LOADS | WaitFor::STORES),
                    _ => false,
                };
                let latency = if is_awaited { earlier.cost.latency } else { 0 };
                link(&mut self.edges, earlier, Edge { from, to, latency, is_data: false, previous: NONE });
            }
        });
    }

    /// Turns the dwords that are live after the region into those live before it.
    pub fn step_over(&self, live: &mut [u32], pressure: &mut Pressure) {
        for piece in &self.pieces {
            if piece.def != NONE && piece.is_live_at_end {
                live[piece.reg.index()] &= !piece.mask;
                *pressure -= piece.weight();
            } else if piece.def == NONE && piece.readers > 0 && !piece.is_live_at_end {
                live[piece.reg.index()] |= piece.mask;
                *pressure += piece.weight();
            }
        }
    }

    /// What a node adds to the pressure in the given order.
    #[inline]
    pub fn change_at(&self, node: &Node) -> Pressure {
        node.reads.clone().fold(node.defined, |change, read| {
            let piece = &self.pieces[self.reads[read as usize].piece as usize];
            if piece.last_read == read && !piece.is_live_at_end { change - piece.weight() } else { change }
        })
    }

    /// The highest pressure in the given order, if it starts with `pressure`.
    pub fn peak(&self, mut pressure: Pressure) -> Pressure {
        self.nodes.iter().fold(pressure, |peak, node| {
            pressure += self.change_at(node);
            peak.max(pressure)
        })
    }

    /// Puts the region's instructions in an order of the nodes. `given` is for scratch work.
    pub fn reorder(&self, order: &[u32], insts: &mut [Inst], given: &mut Vec<Inst>) {
        given.clear();
        given.extend_from_slice(insts);
        let mut place = 0;
        for &node in order {
            for &inst in &given[self.insts_of(node)] {
                insts[place] = inst;
                place += 1;
            }
        }
    }
}

pub(super) fn is_load(cost: &Cost) -> bool {
    matches!(cost.unit, Unit::Lds | Unit::VectorMemory)
}

/// Makes the node that is being added come after `from`, unless it is that one.
fn follow(nodes: &mut [Node], edges: &mut Vec<Edge>, from: u32) {
    let to = nodes.len() as u32;
    if let Some(earlier) = nodes.get_mut(from as usize) {
        link(edges, earlier, Edge { from, to, latency: 0, is_data: false, previous: NONE });
    }
}

/// Adds an edge from `from`, or strengthens the one that is there.
#[inline(always)]
fn link(edges: &mut Vec<Edge>, from: &mut Node, edge: Edge) {
    match edges.get_mut(from.last_out as usize) {
        Some(last) if last.to == edge.to => {
            (last.latency, last.is_data) = (last.latency.max(edge.latency), last.is_data || edge.is_data);
        }
        _ => {
            let previous = std::mem::replace(&mut from.last_out, edges.len() as u32);
            edges.push(Edge { previous, ..edge });
        }
    }
}
