//! The emulator's machine: waves, memory, the semantics of instructions, checks and timing.
//!
//! It knows nothing of code objects, metadata, dispatch packets or queues. A runtime uses it in four steps:
//!
//! 1. Put data in a [`GlobalMemory`].
//! 2. Describe the kernel as a [`Program`]: its code, its registers, and the [`Symbols`] that reports use.
//! 3. Make an [`Interpreter`] for each thread.
//! 4. Hand each its workgroups, and set the first registers of every [`FreshWave`].
//!
//! Each instruction is decoded once, into a closure over its resolved operands and a footprint for the checks. Memory is
//! coherent and every access completes at once; the checks report code that depends on either.
//!
//! Modules depend one way. From the bottom up, they are:
//!
//! | layer | modules |
//! | --- | --- |
//! | values | `float`, `row`, `simd` |
//! | what can go wrong | `check_table`, `trap`, `findings`, `fault` |
//! | state | `machine`, `memory`, `wave`, `workspace`, `workgroup`, `program`, `start` |
//! | semantics | `operand`, `action`, `vector`, `scalar`, `matrix`, `load_store` |
//! | observers | `check`, `cycles`, `report` |
//! | execution | `step`, `interpreter` |
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod action;
mod check;
mod check_table;
mod cycles;
mod fault;
mod findings;
mod float;
mod interpreter;
mod load_store;
mod machine;
mod matrix;
mod memory;
mod operand;
mod program;
mod report;
mod row;
mod scalar;
mod simd;
mod start;
mod step;
#[cfg(test)]
mod tests;
mod trap;
mod vector;
mod wave;
mod workgroup;
mod workspace;

pub use check_table::{Check, Checks, Level, UnknownCheck};
pub use fault::{Failure, Fault, Warning};
pub use float::Mode;
pub use interpreter::{Interpreter, Stats};
pub use load_store::scratch_resource;
pub use machine::Machine;
pub use memory::{AllocationError, GlobalMemory, PRIVATE_APERTURE, SCRATCH_BASE, SHARED_APERTURE};
pub use program::{Program, Symbols, Text};
pub use start::FreshWave;
