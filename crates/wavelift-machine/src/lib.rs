//! The emulator's machine: waves, memory, the semantics of instructions, checks and timing.
//!
//! It knows nothing of code objects, metadata, dispatch packets or queues. A runtime uses it in four steps:
//!
//! 1. Put data in a [`GlobalMemory`].
//! 2. Describe the kernel as a [`Program`]: its registers, and the [`LoadedCode`] that it may jump to.
//! 3. Make an [`Interpreter`] for each thread.
//! 4. Start workgroups on each, setting the first registers of every [`FreshWave`], and resume them until they end.
//!
//! Each instruction is decoded once, into a closure over its resolved operands and a footprint for the checks. Memory is
//! coherent and every access completes at once; the checks report code that depends on either.
//!
//! Modules depend one way. From the bottom up, they are:
//!
//! | layer | modules |
//! | --- | --- |
//! | values | `float`, `row`, `simd` |
//! | what can go wrong | `check_table`, `place`, `trap`, `findings`, `fault` |
//! | state | `machine`, `memory`, `marks`, `host`, `wave`, `workspace`, `workgroup`, `program`, `start` |
//! | semantics | `operand`, `action`, `vector`, `scalar`, `matrix`, `load_store` |
//! | observers | `check`, `unwritten`, `cycles`, `report`, `stall` |
//! | execution | `step`, `code_cache`, `resident`, `interpreter` |
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod action;
mod check;
mod check_table;
mod code_cache;
mod cycles;
mod fault;
mod findings;
mod float;
mod host;
mod interpreter;
mod load_store;
mod machine;
mod marks;
mod matrix;
mod memory;
mod named_barriers;
mod operand;
mod place;
mod program;
mod report;
mod resident;
mod row;
mod scalar;
mod simd;
mod stall;
mod start;
mod step;
#[cfg(test)]
mod tests;
mod trap;
mod unwritten;
mod vector;
mod wave;
mod workgroup;
mod workspace;

pub use check_table::{Check, Checks, Concern, Level, UnknownCheck};
pub use code_cache::CodeCache;
pub use cycles::{
    AccessCounts, Estimate, InstructionCost, Reason, Recording, Residency, Resource, estimate, is_sampled,
};
pub use fault::{Failure, Fault, Warning};
pub use float::Mode;
pub use host::{Caller, HEAP, Host, MAILBOX, WAVE_SYNC, WAVE_SYNC_BYTES};
pub use interpreter::{Interpreter, Pause, Stats, Stint};
pub use load_store::scratch_resource;
pub use machine::Machine;
pub use memory::{
    DEVICE_RANGE, GlobalMemory, MAX_REGION_BYTES, MemoryError, PRIVATE_APERTURE, RESERVED_RANGE, Region, SCRATCH_BASE,
    SHARED_APERTURE, fixed_address,
};
pub use place::{Allocation, Call, Place, Source};
pub use program::{LoadedCode, Program, Text};
pub use resident::Resident;
pub use start::FreshWave;
pub use wave::Cluster;
