//! Memory that is reserved, created and mapped in separate steps.
//!
//! The host's own virtual memory does this, so one allocation can be at two addresses, and keeps its bytes while it is
//! at none. The device gets one region for each run of neighbours that it may use, since an access may cross them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::pool::check_location;
use crate::abi::*;
use crate::boundary::{Array, Backing, HostRange, In, Out, Reservation, api};
use crate::state::{Hip, Kind, Table};

/// A multiple of every host's page size.
const GRANULARITY: u64 = 1 << 16;

struct Physical {
    /// Its part of the backing.
    bytes: Range<u64>,
    properties: hipMemAllocationProp,
    /// The program's, and one for each mapping.
    references: u64,
    mappings: u64,
}

#[derive(Clone, Copy)]
struct Mapping {
    end: Address,
    physical: Handle,
    access: u32,
}

#[derive(Default)]
pub struct VirtualMemory {
    /// One file holds all, as a process may have only so many.
    backing: Option<(Backing, u64)>,
    physical: Table<Physical>,
    bytes: u64,
    /// With their ends, by start.
    reservations: BTreeMap<Address, (Address, Reservation)>,
    mappings: BTreeMap<Address, Mapping>,
}

impl VirtualMemory {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn is_reserved(&self, address: Address) -> bool {
        self.reservation(address..address.saturating_add(1)).is_ok()
    }

    fn reservation(&self, range: Range<Address>) -> Status<(Range<Address>, &Reservation)> {
        let last = self.reservations.range(..=range.start).next_back().filter(|(_, (end, _))| range.end <= *end);
        last.map(|(&start, (end, reservation))| (start..*end, reservation)).ok_or(Error::InvalidValue)
    }

    fn mapping_at(&self, address: Address) -> Status<Mapping> {
        let last = self.mappings.range(..=address).next_back().map(|(_, &mapping)| mapping);
        last.filter(|mapping| address < mapping.end).ok_or(Error::InvalidValue)
    }

    /// The starts of the mappings that make up exactly this range.
    fn whole_mappings(&self, range: Range<Address>) -> Status<Vec<Address>> {
        let mut starts = Vec::new();
        let mut next = range.start;
        while next < range.end {
            starts.push(next);
            next = self.mappings.get(&next).ok_or(Error::InvalidValue)?.end;
        }
        valid(next == range.end).map(|()| starts)
    }

    fn physical(&mut self, handle: Handle) -> Status<&mut Physical> {
        self.physical.get_mut(handle).map_err(|_| Error::InvalidValue)
    }

    fn release(&mut self, handle: Handle) -> Status {
        let physical = self.physical(handle)?;
        physical.references -= 1;
        if physical.references == 0 {
            let bytes = self.physical.remove(handle)?.bytes;
            self.bytes -= bytes.end - bytes.start;
            self.backing.iter().for_each(|(backing, _)| backing.discard(bytes.clone()));
        }
        Ok(())
    }
}

fn range_of(address: Address, size: u64) -> Status<Range<Address>> {
    valid(address != 0 && size != 0 && (address | size).is_multiple_of(GRANULARITY))?;
    Ok(address..address.checked_add(size).ok_or(Error::InvalidValue)?)
}

