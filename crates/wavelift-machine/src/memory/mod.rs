//! The address spaces that outlast an instruction: global memory and scratch. LDS is a workgroup's.

mod global;
mod scratch;
mod traffic;

pub use global::{
    AllocationError, GlobalMemory, PRIVATE_APERTURE, Region, SCRATCH_BASE, SHARED_APERTURE, is_scratch_backing,
};
pub use scratch::Scratch;
pub use traffic::{Access, AccessKind, Space, Targets, Traffic};
