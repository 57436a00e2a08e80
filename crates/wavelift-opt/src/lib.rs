//! A small middle end, for front ends that emit unoptimized LLVM IR.

mod dead_symbols;

use wavelift_ir::{Error, Module};

/// The choices that are not part of the module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The code object version, which places the hidden arguments, if the module has no flag for it.
    pub code_object_version: Option<u8>,
    /// Run the IR verifier after each pass.
    pub verify: bool,
}

/// Optimizes a verified module. `finished` is told the name of each pass as it ends.
///
/// # Errors
/// Only with [`Options::verify`], if a pass has broken the IR.
pub fn optimize(module: &mut Module, options: &Options, finished: &mut dyn FnMut(&'static str)) -> Result<(), Error> {
    dead_symbols::remove_dead_symbols(module);
    finished("dead-symbols");
    if options.verify { wavelift_ir::verify(module) } else { Ok(()) }
}
