//! Moves what only one side of a branch uses to that side, so that waves which do not go there skip it.
//!
//! Pure operations move, and loads that nothing on the way may change. Nothing moves into or out of a loop, and nothing
//! moves twice. Needs and keeps: a normalized function. Cost: linear.

use cranelift_entity::EntityRef;
use wavelift_mir::AccessFlags;

use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::opt::writes::{Location, Writes};
use crate::{Block, Exit, Function, Op, Value};

/// The first and the last block that use each value. A region is a range of blocks, so these two stand for all.
struct Uses(Vec<[Block; 2]>);

impl Uses {
    #[inline]
    fn note(&mut self, values: &[Value], block: Block) {
        for value in values {
            let [first, last] = &mut self.0[value.index()];
            (*first, *last) = (block.min(*first), block.max(*last));
        }
    }

    /// Notes the operands of an instruction that stands in `block`.
    #[inline]
    fn note_operands(&mut self, function: &Function, value: Value, block: Block) {
        // It may read lanes that do not take this side, so its operands stay where they are.
        let reads_other_lanes =
            function.effects(value) == Effects::Convergent || matches!(function[value].op, Op::Assembly(_));
        self.note(function.operands(value), if reads_other_lanes { Block::ENTRY } else { block });
    }

    fn are_all_within(&self, value: Value, cfg: &Cfg, side: Block) -> bool {
        self.0[value.index()].iter().all(|&block| cfg.region_contains(side, block))
    }
}

pub(crate) fn sink_into_sides(function: &mut Function, cfg: &Cfg) {
    let Some(first) = function.blocks.keys().find(|&block| sides(function, cfg, block).next().is_some()) else {
        return;
    };
    let mut uses = Uses(vec![[Block(u32::MAX), Block::ENTRY]; function.insts.len()]);
    let mut writes = None;
    for block in (first.0..function.blocks.len() as u32).rev().map(Block) {
        let data = &function.blocks[block];
        uses.note(data.exit.operands(), block);
        data.exit.edges().iter().for_each(|edge| uses.note(&edge.args, block));
        if sides(function, cfg, block).next().is_some() {
            let moves = choose_moves(function, cfg, block, &mut uses, &mut writes);
            apply(function, block, &moves);
        } else {
            data.insts.iter().for_each(|&value| uses.note_operands(function, value, block));
        }
    }
}

/// The targets of a block's branch that can take instructions. One that only leads on is left empty, to cost nothing.
fn sides(function: &Function, cfg: &Cfg, block: Block) -> impl Iterator<Item = Block> {
    let edges = if let Exit::Branch(_, edges) = &function.blocks[block].exit { &edges[..] } else { &[] };
    edges.iter().map(|edge| edge.target).filter(move |&side| {
        let is_empty = function.blocks[side].insts.is_empty() && cfg.blocks[side].region_end == side;
        !is_empty && cfg.blocks[side].in_loop == cfg.blocks[block].in_loop
    })
}

/// The instructions that leave `block`, last first, each with its side. Notes the uses of all that the block has.
fn choose_moves(
    function: &Function,
    cfg: &Cfg,
    block: Block,
    uses: &mut Uses,
    writes: &mut Option<Writes>,
) -> Vec<(Value, Block)> {
    let sides: smallvec::SmallVec<[Block; 2]> = sides(function, cfg, block).collect();
    let (mut moves, mut later_writes) = (Vec::new(), 0);
    for &value in function.blocks[block].insts.iter().rev() {
        later_writes += usize::from(function.effects(value) == Effects::Ordered);
        let mut can_move_to = |side: Block| match Location::of_plain_load(function, value) {
            // Kernel arguments are cheapest when they are loaded together.
            Some(load) if is_argument(function, load) => false,
            Some(load) => {
                let writes = writes.get_or_insert_with(|| Writes::of(function));
                !writes.may_change(load, writes.in_block(block).end - later_writes..writes.in_block(side).start)
            }
            None => {
                function.effects(value) == Effects::Pure && !matches!(function[value].op, Op::Input(_) | Op::Result(_))
            }
        };
        let side = sides.iter().copied().find(|&side| uses.are_all_within(value, cfg, side) && can_move_to(side));
        moves.extend(side.map(|side| (value, side)));
        uses.note_operands(function, value, side.unwrap_or(block));
    }
    moves
}

/// Whether a load reads a kernel's arguments, or like data that the dispatch points it to.
fn is_argument(function: &Function, load: Location) -> bool {
    let flags = load.access.flags;
    flags.contains(AccessFlags::DEREFERENCEABLE)
        || flags.contains(AccessFlags::INVARIANT) && matches!(function[load.base].op, Op::Input(_))
}

fn apply(function: &mut Function, block: Block, moves: &[(Value, Block)]) {
    if moves.is_empty() {
        return;
    }
    moves.iter().for_each(|&(value, side)| function.insts[value].block = side);
    function.blocks[block].insts.retain(|&value| function.insts[value].block == block);
    for edge in 0..2 {
        let side = function.blocks[block].exit.edges()[edge].target;
        let arrivals = moves.iter().rev().filter(|&&(_, to)| to == side).map(|&(value, _)| value);
        function.blocks[side].insts.splice(0..0, arrivals);
    }
}
