//! The low-level SSA IR (LIR), its optimizations and instruction selection.
//!
//! LIR describes what one lane does. Its values are booleans or untyped dwords, and each of its operations is one that
//! the processor has, but nothing is yet assigned to the scalar or the vector unit.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod booleans;
mod build;
mod cfg;
mod effects;
mod flow;
mod function;
mod op;
mod opt;
mod pipeline;
mod rewrite;
mod select;
mod tuples;
mod uniformity;
mod waterfall;

pub use build::Builder;
pub use function::{Block, BlockData, Edge, Exit, Function, Inst, Value};
pub use op::{Flags, Float, Memory, ModsId, Op, Predicate, Type};
pub use pipeline::to_machine_ir;
