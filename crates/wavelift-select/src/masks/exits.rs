//! What comes after a block's own code: its lanes are noted where they will wait, and the wave goes on.

use cranelift_entity::EntityRef;
use wavelift_lir::{Block, Exit, Type};
use wavelift_mir::virt::{Operand, Test};

use super::accumulators::{Accumulator, Accumulators, NO_LANES};
use super::{AND, Linearizer, MOVE, MachineBlock, OR, OpenEdge};

impl Linearizer<'_, '_> {
    pub(super) fn leave(&mut self, block: Block, here: MachineBlock, accumulators: Accumulators) {
        let onward = OpenEdge { from: here, taken: true, accumulators };
        match &self.selector.lir.blocks[block].exit {
            Exit::Jump(edge) if edge.target <= block => self.close_loop(edge.target, &onward),
            Exit::Jump(edge) => self.send(block, edge.target, onward),
            Exit::Branch(_, edges) if self.selector.uniformity.flow.blocks[block].diverges => {
                self.branch_divergently(block, edges[0].target.max(edges[1].target), onward);
            }
            Exit::Branch(_, edges) => self.branch_uniformly(block, [edges[0].target, edges[1].target], &onward),
            Exit::Return(_) | Exit::Unreachable => {}
        }
    }

    /// A latch needs no test: the wave leaves a loop at a uniform branch, or at a guard that finds no lane left.
    fn close_loop(&mut self, header: Block, latch: &OpenEdge) {
        let body = self.progress[header.index()].body.expect("a header comes before its latch");
        self.add_wave_edge(latch.from, true, body);
        self.add_lane_edge(latch.from, body);
        for &(accumulator, position) in &self.carried[header] {
            self.selector.mir.operands[position] = latch.accumulators.get(accumulator);
        }
    }

    /// The wave does not branch. It falls into the guard of the next block, which is one side, and comes to the `later`
    /// side afterwards.
    fn branch_divergently(&mut self, block: Block, later: Block, mut onward: OpenEdge) {
        if self.is_gathered(later) {
            let (leaving, exec) = (self.selector.new_mask(), self.selector.exec());
            self.add_side(onward.from, leaving, exec, block, later);
            self.add_waiting_lanes(&mut onward, later, leaving);
        }
        self.progress[block.index() + 1].incoming.push(onward);
    }

    /// `targets` are those for true and for false.
    fn branch_uniformly(&mut self, block: Block, targets: [Block; 2], onward: &OpenEdge) {
        self.branch(onward.from, Test::Scc);
        for (target, is_true_side) in targets.into_iter().zip([true, false]) {
            let taken = is_true_side != self.selected[block.index()].negated;
            let mut edge = OpenEdge { from: onward.from, taken, accumulators: onward.accumulators.clone() };
            // The code that adds the lanes must run on this side only.
            if self.is_gathered(target) {
                self.split(&mut edge);
            }
            self.send(block, target, edge);
        }
    }

    /// Sends all active lanes from `block` to `target`, and the wave to the first block at which lanes wait.
    fn send(&mut self, block: Block, target: Block, mut edge: OpenEdge) {
        if self.is_gathered(target) {
            self.add_waiting_lanes(&mut edge, target, self.selector.exec());
        }
        if self.layout.is_masked(target) {
            self.pass_booleans(block, target, &mut edge);
        }
        let next = self.waiting_after(block).map_or(target, |waiting| waiting.min(target));
        self.progress[next.index()].incoming.push(edge);
    }

    /// Adds to each boolean parameter of `target` the active lanes for which its argument is true.
    fn pass_booleans(&mut self, block: Block, target: Block, edge: &mut OpenEdge) {
        let (lir, exec) = (self.selector.lir, self.selector.exec());
        let params = lir.blocks[target].params.iter().enumerate();
        for (index, &param) in params.filter(|&(_, &param)| lir[param].ty == Type::BOOL) {
            let lanes = match self.selected[block.index()].args[index] {
                NO_LANES | Operand::Undef(_) => continue,
                // The only other constant is true.
                Operand::Literal(_) => exec,
                // Its bits for inactive lanes mean nothing, and those lanes may come by another edge.
                mask => {
                    let lanes = self.selector.new_mask();
                    self.add(edge.from, AND, lanes, &[mask, exec]);
                    lanes
                }
            };
            self.accumulate(edge, Accumulator::param_of(target, param), lanes);
        }
    }

    /// Adds to the lanes that wait at a gathered block.
    fn add_waiting_lanes(&mut self, edge: &mut OpenEdge, target: Block, lanes: Operand) {
        let Some(place) = self.progress[target.index()].stored else {
            return self.accumulate(edge, Accumulator::lanes_of(target), lanes);
        };
        let (load, before) = self.selector.load_mask(place);
        let after = self.selector.new_mask();
        self.selector.mir.blocks[edge.from].insts.push(load);
        self.add(edge.from, OR, after, &[before, lanes]);
        let store = self.selector.store_mask(place, after);
        self.selector.mir.blocks[edge.from].insts.push(store);
    }

    fn accumulate(&mut self, edge: &mut OpenEdge, accumulator: Accumulator, lanes: Operand) {
        let before = edge.accumulators.get(accumulator);
        // The first lanes need no instruction, unless they are EXEC, which will change.
        if before == NO_LANES && lanes.vreg().is_some() {
            return edge.accumulators.set(accumulator, lanes);
        }
        let after = self.selector.new_mask();
        if before == NO_LANES {
            self.add(edge.from, MOVE, after, &[lanes]);
        } else {
            self.add(edge.from, OR, after, &[before, lanes]);
        }
        edge.accumulators.set(accumulator, after);
    }
}
