//! From instructions to bytes.
//!
//! The encoder refuses whatever its bits cannot express. Each step takes the modifiers that it has encoded out of a
//! copy, so any left at the end have no place in that form.

use std::mem::take;

use wavelift_target::Features;

use crate::error::{Fault, require};
use crate::layout::{self, ABSENT, Field, code, dpp, sdwa, sop, vop, vop3, vopd};
use crate::table::Family;
use crate::{
    Accepts, Bank, Class, Control, Error, Flags, Form, Format, Immediate, Inst, Isa, Modifiers, Op, OpInfo, Operand,
    Reg, Traits,
};

/// The dwords of one instruction.
#[derive(Clone, Copy, Default)]
pub(crate) struct Words {
    words: [u32; 4],
    count: usize,
    /// The bits of every value that was too wide for its field.
    overflow: u32,
}

impl Words {
    #[inline]
    fn put(&mut self, field: Field, value: impl Into<u32>) {
        let value = value.into();
        self.overflow |= value & !field.mask();
        self.words[field.word()] |= value << field.shift();
    }

    #[inline]
    fn push(&mut self, word: u32) {
        self.words[self.count % 4] = word;
        self.count += 1;
    }
}

impl Isa {
    /// Appends the bytes of `insts[0]`, or of the dual pair that it starts, and returns how many instructions that was.
    ///
    /// This fails only if the bits cannot express the instruction; [`validate`](Self::validate) checks the other rules.
    pub fn encode(self, insts: &[Inst], out: &mut Vec<u8>) -> Result<usize, Error> {
        let (words, used) = match insts {
            [] => return Ok(0),
            [x, y, ..] if x.form == Form::DualX => (self.dual_words(x, y), 2),
            [inst, ..] => (self.words(inst), 1),
        };
        let words = words.map_err(|fault| self.error(insts[0].op, fault))?;
        // Copying a fixed size and cutting it back is quicker than copying a variable one.
        let end = out.len() + 4 * words.count;
        out.extend_from_slice(words.words.map(u32::to_le_bytes).as_flattened());
        out.truncate(end);
        Ok(used)
    }

    /// The size of `inst` in bytes. Each half of a dual pair counts 4, and 4 more if it reads the pair's literal.
    #[inline]
    pub fn size(self, inst: &Inst) -> u32 {
        let format = self.info(inst.op).format;
        let extra = has_literal(inst) || !matches!(inst.mods.control, Control::None | Control::Matrix { .. });
        match format.class() {
            Class::Salu | Class::Sopp => 4 + 4 * u32::from(extra),
            Class::Valu if format == Format::MfmaScale => 16,
            Class::Valu => 4 + 4 * u32::from(inst.form == Form::Full) + 4 * u32::from(extra),
            _ => 4 * layout::memory(format, self.family).dwords as u32,
        }
    }

    /// The size of `insts` in bytes, with a literal that both halves of a dual pair read counted once.
    pub fn size_of(self, insts: &[Inst]) -> u32 {
        let shares = |pair: &&[Inst]| pair[0].form == Form::DualX && pair.iter().all(has_literal);
        insts.iter().map(|inst| self.size(inst)).sum::<u32>() - 4 * insts.windows(2).filter(shares).count() as u32
    }

    #[cold]
    pub(crate) fn error(self, op: Op, fault: Fault) -> Error {
        let name = self.subtarget().processor.name;
        Error::at(
            0,
            if self.has(op) {
                format!("{}: {fault}", self.mnemonic(op))
            } else {
                format!("{name} has no {}", op.name())
            },
        )
    }

    pub(crate) fn words(self, inst: &Inst) -> Result<Words, Fault> {
        let mut encoder = Encoder::new(self, inst)?;
        match (encoder.info.format, inst.form) {
            (_, Form::DualX | Form::DualY) => return Err("the other half of the dual pair is missing"),
            (_, Form::Short) => encoder.short()?,
            (Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp, _) => encoder.scalar()?,
            (Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3, _) => encoder.vop3()?,
            (Format::MfmaScale, _) => encoder.scaled_mfma()?,
            (Format::Vop3p, _) if encoder.info.is(Traits::MFMA) => encoder.mfma()?,
            (Format::Vop3p, _) => encoder.packed()?,
            _ => encoder.memory()?,
        }
        encoder.finish()
    }

