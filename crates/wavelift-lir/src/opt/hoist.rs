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
            let is_at_hand = |home: Block| cfg.region_contains(home, block) && cfg.loops_left(home, block).next().is_none();
            if let Some(equal) = equal.filter(|&equal| is_at_hand(function[equal].block)) {
                let flags = function[value].flags;
                function.insts[equal].flags &= flags;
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
    replacements.apply(function);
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
