//! The contract between code, its callers and the runtime.

mod address;
mod arguments;
mod assembly;
mod call;
mod convention;
mod inputs;
mod intrinsic;
pub(crate) mod plan;
pub(crate) mod prepare;
mod registers;
mod stack;

use wavelift_ir::{self as ir, Error, Module};
use wavelift_lir::{Builder, Function, Value};

pub(crate) use intrinsic::AbiIntrinsic;

use self::plan::{FunctionPlan, ModulePlan, global_of};
use crate::error::Unsupported;
use crate::intrinsic::WholeWave;
use crate::lowering::Lowering;

/// What the lowering of one function knows about its surroundings.
pub(crate) struct State<'m> {
    plan: &'m ModulePlan,
    own: &'m FunctionPlan,
    /// Where a result that is too large for registers goes.
    result_address: Option<Value>,
    /// The flat address of the arguments after the named ones.
    variadic_area: Option<Value>,
    pub whole_wave: WholeWave,
    pub allocate_piece: AllocatePiece,
}

/// Takes a piece of code in whole-wave mode from LIR to physical registers.
pub type AllocatePiece = fn(Function) -> Result<wavelift_mir::phys::Function, wavelift_mir::Error>;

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
    let state = State {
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
