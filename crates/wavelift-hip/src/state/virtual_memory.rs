//! Memory that is reserved, created and mapped in separate steps.
//!
//! The host's own virtual memory does this, so one allocation can be at two addresses, and keeps its bytes while it is
//! at none. The device gets one region for each run of neighbours that it may use, since an access may cross them.

use std::collections::BTreeMap;
use std::ops::Range;

use wavelift_runtime::DEVICE_RANGE;

use super::{Hip, Kind, State, Table};
use crate::abi::*;
use crate::boundary::{Backing, HostRange, Reservation};

/// A multiple of every host's page size.
pub const GRANULARITY: u64 = 1 << 16;

pub struct Physical {
    /// Its part of the backing.
    bytes: Range<u64>,
    pub properties: hipMemAllocationProp,
    /// It lasts while the program has a reference to it, or it is mapped.
    pub references: u64,
    mappings: u64,
}

#[derive(Clone, Copy)]
pub struct Mapping {
    end: Address,
    pub physical: Handle,
    pub access: u32,
}

#[derive(Default)]
pub struct VirtualMemory {
    /// With its size. One file holds all, as a process may have only so many.
    backing: Option<(Backing, u64)>,
    physical: Table<Physical>,
    bytes: u64,
    /// With their ends, by start.
    reservations: BTreeMap<Address, (Address, Reservation)>,
    mappings: BTreeMap<Address, Mapping>,
}

fn out_of_memory(_: std::io::Error) -> Error {
    Error::OutOfMemory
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

    pub fn reserve(&mut self, size: u64, alignment: u64, hint: Address) -> Status<Address> {
        let is_usable = hint != 0 && hint.is_multiple_of(alignment) && !DEVICE_RANGE.contains(&hint);
        let reservation = match is_usable.then(|| Reservation::new(hint, size)) {
            Some(Ok(reservation)) if reservation.start() == hint => reservation,
            _ => Reservation::new(0, size.saturating_add(alignment)).map_err(out_of_memory)?,
        };
        let start = reservation.start().next_multiple_of(alignment);
        self.reservations.insert(start, (start + size, reservation));
        Ok(start)
    }

    pub fn end_reservation(&mut self, range: Range<Address>) -> Status {
        valid(self.reservation(range.clone())?.0 == range && self.mappings.range(range.clone()).next().is_none())?;
        self.reservations.remove(&range.start);
        Ok(())
    }

    pub fn create(&mut self, size: u64, properties: hipMemAllocationProp) -> Status<Handle> {
        let (backing, end) = match &mut self.backing {
            Some(backing) => backing,
            none => none.insert((Backing::new().map_err(out_of_memory)?, 0)),
        };
        backing.grow_to(*end + size).map_err(out_of_memory)?;
        *end += size;
        self.bytes += size;
        Ok(self.physical.add(Physical { bytes: *end - size..*end, properties, references: 1, mappings: 0 }))
    }

    pub fn physical(&mut self, handle: Handle) -> Status<&mut Physical> {
        self.physical.get_mut(handle).map_err(|_| Error::InvalidValue)
    }

    pub fn free_if_unused(&mut self, handle: Handle) -> Status {
        if let Physical { references: 0, mappings: 0, .. } = self.physical(handle)? {
            let bytes = self.physical.remove(handle)?.bytes;
            self.bytes -= bytes.end - bytes.start;
            self.backing.iter().for_each(|(backing, _)| backing.discard(bytes.clone()));
        }
        Ok(())
    }

    /// The device has no access to it yet.
    pub fn map(&mut self, range: Range<Address>, physical: Handle) -> Status {
        let bytes = self.physical(physical)?.bytes.clone();
        valid(range.end - range.start <= bytes.end - bytes.start)?;
        valid(self.mappings.range(..range.end).next_back().is_none_or(|(_, last)| last.end <= range.start))?;
        let backing = self.backing.as_ref().map(|(backing, _)| (backing, bytes.start));
        self.reservation(range.clone())?.1.show(range.clone(), backing).map_err(out_of_memory)?;
        self.mappings.insert(range.start, Mapping { end: range.end, physical, access: hipMemAccessFlagsProtNone });
        self.physical(physical).map(|physical| physical.mappings += 1)
    }

    pub fn mapping_at(&self, address: Address) -> Status<Mapping> {
        let last = self.mappings.range(..=address).next_back().map(|(_, &mapping)| mapping);
        last.filter(|mapping| address < mapping.end).ok_or(Error::InvalidValue)
    }

    /// The mappings that make up exactly this range, with their starts.
    fn whole_mappings(&self, range: Range<Address>) -> Status<Vec<(Address, Mapping)>> {
        let (mut found, mut next) = (Vec::new(), range.start);
        while next < range.end {
            let mapping = *self.mappings.get(&next).ok_or(Error::InvalidValue)?;
            found.push((std::mem::replace(&mut next, mapping.end), mapping));
        }
        valid(next == range.end).map(|()| found)
    }
}

impl State {
    /// Gives the device new regions for a mapping that has changed or gone, joined to those on either side.
    fn update_regions(&mut self, changed: Range<Address>, access: u32) -> Status {
        let whole = self.memory.virtual_memory.reservation(changed.clone())?.0;
        let around = (changed.start - 1).max(whole.start)..(changed.end + 1).min(whole.end);
        let mut runs = Vec::new();
        if access != hipMemAccessFlagsProtNone {
            runs.push((changed.clone(), Kind::Mapped { is_writable: access == hipMemAccessFlagsProtReadWrite }));
        }
        while let Some(old) = self.memory.overlapping(around.start, around.end - around.start) {
            let (start, end) = (old.address, old.address + old.size);
            runs.extend([(start..end.min(changed.start), old.kind), (start.max(changed.end)..end, old.kind)]);
            self.release_memory(start);
        }
        runs.retain(|(range, _)| !range.is_empty());
        runs.sort_by_key(|(range, _)| range.start);
        for run in runs.chunk_by(|(low, low_kind), (high, high_kind)| low.end == high.start && low_kind == high_kind) {
            let (address, end) = (run[0].0.start, run[run.len() - 1].0.end);
            let name = format!("what hipMemMap has put at {address:#x}");
            self.map(name, HostRange { address, size: end - address }, run[0].1)?;
        }
        Ok(())
    }

    pub fn set_access(&mut self, range: Range<Address>, access: u32) -> Status {
        for (start, mapping) in self.memory.virtual_memory.whole_mappings(range.clone())? {
            self.memory.virtual_memory.mappings.insert(start, Mapping { access, ..mapping });
        }
        self.update_regions(range, access)
    }
}

impl Hip {
    pub fn unmap(&mut self, range: Range<Address>) -> Status {
        let health = self.synchronize();
        self.device()?;
        let mappings = self.memory.virtual_memory.whole_mappings(range.clone())?;
        self.update_regions(range.clone(), hipMemAccessFlagsProtNone)?;
        let memory = &mut self.memory.virtual_memory;
        memory.reservation(range.clone())?.1.show(range, None).map_err(out_of_memory)?;
        for (start, Mapping { physical, .. }) in mappings {
            memory.mappings.remove(&start);
            memory.physical(physical)?.mappings -= 1;
            memory.free_if_unused(physical)?;
        }
        health
    }
}
