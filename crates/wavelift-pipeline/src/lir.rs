//! Goes on from LIR text.

use wavelift_ir::Error;
use wavelift_text::lir::Document;

use crate::callees::Run;
use crate::function::Body;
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
    let run = Run { module: &module, plan: &plan, passes: &passes, verifies: true, jobs: options.jobs };
    let bodies = run.all(&mut Stopwatch::default(), |index| Ok(units.get(index).cloned().map(Body::Lir)))?;
    let after = passes.into_iter().fold(start, Pass::then);
    Program { module, has_ir, options: planned_with, plan, bodies, names }.write(after, options)
}
