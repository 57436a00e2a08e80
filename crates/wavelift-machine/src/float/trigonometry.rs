//! Sine and cosine of revolutions, and the table for argument reduction.

use std::f64::consts::TAU;

use super::exact::Exact;
use super::format::{Format, Rounding};
use super::ieee::Float;

/// The first 1184 bits of the fraction of 2/π. The manuals speak of 1201, but hardware reads the last 17 as zeros.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x5603304600000000,
];

/// The 53 bits of 2/π that the reduction of `angle` needs as its `segment`th part.
pub fn trig_preop(angle: f64, segment: u32) -> f64 {
    let field = angle.exponent_field();
    let skipped = (segment & 31) as i32 * 53 + (field - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    // Huge angles are scaled down by 2^128 by the caller, so that these parts do not underflow.
    let exponent = -53 - skipped + if field >= 1968 { 128 } else { 0 };
    let part = Exact::Finite { negative: false, significand: window >> (128 - 53), exponent };
    f64::from_bits(Format::F64.round(part, Rounding::TowardZero, false))
}

/// sin(2πx), exact at every quarter turn.
pub fn sin_of_turns(turns: f64) -> f64 {
    if turns == 0.0 {
        return turns;
    }
    let reduced = turns - turns.round_ties_even();
    libm::sin(TAU * if reduced.abs() > 0.25 { 0.5f64.copysign(reduced) - reduced } else { reduced })
}

/// cos(2πx), exact at every quarter turn.
pub fn cos_of_turns(turns: f64) -> f64 {
    libm::sin(TAU * (0.25 - (turns - turns.round_ties_even()).abs()))
}
