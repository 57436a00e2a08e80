//! Conversions among integers and floats of 16 bits or more. Rust's casts saturate and take NaN to zero, as these do.

use wavelift_isa::{Inst, Op};

use super::kernel::{Bf16, Kernel, Quirks, binary, modal, ternary, unary};
use crate::float::{Exact, Float, Format, Half, Mode, Rounding};

#[inline(always)]
fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn snorm(x: f64) -> u16 {
    (x.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unorm(x: f64) -> u16 {
    (x.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u16
}

/// Rounds an f32 to f16 or bf16.
pub fn shorten(x: f32, format: Format, rounding: Rounding, mode: Mode) -> u16 {
    if x.is_nan() {
        return format.quiet_nan(Format::F32, x.raw()) as u16;
    }
    let is_f16 = format == Format::F16;
    let bits = format.round(x.widen().into(), rounding, is_f16 && mode.has(Mode::FP16_OVERFLOW));
    (if is_f16 && !mode.has(Mode::denormal_output_bit(format)) { format.flush(bits) } else { bits }) as u16
}

fn shorten_pair(format: Format, rounding: Rounding) -> Kernel {
    modal(move |a, b, (), mode| pack(shorten(a, format, rounding, mode), shorten(b, format, rounding, mode)))
}

pub fn kernel(inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let same_value = |[a, ..]: [f64; 3]| Exact::from(a);
    Some(match inst.op {
        V_CVT_F32_F16 | S_CVT_F32_F16 | S_CVT_HI_F32_F16 => unary(Half::to_f32),
        V_CVT_F16_F32 | S_CVT_F16_F32 => unary(Half::from_f32).rounding(same_value),
        V_CVT_F32_F64 => unary(|x: f64| x as f32).rounding(same_value),
        V_CVT_F64_F32 => unary(|x: f32| f64::from(x)),
        V_CVT_F32_BF16 => unary(|x: Bf16| f32::from_bits(pack(0, x.0))).with(Quirks::CHOOSES_NANS),

        V_CVT_F32_I32 | S_CVT_F32_I32 => unary(|x: i32| x as f32).rounding(|[a, ..]| f64::from(a as u32 as i32).into()),
        V_CVT_F32_U32 | S_CVT_F32_U32 => unary(|x: u32| x as f32).rounding(same_value),
        V_CVT_F64_I32 => unary(|x: i32| f64::from(x)),
        V_CVT_F64_U32 => unary(|x: u32| f64::from(x)),
        V_CVT_F16_I16 => unary(|x: i16| Half::from_f32(x.into())).rounding(|[a, ..]| f64::from(a as u16 as i16).into()),
        V_CVT_F16_U16 => unary(|x: u16| Half::from_f32(x.into())).rounding(same_value),
        V_CVT_F32_UBYTE0 => unsigned_byte(0),
        V_CVT_F32_UBYTE1 => unsigned_byte(1),
        V_CVT_F32_UBYTE2 => unsigned_byte(2),
        V_CVT_F32_UBYTE3 => unsigned_byte(3),
        V_CVT_OFF_F32_I4 => unary(|x: i32| (x << 28 >> 28) as f32 / 16.0),

        V_CVT_I32_F32 | S_CVT_I32_F32 => unary(|x: f32| x as i32),
        V_CVT_U32_F32 | S_CVT_U32_F32 => unary(|x: f32| x as u32),
        V_CVT_I32_F64 => unary(|x: f64| x as i32),
        V_CVT_U32_F64 => unary(|x: f64| x as u32),
        V_CVT_I16_F16 => unary(|x: Half| x.to_f32() as i16),
        V_CVT_U16_F16 => unary(|x: Half| x.to_f32() as u16),
        V_CVT_FLR_I32_F32 => unary(|x: f32| x.floor() as i32),
        V_CVT_RPI_I32_F32 => unary(|x: f32| (x + 0.5).floor() as i32),
        V_CVT_NORM_I16_F16 => unary(|x: Half| snorm(x.widen())),
        V_CVT_NORM_U16_F16 => unary(|x: Half| unorm(x.widen())),
        V_CVT_I32_I16 => unary(|x: i16| i32::from(x)),
        V_CVT_U32_U16 => unary(|x: u16| u32::from(x)),

        V_PACK_B32_F16 => binary(|a: Half, b: Half| pack(a.0, b.0)),
        V_CVT_PKRTZ_F16_F32 | S_CVT_PK_RTZ_F16_F32 => shorten_pair(Format::F16, Rounding::TowardZero),
        V_CVT_PK_F16_F32 => shorten_pair(Format::F16, Rounding::NearestEven),
        V_CVT_PK_BF16_F32 => shorten_pair(Format::BF16, Rounding::NearestEven),
        V_CVT_SR_F16_F32 => shorten_at_random(Format::F16),
        V_CVT_SR_BF16_F32 => shorten_at_random(Format::BF16),
        V_CVT_PKNORM_I16_F32 => binary(|a: f32, b: f32| pack(snorm(a.widen()), snorm(b.widen()))),
        V_CVT_PKNORM_U16_F32 => binary(|a: f32, b: f32| pack(unorm(a.widen()), unorm(b.widen()))),
        V_CVT_PKNORM_I16_F16 => binary(|a: Half, b: Half| pack(snorm(a.widen()), snorm(b.widen()))),
        V_CVT_PKNORM_U16_F16 => binary(|a: Half, b: Half| pack(unorm(a.widen()), unorm(b.widen()))),
        V_CVT_PK_I16_F32 => binary(|a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16)),
        V_CVT_PK_U16_F32 => binary(|a: f32, b: f32| pack(a as u16, b as u16)),
        V_CVT_PK_U16_U32 => binary(|a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        V_CVT_PK_I16_I32 => {
            binary(|a: i32, b: i32| pack(a.clamp(-0x8000, 0x7fff) as u16, b.clamp(-0x8000, 0x7fff) as u16))
        }
        V_CVT_PK_U8_F32 | V_CVT_PKACCUM_U8_F32 => ternary(|x: f32, byte: u32, word: u32| {
            let shift = byte % 4 * 8;
            word & !(255 << shift) | u32::from(x.round_ties_even() as u8) << shift
        }),
        _ => return None,
    })
}

fn unsigned_byte(index: u32) -> Kernel {
    unary(move |word: u32| f32::from((word >> (8 * index)) as u8))
}

fn shorten_at_random(format: Format) -> Kernel {
    modal(move |x, random, (), mode| shorten(x, format, Rounding::Stochastic(random), mode))
        .with(Quirks::KEEPS_OTHER_HALF)
}
