//! Machine IR and the passes from register allocation to final instructions.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
