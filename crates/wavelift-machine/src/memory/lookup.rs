//! Finds the region of an address, for one thread.

use super::global::GlobalMemory;
use super::region::Region;

const RECENT: usize = 6;

/// The lanes of an access nearly always share a region, and a loop uses few, so the latest are tried first.
pub struct Lookup<'a> {
    pub all: &'a GlobalMemory,
    /// The latest first.
    recent: [Option<&'a Region>; RECENT],
}

#[inline(always)]
fn holding(region: Option<&Region>, address: u64) -> Option<&Region> {
    region.filter(|region| address.wrapping_sub(region.base()) < region.size())
}

impl<'a> Lookup<'a> {
    pub fn new(all: &'a GlobalMemory) -> Self {
        Self { all, recent: [None; _] }
    }

    #[inline(never)]
    fn switch_to(&mut self, address: u64) -> Option<&'a Region> {
        let known = self.recent.iter().position(|&region| holding(region, address).is_some());
        let region = known.map_or_else(|| self.all.region_at(address), |index| self.recent[index])?;
        self.recent.copy_within(..known.unwrap_or(RECENT - 1), 1);
        self.recent[0] = Some(region);
        Some(region)
    }

    /// The region that holds all of the bytes, and their offset in it.
    #[inline(always)]
    pub fn find(&mut self, address: u64, bytes: u32) -> Option<(&'a Region, u64)> {
        let region = holding(self.recent[0], address).or_else(|| self.switch_to(address))?;
        let offset = address - region.base();
        (offset + u64::from(bytes) <= region.size()).then_some((region, offset))
    }

    /// [`Self::find`] for a load or an atomic. Compilers reach a byte or a short through its aligned dword, so that need
    /// only start in bounds.
    #[inline(always)]
    pub fn find_covering(&mut self, address: u64, bytes: u32) -> Option<(&'a Region, u64)> {
        self.find(address, if bytes == 4 && address.is_multiple_of(4) { 1 } else { bytes })
    }
}
