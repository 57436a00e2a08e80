//! Lays the selected blocks out along the wave's path, and keeps EXEC right for each.
//!
//! A wave has one program counter, so where its lanes disagree it runs one side after the other, each with only its own
//! lanes enabled. [`wavelift_lir::flow`] has found the *masked* blocks, at which lanes may have to wait. Each gets a
//! *guard* before it, which sets EXEC and skips the block's region if no lane is left. For an `if` with an `else`:
//!
//! ```text
//! LIR                       machine IR
//! b0: branch %c, b1, b2     b0:     %all = s_mov exec
//!                           guard1: exec = s_and %all, %c        no lane? go to guard2
//! b1: jump b3(%x)           b1:     ...
//!                           guard2: exec = s_andn2 %all, %c      no lane? go to guard3
//! b2: jump b3(%y)           b2:     ...
//!                           guard3: exec = s_mov %all
//! b3(%z):                   b3:     %z = phi %x from b1, %y from b2
//! ```
//!
//! The wave graph runs down this list. The lane graph is LIR's own, from `b1` straight to `b3`, and the phis of vector
//! registers follow that.
//!
//! [`layout`] decides where each guard's mask comes from. Then one pass in layout order places each block: [`entries`]
//! writes what comes before its code and [`exits`] what comes after. Masks that several blocks add lanes to are
//! [`accumulators`], which that pass puts in SSA form as it goes.
//!
//! Only guards change EXEC, and they are not on the lane graph. So throughout any block that is, EXEC holds exactly the
//! lanes whose path leads there, and later passes may put vector copies and spills anywhere in it.

mod accumulators;
mod entries;
mod exits;
mod layout;
mod stored;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_isa::Op as IsaOp;
use wavelift_lir::Block;
use wavelift_mir::virt::{self, Opcode, Operand, Test};

use self::accumulators::{Accumulator, Accumulators};
use self::layout::Entry;
pub(crate) use self::layout::Layout;
use self::stored::StoredMask;
use crate::{Selected, Selector};

type MachineBlock = wavelift_mir::Block;

/// An operation on lane masks, for wave32 and for wave64.
type MaskOp = [IsaOp; 2];
const MOVE: MaskOp = [IsaOp::S_MOV_B32, IsaOp::S_MOV_B64];
const AND: MaskOp = [IsaOp::S_AND_B32, IsaOp::S_AND_B64];
const AND_NOT: MaskOp = [IsaOp::S_ANDN2_B32, IsaOp::S_ANDN2_B64];
const OR: MaskOp = [IsaOp::S_OR_B32, IsaOp::S_OR_B64];

/// A wave edge whose target is not yet laid out.
struct OpenEdge {
    from: MachineBlock,
    /// Which side of a branch it is.
    taken: bool,
    accumulators: Accumulators,
}

/// What is known so far of a LIR block.
#[derive(Default)]
struct Progress {
    /// The wave edges that lead to it, until it is placed.
    incoming: Vec<OpenEdge>,
    /// The machine block that holds its code, once it is placed.
    body: Option<MachineBlock>,
    /// The mask of its lanes, if SGPRs hold that.
    lanes: Option<Operand>,
    /// Where its lanes gather, if not in registers.
    stored: Option<StoredMask>,
}

struct Linearizer<'a, 'b> {
    selector: &'a mut Selector<'b>,
    selected: Vec<Selected>,
    layout: Layout,
    progress: Vec<Progress>,
    /// For a loop's header, the accumulators that have a phi there, and the position of the operand for its latch.
    carried: SecondaryMap<Block, Vec<(Accumulator, usize)>>,
    /// That of the block being placed, which its guard shares.
    loop_depth: u16,
}

/// Gives the selector's function its blocks.
pub(super) fn linearize(selector: &mut Selector<'_>, selected: Vec<Selected>, layout: Layout) {
    // Each masked block adds a guard, and some also a block on the edge that skips them.
    selector.mir.blocks.reserve_exact(selected.len() + layout.masked_count() * 3 / 2);
    let progress = selected.iter().map(|_| Progress::default()).collect();
    let mut this = Linearizer { selector, selected, layout, progress, carried: SecondaryMap::new(), loop_depth: 0 };
    this.reserve_stored_masks();
    for block in this.selector.lir.blocks.keys() {
        this.place(block);
    }
}

impl Linearizer<'_, '_> {
    /// Gives the masks that gather in memory their places, which are cleared after the function's inputs.
    fn reserve_stored_masks(&mut self) {
        let blocks = self.layout.stored_blocks();
        if blocks.is_empty() {
            return;
        }
        let mut clears = Vec::new();
        for (block, place) in blocks.iter().zip(self.selector.stored_masks(blocks.len() as u32)) {
            self.progress[block.index()].stored = Some(place);
            clears.extend(self.selector.clear_mask(place));
        }
        self.selected[Block::ENTRY.index()].insts.splice(1..1, clears);
    }

