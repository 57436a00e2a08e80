//! Runs each lowering in the emulator and compares the result with the host's.
//!
//! A check runs on one CDNA and one RDNA processor, chosen by its text. With `WAVELIFT_ALL_TARGETS` set it runs on all.

mod bit_moves;
mod conversions;
mod exact;
mod floats;
mod flow;
mod harness;
mod hints;
mod indices;
mod integers;
mod intrinsics;
mod memory;
mod products;
mod quad;
mod refusals;
mod rounding;
mod target_intrinsics;
mod vectors;
