//! Finds, describes, checks and bundles any producer's AMD GPU code objects.
//!
//! [`scan`] splits a file into [`Group`]s, one for each offload bundle. Everything else works on one group at a time,
//! so a library of gigabytes never has to be in memory at once.
//!
//! Internal to `wavelift`: nothing here is stable between releases, but the JSON that the types serialize to is.

pub mod bundle;
pub mod check;
pub mod describe;
pub mod fit;
mod names;
mod scan;

pub use bundle::group::{Entry, Group, Place};
pub use names::{Escaped, demangle};
pub use scan::{Groups, ScanError, scan};

/// The version of the JSON that descriptions and checks serialize to.
pub const SCHEMA_VERSION: u32 = 1;
