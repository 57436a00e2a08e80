//! Finds a block's regions, which are the runs between instructions that nothing crosses, and what is live around each.

use cranelift_entity::EntityRef;
use wavelift_isa::{Isa, Traits};

use super::graph::Graph;
use super::ordering::{Role, needed_before, role};
use super::pressure::Pressure;
use crate::Block;
use crate::regalloc::{self, Liveness, unshared};
use crate::regset::span_mask;
use crate::virt::{Exit, Function, Inst, Opcode, Operand, Test, VReg};

/// Fewer instructions than this are left as they are.
pub(super) const MIN_REGION: usize = 3;

/// Instructions that may be put in another order.
pub(super) struct Region<'a> {
    pub graph: &'a Graph,
    pub at_start: Pressure,
    pub at_end: Pressure,
    pub insts: &'a mut [Inst],
    given: &'a mut Vec<Inst>,
    built_for: &'a mut Option<(Block, usize)>,
}

impl Region<'_> {
    /// Gives the instructions an order of the graph's nodes.
    pub fn reorder(self, order: &[u32]) {
        if !order.is_sorted() {
            self.graph.reorder(order, self.insts, self.given);
            *self.built_for = None;
        }
    }
}

/// What does not change with the order within regions.
pub(super) struct Regions {
    isa: Isa,
    /// Nothing is live around a block that stands alone.
    liveness: Option<Liveness>,
    /// The dwords that are live below the part of the block that is still to be visited.
    live: Vec<u32>,
    /// The block at whose start that is, between visits.
    visited: Option<Block>,
    graph: Graph,
    /// The block and the start of the region whose present order the graph has.
    built_for: Option<(Block, usize)>,
    given: Vec<Inst>,
}

impl Regions {
    pub fn new(function: &Function) -> Self {
        Self::with(function, (function.blocks.len() > 1).then(|| Liveness::new(function)))
    }

    /// With a [`Self::given_pressure`] even for a block that stands alone.
    pub fn with_liveness(function: &Function) -> Self {
        Self::with(function, Some(Liveness::new(function)))
    }

    /// The highest pressure that a block had when this was made.
    pub fn given_pressure(&self, block: Block) -> Option<Pressure> {
        let [sgprs, vgprs, agprs] = self.liveness.as_ref()?.pressure(block).map(|count| count as i32);
        Some(Pressure::new(sgprs, vgprs, agprs))
    }

    fn with(function: &Function, liveness: Option<Liveness>) -> Self {
        Self {
            isa: Isa::new(function.context.subtarget),
            liveness,
            live: vec![0; function.vregs.len()],
            visited: None,
            graph: Graph::new(function),
            built_for: None,
            given: Vec::new(),
        }
    }

    /// Calls `visit` with each region of `insts`, which are those of `block`, last first.
    pub fn visit(&mut self, function: &Function, block: Block, insts: &mut [Inst], mut visit: impl FnMut(Region<'_>)) {
        let mut pressure = self.move_to_end(block);
        // Which of SCC and M0 are live at `end`. Nothing moves between there and their writers.
        let reads_scc = matches!(function.blocks[block].exit, Exit::Branch(Test::Scc, ..));
        let mut needed = if reads_scc { Traits::WRITES_SCC } else { Traits::empty() };
        let mut end = insts.len();
        while end > 0 {
            let start = if needed.is_empty() { self.region_start(function, &insts[..end]) } else { end };
            if start == end {
                end -= 1;
                needed = needed_before(self.isa, function, &insts[end], needed);
                self.step_over(function, &insts[end], &mut pressure);
                continue;
            }
            let insts = &mut insts[start..end];
            if insts.len() < MIN_REGION {
                insts.iter().rev().for_each(|inst| self.step_over(function, inst, &mut pressure));
            } else {
                let at_end = pressure;
                if self.built_for.replace((block, start)) != Some((block, start)) {
                    self.graph.build(self.isa, function, insts, &self.live);
                }
                self.graph.step_over(&mut self.live, &mut pressure);
                let Self { graph, given, built_for, .. } = self;
                visit(Region { graph, at_start: pressure, at_end, insts, given, built_for });
            }
            end = start;
        }
    }

    /// Makes [`Self::live`] what is live after a block, and returns its pressure.
    fn move_to_end(&mut self, block: Block) -> Pressure {
        let Some(liveness) = &self.liveness else { return Pressure::NONE };
        let visited = self.visited.replace(block);
        for graph in [regalloc::Graph::Wave, regalloc::Graph::Lane] {
            let (old, new) =
                (visited.map_or(&[][..], |it| liveness.live_in(it, graph)), liveness.live_out(block, graph));
            unshared(old, new, |_, live| self.live[live.reg.index()] = 0);
            unshared(new, old, |_, live| self.live[live.reg.index()] = live.mask);
        }
        let [sgprs, vgprs, agprs] = liveness.pressure_at_end(block).map(|count| count as i32);
        Pressure::new(sgprs, vgprs, agprs)
    }

    /// Where the last region of `insts` starts. A fixed instruction, such as a reload, may stand between a writer of SCC
    /// or M0 and its readers, which then belong to no region.
    fn region_start(&self, function: &Function, insts: &[Inst]) -> usize {
        let is_fixed = |inst: &Inst| role(self.isa, function, inst) == Role::Fixed;
        let Some(fixed) = insts.iter().rposition(is_fixed) else { return 0 };
        if matches!(insts[fixed].opcode, Opcode::Phi | Opcode::Inputs(_)) {
            return fixed + 1;
        }
        let (mut start, mut needed) = (insts.len(), Traits::empty());
        for index in (fixed + 1..insts.len()).rev() {
            needed = needed_before(self.isa, function, &insts[index], needed);
            if needed.is_empty() {
                start = index;
            }
        }
        start
    }

    fn step_over(&mut self, function: &Function, inst: &Inst, pressure: &mut Pressure) {
        for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
            *pressure -= weight(function, reg, std::mem::take(&mut self.live[reg.index()]));
        }
        for &source in function.uses(inst).iter().filter(|_| inst.opcode != Opcode::Phi) {
            if let Operand::Virtual { reg, first, dwords } = source {
                let new = span_mask(first.into(), dwords.into()) & !self.live[reg.index()];
                self.live[reg.index()] |= new;
                *pressure += weight(function, reg, new);
            }
        }
    }
}

#[inline]
fn weight(function: &Function, reg: VReg, mask: u32) -> Pressure {
    Pressure::of(function.vregs[reg].bank, if mask == 1 { 1 } else { mask.count_ones() as i32 })
}
