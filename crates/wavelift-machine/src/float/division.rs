//! The three helpers of IEEE division.
//!
//! `v_div_scale` moves the operands away from the ends of the exponent range, `v_div_fmas` does the last Newton step
//! and undoes the scaling with a single rounding, and `v_div_fixup` supplies the special cases.
//!
//! AMD's pseudocode for all three contradicts the sequences that compilers emit. The conditions here are those that
//! AMD's rocjitsu emulator reports from measuring gfx1100 and gfx1201.

use super::exact::Exact;
use super::format::Format;
use super::ieee::Float;
use super::mode::Mode;

/// The power of two by which operands are scaled, and the gap between exponents from which a quotient is too large.
fn scale_and_gap(format: Format) -> (i32, i32) {
    if format == Format::F64 { (128, 768) } else { (64, 96) }
}

/// Scales `value`, which is one of the two operands. The flag says that the quotient is scaled too.
pub fn div_scale<F: Float>(value: F, denominator: F, numerator: F, mode: Mode) -> (F, bool) {
    let (scale, gap) = scale_and_gap(F::FORMAT);
    let (above, below) = (numerator.exponent_field(), denominator.exponent_field());
    let has_denormal_reciprocal = below >= 2 * F::FORMAT.bias() - 1;
    let (numerator_power, denominator_power) = match (above - below <= -gap, has_denormal_reciprocal) {
        _ if above - below >= gap => (0, scale),
        _ if below == 0 => (scale, scale),
        (true, true) => (0, -scale),
        (false, true) => (-scale, -scale),
        (true, false) => (scale, 0),
        // The remainder of a tiny numerator would underflow.
        (false, false) if above <= F::FORMAT.fraction_bits() as i32 + 1 => (scale, scale),
        (false, false) => (0, 0),
    };
    let result = match if value.raw() == denominator.raw() { denominator_power } else { numerator_power } {
        _ if denominator.widen() == 0.0 || numerator.widen() == 0.0 => F::from_raw(F::FORMAT.default_nan()),
        power if power == 0 || value.is_nan() => value,
        power => F::from_raw(mode.round(F::FORMAT, Exact::from(value.widen()).scaled(power))),
    };
    (result, numerator_power != denominator_power)
}

/// `a * b + quotient`, unscaled. A large quotient had been scaled down, and a small one up.
pub fn div_fmas(format: Format, a: f64, b: f64, quotient: f64) -> Exact {
    let (scale, _) = scale_and_gap(format);
    Exact::fma(a, b, quotient).scaled(if quotient.abs() >= 2.0 { scale } else { -scale })
}

/// The quotient with its sign put right, or the special case. No mode flushes a quotient that is passed on.
pub fn div_fixup<F: Float>(quotient: F, denominator: F, numerator: F, mode: Mode) -> F {
    let format = F::FORMAT;
    let keeps_denormals = mode.has(Mode::denormal_input_bit(format));
    let read = |x: F| if keeps_denormals { x } else { F::from_raw(format.flush(x.raw())) }.widen();
    let (d, n) = (read(denominator), read(numerator));
    let sign = if d.is_sign_negative() == n.is_sign_negative() { 1.0 } else { -1.0 };
    let out_of_range = |power| F::from_raw(mode.round(format, Exact::from(sign).scaled(power)));
    let underflow_gap = format.bias() + format.fraction_bits() as i32;
    if numerator.is_nan() {
        numerator.quieted()
    } else if denominator.is_nan() {
        denominator.quieted()
    } else if (d == 0.0 && n == 0.0) || (d.is_infinite() && n.is_infinite()) {
        F::from_raw(format.default_nan())
    } else if d == 0.0 || n == 0.0 || d.is_infinite() || n.is_infinite() {
        F::narrow(n / d)
    } else if format != Format::F16 && numerator.exponent_field() - denominator.exponent_field() < -underflow_gap {
        out_of_range(i32::MIN)
    } else if !quotient.widen().is_finite() {
        // The Newton steps overflowed.
        out_of_range(i32::MAX)
    } else {
        F::narrow(quotient.widen().copysign(sign))
    }
}

/// Whether both operands are so far from the ends of the range, and so near each other, that `v_div_scale` changes
/// nothing and `v_div_fixup` only the sign of a finite quotient.
#[inline(always)]
pub fn is_usual_quotient(denominator: f32, numerator: f32) -> bool {
    let (_, gap) = scale_and_gap(Format::F32);
    // Exponents that stay in their place keep the host's vectors from being narrowed to bytes.
    let (exponent, unit) = (|x: f32| (x.to_bits() & 0x7f80_0000) as i32, 1 << 23);
    let (above, below) = (exponent(numerator), exponent(denominator));
    (below > 0)
        & (below < 253 * unit)
        & (above > 24 * unit)
        & (above < 255 * unit)
        & ((above - below).abs() < gap * unit)
}
