//! Tests of the assembler and the disassembler through the crate's interface.

mod against_llvm;
mod assemble;
mod disassemble;
mod errors;

use wavelift_asm::{AssembleError, Options};

/// A kernel that calls a function and reads two tables, one through the GOT.
const KERNEL: &str = include_str!("kernel.s");

fn options(target: &str) -> Options<'static> {
    Options { file_name: "k.s", target: target.parse().ok(), wave: None }
}

fn try_raw(source: &str) -> Result<Vec<u8>, AssembleError> {
    wavelift_asm::assemble_raw(source.as_bytes(), &options("gfx942"))
}

fn raw(source: &str) -> Vec<u8> {
    try_raw(source).unwrap_or_else(|error| panic!("{error}"))
}

fn object(source: &str) -> wavelift_object::write::Object {
    wavelift_asm::assemble(source.as_bytes(), &options("")).unwrap_or_else(|error| panic!("{error}"))
}

fn linked(source: &str) -> Vec<u8> {
    object(source).to_linked().unwrap()
}

fn listing(file: &[u8]) -> String {
    wavelift_asm::disassemble(file, None, None, None).unwrap()
}
