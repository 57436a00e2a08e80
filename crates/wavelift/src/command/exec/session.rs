//! One run of a program with wavelift's HIP library: its environment, its findings and its exit status.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use tempfile::NamedTempFile;
use wavelift_hip_interface::Settings;

use super::child::{self, HeldSignals};
use crate::command::failure::{Failure, Result};
use crate::command::files;
use crate::command::hip_library::HipLibrary;

/// A temporary file to which a program's processes append.
struct Inbox(NamedTempFile);

impl Inbox {
    /// Makes one, and points a setting at it.
    fn new(setting: &mut Option<PathBuf>) -> Result<Self> {
        let file = tempfile::Builder::new().prefix("wavelift-").suffix(".jsonl").tempfile();
        let file = file.map_err(|error| Failure::input(format!("cannot make a temporary file: {error}")))?;
        *setting = Some(path::absolute(file.path())?);
        Ok(Self(file))
    }

    fn take(self, what: &str) -> Result<String> {
        let bytes = std::fs::read(&self.0).map_err(|error| Failure::input(format!("the {what} are lost: {error}")))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Runs `words`, and copies the findings and the profiles of all its processes to the two `outputs`.
pub fn run(words: &[OsString], library: &HipLibrary, mut settings: Settings, outputs: [Option<&Path>; 2]) -> Result {
    let signals = HeldSignals::new();
    let findings = Inbox::new(&mut settings.report)?;
    let profiles = outputs[1].map(|_| Inbox::new(&mut settings.profile_json)).transpose()?;

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(settings.to_environment()).envs(loader_variables(library));
    let status = signals.run(&mut command);
    let status = status.map_err(|error| Failure::input(format!("cannot run {}: {error}", words[0].display())))?;
    let findings = findings.take("findings")?;
    let profiles = profiles.map(|inbox| inbox.take("profiles")).transpose()?.unwrap_or_default();
    drop(signals);

    let write = |path, text: &str| files::write(path, text.as_bytes()).map_or_else(Failure::report, |()| 0);
    let statuses = outputs.into_iter().zip([&findings, &profiles]).filter_map(|(path, text)| Some(write(path?, text)));
    let written = statuses.max().unwrap_or(0);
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
