//! HIP's runtime functions on an emulated GPU.
//!
//! The shared library defines `wavelift_NAME` for each of the [`exports`]. [`Settings`] reach it in the environment.
//!
//! | module | job |
//! | --- | --- |
//! | `abi` | The types and constants of HIP's headers |
//! | `boundary` | C's pointers, callbacks and library. Only this dereferences what a program passes. |
//! | `state` | What a process has made, and the queue that runs its commands |
//! | `api` | The functions, by topic |
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod missing;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod abi;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod api;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod boundary;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod state;

pub use wavelift_hip_interface::{Settings, exports};
