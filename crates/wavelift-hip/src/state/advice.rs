//! What a program has said of how it will use managed memory.

use std::collections::BTreeMap;

use crate::abi::Address;

const PAGE: u64 = 4096;

#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub is_read_mostly: bool,
    pub is_coarse_grained: bool,
    pub preferred: Option<i32>,
    pub prefetched_to: Option<i32>,
    /// By the device, and by the host.
    pub is_accessed_by: [bool; 2],
}

/// The hints of an allocation: those of each run of pages, by its first page.
#[derive(Default)]
pub struct Advice(BTreeMap<u64, Hints>);

impl Advice {
    /// The hints of the pages that hold these bytes.
    pub fn runs(&mut self, address: Address, size: u64) -> impl Iterator<Item = &mut Hints> {
        let pages = address / PAGE..(address + size).div_ceil(PAGE);
        for edge in [pages.start, pages.end] {
            let hints = self.0.range(..=edge).next_back().map(|(_, &hints)| hints);
            self.0.insert(edge, hints.unwrap_or_default());
        }
        self.0.range_mut(pages).map(|(_, hints)| hints)
    }
}
