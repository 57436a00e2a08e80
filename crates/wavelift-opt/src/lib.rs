//! A small middle end, for front ends that emit unoptimized LLVM IR.
//!
//! It does what the back end cannot: it removes calls, memory traffic and loops, and finds address spaces. Arithmetic
//! is folded only as far as that needs, since LIR's builder does the rest. `pipeline.rs` lists the passes.

mod analysis;
mod cfg;
mod driver;
mod fold;
mod function;
mod intrinsics;
mod passes;
mod pipeline;

pub use passes::dead_symbols::remove_dead_symbols;
pub use pipeline::{infer_attributes, optimize, run_passes};

/// The choices that are not part of the module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The code object version, which places the hidden arguments, if the module has no flag for it.
    pub code_object_version: Option<u8>,
    /// Run the IR verifier after each pass.
    pub verify: bool,
    /// Leave each function as it is after its first run of the pass of this name.
    pub stop_after: Option<&'static str>,
    /// How many threads may work, with the calling one. The result does not depend on it.
    pub threads: usize,
}
