//! MFMA and WMMA.
//!
//! The factors are unpacked into dense matrices of f64, which holds every product and integer sum exactly. Products of
//! f32 and f64 are a chain of FMAs, as in hardware. Narrower ones are summed in f64 and rounded once.

mod shape;

pub use shape::Shape;
use wavelift_isa::{Control, Flags, Inst, Operand, Traits};
use wavelift_target::architecture::MatrixLayout;

use self::shape::Element;
use crate::action::{Action, action, unknown};
use crate::float::{Format, power_of_two};
use crate::machine::Machine;
use crate::operand::{LaneOperand, Type, register_count};
use crate::simd::vectorized;
use crate::trap::Result;
use crate::wave::Wave;

/// The most elements in a factor.
const MAX_ELEMENTS: usize = 2048;
/// A scale covers this many consecutive elements of a row or column.
const SCALE_SPAN: usize = 32;

struct Factor {
    registers: LaneOperand,
    element: Element,
    per_lane: usize,
    /// A lane's elements are runs of this many along the shared dimension, which alternate with other lanes' runs.
    run: usize,
    /// The lane whose registers each lane uses.
    lanes: [u8; 64],
    /// For even and odd elements.
    signs: [f64; 2],
    /// The operand and bit where a lane's positions of the stored elements start.
    positions: Option<(LaneOperand, u32)>,
    /// The operand and bit of each lane's power of two.
    scales: Option<(LaneOperand, u32)>,
}

impl Factor {
    fn new(machine: &Machine, inst: &Inst, shape: &Shape, source: usize) -> Result<Self> {
        let (mods, element) = (&inst.mods, shape.factors[source]);
        let (cbsz, abid, blgp) = match mods.control {
            Control::Matrix { cbsz, abid, blgp } if !machine.info(inst).is(Traits::ANY_FORMAT) => (cbsz, abid, blgp),
            _ => (0, 0, 0),
        };
        let is_double = element == Element::Float(Format::F64);
        let per_lane = 32 * register_count(inst.src[source]) / element.bits() as usize;
        // If only 32 lanes hold the sparse factor, each goes with two lanes of the dense one that are 32 apart.
        let is_half_idle = shape.is_sparse
            && shape.size == 16
            && machine.lanes() == 64
            && shape.depth * element.bits() as usize == 128;
        let bit = |mask: u8| mask >> source & 1;
        let is_float = matches!(element, Element::Float(_));
        // The signs of a sparse product go by the stored element, for both factors.
        let negated_by: u8 = if shape.is_sparse { [3, 0][source] } else { 1 << source };
        let sign = |mask: u8| if is_float && (mask & negated_by).count_ones() == 1 { -1.0 } else { 1.0 };
        let operand = |index| LaneOperand::of(machine, inst, index, Type::Bits32);
        let position_set = match shape.layout {
            MatrixLayout::Blocks if cbsz & 3 == 0 => abid,
            MatrixLayout::Blocks => 0,
            MatrixLayout::Replicated | MatrixLayout::Distributed => mods.op_sel,
        };
        Ok(Self {
            registers: operand(source)?,
            element,
            per_lane,
            run: match (shape.layout, element.bits()) {
                (MatrixLayout::Blocks, bits @ 8..) => per_lane.min(128 / bits as usize),
                _ => per_lane,
            },
            lanes: std::array::from_fn(|lane| match (source, lane as u8) {
                (1, lane) if is_half_idle => lane % 16 + lane / 32 * 16 + lane / 16 % 2 * 32,
                (_, lane) if shape.is_sparse || is_double => lane,
                (0, lane) => broadcast_block(shape, lane, cbsz, abid),
                (_, lane) => match blgp {
                    0 => lane,
                    1 | 2 => broadcast(lane, 32, blgp - 1),
                    3 => (lane + 16) % 64,
                    _ => broadcast(lane, 16, blgp - 4),
                },
            }),
            signs: [sign(mods.neg), sign(mods.abs)],
            positions: match shape.is_sparse && source == 0 {
                true => Some((operand(2)?, u32::from(position_set) * 2 * per_lane as u32 % 32)),
                false => None,
            },
            scales: match inst.src[4] {
                Operand::None => None,
                _ => Some((operand(3 + source)?, 8 * u32::from(bit(mods.op_sel) | bit(mods.op_sel_hi) << 1))),
            },
        })
    }

    /// Fills `dense`, which is indexed by block, then by the shared dimension, then by row or column.
    #[inline(always)]
    fn unpack(&self, shape: &Shape, wave: &Wave, dense: &mut [f64]) {
        let Shape { size, depth, blocks, .. } = *shape;
        let (bits, groups) = (self.element.bits(), wave.lanes / (size * blocks));
        for (block, group, index) in triples(blocks, groups, self.per_lane) {
            let stored = (index / self.run * groups + group) * self.run + index % self.run;
            for line in 0..size {
                let lane = (group * blocks + block) * size + line;
                let k = match self.positions {
                    Some((positions, first)) => {
                        stored / 2 * 4 + positions.bits(wave, lane, (first + 2 * index as u32) % 32, 2) as usize
                    }
                    None => stored,
                };
                // The smallest shapes leave some lanes or bits unused.
                if k >= depth {
                    continue;
                }
                let raw = self.registers.bits(wave, self.lanes[lane].into(), index as u32 * bits, bits);
                let raw = shape.flush(self.element, raw);
                let scale = match self
                    .scales
                    .map(|(scales, first)| scales.bits(wave, k / SCALE_SPAN * size + line, first, 8))
                {
                    None => 1.0,
                    Some(255) => f64::NAN,
                    Some(exponent) => power_of_two(exponent as i32 - 127),
                };
                dense[(block * depth + k) * size + line] = self.element.decode(raw) * self.signs[index % 2] * scale;
            }
        }
    }
}

