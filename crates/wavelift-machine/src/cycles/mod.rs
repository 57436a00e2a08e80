//! The cycle model: how long a dispatch takes on one compute unit that is kept as full as occupancy allows.
//!
//! Needs: a [`Recording`] from each interpreter, which counts every instruction and has traces of sampled workgroups.
//!
//! Guarantees: the result depends on the traces and counts alone, and so not on threads or on who compiled the code.
//!
//! Cost: a replay of a few times the workgroups that fit, whatever the size of the dispatch.
//!
//! `docs/cycle-model.md` has the rules and their sources.

mod accesses;
mod compute_unit;
mod estimate;
mod record;
mod replay;
mod site;
mod tally;

pub use estimate::{Estimate, InstructionCost, Residency, estimate};
pub use record::{Executed, Recorder, Recording, is_sampled};
pub use tally::{AccessCounts, Reason, Resource};
