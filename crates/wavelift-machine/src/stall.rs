//! Tells when a workgroup is waiting for another, or will never end.
//!
//! Execution is deterministic. So a workgroup that comes back to a state that it has been in, with no change to global
//! memory and no look at the clock in between, goes round for ever unless someone else changes what it reads. Brent's
//! method finds that with one snapshot, which is renewed at doubling intervals. A wait that counts its tries never
//! repeats a state, and is known only by how often it polls.

use crate::memory::Activity;
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// Until it polls, a workgroup executes this many instructions without a store before it is worth a snapshot.
const QUIET_INSTRUCTIONS: u64 = 1 << 18;
/// A workgroup gives way after this many repeated polls.
const POLLS: u64 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// It is probably waiting.
    Polling,
    /// It can go on only if global memory changes.
    Stuck,
    /// Nothing can make it go on.
    Endless,
}

struct Snapshot {
    waves: Vec<Wave>,
    lds: Vec<u8>,
    barriers_completed: u64,
    reads: u64,
}

/// Watches a workgroup from the time that it starts or resumes.
pub struct Watchdog {
    repeats_at_start: u64,
    /// Changes and clock reads, and what the workgroup had executed and polled when those last grew.
    events: u64,
    executed: u64,
    repeats: u64,
    /// The rounds since the workgroup became suspect.
    rounds: u64,
    snapshot: Option<Snapshot>,
}

impl Watchdog {
    pub fn new(group: &Workgroup) -> Self {
        let Activity { changes, clock_reads, repeats, .. } = group.activity;
        let (events, executed) = (changes + clock_reads, group.executed);
        Self { repeats_at_start: repeats, events, executed, repeats, rounds: 0, snapshot: None }
    }

    /// Each wave has had a turn.
    pub fn after_round<'a>(&mut self, group: &Workgroup, waves: impl Iterator<Item = &'a Wave>) -> Option<Stall> {
        let Activity { changes, clock_reads, repeats, reads, .. } = group.activity;
        if changes + clock_reads != self.events {
            *self = Self { repeats_at_start: self.repeats_at_start, ..Self::new(group) };
        } else if repeats >= self.repeats + 16 || group.executed >= self.executed + QUIET_INSTRUCTIONS {
            self.rounds += 1;
            let barriers_completed = group.barrier.completions;
            if self.rounds.is_power_of_two() {
                let (waves, lds) = (waves.cloned().collect(), group.lds.clone());
                self.snapshot = Some(Snapshot { waves, lds, barriers_completed, reads });
            } else if let Some(old) = self.snapshot.as_ref().filter(|old| old.matches(group, waves)) {
                return Some(if reads == old.reads { Stall::Endless } else { Stall::Stuck });
            }
        }
        (repeats >= self.repeats_at_start + POLLS).then_some(Stall::Polling)
    }
}

impl Snapshot {
    fn matches<'a>(&self, group: &Workgroup, mut waves: impl Iterator<Item = &'a Wave>) -> bool {
        let barriers = group.barrier.completions - self.barriers_completed;
        self.waves.iter().all(|old| waves.next().is_some_and(|wave| wave.repeats(old, barriers)))
            && self.lds == group.lds
    }
}
