//! From bytes to instructions. Bits that mean nothing to an operation are ignored.

mod long_forms;

use wavelift_target::Features;
use wavelift_target::architecture::{ScalarOffset, ScratchAddress};

use crate::encode::has_literal;
use crate::error::{Fault, require};
use crate::layout::{self, ABSENT, Field, code, dpp, sdwa, sop, vop, vop3, vopd, vopd3};
use crate::table;
use crate::{
    Accepts, Class, Control, Decoded, Error, Flags, Form, Format, Immediate, Inst, Isa, Op, OpInfo, Operand, Reg, Slot,
    Traits, Type,
};

#[derive(Clone, Copy)]
struct Bits([u32; 4]);

impl Bits {
    #[inline]
    fn get(self, field: Field) -> u32 {
        self.0[field.word()] >> field.shift() & field.mask()
    }

    #[inline]
    fn byte(self, field: Field) -> u8 {
        self.get(field) as u8
    }

    #[inline]
    fn is_set(self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// One-bit fields as a mask, the first lowest.
    fn gather(self, fields: &[Field]) -> u8 {
        fields.iter().enumerate().map(|(index, &field)| self.byte(field) << index).sum()
    }
}

const UNKNOWN: Fault = "no compute instruction has this opcode";

impl Isa {
    /// The instruction or dual pair at the start of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> Result<Decoded, Error> {
        let mut bits = Bits([0; 4]);
        for (word, chunk) in bits.0.iter_mut().zip(bytes.as_chunks().0) {
            *word = u32::from_le_bytes(*chunk);
        }
        let whole =
            |decoded: Decoded| require(decoded.size <= bytes.len(), "the code ends within it").map(|()| decoded);
        self.decode_bits(bits).and_then(whole).map_err(|fault| {
            let name = self.subtarget().processor.name;
            Error::at(0, format!("{:#010x} is not a {name} instruction: {fault}", bits.0[0]))
        })
    }

    fn format_of(self, word: u32) -> Option<Format> {
        use Format::{
            Buffer, Ds, Flat, Global, Scratch, Smem, Sop1, Sop2, Sopc, Sopk, Sopp, Tensor, Vop1, Vop2, Vop3, Vop3p,
            Vopc, Vopd,
        };
        let family = self.family;
        let is = |format, bits: u32| (layout::prefix_and_opcode(format, family).0 ^ word) >> (32 - bits) == 0;
        let longest_first = [
            (Vop1, 7),
            (Vopc, 7),
            (Vop2, 1),
            (Sop1, 9),
            (Sopc, 9),
            (Sopp, 9),
            (Sopk, 4),
            (Sop2, 2),
            (Vop3p, layout::details(family).packed_prefix_bits),
            (Vop3, 6),
            (Smem, 6),
            (Ds, 6),
            (Buffer, 6),
            (Vopd, 6),
            (Flat, 6),
            (Tensor, 6),
        ];
        match longest_first.into_iter().find(|&(format, bits)| is(format, bits))?.0 {
            Flat => {
                let prefix = |format| layout::prefix_and_opcode(format, family).0;
                let segment = (prefix(Scratch) ^ prefix(Flat)) * 3;
                [Flat, Scratch, Global].into_iter().find(|&format| (prefix(format) ^ word) & segment == 0)
            }
            format => Some(format),
        }
    }

    fn find(self, format: Format, opcode: u32, form: Form) -> Option<Op> {
        table::with_opcode(self.family, format, opcode).filter(|&op| self.has_form(op, form))
    }

