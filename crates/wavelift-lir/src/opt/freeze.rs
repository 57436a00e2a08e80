//! Removes each [`Op::Freeze`], by making its operand one definite value.
//!
//! The builder never looks through a freeze. Later passes may, once all that the operand is computed from has lost its
//! promises and has zero for what was undefined. Needs and keeps a normalized function. Cost: linear.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::rewrite::Replacements;
use crate::{Block, Flags, Function, Op, Type, Value};

/// The promises whose breach makes poison.
const POISONING: Flags = Flags::NUW.union(Flags::NSW).union(Flags::IN_BOUNDS);

pub(crate) fn resolve_freezes(function: &mut Function, cfg: &Cfg) {
    if !std::mem::take(&mut function.may_have.freezes) {
        return;
    }
    let placed = function.blocks.values().flat_map(|block| &block.insts);
    let freezes: Vec<Value> = placed.copied().filter(|&value| function[value].is(Op::Freeze)).collect();
    make_definite(function, cfg, freezes.clone());

    let mut replacements = Replacements::new(function);
    freezes.iter().for_each(|&freeze| replacements.replace(freeze, function.operands(freeze)[0]));
    replacements.apply(function);
    for block in function.blocks.values_mut() {
        block.insts.retain(|&value| !function.insts[value].is(Op::Freeze));
    }
}

/// Takes the promises and undefined values out of all that `pending` is computed from.
pub(super) fn make_definite(function: &mut Function, cfg: &Cfg, mut pending: Vec<Value>) {
    let mut positions = SecondaryMap::<Value, usize>::new();
    for block in function.blocks.values() {
        block.params.iter().enumerate().for_each(|(position, &param)| positions[param] = position);
    }
    let mut is_visited = SecondaryMap::<Value, bool>::new();
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_visited[value], true) {
            continue;
        }
        function.insts[value].flags -= POISONING;
        match function[value].op {
            // What these give is in a register, whatever their operands were.
            Op::Load(_) | Op::Addressed(..) | Op::Call(_) | Op::Assembly(_) => {}
            Op::Param => {
                for &pred in &cfg.blocks[function[value].block].preds {
                    let arg = defined(function, function.blocks[pred].exit.edges()[0].args[positions[value]]);
                    function.blocks[pred].exit.edges_mut()[0].args[positions[value]] = arg;
                    pending.push(arg);
                }
            }
            _ => {
                for place in function[value].operand_range() {
                    function.operands[place] = defined(function, function.operands[place]);
                    pending.push(function.operands[place]);
                }
            }
        }
    }
}

/// Zero in place of an undefined value. Wider ones are only read by matrix instructions, whose lanes may differ anyway.
fn defined(function: &mut Function, value: Value) -> Value {
    let ty = function[value].ty;
    if function[value].is(Op::Undef) && ty != Type::VOID && ty.bits() <= 64 {
        function.create(Op::Const([0; 2]), ty, &[], Block::ENTRY)
    } else {
        value
    }
}
