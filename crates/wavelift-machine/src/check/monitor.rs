//! The checks that follow a wave from one instruction to the next.

use std::cell::Cell;

use wavelift_target::architecture::CheckedWaitStates;
use wavelift_target::{Features, Setting};

use super::clause::Clause;
use super::coexecution::Coexecution;
use super::counters::{Counters, Effect};
use super::dependencies::VectorPipeline;
use super::footprint::{Footprint, Summary};
use super::late_reads::LateReads;
use super::paths::{Path, Paths, Turn};
use super::spacing::{self, Spacing};
use super::stale_sgprs::StaleSgprs;
use super::translations::Translations;
use super::wait_states::{History, Roles};
use crate::findings::Findings;
use crate::machine::Machine;
use crate::memory::Traffic;
use crate::simd::prefetch;
use crate::trap::Result;

/// What the checks need of an instruction that concerns none of them, as most do not. A long loop's footprints would not
/// fit the host's caches.
pub struct Digest {
    touches: Summary,
    pub roles: Roles,
    pub effect: Effect,
    is_valu: bool,
    needs_idle_memory: bool,
    joins_clause: bool,
    drains_pipeline: bool,
    concerns_pipeline: bool,
    concerns_sgprs: bool,
    /// For [`History::advance`].
    is_cleared: Cell<bool>,
}

impl Digest {
    pub fn of(machine: &Machine, footprint: &Footprint) -> Self {
        Self {
            touches: footprint.touches.summary(),
            roles: Roles::of(machine, footprint),
            effect: Effect::of(machine, footprint),
            is_valu: footprint.is_valu(),
            needs_idle_memory: footprint.needs_idle_memory,
            joins_clause: Clause::takes(footprint),
            drains_pipeline: VectorPipeline::is_drained_by(footprint),
            concerns_pipeline: VectorPipeline::minds(footprint),
            concerns_sgprs: StaleSgprs::minds(machine, footprint),
            is_cleared: Cell::new(false),
        }
    }
}

/// A decoded instruction, as the checks need it.
pub trait Checked: AsRef<Footprint> {
    fn address(&self) -> u64;
    fn digest(&self) -> &Digest;
}

/// Which hazards a processor has in a mode.
#[derive(Default)]
struct Hazards {
    wait_states: Option<&'static CheckedWaitStates>,
    /// Clauses, or those of CDNA 5. Few runs have either.
    are_rare: bool,
    clauses: bool,
    vector_pipeline: bool,
    stale_sgprs: bool,
    late_reads: bool,
}

/// What the checks remember of one wave.
#[derive(Default)]
pub struct Monitor {
    pub counters: Counters,
    /// Where the wave has been, and how much of that the fields below have seen. The rest had been checked already.
    path: Path,
    followed: Path,
    hazards: Hazards,
    history: History,
    clause: Clause,
    pipeline: VectorPipeline,
    sgprs: StaleSgprs,
    late_reads: LateReads,
    beside: Option<Box<(Coexecution, Translations, Spacing)>>,
}

impl Monitor {
    /// Starts on a new wave.
    pub fn reset(&mut self, machine: &Machine) {
        let coexecution = machine.has(Features::WMMA_COEXECUTION_HAZARDS);
        // With `xcnt`, what may be replayed is no longer a clause.
        let clauses = machine.subtarget.xnack == Setting::On && !machine.has(Features::WAIT_XCNT);
        self.beside = coexecution.then(Box::default);
        self.hazards = Hazards {
            wait_states: machine.emulation().wait_states.as_ref(),
            are_rare: clauses || coexecution,
            clauses,
            vector_pipeline: VectorPipeline::concerns(machine),
            stale_sgprs: StaleSgprs::concerns(machine),
            late_reads: LateReads::concerns(machine),
        };
        self.counters.reset();
        self.clause.end();
        (self.path, self.followed) = Default::default();
        (self.history, self.pipeline, self.sgprs, self.late_reads) = Default::default();
    }

    #[inline(never)]
    fn admit_rarely(
        &mut self,
        machine: &Machine,
        steps: &[impl AsRef<Footprint>],
        (id, footprint): (u32, &Footprint),
        digest: &Digest,
        findings: &mut Findings,
    ) -> Result {
        if self.hazards.clauses && digest.joins_clause {
            self.clause.extend(steps, id, footprint, self.hazards.wait_states.is_some(), findings)?;
        } else {
            self.clause.end();
        }
        let Some((coexecution, translations, spacing)) = self.beside.as_deref_mut() else { return Ok(()) };
        if digest.is_valu {
            coexecution.advance(steps, id, footprint, findings)?;
        }
        translations.advance(steps, (id, footprint), digest.effect, findings)?;
        spacing.advance(machine, steps, (id, footprint), digest.effect, findings)
    }

