//! Checks and does copies and fills. Every copy is one in three dimensions.

use wavelift_runtime::{DEVICE_RANGE, GlobalMemory, MemoryError, RESERVED_RANGE};

use super::{Command, Hip, Kind};
use crate::abi::*;
use crate::boundary::HostRange;

pub fn is_on_device(address: Address) -> bool {
    DEVICE_RANGE.contains(&address)
}

/// One side of a copy, or the target of a fill.
#[derive(Clone, Copy)]
struct Rows {
    start: Address,
    pitch: u64,
    slice_pitch: u64,
    extent: hipExtent,
}

impl Rows {
    fn new(pointer: hipPitchedPtr, position: hipPos, extent: hipExtent) -> Option<Self> {
        let slice_pitch = pointer.pitch.checked_mul(pointer.ysize)?;
        let offset = position.z.checked_mul(slice_pitch)?.checked_add(position.y.checked_mul(pointer.pitch)?)?;
        let start = pointer.ptr.checked_add(offset)?.checked_add(position.x)?;
        Some(Self { start, pitch: pointer.pitch, slice_pitch, extent })
    }

    /// The bytes from its first to its last. It is not empty.
    fn span(self) -> Option<u64> {
        let hipExtent { width, height, depth } = self.extent;
        let last_row = (depth - 1).checked_mul(self.slice_pitch)?.checked_add((height - 1).checked_mul(self.pitch)?)?;
        last_row.checked_add(width).filter(|&span| self.start.checked_add(span).is_some())
    }

    fn starts(self) -> impl Iterator<Item = Address> {
        let Self { start, pitch, slice_pitch, extent } = self;
        let slices = 0..if extent.is_empty() { 0 } else { extent.depth };
        slices.flat_map(move |z| (0..extent.height).map(move |y| start + z * slice_pitch + y * pitch))
    }
}

impl hipExtent {
    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

impl hipPitchedPtr {
    pub fn of(ptr: Address, pitch: u64, height: u64) -> Self {
        Self { ptr, pitch, xsize: pitch, ysize: height }
    }
}

impl hipMemcpy3DParms {
    pub fn between(target: hipPitchedPtr, source: hipPitchedPtr, extent: hipExtent, kind: u32) -> Self {
        Self { dstPtr: target, srcPtr: source, extent, kind, ..Zero::ZERO }
    }

    pub fn linear(target: Address, source: Address, size: u64, kind: u32) -> Self {
        let extent = hipExtent { width: size, height: 1, depth: 1 };
        Self::between(hipPitchedPtr::of(target, size, 1), hipPitchedPtr::of(source, size, 1), extent, kind)
    }

    fn sides(&self) -> Option<[Rows; 2]> {
        Some([Rows::new(self.dstPtr, self.dstPos, self.extent)?, Rows::new(self.srcPtr, self.srcPos, self.extent)?])
    }

    /// The same as a command that holds the source's bytes, if those are one run on the host.
    pub fn staged(&self) -> Option<Command> {
        let [target, source] = self.sides()?;
        let is_one_run = self.extent.height == 1 && self.extent.depth == 1 && !is_on_device(source.start);
        let bytes = HostRange { address: source.start, size: self.extent.width };
        is_one_run.then(|| Command::Upload(target.start, bytes.read(<[u8]>::to_vec)))
    }

