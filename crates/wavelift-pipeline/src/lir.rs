//! Goes on from LIR text.

use wavelift_ir::{Error, parallel};
use wavelift_text::lir::Document;

use crate::function::{self, Body, located};
use crate::options::{Goal, Options, recorded_pass};
use crate::output::Output;
use crate::passes::{Form, Pass};
use crate::program::Program;
use crate::stopwatch::Stopwatch;

/// Goes on with the LIR file that messages call `file`: after `start_after`, else from where it stopped.
pub fn resume(
    document: Document,
    file: &str,
    options: &Options,
    start_after: Option<Pass>,
    goal: &Goal,
) -> Result<Output, Error> {
    let recorded = recorded_pass(document.after.as_deref(), Form::Lir, file)?;
    let start = start_after.or(recorded).unwrap_or(Pass::LOWER);
    let passes = goal.passes_after(start, file)?;
    let Document { module, has_ir, options: planned_with, plan, functions, .. } = document;
    let (units, names): (Vec<_>, Vec<_>) = functions.into_iter().unzip();
    // Anyone may have written the functions, so they are checked after each pass.
    let bodies =
        parallel::try_map(&Vec::from_iter(units.iter().zip(&plan.functions)), options.jobs, |&(unit, own)| {
            function::run_passes(Body::Lir(unit.clone()), &passes, true, &mut Stopwatch::default())
                .map_err(located(&module, own))
        })?;
    let after = passes.into_iter().fold(start, Pass::then);
    Program { module, has_ir, options: planned_with, plan, bodies, names }.write(after, options)
}
