//! Addresses that are reserved in the host, and memory that can appear at any of them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;

use crate::abi::Address;

/// Bytes that have no address of their own.
pub struct Backing(File);

impl Backing {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"hipMemCreate".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: nothing else owns the descriptor.
        Ok(Self(unsafe { File::from_raw_fd(descriptor) }))
    }

    pub fn grow_to(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    /// Gives the system back the memory of some bytes.
    pub fn discard(&self, range: Range<u64>) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: this touches only the file.
        unsafe { libc::fallocate(self.0.as_raw_fd(), mode, range.start as i64, (range.end - range.start) as i64) };
    }
}

/// The owner has the device let go of a part before it changes that part or drops the whole.
pub struct Reservation(Range<Address>);

const UNBACKED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// # Safety
///
/// With `MAP_FIXED`, the range must be the caller's.
unsafe fn map(range: Range<Address>, protection: i32, flags: i32, descriptor: i32, offset: u64) -> io::Result<Address> {
    let (start, size) = (ptr::without_provenance_mut(range.start as usize), (range.end - range.start) as usize);
    // SAFETY: the function's contract.
    let start = unsafe { libc::mmap(start, size, protection, flags, descriptor, offset as i64) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.expose_provenance() as Address) }
}

impl Reservation {
    /// It starts at `hint` if that is free.
    pub fn new(hint: Address, size: u64) -> io::Result<Self> {
        let range = hint..hint.checked_add(size).ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: without `MAP_FIXED`, nothing is replaced.
        let start = unsafe { map(range, libc::PROT_NONE, UNBACKED, -1, 0)? };
        Ok(Self(start..start + size))
    }

    pub fn start(&self) -> Address {
        self.0.start
    }

    /// Puts the bytes of `backing` from an offset on at `range`, or else nothing.
    pub fn show(&self, range: Range<Address>, backing: Option<(&Backing, u64)>) -> io::Result<()> {
        assert!(self.0.start <= range.start && range.end <= self.0.end);
        let (protection, flags, descriptor, offset) = match backing {
            Some((Backing(file), offset)) => {
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED, file.as_raw_fd(), offset)
            }
            None => (libc::PROT_NONE, UNBACKED, -1, 0),
        };
        // SAFETY: the range is part of this reservation.
        unsafe { map(range, protection, flags | libc::MAP_FIXED, descriptor, offset).map(drop) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is this reservation's.
        unsafe {
            libc::munmap(ptr::without_provenance_mut(self.0.start as usize), (self.0.end - self.0.start) as usize)
        };
    }
}
