//! One allocation: bytes that the emulator owns, or the host's own bytes in place.
//!
//! All raw accesses of the machine are here. Kernels on several threads, and the host, share these bytes as compute
//! units do, so every access of a kernel is an atomic one through a raw pointer, and no reference to them is ever made.

#![expect(unsafe_code, reason = "memory is shared with other threads and with the host")]

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::journal::Journal;
use super::shadow::Shadow;

/// The widest atomic access. A region's address and its bytes' place in the host agree modulo this.
const ALIGNMENT: usize = 8;

/// A range of the device's address space that holds memory.
pub struct Region {
    /// What reports call it.
    pub name: String,
    /// A kernel's stores before this offset fault.
    pub writable_from: u64,
    base: u64,
    size: u64,
    /// `size`, and the rest of the last aligned dword.
    reach: u64,
    start: NonNull<u8>,
    /// How it was allocated, unless it is the host's.
    owned: Option<Layout>,
    /// Only if it is [borrowed](Self::borrowed_at).
    journal: Option<Journal>,
    /// There is none until a byte is unwritten. The host writes its own memory unseen, so that never has one.
    shadow: OnceLock<Shadow>,
}

// SAFETY: the bytes belong to no thread, and are reached only as the module's comment says.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Drop for Region {
    fn drop(&mut self) {
        if let Some(layout) = self.owned {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) }
        }
    }
}

