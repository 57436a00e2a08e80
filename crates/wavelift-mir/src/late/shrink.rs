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
        V_DOT2_F32_F16 | V_DOT4_I32_I8 => return shrink_dot(isa, inst),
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
    shorten(isa, inst, Inst { op, form: Form::Short, ..*inst });
}

/// A dot product that adds to its destination. The two forms differ in what they make of a constant.
fn shrink_dot(isa: Isa, inst: &mut Inst) {
    let op = if inst.op == Op::V_DOT2_F32_F16 { Op::V_DOT2C_F32_F16 } else { Op::V_DOT4C_I32_I8 };
    let [a, b, addend, ..] = inst.src;
    let are_registers = matches!((a, b), (Operand::Reg(..), Operand::Reg(..)));
    if isa.has(op)
        && isa.has_form(op, Form::Short)
        && are_registers
        && addend == inst.dst[0]
        && inst.mods == Inst::new(inst.op).mods
    {
        shorten(isa, inst, Inst { op, form: Form::Short, mods: Inst::new(op).mods, ..*inst });
    }
}

/// Puts `short` in the place of `inst`, if some order of its two factors is valid.
fn shorten(isa: Isa, inst: &mut Inst, mut short: Inst) {
    for _ in 0..2 {
        if isa.is_valid(&short) {
            *inst = short;
            return;
        }
        short.src.swap(0, 1);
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
