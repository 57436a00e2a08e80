//! The device's address space.
//!
//! Each region has a 64 GiB slot to itself, so a lookup is a shift, and a stray access finds no neighbour to land in.
//! A region starts just below a multiple of 4 GiB, so address arithmetic that drops a carry faults.

use std::sync::atomic::{AtomicU64, Ordering};

const SLOT_BITS: u32 = 36;
/// Slot 0 holds null and every truncated pointer. Slot 1 stands for the memory behind scratch.
const FIRST_SLOT: u64 = 2;
/// Addresses have 47 bits.
const SLOTS: u64 = 1 << (47 - SLOT_BITS);
const MAX_REGION_BYTES: u64 = 1 << 34;

/// Where the queue's scratch memory seems to be. Its contents are kept with each wave.
pub const SCRATCH_BASE: u64 = (1 << SLOT_BITS) + 0xffff_f000;
/// The high half of a flat address that reaches LDS.
pub const SHARED_APERTURE: u32 = 0x1_0000;
/// The high half of a flat address that reaches scratch.
pub const PRIVATE_APERTURE: u32 = 0x2_0000;

/// Whether `address` is in the slot of [`SCRATCH_BASE`].
pub fn is_scratch_backing(address: u64) -> bool {
    address >> SLOT_BITS == SCRATCH_BASE >> SLOT_BITS
}

/// One allocation. Its cells are atomic, so workgroups on different threads share it as compute units do.
pub struct Region {
    pub name: String,
    pub base: u64,
    pub size: u64,
    /// Stores before this offset fault.
    pub writable_from: u64,
    cells: Box<[AtomicU64]>,
}

impl Region {
    /// Reads one to eight bytes. Within one cell, that is atomic.
    #[inline(always)]
    pub fn read(&self, offset: u64, bytes: u32) -> u64 {
        let (cell, shift) = ((offset / 8) as usize, offset as u32 % 8 * 8);
        let mut value = self.cells[cell].load(Ordering::Acquire) >> shift;
        if shift + 8 * bytes > 64 {
            value |= self.cells[cell + 1].load(Ordering::Acquire) << (64 - shift);
        }
        value & low_bytes(bytes)
    }

    /// Writes one to eight bytes. Within one cell, that is atomic.
    #[inline(always)]
    pub fn write(&self, offset: u64, bytes: u32, value: u64) {
        let room = 8 - offset as u32 % 8;
        if bytes == 8 && room == 8 {
            return self.cells[(offset / 8) as usize].store(value, Ordering::Release);
        }
        self.update(offset, bytes.min(room), |_| value);
        if bytes > room {
            self.update(offset + u64::from(room), bytes - room, |_| value >> (8 * room));
        }
    }

    /// Atomically changes bytes within one cell, and returns what they were.
    #[inline(always)]
    pub fn update(&self, offset: u64, bytes: u32, change: impl Fn(u64) -> u64) -> u64 {
        let (shift, mask) = (offset % 8 * 8, low_bytes(bytes));
        let merge = |cell: u64| cell & !(mask << shift) | (change(cell >> shift & mask) & mask) << shift;
        self.cells[(offset / 8) as usize].update(Ordering::SeqCst, Ordering::SeqCst, merge) >> shift & mask
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * self.cells.len());
        self.cells.iter().for_each(|cell| bytes.extend(cell.load(Ordering::Acquire).to_le_bytes()));
        bytes.truncate(self.size as usize);
        bytes
    }
}

#[inline(always)]
fn low_bytes(bytes: u32) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

/// Why a region cannot be made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AllocationError(String);

/// Regions of memory, which all waves of a device share.
#[derive(Default)]
pub struct GlobalMemory {
    slots: Vec<Option<Region>>,
}

impl GlobalMemory {
    /// The address that the next region of this alignment will have.
    pub fn next_address(&self, alignment: u64) -> u64 {
        ((FIRST_SLOT + self.free_slot() as u64) << SLOT_BITS) + (1 << 32) - alignment
    }

