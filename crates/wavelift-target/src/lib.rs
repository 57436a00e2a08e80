//! The AMD GPU processor table and target IDs.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod features;
mod occupancy;
mod processor;
mod subtarget;
mod switches;
mod table;
mod target_id;

pub use features::Features;
pub use occupancy::{Limiter, Occupancy, Usage};
pub use processor::{Generation, Processor, WaveSize};
pub use subtarget::Subtarget;
pub use switches::SwitchError;
pub use target_id::{Mismatch, Setting, TargetError, TargetFeature, TargetId};
