//! Fetching a source of a vector ALU instruction and applying its modifiers.

use wavelift_isa::{Control, Inst, Operand};
use wavelift_target::Features;

use super::kernel::{Kernel, Quirks};
use super::plain::{Modifier, PlainSource};
use crate::float::{Format, Half, Mode};
use crate::machine::Machine;
use crate::operand::{Type, Uniform, is_vector};
use crate::row::Row;
use crate::simd::{each_lane, expand_mask, vectorized};
use crate::trap::Result;
use crate::wave::Wave;

/// Which results of an instruction one evaluation of its kernel makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

/// Some bits of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub width: u32,
    pub is_signed: bool,
}

impl Field {
    pub const DWORD: Self = Self { offset: 0, width: 32, is_signed: false };

    pub fn half(is_high: bool) -> Self {
        Self { offset: if is_high { 16 } else { 0 }, width: 16, is_signed: false }
    }

    pub fn of_sdwa(select: u8, is_signed: bool) -> Self {
        match select {
            0..=3 => Self { offset: 8 * u32::from(select), width: 8, is_signed },
            4 | 5 => Self { is_signed, ..Self::half(select == 5) },
            _ => Self::DWORD,
        }
    }

    #[inline(always)]
    pub fn extract(self, word: u32) -> u32 {
        let sign = if self.is_signed { 1 << (self.width - 1) } else { 0 };
        (word >> self.offset & u32::MAX >> (32 - self.width) ^ sign).wrapping_sub(sign)
    }
}

/// Flushing of denormals, in terms of the word that holds a float's sign and exponent.
#[derive(Clone, Copy, Default)]
pub struct Flush {
    /// Zero if the value is not subject to flushing.
    exponent: u32,
    sign: u32,
    /// The MODE bit that keeps denormals, or zero if none does.
    kept_by: u32,
}

impl Flush {
    pub fn new(format: Format, kept_by: u32) -> Self {
        let shift = format.bits().saturating_sub(32);
        Self { exponent: (format.exponent_mask() >> shift) as u32, sign: (format.sign_bit() >> shift) as u32, kept_by }
    }

    /// The MODE bits that turn it off, if any do.
    pub fn off_with(&self) -> Option<u32> {
        (self.exponent == 0 || self.kept_by != 0).then_some(self.kept_by)
    }

    #[inline(always)]
    pub fn is_on(&self, mode: Mode) -> bool {
        self.exponent != 0 && !mode.has(self.kept_by)
    }

    #[inline(always)]
    pub fn apply(&self, [low, high]: &mut [Row; 2], is_64_bit: bool, lanes: usize) {
        if is_64_bit {
            each_lane(lanes, |lane| {
                let is_denormal = high[lane] & self.exponent == 0;
                (low[lane], high[lane]) =
                    if is_denormal { (0, high[lane] & self.sign) } else { (low[lane], high[lane]) };
            });
        } else {
            each_lane(lanes, |lane| low[lane] &= if low[lane] & self.exponent == 0 { self.sign } else { !0 });
        }
    }
}

#[derive(Clone, Copy)]
enum Origin {
    Rows(usize),
    /// The value, shifted right by this many bits.
    Uniform(Uniform, u32),
    Mask(Uniform),
    LaneId,
}

#[derive(Clone, Copy)]
pub struct Source {
    origin: Origin,
    is_64_bit: bool,
    field: Field,
    /// An f16 that the kernel takes as an f32.
    widens: bool,
    /// That is a bfloat.
    is_bfloat: bool,
    /// The sign bit if the absolute value is taken, else zero.
    clear: u32,
    /// The sign bit if the value is negated, else zero.
    flip: u32,
    is_modified: bool,
    flush: Flush,
}

