//! The machine passes and MIR text.

mod against_llvm;
mod encoding;
mod filetests;
mod mistakes;
mod random_code;
mod round_trip;
mod support;
