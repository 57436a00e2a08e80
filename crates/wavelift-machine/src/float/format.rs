//! Binary floating-point formats from 4 to 64 bits, and rounding into them.

use super::exact::Exact;
use super::half::Half;

/// How a value that a format cannot hold is rounded. The first four are in the order of the MODE register's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
    /// Adds this fraction of 2^32 of the last place to the magnitude, then truncates.
    Stochastic(u32),
}

/// Which bit patterns of a format are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The greatest exponent holds infinities and NaNs.
    Ieee,
    /// The magnitude of all ones is NaN, and there is no infinity.
    AllOnesIsNan,
    /// What would be negative zero is NaN, and there is no infinity.
    NegativeZeroIsNan,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u8,
    fraction_bits: u8,
    specials: Specials,
}

impl Format {
    pub const F64: Self = Self::new(11, 52, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, Specials::Ieee);
    pub const F16: Self = Self::new(5, 10, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, Specials::Ieee);
    pub const FP8: Self = Self::new(4, 3, Specials::AllOnesIsNan);
    pub const BF8: Self = Self::new(5, 2, Specials::Ieee);
    pub const FP8_FNUZ: Self = Self::new(4, 3, Specials::NegativeZeroIsNan);
    pub const BF8_FNUZ: Self = Self::new(5, 2, Specials::NegativeZeroIsNan);
    pub const FP6: Self = Self::new(2, 3, Specials::None);
    pub const BF6: Self = Self::new(3, 2, Specials::None);
    pub const FP4: Self = Self::new(2, 1, Specials::None);

