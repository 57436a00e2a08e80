//! Converts between an instruction and the explicit operands of one of LLVM's opcodes.

use wavelift_isa::{
    Accepts, Bank, Class, Control, Flags, Form, Format, Immediate, Inst, Isa, Operand, Reg, SDWA_DWORD, Slot, Traits,
    Type,
};
use wavelift_target::Features;
use wavelift_target::architecture::ScalarOffset;

use super::opcodes::{Field, Opcode};
use crate::registers::Register;

// The bits of a source's modifiers. In VOP3P `ABS` is `neg_hi`; elsewhere source 0's `OP_SEL_HI` is the destination's
// `op_sel`.
const NEG: u8 = 1;
const ABS: u8 = 2;
const OP_SEL: u8 = 4;
const OP_SEL_HI: u8 = 8;
const SEXT: u8 = 16;
/// `scale_offset`, among the bits of a cache policy.
const SCALED: i64 = 1 << 11;
/// The destination's bit in `op_sel`.
const DST: usize = 3;

/// An explicit operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Register(Register),
    Integer(i64),
}

fn bit(mask: u8, index: usize) -> u8 {
    mask >> index & 1
}

fn is_packed(isa: Isa, inst: &Inst) -> bool {
    matches!(isa.info(inst.op).format, Format::Vop3p | Format::MfmaScale)
}

/// The operands that `opcode` would have for `inst`. They need not say all of it.
pub(super) fn values(isa: Isa, opcode: &Opcode, inst: &Inst) -> Option<Vec<Value>> {
    opcode.shape().fields.iter().map(|&field| value(isa, field, inst)).collect()
}

fn value(isa: Isa, field: Field, inst: &Inst) -> Option<Value> {
    let (info, mods) = (isa.info(inst.op), inst.mods);
    let operand = |operand, slot, half: bool, index| {
        operand_value(isa, inst, operand, slot, half.then(|| bit(mods.op_sel, index) != 0))
    };
    let number: i64 = match (field, mods.control) {
        (Field::Dst(index, half), _) => return operand(inst.dst[index], info.dst[index], half, DST),
        (Field::Old(half), _) => return operand(inst.dst[0], info.dst[0], half, DST),
        (Field::Src(index, half), _) => return operand(inst.src[index], info.src[index], half, index),
        (Field::Modifiers(index), control) => {
            let high = match index {
                _ if is_packed(isa, inst) => bit(mods.op_sel_hi, index),
                0 => bit(mods.op_sel, DST),
                _ => 0,
            };
            let sext = matches!(control, Control::Sdwa { sext, .. } if sext.get(index) == Some(&true));
            let signs = if info.is(Traits::MFMA) { 0 } else { bit(mods.neg, index) * NEG + bit(mods.abs, index) * ABS };
            (signs + bit(mods.op_sel, index) * OP_SEL + high * OP_SEL_HI + u8::from(sext) * SEXT).into()
        }
        (Field::Ignored, _) => 0,
        (Field::Imm, _) if info.immediate == Immediate::Signed => (mods.imm as i16).into(),
        (Field::Imm, _) if info.format == Format::Sopk && !info.dst[0].exists() && !info.is(Traits::COMPARE) => {
            // LLVM keeps the immediate of a SOPK operation without a result signed, whatever it means.
            (mods.imm as i16).into()
        }
        (Field::Imm, _) if info.immediate != Immediate::None => (mods.imm as u16).into(),
        (Field::Imm, _) => mods.imm.into(),
        (Field::Offset0, _) => (mods.imm & 255).into(),
        (Field::Offset1, _) => (mods.imm >> 8).into(),
        (Field::Cache, _) => {
            let scaled = if mods.flags.contains(Flags::SCALE_OFFSET) { SCALED } else { 0 };
            i64::from(mods.cache | u8::from(returns_by_cache_bit(isa, inst))) | scaled
        }
        (Field::Gds, _) => mods.flags.contains(Flags::GDS).into(),
        (Field::Clamp, _) => mods.flags.contains(Flags::CLAMP).into(),
        (Field::Omod, _) => mods.omod.into(),
        (Field::DppControl, Control::Dpp16 { ctrl, .. }) => ctrl.into(),
        (Field::RowMask, Control::Dpp16 { row_mask, .. }) => row_mask.into(),
        (Field::BankMask, Control::Dpp16 { bank_mask, .. }) => bank_mask.into(),
        (Field::BoundControl, Control::Dpp16 { bound_ctrl, .. }) => bound_ctrl.into(),
        // A swap of lanes has these two in `op_sel`.
        (Field::BoundControl, _) => bit(mods.op_sel, 1).into(),
        (Field::FetchInactive, _) => bit(mods.op_sel, 0).into(),
        (Field::DstSelect, Control::Sdwa { dst_sel, .. }) => dst_sel.into(),
        (Field::DstUnused, Control::Sdwa { dst_unused, .. }) => dst_unused.into(),
        (Field::SrcSelect(index), Control::Sdwa { src_sel, .. }) => src_sel[index].into(),
        (Field::ByteSelect, _) => (mods.op_sel >> 2 | bit(mods.op_sel, 1) | bit(mods.op_sel, 0) << 1).into(),
        (Field::IndexKey, _) => mods.op_sel.into(),
        // A product of doubles has `neg` where others have `blgp`.
        (Field::Blgp, _) if info.is(Traits::NEG) => mods.neg.into(),
        (Field::Cbsz, Control::Matrix { cbsz, .. }) => cbsz.into(),
        (Field::Abid, Control::Matrix { abid, .. }) => abid.into(),
        (Field::Blgp, Control::Matrix { blgp, .. }) => blgp.into(),
        (Field::Cbsz | Field::Abid | Field::Blgp, Control::None) => 0,
        _ => return None,
    };
    Some(Value::Integer(number))
}

