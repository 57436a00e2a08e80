//! The parts of a compute unit that waves compete for, and when each is free.

use wavelift_isa::{Cost, Unit};
use wavelift_target::architecture::Timing;

use super::record::Event;
use super::site::Site;
use super::tally::Reason;

/// What must be free for an instruction to start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    Scalar,
    Vector,
    Transcendental,
    Matrix,
    Lds,
    Memory,
}

impl Gate {
    pub fn of(unit: Unit, cost: &Cost) -> Option<Self> {
        Some(match unit {
            Unit::Control => return None,
            Unit::Scalar | Unit::ScalarMemory => Self::Scalar,
            _ if cost.needs_idle_matrix => Self::Matrix,
            Unit::Vector | Unit::Matrix => Self::Vector,
            Unit::Transcendental => Self::Transcendental,
            Unit::Lds => Self::Lds,
            Unit::VectorMemory => Self::Memory,
        })
    }

    /// Why a SIMD is idle while the gate is shut.
    pub fn reason(self) -> Reason {
        match self {
            Self::Lds => Reason::LdsQueue,
            Self::Memory => Reason::MemoryQueue,
            _ => Reason::Executing,
        }
    }
}

/// The instructions that wait for a shared path, as the times at which they leave.
#[derive(Clone)]
struct Backlog {
    leaving: Vec<u64>,
    oldest: usize,
}

impl Backlog {
    fn new(depth: u16) -> Self {
        Self { leaving: vec![0; depth.into()], oldest: 0 }
    }

    #[inline]
    fn has_room_at(&self) -> u64 {
        self.leaving[self.oldest]
    }

    fn push(&mut self, leaves: u64) {
        self.leaving[self.oldest] = leaves;
        self.oldest = (self.oldest + 1) % self.leaving.len();
    }
}

#[derive(Clone, Copy, Default)]
struct Simd {
    scalar: u64,
    vector: u64,
    transcendental: u64,
    matrix: u64,
    /// LDS and vector memory share one port.
    memory_port: u64,
}

pub struct ComputeUnit {
    timing: &'static Timing,
    simds: [Simd; 4],
    /// For each pair of SIMDs.
    lds_buses: [u64; 2],
    lds_backlogs: [Backlog; 2],
    /// For each group of SIMDs that shares a cache.
    lds_banks: [u64; 2],
    memory_paths: [u64; 2],
    memory_backlogs: [Backlog; 2],
    cache_of: [usize; 4],
}

impl ComputeUnit {
    pub fn new(timing: &'static Timing) -> Self {
        Self {
            timing,
            simds: Default::default(),
            lds_buses: [0; 2],
            lds_backlogs: [timing.lds.queue; 2].map(Backlog::new),
            lds_banks: [0; 2],
            memory_paths: [0; 2],
            memory_backlogs: [timing.memory.queue; 2].map(Backlog::new),
            cache_of: std::array::from_fn(|simd| simd / usize::from(timing.simds_per_cache)),
        }
    }

    /// When each [`Gate`] of a SIMD opens.
    #[inline]
    pub fn gates(&self, simd: usize) -> [u64; 6] {
        let Simd { scalar, vector, transcendental, matrix, memory_port } = self.simds[simd];
        let lds = self.lds_backlogs[simd / 2].has_room_at();
        let memory = self.memory_backlogs[self.cache_of[simd]].has_room_at();
        [scalar, vector, vector.max(transcendental), vector.max(matrix), memory_port.max(lds), memory_port.max(memory)]
    }

    /// Starts an instruction, and returns when it is complete, but for its latency.
    #[inline]
    pub fn start(&mut self, simd: usize, now: u64, site: &Site, event: &Event) -> u64 {
        let (ports, cache, busy) = (&mut self.simds[simd], self.cache_of[simd], u64::from(event.busy));
        let slot = u64::from(self.timing.slot);
        let occupy = |free: &mut u64, cycles: u64| {
            *free = now.max(*free) + cycles;
            *free
        };
        // Whatever reaches a SIMD from outside waits for its turn.
        let in_turn = |time: u64| time.next_multiple_of(slot);
        if site.cost.vector_hold != 0 {
            ports.vector = now + u64::from(site.cost.vector_hold);
        }
        match event.unit {
            Unit::Control | Unit::Vector => {}
            Unit::Scalar | Unit::ScalarMemory => ports.scalar = now + busy,
            Unit::Transcendental => ports.transcendental = now + busy,
            Unit::Matrix => ports.matrix = now + busy,
            Unit::Lds => {
                ports.memory_port = now + slot;
                let banks = occupy(&mut self.lds_banks[cache], busy);
                let served = in_turn(banks.max(occupy(&mut self.lds_buses[simd / 2], site.bus.into())));
                self.lds_backlogs[simd / 2].push(served);
                return served;
            }
            Unit::VectorMemory => {
                ports.memory_port = now + slot;
                let served = in_turn(occupy(&mut self.memory_paths[cache], busy));
                self.memory_backlogs[cache].push(served);
                return served;
            }
        }
        now
    }
}
