//! Lays the selected blocks out along the wave's path, and keeps EXEC right for each.
//!
//! A masked block gets a *guard* before it, which sets EXEC and skips the block's region if no lane is left. The mask
//! comes from the cheapest of three places; see [`Entry`]. Masks that several blocks add lanes to are *accumulators*:
//! variables of the wave graph, put in SSA form as the blocks are laid out. A boolean parameter of a masked block is one
//! too, since each predecessor gives the bits of its own lanes.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavelift_isa::Op as IsaOp;
use wavelift_lir::cfg::Cfg;
use wavelift_lir::flow::Flow;
use wavelift_lir::{Block, Exit, Function, Type, Value};
use wavelift_mir::virt::{self, Opcode, Operand, Test};

use super::stored_masks::StoredMask;
use super::{Selected, Selector};

type MachineBlock = wavelift_mir::Block;

/// If lanes may gather for more blocks than this at once, only the last few of those have an accumulator in registers.
const MOST_IN_REGISTERS: usize = 64;
const FEW_IN_REGISTERS: usize = 8;

/// How a block gets its lanes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Entry {
    /// They are the active ones.
    #[default]
    Direct,
    /// They are those that took one side of this block's divergent branch.
    Side(Block),
    /// They are all that ran this block, since every path from there leads here.
    Rejoin(Block),
    /// Each predecessor adds its own to an accumulator.
    Gathered,
}

/// The mask of the lanes that wait at a block (with [`Value::NONE`]), or of those for which its parameter is true.
type Accumulator = (Block, Value);

/// The accumulators that are not known to be zero, in ascending order.
type State = SmallVec<[(Accumulator, Operand); 2]>;

const NO_LANES: Operand = Operand::Literal(0);

/// A wave edge whose target is not yet laid out.
struct OpenEdge {
    from: MachineBlock,
    /// Which side of a branch it is.
    taken: bool,
    state: State,
}

#[derive(Default)]
struct Plan {
    entry: Entry,
    /// A later block needs the mask of this one's lanes.
    saves_lanes: bool,
    /// That mask, if it is in SGPRs.
    lanes: Option<Operand>,
    /// Where its lanes gather, if not in registers.
    stored: Option<StoredMask>,
    placed: Option<MachineBlock>,
    incoming: Vec<OpenEdge>,
}

struct Linearizer<'a, 'b> {
    selector: &'a mut Selector<'b>,
    selected: Vec<Selected>,
    plans: Vec<Plan>,
    /// For a loop's header, the accumulators that have a phi there, and where its second source goes.
    carried: SecondaryMap<Block, Vec<(Accumulator, usize)>>,
    loop_depth: u16,
}

pub(super) fn linearize(selector: &mut Selector<'_>, selected: Vec<Selected>, layout: Layout) {
    let stored = layout.stored_blocks();
    let plans = layout.plans;
    selector
        .mir
        .blocks
        .reserve_exact(plans.len() + plans.iter().filter(|plan| plan.entry != Entry::Direct).count() * 3 / 2);
    let mut this = Linearizer { selector, selected, plans, carried: SecondaryMap::new(), loop_depth: 0 };
    if !stored.is_empty() {
        this.store_accumulators(&stored);
    }
    for block in this.selector.lir.blocks.keys() {
        this.place(block);
    }
}

/// How each block gets its lanes.
pub(crate) struct Layout {
    plans: Vec<Plan>,
    /// For each block, how many blocks from it on may have lanes in an accumulator at one time.
    gathering: Vec<usize>,
}

impl Layout {
    pub fn of(lir: &Function, cfg: &Cfg, flow: &Flow) -> Self {
        let plans = plan(lir, cfg, flow);
        let mut gathering = vec![0; plans.len()];
        for index in (0..plans.len()).rev() {
            let behind = flow.blocks[Block::new(index)].waiting.map_or(0, |waiting| gathering[waiting.index()]);
            gathering[index] = behind + usize::from(plans[index].entry == Entry::Gathered);
        }
        Self { plans, gathering }
    }

    /// The most blocks that may have lanes in an accumulator at one time.
    pub fn most_gathering(&self) -> usize {
        self.gathering.iter().copied().max().unwrap_or(0)
    }

