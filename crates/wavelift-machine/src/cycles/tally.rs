//! What the model counts for each instruction.

use std::ops::AddAssign;

/// What a SIMD spends a cycle on. While any of its waves executes, the waits of the others cost nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The instruction itself.
    Executing,
    /// A wait for an ALU's result.
    Dependency,
    /// `s_nop` or `s_sleep`.
    Nop,
    /// A branch that is taken.
    Branch,
    /// A wait for the workgroup's other waves.
    Barrier,
    /// A wait for LDS.
    Lds,
    /// A wait for vector memory.
    Memory,
    /// A wait for scalar memory.
    ScalarMemory,
    /// A wait for room in the queue of LDS.
    LdsQueue,
    /// A wait for room in the queue of vector memory.
    MemoryQueue,
}

impl Reason {
    /// Each, in the order of `as usize`.
    pub const ALL: [Self; 10] = [
        Self::Executing,
        Self::Dependency,
        Self::Nop,
        Self::Branch,
        Self::Barrier,
        Self::Lds,
        Self::Memory,
        Self::ScalarMemory,
        Self::LdsQueue,
        Self::MemoryQueue,
    ];

    /// Its key in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Executing => "executing",
            Self::Dependency => "dependency",
            Self::Nop => "nop",
            Self::Branch => "branch",
            Self::Barrier => "barrier",
            Self::Lds => "lds",
            Self::Memory => "memory",
            Self::ScalarMemory => "scalar_memory",
            Self::LdsQueue => "lds_queue",
            Self::MemoryQueue => "memory_queue",
        }
    }
}

/// A part of the compute unit that can limit throughput.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// The vector ALUs.
    Vector,
    /// The matrix cores, or the vector ALUs while they do WMMAs.
    Matrix,
    /// The scalar ALUs.
    Scalar,
    /// The banks of LDS.
    Lds,
    /// The path to vector memory.
    Memory,
}

impl Resource {
    /// Each, in the order of `as usize`.
    pub const ALL: [Self; 5] = [Self::Vector, Self::Matrix, Self::Scalar, Self::Lds, Self::Memory];

    /// Its key in JSON.
    pub fn name(self) -> &'static str {
        ["vector", "matrix", "scalar", "lds", "memory"][self as usize]
    }
}

/// What an instruction's accesses took, and what as many would at best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessCounts {
    /// Cycles in the banks of LDS.
    pub lds_cycles: u64,
    /// Those without bank conflicts.
    pub least_lds_cycles: u64,
    /// Segments of vector memory that were touched.
    pub segments: u64,
    /// Those with full coalescing.
    pub least_segments: u64,
    /// Executions that reached scratch.
    pub scratch: u64,
}

impl AccessCounts {
    /// Each count times `to / from`.
    pub(crate) fn scaled(self, to: u64, from: u64) -> Self {
        let scale = |count: u64| (u128::from(count) * u128::from(to) / u128::from(from.max(1))) as u64;
        Self {
            lds_cycles: scale(self.lds_cycles),
            least_lds_cycles: scale(self.least_lds_cycles),
            segments: scale(self.segments),
            least_segments: scale(self.least_segments),
            scratch: scale(self.scratch),
        }
    }
}

impl AddAssign for AccessCounts {
    fn add_assign(&mut self, other: Self) {
        self.lds_cycles += other.lds_cycles;
        self.least_lds_cycles += other.least_lds_cycles;
        self.segments += other.segments;
        self.least_segments += other.least_segments;
        self.scratch += other.scratch;
    }
}
