//! What a kernel runs on: a processor in a mode, and a number of registers.

use wavelift_isa::{Bank, Inst, Isa, OpInfo, Operand, Reg};
use wavelift_target::{Features, Generation, Subtarget};

use crate::float::Format;
use crate::trap::{Result, Trap};

pub fn illegal_operand(wanted: &str) -> Trap {
    Trap::new(format!("illegal instruction: one of its operands must be {wanted}"))
}

/// The hardware that a kernel runs on, and the registers that its descriptor allocates.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The processor and its mode.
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

    pub(crate) fn generation(&self) -> Generation {
        self.subtarget.generation()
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
        let all = Subtarget::ADDRESSABLE_VGPRS as u16;
        Self { sgprs: self.subtarget.addressable_sgprs() as u16, vgprs: all, agprs: all, ..self }
    }

    /// What `fp8` and `bf8` mean. CDNA 3 has formats of its own; later processors have the OCP ones.
    pub(crate) fn fp8_formats(&self) -> [Format; 2] {
        let is_cdna3 = self.has(Features::GFX940_INSTS) && !self.has(Features::GFX950_INSTS);
        if is_cdna3 { [Format::FP8_FNUZ, Format::BF8_FNUZ] } else { [Format::FP8, Format::BF8] }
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
