//! The compiler pipeline, from LLVM IR, LIR or MIR to a code object. `passes.rs` lists what runs.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod callees;
mod function;
mod ir;
pub mod lir;
pub mod mir;
mod options;
pub mod output;
mod passes;
mod program;
mod stopwatch;

pub use ir::compile;
pub use options::{Goal, Options};
pub use passes::{Form, Pass};
pub use stopwatch::Stopwatch;
