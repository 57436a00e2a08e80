//! What each loop does with vector registers, for deciding whether to wait before it rather than in it.

use wavelift_graph::{Predecessors, from_fn};
use wavelift_isa::Isa;

use crate::Block;
use crate::late::operands::{is_dpp, is_vector_memory};
use crate::phys::{BlockData, Function};
use crate::regset::Regs;

/// A natural loop, with the loops inside it.
#[derive(Clone, Copy, Default)]
pub(super) struct Loop {
    /// The registers that it reads.
    pub reads: Regs,
    /// Those that it loads from vector memory.
    pub loads: Regs,
}

impl Loop {
    fn add(&mut self, isa: Isa, block: &BlockData) {
        for inst in block.insts.iter().map(|inst| &inst.inst) {
            self.reads.insert_operands(&inst.src);
            if is_dpp(inst) {
                self.reads.insert_operands(&inst.dst);
            }
            if is_vector_memory(isa.info(inst.op)) {
                self.loads.insert_operands(&inst.dst);
            }
        }
    }
}

/// The loops of a function.
pub(super) struct Loops {
    nest: wavelift_graph::Loops,
    /// By their numbers in `nest`.
    loops: Vec<Loop>,
}

impl Loops {
    /// Looks at each block once.
    pub fn new(isa: Isa, function: &Function) -> Self {
        let succs = |block: usize| function.blocks[Block(block as u32)].succs.iter().map(|succ| succ.0 as usize);
        let nest = wavelift_graph::Loops::new(&Predecessors::new(&from_fn(function.blocks.len(), succs)), |_, _| true);
        let mut loops = vec![Loop::default(); nest.all().len()];
        for (block, data) in &function.blocks {
            if let Some(number) = nest.innermost(block.0 as usize) {
                loops[number].add(isa, data);
            }
        }
        for (number, each) in nest.all().iter().enumerate() {
            if let Some(parent) = each.parent {
                let (inner, outer) = (loops[number], loops[parent]);
                loops[parent] = Loop { reads: inner.reads | outer.reads, loads: inner.loads | outer.loads };
            }
        }
        Self { nest, loops }
    }

    /// The loop that starts at `header`.
    pub fn at(&self, header: Block) -> Option<&Loop> {
        self.nest.headed_by(header.0 as usize).map(|number| &self.loops[number])
    }
}