fn check_properties(properties: hipMemAllocationProp) -> Status {
    valid(matches!(properties.r#type, hipMemAllocationTypePinned | hipMemAllocationTypeUncached))?;
    valid(properties.location.r#type == hipMemLocationTypeDevice)?;
    require(properties.location.id == 0, Error::InvalidDevice)
}

/// Gives the device new regions for mappings that have changed, joined to those on either side.
fn update_regions(hip: &mut Hip, changed: Range<Address>) -> Status {
    let whole = hip.memory.virtual_memory.reservation(changed.clone())?.0;
    let around = changed.start.saturating_sub(1).max(whole.start)..(changed.end + 1).min(whole.end);
    let mut runs: Vec<(Range<Address>, bool)> = Vec::new();
    while let Some(old) = hip.memory.overlapping(around.start, around.end - around.start) {
        let (start, end, is_writable) =
            (old.address, old.address + old.size, old.kind == Kind::Mapped { is_writable: true });
        runs.extend([(start..end.min(changed.start), is_writable), (start.max(changed.end)..end, is_writable)]);
        hip.release_memory(start);
    }
    let usable = hip
        .memory
        .virtual_memory
        .mappings
        .range(changed)
        .filter(|(_, mapping)| mapping.access != hipMemAccessFlagsProtNone);
    runs.extend(usable.map(|(&start, mapping)| (start..mapping.end, mapping.access == hipMemAccessFlagsProtReadWrite)));
    runs.retain(|(range, _)| !range.is_empty());
    runs.sort_by_key(|(range, _)| range.start);
    for run in runs.chunk_by(|(low, may_write_low), (high, may_write_high)| {
        low.end == high.start && may_write_low == may_write_high
    }) {
        let (address, end, is_writable) = (run[0].0.start, run[run.len() - 1].0.end, run[0].1);
        let name = format!("what hipMemMap has put at {address:#x}");
        hip.map(name, HostRange { address, size: end - address }, Kind::Mapped { is_writable })?;
    }
    Ok(())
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
        let alignment = alignment.max(GRANULARITY);
        let reserve = |hint, size| Reservation::new(hint, size).map_err(|_| Error::OutOfMemory);
        let is_usable = hint != 0 && hint.is_multiple_of(alignment) && !wavelift_runtime::DEVICE_RANGE.contains(&hint);
        let reservation = match is_usable.then(|| reserve(hint, size)) {
            Some(Ok(reservation)) if reservation.start() == hint => reservation,
            _ => reserve(0, size.saturating_add(alignment))?,
        };
        let start = reservation.start().next_multiple_of(alignment);
        hip.memory.virtual_memory.reservations.insert(start, (start + size, reservation));
        pointer.set(start)
    }

    fn hipMemAddressFree(hip: &mut Hip, address: Address, size: u64) -> Status {
        let (range, memory) = (range_of(address, size)?, &mut hip.memory.virtual_memory);
        valid(memory.reservation(range.clone())?.0 == range && memory.mappings.range(range).next().is_none())?;
        memory.reservations.remove(&address);
        Ok(())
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
        let memory = &mut hip.memory.virtual_memory;
        let (backing, end) = match &mut memory.backing {
            Some(backing) => backing,
            none => none.insert((Backing::new().map_err(|_| Error::OutOfMemory)?, 0)),
        };
        backing.grow_to(*end + size).map_err(|_| Error::OutOfMemory)?;
        *end += size;
        memory.bytes += size;
        handle.set(memory.physical.add(Physical { bytes: *end - size..*end, properties, references: 1, mappings: 0 }))
    }

    fn hipMemRelease(hip: &mut Hip, handle: Handle) -> Status {
        let memory = &mut hip.memory.virtual_memory;
        let physical = memory.physical(handle)?;
        valid(physical.references > physical.mappings)?;
        memory.release(handle)
    }

    fn hipMemRetainAllocationHandle(hip: &mut Hip, handle: Out<Handle>, address: Address) -> Status {
        let memory = &mut hip.memory.virtual_memory;
        let physical = memory.mapping_at(address)?.physical;
        handle.set(physical)?;
        memory.physical(physical).map(|physical| physical.references += 1)
    }

    fn hipMemGetAllocationPropertiesFromHandle(
        hip: &mut Hip,
        properties: Out<hipMemAllocationProp>,
        handle: Handle,
    ) -> Status {
        properties.set(hip.memory.virtual_memory.physical(handle)?.properties)
    }

    fn hipMemMap(hip: &mut Hip, address: Address, size: u64, offset: u64, handle: Handle, flags: u64) -> Status {
        let (range, memory) = (range_of(address, size)?, &mut hip.memory.virtual_memory);
        let bytes = memory.physical(handle)?.bytes.clone();
        valid(offset == 0 && flags == 0 && size <= bytes.end - bytes.start)?;
        valid(memory.mappings.range(..range.end).next_back().is_none_or(|(_, last)| last.end <= address))?;
        let backing = memory.backing.as_ref().map(|(backing, _)| (backing, bytes.start));
        memory.reservation(range.clone())?.1.show(range.clone(), backing).map_err(|_| Error::OutOfMemory)?;
        memory
            .mappings
            .insert(address, Mapping { end: range.end, physical: handle, access: hipMemAccessFlagsProtNone });
        let physical = memory.physical(handle)?;
        (physical.references, physical.mappings) = (physical.references + 1, physical.mappings + 1);
        Ok(())
    }

    fn hipMemUnmap(hip: &mut Hip, address: Address, size: u64) -> Status {
        let range = range_of(address, size)?;
        let _ = hip.synchronize();
        hip.device()?;
        let memory = &mut hip.memory.virtual_memory;
        for start in memory.whole_mappings(range.clone())? {
            let Some(Mapping { end, physical, .. }) = hip.memory.virtual_memory.mappings.remove(&start) else {
                continue;
            };
            update_regions(hip, start..end)?;
            let memory = &mut hip.memory.virtual_memory;
            memory.reservation(start..end)?.1.show(start..end, None).map_err(|_| Error::OutOfMemory)?;
            memory.physical(physical)?.mappings -= 1;
            memory.release(physical)?;
        }
        hip.check_health()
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
        let access = accesses.last().ok_or(Error::InvalidValue)?.flags;
        for start in hip.memory.virtual_memory.whole_mappings(range_of(address, size)?)? {
            let Some(mapping) = hip.memory.virtual_memory.mappings.get_mut(&start) else { continue };
            mapping.access = access;
            let end = mapping.end;
            update_regions(hip, start..end)?;
        }
        Ok(())
    }

    fn hipMemGetAccess(hip: &mut Hip, flags: Out<u64>, location: In<hipMemLocation>, address: Address) -> Status {
        check_location(location.get()?)?;
        flags.set(hip.memory.virtual_memory.mapping_at(address)?.access.into())
    }
);
