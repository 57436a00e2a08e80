//! Dot products.

use wavelift_isa::{Flags, Format as Encoding, Inst, Op, Operand};
use wavelift_target::Features;
use wavelift_target::architecture::DotSum;

use super::kernel::{Kernel, Quirks, modal, ternary};
use super::value::{Bf16, Bf16Pair, F16Pair, Value};
use crate::float::{Adder, AlignedDot, Format, Half, Mode};
use crate::machine::Machine;
use crate::operand::Type;

/// How the modifiers of the first two sources rearrange their halves.
#[derive(Clone, Copy)]
struct Halves {
    /// For each source, how far to shift it for the first and the second element.
    shifts: [[u32; 2]; 2],
    negated: [[bool; 2]; 2],
    is_absolute: [bool; 2],
}

impl Halves {
    fn of(machine: &Machine, inst: &Inst) -> Self {
        let (mods, is_vop3p) = (&inst.mods, machine.info(inst).format == Encoding::Vop3p);
        let bit = |mask: u8, source: usize| mask >> source & 1 == 1;
        let (low, high, neg_high) = if is_vop3p { (mods.op_sel, mods.op_sel_hi, mods.abs) } else { (0, 3, mods.neg) };
        let shift = |mask: u8, source: usize| {
            let is_inline = matches!(inst.src[source], Operand::Inline(_));
            if bit(mask, source) && !(is_inline && machine.isa().repeats_inline(inst.op, source)) { 16 } else { 0 }
        };
        Self {
            shifts: [0, 1].map(|source| [shift(low, source), shift(high, source)]),
            negated: [0, 1].map(|source| [bit(mods.neg, source), bit(neg_high, source)]),
            is_absolute: [0, 1].map(|source| !is_vop3p && bit(mods.abs, source)),
        }
    }

    /// The bits of the factors of each of the two products.
    #[inline(always)]
    fn pairs(&self, words: [u64; 2]) -> [[u64; 2]; 2] {
        let element = |source: usize, index: usize| {
            let bits = (words[source] >> self.shifts[source][index]) as u16;
            bits & !(u16::from(self.is_absolute[source]) << 15) ^ u16::from(self.negated[source][index]) << 15
        };
        [0, 1].map(|index| [element(0, index).into(), element(1, index).into()])
    }
}

/// An [`AlignedDot`] decides everything about its result.
const ALIGNED: Quirks = Quirks::CHOOSES_NANS.union(Quirks::KEEPS_DENORMAL_RESULT);

/// A constant of each instance, so that loops over lanes decode one format.
#[inline(always)]
fn element_of<Pair: Value>() -> Format {
    if Pair::TYPE == Type::F16Pair { Format::F16 } else { Format::BF16 }
}

fn of_halves<Pair: Value, Sum: Value>(machine: &Machine, halves: Halves, result: Format) -> Kernel {
    let adder = match machine.emulation().arithmetic.dot_sum {
        DotSum::OnesComplement => Adder::OnesComplement,
        DotSum::TwosComplement => Adder::TwosComplement,
        DotSum::Unknown => return rounded_once::<Pair>(halves, machine.has(Features::FLUSHES_16_BIT_PRODUCTS)),
    };
    let dot = AlignedDot { adder, factors: [element_of::<Pair>(); 2], result };
    let evaluate = move |a: Pair, b: Pair, c: Sum, mode: Mode| {
        Sum::from_bits(dot.evaluate(halves.pairs([a.to_bits(), b.to_bits()]), c.to_bits(), mode.saturates(result)))
    };
    modal(evaluate).with(ALIGNED)
}

/// How the older processors round is not published, so their sums are made in f64.
fn rounded_once<Pair: Value>(halves: Halves, flushes: bool) -> Kernel {
    let kernel = ternary(
        #[inline(always)]
        move |a: Pair, b: Pair, c: f32| {
            let factor = element_of::<Pair>();
            let read = |bits| factor.decode(if flushes { factor.flush(bits) } else { bits });
            let [first, second] = halves.pairs([a.to_bits(), b.to_bits()]);
            (f64::from(c) + read(first[0]) * read(first[1]) + read(second[0]) * read(second[1])) as f32
        },
    );
    kernel.with(if flushes { Quirks::ALWAYS_FLUSHES } else { Quirks::empty() })
}

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let halves = Halves::of(machine, inst);
    // `neg_lo` marks the signed sources of the mixed-sign operations.
    let marked = [inst.mods.neg & 1 != 0, inst.mods.neg & 2 != 0];
    let kernel = match inst.op {
        V_DOT2_F32_F16 | V_DOT2C_F32_F16 => of_halves::<F16Pair, f32>(machine, halves, Format::F32),
        V_DOT2_F32_BF16 | V_DOT2C_F32_BF16 => of_halves::<Bf16Pair, f32>(machine, halves, Format::F32),
        V_DOT2_F16_F16 => of_halves::<F16Pair, Half>(machine, halves, Format::F16),
        V_DOT2_BF16_BF16 => of_halves::<Bf16Pair, Bf16>(machine, halves, Format::BF16),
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
    let dot = AlignedDot { adder: Adder::TwosComplement, factors: [left, right], result: Format::F32 };
    let evaluate = move |a: u32, b: u32, c: f32| {
        let pairs = [0, 8, 16, 24].map(|shift| [a, b].map(|word| u64::from(word >> shift & 255)));
        f32::from_bits(dot.evaluate(pairs, c.to_bits().into(), false) as u32)
    };
    ternary(evaluate).with(ALIGNED)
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
