//! Register allocation: from a [`virt::Function`] to a [`phys::Function`] whose frame is still to be laid out.
//!
//! The unit throughout is the dword, not the tuple. A tuple's dead dwords are free at once, and its live ones need to
//! be side by side only where an instruction reads them together, so counting dwords tells exactly whether a function
//! fits. `docs/register-allocation.md` describes the steps.

mod assembly;
mod assign;
mod banks;
mod boundaries;
mod check;
mod coalesce;
mod copies;
mod dominance;
mod edges;
mod emit;
mod file;
mod graph;
mod indexed;
mod limits;
mod live_set;
mod liveness;
mod plan;
mod ranges;
mod rules;
mod shuffle;
mod spill;
#[cfg(test)]
mod tests;
mod timeline;
mod verify;
mod webs;

pub(crate) use assign::frequency;
pub(crate) use banks::choose_banks;
pub use banks::move_sums_to_agprs;
pub use coalesce::coalesce;
pub use graph::Graph;
pub(crate) use graph::loop_end;
pub use live_set::Live;
pub(crate) use live_set::unshared;
pub use liveness::Liveness;
pub use spill::park;
pub use verify::verify;

use self::limits::Limits;
use crate::context::{SlotData, SlotKind};
use crate::{Error, Origin, phys, virt};

/// Keeps values in memory or spare registers wherever the budget is too small for them. [`allocate`] does so too, and
/// gives the same code whether or not this ran before it.
///
/// # Errors
/// If one instruction needs more registers than the budget has.
pub fn spill(function: &mut virt::Function) -> Result<(), Error> {
    check_size(function)?;
    spill::fit(function).map(drop)
}

/// Gives every virtual register physical ones, spilling first if need be, and lowers all pseudo-instructions and exits.
///
/// # Errors
/// If an instruction's constraints cannot be met within the budget, or inline assembly is malformed.
pub fn allocate(function: virt::Function) -> Result<phys::Function, Error> {
    run(function, false)
}

/// [`allocate`], with the function [verified](verify) before and after spilling and the assignment checked.
///
/// # Errors
/// As for [`allocate`], and if a check fails.
pub fn allocate_checked(function: virt::Function) -> Result<phys::Function, Error> {
    verify(&function)?;
    run(function, true)
}

fn check_size(function: &virt::Function) -> Result<(), Error> {
    // Spilling adds registers of its own.
    let (need, limit) = (function.vregs.len(), file::Dword::MOST_VREGS / 2);
    if need > limit {
        return Err(Error { origin: Origin::NONE, message: format!("it has {need} values, but the limit is {limit}") });
    }
    Ok(())
}

fn run(mut function: virt::Function, checked: bool) -> Result<phys::Function, Error> {
    check_size(&function)?;
    let operands = function.operands.len();
    let (liveness, limits) = spill::fit(&mut function)?;
    if checked && function.operands.len() != operands {
        verify(&function)?;
    }
    limits.check_constraints(&function, &liveness)?;
    let assignment = assign::assign(&function, &liveness, &limits, checked)?;
    if checked {
        check::check(&function, &limits, &assignment)?;
    }
    let frame = &mut function.context.frame;
    if assignment.uses_emergency_slot && frame.emergency_slot.is_none() {
        frame.emergency_slot = Some(frame.slots.push(SlotData { kind: SlotKind::Spill, size: 4, align: 4, offset: 0 }));
        Limits::new(&function, &liveness).check_constraints(&function, &liveness)?;
    }
    let mut usage = phys::Usage::default();
    crate::frame::count_registers(&mut usage, &assignment.named);
    Ok(phys::Function { context: function.context, blocks: assignment.blocks, usage })
}
