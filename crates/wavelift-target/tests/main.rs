//! Target IDs, occupancy, and the processor table against LLVM.

mod llvm;
mod occupancy;
mod target_id;
