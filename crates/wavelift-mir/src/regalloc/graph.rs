//! The two graphs of a function, seen alike.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::Bank;

use crate::Block;
use crate::virt::{BlockData, Exit, Function, Inst, Opcode, Operand};

/// One of the two graphs over a function's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graph {
    /// The path of the program counter, on which SGPRs live.
    Wave,
    /// The path of one lane, on which VGPRs and AGPRs live.
    Lane,
}

impl Graph {
    pub(super) const BOTH: [Self; 2] = [Self::Wave, Self::Lane];

    /// The graph that a bank's values live on.
    #[inline]
    pub fn of(bank: Bank) -> Self {
        if bank == Bank::Scalar { Self::Wave } else { Self::Lane }
    }

    pub(super) fn banks(self) -> &'static [Bank] {
        match self {
            Self::Wave => &[Bank::Scalar],
            Self::Lane => &[Bank::Vector, Bank::Accumulator],
        }
    }

    #[inline]
    pub(super) fn has(self, block: &BlockData) -> bool {
        self == Self::Wave || block.lanes
    }

    #[inline]
    pub(super) fn preds(self, block: &BlockData) -> &[Block] {
        match self {
            Self::Wave => &block.wave_preds,
            Self::Lane => &block.lane_preds,
        }
    }

    #[inline]
    pub(super) fn succs(self, block: &BlockData) -> SmallVec<[Block; 2]> {
        match self {
            Self::Wave => match block.exit {
                Exit::Leave => SmallVec::new(),
                Exit::Jump(target) => SmallVec::from_buf_and_len([target; 2], 1),
                Exit::Branch(_, taken, other) => SmallVec::from_buf([taken, other]),
            },
            Self::Lane => match *block.lane_succs {
                [only] => SmallVec::from_buf_and_len([only; 2], 1),
                [first, second] => SmallVec::from_buf([first, second]),
                _ => block.lane_succs.clone(),
            },
        }
    }

    /// A block's phis on this graph, each with its result.
    pub(super) fn phis(self, function: &Function, block: Block) -> impl Iterator<Item = (&Inst, Operand)> {
        let phis = function.blocks[block].insts.iter().take_while(|inst| inst.opcode == Opcode::Phi);
        phis.map(|phi| (phi, function.defs(phi)[0]))
            .filter(move |(_, def)| def.vreg().is_some_and(|reg| Self::of(function.vregs[reg].bank) == self))
    }
}

/// For each block and graph, its place among the predecessors of its successors. With no critical edge there is one.
pub(super) fn pred_indices(function: &Function) -> Vec<[u32; 2]> {
    let mut indices = vec![[0; 2]; function.blocks.len()];
    for block in function.blocks.values() {
        for graph in Graph::BOTH {
            for (index, pred) in graph.preds(block).iter().enumerate().skip(1) {
                indices[pred.0 as usize][graph as usize] = index as u32;
            }
        }
    }
    indices
}

/// The last block of the loop that `block` heads, if it is a header.
#[inline]
pub(crate) fn loop_end(function: &Function, block: Block) -> Option<Block> {
    let data = &function.blocks[block];
    data.wave_preds.last().max(data.lane_preds.last()).copied().filter(|&latch| latch >= block)
}

/// The positions of the operands that the phis of a block's successors read at its end.
pub(super) fn phi_sources(function: &Function, block: Block, pred_indices: &[[u32; 2]]) -> impl Iterator<Item = usize> {
    Graph::BOTH.into_iter().flat_map(move |graph| {
        let index = pred_indices[block.index()][graph as usize] as usize;
        let phis = graph.succs(&function.blocks[block]).into_iter().flat_map(move |succ| graph.phis(function, succ));
        phis.map(move |(phi, _)| phi.use_range().start + index)
    })
}
