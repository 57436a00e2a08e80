//! The commonest matrix products, with their sums kept in the host's registers from the addend to the result.
//!
//! These have dense factors of 4, 8 or 16 bits without modifiers, and results of 32 bits. Each sum takes the same terms
//! in the same order as on the general path.

use super::shape::{Element, Shape};
use super::{Factor, Product};
use crate::float::{Format, Half};
use crate::operand::LaneOperand;
use crate::row::Row;
use crate::simd::vectorized;
use crate::wave::Wave;
use crate::workspace::Values;

/// How many neighbouring lanes are converted, or summed, together.
const RUN: usize = 16;
/// In a sum with this, a smaller integer's bits are the lowest of the significand.
pub(super) const INTEGER_BIAS: f64 = (3u64 << 51) as f64;

/// Where the registers hold a run of a factor's elements.
#[derive(Clone, Copy)]
struct Run {
    row: u16,
    /// Which run of the lanes.
    lanes: u8,
    shift: u8,
}

/// Two neighbouring registers of the result, in one run of lanes.
#[derive(Clone, Copy)]
struct Tile {
    index: u8,
    lanes: u8,
    block: u8,
    /// The rows of the matrix that the two registers hold.
    rows: [u8; 2],
}

pub struct Direct {
    shape: Shape,
    /// For each factor, by block, then by place in the shared dimension.
    runs: [Vec<Run>; 2],
    tiles: Vec<Tile>,
    addend: LaneOperand,
    target: usize,
}

fn runs_of(factor: &Factor, shape: &Shape) -> Option<Vec<Run>> {
    let LaneOperand::Rows { first, .. } = factor.registers else { return None };
    let bits = factor.element.bits() as usize;
    let is_rearranged = factor.lanes.is_some() || factor.positions.is_some() || factor.scales.is_some();
    if is_rearranged || factor.signs != [1.0; 2] || !matches!(bits, 4 | 8 | 16) {
        return None;
    }
    let mut runs = Vec::with_capacity(factor.starts.len() * shape.size / RUN);
    for &start in &factor.starts {
        let (bit, lane) = (usize::from(start) / 64 * bits, usize::from(start) % 64);
        let (row, shift) = ((first + bit / 32) as u16, (bit % 32) as u8);
        runs.extend((lane / RUN..(lane + shape.size) / RUN).map(|lanes| Run { row, lanes: lanes as u8, shift }));
    }
    Some(runs)
}

impl Direct {
    pub(super) fn of(product: &Product, lanes: usize) -> Option<Self> {
        let &Product { shape, addend, target, fields, .. } = product;
        let is_modified = product.is_addend_absolute || product.is_addend_negated || product.saturates || shape.flushes;
        // A tile is written before the next is read.
        let overlaps_addend =
            matches!(addend, LaneOperand::Rows { first, .. } if (1..fields.count).contains(&first.abs_diff(target)));
        if is_modified || overlaps_addend || !matches!(shape.size, 16 | 32) || shape.result.bits() != 32 {
            return None;
        }
        let runs = [runs_of(&product.factors[0], &shape)?, runs_of(&product.factors[1], &shape)?];
        let (groups, mut tiles) = (lanes / shape.size, Vec::with_capacity(fields.count / 2 * lanes / RUN));
        for index in (0..fields.count).step_by(2) {
            for run in 0..lanes / RUN {
                let place = |index| shape.result_place(index, run * RUN / shape.size, groups);
                let ((block, upper), (_, lower)) = (place(index), place(index + 1));
                let rows = [upper as u8, lower as u8];
                tiles.push(Tile { index: index as u8, lanes: run as u8, block: block as u8, rows });
            }
        }
        Some(Self { shape, runs, tiles, addend, target })
    }

    pub fn multiply(&self, wave: &mut Wave, [left, right]: [&mut Values; 2]) {
        convert(self.shape.factors[0], &self.runs[0], &wave.vector, left);
        convert(self.shape.factors[1], &self.runs[1], &wave.vector, right);
        accumulate(self, [left, right], wave);
    }
}

