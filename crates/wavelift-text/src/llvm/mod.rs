//! Instructions as LLVM's MIR has them.
//!
//! The printer takes an opcode only if reading it back gives the same bytes, so nothing is lost on the way. The few
//! encodings that LLVM has no opcode for are written as inline assembly.

mod fields;
mod opcodes;
mod parse;
mod print;

pub(crate) use parse::{Parsed, parse};
pub(crate) use print::print;

/// What stands between the names of the halves of a dual pair.
const DUAL_JOINT: &str = "_X_";
/// What follows the names of the halves in VOPD3.
const VOPD3: &str = "_e96";
/// The operand flags of the two halves of a symbol's address, and of its GOT entry's.
const ADDRESS_FLAGS: [[&str; 2]; 2] =
    [["amdgpu-rel32-lo", "amdgpu-rel32-hi"], ["amdgpu-gotprel32-lo", "amdgpu-gotprel32-hi"]];
