//! Finds what the runtimes never verify.
//!
//! A rule reports only what it is sure of. Where code cannot be followed, it stays silent.

mod bundle;
mod code;
mod file;
mod kernel;
mod preload;
mod rule;

use std::fmt;

use serde::Serialize;
use wavelift_object::read::ReadError;

use crate::{Entry, Escaped, Group, Place};

pub use bundle::check_bundle;
pub use rule::{Rule, Severity};

/// One place where a rule is broken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The rule.
    pub code: Rule,
    /// The rule's severity.
    pub severity: Severity,
    /// The code object or the bundle.
    #[serde(flatten)]
    pub place: Place,
    /// The kernel, by its descriptor's symbol without `.kd`.
    pub kernel: Option<String>,
    /// What is wrong.
    pub message: String,
    /// The rule's fix.
    pub fix: &'static str,
}

impl Finding {
    fn new(rule: Rule, place: Place, kernel: Option<&str>, message: String) -> Self {
        Self {
            code: rule,
            severity: rule.severity(),
            place,
            kernel: kernel.map(str::to_owned),
            message,
            fix: rule.fix(),
        }
    }

    /// The finding for a part of a file that belongs to no group.
    pub fn unreadable(error: &ReadError) -> Self {
        Self::new(Rule::Unreadable, Place { offset: error.offset, ..Place::default() }, None, error.to_string())
    }

    /// Displays it as a finding in the file called `file`.
    pub fn display<'a>(&'a self, file: &'a str) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            write!(f, "{}{}", Escaped(file), self.place)?;
            if let Some(kernel) = &self.kernel {
                write!(f, ", kernel {}", Escaped(kernel))?;
            }
            write!(f, ": {} [{}]\n  fix: {}", Escaped(&self.message), self.code.code(), self.fix)
        })
    }
}

/// Collects the findings of one code object.
struct Report {
    place: Place,
    /// The kernel that is being checked.
    kernel: Option<String>,
    findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, rule: Rule, message: impl fmt::Display) {
        self.findings.push(Finding::new(rule, self.place.clone(), self.kernel.as_deref(), message.to_string()));
    }

    fn enter_kernel(&mut self, symbol: &str) {
        self.kernel = Some(symbol.strip_suffix(".kd").unwrap_or(symbol).to_owned());
    }
}

/// Checks the code object of one entry.
pub fn check_entry(group: &Group<'_>, entry: &Entry) -> Vec<Finding> {
    let mut report = Report { place: group.place(Some(entry)), kernel: None, findings: Vec::new() };
    let checked = group.open(entry).and_then(|object| {
        bundle::check_id(&mut report, entry, &object);
        let metadata = file::check(&mut report, &object);
        kernel::check_all(&mut report, &object, metadata.as_ref()).map_err(|error| group.locate(entry, error))
    });
    if let Err(error) = checked {
        report.add(Rule::Unreadable, error);
    }
    report.findings
}
