//! A device's memory: its own, and the host's in place.

use std::ptr::NonNull;

use wavelift_runtime as runtime;

use super::{Device, Error};

/// Global memory on a [`Device`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer(pub(super) runtime::Buffer);

/// Bytes of the host that kernels may use in place, with [`Device::map`] or [`Device::borrow`].
pub struct HostMemory(runtime::Region);

impl Buffer {
    /// What lies at an address of the device, which need not be the start of an allocation.
    pub fn at_address(address: u64) -> Self {
        Self(runtime::Buffer { address })
    }

    /// Its address on the device, for a pointer inside a struct or another buffer.
    pub fn address(self) -> u64 {
        self.0.address
    }
}

impl HostMemory {
    /// Faults call it `name`. Unless it `is_writable`, a store to it is a fault.
    ///
    /// # Safety
    ///
    /// Until the device that gets it frees it, unmaps it or is dropped, the bytes must be readable, and writable too if
    /// `is_writable`. No Rust reference to them may be in use while that device runs a kernel or writes to them.
    #[expect(unsafe_code, reason = "the caller vouches for memory that a device keeps between calls")]
    pub unsafe fn new(name: &str, bytes: NonNull<[u8]>, is_writable: bool) -> Self {
        // SAFETY: the conditions are the same.
        Self(unsafe { runtime::Region::of_host(name.to_owned(), bytes.cast(), bytes.len(), is_writable) })
    }
}

impl std::fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HostMemory").field("name", &self.0.name).finish_non_exhaustive()
    }
}

impl Device {
    /// Makes a buffer that starts with `contents`, and has zeros after them up to `size` bytes. Faults call it `name`.
    ///
    /// # Errors
    ///
    /// If it is larger than 16 GiB or than the host allows.
    pub fn allocate(&mut self, name: &str, contents: &[u8], size: u64) -> Result<Buffer, Error> {
        self.0.allocate(name, contents, size).map(Buffer).map_err(Error)
    }

    /// The bytes in a buffer.
    ///
    /// # Errors
    ///
    /// If this device has no such buffer.
    pub fn read(&self, buffer: Buffer) -> Result<Vec<u8>, Error> {
        self.0.read(buffer.0).map_err(Error)
    }

    /// Makes a buffer whose bytes nothing has written, as `hipMalloc` does.
    ///
    /// # Errors
    ///
    /// As [`Self::allocate`].
    pub fn allocate_unwritten(&mut self, name: &str, size: u64) -> Result<Buffer, Error> {
        self.0.allocate_unwritten(name, size).map(Buffer).map_err(Error)
    }

    /// Frees a buffer of any kind. A kernel that uses it later faults, and the fault names it.
    ///
    /// # Errors
    ///
    /// If no buffer starts there.
    pub fn free(&mut self, buffer: Buffer) -> Result<(), Error> {
        self.0.free(buffer.0).map_err(Error)
    }

    /// Fills `target` with the bytes from `source` on.
    ///
    /// # Errors
    ///
    /// If they are not all in one buffer or code object.
    pub fn read_into(&self, source: Buffer, target: &mut [u8]) -> Result<(), Error> {
        self.0.memory().read(source.address(), target).map_err(|error| Error(error.into()))
    }

    /// Puts `bytes` at `target`.
    ///
    /// # Errors
    ///
    /// If they would not all be in one writable buffer or code object.
    pub fn write(&mut self, target: Buffer, bytes: &[u8]) -> Result<(), Error> {
        self.0.memory().write(target.address(), bytes).map_err(|error| Error(error.into()))
    }

    /// Lets kernels use the host's bytes at the address that they have in the host, so pointers to them stay valid.
    ///
    /// # Errors
    ///
    /// If they overlap bytes that are mapped already.
    pub fn map(&mut self, memory: HostMemory) -> Result<Buffer, Error> {
        self.0.map(memory.0).map(Buffer).map_err(Error)
    }

    /// Lets kernels use the host's bytes at an address such as an allocation has: aligned, and far from all others.
    /// What they overwrite is kept for [`Self::undo`], in memory proportional to the pages written.
    ///
    /// # Errors
    ///
    /// If the bytes are not aligned to 8.
    pub fn borrow(&mut self, memory: HostMemory) -> Result<Buffer, Error> {
        self.0.borrow(memory.0).map(Buffer).map_err(Error)
    }

    /// Puts back every byte that kernels have written in [borrowed](Self::borrow) memory, and no other.
    pub fn undo(&mut self) {
        self.0.undo();
    }

    /// Takes the host's bytes away from kernels. Unlike [`Self::free`], it leaves no trace for later faults to name.
    pub fn unmap(&mut self, buffer: Buffer) {
        self.0.forget(buffer.0);
    }
}