    /// The blocks whose lanes gather in memory.
    fn stored_blocks(&self) -> Vec<Block> {
        if self.most_gathering() <= MOST_IN_REGISTERS {
            return Vec::new();
        }
        let is_stored = |&at: &usize| self.plans[at].entry == Entry::Gathered && self.gathering[at] > FEW_IN_REGISTERS;
        (0..self.plans.len()).filter(is_stored).map(Block::new).collect()
    }
}

fn plan(lir: &Function, cfg: &Cfg, flow: &Flow) -> Vec<Plan> {
    // The furthest block that an edge leads to, first from each block's whole region, then from its part so far.
    let own = |block: Block| lir.blocks[block].exit.edges().iter().map(|edge| edge.target).max().unwrap_or(block);
    let mut so_far: Vec<Block> = lir.blocks.keys().map(own).collect();
    let mut furthest = so_far.clone();
    for (block, shape) in cfg.blocks.iter().skip(1).rev() {
        furthest[shape.parent.index()] = furthest[shape.parent.index()].max(furthest[block.index()]);
    }
    let mut plans: Vec<Plan> = std::iter::repeat_with(Plan::default).take(lir.blocks.len()).collect();
    for (block, shape) in cfg.blocks.iter().skip(1) {
        let parent = shape.parent;
        let left_loop = cfg.loop_headed_by(parent).map(|each| &cfg.loops[each]).filter(|each| !each.contains(block));
        let entry = match *shape.preds {
            _ if !flow.blocks[block].masked => Entry::Direct,
            [pred] if left_loop.is_none() => Entry::Side(pred),
            _ if so_far[parent.index()] <= block => Entry::Rejoin(left_loop.map_or(parent, |each| each.preheader())),
            _ => Entry::Gathered,
        };
        match entry {
            Entry::Side(source) if source.0 + 1 == block.0 => {}
            Entry::Side(source) | Entry::Rejoin(source) => plans[source.index()].saves_lanes = true,
            Entry::Direct | Entry::Gathered => {}
        }
        plans[block.index()].entry = entry;
        so_far[parent.index()] = so_far[parent.index()].max(furthest[block.index()]);
    }
    plans
}

impl Linearizer<'_, '_> {
    /// Gives the accumulators of these blocks places in memory, which are cleared after the function's inputs.
    fn store_accumulators(&mut self, blocks: &[Block]) {
        let mut clears = Vec::new();
        for (block, place) in blocks.iter().zip(self.selector.stored_masks(blocks.len() as u32)) {
            self.plans[block.index()].stored = Some(place);
            clears.extend(self.selector.clear_mask(place));
        }
        self.selected[Block::ENTRY.index()].insts.splice(1..1, clears);
    }

    fn place(&mut self, block: Block) {
        let incoming = std::mem::take(&mut self.plans[block.index()].incoming);
        if incoming.is_empty() && block != Block::ENTRY {
            return; // Only tail calls led to this return.
        }
        self.loop_depth = self.selector.cfg.loop_depth(block);
        let (mut here, mut state) = self.join(incoming);
        let mut own = State::new();
        if self.plans[block.index()].entry != Entry::Direct {
            let count = state.partition_point(|&((target, _), _)| target <= block);
            own.extend(state.drain(..count));
            here = self.guard(block, here, &own, &state);
        }
        self.selector.mir.blocks[here].lanes = true;
        self.plans[block.index()].placed = Some(here);
        self.carry_accumulators(block, here, &mut state);
        self.define_params(block, here, &own);

        let mut insts = std::mem::take(&mut self.selected[block.index()].insts);
        insts.splice(0..0, self.selector.mir.blocks[here].insts.drain(..));
        self.selector.mir.blocks[here].insts = insts;
        if self.plans[block.index()].saves_lanes && self.plans[block.index()].lanes.is_none() {
            let (saved, exec) = (self.selector.new_mask(), self.selector.exec());
            self.add(here, [IsaOp::S_MOV_B32, IsaOp::S_MOV_B64], saved, &[exec]);
            self.plans[block.index()].lanes = Some(saved);
        }
        if !self.selected[block.index()].leaves {
            self.leave(block, here, state);
        }
    }

    fn new_block(&mut self) -> MachineBlock {
        self.selector.mir.blocks.push(virt::BlockData { loop_depth: self.loop_depth, ..virt::BlockData::default() })
    }

