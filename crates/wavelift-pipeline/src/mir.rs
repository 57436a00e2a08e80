//! Runs part of the pipeline: up to MIR text, or on from it.

use wavelift_ir::{Error, Module, parallel};
use wavelift_lower::{ModulePlan, global_of};
use wavelift_mir::{Code, late, migrate};
use wavelift_mir_text::{Document, MachineFunction, VERSION};

use crate::Stopwatch;
use crate::output::{self, Output};
use crate::pipeline::{self, Options, Pass, located};

/// Where a run on MIR ends.
#[derive(Clone, Debug)]
pub enum Goal {
    /// In the format of the options.
    Object,
    /// As MIR after this pass, or after the last.
    Mir(Option<Pass>),
    /// As MIR after just these passes.
    Passes(Vec<Pass>),
}

/// Compiles a verified module to MIR text, up to `stop_after` or through the last pass.
pub fn emit(mut module: Module, options: &Options, stop_after: Option<Pass>) -> Result<String, Error> {
    let last = stop_after.unwrap_or(Pass::LAST);
    wavelift_lower::prepare(&mut module, &options.lower)?;
    let plan = ModulePlan::new(&module, &options.lower)?;
    let codes = parallel::try_map(&plan.functions, options.jobs, |own| {
        let code = pipeline::select(&module, &plan, own, &mut Stopwatch::default())?;
        pipeline::run_passes(code, Pass::SELECT.up_to(last), options, &mut Stopwatch::default())
            .map_err(located(&module, own))
    })?;
    let functions = codes.into_iter().enumerate().map(|(planned, code)| MachineFunction {
        planned,
        code,
        info: Default::default(),
    });
    let (functions, after) = (functions.collect(), Some(last.name().to_owned()));
    Ok(Document { version: VERSION, module, has_ir: true, options: options.lower, plan, after, functions }.to_string())
}

/// Goes on with the MIR file that messages call `file`: after `start_after`, else from where it stopped.
pub fn resume(
    mut document: Document,
    file: &str,
    options: &Options,
    start_after: Option<Pass>,
    goal: &Goal,
) -> Result<Output, Error> {
    let recorded = document.after.as_deref().map(|name| {
        Pass::named(name)
            .ok_or_else(|| Error::in_file(file, format_args!("the MIR is from after an unknown pass, {name}")))
    });
    let is_virtual = document.functions.iter().any(|function| matches!(function.code, Code::Virtual(_)));
    let unrecorded = if is_virtual { Pass::SELECT } else { Pass::PROLOGEPILOG };
    let mut after = start_after.or(recorded.transpose()?).unwrap_or(unrecorded);
    if let Goal::Mir(Some(last)) = goal
        && *last < after
    {
        let message = format_args!("cannot stop after {}: the MIR is from after {}", last.name(), after.name());
        return Err(Error::in_file(file, message));
    }
    let only_prints = matches!(goal, Goal::Passes(passes) if passes.is_empty());
    if !only_prints {
        // The late passes need the frame laid out, whatever the file says.
        let starts_late = matches!(goal, Goal::Passes(passes) if passes[0] > Pass::PROLOGEPILOG);
        verify(&document, if starts_late { after.max(Pass::PROLOGEPILOG) } else { after })?;
        let is_outdated = document.version < VERSION;
        if is_outdated {
            after = migrate(&mut document, after);
        }
        if after <= Pass::before_errata() && (is_outdated || !matches!(goal, Goal::Passes(_))) {
            reopen(&mut document)?;
        }
    }
    let passes: Vec<_> = match goal {
        Goal::Mir(Some(last)) => after.up_to(*last).collect(),
        Goal::Object | Goal::Mir(None) => after.up_to(Pass::LAST).collect(),
        Goal::Passes(passes) => passes.clone(),
    };
    run_passes(&mut document, &passes, options)?;
    if let Goal::Object = goal {
        return link(document, options);
    }
    // A pass that was left out is still to come, whatever has run since.
    for pass in passes {
        after = after.up_to(pass).next().filter(|&next| next == pass).unwrap_or(after.min(pass));
        document.after = Some(after.name().to_owned());
    }
    Ok(Output { bytes: document.to_string().into_bytes(), ..Output::default() })
}

fn verify(document: &Document, after: Pass) -> Result<(), Error> {
    document.functions.iter().try_for_each(|function| {
        let own = &document.plan.functions[function.planned];
        pipeline::verify(&function.code, after).map_err(located(&document.module, own))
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
    let after = after.min(Pass::before_errata());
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
    let options = Options { verify: true, ..*options };
    let codes = parallel::try_map(&document.functions, options.jobs, |function| {
        pipeline::run_passes(function.code.clone(), passes.iter().copied(), &options, &mut Stopwatch::default())
            .map_err(located(&document.module, &document.plan.functions[function.planned]))
    })?;
    for (function, code) in document.functions.iter_mut().zip(codes) {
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
        compiled.push(pipeline::encode(function.code).map_err(located(&module, own))?);
    }
    output::write(&module, &plan, &compiled, options.format, options.with_assembly)
}
