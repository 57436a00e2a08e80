//! How long instructions take, for the scheduler and the emulator's cycle model alike.
//!
//! Every time is in clock cycles. `docs/cycle-model.md` gives the source of each figure.

/// The pace of one kind of ALU instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How long its ALU takes no other instruction.
    pub interval: u16,
    /// Until its result can be used.
    pub latency: u16,
}

/// The speed of a compute unit.
#[derive(Debug)]
pub struct Timing {
    /// The least time between two instructions of a wave, which is also one wait state.
    pub slot: u16,
    /// The lanes that the rates are for. A wider wave goes through twice.
    pub lanes: u16,
    /// How long a wave takes to follow a branch, a call or a return.
    pub taken_branch: u16,
    /// Scalar integer arithmetic.
    pub scalar: Rate,
    /// Scalar floating-point arithmetic.
    pub scalar_float: Rate,
    /// Most vector instructions, and a VOPD pair.
    pub vector: Rate,
    /// Shifts and comparisons of 64-bit integers.
    pub wide: Rate,
    /// Products of 32-bit integers.
    pub multiply: Rate,
    /// Transcendental functions.
    pub transcendental: Rate,
    /// Arithmetic on f64.
    pub double: Rate,
    /// Transcendental functions of f64.
    pub double_transcendental: Rate,
    /// Whether transcendental functions have a unit beside the vector ALU.
    pub has_transcendental_unit: bool,
    /// Whether a vector instruction that comes before its sources stalls the vector ALU for all waves, unless
    /// `s_delay_alu` holds it back. Otherwise only its own wave waits.
    pub stalls_in_pipeline: bool,
    /// How matrix products share a SIMD with other instructions.
    pub matrix: MatrixIssue,
    /// How many SIMDs share one LDS and one vector cache.
    pub simds_per_cache: u16,
    /// LDS.
    pub lds: LdsTiming,
    /// Vector and scalar memory.
    pub memory: MemoryTiming,
}

/// How matrix products share a SIMD with other instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixIssue {
    /// It has none.
    None,
    /// MFMAs have a core beside the vector ALU. Those of other pipelines than the core's hold both throughout.
    BesideVectorAlu {
        /// How long a dense product holds the vector ALU.
        dense_hold: u16,
        /// The same for a sparse one.
        sparse_hold: u16,
        /// The passes beyond its own until a result is in the registers.
        write_back: u16,
        /// Whether dot products and arithmetic on pairs of dwords must wait until the core is idle.
        excludes_packed: bool,
    },
    /// A WMMA holds the vector ALU for four cycles for each bit of an element, up to eight.
    ByElement,
    /// A WMMA holds the vector ALU for a cycle for every 16 bits that a row of the first factor stores, and at least 8.
    ByRow,
    /// A WMMA takes the cycles that the instruction table gives it, half of which other vector instructions can share.
    CoExecuting,
}

/// The speed of LDS. A bank gives or takes one dword in a cycle.
#[derive(Clone, Copy, Debug)]
pub struct LdsTiming {
    /// Until an access is complete, without its time in the banks or on the bus.
    pub latency: u16,
    /// The banks, as reads see them.
    pub read_banks: u16,
    /// The banks, as writes and atomics see them.
    pub write_banks: u16,
    /// Which of each 32 lanes are served together in a read of more than 8 bytes. Other accesses take lanes in order.
    pub wide_read_groups: &'static [u32],
    /// The bytes that the bus of a pair of SIMDs carries in a cycle.
    pub bus_bytes: u16,
    /// How many instructions of a pair of SIMDs can wait for LDS before their waves must.
    pub queue: u16,
}

/// The speed of memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryTiming {
    /// Until a vector access is complete, without its time on the path.
    pub latency: u16,
    /// The same if the first cache has all of its data.
    pub cached_latency: u16,
    /// The same for scratch, which the second cache has.
    pub scratch_latency: u16,
    /// Until a scalar access is complete.
    pub scalar_latency: u16,
    /// The same if the scalar cache has its data.
    pub cached_scalar_latency: u16,
    /// The aligned bytes that the path to a vector cache carries in a cycle.
    pub segment_bytes: u16,
    /// How many instructions can wait for that path before their waves must.
    pub queue: u16,
}
