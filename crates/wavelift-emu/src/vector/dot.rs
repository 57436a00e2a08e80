//! Dot products. Floating-point ones sum in f64 and round once, and keep denormals.

use wavelift_isa::{Flags, Format as Encoding, Inst, Op};

use super::kernel::{Bf16, Bf16Pair, F16Pair, Kernel, Quirks, ternary};
use crate::float::{Float, Format, Half};
use crate::operand::Machine;

/// How the modifiers of the first two sources rearrange their halves.
#[derive(Clone, Copy)]
struct Halves {
    /// For each source, how far to shift it for the first and the second element.
    shifts: [[u32; 2]; 2],
    negated: [[bool; 2]; 2],
    is_absolute: [bool; 2],
}

impl Halves {
    fn of(inst: &Inst, is_vop3p: bool) -> Self {
        let mods = &inst.mods;
        let bit = |mask: u8, source: usize| mask >> source & 1 == 1;
        let (low, high, neg_high) = if is_vop3p { (mods.op_sel, mods.op_sel_hi, mods.abs) } else { (0, 3, mods.neg) };
        Self {
            shifts: [0, 1].map(|source| [low, high].map(|mask| if bit(mask, source) { 16 } else { 0 })),
            negated: [0, 1].map(|source| [bit(mods.neg, source), bit(neg_high, source)]),
            is_absolute: [0, 1].map(|source| !is_vop3p && bit(mods.abs, source)),
        }
    }

    #[inline(always)]
    fn dot(&self, words: [u32; 2], addend: f64, decode: impl Fn(u16) -> f64) -> f64 {
        let element = |source: usize, index: usize| {
            let bits = (words[source] >> self.shifts[source][index]) as u16;
            decode(bits & !(u16::from(self.is_absolute[source]) << 15) ^ u16::from(self.negated[source][index]) << 15)
        };
        addend + element(0, 0) * element(1, 0) + element(0, 1) * element(1, 1)
    }
}

fn from_f16(bits: u16) -> f64 {
    Half(bits).widen()
}

fn from_bf16(bits: u16) -> f64 {
    f32::from_bits(u32::from(bits) << 16).into()
}

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let is_vop3p = machine.info(inst).format == Encoding::Vop3p;
    let halves = Halves::of(inst, is_vop3p);
    // `neg_lo` marks the signed sources of the mixed-sign operations.
    let marked = [inst.mods.neg & 1 != 0, inst.mods.neg & 2 != 0];
    let kernel = match inst.op {
        V_DOT2_F32_F16 | V_DOT2C_F32_F16 => {
            ternary(move |a: F16Pair, b: F16Pair, c: f32| halves.dot([a.0, b.0], c.into(), from_f16) as f32)
        }
        V_DOT2_F32_BF16 | V_DOT2C_F32_BF16 => {
            ternary(move |a: Bf16Pair, b: Bf16Pair, c: f32| halves.dot([a.0, b.0], c.into(), from_bf16) as f32)
        }
        V_DOT2_F16_F16 => {
            ternary(move |a: F16Pair, b: F16Pair, c: Half| Half::narrow(halves.dot([a.0, b.0], c.widen(), from_f16)))
        }
        V_DOT2_BF16_BF16 => ternary(move |a: Bf16Pair, b: Bf16Pair, c: Bf16| {
            Bf16(Format::BF16.nearest(halves.dot([a.0, b.0], from_bf16(c.0), from_bf16)) as u16)
        }),
        V_DOT4_F32_FP8_FP8 => of_bytes(Format::FP8, Format::FP8),
        V_DOT4_F32_FP8_BF8 => of_bytes(Format::FP8, Format::BF8),
        V_DOT4_F32_BF8_FP8 => of_bytes(Format::BF8, Format::FP8),
        V_DOT4_F32_BF8_BF8 => of_bytes(Format::BF8, Format::BF8),
        V_DOT2_I32_I16 | V_DOT2C_I32_I16 => of_integers::<16>(inst, halves, [true; 2], true),
        V_DOT2_U32_U16 => of_integers::<16>(inst, halves, [false; 2], false),
        V_DOT4_I32_I8 | V_DOT4C_I32_I8 => of_integers::<8>(inst, halves, [true; 2], true),
        V_DOT4_U32_U8 => of_integers::<8>(inst, halves, [false; 2], false),
        V_DOT4_I32_IU8 => of_integers::<8>(inst, halves, marked, true),
        V_DOT8_I32_I4 | V_DOT8C_I32_I4 => of_integers::<4>(inst, halves, [true; 2], true),
        V_DOT8_U32_U4 => of_integers::<4>(inst, halves, [false; 2], false),
        V_DOT8_I32_IU4 => of_integers::<4>(inst, halves, marked, true),
        _ => return None,
    };
    Some(kernel.with(Quirks::RAW_FACTORS | Quirks::KEEPS_DENORMAL_SOURCES))
}

fn of_bytes(left: Format, right: Format) -> Kernel {
    ternary(move |a: u32, b: u32, c: f32| {
        let product = |shift: u32| left.decode((a >> shift).into()) * right.decode((b >> shift).into());
        [0, 8, 16, 24].into_iter().fold(f64::from(c), |sum, shift| sum + product(shift)) as f32
    })
}

fn of_integers<const BITS: u32>(inst: &Inst, halves: Halves, is_signed: [bool; 2], is_sum_signed: bool) -> Kernel {
    let (least, greatest) = match (inst.mods.flags.contains(Flags::CLAMP), is_sum_signed) {
        (false, _) => (i64::MIN, i64::MAX),
        (true, true) => (i32::MIN.into(), i32::MAX.into()),
        (true, false) => (0, u32::MAX.into()),
    };
    ternary(move |a: u32, b: u32, c: u32| {
        let element = |word: u32, source: usize, index: u32| {
            let shift = if BITS == 16 { halves.shifts[source][index as usize] } else { index * BITS };
            let top = word >> shift << (32 - BITS);
            if is_signed[source] { i64::from(top as i32 >> (32 - BITS)) } else { i64::from(top >> (32 - BITS)) }
        };
        let products: i64 = (0..32 / BITS).map(|index| element(a, 0, index) * element(b, 1, index)).sum();
        (products + if is_sum_signed { i64::from(c as i32) } else { i64::from(c) }).clamp(least, greatest) as u32
    })
}
