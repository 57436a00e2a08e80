//! Lets one lane make an atomic addition or subtraction for the whole wave, where address and amount are uniform.
//!
//! The hardware would serialize the lanes. Each lane's result is what it would have got had they gone in order.
//! Needs: uniformity. Guarantees: if it changes anything, the function must be normalized again. Cost: linear.

use wavelift_isa::Op as IsaOp;

use super::Editor;
use crate::uniformity::Level;
use crate::{Block, Edge, Op, Predicate, Type, Value};

/// How an atomic combines its amount with memory, if that can be done for many lanes at once.
fn combination(op: IsaOp) -> Option<Op> {
    use IsaOp::*;
    match op {
        GLOBAL_ATOMIC_ADD | GLOBAL_ATOMIC_ADD_X2 | DS_ADD_U32 | DS_ADD_RTN_U32 | DS_ADD_U64 | DS_ADD_RTN_U64 => {
            Some(Op::Add)
        }
        GLOBAL_ATOMIC_SUB | GLOBAL_ATOMIC_SUB_X2 | DS_SUB_U32 | DS_SUB_RTN_U32 | DS_SUB_U64 | DS_SUB_RTN_U64 => {
            Some(Op::Sub)
        }
        _ => None,
    }
}

/// Returns whether it changed an atomic.
pub(crate) fn reduce_atomics(editor: &mut Editor<'_>) -> bool {
    let block_count = editor.builder.blocks.len();
    for block in (0..block_count as u32).map(Block) {
        let reducible = |editor: &Editor<'_>, value: Value| match editor.builder[value].op {
            Op::Addressed(op, _) => combination(op).filter(|_| {
                editor.builder.operands(value).iter().all(|&each| editor.uniformity[each] < Level::Divergent)
            }),
            _ => None,
        };
        if !editor.builder.blocks[block].insts.iter().any(|&value| reducible(editor, value).is_some()) {
            continue;
        }
        let exit = std::mem::take(&mut editor.builder.function.blocks[block].exit);
        for value in editor.reopen(block) {
            match reducible(editor, value) {
                Some(op) => reduce(editor, value, op),
                None => editor.keep(value),
            }
        }
        editor.builder.exit(exit);
    }
    editor.builder.blocks.len() > block_count
}

fn reduce(editor: &mut Editor<'_>, value: Value, op: Op) {
    let builder = &mut editor.builder;
    let (inst, &[address, amount]) = (builder[value], builder.operands(value)) else { return editor.keep(value) };
    builder.set_origin(inst.origin);
    let (all, dwords) = (builder.bool(true), builder.context.subtarget.wave.mask_dwords());
    let active = builder.emit(Op::Ballot, Type::of_dwords(dwords), &[all]);
    let (mut count, mut rank) = (builder.b32(0), builder.b32(0));
    for (index, count_below) in (0..dwords).zip([IsaOp::V_MBCNT_LO_U32_B32, IsaOp::V_MBCNT_HI_U32_B32]) {
        let half = builder.extract(active, index, Type::B32);
        count = builder.machine(IsaOp::V_BCNT_U32_B32, Type::B32, &[half, count]);
        rank = builder.machine(count_below, Type::B32, &[half, rank]);
    }
    let [total, before] = [count, rank].map(|lanes| {
        let lanes = if builder[amount].ty == Type::B64 { builder.widen(lanes, false) } else { lanes };
        builder.mul(amount, lanes)
    });
    let (is_first, first, join) =
        (builder.compare_imm(Predicate::Eq, rank, 0), builder.new_block(), builder.new_block());
    let old = (inst.ty != Type::VOID).then(|| builder.add_param(join, inst.ty));
    let skip = Edge { target: join, args: old.map(|_| builder.undef(inst.ty)).into_iter().collect() };
    builder.branch(is_first, first, skip);
    builder.switch_to(first);
    let result = builder.emit_with(inst.op, inst.ty, &[address, total], inst.flags);
    builder.jump(join, old.map(|_| result).as_slice());
    builder.switch_to(join);
    if let Some(old) = old {
        let old = builder.emit(Op::FirstLane, inst.ty, &[old]);
        let own = builder.emit(op, inst.ty, &[old, before]);
        editor.replacements.replace(value, own);
    }
}