    /// Points a jump, or one side of a branch, at `to`.
    fn connect(&mut self, from: MachineBlock, taken: bool, to: MachineBlock) {
        self.selector.mir.blocks[to].wave_preds.push(from);
        match &mut self.selector.mir.blocks[from].exit {
            virt::Exit::Branch(_, if_true, if_false) => *if taken { if_true } else { if_false } = to,
            exit => *exit = virt::Exit::Jump(to),
        }
    }

    fn branch(&mut self, from: MachineBlock, test: Test) {
        self.selector.mir.blocks[from].exit = virt::Exit::Branch(test, from, from);
    }

    /// Appends the one of two operations that suits the wave size.
    fn add(&mut self, block: MachineBlock, [wave32, wave64]: [IsaOp; 2], def: Operand, uses: &[Operand]) {
        let opcode = Opcode::Machine(self.selector.for_mask(wave32, wave64));
        self.add_pseudo(block, opcode, def, uses);
    }

    fn add_pseudo(&mut self, block: MachineBlock, opcode: Opcode, def: Operand, uses: &[Operand]) {
        let inst = self.selector.mir.new_inst(opcode, &[def], uses);
        self.selector.mir.blocks[block].insts.push(inst);
    }

    /// A new block in which these edges meet, and the accumulators there.
    fn join(&mut self, mut incoming: Vec<OpenEdge>) -> (MachineBlock, State) {
        let is_join = incoming.len() > 1;
        for edge in &mut incoming {
            if is_join && matches!(self.selector.mir.blocks[edge.from].exit, virt::Exit::Branch(..)) {
                let split = self.new_block();
                self.connect(std::mem::replace(&mut edge.from, split), edge.taken, split);
            }
        }
        let here = self.new_block();
        incoming.iter().for_each(|edge| self.connect(edge.from, edge.taken, here));
        if !is_join {
            return (here, incoming.pop().map(|edge| edge.state).unwrap_or_default());
        }
        let mut state: State = incoming.iter().flat_map(|edge| edge.state.iter().copied()).collect();
        state.sort_unstable_by_key(|&(accumulator, _)| accumulator);
        state.dedup_by_key(|&mut (accumulator, _)| accumulator);
        for (accumulator, operand) in &mut state {
            let sources: SmallVec<[Operand; 4]> = incoming.iter().map(|edge| read(&edge.state, *accumulator)).collect();
            if sources.iter().any(|source| source != operand) {
                *operand = self.selector.new_mask();
                self.add_pseudo(here, Opcode::Phi, *operand, &sources);
            }
        }
        (here, state)
    }

    /// Fills `guard` with the change of EXEC for `block`. Returns the block that its body goes in.
    fn guard(&mut self, block: Block, guard: MachineBlock, own: &State, state: &State) -> MachineBlock {
        let (exec, entry) = (self.selector.exec(), self.plans[block.index()].entry);
        self.selector.mir.blocks[guard].insts.reserve_exact(1);
        let lanes = match entry {
            Entry::Side(source) => {
                let all = self.plans[source.index()].lanes.unwrap_or(exec);
                self.add_side(guard, exec, all, source, block);
                None
            }
            Entry::Rejoin(source) => self.plans[source.index()].lanes,
            _ if let Some(place) = self.plans[block.index()].stored => {
                let (load, lanes) = self.selector.load_mask(place);
                let clear = self.selector.clear_mask(place);
                self.selector.mir.blocks[guard].insts.extend([load].into_iter().chain(clear));
                Some(lanes)
            }
            _ => Some(read(own, (block, Value::NONE))),
        };
        if let Some(lanes) = lanes {
            let source = if lanes == NO_LANES { Operand::Inline(128) } else { lanes };
            self.add(guard, [IsaOp::S_MOV_B32, IsaOp::S_MOV_B64], exec, &[source]);
        }
        self.plans[block.index()].lanes = lanes.filter(|&lanes| lanes != NO_LANES);

        let waiting = self.selector.uniformity.flow.blocks[block].waiting;
        let data = &self.selector.lir.blocks[block];
        let is_only_copies = data.insts.is_empty()
            && matches!(&data.exit, Exit::Jump(edge) if waiting.is_some_and(|waiting| waiting <= edge.target));
        if let Some(waiting) = waiting.filter(|_| !is_only_copies && !matches!(entry, Entry::Rejoin(_))) {
            self.branch(guard, Test::AnyLane);
            self.plans[waiting.index()].incoming.push(OpenEdge { from: guard, taken: false, state: state.clone() });
        }
        let body = self.new_block();
        self.connect(guard, true, body);
        body
    }

