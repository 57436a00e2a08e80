//! An assembler and a disassembler for AMD GPU code objects, in LLVM's syntax.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod assemble;
mod disassemble;
mod specifiers;

pub use assemble::{AssembleError, Options, assemble, assemble_raw};
pub use disassemble::{DisassembleError, disassemble, disassemble_raw};
