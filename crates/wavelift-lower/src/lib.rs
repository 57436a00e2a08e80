//! Lowering of LLVM IR to the low-level IR: legalization, the ABI and the memory model.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
