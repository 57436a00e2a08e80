//! Turns boolean parameters of masked blocks into integers where very many of them are on their way at once.
//!
//! Each predecessor adds its lanes to such a boolean, so the wave carries it through every block from the first
//! predecessor on, and the cost is their product. An integer waits in its own lanes' VGPR and costs those blocks nothing.
//!
//! Needs and keeps a normalized function. Cost: linear, times the loop depth for a block with boolean parameters.

use cranelift_entity::EntityRef;

use crate::cfg::Cfg;
use crate::flow::Flow;
use crate::{Block, Function, Op, Predicate, Type, Value};

/// A block that carries more booleans than this is crowded. They would not fit its SGPRs.
const MOST_CARRIED: i64 = 128;
/// A boolean may be carried through so many crowded blocks.
const MOST_CROWDED: u32 = 16;

/// The booleans of a block, and the first block that carries them.
struct Gathering {
    start: Block,
    block: Block,
    booleans: usize,
}

/// Returns whether it changed anything.
pub(crate) fn widen_crowded_params(function: &mut Function, cfg: &Cfg, flow: &Flow) -> bool {
    let mut gatherings = gatherings(function, cfg, flow);
    if gatherings.is_empty() {
        return false;
    }
    let crowded_before = crowded_before(&gatherings, function.blocks.len());
    gatherings.retain(|it| crowded_before[it.block.index()] - crowded_before[it.start.index()] > MOST_CROWDED);
    gatherings.iter().for_each(|gathering| widen_params(function, cfg, gathering.block));
    !gatherings.is_empty()
}

fn gatherings(function: &Function, cfg: &Cfg, flow: &Flow) -> Vec<Gathering> {
    let gathering = |block: Block| {
        let booleans = function.blocks[block].params.iter().filter(|&&param| function[param].ty == Type::BOOL).count();
        let &first = cfg.blocks[block].preds.first().filter(|_| booleans > 0 && flow.blocks[block].masked)?;
        let start = cfg.loops_left(first, block).last().map_or(first, |left| cfg.loops[left].header);
        Some(Gathering { start, block, booleans })
    };
    function.blocks.keys().filter_map(gathering).collect()
}

/// For each block, how many of those before it are crowded.
fn crowded_before(gatherings: &[Gathering], blocks: usize) -> Vec<u32> {
    let mut changes = vec![0; blocks];
    for gathering in gatherings {
        changes[gathering.start.index()] += gathering.booleans as i64;
        changes[gathering.block.index()] -= gathering.booleans as i64;
    }
    let (mut carried, mut crowded) = (0, 0);
    let counts = changes.into_iter().map(|change| {
        let before = crowded;
        carried += change;
        crowded += u32::from(carried > MOST_CARRIED);
        before
    });
    counts.collect()
}

fn widen_params(function: &mut Function, cfg: &Cfg, block: Block) {
    let mut tests = Vec::new();
    for (index, param) in function.blocks[block].params.clone().into_iter().enumerate() {
        if function[param].ty != Type::BOOL {
            continue;
        }
        for &pred in &cfg.blocks[block].preds {
            let integer = widened(function, function.blocks[pred].exit.edges()[0].args[index], pred);
            function.blocks[pred].exit.edges_mut()[0].args[index] = integer;
        }
        let operands = [function.create(Op::Param, Type::B32, &[], block), function.create_b32(0)];
        let test = function.create(Op::Compare(Predicate::Ne), Type::BOOL, &operands, block);
        (function.blocks[block].params[index], function.insts[param]) = (operands[0], function[test]);
        tests.push(param);
    }
    function.blocks[block].insts.splice(..0, tests);
}

/// A boolean as 0 or 1, at the end of `block`.
fn widened(function: &mut Function, boolean: Value, block: Block) -> Value {
    match function[boolean].op {
        Op::Undef => function.create(Op::Undef, Type::B32, &[], Block::ENTRY),
        Op::Const([bit, _]) => function.create_b32(bit & 1),
        _ => {
            let operands = [boolean, function.create_b32(1), function.create_b32(0)];
            let integer = function.create(Op::Select, Type::B32, &operands, block);
            function.blocks[block].insts.push(integer);
            integer
        }
    }
}
