//! The memory behind `malloc` and `new` in a kernel.
//!
//! The allocator is ockl's, and runs on the device. It asks the host for each block of more than 3 KiB, and for slabs
//! that it divides into smaller ones. It takes an address at the start of a page for one of the former, and finds the
//! slab of any other by rounding down.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use wavelift_machine::{GlobalMemory, MAX_REGION_BYTES, fixed_address};

use crate::error::Error;

const PAGE: u64 = 4096;
const SLAB: u64 = 2 << 20;
/// ockl's `heap_t`, in the size that CLR gives it. Zeros are an empty heap. Before v5 each code object has its own.
const DIRECTORY: u64 = fixed_address(4, PAGE);
const DIRECTORY_BYTES: u64 = 128 << 10;
const BASE: u64 = wavelift_machine::HEAP;

/// The address of the allocator's state, which the first call makes.
pub fn directory(memory: &mut GlobalMemory) -> Result<u64, Error> {
    if memory.region_at(DIRECTORY).is_none() {
        memory.allocate_at("the heap's directory".to_owned(), DIRECTORY, DIRECTORY_BYTES)?;
    }
    Ok(DIRECTORY)
}

/// Gives out the pages of one region, by best fit.
pub struct Heap {
    size: u64,
    has_region: bool,
    /// The size of each block, by address.
    blocks: FxHashMap<u64, u64>,
    /// The size of each gap by address, and the same as sizes and addresses. No two gaps touch.
    gaps: BTreeMap<u64, u64>,
    gaps_by_size: BTreeSet<(u64, u64)>,
}

impl Default for Heap {
    fn default() -> Self {
        let (has_region, blocks, gaps, gaps_by_size) = Default::default();
        Self { size: Self::DEFAULT_SIZE, has_region, blocks, gaps, gaps_by_size }
    }
}

impl Heap {
    pub const DEFAULT_SIZE: u64 = 1 << 30;

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn set_size(&mut self, bytes: u64) -> Result<(), Error> {
        if bytes > MAX_REGION_BYTES {
            return Err(Error::Memory(format!("a heap of {bytes} bytes exceeds the limit of {MAX_REGION_BYTES}")));
        }
        if self.has_region && bytes != self.size {
            return Err(Error::Memory("the heap cannot change its size once a kernel has used it".to_owned()));
        }
        self.size = bytes;
        Ok(())
    }

    fn add_gap(&mut self, start: u64, end: u64) {
        if start < end {
            self.gaps.insert(start, end - start);
            self.gaps_by_size.insert((end - start, start));
        }
    }

    /// Gives its size, or 0 if none starts there.
    fn take_gap(&mut self, start: u64) -> u64 {
        let size = self.gaps.remove(&start).unwrap_or(0);
        self.gaps_by_size.remove(&(size, start));
        size
    }

    /// The address of a new block, or null if there is no room.
    pub fn allocate(&mut self, bytes: u64, memory: &GlobalMemory) -> u64 {
        if !self.has_region && memory.allocate_shared("the heap".to_owned(), BASE, self.size).is_ok() {
            self.has_region = true;
            self.add_gap(BASE, BASE + self.size / PAGE * PAGE);
        }
        let size = bytes.clamp(1, 2 * MAX_REGION_BYTES).next_multiple_of(PAGE);
        let alignment = if bytes == SLAB { SLAB } else { PAGE };
        let fits = |&&(room, start): &&(u64, u64)| start.next_multiple_of(alignment) + size <= start + room;
        let Some(&(room, start)) = self.gaps_by_size.range((size, 0)..).find(fits) else { return 0 };
        let address = start.next_multiple_of(alignment);
        self.take_gap(start);
        self.add_gap(start, address);
        self.add_gap(address + size, start + room);
        self.blocks.insert(address, size);
        address
    }

    pub fn free(&mut self, address: u64) -> Result<(), String> {
        let Some(size) = self.blocks.remove(&address) else {
            return Err(format!("cannot free {address:#x}: it has been freed already, or is not from malloc or new"));
        };
        let before = self.gaps.range(..address).next_back().filter(|(start, size)| *start + *size == address);
        let start = before.map_or(address, |(&start, _)| start);
        self.take_gap(start);
        let end = address + size + self.take_gap(address + size);
        self.add_gap(start, end);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_gaps_join_again() {
        let (memory, mut heap, mut rng) = (GlobalMemory::default(), Heap::default(), fastrand::Rng::with_seed(1));
        heap.set_size(16 * SLAB).unwrap();
        let mut live = BTreeMap::new();
        for _ in 0..5000 {
            let bytes = if rng.u8(..8) == 0 { SLAB } else { rng.u64(3073..SLAB / 2) };
            match heap.allocate(bytes, &memory) {
                0 => {
                    let address = *rng.choice(live.keys()).unwrap();
                    live.remove(&address);
                    heap.free(address).unwrap();
                }
                address => {
                    assert!(address.is_multiple_of(if bytes == SLAB { SLAB } else { PAGE }));
                    assert!(live.range(..address + bytes).next_back().is_none_or(|(_, &end)| end <= address));
                    memory.write(address + bytes - 1, &[1]).unwrap();
                    live.insert(address, address + bytes);
                }
            }
        }
        live.keys().for_each(|&address| heap.free(address).unwrap());
        assert!(heap.free(BASE).is_err() && heap.set_size(SLAB).is_err());
        assert_eq!([u64::MAX, 16 * SLAB + 1, 16 * SLAB].map(|bytes| heap.allocate(bytes, &memory)), [0, 0, BASE]);
    }
}
