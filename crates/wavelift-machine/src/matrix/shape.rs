//! The sizes, element types and register layouts of matrix instructions.

use wavelift_isa::{Control, Element as Listed, Inst, MatrixShape, Traits, WmmaControl};
use wavelift_target::Features;
use wavelift_target::architecture::MatrixLayout;

use crate::float::{Float, Format};
use crate::machine::Machine;
use crate::operand::register_count;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    /// An f32 of which ten bits of fraction count.
    Xf32,
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Xf32 => 32,
            Self::Integer { bits, .. } => bits,
        }
    }

    #[inline(always)]
    pub fn decode(self, raw: u64) -> f64 {
        match self {
            Self::Float(format) => format.decode(raw),
            Self::Xf32 => f32::from_raw(raw & !0x1fff).into(),
            Self::Integer { bits, is_signed: true } => ((raw << (64 - bits)) as i64 >> (64 - bits)) as f64,
            Self::Integer { .. } => raw as f64,
        }
    }

    #[inline(always)]
    pub fn encode(self, value: f64, saturates: bool) -> u64 {
        match self {
            Self::Float(format) if value.is_nan() => format.default_nan(),
            Self::Float(Format::F32) | Self::Xf32 => f32::narrow(value).raw(),
            Self::Float(format) => format.nearest(value),
            Self::Integer { .. } if saturates => value as i32 as u64,
            Self::Integer { .. } => value as i64 as u64,
        }
    }
}

/// `blocks` independent products of a `size` by `depth` matrix and a `depth` by `size` one.
#[derive(Clone, Copy)]
pub struct Shape {
    pub layout: MatrixLayout,
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    pub factors: [Element; 2],
    pub result: Element,
    /// The first factor holds two of every four elements.
    pub is_sparse: bool,
    /// Whether denormals count as zero.
    pub flushes: bool,
}

impl Shape {
    pub fn of(machine: &Machine, inst: &Inst) -> Option<Self> {
        let MatrixShape { size, depth, result, factors: [first, second] } = inst.op.matrix()?;
        let (size, depth, layout) = (usize::from(size), usize::from(depth), machine.emulation().matrix_layout?);
        let factors = [element(machine, inst, first, 0)?, element(machine, inst, second, 1)?];
        let elements_of_second = 32 * machine.lanes() * register_count(inst.src[1]) / factors[1].bits() as usize;
        Some(Self {
            layout,
            size,
            depth,
            blocks: match layout {
                MatrixLayout::Blocks | MatrixLayout::Replicated => (elements_of_second / (size * depth)).max(1),
                MatrixLayout::Distributed | MatrixLayout::Deep => 1,
            },
            factors,
            result: element(machine, inst, result, 2)?,
            is_sparse: machine.info(inst).is(Traits::SPARSE),
            flushes: machine.has(Features::FLUSHES_16_BIT_PRODUCTS) && factors[0].bits() == 16,
        })
    }

    /// The bits of a factor, addend or result, with a denormal as zero if the instruction has none.
    #[inline(always)]
    pub fn flush(&self, element: Element, raw: u64) -> u64 {
        if let (true, Element::Float(format)) = (self.flushes, element) { format.flush(raw) } else { raw }
    }

    /// The bits of each register that hold the addend and the result. RDNA 3 gives each 16-bit one a register.
    pub fn result_bits_used(&self, inst: &Inst) -> u32 {
        match self.layout == MatrixLayout::Replicated && self.result.bits() == 16 {
            true => 0xffff << if inst.mods.op_sel & 4 != 0 { 16 } else { 0 },
            false => u32::MAX,
        }
    }

    pub fn results_per_lane(&self, lanes: usize) -> usize {
        self.size * if self.layout == MatrixLayout::Blocks { self.blocks } else { 1 } / (lanes / self.size)
    }

    /// The block and row of a lane's `index`th result, for the lanes of one of `groups` groups of `size`.
    #[inline(always)]
    pub fn result_place(&self, index: usize, group: usize, groups: usize) -> (usize, usize) {
        match (self.layout, self.result.bits(), self.size) {
            (MatrixLayout::Blocks, 64, 4) => (group % 4, group / 4),
            (MatrixLayout::Blocks, 64, _) => (0, 4 * index + group),
            (MatrixLayout::Blocks, _, 4) => (group, index),
            (MatrixLayout::Blocks, ..) => {
                let per_block = self.size / groups;
                (index / per_block, (index % per_block / 4 * groups + group) * 4 + index % 4)
            }
            (MatrixLayout::Replicated, ..) => (group, index * groups + group),
            (MatrixLayout::Distributed | MatrixLayout::Deep, ..) => (0, group % 2 * 8 + group / 2 * 4 + index),
        }
    }
}

/// What the table's element is in this instruction, as its operand `source`.
fn element(machine: &Machine, inst: &Inst, listed: Listed, source: usize) -> Option<Element> {
    let is_signed = inst.mods.neg >> source & 1 == 1;
    Some(match (listed, inst.mods.control) {
        (Listed::Xf32, _) => Element::Xf32,
        (
            Listed::F8f6f4,
            Control::Matrix { cbsz, blgp, .. } | Control::Wmma(WmmaControl { formats: [cbsz, blgp], .. }),
        ) => {
            let formats = [Format::FP8, Format::BF8, Format::FP6, Format::BF6, Format::FP4];
            Element::Float(*formats.get(usize::from(if source == 0 { cbsz } else { blgp }))?)
        }
        (Listed::F8f6f4, _) => Element::Float(Format::FP8),
        (Listed::I32, _) => Element::Integer { bits: 32, is_signed: true },
        (Listed::I8, _) => Element::Integer { bits: 8, is_signed: true },
        (Listed::Iu8, _) => Element::Integer { bits: 8, is_signed },
        (Listed::Iu4, _) => Element::Integer { bits: 4, is_signed },
        _ => Element::Float(machine.format_of(listed)?),
    })
}
