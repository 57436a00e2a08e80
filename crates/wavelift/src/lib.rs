//! An AMD GPU compiler back end: LLVM IR in, loadable HSA code object out.
//!
//! ```
//! let ir = "define amdgpu_kernel void @fill(ptr addrspace(1) %out) {
//!     store i32 7, ptr addrspace(1) %out
//!     ret void
//! }";
//! let mut options = wavelift::Options::default();
//! options.target = Some("gfx942".parse()?);
//! let output = wavelift::compile(&[wavelift::Input::new("fill.ll", ir)], &options)?;
//!
//! assert!(output.bytes.starts_with(b"\x7fELF")); // ready for hipModuleLoadData
//! assert_eq!(output.kernels[0].name, "fill");
//! # Ok::<(), wavelift::Error>(())
//! ```
//!
//! The library keeps no global state, prints nothing and touches no file, so any number of threads may compile at once.
//!
//! # Cargo features
//!
//! `cli` is on by default and builds the `wavelift` command with its assembler and inspection tools. It turns on
//! `emulator`, which adds the module of that name. With `default-features = false` only the compiler is built.

#[cfg(feature = "emulator")]
pub mod emulator;
mod error;
mod linking;
mod options;
mod report;

pub use error::{Error, ErrorKind};
pub use options::{CodeObjectVersion, Format, Options, Target};
pub use report::{DynamicStack, DynamicStackCause, Kernel, PreloadedArgument};

use wavelift_codegen::output;

/// A module of LLVM IR, as text or bitcode.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    name: &'a str,
    contents: &'a [u8],
    is_library: bool,
}

impl<'a> Input<'a> {
    /// An input that messages call `name`. Its kind is recognized from its contents.
    pub fn new(name: &'a str, contents: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { name, contents: contents.as_ref(), is_library: false }
    }

    /// An input from which only the definitions that the others need are taken, such as ROCm's `ocml.bc`.
    pub fn library(name: &'a str, contents: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { is_library: true, ..Self::new(name, contents) }
    }
}

/// What [`compile`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The file, in the [`Format`] that was asked for.
    pub bytes: Vec<u8>,
    /// What each kernel uses, in the order of their definitions. Empty for a format that comes before machine code.
    pub kernels: Vec<Kernel>,
}

/// Links `inputs` and compiles them into one output. The same inputs and options give the same bytes.
///
/// # Errors
///
/// If an input is malformed, uses what wavelift does not support, or does not fit the processor.
pub fn compile(inputs: &[Input<'_>], options: &Options) -> Result<Output, Error> {
    let module = linking::read(inputs, options)?;
    let format = match options.format {
        Format::CodeObject => output::Format::Linked,
        Format::Relocatable => output::Format::Relocatable,
        Format::Assembly => output::Format::Assembly,
        Format::Ir => return Ok(Output { bytes: module.to_string().into_bytes(), kernels: Vec::new() }),
    };
    let options = wavelift_codegen::Options {
        lower: options.for_lowering(),
        format,
        jobs: options.threads.get(),
        verify: options.verify,
    };
    let output = wavelift_codegen::compile(module, &options).map_err(|error| {
        let source = inputs.iter().find(|input| input.name == error.file()).map_or(&[][..], |input| input.contents);
        Error::in_ir(ErrorKind::Compilation, error.with_source(source))
    })?;
    Ok(Output { bytes: output.bytes, kernels: output.kernels.into_iter().map(Kernel::new).collect() })
}
