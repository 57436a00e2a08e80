//! Where C meets the rest of the crate, which is safe code.
//!
//! Everything here rests on the contract of HIP's functions: a pointer that is not null points to what the header says,
//! for as long as the header says.

#![expect(unsafe_code, reason = "programs pass raw pointers and callbacks")]

mod address_space;
mod entry;
mod host_memory;
mod image;
pub mod loaded;
mod pointers;
pub mod process;

pub use address_space::{Backing, Reservation};
pub use entry::{Function, Reply, enter};
pub(crate) use entry::{api, export};
pub use host_memory::{HostRange, Pages};
pub use image::Image;
pub use pointers::{Array, HostFunction, In, Out, StreamCallback, Text};
