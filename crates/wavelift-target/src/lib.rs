//! The AMD GPU processor table and target IDs.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod processor;

pub use processor::{Generation, WaveSize};
