//! From compiled functions to the output file.
//!
//! Resources are summed over the call graph, each kernel's descriptor and metadata are finished, and everything is
//! placed in sections. The result is written as ELF, or printed as assembly that gives the same bytes.

mod assembly;
mod image;
mod kernel;
mod lines;
mod resources;

use wavelift_ir::{Error, Module};
use wavelift_lower::ModulePlan;
use wavelift_mir::Symbol;
use wavelift_mir::context::Footprint;
use wavelift_mir::encoded::Encoded;
use wavelift_mir::phys::Usage;

pub use kernel::{KernelReport, StackReport};
pub use wavelift_lower::{DynamicStackCause, PreloadedArgument};

/// What is kept of a function once it is compiled.
#[derive(Clone, Debug)]
pub struct CompiledFunction {
    /// What it uses, without its callees.
    pub usage: Usage,
    /// Its code.
    pub encoded: Encoded,
    /// The callees that it takes to keep within a footprint.
    pub assumed: Vec<(Symbol, Footprint)>,
}

/// The kind of file to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// A code object that is ready to load.
    #[default]
    Linked,
    /// A relocatable, for ld.lld.
    Relocatable,
    /// Assembly in LLVM's syntax.
    Assembly,
}

/// The result of compiling a module.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The file.
    pub bytes: Vec<u8>,
    /// The assembly, if it was asked for beside the file.
    pub assembly: Option<String>,
    /// What each kernel uses, in the module's order.
    pub kernels: Vec<KernelReport>,
}

/// Writes a module whose `functions` are those of `plan`, in the same order.
pub fn write(
    module: &Module,
    plan: &ModulePlan,
    functions: &[CompiledFunction],
    format: Format,
    with_assembly: bool,
) -> Result<Output, Error> {
    resources::check_footprints(module, plan, functions)?;
    let mut image = image::Image::new(module, plan, functions, format)?;
    if format != Format::Assembly {
        image.object.add_line_tables([(image::TEXT, &image.lines.table)]).map_err(|error| image.explain(&error))?;
    }
    let bytes = match format {
        Format::Linked => image.object.to_linked().map_err(|error| image.explain(&error))?,
        Format::Relocatable => image.object.to_relocatable().map_err(|error| image.explain(&error))?,
        Format::Assembly => assembly::print(&image)?.into_bytes(),
    };
    let print = || assembly::print(&image::Image::new(module, plan, functions, Format::Assembly)?);
    let assembly = with_assembly.then(print).transpose()?;
    Ok(Output { bytes, assembly, kernels: image.kernels.into_iter().map(|kernel| kernel.report).collect() })
}
