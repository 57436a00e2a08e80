//! Which check a race breaks, and the words for it.
//!
//! Compilers load LDS speculatively. So unless races were asked for, a load that meets an earlier store only gets
//! [marks](crate::marks) on what it found, and is reported when that is used.

use super::Races;
use super::history::Event;
use super::rules::{Conflict, Flaw};
use super::shadow::Lanes;
use crate::check::counters::Queue;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::marks::Rival;
use crate::memory::{AccessKind, GlobalMemory, Space};
use crate::place::Allocation;
use crate::trap::{Result, Trap};

fn rival_of(Conflict { flaw, earlier, .. }: &Conflict) -> Rival {
    Rival {
        instruction: earlier.instruction,
        wave: earlier.wave,
        kind: earlier.kind,
        was_pending: *flaw != Flaw::Unordered,
    }
}

/// A rival of another workgroup has its ID in `group`.
fn describe(kind: AccessKind, allocation: Option<Allocation>, rival: Rival, group: Option<[u32; 3]>) -> Trap {
    let place =
        allocation.as_ref().map_or_else(String::new, |place| format!(" at offset {} of {}", place.offset, place.name));
    let who = group.map_or(format!("wave {}", rival.wave), |[x, y, z]| format!("another workgroup, ({x}, {y}, {z})"));
    let why = if rival.was_pending {
        "was still pending at the barrier or release between them"
    } else {
        "is not ordered with it"
    };
    let (this, other) = (kind.noun(), rival.kind.noun());
    let message = format!("race: this {this}{place} meets the {other} of {who}, which {why}");
    Trap::new(message).against(rival.instruction).within(allocation)
}

impl Races<'_> {
    fn check_of(&self, flaw: Flaw) -> Check {
        match flaw {
            Flaw::PendingInLoop => Check::LoopBarrierRace,
            Flaw::PendingScalarLoad => Check::ScalarLoadRace,
            Flaw::Unordered | Flaw::Pending if self.global.is_some() => Check::Race,
            Flaw::Unordered | Flaw::Pending => Check::LdsRace,
        }
    }

    /// Reports the conflicts of the instruction that is executing.
    #[cold]
    pub(super) fn report(
        &mut self,
        kind: AccessKind,
        space: Space,
        lanes: Lanes,
        memory: &GlobalMemory,
        findings: &mut Findings,
    ) -> Result {
        for conflict in std::mem::take(&mut self.conflicts) {
            let (check, address) = (self.check_of(conflict.flaw), conflict.address);
            if check == Check::LdsRace && kind == AccessKind::Load && self.follows_values {
                self.has_raced_load = true;
            } else if check != Check::LdsRace || !std::mem::replace(&mut self.has_warned, true) {
                findings.report(check, || {
                    let allocation = match space {
                        Space::Lds => Some(Allocation::lds(address, self.lds_bytes as usize)),
                        _ => memory.allocation_near(address),
                    };
                    let foreign = self.global.as_ref().filter(|_| conflict.earlier.group != self.current.group);
                    let group = foreign.map(|global| global.groups[conflict.earlier.group as usize]);
                    let mut trap = describe(kind, allocation, rival_of(&conflict), group);
                    let reaches = |&(_, start): &(usize, u64)| address.wrapping_sub(start) < lanes.bytes.into();
                    let lane = lanes.each().find(reaches).map(|(lane, _)| lane);
                    trap.0.lane = lane.filter(|_| self.current.queue != Queue::Scalar);
                    trap
                })?;
            }
        }
        Ok(())
    }

    /// What raced with the load of this byte of LDS, if the instruction [`has_raced_load`](Self::has_raced_load).
    pub fn rival_at(&mut self, address: u64) -> Option<Rival> {
        let load = Event { kind: AccessKind::Load, ..self.current.clone() };
        let (mut visit, history) = self.visitor(Space::Lds, load);
        visit.check(&history.events, history.shadow.cell_at(address), address..address + 1);
        let rival = self.conflicts.iter().find(|conflict| self.check_of(conflict.flaw) == Check::LdsRace).map(rival_of);
        self.conflicts.clear();
        rival
    }

    /// A lane uses what the instruction at `load` found at `address` of LDS.
    #[cold]
    pub fn report_use(
        &mut self,
        (load, address): (u64, u64),
        rival: Rival,
        lane: Option<usize>,
        findings: &mut Findings,
    ) -> Result {
        if std::mem::replace(&mut self.has_warned, true) {
            return Ok(());
        }
        let user = std::mem::replace(&mut findings.instruction, load);
        findings.report(Check::LdsRace, || {
            let mut trap =
                describe(AccessKind::Load, Some(Allocation::lds(address, self.lds_bytes as usize)), rival, None);
            (trap.0.lane, trap.0.is_past) = (lane, true);
            trap
        })?;
        findings.instruction = user;
        Ok(())
    }
}
