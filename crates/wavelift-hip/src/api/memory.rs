//! Allocating and freeing the device's memory and the host's.

use super::properties::PITCH_ALIGNMENT;
use crate::abi::*;
use crate::boundary::HostRange;
use crate::entry::api;
use crate::state::{Hip, Kind, MEMORY_BYTES};

/// Memory of the host that kernels can use.
pub fn allocate_shared(hip: &mut Hip, pointer: Out<Address>, size: u64, kind: Kind, flags: u32) -> Status {
    pointer.set(0)?;
    hip.ready()?;
    hip.check_no_capture_forbids()?;
    if size == 0 {
        return Ok(());
    }
    let name = hip.next_name();
    let allocation = hip.allocate_on_host(name, size, kind)?;
    allocation.flags = flags;
    pointer.set(allocation.address)
}

fn allocate_pitched(hip: &mut Hip, extent: hipExtent) -> Status<hipPitchedPtr> {
    let pitch = extent.width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::InvalidValue)?;
    let ptr = hip.allocate(pitch.saturating_mul(extent.height).saturating_mul(extent.depth))?;
    Ok(hipPitchedPtr { ptr, pitch, xsize: extent.width, ysize: extent.height })
}

api!(
    fn hipMalloc(hip: &mut Hip, pointer: Out<Address>, size: u64) -> Status {
        pointer.set(0)?;
        pointer.set(hip.allocate(size)?)
    }

    /// A signal is a word that the host can use too. The other flags are about caches, which the emulator has not.
    fn hipExtMallocWithFlags(hip: &mut Hip, pointer: Out<Address>, size: u64, flags: u32) -> Status {
        pointer.set(0)?;
        if flags == hipMallocSignalMemory {
            return valid(size == 8).and_then(|()| allocate_shared(hip, pointer, size, Kind::Pinned, flags));
        }
        valid(flags <= hipDeviceMallocContiguous)?;
        hipMalloc(hip, pointer, size)?;
        hip.memory.at_mut(pointer.get()?).into_iter().for_each(|allocation| allocation.flags = flags);
        Ok(())
    }

    fn hipMallocPitch(hip: &mut Hip, pointer: Out<Address>, pitch: Out<u64>, width: u64, height: u64) -> Status {
        pointer.set(0).and(pitch.check())?;
        let rows = allocate_pitched(hip, hipExtent { width, height, depth: 1 })?;
        pointer.set(rows.ptr).and(pitch.set(rows.pitch))
    }

    fn hipMemAllocPitch(
        hip: &mut Hip,
        pointer: Out<Address>,
        pitch: Out<u64>,
        width: u64,
        height: u64,
        element_size: u32,
    ) -> Status {
        valid(width != 0 && height != 0 && matches!(element_size, 4 | 8 | 16))?;
        hipMallocPitch(hip, pointer, pitch, width, height)
    }

    fn hipMalloc3D(hip: &mut Hip, pointer: Out<hipPitchedPtr>, extent: hipExtent) -> Status {
        pointer.check()?;
        pointer.set(allocate_pitched(hip, extent)?)
    }

    #[also(hipHostAlloc, hipExtHostAlloc)]
    fn hipHostMalloc(hip: &mut Hip, pointer: Out<Address>, size: u64, flags: u32) -> Status {
        pointer.set(0)?;
        valid(flags & hipHostMallocCoherent == 0 || flags & hipHostMallocNonCoherent == 0)?;
        allocate_shared(hip, pointer, size, Kind::Pinned, flags)
    }

    #[also(hipMemAllocHost)]
    fn hipMallocHost(hip: &mut Hip, pointer: Out<Address>, size: u64) -> Status {
        hipHostMalloc(hip, pointer, size, 0)
    }

    /// As in CLR, each of these frees any kind, once all streams are idle.
    #[also(hipHostFree, hipFreeHost)]
    fn hipFree(hip: &mut Hip, address: Address) -> Status {
        hip.target()?;
        if address == 0 {
            return hip.check_health();
        }
        hip.check_no_capture_forbids()?;
        let health = hip.synchronize();
        require(health.is_ok() || hip.fault.is_some(), Error::IllegalState)?;
        hip.check_freeable(address)?;
        hip.release_memory(address);
        health
    }

    fn hipHostRegister(hip: &mut Hip, address: Address, size: u64, flags: u32) -> Status {
        hip.ready()?;
        valid(address != 0 && size != 0 && flags & !hipExtHostRegisterUncached < 16)?;
        let range = HostRange { address, size };
        valid(range.is_mapped())?;
        require(hip.memory.overlapping(address, size).is_none(), Error::HostMemoryAlreadyRegistered)?;
        let name = hip.next_name();
        hip.map(name, range, Kind::Registered).map(|allocation| allocation.flags = flags)
    }

    fn hipHostUnregister(hip: &mut Hip, address: Address) -> Status {
        valid(address != 0)?;
        let health = hip.synchronize();
        require(health.is_ok() || hip.fault.is_some(), Error::IllegalState)?;
        let is_registered = hip.memory.at(address).is_ok_and(|found| found.kind == Kind::Registered);
        require(is_registered && hip.release_memory(address), Error::HostMemoryNotRegistered).and(health)
    }

    fn hipMemGetInfo(hip: &mut Hip, free: Out<u64>, total: Out<u64>) -> Status {
        hip.ready()?;
        free.offer(hip.memory.free_bytes());
        total.offer(MEMORY_BYTES);
        Ok(())
    }
);
