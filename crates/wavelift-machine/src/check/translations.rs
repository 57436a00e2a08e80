//! Memory instructions whose addresses may not be translated yet, which `xcnt` counts.
//!
//! A page fault replays them, so what they read must stay as it is. Vector addresses are translated in order, and scalar
//! ones in any. The hardware finishes those of one kind before it starts on the other.

use std::collections::VecDeque;

use wavelift_isa::{Class, Op, Traits};

use super::counters::{Effect, Queue};
use super::footprint::Footprint;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::trap::{Result, Trap};

/// No counter goes higher.
const CAPACITY: usize = 63;

/// Whether the hardware itself waits for all translations before this.
fn awaits_translations(next: &Footprint) -> bool {
    next.info.is(Traits::BRANCH | Traits::SETS_HWREG | Traits::MESSAGE | Traits::BARRIER)
        || matches!(next.inst.op, Op::S_GETREG_B32 | Op::S_TRAP | Op::S_SET_VGPR_MSB)
}

#[derive(Default)]
pub struct Translations {
    /// Steps, each with the queue that it completes on.
    pending: VecDeque<(u32, Queue)>,
}

impl Translations {
    pub fn advance(
        &mut self,
        steps: &[impl AsRef<Footprint>],
        (id, next): (u32, &Footprint),
        effect: Effect,
        findings: &mut Findings,
    ) -> Result {
        let (is_scalar, is_vector) = (next.info.class == Class::Smem, next.is_vector_memory());
        let has_scalars = self.pending.front().is_some_and(|&(_, queue)| queue == Queue::Scalar);
        if next.inst.op == Op::S_WAIT_XCNT {
            let left = next.inst.mods.imm as usize & 63;
            if !has_scalars || left == 0 {
                self.pending.drain(..self.pending.len().saturating_sub(left));
            }
        } else if let Effect::Wait(counts) = effect {
            Queue::ALL.into_iter().zip(counts).for_each(|(queue, left)| self.complete(queue, left.into()));
        } else if is_scalar && !has_scalars || is_vector && has_scalars || awaits_translations(next) {
            self.pending.clear();
        }
        let mut earlier = self.pending.iter().rev().map(|&(id, _)| steps[id as usize].as_ref()).enumerate();
        // LLVM 24 does not protect the sources of asynchronous transfers.
        let overwritten =
            earlier.find(|(_, access)| !access.info.is(Traits::ASYNC) && access.reads.meets(&next.writes));
        if is_vector && let Some((behind, _)) = overwritten {
            // Its result comes after its own translation, and so after the earlier ones.
            self.pending.drain(..self.pending.len() - behind);
        } else if let Some((behind, access)) = overwritten {
            findings.report(Check::ReplayedSource, || {
                let (name, count) = ((access.reads & next.writes).name(), if has_scalars { 0 } else { behind });
                Trap::new(format!("{name} is overwritten while a page fault could replay an access that reads it; it needs xcnt({count})")).against(access.address)
            })?;
        }
        if let Effect::Issue(queue) | Effect::IssueFlat(queue) = effect
            && (is_scalar || is_vector)
            && next.info.is(Traits::LOAD | Traits::STORE | Traits::ATOMIC)
        {
            self.pending.push_back((id, queue));
            self.pending.drain(..self.pending.len().saturating_sub(CAPACITY));
        }
        Ok(())
    }

    /// An access that has completed was translated, and so were all before it.
    fn complete(&mut self, queue: Queue, left: usize) {
        let mut positions = self.pending.iter().enumerate().rev().filter(|(_, pending)| pending.1 == queue);
        if let Some((last, _)) = positions.nth(left).filter(|_| queue != Queue::Scalar || left == 0) {
            self.pending.drain(..=last);
        }
    }
}
