//! Goes on from MIR text.

use wavelift_ir::Error;
use wavelift_lower::global_of;
use wavelift_mir::{Code, late, migrate, regalloc};
use wavelift_text::{Document, VERSION};

use crate::callees::Run;
use crate::function::{self, Body, located};
use crate::options::{Goal, Options, recorded_pass};
use crate::output::{self, Output};
use crate::passes::{Form, Pass};
use crate::program;
use crate::stopwatch::Stopwatch;

/// Goes on with the MIR file that messages call `file`: after `start_after`, else from where it stopped.
pub fn resume(
    mut document: Document,
    file: &str,
    options: &Options,
    start_after: Option<Pass>,
    goal: &Goal,
) -> Result<Output, Error> {
    let recorded = recorded_pass(document.after.as_deref(), Form::Mir, file)?;
    let is_virtual = document.functions.iter().any(|function| matches!(function.code, Code::Virtual(_)));
    let unrecorded = if is_virtual { Pass::SELECT } else { Pass::PROLOGEPILOG };
    let mut after = start_after.or(recorded).unwrap_or(unrecorded);
    let mut passes = goal.passes_after(after, file)?;
    let only_prints = matches!(goal, Goal::Passes(passes) if passes.is_empty());
    if !only_prints {
        // The late passes need the frame laid out, whatever the file says.
        let starts_late = matches!(goal, Goal::Passes(passes) if passes[0] > Pass::PROLOGEPILOG);
        verify(&document, if starts_late { after.max(Pass::PROLOGEPILOG) } else { after })?;
        let is_outdated = document.version < VERSION;
        if is_outdated {
            after = migrate(&mut document, after);
            passes = goal.passes_after(after, file)?;
        }
        if after <= Pass::BEFORE_ERRATA && (is_outdated || !matches!(goal, Goal::Passes(_))) {
            reopen(&mut document)?;
        }
    }
    let encodes = passes.pop_if(|last| *last == Pass::ENCODE).is_some();
    run_passes(&mut document, &passes, options)?;
    if encodes {
        return link(document, options);
    }
    if !passes.is_empty() {
        document.after = Some(passes.into_iter().fold(after, Pass::then).name().to_owned());
    }
    Ok(program::text(document))
}

fn verify(document: &Document, after: Pass) -> Result<(), Error> {
    document.functions.iter().try_for_each(|function| {
        let own = &document.plan.functions[function.planned];
        let verified = match &function.code {
            Code::Virtual(code) => regalloc::verify(code),
            Code::Physical(code) => late::verify(code, after >= Pass::PROLOGEPILOG),
        };
        verified.map_err(located(&document.module, own))
    })
}

/// Returns the pass to go on after. Code of version 1 may break rules that were not known then, so it goes through the
/// passes for those again.
fn migrate(document: &mut Document, after: Pass) -> Pass {
    for function in &mut document.functions {
        if let Code::Virtual(code) = &mut function.code {
            migrate::from_version_1(code);
        }
    }
    let after = after.min(Pass::BEFORE_ERRATA);
    (document.version, document.after) = (VERSION, Some(after.name().to_owned()));
    after
}

fn reopen(document: &mut Document) -> Result<(), Error> {
    for function in &mut document.functions {
        if let Code::Physical(code) = &mut function.code {
            late::reopen(code).map_err(located(&document.module, &document.plan.functions[function.planned]))?;
        }
    }
    Ok(())
}

/// Anyone may have written the functions, so they are checked after each pass.
fn run_passes(document: &mut Document, passes: &[Pass], options: &Options) -> Result<(), Error> {
    let Document { module, plan, functions, .. } = &*document;
    let bodies =
        Run { module, plan, passes, verifies: true, jobs: options.jobs }.all(&mut Stopwatch::default(), |index| {
            let position = functions.binary_search_by_key(&index, |function| function.planned);
            Ok(position.ok().map(|position| functions[position].code.clone().into()))
        })?;
    for (function, code) in document.functions.iter_mut().zip(bodies.into_iter().filter_map(Body::into_machine)) {
        function.code = code;
        if !passes.is_empty() {
            function.info.forget_those_of_the_code();
        }
    }
    Ok(())
}

fn link(document: Document, options: &Options) -> Result<Output, Error> {
    document.functions.iter().try_for_each(|function| document.check_entry(function))?;
    let Document { module, plan, functions, .. } = document;
    let mut functions = functions.into_iter().peekable();
    let mut compiled = Vec::new();
    for (index, own) in plan.functions.iter().enumerate() {
        let Some(function) = functions.next_if(|function| function.planned == index) else {
            return Err(Error::at_global(&module, global_of(own.symbol), "the MIR has no machine function for it"));
        };
        let body = function::run_passes(function.code.into(), &[Pass::ENCODE], true, &mut Stopwatch::default());
        compiled.extend(body.map_err(located(&module, own))?.into_encoded());
    }
    output::write(&module, &plan, &compiled, options.format, options.with_assembly)
}
