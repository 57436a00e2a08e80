//! The address spaces that outlast an instruction: global memory and scratch. LDS is a workgroup's.

mod activity;
mod global;
mod journal;
mod lookup;
mod region;
mod scratch;
mod shadow;
mod traffic;

pub use activity::Activity;
pub use global::{
    DEVICE_RANGE, GLOBAL_SCRATCH_APERTURE, GlobalMemory, MAX_REGION_BYTES, MemoryError, PRIVATE_APERTURE,
    RESERVED_RANGE, SCRATCH_BASE, SHARED_APERTURE, fixed_address, is_scratch_backing,
};
pub use lookup::Lookup;
pub use region::Region;
pub use scratch::Scratch;
pub use traffic::{Access, AccessKind, Space, Sweep, Targets, Traffic};
