//! Faults, warnings and leaks as JSON, one object a line, so that several processes can append to one file.

use std::fmt;

use serde::Serialize;
use wavelift_machine::{Check, Concern, Fault, Warning};

/// Within a version, keys and values may be added, but none is removed or changes its meaning.
pub const SCHEMA_VERSION: u32 = 1;

/// An allocation that was never freed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Leak {
    /// What the allocation is called.
    pub name: String,
    /// Its bytes.
    pub size: u64,
}

/// Something to tell the user about their program. It displays as the message that follows `error:` or `warning:`.
#[derive(Clone, Copy, Debug)]
pub enum Finding<'a> {
    /// A kernel stopped.
    Fault(&'a Fault),
    /// A kernel broke a rule and went on.
    Warning(&'a Warning),
    /// Memory was not freed.
    Leak(&'a Leak),
    /// The device stopped, and no instruction is to blame. In JSON it is a fault with only a message.
    Failure(&'a str),
    /// A call of the program's failed, which it can go on from.
    Refusal(&'a str),
}

#[derive(Serialize)]
struct Line<'a> {
    schema_version: u32,
    kind: &'static str,
    concerns: Concern,
    message: String,
    #[serde(flatten)]
    details: Details<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Details<'a> {
    Kernel(&'a Fault),
    Leak { allocation: &'a Leak },
    None {},
}

impl Finding<'_> {
    /// One JSON object and a line feed.
    pub fn json_line(self) -> String {
        let (kind, check, details) = match self {
            Self::Fault(fault) => ("fault", fault.check, Details::Kernel(fault)),
            Self::Warning(warning) => ("warning", Some(warning.check), Details::Kernel(&warning.details)),
            Self::Leak(allocation) => ("leak", None, Details::Leak { allocation }),
            Self::Failure(_) => ("fault", None, Details::None {}),
            Self::Refusal(_) => ("refusal", None, Details::None {}),
        };
        let concerns = check.map_or(Concern::Program, Check::concern);
        let line = Line { schema_version: SCHEMA_VERSION, kind, concerns, message: self.to_string(), details };
        serde_json::to_string(&line).expect("all keys are strings") + "\n"
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault(fault) => fault.fmt(f),
            Self::Warning(warning) => warning.details.fmt(f),
            Self::Leak(Leak { name, size }) => write!(f, "leak: {name}, which has {size} bytes, was never freed"),
            Self::Failure(message) | Self::Refusal(message) => f.write_str(message),
        }
    }
}
