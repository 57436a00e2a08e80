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
    size: u32,
    is_dynamic_stack: bool,
    dwords: Vec<Row>,
}

impl Scratch {
    pub fn reset(&mut self, base: u64, size: u32, is_dynamic_stack: bool) {
        (self.base, self.size, self.is_dynamic_stack) = (base, size, is_dynamic_stack);
        self.dwords.clear();
    }

    /// Makes room for an access, and says whether it is in bounds.
    #[inline(always)]
    fn reach(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<bool> {
        if offset.saturating_add(bytes.into()) <= 4 * self.dwords.len() as u64 {
            Ok(true)
        } else {
            self.grow(lane, offset, bytes, findings)
        }
    }

    #[cold]
    fn grow(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<bool> {
        let (end, size) = (offset.saturating_add(bytes.into()), self.size);
        if end <= size.into() {
            self.dwords.extend((self.dwords.len() as u32..end.div_ceil(4) as u32).map(|dword| Row::garbage(!dword)));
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

    #[inline(always)]
    pub fn read(&mut self, lane: usize, offset: u64, bytes: u32, findings: &mut Findings) -> Result<u128> {
        if !self.reach(lane, offset, bytes, findings)? {
            return Ok(0);
        }
        let offset = offset as usize;
        Ok(if (offset | bytes as usize).is_multiple_of(4) {
            (0..bytes as usize / 4).rfold(0, |value, at| value << 32 | u128::from(self.dwords[offset / 4 + at][lane]))
        } else {
            let byte = |at: usize| self.dwords[at / 4][lane].to_le_bytes()[at % 4];
            (offset..offset + bytes as usize).rfold(0, |value, at| value << 8 | u128::from(byte(at)))
        })
    }

    #[inline(always)]
    pub fn write(&mut self, lane: usize, offset: u64, bytes: u32, value: u128, findings: &mut Findings) -> Result {
        if !self.reach(lane, offset, bytes, findings)? {
            return Ok(());
        }
        let offset = offset as usize;
        if (offset | bytes as usize).is_multiple_of(4) {
            (0..bytes as usize / 4).for_each(|at| self.dwords[offset / 4 + at][lane] = (value >> (32 * at)) as u32);
        } else {
            for (at, byte) in (offset..offset + bytes as usize).zip(value.to_le_bytes()) {
                let (dword, shift) = (&mut self.dwords[at / 4][lane], at % 4 * 8);
                *dword = *dword & !(255 << shift) | u32::from(byte) << shift;
            }
        }
        Ok(())
    }
}
