//! The whole pipeline, from top to bottom.

use wavelift_ir::{Error, Inst, Module};
use wavelift_lower::{FunctionPlan, ModulePlan, global_of};
use wavelift_mir::{Origin, late, phys, regalloc, virt};

use crate::output::{self, CompiledFunction, Format, Output};
use crate::parallel;

/// How to compile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The target and the ABI.
    pub lower: wavelift_lower::Options,
    /// The kind of file to write.
    pub format: Format,
    /// How many functions to compile at once.
    pub jobs: usize,
    /// Check the compiler's own work between passes. A build with debug assertions always does.
    pub verify: bool,
}

/// Compiles a verified module.
pub fn compile(mut module: Module, options: &Options) -> Result<Output, Error> {
    wavelift_lower::prepare(&mut module, &options.lower)?;
    let plan = ModulePlan::new(&module, &options.lower)?;
    let compile = |function: &FunctionPlan| compile_function(&module, &plan, function, options);
    let functions = parallel::try_map(&plan.functions, options.jobs, compile)?;
    output::write(&module, &plan, &functions, options.format)
}

fn compile_function(
    module: &Module,
    plan: &ModulePlan,
    own: &FunctionPlan,
    options: &Options,
) -> Result<CompiledFunction, Error> {
    let function = wavelift_lower::lower_function(module, plan, own)?;
    let function = wavelift_lir::to_machine_ir(function, &mut |_| ());
    run_machine_passes(function, options.verify || cfg!(debug_assertions)).map_err(|error| match error.origin {
        Origin::NONE => Error::at_global(module, global_of(own.symbol), error),
        Origin(inst) => Error::at_inst(module, global_of(own.symbol), Inst::from_u32(inst), error),
    })
}

fn run_machine_passes(function: virt::Function, verify: bool) -> Result<CompiledFunction, wavelift_mir::Error> {
    let mut function = allocate_and_lay_out_frame(function, verify)?;
    for (_, pass) in late::PASSES {
        pass(&mut function);
    }
    if verify {
        late::verify(&function)?;
    }
    Ok(CompiledFunction { encoded: late::encode(&function)?, usage: function.usage })
}

fn allocate_and_lay_out_frame(
    mut function: virt::Function,
    verify: bool,
) -> Result<phys::Function, wavelift_mir::Error> {
    wavelift_mir::schedule::schedule(&mut function);
    regalloc::coalesce(&mut function);
    let mut function = if verify { regalloc::allocate_checked(function) } else { regalloc::allocate(function) }?;
    wavelift_mir::frame::prologepilog(&mut function)?;
    Ok(function)
}
