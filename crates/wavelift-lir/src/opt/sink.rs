//! Moves instructions later, to one of three kinds of place.
//!
//! What only one side of a branch uses goes to that side, so that waves which do not go there skip it. Pure operations
//! do, and loads that nothing on the way may change.
//!
//! Other arithmetic goes past a *row* of conditional loads, so that all of them are in flight before the first is waited
//! for. A padded convolution or a masked tile is such a row: each load has an `if` of its own, and the scheduler does
//! not look beyond a block.
//!
//! Cheap arithmetic that is used only after a loop goes there. See [`delay`].
//!
//! Needs: a normalized function and its uniformity. Guarantees: both still hold, since nothing moves into or out of a
//! loop and the same lanes run each join of a row. Cost: linear, as nothing moves twice.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavelift_mir::{AccessFlags, Space};

use super::delay;
use super::writes::{Location, Writes};
use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::uniformity::{Level, Uniformity};
use crate::{Block, Exit, Function, Op, Value};

/// The most scalar and vector dwords that one row loads. They all stay in registers until its end.
const MAX_IN_FLIGHT: [u32; 2] = [48, 32];

/// In a row, from the block with a branch, over its two sides, to their join.
const STEP: u32 = 3;

const NEVER: Block = Block(u32::MAX);

pub(crate) fn sink(function: &mut Function, cfg: &Cfg, uniformity: &Uniformity) {
    let has_sides = |&block: &Block| !sides(function, cfg, block).is_empty();
    let first = if cfg.loops.is_empty() { function.blocks.keys().find(has_sides) } else { Some(Block::ENTRY) };
    let Some(first) = first else { return };
    let row_ends = find_rows(function, cfg, uniformity);
    let uses = vec![[NEVER, Block::ENTRY]; function.insts.len()];
    let mut sweep =
        Sweep { function, cfg, uniformity, uses, writes: None, is_cheap: None, next_header: NEVER, moves: Vec::new() };
    (first.0..function.blocks.len() as u32).rev().map(Block).for_each(|block| sweep.visit(block, row_ends[block]));
    apply(sweep.moves, function);
}

/// Goes through the function from its end, so that all uses of an instruction have their places before it is met.
struct Sweep<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    uniformity: &'a Uniformity,
    /// The first and the last block that use each value. A region is a range of blocks, so these two stand for all.
    uses: Vec<[Block; 2]>,
    /// Found when first needed.
    writes: Option<Writes>,
    is_cheap: Option<Vec<bool>>,
    /// The first header of a loop among the blocks that have been visited.
    next_header: Block,
    /// Each instruction that moves, last first, with its new block.
    moves: Vec<(Value, Block)>,
}

