//! A wave's private memory.

use crate::check_table::Check;
use crate::findings::Findings;
use crate::place::Allocation;
use crate::row::Row;
use crate::trap::{Result, Trap};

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
}

impl Scratch {
    pub fn reset(&mut self, base: u64, size: u32, is_dynamic_stack: bool) {
        (self.base, self.size, self.is_dynamic_stack) = (base, size, is_dynamic_stack);
        self.dwords.clear();
        self.marks.clear();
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
    fn grow(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<bool> {
        let (end, size) = (offset.saturating_add(bytes.into()), self.size);
        if end <= size.into() {
            self.dwords.extend((self.dwords.len() as u32..end.div_ceil(4) as u32).map(|dword| Row::garbage(!dword)));
            self.marks.resize(self.dwords.len(), Row([u32::MAX; 64]));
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
        let is_clean = |marks: &Row| marks[..lanes].iter().fold(0, |all, bits| all | bits) == 0;
        if !self.marks.get(range.clone()).is_some_and(|marks| marks.iter().all(is_clean)) {
            return false;
        }
        rows.iter_mut().zip(&self.dwords[range]).for_each(|(row, dwords)| row.copy_lanes(dwords, lanes));
        true
    }

    /// Overwrites whole dwords of the first `lanes` lanes, and says so, if they exist already.
    pub fn write_rows(&mut self, first: usize, lanes: usize, rows: &[Row]) -> bool {
        let range = first..first.saturating_add(rows.len());
        let Some(dwords) = self.dwords.get_mut(range.clone()) else { return false };
        dwords.iter_mut().zip(rows).for_each(|(dwords, row)| dwords.copy_lanes(row, lanes));
        self.marks[range].iter_mut().for_each(|marks| marks.copy_lanes(&Row::default(), lanes));
        true
    }

    #[inline(always)]
    pub fn marks(&self, lane: usize, offset: u64, bytes: u32) -> u128 {
        if self.holds(offset, bytes) { read(&self.marks, lane, offset, bytes) } else { 0 }
    }

    /// Says whether the bytes exist.
    #[inline(always)]
    pub fn set_marks(&mut self, lane: usize, offset: u64, bytes: u32, marks: u128) -> bool {
        self.holds(offset, bytes).then(|| write(&mut self.marks, lane, offset, bytes, marks)).is_some()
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
