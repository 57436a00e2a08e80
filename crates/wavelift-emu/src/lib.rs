//! An AMD GPU emulator: loader, dispatch, wave execution and fault detection.
//!
//! A [`Device`] loads code objects and runs [`Launch`]es. Each instruction is decoded once, into a closure over its
//! resolved operands and a footprint for the checks. Memory is coherent and every access completes at once; the checks
//! report code that depends on either.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod action;
mod check;
mod cycles;
mod error;
mod float;
mod interpreter;
mod matrix;
mod memory;
mod operand;
mod printf;
mod report;
mod runtime;
mod scalar;
mod scheduler;
mod simd;
mod step;
#[cfg(test)]
mod tests;
mod trap;
mod vector;
mod wave;
mod workgroup;

pub use check::{Check, Checks, Level, UnknownCheck};
pub use error::{Error, Fault, Warning};
pub use runtime::{Argument, Buffer, Device, Firmware, Launch, Stats};
