//! Which dwords of which virtual registers are live where, and how many at once.
//!
//! Needs the invariants of [`crate::virt`], before or after spilling. Blocks are scanned backwards, those in loops
//! twice: what is live at a header and defined only once is live in all of the loop, however deeply nested. Only
//! registers that spilling defines again can take further rounds. The cost is that of the instructions and of the live
//! sets of the blocks that are not empty.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_graph::liveness::{LiveSets, solve};
use wavelift_isa::Isa;

use super::graph::{Graph, loop_end, pred_indices};
use super::live_set::{Live, Set, Sets, WorkingSet, unshared};
use super::rules::{Counts, MachineRules, Rules, part};
use crate::Block;
use crate::virt::{Function, Inst, Opcode, Operand};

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
    sets: Sets,
    pub(super) blocks: Vec<BlockLiveness>,
    /// For each operand, the dwords of it that are not live after its instruction, as a mask over the whole register.
    /// Empty if demand is not measured.
    pub(super) dead: Vec<u32>,
    /// Likewise, the rules of each real instruction, at the position of its first operand.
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
        // One more, so that the tables are not empty even if the function has no operand.
        let noted_operands = if with_demand { function.operands.len() + 1 } else { 0 };
        let result = Self {
            sets: Sets::default(),
            blocks: vec![BlockLiveness::default(); function.blocks.len()],
            dead: vec![0; noted_operands],
            rules: vec![MachineRules::default(); noted_operands],
            sites: Vec::new(),
            pred_indices: pred_indices(function),
            reads_stack_pointer: false,
        };
        let mut scan = Scan {
            function,
            isa: Isa::new(function.context.subtarget),
            result,
            live: WorkingSet::new(function),
            redefined: Vec::new(),
        };
        solve(function.blocks.len(), |block| loop_end(function, Block::new(block)).map(Block::index), &mut scan);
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

    /// How many registers are live when a block ends, indexed by [`wavelift_isa::Bank`].
    pub(crate) fn pressure_at_end(&self, block: Block) -> [u32; 3] {
        let [scalar, vector] = self.blocks[block.index()].live_out.map(|set| set.counts);
        [scalar[0], vector[0], vector[1]]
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
        self.sets.members(set)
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

/// Whether a source of several dwords names the same register as another, and so may overlap it.
#[inline]
fn has_shared_tuple(sources: &[Operand]) -> bool {
    let mut wide = sources.iter().filter(|source| matches!(source, Operand::Virtual { dwords: 2.., .. }));
    wide.any(|wide| sources.iter().filter(|source| source.vreg() == wide.vreg()).count() > 1)
}

/// Whether each register has more than one definition.
pub(super) fn redefined(function: &Function) -> Vec<bool> {
    let mut redefined = vec![false; function.vregs.len()];
    let mut defined = redefined.clone();
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    for reg in insts.flat_map(|inst| function.defs(inst)).filter_map(|def| def.vreg()) {
        redefined[reg.index()] = std::mem::replace(&mut defined[reg.index()], true);
    }
    redefined
}

/// What a scan of a block works out besides its live sets.
mod find {
    pub const SETS: u8 = 0;
    pub const PRESSURE: u8 = 1;
    /// Pressure, demand, rules and dead operands.
    pub const ALL: u8 = 2;
}

struct Scan<'a> {
    function: &'a Function,
    isa: Isa,
    result: Liveness,
    live: WorkingSet,
    /// Whether each register has several definitions. Empty until a nested loop needs it.
    redefined: Vec<bool>,
}

impl LiveSets for Scan<'_> {
    fn scan(&mut self, blocks: Range<usize>) {
        // An earlier scan of these blocks has listed their sites last.
        while self.result.sites.pop_if(|site| site.block.index() < blocks.end).is_some() {}
        if self.result.rules.is_empty() {
            blocks.rev().for_each(|block| self.block::<{ find::PRESSURE }>(Block::new(block)));
        } else {
            blocks.rev().for_each(|block| self.block::<{ find::ALL }>(Block::new(block)));
        }
    }

    fn sketch(&mut self, blocks: Range<usize>) {
        blocks.rev().for_each(|block| self.block::<{ find::SETS }>(Block::new(block)));
    }

    fn inherit(&mut self, inner: usize, outer: usize) {
        if self.redefined.is_empty() {
            self.redefined = redefined(self.function);
        }
        Graph::BOTH.into_iter().for_each(|graph| self.inherit_on(graph, Block::new(inner), Block::new(outer)));
    }

    fn size(&self, block: usize) -> u64 {
        self.result.blocks[block].live_in.iter().flat_map(|set| set.counts).map(u64::from).sum()
    }
}

