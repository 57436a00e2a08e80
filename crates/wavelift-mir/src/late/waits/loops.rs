//! What each loop does with vector registers, for deciding whether to wait before it rather than in it.

use wavelift_graph::{Predecessors, from_fn};
use wavelift_isa::Isa;

use crate::Block;
use crate::late::operands::{RegSet, is_dpp, is_vector_memory, spans};
use crate::phys::{BlockData, Function};

/// A natural loop, with the loops inside it.
#[derive(Clone, Default)]
pub(super) struct Loop {
    /// The vector registers that it reads.
    pub reads: RegSet,
    /// Those that it loads from vector memory.
    pub loads: RegSet,
}

impl Loop {
    fn add(&mut self, isa: Isa, block: &BlockData) {
        for inst in block.insts.iter().map(|inst| &inst.inst) {
            let kept = if is_dpp(inst) { &inst.dst[..] } else { &[] };
            spans(&inst.src)
                .chain(spans(kept))
                .filter(|span| span.is_vector())
                .for_each(|span| self.reads.insert(span));
            if is_vector_memory(isa.info(inst.op)) {
                spans(&inst.dst).for_each(|span| self.loads.insert(span));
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
                let inner = loops[number].clone();
                loops[parent].reads.extend(&inner.reads);
                loops[parent].loads.extend(&inner.loads);
            }
        }
        Self { nest, loops }
    }

    /// The loop that starts at `header`.
    pub fn at(&self, header: Block) -> Option<&Loop> {
        self.nest.headed_by(header.0 as usize).map(|number| &self.loops[number])
    }
}
