//! Gives each instruction its shortest encoding, changing to a related operation where that has a shorter one.
//!
//! No result changes, and inline assembly is left as it is. Linear.

use wavelift_isa::{Class, Form, Inst, Isa, Op, Operand};

use crate::phys::{Function, Note};

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    for block in function.blocks.values_mut() {
        for inst in block.insts.iter_mut().filter(|inst| inst.note == Note::None).map(|inst| &mut inst.inst) {
            match isa.info(inst.op).class {
                Class::Valu if inst.form == Form::Full => shrink_vector(isa, inst),
                Class::Salu if inst.src[..2].contains(&Operand::Literal) => shrink_scalar(isa, inst),
                _ => {}
            }
        }
    }
}

fn shrink_vector(isa: Isa, inst: &mut Inst) {
    use Op::*;
    // The operations that add to their destination, that add a literal, and that multiply by one.
    let [accumulate, add_literal, multiply_literal] = match inst.op {
        V_FMA_F32 => [Some(V_FMAC_F32), Some(V_FMAAK_F32), Some(V_FMAMK_F32)],
        V_MAD_F32 => [Some(V_MAC_F32), Some(V_MADAK_F32), Some(V_MADMK_F32)],
        V_FMA_F64 => [Some(V_FMAC_F64), None, None],
        _ => {
            isa.shrink(inst);
            return;
        }
    };
    if !inst.mods.are_default() {
        return;
    }
    let [a, b, addend, ..] = inst.src;
    let op = match addend {
        _ if addend == inst.dst[0] => accumulate,
        Operand::Literal => add_literal,
        _ if a == Operand::Literal || b == Operand::Literal => multiply_literal,
        _ => None,
    };
    let Some(op) = op.filter(|&op| isa.has(op)) else { return };
    for factors in [[a, b], [b, a]] {
        let mut short = Inst { op, form: Form::Short, ..*inst };
        short.src[..2].copy_from_slice(&factors);
        if isa.is_valid(&short) {
            *inst = short;
            return;
        }
    }
}

/// Moves a literal into the 16-bit immediate of a SOPK operation.
fn shrink_scalar(isa: Isa, inst: &mut Inst) {
    use Op::*;
    let value = inst.literal as i32;
    let (signed, unsigned) = (i16::try_from(value).is_ok(), u16::try_from(value).is_ok());
    let other = inst.src[usize::from(inst.src[0] == Operand::Literal)];
    let op = match inst.op {
        S_MOV_B32 if signed => S_MOVK_I32,
        S_ADD_I32 if signed && other == inst.dst[0] => S_ADDK_I32,
        S_MUL_I32 if signed && other == inst.dst[0] => S_MULK_I32,
        _ if !matches!(inst.src, [Operand::Reg(reg, _), Operand::Literal, ..] if reg.0 < 128) => return,
        S_CMP_EQ_I32 | S_CMP_EQ_U32 if signed => S_CMPK_EQ_I32,
        S_CMP_LG_I32 | S_CMP_LG_U32 if signed => S_CMPK_LG_I32,
        S_CMP_EQ_I32 | S_CMP_EQ_U32 if unsigned => S_CMPK_EQ_U32,
        S_CMP_LG_I32 | S_CMP_LG_U32 if unsigned => S_CMPK_LG_U32,
        S_CMP_GT_I32 if signed => S_CMPK_GT_I32,
        S_CMP_GE_I32 if signed => S_CMPK_GE_I32,
        S_CMP_LT_I32 if signed => S_CMPK_LT_I32,
        S_CMP_LE_I32 if signed => S_CMPK_LE_I32,
        S_CMP_GT_U32 if unsigned => S_CMPK_GT_U32,
        S_CMP_GE_U32 if unsigned => S_CMPK_GE_U32,
        S_CMP_LT_U32 if unsigned => S_CMPK_LT_U32,
        S_CMP_LE_U32 if unsigned => S_CMPK_LE_U32,
        _ => return,
    };
    if isa.has(op) {
        let mut short = Inst { dst: inst.dst, ..Inst::new(op) };
        short.src[0] = if op == S_MOVK_I32 { Operand::None } else { other };
        short.mods.imm = value;
        *inst = short;
    }
}