impl Scan<'_> {
    /// Makes what is live through the loop of `outer` live at the header of a loop within it.
    fn inherit_on(&mut self, graph: Graph, header: Block, outer: Block) {
        let is_header = |block| graph.preds(&self.function.blocks[block]).last().is_some_and(|&latch| latch >= block);
        if is_header(header) && is_header(outer) {
            let [inner, outer] = [header, outer].map(|block| self.result.blocks[block.index()].live_in[graph as usize]);
            self.live.load(graph, inner, &self.result.sets);
            for &Live { reg, mask } in self.result.members(outer) {
                if !self.redefined[reg.index()] {
                    self.live.add(reg, mask);
                }
            }
            self.result.blocks[header.index()].live_in[graph as usize] = self.live.store(graph, &mut self.result.sets);
        }
    }

    #[inline(never)]
    fn live_out(&mut self, block: Block, graph: Graph) -> Set {
        let function = self.function;
        let succs = graph.succs(&function.blocks[block]);
        let live_in = |scan: &Self, succ: Block| scan.result.blocks[succ.index()].live_in[graph as usize];
        let Some(&first) = succs.first() else { return Set::default() };
        let base = live_in(self, first);
        if succs.iter().all(|&succ| live_in(self, succ) == base && graph.phis(function, succ).next().is_none()) {
            return base;
        }
        self.live.load(graph, base, &self.result.sets);
        let index = self.result.pred_indices[block.index()][graph as usize] as usize;
        for &succ in &succs {
            if live_in(self, succ) != base {
                let [own, known] = [live_in(self, succ), base].map(|set| self.result.members(set));
                unshared(own, known, |_, live| self.live.add(live.reg, live.mask));
            }
            for (reg, mask) in graph.phis(function, succ).filter_map(|(phi, _)| part(function.uses(phi)[index])) {
                self.live.add(reg, mask);
            }
        }
        self.live.store(graph, &mut self.result.sets)
    }

    /// Ends the lives of an instruction's results, and returns how many dwords they have.
    #[inline(always)]
    fn define<const FIND: u8>(&mut self, inst: &Inst) -> Counts {
        let mut written = Counts::default();
        for (&def, position) in self.function.defs(inst).iter().zip(inst.def_range()) {
            if let (Some((reg, mask)), Operand::Virtual { dwords, .. }) = (part(def), def) {
                let (bank, dead) = self.live.remove(reg, mask);
                written[bank as usize] += u32::from(dwords);
                if FIND == find::ALL {
                    self.result.dead[position] = dead;
                }
            }
        }
        written
    }

    /// Makes an instruction's sources live, notes which die there, and returns whether any has several dwords.
    #[inline(always)]
    fn read_and_note(&mut self, inst: &Inst) -> bool {
        let (sources, dead) = (self.function.uses(inst), &mut self.result.dead[inst.use_range()]);
        let mut has_tuple = false;
        for (&source, dead) in sources.iter().zip(&mut *dead) {
            if let Some((reg, mask)) = part(source) {
                *dead = mask & !self.live.mask(reg);
                has_tuple |= mask & mask.wrapping_sub(1) != 0;
            }
        }
        for (&source, &dead) in sources.iter().zip(&*dead) {
            if let (Operand::Virtual { reg, .. }, 1..) = (source, dead) {
                self.live.add(reg, dead);
            }
        }
        has_tuple
    }

    /// Notes the rules of an instruction whose sources have just become live, and returns its demand.
    #[inline(always)]
    fn note_rules(&mut self, inst: &Inst, has_tuple: bool, [surviving, written]: [Counts; 2]) -> Counts {
        let function = self.function;
        let rules = Rules::new(function, self.isa, inst, &self.result.dead);
        if inst.defs != 0 || inst.uses != 0 {
            self.result.rules[inst.operands as usize] = rules.machine;
        }
        if rules.is_plain() && !(has_tuple && has_shared_tuple(function.uses(inst))) {
            return sum(self.live.counts, written);
        }
        self.result.reads_stack_pointer |= matches!(inst.opcode, Opcode::ReadStackPointer | Opcode::WriteStackPointer);
        sum(surviving, rules.demand(function, inst, &self.result.dead))
    }

    fn block<const FIND: u8>(&mut self, block: Block) {
        let function = self.function;
        let data = &function.blocks[block];
        let lanes_out = if data.lanes { self.live_out(block, Graph::Lane) } else { Set::default() };
        let live_out = [self.live_out(block, Graph::Wave), lanes_out];
        let mut pressure = [live_out[0].counts[0], live_out[1].counts[0], live_out[1].counts[1]];
        let mut demand = pressure;
        let mut live_in = live_out;
        if !data.insts.is_empty() {
            // A block without lanes has no vector operands, so the set of those can stay for the next block.
            let graphs = &Graph::BOTH[..1 + usize::from(data.lanes)];
            graphs.iter().for_each(|&graph| self.live.load(graph, live_out[graph as usize], &self.result.sets));
            self.live.counts = pressure;
            for (index, inst) in data.insts.iter().enumerate().rev() {
                let written = self.define::<FIND>(inst);
                if matches!(inst.opcode, Opcode::Phi) {
                    continue;
                }
                let surviving = self.live.counts;
                if FIND == find::ALL {
                    let has_tuple = self.read_and_note(inst);
                    let needed = self.note_rules(inst, has_tuple, [surviving, written]);
                    demand = max(demand, needed);
                    if inst.opcode.constraints().is_some() {
                        self.result.sites.push(Site { block, index, demand: needed });
                    }
                } else {
                    let sources = function.uses(inst).iter().filter_map(|&source| part(source));
                    sources.for_each(|(reg, mask)| self.live.add(reg, mask));
                }
                if FIND != find::SETS {
                    pressure = max(pressure, max(self.live.counts, sum(surviving, written)));
                }
            }
            graphs.iter().for_each(|&graph| live_in[graph as usize] = self.live.store(graph, &mut self.result.sets));
        }
        self.result.blocks[block.index()] =
            BlockLiveness { live_in, live_out, pressure, demand: max(demand, pressure) };
    }
}
