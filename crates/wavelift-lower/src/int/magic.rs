//! The multipliers that replace division by a constant (Granlund and Montgomery, 1994).
//!
//! With `m = ceil(2^p / d)` and `e = m * d - 2^p`, `n * m >> p` is `n / d` for every `n` with `n * e < 2^p`.

/// `n * factor >> shift` is the quotient.
#[derive(Clone, Copy, Debug)]
pub(super) struct Magic {
    pub factor: u64,
    pub shift: u32,
}

/// The multiplier of at most `width` bits with the least shift from `least_shift` on, for dividends up to `greatest`.
pub(super) fn search(divisor: u64, greatest: u64, width: u32, least_shift: u32) -> Option<Magic> {
    let divisor = u128::from(divisor);
    (least_shift..128)
        .map(|shift| (shift, (1_u128 << shift).div_ceil(divisor)))
        .take_while(|&(_, factor)| factor >> width == 0)
        .find(|&(shift, factor)| (factor * divisor - (1 << shift)) * u128::from(greatest) < 1 << shift)
        .map(|(shift, factor)| Magic { factor: factor as u64, shift })
}

/// The multiplier for any dividend of `width` bits, less its implied bit `2^width`.
pub(super) fn with_implied_bit(divisor: u64, width: u32) -> Magic {
    let shift = width + divisor.ilog2() + 1;
    let factor = (1_u128 << shift).div_ceil(divisor.into()) - (1 << width);
    Magic { factor: factor as u64, shift }
}

/// The inverse of an odd number modulo `2^64`. Each step of Newton's method doubles the three bits that start right.
pub(super) fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(inverse))))
}
