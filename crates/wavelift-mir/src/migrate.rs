//! Brings virtual machine IR that was stored in an earlier version of the format up to date.

use wavelift_isa::{Bank, Isa, Op};

use crate::virt::{Function, Inst, Opcode, Operand};

/// Version 1 took an inline constant for the low half alone, also where the hardware repeats it in the high half. Each
/// such constant moves to a register.
pub fn from_version_1(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    for block in function.blocks.keys().collect::<Vec<_>>() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            for (index, at) in inst.use_range().enumerate() {
                if let (Opcode::Machine(op), Operand::Inline(code)) = (inst.opcode, function.operands[at])
                    && isa.repeats_inline(op, index)
                    && let Some(bits @ 1..) = wavelift_isa::Operand::Inline(code).value(0, isa.info(op).src[index].ty)
                {
                    let register = function.new_vreg(Bank::Vector, 1);
                    let copy = function.new_inst(
                        Opcode::Machine(Op::V_MOV_B32),
                        &[register],
                        &[Operand::Literal(bits as u32)],
                    );
                    function.blocks[block].insts.push(Inst { origin: inst.origin, ..copy });
                    function.operands[at] = register;
                }
            }
            function.blocks[block].insts.push(inst);
        }
    }
}
