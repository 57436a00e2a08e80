//! Reserving, creating and mapping memory in separate steps.

use std::ops::Range;

use super::pool::check_location;
use crate::abi::*;
use crate::entry::api;
use crate::state::{GRANULARITY, Hip};

fn range_of(address: Address, size: u64) -> Status<Range<Address>> {
    valid(address != 0 && size != 0 && (address | size).is_multiple_of(GRANULARITY))?;
    Ok(address..address.checked_add(size).ok_or(Error::InvalidValue)?)
}

fn check_properties(properties: hipMemAllocationProp) -> Status {
    valid(matches!(properties.r#type, hipMemAllocationTypePinned | hipMemAllocationTypeUncached))?;
    valid(properties.location.r#type == hipMemLocationTypeDevice)?;
    require(properties.location.id == 0, Error::InvalidDevice)
}

api!(
    fn hipMemGetAllocationGranularity(
        _: &mut Hip,
        granularity: Out<u64>,
        properties: In<hipMemAllocationProp>,
        option: u32,
    ) -> Status {
        check_properties(properties.get()?).and(valid(option <= hipMemAllocationGranularityRecommended))?;
        granularity.set(GRANULARITY)
    }

    fn hipMemAddressReserve(
        hip: &mut Hip,
        pointer: Out<Address>,
        size: u64,
        alignment: u64,
        hint: Address,
        flags: u64,
    ) -> Status {
        pointer.check().and(hip.ready())?;
        valid(size != 0 && size.is_multiple_of(GRANULARITY) && alignment.count_ones() <= 1 && flags == 0)?;
        pointer.set(hip.memory.virtual_memory.reserve(size, alignment.max(GRANULARITY), hint)?)
    }

    fn hipMemAddressFree(hip: &mut Hip, address: Address, size: u64) -> Status {
        hip.memory.virtual_memory.end_reservation(range_of(address, size)?)
    }

    fn hipMemCreate(
        hip: &mut Hip,
        handle: Out<Handle>,
        size: u64,
        properties: In<hipMemAllocationProp>,
        flags: u64,
    ) -> Status {
        let properties = handle.check().and(hip.ready()).and(properties.get())?;
        valid(size != 0 && size.is_multiple_of(GRANULARITY) && flags == 0).and(check_properties(properties))?;
        hip.memory.check_room(size)?;
        handle.set(hip.memory.virtual_memory.create(size, properties)?)
    }

    fn hipMemRelease(hip: &mut Hip, handle: Handle) -> Status {
        let references = &mut hip.memory.virtual_memory.physical(handle)?.references;
        *references = references.checked_sub(1).ok_or(Error::InvalidValue)?;
        hip.memory.virtual_memory.free_if_unused(handle)
    }

    fn hipMemRetainAllocationHandle(hip: &mut Hip, handle: Out<Handle>, address: Address) -> Status {
        let physical = hip.memory.virtual_memory.mapping_at(address)?.physical;
        handle.set(physical)?;
        hip.memory.virtual_memory.physical(physical).map(|physical| physical.references += 1)
    }

    fn hipMemGetAllocationPropertiesFromHandle(
        hip: &mut Hip,
        properties: Out<hipMemAllocationProp>,
        handle: Handle,
    ) -> Status {
        properties.set(hip.memory.virtual_memory.physical(handle)?.properties)
    }

    fn hipMemMap(hip: &mut Hip, address: Address, size: u64, offset: u64, handle: Handle, flags: u64) -> Status {
        valid(offset == 0 && flags == 0)?;
        hip.memory.virtual_memory.map(range_of(address, size)?, handle)
    }

    fn hipMemUnmap(hip: &mut Hip, address: Address, size: u64) -> Status {
        hip.unmap(range_of(address, size)?)
    }

    fn hipMemSetAccess(
        hip: &mut Hip,
        address: Address,
        size: u64,
        accesses: Array<hipMemAccessDesc>,
        count: u64,
    ) -> Status {
        let accesses = accesses.read(count)?;
        for hipMemAccessDesc { location, flags } in accesses.iter().copied() {
            check_location(location)?;
            valid(matches!(
                flags,
                hipMemAccessFlagsProtNone | hipMemAccessFlagsProtRead | hipMemAccessFlagsProtReadWrite
            ))?;
        }
        hip.set_access(range_of(address, size)?, accesses.last().ok_or(Error::InvalidValue)?.flags)
    }

    fn hipMemGetAccess(hip: &mut Hip, flags: Out<u64>, location: In<hipMemLocation>, address: Address) -> Status {
        check_location(location.get()?)?;
        flags.set(hip.memory.virtual_memory.mapping_at(address)?.access.into())
    }
);
