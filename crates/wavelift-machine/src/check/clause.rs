//! With xnack on, a page fault replays a whole run of memory instructions, so none may overwrite what one reads.

use wavelift_isa::Class;

use super::footprint::{Footprint, RegSet};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::trap::{Result, Trap};

/// LLVM looks no further back than this, and emits longer clauses that do overwrite their inputs.
const LLVM_REACH: usize = 5;

/// The current run of scalar, or of vector, memory instructions.
#[derive(Default)]
pub struct Clause {
    members: Vec<u32>,
    is_scalar: bool,
    /// What the members read and write.
    reads: RegSet,
    writes: RegSet,
}

impl Clause {
    /// Whether an instruction [extends](Self::extend) a run. Any other [ends](Self::end) it.
    pub fn takes(next: &Footprint) -> bool {
        next.info.class == Class::Smem || next.is_vector_memory()
    }

    #[inline(always)]
    pub fn end(&mut self) {
        self.members.clear();
    }

    pub fn extend(
        &mut self,
        steps: &[impl AsRef<Footprint>],
        id: u32,
        next: &Footprint,
        has_wait_states: bool,
        findings: &mut Findings,
    ) -> Result {
        let is_scalar = next.info.class == Class::Smem;
        if std::mem::replace(&mut self.is_scalar, is_scalar) != is_scalar || self.members.is_empty() {
            self.end();
            (self.reads, self.writes) = (next.reads, next.writes);
        } else {
            (self.reads, self.writes) = (self.reads | next.reads, self.writes | next.writes);
            if self.reads.meets(&self.writes) {
                // LLVM can be relied on to end such a run only where it also counts wait states.
                self.report(steps, next, has_wait_states, findings)?;
            }
        }
        self.members.push(id);
        Ok(())
    }

    #[cold]
    fn report(
        &self,
        steps: &[impl AsRef<Footprint>],
        next: &Footprint,
        llvm_minds: bool,
        findings: &mut Findings,
    ) -> Result {
        let nearby = &self.members[self.members.len().saturating_sub(LLVM_REACH)..];
        for (check, members) in [(Check::XnackClause, nearby), (Check::LongXnackClause, &self.members)] {
            let earlier = || members.iter().rev().map(|&member| steps[member as usize].as_ref());
            let clobbered = newly_clobbered(earlier(), next);
            if !clobbered.is_empty() {
                return findings.report(if llvm_minds { check } else { Check::UnguardedXnackClause }, || {
                    let other = earlier().find(|member| member.touches.meets(&clobbered)).or(earlier().next());
                    let name = clobbered.name();
                    let message =
                        format!("a memory clause overwrites {name}, which it reads, so an xnack replay would go wrong");
                    Trap::new(message).against(other.unwrap_or(next).address)
                });
            }
        }
        Ok(())
    }
}

/// The inputs that a clause overwrites because `next` joins it. `earlier` has the latest first.
fn newly_clobbered<'a>(earlier: impl Iterator<Item = &'a Footprint> + Clone, next: &Footprint) -> RegSet {
    let reads = earlier.clone().fold(next.reads, |reads, member| reads | member.reads);
    let writes = earlier.clone().fold(RegSet::default(), |writes, member| writes | member.writes);
    // A lone load may overwrite its address: it writes nothing until it can no longer fault. That ends with the next.
    if writes.is_empty() {
        return writes;
    }
    let last_writes = earlier.take(1).fold(next.writes, |writes, last| writes | last.writes & last.reads);
    reads & last_writes | next.reads & writes
}
