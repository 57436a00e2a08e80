//! Checks for code that gives the right result here, but would not always on hardware.

mod clause;
mod coexecution;
mod counters;
mod dependencies;
mod divergence;
mod errata;
mod footprint;
mod late_reads;
mod monitor;
mod paths;
mod races;
mod sequences;
mod spacing;
mod stale_sgprs;
mod transfers;
mod translations;
mod wait_rules;
mod wait_states;

pub use counters::{Effect, Queue};
pub use errata::{check_errata, check_initial_sgprs, check_lds_alignment, check_pair};
pub use footprint::{Footprint, RegSet, register_name};
pub use monitor::{Checked, Digest, Monitor};
pub use paths::Paths;
pub use races::{GlobalRaces, Part, Races};
pub use sequences::check_sequence;
