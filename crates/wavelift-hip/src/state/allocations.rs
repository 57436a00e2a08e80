//! The memory that a program knows by address, and its pools.

use std::collections::BTreeMap;

use wavelift_runtime::{DEVICE_RANGE, RESERVED_RANGE};

use super::advice::Advice;
use super::gpu::{Change, MEMORY_BYTES};
use super::virtual_memory::VirtualMemory;
use super::{Hip, State, Table};
use crate::abi::{Address, Error, Handle, Status, require};
use crate::boundary::{HostRange, Pages};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// Of a graph's node.
    Graph,
    Pinned,
    Managed,
    Registered,
    /// A variable of a module.
    Variable,
    ManagedVariable,
    /// Neighbouring mappings of `hipMemMap` that the device may use.
    Mapped {
        is_writable: bool,
    },
}

impl Kind {
    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedVariable)
    }

    /// Whether HIP lets the host use the pointer.
    pub fn is_for_host(self) -> bool {
        self.is_managed() || matches!(self, Self::Pinned | Self::Registered)
    }

    /// Whether `hipFree` or its like takes it.
    pub fn is_of_program(self) -> bool {
        matches!(self, Self::Device | Self::Graph | Self::Pinned | Self::Managed)
    }
}

pub struct Allocation {
    pub address: Address,
    pub size: u64,
    pub kind: Kind,
    /// Such as `hipMalloc #12`.
    pub name: String,
    pub number: u64,
    pub flags: u32,
    pub pool: Handle,
    pub synchronizes_copies: bool,
    pub advice: Advice,
    pub pages: Option<Pages>,
}

/// How many bytes something has now, and the most that it has had.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub now: u64,
    pub most: u64,
}

impl Usage {
    fn add(&mut self, bytes: u64) {
        self.now += bytes;
        self.most = self.most.max(self.now);
    }
}

/// A pool keeps nothing that is freed, so that its later use is a fault.
#[derive(Default)]
pub struct Pool {
    pub usage: Usage,
    /// The three policies of reuse that have been turned off.
    pub forbids_reuse: [bool; 3],
    pub release_threshold: u64,
    /// 0 for no limit.
    pub limit: u64,
}

#[derive(Default)]
pub struct Allocations {
    by_address: BTreeMap<Address, Allocation>,
    made: u64,
    /// How much of the reserved range has been given out.
    reserved: u64,
    pub device_bytes: u64,
    pub graph_usage: Usage,
    pub pools: Table<Pool>,
    pub default_pool: Handle,
    pub current_pool: Handle,
    pub virtual_memory: VirtualMemory,
}

impl Allocations {
    /// The last allocation that has one of the bytes.
    pub fn overlapping(&self, address: Address, size: u64) -> Option<&Allocation> {
        let (_, last) = self.by_address.range(..address.saturating_add(size)).next_back()?;
        (last.address + last.size > address).then_some(last)
    }

    pub fn at(&self, address: Address) -> Status<&Allocation> {
        self.overlapping(address, 1).ok_or(Error::InvalidValue)
    }

    pub fn at_mut(&mut self, address: Address) -> Status<&mut Allocation> {
        let start = self.at(address)?.address;
        self.by_address.get_mut(&start).ok_or(Error::InvalidValue)
    }

    /// In the order in which they were made.
    pub fn all(&self) -> Vec<&Allocation> {
        let mut all: Vec<_> = self.by_address.values().collect();
        all.sort_by_key(|allocation| allocation.number);
        all
    }

    /// A name that tells which call made an allocation.
    pub fn next_name(&mut self, function: &str) -> String {
        self.made += 1;
        format!("{function} #{}", self.made)
    }

    pub fn add(&mut self, name: String, address: Address, size: u64, kind: Kind) -> &mut Allocation {
        if DEVICE_RANGE.contains(&address) && kind.is_of_program() {
            self.device_bytes += size;
        }
        if kind == Kind::Graph {
            self.graph_usage.add(size);
        }
        let (flags, pool, synchronizes_copies, advice, pages) = Default::default();
        let number = Handle::fresh().0;
        let allocation =
            Allocation { address, size, kind, name, number, flags, pool, synchronizes_copies, advice, pages };
        self.by_address.entry(address).insert_entry(allocation).into_mut()
    }

