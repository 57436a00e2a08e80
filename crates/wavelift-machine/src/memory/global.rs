//! The device's address space.
//!
//! The host's memory appears at the addresses that it has in the host. The device's own is in a range where hosts map
//! nothing, so the host cannot use a device pointer, as with a discrete GPU.
//!
//! The first thousand allocations are 16 GiB apart, so a stray access finds no neighbour to land in, and each starts
//! just below a multiple of 4 GiB, so address arithmetic that drops a carry faults. Later ones are at least 1 MiB and
//! their own size apart. An address is given out again only when the whole range has been used.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::OnceLock;

use super::region::Region;
use crate::check_table::Check;
use crate::place::Allocation;

/// On Linux, executables and heaps lie below this or from 0x5500_0000_0000 on, and so do the sanitizers' shadows.
pub const DEVICE_RANGE: Range<u64> = 0x2000_0000_0000..0x5000_0000_0000;
/// Addresses that a runtime gives out itself, for memory whose address it needs before the memory exists.
pub const RESERVED_RANGE: Range<u64> = 0x4800_0000_0000..DEVICE_RANGE.end;
const SLOT: u64 = 1 << 34;
/// Slots that allocations never get: 0 to 3 stand for the memory behind scratch, and the rest are [`fixed_address`]'s.
const SCRATCH_SLOTS: u64 = 4;
const FIRST_ALLOCATED: u64 = DEVICE_RANGE.start + 16 * SLOT;
const END_OF_SLOTS: u64 = FIRST_ALLOCATED + 1024 * SLOT;
const LEAST_GAP: u64 = 1 << 20;
/// How many freed regions a report can still name.
const FREED_KEPT: usize = 1 << 16;

/// The most bytes that one allocation of the device has.
pub const MAX_REGION_BYTES: u64 = 1 << 34;
/// Where the queue's scratch memory seems to be. Its contents are kept with each wave.
pub const SCRATCH_BASE: u64 = DEVICE_RANGE.start + 0xffff_f000;
/// The high half of a flat address that reaches LDS.
pub const SHARED_APERTURE: u32 = 0x1_0000;
/// The high half of a flat address that reaches scratch.
pub const PRIVATE_APERTURE: u32 = 0x2_0000;
/// The top six bits of a flat address in scratch, where the rest says whose.
pub const GLOBAL_SCRATCH_APERTURE: u64 = 4;

/// Whether `address` is in the slots of [`SCRATCH_BASE`].
pub fn is_scratch_backing(address: u64) -> bool {
    address.wrapping_sub(DEVICE_RANGE.start) < SCRATCH_SLOTS * SLOT
}

/// One of twelve places for what a runtime makes with [`GlobalMemory::allocate_at`]. The machine names the last two.
pub const fn fixed_address(index: u64, alignment: u64) -> u64 {
    DEVICE_RANGE.start + (SCRATCH_SLOTS + index) * SLOT + (1 << 32) - alignment
}

/// Why a region cannot be made, or the host cannot reach some bytes.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MemoryError(String);

type Result<T = ()> = std::result::Result<T, MemoryError>;

struct Freed {
    name: String,
    range: Range<u64>,
}

/// Regions of memory, which all waves of a device share.
pub struct GlobalMemory {
    /// By base.
    regions: BTreeMap<u64, Region>,
    /// The one region that may come into being while kernels run. It is never freed.
    late: OnceLock<Region>,
    /// The oldest first.
    freed: VecDeque<Freed>,
    /// Where the last allocation ends.
    cursor: u64,
}

impl Default for GlobalMemory {
    fn default() -> Self {
        Self { regions: BTreeMap::new(), late: OnceLock::new(), freed: VecDeque::new(), cursor: FIRST_ALLOCATED }
    }
}

