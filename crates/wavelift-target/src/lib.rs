//! The AMD GPU processor table and target IDs.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

pub mod architecture;
mod errata;
mod error;
mod features;
mod host;
mod lookup;
mod occupancy;
pub mod platform;
mod processor;
mod setting;
mod subtarget;
mod switches;
mod table;
mod target_id;

pub use architecture::Architecture;
pub use errata::{ERRATA, Erratum};
pub use error::TargetError;
pub use features::Features;
pub use host::with_ieee_arithmetic;
pub use occupancy::{Limiter, Occupancy, Usage};
pub use platform::{Platform, WaveSize};
pub use processor::Processor;
pub use setting::{Setting, TargetFeature};
pub use subtarget::Subtarget;
pub use switches::SwitchError;
pub use target_id::{Mismatch, TargetId};
