//! The latest accesses to each byte of a memory.
//!
//! A page is divided only as finely as its accesses need. The lanes of a coalesced access make one range, so most pages
//! have a single cell, and one that is reached by scattered dwords takes five bytes for each of its own.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::row::lanes_of;

const PAGE_SHIFT: u32 = 8;
const PAGE: u64 = 1 << PAGE_SHIFT;

/// The number of an [`Event`](super::history::Event), or 0 for none.
pub type Id = u32;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    pub store: Id,
    /// Since that store: the latest, and the latest of another wave.
    pub atomics: [Id; 2],
    pub loads: [Id; 2],
}

impl Cell {
    pub fn ids(&mut self) -> impl Iterator<Item = &mut Id> {
        std::iter::once(&mut self.store).chain(&mut self.atomics).chain(&mut self.loads)
    }
}

/// Some lanes of an instruction, each of which reaches `bytes` bytes.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    pub mask: u64,
    pub addresses: &'a [u64; 64],
    pub bytes: u32,
}

impl Lanes<'_> {
    pub fn each(self) -> impl Iterator<Item = (usize, u64)> {
        lanes_of(self.mask).map(move |lane| (lane, self.addresses[lane]))
    }
}

#[derive(Clone)]
struct Page {
    /// A cell stands for `1 << shift` bytes.
    shift: u32,
    /// Empty, with the greatest `shift`, until the page is touched.
    cells: Vec<Cell>,
}

impl Page {
    const UNTOUCHED: Self = Self { shift: PAGE_SHIFT + 1, cells: Vec::new() };

    #[inline(never)]
    fn divide(&mut self, shift: u32) {
        let (old, count) = (self.cells.len(), 1 << (PAGE_SHIFT - shift));
        self.cells.reserve_exact(count - old);
        self.cells.resize(count, self.cells.last().copied().unwrap_or_default());
        for index in (0..old.saturating_sub(1)).rev() {
            let cell = self.cells[index];
            self.cells[index * count / old..][..count / old].fill(cell);
        }
        self.shift = shift;
    }
}

#[derive(Default)]
pub struct Shadow {
    pages: Vec<Page>,
    /// Where each page is among `pages`. LDS has all of its pages, in order.
    positions: Option<FxHashMap<u64, usize>>,
    touched: Vec<usize>,
    pub cell_count: usize,
}

impl Shadow {
    pub fn of_global_memory() -> Self {
        Self { positions: Some(FxHashMap::default()), ..Self::default() }
    }

    /// Makes this the shadow of so many bytes of LDS.
    pub fn cover(&mut self, bytes: u32) {
        self.clear();
        self.pages.resize(u64::from(bytes).div_ceil(PAGE) as usize, Page::UNTOUCHED);
    }

    pub fn clear(&mut self) {
        for position in self.touched.drain(..) {
            self.pages[position].cells.clear();
            self.pages[position].shift = Page::UNTOUCHED.shift;
        }
        self.cell_count = 0;
    }

    pub fn cells(&mut self) -> impl Iterator<Item = &mut Cell> {
        self.pages.iter_mut().flat_map(|page| &mut page.cells)
    }

    pub fn cell_at(&self, address: u64) -> Cell {
        let position = match &self.positions {
            Some(positions) => positions.get(&(address / PAGE)).copied(),
            None => Some((address / PAGE) as usize),
        };
        let page = position.and_then(|position| self.pages.get(position));
        page.and_then(|page| page.cells.get((address % PAGE) as usize >> page.shift)).copied().unwrap_or_default()
    }

    /// Replaces each cell that the lanes reach. `change` gets its bytes too, and says whether its answer also serves
    /// for an equal cell that follows.
    #[inline(always)]
    pub fn update(&mut self, lanes: Lanes, mut change: impl FnMut(Cell, Range<u64>) -> (Cell, bool)) {
        const UNEQUAL: Cell = Cell { store: Id::MAX, atomics: [0; 2], loads: [0; 2] };
        let (mut old, mut new) = (UNEQUAL, Cell::default());
        let (mut rest, bytes) = (lanes.mask, u64::from(lanes.bytes));
        let first_of = |mask: u64| lanes.addresses[mask.trailing_zeros() as usize % 64];
        while rest != 0 {
            let mut start = first_of(rest);
            let mut length = bytes;
            rest &= rest - 1;
            while rest != 0 && first_of(rest).wrapping_sub(start) <= length {
                length = length.max(first_of(rest).wrapping_sub(start) + bytes);
                rest &= rest - 1;
            }
            while length != 0 {
                let inside = length.min(PAGE - start % PAGE);
                let (cells, shift) = self.reach(start, inside);
                for (index, cell) in cells.iter_mut().enumerate() {
                    if *cell != old {
                        let first = start + (index << shift) as u64;
                        let (changed, is_general) = change(*cell, first..first.saturating_add(1 << shift));
                        (old, new) = (if is_general { *cell } else { UNEQUAL }, changed);
                    }
                    *cell = new;
                }
                (start, length) = (start.wrapping_add(inside), length - inside);
            }
        }
    }

    /// The cells of exactly these bytes of one page, and the page's `shift`.
    #[inline(always)]
    fn reach(&mut self, address: u64, bytes: u64) -> (&mut [Cell], u32) {
        let position = match &mut self.positions {
            Some(positions) => *positions.entry(address / PAGE).or_insert_with(|| {
                self.pages.push(Page::UNTOUCHED);
                self.pages.len() - 1
            }),
            None => (address / PAGE) as usize,
        };
        let Some(page) = self.pages.get_mut(position) else { return (&mut [], 0) };
        let (offset, bytes) = ((address % PAGE) as usize, bytes as usize);
        let shift = (offset | bytes).trailing_zeros();
        if shift < page.shift {
            if page.cells.is_empty() {
                self.touched.push(position);
            }
            self.cell_count += (PAGE as usize >> shift) - page.cells.len();
            page.divide(shift);
        }
        (&mut page.cells[offset >> page.shift..(offset + bytes) >> page.shift], page.shift)
    }
}
