//! The three IEEE types, behind one trait.

use super::exact::Exact;
use super::format::Format;
use super::half::Half;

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
