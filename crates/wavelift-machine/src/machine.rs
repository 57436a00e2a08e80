//! What a kernel runs on: a processor in a mode, and a number of registers.

use wavelift_isa::{Bank, Element, Inst, Isa, OpInfo, Operand, Reg};
use wavelift_target::architecture::Emulation;
use wavelift_target::{Architecture, Features, Subtarget};

use crate::float::Format;
use crate::trap::{Result, Trap};

pub fn illegal_operand(wanted: &str) -> Trap {
    Trap::new(format!("illegal instruction: one of its operands must be {wanted}"))
}

/// The hardware that a kernel runs on, and the registers that its descriptor allocates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    /// The processor, which must be a supported one, and its mode.
    pub subtarget: Subtarget,
    /// The SGPRs that code may number, without VCC and the other special ones.
    pub sgprs: u16,
    /// The VGPRs.
    pub vgprs: u16,
    /// The AGPRs.
    pub agprs: u16,
}

impl Machine {
    pub(crate) fn isa(&self) -> Isa {
        Isa::new(self.subtarget)
    }

    pub(crate) fn info(&self, inst: &Inst) -> &'static OpInfo {
        self.isa().info(inst.op)
    }

    pub(crate) fn architecture(&self) -> &'static Architecture {
        self.subtarget.architecture()
    }

    pub(crate) fn emulation(&self) -> &'static Emulation {
        &self.architecture().emulation
    }

    pub(crate) fn has(&self, features: Features) -> bool {
        self.subtarget.has(features)
    }

    /// The lanes of a wave.
    pub fn lanes(&self) -> usize {
        self.subtarget.wave.lanes() as usize
    }

    /// The same, with all the registers that an instruction can name.
    pub(crate) fn with_all_registers(self) -> Self {
        let (vgprs, agprs) = (self.subtarget.addressable_vgprs() as u16, Subtarget::ADDRESSABLE_AGPRS as u16);
        Self { sgprs: self.subtarget.addressable_sgprs() as u16, vgprs, agprs, ..self }
    }

    /// The floating-point format that the instruction table means, if it means one.
    pub(crate) fn format_of(&self, element: Element) -> Option<Format> {
        use Element::*;
        let is_fnuz = self.emulation().arithmetic.has_fnuz_formats;
        Some(match element {
            F64 => Format::F64,
            F32 => Format::F32,
            F16 => Format::F16,
            Bf16 => Format::BF16,
            Fp8 if is_fnuz => Format::FP8_FNUZ,
            Bf8 if is_fnuz => Format::BF8_FNUZ,
            Fp8 => Format::FP8,
            Bf8 => Format::BF8,
            Fp6 => Format::FP6,
            Bf6 => Format::BF6,
            Fp4 => Format::FP4,
            Xf32 | F8f6f4 | I64 | U64 | I32 | U32 | I16 | U16 | I8 | Iu8 | Iu4 => return None,
        })
    }

    /// Fails if the operand reaches past the allocation.
    pub(crate) fn check_allocated(&self, operand: Operand) -> Result {
        let Operand::Reg(reg, count) = operand else { return Ok(()) };
        let (prefix, kind, allocated) = match reg.bank() {
            Bank::Scalar if reg >= Reg::VCC_LO => return Ok(()),
            Bank::Scalar => ('s', "SGPRs", self.sgprs),
            Bank::Vector => ('v', "VGPRs", self.vgprs),
            Bank::Accumulator => ('a', "AGPRs", self.agprs),
        };
        let end = reg.index() + u16::from(count);
        if end <= allocated {
            return Ok(());
        }
        let last = end - 1;
        Err(Trap::new(format!("{prefix}{last} is beyond the {allocated} {kind} that the kernel descriptor allocates")))
    }

    /// Where in a wave's rows an operand of at least `count` vector registers starts.
    pub(crate) fn row(&self, operand: Operand, count: usize) -> Result<usize> {
        let Operand::Reg(reg, named) = operand else { return Err(illegal_operand("a vector register")) };
        self.check_allocated(Operand::Reg(reg, named.max(count as u8)))?;
        match reg.bank() {
            Bank::Scalar => Err(illegal_operand("a vector register")),
            Bank::Vector => Ok(reg.index().into()),
            Bank::Accumulator => Ok((self.vgprs + reg.index()).into()),
        }
    }

    /// [`Self::row`] for an operand that may be absent.
    pub(crate) fn optional_row(&self, operand: Operand, count: usize) -> Result<Option<usize>> {
        (operand != Operand::None).then(|| self.row(operand, count)).transpose()
    }
}
