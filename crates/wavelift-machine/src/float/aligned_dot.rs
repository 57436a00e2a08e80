//! The floating-point dot products of RDNA 3 and RDNA 4, to the bit.
//!
//! The products are exact. They and the addend are cut to multiples of one unit, added as integers, and rounded to
//! nearest whatever the mode. The units and the cutting are those that AMD's rocjitsu emulator reports from measuring
//! gfx1100 and gfx1201.

use super::format::{Format, Rounding, power_of_two};

/// The places that count below the greatest sum of two factors' exponents.
const PRODUCT_PLACES: i32 = 24;
/// The places that count below the addend's leading one.
const ADDEND_PLACES: i32 = 26;
/// Below the exponent of any term.
const NO_EXPONENT: i32 = -400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adder {
    /// RDNA 3. A term of the other sign than the addend is complemented, and so comes out a unit too far from zero:
    /// even small integers may not add up exactly. Only f16 has denormals.
    OnesComplement,
    /// RDNA 4. Terms are rounded down, the products among themselves first.
    TwosComplement,
}

#[derive(Clone, Copy)]
pub struct AlignedDot {
    pub adder: Adder,
    pub factors: [Format; 2],
    /// Also the format of the addend.
    pub result: Format,
}

impl AlignedDot {
    /// The addend plus the product of each pair.
    pub fn evaluate<const N: usize>(&self, pairs: [[u64; 2]; N], addend: u64, saturates: bool) -> u64 {
        let factors = pairs.map(|pair| [0, 1].map(|side| self.read(self.factors[side], pair[side])));
        let products = factors.map(|[a, b]| a * b);
        let (rough_sum, c) = (products.iter().sum::<f64>(), self.read(self.result, addend));
        if !(rough_sum + c).is_finite() {
            return self.special(factors.as_flattened().iter().any(|factor| factor.is_nan()), rough_sum, addend);
        }
        let exponents = pairs.map(|[a, b]| self.factors[0].exponent(a) + self.factors[1].exponent(b));
        let nonzero = exponents.into_iter().zip(products).filter(|&(_, product)| product != 0.0);
        let product_unit = nonzero.map(|(exponent, _)| exponent).max().unwrap_or(NO_EXPONENT) - PRODUCT_PLACES;
        let unit = product_unit.max(self.result.exponent(addend) - ADDEND_PLACES);
        let sum = match self.adder {
            Adder::OnesComplement if c == 0.0 && products == [0.0; N] => 0.0,
            // A zero addend has no say in the unit, unless it is an f16.
            Adder::OnesComplement if c == 0.0 && self.result != Format::F16 => complemented(products, c, product_unit),
            Adder::OnesComplement => complemented(products, c, unit),
            Adder::TwosComplement => {
                let sum = products.into_iter().map(|product| round_down(product, product_unit)).sum();
                let is_addend_lost = c.abs() < power_of_two(unit) && unit > self.result.exponent(0);
                round_down(sum, unit) + if is_addend_lost { 0.0 } else { round_down(c, unit) }
            }
        };
        self.round(sum, saturates)
    }

    fn flushes(&self, format: Format) -> bool {
        self.adder == Adder::OnesComplement && format != Format::F16
    }

    fn read(&self, format: Format, bits: u64) -> f64 {
        format.decode(if self.flushes(format) { format.flush(bits) } else { bits })
    }

    /// The result when something is not finite. A fault of the products comes before a NaN addend.
    fn special(&self, has_nan_factor: bool, products: f64, addend: u64) -> u64 {
        let result = self.result;
        if has_nan_factor || products.is_nan() && self.factors[0].bits() == 8 {
            // Every such NaN has as much of this payload as fits.
            result.default_nan() | 0xa3d & (result.least_normal() - 1)
        } else if !products.is_nan() && result.is_nan(addend) {
            addend | result.quiet_bit()
        } else {
            result.nearest(products + result.decode(addend))
        }
    }

    /// A zero is positive. A bf16 is the top half of the f32 result.
    fn round(&self, sum: f64, saturates: bool) -> u64 {
        let format = if self.result == Format::F16 { Format::F16 } else { Format::F32 };
        let round = if self.flushes(format) { Format::round_flushing } else { Format::round };
        match round(format, sum.into(), Rounding::NearestEven, saturates) {
            zero if zero == format.sign_bit() => 0,
            bits => bits >> (format.bits() - self.result.bits()),
        }
    }
}

/// The greatest multiple of 2 to the `unit` that is no more than `value`.
fn round_down(value: f64, unit: i32) -> f64 {
    (value * power_of_two(-unit)).floor() * power_of_two(unit)
}

/// The sum that [`Adder::OnesComplement`] makes.
fn complemented<const N: usize>(products: [f64; N], addend: f64, unit: i32) -> f64 {
    let cut = |term: f64| {
        let is_opposed = term.is_sign_negative() != addend.is_sign_negative();
        (round_down(term.abs(), unit) + if is_opposed { power_of_two(unit) } else { 0.0 }).copysign(term)
    };
    cut(addend) + products.into_iter().map(cut).sum::<f64>()
}
