//! What a pointer or a symbol points to.

use super::context::CONTEXT;
use crate::abi::*;
use crate::entry::api;
use crate::state::{Allocation, Hip, Kind};

/// A `hipMemoryType`, as the program's release numbers them.
pub fn memory_type_for(release: u8, memory_type: u32) -> u32 {
    let old = MEMORY_TYPES_OF_5.iter().find(|&&(new, _)| release <= 5 && new == memory_type);
    old.map_or(memory_type, |&(_, old)| old)
}

fn memory_type(kind: Kind) -> u32 {
    if kind.is_for_host() { hipMemoryTypeHost } else { hipMemoryTypeDevice }
}

fn get(release: u8, found: &Allocation, address: Address, attribute: u32, data: Out<u8>) -> Status {
    match attribute {
        HIP_POINTER_ATTRIBUTE_CONTEXT => data.cast().set(CONTEXT),
        HIP_POINTER_ATTRIBUTE_MEMORY_TYPE => data.cast().set(memory_type_for(release, memory_type(found.kind))),
        HIP_POINTER_ATTRIBUTE_DEVICE_POINTER => data.cast().set(address),
        HIP_POINTER_ATTRIBUTE_HOST_POINTER if found.kind.is_for_host() => data.cast().set(address),
        HIP_POINTER_ATTRIBUTE_HOST_POINTER => data.cast().set(0u64).and(Err(Error::InvalidValue)),
        HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS => data.set(found.synchronizes_copies.into()),
        HIP_POINTER_ATTRIBUTE_BUFFER_ID => data.cast().set((found.number >> 4) as u32),
        HIP_POINTER_ATTRIBUTE_IS_MANAGED => data.set(found.kind.is_managed().into()),
        HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL => data.cast().set(0i32),
        HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR => data.cast().set(found.address),
        HIP_POINTER_ATTRIBUTE_RANGE_SIZE => data.cast().set(u32::try_from(found.size).unwrap_or(u32::MAX)),
        HIP_POINTER_ATTRIBUTE_MAPPED => data.set(1),
        HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => data.cast().set(found.pool),
        other if (1..HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE).contains(&other) => Err(Error::NotSupported),
        _ => Err(Error::InvalidValue),
    }
}

api!(
    /// Before HIP 6, it is an error to ask about memory that HIP does not know.
    fn hipPointerGetAttributes(hip: &mut Hip, attributes: Out<hipPointerAttribute_t>, address: Address) -> Status {
        valid(address != 0)?;
        let release = hip.release();
        let Ok(found) = hip.memory.at(address) else {
            attributes.set(hipPointerAttribute_t {
                r#type: hipMemoryTypeUnregistered,
                device: hipInvalidDeviceId,
                ..Zero::ZERO
            })?;
            return valid(release >= 6);
        };
        let is_managed = found.kind.is_managed();
        let memory_type = if is_managed && release >= 6 { hipMemoryTypeManaged } else { memory_type(found.kind) };
        attributes.set(hipPointerAttribute_t {
            r#type: memory_type_for(release, memory_type),
            device: 0,
            devicePointer: address,
            hostPointer: if found.kind.is_for_host() { address } else { 0 },
            isManaged: is_managed.into(),
            allocationFlags: found.flags,
        })
    }

    fn hipPointerGetAttribute(hip: &mut Hip, data: Out<u8>, attribute: u32, address: Address) -> Status {
        match get(hip.release(), hip.memory.at(address)?, address, attribute, data) {
            Err(Error::NotSupported) => Err(hip.lack(&format!("the pointer attribute {attribute}"))),
            outcome => outcome,
        }
    }

    fn hipDrvPointerGetAttributes(
        hip: &mut Hip,
        count: u32,
        attributes: Array<u32>,
        data: Array<Out<u8>>,
        address: Address,
    ) -> Status {
        valid(count != 0)?;
        let mut pairs = attributes.read(count)?.into_iter().zip(data.read(count)?);
        pairs.try_for_each(|(attribute, data)| hipPointerGetAttribute(hip, data, attribute, address))
    }

    /// Every copy that is not asynchronous has finished when it returns, whatever this says.
    fn hipPointerSetAttribute(hip: &mut Hip, value: In<u8>, attribute: u32, address: Address) -> Status {
        let value = value.get()?;
        valid(attribute == HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS && address != 0)?;
        hip.memory
            .at_mut(address)
            .map(|found| found.synchronizes_copies = value != 0)
            .map_err(|_| Error::InvalidDevicePointer)
    }

    fn hipMemGetAddressRange(hip: &mut Hip, base: Out<Address>, size: Out<u64>, address: Address) -> Status {
        let found = hip.memory.at(address).map_err(|_| Error::NotFound)?;
        base.offer(found.address);
        size.offer(found.size);
        Ok(())
    }

    fn hipMemPtrGetInfo(hip: &mut Hip, address: Address, size: Out<u64>) -> Status {
        size.set(hip.memory.at(address)?.size)
    }

    fn hipHostGetDevicePointer(hip: &mut Hip, pointer: Out<Address>, address: Address, flags: u32) -> Status {
        valid(flags == 0)?;
        hip.memory.at(address).and_then(|_| pointer.set(address))
    }

    fn hipHostGetFlags(hip: &mut Hip, flags: Out<u32>, address: Address) -> Status {
        let found = hip.memory.at(address)?;
        valid(found.kind.is_for_host()).and_then(|()| flags.set(found.flags))
    }

    fn hipGetSymbolAddress(hip: &mut Hip, address: Out<Address>, symbol: Address) -> Status {
        address.check()?;
        address.set(hip.symbol(symbol)?.address)
    }

    fn hipGetSymbolSize(hip: &mut Hip, size: Out<u64>, symbol: Address) -> Status {
        size.check()?;
        size.set(hip.symbol(symbol)?.size)
    }
);
