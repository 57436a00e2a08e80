//! Lets the scalar ALU read the trap registers that hold a workgroup's IDs, in place of copies of them.
//!
//! Nothing writes those registers while a wave runs. Linear, and a function without such a copy is only scanned.

use smallvec::SmallVec;
use wavelift_isa::{Class, Op, Reg};
use wavelift_mir::virt::{Function, Inst, Opcode, Operand};

/// The result and the source of `inst`, if it copies one of those registers.
fn copy_of_id(function: &Function, inst: &Inst) -> Option<[Operand; 2]> {
    let is_id = |source| [6, 7, 9].into_iter().any(|number| source == Operand::Physical(Reg::TTMP0.plus(number), 1));
    match (inst.opcode, function.defs(inst), function.uses(inst)) {
        (Opcode::Machine(Op::S_MOV_B32), &[copy @ Operand::Virtual { .. }], &[source]) if is_id(source) => {
            Some([copy, source])
        }
        _ => None,
    }
}

pub(super) fn read_in_place(function: &mut Function) {
    let insts = || function.blocks.values().flat_map(|block| &block.insts);
    let mut copies: SmallVec<[[Operand; 2]; 4]> =
        insts().filter_map(|inst| copy_of_id(function, inst)).take(4).collect();
    // One other use keeps the copy, and then nothing is gained.
    let can_read = |inst: &Inst| matches!(inst.opcode, Opcode::Machine(op) if op.info().class == Class::Salu && op.info().tied.is_none());
    copies.retain(|[copy, _]| {
        let is_in = |operands: &[Operand]| operands.iter().any(|operand| operand.vreg() == copy.vreg());
        insts().all(|inst| can_read(inst) || !is_in(function.uses(inst)))
    });
    for [copy, source] in copies {
        for block in function.blocks.values_mut() {
            block.insts.retain(|inst| function.operands[inst.def_range()] != [copy]);
            for inst in &block.insts {
                let uses = function.operands[inst.use_range()].iter_mut();
                uses.filter(|operand| operand.vreg() == copy.vreg()).for_each(|operand| *operand = source);
            }
        }
    }
}