impl GlobalMemory {
    /// Makes a region of zeros, and returns its address. The alignment is a power of two from 8 to 2²⁰.
    pub fn allocate(&mut self, name: String, size: u64, alignment: u64) -> Result<u64> {
        if size > MAX_REGION_BYTES {
            return Err(MemoryError(format!("{name} needs {size} bytes; the limit is {MAX_REGION_BYTES}")));
        }
        let Some(base) = self.find_room(size, alignment) else {
            return Err(MemoryError(format!("cannot allocate {name}: the device's address space is full")));
        };
        self.allocate_at(name, base, size)?;
        self.cursor = base + size;
        Ok(base)
    }

    /// The same, but the bytes count as unwritten until something writes them.
    pub fn allocate_unwritten(&mut self, name: String, size: u64, alignment: u64) -> Result<u64> {
        let base = self.allocate(name, size, alignment)?;
        self.regions[&base].start_unwritten();
        Ok(base)
    }

    /// The same at a free place in the [`RESERVED_RANGE`] that is a multiple of 8.
    pub fn allocate_unwritten_at(&mut self, name: String, base: u64, size: u64) -> Result {
        let is_reserved = RESERVED_RANGE.contains(&base) && size <= MAX_REGION_BYTES.min(RESERVED_RANGE.end - base);
        if !is_reserved || !base.is_multiple_of(8) || self.overlapping(base..base + size.max(1)).is_some() {
            return Err(MemoryError(format!("there is no room for {name} at {base:#x}")));
        }
        self.allocate_at(name, base, size)?;
        self.regions[&base].start_unwritten();
        Ok(())
    }

    fn find_room(&self, size: u64, alignment: u64) -> Option<u64> {
        if self.cursor < END_OF_SLOTS {
            return Some(self.cursor.next_multiple_of(SLOT) + (1 << 32) - alignment);
        }
        let gap = size.max(LEAST_GAP);
        let search = |mut from: u64| loop {
            let base = (from + gap).next_multiple_of(alignment);
            match self.overlapping(from..base + size + gap) {
                _ if base + size + gap > RESERVED_RANGE.start => return None,
                Some(taken) => from = taken.base() + taken.size().max(1),
                None => return Some(base),
            }
        };
        search(self.cursor).or_else(|| search(END_OF_SLOTS))
    }

    /// The last region that has a byte of `range`. An empty region counts as one byte.
    fn overlapping(&self, range: Range<u64>) -> Option<&Region> {
        let (_, last) = self.regions.range(..range.end).next_back()?;
        (last.base() + last.size().max(1) > range.start).then_some(last)
    }

    /// Makes a region of zeros at a [`fixed_address`], in place of any that starts there.
    pub fn allocate_at(&mut self, name: String, base: u64, size: u64) -> Result {
        let failure = MemoryError(format!("no memory for the {size} bytes of {name}"));
        self.regions.insert(base, Region::zeroed(name, base, size).ok_or(failure)?);
        Ok(())
    }

    /// As [`Self::allocate_at`], but while kernels may be running, and only once.
    pub fn allocate_shared(&self, name: String, base: u64, size: u64) -> Result {
        let failure = MemoryError(format!("no memory for the {size} bytes of {name}"));
        Region::zeroed(name, base, size).and_then(|region| self.late.set(region).ok()).ok_or(failure)
    }

    /// Adds a [region of the host's](Region::of_host), which must not overlap another.
    pub fn map(&mut self, region: Region) -> Result {
        let range = region.base()..region.base() + region.size().max(1);
        let refuse = |why: String| Err(MemoryError(format!("cannot map {} at {:#x}: {why}", region.name, range.start)));
        if range.start < DEVICE_RANGE.end && range.end > DEVICE_RANGE.start {
            return refuse("the device keeps those addresses for its own memory".to_owned());
        }
        if let Some(other) = self.overlapping(range.clone()) {
            return refuse(format!("it overlaps {}", other.name));
        }
        self.regions.insert(range.start, region);
        Ok(())
    }

