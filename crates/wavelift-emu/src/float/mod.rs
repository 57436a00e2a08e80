//! Floating point as AMD GPUs compute it, with the same bits on every host.

mod aligned_dot;
mod division;
mod exact;
mod format;
mod half;
mod ordering;
#[cfg(test)]
mod tests;
mod trigonometry;

pub use aligned_dot::{Adder, AlignedDot};
pub use division::{div_fixup, div_fmas, div_scale};
pub use exact::Exact;
pub use format::{Format, Rounding, power_of_two};
pub use half::Half;
pub use ordering::{Extreme, NanRule, class_of, median, pick};
pub use trigonometry::{cos_of_turns, sin_of_turns, trig_preop};

/// What the three IEEE types have in common.
pub trait Float: Copy + 'static {
    const FORMAT: Format;
    fn from_raw(bits: u64) -> Self;
    fn raw(self) -> u64;
    /// The same value as a double.
    fn widen(self) -> f64;
    /// Rounds to nearest, ties to even.
    fn narrow(value: f64) -> Self;

    #[inline(always)]
    fn is_nan(self) -> bool {
        Self::FORMAT.is_nan(self.raw())
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::from_raw(self.raw() | Self::FORMAT.quiet_bit())
    }

    /// The biased exponent.
    #[inline(always)]
    fn exponent_field(self) -> i32 {
        ((self.raw() & Self::FORMAT.exponent_mask()) >> Self::FORMAT.fraction_bits()) as i32
    }

    fn nearest(value: Exact) -> Self {
        Self::from_raw(Self::FORMAT.nearest(value))
    }
}

macro_rules! impl_float {
    ($type:ty, $format:ident, $from_raw:expr, $raw:expr, $widen:expr, $narrow:expr) => {
        impl Float for $type {
            const FORMAT: Format = Format::$format;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                $from_raw(bits as _)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                u64::from($raw(self))
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                $widen(self)
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                $narrow(value)
            }
        }
    };
}

impl_float!(Half, F16, Half, |half: Half| half.0, |half: Half| f64::from(half.to_f32()), Half::from_f64);
impl_float!(f32, F32, f32::from_bits, f32::to_bits, f64::from, |value| value as f32);
impl_float!(f64, F64, f64::from_bits, f64::to_bits, f64::from, f64::from);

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
    /// GFX9: M0 offsets the VGPR operands of vector ALU instructions.
    pub const VGPR_INDEXING: u32 = 1 << 27;
    /// GFX9: vector instructions are skipped.
    pub const VSKIP: u32 = 1 << 28;

    #[inline(always)]
    pub fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    pub fn set(&mut self, bit: u32, is_on: bool) {
        self.0 = if is_on { self.0 | bit } else { self.0 & !bit };
    }

    /// The bits that are clear when `format` rounds to nearest.
    pub fn rounding_bits(format: Format) -> u32 {
        3 << Self::field_shift(format)
    }

    pub fn rounding(self, format: Format) -> Rounding {
        use Rounding::*;
        [NearestEven, Up, Down, TowardZero][(self.0 >> Self::field_shift(format)) as usize & 3]
    }

    /// Whether a result of `format` that overflows becomes the largest finite value.
    #[inline(always)]
    pub fn saturates(self, format: Format) -> bool {
        format == Format::F16 && self.has(Self::FP16_OVERFLOW)
    }

    /// Rounds a result as this mode says, and flushes it if it says so.
    pub fn round(self, format: Format, value: Exact) -> u64 {
        let round = if self.has(Self::denormal_output_bit(format)) { Format::round } else { Format::round_flushing };
        round(format, value, self.rounding(format), self.saturates(format))
    }

    /// The bit that is set when denormal sources of `format` are kept.
    pub fn denormal_input_bit(format: Format) -> u32 {
        0x10 << Self::field_shift(format)
    }

    /// The bit that is set when denormal results of `format` are kept.
    pub fn denormal_output_bit(format: Format) -> u32 {
        0x20 << Self::field_shift(format)
    }

    /// f32 has rounding and denormal fields of its own; f16 and f64 share the others.
    fn field_shift(format: Format) -> u32 {
        if format == Format::F32 { 0 } else { 2 }
    }
}
