//! Lowering of LLVM IR to the low-level IR: legalization, the ABI and the memory model.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod abi;

pub use abi::plan::{
    AliasPlan, DataRelocation, DynamicStack, DynamicStackCause, FunctionPlan, KernelPlan, ModulePlan, Options,
    PreloadedArgument, VariablePlan, global_of, symbol_of,
};
