//! Minimum, maximum, median and classes.

use super::Float;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

/// When a NaN operand of a minimum or maximum becomes its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanRule {
    /// Only if both are NaN.
    PreferNumber,
    /// Also if it is signalling: IEEE mode before GFX12.
    PropagateSignalling,
    /// Always.
    Propagate,
}

/// The lesser or greater operand. Negative zero is less than zero.
#[inline(always)]
pub fn pick<F: Float>(extreme: Extreme, rule: NanRule, a: F, b: F) -> F {
    let propagates = |x: F| {
        let is_signalling = x.raw() & F::FORMAT.quiet_bit() == 0;
        x.is_nan() & ((rule == NanRule::Propagate) | (rule == NanRule::PropagateSignalling) & is_signalling)
    };
    let rank = |x: F| {
        if x.raw() & F::FORMAT.sign_bit() == 0 { x.raw() as i64 } else { !(x.raw() ^ F::FORMAT.sign_bit()) as i64 }
    };
    if propagates(a) {
        a.quieted()
    } else if propagates(b) {
        b.quieted()
    } else if a.is_nan() {
        if b.is_nan() { a.quieted() } else { b }
    } else if b.is_nan() | ((rank(a) < rank(b)) == (extreme == Extreme::Min)) {
        a
    } else {
        b
    }
}

/// The middle operand, or the minimum if any is NaN.
pub fn median<F: Float>(rule: NanRule, a: F, b: F, c: F) -> F {
    let (min, max) = (|x, y| pick(Extreme::Min, rule, x, y), |x, y| pick(Extreme::Max, rule, x, y));
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return min(min(a, b), c);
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
