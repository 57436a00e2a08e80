//! The checks that follow a wave from one instruction to the next.

use wavelift_target::Setting;
use wavelift_target::architecture::CheckedWaitStates;

use super::clause::Clause;
use super::counters::{Counters, Effect};
use super::dependencies::VectorPipeline;
use super::footprint::Footprint;
use super::stale_sgprs::StaleSgprs;
use super::wait_states::{History, Roles};
use crate::findings::Findings;
use crate::machine::Machine;
use crate::trap::Result;

/// A decoded instruction, with what the checks have worked out about it.
pub trait Checked: AsRef<Footprint> {
    fn effect(&self) -> Effect;
    fn roles(&self) -> Roles;
}

/// Which hazards a processor has in a mode.
#[derive(Default)]
struct Hazards {
    wait_states: Option<&'static CheckedWaitStates>,
    clauses: bool,
    vector_pipeline: bool,
    stale_sgprs: bool,
}

/// What the checks remember of one wave.
#[derive(Default)]
pub struct Monitor {
    pub counters: Counters,
    hazards: Hazards,
    history: History,
    clause: Clause,
    pipeline: VectorPipeline,
    sgprs: StaleSgprs,
}

impl Monitor {
    /// Starts on a new wave.
    pub fn reset(&mut self, machine: &Machine) {
        self.hazards = Hazards {
            wait_states: machine.emulation().wait_states.as_ref(),
            clauses: machine.subtarget.xnack == Setting::On,
            vector_pipeline: VectorPipeline::concerns(machine),
            stale_sgprs: StaleSgprs::concerns(machine),
        };
        self.counters.reset();
        self.clause.end();
        (self.history, self.pipeline, self.sgprs) = Default::default();
    }

    /// Reports the rules that the step breaks by executing now.
    #[inline(always)]
    pub fn admit<Step: Checked>(
        &mut self,
        machine: &Machine,
        steps: &[Step],
        id: u32,
        step: &Step,
        findings: &mut Findings,
    ) -> Result {
        let footprint = step.as_ref();
        self.counters.check(machine, footprint, step.effect(), findings)?;
        if let Some(distances) = self.hazards.wait_states {
            self.history.advance(distances, steps, id, footprint, step.roles(), findings)?;
        }
        if self.hazards.clauses {
            self.clause.advance(steps, id, footprint, findings)?;
        }
        if self.hazards.vector_pipeline {
            self.pipeline.advance(machine, steps, id, footprint, findings)?;
        }
        if self.hazards.stale_sgprs {
            self.sgprs.advance(machine, footprint, findings)?;
        }
        Ok(())
    }
}
