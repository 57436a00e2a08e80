//! Lets one lane make an atomic addition or subtraction for the whole wave, where address and amount are uniform.
//!
//! Needs: uniformity. Guarantees: if it changes anything, the function must be normalized again. Cost: linear.

use wavelift_isa::Op as IsaOp;

use super::Editor;
use crate::uniformity::Level;
use crate::{Block, Op, Value};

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
    let election = builder.elect(amount, inst.ty);
    let old = builder.emit_with(inst.op, inst.ty, &[address, election.total], inst.flags);
    if let Some(own) = builder.rejoin(election, op, old) {
        editor.replacements.replace(value, own);
    }
}
