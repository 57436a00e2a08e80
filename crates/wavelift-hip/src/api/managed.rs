//! Managed memory. It stays in the host, where kernels reach it, so advice is only remembered.

use super::memory::allocate_shared;
use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Hints, Hip, Kind};

fn runs(hip: &mut Hip, address: Address, size: u64) -> Status<impl Iterator<Item = &mut Hints>> {
    let found = hip.memory.at_mut(address)?;
    valid(size != 0 && size <= found.address + found.size - address)?;
    Ok(found.advice.runs(address, size))
}

fn check_place(device: i32) -> Status {
    require(device == 0 || device == hipCpuDeviceId, Error::InvalidDevice)
}

fn ordinal_of(location: hipMemLocation) -> Status<i32> {
    match location.r#type {
        hipMemLocationTypeDevice => require(location.id == 0, Error::InvalidDevice).map(|()| 0),
        hipMemLocationTypeHost..=hipMemLocationTypeHostNumaCurrent => Ok(hipCpuDeviceId),
        _ => Err(Error::InvalidValue),
    }
}

api!(
    fn hipMallocManaged(hip: &mut Hip, pointer: Out<Address>, size: u64, flags: u32) -> Status {
        pointer.set(0)?;
        valid(size != 0 && matches!(flags, hipMemAttachGlobal | hipMemAttachHost))?;
        allocate_shared(hip, pointer, size, Kind::Managed, 0)
    }

    fn hipMemAdvise(hip: &mut Hip, address: Address, size: u64, advice: u32, device: i32) -> Status {
        if (hipMemAdviseSetPreferredLocation..=hipMemAdviseUnsetAccessedBy).contains(&advice) {
            check_place(device)?;
        }
        for hints in runs(hip, address, size)? {
            match advice {
                hipMemAdviseSetReadMostly | hipMemAdviseUnsetReadMostly => {
                    hints.is_read_mostly = advice == hipMemAdviseSetReadMostly
                }
                hipMemAdviseSetPreferredLocation => hints.preferred = Some(device),
                hipMemAdviseUnsetPreferredLocation => hints.preferred = None,
                hipMemAdviseSetAccessedBy | hipMemAdviseUnsetAccessedBy => {
                    hints.is_accessed_by[usize::from(device == hipCpuDeviceId)] = advice == hipMemAdviseSetAccessedBy;
                }
                hipMemAdviseSetCoarseGrain | hipMemAdviseUnsetCoarseGrain => {
                    hints.is_coarse_grained = advice == hipMemAdviseSetCoarseGrain
                }
                _ => return Err(Error::InvalidValue),
            }
        }
        Ok(())
    }

    fn hipMemAdvise_v2(hip: &mut Hip, address: Address, size: u64, advice: u32, location: hipMemLocation) -> Status {
        hipMemAdvise(hip, address, size, advice, ordinal_of(location).unwrap_or(hipInvalidDeviceId))
    }

    fn hipMemPrefetchAsync(hip: &mut Hip, address: Address, size: u64, device: i32, stream: Handle) -> Status {
        hip.stream(stream)?;
        check_place(device)?;
        runs(hip, address, size)?.for_each(|hints| hints.prefetched_to = Some(device));
        hip.submit(stream, Command::Empty)
    }

    fn hipMemPrefetchAsync_v2(
        hip: &mut Hip,
        address: Address,
        size: u64,
        location: hipMemLocation,
        flags: u32,
        stream: Handle,
    ) -> Status {
        valid(flags == 0)?;
        hipMemPrefetchAsync(hip, address, size, ordinal_of(location)?, stream)
    }

    /// A range has an attribute if all its pages do.
    fn hipMemRangeGetAttribute(
        hip: &mut Hip,
        data: Out<i32>,
        data_size: u64,
        attribute: u32,
        address: Address,
        size: u64,
    ) -> Status {
        valid(
            data_size == 4
                || (attribute == hipMemRangeAttributeAccessedBy && data_size != 0 && data_size.is_multiple_of(4)),
        )?;
        let found = hip.memory.at(address)?;
        let is_fine_grained = match found.kind {
            Kind::Device => found.flags == hipDeviceMallocFinegrained,
            kind => kind.is_for_host() && found.flags & hipHostMallocNonCoherent == 0,
        };
        valid(found.kind.is_managed() || attribute == hipMemRangeAttributeCoherencyMode)?;
        let all: Vec<_> = runs(hip, address, size)?.map(|hints| *hints).collect();
        let common = |of: &dyn Fn(&Hints) -> Option<i32>| {
            of(&all[0]).filter(|&first| all.iter().all(|hints| of(hints) == Some(first)))
        };
        match attribute {
            hipMemRangeAttributeReadMostly => data.set(all.iter().all(|hints| hints.is_read_mostly).into()),
            hipMemRangeAttributePreferredLocation => {
                data.set(common(&|hints| hints.preferred).unwrap_or(hipInvalidDeviceId))
            }
            hipMemRangeAttributeLastPrefetchLocation => {
                data.set(common(&|hints| hints.prefetched_to).unwrap_or(hipInvalidDeviceId))
            }
            hipMemRangeAttributeAccessedBy => {
                let users = [0, hipCpuDeviceId].into_iter().enumerate();
                let users = users
                    .filter(|&(index, _)| all.iter().all(|hints| hints.is_accessed_by[index]))
                    .map(|(_, user)| user);
                data.set_all(
                    &users
                        .chain(std::iter::repeat(hipInvalidDeviceId))
                        .take(data_size as usize / 4)
                        .collect::<Vec<_>>(),
                )
            }
            hipMemRangeAttributeCoherencyMode => {
                let mode = common(&|hints| match is_fine_grained && !hints.is_coarse_grained {
                    true => Some(hipMemRangeCoherencyModeFineGrain as i32),
                    false => Some(hipMemRangeCoherencyModeCoarseGrain as i32),
                });
                data.set(mode.unwrap_or(hipMemRangeCoherencyModeIndeterminate as i32))
            }
            _ => Err(Error::InvalidValue),
        }
    }

    fn hipMemRangeGetAttributes(
        hip: &mut Hip,
        data: Array<Out<i32>>,
        data_sizes: Array<u64>,
        attributes: Array<u32>,
        count: u64,
        address: Address,
        size: u64,
    ) -> Status {
        valid(count != 0)?;
        (0..count).try_for_each(|index| {
            hipMemRangeGetAttribute(hip, data.at(index)?, data_sizes.at(index)?, attributes.at(index)?, address, size)
        })
    }

    /// Every stream can use all managed memory, which is all that attaching could ask for.
    fn hipStreamAttachMemAsync(hip: &mut Hip, stream: Handle, address: Address, size: u64, flags: u32) -> Status {
        hip.stream(stream)?;
        valid(
            matches!(flags, hipMemAttachGlobal | hipMemAttachHost)
                || (flags == hipMemAttachSingle && stream != Handle::NULL),
        )?;
        let found = hip.memory.at(address)?;
        valid(size == 0 || size == found.size)
    }
);
