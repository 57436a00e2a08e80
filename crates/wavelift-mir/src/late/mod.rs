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
mod shrink;
mod simplify_branches;
mod split_assembly;
mod verify;
mod waits;

pub use encode::encode;
pub use reopen::reopen;
pub use verify::verify;

use crate::phys;

/// A pass and its name.
pub type Pass = (&'static str, fn(&mut phys::Function));

/// The passes, in the order in which they run. None after `insert-waits` moves or removes an instruction.
pub const PASSES: &[Pass] = &[
    ("simplify-branches", simplify_branches::run),
    ("optimize-scalar", optimize_scalar::run),
    ("shrink", shrink::run),
    ("pair-vopd", pair_vopd::run),
    ("fix-traps", hazards::traps::run),
    ("fix-packed", hazards::packed::run),
    ("fix-shifts", hazards::shifts::run),
    ("insert-waits", waits::run),
    ("fix-hazards", hazards::run),
    ("form-clauses", form_clauses::run),
    ("insert-delays", insert_delays::run),
];
