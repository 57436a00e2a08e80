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
//! With `default-features = false` only the compiler is built. `emulator` and `inspect` each add the module of that
//! name. `cli`, which is on by default, turns both on and builds the `wavelift` command.

#[cfg(feature = "emulator")]
pub mod emulator;
mod error;
#[cfg(feature = "inspect")]
pub mod inspect;
mod linking;
mod options;
mod overrides;
mod report;

pub use error::{Error, ErrorKind};
pub use options::{CodeObjectVersion, Format, Options, Pass, Target};
pub use report::{DynamicStack, DynamicStackCause, Kernel, PreloadedArgument};

#[cfg(all(doctest, feature = "emulator", feature = "inspect"))]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;

use wavelift_pipeline::mir::{self, Goal};

/// A module of LLVM IR, as text or bitcode, or of machine IR.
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
    /// With [`Options::with_assembly`], the text that [`Format::Assembly`] gives.
    pub assembly: Option<String>,
    /// What each kernel uses, in the order of their definitions. Empty for a format that comes before machine code.
    pub kernels: Vec<Kernel>,
    /// With [`Options::time_passes`], how long each step from IR to machine code took, summed over functions and
    /// threads. The names are for people, and may change.
    pub times: Vec<(&'static str, std::time::Duration)>,
}

impl Output {
    /// [`Output::kernels`] as text for people.
    pub fn report(&self) -> String {
        self.kernels.iter().map(|kernel| kernel.to_string() + "\n").collect()
    }
}

/// Links `inputs` and compiles them into one output. The same inputs and options give the same bytes.
///
/// # Errors
///
/// If an input is malformed, uses what wavelift does not support, or does not fit the processor.
pub fn compile(inputs: &[Input<'_>], options: &Options) -> Result<Output, Error> {
    options.check_passes()?;
    let for_codegen = options.for_codegen();
    let mut watch = wavelift_pipeline::Stopwatch::new(options.time_passes);
    let failed = |error: wavelift_ir::Error| {
        let source = inputs.iter().find(|input| input.name == error.file()).map_or(&[][..], |input| input.contents);
        Error::in_ir(ErrorKind::Compilation, error.with_source(source))
    };
    let text =
        |text: String| Ok(Output { bytes: text.into_bytes(), assembly: None, kernels: Vec::new(), times: Vec::new() });
    let output = if let Some(input) = inputs.iter().find(|input| wavelift_mir_text::is_mir(input.contents)) {
        if inputs.len() > 1 {
            return Err(Error::in_options(format_args!(
                "{} is MIR, which cannot be linked with other inputs",
                input.name
            )));
        }
        if options.contract || !options.features.is_empty() {
            return Err(Error::in_options("features and contraction apply to IR, and MIR has both fixed"));
        }
        let document = wavelift_mir_text::read(input.contents, input.name, &for_codegen.lower)
            .map_err(|error| Error::in_ir(ErrorKind::Input, error))?;
        let goal = match (options.format, &options.only_passes) {
            (Format::Ir, _) => return text(document.module.to_string()),
            (Format::Mir, Some(passes)) => Goal::Passes(passes.iter().map(|pass| pass.0).collect()),
            (Format::Mir, None) => Goal::Mir(options.stop_after.map(|pass| pass.0)),
            _ => Goal::Object,
        };
        mir::resume(document, input.name, &for_codegen, options.start_after.map(|pass| pass.0), &goal)
            .map_err(failed)?
    } else {
        if options.start_after.is_some() || options.only_passes.is_some() {
            return Err(Error::in_options("starting after a pass, or running only some, needs an input that is MIR"));
        }
        let mut module = linking::read(inputs, options)?;
        watch.lap("read");
        if options.optimize {
            wavelift_opt::optimize(&mut module, &options.for_optimizer(), &mut |pass| watch.lap(pass))
                .map_err(failed)?;
        }
        match options.format {
            Format::Ir => return text(module.to_string()),
            Format::Mir => {
                return text(mir::emit(module, &for_codegen, options.stop_after.map(|pass| pass.0)).map_err(failed)?);
            }
            _ => wavelift_pipeline::compile(module, &for_codegen, &mut watch).map_err(failed)?,
        }
    };
    Ok(Output {
        bytes: output.bytes,
        assembly: output.assembly,
        kernels: output.kernels.into_iter().map(Kernel::new).collect(),
        times: watch.totals,
    })
}
