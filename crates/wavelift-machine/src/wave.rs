//! The architectural state of one wave.

use wavelift_isa::Reg;

use crate::float::Mode;
use crate::marks::{RegisterMarks, ScratchOrigins};
use crate::memory::Scratch;
use crate::row::{Row, lanes_of};

/// What a wave knows of the cluster that its workgroup is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// The workgroup's position in it.
    pub rank: u32,
    /// How many workgroups it has.
    pub size: u32,
    /// The address of a dword that starts as zero, and counts the signals of its barrier.
    pub signals: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Running,
    /// It gave up its turn, with `s_sleep` or by polling memory.
    Sleeping,
    AtBarrier,
    Ended,
}

#[derive(Clone)]
pub struct Wave {
    /// Its position in the workgroup.
    pub index: u32,
    pub lanes: usize,
    pub status: Status,
    /// The address of the next instruction. While one executes, that is the one after it.
    pub pc: u64,
    /// Scalar registers by [`Reg`] number, SCC included.
    pub scalar: [u32; 256],
    /// VGPRs, then AGPRs.
    pub vector: Vec<Row>,
    pub marks: RegisterMarks,
    pub mode: Mode,
    pub scratch: Scratch,
    pub scratch_origins: ScratchOrigins,
    /// The return addresses of the calls that have not returned.
    pub calls: Vec<u64>,
    /// How many barriers it has signalled, and how many it has waited for.
    pub barriers_signalled: u64,
    pub barriers_awaited: u64,
    /// While it waits at a barrier of global wave sync, how many of those had completed when it arrived.
    pub grid_barrier: Option<u32>,
    pub cluster: Option<Cluster>,
    pub cluster_barriers_awaited: u32,
}

impl Wave {
    pub fn new(index: u32, lanes: usize) -> Self {
        Self {
            index,
            lanes,
            status: Status::Running,
            pc: 0,
            scalar: [0; 256],
            vector: Vec::new(),
            marks: RegisterMarks::default(),
            mode: Mode::default(),
            scratch: Scratch::default(),
            scratch_origins: ScratchOrigins::default(),
            calls: Vec::new(),
            barriers_signalled: 0,
            barriers_awaited: 0,
            grid_barrier: None,
            cluster: None,
            cluster_barriers_awaited: 0,
        }
    }

    /// Whether it will do what it did from the state `old`, since which its workgroup has completed `barriers`.
    pub fn repeats(&self, old: &Self, barriers: u64) -> bool {
        let is_in_step = || {
            (self.barriers_signalled, self.barriers_awaited)
                == (old.barriers_signalled + barriers, old.barriers_awaited + barriers)
        };
        (self.pc, self.status, self.mode.0, self.grid_barrier) == (old.pc, old.status, old.mode.0, old.grid_barrier)
            && (self.status == Status::Ended
                || is_in_step()
                    && self.cluster_barriers_awaited == old.cluster_barriers_awaited
                    && self.scalar == old.scalar
                    && self.vector == old.vector
                    && self.scratch == old.scratch)
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg) -> u32 {
        self.scalar[reg.0 as u8 as usize]
    }

    #[inline(always)]
    pub fn set(&mut self, reg: Reg, value: u32) {
        self.scalar[reg.0 as u8 as usize] = value;
    }

    #[inline(always)]
    pub fn pair(&self, first: Reg) -> u64 {
        u64::from(self.get(first)) | u64::from(self.get(Reg(first.0 + 1))) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, first: Reg, value: u64) {
        self.set(first, value as u32);
        self.set(Reg(first.0 + 1), (value >> 32) as u32);
    }

    /// A mask with a bit set for each lane.
    #[inline(always)]
    pub fn all_lanes(&self) -> u64 {
        if self.lanes == 64 { u64::MAX } else { u32::MAX.into() }
    }

    /// The lane mask that starts at `first`.
    #[inline(always)]
    pub fn mask(&self, first: Reg) -> u64 {
        self.pair(first) & self.all_lanes()
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(Reg::EXEC_LO)
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.get(Reg::SCC) != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, value: bool) {
        self.set(Reg::SCC, value.into());
    }

    /// One lane of a pair of vector registers.
    #[inline(always)]
    pub fn lane_pair(&self, row: usize, lane: usize) -> u64 {
        u64::from(self.vector[row][lane]) | u64::from(self.vector[row + 1][lane]) << 32
    }

    /// Writes a field of up to 64 bits in one lane of the vector registers from `row`.
    #[inline(always)]
    pub fn set_bits(&mut self, row: usize, lane: usize, offset: u32, width: u32, value: u64) {
        let (row, mask) = (row + offset as usize / 32, u64::MAX >> (64 - width) << (offset % 32));
        let value = value << (offset % 32) & mask;
        self.vector[row][lane] = self.vector[row][lane] & !mask as u32 | value as u32;
        if mask >> 32 != 0 {
            self.vector[row + 1][lane] = self.vector[row + 1][lane] & !(mask >> 32) as u32 | (value >> 32) as u32;
        }
    }

    /// Gives each active lane of a vector register a value.
    pub fn write_active(&mut self, row: usize, value: impl Fn(usize) -> u32) {
        lanes_of(self.exec()).for_each(|lane| self.vector[row][lane] = value(lane));
    }
}
