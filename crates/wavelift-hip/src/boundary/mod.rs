//! The host's side: a program's memory, its files and its C library.
//!
//! What touches memory rests on the contract of HIP's functions: a pointer that is not null points to what the header
//! says, for as long as the header says.

#![expect(unsafe_code, reason = "programs pass raw addresses, and the C library is C")]

mod address_space;
mod host_memory;
mod image;
pub mod loaded;
pub mod process;

pub use address_space::{Backing, Reservation};
pub use host_memory::{HostRange, Pages};
pub use image::Image;
