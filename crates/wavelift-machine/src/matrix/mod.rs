//! MFMA and WMMA.
//!
//! The factors are converted to f64, which holds every product and integer sum exactly. Products of
//! f32 and f64 are a chain of FMAs, as in hardware. Narrower ones are summed in f64 and rounded once.

mod deep;
mod direct;
mod shape;
mod tiles;
mod values;

pub use shape::Shape;
use wavelift_isa::{Control, Flags, Inst, Operand, Traits};
use wavelift_target::architecture::MatrixLayout;

use self::direct::Direct;
use self::shape::Element;
use self::tiles::Lines;
use self::values::Fields;
use crate::action::{Action, action, unknown};
use crate::float::{Format, power_of_two};
use crate::machine::Machine;
use crate::operand::{LaneOperand, Type, register_count};
use crate::trap::Result;
use crate::wave::Wave;
use crate::workspace::Values;

/// A scale covers this many consecutive elements of a row or column.
const SCALE_SPAN: usize = 32;

struct Factor {
    registers: LaneOperand,
    element: Element,
    per_lane: usize,
    /// A lane's elements are runs of this many along the shared dimension, which alternate with other lanes' runs.
    run: usize,
    /// The lane whose registers each lane uses, unless that is always its own.
    lanes: Option<[u8; 64]>,
    /// For [`Lines`].
    starts: Vec<u16>,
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
            MatrixLayout::Replicated | MatrixLayout::Distributed | MatrixLayout::Deep => mods.op_sel,
        };
        let mut factor = Self {
            starts: Vec::new(),
            registers: operand(source)?,
            element,
            per_lane,
            run: match (shape.layout, element.bits()) {
                (MatrixLayout::Blocks, bits @ 8..) => per_lane.min(128 / bits as usize),
                _ => per_lane,
            },
            lanes: Some(std::array::from_fn(|lane| match (source, lane as u8) {
                (1, lane) if is_half_idle => lane % 16 + lane / 32 * 16 + lane / 16 % 2 * 32,
                (_, lane) if shape.is_sparse || is_double => lane,
                (0, lane) => broadcast_block(shape, lane, cbsz, abid),
                (_, lane) => match blgp {
                    0 => lane,
                    1 | 2 => broadcast(lane, 32, blgp - 1),
                    3 => (lane + 16) % 64,
                    _ => broadcast(lane, 16, blgp - 4),
                },
            }))
            .filter(|lanes| !lanes.iter().copied().eq(0..64)),
            signs: [sign(mods.neg), sign(mods.abs)],
            positions: match shape.is_sparse && source == 0 {
                true => Some((operand(2)?, u32::from(position_set) * 2 * per_lane as u32 % 32)),
                false => None,
            },
            scales: match inst.src[4] {
                Operand::None => None,
                _ => Some((operand(3 + source)?, 8 * u32::from(bit(mods.op_sel) | bit(mods.op_sel_hi) << 1))),
            },
        };
        factor.starts = (0..shape.blocks * shape.depth).map(|line| (line * shape.size) as u16).collect();
        if factor.positions.is_none() {
            let mut starts = std::mem::take(&mut factor.starts);
            factor.each_run(shape, machine.lanes(), |block, k, index, lane| {
                // The smallest shapes leave some lanes or bits unused.
                if k < shape.depth {
                    starts[block * shape.depth + k] = (64 * index + lane) as u16;
                }
            });
            factor.starts = starts;
        }
        Ok(factor)
    }

    /// Visits each run of lanes that holds one stored element of every row or column: with its block, its place among
    /// the stored ones, its index in the lanes, and its first lane.
    fn each_run(&self, shape: &Shape, lanes: usize, mut visit: impl FnMut(usize, usize, usize, usize)) {
        let groups = lanes / (shape.size * shape.blocks);
        for index in 0..self.per_lane {
            let first = index / self.run * groups * self.run + index % self.run;
            for group in 0..groups {
                for block in 0..shape.blocks {
                    visit(block, first + group * self.run, index, (group * shape.blocks + block) * shape.size);
                }
            }
        }
    }

    /// Fills `values` as `starts` has it. A sparse factor passes through `spare`.
    fn unpack<'a>(&'a self, shape: &Shape, wave: &Wave, values: &'a mut Values, spare: &mut Values) -> Lines<'a> {
        let (Shape { size, depth, .. }, element) = (*shape, self.element);
        let stored = if self.positions.is_some() { &mut *spare } else { &mut *values };
        let fields = Fields { element, count: self.per_lane, first_bit: 0, stride: element.bits() };
        values::decode(shape, fields, self.registers, wave, stored);
        for (index, stored) in stored[..self.per_lane].iter_mut().enumerate() {
            if let Some(lanes) = &self.lanes {
                *stored = lanes.map(|lane| stored[usize::from(lane)]);
            }
            if self.signs[index % 2] < 0.0 {
                stored.iter_mut().for_each(|value| *value = -*value);
            }
        }
        let flat = values.as_flattened_mut();
        if let Some((positions, first)) = self.positions {
            flat.fill(0.0);
            self.each_run(shape, wave.lanes, |block, stored, index, first_lane| {
                for (line, lane) in (first_lane..first_lane + size).enumerate() {
                    let k = stored / 2 * 4 + positions.bits(wave, lane, (first + 2 * index as u32) % 32, 2) as usize;
                    if k < depth {
                        flat[(block * depth + k) * size + line] = spare[index][lane];
                    }
                }
            });
        }
        if let Some((scales, first)) = self.scales {
            let scales: [f64; 64] = std::array::from_fn(|lane| match scales.bits(wave, lane, first, 8) {
                255 => f64::NAN,
                exponent => power_of_two(exponent as i32 - 127),
            });
            for (starts, scales) in self.starts.chunks(SCALE_SPAN).zip(scales.chunks(size)) {
                for &start in starts {
                    flat[start.into()..].iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
                }
            }
        }
        Lines { values, starts: &self.starts }
    }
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
    is_addend_negated: bool,
    target: usize,
    /// Those of the addend and the result.
    fields: Fields,
    saturates: bool,
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    if let Some(shape) = Shape::of(machine, inst).filter(|shape| shape.layout == MatrixLayout::Deep) {
        return deep::prepare(machine, inst, shape);
    }
    let product = product_of(machine, inst)?;
    let Some(direct) = Direct::of(&product, machine.lanes()) else { return product.into_action() };
    action(move |wave, group| {
        group.matrices.resize_with(3, Values::default);
        if let [left, right, _] = &mut group.matrices[..] {
            direct.multiply(wave, [left, right]);
        }
        Ok(())
    })
}

