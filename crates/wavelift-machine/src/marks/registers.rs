//! The marks of a wave's registers: a summary that every instruction consults, and details that few do.

use wavelift_isa::{Bank, Reg};

use super::origin::{HALVES, Origin, Word};
use crate::machine::Machine;
use crate::row::Row;
use crate::simd::{each_lane, expand_mask, gather_mask, vectorized};

/// SCC takes the place of the null register among the first 128 scalar ones. Those beyond are never marked.
pub const SCC_SLOT: u8 = Reg::NULL.0 as u8;

/// A register that can be marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Scalar(u8),
    /// Its position among a wave's vector registers.
    Row(u16),
}

impl Cell {
    #[inline]
    pub fn of(machine: &Machine, reg: Reg) -> Option<Self> {
        let index = reg.index();
        match reg.bank() {
            Bank::Scalar if reg == Reg::SCC => Some(Self::Scalar(SCC_SLOT)),
            Bank::Scalar => (reg != Reg::NULL && reg <= Reg::EXEC_HI).then_some(Self::Scalar(index as u8)),
            Bank::Vector => (index < machine.vgprs).then_some(Self::Row(index)),
            Bank::Accumulator => (index < machine.agprs).then(|| Self::Row(machine.vgprs + index)),
        }
    }

    pub fn scalar_register(slot: u8) -> Reg {
        if slot == SCC_SLOT { Reg::SCC } else { Reg(slot.into()) }
    }
}

/// It holds only where the summary has a mark.
#[derive(Clone)]
struct Detail {
    bits: Row,
    origins: [[Origin; 64]; 2],
}

#[derive(Clone, Default)]
struct RowState {
    /// Until a mark is put in the register, its marks are those that it started with, and `detail` is stale.
    is_detailed: bool,
    detail: Option<Box<Detail>>,
}

#[derive(Clone, Default)]
pub struct RegisterMarks {
    /// Whether loads give marks. If not, there never are any.
    pub is_on: bool,
    /// A bit for each scalar register that has a mark.
    pub scalars: u128,
    /// For each vector register, the lanes with a mark in its low half and in its high half. One more is always clean.
    pub lanes: Vec<[u64; 2]>,
    vgprs: u16,
    detailed_scalars: u128,
    scalar_words: Vec<Word>,
    rows: Vec<RowState>,
}

impl RegisterMarks {
    /// Marks every register as unwritten.
    pub fn reset(&mut self, machine: &Machine, is_on: bool) {
        let rows = usize::from(machine.vgprs + machine.agprs);
        let lanes = if is_on { u64::MAX >> (64 - machine.lanes()) } else { 0 };
        (self.is_on, self.vgprs, self.detailed_scalars) = (is_on, machine.vgprs, 0);
        self.scalars = if is_on { u128::MAX } else { 0 };
        self.lanes.clear();
        self.lanes.resize(rows, [lanes; 2]);
        self.lanes.push([0; 2]);
        self.rows.iter_mut().for_each(|row| row.is_detailed = false);
    }

    #[inline(always)]
    pub fn clear_scalar(&mut self, reg: Reg) {
        if reg <= Reg::EXEC_HI && reg != Reg::NULL {
            self.scalars &= !(1 << reg.0);
        }
    }

    #[inline(always)]
    pub fn clear_lanes(&mut self, row: usize, lanes: u64) {
        let halves = &mut self.lanes[row];
        *halves = [halves[0] & !lanes, halves[1] & !lanes];
    }

    /// The lanes that may have a mark among these bits. A scalar register's are all or none.
    #[inline(always)]
    pub fn lanes_marked(&self, cell: Cell, bits: u32) -> u64 {
        match cell {
            Cell::Scalar(slot) => u64::from(self.scalar(slot).bits & bits != 0).wrapping_neg(),
            Cell::Row(row) => {
                let [low, high] = self.lanes[usize::from(row)];
                (if bits & HALVES[0] != 0 { low } else { 0 }) | if bits & HALVES[1] != 0 { high } else { 0 }
            }
        }
    }

    #[inline(always)]
    pub fn scalar(&self, slot: u8) -> Word {
        if self.scalars >> slot & 1 == 0 {
            Word::default()
        } else if self.detailed_scalars >> slot & 1 == 1 {
            self.scalar_words[usize::from(slot)]
        } else {
            let bits = if slot == SCC_SLOT { 1 } else { u32::MAX };
            Word { bits, origins: [Origin::of_register(Cell::scalar_register(slot)); 2] }
        }
    }

    pub fn set_scalar(&mut self, slot: u8, word: Word) {
        self.scalars &= !(1 << slot);
        if word.bits != 0 {
            self.scalar_words.resize(128, Word::default());
            self.scalar_words[usize::from(slot)] = word;
            self.scalars |= 1 << slot;
            self.detailed_scalars |= 1 << slot;
        }
    }

    #[inline(always)]
    fn detail(&self, row: usize) -> Option<&Detail> {
        self.rows.get(row).filter(|state| state.is_detailed)?.detail.as_deref()
    }

