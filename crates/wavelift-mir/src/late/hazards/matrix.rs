//! The wait states after a CDNA matrix instruction, which runs beside later instructions with no interlock.

use wavelift_isa::MatrixPipeline::{Dgemm, Sgemm, Xdl};
use wavelift_isa::{Inst, Isa, MatrixPipeline, MfmaTiming, Op};
use wavelift_target::Features;
use wavelift_target::architecture::MatrixTiming;

/// A matrix instruction, as far as its timing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mfma {
    unit: MatrixPipeline,
    /// How long it takes, in wait states.
    passes: u8,
    /// Whether its result may come as late as on CDNA 4.
    is_late: bool,
    reads_addend_late: bool,
    two_pass_chain: u8,
    overlapping_addend: u8,
    op: Op,
}

impl Mfma {
    /// No rule asks for more.
    pub const MOST_WAIT_STATES: u8 = 20;

    pub fn new(isa: Isa, timing: &MatrixTiming, inst: &Inst) -> Option<Self> {
        let MfmaTiming { pipeline: unit, passes } = isa.mfma_timing(inst)?;
        let is_late = isa.subtarget().has(Features::LATE_MFMA_RESULT_HAZARD);
        // A generic target has CDNA 3's instructions, but must allow for the one that CDNA 4 runs at half the rate.
        let passes = if is_late && inst.op == Op::V_MFMA_F64_16X16X4F64 { 16 } else { passes };
        let MatrixTiming { reads_addend_late, two_pass_chain, overlapping_addend } = *timing;
        Some(Self { unit, passes, is_late, reads_addend_late, two_pass_chain, overlapping_addend, op: inst.op })
    }

    pub fn is_double(self) -> bool {
        self.unit == Dgemm
    }

    /// Before a vector ALU instruction reads the result, a matrix instruction takes it as a factor, or any other than a
    /// matrix instruction overwrites it.
    pub fn before_read(self) -> u8 {
        match self.unit {
            Dgemm if self.passes == 4 => 6,
            Dgemm => self.passes + 3,
            Sgemm => self.passes + 2,
            Xdl => self.passes + 3 + u8::from(self.is_late && self.passes > 2),
        }
    }

    /// Before a memory instruction reads the result.
    pub fn before_memory_read(self) -> u8 {
        match self.unit {
            Dgemm if self.passes == 4 => 9,
            Dgemm => self.before_read().max(18),
            _ => self.before_read(),
        }
    }

    /// Before any other than a matrix instruction overwrites the addend, which the core reads as it goes.
    pub fn before_addend_overwrite(self) -> u8 {
        match self.unit {
            Xdl if self.reads_addend_late && self.passes > 2 => self.passes + 3,
            Xdl => self.passes - 1,
            _ => 0,
        }
    }

    /// Before `next` takes the result as its addend. A chain of one operation on the `same` registers is forwarded.
    /// The manuals would let another operation of equal passes continue it, but gfx950 has been seen not to.
    pub fn before_addend(self, next: Self, same: bool) -> u8 {
        let forwarded = match self.passes {
            4 if self.is_double() => 4,
            2 => self.two_pass_chain,
            _ => 0,
        };
        match (self.unit, next.unit) {
            _ if same && self == next => forwarded,
            (Dgemm, Xdl) => 0,
            (Dgemm, _) => self.passes + u8::from(self.passes > 4),
            // CDNA 3's manual asks for this before the matrix core too, and LLVM does not.
            (Sgemm, _) => self.passes,

            (Xdl, _) => {
                let overlap = self.overlapping_addend.max(u8::from(next.is_double()));
                self.passes + overlap + u8::from(self.is_late && (self.passes > 2 || next.unit == Xdl))
            }
        }
    }
}
