//! The emulator's runtime: what AMD's runtime and firmware do, on top of `wavelift-machine`.
//!
//! A [`Device`] holds allocations, loads code objects, and turns each [`Launch`] into workgroups, which it spreads over
//! threads. It knows nothing of what an instruction does.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod census;
mod clusters;
mod device;
mod error;
mod finding;
mod geometry;
mod initial_state;
mod kernarg;
mod launch;
mod loader;
mod plan;
mod profile;
mod scheduler;
mod services;
mod source_lines;
mod watch;

pub use device::Device;
pub use error::Error;
pub use finding::{Finding, Leak};
pub use launch::{Argument, Buffer, Firmware, Launch, Standstill};
pub use loader::{Kernel, Module, ModuleId, Variable};
pub use profile::{Profile, View};
pub use services::Stream;
pub use watch::Watch;
pub use wavelift_machine::{
    Allocation, Call, Check, Checks, Concern, DEVICE_RANGE, Fault, GlobalMemory, Level, MAX_REGION_BYTES, MemoryError,
    Place, RESERVED_RANGE, Region, Source, Stats, UnknownCheck, Warning,
};
