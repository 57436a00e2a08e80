//! Arithmetic before rounding, for the rounding modes and formats that the host lacks.

/// A real number, precise enough to be rounded correctly to 53 bits or fewer.
#[derive(Clone, Copy, Debug)]
pub enum Exact {
    Nan,
    Infinite {
        negative: bool,
    },
    /// The sum of opposites: a zero whose sign depends on the rounding mode.
    Cancelled,
    /// `significand * 2^exponent`.
    Finite {
        negative: bool,
        significand: u128,
        exponent: i32,
    },
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        let negative = value.is_sign_negative();
        let (field, fraction) = ((value.to_bits() >> 52) as i32 & 0x7ff, u128::from(value.to_bits() & ((1 << 52) - 1)));
        match field {
            0x7ff if fraction == 0 => Self::Infinite { negative },
            0x7ff => Self::Nan,
            0 => Self::Finite { negative, significand: fraction, exponent: -1074 },
            _ => Self::Finite { negative, significand: fraction | 1 << 52, exponent: field - 1075 },
        }
    }
}

impl Exact {
    pub fn product(a: f64, b: f64) -> Self {
        match (a.into(), b.into()) {
            (
                Self::Finite { negative, significand, exponent },
                Self::Finite { negative: other_negative, significand: factor, exponent: other_exponent },
            ) => Self::Finite {
                negative: negative != other_negative,
                significand: significand * factor,
                exponent: exponent + other_exponent,
            },
            _ => (a * b).into(),
        }
    }

    pub fn sum(a: f64, b: f64) -> Self {
        Self::from(a).plus(b.into())
    }

    pub fn fma(a: f64, b: f64, c: f64) -> Self {
        Self::product(a, b).plus(c.into())
    }

    /// Multiplies by 2 to the `power`.
    pub fn scaled(mut self, power: i32) -> Self {
        if let Self::Finite { exponent, .. } = &mut self {
            // Any power beyond these overflows or underflows every format.
            *exponent += power.clamp(-8192, 8192);
        }
        self
    }

    /// Both terms have at most 106 significant bits.
    fn plus(self, other: Self) -> Self {
        use Exact::*;
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { negative: a }, Infinite { negative: b }) if a != b => Nan,
            (Finite { negative: a, significand: 0, .. }, Finite { negative: b, significand: 0, .. }) if a != b => {
                Cancelled
            }
            (Infinite { .. }, _) | (_, Cancelled | Finite { significand: 0, .. }) => self,
            (_, Infinite { .. }) | (Cancelled | Finite { significand: 0, .. }, _) => other,
            (
                Finite { negative, significand, exponent },
                Finite { negative: other_negative, significand: other_significand, exponent: other_exponent },
            ) => {
                let normalize = |significand: u128, exponent: i32, negative: bool| {
                    let shift = significand.leading_zeros() - 2;
                    (exponent - shift as i32, significand << shift, negative)
                };
                let a = normalize(significand, exponent, negative);
                let b = normalize(other_significand, other_exponent, other_negative);
                let ((exponent, large, negative), (small_exponent, small, small_negative)) = (a.max(b), a.min(b));
                // Bits that are shifted out leave a trace in the lowest one, far below where rounding happens.
                let distance = (exponent - small_exponent) as u32;
                let aligned = small.unbounded_shr(distance) | u128::from(small.trailing_zeros() < distance);
                match if negative == small_negative { large + aligned } else { large - aligned } {
                    0 => Cancelled,
                    significand => Finite { negative, significand, exponent },
                }
            }
        }
    }
}
