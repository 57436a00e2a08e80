//! The two high bits of VGPR numbers, which instructions have no room for.
//!
//! A wave with more than 256 VGPRs keeps them in MODE, for each of four operand fields. `s_set_vgpr_msb` sets them.

use crate::{Bank, Class, Form, Format, Inst, Isa, Operand, Reg, Traits};

/// The high bits for sources 0, 1 and 2 and the destination, from the lowest bits on, as `s_set_vgpr_msb` has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VgprMsbs {
    /// Their values.
    pub bits: u8,
    /// Those that matter.
    pub mask: u8,
}

impl VgprMsbs {
    /// The bits that satisfy both, if any do.
    pub fn join(self, other: Self) -> Option<Self> {
        ((self.bits ^ other.bits) & self.mask & other.mask == 0)
            .then_some(Self { bits: self.bits | other.bits, mask: self.mask | other.mask })
    }
}

const DESTINATION: u8 = 3;

impl Isa {
    /// Whether VGPR numbers have high bits.
    #[inline]
    pub fn has_vgpr_msbs(self) -> bool {
        self.subtarget().addressable_vgprs() > 256
    }

    /// The field that completes each destination and then each source. The scales of a WMMA have none.
    fn msb_fields(self, inst: &Inst) -> [Option<u8>; 7] {
        let info = self.info(inst.op);
        let mut fields = [Some(DESTINATION), Some(0), Some(0), Some(1), Some(2), None, None];
        if info.is(Traits::SWAP) || info.class == Class::Buffer || info.has_lds_destination() {
            fields[3] = Some(DESTINATION);
        }
        if let Some(tied) = info.tied {
            fields[2 + usize::from(tied)] = Some(DESTINATION);
        }
        // A dual `v_fmamk` has its addend in the field of source 1, and LLVM gives that field's bits to it.
        if inst.form != Form::Short && info.format == Format::Vop2 && info.second_short_source() == Some(2) {
            fields[4] = Some(1);
        }
        fields
    }

    /// The high bits that `insts`, which issue as one, need. There are none if two operands disagree about a field.
    pub fn vgpr_msbs(self, insts: &[Inst]) -> Option<VgprMsbs> {
        let mut msbs = VgprMsbs::default();
        for inst in insts {
            for (&operand, field) in inst.dst.iter().chain(&inst.src).zip(self.msb_fields(inst)) {
                match (vgpr(operand).map(|reg| (reg.index() >> 8) as u8), field) {
                    (None, _) | (Some(0), None) => {}
                    (Some(_), None) => return None,
                    (Some(high), Some(field)) => {
                        msbs = msbs.join(VgprMsbs { bits: high << (2 * field), mask: 3 << (2 * field) })?
                    }
                }
            }
        }
        Some(msbs)
    }

    /// `inst` with these high bits in place of those of its VGPRs.
    pub fn with_vgpr_msbs(self, inst: &Inst, bits: u8) -> Inst {
        let mut result = *inst;
        for (operand, field) in result.dst.iter_mut().chain(&mut result.src).zip(self.msb_fields(inst)) {
            if let (Operand::Reg(reg, _), Some(field)) = (operand, field)
                && reg.bank() == Bank::Vector
            {
                *reg = Reg::vgpr(u16::from(bits >> (2 * field) & 3) << 8 | reg.index() & 255);
            }
        }
        result
    }
}

fn vgpr(operand: Operand) -> Option<Reg> {
    match operand {
        Operand::Reg(reg, _) if reg.bank() == Bank::Vector => Some(reg),
        _ => None,
    }
}