impl Sweep<'_> {
    /// `row_end` is the last join of a row, if `block` is an earlier one.
    fn visit(&mut self, block: Block, row_end: Option<Block>) {
        let (function, data) = (self.function, &self.function.blocks[block]);
        self.note(data.exit.operands(), [block; 2]);
        data.exit.edges().iter().for_each(|edge| self.note(&edge.args, [block; 2]));
        let sides = sides(function, self.cfg, block);
        let next_header = self.next_header;
        if self.cfg.loop_headed_by(block).is_some() {
            self.next_header = block;
        }
        if sides.is_empty() && next_header == NEVER {
            return data.insts.iter().for_each(|&value| self.note_operands(value, block));
        }
        let mut later_writes = 0;
        for &value in data.insts.iter().rev() {
            later_writes += usize::from(function.effects(value) == Effects::Ordered);
            let [first, last] = self.uses[value.index()];
            // It cannot pass a use in its own block.
            if first == block {
                self.note_operands(value, block);
                continue;
            }
            let has_all_uses = |&side: &Block| side <= first && last <= self.cfg.blocks[side].region_end;
            let side = sides.iter().copied().find(has_all_uses).filter(|&to| self.can_reach(value, to, later_writes));
            let target = self.beyond_loop(value, next_header).or(side).or_else(|| self.later_join(value, row_end?));
            self.moves.extend(target.map(|target| (value, target)));
            self.note_operands(value, target.unwrap_or(block));
        }
    }

    #[inline]
    fn note(&mut self, values: &[Value], [from, to]: [Block; 2]) {
        for value in values {
            let [first, last] = &mut self.uses[value.index()];
            (*first, *last) = (from.min(*first), to.max(*last));
        }
    }

    /// Notes the operands of an instruction that stands in `block`.
    #[inline(always)]
    fn note_operands(&mut self, value: Value, block: Block) {
        let function = self.function;
        // It may read lanes that do not take a side, so no side has all uses of its operands.
        let reads_other_lanes =
            function.effects(value) == Effects::Convergent || matches!(function[value].op, Op::Assembly(_));
        self.note(function.operands(value), [block, if reads_other_lanes { NEVER } else { block }]);
    }

    /// Whether an instruction gives the same at the start of `side`. So many writes follow it in its own block.
    fn can_reach(&mut self, value: Value, side: Block, later_writes: usize) -> bool {
        let function = self.function;
        match Location::of_plain_load(function, value) {
            // Kernel arguments are cheapest when they are loaded together.
            Some(load) if is_argument(function, load) => false,
            Some(load) => {
                let writes = self.writes.get_or_insert_with(|| Writes::of(function));
                let time = writes.in_block(function[value].block).end - later_writes;
                !writes.may_change(load, time..writes.in_block(side).start)
            }
            None => {
                function.effects(value) == Effects::Pure && !matches!(function[value].op, Op::Input(_) | Op::Result(_))
            }
        }
    }

    /// A place beyond the loop of `header`, if an instruction is better computed there.
    #[inline]
    fn beyond_loop(&mut self, value: Value, header: Block) -> Option<Block> {
        let uses =
            Some(self.uses[value.index()]).filter(|&[first, last]| header < first && first <= last && last != NEVER)?;
        let place = delay::place_beyond(self.cfg, header, self.function[value].block, uses)?;
        let is_cheap = self.is_cheap.get_or_insert_with(|| delay::cheap_to_delay(self.function, self.uniformity));
        is_cheap[value.index()].then_some(place)
    }

    /// The last join of its row that precedes all uses of an instruction, if it can go there and is not there yet.
    fn later_join(&self, value: Value, row_end: Block) -> Option<Block> {
        let (own, [first_use, _]) = (self.function[value].block, self.uses[value.index()]);
        let steps = (first_use.min(row_end).0 - own.0) / STEP;
        (steps > 0 && self.function.effects(value) == Effects::Pure).then_some(Block(own.0 + steps * STEP))
    }
}

/// The targets of a block's branch that can take instructions. One that only leads on is left empty, to cost nothing.
#[inline]
fn sides(function: &Function, cfg: &Cfg, block: Block) -> SmallVec<[Block; 2]> {
    let Exit::Branch(_, edges) = &function.blocks[block].exit else { return SmallVec::new() };
    let can_take = |&side: &Block| {
        let is_empty = function.blocks[side].insts.is_empty() && cfg.blocks[side].region_end == side;
        !is_empty && cfg.blocks[side].in_loop == cfg.blocks[block].in_loop
    };
    edges.iter().map(|edge| edge.target).filter(can_take).collect()
}

/// Whether a load reads a kernel's arguments, or like data that the dispatch points it to.
fn is_argument(function: &Function, load: Location) -> bool {
    let flags = load.access.flags;
    flags.contains(AccessFlags::DEREFERENCEABLE)
        || flags.contains(AccessFlags::INVARIANT) && matches!(function[load.base].op, Op::Input(_))
}

/// For each join of a row but the last, that last one.
fn find_rows(function: &Function, cfg: &Cfg, uniformity: &Uniformity) -> SecondaryMap<Block, Option<Block>> {
    let (mut row_ends, mut start) = (SecondaryMap::new(), Block::ENTRY);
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
        (start.0 + STEP..end.0).step_by(STEP as usize).for_each(|join| row_ends[Block(join)] = Some(end));
        start.0 = end.0.max(start.0 + 1);
    }
    row_ends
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

/// Puts the instructions at the start of their new blocks, in the order that they had.
fn apply(mut moves: Vec<(Value, Block)>, function: &mut Function) {
    let mut left: Vec<Block> =
        moves.iter().map(|&(value, to)| std::mem::replace(&mut function.insts[value].block, to)).collect();
    left.dedup();
    for block in left {
        function.blocks[block].insts.retain(|&value| function.insts[value].block == block);
    }
    moves.sort_by_key(|&(_, to)| to);
    for arrivals in moves.chunk_by(|first, second| first.1 == second.1) {
        function.blocks[arrivals[0].1].insts.splice(0..0, arrivals.iter().rev().map(|&(value, _)| value));
    }
}
