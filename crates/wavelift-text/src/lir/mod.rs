//! LIR as text. `docs/lir.md` describes it. Unlike MIR it is not a stored format, and may change in any release.
//!
//! Printing, reading and printing again gives the same text. What is read has been verified.

mod code;
mod print;
mod read;
mod words;

use std::fmt;

use wavelift_ir::Module;
use wavelift_lir::Unit;
use wavelift_lower::{ModulePlan, Options};

pub use self::read::{is_lir, read};
pub use self::words::Names;
use crate::header;

/// A module whose functions are LIR. It displays as a LIR file.
pub struct Document {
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
    /// One for each function of the plan.
    pub functions: Vec<(Unit, Names)>,
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(words::FIRST_WORD)?;
        header::print_options(f, self.after.as_deref(), &self.options)?;
        self.functions.iter().try_for_each(|(unit, names)| print::function(f, &self.module, unit, names))?;
        if self.has_ir { write!(f, "\n{}\n{}", words::IR_LABEL, self.module) } else { Ok(()) }
    }
}