/// The general action of a product that has a direct one.
#[cfg(test)]
pub fn bypassed(machine: &Machine, inst: &Inst) -> Option<Action> {
    Shape::of(machine, inst).filter(|shape| shape.layout != MatrixLayout::Deep)?;
    let product = product_of(machine, inst).ok()?;
    Direct::of(&product, machine.lanes()).and(product.into_action().ok())
}

fn product_of(machine: &Machine, inst: &Inst) -> Result<Product> {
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
    Ok(Product {
        shape,
        factors: [Factor::new(machine, inst, &shape, 0)?, Factor::new(machine, inst, &shape, 1)?],
        addend: LaneOperand::of(machine, inst, if shape.is_sparse { 3 } else { 2 }, addend_type)?,
        is_addend_absolute: modifies_addend && mods.abs & 4 != 0,
        is_addend_negated: modifies_addend && mods.neg & 4 != 0,
        target: machine.row(inst.dst[0], register_count(inst.dst[0]))?,
        fields: Fields {
            element: shape.result,
            count: shape.results_per_lane(machine.lanes()),
            first_bit: if is_unpacked && mods.op_sel & 4 != 0 { 16 } else { 0 },
            stride: if is_unpacked { 32 } else { bits },
        },
        saturates: mods.flags.contains(Flags::CLAMP),
    })
}

impl Product {
    fn into_action(self) -> Result<Action> {
        action(move |wave, group| {
            group.matrices.resize_with(3, Values::default);
            if let [left, right, sums] = &mut group.matrices[..] {
                self.multiply(wave, [left, right], sums);
            }
            Ok(())
        })
    }

    /// Matrix instructions ignore EXEC.
    fn multiply(&self, wave: &mut Wave, [left, right]: [&mut Values; 2], sums: &mut Values) {
        let Self { shape, fields, .. } = self;
        let factors =
            [self.factors[0].unpack(shape, wave, left, sums), self.factors[1].unpack(shape, wave, right, sums)];
        values::decode(shape, *fields, self.addend, wave, sums);
        if self.is_addend_absolute || self.is_addend_negated {
            for sum in sums[..fields.count].as_flattened_mut() {
                let value = if self.is_addend_absolute { sum.abs() } else { *sum };
                *sum = if self.is_addend_negated { -value } else { value };
            }
        }
        tiles::accumulate(shape, factors, wave.lanes, sums, fields.count);
        values::encode(shape, *fields, self.saturates, sums, wave, self.target);
    }
}