/// Whether it is an atomic that returns a value because of the lowest bit of its cache policy.
fn returns_by_cache_bit(isa: Isa, inst: &Inst) -> bool {
    let info = isa.info(inst.op);
    info.is(Traits::ATOMIC) && info.class != Class::Ds && inst.dst[0] != Operand::None
}

fn operand_value(isa: Isa, inst: &Inst, operand: Operand, slot: Slot, half: Option<bool>) -> Option<Value> {
    let is_buffer_offset = isa.info(inst.op).class == Class::Buffer && slot.accepts.contains(Accepts::INLINE);
    let has_null_offset = is_buffer_offset && isa.subtarget().has(Features::RESTRICTED_SOFFSET);
    Some(match operand {
        Operand::None | Operand::Inline(128) if has_null_offset => Value::Register(Register::new(Reg::NULL, 1)),
        Operand::None if is_buffer_offset => Value::Integer(0),
        Operand::None => return None,
        Operand::Reg(first, dwords) => {
            Value::Register(Register { first, dwords, half: half.filter(|_| first.bank() == Bank::Vector) })
        }
        Operand::Inline(..240) => Value::Integer(operand.value(0, Type::B64)? as i64),
        _ => {
            let bits =
                inst.literal64().filter(|_| operand == Operand::Literal).or(operand.value(inst.literal, slot.ty))?;
            Value::Integer(match slot.ty {
                Type::B64 | Type::I64 | Type::F64 | Type::Mask => bits as i64,
                Type::B16 => (bits as i16).into(),
                _ => (bits as i32).into(),
            })
        }
    })
}

/// The instruction that `opcode` means with these operands, or the index of one at fault and the cause.
pub(super) fn inst(isa: Isa, opcode: &Opcode, values: &[Value]) -> Result<Inst, (usize, &'static str)> {
    let (shape, info) = (opcode.shape(), isa.info(opcode.op));
    let mut inst = Inst { form: shape.form, ..Inst::new(opcode.op) };
    inst.mods.flags = shape.flags;
    for (index, (&field, &value)) in shape.fields.iter().zip(values).enumerate() {
        set(isa, &mut inst, field, value).map_err(|cause| (index, cause))?;
    }
    if returns_by_cache_bit(isa, &inst) {
        inst.mods.cache &= !1;
    }
    // What the opcode implies.
    if shape.form == Form::DualY {
        inst.mods.control = Control::Vopd3;
    }
    let vcc = Operand::Reg(Reg::VCC_LO, isa.subtarget().wave.mask_dwords());
    for (operand, slot) in inst.dst.iter_mut().zip(info.dst).chain(inst.src.iter_mut().zip(info.src)) {
        if *operand == Operand::None && slot.ty == Type::Mask && shape.form == Form::Short {
            *operand = vcc;
        }
    }
    if shape.reads_m0 {
        inst.src[0] = Operand::Reg(Reg::M0, 1);
    }
    if info.is(Traits::SWAP) && inst.src[1] == Operand::None {
        inst.src[1] = inst.dst[0];
    }
    if let Some(tied) = info.tied.map(usize::from).filter(|&tied| inst.src[tied] == Operand::None) {
        inst.src[tied] = inst.dst[0];
    }
    if info.class == Class::Smem && inst.mods.imm == 0 && opcode.name.contains("_SGPR_IMM") {
        inst.mods.flags.set(Flags::ZERO_OFFSET, isa.encoding().scalar_offset == ScalarOffset::Flagged);
    }
    let data = if inst.dst[0] == Operand::None { inst.src[1] } else { inst.dst[0] };
    if shape.needs_agprs && !matches!(data, Operand::Reg(reg, _) if reg.bank() == Bank::Accumulator) {
        return Err((0, "this opcode needs AGPRs"));
    } else if shape.is_tied && inst.src[2] != inst.dst[0] {
        return Err((0, "this opcode adds to its destination"));
    } else if shape.formats.is_some_and(|dwords| dwords != [0, 1].map(|index| isa.src_dwords(&inst, index))) {
        return Err((0, "this opcode is for matrices of other formats"));
    }
    Ok(inst)
}

