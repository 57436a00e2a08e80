//! `wavelift exec`, and the library that it unpacks.

#![cfg(target_os = "linux")]

mod cache;
mod findings;
mod loading;
mod signals;
#[allow(dead_code, reason = "it serves other tests too")]
#[path = "../wavelift/support.rs"]
mod support;

use std::process::Command;

use self::support::{Folder, Ran};

const STEPS: &str = "0 1 7 2 5 8 16 3\n";

/// `wavelift exec` with these flags, and a cache in the folder.
fn exec(folder: &Folder, flags: &str) -> Command {
    let mut command = folder.command(format!("wavelift exec {flags}").trim_end());
    command.env("XDG_CACHE_HOME", folder.path("cache"));
    command
}

/// `wavelift exec` of a shell script.
fn shell(folder: &Folder, flags: &str, script: &str) -> Command {
    let mut command = exec(folder, flags);
    command.args(["--", "sh", "-c", script]);
    command
}

fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    Ran { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
}

fn library_folder(folder: &Folder) -> String {
    finish(&mut exec(folder, "--library-folder")).text().trim_end().to_owned()
}

/// A folder with the program `launch`, and `k.hsaco` for gfx942.
fn project() -> Folder {
    let folder = Folder::new();
    folder.write("launch.c", include_str!("launch.c"));
    let kernel = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/collatz.ll")).unwrap();
    folder.pipe(&kernel, "wavelift compile - --target gfx942 -o k.hsaco").bytes();
    folder.run(&format!("cc launch.c -o launch -L{} -lamdhip64", library_folder(&folder))).bytes();
    folder
}

#[test]
fn the_program_keeps_its_arguments_streams_and_status() {
    let folder = Folder::new();
    folder.write("input", "in\n");
    let mut command = shell(&folder, "", "cat; printf '%s,' \"$@\"; echo aside >&2; exit 7");
    let ran = finish(
        command.args(["sh", "--help", "", "--", "a b"]).stdin(std::fs::File::open(folder.path("input")).unwrap()),
    );
    assert_eq!((ran.status, &ran.stdout[..], &ran.stderr[..]), (Some(7), &b"in\n--help,,--,a b,"[..], "aside\n"));
    assert_eq!(finish(&mut exec(&folder, "echo --races")).text(), "--races\n");
}

#[test]
fn a_wrong_call_runs_nothing() {
    let folder = Folder::new();
    folder.write("app", "");
    finish(&mut exec(&folder, "")).assert_failed(2, "PROGRAM");
    finish(&mut exec(&folder, "-- ./absent")).assert_failed(1, "cannot run ./absent");
    finish(&mut exec(&folder, "--json app -- ./app")).assert_failed(2, "would be overwritten");
    for (flags, status, message) in [
        ("--device gfx924", 2, "did you mean gfx942?"),
        ("--allow race --deny race", 2, "given to both"),
        ("--json absent/out", 1, "cannot write absent/out"),
    ] {
        finish(&mut shell(&folder, flags, "touch ran")).assert_failed(status, message);
    }
    finish(shell(&folder, "", "touch ran").env("WAVELIFT_THREADS", "all")).assert_failed(2, "WAVELIFT_THREADS");
    assert!(!folder.path("ran").exists());
}

#[test]
fn options_win_over_the_environment() {
    let folder = Folder::new();
    let mut command =
        shell(&folder, "--jobs 3 --deny race", "echo $WAVELIFT_THREADS $WAVELIFT_DEVICE $WAVELIFT_CHECKS");
    command.envs([("WAVELIFT_THREADS", "5"), ("WAVELIFT_DEVICE", "gfx90a"), ("WAVELIFT_CHECKS", "race=allow")]);
    assert_eq!(finish(&mut command).text(), "3 gfx90a race=allow,race=deny\n");
}
