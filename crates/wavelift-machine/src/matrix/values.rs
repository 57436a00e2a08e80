//! The elements of a matrix as f64, in the arrangement of its registers, and their conversion from and to those.

use super::direct::INTEGER_BIAS;
use super::shape::{Element, Shape};
use crate::float::{Float, Format, Half};
use crate::operand::LaneOperand;
use crate::simd::vectorized;
use crate::wave::Wave;
use crate::workspace::Values;

/// Where a lane's elements are in an operand.
#[derive(Clone, Copy)]
pub struct Fields {
    pub element: Element,
    pub count: usize,
    /// The bit at which the first starts, and the distance to the next.
    pub first_bit: u32,
    pub stride: u32,
}

impl Fields {
    fn bit(self, index: usize) -> u32 {
        self.first_bit + index as u32 * self.stride
    }
}

vectorized! {
    pub fn decode[](shape: &Shape, fields: Fields, operand: LaneOperand, wave: &Wave, values: &mut Values) {
        let (Fields { element, count, .. }, lanes) = (fields, wave.lanes);
        let bits = element.bits();
        let one = |lane, bit| element.decode(shape.flush(element, operand.bits(wave, lane, bit, bits)));
        let LaneOperand::Rows { first, .. } = operand else {
            let constant = one(0, 0);
            return values[..count].iter_mut().for_each(|values| values[..lanes].fill(constant));
        };
        for (index, values) in values[..count].iter_mut().enumerate() {
            let bit = fields.bit(index);
            let (row, shift) = (&wave.vector[first + bit as usize / 32], bit % 32);
            // Each arm is a loop of its own, so that the host does many lanes at once.
            macro_rules! each_word {
                (|$word:ident| $value:expr) => {
                    for (value, word) in values[..lanes].iter_mut().zip(&row[..lanes]) {
                        let $word = word >> shift;
                        *value = f64::from($value);
                    }
                };
            }
            match element {
                _ if shape.flushes || shift + bits > 32 => (0..lanes).for_each(|lane| values[lane] = one(lane, bit)),
                Element::Float(Format::F32) => each_word!(|word| f32::from_bits(word)),
                Element::Xf32 => each_word!(|word| f32::from_bits(word & !0x1fff)),
                Element::Float(Format::BF16) => each_word!(|word| f32::from_bits(word << 16)),
                Element::Float(Format::F16) => each_word!(|word| Half::low_to_f32(word)),
                Element::Float(format) => each_word!(|word| format.decode_narrow(word)),
                Element::Integer { is_signed: true, .. } => each_word!(|word| (word << (32 - bits)) as i32 >> (32 - bits)),
                Element::Integer { .. } => each_word!(|word| (word & u32::MAX >> (32 - bits)) as i32),
            }
        }
    }
}

vectorized! {
    /// Writes the registers from `first`.
    pub fn encode[](shape: &Shape, fields: Fields, saturates: bool, values: &Values, wave: &mut Wave, first: usize) {
        let (Fields { element, count, .. }, lanes) = (fields, wave.lanes);
        for (index, values) in values[..count].iter().enumerate() {
            let bit = fields.bit(index);
            let words = wave.vector[first + bit as usize / 32][..lanes].iter_mut().zip(&values[..lanes]);
            match element {
                Element::Float(Format::F32) if !shape.flushes => {
                    for (word, &value) in words {
                        let value = f32::narrow(value);
                        *word = if value.is_nan() { Format::F32.default_nan() as u32 } else { value.to_bits() };
                    }
                }
                Element::Integer { bits: 32, .. } if !saturates => {
                    for (word, value) in words {
                        *word = (value + INTEGER_BIAS).to_bits() as u32;
                    }
                }
                _ => (0..lanes).for_each(|lane| {
                    let value = shape.flush(element, element.encode(values[lane], saturates));
                    wave.set_bits(first, lane, bit, element.bits(), value);
                }),
            }
        }
    }
}
