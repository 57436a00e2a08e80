//! Checks for code that gives the right result here, but would not always on hardware.

mod clause;
mod counters;
mod dependencies;
mod errata;
mod footprint;
mod races;
mod wait_states;

pub use counters::{Counters, Effect, Queue};
pub use errata::check_errata;
pub use footprint::{Footprint, register_name};
pub use races::{Issuer, Races};
pub use wait_states::Roles;
use wavelift_target::{Generation, Setting};

use self::clause::Clause;
use self::dependencies::{ScalarForwarding, VectorPipeline};
use self::wait_states::History;
use crate::operand::Machine;
use crate::step::Step;
use crate::trap::Result;

/// Which hazards a processor has in a mode.
#[derive(Default)]
struct Checks {
    wait_states: bool,
    clauses: bool,
    vector_pipeline: bool,
    scalar_forwarding: bool,
}

/// What the checks remember of one wave.
#[derive(Default)]
pub struct Monitor {
    pub counters: Counters,
    checks: Checks,
    history: History,
    clause: Clause,
    pipeline: VectorPipeline,
    forwarding: ScalarForwarding,
}

impl Monitor {
    /// Starts on a new wave.
    pub fn reset(&mut self, machine: &Machine) {
        let generation = machine.generation();
        self.checks = Checks {
            wait_states: generation == Generation::Gfx9,
            clauses: machine.subtarget.xnack == Setting::On,
            vector_pipeline: generation >= Generation::Gfx11,
            scalar_forwarding: generation == Generation::Gfx12
                || generation == Generation::Gfx11 && !machine.subtarget.is_wave32(),
        };
        self.counters.reset();
        self.clause.end();
        (self.history, self.pipeline, self.forwarding) = Default::default();
    }

    /// Fails if the step may not execute now.
    #[inline(always)]
    pub fn admit(&mut self, machine: &Machine, steps: &[Step], id: u32, step: &Step) -> Result {
        let footprint = &step.footprint;
        self.counters.check(machine, footprint, step.effect)?;
        if self.checks.wait_states {
            self.history.advance(machine, steps, id, step)?;
        }
        if self.checks.clauses {
            self.clause.advance(steps, id, footprint)?;
        }
        if self.checks.vector_pipeline {
            self.pipeline.advance(machine, steps, id, footprint)?;
        }
        if self.checks.scalar_forwarding {
            self.forwarding.advance(machine, footprint)?;
        }
        Ok(())
    }
}
