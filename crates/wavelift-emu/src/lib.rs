//! An AMD GPU emulator: loader, dispatch, wave execution and fault detection.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
