//! What comes before a block's own code: the meeting of wave edges, the guard, and phis.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_lir::{Block, Exit, Type, Value};
use wavelift_mir::virt::{self, Opcode, Operand, Test};

use super::accumulators::{Accumulator, Accumulators, NO_LANES};
use super::layout::Entry;
use super::{Linearizer, MOVE, MachineBlock, OpenEdge};
use crate::operand::Source;

/// Zero as an inline constant.
const ZERO: Operand = Operand::Inline(128);

impl Linearizer<'_, '_> {
    /// A new block in which these edges meet, and the accumulators there.
    pub(super) fn join(&mut self, mut incoming: Vec<OpenEdge>) -> (MachineBlock, Accumulators) {
        let is_join = incoming.len() > 1;
        for edge in &mut incoming {
            let is_critical = is_join && matches!(self.selector.mir.blocks[edge.from].exit, virt::Exit::Branch(..));
            if is_critical {
                self.split(edge);
            }
        }
        let here = self.new_block();
        incoming.iter().for_each(|edge| self.add_wave_edge(edge.from, edge.taken, here));
        if is_join {
            (here, self.merge_accumulators(here, &incoming))
        } else {
            (here, incoming.pop().map(|edge| edge.accumulators).unwrap_or_default())
        }
    }

    /// Gives a phi to each accumulator on which the edges disagree.
    fn merge_accumulators(&mut self, here: MachineBlock, incoming: &[OpenEdge]) -> Accumulators {
        let mut merged = Accumulators::union(incoming.iter().map(|edge| &edge.accumulators));
        for (accumulator, value) in merged.iter_mut() {
            let sources = incoming.iter().map(|edge| edge.accumulators.get(accumulator));
            let sources: SmallVec<[Operand; 4]> = sources.collect();
            if sources.iter().any(|source| source != value) {
                *value = self.selector.new_mask();
                self.add_pseudo(here, Opcode::Phi, *value, &sources);
            }
        }
        merged
    }

    /// Fills `guard` for `block`, and returns the block that its body goes in. `own` are the block's accumulators, and
    /// `later` those of later blocks.
    pub(super) fn guard(
        &mut self,
        block: Block,
        guard: MachineBlock,
        own: &Accumulators,
        later: &Accumulators,
    ) -> MachineBlock {
        // Most guards have one instruction, and a vector would start with room for four.
        self.selector.mir.blocks[guard].insts.reserve_exact(1);
        self.progress[block.index()].lanes = self.set_exec(block, guard, own);
        if let Some(target) = self.skip_target(block) {
            self.branch(guard, Test::AnyLane);
            let skip = OpenEdge { from: guard, taken: false, accumulators: later.clone() };
            self.progress[target.index()].incoming.push(skip);
        }
        let body = self.new_block();
        self.add_wave_edge(guard, true, body);
        body
    }

    /// Enables the lanes of `block`. Returns their mask, if SGPRs hold it too.
    fn set_exec(&mut self, block: Block, guard: MachineBlock, own: &Accumulators) -> Option<Operand> {
        let exec = self.selector.exec();
        let lanes = match self.layout.entry(block) {
            Entry::Side(source) => {
                let all = self.progress[source.index()].lanes.unwrap_or(exec);
                self.add_side(guard, exec, all, source, block);
                return None;
            }
            Entry::Rejoin(source) => self.progress[source.index()].lanes?,
            Entry::Gathered | Entry::Direct => self.gathered_lanes(block, guard, own),
        };
        self.add(guard, MOVE, exec, &[if lanes == NO_LANES { ZERO } else { lanes }]);
        (lanes != NO_LANES).then_some(lanes)
    }

    fn gathered_lanes(&mut self, block: Block, guard: MachineBlock, own: &Accumulators) -> Operand {
        let Some(place) = self.progress[block.index()].stored else { return own.get(Accumulator::lanes_of(block)) };
        let (load, lanes) = self.selector.load_mask(place);
        let clear = self.selector.clear_mask(place);
        self.selector.mir.blocks[guard].insts.extend([load].into_iter().chain(clear));
        lanes
    }