    const fn new(exponent_bits: u8, fraction_bits: u8, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, specials }
    }

    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits as u32 + self.fraction_bits as u32
    }

    pub const fn fraction_bits(self) -> u32 {
        self.fraction_bits as u32
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The exponent field, which is also the pattern of infinity in an IEEE format.
    pub const fn exponent_mask(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    pub const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - !matches!(self.specials, Specials::NegativeZeroIsNan) as i32
    }

    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    /// The NaN that an invalid operation gives. AMD's has its sign bit set.
    pub const fn default_nan(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() | self.exponent_mask() | self.quiet_bit(),
            Specials::NegativeZeroIsNan => self.sign_bit(),
            Specials::AllOnesIsNan | Specials::None => 2 * self.sign_bit() - 1,
        }
    }

    #[inline(always)]
    pub const fn is_nan(self, bits: u64) -> bool {
        let magnitude = bits & (self.sign_bit() - 1);
        match self.specials {
            Specials::Ieee => magnitude > self.exponent_mask(),
            Specials::AllOnesIsNan => magnitude == self.sign_bit() - 1,
            Specials::NegativeZeroIsNan => magnitude == 0 && bits & self.sign_bit() != 0,
            Specials::None => false,
        }
    }

    /// Turns a NaN of the IEEE format `from` into this one, with its sign and leading payload bits.
    pub const fn nan_from(self, from: Self, bits: u64) -> u64 {
        let payload = (bits << (64 - from.fraction_bits)) >> (64 - self.fraction_bits);
        let sign = if bits & from.sign_bit() != 0 { self.sign_bit() } else { 0 };
        sign | self.exponent_mask() | payload
    }

    /// Replaces a denormal with the zero of its sign.
    pub const fn flush(self, bits: u64) -> u64 {
        if bits & self.exponent_mask() == 0 { bits & self.sign_bit() } else { bits }
    }

    /// Flushes the least normal number if it is only the coarse steps of the denormals that rounded `exact` up to it.
    ///
    /// Hardware that flushes rounds to full precision first, and then looks at the exponent.
    pub fn flush_if_tiny(self, bits: u64, exact: impl FnOnce() -> Exact, rounding: Rounding) -> u64 {
        let magnitude = |bits| bits & (self.sign_bit() - 1);
        let is_tiny = magnitude(bits) == self.least_normal()
            && magnitude(self.round(exact().scaled(1), rounding, false)) < 2 * self.least_normal();
        if is_tiny { bits & self.sign_bit() } else { bits }
    }

    /// Rounds as a unit without denormals does.
    pub fn round_flushing(self, value: Exact, rounding: Rounding, saturate: bool) -> u64 {
        self.flush(self.flush_if_tiny(self.round(value, rounding, saturate), || value, rounding))
    }

    pub const fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    /// The exponent that goes with the significand's top place: for a denormal, that of the least normal number.
    pub fn exponent(self, bits: u64) -> i32 {
        ((bits & self.exponent_mask()) >> self.fraction_bits).max(1) as i32 - self.bias()
    }

    pub const fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.exponent_mask() - 1,
            Specials::AllOnesIsNan => self.sign_bit() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit() - 1,
        }
    }

    /// The value of the low bits of `bits`.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::BF16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F16 => Half(bits as u16).to_f32().into(),
            _ => self.decode_narrow(bits as u32).into(),
        }
    }

    /// [`Self::decode`] for a format of at most 8 bits, without branches so that loops over lanes vectorize.
    #[inline(always)]
    pub fn decode_narrow(self, bits: u32) -> f32 {
        let (sign_bit, largest, fraction_bits) = (self.sign_bit() as u32, self.largest() as u32, self.fraction_bits());
        let (sign, magnitude) = (bits & sign_bit, bits & (sign_bit - 1));
        let field = (magnitude >> fraction_bits).max(1);
        let significand = (magnitude - ((field - 1) << fraction_bits)) as i32 as f32;
        let finite = significand * f32::from_bits((field + (127 - self.bias()) as u32 - fraction_bits) << 23);
        let is_infinite = (self.specials == Specials::Ieee) & (magnitude == largest + 1);
        let is_special =
            (magnitude > largest) | (self.specials == Specials::NegativeZeroIsNan) & (sign | magnitude == sign_bit);
        let special = if is_infinite { f32::INFINITY } else { f32::NAN };
        f32::from_bits(if is_special { special } else { finite }.to_bits() | sign << (32 - self.bits()))
    }

    /// [`Self::decode`] for any format but f64, by the definition.
    #[cfg(test)]
    pub(super) fn decode_fields(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let value = if self.is_nan(bits) {
            f64::NAN
        } else if magnitude > self.largest() {
            f64::INFINITY
        } else {
            let field = (magnitude >> self.fraction_bits).max(1);
            let significand = magnitude - ((field - 1) << self.fraction_bits);
            significand as f64 * power_of_two(field as i32 - self.bias() - i32::from(self.fraction_bits))
        };
        if bits & self.sign_bit() != 0 { -value } else { value }
    }

    /// Rounds to nearest, ties to even.
    pub fn nearest(self, value: impl Into<Exact>) -> u64 {
        self.round(value.into(), Rounding::NearestEven, false)
    }

    /// With `saturate`, a finite value that is too large gives the largest finite one.
    pub fn round(self, value: Exact, rounding: Rounding, saturate: bool) -> u64 {
        let (negative, significand, exponent) = match value {
            Exact::Nan => return self.default_nan(),
            Exact::Infinite { negative } => return self.infinity(negative),
            Exact::Cancelled => return self.signed(rounding == Rounding::Down, 0),
            Exact::Finite { negative, significand: 0, .. } => return self.signed(negative, 0),
            Exact::Finite { negative, significand, exponent } => (negative, significand, exponent),
        };
        let leading = exponent + significand.ilog2() as i32;
        let field = (leading + self.bias()).max(1);
        let last_place = field - self.bias() - i32::from(self.fraction_bits);
        // `rest` is what does not fit, as a fraction of 2^128 of the last place.
        let (kept, rest) = match last_place - exponent {
            shift @ ..=0 => (significand << -shift, 0),
            shift @ 1..128 => (significand >> shift, significand << (128 - shift)),
            shift => (0, significand.unbounded_shr(shift as u32 - 128) | 1),
        };
        let is_outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let increment = match rounding {
            Rounding::NearestEven => rest > 1 << 127 || (rest == 1 << 127 && kept & 1 == 1),
            Rounding::Stochastic(random) => random.checked_add((rest >> 96) as u32).is_none(),
            _ => is_outward && rest != 0,
        };
        // The implicit bit, and any carry out of the fraction, add to the exponent field.
        let magnitude = ((field as u128 - 1) << self.fraction_bits) + kept + u128::from(increment);
        if magnitude <= u128::from(self.largest()) {
            self.signed(negative, magnitude as u64)
        } else if !saturate && (is_outward || matches!(rounding, Rounding::NearestEven | Rounding::Stochastic(_))) {
            self.infinity(negative)
        } else {
            self.signed(negative, self.largest())
        }
    }

    /// Infinity, or what stands for it in a format that has none.
    fn infinity(self, negative: bool) -> u64 {
        match self.specials {
            Specials::Ieee | Specials::AllOnesIsNan => self.signed(negative, self.largest() + 1),
            Specials::NegativeZeroIsNan => self.default_nan(),
            Specials::None => self.signed(negative, self.largest()),
        }
    }

    fn signed(self, negative: bool, magnitude: u64) -> u64 {
        let has_sign = negative && (magnitude != 0 || self.specials != Specials::NegativeZeroIsNan);
        if has_sign { self.sign_bit() | magnitude } else { magnitude }
    }
}

/// 2 to a power within the range of normal doubles.
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
