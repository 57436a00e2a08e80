//! Target IDs, occupancy, the processor table against LLVM, and the source that reads it.

mod llvm;
mod occupancy;
mod sources;
mod target_id;
