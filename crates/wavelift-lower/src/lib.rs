//! Lowering of LLVM IR to the low-level IR: legalization, the ABI and the memory model.
//!
//! `prepare` and `plan` work on the module. `lowering` is the state of one function, and each other module adds methods to
//! it, in layers: `emit` and `parts`, `int`, `float`, `memory`, `sync`, `abi`, `intrinsic`, then `instruction` and `body`.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod abi;
mod body;
mod cast;
mod constant;
mod emit;
mod error;
mod float;
mod format;
mod instruction;
mod int;
mod intrinsic;
mod lowering;
mod memory;
mod parts;
mod plan;
mod prepare;
mod shape;
mod switch;
mod sync;
mod vector;

pub use abi::lower_function;
pub use lowering::AllocatePiece;
pub use plan::{
    AliasPlan, DataRelocation, DynamicStack, DynamicStackCause, FunctionPlan, KernelPlan, ModulePlan, Options,
    PreloadedArgument, VariablePlan, global_of, symbol_of,
};
pub use prepare::{bind_opencl_printf, depends_on_linking, prepare};
