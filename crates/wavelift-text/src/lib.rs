//! The text forms: machine IR in the YAML format of LLVM's MIR, which `docs/mir.md` describes, and [`lir`].
//!
//! Printing, reading and printing again gives the same text, and what is read compiles to the same code as what was
//! printed. Reading checks the syntax and every reference, but not the rules of the machine IR.
//!
//! Internal to `wavelift`: nothing here is stable between releases. The format is.

mod body;
mod cursor;
mod frame;
mod function;
mod function_info;
mod generic;
mod header;
pub mod lir;
mod llvm;
mod names;
mod phys_body;
mod read;
mod registers;
mod source;
mod virt_body;
mod yaml;

use std::fmt;

use wavelift_ir::Module;
use wavelift_lower::{ModulePlan, Options};
use wavelift_mir::Code;

pub use function_info::Given;
pub use header::VERSION;
pub use read::{is_mir, read};

/// A module whose functions are machine IR. It displays as a MIR file.
pub struct Document {
    /// The version of the format that its functions are in.
    pub version: u32,
    /// The IR, as [`wavelift_lower::prepare`] left it. For a file without IR, an empty function for each of its own.
    pub module: Module,
    /// Whether the IR is part of the file.
    pub has_ir: bool,
    /// The options that the plan was made with.
    pub options: Options,
    /// The plan of the module.
    pub plan: ModulePlan,
    /// The last pass that the functions have been through, if that is known.
    pub after: Option<String>,
    /// The functions, in the order of the plan. A file may leave some out.
    pub functions: Vec<MachineFunction>,
}

/// One function of a [`Document`].
#[derive(Clone, Debug)]
pub struct MachineFunction {
    /// Its index in [`ModulePlan::functions`].
    pub planned: usize,
    /// Its code.
    pub code: Code,
    /// What its `machineFunctionInfo` said.
    pub info: Given,
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        header::print(f, self)?;
        if self.has_ir {
            writeln!(f, "--- |")?;
            // A comment comes first, since YAML takes the indentation from the first line and LLVM needs one.
            writeln!(f, "  ; The module, as code generation sees it.")?;
            for line in self.module.to_string().lines() {
                writeln!(f, "{}{line}", if line.is_empty() { "" } else { "  " })?;
            }
            writeln!(f, "...")?;
        }
        self.functions.iter().try_for_each(|each| function::print(f, self, each))
    }
}