    pub(super) fn run(&self, memory: &GlobalMemory) -> Result<(), MemoryError> {
        let Some([targets, sources]) = self.sides() else { return Ok(()) };
        let size = self.extent.width;
        targets.starts().zip(sources.starts()).try_for_each(|(target, source)| {
            match (is_on_device(target), is_on_device(source)) {
                (true, true) => memory.copy(target, source, size),
                (false, true) => HostRange { address: target, size }.copy_from_device(memory, source),
                (true, false) => HostRange { address: source, size }.read(|bytes| memory.write(target, bytes)),
                (false, false) => {
                    HostRange { address: target, size }.copy_from_host(source);
                    Ok(())
                }
            }
        })
    }
}

pub(super) fn write(memory: &GlobalMemory, address: Address, bytes: &[u8]) -> Result<(), MemoryError> {
    if is_on_device(address) {
        return memory.write(address, bytes);
    }
    HostRange { address, size: bytes.len() as u64 }.fill(bytes);
    Ok(())
}

pub(super) fn read(memory: &GlobalMemory, address: Address, bytes: &mut [u8]) -> Result<(), MemoryError> {
    if is_on_device(address) {
        return memory.read(address, bytes);
    }
    HostRange { address, size: bytes.len() as u64 }.read(|found| bytes.copy_from_slice(found));
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Fill {
    pub target: hipPitchedPtr,
    /// Its width counts elements.
    pub extent: hipExtent,
    pub value: u32,
    pub element_size: u32,
}

impl Fill {
    fn rows(self) -> Option<Rows> {
        let width = self.extent.width.checked_mul(self.element_size.into())?;
        Rows::new(self.target, Zero::ZERO, hipExtent { width, ..self.extent })
    }

    pub(super) fn run(self, memory: &GlobalMemory) -> Result<(), MemoryError> {
        let pattern = &self.value.to_le_bytes()[..self.element_size as usize];
        let Some(rows) = self.rows() else { return Ok(()) };
        rows.starts().try_for_each(|address| {
            if is_on_device(address) {
                return memory.fill(address, pattern, self.extent.width);
            }
            HostRange { address, size: rows.extent.width }.fill(pattern);
            Ok(())
        })
    }
}

impl Hip {
    /// Fails unless the bytes lie in one allocation, or else in none. Says whether HIP knows them.
    pub fn check_bytes(&mut self, address: Address, size: u64, writes: bool) -> Status<bool> {
        valid(address >= 4096)?;
        let (name, start, room) = match self.memory.at(address) {
            Ok(found) if writes && found.kind == (Kind::Mapped { is_writable: false }) => {
                return Err(Error::InvalidValue);
            }
            Ok(found) if size <= found.address + found.size - address => return Ok(true),
            Ok(found) => (found.name.clone(), found.address, found.size),
            // A graph's allocation need not exist until the command runs.
            Err(_) if RESERVED_RANGE.contains(&address) => return Ok(true),
            // Kernels can tell the host of memory that no call has, such as what they allocated.
            Err(_) if is_on_device(address) => {
                let memory = self.device()?.memory();
                match memory.region_at(address) {
                    Some(region) if size <= region.base() + region.size() - address => return Ok(true),
                    Some(region) => (region.name.clone(), region.base(), region.size()),
                    // With no region there, these touch nothing, and say what was or is near.
                    None => {
                        let stray =
                            if writes { memory.fill(address, &[0], size) } else { memory.copy(address, address, size) };
                        return stray.map(|()| true).map_err(|error| self.refuse(Error::InvalidValue, error));
                    }
                }
            }
            Err(_) => return valid(!self.memory.virtual_memory.is_reserved(address)).map(|()| false),
        };
        let (access, offset) = (if writes { "write" } else { "read" }, address - start);
        let reason =
            format!("a {size}-byte {access} is out of bounds: offset {offset} of {name}, which has {room} bytes");
        Err(self.refuse(Error::InvalidValue, reason))
    }

    fn check_rows(&mut self, rows: Rows, writes: bool) -> Status<bool> {
        let hipExtent { width, height, depth } = rows.extent;
        require(width <= rows.pitch || (height == 1 && depth == 1), Error::InvalidPitchValue)?;
        valid(depth == 1 || height.checked_mul(rows.pitch).is_some_and(|slice| slice <= rows.slice_pitch))?;
        self.check_bytes(rows.start, rows.span().ok_or(Error::InvalidValue)?, writes)
    }

    /// Says whether HIP knows the target's memory, and the source's. As in HIP, the addresses decide the direction.
    pub fn check_copy(&mut self, copy: &hipMemcpy3DParms) -> Status<[bool; 2]> {
        require(
            copy.kind <= hipMemcpyDefault || copy.kind == hipMemcpyDeviceToDeviceNoCU,
            Error::InvalidMemcpyDirection,
        )?;
        // No array can have been made.
        valid(copy.srcArray == Handle::NULL && copy.dstArray == Handle::NULL)?;
        if copy.extent.is_empty() {
            return Ok([true; 2]);
        }
        valid(copy.dstPtr.ptr != 0 && copy.srcPtr.ptr != 0)?;
        let [target, source] = copy.sides().ok_or(Error::InvalidValue)?;
        let known = [self.check_rows(target, true)?, self.check_rows(source, false)?];
        if known == [false; 2] && ![hipMemcpyHostToHost, hipMemcpyDefault].contains(&copy.kind) {
            return Err(self.refuse(Error::InvalidValue, "neither pointer is to memory that HIP has allocated"));
        }
        Ok(known)
    }

    pub fn check_fill(&mut self, fill: Fill) -> Status {
        valid(matches!(fill.element_size, 1 | 2 | 4))?;
        if fill.extent.is_empty() {
            return Ok(());
        }
        let is_known = self.check_rows(fill.rows().ok_or(Error::InvalidValue)?, true);
        valid(is_known.map_err(|error| if error == Error::InvalidPitchValue { Error::InvalidValue } else { error })?)
    }
}
