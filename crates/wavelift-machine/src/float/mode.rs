//! The MODE register, which governs rounding, denormals and NaNs.

use super::exact::Exact;
use super::format::{Format, Rounding};

/// A wave's MODE register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// Clamping turns NaN into zero.
    pub const DX10_CLAMP: u32 = 1 << 8;
    /// Signalling NaNs are quieted, minimum and maximum heed them, and output modifiers are off.
    pub const IEEE: u32 = 1 << 9;
    /// An f16 or fp8 result that overflows becomes the largest finite value.
    pub const FP16_OVERFLOW: u32 = 1 << 23;
    /// GFX9: M0 offsets the VGPR operands of vector ALU instructions. Where VGPR numbers have high bits, the emulator sets
    /// it while those are not zero, so that one test finds both.
    pub const VGPR_INDEXING: u32 = 1 << 27;
    /// GFX9: vector instructions are skipped.
    pub const VSKIP: u32 = 1 << 28;

    /// The high bits of VGPR numbers, in the order of `s_set_vgpr_msb`.
    pub(crate) fn vgpr_msbs(self) -> u8 {
        ((self.0 >> 12) as u8).rotate_right(2)
    }

    pub(crate) fn set_vgpr_msbs(&mut self, msbs: u8) {
        self.0 = self.0 & !(255 << 12) | u32::from(msbs.rotate_left(2)) << 12;
        self.set(Self::VGPR_INDEXING, msbs != 0);
    }

    #[inline(always)]
    pub(crate) fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    pub(crate) fn set(&mut self, bit: u32, is_on: bool) {
        self.0 = if is_on { self.0 | bit } else { self.0 & !bit };
    }

    /// The bits that are clear when `format` rounds to nearest.
    pub(crate) fn rounding_bits(format: Format) -> u32 {
        3 << Self::field_shift(format)
    }

    pub(crate) fn rounding(self, format: Format) -> Rounding {
        use Rounding::*;
        [NearestEven, Up, Down, TowardZero][(self.0 >> Self::field_shift(format)) as usize & 3]
    }

    /// Whether a result of `format` that overflows becomes the largest finite value.
    #[inline(always)]
    pub(crate) fn saturates(self, format: Format) -> bool {
        format == Format::F16 && self.has(Self::FP16_OVERFLOW)
    }

    /// Rounds a result as this mode says, and flushes it if it says so.
    pub(crate) fn round(self, format: Format, value: Exact) -> u64 {
        let round = if self.has(Self::denormal_output_bit(format)) { Format::round } else { Format::round_flushing };
        round(format, value, self.rounding(format), self.saturates(format))
    }

    /// The bit that is set when denormal sources of `format` are kept.
    pub(crate) fn denormal_input_bit(format: Format) -> u32 {
        0x10 << Self::field_shift(format)
    }

    /// The bit that is set when denormal results of `format` are kept.
    pub(crate) fn denormal_output_bit(format: Format) -> u32 {
        0x20 << Self::field_shift(format)
    }

    /// f32 has rounding and denormal fields of its own; f16 and f64 share the others.
    fn field_shift(format: Format) -> u32 {
        if format == Format::F32 { 0 } else { 2 }
    }
}
