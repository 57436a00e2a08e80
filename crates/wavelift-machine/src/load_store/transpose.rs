//! Loads that regroup elements among lanes, so that the rows of a matrix in memory arrive as its columns.

use wavelift_isa::Op;

use crate::row::Row;
use crate::wave::Wave;

#[derive(Clone, Copy)]
pub struct Transposition {
    element_bits: u32,
    /// How many elements a lane loads.
    elements: usize,
    /// A wave with more lanes than this spreads what they load over all of its own.
    pub loading_lanes: usize,
    /// The lane that loaded a lane's nth element. Which of its elements that is, is the lane modulo `elements`.
    supplier: fn(usize, usize) -> usize,
}

impl Transposition {
    pub fn of(op: Op) -> Option<Self> {
        use Op::*;
        let new =
            |element_bits, elements, loading_lanes, supplier| Self { element_bits, elements, loading_lanes, supplier };
        Some(match op {
            DS_READ_B64_TR_B16 => new(16, 4, 64, |lane, n| lane & !15 | n << 2 | lane >> 2 & 3),
            DS_READ_B64_TR_B8 => new(8, 8, 64, |lane, n| lane & !15 | n << 1 | lane >> 3 & 1),
            DS_READ_B96_TR_B6 => new(6, 16, 64, |lane, n| lane & !15 | n),
            DS_READ_B64_TR_B4 => new(4, 16, 64, |lane, n| lane & !15 | n),
            GLOBAL_LOAD_TR_B128 => new(16, 8, 32, |lane, n| lane & !7 | n),
            GLOBAL_LOAD_TR_B64 => new(8, 8, 32, |lane, n| lane & !7 | n),
            _ => return None,
        })
    }

    /// Gives one lane its elements of `loaded`, in the registers from `row`.
    pub fn deliver(&self, loaded: &[Row; 4], wave: &mut Wave, row: usize, lane: usize) {
        // All of these numbers are powers of two, and a division would take longer than the rest.
        let count = if wave.lanes > self.loading_lanes { self.elements / 2 } else { self.elements };
        let (bit, mut elements) = ((lane & (self.elements - 1)) * self.element_bits as usize, 0u128);
        let (low, high) = (&loaded[bit / 32], &loaded[(bit / 32 + 1) % 4]);
        let (own, first) = if lane < self.loading_lanes { (lane, 0) } else { (lane - self.loading_lanes, count) };
        for index in (first..first + count).rev() {
            let supplier = (self.supplier)(own, index);
            let element = (u64::from(high[supplier]) << 32 | u64::from(low[supplier])) >> (bit % 32);
            elements = elements << self.element_bits | u128::from(element & ((1 << self.element_bits) - 1));
        }
        for dword in 0..count * self.element_bits as usize / 32 {
            wave.vector[row + dword][lane] = (elements >> (32 * dword)) as u32;
        }
    }
}
