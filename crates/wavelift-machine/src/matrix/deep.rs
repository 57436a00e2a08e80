//! CDNA 5's matrix products, as 7.12 of its manual lays them out.
//!
//! Lanes `n` and `n + 16` share row `n` of the first factor and column `n` of the second, in alternate runs.

use wavelift_isa::{Flags, Inst, Op, Operand, Traits};

use super::shape::{Element, Shape};
use crate::action::{Action, action, unsupported};
use crate::float::{Format, Mode, Rounding, power_of_two};
use crate::machine::Machine;
use crate::operand::{LaneOperand, Type, register_count};
use crate::trap::{Result, Trap};
use crate::wave::Wave;

const SIZE: usize = 16;
const GREATEST_DEPTH: usize = 128;

/// For each step along the shared dimension, the elements of all rows or columns.
type Lines = [[f64; SIZE]; GREATEST_DEPTH];

struct Scales {
    operand: LaneOperand,
    /// How many elements each covers.
    span: usize,
    first_lane: usize,
    format: u8,
}

impl Scales {
    fn get(&self, wave: &Wave, lane: usize, k: usize) -> f64 {
        let byte = match self.operand {
            LaneOperand::Rows { .. } => {
                self.operand.bits(wave, (self.first_lane + lane) % 32, 8 * (k / self.span) as u32, 8)
            }
            LaneOperand::Uniform(scale) => scale.read(wave) & 255,
        };
        match (self.format, byte as i32) {
            (0 | 1, 255) => f64::NAN,
            (0, exponent) => power_of_two(exponent - 127),
            // E5M3.
            (1, bits @ 0..8) => f64::from(bits) * power_of_two(-17),
            (1, bits) => f64::from(8 + bits % 8) * power_of_two(bits / 8 - 18),
            _ => Format::FP8.decode(byte & 127),
        }
    }
}

struct Factor {
    registers: LaneOperand,
    element: Element,
    /// The elements of one 16-row matrix in a lane, and how many of them are consecutive.
    per_lane: usize,
    run: usize,
    /// For even and odd elements.
    signs: [f64; 2],
    /// Two bits for each stored element say where among four it belongs.
    positions: Option<LaneOperand>,
    scales: Option<Scales>,
}

impl Factor {
    fn new(machine: &Machine, inst: &Inst, shape: &Shape, source: usize) -> Result<Self> {
        let (mods, element, control) = (&inst.mods, shape.factors[source], inst.mods.control.of_wmma());
        let is_packed = shape.is_sparse && source == 0;
        let per_lane = (shape.depth / 2) >> u8::from(is_packed);
        let run = match element.bits() {
            32 => 2,
            // A sparse factor's elements stand for twice as many, and so meet the dense one's runs of 16.
            16 if shape.is_sparse => 16 >> u8::from(is_packed),
            16 => 8,
            8 if shape.is_sparse || machine.info(inst).is(Traits::ANY_FORMAT) => 16 >> u8::from(is_packed),
            8 => 8,
            _ => 32,
        };
        let negates = |mask: u8| matches!(element, Element::Float(_)) && mask >> source & 1 == 1;
        let operand = |index| LaneOperand::of(machine, inst, index, Type::Bits32);
        let scales = match inst.src[3 + source] {
            _ if inst.src[4] == Operand::None => None,
            // The constant 0 stands for no scale.
            Operand::Inline(128) => None,
            _ => Some(Scales {
                operand: operand(3 + source)?,
                span: 32 / usize::from(machine.info(inst).src[3].dwords(machine.subtarget.wave)),
                first_lane: if source == 0 && register_count(inst.dst[0]) == 16 {
                    0
                } else {
                    16 * usize::from(control.upper_scales >> source & 1)
                },
                format: control.scale_formats[source],
            }),
        };
        let signs = [mods.neg, mods.abs].map(|mask| if negates(mask) { -1.0 } else { 1.0 });
        Ok(Self {
            registers: operand(source)?,
            element,
            per_lane,
            run,
            signs,
            positions: is_packed.then(|| operand(2)).transpose()?,
            scales,
        })
    }

