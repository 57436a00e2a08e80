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

// The command uses the library by its public names, as any other program does.
#[cfg(feature = "cli")]
extern crate self as wavelift;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod command;
mod compiler;
#[cfg(feature = "emulator")]
pub mod emulator;
mod error;
#[cfg(feature = "inspect")]
pub mod inspect;
mod linking;
mod options;
mod overrides;
mod report;

pub use compiler::Compiler;
pub use error::{Error, ErrorKind};
pub use options::{CodeObjectVersion, Format, Options, Pass, Target};
pub use report::{DynamicStack, DynamicStackCause, Kernel, PreloadedArgument};

#[cfg(all(doctest, feature = "emulator", feature = "inspect"))]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;

use wavelift_pipeline::{Form, Stopwatch, lir, mir, output};

/// A module of LLVM IR, as text or bitcode, or the text of LIR or machine IR.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    name: &'a str,
    contents: &'a [u8],
    is_library: bool,
    /// What a [`Compiler`] has read from a library.
    module: Option<&'a wavelift_ir::Module>,
}

impl<'a> Input<'a> {
    /// An input that messages call `name`. Its kind is recognized from its contents.
    pub fn new(name: &'a str, contents: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { name, contents: contents.as_ref(), is_library: false, module: None }
    }

    /// An input from which only the definitions that the others need are taken, such as ROCm's `ocml.bc`.
    pub fn library(name: &'a str, contents: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { is_library: true, ..Self::new(name, contents) }
    }

    /// What its contents are taken for: [`Format::Ir`], [`Format::Lir`] or [`Format::Mir`].
    pub fn format(&self) -> Format {
        Format::of(self.form())
    }

    fn form(&self) -> Form {
        if wavelift_text::is_mir(self.contents) {
            Form::Mir
        } else if wavelift_text::lir::is_lir(self.contents) {
            Form::Lir
        } else {
            Form::Ir
        }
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
    let mut watch = Stopwatch::new(options.time_passes);
    let output =
        wavelift_target::with_ieee_arithmetic(|| match inputs.iter().find(|input| input.form() != Form::Ir) {
            None => compile_ir(inputs, options, &mut watch),
            Some(input) if inputs.len() > 1 => {
                let (name, form) = (input.name, input.form());
                Err(Error::in_options(format_args!("{name} is {form}, which cannot be linked with other inputs")))
            }
            Some(input) => resume(input, options),
        })?;
    let kernels = output.kernels.into_iter().map(Kernel::new).collect();
    Ok(Output { bytes: output.bytes, assembly: output.assembly, kernels, times: watch.totals })
}

fn compile_ir(inputs: &[Input<'_>], options: &Options, watch: &mut Stopwatch) -> Result<output::Output, Error> {
    let goal = options.goal(Form::Ir)?;
    let module = linking::read(inputs, options)?;
    watch.lap("read");
    wavelift_pipeline::compile(module, &options.for_pipeline(), &goal, watch).map_err(|error| failure(inputs, error))
}

/// Goes on with an input that is LIR or MIR.
fn resume(input: &Input<'_>, options: &Options) -> Result<output::Output, Error> {
    let (Input { name, contents, .. }, form) = (*input, input.form());
    let (goal, for_pipeline) = (options.goal(form)?, options.for_pipeline());
    if options.contract || !options.features.is_empty() {
        return Err(Error::in_options(format_args!("features and contraction apply to IR, and {form} has both fixed")));
    }
    let start_after = options.start_after.map(|pass| pass.0);
    let unreadable = |error| Error::in_ir(ErrorKind::Input, error);
    let shows_ir = options.format == Format::Ir && options.stop_after.is_none();
    let text =
        |module: wavelift_ir::Module| Ok(output::Output { bytes: module.to_string().into(), ..Default::default() });
    let output = if form == Form::Lir {
        let document = wavelift_text::lir::read(contents, name, &for_pipeline.lower).map_err(unreadable)?;
        if shows_ir { text(document.module) } else { lir::resume(document, name, &for_pipeline, start_after, &goal) }
    } else {
        let document = wavelift_text::read(contents, name, &for_pipeline.lower).map_err(unreadable)?;
        if shows_ir { text(document.module) } else { mir::resume(document, name, &for_pipeline, start_after, &goal) }
    };
    output.map_err(|error| failure(&[*input], error))
}

/// An error of the pipeline, with the line of the input that it points at.
fn failure(inputs: &[Input<'_>], error: wavelift_ir::Error) -> Error {
    let source = inputs.iter().find(|input| input.name == error.file()).map_or(&[][..], |input| input.contents);
    Error::in_ir(ErrorKind::Compilation, error.with_source(source))
}