    pub(crate) fn dual_words(self, x: &Inst, y: &Inst) -> Result<Words, Fault> {
        require(x.form == Form::DualX && y.form == Form::DualY, "the other half of the dual pair is missing")?;
        let mut out = Words::default();
        out.push(layout::prefix_and_opcode(Format::Vopd, self.family).0);
        out.push(0);
        let mut dst = [0; 2];
        for (half, inst) in [x, y].into_iter().enumerate() {
            let encoder = Encoder::new(self, inst)?;
            out.put(vopd::OPCODE[half], encoder.info.dual.unwrap_or_default());
            out.put(vopd::SRC0[half], encoder.source(inst.src[0])?);
            if let Some(index) = encoder.info.second_short_source() {
                out.put(vopd::SRC1[half], vgpr(inst.src[index])?);
            }
            dst[half] = vgpr(inst.dst[0])?;
            encoder.implied_vcc()?;
            encoder.finish()?;
        }
        require((dst[0] ^ dst[1]) & 1 == 1, "one destination of a dual pair must be even and the other odd")?;
        out.put(vopd::DST_X, dst[0]);
        out.put(vopd::DST_Y, dst[1] >> 1);
        match (has_literal(x), has_literal(y)) {
            (true, true) if x.literal != y.literal => return Err("a dual pair has only one literal"),
            (true, _) => out.push(x.literal),
            (_, true) => out.push(y.literal),
            _ => {}
        }
        Ok(out)
    }
}

#[inline]
pub(crate) fn has_literal(inst: &Inst) -> bool {
    inst.src[..3].iter().any(|operand| matches!(operand, Operand::Literal))
}

#[inline]
fn bank(operand: Operand) -> Option<Bank> {
    if let Operand::Reg(reg, _) = operand { Some(reg.bank()) } else { None }
}

#[inline]
fn kind(operand: Operand) -> Accepts {
    match operand {
        Operand::None => Accepts::empty(),
        Operand::Reg(reg, _) => Accepts::from_bits_retain(1 << reg.bank() as u8),
        Operand::Inline(_) => Accepts::INLINE,
        Operand::Literal => Accepts::LITERAL,
    }
}

#[cold]
fn wrong_kind(operand: Operand, accepts: Accepts) -> Fault {
    match (operand, bank(operand)) {
        _ if accepts.is_empty() => "there are too many operands",
        (Operand::None, _) => "an operand is missing",
        (Operand::Literal, _) if accepts.contains(Accepts::INLINE) => "an operand cannot be a literal",
        (_, None) => "an operand cannot be a constant",
        (_, Some(Bank::Scalar)) => "an operand cannot be a scalar register",
        (_, Some(Bank::Vector)) => "an operand cannot be a VGPR",
        (_, Some(Bank::Accumulator)) => "an operand cannot be an AGPR",
    }
}

#[inline]
fn vgpr(operand: Operand) -> Result<u32, Fault> {
    match operand {
        Operand::Reg(reg, _) if reg.bank() == Bank::Vector => Ok(reg.index().into()),
        _ => Err("this form needs a VGPR where there is none"),
    }
}

struct Encoder<'a> {
    isa: Isa,
    inst: &'a Inst,
    info: &'static OpInfo,
    opcode: u32,
    /// The modifiers that are not encoded yet.
    mods: Modifiers,
    out: Words,
}

impl<'a> Encoder<'a> {
    #[inline]
    fn new(isa: Isa, inst: &'a Inst) -> Result<Self, Fault> {
        require(isa.has_form(inst.op, inst.form), "the operation has no such encoding")?;
        let entry = isa.entry(inst.op);
        let info = entry.info();
        // Addresses, and the results of atomics, may be absent; `memory` checks which.
        let optional = !matches!(info.class, Class::Salu | Class::Sopp | Class::Valu);
        let check = |operand, accepts: Accepts, optional: bool| {
            let absent = matches!(operand, Operand::None) && (optional || accepts.is_empty());
            if absent || accepts.intersects(kind(operand)) { Ok(()) } else { Err(wrong_kind(operand, accepts)) }
        };
        for (operand, slot) in inst.dst.into_iter().zip(info.dst) {
            check(operand, slot.accepts, optional)?;
        }
        for (index, (operand, slot)) in inst.src.into_iter().zip(info.src).enumerate() {
            check(operand, slot.accepts, optional || info.is_tied(index))?;
        }
        if let Some(tied) = info.tied {
            let (dst, src) = (inst.dst[0], inst.src[usize::from(tied)]);
            let same = dst == src || dst == Operand::None || src == Operand::None;
            require(same, "the destination must be the same registers as the source that it is tied to")?;
        }
        Ok(Self { isa, inst, info, opcode: entry.opcode.into(), mods: inst.mods, out: Words::default() })
    }

