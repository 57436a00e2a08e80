//! Lowering of LLVM IR to the low-level IR: legalization, the ABI and the memory model.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod abi;
mod analysis;
mod body;
mod cast;
mod constant;
mod emit;
mod error;
mod float;
mod instruction;
mod int;
mod intrinsic;
mod lowering;
mod memory;
mod parts;
mod shape;
mod switch;
mod sync;
mod vector;

pub use abi::plan::{
    AliasPlan, DataRelocation, DynamicStack, DynamicStackCause, FunctionPlan, KernelPlan, ModulePlan, Options,
    PreloadedArgument, VariablePlan, global_of, symbol_of,
};
pub use abi::prepare::{bind_opencl_printf, prepare};
pub use abi::{AllocatePiece, lower_function};
