//! A short cut for the usual instruction: a vector ALU operation on whole registers, without modifiers.
//!
//! It declines whatever it is not sure of, and never explains why. Debug builds hold it against the general encoder.

use wavelift_target::Features;

use super::{NOTHING, Words};
use crate::layout::{self, code, vop, vop3};
use crate::{Accepts, Form, Format, Inst, Isa, Operand, Reg, Traits, Type};

impl Isa {
    #[inline]
    pub(super) fn usual_words(self, inst: &Inst) -> Option<Words> {
        let entry = self.entry(inst.op);
        let info = entry.info();
        let is_usual = info.is_regular
            && entry.opcode != u16::MAX
            && inst.mods.are_default()
            && matches!(inst.src, [.., Operand::None, Operand::None])
            && (info.tied.is_none() || inst.src[2] == inst.dst[0]);
        if !is_usual {
            return None;
        }
        let [dst, carry] = [self.usual_code(inst.dst[0], info.kinds[0])?, self.usual_code(inst.dst[1], info.kinds[1])?];
        let first = self.usual_code(inst.src[0], info.kinds[2])?;
        let second = self.usual_code(inst.src[1], info.kinds[3])?;
        let third = self.usual_code(inst.src[2], info.kinds[4])?;
        let has_literal = first == code::LITERAL || second == code::LITERAL || third == code::LITERAL;
        let mut out = Words::default();
        let mut start = |format, opcode: u32, dwords| {
            let (prefix, field) = layout::prefix_and_opcode(format, self.family);
            (out.words[0], out.count) = (prefix, dwords);
            out.put(field, opcode);
        };
        match (inst.form, info.format) {
            (Form::Short, Format::Vop1 | Format::Vop2 | Format::Vopc) => {
                let is_vcc = |operand| matches!(operand, Operand::Reg(Reg::VCC_LO, _) | Operand::None);
                let fits = is_vcc(inst.dst[1])
                    && (info.src[2].ty != Type::Mask || is_vcc(inst.src[2]))
                    && (info.format != Format::Vopc || is_vcc(inst.dst[0]))
                    && (info.format == Format::Vop1 || second >= 256);
                if !fits {
                    return None;
                }
                start(info.format, entry.opcode.into(), 1);
                out.put(vop::DST, if info.format == Format::Vopc { 0 } else { dst & 255 });
                out.put(vop::SRC1, if info.format == Format::Vop1 { 0 } else { second & 255 });
                out.put(vop::SRC0, first);
            }
            (Form::Full, _) if info.dst[0].exists() && !info.is(Traits::SHORT_ONLY) => {
                if has_literal && !self.subtarget().has(Features::VOP3_LITERAL) {
                    return None;
                }
                start(Format::Vop3, u32::from(entry.opcode) + layout::vop3_base(info.format, self.family), 2);
                out.put(vop3::DST, dst & 255);
                out.put(vop3::CARRY, if info.has_carry_out() { carry } else { 0 });
                out.put(vop3::SRC[0], first);
                out.put(vop3::SRC[1], second);
                out.put(vop3::SRC[2], if info.tied.is_some() { 0 } else { third });
            }
            _ => return None,
        }
        if has_literal {
            out.push(inst.literal);
        }
        (out.overflow == 0).then_some(out)
    }

    /// The source code of an operand, if it is of one of `kinds` and is no AGPR or read-only register.
    #[inline(always)]
    fn usual_code(self, operand: Operand, kinds: u8) -> Option<u32> {
        let (kind, code) = match operand {
            Operand::None => (NOTHING, 0),
            Operand::Reg(Reg(number @ 256..512), _) => (Accepts::VGPR.bits(), number.into()),
            Operand::Reg(reg @ Reg(..128), _) => (Accepts::SGPR.bits(), layout::scalar_code(reg, self.family)?),
            Operand::Inline(code @ (128..=208 | 240..=248)) => (Accepts::INLINE.bits(), code.into()),
            Operand::Literal => (Accepts::LITERAL.bits(), code::LITERAL),
            Operand::Reg(..) | Operand::Inline(_) => return None,
        };
        (kind & kinds != 0).then_some(code)
    }
}
