//! Writes out a module in whichever form its functions have reached.

use wavelift_ir::{Error, Module};
use wavelift_lower::ModulePlan;
use wavelift_text::lir::{self, Names};
use wavelift_text::{Document, MachineFunction, VERSION};

use crate::function::Body;
use crate::options::Options;
use crate::output::{self, Output};
use crate::passes::{Form, Pass};

/// A module that has been lowered.
pub(crate) struct Program {
    pub module: Module,
    /// Whether the IR came from the user, and is not just a stand-in.
    pub has_ir: bool,
    /// What the plan was made with.
    pub options: wavelift_lower::Options,
    pub plan: ModulePlan,
    /// One for each function of the plan.
    pub bodies: Vec<Body>,
    /// What a file called the values of each function.
    pub names: Vec<Names>,
}

impl Program {
    /// The functions are from after the pass `after`.
    pub fn write(self, after: Pass, output: &Options) -> Result<Output, Error> {
        let Self { module, has_ir, options, plan, bodies, names } = self;
        let (form, bodies, after) = (after.output(), bodies.into_iter(), || Some(after.name().to_owned()));
        Ok(match form {
            Form::Ir => text(module),
            Form::Lir => {
                let names = names.into_iter().chain(std::iter::repeat_with(Names::default));
                let functions = bodies.filter_map(Body::into_lir).zip(names).collect();
                text(lir::Document { module, has_ir, options, plan, after: after(), functions })
            }
            Form::Mir => {
                let function = |(planned, code)| MachineFunction { planned, code, info: Default::default() };
                let functions = bodies.filter_map(Body::into_machine).enumerate().map(function).collect();
                text(Document { version: VERSION, module, has_ir, options, plan, after: after(), functions })
            }
            Form::Code => {
                let functions: Vec<_> = bodies.filter_map(Body::into_encoded).collect();
                output::write(&module, &plan, &functions, output.format, output.with_assembly)?
            }
        })
    }
}

pub(crate) fn text(contents: impl ToString) -> Output {
    Output { bytes: contents.to_string().into_bytes(), ..Output::default() }
}