    fn place(&mut self, block: Block) {
        let incoming = std::mem::take(&mut self.progress[block.index()].incoming);
        if incoming.is_empty() && block != Block::ENTRY {
            return; // Only tail calls led to this return.
        }
        self.loop_depth = self.selector.cfg.loop_depth(block);
        let (mut here, mut accumulators) = self.join(incoming);
        let mut own = Accumulators::default();
        if self.layout.is_masked(block) {
            own = accumulators.take_up_to(block);
            here = self.guard(block, here, &own, &accumulators);
        }
        self.selector.mir.blocks[here].lanes = true;
        self.progress[block.index()].body = Some(here);
        self.carry_accumulators(block, here, &mut accumulators);
        self.define_params(block, here, &own);
        self.append_selected_code(block, here);
        self.save_lanes(block, here);
        if !self.selected[block.index()].leaves {
            self.leave(block, here, accumulators);
        }
    }

    /// The few phis move to the front of the selected code, whose allocation is kept.
    fn append_selected_code(&mut self, block: Block, here: MachineBlock) {
        let mut insts = std::mem::take(&mut self.selected[block.index()].insts);
        insts.splice(0..0, self.selector.mir.blocks[here].insts.drain(..));
        self.selector.mir.blocks[here].insts = insts;
    }

    /// Copies EXEC if a later guard needs it, unless the block's own guard had it in SGPRs already.
    fn save_lanes(&mut self, block: Block, here: MachineBlock) {
        if self.layout.saves_lanes(block) && self.progress[block.index()].lanes.is_none() {
            let (saved, exec) = (self.selector.new_mask(), self.selector.exec());
            self.add(here, MOVE, saved, &[exec]);
            self.progress[block.index()].lanes = Some(saved);
        }
    }

    fn is_gathered(&self, block: Block) -> bool {
        self.layout.entry(block) == Entry::Gathered
    }

    /// The first later block at which lanes may be waiting while this one runs.
    fn waiting_after(&self, block: Block) -> Option<Block> {
        self.selector.uniformity.flow.blocks[block].waiting
    }
}

/// Building machine IR.
impl Linearizer<'_, '_> {
    fn new_block(&mut self) -> MachineBlock {
        self.selector.mir.blocks.push(virt::BlockData { loop_depth: self.loop_depth, ..virt::BlockData::default() })
    }

    /// Ends a block with a branch, whose targets [`Self::add_wave_edge`] fills in later.
    fn branch(&mut self, from: MachineBlock, test: Test) {
        self.selector.mir.blocks[from].exit = virt::Exit::Branch(test, from, from);
    }

    /// Points a jump, or one side of a branch, at `to`.
    fn add_wave_edge(&mut self, from: MachineBlock, taken: bool, to: MachineBlock) {
        self.selector.mir.blocks[to].wave_preds.push(from);
        match &mut self.selector.mir.blocks[from].exit {
            virt::Exit::Branch(_, if_true, _) if taken => *if_true = to,
            virt::Exit::Branch(_, _, if_false) => *if_false = to,
            exit => *exit = virt::Exit::Jump(to),
        }
    }

    fn add_lane_edge(&mut self, from: MachineBlock, to: MachineBlock) {
        self.selector.mir.blocks[from].lane_succs.push(to);
        self.selector.mir.blocks[to].lane_preds.push(from);
    }

    /// Lets an edge start at a new, empty block on it.
    fn split(&mut self, edge: &mut OpenEdge) {
        let between = self.new_block();
        self.add_wave_edge(edge.from, edge.taken, between);
        edge.from = between;
    }

    fn add(&mut self, block: MachineBlock, [wave32, wave64]: MaskOp, def: Operand, uses: &[Operand]) {
        let opcode = Opcode::Machine(self.selector.for_mask(wave32, wave64));
        self.add_pseudo(block, opcode, def, uses);
    }

    fn add_pseudo(&mut self, block: MachineBlock, opcode: Opcode, def: Operand, uses: &[Operand]) {
        let inst = self.selector.mir.new_inst(opcode, &[def], uses);
        self.selector.mir.blocks[block].insts.push(inst);
    }

    /// Computes into `def` those of the lanes `all` that the branch of `source` sends to `target`.
    fn add_side(&mut self, here: MachineBlock, def: Operand, all: Operand, source: Block, target: Block) {
        let Selected { mask: Some(mask), negated, .. } = self.selected[source.index()] else {
            unreachable!("only a divergent branch has sides")
        };
        let is_true_side = self.selector.lir.blocks[source].exit.edges()[0].target == target;
        self.add(here, if is_true_side != negated { AND } else { AND_NOT }, def, &[all, mask]);
    }
}
