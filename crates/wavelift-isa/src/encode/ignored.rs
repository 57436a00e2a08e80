//! Bits that the hardware ignores, and that LLVM does not always leave as the encoder does.

use super::has_literal;
use crate::layout::vop3;
use crate::{Class, Decoded, Form, Inst, Isa, Operand, Traits};

/// The source code of the inline constant 0.
const ZERO: u32 = 128;

impl Isa {
    /// `bytes`, which are those of `decoded`, with what LLVM writes in ignored bits changed to what the encoder does.
    pub fn usual_bytes(self, decoded: &Decoded, bytes: &[u8]) -> Vec<u8> {
        let mut words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (inst, info) = (&decoded.first, self.info(decoded.first.op));

        if let Some(word) = words.get_mut(1).filter(|_| info.class == Class::Valu && inst.form == Form::Full) {
            for (index, field) in vop3::SRC.into_iter().enumerate() {
                if crate::layout::details(self.family).may_zero_unused_sources
                    && !info.has_source_field(index)
                    && *word >> field.shift() & field.mask() == ZERO
                {
                    *word &= !(field.mask() << field.shift());
                }
            }
        }
        // The code generator may extend the sign of a 16-bit literal, which the assembler never does.
        if let Some(literal) = words.last_mut().filter(|literal| **literal >> 15 == u32::MAX >> 15)
            && decoded.second.is_none()
            && self.reads_half_a_literal(inst)
        {
            *literal &= 0xffff;
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn reads_half_a_literal(self, inst: &Inst) -> bool {
        let info = self.info(inst.op);
        let reads_low_half = |index: usize| info.src[index].ty.is_16_bit() && inst.mods.op_sel >> index & 1 == 0;
        has_literal(inst)
            && !info.is(Traits::MIX)
            && (0..3).filter(|&index| inst.src[index] == Operand::Literal).all(reads_low_half)
    }
}