    fn decode_bits(self, bits: Bits) -> Result<Decoded, Fault> {
        let Some(format) = self.format_of(bits.0[0]) else {
            return if bits.0[0] >> 24 == vopd3::PREFIX { self.decode_vopd3(bits) } else { Err(UNKNOWN) };
        };
        let opcode = bits.get(layout::prefix_and_opcode(format, self.family).1);
        let form = if matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc) { Form::Short } else { Form::Full };
        let op = match format {
            Format::Vopd => return self.decode_dual(bits),
            Format::Vop3 => [Format::Vop3, Format::Vop1, Format::Vop2, Format::Vopc].into_iter().find_map(|format| {
                self.find(format, opcode.checked_sub(layout::vop3_base(format, self.family))?, form)
            }),
            Format::Vop3p if self.loads_wmma_scales(opcode) => return self.decode_scaled_wmma(opcode, bits),
            _ => self.find(format, opcode, form),
        };
        let mut decoder = Decoder::new(self, op.ok_or(UNKNOWN)?, form, bits);
        match format {
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp => decoder.scalar()?,
            Format::Vop1 | Format::Vop2 | Format::Vopc => decoder.short()?,
            Format::Vop3 => decoder.vop3()?,
            Format::Vop3p if decoder.info.is(Traits::MFMA) => decoder.mfma()?,
            Format::Vop3p if decoder.inst.op.wmma_cycles().is_some() => decoder.wmma()?,
            Format::Vop3p => decoder.packed()?,
            _ => decoder.memory()?,
        }
        let mut first = decoder.finish();
        if first.op == Op::V_MFMA_LD_SCALE_B32 {
            first = self.decode_scaled_mfma(&first, Bits([bits.0[2], bits.0[3], 0, 0])).unwrap_or(first);
        }
        // The rules of the encoder cover operands of the wrong kind and controls that the operation does not take.
        self.words(&first)?;
        Ok(Decoded { first, second: None, size: self.size(&first) as usize })
    }

    fn decode_scaled_mfma(self, scale: &Inst, bits: Bits) -> Option<Inst> {
        self.format_of(bits.0[0]).filter(|&format| format == Format::Vop3p && bits.get(vop3::ABID) == 1)?;
        let opcode = bits.get(layout::prefix_and_opcode(Format::Vop3p, self.family).1);
        let mut decoder = Decoder::new(self, self.find(Format::MfmaScale, opcode, Form::Full)?, Form::Full, bits);
        decoder.mfma().ok()?;
        let mut inst = decoder.finish();
        inst.src[3..].copy_from_slice(&scale.src[..2]);
        (inst.mods.op_sel, inst.mods.op_sel_hi) = (scale.mods.op_sel, scale.mods.op_sel_hi & 3);
        Some(inst)
    }

    fn decode_dual(self, bits: Bits) -> Result<Decoded, Fault> {
        let dst_x = bits.get(vopd::DST_X);
        let half = |half: usize, form, dst| {
            let op = self.find(Format::Vopd, bits.get(vopd::OPCODE[half]), form);
            let op = op.filter(|&op| self.has_dual_half(op, form, false)).ok_or(UNKNOWN)?;
            let mut decoder = Decoder::new(self, op, form, bits);
            decoder.set_dst(0, dst)?;
            decoder.set_src(0, bits.get(vopd::SRC0[half]))?;
            if let Some(index) = decoder.info.second_short_source() {
                decoder.set_src(index, 256 + bits.get(vopd::SRC1[half]))?;
            }
            decoder.literal(2);
            Ok(decoder.finish())
        };
        let pair = [half(0, Form::DualX, dst_x)?, half(1, Form::DualY, bits.get(vopd::DST_Y) << 1 | !dst_x & 1)?];
        require(pair.iter().all(|half| half.literal64().is_none()), "a dual pair cannot have a literal of 64 bits")?;
        Ok(Decoded { first: pair[0], second: Some(pair[1]), size: self.size_of(&pair) as usize })
    }
}

struct Decoder {
    isa: Isa,
    info: &'static OpInfo,
    bits: Bits,
    inst: Inst,
    has_literal32: bool,
    has_literal64: bool,
}

impl Decoder {
    fn new(isa: Isa, op: Op, form: Form, bits: Bits) -> Self {
        let mut inst = Inst { form, ..Inst::new(op) };
        let info = isa.info(op);
        // Fields overwrite these where the form has them.
        let slots = info.dst.iter().chain(&info.src);
        for (operand, slot) in inst.dst.iter_mut().chain(&mut inst.src).zip(slots) {
            if slot.ty == Type::Mask {
                *operand = Operand::Reg(Reg::VCC_LO, isa.subtarget().wave.mask_dwords());
            } else if slot.accepts == Accepts::LITERAL {
                *operand = Operand::Literal;
            }
        }
        Self { isa, info, bits, inst, has_literal32: false, has_literal64: info.implies_literal64() }
    }

    fn finish(mut self) -> Inst {
        self.isa.repeat_operands(&mut self.inst);
        self.inst
    }

    /// The operand with a nine-bit source code. A slot that takes only AGPRs turns VGPR codes into those.
    fn operand(&self, code: u32, slot: Slot, dwords: u8) -> Result<Operand, Fault> {
        let reg = match code {
            128..=208 | 240..=248 => return Ok(Operand::Inline(code as u8)),
            code::LITERAL => return Ok(Operand::Literal),
            0..256 => layout::scalar_reg(code, self.isa.family).ok_or("an operand code is reserved")?,
            256..512 if slot.accepts != Accepts::AGPR => Reg::vgpr(code as u16 & 255),
            _ => Reg::agpr(code as u16 & 255),
        };
        require(self.isa.is_in_bank(reg, dwords), "an operand runs past the last register")?;
        Ok(Operand::Reg(reg, dwords))
    }

