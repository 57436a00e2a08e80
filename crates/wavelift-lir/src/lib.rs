//! The low-level SSA IR, its optimizations and instruction selection.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
