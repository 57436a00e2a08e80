//! The passes that turn a function with its frame laid out into final instructions, and those into bytes.

mod encode;
mod flow;
mod form_clauses;
mod hazards;
mod insert_delays;
mod liveness;
mod operands;
mod optimize_scalar;
mod pair_vopd;
mod relax_branches;
mod reopen;
mod set_vgpr_msbs;
mod shrink;
mod simplify_branches;
mod split_assembly;
mod verify;
mod waits;

pub use encode::encode;
pub use reopen::reopen;
pub use verify::verify;

use crate::phys;

type Pass = fn(&mut phys::Function);

/// Removes empty blocks and needless jumps.
pub const SIMPLIFY_BRANCHES: Pass = simplify_branches::run;
/// Removes dead scalar code, fuses updates of EXEC and drops short skips.
pub const OPTIMIZE_SCALAR: Pass = optimize_scalar::run;
/// Chooses the shortest encodings.
pub const SHRINK: Pass = shrink::run;
/// Joins vector instructions into dual ones.
pub const PAIR_VOPD: Pass = pair_vopd::run;
/// Works around the errata of traps.
pub const FIX_TRAPS: Pass = hazards::traps::run;
/// Works around the errata of packed instructions.
pub const FIX_PACKED: Pass = hazards::packed::run;
/// Works around the errata of 64-bit shifts.
pub const FIX_SHIFTS: Pass = hazards::shifts::run;
/// Waits for the results of memory instructions.
pub const INSERT_WAITS: Pass = waits::run;
/// Separates instructions that the hardware does not keep apart.
pub const FIX_HAZARDS: Pass = hazards::run;
/// Sets the high bits of VGPR numbers.
pub const SET_VGPR_MSBS: Pass = set_vgpr_msbs::run;
/// Groups memory instructions into clauses.
pub const FORM_CLAUSES: Pass = form_clauses::run;
/// Tells the hardware which results are not ready yet.
pub const INSERT_DELAYS: Pass = insert_delays::run;
