//! Checks for code that gives the right result here, but would not always on hardware.

mod clause;
mod counters;
mod dependencies;
mod errata;
mod findings;
mod footprint;
mod races;
mod sequences;
mod stale_sgprs;
mod table;
mod wait_rules;
mod wait_states;

pub use counters::{Counters, Effect, Queue};
pub use errata::{check_errata, check_initial_sgprs, check_pair};
pub use findings::Findings;
pub use footprint::{Footprint, register_name};
pub use races::{Issuer, Races};
pub use sequences::check_sequence;
pub use table::{Check, Checks, Level, UnknownCheck};
pub use wait_states::Roles;
use wavelift_target::{Generation, Setting};

use self::clause::Clause;
use self::dependencies::VectorPipeline;
use self::stale_sgprs::StaleSgprs;
use self::wait_states::History;
use crate::operand::Machine;
use crate::step::Step;
use crate::trap::Result;

/// Which hazards a processor has in a mode.
#[derive(Default)]
struct Hazards {
    wait_states: bool,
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
        let generation = machine.generation();
        self.hazards = Hazards {
            wait_states: generation == Generation::Gfx9,
            clauses: machine.subtarget.xnack == Setting::On,
            vector_pipeline: generation >= Generation::Gfx11,
            stale_sgprs: generation == Generation::Gfx12
                || generation == Generation::Gfx11 && !machine.subtarget.is_wave32(),
        };
        self.counters.reset();
        self.clause.end();
        (self.history, self.pipeline, self.sgprs) = Default::default();
    }

    /// Reports the rules that the step breaks by executing now.
    #[inline(always)]
    pub fn admit(
        &mut self,
        machine: &Machine,
        steps: &[Step],
        id: u32,
        step: &Step,
        findings: &mut Findings,
    ) -> Result {
        let footprint = &step.footprint;
        self.counters.check(machine, footprint, step.effect, findings)?;
        if self.hazards.wait_states {
            self.history.advance(machine, steps, id, step, findings)?;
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