impl Source {
    pub fn new(machine: &Machine, inst: &Inst, index: usize, kernel: &Kernel, part: Part) -> Result<Self> {
        let (mods, quirks) = (&inst.mods, kernel.quirks);
        let operand = inst.src[index];
        let is_raw = (index < 2 && quirks.contains(Quirks::RAW_FACTORS)) || kernel.sources[index] == Type::Unused;
        let bit = |mask: u8| !is_raw && mask >> index & 1 == 1;
        let widens = quirks.contains(Quirks::MIXED_PRECISION) && bit(mods.op_sel_hi);
        let is_bfloat = widens && quirks.contains(Quirks::MIXED_BFLOATS);
        let ty = if is_bfloat {
            Type::Bf16
        } else if widens {
            Type::F16
        } else {
            kernel.sources[index]
        };
        let reads_whole_float = ty == Type::Bf16 && machine.has(Features::BF16_INLINE_CONST_FROM_UPPER_FP32);
        let (is_high, abs, neg) = match part {
            Part::Whole => (bit(mods.op_sel), bit(mods.abs), bit(mods.neg)),
            Part::Low => (bit(mods.op_sel), false, bit(mods.neg)),
            Part::High => (bit(mods.op_sel_hi), false, bit(mods.abs)),
        };
        let has_second_dword = is_vector(operand) || !machine.has(Features::PACKED_FP32_READS_ONE_SGPR);
        let is_second_dword = is_high && part != Part::Whole && !ty.is_16_bit() && has_second_dword;
        let origin = match ty {
            Type::Unused => Origin::Rows(0),
            _ if index == 2 && quirks.contains(Quirks::READS_LANE_ID) => Origin::LaneId,
            Type::Mask => Origin::Mask(Uniform::of(inst, index, Type::Bits64)?),
            _ if is_vector(operand) => {
                let row = machine.row(operand, if ty.is_64_bit() || is_second_dword { 2 } else { 1 })?;
                Origin::Rows(row + usize::from(is_second_dword))
            }
            // `op_sel` must choose the high half of such a constant.
            _ if reads_whole_float && matches!(operand, Operand::Inline(_)) => {
                Origin::Uniform(Uniform::of(inst, index, Type::F32)?, 0)
            }
            _ => Origin::Uniform(Uniform::of(inst, index, ty)?, if is_second_dword { 32 } else { 0 }),
        };
        let field = match mods.control {
            Control::Sdwa { src_sel, sext, .. } if index < 2 && ty != Type::Unused => {
                Field::of_sdwa(src_sel[index], sext[index])
            }
            _ if is_high && ty.is_16_bit() => Field::half(true),
            _ => Field::DWORD,
        };
        let sign = if ty.is_16_bit() { 1 << 15 } else { 1 << 31 };
        let flush = match ty.format() {
            Some(format) if quirks.contains(Quirks::ALWAYS_FLUSHES) => Flush::new(format, 0),
            Some(format) if !quirks.contains(Quirks::KEEPS_DENORMAL_SOURCES) => {
                Flush::new(format, Mode::denormal_input_bit(format))
            }
            _ => Flush::default(),
        };
        Ok(Self {
            origin,
            is_64_bit: ty.is_64_bit(),
            field,
            widens,
            is_bfloat,
            clear: if abs { sign } else { 0 },
            flip: if neg { sign } else { 0 },
            is_modified: abs || neg || widens || field != Field::DWORD,
            flush,
        })
    }

    /// The source as the plain path takes it, if it can, and the MODE bits that must be set for that.
    pub fn plain(&self, machine: &Machine, path_flushes: bool) -> Option<(PlainSource, u32)> {
        // Every field is named, so that a new modifier cannot be overlooked here.
        let Self { origin, is_64_bit, field, widens, clear, flip, is_modified, flush, is_bfloat } = *self;
        let scalar = |reg| PlainSource::Scalar { reg, kept: !clear, flipped: flip };
        let operand = match origin {
            _ if is_64_bit || is_bfloat => return None,
            Origin::Rows(row) if is_modified => {
                PlainSource::Modified(row as u16, Modifier::new(field, clear, flip, widens))
            }
            Origin::Rows(row) => PlainSource::Row(row as u16),
            _ if widens => return None,
            Origin::Uniform(Uniform::Constant(value), shift) => {
                PlainSource::constant(field.extract((value >> shift) as u32) & !clear ^ flip)
            }
            _ if field != Field::DWORD => return None,
            Origin::Uniform(Uniform::Register(reg) | Uniform::Pair(reg), 0) => scalar(reg),
            Origin::Uniform(Uniform::Pair(reg), 32) => scalar(reg.plus(1)),
            _ if is_modified => return None,
            Origin::Mask(Uniform::Pair(reg)) => scalar(reg),
            Origin::Mask(Uniform::Register(reg)) if machine.subtarget.is_wave32() => scalar(reg),
            _ => return None,
        };
        Some((operand, if path_flushes { 0 } else { flush.off_with()? }))
    }

