//! Facts about a function that several passes use. None of these changes the code.

pub(crate) mod effects;
pub(crate) mod loops;
pub(crate) mod pointers;
pub(crate) mod ranges;
pub(crate) mod trip_count;
