//! Conversions among integers and floats of 16 bits or more. Rust's casts saturate and take NaN to zero, as these do.

use wavelift_isa::{Flags, Inst, Op};

use super::finish::{NanModes, OutputModifiers};
use super::kernel::{Kernel, Quirks, binary, modal, unary};
use super::value::{Bf16, Provided};
use crate::float::{Exact, Float, Format, Half, Mode, Rounding, nearest_bf16};
use crate::machine::Machine;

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
#[inline(always)]
fn shorten(x: f32, format: Format, rounding: Rounding, mode: Mode) -> u64 {
    if x.is_nan() {
        return format.nan_from(Format::F32, x.raw()) | format.quiet_bit();
    }
    let flushes = format == Format::F16 && !mode.has(Mode::denormal_output_bit(format));
    if rounding == Rounding::NearestEven && !flushes && !mode.saturates(format) {
        return if format == Format::F16 { Half::from_f32(x).raw() } else { nearest_bf16(x).into() };
    }
    let round = if flushes { Format::round_flushing } else { Format::round };
    round(format, x.widen().into(), rounding, mode.saturates(format))
}

/// Unlike the other conversions to integers, those that do not truncate take a NaN to the bound of its sign.
fn floor_to_i32(x: f32, bias: f64) -> i32 {
    match (x.is_nan(), x.is_sign_negative()) {
        (true, true) => i32::MIN,
        (true, false) => i32::MAX,
        (false, _) => (x.widen() + bias).floor() as i32,
    }
}

/// `x as i32` for a number, in a form that the host does for many lanes at once.
#[inline(always)]
fn truncated(x: f32) -> i32 {
    /// In a sum with this, a smaller integer's bits are the lowest of the significand.
    const BIAS: f64 = (3u64 << 51) as f64;
    (f64::from(x.trunc()).clamp(i32::MIN.into(), i32::MAX.into()) + BIAS).to_bits() as i32
}

fn round_to_u8(x: f32, rounding: Rounding) -> u8 {
    (match rounding {
        Rounding::NearestEven => x.round_ties_even(),
        Rounding::Up => x.ceil(),
        _ => x,
    }) as u8
}

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let same_value = |[a, ..]: [f64; 3]| Exact::from(a);
    let shorten_pair = |format, rounding| {
        let modifiers = OutputModifiers::new(machine, inst, format, Quirks::empty());
        let half = move |x, mode| modifiers.apply(shorten(x, format, rounding, mode), mode) as u16;
        modal(move |a, b, (), mode| pack(half(a, mode), half(b, mode)))
    };
    let is_unmodified = inst.mods.omod == 0 && !inst.mods.flags.contains(Flags::CLAMP);
    let nan_modes = NanModes::of(machine);
    let passed_on = move |x: Half, mode| nan_modes.pass_on(Format::F16, x.raw(), mode) as u16;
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

        V_CVT_I32_F32 | S_CVT_I32_F32 => unary(|x: f32| x as i32).usually(
            #[inline(always)]
            |x: f32, (), (), _| Provided(truncated(x), !x.is_nan()),
        ),
        V_CVT_U32_F32 | S_CVT_U32_F32 => unary(|x: f32| x as u32),
        V_CVT_I32_F64 => unary(|x: f64| x as i32),
        V_CVT_U32_F64 => unary(|x: f64| x as u32),
        V_CVT_I16_F16 => unary(|x: Half| x.to_f32() as i16),
        V_CVT_U16_F16 => unary(|x: Half| x.to_f32() as u16),
        V_CVT_FLR_I32_F32 => unary(|x| floor_to_i32(x, 0.0)),
        V_CVT_RPI_I32_F32 => unary(|x| floor_to_i32(x, 0.5)),
        V_CVT_NORM_I16_F16 => unary(|x: Half| snorm(x.widen())),
        V_CVT_NORM_U16_F16 => unary(|x: Half| unorm(x.widen())),
        V_CVT_I32_I16 => unary(|x: i16| i32::from(x)),
        V_CVT_U32_U16 => unary(|x: u16| u32::from(x)),

        V_PACK_B32_F16 => modal(move |a, b, (), mode| pack(passed_on(a, mode), passed_on(b, mode))),
        V_CVT_PKRTZ_F16_F32 | S_CVT_PK_RTZ_F16_F32 => shorten_pair(Format::F16, Rounding::TowardZero),
        V_CVT_PK_F16_F32 if is_unmodified => shorten_pair(Format::F16, Rounding::NearestEven).usually(
            #[inline(always)]
            |a: f32, b: f32, (), mode: Mode| {
                let is_ieee = mode.has(Mode::denormal_output_bit(Format::F16)) & !mode.saturates(Format::F16);
                Provided(pack(Half::from_f32(a).0, Half::from_f32(b).0), is_ieee & !(a.is_nan() | b.is_nan()))
            },
        ),
        V_CVT_PK_BF16_F32 if is_unmodified => shorten_pair(Format::BF16, Rounding::NearestEven).usually(
            #[inline(always)]
            |a: f32, b: f32, (), _| Provided(pack(nearest_bf16(a), nearest_bf16(b)), !(a.is_nan() | b.is_nan())),
        ),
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
        V_CVT_PK_U8_F32 | V_CVT_PKACCUM_U8_F32 => modal(|x, byte: u32, word: u32, mode: Mode| {
            let shift = byte % 4 * 8;
            word & !(255 << shift) | u32::from(round_to_u8(x, mode.rounding(Format::F32))) << shift
        }),
        _ => return None,
    })
}

fn unsigned_byte(index: u32) -> Kernel {
    unary(move |word: u32| f32::from((word >> (8 * index)) as u8))
}

fn shorten_at_random(format: Format) -> Kernel {
    modal(move |x, random, (), mode| shorten(x, format, Rounding::Stochastic(random), mode) as u16)
        .with(Quirks::KEEPS_OTHER_HALF)
}