fn set(isa: Isa, inst: &mut Inst, field: Field, value: Value) -> Result<(), &'static str> {
    let info = isa.info(inst.op);
    let number = match (field, value) {
        (Field::Dst(index, half), Value::Register(register)) => {
            inst.dst[index] = register_operand(inst, register, half, DST)?;
            return Ok(());
        }
        (Field::Src(index, half), Value::Register(register)) => {
            inst.src[index] = register_operand(inst, register, half, index)?;
            return Ok(());
        }
        (Field::Old(_), Value::Register(Register { first, dwords, .. })) => {
            return if inst.dst[0] == Operand::Reg(first, dwords) {
                Ok(())
            } else {
                Err("this must be the destination")
            };
        }
        (Field::Dst(..) | Field::Old(_), _) => return Err("expected a register"),
        (Field::Src(index, _), Value::Integer(number)) => {
            // The number is the whole register, which an inline constant that the hardware repeats is not.
            let may_inline = number == 0 || !isa.repeats_inline(inst.op, index);
            let slot = info.src[index];
            let is_long = match slot.ty {
                Type::F64 => number as u32 != 0 || inst.op.info().implies_literal64(),
                Type::B64 | Type::I64 => number >> 31 != 0,
                _ => false,
            };
            let is_inline = slot.accepts != Accepts::LITERAL && Operand::inline(number as u64, slot.ty).is_some();
            inst.src[index] = if is_long && !is_inline && isa.has_literal64(inst.op, inst.form) {
                inst.set_literal64(number as u64);
                Operand::Literal
            } else {
                constant(inst, number, slot, may_inline)?
            };
            return Ok(());
        }
        (_, Value::Integer(number)) => number,
        (_, Value::Register(_)) => return Err("expected an integer"),
    };
    const OUT_OF_RANGE: &str = "the number is out of range";
    let byte = u8::try_from(number).map_err(|_| OUT_OF_RANGE);
    let is_packed = is_packed(isa, inst);
    let mods = &mut inst.mods;
    match field {
        Field::Imm if info.immediate == Immediate::None => mods.imm = number.try_into().map_err(|_| OUT_OF_RANGE)?,
        Field::Imm if !(-0x8000..=0xffff).contains(&number) => return Err(OUT_OF_RANGE),
        Field::Imm if info.immediate == Immediate::Signed => mods.imm = (number as i16).into(),
        Field::Imm => mods.imm = (number as u16).into(),
        Field::Offset0 => mods.imm |= i32::from(byte?),
        Field::Offset1 => mods.imm |= i32::from(byte?) << 8,
        Field::Cache => {
            mods.cache = (number & !SCALED).try_into().map_err(|_| OUT_OF_RANGE)?;
            mods.flags.set(Flags::SCALE_OFFSET, number & SCALED != 0);
        }
        Field::Gds => mods.flags.set(Flags::GDS, number != 0),
        Field::Clamp => mods.flags.set(Flags::CLAMP, number != 0),
        Field::Omod => mods.omod = byte?,
        Field::Modifiers(index) => {
            let has = |flag: u8| byte.map(|byte| u8::from(byte & flag != 0));
            mods.neg |= has(NEG)? << index;
            mods.abs |= has(ABS)? << index;
            mods.op_sel |= has(OP_SEL)? << index;
            if !is_packed {
                mods.op_sel |= (has(OP_SEL_HI)? & u8::from(index == 0)) << DST;
            } else if info.is(Traits::OP_SEL) || info.format == Format::MfmaScale {
                mods.op_sel_hi = mods.op_sel_hi & !(1 << index) | has(OP_SEL_HI)? << index;
            }
            if has(SEXT)? != 0 && index < 2 {
                set_control(&mut mods.control, field, 1)?;
            }
        }
        Field::BoundControl if info.is(Traits::SWAP) => mods.op_sel |= u8::from(number != 0) << 1,
        Field::FetchInactive => mods.op_sel |= u8::from(number != 0),
        // A source's byte is in bits 1 and 0, reversed, and a destination's in bits 2 and 3.
        Field::ByteSelect if info.src[1].exists() => mods.op_sel |= (byte? & 3) << 2,
        Field::ByteSelect => mods.op_sel |= bit(byte?, 0) << 1 | bit(byte?, 1),
        Field::IndexKey => mods.op_sel = byte?,
        Field::Blgp if info.is(Traits::NEG) => mods.neg = byte?,
        Field::Ignored => {}
        _ => set_control(&mut mods.control, field, number.try_into().map_err(|_| OUT_OF_RANGE)?)?,
    }
    Ok(())
}

