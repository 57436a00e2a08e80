//! The passes from lowering on, and the text of LIR and MIR.

mod against_llvm;
mod encoding;
mod filetests;
mod lir_text;
mod mistakes;
mod random_code;
mod round_trip;
mod support;
