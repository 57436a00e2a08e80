//! The contract between code, its callers and the runtime.

mod address;
mod arguments;
mod assembly;
mod call;
mod cluster;
mod convention;
mod inputs;
mod intrinsic;
mod registers;
mod stack;

use wavelift_ir::{self as ir, Error, Module};
use wavelift_lir::{Builder, Function};

pub(crate) use intrinsic::AbiIntrinsic;

use crate::error::Unsupported;
use crate::lowering::whole_wave::WholeWave;
use crate::lowering::{AllocatePiece, Lowering, Surroundings};
use crate::plan::{FunctionPlan, ModulePlan, global_of};

/// Lowers one of the functions of `plan`, which must be the plan of `module`.
pub fn lower_function(
    module: &Module,
    plan: &ModulePlan,
    own: &FunctionPlan,
    allocate_piece: AllocatePiece,
) -> Result<Function, Error> {
    let global = global_of(own.symbol);
    let at_function = |fault: Unsupported| Error::at_global(module, global, fault.0);
    let result = module.types.result(module[global].ty);
    let results = convention::result_registers(module, &plan.tables, result).map_err(at_function)?;
    let size_hint = module[global].body().map_or(0, ir::Body::inst_count) * 2 + 32;
    let builder = Builder::new(own.context(), results.unwrap_or_default(), size_hint);
    let state = Surroundings {
        plan,
        own,
        result_address: None,
        variadic_area: None,
        whole_wave: WholeWave::default(),
        allocate_piece,
    };
    let mut lowering = Lowering::new(module, &plan.tables, global, builder, state);
    lowering.bind_arguments().map_err(at_function)?;
    lowering.lower_body().map_err(|(inst, fault)| Error::at_inst(module, global, inst, fault.0))?;
    Ok(lowering.b.finish())
}