fn triples(first: usize, second: usize, third: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..first).flat_map(move |a| (0..second).flat_map(move |b| (0..third).map(move |c| (a, b, c))))
}

/// Each 2 to the `cbsz` neighbouring blocks read the one among them that `abid` numbers.
fn broadcast_block(shape: &Shape, lane: u8, cbsz: u8, abid: u8) -> u8 {
    let size = shape.size as u8;
    let block_bits = ((1 << cbsz) - 1) & (shape.blocks as u8 - 1);
    let block = lane / size;
    (block & !block_bits | abid & block_bits) * size + lane % size
}

/// Every `span` lanes read the `chosen` span.
fn broadcast(lane: u8, span: u8, chosen: u8) -> u8 {
    lane % span + chosen % (64 / span) * span
}

struct Product {
    shape: Shape,
    factors: [Factor; 2],
    addend: LaneOperand,
    is_addend_absolute: bool,
    addend_sign: f64,
    target: usize,
    /// The bit at which a lane's first result starts, and the distance to its next.
    first_bit: u32,
    stride: u32,
    saturates: bool,
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let Some(shape) = Shape::of(machine, inst) else { return unknown(inst) };
    let (mods, bits) = (&inst.mods, shape.result.bits());
    let addend_type = match shape.result {
        Element::Float(Format::F64) => Type::F64,
        Element::Float(Format::F16) => Type::F16,
        Element::Float(Format::BF16) => Type::Bf16,
        _ => Type::Bits32,
    };
    let modifies_addend = matches!(shape.result, Element::Float(_)) && !shape.is_sparse;
    // RDNA 3 gives each 16-bit result a register, and uses the half that `op_sel` chooses.
    let is_unpacked = shape.layout == MatrixLayout::Replicated && bits == 16;
    let product = Product {
        shape,
        factors: [Factor::new(machine, inst, &shape, 0)?, Factor::new(machine, inst, &shape, 1)?],
        addend: LaneOperand::of(machine, inst, if shape.is_sparse { 3 } else { 2 }, addend_type)?,
        is_addend_absolute: modifies_addend && mods.abs & 4 != 0,
        addend_sign: if modifies_addend && mods.neg & 4 != 0 { -1.0 } else { 1.0 },
        target: machine.row(inst.dst[0], register_count(inst.dst[0]))?,
        first_bit: if is_unpacked && mods.op_sel & 4 != 0 { 16 } else { 0 },
        stride: if is_unpacked { 32 } else { bits },
        saturates: mods.flags.contains(Flags::CLAMP),
    };
    action(move |wave, group| {
        multiply(&product, wave, &mut group.matrices);
        Ok(())
    })
}

vectorized! {
    /// Matrix instructions ignore EXEC.
    fn multiply[](product: &Product, wave: &mut Wave, room: &mut Vec<f64>) {
        let Product { shape, first_bit, stride, .. } = *product;
        let Shape { size, depth, blocks, result, .. } = shape;
        let groups = wave.lanes / size;
        let per_lane = size * if shape.layout == MatrixLayout::Blocks { blocks } else { 1 } / groups;
        room.resize(3 * MAX_ELEMENTS, 0.0);
        let (left, rest) = room.split_at_mut(MAX_ELEMENTS);
        let (right, sums) = rest.split_at_mut(MAX_ELEMENTS);
        if shape.is_sparse {
            left.fill(0.0);
        }
        product.factors[0].unpack(&shape, wave, left);
        product.factors[1].unpack(&shape, wave, right);
        let is_constant = matches!(product.addend, LaneOperand::Uniform(_));
        for index in 0..per_lane {
            let sums = &mut sums[index * wave.lanes..][..wave.lanes];
            let bit = if is_constant { 0 } else { first_bit + index as u32 * stride };
            for (lane, sum) in sums.iter_mut().enumerate() {
                let addend = result.decode(shape.flush(result, product.addend.bits(wave, lane, bit, result.bits())));
                *sum = if product.is_addend_absolute { addend.abs() } else { addend } * product.addend_sign;
            }
            for (group, sums) in sums.chunks_exact_mut(size).enumerate() {
                let (block, row) = shape.result_place(index, group, groups);
                for start in (block * depth..(block + 1) * depth).map(|k| k * size) {
                    let (a, terms) = (left[start + row], sums.iter_mut().zip(&right[start..start + size]));
                    if shape.factors[0] == Element::Float(Format::F32) {
                        terms.for_each(|(sum, &b)| *sum = (a as f32).mul_add(b as f32, *sum as f32).into());
                    } else {
                        terms.for_each(|(sum, &b)| *sum = a.mul_add(b, *sum));
                    }
                }
            }
        }
        for index in 0..per_lane {
            for lane in 0..wave.lanes {
                let value = shape.flush(result, result.encode(sums[index * wave.lanes + lane], product.saturates));
                wave.set_bits(product.target, lane, first_bit + index as u32 * stride, result.bits(), value);
            }
        }
    }
}
