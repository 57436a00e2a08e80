//! The host's bytes, as copies and kernels reach them.

use std::ptr::{self, NonNull};

use memmap2::{MmapOptions, MmapRaw};
use wavelift_runtime::{GlobalMemory, MemoryError, Region};

use crate::abi::{Address, Error, Status};

/// Bytes of the host that the program has handed to a command or registered, or that are [`Pages`].
///
/// The program keeps them until the command has run, or until it has unregistered them.
#[derive(Clone, Copy)]
pub struct HostRange {
    pub address: Address,
    pub size: u64,
}

impl HostRange {
    fn start(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    pub fn read<R>(self, reader: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the type's contract, and a program leaves alone the bytes that it is copying.
        reader(unsafe { std::slice::from_raw_parts(self.start(), self.size as usize) })
    }

    fn write<R>(self, writer: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: as in `read`.
        writer(unsafe { std::slice::from_raw_parts_mut(self.start(), self.size as usize) })
    }

    pub fn copy_from_device(self, memory: &GlobalMemory, source: Address) -> Result<(), MemoryError> {
        self.write(|bytes| memory.read(source, bytes))
    }

    /// The ranges may overlap.
    pub fn copy_from_host(self, source: Address) {
        // SAFETY: the type's contract holds for both.
        unsafe { ptr::copy(Self { address: source, ..self }.start(), self.start(), self.size as usize) }
    }

    /// The size is a multiple of the pattern's.
    pub fn fill(self, pattern: &[u8]) {
        self.write(|bytes| match pattern {
            [byte] => bytes.fill(*byte),
            _ => bytes.chunks_exact_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(pattern)),
        })
    }

    /// Whether the process has memory at all of it.
    pub fn is_mapped(self) -> bool {
        // SAFETY: asking for the page size has no conditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let Some(size) = self.size.checked_add(self.address % page) else { return false };
        // SAFETY: with this flag, Linux only checks the range.
        unsafe {
            libc::msync(
                Self { address: self.address / page * page, size }.start().cast(),
                size as usize,
                libc::MS_ASYNC,
            ) == 0
        }
    }

    pub fn region(self, name: String, is_writable: bool) -> Status<Region> {
        let start = NonNull::new(self.start()).ok_or(Error::InvalidValue)?;
        // SAFETY: the type's contract. The device drops the region before the bytes go.
        Ok(unsafe { Region::of_host(name, start, self.size as usize, is_writable) })
    }
}

/// Zeros that the library has taken from the system.
pub struct Pages(MmapRaw);

impl Pages {
    /// One more page keeps an access that is just out of bounds from landing in a neighbour.
    const GAP: u64 = 4096;

    pub fn new(size: u64) -> Status<Self> {
        let size = size.checked_add(Self::GAP).ok_or(Error::OutOfMemory)?;
        let pages = MmapOptions::new().len(size as usize).map_anon().map_err(|_| Error::OutOfMemory)?;
        Ok(Self(pages.into()))
    }

    pub fn address(&self) -> Address {
        self.0.as_mut_ptr().expose_provenance() as Address
    }
}
