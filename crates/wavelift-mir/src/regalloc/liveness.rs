//! Which dwords of which virtual registers are live where, and how many at once.
//!
//! Needs the invariants of [`crate::virt`], before or after spilling. Blocks are scanned backwards, those in loops
//! twice: what is live at a header and defined only once is live in all of the loop, however deeply nested. Only
//! registers that spilling defines again can take further rounds. The cost is that of the instructions and of the live
//! sets of the blocks that are not empty.

use cranelift_entity::EntityRef;
use wavelift_isa::Isa;

use super::graph::{Graph, loop_end, pred_indices};
use super::rules::{Counts, MachineRules, Rules, part};
use crate::Block;
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// The live dwords of one virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live {
    /// The register.
    pub reg: VReg,
    /// Bit `n` is set if its dword `n` is live.
    pub mask: u32,
}

/// A live set, as a range of [`Liveness::members`]. Blocks that change nothing share their neighbour's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Set {
    start: u32,
    end: u32,
    counts: [u32; 2],
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockLiveness {
    pub(super) live_in: [Set; 2],
    pub(super) live_out: [Set; 2],
    pressure: Counts,
    /// The registers that are always enough for its instructions; see [`Rules::demand`].
    pub(super) demand: Counts,
}

/// An instruction with constraints.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) block: Block,
    pub(super) index: usize,
    /// The registers that it takes besides those that its constraints name.
    pub(super) demand: Counts,
}

/// The live sets and register pressure of a function.
pub struct Liveness {
    members: Vec<Live>,
    pub(super) blocks: Vec<BlockLiveness>,
    /// For each operand, the dwords of it that are not live after its instruction, as a mask over the whole register.
    pub(super) dead: Vec<u32>,
    /// The rules of each real instruction, at the position of its first operand. Empty if demand is not measured.
    rules: Vec<MachineRules>,
    pub(super) sites: Vec<Site>,
    pub(super) pred_indices: Vec<[u32; 2]>,
    /// An instruction other than a call needs the stack pointer.
    pub(super) reads_stack_pointer: bool,
}

impl Liveness {
    /// Analyzes a function.
    pub fn new(function: &Function) -> Self {
        Self::analyze(function, false)
    }

    /// Also finds each instruction's rules and demand, and the instructions with constraints.
    pub(super) fn with_demand(function: &Function) -> Self {
        Self::analyze(function, true)
    }

    fn analyze(function: &Function, with_demand: bool) -> Self {
        let result = Self {
            members: Vec::new(),
            blocks: vec![BlockLiveness::default(); function.blocks.len()],
            dead: vec![0; function.operands.len()],
            rules: vec![MachineRules::default(); if with_demand { function.operands.len() } else { 0 }],
            sites: Vec::new(),
            pred_indices: pred_indices(function),
            reads_stack_pointer: false,
        };
        let mut scan = Scan {
            function,
            isa: Isa::new(function.context.subtarget),
            result,
            masks: vec![0; function.vregs.len()],
            touched: Default::default(),
            counts: Counts::default(),
            redefined: Vec::new(),
        };
        scan.all_blocks();
        scan.result
    }

    /// What is live when a block starts, without the results of its phis, in no particular order.
    pub fn live_in(&self, block: Block, graph: Graph) -> &[Live] {
        self.members(self.blocks[block.index()].live_in[graph as usize])
    }

    /// What is live when a block ends, with its sources of its successor's phis, in no particular order.
    pub fn live_out(&self, block: Block, graph: Graph) -> &[Live] {
        self.members(self.blocks[block.index()].live_out[graph as usize])
    }

    /// The most registers that are live at once in a block, indexed by [`wavelift_isa::Bank`].
    pub fn pressure(&self, block: Block) -> [u32; 3] {
        self.blocks[block.index()].pressure
    }

    /// The most registers that are live at once anywhere, indexed by [`wavelift_isa::Bank`].
    pub fn max_pressure(&self) -> [u32; 3] {
        self.blocks.iter().fold(Counts::default(), |most, block| max(most, block.pressure))
    }

    #[inline]
    pub(super) fn rules<'a>(&self, function: &'a Function, inst: &Inst) -> Rules<'a> {
        // An instruction without operands shares its position with another.
        let has_operands = inst.defs != 0 || inst.uses != 0;
        Rules::with(
            function,
            inst,
            if has_operands { self.rules[inst.operands as usize] } else { MachineRules::default() },
        )
    }

    pub(super) fn max_demand(&self) -> Counts {
        self.blocks.iter().fold(Counts::default(), |most, block| max(most, block.demand))
    }

    pub(super) fn members(&self, set: Set) -> &[Live] {
        &self.members[set.start as usize..set.end as usize]
    }
}

