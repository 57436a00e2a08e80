//! Loads that regroup elements among lanes, so that the rows of a matrix in memory arrive as its columns.

use wavelift_isa::Op;

use crate::machine::Machine;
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
    pub fn of(machine: &Machine, op: Op) -> Option<Self> {
        use Op::*;
        let new =
            |element_bits, elements, loading_lanes, supplier| Self { element_bits, elements, loading_lanes, supplier };
        Some(match op {
            DS_READ_B64_TR_B16 => new(16, 4, 64, |lane, n| lane & !15 | n << 2 | lane >> 2 & 3),
            DS_READ_B64_TR_B8 => new(8, 8, 64, |lane, n| lane & !15 | n << 1 | lane >> 3 & 1),
            DS_READ_B96_TR_B6 => new(6, 16, 64, |lane, n| lane & !15 | n),
            DS_READ_B64_TR_B4 => new(4, 16, 64, |lane, n| lane & !15 | n),
            // CDNA 5's are as AMD's emulator, rocjitsu, has them. Its manual calls the global ones equivalent.
            DS_LOAD_TR4_B64 | GLOBAL_LOAD_TR4_B64 => new(4, 16, 32, |lane, n| n >> 3 << 4 | lane >> 4 << 3 | n & 7),
            DS_LOAD_TR6_B96 | GLOBAL_LOAD_TR6_B96 => new(6, 16, 32, |lane, n| n >> 2 << 3 | lane >> 4 << 2 | n & 3),
            DS_LOAD_TR8_B64 | GLOBAL_LOAD_TR_B64 if machine.isa().has(DS_LOAD_TR8_B64) => {
                new(8, 8, 32, |lane, n| lane & 16 | n >> 2 << 3 | lane >> 1 & 4 | n & 3)
            }
            GLOBAL_LOAD_TR_B128 | DS_LOAD_TR16_B128 => new(16, 8, 32, |lane, n| lane & !7 | n),
            GLOBAL_LOAD_TR_B64 => new(8, 8, 32, |lane, n| lane & !7 | n),
            _ => return None,
        })
    }

    /// Gives every lane its elements of `loaded`, in the registers from `row`.
    pub fn deliver_all(&self, loaded: &[Row; 4], wave: &mut Wave, row: usize) {
        if (self.element_bits, self.elements, self.loading_lanes) != (16, 4, wave.lanes) {
            return (0..wave.lanes).for_each(|lane| self.deliver(loaded, wave, row, lane));
        }
        // Four neighbours have the same suppliers, and each takes another of their four halves.
        for (dword, first) in (0..2).flat_map(|dword| (0..wave.lanes).step_by(4).map(move |first| (dword, first))) {
            let (low, high) = ((self.supplier)(first, 2 * dword) % 64, (self.supplier)(first, 2 * dword + 1) % 64);
            let words = &mut wave.vector[row + dword][first..first + 4];
            for (pair, loaded) in words.as_chunks_mut().0.iter_mut().zip(loaded) {
                *pair = [loaded[low] & 0xffff | loaded[high] << 16, loaded[low] >> 16 | loaded[high] & !0xffff];
            }
        }
    }

    /// Gives one lane its elements of `loaded`, in the registers from `row`.
    fn deliver(&self, loaded: &[Row; 4], wave: &mut Wave, row: usize, lane: usize) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_wave_gets_the_halves_that_each_lane_would() {
        let (transposition, loaded) = (
            Transposition::of(&crate::tests::machine("gfx950"), Op::DS_READ_B64_TR_B16).unwrap(),
            [1, 2, 3, 4].map(Row::garbage),
        );
        let mut each = Wave::new(0, 64);
        each.vector = vec![Row::garbage(5); 4];
        let mut whole = each.clone();
        transposition.deliver_all(&loaded, &mut whole, 1);
        (0..64).for_each(|lane| transposition.deliver(&loaded, &mut each, 1, lane));
        assert!(whole.vector == each.vector);
    }
}
