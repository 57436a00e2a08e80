//! The wait states after a CDNA matrix instruction, which runs beside later instructions with no interlock.

use wavelift_isa::{Control, Inst, Op, OpInfo, Traits, Type};
use wavelift_target::{Features, Subtarget};

/// The pipeline that a matrix instruction runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    /// XDL: the matrix core.
    Core,
    /// SGEMM: from CDNA 3, products of f32.
    Single,
    /// DGEMM: products of f64.
    Double,
}

/// A matrix instruction, as far as its timing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mfma {
    unit: Unit,
    /// How long it takes, in wait states.
    passes: u8,
    /// The CDNA generation whose timing it has: 2, 3 or 4.
    cdna: u8,
    op: Op,
}

impl Mfma {
    /// No rule asks for more.
    pub const MOST_WAIT_STATES: u8 = 20;

    pub fn new(subtarget: Subtarget, inst: &Inst, info: &OpInfo) -> Self {
        use Op::*;
        let cdna = 2
            + u8::from(subtarget.has(Features::GFX940_INSTS))
            + u8::from(subtarget.has(Features::LATE_MFMA_RESULT_HAZARD));
        let multiplies_f32 = matches!(
            inst.op,
            V_MFMA_F32_32X32X1F32
                | V_MFMA_F32_16X16X1F32
                | V_MFMA_F32_4X4X1F32
                | V_MFMA_F32_32X32X2F32
                | V_MFMA_F32_16X16X4F32
        );
        let unit = match info.dst[0].ty {
            Type::F64 => Unit::Double,
            _ if multiplies_f32 && cdna >= 3 => Unit::Single,
            _ => Unit::Core,
        };
        // A one-block product takes twice as long on CDNA 2, in f32, and with an 8-bit matrix among narrower formats.
        let has_8_bit_matrix =
            info.is(Traits::ANY_FORMAT) && !matches!(inst.mods.control, Control::Matrix { cbsz: 2.., blgp: 2.., .. });
        let slow = u8::from(cdna == 2 || multiplies_f32 || has_8_bit_matrix);
        let passes = match (inst.op, info.dst[0].dwords(subtarget.wave)) {
            (V_MFMA_F64_4X4X4F64, _) => 4,
            (V_MFMA_F64_16X16X4F64, _) => 8 << u8::from(cdna == 4),
            (V_MFMA_F32_4X4X1F32 | V_MFMA_F32_4X4X4F16 | V_MFMA_I32_4X4X4I8, _) => 2,
            (V_MFMA_F32_4X4X4BF16_1K | V_MFMA_F32_4X4X2BF16, _) => 2,
            (V_MFMA_F32_16X16X1F32 | V_MFMA_F32_16X16X4F16 | V_MFMA_I32_16X16X4I8, _) => 8,
            (V_MFMA_F32_16X16X4BF16_1K | V_MFMA_F32_16X16X2BF16, _) => 8,
            (_, 32) => 16,
            (_, 16) => 8 << slow,
            _ => 4 << slow,
        };
        Self { unit, passes, cdna, op: inst.op }
    }

    pub fn is_double(self) -> bool {
        self.unit == Unit::Double
    }

    /// Before a vector ALU instruction reads the result, a matrix instruction takes it as a factor, or any other than a
    /// matrix instruction overwrites it.
    pub fn before_read(self) -> u8 {
        match self.unit {
            Unit::Double if self.passes == 4 => 6,
            Unit::Double => self.passes + 3,
            Unit::Single => self.passes + 2,
            Unit::Core => self.passes + 3 + u8::from(self.cdna == 4 && self.passes > 2),
        }
    }

    /// Before a memory instruction reads the result.
    pub fn before_memory_read(self) -> u8 {
        match self.unit {
            Unit::Double if self.passes == 4 => 9,
            Unit::Double => self.before_read().max(18),
            _ => self.before_read(),
        }
    }

    /// Before any other than a matrix instruction overwrites the addend, which the core reads as it goes.
    pub fn before_addend_overwrite(self) -> u8 {
        match self.unit {
            // AMD's rocRoller has these for CDNA 2, where LLVM has the smaller counts of CDNA 3.
            Unit::Core if self.cdna == 2 && self.passes > 2 => self.passes + 3,
            Unit::Core => self.passes - 1,
            _ => 0,
        }
    }

    /// Before `next` takes the result as its addend. A chain of one operation on the `same` registers is forwarded.
    /// The manuals would let another operation of equal passes continue it, but gfx950 has been seen not to.
    pub fn before_addend(self, next: Self, same: bool) -> u8 {
        let forwarded = match self.passes {
            4 if self.is_double() => 4,
            2 if self.cdna >= 3 => 2,
            _ => 0,
        };
        match (self.unit, next.unit) {
            _ if same && self == next => forwarded,
            (Unit::Double, Unit::Core) => 0,
            (Unit::Double, _) => self.passes + u8::from(self.passes > 4),
            // CDNA 3's manual asks for this before the matrix core too, and LLVM does not.
            (Unit::Single, _) => self.passes,
            (Unit::Core, _) if self.cdna == 2 => self.passes + u8::from(next.is_double()),
            (Unit::Core, _) => {
                self.passes + 1 + u8::from(self.cdna == 4 && (self.passes > 2 || next.unit == Unit::Core))
            }
        }
    }
}