    pub fn reads_row(&self, row: usize) -> bool {
        matches!(self.origin, Origin::Rows(first) if first == row || self.is_64_bit && first + 1 == row)
    }

    /// The bits of a register that count, if the kernel takes the source as `ty`.
    pub fn bits_read(&self, ty: Type) -> u32 {
        let width = if ty.is_16_bit() || self.widens { self.field.width.min(16) } else { self.field.width };
        u32::MAX >> (32 - width) << self.field.offset
    }

    /// The registers that hold the value, if it is in vector registers.
    #[inline(always)]
    pub fn rows<'a>(&self, wave: &'a Wave) -> Option<[&'a Row; 2]> {
        let Origin::Rows(row) = self.origin else { return None };
        Some([&wave.vector[row], &wave.vector[row + usize::from(self.is_64_bit)]])
    }

    /// The value in each lane: the registers themselves if they will do, else a copy in `staging`.
    #[inline(always)]
    pub fn fetch<'a>(&self, wave: &'a Wave, staging: &'a mut [Row; 2]) -> [&'a Row; 2] {
        let is_plain = !self.is_modified && !self.flush.is_on(wave.mode);
        match self.origin {
            Origin::Rows(row) if is_plain => {
                return [&wave.vector[row], &wave.vector[row + usize::from(self.is_64_bit)]];
            }
            Origin::Uniform(uniform, 0) if is_plain && !self.is_64_bit => staging[0].fill(uniform.read(wave) as u32),
            _ => stage(self, wave, None, staging),
        }
        [&staging[0], &staging[1]]
    }
}

vectorized! {
    /// Puts the modified value in `staging`. It starts from `permuted` if that is given.
    pub fn stage[](source: &Source, wave: &Wave, permuted: Option<[&Row; 2]>, staging: &mut [Row; 2]) {
        let lanes = wave.lanes;
        match (permuted.or(source.rows(wave)), source.origin) {
            (Some([low, high]), _) => {
                staging[0] = *low;
                if source.is_64_bit {
                    staging[1] = *high;
                }
            }
            (None, Origin::Uniform(uniform, shift)) => {
                let value = uniform.read(wave) >> shift;
                staging[0].fill(value as u32);
                if source.is_64_bit {
                    staging[1].fill((value >> 32) as u32);
                }
            }
            (None, Origin::Mask(mask)) => return expand_mask(mask.read(wave), lanes, |lane, bit| staging[0][lane] = bit),
            (None, Origin::LaneId) => each_lane(lanes, |lane| staging[0][lane] = lane as u32),
            (None, Origin::Rows(_)) => {}
        }
        if source.is_modified {
            let Source { field, clear, flip, .. } = *source;
            let signed_words = &mut staging[usize::from(source.is_64_bit)];
            each_lane(lanes, |lane| signed_words[lane] = field.extract(signed_words[lane]) & !clear ^ flip);
        }
        if source.flush.is_on(wave.mode) {
            source.flush.apply(staging, source.is_64_bit, lanes);
        }
        if source.is_bfloat {
            each_lane(lanes, |lane| staging[0][lane] <<= 16);
        } else if source.widens {
            each_lane(lanes, |lane| staging[0][lane] = Half(staging[0][lane] as u16).to_f32().to_bits());
        }
    }
}
