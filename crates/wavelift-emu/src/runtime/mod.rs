//! What AMD's runtime and firmware do: load code objects, and turn a launch into waves.

mod device;
mod initial_state;
mod kernarg;
mod launch;
mod loader;
mod plan;
mod source_lines;

pub use device::{Buffer, Device};
pub use launch::{Argument, Firmware, Launch, Stats};
pub use loader::{Module, Text};
pub use plan::Plan;
