//! The compiler pipeline, from a module of LLVM IR to a code object.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

pub mod mir;
pub mod output;
mod pipeline;
mod stopwatch;

pub use pipeline::{Options, Pass, compile};
pub use stopwatch::Stopwatch;
