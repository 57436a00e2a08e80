//! Register allocation: from a [`virt::Function`] to a [`phys::Function`] whose frame is still to be laid out.
//!
//! The unit throughout is the dword, not the tuple. A tuple's dead dwords are free at once, and its live ones need to
//! be side by side only where an instruction reads them together, so counting dwords tells exactly whether a function
//! fits. `docs/register-allocation.md` describes the steps.

mod assembly;
mod assign;
mod copies;
mod edges;
mod emit;
mod file;
mod graph;
mod limits;
mod liveness;
mod plan;
mod ranges;
mod rules;
mod shuffle;
mod timeline;
mod webs;

pub use graph::Graph;
pub use liveness::{Live, Liveness};

use self::limits::Limits;
use crate::context::{SlotData, SlotKind};
use crate::regset::BANKS;
use crate::{Error, Origin, phys, virt};

/// Gives every virtual register physical ones, spilling first if that is still needed, and lowers all
/// pseudo-instructions and exits.
///
/// # Errors
/// If an instruction's constraints cannot be met within the budget, or inline assembly is malformed.
pub fn allocate(mut function: virt::Function) -> Result<phys::Function, Error> {
    if function.vregs.len() > file::Dword::MOST_VREGS {
        let (need, limit) = (function.vregs.len(), file::Dword::MOST_VREGS);
        return Err(Error { origin: Origin::NONE, message: format!("it has {need} values, but the limit is {limit}") });
    }
    let liveness = Liveness::new(&function);
    let limits = Limits::new(&function, &liveness);
    if let Some(bank) = BANKS.into_iter().find(|&bank| !limits.fits(bank)) {
        return Err(limits.exceeded(Origin::NONE, bank, limits.need[bank as usize] - limits.end[bank as usize]));
    }
    limits.check_constraints(&function, &liveness)?;
    let assignment = assign::assign(&function, &liveness, &limits, false)?;
    let frame = &mut function.context.frame;
    if assignment.uses_emergency_slot && frame.emergency_slot.is_none() {
        frame.emergency_slot = Some(frame.slots.push(SlotData { kind: SlotKind::Spill, size: 4, align: 4, offset: 0 }));
        Limits::new(&function, &liveness).check_constraints(&function, &liveness)?;
    }
    let mut usage = phys::Usage::default();
    crate::frame::count_registers(&mut usage, &assignment.named);
    Ok(phys::Function { context: function.context, blocks: assignment.blocks, usage })
}
