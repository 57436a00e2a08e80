//! HIP's runtime functions on an emulated GPU.
//!
//! The shared library defines `wavelift_NAME` for each of the [`exports`]. [`Settings`] reach it in the environment.
//! Modules depend one way. From the bottom up, they are:
//!
//! | module | job |
//! | --- | --- |
//! | `abi` | The types and constants of HIP's headers, and the pointers that functions take |
//! | `boundary` | The host's memory and C library. Above this there is no `unsafe` block. |
//! | `state` | What a process has made, and the queue that runs its commands |
//! | `entry` | Makes C functions of Rust ones |
//! | `missing`, `api` | The functions that it lacks, and the others by topic |
//!
//! Internal to `wavelift`: nothing here is stable between releases.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod abi;
mod api;
mod boundary;
mod entry;
mod missing;
mod state;
#[cfg(test)]
mod tests;

pub use wavelift_hip_interface::{Settings, exports};
