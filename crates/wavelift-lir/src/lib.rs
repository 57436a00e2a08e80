//! The low-level SSA IR (LIR) and its optimizations.
//!
//! LIR describes what one lane does. Its values are booleans or untyped dwords, and each of its operations is one that
//! the processor has, but nothing is yet assigned to the scalar or the vector unit.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod booleans;
mod build;
pub mod cfg;
mod dead_code;
pub mod flow;
mod function;
pub mod lds_extent;
mod op;
mod opt;
pub mod passes;
mod rewrite;
mod transcribe;
mod tuples;
pub mod uniformity;
mod unit;
mod verify;
mod waterfall;

pub use build::Builder;
pub use dead_code::Uses;
pub use function::{Block, BlockData, Edge, Exit, Function, Inst, Value, effects};
pub use op::{Flags, Float, Memory, ModsId, Op, Predicate, Type, pair_stride};
pub use transcribe::{Facts, Transcriber};
pub use unit::{Prepared, Stage, Unit, check_limit};
pub use verify::{Fault, Place};