    #[inline]
    fn finish(self) -> Result<Words, Fault> {
        let mods = self.mods;
        require(mods.neg | mods.abs == 0, "neg or abs is not allowed here")?;
        require(mods.op_sel == 0, "op_sel or a high half is not allowed here")?;
        require(mods.imm == 0, "an offset or immediate is not allowed here")?;
        let unused = mods.omod | mods.cache | mods.flags.bits() != 0 || !matches!(mods.control, Control::None);
        require(!unused, "a modifier is not allowed here")?;
        require(self.out.overflow == 0, "an operand or modifier is out of range")?;
        Ok(self.out)
    }

    #[inline]
    fn start(&mut self, format: Format, opcode: u32, dwords: usize) {
        let (prefix, field) = layout::prefix_and_opcode(format, self.isa.family);
        self.out.words[0] = prefix;
        self.out.count = dwords;
        self.out.put(field, opcode);
    }

    #[inline]
    fn take_flag(&mut self, flag: Flags, allowed: bool) -> bool {
        let taken = allowed && self.mods.flags.contains(flag);
        self.mods.flags.set(flag, self.mods.flags.contains(flag) && !taken);
        taken
    }

    #[inline]
    fn take_bits(mask: &mut u8, allowed: u8) -> u8 {
        let taken = *mask & allowed;
        *mask &= !allowed;
        taken
    }

    /// The nine-bit source code of an operand; for a destination, the low eight bits count.
    #[inline]
    fn source(&self, operand: Operand) -> Result<u32, Fault> {
        match operand {
            Operand::None => Ok(0),
            Operand::Reg(reg, _) if reg.bank() == Bank::Scalar => {
                layout::scalar_code(reg, self.isa.family).ok_or("the processor has no such register")
            }
            Operand::Reg(reg, _) => Ok(256 + u32::from(reg.index())),
            Operand::Inline(code @ (128..=208 | 240..=248)) => Ok(code.into()),
            Operand::Inline(_) => Err("there is no such inline constant"),
            Operand::Literal => Ok(code::LITERAL),
        }
    }

    #[inline]
    fn destination(&self, operand: Operand) -> Result<u32, Fault> {
        let code = self.source(operand)?;
        require(code & 0x180 != 128, "the register cannot be written")?;
        Ok(code & 255)
    }

    fn immediate(&mut self) -> Result<u32, Fault> {
        let imm = if self.info.immediate == Immediate::None { 0 } else { take(&mut self.mods.imm) };
        let greatest = if self.info.immediate == Immediate::Branch { 0x7fff } else { 0xffff };
        require((-0x8000..=greatest).contains(&imm), "the immediate or branch distance does not fit in 16 bits")?;
        Ok(imm as u32 & 0xffff)
    }

    fn scalar(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        self.start(info.format, self.opcode, 1);
        let imm = self.immediate()?;
        let mut register = inst.dst[0];
        if matches!(info.format, Format::Sopk | Format::Sopp) {
            self.out.put(sop::IMM, imm);
            if !info.dst[0].exists() && inst.src[0] != Operand::Literal {
                register = inst.src[0];
            }
        } else {
            let mut next = 0;
            for index in (0..3).filter(|&index| info.has_source_field(index)) {
                self.out.put(sop::SRC[next % 2], self.source(inst.src[index])?);
                next += 1;
            }
            // A message or an indexing mode takes the place of the next source.
            self.out.put(sop::SRC[next % 2], imm);
        }
        self.out.put(sop::DST, self.destination(register)?);
        if has_literal(inst) {
            self.out.push(inst.literal);
        }
        Ok(())
    }

