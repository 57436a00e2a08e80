//! How to compile, and how far.

use wavelift_ir::Error;

use crate::output::Format;
use crate::passes::{Form, Pass};

/// How to compile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The target and the ABI.
    pub lower: wavelift_lower::Options,
    /// Run the optimizer on an input that is IR.
    pub optimize: bool,
    /// The kind of file to write.
    pub format: Format,
    /// Also give what [`Format::Assembly`] would.
    pub with_assembly: bool,
    /// How many functions to compile at once.
    pub jobs: usize,
    /// Check the compiler's own work between passes. A build with debug assertions always does, from `lower` on.
    pub verify: bool,
}

/// Where a run ends. It gives text in the form that holds there, or machine code in the format of the options.
#[derive(Clone, Debug)]
pub enum Goal {
    /// After this pass.
    After(Pass),
    /// After just these passes, each of which takes the form that the one before leaves.
    Passes(Vec<Pass>),
}

impl Goal {
    /// After the last pass that leaves a program in `form`.
    pub fn end_of(form: Form) -> Self {
        Self::After(Pass::last_in(form))
    }

    /// The passes to run on the LIR or MIR in `file`, which has been through those up to `after`.
    pub(crate) fn passes_after(&self, after: Pass, file: &str) -> Result<Vec<Pass>, Error> {
        match *self {
            Self::After(last) if last < after => {
                let (last, form, after) = (last.name(), after.output(), after.name());
                Err(Error::in_file(file, format_args!("cannot stop after {last}: the {form} is from after {after}")))
            }
            Self::After(last) => Ok(after.up_to(last).collect()),
            Self::Passes(ref passes) => Ok(passes.clone()),
        }
    }
}

/// The pass that `file`, which is in `form`, says that it is from after.
pub(crate) fn recorded_pass(name: Option<&str>, form: Form, file: &str) -> Result<Option<Pass>, Error> {
    let known = |name| {
        Pass::named(name)
            .filter(|pass| pass.output() == form)
            .ok_or_else(|| Error::in_file(file, format_args!("the {form} is from after an unknown pass, {name}")))
    };
    name.map(known).transpose()
}
