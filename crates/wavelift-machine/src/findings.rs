//! Where the checks report, and where a check's level takes effect.

use rustc_hash::FxHashSet;

use crate::check_table::{Check, Checks, Level};
use crate::trap::{Result, Trap};

/// What one thread has found.
///
/// A rule reports each violation and then carries on as if there had been none. So a level changes no state, and a
/// warning never hides a fault.
#[derive(Default)]
pub struct Findings {
    checks: Checks,
    /// The address of the instruction that is executing.
    pub instruction: u64,
    warned: FxHashSet<(Check, u64)>,
    /// Warnings that have yet to be given their wave and calls, each with the address of its instruction.
    pub fresh: Vec<(u64, Trap)>,
}

impl Findings {
    pub fn new(checks: &Checks) -> Self {
        Self { checks: checks.clone(), ..Self::default() }
    }

    /// The instruction breaks a rule. This fails if that is denied.
    #[cold]
    pub fn report(&mut self, check: Check, describe: impl FnOnce() -> Trap) -> Result {
        match self.checks.level(check) {
            Level::Deny => return Err(describe().under(check)),
            Level::Warn if self.warned.insert((check, self.instruction)) => {
                self.fresh.push((self.instruction, describe().under(check)));
            }
            Level::Warn | Level::Allow => {}
        }
        Ok(())
    }
}
