//! Dual pairs with three sources.

use std::mem::take;

use super::{Encoder, Words, has_literal};
use crate::error::{Fault, require};
use crate::layout::vopd3;
use crate::{Control, Immediate, Inst, Isa, Type};

impl Isa {
    pub(super) fn vopd3_words(self, x: &Inst, y: &Inst) -> Result<Words, Fault> {
        let mut out = Words { words: [vopd3::PREFIX << 24, 0, 0, 0], count: 3, overflow: 0 };
        for (half, inst) in [x, y].into_iter().enumerate() {
            let mut encoder = Encoder::new(self, inst)?;
            let (info, fields) = (encoder.info, vopd3::SRC[half]);
            let is_vopd3 = take(&mut encoder.mods.control) == Control::Vopd3;
            require(is_vopd3 && self.has_dual_half(inst.op, inst.form, true), "the operation has no such encoding")?;
            require(!has_literal(inst), "a dual pair with three sources cannot have a literal")?;
            out.put(vopd3::OPCODE[half], info.dual.unwrap_or_default());
            out.put(vopd3::DST[half], encoder.vgpr(inst.dst[0])?);
            for index in (0..3).filter(|&index| info.has_source_field(index)) {
                let (operand, is_vgpr) = (inst.src[index], index > 0 && info.src[index].ty != Type::Mask);
                out.put(fields[index], if is_vgpr { encoder.vgpr(operand)? } else { encoder.source(operand)? });
            }
            if info.immediate == Immediate::Bitop3 {
                out.put(fields[2], take(&mut encoder.mods.imm) as u32);
            }
            out.put(vopd3::NEG[half], Encoder::take_bits(&mut encoder.mods.neg, info.negatable()));
            encoder.finish()?;
        }
        require(out.overflow == 0, "an operand or modifier is out of range")?;
        Ok(out)
    }
}