    /// Adds a [region of the host's](Region::of_host) where an allocation would go, and returns that address.
    pub fn borrow(&mut self, region: Region, alignment: u64) -> Result<u64> {
        let (size, refusal) = (region.size(), format!("cannot borrow {}", region.name));
        let refuse = |why: &str| MemoryError(format!("{refusal}: {why}"));
        let base = self.find_room(size, alignment).ok_or_else(|| refuse("the device's address space is full"))?;
        self.regions.insert(base, region.borrowed_at(base).ok_or_else(|| refuse("it is not aligned to 8 bytes"))?);
        self.cursor = base + size;
        Ok(base)
    }

    /// Puts back what kernels have overwritten in [borrowed](Self::borrow) regions.
    pub fn undo(&mut self) {
        self.regions.values_mut().for_each(Region::undo);
    }

    /// Makes the first `bytes` of the region that starts at `base` read-only.
    pub fn protect(&mut self, base: u64, bytes: u64) {
        if let Some(region) = self.regions.get_mut(&base) {
            region.writable_from = region.writable_from.max(bytes);
        }
    }

    /// Removes the region that starts at `base`, and remembers it for reports of its later use.
    pub fn free(&mut self, base: u64) -> Result {
        let Some(mut region) = self.regions.remove(&base) else {
            let place = match (self.region_at(base), self.freed_at(base)) {
                (Some(region), _) => format!("it is at offset {} of {}", base - region.base(), region.name),
                (None, Some(freed)) => format!("{} has been freed already", freed.name),
                (None, None) => "no allocation starts there".to_owned(),
            };
            return Err(MemoryError(format!("cannot free {base:#x}: {place}")));
        };
        if self.freed.len() == FREED_KEPT {
            self.freed.pop_front();
        }
        self.freed.push_back(Freed { name: std::mem::take(&mut region.name), range: base..base + region.size() });
        Ok(())
    }

    /// Removes the region that starts at `base`, if there is one, and forgets it.
    pub fn discard(&mut self, base: u64) {
        self.regions.remove(&base);
    }

    fn freed_at(&self, address: u64) -> Option<&Freed> {
        self.freed.iter().rfind(|freed| freed.range.contains(&address))
    }

