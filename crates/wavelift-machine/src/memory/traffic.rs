//! Where the lanes of a memory instruction go, and the record of that which the checks read.

use crate::row::lanes_of;
use crate::simd::{each_lane, vectorized};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Lds,
    Private,
    /// Outside a buffer resource's range: loads give zero and stores are dropped.
    Nowhere,
}

/// Where each active lane goes.
#[derive(Clone)]
pub struct Targets {
    pub addresses: [u64; 64],
    /// The lanes that go to each [`Space`].
    lanes: [u64; 4],
}

vectorized! {
    fn fill[](addresses: &mut [u64; 64], lanes: usize, address: impl Fn(usize) -> u64) {
        each_lane(lanes, #[inline(always)] |lane| addresses[lane] = address(lane));
    }
}

impl Targets {
    #[inline(always)]
    pub fn none() -> Self {
        Self { addresses: [0; 64], lanes: [0; 4] }
    }

    /// All of `lanes` go to one space.
    #[inline(always)]
    pub fn within(space: Space, lanes: u64, address: impl Fn(usize) -> u64) -> Self {
        let mut targets = Self::none();
        targets.aim(space, lanes, address);
        targets
    }

    /// Becomes [`Self::within`], which saves a copy of the addresses.
    #[inline(always)]
    pub fn aim(&mut self, space: Space, lanes: u64, address: impl Fn(usize) -> u64) {
        self.lanes = [0; 4];
        self.lanes[space as usize] = lanes;
        fill(&mut self.addresses, if lanes >> 32 == 0 { 32 } else { 64 }, address);
    }

    #[inline(always)]
    pub fn add(&mut self, lane: usize, space: Space, address: u64) {
        self.lanes[space as usize] |= 1 << lane;
        self.addresses[lane] = address;
    }

    #[inline(always)]
    pub fn each(&self, space: Space) -> impl Iterator<Item = (usize, u64)> {
        lanes_of(self.lanes[space as usize]).map(|lane| (lane, self.addresses[lane]))
    }

    #[inline(always)]
    pub fn lanes_to(&self, space: Space) -> u64 {
        self.lanes[space as usize]
    }

    /// The lanes that go to `space`, if none goes elsewhere.
    #[inline(always)]
    pub fn only(&self, space: Space) -> Option<u64> {
        let all = self.lanes.iter().fold(0, |all, lanes| all | lanes);
        (all == self.lanes[space as usize]).then_some(all)
    }

    /// Sends these lanes nowhere instead.
    #[inline(always)]
    pub fn drop_lanes(&mut self, dropped: u64) {
        let all = self.lanes.iter().fold(0, |all, lanes| all | lanes);
        self.lanes.iter_mut().for_each(|lanes| *lanes &= !dropped);
        self.lanes[Space::Nowhere as usize] |= all & dropped;
    }

    pub fn reaches(&self, space: Space) -> bool {
        self.lanes[space as usize] != 0
    }

    /// Only the first `count` lanes.
    pub fn first(&self, count: usize) -> Self {
        Self { addresses: self.addresses, lanes: self.lanes.map(|lanes| lanes & u64::MAX >> (64 - count)) }
    }

    /// The same lanes, this many bytes further on.
    pub fn advanced(&self, bytes: u64) -> Self {
        Self { addresses: self.addresses.map(|address| address.wrapping_add(bytes)), lanes: self.lanes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Load,
    Store,
    /// A store of the bytes that were already there.
    SilentStore,
    Atomic,
}

impl AccessKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store | Self::SilentStore => "store",
            Self::Atomic => "atomic",
        }
    }
}

/// What one lane did to memory that other waves can see.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub kind: AccessKind,
    pub space: Space,
    pub lane: usize,
    pub address: u64,
    pub bytes: u32,
}

/// What all lanes did at one address each.
pub struct Sweep {
    pub kind: AccessKind,
    pub targets: Targets,
    pub bytes: u32,
}

/// What the last memory instruction did, for the checks and the cycle model.
#[derive(Default)]
pub struct Traffic {
    /// Where the lanes of a flat instruction went.
    pub reached_lds: bool,
    pub reached_memory: bool,
    /// Whether anyone wants `accesses`.
    pub is_logging: bool,
    pub accesses: Vec<Access>,
    /// Whether the cycle model wants `sweeps`.
    pub is_timed: bool,
    pub sweeps: Vec<Sweep>,
}

impl Traffic {
    #[inline(always)]
    pub fn log(&mut self, kind: AccessKind, targets: &Targets, bytes: u32) {
        if self.is_timed {
            self.sweeps.push(Sweep { kind, targets: targets.clone(), bytes });
        }
        if self.is_logging {
            for space in [Space::Global, Space::Lds] {
                self.accesses.extend(targets.each(space).map(|(lane, address)| Access {
                    kind,
                    space,
                    lane,
                    address,
                    bytes,
                }));
            }
        }
    }
}
