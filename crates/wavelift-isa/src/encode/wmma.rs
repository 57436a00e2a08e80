//! CDNA 5's matrix products, with and without scales.

use std::mem::take;

use super::Encoder;
use crate::error::{Fault, require};
use crate::layout::{vop3, wmma};
use crate::{Control, Element, Flags, Format, Op, Traits, WmmaControl};

impl Op {
    /// Whether this WMMA has the bits of `op_sel` free for hints of reuse.
    pub(crate) fn has_own_reuse_bits(self) -> bool {
        self.matrix().is_some_and(|shape| !matches!(shape.factors[0], Element::F8f6f4 | Element::Fp4))
    }
}

impl Encoder<'_> {
    pub(super) fn wmma(&mut self) -> Result<(), Fault> {
        let rest = self.product()?;
        require(rest == WmmaControl::default(), "a modifier is not allowed here")
    }

    /// Encodes the product itself, and gives the controls that have no place in it.
    fn product(&mut self) -> Result<WmmaControl, Fault> {
        let (op, info, mut control) = (self.inst.op, self.info, self.mods.control.of_wmma());
        if let Control::Wmma(_) = self.mods.control {
            self.mods.control = Control::None;
        }
        self.start(Format::Vop3p, self.opcode & 255, 2);
        self.long_operands()?;
        self.out.put(vop3::NEG, take(&mut self.mods.neg));
        self.out.put(vop3::ABS, take(&mut self.mods.abs));
        let clamp = self.take_flag(Flags::CLAMP, info.is(Traits::CLAMP));
        self.out.put(vop3::CLAMP, clamp);
        let [op_sel, op_sel_hi] = if info.is(Traits::ANY_FORMAT) {
            require(control.formats.iter().all(|&format| format <= 4), "the format of a matrix is reserved")?;
            take(&mut control.formats)
        } else if op.has_own_reuse_bits() {
            let reuse = take(&mut control.reuse);
            let key = Self::take_bits(&mut self.mods.op_sel, u8::from(info.is(Traits::INDEX_KEY)));
            [key | (reuse & 1) << 2, 3 | reuse >> 1 << 2]
        } else {
            [0, 7]
        };
        self.out.put(vop3::PACKED_OP_SEL, op_sel);
        self.out.put(vop3::OP_SEL_HI, op_sel_hi & 3);
        self.out.put(vop3::OP_SEL_HI_2, op_sel_hi >> 2);
        Ok(control)
    }

    pub(super) fn scaled_wmma(&mut self) -> Result<(), Fault> {
        let control = self.product()?;
        require(control.formats == [0; 2], "a modifier is not allowed here")?;
        require(control.scale_formats.iter().all(|&format| format <= 2), "the format of a scale is reserved")?;
        let product = take(&mut self.out);
        self.start(Format::WmmaScale, wmma::LOAD_SCALE[self.opcode as usize >> 8], 2);
        for factor in 0..2 {
            self.out.put(vop3::SRC[factor], self.source(self.inst.src[3 + factor])?);
            self.out.put(wmma::REUSE[factor], control.reuse >> factor & 1);
            self.out.put(wmma::UPPER_SCALES[factor], control.upper_scales >> factor & 1);
            self.out.put(wmma::SCALE_FORMAT[factor], control.scale_formats[factor]);
        }
        // The manual asks for v0 in the unused source.
        self.out.put(vop3::SRC[2], 256_u32);
        self.out.push(product.words[0]);
        self.out.push(product.words[1]);
        self.out.overflow |= product.overflow;
        Ok(())
    }
}
