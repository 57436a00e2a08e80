//! The marks of unwritten values in atomics.

use wavelift_isa::Atomic;

use super::marks::{Datum, lanes_marked, places};
use crate::marks::{Origin, Word};
use crate::memory::{Space, Targets};
use crate::operand::LaneOperand;
use crate::trap::Result;
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// An atomic instruction of the lanes.
pub struct Update {
    pub atomic: Option<Atomic>,
    pub operands: [Option<LaneOperand>; 2],
    pub bytes: u32,
    /// The first register that gets what a lane found.
    pub target: Option<usize>,
}

impl Update {
    /// What a lane found, and its two operands.
    #[inline(always)]
    pub fn values(&self, wave: &Wave, lane: usize, old: u64) -> [u64; 3] {
        let value =
            |index: usize| self.operands[index].map_or(0, |operand| operand.bits(wave, lane, 0, 8 * self.bytes));
        [old, value(0), value(1)]
    }

    /// Which operand a compare-and-swap compares with.
    fn expected_operand(&self) -> Option<usize> {
        match self.atomic? {
            Atomic::CompareStore | Atomic::FloatCompareStore => Some(0),
            Atomic::CompareSwap | Atomic::FloatCompareSwap => Some(1),
            _ => None,
        }
    }

    /// Gives memory and the returned values their marks, lane after lane.
    pub fn follow(
        &self,
        wave: &mut Wave,
        group: &mut Workgroup,
        targets: &Targets,
        found: &[u64; 64],
        update: &dyn Fn(Space, [u64; 3]) -> u64,
    ) -> Result {
        let bytes = self.bytes;
        let rows = self.operands.map(|operand| match operand {
            Some(LaneOperand::Rows { first, .. }) => Some(first),
            _ => None,
        });
        let marked_operands = rows.iter().flatten().fold(0, |lanes, &row| lanes | lanes_marked(wave, row, bytes));
        let targeted = self.target.into_iter().flat_map(|row| (row..).zip(0..bytes as usize / 4));
        let mut clean = wave.exec();
        for (lane, place) in places(targets, u64::MAX, bytes) {
            if marked_operands >> lane & 1 == 0 && !place.may_have_marks(group) {
                continue;
            }
            let mut old = Datum::load(group, wave, place);
            let [data, extra] =
                rows.map(|row| row.map_or_else(Datum::default, |row| Datum::of_rows(wave, row, lane, bytes)));
            let values = self.values(wave, lane, found[lane]);
            let new = if let Some(index) = self.expected_operand() {
                let (expected, stored) = if index == 0 { (data, extra) } else { (extra, data) };
                // Marked bits that only go from memory back into it keep the marks that they have there now.
                let put_back = stored.marked_halves().filter(|&(half, _)| !stored.origins[half].is(Origin::COMPUTED));
                let put_back = expected.bits & put_back.fold(0, |bits, (half, _)| bits | 0xffff << (16 * half));
                let succeeds = values[0] == values[1 + index];
                let new = if succeeds { Datum { bits: stored.bits & (old.bits | !put_back), ..stored } } else { old };
                // A loop that expects marked bits, or finds only some, is an atomic on the bytes beside them. It retries
                // until they match, so its branch is no use of them.
                if expected.bits != 0 || old.bits.count_ones() < 8 * bytes {
                    old.bits = 0;
                }
                rows[index].into_iter().for_each(|row| clear_with_copies(wave, row, lane, bytes));
                new
            } else {
                self.leaves(values, [old, data, extra], |values| update(place.space, values))
            };
            match place.space {
                // Another thread may have written beside it meanwhile, so it must not put marks back.
                Space::Global if self.atomic != Some(Atomic::Swap) => new.store_globally(group, place, false)?,
                _ => new.store(group, wave, place)?,
            }
            if wave.marks.is_on {
                targeted.clone().for_each(|(row, index)| wave.marks.set_lane(row, lane, old.word(index)));
                clean &= !(1 << lane);
            }
        }
        targeted.for_each(|(row, _)| wave.marks.clear_lanes(row, clean));
        Ok(())
    }

    /// The marks that it leaves in memory. As for the ALUs, the operation is tried on other values of the marked bits.
    fn leaves(&self, values: [u64; 3], marks: [Datum; 3], update: impl Fn([u64; 3]) -> u64) -> Datum {
        use Atomic::*;
        let [old, data, extra] = marks;
        let real = update(values);
        let (mut varied, mut changed) = (0, data.bits as u64);
        for pattern in [0, u64::MAX, 0x7b7b_7b7b_7b7b_7b7b, 0xbcbc_bcbc_bcbc_bcbc] {
            let tried = [0, 1, 2].map(|index| (values[index], marks[index].bits as u64));
            let tried = tried.map(|(value, bits)| value & !bits | pattern & bits);
            let result = update(tried);
            varied |= result ^ real;
            changed |= result ^ tried[0];
        }
        let only_copies = matches!(self.atomic, Some(Swap | And | Or | Xor | MaskOr));
        let mut new = Datum { bits: (varied & u64::MAX >> (64 - 8 * self.bytes)).into(), ..old };
        for (half, _) in new.marked_halves() {
            let has = |bits: u128| (bits >> (16 * half)) as u16 != 0;
            let sources = if has(changed.into()) { [data, extra, old] } else { [old, data, extra] };
            let origin = sources.iter().find(|source| has(source.bits)).map(|source| source.origins[half]);
            let origin = origin.or_else(|| sources.iter().find_map(Datum::first_origin)).unwrap_or_default();
            new.origins[half] = origin.with_if(!only_copies && has(changed.into()), Origin::COMPUTED);
        }
        new
    }
}

/// Clears a lane's marks in the registers from `first`, and in all that hold a copy of one.
fn clear_with_copies(wave: &mut Wave, first: usize, lane: usize, bytes: u32) {
    for row in first..first + bytes as usize / 4 {
        let contents = |wave: &Wave, row: usize| (wave.vector[row][lane], wave.marks.lane(row, lane).bits);
        let original = contents(wave, row);
        for other in 0..if original.1 == 0 { 0 } else { wave.vector.len() } {
            if contents(wave, other) == original {
                wave.marks.set_lane(other, lane, Word::default());
            }
        }
    }
}
