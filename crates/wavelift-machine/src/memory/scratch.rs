//! A wave's private memory.

use crate::check_table::Check;
use crate::findings::Findings;
use crate::place::Allocation;
use crate::row::Row;
use crate::trap::{Result, Trap};

const MOST_RESERVED_DWORDS: usize = 1024;

/// Dwords are interleaved across lanes, as in hardware. Only as much as the wave has reached is kept.
#[derive(Clone, Default, PartialEq)]
pub struct Scratch {
    /// The address at which the wave's part of the queue's scratch memory starts.
    pub base: u64,
    /// The bytes that each lane has.
    pub size: u32,
    is_dynamic_stack: bool,
    dwords: Vec<Row>,
    /// The marked bits of each dword.
    marks: Vec<Row>,
    /// For each dword, how many of the first lanes are known to have no marks. Spills then need not touch `marks`.
    clean_lanes: Vec<u8>,
}

impl Scratch {
    pub fn reset(&mut self, base: u64, size: u32, is_dynamic_stack: bool) {
        (self.base, self.size, self.is_dynamic_stack) = (base, size, is_dynamic_stack);
        self.dwords.clear();
        self.marks.clear();
        self.clean_lanes.clear();
    }

    #[inline(always)]
    fn holds(&self, offset: u64, bytes: u32) -> bool {
        offset.saturating_add(bytes.into()) <= 4 * self.dwords.len() as u64
    }

    /// Makes room for an access, and says whether it is in bounds.
    #[inline(always)]
    fn reach(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<bool> {
        if self.holds(offset, bytes) { Ok(true) } else { self.grow(lane, offset, bytes, findings) }
    }

    #[cold]
    fn extend_to(&mut self, dwords: usize) {
        // A frame of a fixed size is mostly used whole, and growing step by step would copy it again and again.
        if self.dwords.is_empty() && !self.is_dynamic_stack {
            let likely = MOST_RESERVED_DWORDS.min(self.size as usize / 4);
            self.dwords.reserve_exact(likely);
            self.marks.reserve_exact(likely);
        }
        self.dwords.extend((self.dwords.len() as u32..dwords as u32).map(|dword| Row::garbage(!dword)));
        self.marks.resize(dwords, Row([u32::MAX; 64]));
        self.clean_lanes.resize(dwords, 0);
    }

    #[cold]
    fn grow(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<bool> {
        let (end, size) = (offset.saturating_add(bytes.into()), self.size);
        if end <= size.into() {
            self.extend_to(end.div_ceil(4) as usize);
            return Ok(true);
        }
        let access = || format!("a {bytes}-byte access at private address {:#x}", offset as u32);
        let allocation = || Some(Allocation { name: "scratch".to_owned(), offset: offset as i64, size: size.into() });
        // A call that has lost its frame cannot return, so this has no level.
        if self.is_dynamic_stack && end <= i32::MAX as u64 {
            let message = format!(
                "stack overflow: {} is beyond the {size} bytes of stack; a larger stack size gives more",
                access()
            );
            return Err(Trap::new(message).in_lane(lane).within(allocation()));
        }
        findings.report(Check::ScratchBounds, || {
            let message = format!("{} is beyond the kernel's {size} bytes of scratch", access());
            Trap::new(message).in_lane(lane).within(allocation())
        })?;
        Ok(false)
    }

    /// The value, and whether it has marks.
    #[inline(always)]
    pub fn read(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<(u128, bool)> {
        if !self.reach(lane, offset, bytes, findings)? {
            return Ok((0, false));
        }
        Ok((read(&self.dwords, lane, offset, bytes), read(&self.marks, lane, offset, bytes) != 0))
    }

    #[inline(always)]
    pub fn write(&mut self, lane: usize, offset: u64, bytes: u32, value: u128, findings: &mut Findings) -> Result {
        if self.reach(lane, offset, bytes, findings)? {
            write(&mut self.dwords, lane, offset, bytes, value);
            write(&mut self.marks, lane, offset, bytes, 0);
        }
        Ok(())
    }

    /// Copies whole dwords of the first `lanes` lanes, and says so, if they exist already and have no marks.
    pub fn read_rows(&self, first: usize, lanes: usize, rows: &mut [Row]) -> bool {
        let range = first..first.saturating_add(rows.len());
        let is_clean = |dword: usize| {
            usize::from(self.clean_lanes[dword]) >= lanes
                || self.marks[dword][..lanes].iter().fold(0, |all, bits| all | bits) == 0
        };
        if range.end > self.dwords.len() || !range.clone().all(is_clean) {
            return false;
        }
        rows.iter_mut().zip(&self.dwords[range]).for_each(|(row, dwords)| row.copy_lanes(dwords, lanes));
        true
    }

    /// Overwrites whole dwords of the first `lanes` lanes, and says so, if they are in bounds.
    pub fn write_rows(&mut self, first: usize, lanes: usize, rows: &[Row]) -> bool {
        let range = first..first.saturating_add(rows.len());
        if range.end > self.size as usize / 4 {
            return false;
        }
        if range.end > self.dwords.len() {
            self.extend_to(range.end);
        }
        for (dword, row) in range.zip(rows) {
            self.dwords[dword].copy_lanes(row, lanes);
            if usize::from(self.clean_lanes[dword]) < lanes {
                self.marks[dword].copy_lanes(&Row::default(), lanes);
                self.clean_lanes[dword] = lanes as u8;
            }
        }
        true
    }

    #[inline(always)]
    pub fn marks(&self, lane: usize, offset: u64, bytes: u32) -> u128 {
        if self.holds(offset, bytes) { read(&self.marks, lane, offset, bytes) } else { 0 }
    }

    /// Says whether the bytes exist.
    #[inline(always)]
    pub fn set_marks(&mut self, lane: usize, offset: u64, bytes: u32, marks: u128) -> bool {
        let exists = self.holds(offset, bytes);
        if exists {
            write(&mut self.marks, lane, offset, bytes, marks);
            if marks != 0 {
                self.clean_lanes[offset as usize / 4..(offset as usize + bytes as usize).div_ceil(4)].fill(0);
            }
        }
        exists
    }
}

#[inline(always)]
fn read(dwords: &[Row], lane: usize, offset: u64, bytes: u32) -> u128 {
    let offset = offset as usize;
    if (offset | bytes as usize).is_multiple_of(4) {
        (0..bytes as usize / 4).rfold(0, |value, at| value << 32 | u128::from(dwords[offset / 4 + at][lane]))
    } else {
        let byte = |at: usize| dwords[at / 4][lane].to_le_bytes()[at % 4];
        (offset..offset + bytes as usize).rfold(0, |value, at| value << 8 | u128::from(byte(at)))
    }
}

#[inline(always)]
fn write(dwords: &mut [Row], lane: usize, offset: u64, bytes: u32, value: u128) {
    let offset = offset as usize;
    if (offset | bytes as usize).is_multiple_of(4) {
        (0..bytes as usize / 4).for_each(|at| dwords[offset / 4 + at][lane] = (value >> (32 * at)) as u32);
    } else {
        for (at, byte) in (offset..offset + bytes as usize).zip(value.to_le_bytes()) {
            let (dword, shift) = (&mut dwords[at / 4][lane], at % 4 * 8);
            *dword = *dword & !(255 << shift) | u32::from(byte) << shift;
        }
    }
}