    /// Where the wave goes if `block` has no lane, unless it never needs to skip it.
    fn skip_target(&self, block: Block) -> Option<Block> {
        // If no lane can be waiting elsewhere, all are here.
        let waiting = self.waiting_after(block)?;
        // The block whose lanes rejoin had some.
        let always_has_lanes = matches!(self.layout.entry(block), Entry::Rejoin(_));
        // Copies do no harm without lanes, and the wave would go to the same place after them.
        let data = &self.selector.lir.blocks[block];
        let is_only_copies = data.insts.is_empty() && matches!(&data.exit, Exit::Jump(edge) if waiting <= edge.target);
        (!always_has_lanes && !is_only_copies).then_some(waiting)
    }

    /// If `block` is the header of a divergent loop, gives a phi to each accumulator that the loop adds to.
    pub(super) fn carry_accumulators(&mut self, block: Block, here: MachineBlock, accumulators: &mut Accumulators) {
        let Some(this_loop) = self.selector.cfg.loop_headed_by(block) else { return };
        let (lir, flow) = (self.selector.lir, &self.selector.uniformity.flow);
        for &exit in &flow.exits[this_loop] {
            if self.is_gathered(exit) && self.progress[exit.index()].stored.is_none() {
                self.carry(Accumulator::lanes_of(exit), block, here, accumulators);
            }
            for &param in lir.blocks[exit].params.iter().filter(|&&param| lir[param].ty == Type::BOOL) {
                self.carry(Accumulator::param_of(exit, param), block, here, accumulators);
            }
        }
    }

    /// The phi's second source is filled in when the latch is placed.
    fn carry(&mut self, accumulator: Accumulator, header: Block, here: MachineBlock, accumulators: &mut Accumulators) {
        let phi = self.selector.new_mask();
        self.add_pseudo(here, Opcode::Phi, phi, &[accumulators.get(accumulator), Operand::None]);
        self.carried[header].push((accumulator, self.selector.mir.operands.len() - 1));
        accumulators.set(accumulator, phi);
    }

    /// Links a block to its earlier predecessors on the lane graph, and defines its parameters.
    pub(super) fn define_params(&mut self, block: Block, here: MachineBlock, own: &Accumulators) {
        let (lir, cfg) = (self.selector.lir, self.selector.cfg);
        // A predecessor that ends in a tail call never comes here.
        let preds = cfg.blocks[block].preds.iter().copied().filter(|pred| !self.selected[pred.index()].leaves);
        let preds: SmallVec<[Block; 4]> = preds.collect();
        for pred in preds.iter().filter(|&&pred| pred < block) {
            if let Some(body) = self.progress[pred.index()].body {
                self.add_lane_edge(body, here);
            }
        }

        // Phis must come first, so the parameters that are copies of accumulators wait for a second round.
        let is_masked = self.layout.is_masked(block);
        let is_accumulated = |param: Value| is_masked && lir[param].ty == Type::BOOL;
        let params = &lir.blocks[block].params;
        for (index, &param) in params.iter().enumerate().filter(|&(_, &param)| !is_accumulated(param)) {
            let sources = preds.iter().map(|pred| self.selected[pred.index()].args[index]);
            let sources: SmallVec<[Operand; 4]> = sources.collect();
            let def = self.selector.def(param);
            self.add_pseudo(here, Opcode::Phi, def, &sources);
        }
        for &param in params.iter().filter(|&&param| is_accumulated(param)) {
            let source = match own.get(Accumulator::param_of(block, param)) {
                NO_LANES => Source::Const(0),
                mask => mask.into(),
            };
            let def = self.selector.def(param);
            self.add_pseudo(here, Opcode::Collect, def, &source.pieces(self.selector.mask_dwords));
        }
    }
}
