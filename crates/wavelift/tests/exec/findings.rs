//! Faults and leaks decide the exit status, in whichever process they happen.

use crate::support::Folder;
use crate::{STEPS, exec, finish, project, shell};

fn kinds(folder: &Folder) -> Vec<String> {
    let kind = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["kind"].as_str().unwrap().to_owned();
    String::from_utf8(folder.read("found")).unwrap().lines().map(kind).collect()
}

#[test]
#[ignore = "needs a C compiler"]
fn a_clean_run_prints_and_finds_nothing() {
    let folder = project();
    folder.write("found", "from an earlier run");
    assert_eq!(finish(&mut exec(&folder, "--strict --races --leaks --json found -- ./launch k.hsaco")).text(), STEPS);
    assert_eq!(folder.read("found"), b"");
}

#[test]
#[ignore = "needs a C compiler"]
fn a_fault_that_the_program_ignores_fails_the_run() {
    let folder = project();
    finish(&mut exec(&folder, "-- ./launch k.hsaco null")).assert_failed(1, "collatz");
    let children = "here=$PWD; cd /; for _ in 1 2; do $here/launch $here/k.hsaco null & done; wait";
    finish(shell(&folder, "--json found", children).env("TMPDIR", ".")).assert_failed(1, "collatz");
    assert_eq!(kinds(&folder), ["fault", "fault"]);
    finish(&mut shell(&folder, "", "./launch k.hsaco null; exit 5")).assert_failed(5, "collatz");
    // A test that is killed has still made its findings.
    assert_eq!(finish(&mut shell(&folder, "--json found", "./launch k.hsaco null; kill -9 $$")).status, None);
    assert_eq!(kinds(&folder), ["fault"]);
}

#[test]
#[ignore = "needs a C compiler"]
fn leaks_count_when_asked_for() {
    let folder = project();
    assert_eq!(finish(&mut exec(&folder, "-- ./launch k.hsaco leak")).text(), STEPS);
    finish(&mut exec(&folder, "--leaks --json found -- ./launch k.hsaco leak")).assert_failed(1, "32 bytes");
    assert_eq!(kinds(&folder), ["leak"]);
}

#[test]
#[ignore = "needs a C compiler"]
fn each_process_gives_its_profiles() {
    let folder = project();
    let mut command = shell(&folder, "--profile --profile-json profiles", "./launch k.hsaco; ./launch k.hsaco");
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), STEPS.repeat(2));
    let profiles = String::from_utf8(folder.read("profiles")).unwrap();
    let profiles: Vec<serde_json::Value> = profiles.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(profiles.iter().map(|profile| &profile["kernel"]).collect::<Vec<_>>(), ["collatz"; 2]);
    let title = format!(": {} modelled cycles", profiles[0]["cycles"]);
    assert_eq!(String::from_utf8(output.stderr).unwrap().matches(&title).count(), 2);
}
