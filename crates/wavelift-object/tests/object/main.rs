//! Writing, reading and linking, on their own and against LLVM.

mod descriptor;
mod linking;
mod llvm;
mod metadata;
mod sample;
