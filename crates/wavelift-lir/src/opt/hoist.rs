//! Moves invariant operations out of loops, and shares equal operations between blocks.
//!
//! In optimized input, what is left to move is what lowering made, such as the reciprocal of a divisor or the variable
//! part of an address. In other input it is whole chains, of which only the ends hold registers. A load that may fault moves only if the first iteration is sure to reach it. Needs: no dead code.
//! Cost: linear, times the loop depth for what is hoisted.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_mir::AccessFlags;

use super::writes::{Location, Writes};
use crate::build::ValueTable;
use crate::cfg::{Cfg, Loop, LoopShape};
use crate::effects::Effects;
use crate::rewrite::Replacements;
use crate::{Block, Function, Op, Value};

/// The most values that one loop gains as inputs, each of which holds registers throughout it.
const MAX_HOISTED: u32 = 24;
/// The most registers that hoisted loads may hold besides.
const MAX_LOADED_DWORDS: u8 = 32;
/// How many loads in a chain of pointers can leave a loop.
const ROUNDS: usize = 3;
/// How far a value moves up to be shared between blocks of which neither dominates the other.
const MAX_LEVELS_RAISED: usize = 1;
const MAX_BLOCKS_SPANNED: u32 = 16;

pub(crate) fn hoist(function: &mut Function, cfg: &Cfg) {
    if function.blocks.len() == 1 {
        return;
    }
    let mut room = SecondaryMap::with_default(MAX_HOISTED);
    let mut room_for_loads = SecondaryMap::with_default(MAX_LOADED_DWORDS);
    move_arithmetic(function, cfg, &mut room);
    for _ in 0..ROUNDS {
        if !move_loads(function, cfg, &mut room_for_loads) {
            break;
        }
        move_arithmetic(function, cfg, &mut room);
    }
}

/// Shares equal operations, and lets no loop gain a register.
pub(super) fn share(function: &mut Function, cfg: &Cfg) {
    move_arithmetic(function, cfg, &mut SecondaryMap::new());
}

/// Shares and hoists all that can run anywhere.
fn move_arithmetic(function: &mut Function, cfg: &Cfg, room: &mut SecondaryMap<Loop, u32>) {
    let mut table = ValueTable::with_capacity(function.insts.len() / 2);
    let mut replacements = Replacements::new(function);
    let mut readers = count_readers(function, cfg);
    // The blocks that still list a value which has been raised to serve another.
    let mut left_behind = Vec::new();
    for block in function.blocks.keys() {
        replace_agreed_params(function, cfg, block, &mut replacements);
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let is_in_loop = cfg.blocks[block].in_loop.is_some();
        insts.retain(
            #[inline(always)]
            |&value| {
                if !can_run_anywhere(function, value) {
                    return true;
                }
                let (op, ty, places) = (function[value].op, function[value].ty, function[value].operand_range());
                function.operands[places.clone()]
                    .iter_mut()
                    .for_each(|operand| *operand = replacements.resolve(*operand));
                let (place, equal) = match function.operands[places] {
                    [left, right] if op.is_arithmetic() => table.find_binary(function, op, ty, [left, right]),
                    ref operands => table.find(function, op, ty, operands),
                };
                if let Some(equal) = equal
                    && let Some(home) = shared_home(cfg, function[equal].block, block)
                {
                    let from = std::mem::replace(&mut function.insts[equal].block, home);
                    if from != home {
                        function.blocks[home].insts.push(equal);
                        left_behind.push(from);
                    }
                    let (own, shared) = (function[value], &mut function.insts[equal]);
                    (shared.flags, shared.known) = (shared.flags & own.flags, shared.known.common(own.known));
                    if !readers.is_empty() {
                        readers[equal.index()] += readers[value.index()];
                        forget_reader(function, value, &mut readers);
                    }
                    replacements.replace(value, equal);
                    return false;
                }
                table.insert(place, value);
                let home = if is_in_loop { outermost_home(function, cfg, value, room, &readers) } else { block };
                if home != block {
                    forget_reader(function, value, &mut readers);
                    function.insts[value].block = home;
                    function.blocks[home].insts.push(value);
                }
                home == block
            },
        );
        function.blocks[block].insts = insts;
    }
    left_behind.sort_unstable();
    left_behind.dedup();
    for block in left_behind {
        function.blocks[block].insts.retain(|&value| function.insts[value].block == block);
    }
    replacements.apply(function);
}