    /// Reports the rules that the step breaks by executing now, unless an earlier wave broke them on the same path.
    #[inline(always)]
    pub fn admit(
        &mut self,
        machine: &Machine,
        steps: &[impl Checked],
        id: u32,
        paths: &mut Paths,
        findings: &mut Findings,
    ) -> Result {
        let Some(path) = paths.straight_on(self.path, Turn::step(id)) else {
            return self.admit_aside(machine, steps, id, paths, findings);
        };
        self.path = path;
        Ok(())
    }

    #[inline(never)]
    fn admit_aside(
        &mut self,
        machine: &Machine,
        steps: &[impl Checked],
        id: u32,
        paths: &mut Paths,
        findings: &mut Findings,
    ) -> Result {
        if let Some(path) = paths.find(self.path, Turn::step(id)) {
            self.path = path;
            return Ok(());
        }
        // The rest of a new path is new too.
        if let Some(later) = steps.get(id as usize + 4) {
            prefetch(later.digest());
            prefetch(&later.as_ref().target);
        }
        self.catch_up(machine, steps, paths, findings)?;
        let (footprint, digest) = (steps[id as usize].as_ref(), steps[id as usize].digest());
        if digest.needs_idle_memory || self.counters.may_await(steps, &digest.touches) {
            self.counters.check(machine, steps, footprint, digest.effect, findings)?;
        }
        if self.beside.is_some() {
            spacing::check_outstanding(machine, footprint, &self.counters, findings)?;
        }
        self.follow(machine, steps, id, findings)?;
        self.path = paths.extend(self.path, Turn::step(id));
        self.followed = self.path;
        Ok(())
    }

    /// A memory instruction has executed. Which waits cover a flat one depends on where it went.
    #[inline(always)]
    pub fn issue(
        &mut self,
        machine: &Machine,
        steps: &[impl Checked],
        (id, effect): (u32, Effect),
        traffic: &Traffic,
        paths: &mut Paths,
        findings: &mut Findings,
    ) -> Result {
        self.counters.issue(steps, id, effect, traffic);
        if !matches!(effect, Effect::IssueFlat(_)) {
            return Ok(());
        }
        let turn = Turn::flat(traffic.reached_memory, traffic.reached_lds);
        if let Some(path) = paths.find(self.path, turn) {
            self.path = path;
        } else {
            self.catch_up(machine, steps, paths, findings)?;
            self.path = paths.extend(self.path, turn);
            self.followed = self.path;
        }
        Ok(())
    }

    /// Follows the steps that were let through unseen. `findings` has had all that they break, and drops it.
    #[inline(always)]
    fn catch_up(
        &mut self,
        machine: &Machine,
        steps: &[impl Checked],
        paths: &Paths,
        findings: &mut Findings,
    ) -> Result {
        if self.followed != self.path {
            let executing = findings.instruction;
            for id in paths.steps_between(self.followed, self.path) {
                findings.instruction = steps[id as usize].address();
                self.follow(machine, steps, id, findings)?;
            }
            findings.instruction = executing;
        }
        Ok(())
    }

    /// Shows a step to the checks of hazards.
    #[inline(always)]
    fn follow(&mut self, machine: &Machine, steps: &[impl Checked], id: u32, findings: &mut Findings) -> Result {
        let (footprint, digest) = (steps[id as usize].as_ref(), steps[id as usize].digest());
        if let Some(distances) = self.hazards.wait_states {
            self.history.advance(distances, steps, (id, footprint), digest.roles, &digest.is_cleared, findings)?;
        }
        if self.hazards.are_rare {
            self.admit_rarely(machine, steps, (id, footprint), digest, findings)?;
        }
        if self.hazards.vector_pipeline {
            if digest.drains_pipeline {
                self.pipeline.drain();
            } else if digest.concerns_pipeline || digest.is_valu && !self.pipeline.is_calm() {
                self.pipeline.advance(machine, steps, id, footprint, findings)?;
            } else if digest.is_valu {
                self.pipeline.count_valu(id);
            }
        }
        if self.hazards.late_reads {
            self.late_reads.advance(machine, footprint, findings)?;
        }
        if self.hazards.stale_sgprs && digest.concerns_sgprs {
            self.sgprs.advance(machine, footprint, findings)?;
        }
        Ok(())
    }
}