vectorized! {
    /// Lays the runs end to end.
    fn convert[](element: Element, runs: &[Run], registers: &[Row], values: &mut Values) {
        let (bits, values) = (element.bits(), values.as_flattened_mut().as_chunks_mut::<RUN>().0);
        macro_rules! each_word {
            (|$word:ident| $value:expr) => {
                for (run, values) in runs.iter().zip(values) {
                    let words = registers[usize::from(run.row)].as_chunks::<RUN>().0[usize::from(run.lanes % 4)];
                    for lane in 0..RUN {
                        let $word = words[lane] >> (run.shift % 32);
                        values[lane] = f64::from($value);
                    }
                }
            };
        }
        match element {
            Element::Float(Format::BF16) => each_word!(|word| f32::from_bits(word << 16)),
            Element::Float(Format::F16) => each_word!(|word| Half::low_to_f32(word)),
            Element::Float(format) => each_word!(|word| format.decode_narrow(word)),
            Element::Integer { is_signed: true, .. } => each_word!(|word| (word << (32 - bits)) as i32 >> (32 - bits)),
            _ => each_word!(|word| (word & u32::MAX >> (32 - bits)) as i32),
        }
    }
}

vectorized! {
    fn accumulate[](direct: &Direct, factors: [&Values; 2], wave: &mut Wave) {
        match (direct.shape.size, direct.shape.result == Element::Float(Format::F32)) {
            (16, true) => each_tile::<16, true>(direct, factors, wave),
            (16, false) => each_tile::<16, false>(direct, factors, wave),
            (_, true) => each_tile::<32, true>(direct, factors, wave),
            (_, false) => each_tile::<32, false>(direct, factors, wave),
        }
    }
}

#[inline(always)]
fn each_tile<const SIZE: usize, const IS_FLOAT: bool>(direct: &Direct, [left, right]: [&Values; 2], wave: &mut Wave) {
    let (left, right) = (left.as_flattened().as_chunks::<SIZE>().0, right.as_flattened().as_chunks::<SIZE>().0);
    let (first_addend, constant) = match direct.addend {
        LaneOperand::Rows { first, .. } => (Some(first), [0; RUN]),
        addend => (None, [addend.bits(wave, 0, 0, 32) as u32; RUN]),
    };
    let (registers, depth) = (&mut wave.vector[..], direct.shape.depth);
    for tile in &direct.tiles {
        let (index, run, first_line) =
            (usize::from(tile.index), usize::from(tile.lanes % 4), usize::from(tile.block) * depth);
        let mut sums = [[0.0; RUN]; 2];
        for (row, sums) in sums.iter_mut().enumerate() {
            let words = match first_addend {
                Some(first) => &registers[first + index + row].as_chunks::<RUN>().0[run],
                None => &constant,
            };
            for lane in 0..RUN {
                sums[lane] = if IS_FLOAT { f32::from_bits(words[lane]).into() } else { (words[lane] as i32).into() };
            }
        }
        let rows = [usize::from(tile.rows[0]) % SIZE, usize::from(tile.rows[1]) % SIZE];
        for (left, right) in left[first_line..][..depth].iter().zip(&right[first_line..][..depth]) {
            let right = &right.as_chunks::<RUN>().0[run % (SIZE / RUN)];
            for row in 0..2 {
                for lane in 0..RUN {
                    sums[row][lane] = left[rows[row]].mul_add(right[lane], sums[row][lane]);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            let words = &mut registers[direct.target + index + row].as_chunks_mut::<RUN>().0[run];
            for lane in 0..RUN {
                words[lane] = match sums[lane] as f32 {
                    _ if !IS_FLOAT => (sums[lane] + INTEGER_BIAS).to_bits() as u32,
                    sum if sum.is_nan() => Format::F32.default_nan() as u32,
                    sum => sum.to_bits(),
                };
            }
        }
    }
}