/// Replaces the parameters for which, after sharing, every predecessor passes the same value.
fn replace_agreed_params(function: &Function, cfg: &Cfg, block: Block, replacements: &mut Replacements) {
    let preds = &cfg.blocks[block].preds;
    for (index, &param) in function.blocks[block].params.iter().enumerate().filter(|_| preds.len() > 1) {
        let mut args =
            preds.iter().map(|&pred| replacements.resolve(function.blocks[pred].exit.edges()[0].args[index]));
        if let Some(first) = args.next().filter(|&first| args.all(|arg| arg == first)) {
            replacements.replace(param, first);
        }
    }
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

/// How often each value is read in or after a loop. Empty if there is none.
fn count_readers(function: &Function, cfg: &Cfg) -> Vec<u32> {
    let Some(first) = cfg.loops.values().map(|shape| shape.header).min() else { return Vec::new() };
    let mut readers = vec![0; function.insts.len()];
    for block in function.blocks.values().skip(first.index()) {
        let mut count = |values: &[Value]| values.iter().for_each(|it| readers[it.index()] += 1);
        block.insts.iter().for_each(|&value| count(function.operands(value)));
        count(block.exit.operands());
        block.exit.edges().iter().for_each(|edge| count(&edge.args));
    }
    readers
}

fn forget_reader(function: &Function, value: Value, readers: &mut [u32]) {
    function.operands(value).iter().for_each(|it| readers[it.index()] = readers[it.index()].saturating_sub(1));
}

/// Whether a value is folded into its users, or names registers that exist anyway.
fn takes_no_register(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Extract(_) | Op::Result(_) | Op::FNeg(_) | Op::FAbs(_) | Op::SlotAddress(_) | Op::Const(_) | Op::Undef => {
            true
        }
        Op::Add => function.with_constant(value).is_some(),
        _ => false,
    }
}

fn outermost_home(
    function: &Function,
    cfg: &Cfg,
    value: Value,
    room: &mut SecondaryMap<Loop, u32>,
    readers: &[u32],
) -> Block {
    let mut home = function[value].block;
    let operands = function.operands(value);
    for each in cfg.loops_around(home) {
        let shape = &cfg.loops[each];
        if operands.iter().any(|&operand| function[operand].block >= shape.header) {
            break;
        }
        if !takes_no_register(function, value) {
            // The loop no longer holds an operand that only this value has read.
            let is_freed = |operand: &&Value| readers[operand.index()] == 1 && !takes_no_register(function, **operand);
            let freed = operands.iter().filter(is_freed).count() as u32;
            let Some(rest) = (room[each] + freed).checked_sub(1) else { break };
            room[each] = rest;
        }
        home = shape.preheader();
    }
    home
}

/// Moves to its preheader the loads that a loop does not change. Returns whether there was one.
fn move_loads(function: &mut Function, cfg: &Cfg, room: &mut SecondaryMap<Loop, u8>) -> bool {
    let (mut writes, mut has_moved) = (None, false);
    for (each, shape) in cfg.loops.iter() {
        for block in blocks_sure_to_run(function, cfg, shape) {
            let mut moved = Vec::new();
            for index in 0..function.blocks[block].insts.len() {
                let value = function.blocks[block].insts[index];
                let Some(load) = Location::of_plain_load(function, value) else { continue };
                let (address, dwords) = (function.operands(value)[0], function[value].ty.dwords());
                // Those that cannot fault have had their turn as arithmetic.
                if function[address].block >= shape.header || dwords > room[each] || can_run_anywhere(function, value) {
                    continue;
                }
                let writes = writes.get_or_insert_with(|| Writes::of(function));
                if !writes.may_change_or_guard(load, writes.in_loop(shape)) {
                    room[each] -= dwords;
                    function.insts[value].block = shape.preheader();
                    moved.push(value);
                }
            }
            if !moved.is_empty() {
                function.blocks[block].insts.retain(|&value| function.insts[value].block == block);
                function.blocks[shape.preheader()].insts.extend(moved);
                has_moved = true;
            }
        }
    }
    has_moved
}

/// The blocks on every path round a loop that come before any exit, and before any inner loop, which may never end.
fn blocks_sure_to_run(function: &Function, cfg: &Cfg, shape: &LoopShape) -> Vec<Block> {
    let mut sure = Vec::new();
    for block in (shape.header.0..=shape.latch.0).map(Block) {
        if block != shape.header && cfg.loop_headed_by(block).is_some() {
            break;
        }
        sure.extend(cfg.region_contains(block, shape.latch).then_some(block));
        if function.blocks[block].exit.edges().iter().any(|edge| !shape.contains(edge.target)) {
            break;
        }
    }
    sure
}
