//! Moves instructions later: into the side of a branch that needs them, and past rows of conditional loads.

mod rows;
mod sides;

pub(crate) use rows::sink_past_loads;
pub(crate) use sides::sink_into_sides;
