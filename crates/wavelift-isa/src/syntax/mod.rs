//! LLVM's assembly syntax.

mod immediate;
mod names;
mod order;
mod print;
