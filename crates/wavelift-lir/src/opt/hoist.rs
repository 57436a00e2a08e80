//! Moves invariant operations out of loops, and shares equal operations between blocks.
//!
//! Optimized input has had both done; what is left is what lowering made, such as the reciprocal of a divisor or the
//! variable part of an address. Needs: no dead code. Cost: linear, times the loop depth for what is hoisted.

use cranelift_entity::SecondaryMap;
use wavelift_mir::AccessFlags;

use crate::build::ValueTable;
use crate::cfg::{Cfg, Loop};
use crate::effects::Effects;
use crate::rewrite::Replacements;
use crate::{Block, Function, Op, Value};

/// The most values that one loop gains as inputs, each of which holds registers throughout it.
const MAX_HOISTED: u32 = 24;
/// How far a value moves up to be shared between blocks of which neither dominates the other.
const MAX_LEVELS_RAISED: usize = 1;
const MAX_BLOCKS_SPANNED: u32 = 16;

pub(crate) fn hoist(function: &mut Function, cfg: &Cfg) {
    if function.blocks.len() == 1 {
        return;
    }
    let mut table = ValueTable::with_capacity(function.insts.len() / 2);
    let mut replacements = Replacements::new(function);
    let mut room = SecondaryMap::<Loop, u32>::with_default(MAX_HOISTED);
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&value| {
            if !can_run_anywhere(function, value) {
                return true;
            }
            for place in function[value].operand_range() {
                function.operands[place] = replacements.resolve(function.operands[place]);
            }
            let (place, equal) = table.find(function, function[value].op, function[value].ty, function.operands(value));
            if let Some(equal) = equal
                && let Some(home) = shared_home(cfg, function[equal].block, block)
            {
                if std::mem::replace(&mut function.insts[equal].block, home) != home {
                    function.blocks[home].insts.push(equal);
                }
                let (own, shared) = (function[value], &mut function.insts[equal]);
                (shared.flags, shared.known) = (shared.flags & own.flags, shared.known.common(own.known));
                replacements.replace(value, equal);
                return false;
            }
            table.insert(place, value);
            let home = outermost_home(function, cfg, value, &mut room);
            if home != block {
                function.insts[value].block = home;
                function.blocks[home].insts.push(value);
            }
            home == block
        });
        function.blocks[block].insts = insts;
    }
    for (block, data) in function.blocks.iter_mut() {
        data.insts.retain(|&value| function.insts[value].block == block);
    }
    replacements.apply(function);
}

/// Where a value of `earlier` can stand to serve `block` as well: where it is, or else where the two paths part, if
/// that is close by.
fn shared_home(cfg: &Cfg, earlier: Block, block: Block) -> Option<Block> {
    let above = std::iter::successors(Some(earlier), |&each| Some(cfg.blocks[each].parent));
    let home = above.take(MAX_LEVELS_RAISED + 1).find(|&each| cfg.region_contains(each, block))?;
    let is_close = block.0 - home.0 <= MAX_BLOCKS_SPANNED && cfg.blocks[home].in_loop == cfg.blocks[earlier].in_loop;
    ((home == earlier || is_close) && cfg.loops_left(home, block).next().is_none()).then_some(home)
}

fn can_run_anywhere(function: &Function, value: Value) -> bool {
    match (function.effects(value), function[value].op) {
        (Effects::InvariantRead, Op::Load(memory)) => memory.access.flags.contains(AccessFlags::DEREFERENCEABLE),
        (effects, _) => effects == Effects::Pure,
    }
}

fn outermost_home(function: &Function, cfg: &Cfg, value: Value, room: &mut SecondaryMap<Loop, u32>) -> Block {
    let mut home = function[value].block;
    let operands = function.operands(value);
    // These are folded into their users, or name registers that exist anyway.
    let is_free = match function[value].op {
        Op::Extract(_) | Op::Result(_) | Op::FNeg(_) | Op::FAbs(_) | Op::SlotAddress(_) => true,
        Op::Add => function.with_constant(value).is_some(),
        _ => false,
    };
    for each in cfg.loops_around(home) {
        let shape = &cfg.loops[each];
        if operands.iter().any(|&operand| function[operand].block >= shape.header) || !is_free && room[each] == 0 {
            break;
        }
        room[each] -= u32::from(!is_free);
        home = shape.preheader();
    }
    home
}
