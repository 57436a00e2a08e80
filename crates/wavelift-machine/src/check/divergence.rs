//! Finds a barrier that some waves go round.
//!
//! Hardware counts the waves that arrive at any barrier or end. Correct code relies on both: waves return early, and
//! specialized waves meet at barriers of their own. So neither is reported as such. What is, is a wave that passes a
//! barrier and then, with the same lanes, does what another wave did last before it ended without that barrier. The
//! other had not left the common path, but was ahead on it.

use crate::check_table::Check;
use crate::findings::Findings;
use crate::trap::{Result, Trap};
use crate::wave::Wave;

/// How many of the latest calls tell apart the executions of one instruction.
const CALLS_COMPARED: usize = 4;

/// A store or a barrier, and the calls that led to it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Landmark {
    address: u64,
    calls: u64,
}

impl Landmark {
    #[inline]
    fn new(wave: &Wave, address: u64) -> Self {
        let calls = wave.calls.iter().rev().take(CALLS_COMPARED).fold(0, |hash: u64, call| hash.rotate_left(17) ^ call);
        Self { address, calls }
    }
}

#[derive(Clone, Copy, Default)]
struct Trail {
    /// Its last store since the last barrier completed.
    store: Option<Landmark>,
    /// The last barrier that it signalled, and the one before.
    barriers: [Option<Landmark>; 2],
    /// The lanes that were active at the last.
    exec: u64,
    has_ended: bool,
}

/// What a wave did last before it ended, and the barrier that the others were at instead.
struct Shortcut {
    landmark: Landmark,
    wave: usize,
    barrier: u64,
}

#[derive(Default)]
pub struct Divergence {
    trails: Vec<Trail>,
    /// The waves that have ended since the last barrier completed.
    leavers: Vec<usize>,
    shortcuts: Vec<Shortcut>,
}

impl Divergence {
    pub fn reset(&mut self, waves: usize) {
        self.trails.clear();
        self.trails.resize(waves, Trail::default());
        self.leavers.clear();
        self.shortcuts.clear();
    }

    #[inline]
    pub fn store(&mut self, wave: &Wave, findings: &mut Findings) -> Result {
        if wave.exec() == 0 {
            return Ok(());
        }
        let landmark = Landmark::new(wave, findings.instruction);
        self.trails[wave.index as usize].store = Some(landmark);
        self.check(wave, landmark, findings)
    }

    pub fn signal(&mut self, wave: &Wave, address: u64) {
        let landmark = Landmark::new(wave, address);
        let trail = &mut self.trails[wave.index as usize];
        (trail.barriers, trail.exec) = ([Some(landmark), trail.barriers[0]], wave.exec());
    }

    #[inline]
    pub fn pass(&self, wave: &Wave, findings: &mut Findings) -> Result {
        self.trails[wave.index as usize].barriers[0].map_or(Ok(()), |barrier| self.check(wave, barrier, findings))
    }

    pub fn end(&mut self, wave: &Wave) {
        self.trails[wave.index as usize].has_ended = true;
        self.leavers.push(wave.index as usize);
    }

    /// All waves have signalled a barrier or ended.
    pub fn complete(&mut self) {
        let waiting = || self.trails.iter().filter(|trail| !trail.has_ended);
        for wave in self.leavers.drain(..) {
            let (Trail { store, barriers: [last, _], .. }, Some(other)) = (self.trails[wave], waiting().next()) else {
                continue;
            };
            let store = store.filter(|_| waiting().all(|trail| trail.store != store));
            let last = last.filter(|_| waiting().all(|trail| trail.barriers[1] != last));
            for (landmark, barrier) in [(store, other.barriers[0]), (last, other.barriers[1])] {
                let shortcut =
                    |(landmark, barrier): (_, Landmark)| Shortcut { landmark, wave, barrier: barrier.address };
                self.shortcuts.extend(landmark.zip(barrier).map(shortcut));
            }
        }
        self.trails.iter_mut().for_each(|trail| trail.store = None);
    }

    #[inline]
    fn check(&self, wave: &Wave, landmark: Landmark, findings: &mut Findings) -> Result {
        // Lanes that returned early do so only after the others of their wave have passed the barrier.
        let found = self.shortcuts.iter().find(|shortcut| shortcut.landmark == landmark);
        match found.filter(|_| wave.exec() & self.trails[wave.index as usize].exec != 0) {
            Some(shortcut) => findings.report(Check::DivergentBarrier, || shortcut.describe()),
            None => Ok(()),
        }
    }
}

impl Shortcut {
    fn describe(&self) -> Trap {
        let message =
            format!("only some waves reach a barrier: wave {} came here without it, and has ended", self.wave);
        Trap::new(message).against(self.barrier)
    }
}
