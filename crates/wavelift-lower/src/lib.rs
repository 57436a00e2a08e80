//! Lowering of LLVM IR to the low-level IR: legalization, the ABI and the memory model.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

#![allow(dead_code, unused_macros, unused_imports)]

mod abi;
mod constant;
mod emit;
mod error;
mod hooks;
mod lowering;
mod memory;
mod parts;
mod shape;
mod sync;

pub use abi::plan::{
    AliasPlan, DataRelocation, DynamicStack, DynamicStackCause, FunctionPlan, KernelPlan, ModulePlan, Options,
    PreloadedArgument, VariablePlan, global_of, symbol_of,
};
pub use abi::{lower_function, prepare::prepare};