#[inline]
pub(super) fn max(a: Counts, b: Counts) -> Counts {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2])]
}

#[inline]
fn sum(a: Counts, b: Counts) -> Counts {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// Most masks are of one dword, and the baseline of x86-64 cannot count bits in one instruction.
#[inline]
fn ones(mask: u32) -> u32 {
    if mask <= 1 { mask } else { mask.count_ones() }
}

/// Whether a source of several dwords names the same register as another, and so may overlap it.
#[inline]
fn has_shared_tuple(sources: &[Operand]) -> bool {
    let mut wide = sources.iter().filter(|source| matches!(source, Operand::Virtual { dwords: 2.., .. }));
    wide.any(|wide| sources.iter().filter(|source| source.vreg() == wide.vreg()).count() > 1)
}

struct Scan<'a> {
    function: &'a Function,
    isa: Isa,
    result: Liveness,
    /// The set under construction: the live dwords of each register, and the registers that may have any.
    masks: Vec<u32>,
    touched: [Vec<VReg>; 2],
    counts: Counts,
    /// Whether each register has several definitions. Empty until a loop needs it.
    redefined: Vec<bool>,
}

impl Scan<'_> {
    fn all_blocks(&mut self) {
        let function = self.function;
        let headers: Vec<(Block, Block)> =
            function.blocks.keys().filter_map(|block| Some((block, loop_end(function, block)?))).collect();
        // Each outermost loop, as the range of `headers` that it holds and its last block.
        let mut nests: Vec<(std::ops::Range<usize>, Block)> = Vec::new();
        for (index, &(header, last)) in headers.iter().enumerate() {
            match nests.last_mut() {
                Some((range, end)) if header <= *end => (range.end, *end) = (index + 1, last.max(*end)),
                _ => nests.push((index..index + 1, last)),
            }
        }
        if !nests.is_empty() {
            self.redefined = super::verify::redefined(function);
        }
        let mut done = function.blocks.len() as u32;
        for (range, last) in nests.into_iter().rev() {
            self.blocks(last.0 + 1..done, true);
            done = headers[range.start].0.0;
            self.nest(&headers[range], done..last.0 + 1);
        }
        self.blocks(0..done, true);
    }

    fn nest(&mut self, headers: &[(Block, Block)], blocks: std::ops::Range<u32>) {
        self.blocks(blocks.clone(), false);
        let mut enclosing: Vec<(Block, Block)> = Vec::new();
        for &(header, last) in headers {
            while enclosing.pop_if(|(_, end)| *end < header).is_some() {}
            if let Some(&(outer, _)) = enclosing.last() {
                for graph in Graph::BOTH {
                    self.inherit(header, outer, graph);
                }
            }
            enclosing.push((header, last));
        }
        let size = |result: &Liveness| -> u64 {
            let sets = headers.iter().flat_map(|(header, _)| result.blocks[header.index()].live_in);
            sets.flat_map(|set| set.counts).map(u64::from).sum()
        };
        let sites = self.result.sites.len();
        loop {
            let before = size(&self.result);
            self.result.sites.truncate(sites);
            self.blocks(blocks.clone(), true);
            if size(&self.result) == before {
                break;
            }
        }
    }

    /// Makes what is live through the loop of `outer` live at the header of a loop within it.
    fn inherit(&mut self, header: Block, outer: Block, graph: Graph) {
        let is_header = |block| graph.preds(&self.function.blocks[block]).last().is_some_and(|&latch| latch >= block);
        if is_header(header) && is_header(outer) {
            self.add_set(self.result.blocks[header.index()].live_in[graph as usize]);
            let set = self.result.blocks[outer.index()].live_in[graph as usize];
            for index in set.start..set.end {
                let Live { reg, mask } = self.result.members[index as usize];
                if !self.redefined[reg.index()] {
                    self.add(reg, mask);
                }
            }
            self.result.blocks[header.index()].live_in[graph as usize] = self.take(graph);
        }
    }

    fn blocks(&mut self, blocks: std::ops::Range<u32>, measure: bool) {
        blocks.rev().for_each(|block| self.block(Block(block), measure));
    }

    #[inline]
    fn add(&mut self, reg: VReg, mask: u32) {
        let live = &mut self.masks[reg.index()];
        if mask & !*live != 0 {
            let bank = self.function.vregs[reg].bank;
            if *live == 0 {
                self.touched[Graph::of(bank) as usize].push(reg);
            }
            self.counts[bank as usize] += ones(mask & !*live);
            *live |= mask;
        }
    }

    fn add_set(&mut self, set: Set) {
        for index in set.start..set.end {
            let Live { reg, mask } = self.result.members[index as usize];
            self.add(reg, mask);
        }
    }

    /// Stores one graph's part of the set under construction, and empties it.
    fn take(&mut self, graph: Graph) -> Set {
        let start = self.result.members.len() as u32;
        for reg in self.touched[graph as usize].drain(..) {
            let mask = std::mem::take(&mut self.masks[reg.index()]);
            if mask != 0 {
                self.result.members.push(Live { reg, mask });
            }
        }
        let counts = match graph {
            Graph::Wave => [std::mem::take(&mut self.counts[0]), 0],
            Graph::Lane => [1, 2].map(|bank| std::mem::take(&mut self.counts[bank])),
        };
        Set { start, end: self.result.members.len() as u32, counts }
    }

    fn live_out(&mut self, block: Block, graph: Graph) -> Set {
        let function = self.function;
        let succs = graph.succs(&function.blocks[block]);
        let live_in = |scan: &Self, succ: Block| scan.result.blocks[succ.index()].live_in[graph as usize];
        let Some(&first) = succs.first() else { return Set::default() };
        if succs
            .iter()
            .all(|&succ| live_in(self, succ) == live_in(self, first) && graph.phis(function, succ).next().is_none())
        {
            return live_in(self, first);
        }
        let index = self.result.pred_indices[block.index()][graph as usize] as usize;
        for succ in succs {
            self.add_set(live_in(self, succ));
            for (reg, mask) in graph.phis(function, succ).filter_map(|(phi, _)| part(function.uses(phi)[index])) {
                self.add(reg, mask);
            }
        }
        self.take(graph)
    }

    /// Ends the lives of an instruction's results, and returns how many dwords they have.
    #[inline]
    fn define(&mut self, inst: &Inst) -> Counts {
        let mut written = Counts::default();
        for (&def, dead) in self.function.defs(inst).iter().zip(&mut self.result.dead[inst.def_range()]) {
            if let (Some((reg, mask)), Operand::Virtual { dwords, .. }) = (part(def), def) {
                let (live, bank) = (&mut self.masks[reg.index()], self.function.vregs[reg].bank as usize);
                *dead = mask & !*live;
                self.counts[bank] -= u32::from(dwords) - ones(*dead);
                written[bank] += u32::from(dwords);
                *live &= !mask;
            }
        }
        written
    }

    /// Makes an instruction's sources live, and returns whether any has several dwords.
    #[inline]
    fn read(&mut self, inst: &Inst) -> bool {
        let (sources, mut has_tuple) = (self.function.uses(inst), false);
        let mut dying = 0;
        for (&source, dead) in sources.iter().zip(&mut self.result.dead[inst.use_range()]) {
            if let Some((reg, mask)) = part(source) {
                *dead = mask & !self.masks[reg.index()];
                has_tuple |= !mask.is_power_of_two();
                dying |= *dead;
            }
        }
        if dying != 0 {
            sources.iter().filter_map(|&source| part(source)).for_each(|(reg, mask)| self.add(reg, mask));
        }
        has_tuple
    }

    fn block(&mut self, block: Block, measure: bool) {
        let function = self.function;
        let data = &function.blocks[block];
        let live_out = [self.live_out(block, Graph::Wave), self.live_out(block, Graph::Lane)];
        let mut pressure = [live_out[0].counts[0], live_out[1].counts[0], live_out[1].counts[1]];
        let mut demand = pressure;
        let mut live_in = live_out;
        if !data.insts.is_empty() {
            live_out.into_iter().for_each(|set| self.add_set(set));
            for (index, inst) in data.insts.iter().enumerate().rev() {
                let written = self.define(inst);
                if inst.opcode == Opcode::Phi {
                    continue;
                }
                let surviving = self.counts;
                let has_tuple = self.read(inst);
                if measure {
                    pressure = max(pressure, max(self.counts, sum(surviving, written)));
                }
                if measure && !self.result.rules.is_empty() {
                    let rules = Rules::new(function, self.isa, inst, &self.result.dead);
                    if inst.defs != 0 || inst.uses != 0 {
                        self.result.rules[inst.operands as usize] = rules.machine;
                    }
                    let needed = if rules.is_plain() && !(has_tuple && has_shared_tuple(function.uses(inst))) {
                        sum(self.counts, written)
                    } else {
                        sum(surviving, rules.demand(function, inst, &self.result.dead))
                    };
                    demand = max(demand, needed);
                    if rules.constraints.is_some() {
                        self.result.sites.push(Site { block, index, demand: needed });
                    }
                    self.result.reads_stack_pointer |=
                        matches!(inst.opcode, Opcode::ReadStackPointer | Opcode::WriteStackPointer);
                }
            }
            live_in = Graph::BOTH.map(|graph| self.take(graph));
        }
        self.result.blocks[block.index()] =
            BlockLiveness { live_in, live_out, pressure, demand: max(demand, pressure) };
    }
}