    pub fn add_to_pool(&mut self, address: Address, pool: Handle) -> Status {
        let allocation = self.at_mut(address)?;
        allocation.pool = pool;
        let size = allocation.size;
        self.pools.get_mut(pool).map(|pool| pool.usage.add(size))
    }

    pub fn remove(&mut self, address: Address) -> Option<Allocation> {
        let allocation = self.by_address.remove(&address)?;
        if DEVICE_RANGE.contains(&address) && allocation.kind.is_of_program() {
            self.device_bytes -= allocation.size;
        }
        if allocation.kind == Kind::Graph {
            self.graph_usage.now -= allocation.size;
        }
        if let Ok(pool) = self.pools.get_mut(allocation.pool) {
            pool.usage.now -= allocation.size;
        }
        Some(allocation)
    }

    pub fn check_room(&self, size: u64) -> Status {
        require(size <= self.free_bytes(), Error::OutOfMemory)
    }

    pub fn free_bytes(&self) -> u64 {
        MEMORY_BYTES.saturating_sub(self.device_bytes + self.virtual_memory.bytes())
    }

    /// An address for memory that the device is given later. None is given out twice.
    pub fn reserve(&mut self, size: u64) -> Status<Address> {
        const GAP: u64 = 1 << 20;
        self.check_room(size)?;
        let address = RESERVED_RANGE.start + self.reserved + GAP;
        require(address + size + GAP <= RESERVED_RANGE.end, Error::OutOfMemory)?;
        self.reserved += (size + GAP).next_multiple_of(GAP);
        Ok(address)
    }
}

impl State {
    pub fn place(&mut self, name: String, address: Address, size: u64, kind: Kind) {
        self.memory.add(name.clone(), address, size, kind);
        self.change(Change::Place { name, address, size });
    }

    /// Lets kernels use bytes of the host.
    pub fn map(&mut self, name: String, range: HostRange, kind: Kind) -> Status<&mut Allocation> {
        self.change(Change::Map(range.region(name.clone(), kind != Kind::Mapped { is_writable: false })?));
        Ok(self.memory.add(name, range.address, range.size, kind))
    }

    pub fn allocate_on_host(&mut self, name: String, size: u64, kind: Kind) -> Status<&mut Allocation> {
        let pages = Pages::new(size)?;
        let allocation = self.map(name, HostRange { address: pages.address(), size }, kind)?;
        allocation.pages = Some(pages);
        Ok(allocation)
    }

    /// Frees or unmaps what starts at `address`, and says whether there was such a thing.
    pub fn release_memory(&mut self, address: Address) -> bool {
        let removed = self.memory.remove(address);
        removed.map(|allocation| self.change(Change::Free(address, allocation.pages))).is_some()
    }
}

impl Hip {
    pub fn next_name(&mut self) -> String {
        let function = self.name;
        self.memory.next_name(function)
    }

    /// Like HIP, this gives null for no bytes.
    pub fn allocate(&mut self, size: u64) -> Status<Address> {
        self.ready()?;
        self.check_no_capture_forbids()?;
        self.allocate_in_any_mode(size)
    }

    pub fn allocate_in_any_mode(&mut self, size: u64) -> Status<Address> {
        if size == 0 {
            return Ok(0);
        }
        self.wait_while_kernel_runs();
        self.memory.check_room(size)?;
        let name = self.next_name();
        let Some(device) = self.idle_device() else {
            let address = self.memory.reserve(size)?;
            self.place(name, address, size, Kind::Device);
            return Ok(address);
        };
        let address = device.allocate_unwritten(&name, size).map_err(|_| Error::OutOfMemory)?.address;
        self.memory.add(name, address, size, Kind::Device);
        Ok(address)
    }

    /// Fails unless `hipFree` can take `address`.
    pub fn check_freeable(&mut self, address: Address) -> Status {
        let reason = match self.memory.at(address) {
            Ok(found) if found.address != address => {
                format!("it is at offset {} of {}", address - found.address, found.name)
            }
            Ok(found) if !found.kind.is_of_program() => format!("it is {}", found.name),
            Ok(_) => return Ok(()),
            Err(_) => "no allocation starts there, or it has been freed already".to_owned(),
        };
        Err(self.refuse(Error::InvalidValue, format_args!("cannot free {address:#x}: {reason}")))
    }
}
