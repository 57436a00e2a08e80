//! Floating-point arithmetic in integers, as a model of rounding in any direction. Operands are finite and not zero.

use super::harness::Scalar;

/// In the order of the hardware's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Nearest,
    Up,
    Down,
    Zero,
    NearestAway,
}

/// `significand * 2^exponent`. The last bit of a significand of 60 bits or more may stand for a nonzero rest.
#[derive(Clone, Copy)]
pub struct Exact {
    is_negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    pub fn of_float(value: f64) -> Option<Self> {
        let (field, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, u128::from(value.to_bits() << 12 >> 12));
        let significand = if field == 0 { fraction } else { fraction | 1 << 52 };
        let exact = Self { is_negative: value < 0.0, significand, exponent: field.max(1) - 1075 };
        (value.is_finite() && value != 0.0).then(|| exact.with_top_bit(52))
    }

    pub fn of_integer(is_negative: bool, magnitude: u128) -> Option<Self> {
        (magnitude != 0).then_some(Self { is_negative, significand: magnitude, exponent: 0 })
    }

    fn with_top_bit(self, bit: u32) -> Self {
        self.with_exponent(self.exponent + self.significand.ilog2() as i32 - bit as i32)
    }

    fn with_exponent(self, exponent: i32) -> Self {
        let significand = match exponent - self.exponent {
            dropped @ ..=0 => self.significand << -dropped,
            dropped @ ..128 => self.significand >> dropped | u128::from(self.significand << (128 - dropped) != 0),
            _ => 1,
        };
        Self { significand, exponent, ..self }
    }

    pub fn negated(self) -> Self {
        Self { is_negative: !self.is_negative, ..self }
    }

    pub fn scaled(self, power: i32) -> Self {
        Self { exponent: self.exponent + power, ..self }
    }

    /// `None` if it is zero.
    pub fn plus(self, other: Self) -> Option<Self> {
        let terms = [self, other].map(|term| term.with_top_bit(125));
        let exponent = terms[0].exponent.max(terms[1].exponent);
        let signed =
            |term: Self| term.with_exponent(exponent).significand as i128 * if term.is_negative { -1 } else { 1 };
        let sum = signed(terms[0]) + signed(terms[1]);
        Some(Self::of_integer(sum < 0, sum.unsigned_abs())?.scaled(exponent))
    }

    pub fn times(self, other: Self) -> Self {
        let (is_negative, exponent) = (self.is_negative != other.is_negative, self.exponent + other.exponent);
        Self { is_negative, significand: self.significand * other.significand, exponent }
    }

    pub fn over(self, other: Self) -> Self {
        let dividend = self.with_top_bit(127);
        let has_rest = !dividend.significand.is_multiple_of(other.significand);
        let significand = (dividend.significand / other.significand) | u128::from(has_rest);
        Self {
            is_negative: self.is_negative != other.is_negative,
            significand,
            exponent: dividend.exponent - other.exponent,
        }
    }

    pub fn root(self) -> Option<Self> {
        let radicand = self.with_exponent(self.with_top_bit(126).exponent & !1);
        let root = radicand.significand.isqrt();
        let significand = root | u128::from(root * root != radicand.significand);
        (!self.is_negative).then_some(Self { significand, exponent: radicand.exponent / 2, ..self })
    }

    /// Its bits in a floating-point format.
    pub fn rounded(self, format: Scalar, direction: Direction) -> u128 {
        let fraction_bits = match format {
            Scalar::Half => 10,
            Scalar::BFloat => 7,
            Scalar::Float => 23,
            _ => 52,
        };
        let most_field = (1_i32 << (format.bits() as i32 - 1 - fraction_bits)) - 1;
        let field = (self.with_top_bit(0).exponent + most_field / 2).max(1);
        let quarters = self.with_exponent(field - most_field / 2 - fraction_bits - 2).significand;
        let is_outward = direction == if self.is_negative { Direction::Down } else { Direction::Up };
        let bias = match direction {
            Direction::Nearest => 1 + (quarters >> 2 & 1),
            Direction::NearestAway => 2,
            _ => 3 * u128::from(is_outward),
        };
        // The leading one of a normal number adds one to the field.
        let magnitude = ((field as u128 - 1) << fraction_bits) + ((quarters + bias) >> 2);
        let greatest = ((most_field as u128) << fraction_bits) - u128::from(bias == 0);
        magnitude.min(greatest) | u128::from(self.is_negative) << (format.bits() - 1)
    }
}
