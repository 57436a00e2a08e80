//! What the lowering of one function knows of its callers, its callees and the runtime.

use wavelift_lir::{Function, Value};

use super::whole_wave::WholeWave;
use crate::plan::{FunctionPlan, ModulePlan};

pub(crate) struct Surroundings<'m> {
    pub plan: &'m ModulePlan,
    pub own: &'m FunctionPlan,
    /// Where a result that is too large for registers goes.
    pub result_address: Option<Value>,
    /// The flat address of the arguments after the named ones.
    pub variadic_area: Option<Value>,
    pub whole_wave: WholeWave,
    pub allocate_piece: AllocatePiece,
}

/// Takes a piece of code in whole-wave mode from LIR to physical registers.
pub type AllocatePiece = fn(Function) -> Result<wavelift_mir::phys::Function, wavelift_mir::Error>;