    fn first_origin(&self, row: usize) -> Origin {
        let row = row as u16;
        Origin::of_register(row.checked_sub(self.vgprs).map_or(Reg::vgpr(row), Reg::agpr))
    }

    #[inline(always)]
    fn detail_mut(&mut self, row: usize) -> &mut Detail {
        if self.detail(row).is_none() {
            self.add_detail(row);
        }
        self.rows[row].detail.as_mut().expect("a detailed register has its detail")
    }

    #[cold]
    fn add_detail(&mut self, row: usize) {
        let first = Detail { bits: Row([u32::MAX; 64]), origins: [[self.first_origin(row); 64]; 2] };
        self.rows.resize_with(self.rows.len().max(row + 1), RowState::default);
        let state = &mut self.rows[row];
        match &mut state.detail {
            Some(detail) => **detail = first,
            None => state.detail = Some(Box::new(first)),
        }
        state.is_detailed = true;
    }

    #[inline]
    pub fn lane(&self, row: usize, lane: usize) -> Word {
        let [low, high] = self.lanes[row].map(|lanes| (lanes >> lane & 1) as u32 * 0xffff);
        let marked = low | high << 16;
        match self.detail(row) {
            _ if marked == 0 => Word::default(),
            Some(Detail { bits, origins }) => {
                Word { bits: bits[lane] & marked, origins: [origins[0][lane], origins[1][lane]] }
            }
            None => Word { bits: marked, origins: [self.first_origin(row); 2] },
        }
    }

    #[inline]
    pub fn set_lane(&mut self, row: usize, lane: usize, word: Word) {
        if word.bits != 0 {
            let Detail { bits, origins } = self.detail_mut(row);
            (bits[lane], [origins[0][lane], origins[1][lane]]) = (word.bits, word.origins);
        }
        for (lanes, half) in self.lanes[row].iter_mut().zip(HALVES) {
            *lanes = *lanes & !(1 << lane) | u64::from(word.bits & half != 0) << lane;
        }
    }

    pub fn word(&self, cell: Cell, lane: usize) -> Word {
        match cell {
            Cell::Scalar(slot) => self.scalar(slot),
            Cell::Row(row) => self.lane(row.into(), lane),
        }
    }

    /// The marked bits of a vector register that are among `mask` and in `lanes`.
    pub fn read_bits(&self, row: usize, lanes: u64, mask: u32, bits: &mut Row) {
        let stored = self.detail(row).map_or(&Row([u32::MAX; 64]), |detail| &detail.bits);
        select_bits(stored, self.lanes[row].map(|marked| marked & lanes), mask, bits);
    }

    /// The origins of one half of a register, in each lane.
    #[inline]
    pub fn with_origins<T>(&self, cell: Cell, half: usize, read: impl FnOnce(&[Origin; 64]) -> T) -> T {
        match cell {
            Cell::Scalar(slot) => read(&[self.scalar(slot).origins[half]; 64]),
            Cell::Row(row) => match self.detail(row.into()) {
                Some(detail) => read(&detail.origins[half]),
                None => read(&[self.first_origin(row.into()); 64]),
            },
        }
    }

    /// Replaces the marks that are among `mask` and in `lanes` with `bits`, which has no others.
    pub fn write_bits(&mut self, row: usize, lanes: u64, mask: u32, bits: &Row, origins: &[[Origin; 64]; 2]) {
        let marked = self.lanes[row];
        self.lanes[row] = merge(self.detail_mut(row), marked, lanes, mask, bits, origins);
    }
}

vectorized! {
    fn select_bits[](stored: &Row, lanes: [u64; 2], mask: u32, bits: &mut Row) {
        expand_mask(lanes[0], 64, |lane, on| bits[lane] = on & HALVES[0]);
        expand_mask(lanes[1], 64, |lane, on| bits[lane] = (bits[lane] | on & HALVES[1]) & stored[lane] & mask);
    }
}

vectorized! {
    /// The lanes that have a bit set in the low half, and in the high half.
    pub fn lanes_with[](bits: &Row) -> [u64; 2] {
        let (mut low, mut high) = ([0; 64], [0; 64]);
        each_lane(64, |lane| {
            low[lane] = u32::from(bits[lane] & HALVES[0] != 0).wrapping_neg();
            high[lane] = u32::from(bits[lane] & HALVES[1] != 0).wrapping_neg();
        });
        [gather_mask(&low, 64), gather_mask(&high, 64)]
    }
}

vectorized! {
    /// Returns the new summary.
    fn merge[](
        detail: &mut Detail,
        marked: [u64; 2],
        lanes: u64,
        mask: u32,
        bits: &Row,
        origins: &[[Origin; 64]; 2],
    ) -> [u64; 2] {
        let mut old = Row::default();
        select_bits(&detail.bits, marked, u32::MAX, &mut old);
        expand_mask(lanes, 64, |lane, on| detail.bits[lane] = old[lane] & !(on & mask) | bits[lane]);
        for half in 0..2 {
            let (stored, new) = (&mut detail.origins[half], &origins[half]);
            each_lane(64, |lane| stored[lane] = if bits[lane] & HALVES[half] != 0 { new[lane] } else { stored[lane] });
        }
        lanes_with(&detail.bits)
    }
}