/// Sets a field of the control word, starting that word if it is the first.
fn set_control(control: &mut Control, field: Field, number: u16) -> Result<(), &'static str> {
    if *control == Control::None {
        *control = match field {
            Field::DppControl => {
                Control::Dpp16 { ctrl: 0, row_mask: 0, bank_mask: 0, bound_ctrl: false, fetch_inactive: false }
            }
            Field::Cbsz => Control::Matrix { cbsz: 0, abid: 0, blgp: 0 },
            _ => Control::Sdwa { dst_sel: SDWA_DWORD, dst_unused: 0, src_sel: [SDWA_DWORD; 2], sext: [false; 2] },
        };
    }
    let byte = u8::try_from(number).map_err(|_| "the number is out of range");
    match (field, control) {
        (Field::DppControl, Control::Dpp16 { ctrl, .. }) => *ctrl = number,
        (Field::RowMask, Control::Dpp16 { row_mask, .. }) => *row_mask = byte?,
        (Field::BankMask, Control::Dpp16 { bank_mask, .. }) => *bank_mask = byte?,
        (Field::BoundControl, Control::Dpp16 { bound_ctrl, .. }) => *bound_ctrl = number != 0,
        (Field::DstSelect, Control::Sdwa { dst_sel, .. }) => *dst_sel = byte?,
        (Field::DstUnused, Control::Sdwa { dst_unused, .. }) => *dst_unused = byte?,
        (Field::SrcSelect(index), Control::Sdwa { src_sel, .. }) => src_sel[index] = byte?,
        (Field::Modifiers(index), Control::Sdwa { sext, .. }) => sext[index] = true,
        (Field::Cbsz, Control::Matrix { cbsz, .. }) => *cbsz = byte?,
        (Field::Abid, Control::Matrix { abid, .. }) => *abid = byte?,
        (Field::Blgp, Control::Matrix { blgp, .. }) => *blgp = byte?,
        _ => return Err("only SDWA extends a source's sign"),
    }
    Ok(())
}

fn register_operand(
    inst: &mut Inst,
    register: Register,
    half: bool,
    op_sel_bit: usize,
) -> Result<Operand, &'static str> {
    match register.half {
        Some(_) if !half => return Err("expected a whole register"),
        high => inst.mods.op_sel |= u8::from(high == Some(true)) << op_sel_bit,
    }
    Ok(Operand::Reg(register.first, register.dwords))
}

fn constant(inst: &mut Inst, number: i64, slot: Slot, may_inline: bool) -> Result<Operand, &'static str> {
    let fits = match slot.ty {
        Type::B64 | Type::I64 | Type::F64 | Type::Mask => true,
        ty if ty.is_16_bit() => (-0x8000..=0xffff).contains(&number),
        _ => (-0x8000_0000..=0xffff_ffff).contains(&number),
    };
    if !fits {
        return Err("the number is too large for the operand");
    }
    if let Some(inline) =
        Operand::inline(number as u64, slot.ty).filter(|_| may_inline && slot.accepts != Accepts::LITERAL)
    {
        return Ok(inline);
    }
    let literal = Operand::literal(number as u64, slot.ty).ok_or("the number is no inline constant and no literal")?;
    if inst.src.contains(&Operand::Literal) && inst.literal != literal {
        return Err("an instruction has only one literal");
    }
    inst.literal = literal;
    Ok(Operand::Literal)
}
