//! Moves arithmetic past a row of conditional loads, so that all of them are in flight before the first is waited for.
//!
//! A padded convolution or a masked tile is such a row: each load has an `if` of its own, and the scheduler does not
//! look beyond a block. Needs: a normalized function and its uniformity. Guarantees: both still hold, since the same
//! lanes run each join of a row. Cost: linear.

use cranelift_entity::SecondaryMap;
use wavelift_mir::Space;

use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::uniformity::{Level, Uniformity};
use crate::{Block, Function, Op, Value};

/// The most scalar and vector dwords that one row loads. They all stay in registers until its end.
const MAX_IN_FLIGHT: [u32; 2] = [48, 32];

/// From the block with a branch, over its two sides, to their join.
const STEP: u32 = 3;

pub(crate) fn sink_past_loads(function: &mut Function, cfg: &Cfg, uniformity: &Uniformity) {
    let mut first_uses = SecondaryMap::with_default(Block(u32::MAX));
    let mut start = Block::ENTRY;
    while function.blocks.is_valid(start) {
        let (mut end, mut in_flight) = (start, [0; 2]);
        while loads_conditionally(function, cfg, end) {
            end.0 += STEP;
            let join = &function.blocks[end];
            let staying = join.insts.iter().filter(|&&value| function.effects(value) > Effects::Pure);
            for &value in join.params.iter().chain(staying) {
                in_flight[usize::from(uniformity[value] != Level::Scalar)] += function[value].ty.bits().div_ceil(32);
            }
            if in_flight.into_iter().zip(MAX_IN_FLIGHT).any(|(dwords, most)| dwords >= most) {
                break;
            }
        }
        if end.0 > start.0 + STEP {
            sink_in_row(function, Block(start.0 + STEP), end, &mut first_uses);
        }
        start.0 = end.0.max(start.0 + 1);
    }
}

/// Whether `block` ends in an `if` with a block on each side, one of which loads from beyond LDS.
fn loads_conditionally(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let (sides, join) = ([Block(block.0 + 1), Block(block.0 + 2)], Block(block.0 + STEP));
    let is_slow =
        |&value: &Value| matches!(function[value].op, Op::Load(memory) if memory.access.space != Space::Local);
    function.blocks.is_valid(join)
        && *cfg.blocks[join].preds == sides
        && sides.iter().all(|&side| *cfg.blocks[side].preds == [block])
        && sides.iter().flat_map(|&side| &function.blocks[side].insts).any(is_slow)
}

/// Moves each pure value of the joins from `first` to `last` into the last of them that precedes all its uses.
fn sink_in_row(function: &mut Function, first: Block, last: Block, first_uses: &mut SecondaryMap<Value, Block>) {
    let mut arrivals = vec![Vec::new(); ((last.0 - first.0) / STEP + 1) as usize];
    for block in (first.0..=last.0).rev().map(Block) {
        let (row_index, is_join) = ((block.0 - first.0) / STEP, (block.0 - first.0).is_multiple_of(STEP));
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].exit.map_values(|value| {
            first_uses[value] = block;
            value
        });
        for &value in insts.iter().rev() {
            let can_move = is_join && function.effects(value) == Effects::Pure;
            let index = if can_move { (first_uses[value].min(last).0 - first.0) / STEP } else { row_index };
            if index > row_index {
                function.insts[value].block = Block(first.0 + index * STEP);
                arrivals[index as usize].push(value);
            }
            for &operand in function.operands(value) {
                first_uses[operand] = first_uses[operand].min(function[value].block);
            }
        }
        insts.retain(|&value| function[value].block == block);
        function.blocks[block].insts = insts;
    }
    for (join, values) in (first.0..).step_by(STEP as usize).zip(arrivals) {
        function.blocks[Block(join)].insts.splice(0..0, values.into_iter().rev());
    }
}
