//! Which bytes of a region hold a value that nothing wrote.
//!
//! Accesses are relaxed. A store clears its marks before it releases its data, and a load looks at them after it has
//! acquired the data, so no thread sees new data with old marks.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

const WHOLE_DWORD: u8 = 15;

pub struct Shadow {
    /// A byte for each dword, so that the store of a dword needs no read-modify-write. Its low four bits say which bytes
    /// differ from `initial`, so the host's pages stay untouched until something changes.
    dwords: Box<[AtomicU8]>,
    initial: u8,
}

impl Shadow {
    /// The most bytes whose marks are read or set at once.
    pub const SPAN: u32 = 16;

    pub fn new(zeros: Box<[AtomicU8]>, is_marked: bool) -> Self {
        Self { dwords: zeros, initial: if is_marked { WHOLE_DWORD } else { 0 } }
    }

    /// A bit for each of the bytes.
    #[inline(always)]
    pub fn get(&self, offset: u64, bytes: u32) -> u32 {
        let (first, skip) = (offset as usize / 4, offset as u32 % 4);
        let gather = |count: u32| {
            let dwords = self.dwords[first..first + count as usize].iter();
            dwords.rfold(0, |marks, dword| marks << 4 | u32::from(dword.load(Relaxed) ^ self.initial))
        };
        let marks = if skip == 0 { gather(bytes.div_ceil(4)) } else { gather((skip + bytes).div_ceil(4)) >> skip };
        marks & ((1 << bytes) - 1)
    }

    #[inline(always)]
    pub fn set(&self, offset: u64, bytes: u32, marks: u32) {
        let (first, skip) = (offset as usize / 4, offset as u32 % 4);
        let (mut mask, mut marks) = (((1u32 << bytes) - 1) << skip, marks << skip);
        for dword in &self.dwords[first..first + (skip + bytes).div_ceil(4) as usize] {
            let (changing, new) = (mask as u8 & WHOLE_DWORD, (marks as u8 ^ self.initial) & WHOLE_DWORD);
            if (dword.load(Relaxed) ^ new) & changing != 0 {
                if changing == WHOLE_DWORD {
                    dword.store(new, Relaxed);
                } else {
                    dword.update(Relaxed, Relaxed, |old| old & !changing | new & changing);
                }
            }
            (mask, marks) = (mask >> 4, marks >> 4);
        }
    }

    pub fn clear(&self, offset: u64, bytes: u64) {
        let head = bytes.min(offset.wrapping_neg() % 4);
        let (start, tail) = (offset + head, (bytes - head) % 4);
        let end = offset + bytes - tail;
        self.set(offset, head as u32, 0);
        self.dwords[start as usize / 4..end as usize / 4].iter().for_each(|dword| dword.store(self.initial, Relaxed));
        self.set(end, tail as u32, 0);
    }
}
