//! Where vector ALU instructions keep values between reading their sources and writing back.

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