    /// Computes into `def` those of the lanes `all` that the branch of `source` sends to `target`.
    fn add_side(&mut self, here: MachineBlock, def: Operand, all: Operand, source: Block, target: Block) {
        let Selected { mask: Some(mask), negated, .. } = self.selected[source.index()] else {
            unreachable!("only a divergent branch has sides")
        };
        let is_true_side = self.selector.lir.blocks[source].exit.edges()[0].target == target;
        let op = if is_true_side != negated {
            [IsaOp::S_AND_B32, IsaOp::S_AND_B64]
        } else {
            [IsaOp::S_ANDN2_B32, IsaOp::S_ANDN2_B64]
        };
        self.add(here, op, def, &[all, mask]);
    }

    /// If `block` is the header of a divergent loop, gives a phi to each accumulator that the loop adds to.
    fn carry_accumulators(&mut self, block: Block, here: MachineBlock, state: &mut State) {
        let Some(this_loop) = self.selector.cfg.loop_headed_by(block) else { return };
        let (lir, flow) = (self.selector.lir, &self.selector.uniformity.flow);
        for &exit in &flow.exits[this_loop] {
            let booleans = lir.blocks[exit].params.iter().copied().filter(|&param| lir[param].ty == Type::BOOL);
            let plan = &self.plans[exit.index()];
            let is_gathered = plan.entry == Entry::Gathered && plan.stored.is_none();
            for accumulator in is_gathered.then_some(Value::NONE).into_iter().chain(booleans).map(|which| (exit, which))
            {
                let phi = self.selector.new_mask();
                self.add_pseudo(here, Opcode::Phi, phi, &[read(state, accumulator), Operand::None]);
                self.carried[block].push((accumulator, self.selector.mir.operands.len() - 1));
                write(state, accumulator, phi);
            }
        }
    }

    fn define_params(&mut self, block: Block, here: MachineBlock, own: &State) {
        let (lir, cfg) = (self.selector.lir, self.selector.cfg);
        let preds: SmallVec<[Block; 4]> =
            cfg.blocks[block].preds.iter().copied().filter(|pred| !self.selected[pred.index()].leaves).collect();
        for placed in preds.iter().filter(|&&pred| pred < block).filter_map(|pred| self.plans[pred.index()].placed) {
            self.selector.mir.blocks[placed].lane_succs.push(here);
            self.selector.mir.blocks[here].lane_preds.push(placed);
        }
        let is_masked = self.plans[block.index()].entry != Entry::Direct;
        let is_accumulated = |param: Value| is_masked && lir[param].ty == Type::BOOL;
        let params = &lir.blocks[block].params;
        for (index, &param) in params.iter().enumerate().filter(|&(_, &param)| !is_accumulated(param)) {
            let sources: SmallVec<[Operand; 4]> =
                preds.iter().map(|pred| self.selected[pred.index()].args[index]).collect();
            let def = self.selector.def(param);
            self.add_pseudo(here, Opcode::Phi, def, &sources);
        }
        for &param in params.iter().filter(|&&param| is_accumulated(param)) {
            let sources = match read(own, (block, param)) {
                NO_LANES => super::Source::Const(0),
                mask => mask.into(),
            };
            let def = self.selector.def(param);
            self.add_pseudo(here, Opcode::Collect, def, &sources.pieces(self.selector.mask_dwords));
        }
    }

