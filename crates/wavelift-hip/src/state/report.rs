//! Tells the user, on standard error, and `wavelift exec`, in the report file.

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_hip_interface::Settings;
use wavelift_inspect::{Escaped, demangle};
use wavelift_runtime::{Check, Finding, Profile, Warning};

use crate::abi::Error;

/// A program that ignores an error often repeats it in a loop, each time with another address.
const REFUSALS_FOR_EACH_FUNCTION: usize = 8;

#[derive(Default)]
pub struct Report {
    pub path: Option<PathBuf>,
    warned: FxHashSet<(Check, u64)>,
    refusals: FxHashMap<&'static str, Vec<String>>,
}

fn print(severity: &str, message: &dyn Display) {
    let lines: Vec<_> = message.to_string().lines().map(|line| Escaped(line).to_string()).collect();
    let _ = std::io::stderr().write_all(format!("{severity}: {}\n", lines.join("\n")).as_bytes());
}

/// One write of a whole line keeps those of several processes apart.
fn append(path: &Path, line: &str) {
    let file = OpenOptions::new().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        print("error", &format_args!("cannot write to {}: {error}", path.display()));
    }
}

/// Prints and writes a profile as the settings ask.
pub fn profile(profile: &Profile, settings: &Settings) {
    let _ = settings.profile.map(|view| std::io::stderr().write_all((profile.text(view) + "\n").as_bytes()));
    settings.profile_json.iter().for_each(|path| append(path, &profile.json_line()));
}

impl Report {
    pub fn finding(&mut self, finding: Finding) {
        print(if matches!(finding, Finding::Warning(_) | Finding::Refusal(_)) { "warning" } else { "error" }, &finding);
        self.path.iter().for_each(|path| append(path, &finding.json_line()));
    }

    pub fn failure(&mut self, message: &str) {
        self.finding(Finding::Failure(message));
    }

    /// Each place in a kernel is reported once, however often it is launched.
    pub fn warning(&mut self, warning: &Warning) {
        if self.warned.insert((warning.check, warning.address)) {
            self.finding(Finding::Warning(warning));
        }
    }

    pub fn refusal(&mut self, function: &'static str, error: Error, reason: &str) {
        let signature = demangle(function).unwrap_or_else(|| function.to_owned());
        let name = signature.split('(').next().unwrap_or(function);
        let message = format!("{name} fails with {}: {reason}", error.name().to_string_lossy());
        let earlier = self.refusals.entry(function).or_default();
        if earlier.len() < REFUSALS_FOR_EACH_FUNCTION && !earlier.contains(&message) {
            earlier.push(message.clone());
            self.finding(Finding::Refusal(&message));
        }
    }
}
