//! What a kernel did wrong, as data and in words.

use std::fmt;

use serde::Serialize;

use crate::check_table::Check;
use crate::place::{Allocation, Call, Place};

/// How the cause starts if the instruction is `s_trap`.
pub(crate) const TRAPPED: &str = "the kernel trapped";

/// Why a workgroup stopped before its end.
#[derive(Debug)]
pub enum Failure {
    /// It did something wrong.
    Fault(Box<Fault>),
    /// The trace could not be written.
    Trace(std::io::Error),
}

/// A rule that a kernel broke and went on from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The rule.
    pub check: Check,
    /// The instruction's address on the device.
    pub address: u64,
    /// The first time that it happened there.
    pub details: Fault,
}

/// What a kernel did wrong, and where. The names of the fields are the keys of the JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// What went wrong.
    pub cause: String,
    /// The rule that it broke, unless no kernel could go on from this.
    pub check: Option<Check>,
    /// The kernel's name, demangled.
    pub kernel: String,
    /// Its name in the code object.
    pub symbol: String,
    /// The workgroup's ID.
    pub workgroup: [u32; 3],
    /// The wave's position in the workgroup.
    pub wave: u32,
    /// The lane, unless the fault is the whole wave's.
    pub lane: Option<usize>,
    /// The instruction.
    pub place: Place,
    /// The earlier instruction that it conflicts with.
    pub conflict: Option<Place>,
    /// The calls that led there, the latest first.
    pub calls: Vec<Call>,
    /// The memory that it concerns.
    pub allocation: Option<Allocation>,
}

impl Fault {
    /// Whether the kernel stopped itself, as `abort` and `assert` do.
    pub fn is_trap(&self) -> bool {
        self.cause.starts_with(TRAPPED)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_CALLS: usize = 16;
        let Self { cause, kernel, workgroup: [x, y, z], wave, place, .. } = self;
        write!(f, "kernel {kernel}, workgroup ({x}, {y}, {z}), wave {wave}")?;
        self.lane.map_or(Ok(()), |lane| write!(f, ", lane {lane}"))?;
        write!(f, ": {cause}")?;
        self.check.map_or(Ok(()), |check| write!(f, " [{check}]"))?;
        write!(f, "\n  at {place}")?;
        self.conflict.iter().try_for_each(|conflict| write!(f, "\n  after {conflict}"))?;
        // The kernel's own call is always shown.
        let omitted = SHOWN_CALLS..self.calls.len().saturating_sub(1);
        for (index, Call { place, count }) in self.calls.iter().enumerate() {
            match (omitted.contains(&index), count) {
                (true, _) if index == omitted.start => write!(f, "\n  ... {} more", omitted.len())?,
                (true, _) => {}
                (false, 1) => write!(f, "\n  called from {place}")?,
                (false, _) => write!(f, "\n  called from {place} ({count} times)")?,
            }
        }
        Ok(())
    }
}