    fn leave(&mut self, block: Block, here: MachineBlock, mut state: State) {
        match &self.selector.lir.blocks[block].exit {
            Exit::Jump(edge) if edge.target <= block => {
                let header = self.plans[edge.target.index()].placed.expect("a header comes before its latch");
                self.connect(here, true, header);
                self.selector.mir.blocks[here].lane_succs.push(header);
                self.selector.mir.blocks[header].lane_preds.push(here);
                for &(accumulator, place) in &self.carried[edge.target] {
                    self.selector.mir.operands[place] = read(&state, accumulator);
                }
            }
            Exit::Jump(edge) => self.send(block, edge.target, OpenEdge { from: here, taken: true, state }),
            Exit::Branch(_, edges) if self.selector.uniformity.flow.blocks[block].diverges => {
                let (next, later) = (Block(block.0 + 1), edges[0].target.max(edges[1].target));
                if self.plans[later.index()].entry == Entry::Gathered {
                    let (leaving, exec) = (self.selector.new_mask(), self.selector.exec());
                    self.add_side(here, leaving, exec, block, later);
                    self.accumulate(here, &mut state, (later, Value::NONE), leaving);
                }
                self.plans[next.index()].incoming.push(OpenEdge { from: here, taken: true, state });
            }
            Exit::Branch(_, edges) => {
                self.branch(here, Test::Scc);
                for (edge, is_true_side) in edges.iter().zip([true, false]) {
                    let taken = is_true_side != self.selected[block.index()].negated;
                    let mut open = OpenEdge { from: here, taken, state: state.clone() };
                    if self.plans[edge.target.index()].entry == Entry::Gathered {
                        open.from = self.new_block();
                        self.connect(here, taken, open.from);
                    }
                    self.send(block, edge.target, open);
                }
            }
            Exit::Return(_) | Exit::Unreachable => {}
        }
    }

    /// Sends all active lanes from `block` to `target`, and the wave to the first block at which lanes wait.
    fn send(&mut self, block: Block, target: Block, mut edge: OpenEdge) {
        let (lir, exec, entry) = (self.selector.lir, self.selector.exec(), self.plans[target.index()].entry);
        if entry == Entry::Gathered {
            self.accumulate(edge.from, &mut edge.state, (target, Value::NONE), exec);
        }
        for (index, &param) in lir.blocks[target].params.iter().enumerate() {
            if entry == Entry::Direct || lir[param].ty != Type::BOOL {
                continue;
            }
            let lanes = match self.selected[block.index()].args[index] {
                NO_LANES | Operand::Undef(_) => continue,
                Operand::Literal(_) => exec,
                mask => {
                    let lanes = self.selector.new_mask();
                    self.add(edge.from, [IsaOp::S_AND_B32, IsaOp::S_AND_B64], lanes, &[mask, exec]);
                    lanes
                }
            };
            self.accumulate(edge.from, &mut edge.state, (target, param), lanes);
        }
        let next = self.selector.uniformity.flow.blocks[block].waiting.map_or(target, |waiting| waiting.min(target));
        self.plans[next.index()].incoming.push(edge);
    }

    fn accumulate(&mut self, here: MachineBlock, state: &mut State, accumulator: Accumulator, lanes: Operand) {
        if let Some(place) = self.plans[accumulator.0.index()].stored.filter(|_| accumulator.1 == Value::NONE) {
            let ((load, before), after) = (self.selector.load_mask(place), self.selector.new_mask());
            self.selector.mir.blocks[here].insts.push(load);
            self.add(here, [IsaOp::S_OR_B32, IsaOp::S_OR_B64], after, &[before, lanes]);
            let store = self.selector.store_mask(place, after);
            return self.selector.mir.blocks[here].insts.push(store);
        }
        let before = read(state, accumulator);
        let after = if before == NO_LANES && lanes.vreg().is_some() { lanes } else { self.selector.new_mask() };
        if before != NO_LANES {
            self.add(here, [IsaOp::S_OR_B32, IsaOp::S_OR_B64], after, &[before, lanes]);
        } else if after != lanes {
            self.add(here, [IsaOp::S_MOV_B32, IsaOp::S_MOV_B64], after, &[lanes]);
        }
        write(state, accumulator, after);
    }
}

fn read(state: &State, accumulator: Accumulator) -> Operand {
    state.binary_search_by_key(&accumulator, |entry| entry.0).map_or(NO_LANES, |index| state[index].1)
}

fn write(state: &mut State, accumulator: Accumulator, operand: Operand) {
    match state.binary_search_by_key(&accumulator, |entry| entry.0) {
        Ok(index) => state[index].1 = operand,
        Err(index) => state.insert(index, (accumulator, operand)),
    }
}
