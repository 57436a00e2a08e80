//! Keeps a wave halted where it does the work of a trap handler that may not run.
//!
//! A halted wave can be resumed, as when its queue is saved and restored, and must not then run on past the trap.
//! Afterwards each `s_sethalt` that follows an `s_trap` is a loop at the end of the function. Linear.

use smallvec::smallvec;
use wavelift_isa::Op;
use wavelift_target::Features;

use crate::late::operands::branch;
use crate::phys::{BlockData, Function, Inst, Note};

pub(in crate::late) fn run(function: &mut Function) {
    if !function.context.subtarget.has(Features::PRIV_ENABLED_TRAP2_NOP_BUG) {
        return;
    }
    let halted = function.blocks.next_key();
    let mut halt = None;
    for block in function.blocks.values_mut() {
        let is = |op| move |inst: &Inst| (inst.inst.op, inst.note) == (op, Note::None);
        let Some(trap) = block.insts.iter().position(is(Op::S_TRAP)) else { continue };
        let Some(at) = block.insts[trap..].iter().position(is(Op::S_SETHALT)).map(|at| trap + at) else { continue };
        let inst = *halt.insert(block.insts[at]);
        block.insts.truncate(at);
        block.insts.push(branch(Op::S_BRANCH, halted, inst.origin));
        block.succs = smallvec![halted];
    }
    if let Some(halt) = halt {
        let insts = vec![halt, branch(Op::S_BRANCH, halted, halt.origin)];
        function.blocks.push(BlockData { insts, succs: smallvec![halted], loop_depth: 1 });
    }
}
