//! What the command and the HIP library agree on. The command does not link the library, which has a destructor.
//!
//! The library defines `wavelift_NAME` for each of the [`exports`]. [`Settings`] reach it in the environment.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod exports;
mod settings;

pub use exports::{Export, SYMBOL_PREFIX, exports};
pub use settings::{Settings, SettingsError};
