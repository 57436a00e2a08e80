//! Operands, resolved once against a kernel's register allocation.

use wavelift_isa::{Bank, Inst, Operand, Reg};

use crate::float::Format;
use crate::machine::{Machine, illegal_operand};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::trap::{Result, Trap};
use crate::wave::Wave;

/// How an instruction reads or writes an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Unused,
    Bits16,
    Bits32,
    Bits64,
    /// Differs from `Bits64` only in how a literal is extended.
    Signed64,
    F16,
    Bf16,
    F32,
    F64,
    F16Pair,
    Bf16Pair,
    /// A bit for each lane.
    Mask,
}

impl Type {
    /// The format of a float that the MODE register governs.
    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::Bits16 | Self::F16 | Self::Bf16)
    }

    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::Bits64 | Self::Signed64 | Self::F64)
    }

    fn inline_constant(self, code: u8) -> u64 {
        const INVERSE_TWO_PI: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);
        const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, INVERSE_TWO_PI];
        let Some(&float) = FLOATS.get(usize::from(code.wrapping_sub(240))) else {
            return if code <= 192 { i64::from(code) - 128 } else { 192 - i64::from(code) } as u64;
        };
        match self {
            Self::F16 | Self::F16Pair => Format::F16.nearest(float),
            Self::Bf16 | Self::Bf16Pair => u64::from((float as f32).to_bits() >> 16),
            _ if self.is_64_bit() => float.to_bits(),
            _ => u64::from((float as f32).to_bits()),
        }
    }

    fn literal(self, literal: u32) -> u64 {
        match self {
            Self::F64 => u64::from(literal) << 32,
            Self::Signed64 => i64::from(literal as i32) as u64,
            _ => u64::from(literal),
        }
    }
}

/// A source that is the same for every lane. The high half of a 32-bit one is unspecified.
#[derive(Clone, Copy, Debug)]
pub enum Uniform {
    Constant(u64),
    Register(Reg),
    Pair(Reg),
    /// Whether this lane mask is empty.
    IsZero(Reg),
}

impl Uniform {
    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Constant(value) => value,
            Self::Register(reg) => wave.get(reg).into(),
            Self::Pair(first) => wave.pair(first),
            Self::IsZero(mask) => u64::from(wave.mask(mask) == 0),
        }
    }

    /// An absent operand reads as zero.
    pub fn of(inst: &Inst, source: usize, ty: Type) -> Result<Self> {
        let aperture = |high: u32, low: u32| Self::Constant(u64::from(high) << 32 | u64::from(low));
        Ok(match inst.src[source] {
            Operand::None | Operand::Reg(Reg::NULL, _) => Self::Constant(0),
            Operand::Inline(code) => Self::Constant(ty.inline_constant(code)),
            Operand::Literal => Self::Constant(inst.literal64().unwrap_or_else(|| ty.literal(inst.literal))),
            Operand::Reg(Reg::FLAT_SCRATCH_BASE_HI, 2..) => Self::Pair(Reg::FLAT_SCRATCH_BASE_LO),
            Operand::Reg(Reg::SHARED_BASE, _) => aperture(SHARED_APERTURE, 0),
            Operand::Reg(Reg::SHARED_LIMIT, _) => aperture(SHARED_APERTURE, u32::MAX),
            Operand::Reg(Reg::PRIVATE_BASE, _) => aperture(PRIVATE_APERTURE, 0),
            Operand::Reg(Reg::PRIVATE_LIMIT, _) => aperture(PRIVATE_APERTURE, u32::MAX),
            Operand::Reg(Reg::VCCZ, _) => Self::IsZero(Reg::VCC_LO),
            Operand::Reg(Reg::EXECZ, _) => Self::IsZero(Reg::EXEC_LO),
            Operand::Reg(Reg::LDS_DIRECT, _) => {
                return Err(Trap::new("src_lds_direct, which is for pixel shaders, is not emulated"));
            }
            Operand::Reg(reg, _) if reg.bank() != Bank::Scalar => return Err(illegal_operand("a scalar")),
            Operand::Reg(reg, count) if count == 1 || reg == Reg::SCC => Self::Register(reg),
            Operand::Reg(reg, _) => Self::Pair(reg),
        })
    }
}

/// A source of any kind, read one lane at a time and without modifiers.
#[derive(Clone, Copy, Debug)]
pub enum LaneOperand {
    Rows { first: usize, count: usize },
    Uniform(Uniform),
}

impl LaneOperand {
    pub fn of(machine: &Machine, inst: &Inst, source: usize, ty: Type) -> Result<Self> {
        let (operand, count) = (inst.src[source], register_count(inst.src[source]));
        if is_vector(operand) {
            Ok(Self::Rows { first: machine.row(operand, count)?, count })
        } else {
            Uniform::of(inst, source, ty).map(Self::Uniform)
        }
    }

    /// The first 64 bits, or all that there are.
    #[inline(always)]
    pub fn read(self, wave: &Wave, lane: usize) -> u64 {
        match self {
            Self::Rows { first, count: 1 } => wave.vector[first][lane].into(),
            Self::Rows { first, .. } => wave.lane_pair(first, lane),
            Self::Uniform(uniform) => uniform.read(wave),
        }
    }

    /// A field of up to 64 bits. A constant repeats in every field's register, or pair of them.
    #[inline(always)]
    pub fn bits(self, wave: &Wave, lane: usize, offset: u32, width: u32) -> u64 {
        let words = match self {
            Self::Rows { first, .. } if offset % 32 + width > 32 => wave.lane_pair(first + offset as usize / 32, lane),
            Self::Rows { first, .. } => wave.vector[first + offset as usize / 32][lane].into(),
            Self::Uniform(uniform) => uniform.read(wave),
        };
        words >> (offset % 32) & u64::MAX >> (64 - width)
    }
}

/// A scalar destination of one or two registers.
#[derive(Clone, Copy, Debug)]
pub enum ScalarTarget {
    Discard,
    Register(Reg),
    Pair(Reg),
}

impl ScalarTarget {
    /// A whole lane mask from `first`.
    pub fn lane_mask(machine: &Machine, first: Reg) -> Self {
        if machine.subtarget.is_wave32() { Self::Register(first) } else { Self::Pair(first) }
    }

    pub fn of(operand: Operand) -> Result<Self> {
        match operand {
            Operand::None | Operand::Reg(Reg::NULL, _) => Ok(Self::Discard),
            Operand::Reg(reg, 1) if reg.bank() == Bank::Scalar => Ok(Self::Register(reg)),
            Operand::Reg(reg, 2) if reg.bank() == Bank::Scalar => Ok(Self::Pair(reg)),
            _ => Err(illegal_operand("a scalar register")),
        }
    }

    #[inline(always)]
    pub fn write(self, wave: &mut Wave, value: u64) {
        match self {
            Self::Discard => {}
            Self::Register(reg) => wave.set(reg, value as u32),
            Self::Pair(first) => wave.set_pair(first, value),
        }
    }
}

/// The first of some scalar registers, and their number.
pub fn scalar_registers(operand: Operand) -> Result<(Reg, u16)> {
    match operand {
        Operand::Reg(reg, count) if reg.bank() == Bank::Scalar => Ok((reg, count.into())),
        _ => Err(illegal_operand("a scalar register")),
    }
}

pub fn is_vector(operand: Operand) -> bool {
    matches!(operand, Operand::Reg(reg, _) if reg.bank() != Bank::Scalar)
}

/// How many registers an operand names.
pub fn register_count(operand: Operand) -> usize {
    if let Operand::Reg(_, count) = operand { count.into() } else { 0 }
}
