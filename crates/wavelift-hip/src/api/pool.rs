//! Allocation in the order of a stream, from pools.

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Hip, Pool, Usage};

fn default_pool(hip: &mut Hip) -> Handle {
    if hip.memory.default_pool == Handle::NULL {
        hip.memory.default_pool = hip.memory.pools.add(Pool::default());
    }
    hip.memory.default_pool
}

fn current_pool(hip: &mut Hip) -> Handle {
    if hip.memory.pools.has(hip.memory.current_pool) { hip.memory.current_pool } else { default_pool(hip) }
}

fn pool_of(hip: &mut Hip, pool: Handle) -> Status<&mut Pool> {
    hip.memory.pools.get_mut(pool).map_err(|_| Error::InvalidValue)
}

pub fn check_location(location: hipMemLocation) -> Status {
    valid(location.r#type == hipMemLocationTypeDevice && location.id == 0)
}

/// The command of a graph's node that allocates, with the address that it will always have.
pub fn graph_allocation(hip: &mut Hip, mut parameters: hipMemAllocNodeParams) -> Status<(Command, Address)> {
    valid(parameters.bytesize != 0 && parameters.poolProps.allocType == hipMemAllocationTypePinned)?;
    check_location(parameters.poolProps.location)?;
    parameters
        .accessDescs
        .read(parameters.accessDescCount)?
        .into_iter()
        .try_for_each(|access| check_location(access.location))?;
    (parameters.accessDescs, parameters.accessDescCount) = (Zero::ZERO, 0);
    parameters.dptr = hip.memory.reserve(parameters.bytesize)?;
    Ok((Command::Allocate { name: hip.next_name(), parameters: Box::new(parameters) }, parameters.dptr))
}

/// A mark of the most that was used can only be reset, by setting it to 0.
fn reset_most(usage: &mut Usage, value: In<u64>) -> Status {
    valid(value.get()? == 0).map(|()| usage.most = usage.now)
}

api!(
    /// The memory is there at once, which is no later than the stream needs it.
    fn hipMallocFromPoolAsync(hip: &mut Hip, pointer: Out<Address>, size: u64, pool: Handle, stream: Handle) -> Status {
        pointer.set(0)?;
        hip.ready()?;
        let Pool { limit, usage, .. } = *pool_of(hip, pool)?;
        let is_captured = hip.stream_mut(stream)?.capture.is_some();
        if size == 0 {
            return Ok(());
        }
        if is_captured {
            let location = hipMemLocation { r#type: hipMemLocationTypeDevice, id: 0 };
            let properties = hipMemPoolProps { allocType: hipMemAllocationTypePinned, location, ..Zero::ZERO };
            let parameters = hipMemAllocNodeParams { poolProps: properties, bytesize: size, ..Zero::ZERO };
            let (command, address) = graph_allocation(hip, parameters)?;
            return hip.submit(stream, command).and_then(|()| pointer.set(address));
        }
        require(limit == 0 || size <= limit.saturating_sub(usage.now), Error::OutOfMemory)?;
        let address = hip.allocate_in_any_mode(size)?;
        hip.memory.add_to_pool(address, pool).and(pointer.set(address))
    }

    fn hipMallocAsync(hip: &mut Hip, pointer: Out<Address>, size: u64, stream: Handle) -> Status {
        let pool = current_pool(hip);
        hipMallocFromPoolAsync(hip, pointer, size, pool, stream)
    }

    fn hipFreeAsync(hip: &mut Hip, address: Address, stream: Handle) -> Status {
        let is_captured = hip.stream_mut(stream)?.capture.is_some();
        if address == 0 {
            return hip.check_health();
        }
        // A graph's allocation need not exist until the command runs.
        if !wavelift_runtime::RESERVED_RANGE.contains(&address) {
            valid(!is_captured)?;
            hip.check_freeable(address)?;
        }
        hip.submit(stream, Command::Free(address))
    }

    fn hipDeviceGetDefaultMemPool(hip: &mut Hip, pool: Out<Handle>, device: i32) -> Status {
        pool.check().and(hip.ordinal(device))?;
        pool.set(default_pool(hip))
    }

    fn hipDeviceGetMemPool(hip: &mut Hip, pool: Out<Handle>, device: i32) -> Status {
        valid(device == 0)?;
        pool.set(current_pool(hip))
    }

    fn hipDeviceSetMemPool(hip: &mut Hip, device: i32, pool: Handle) -> Status {
        valid(device == 0 && hip.memory.pools.has(pool)).map(|()| hip.memory.current_pool = pool)
    }

    fn hipMemPoolCreate(hip: &mut Hip, pool: Out<Handle>, properties: In<hipMemPoolProps>) -> Status {
        let properties = pool.check().and(properties.get())?;
        valid(properties.allocType == hipMemAllocationTypePinned).and(check_location(properties.location))?;
        pool.set(hip.memory.pools.add(Pool { limit: properties.maxSize, ..Pool::default() }))
    }

    /// What has been allocated from it stays.
    fn hipMemPoolDestroy(hip: &mut Hip, pool: Handle) -> Status {
        valid(pool != hip.memory.default_pool && hip.memory.pools.remove(pool).is_ok())
    }

    /// A pool holds nothing that is not in use.
    fn hipMemPoolTrimTo(hip: &mut Hip, pool: Handle) -> Status {
        pool_of(hip, pool).map(drop)
    }

    fn hipMemPoolGetAttribute(hip: &mut Hip, pool: Handle, attribute: u32, value: Out<u8>) -> Status {
        let pool = pool_of(hip, pool)?;
        match attribute {
            hipMemPoolReuseFollowEventDependencies..=hipMemPoolReuseAllowInternalDependencies => {
                value.cast().set(i32::from(!pool.forbids_reuse[attribute as usize - 1]))
            }
            hipMemPoolAttrReleaseThreshold => value.cast().set(pool.release_threshold),
            hipMemPoolAttrReservedMemCurrent | hipMemPoolAttrUsedMemCurrent => value.cast().set(pool.usage.now),
            hipMemPoolAttrReservedMemHigh | hipMemPoolAttrUsedMemHigh => value.cast().set(pool.usage.most),
            _ => Err(Error::InvalidValue),
        }
    }

    fn hipMemPoolSetAttribute(hip: &mut Hip, pool: Handle, attribute: u32, value: In<u64>) -> Status {
        let pool = pool_of(hip, pool)?;
        match attribute {
            hipMemPoolReuseFollowEventDependencies..=hipMemPoolReuseAllowInternalDependencies => {
                value.member::<i32>(0).get().map(|allows| pool.forbids_reuse[attribute as usize - 1] = allows == 0)
            }
            hipMemPoolAttrReleaseThreshold => value.get().map(|threshold| pool.release_threshold = threshold),
            hipMemPoolAttrReservedMemHigh | hipMemPoolAttrUsedMemHigh => reset_most(&mut pool.usage, value),
            _ => Err(Error::InvalidValue),
        }
    }

    /// A pool's own device cannot lose its access.
    fn hipMemPoolSetAccess(hip: &mut Hip, pool: Handle, accesses: Array<hipMemAccessDesc>, count: u64) -> Status {
        pool_of(hip, pool)?;
        let check = |access: hipMemAccessDesc| {
            check_location(access.location).and(valid(access.flags == hipMemAccessFlagsProtReadWrite))
        };
        accesses.read(count)?.into_iter().try_for_each(check)
    }

    fn hipMemPoolGetAccess(hip: &mut Hip, flags: Out<u32>, pool: Handle, location: In<hipMemLocation>) -> Status {
        pool_of(hip, pool).and(check_location(location.get()?))?;
        flags.set(hipMemAccessFlagsProtReadWrite)
    }

    fn hipDeviceGetGraphMemAttribute(hip: &mut Hip, device: i32, attribute: u32, value: Out<u64>) -> Status {
        hip.ordinal(device)?;
        match attribute {
            hipGraphMemAttrUsedMemCurrent | hipGraphMemAttrReservedMemCurrent => value.set(hip.memory.graph_usage.now),
            hipGraphMemAttrUsedMemHigh | hipGraphMemAttrReservedMemHigh => value.set(hip.memory.graph_usage.most),
            _ => Err(Error::InvalidValue),
        }
    }

    fn hipDeviceSetGraphMemAttribute(hip: &mut Hip, device: i32, attribute: u32, value: In<u64>) -> Status {
        hip.ordinal(device)?;
        valid(matches!(attribute, hipGraphMemAttrUsedMemHigh | hipGraphMemAttrReservedMemHigh))?;
        reset_most(&mut hip.memory.graph_usage, value)
    }

    fn hipDeviceGraphMemTrim(hip: &mut Hip, device: i32) -> Status {
        hip.ordinal(device).map(drop)
    }
);