impl Region {
    /// Zeros at a `base` that is a multiple of 8, if the host has the memory. Pages that nothing touches cost nothing.
    pub(super) fn zeroed(name: String, base: u64, size: u64) -> Option<Self> {
        assert!(base.is_multiple_of(ALIGNMENT as u64));
        let reach = size.checked_next_multiple_of(4)?;
        let layout = Layout::from_size_align(usize::try_from(reach).ok()?.max(1), ALIGNMENT).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self {
            name,
            writable_from: 0,
            base,
            size,
            reach,
            start,
            owned: Some(layout),
            journal: None,
            shadow: OnceLock::new(),
        })
    }

    /// The host's bytes, at the address that they have in the host.
    ///
    /// # Safety
    ///
    /// While the region exists, the bytes must be readable, and writable too if `is_writable`. No Rust reference to
    /// them may be in use while a kernel or a copy could write them.
    pub unsafe fn of_host(name: String, start: NonNull<u8>, size: usize, is_writable: bool) -> Self {
        let (base, size) = (start.addr().get() as u64, size as u64);
        // An aligned dword lies in one page, so the whole of the last one is as accessible as its first byte.
        let reach = (base + size).next_multiple_of(4) - base;
        let writable_from = if is_writable { 0 } else { u64::MAX };
        Self { name, writable_from, base, size, reach, start, owned: None, journal: None, shadow: OnceLock::new() }
    }

    /// The host's bytes at another address, with a record of what kernels overwrite. Both addresses must be aligned.
    pub(super) fn borrowed_at(mut self, base: u64) -> Option<Self> {
        let is_aligned = (self.base | base).is_multiple_of(ALIGNMENT as u64);
        (self.base, self.journal) = (base, Some(Journal::new(self.size as usize)));
        is_aligned.then_some(self)
    }

    /// Puts back what kernels have overwritten since it was borrowed, or since the last call.
    pub(super) fn undo(&mut self) {
        if let Some(journal) = self.journal.take() {
            journal.undo(|offset, bytes| self.copy_in(offset as u64, bytes));
            self.journal = Some(Journal::new(self.size as usize));
        }
    }

    #[inline(always)]
    fn note_write(&self, offset: u64, bytes: u32) {
        if let Some(journal) = &self.journal {
            journal.note(offset as usize, bytes as usize, |offset, target| self.copy_out(offset as u64, target));
        }
    }

    /// The address of its first byte.
    #[inline(always)]
    pub fn base(&self) -> u64 {
        self.base
    }

    /// How many bytes it has.
    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether the bytes are the host's own.
    pub fn is_host_memory(&self) -> bool {
        self.owned.is_none()
    }

    fn new_shadow(&self, is_marked: bool) -> Shadow {
        // SAFETY: zero is a value of `AtomicU8`.
        Shadow::new(unsafe { Box::new_zeroed_slice(self.reach as usize / 4).assume_init() }, is_marked)
    }

    pub(super) fn start_unwritten(&self) {
        self.shadow.get_or_init(|| self.new_shadow(true));
    }

    #[inline(always)]
    pub(crate) fn may_have_marks(&self) -> bool {
        self.shadow.get().is_some()
    }

    /// A bit for each of up to 16 bytes that is unwritten.
    #[inline(always)]
    pub(crate) fn marks(&self, offset: u64, bytes: u32) -> u32 {
        self.shadow.get().map_or(0, |shadow| shadow.get(offset, bytes))
    }

    pub(crate) fn set_marks(&self, offset: u64, bytes: u32, marks: u32) {
        if !self.is_host_memory() && (marks != 0 || self.may_have_marks()) {
            self.shadow.get_or_init(|| self.new_shadow(false)).set(offset, bytes, marks);
        }
    }

    #[inline(always)]
    fn place(&self, offset: u64, bytes: u64) -> *mut u8 {
        assert!(bytes <= self.reach && offset <= self.reach - bytes);
        self.start.as_ptr().wrapping_add(offset as usize)
    }

    /// Reads one to eight bytes. If they are aligned, that is atomic.
    #[inline(always)]
    pub fn read(&self, offset: u64, bytes: u32) -> u64 {
        let place = self.place(offset, bytes.into());
        // SAFETY: `place` has checked the bounds, and each arm the alignment.
        unsafe {
            let dword = |skip| u64::from(u32::from_le(AtomicU32::from_ptr(place.add(skip).cast()).load(Acquire)));
            match (bytes, place.addr() % bytes as usize) {
                (8, 0) => u64::from_le(AtomicU64::from_ptr(place.cast()).load(Acquire)),
                (8, 4) => dword(0) | dword(4) << 32,
                (4, 0) => dword(0),
                (2, 0) => u16::from_le(AtomicU16::from_ptr(place.cast()).load(Acquire)).into(),
                _ => (0..bytes as usize)
                    .rfold(0, |value, at| value << 8 | u64::from(AtomicU8::from_ptr(place.add(at)).load(Acquire))),
            }
        }
    }

    /// Reads `BYTES` at each offset, eight at a time as [`Self::read`] does, unless some are beyond the size.
    #[inline(always)]
    pub(crate) fn gather<const BYTES: usize, const DWORDS: usize>(
        &self,
        offsets: &[u64],
        loaded: &mut [[u32; DWORDS]],
    ) -> Option<()> {
        let last = self.size.checked_sub(BYTES as u64)?;
        // No size reaches the top bit, so that is set in one of the two if the offset is too great.
        let (strays, bits) =
            offsets.iter().fold((0, 0), |(strays, bits), &offset| (strays | last.wrapping_sub(offset), bits | offset));
        if (strays | bits) >> 63 != 0 {
            return None;
        }
        let is_aligned = (bits as usize | self.start.addr().get()).is_multiple_of(BYTES.min(8));
        macro_rules! each_offset {
            (|$offset:ident, $bytes:ident| $read:expr) => {
                for (loaded, &offset) in loaded.iter_mut().zip(offsets) {
                    for part in 0..BYTES.div_ceil(8) {
                        let ($offset, $bytes) = (offset + 8 * part as u64, (BYTES - 8 * part).min(8));
                        let value: u64 = $read;
                        loaded[2 * part] = value as u32;
                        if $bytes == 8 {
                            loaded[2 * part + 1] = (value >> 32) as u32;
                        }
                    }
                }
            };
        }
        if is_aligned {
            // SAFETY: the bounds and the alignment of every offset have been checked.
            each_offset!(|offset, bytes| unsafe {
                let place = self.start.as_ptr().add(offset as usize);
                match bytes {
                    8 => u64::from_le(AtomicU64::from_ptr(place.cast()).load(Acquire)),
                    4 => u32::from_le(AtomicU32::from_ptr(place.cast()).load(Acquire)).into(),
                    2 => u16::from_le(AtomicU16::from_ptr(place.cast()).load(Acquire)).into(),
                    _ => AtomicU8::from_ptr(place).load(Acquire).into(),
                }
            });
        } else {
            each_offset!(|offset, bytes| self.read(offset, bytes as u32));
        }
        Some(())
    }

    /// Writes one to eight bytes. If they are aligned, that is atomic.
    #[inline(always)]
    pub fn write(&self, offset: u64, bytes: u32, value: u64) {
        assert!(offset >= self.writable_from);
        let place = self.place(offset, bytes.into());
        self.note_write(offset, bytes);
        if let Some(shadow) = self.shadow.get() {
            shadow.set(offset, bytes, 0);
        }
        // SAFETY: as in `read`, and the bytes are writable.
        unsafe {
            let dword = |skip: usize| {
                AtomicU32::from_ptr(place.add(skip).cast()).store(((value >> (8 * skip)) as u32).to_le(), Release);
            };
            match (bytes, place.addr() % bytes as usize) {
                (8, 0) => AtomicU64::from_ptr(place.cast()).store(value.to_le(), Release),
                (8, 4) => [0, 4].into_iter().for_each(dword),
                (4, 0) => dword(0),
                (2, 0) => AtomicU16::from_ptr(place.cast()).store((value as u16).to_le(), Release),
                _ => (0..bytes as usize)
                    .for_each(|at| AtomicU8::from_ptr(place.add(at)).store((value >> (8 * at)) as u8, Release)),
            }
        }
    }

    /// Atomically changes four or eight aligned bytes, and returns what they were.
    #[inline(always)]
    pub fn update(&self, offset: u64, bytes: u32, change: impl Fn(u64) -> u64) -> u64 {
        let place = self.place(offset, bytes.into());
        assert!(offset >= self.writable_from && matches!(bytes, 4 | 8) && place.addr().is_multiple_of(bytes as usize));
        self.note_write(offset, bytes);
        // SAFETY: the bytes are in bounds, aligned and writable.
        unsafe {
            if bytes == 8 {
                let change = |old| change(u64::from_le(old)).to_le();
                u64::from_le(AtomicU64::from_ptr(place.cast()).update(SeqCst, SeqCst, change))
            } else {
                let change = |old| (change(u32::from_le(old).into()) as u32).to_le();
                u32::from_le(AtomicU32::from_ptr(place.cast()).update(SeqCst, SeqCst, change)).into()
            }
        }
    }

    /// For the host, which does not copy bytes that a kernel is writing.
    pub(super) fn copy_out(&self, offset: u64, target: &mut [u8]) {
        // SAFETY: both ranges are in bounds. They may overlap.
        unsafe { ptr::copy(self.place(offset, target.len() as u64), target.as_mut_ptr(), target.len()) }
    }

    /// The device's memory is read-only just for kernels. The host sets `__constant__` variables among the code.
    pub(super) fn host_may_write(&self, offset: u64) -> bool {
        !self.is_host_memory() || offset >= self.writable_from
    }

    pub(super) fn copy_in(&self, offset: u64, source: &[u8]) {
        assert!(self.host_may_write(offset));
        self.shadow.get().inspect(|shadow| shadow.clear(offset, source.len() as u64));
        // SAFETY: both ranges are in bounds, and the target is writable. They may overlap.
        unsafe { ptr::copy(source.as_ptr(), self.place(offset, source.len() as u64), source.len()) }
    }

    fn copy_marks(&self, offset: u64, source: &Region, source_offset: u64, bytes: u64) {
        if self.is_host_memory() || !source.may_have_marks() {
            return self.shadow.get().into_iter().for_each(|shadow| shadow.clear(offset, bytes));
        }
        let span = u64::from(Shadow::SPAN);
        let copy = |index: u64| {
            let (skip, count) = (index * span, span.min(bytes - index * span) as u32);
            self.set_marks(offset + skip, count, source.marks(source_offset + skip, count));
        };
        // The ranges may overlap.
        let spans = 0..bytes.div_ceil(span);
        if offset > source_offset { spans.rev().for_each(copy) } else { spans.for_each(copy) }
    }

    pub(super) fn copy_from(&self, offset: u64, source: &Region, source_offset: u64, bytes: u64) {
        assert!(self.host_may_write(offset));
        self.copy_marks(offset, source, source_offset, bytes);
        // SAFETY: as in `copy_in`.
        unsafe { ptr::copy(source.place(source_offset, bytes), self.place(offset, bytes), bytes as usize) }
    }
}
