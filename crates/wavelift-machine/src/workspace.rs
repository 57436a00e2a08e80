//! Where vector ALU instructions keep values between reading their sources and writing back.

use std::ops::{Deref, DerefMut};

use crate::row::Row;

/// Room for values in flight.
#[derive(Default)]
pub struct Workspace {
    pub permuted: [Row; 2],
    pub staging: [[Row; 2]; 3],
    pub results: [Results; 2],
}

#[derive(Default)]
pub struct Results {
    pub words: [Row; 2],
    /// All ones or zero.
    pub flags: Row,
}

/// The most elements that a lane has of a matrix.
pub const MAX_PER_LANE: usize = 32;

/// A matrix as f64: element `index` of every lane, for each index. Its alignment keeps the host's vector loads within
/// cache lines.
#[repr(align(64))]
pub struct Values([[f64; 64]; MAX_PER_LANE]);

impl Default for Values {
    fn default() -> Self {
        Self([[0.0; 64]; MAX_PER_LANE])
    }
}

impl Deref for Values {
    type Target = [[f64; 64]; MAX_PER_LANE];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Values {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
