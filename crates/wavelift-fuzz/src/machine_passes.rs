//! Has LLVM verify final MIR, and look for waits and hazards that it lacks.
//!
//! The emulator sees only the paths that a run takes, and shares its reading of the manuals with the compiler.

use std::collections::HashMap;
use std::io::Write;
use std::process::Command;

use crate::Target;

/// The wait pass comes last: it also releases VGPRs, which is optional and would give the others work.
const PASSES: [&str; 3] = [
    "-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards,si-insert-waitcnts",
    "-print-before=post-RA-hazard-rec,si-insert-waitcnts",
    "-print-after=si-insert-waitcnts",
];

/// What LLVM objects to in `mir`, if anything.
pub fn check_mir(mir: &str, target: &Target) -> Result<(), String> {
    let dumps = run_passes(mir, target).map_err(|error| error.to_string())?;
    let stages: Vec<&str> = dumps.split("# *** IR Dump ").skip(1).collect();
    let (functions @ [_, ..], []) = stages.as_chunks() else {
        return Err("llc-22 did not print each function three times".into());
    };
    for [original, without_hazards, with_waits] in functions {
        first_addition(original, without_hazards, "")
            .map_or(Ok(()), |lines| Err(format!("LLVM finds a hazard: {lines}")))?;
        first_addition(without_hazards, with_waits, "S_WAIT")
            .map_or(Ok(()), |lines| Err(format!("LLVM adds or tightens a wait: {lines}")))?;
    }
    Ok(())
}

fn run_passes(mir: &str, target: &Target) -> std::io::Result<String> {
    let mut file = tempfile::Builder::new().suffix(".mir").tempfile()?;
    file.write_all(mir.as_bytes())?;
    let mut command = Command::new("llc-22");
    command.args(target.llc_flags()).args(PASSES).args(["-verify-machineinstrs", "-o", "-"]).arg(file.path());
    let output = command.output().map_err(|error| std::io::Error::other(format!("cannot run llc-22: {error}")))?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        return Ok(messages);
    }
    let complaint = messages.lines().skip_while(|line| !line.contains("Bad machine code") && !line.contains("error"));
    Err(std::io::Error::other(format!("llc-22 rejects it: {}", complaint.take(6).collect::<Vec<_>>().join("\n"))))
}

/// If `after` has a line with `mark` more often than `before`: that line, then the place where the two first differ.
fn first_addition(before: &str, after: &str, mark: &str) -> Option<String> {
    let (before, after) = (code(before), code(after));
    let mut unmatched = HashMap::<&str, i32>::new();
    before.iter().for_each(|line| *unmatched.entry(line).or_default() += 1);
    after.iter().for_each(|line| *unmatched.entry(line).or_default() -= 1);
    let added = after.iter().find(|line| line.contains(mark) && unmatched[*line] < 0)?;
    let same = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
    Some(format!("{}\n{}", added.trim(), after[same.saturating_sub(12)..after.len().min(same + 3)].join("\n")))
}

/// The labels and instructions of a dump. On RDNA 3 in wave64, LLVM adds a dependency wait after overwriting a lane
/// mask even if one is there, and merges earlier ones into it. So a wait is left out if the next drains a counter of its.
fn code(dump: &str) -> Vec<&str> {
    /// `sa_sdst`, `va_vcc` and `va_sdst`.
    const COUNTERS: [i32; 3] = [1, 2, 0xe00];
    let counts = |line: &str| line.trim().strip_prefix("S_WAITCNT_DEPCTR ")?.parse::<i32>().ok();
    let mut lines: Vec<&str> = Vec::new();
    for line in dump.lines().filter(|line| line.starts_with([' ', 'b'])) {
        lines.pop_if(|last| {
            counts(last)
                .zip(counts(line))
                .is_some_and(|(first, second)| COUNTERS.iter().any(|counter| (first | second) & counter == 0))
        });
        lines.push(line);
    }
    lines
}