    /// All regions, in order of address.
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.values()
    }

    /// The region that holds `address`, or the empty one that starts there.
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        let late = || self.late.get().filter(|late| address.wrapping_sub(late.base()) < late.size());
        self.overlapping(address..address.checked_add(1)?).or_else(late)
    }

    /// The region that holds all of the bytes, and their offset in it.
    fn reach(&self, access: &str, address: u64, bytes: u64, writes: bool) -> Result<(&Region, u64)> {
        let found = self.region_at(address).map(|region| (region, address - region.base()));
        found
            .filter(|&(region, offset)| bytes <= region.size() - offset && (!writes || region.host_may_write(offset)))
            .ok_or_else(|| MemoryError(self.describe_stray(access, address, bytes)))
    }

    /// Copies bytes of one region to the host.
    pub fn read(&self, address: u64, target: &mut [u8]) -> Result {
        let (region, offset) = self.reach("read", address, target.len() as u64, false)?;
        region.copy_out(offset, target);
        Ok(())
    }

    /// Copies bytes from the host into one region.
    pub fn write(&self, address: u64, source: &[u8]) -> Result {
        let (region, offset) = self.reach("write", address, source.len() as u64, true)?;
        region.copy_in(offset, source);
        Ok(())
    }

    /// Copies bytes from one region to another, or within one. The ranges may overlap.
    pub fn copy(&self, target: u64, source: u64, bytes: u64) -> Result {
        let (from, from_offset) = self.reach("read", source, bytes, false)?;
        let (to, offset) = self.reach("write", target, bytes, true)?;
        to.copy_from(offset, from, from_offset, bytes);
        Ok(())
    }

    /// Writes `pattern` `count` times in a row.
    pub fn fill(&self, address: u64, pattern: &[u8], count: u64) -> Result {
        const CHUNK: u64 = 4096;
        let bytes = count.saturating_mul(pattern.len() as u64);
        let (region, offset) = self.reach("write", address, bytes, true)?;
        let chunk = pattern.repeat(count.min(CHUNK) as usize);
        for done in (0..bytes).step_by(chunk.len().max(1)) {
            region.copy_in(offset + done, &chunk[..(bytes - done).min(chunk.len() as u64) as usize]);
        }
        Ok(())
    }

    /// The rule that an access breaks if no region allows it.
    #[cold]
    pub(crate) fn rule_of_stray(&self, address: u64) -> Check {
        match self.region_at(address) {
            None if self.freed_at(address).is_some() => Check::UseAfterFree,
            _ => Check::GlobalBounds,
        }
    }

    /// The allocation that `address` is in, was in before that was freed, or strayed from.
    #[cold]
    pub(crate) fn allocation_near(&self, address: u64) -> Option<Allocation> {
        let (name, base, size) = match self.freed_at(address).filter(|_| self.region_at(address).is_none()) {
            Some(Freed { name, range }) => (name, range.start, range.end - range.start),
            None => self.nearest(address).map(|region| (&region.name, region.base(), region.size()))?,
        };
        Some(Allocation { name: name.clone(), offset: address.wrapping_sub(base) as i64, size })
    }

    /// Says where an access that is not allowed went.
    #[cold]
    pub(crate) fn describe_stray(&self, access: &str, address: u64, bytes: u64) -> String {
        let freed = self.freed_at(address).filter(|_| self.region_at(address).is_none());
        let place = match (freed, self.nearest(address)) {
            (Some(Freed { name, range }), _) => {
                format!("is a use after free: offset {} of {name}, which has been freed", address - range.start)
            }
            _ if address < 4096 => "is outside every buffer: a null pointer".to_owned(),
            (_, Some(region)) => {
                let (name, size, offset) = (&region.name, region.size(), address.wrapping_sub(region.base()));
                if offset.saturating_add(bytes) <= size {
                    format!("is in a read-only part of {name}")
                } else {
                    format!("is out of bounds: offset {} of {name}, which has {size} bytes", offset as i64)
                }
            }
            (_, None) => "is outside every buffer".to_owned(),
        };
        format!("a {bytes}-byte {access} at address {address:#x} {place}")
    }

    /// The region that `address` is in or strayed from. Two of the host's are often neighbours, so there it must be close.
    fn nearest(&self, address: u64) -> Option<&Region> {
        let distance = |region: &Region| match address.checked_sub(region.base()) {
            Some(offset) => (offset + 1).saturating_sub(region.size()),
            None => region.base() - address,
        };
        let neighbours = [self.regions.range(..=address).next_back(), self.regions.range(address..).next()];
        let nearest = neighbours
            .into_iter()
            .flatten()
            .map(|(_, region)| region)
            .chain(self.late.get())
            .min_by_key(|region| distance(region))?;
        let limit = if DEVICE_RANGE.contains(&nearest.base()) { SLOT } else { nearest.size().max(LEAST_GAP) };
        (distance(nearest) <= limit).then_some(nearest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_keep_their_distance_when_the_addresses_wrap() {
        let mut memory = GlobalMemory::default();
        let mut live = vec![];
        for round in 0..6000 {
            // The cursor alone stands for large allocations that have been freed.
            memory.cursor = (memory.cursor + (1 << 34) * (round % 3)).min(DEVICE_RANGE.end);
            live.push(memory.allocate(String::new(), round % 700, 256).unwrap());
        }
        assert!(!live.is_sorted());
        live.sort_unstable();
        assert!(live.array_windows().all(|[low, high]| high - low >= LEAST_GAP));
        assert!(live.iter().all(|base| DEVICE_RANGE.contains(base) && base.is_multiple_of(256)));
        assert!(!live.iter().any(|base| RESERVED_RANGE.contains(base)));
    }
}
