//! Runs the pipeline on LLVM IR.

use wavelift_ir::{Error, Module};
use wavelift_lir::Unit;
use wavelift_lower::ModulePlan;

use crate::callees::Run;
use crate::function::{self, Body};
use crate::options::{Goal, Options};
use crate::output::{Format, Output};
use crate::passes::{Form, Pass, Step};
use crate::program::{self, Program};
use crate::stopwatch::Stopwatch;

/// Takes a verified module as far as `goal`.
pub fn compile(mut module: Module, options: &Options, goal: &Goal, watch: &mut Stopwatch) -> Result<Output, Error> {
    if options.optimize {
        match *goal {
            Goal::After(last) if matches!(last.step(), Step::Read) => {}
            Goal::After(last) if matches!(last.step(), Step::Ir) => optimize(&mut module, options, Some(last), watch)?,
            _ => optimize(&mut module, options, None, watch)?,
        }
    }
    let passes: Vec<Pass> = match goal {
        Goal::After(last) => Pass::last_in(Form::Ir).up_to(*last).collect(),
        Goal::Passes(passes) => {
            let (on_ir, rest) = passes.split_at(passes.iter().take_while(|pass| pass.output() == Form::Ir).count());
            run_alone(&mut module, on_ir, options, watch)?;
            rest.to_vec()
        }
    };
    if passes.is_empty() { Ok(program::text(module)) } else { lower_and_run(module, &passes, options, watch) }
}

fn optimize(module: &mut Module, options: &Options, last: Option<Pass>, watch: &mut Stopwatch) -> Result<(), Error> {
    let (code_object_version, verify) = (options.lower.code_object_version, options.verify);
    let (stop_after, threads) = (last.map(Pass::name), options.jobs);
    let options = wavelift_opt::Options { code_object_version, verify, stop_after, threads };
    wavelift_opt::optimize(module, &options, &mut |pass| watch.lap(pass))
}

fn run_alone(module: &mut Module, passes: &[Pass], options: &Options, watch: &mut Stopwatch) -> Result<(), Error> {
    // The optimizer takes each function through a whole run of its passes, since callees must come first.
    for run in passes.chunk_by(|first, second| matches!((first.step(), second.step()), (Step::Ir, Step::Ir))) {
        match run[0].step() {
            Step::Ir => wavelift_opt::run_passes(module, &Vec::from_iter(run.iter().map(|pass| pass.name())))?,
            Step::Optimize => optimize(module, options, None, watch)?,
            _ => {}
        }
    }
    Ok(())
}

/// `passes` start with `lower`.
fn lower_and_run(
    mut module: Module,
    passes: &[Pass],
    options: &Options,
    watch: &mut Stopwatch,
) -> Result<Output, Error> {
    // Assembly is for another linker to finish.
    let needs_both = options.with_assembly && !options.lower.relocatable;
    let compiled_apart = (needs_both && wavelift_lower::depends_on_linking(&module)).then(|| module.clone());
    wavelift_lower::prepare(&mut module, &options.lower)?;
    let plan = ModulePlan::new(&module, &options.lower)?;
    watch.lap("plan");
    let run = Run { module: &module, plan: &plan, passes, verifies: options.verify, jobs: options.jobs };
    let bodies = run.all(watch, |index| {
        let lowered = wavelift_lower::lower_function(&module, &plan, &plan.functions[index], function::allocate_piece)?;
        Ok(Some(Body::Lir(Unit::new(lowered))))
    })?;

    let after = passes.iter().copied().fold(Pass::LOWER, Pass::then);
    let with_assembly = options.with_assembly && compiled_apart.is_none();
    let program = Program { module, has_ir: true, options: options.lower, plan, bodies, names: Vec::new() };
    let mut output = program.write(after, &Options { with_assembly, ..*options })?;
    watch.lap("output");
    if let Some(source) = compiled_apart {
        let lower = wavelift_lower::Options { relocatable: true, ..options.lower };
        let options = Options { lower, format: Format::Relocatable, ..*options };
        output.assembly = lower_and_run(source, passes, &options, watch)?.assembly;
    }
    Ok(output)
}
