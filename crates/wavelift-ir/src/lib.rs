//! LLVM IR: data structures, reader, verifier and printer.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
