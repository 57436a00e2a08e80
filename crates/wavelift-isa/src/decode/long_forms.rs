//! Dual pairs with three sources, matrix products with formats or scales, and tensor transfers.

use super::{Bits, Decoder, UNKNOWN};
use crate::error::Fault;
use crate::layout::{self, vop3, vopd3, wmma};
use crate::{Control, Decoded, Flags, Form, Format, Immediate, Isa, Op, Traits, Type};

impl Isa {
    pub(super) fn decode_vopd3(self, bits: Bits) -> Result<Decoded, Fault> {
        let half = |half: usize, form| {
            let op = self.find(Format::Vopd, bits.get(vopd3::OPCODE[half]), form).ok_or(UNKNOWN)?;
            let (mut decoder, fields) = (Decoder::new(self, op, form, bits), vopd3::SRC[half]);
            let info = decoder.info;
            decoder.set_dst(0, bits.get(vopd3::DST[half]))?;
            for index in (0..3).filter(|&index| info.has_source_field(index)) {
                let is_vgpr = index > 0 && info.src[index].ty != Type::Mask;
                decoder.set_src(index, 256 * u32::from(is_vgpr) + bits.get(fields[index]))?;
            }
            let mods = &mut decoder.inst.mods;
            (mods.control, mods.neg) = (Control::Vopd3, bits.byte(vopd3::NEG[half]) & info.negatable());
            mods.imm = if info.immediate == Immediate::Bitop3 { bits.get(fields[2]) as i32 } else { 0 };
            Ok::<_, Fault>(decoder.finish())
        };
        let (first, second) = (half(0, Form::DualX)?, half(1, Form::DualY)?);
        self.dual_words(&first, &second)?;
        Ok(Decoded { first, second: Some(second), size: 12 })
    }

    pub(super) fn loads_wmma_scales(self, opcode: u32) -> bool {
        wmma::LOAD_SCALE.contains(&opcode) && self.has(Op::V_WMMA_SCALE_F32_16X16X128_F8F6F4)
    }

    pub(super) fn decode_scaled_wmma(self, load: u32, scales: Bits) -> Result<Decoded, Fault> {
        let bits = Bits([scales.0[2], scales.0[3], 0, 0]);
        self.format_of(bits.0[0]).filter(|&format| format == Format::Vop3p).ok_or(UNKNOWN)?;
        let opcode = bits.get(layout::prefix_and_opcode(Format::Vop3p, self.family).1);
        let op = self.find(Format::WmmaScale, u32::from(load == wmma::LOAD_SCALE[1]) << 8 | opcode, Form::Full);
        let mut decoder = Decoder::new(self, op.ok_or(UNKNOWN)?, Form::Full, bits);
        decoder.wmma()?;
        let mut control = decoder.inst.mods.control.of_wmma();
        (control.reuse, control.upper_scales) = (scales.gather(&wmma::REUSE), scales.gather(&wmma::UPPER_SCALES));
        control.scale_formats = wmma::SCALE_FORMAT.map(|field| scales.byte(field));
        decoder.inst.mods.control = control.into();
        (0..2).try_for_each(|factor| decoder.set_src(3 + factor, scales.get(vop3::SRC[factor])))?;
        let first = decoder.finish();
        self.words(&first)?;
        Ok(Decoded { first, second: None, size: 16 })
    }
}

impl Decoder {
    pub(super) fn wmma(&mut self) -> Result<(), Fault> {
        let (info, bits, op) = (self.info, self.bits, self.inst.op);
        let (mods, mut control) = (&mut self.inst.mods, crate::WmmaControl::default());
        if info.is(Traits::ANY_FORMAT) {
            let second = bits.byte(vop3::OP_SEL_HI) | bits.byte(vop3::OP_SEL_HI_2) << 2;
            control.formats = [bits.byte(vop3::PACKED_OP_SEL), second];
        } else if op.has_own_reuse_bits() {
            control.reuse = bits.gather(&wmma::REUSE);
            mods.op_sel = bits.byte(vop3::PACKED_OP_SEL) & u8::from(info.is(Traits::INDEX_KEY));
        }
        (mods.control, mods.neg, mods.abs) = (control.into(), bits.byte(vop3::NEG), bits.byte(vop3::ABS));
        mods.flags.set(Flags::CLAMP, bits.is_set(vop3::CLAMP));
        self.long_operands(0)
    }

    pub(super) fn tensor(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let codes = fields.src.map(|field| self.bits.get(field));
        let count = if self.is_null(codes[2]) && self.is_null(codes[3]) { 2 } else { 4 };
        (0..count).try_for_each(|group| self.set_src(group, codes[group]))
    }
}