    fn free_slot(&self) -> usize {
        self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len())
    }

    /// Makes a region of `size` bytes that starts with `contents` and goes on with zeros, and returns its address.
    pub fn allocate(
        &mut self,
        name: String,
        contents: &[u8],
        size: u64,
        alignment: u64,
    ) -> Result<u64, AllocationError> {
        let (slot, base) = (self.free_slot(), self.next_address(alignment));
        if FIRST_SLOT + slot as u64 == SLOTS {
            return Err(AllocationError(format!("cannot allocate {name}: a device holds at most {slot} allocations")));
        }
        if size > MAX_REGION_BYTES {
            return Err(AllocationError(format!("{name} needs {size} bytes; the limit is {MAX_REGION_BYTES}")));
        }
        let (mut cells, count) = (Vec::new(), size.div_ceil(8) as usize);
        cells
            .try_reserve_exact(count)
            .map_err(|_| AllocationError(format!("no memory for the {size} bytes of {name}")))?;
        let (whole, tail) = contents.as_chunks();
        cells.extend(whole.iter().map(|&bytes| AtomicU64::new(u64::from_le_bytes(bytes))));
        if !tail.is_empty() {
            cells.push(AtomicU64::new(tail.iter().rfold(0, |cell, &byte| cell << 8 | u64::from(byte))));
        }
        cells.resize_with(count, AtomicU64::default);
        if slot == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[slot] = Some(Region { name, base, size, writable_from: 0, cells: cells.into() });
        Ok(base)
    }

    /// Makes the first `bytes` of the region at `address` read-only.
    pub fn protect(&mut self, address: u64, bytes: u64) {
        if let Some(Some(region)) = self.slots.get_mut(Self::slot_of(address)) {
            region.writable_from = bytes;
        }
    }

    /// Removes the region at `address`, if there is one.
    pub fn free(&mut self, address: u64) {
        if let Some(slot) = self.slots.get_mut(Self::slot_of(address)) {
            *slot = None;
        }
    }

    /// The bytes of the region that starts at `address`.
    pub fn contents(&self, address: u64) -> Option<Vec<u8>> {
        self.nearest(address).filter(|region| region.base == address).map(Region::to_bytes)
    }

    fn slot_of(address: u64) -> usize {
        (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT) as usize
    }

    /// The region in whose slot `address` lies.
    #[inline(always)]
    fn nearest(&self, address: u64) -> Option<&Region> {
        self.slots.get(Self::slot_of(address))?.as_ref()
    }

    /// The region that holds all of the bytes, and their offset in it.
    #[inline(always)]
    pub(crate) fn find(&self, address: u64, bytes: u32) -> Option<(&Region, u64)> {
        let region = self.nearest(address)?;
        let offset = address.checked_sub(region.base)?;
        (offset + u64::from(bytes) <= region.size).then_some((region, offset))
    }

    /// [`Self::find`] for a load or an atomic. Compilers reach a byte or a short through its aligned dword, so that need
    /// only start in bounds.
    #[inline(always)]
    pub(crate) fn find_covering(&self, address: u64, bytes: u32) -> Option<(&Region, u64)> {
        self.find(address, bytes).or_else(|| self.find(address, 1).filter(|_| bytes == 4 && address.is_multiple_of(4)))
    }

    /// Says where an access that is not allowed went.
    #[cold]
    pub(crate) fn describe_stray(&self, access: &str, address: u64, bytes: u32) -> String {
        let place = match self.nearest(address) {
            Some(region) if self.find(address, bytes).is_some() => format!("is in a read-only part of {}", region.name),
            Some(Region { name, base, size, .. }) => {
                format!(
                    "is out of bounds: offset {} of {name}, which has {size} bytes",
                    address.wrapping_sub(*base) as i64
                )
            }
            None if address < 4096 => "is outside every buffer: a null pointer".to_owned(),
            None => "is outside every buffer".to_owned(),
        };
        format!("a {bytes}-byte {access} at address {address:#x} {place}")
    }
}