    fn set_src(&mut self, index: usize, mut code: u32) -> Result<(), Fault> {
        if code == code::LITERAL64 && self.isa.has_literal64(self.inst.op, self.inst.form) {
            (code, self.has_literal64) = (code::LITERAL, true);
        } else if code == code::LITERAL {
            self.has_literal32 = true;
        }
        require(!(self.has_literal32 && self.has_literal64), "it has literals of two sizes")?;
        self.inst.src[index] = self.operand(code, self.info.src[index], self.isa.src_dwords(&self.inst, index))?;
        Ok(())
    }

    /// `code` is eight bits, plus 256 for an AGPR.
    fn set_dst(&mut self, index: usize, code: u32) -> Result<(), Fault> {
        let slot = self.info.dst[index];
        if slot.exists() {
            let code = if slot.accepts == Accepts::SGPR { code } else { 256 + code };
            self.inst.dst[index] = self.operand(code, slot, self.isa.dst_dwords(&self.inst, index))?;
        }
        Ok(())
    }

    fn literal(&mut self, word: usize) {
        if has_literal(&self.inst) {
            self.inst.literal = self.bits.0[word];
            if self.has_literal64 {
                self.inst.mods.control = Control::Literal64 { high: self.bits.0[word + 1] };
            }
        }
    }

    fn scalar(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        self.set_dst(0, bits.get(sop::DST))?;
        let mut imm = bits.get(sop::IMM);
        if !matches!(info.format, Format::Sopk | Format::Sopp) {
            let mut fields = sop::SRC.into_iter();
            for (index, field) in (0..3).filter(|&index| info.has_source_field(index)).zip(&mut fields) {
                self.set_src(index, bits.get(field))?;
            }
            imm = fields.next().map_or(0, |field| bits.get(field));
        } else if info.has_source_field(0) {
            self.set_src(0, bits.get(sop::DST))?;
        }
        self.inst.mods.imm = match info.immediate {
            Immediate::None => 0,
            Immediate::Signed | Immediate::Branch => (imm as i16).into(),
            _ => imm as i32,
        };
        self.literal(1);
        Ok(())
    }

    /// Moves the top bit of a 16-bit VGPR operand of a short form to `op_sel`.
    fn split_half(&mut self, code: u32, slot: Slot, op_sel_bit: usize) -> u32 {
        if code < 256 || !slot.ty.is_16_bit() || !self.isa.addresses_halves() {
            return code;
        }
        self.inst.mods.op_sel |= (code as u8 >> 7) << op_sel_bit;
        code & !128
    }

    fn short(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        if info.format != Format::Vopc {
            let dst = self.split_half(256 + bits.get(vop::DST), info.dst[0], 3);
            self.set_dst(0, dst - 256)?;
        }
        if bits.get(vop::SRC0) == code::SDWA {
            return self.sdwa();
        }
        if let Some(index) = info.second_short_source() {
            let src1 = self.split_half(256 + bits.get(vop::SRC1), info.src[index], index);
            self.set_src(index, src1)?;
        }
        if info.src[0].exists() {
            let src0 = self.dpp(bits.get(vop::SRC0), 1);
            let src0 = self.split_half(src0, info.src[0], 0);
            self.set_src(0, src0)?;
        }
        self.literal(1);
        Ok(())
    }

    /// Reads the DPP controls that `src0` may announce, and returns the code of the real source.
    fn dpp(&mut self, src0: u32, word: usize) -> u32 {
        let (bits, mods) = (Bits([self.bits.0[word], 0, 0, 0]), &mut self.inst.mods);
        mods.control = match src0 {
            code::DPP16 => Control::Dpp16 {
                ctrl: bits.get(dpp::CTRL) as u16,
                row_mask: bits.byte(dpp::ROW_MASK),
                bank_mask: bits.byte(dpp::BANK_MASK),
                bound_ctrl: bits.is_set(dpp::BOUND_CTRL),
                fetch_inactive: bits.is_set(dpp::FETCH_INACTIVE) && self.isa.subtarget().has(Features::DPP8),
            },
            code::DPP8 | code::DPP8_FETCH_INACTIVE => {
                Control::Dpp8 { selects: bits.get(dpp::SELECTS), fetch_inactive: src0 != code::DPP8 }
            }
            _ => return src0,
        };
        if src0 == code::DPP16 && self.inst.form == Form::Short {
            (mods.neg, mods.abs) = (bits.gather(&dpp::NEG), bits.gather(&dpp::ABS));
        }
        256 + bits.get(dpp::SRC0)
    }

