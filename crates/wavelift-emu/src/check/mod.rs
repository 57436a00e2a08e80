//! Checks for code that gives the right result here, but would not always on hardware.

mod clause;
mod counters;
mod dependencies;
mod footprint;
mod races;
mod wait_states;

pub use counters::{Counters, Effect, Queue};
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

/// What the checks remember of one wave.
#[derive(Default)]
pub struct Monitor {
    pub counters: Counters,
    history: History,
    clause: Clause,
    pipeline: VectorPipeline,
    forwarding: ScalarForwarding,
}

impl Monitor {
    /// Forgets the wave, and keeps the memory.
    pub fn reset(&mut self) {
        self.counters.reset();
        self.clause.end();
        (self.history, self.pipeline, self.forwarding) = Default::default();
    }

    /// Fails if the step may not execute now.
    #[inline(always)]
    pub fn admit(&mut self, machine: &Machine, steps: &[Step], id: u32, step: &Step) -> Result {
        let footprint = &step.footprint;
        self.counters.check(machine, footprint, step.effect)?;
        match machine.generation() {
            Generation::Gfx9 => self.history.advance(machine, steps, id, step)?,
            Generation::Gfx10 => {}
            _ => self.pipeline.advance(machine, steps, id, footprint)?,
        }
        if machine.subtarget.xnack == Setting::On {
            self.clause.advance(steps, id, footprint)?;
        }
        if ScalarForwarding::applies_to(machine) {
            self.forwarding.advance(machine, footprint)?;
        }
        Ok(())
    }
}
