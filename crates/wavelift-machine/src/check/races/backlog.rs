//! Loads of LDS that need not be looked at yet.
//!
//! Between two barriers most kernels load from one part of LDS and store to another, if at all. So a load that is near
//! no store is only set aside. The next barrier discards it, unless a store comes near it first.

use super::history::Event;
use super::shadow::Lanes;
use crate::simd::{expand_mask, vectorized};

/// The most loads that are set aside.
const CAPACITY: usize = 1024;

/// A bit for each of up to 128 equal parts of LDS.
pub type Blocks = u128;

pub struct Load {
    pub event: Event,
    pub mask: u64,
    pub bytes: u32,
}

#[derive(Default)]
pub struct Backlog {
    block_shift: u32,
    /// Where the stores and atomics of the history went, and where the `loads` did.
    pub stored: Blocks,
    pub loaded: Blocks,
    pub loads: Vec<Load>,
    /// Those of each load, then those of the latest access. The rest are stale.
    pub addresses: Vec<[u32; 64]>,
}

vectorized! {
    /// Copies the low halves of the addresses, and gives the least and the greatest of the lanes.
    fn narrow[](long: &[u64; 64], mask: u64, addresses: &mut [u32; 64]) -> (u32, u32) {
        let (mut least, mut greatest) = (u32::MAX, 0);
        expand_mask(mask, if mask >> 32 == 0 { 32 } else { 64 }, |lane, is_active| {
            addresses[lane] = long[lane] as u32;
            least = least.min(addresses[lane] | !is_active);
            greatest = greatest.max(addresses[lane] & is_active);
        });
        (least, greatest)
    }
}

impl Backlog {
    pub fn reset(&mut self, lds_bytes: u32) {
        self.block_shift = lds_bytes.div_ceil(Blocks::BITS).next_power_of_two().ilog2();
        self.stored = 0;
        self.discard();
    }

    pub fn discard(&mut self) {
        self.loads.clear();
        self.loaded = 0;
    }

    /// The blocks from the lanes' first byte to their last. Their addresses become those of the next load.
    #[inline]
    pub fn blocks(&mut self, lanes: Lanes) -> Blocks {
        if self.addresses.len() == self.loads.len() {
            self.addresses.push([0; 64]);
        }
        let (least, greatest) = narrow(lanes.addresses, lanes.mask, &mut self.addresses[self.loads.len()]);
        let block = |address: u32| (address >> self.block_shift).min(Blocks::BITS - 1);
        Blocks::MAX << block(least)
            & Blocks::MAX >> (Blocks::BITS - 1 - block(greatest.saturating_add(lanes.bytes - 1)))
    }

    pub fn is_full(&self) -> bool {
        self.loads.len() == CAPACITY
    }
}