    fn sdwa(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        let (mut dst_sel, mut dst_unused, mut src_sel, mut sext) = (sdwa::DWORD, 0, [sdwa::DWORD; 2], [false; 2]);
        for index in (0..2).filter(|&index| info.src[index].exists()) {
            let bank = if bits.is_set(sdwa::IS_SCALAR[index]) { 0 } else { 256 };
            self.set_src(index, bank + bits.get(sdwa::SRC[index]))?;
            (src_sel[index], sext[index]) = (bits.byte(sdwa::SRC_SEL[index]), bits.is_set(sdwa::SEXT[index]));
        }
        if info.format != Format::Vopc {
            (dst_sel, dst_unused) = (bits.byte(sdwa::DST_SEL), bits.byte(sdwa::DST_UNUSED));
            self.inst.mods.flags.set(Flags::CLAMP, bits.is_set(sdwa::CLAMP));
            self.inst.mods.omod = bits.byte(sdwa::OMOD);
        } else if bits.is_set(sdwa::HAS_MASK) {
            self.set_dst(0, bits.get(sdwa::MASK))?;
        }
        let known = src_sel.iter().chain([&dst_sel]).all(|&sel| sel <= sdwa::DWORD) && dst_unused < 3;
        require(known, "an SDWA selector is reserved")?;
        let mods = &mut self.inst.mods;
        (mods.neg, mods.abs) = (bits.gather(&sdwa::NEG), bits.gather(&sdwa::ABS));
        mods.control = Control::Sdwa { dst_sel, dst_unused, src_sel, sext };
        Ok(())
    }

