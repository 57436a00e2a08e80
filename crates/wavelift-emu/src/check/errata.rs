//! Instructions that encode, but that some processors get wrong.

use wavelift_isa::{Bank, Inst, Op, Operand};
use wavelift_target::Features;

use super::footprint::RegSet;
use crate::operand::Machine;
use crate::trap::{Result, Trap};

pub fn check_errata(machine: &Machine, inst: &Inst) -> Result {
    use Op::*;
    let erratum = match (inst.op, inst.src[0]) {
        (V_MAD_U64_U32 | V_MAD_I64_I32, _)
            if machine.has(Features::MAD_INTRA_FWD_BUG)
                && RegSet::of([inst.src[0], inst.src[1]]).meets_operand(inst.dst[0]) =>
        {
            "a 64-bit multiply-add whose result overlaps a factor"
        }
        (V_LSHLREV_B64 | V_LSHRREV_B64 | V_ASHRREV_I64, Operand::Reg(amount, _))
            if machine.has(Features::GFX90A_INSTS)
                && !machine.has(Features::GFX940_INSTS)
                && amount.bank() == Bank::Vector
                && amount.index() + 1 == machine.vgprs + machine.agprs =>
        {
            "a 64-bit shift whose amount is in the last allocated VGPR"
        }
        _ => return Ok(()),
    };
    Err(Trap::new(format!("erratum: {} gets the wrong result from {erratum}", machine.subtarget.processor)))
}
