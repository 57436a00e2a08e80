//! The sizes, element types and register layouts of matrix instructions, read from their names.

use wavelift_isa::{Control, Inst, Traits};
use wavelift_target::{Features, Generation};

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Cdna,
    /// Each 16 lanes hold all of both factors.
    Rdna3,
    Rdna4,
}

/// Which of CDNA's matrix pipelines an instruction uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pipeline {
    Xdl,
    Single,
    Double,
}

/// `blocks` independent products of a `size` by `depth` matrix and a `depth` by `size` one.
#[derive(Clone, Copy)]
pub struct Shape {
    pub layout: Layout,
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    pub factors: [Element; 2],
    pub result: Element,
    /// The first factor holds two of every four elements.
    pub is_sparse: bool,
    flushes: bool,
}

impl Shape {
    pub fn of(machine: &Machine, inst: &Inst) -> Option<Self> {
        let info = machine.info(inst);
        if !info.is(Traits::MFMA | Traits::WMMA) {
            return None;
        }
        // For example v_mfma_f32_32x32x8bf16_1k or v_wmma_f32_16x16x16_fp8_bf8.
        let (prefix, rest) = inst.op.name().split_once('x')?;
        let (prefix, size) = prefix.rsplit_once('_')?;
        let rest = rest.split_once('x')?.1;
        let (depth, types) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let (size, depth): (usize, usize) = (size.parse().ok()?, depth.parse().ok()?);
        let types = types.trim_start_matches('_').trim_end_matches("_1k");
        let (first, second) = types.split_once('_').unwrap_or((types, types));
        let factors = [element(machine, inst, first, 0)?, element(machine, inst, second, 1)?];
        let layout = match machine.generation() {
            Generation::Gfx9 => Layout::Cdna,
            Generation::Gfx11 => Layout::Rdna3,
            _ => Layout::Rdna4,
        };
        let elements_of_second = 32 * machine.lanes() * register_count(inst.src[1]) / factors[1].bits() as usize;
        Some(Self {
            layout,
            size,
            depth,
            blocks: if layout == Layout::Rdna4 { 1 } else { (elements_of_second / (size * depth)).max(1) },
            factors,
            result: element(machine, inst, prefix.rsplit('_').next()?, 2)?,
            is_sparse: info.is(Traits::SPARSE),
            flushes: machine.has(Features::FLUSHES_16_BIT_PRODUCTS) && factors[0].bits() == 16,
        })
    }

    /// The bits of a factor, addend or result, with a denormal as zero if the instruction has none.
    #[inline(always)]
    pub fn flush(&self, element: Element, raw: u64) -> u64 {
        if let (true, Element::Float(format)) = (self.flushes, element) { format.flush(raw) } else { raw }
    }

    /// The block and row of a lane's `index`th result, for the lanes of one of `groups` groups of `size`.
    #[inline(always)]
    pub fn result_place(&self, index: usize, group: usize, groups: usize) -> (usize, usize) {
        match (self.layout, self.result.bits(), self.size) {
            (Layout::Cdna, 64, 4) => (group % 4, group / 4),
            (Layout::Cdna, 64, _) => (0, 4 * index + group),
            (Layout::Cdna, _, 4) => (group, index),
            (Layout::Cdna, ..) => {
                let per_block = self.size / groups;
                (index / per_block, (index % per_block / 4 * groups + group) * 4 + index % 4)
            }
            (Layout::Rdna3, ..) => (group, index * groups + group),
            (Layout::Rdna4, ..) => (0, group % 2 * 8 + group / 2 * 4 + index),
        }
    }

    pub fn pipeline(&self, machine: &Machine) -> Pipeline {
        match self.factors[0] {
            Element::Float(Format::F64) => Pipeline::Double,
            Element::Float(Format::F32) if machine.has(Features::GFX940_INSTS) => Pipeline::Single,
            _ => Pipeline::Xdl,
        }
    }

    /// How many passes of four clock cycles an MFMA takes.
    pub fn passes(&self, machine: &Machine) -> u8 {
        let is_deepest = self.size * self.depth == 2048 && !self.is_sparse;
        let has_byte_factor = self.factors.iter().any(|factor| factor.bits() == 8);
        match (self.pipeline(machine), self.size) {
            (Pipeline::Double, 4) => 4,
            (Pipeline::Double, _) if machine.has(Features::GFX950_INSTS) => 16,
            (_, 4) => 2,
            (Pipeline::Xdl, size) if machine.has(Features::GFX940_INSTS) && self.blocks == 1 => {
                size as u8 / if is_deepest && has_byte_factor { 2 } else { 4 }
            }
            (_, size) => size as u8 / 2,
        }
    }
}

fn element(machine: &Machine, inst: &Inst, name: &str, source: usize) -> Option<Element> {
    let is_signed = inst.mods.neg >> source & 1 == 1;
    Some(match (name, inst.mods.control) {
        ("f64", _) => Element::Float(Format::F64),
        ("f32", _) => Element::Float(Format::F32),
        ("xf32", _) => Element::Xf32,
        ("f16", _) => Element::Float(Format::F16),
        ("bf16", _) => Element::Float(Format::BF16),
        ("fp8", _) => Element::Float(machine.fp8_formats()[0]),
        ("bf8", _) => Element::Float(machine.fp8_formats()[1]),
        ("f8f6f4", Control::Matrix { cbsz, blgp, .. }) => {
            let formats = [Format::FP8, Format::BF8, Format::FP6, Format::BF6, Format::FP4];
            Element::Float(*formats.get(usize::from(if source == 0 { cbsz } else { blgp }))?)
        }
        ("f8f6f4", _) => Element::Float(Format::FP8),
        ("i32", _) => Element::Integer { bits: 32, is_signed: true },
        ("i8", _) => Element::Integer { bits: 8, is_signed: true },
        ("iu8", _) => Element::Integer { bits: 8, is_signed },
        ("iu4", _) => Element::Integer { bits: 4, is_signed },
        _ => return None,
    })
}