    /// The operands of VOP3 and VOP3P. `agprs` has a bit for each source that is an AGPR; bit 3 is the destination.
    fn long_operands(&mut self, agprs: u8) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        self.set_dst(0, bits.get(vop3::DST) + u32::from(agprs >> 3) * 256)?;
        for index in (0..3).filter(|&index| info.has_source_field(index)) {
            let code = bits.get(vop3::SRC[index]);
            let code = if index == 0 { self.dpp(code, 2) } else { code };
            self.set_src(index, if code >= 256 && agprs >> index & 1 != 0 { code + 256 } else { code })?;
        }
        self.literal(2);
        Ok(())
    }

    fn vop3(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        self.long_operands(0)?;
        if info.has_carry_out() {
            self.set_dst(1, bits.get(vop3::CARRY))?;
        }
        let mods = &mut self.inst.mods;
        if !info.has_carry_out() {
            mods.abs = bits.byte(vop3::ABS) & info.negatable();
            mods.op_sel = bits.byte(vop3::OP_SEL) & self.isa.op_sel_bits(self.inst.op);
        }
        mods.neg = bits.byte(vop3::NEG) & info.negatable();
        mods.flags.set(Flags::CLAMP, bits.is_set(vop3::CLAMP));
        if info.immediate == Immediate::ScaleSel {
            mods.imm = bits.get(vop3::OP_SEL) as i32;
        }
        if info.immediate == Immediate::Bitop3 {
            mods.imm = (bits.get(vop3::NEG) | bits.get(vop3::ABS) << 3 | bits.get(vop3::OMOD) << 6) as i32;
        } else {
            mods.omod = bits.byte(vop3::OMOD);
        }
        Ok(())
    }

    fn packed(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        self.long_operands(0)?;
        let (sources, mods) = (info.packed_sources(), &mut self.inst.mods);
        (mods.neg, mods.abs) = (bits.byte(vop3::NEG) & sources, bits.byte(vop3::ABS) & sources);
        mods.op_sel = bits.byte(vop3::PACKED_OP_SEL) & self.isa.op_sel_bits(self.inst.op);
        if info.is(Traits::OP_SEL) {
            mods.op_sel_hi = bits.byte(vop3::OP_SEL_HI) | bits.byte(vop3::OP_SEL_HI_2) << 2 | 7 & !sources;
        }
        mods.flags.set(Flags::CLAMP, bits.is_set(vop3::CLAMP));
        Ok(())
    }

    fn mfma(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        let field_if = |wanted, field| bits.byte(if wanted { field } else { ABSENT });
        self.inst.mods.neg = field_if(info.is(Traits::NEG), vop3::NEG);
        self.inst.mods.control = Control::Matrix {
            cbsz: bits.byte(vop3::CBSZ),
            abid: field_if(!info.is(Traits::ANY_FORMAT), vop3::ABID),
            blgp: field_if(info.is(Traits::BLGP), vop3::BLGP),
        };
        let accumulator = if info.is(Traits::SPARSE) { 0b1000 } else { 0b1100 };
        let in_agprs = bits.is_set(vop3::DST_IS_AGPR) || !layout::details(self.isa.family).marks_agpr_results;
        self.long_operands(bits.gather(&vop3::SRC_IS_AGPR) | (u8::from(in_agprs) * accumulator))
    }

    fn memory(&mut self) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        let fields = layout::memory(info.format, self.isa.family);
        let mods = &mut self.inst.mods;
        let unused = 32 - u32::from(fields.offset.1);
        let signed = *self.isa.offset_range(self.inst.op).start() < 0;
        let offset = bits.get(fields.offset) as i32;
        mods.imm = if signed { offset << unused >> unused } else { offset };
        mods.cache = bits.gather(&fields.cache) | bits.byte(fields.non_volatile) << 5;
        mods.flags = Flags::from_bits_retain(bits.gather(&fields.flags) << 1);
        let agpr = 256 * bits.get(fields.agpr);
        if if info.returns_by_choice() { mods.cache & 1 != 0 } else { !mods.flags.contains(Flags::LDS) } {
            self.set_dst(0, bits.get(fields.dst) + agpr)?;
        }
        match info.class {
            Class::Smem => self.scalar_memory(fields)?,
            Class::Tensor => self.tensor(fields)?,
            _ => self.vector_memory(fields, 256 + agpr)?,
        }
        let is_scaled = bits.is_set(fields.scale_offset) && self.isa.can_scale_offset(&self.inst);
        self.inst.mods.flags.set(Flags::SCALE_OFFSET, is_scaled);
        Ok(())
    }

    fn is_null(&self, code: u32) -> bool {
        layout::scalar_code(Reg::NULL, self.isa.family) == Some(code)
    }

    fn scalar_memory(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        if info.src[0].exists() {
            self.set_src(0, 2 * bits.get(fields.src[0]))?;
        }
        if info.src[2].accepts == Accepts::LITERAL {
            self.inst.literal = bits.get(fields.src[2]);
        } else if info.src[2].exists() {
            self.set_src(2, bits.get(fields.src[2]))?;
        }
        let (mods, mut sgpr) = (&mut self.inst.mods, Some(bits.get(fields.src[1])));
        if !info.src[1].exists() {
            (mods.imm, sgpr) = (0, None);
        } else if self.isa.encoding().scalar_offset == ScalarOffset::Flagged {
            match (bits.is_set(layout::SMEM_HAS_CONSTANT), bits.is_set(layout::SMEM_HAS_SGPR)) {
                (true, true) => mods.flags.set(Flags::ZERO_OFFSET, mods.imm == 0),
                (true, false) => sgpr = None,
                (false, true) => mods.imm = 0,
                (false, false) => (mods.imm, sgpr) = (0, Some(bits.get(fields.offset) & 127)),
            }
        }
        sgpr.filter(|&code| !self.is_null(code)).map_or(Ok(()), |code| self.set_src(1, code))
    }

    fn vector_memory(&mut self, fields: &layout::Memory, data_bank: u32) -> Result<(), Fault> {
        let (info, bits) = (self.info, self.bits);
        if info.src[1].exists() {
            let in_address_field = info.is(Traits::GDS) && !info.src[0].exists();
            let field =
                if info.has_lds_destination() { fields.dst } else { fields.src[usize::from(!in_address_field)] };
            self.set_src(1, data_bank + bits.get(field))?;
        }
        let third = bits.get(fields.src[2]);
        let mut has_vgpr = info.src[0].exists() && self.isa.src_dwords(&self.inst, 0) != 0;
        match info.class {
            _ if !info.src[2].exists() => {}
            Class::Ds => self.set_src(2, data_bank + third)?,
            Class::Buffer => {
                self.set_src(2, third * layout::details(self.isa.family).resource_unit)?;
                self.set_src(3, bits.get(fields.src[3]))?;
            }
            class => {
                if third != code::NO_ADDRESS && !self.is_null(third) {
                    self.set_src(2, third)?;
                }
                if class == Class::Scratch {
                    has_vgpr = match self.isa.encoding().scratch_address {
                        ScratchAddress::ExactlyOne => third == code::NO_ADDRESS || self.is_null(third),
                        ScratchAddress::AtMostOne => self.is_null(third),
                        ScratchAddress::Any => bits.is_set(fields.has_vgpr_address),
                    };
                }
            }
        }
        if has_vgpr { self.set_src(0, 256 + bits.get(fields.src[0])) } else { Ok(()) }
    }
}
