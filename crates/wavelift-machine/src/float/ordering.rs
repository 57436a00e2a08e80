//! Minimum, maximum, median and classes.

use super::ieee::Float;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

/// When a NaN operand of a minimum or maximum becomes its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanRule {
    /// Only if both are NaN: then the first, quieted.
    PreferNumber,
    /// Before GFX12. In IEEE mode a signalling NaN does, quieted. Otherwise both must be NaN, and one is copied.
    Legacy { is_ieee: bool, copies_first: bool },
    /// Always.
    Propagate,
}

/// The lesser or greater operand. Negative zero is less than zero.
#[inline(always)]
pub fn pick<F: Float>(extreme: Extreme, rule: NanRule, a: F, b: F) -> F {
    let heeds_signalling = matches!(rule, NanRule::Legacy { is_ieee: true, .. });
    let propagates = |x: F| {
        let is_signalling = x.raw() & F::FORMAT.quiet_bit() == 0;
        x.is_nan() & ((rule == NanRule::Propagate) | heeds_signalling & is_signalling)
    };
    let of_two_nans = match rule {
        NanRule::Legacy { copies_first: true, .. } => a,
        NanRule::Legacy { .. } => b,
        _ => a.quieted(),
    };
    let rank = |x: F| {
        if x.raw() & F::FORMAT.sign_bit() == 0 { x.raw() as i64 } else { !(x.raw() ^ F::FORMAT.sign_bit()) as i64 }
    };
    if propagates(a) {
        a.quieted()
    } else if propagates(b) {
        b.quieted()
    } else if a.is_nan() {
        if b.is_nan() { of_two_nans } else { b }
    } else if b.is_nan() | ((rank(a) < rank(b)) == (extreme == Extreme::Min)) {
        a
    } else {
        b
    }
}

/// [`pick`] for two f32 that are not NaN.
#[inline(always)]
pub fn pick_number<const IS_MIN: bool>(a: f32, b: f32) -> f32 {
    let rank = |x: f32| x.to_bits() as i32 ^ (x.to_bits() as i32 >> 31 & i32::MAX);
    if (rank(a) < rank(b)) == IS_MIN { a } else { b }
}

/// The middle operand, or the minimum if any is NaN.
///
/// RDNA was measured to order the zeros here too. CDNA's manuals drop the first operand that equals the greatest.
pub fn median<F: Float>(rule: NanRule, orders_zeros: bool, a: F, b: F, c: F) -> F {
    let (min, max) = (|x, y| pick(Extreme::Min, rule, x, y), |x, y| pick(Extreme::Max, rule, x, y));
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return min(min(a, b), c);
    } else if orders_zeros {
        return max(min(a, b), min(max(a, b), c));
    }
    match max(max(a, b), c).widen() {
        greatest if greatest == a.widen() => max(b, c),
        greatest if greatest == b.widen() => max(a, c),
        _ => max(a, b),
    }
}

/// The bit of `v_cmp_class`'s mask that stands for `value`.
#[inline(always)]
pub fn class_of<F: Float>(value: F) -> u32 {
    let format = F::FORMAT;
    let magnitude = value.raw() & (format.sign_bit() - 1);
    // Zero, denormal, normal and infinite lie at these distances from the middle of the eight ordered classes.
    let distance = u32::from(magnitude != 0)
        + u32::from(magnitude & format.exponent_mask() != 0)
        + u32::from(magnitude == format.exponent_mask());
    if value.is_nan() {
        u32::from(magnitude & format.quiet_bit() != 0)
    } else if magnitude == value.raw() {
        6 + distance
    } else {
        5 - distance
    }
}
