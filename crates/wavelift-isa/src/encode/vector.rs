//! The vector ALU encodings.

use std::mem::take;

use wavelift_target::Features;

use super::{Encoder, Words, bank, has_literal};
use crate::error::{Fault, require};
use crate::layout::{self, ABSENT, Field, code, dpp, sdwa, vop, vop3};
use crate::{Bank, Control, Flags, Form, Format, Immediate, Inst, Op, Operand, Reg, Traits, Type};

impl Encoder<'_> {
    /// Checks that the masks which a short or dual form implies are VCC.
    #[inline]
    pub(super) fn implied_vcc(&self) -> Result<(), Fault> {
        let is_vcc = |operand| matches!(operand, Operand::Reg(Reg::VCC_LO, _) | Operand::None);
        let carry_in = self.info.src[2].ty != Type::Mask || is_vcc(self.inst.src[2]);
        let carry_out = self.info.is(Traits::SWAP) || is_vcc(self.inst.dst[1]);
        require(carry_in && carry_out, "this form needs VCC as its lane mask")
    }

    /// The eight bits of a VGPR in a short form. From GFX11, the top one chooses the half of a 16-bit operand.
    #[inline]
    fn short_vgpr(&mut self, index: u32, is_16_bit: bool, op_sel_bit: u8) -> Result<u32, Fault> {
        if !is_16_bit || !self.isa.addresses_halves() {
            return Ok(index);
        }
        require(index < 128, "a 16-bit operand of a short form must be below v128")?;
        Ok(index | u32::from(Self::take_bits(&mut self.mods.op_sel, 1 << op_sel_bit) != 0) << 7)
    }

    pub(super) fn short(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        self.start(info.format, self.opcode, 1);
        self.implied_vcc()?;
        self.check_swap()?;
        if info.format != Format::Vopc {
            let dst = self.short_vgpr(self.destination(inst.dst[0])?, info.dst[0].ty.is_16_bit(), 3)?;
            self.out.put(vop::DST, dst);
            self.drop_tied_half();
        }
        if let Control::Sdwa { .. } = self.mods.control {
            return self.sdwa();
        }
        let writes_vcc = matches!(inst.dst[0], Operand::Reg(Reg::VCC_LO, _) | Operand::None);
        require(info.format != Format::Vopc || writes_vcc, "this form needs VCC as its lane mask")?;
        if let Some(index) = info.second_short_source() {
            let src1 = self.short_vgpr(self.vgpr(inst.src[index])?, info.src[index].ty.is_16_bit(), index as u8)?;
            self.out.put(vop::SRC1, src1);
        }
        let mut src0 = self.source(inst.src[0])?;
        if src0 >= 256 {
            src0 = 256 + self.short_vgpr(src0 - 256, info.src[0].ty.is_16_bit(), 0)?;
        }
        let src0 = self.last_word(src0)?;
        self.out.put(vop::SRC0, src0);
        Ok(())
    }

    /// A source that is tied to the destination uses the same half, and has no bit of its own.
    #[inline]
    fn drop_tied_half(&mut self) {
        if self.inst.mods.op_sel & 8 != 0 && self.info.has_tied_half() {
            self.mods.op_sel &= !4;
        }
    }

    #[inline]
    fn check_swap(&mut self) -> Result<(), Fault> {
        if self.info.is(Traits::SWAP) {
            let Inst { dst, src, .. } = *self.inst;
            require(dst[0] == src[1] && dst[1] == src[0], "a swap must read the registers that it writes")?;
        }
        Ok(())
    }

    /// Appends the DPP controls or the literal, if there are any, and returns what goes in the field of source 0.
    #[inline]
    fn last_word(&mut self, src0: u32) -> Result<u32, Fault> {
        let inst = self.inst;
        if let Control::Dpp16 { .. } | Control::Dpp8 { .. } = self.mods.control {
            return self.dpp(src0);
        }
        if has_literal(inst) {
            let allowed = inst.form == Form::Short || self.isa.subtarget().has(Features::VOP3_LITERAL);
            require(allowed, "a VOP3 instruction cannot have a literal on this processor")?;
            self.literal()?;
        }
        Ok(src0)
    }

    fn dpp(&mut self, src0: u32) -> Result<u32, Fault> {
        let inst = self.inst;
        require(self.isa.has_dpp(inst.op, inst.form), "the operation does not take DPP in this form")?;
        require(src0 >= 256 && !has_literal(inst), "DPP needs a VGPR as its first source, and no literal")?;
        let has_dpp8 = self.isa.subtarget().has(Features::DPP8);
        let mut word = Words::default();
        word.put(dpp::SRC0, src0 - 256);
        let marker = match take(&mut self.mods.control) {
            Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                word.put(dpp::CTRL, ctrl);
                word.put(dpp::ROW_MASK, row_mask);
                word.put(dpp::BANK_MASK, bank_mask);
                word.put(dpp::BOUND_CTRL, bound_ctrl);
                word.put(if has_dpp8 { dpp::FETCH_INACTIVE } else { ABSENT }, fetch_inactive);
                if inst.form == Form::Short {
                    self.split_neg_abs(&mut word, dpp::NEG, dpp::ABS);
                }
                code::DPP16
            }
            Control::Dpp8 { selects, fetch_inactive } if has_dpp8 => {
                word.put(dpp::SELECTS, selects);
                if fetch_inactive { code::DPP8_FETCH_INACTIVE } else { code::DPP8 }
            }
            _ => return Err("the processor has no DPP8"),
        };
        self.out.push(word.words[0]);
        self.out.overflow |= word.overflow;
        Ok(marker)
    }

    fn split_neg_abs(&mut self, out: &mut Words, neg: [Field; 2], abs: [Field; 2]) {
        for index in 0..2 {
            let allowed = self.info.negatable() & 1 << index;
            out.put(neg[index], Self::take_bits(&mut self.mods.neg, allowed) != 0);
            out.put(abs[index], Self::take_bits(&mut self.mods.abs, allowed) != 0);
        }
    }

    fn sdwa(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        let Control::Sdwa { dst_sel, dst_unused, src_sel, sext } = take(&mut self.mods.control) else { return Ok(()) };
        require(self.isa.has_sdwa(inst.op), "the operation does not take SDWA")?;
        require(!has_literal(inst), "SDWA cannot have a literal")?;
        let mut out = self.out;
        out.push(0);
        out.put(vop::SRC0, code::SDWA);
        for index in (0..2).filter(|&index| info.src[index].exists()) {
            let code = self.source(inst.src[index])?;
            out.put(sdwa::SRC[index], code & 255);
            out.put(sdwa::IS_SCALAR[index], code < 256);
            out.put(sdwa::SRC_SEL[index], src_sel[index]);
            out.put(sdwa::SEXT[index], sext[index]);
        }
        self.split_neg_abs(&mut out, sdwa::NEG, sdwa::ABS);
        if info.format != Format::Vopc {
            out.put(sdwa::DST_SEL, dst_sel);
            out.put(sdwa::DST_UNUSED, if info.is(Traits::WHOLE_DST) { 0 } else { dst_unused });
            out.put(sdwa::CLAMP, self.take_flag(Flags::CLAMP, true));
            out.put(if info.is(Traits::OMOD) { sdwa::OMOD } else { ABSENT }, take(&mut self.mods.omod));
        } else if !matches!(inst.dst[0], Operand::None | Operand::Reg(Reg::VCC_LO, _)) {
            out.put(sdwa::MASK, self.destination(inst.dst[0])?);
            out.put(sdwa::HAS_MASK, true);
        }
        self.out = out;
        Ok(())
    }

    /// The destination, the sources and the dword that follows them, as VOP3 and VOP3P have them.
    #[inline]
    pub(super) fn long_operands(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        let only_exec = info.format == Format::Vopc && !info.dst[0].exists();
        self.out.put(vop3::DST, if only_exec { Reg::EXEC_LO.0.into() } else { self.destination(inst.dst[0])? });
        let src0 = self.last_word(self.source(inst.src[0])?)?;
        self.out.put(vop3::SRC[0], src0);
        for index in 1..3 {
            if info.has_source_field(index) {
                self.out.put(vop3::SRC[index], self.source(inst.src[index])?);
            }
        }
        Ok(())
    }

    pub(super) fn vop3(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        self.start(Format::Vop3, self.opcode + layout::vop3_base(info.format, self.isa.family), 2);
        self.check_swap()?;
        self.long_operands()?;
        let negatable = info.negatable();
        self.out.put(vop3::NEG, Self::take_bits(&mut self.mods.neg, negatable));
        if info.has_carry_out() {
            self.out.put(vop3::CARRY, self.destination(inst.dst[1])?);
        } else {
            self.out.put(vop3::ABS, Self::take_bits(&mut self.mods.abs, negatable));
            if self.mods.op_sel != 0 {
                self.drop_tied_half();
                self.out.put(vop3::OP_SEL, Self::take_bits(&mut self.mods.op_sel, self.isa.op_sel_bits(inst.op)));
            }
        }
        let clamp = self.take_flag(Flags::CLAMP, info.is(Traits::CLAMP));
        self.out.put(vop3::CLAMP, clamp);
        if info.is(Traits::OMOD) {
            self.out.put(vop3::OMOD, take(&mut self.mods.omod));
        }
        if info.immediate == Immediate::ScaleSel {
            self.out.put(vop3::OP_SEL, take(&mut self.mods.imm) as u32);
        }
        if info.immediate == Immediate::Bitop3 {
            let table = take(&mut self.mods.imm) as u32;
            self.out.put(vop3::NEG, table & 7);
            self.out.put(vop3::ABS, table >> 3 & 7);
            self.out.put(vop3::OMOD, table >> 6);
        }
        Ok(())
    }

    pub(super) fn packed(&mut self) -> Result<(), Fault> {
        let info = self.info;
        self.start(Format::Vop3p, self.opcode, 2);
        self.long_operands()?;
        let sources = info.packed_sources();
        if info.is(Traits::NEG) {
            self.out.put(vop3::NEG, Self::take_bits(&mut self.mods.neg, sources));
            self.out.put(vop3::ABS, Self::take_bits(&mut self.mods.abs, sources));
        }
        self.out.put(vop3::PACKED_OP_SEL, Self::take_bits(&mut self.mods.op_sel, self.isa.op_sel_bits(self.inst.op)));
        // The bits that mean nothing are set, as LLVM has them.
        let op_sel_hi = if info.is(Traits::OP_SEL) { self.mods.op_sel_hi | 7 & !sources } else { 7 };
        self.out.put(vop3::OP_SEL_HI, op_sel_hi & 3);
        self.out.put(vop3::OP_SEL_HI_2, op_sel_hi >> 2);
        let clamp = self.take_flag(Flags::CLAMP, info.is(Traits::CLAMP));
        self.out.put(vop3::CLAMP, clamp);
        Ok(())
    }

    pub(super) fn mfma(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        self.start(Format::Vop3p, self.opcode, 2);
        self.long_operands()?;
        let is_agpr = |operand| bank(operand) == Some(Bank::Accumulator);
        let mixed = !info.is(Traits::SPARSE) && bank(inst.src[2]).is_some() && bank(inst.src[2]) != bank(inst.dst[0]);
        require(!mixed, "the accumulator and the destination must both be VGPRs or both AGPRs")?;
        self.out.put(vop3::DST_IS_AGPR, is_agpr(inst.dst[0]) && layout::details(self.isa.family).marks_agpr_results);
        for index in 0..2 {
            self.out.put(vop3::SRC_IS_AGPR[index], is_agpr(inst.src[index]));
        }
        if let Control::Matrix { cbsz, abid, blgp } = self.mods.control {
            self.mods.control = Control::None;
            self.out.put(vop3::CBSZ, cbsz);
            self.out.put(if info.is(Traits::ANY_FORMAT) { ABSENT } else { vop3::ABID }, abid);
            self.out.put(if info.is(Traits::BLGP) { vop3::BLGP } else { ABSENT }, blgp);
        }
        if info.is(Traits::NEG) {
            self.out.put(vop3::NEG, take(&mut self.mods.neg));
        }
        Ok(())
    }

    pub(super) fn scaled_mfma(&mut self) -> Result<(), Fault> {
        self.mfma()?;
        self.out.put(vop3::ABID, true);
        let mfma = take(&mut self.out);
        self.start(Format::Vop3p, self.isa.entry(Op::V_MFMA_LD_SCALE_B32).opcode.into(), 2);
        for index in 0..2 {
            self.out.put(vop3::SRC[index], self.source(self.inst.src[3 + index])?);
        }
        self.out.put(vop3::PACKED_OP_SEL, Self::take_bits(&mut self.mods.op_sel, 3));
        self.out.put(vop3::OP_SEL_HI, self.mods.op_sel_hi & 3);
        self.out.push(mfma.words[0]);
        self.out.push(mfma.words[1]);
        self.out.overflow |= mfma.overflow;
        Ok(())
    }
}
