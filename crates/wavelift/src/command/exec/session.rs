//! One run of a program with wavelift's HIP library: its environment, its findings and its exit status.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path};
use std::process::Command;

use wavelift_hip_interface::Settings;

use super::child::{self, HeldSignals};
use crate::command::failure::{Failure, Result};
use crate::command::files;
use crate::command::hip_library::HipLibrary;

/// Runs `words`, and copies the findings of all its processes to `json`.
pub fn run(words: &[OsString], library: &HipLibrary, mut settings: Settings, json: Option<&Path>) -> Result {
    let signals = HeldSignals::new();
    let report = tempfile::Builder::new().prefix("wavelift-").suffix(".jsonl").tempfile();
    let report = report.map_err(|error| Failure::input(format!("cannot make a temporary file: {error}")))?;
    settings.report = Some(path::absolute(report.path())?);

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(settings.to_environment()).envs(loader_variables(library));
    let status = signals.run(&mut command);
    let status = status.map_err(|error| Failure::input(format!("cannot run {}: {error}", words[0].display())))?;
    let findings = std::fs::read(&report).map_err(|error| Failure::input(format!("the findings are lost: {error}")))?;
    let findings = String::from_utf8_lossy(&findings);
    drop((report, signals));

    let written = json.map_or(0, |path| files::write(path, findings.as_bytes()).map_or_else(Failure::report, |()| 0));
    if let Some(signal) = status.signal() {
        child::end_by(signal);
        return Err(Failure::Status(128 + signal as u8));
    }
    match status.code() {
        Some(0) if findings.lines().any(fails_the_run) => Err(Failure::Reported),
        Some(0) if written == 0 => Ok(()),
        Some(0) | None => Err(Failure::Reported),
        Some(code) => Err(Failure::Status(code as u8)),
    }
}

/// A refusal is an error code, which the program may have expected. A line that was cut short may have been a fault.
fn fails_the_run(finding: &str) -> bool {
    let is_harmless = |finding: serde_json::Value| matches!(finding["kind"].as_str(), Some("warning" | "refusal"));
    !serde_json::from_str(finding).is_ok_and(is_harmless)
}

fn loader_variables(library: &HipLibrary) -> [(&'static str, OsString); 3] {
    let preloads = library.preloads().collect::<Vec<_>>().join(OsStr::new(":"));
    let inherited = |variable| env::var_os(variable).unwrap_or_default();
    // An empty entry would stand for the working directory.
    let join =
        |parts: [OsString; 2]| Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join(OsStr::new(":"));
    [
        ("LD_LIBRARY_PATH", join([library.folder.clone().into(), inherited("LD_LIBRARY_PATH")])),
        // A program's DT_RPATH comes before that path. What the user preloads stays first, to intercept HIP's calls.
        ("LD_PRELOAD", join([inherited("LD_PRELOAD"), preloads])),
        // AddressSanitizer refuses to start after a preloaded library, lest that define `malloc`. Ours do not.
        ("ASAN_OPTIONS", join(["verify_asan_link_order=0".into(), inherited("ASAN_OPTIONS")])),
    ]
}
