//! Arithmetic on bfloats, after the pseudocode of the CDNA 5 manual.

use wavelift_isa::Op;

use super::kernel::{Kernel, Quirks, binary, ternary, unary};
use super::real;
use super::value::{Bf16, Value};
use crate::float::{self, Format};

fn widen(x: Bf16) -> f64 {
    Format::BF16.decode(x.to_bits())
}

/// Arithmetic on bfloats keeps denormals and rounds to nearest, in every mode.
fn shorten(x: f64) -> Bf16 {
    Bf16(if x.is_nan() { Format::BF16.default_nan() } else { Format::BF16.nearest(x) } as u16)
}

/// Of two zeros, the negative one is less. A NaN yields to a number.
fn extreme(a: Bf16, b: Bf16, wants_less: bool) -> Bf16 {
    let (x, y) = (widen(a), widen(b));
    match (x.is_nan(), y.is_nan()) {
        (true, true) => Bf16(a.0 | Format::BF16.quiet_bit() as u16),
        (false, is_nan) if is_nan || x.total_cmp(&y).is_lt() == wants_less => a,
        _ => b,
    }
}

pub fn kernel(op: Op) -> Option<Kernel> {
    use Op::*;
    let function = |function: fn(f64) -> f64| unary(move |x| shorten(function(widen(x))));
    let fma = |a: f64, b: f64, c: f64| shorten(real::sum_rounded_to_odd(a * b, c));
    let mixed = Quirks::MIXED_PRECISION | Quirks::MIXED_BFLOATS;
    let mixed_fma = || ternary(move |a: f32, b: f32, c: f32| fma(a.into(), b.into(), c.into())).with(mixed);
    Some(match op {
        V_RCP_BF16 => function(f64::recip),
        V_SQRT_BF16 => function(f64::sqrt),
        V_RSQ_BF16 => function(|x| x.sqrt().recip()),
        V_LOG_BF16 => function(libm::log2),
        V_EXP_BF16 => function(libm::exp2),
        V_SIN_BF16 => function(float::sin_of_turns),
        V_COS_BF16 => function(float::cos_of_turns),
        V_TANH_BF16 => function(libm::tanh),
        V_PK_FMA_BF16 => ternary(move |a, b, c| fma(widen(a), widen(b), widen(c))).with(Quirks::PACKED),
        V_PK_ADD_BF16 => binary(move |a, b| fma(widen(a), 1.0, widen(b))).with(Quirks::PACKED),
        V_PK_MUL_BF16 => binary(|a, b| shorten(widen(a) * widen(b))).with(Quirks::PACKED),
        V_PK_MIN_NUM_BF16 => binary(|a, b| extreme(a, b, true)).with(Quirks::PACKED),
        V_PK_MAX_NUM_BF16 => binary(|a, b| extreme(a, b, false)).with(Quirks::PACKED),
        V_FMA_MIX_F32_BF16 => real::fma_f32().with(mixed),
        V_FMA_MIXLO_BF16 => mixed_fma().with(Quirks::KEEPS_OTHER_HALF),
        V_FMA_MIXHI_BF16 => mixed_fma().with(Quirks::WRITES_HIGH_HALF),
        _ => return None,
    })
}