    /// Checks that the masks which a short or dual form implies are VCC.
    #[inline]
    fn implied_vcc(&self) -> Result<(), Fault> {
        let is_vcc = |operand| matches!(operand, Operand::Reg(Reg::VCC_LO, _) | Operand::None);
        let carry_in = self.info.src[2].ty != crate::Type::Mask || is_vcc(self.inst.src[2]);
        let carry_out = self.info.is(Traits::SWAP) || is_vcc(self.inst.dst[1]);
        require(carry_in && carry_out, "this form needs VCC as its lane mask")
    }

    /// The eight bits of a VGPR in a short form. From GFX11, the top one chooses the half of a 16-bit operand.
    #[inline]
    fn short_vgpr(&mut self, index: u32, is_16_bit: bool, op_sel_bit: u8) -> Result<u32, Fault> {
        if !is_16_bit || self.isa.family < Family::Rdna3 {
            return Ok(index);
        }
        require(index < 128, "a 16-bit operand of a short form must be below v128")?;
        Ok(index | u32::from(Self::take_bits(&mut self.mods.op_sel, 1 << op_sel_bit) != 0) << 7)
    }

    fn short(&mut self) -> Result<(), Fault> {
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
            let src1 = self.short_vgpr(vgpr(inst.src[index])?, info.src[index].ty.is_16_bit(), index as u8)?;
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
            self.out.push(inst.literal);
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
    fn long_operands(&mut self) -> Result<(), Fault> {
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

    fn vop3(&mut self) -> Result<(), Fault> {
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
        if info.immediate == Immediate::Bitop3 {
            let table = take(&mut self.mods.imm) as u32;
            self.out.put(vop3::NEG, table & 7);
            self.out.put(vop3::ABS, table >> 3 & 7);
            self.out.put(vop3::OMOD, table >> 6);
        }
        Ok(())
    }

    fn packed(&mut self) -> Result<(), Fault> {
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

    fn mfma(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        self.start(Format::Vop3p, self.opcode, 2);
        self.long_operands()?;
        let is_agpr = |operand| bank(operand) == Some(Bank::Accumulator);
        let mixed = !info.is(Traits::SPARSE) && bank(inst.src[2]).is_some() && bank(inst.src[2]) != bank(inst.dst[0]);
        require(!mixed, "the accumulator and the destination must both be VGPRs or both AGPRs")?;
        self.out.put(vop3::DST_IS_AGPR, is_agpr(inst.dst[0]));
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

    fn scaled_mfma(&mut self) -> Result<(), Fault> {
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

    fn memory(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        let fields = layout::memory(info.format, self.isa.family);
        self.start(info.format, self.opcode, fields.dwords);
        self.out.words[1] |= if info.src[2].exists() { fields.fixed } else { 0 };

        let offset = take(&mut self.mods.imm);
        require(offset == 0 || self.isa.offset_range(inst.op).contains(&offset), "the offset is out of range")?;
        self.out.put(fields.offset, offset as u32 & fields.offset.mask());

        let has_dst = inst.dst[0] != Operand::None;
        let mut cache = take(&mut self.mods.cache);
        if info.returns_by_choice() {
            require(has_dst || cache & 1 == 0, "an atomic that returns a value needs a destination")?;
            cache |= u8::from(has_dst);
        } else {
            let to_lds = inst.mods.flags.contains(Flags::LDS);
            require(has_dst == (info.dst[0].exists() && !to_lds), "a load needs either a destination or lds")?;
        }
        let allowed = info.memory_flags();
        let flags = self.mods.flags.intersection(allowed).bits() >> 1;
        self.mods.flags.remove(allowed);
        if cache | flags != 0 {
            self.out.overflow |= u32::from(cache >> 5);
            for index in 0..5 {
                self.out.put(fields.cache[index], cache >> index & 1);
                self.out.put(fields.flags[index], flags >> index & 1);
            }
        }
        self.out.put(fields.dst, self.destination(inst.dst[0])?);
        match info.class {
            Class::Smem => self.scalar_memory(fields),
            _ => self.vector_memory(fields),
        }
    }

    /// The code of a scalar operand that is `null`, or its like, when absent.
    fn scalar_or_null(&self, operand: Operand) -> Result<u32, Fault> {
        self.source(if operand == Operand::None { Operand::Reg(Reg::NULL, 1) } else { operand })
    }

    fn present(&self, index: usize) -> Result<u32, Fault> {
        let operand = self.inst.src[index];
        require(self.info.src[index].exists() == (operand != Operand::None), "an operand is missing")?;
        self.source(operand)
    }

    fn scalar_memory(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        let base = self.present(0)?;
        require(base % 2 == 0, "the base must start at an even register")?;
        self.out.put(fields.src[0], base / 2);
        let data = self.present(2)?;
        self.out.put(fields.src[2], if inst.src[2] == Operand::Literal { inst.literal } else { data });
        let zero_offset = self.take_flag(Flags::ZERO_OFFSET, true);
        if !info.src[1].exists() {
            return require(inst.mods.imm == 0, "an offset or immediate is not allowed here");
        }
        if !self.isa.is_cdna() {
            self.out.put(fields.src[1], self.scalar_or_null(inst.src[1])?);
        } else if inst.src[1] == Operand::None {
            self.out.put(layout::SMEM_HAS_CONSTANT, true);
        } else if inst.mods.imm == 0 && !zero_offset {
            self.out.put(Field(fields.offset.0, 7), self.source(inst.src[1])?);
        } else {
            self.out.put(layout::SMEM_HAS_CONSTANT, true);
            self.out.put(layout::SMEM_HAS_SGPR, true);
            self.out.put(fields.src[1], self.source(inst.src[1])?);
        }
        Ok(())
    }

    fn vector_memory(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let (inst, info, family) = (self.inst, self.info, self.isa.family);
        let data = [inst.dst[0], inst.src[1], if info.class == Class::Ds { inst.src[2] } else { Operand::None }];
        let uses = |wanted| data.iter().any(|&operand| bank(operand) == Some(wanted));
        if uses(Bank::Accumulator) {
            require(!uses(Bank::Vector), "the data and the destination must all be VGPRs or all AGPRs")?;
            require(fields.agpr != ABSENT, "the processor has no AGPRs")?;
            self.out.put(fields.agpr, true);
        }
        // Global wave sync has no address, and keeps its data in that field.
        let in_address_field = info.is(Traits::GDS) && !info.src[0].exists();
        self.out.put(fields.src[usize::from(!in_address_field)], self.present(1)? & 255);
        let has_vgpr = inst.src[0] != Operand::None;
        let needs_vgpr = info.src[0].exists() && self.isa.src_dwords(inst, 0) != 0;
        require(
            has_vgpr == needs_vgpr || info.class == Class::Scratch,
            "the VGPR address does not fit the addressing mode",
        )?;
        self.out.put(fields.src[0], self.source(inst.src[0])? & 255);
        let has_sgpr = inst.src[2] != Operand::None;
        match info.class {
            Class::Ds => self.out.put(fields.src[2], self.present(2)? & 255),
            Class::Buffer if !info.src[2].exists() => {}
            Class::Buffer => {
                let resource = self.present(2)?;
                require(resource % 4 == 0, "the resource must start at a multiple of four")?;
                self.out.put(fields.src[2], if family == Family::Rdna4 { resource } else { resource / 4 });
                let restricted = self.isa.subtarget().has(Features::RESTRICTED_SOFFSET);
                let offset = match inst.src[3] {
                    Operand::None | Operand::Inline(128) if restricted => self.scalar_or_null(Operand::None)?,
                    Operand::None => 128,
                    operand => self.source(operand)?,
                };
                self.out.put(fields.src[3], offset);
            }
            Class::Flat if self.isa.is_cdna() => {}
            class => {
                let one_address = class == Class::Scratch && fields.has_vgpr_address == ABSENT;
                if one_address {
                    let allowed = has_vgpr != has_sgpr || !has_vgpr && family == Family::Rdna2;
                    require(allowed, "the address must be either a VGPR or an SGPR on this processor")?;
                } else if class == Class::Scratch {
                    self.out.put(fields.has_vgpr_address, has_vgpr);
                }
                let no_address = !has_sgpr && (self.isa.is_cdna() || one_address && !has_vgpr);
                let address = if no_address { code::NO_ADDRESS } else { self.scalar_or_null(inst.src[2])? };
                require(no_address || address != code::NO_ADDRESS, "exec_hi cannot be an address")?;
                self.out.put(fields.src[2], address);
            }
        }
        Ok(())
    }
}
