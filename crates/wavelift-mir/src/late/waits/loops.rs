//! What each loop does with vector registers, for deciding whether to wait before it rather than in it.

use smallvec::SmallVec;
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
    /// By header.
    loops: Vec<Option<Box<Loop>>>,
}

impl Loops {
    /// Finds the loops innermost first, so that each block is looked at once.
    pub fn new(isa: Isa, function: &Function) -> Self {
        let count = function.blocks.len();
        let mut preds = vec![SmallVec::<[usize; 2]>::new(); count];
        for (block, data) in &function.blocks {
            data.succs.iter().for_each(|succ| preds[succ.0 as usize].push(block.0 as usize));
        }
        let mut loops: Vec<Option<Box<Loop>>> = vec![None; count];
        // For a block in a loop that has been found, the header of a loop around it; else the block itself.
        let mut enclosing: Vec<_> = (0..count).collect();
        let mut inside = Vec::<usize>::new();
        for header in (0..count).rev() {
            inside.extend(preds[header].iter().filter(|&&pred| pred >= header));
            if inside.is_empty() {
                continue;
            }
            let mut found = Box::<Loop>::default();
            found.add(isa, &function.blocks[Block(header as u32)]);
            while let Some(mut block) = inside.pop() {
                while enclosing[block] != block {
                    enclosing[block] = enclosing[enclosing[block]];
                    block = enclosing[block];
                }
                if block <= header {
                    continue;
                }
                enclosing[block] = header;
                inside.extend(&preds[block]);
                match &loops[block] {
                    Some(inner) => {
                        found.reads.extend(&inner.reads);
                        found.loads.extend(&inner.loads);
                    }
                    None => found.add(isa, &function.blocks[Block(block as u32)]),
                }
            }
            loops[header] = Some(found);
        }
        Self { loops }
    }

    /// The loop that starts at `header`.
    pub fn at(&self, header: Block) -> Option<&Loop> {
        self.loops[header.0 as usize].as_deref()
    }
}
