//! Where kernels' modelled cycles go.

use std::fmt;

use wavelift_runtime::{self as runtime, View};

use super::Device;

/// What the cycle model makes of the launches of one kernel at one occupancy.
///
/// It displays as a summary and the dearest source lines, or the dearest instructions if the code has no line table.
#[derive(Clone, Debug)]
pub struct Profile(runtime::Profile);

impl Device {
    /// Takes the profiles of the launches with [`Launch::profile`](super::Launch::profile) since the last call, in the
    /// order in which their kernels first ran.
    pub fn take_profiles(&mut self) -> Vec<Profile> {
        self.0.take_profiles().into_iter().map(Profile).collect()
    }
}

impl Profile {
    /// The kernel's name, demangled.
    pub fn kernel(&self) -> &str {
        &self.0.kernel
    }

    /// The sum of the launches' [`Stats::cycles`](super::Stats::cycles).
    pub fn cycles(&self) -> u64 {
        self.0.cycles
    }

    /// The summary, and every instruction that executed, in the order of the code.
    pub fn listing(&self) -> String {
        self.0.text(View::Instructions)
    }

    /// All of it as a line of JSON, in the form that `wavelift run --profile-json` writes.
    pub fn to_json_line(&self) -> String {
        self.0.json_line()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text(View::Lines))
    }
}