    /// Unpacks the `block`th 16 rows or columns.
    fn unpack(&self, wave: &Wave, block: usize, lines: &mut Lines) {
        let bits = self.element.bits();
        if self.positions.is_some() {
            lines.fill([0.0; SIZE]);
        }
        for index in 0..self.per_lane {
            for lane in 0..2 * SIZE {
                let raw = self.registers.bits(wave, lane, (block * self.per_lane + index) as u32 * bits, bits);
                let stored = (index / self.run * 2 + lane / SIZE) * self.run + index % self.run;
                let k = self.positions.map_or(stored, |positions| {
                    stored / 2 * 4 + positions.bits(wave, lane, 2 * index as u32, 2) as usize
                });
                let scale = self.scales.as_ref().map_or(1.0, |scales| scales.get(wave, block * SIZE + lane % SIZE, k));
                lines[k][lane % SIZE] = self.element.decode(raw) * self.signs[index % 2] * scale;
            }
        }
    }
}

pub fn prepare(machine: &Machine, inst: &Inst, shape: Shape) -> Result<Action> {
    if inst.op.wmma_cycles().is_none() {
        return Err(Trap::new(
            "illegal instruction: LLVM assembles this product of RDNA 4, but the processor's manual lacks it",
        ));
    }
    if inst.mods.op_sel != 0 || inst.op == Op::V_SWMMAC_BF16F32_16X16X64_BF16 {
        return unsupported("layout for this sparse product, which the manual leaves open");
    }
    let (mods, result) = (inst.mods, shape.result);
    let of_addend = if inst.op == Op::V_WMMA_BF16F32_16X16X32_BF16 { Element::Float(Format::F32) } else { result };
    let addend_type = match of_addend {
        Element::Float(Format::F16) => Type::F16,
        Element::Float(Format::BF16) => Type::Bf16,
        _ => Type::Bits32,
    };
    let addend = LaneOperand::of(machine, inst, if shape.is_sparse { 3 } else { 2 }, addend_type)?;
    let modifies_addend = matches!(result, Element::Float(_)) && !shape.is_sparse;
    let factors = [Factor::new(machine, inst, &shape, 0)?, Factor::new(machine, inst, &shape, 1)?];
    let (registers, bits) = (register_count(inst.dst[0]), result.bits());
    let (target, count) = (machine.row(inst.dst[0], registers)?, 32 * registers / bits as usize);
    action(move |wave, _| {
        if wave.exec() != wave.all_lanes() {
            return Err(Trap::new("a matrix product needs every lane to be active"));
        }
        let (mut left, mut right) = ([[0.0; SIZE]; GREATEST_DEPTH], [[0.0; SIZE]; GREATEST_DEPTH]);
        let mut sums = [[0.0; 2 * SIZE]; 16];
        factors[1].unpack(wave, 0, &mut right);
        for (index, sums) in sums[..count].iter_mut().enumerate() {
            if index % 8 == 0 {
                factors[0].unpack(wave, index / 8, &mut left);
            }
            let bit = if let LaneOperand::Rows { .. } = addend { index as u32 * of_addend.bits() } else { 0 };
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum = of_addend.decode(addend.bits(wave, lane, bit, of_addend.bits()));
                *sum = if modifies_addend && mods.abs & 4 != 0 { sum.abs() } else { *sum };
                *sum = if modifies_addend && mods.neg & 4 != 0 { -*sum } else { *sum };
            }
            for (row, sums) in [index % 8, 8 + index % 8].into_iter().zip(sums.chunks_mut(SIZE)) {
                for (left, right) in left.iter().zip(&right).take(shape.depth) {
                    sums.iter_mut().zip(right).for_each(|(sum, right)| *sum += left[row] * right);
                }
            }
        }
        let stays_finite = wave.mode.has(Mode::FP16_OVERFLOW);
        for (index, sums) in (0..).zip(&sums[..count]) {
            for (lane, &sum) in sums.iter().enumerate() {
                let raw = match result {
                    Element::Float(format) if bits == 16 && sum.is_finite() => {
                        format.round(sum.into(), Rounding::NearestEven, stays_finite)
                    }
                    _ => result.encode(sum, stays_finite || mods.flags.contains(Flags::CLAMP)),
                };
                wave.set_bits(target, lane, index * bits, bits, raw);
            }
        }
        Ok(())
    })
}
