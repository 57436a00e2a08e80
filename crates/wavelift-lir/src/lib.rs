//! The low-level SSA IR (LIR) and its optimizations.
//!
//! LIR describes what one lane does. Its values are booleans or untyped dwords, and each of its operations is one that
//! the processor has, but nothing is yet assigned to the scalar or the vector unit.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod booleans;
mod build;
pub mod cfg;
pub mod effects;
pub mod flow;
mod function;
mod op;
mod opt;
mod pipeline;
mod rewrite;
mod tuples;
pub mod uniformity;
mod waterfall;

pub use build::Builder;
pub use function::{Block, BlockData, Edge, Exit, Function, Inst, Value};
pub use op::{Flags, Float, Memory, ModsId, Op, Predicate, Type, pair_stride};
pub use pipeline::{Prepared, check_limit, prepare};
pub use rewrite::Uses;
