//! Which values `sink` takes past a loop that does not use them, and where to.
//!
//! Front ends compute indices and masks where the source does, often long before a loop whose results they will store.
//! Each would hold a register throughout. Moving one keeps its operands alive instead, so it moves only if what it is
//! finally made of takes no more VGPRs than it does itself. Scalars and the work-item's IDs count as nothing.

use cranelift_entity::EntityRef;

use crate::cfg::Cfg;
use crate::uniformity::{Level, Uniformity};
use crate::{Block, Function, Op, Type};

/// How many dominators of a use are tried.
const MAX_LEVELS: usize = 32;

/// For each value, whether it is better computed later.
pub(super) fn cheap_to_delay(function: &Function, uniformity: &Uniformity) -> Vec<bool> {
    use Op::*;
    let mut is_cheap = vec![false; function.insts.len()];
    // The fewest VGPRs from which a value can be had.
    let mut needs = vec![0_u8; function.insts.len()];
    for &value in function.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts)) {
        let inst = &function[value];
        if uniformity[value] == Level::Scalar || matches!(inst.op, Input(_)) {
            continue;
        }
        let own = if inst.ty == Type::BOOL { 0 } else { inst.ty.dwords() };
        let is_simple = matches!(inst.op, Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | Select | Compare(_))
            || matches!(inst.op, SMin | SMax | UMin | UMax | SignExtend(_) | Collect | Extract(_)) && own <= 2;
        let sources = || function.operands(value).iter().fold(0, |sum, it| needs[it.index()].saturating_add(sum));
        let cheaper = is_simple.then(sources).filter(|&sources| sources <= own);
        (is_cheap[value.index()], needs[value.index()]) = (cheaper.is_some(), cheaper.unwrap_or(own));
    }
    is_cheap
}

/// The last block in the same loop as `own` that precedes all blocks from `first` to `last`, if it lies beyond `header`.
pub(super) fn place_beyond(cfg: &Cfg, header: Block, own: Block, [first, last]: [Block; 2]) -> Option<Block> {
    let above = std::iter::successors(Some(first), |&block| Some(cfg.blocks[block].parent));
    let mut beyond = above.take(MAX_LEVELS).take_while(|&block| block > header);
    beyond.find(|&block| last <= cfg.blocks[block].region_end && cfg.blocks[block].in_loop == cfg.blocks[own].in_loop)
}
