//! Which clang runs, and what is said when there is none. Scripts stand in for it.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;

use super::write_script;
use crate::support::Folder;

/// The status and all that is printed, with only `folder` on `PATH`.
fn call(folder: &Folder, choice: &str) -> (Option<i32>, String) {
    let mut command = folder.command("wavelift hipcc --version");
    let output = command.env("PATH", folder.path("")).env("WAVELIFT_CLANG", choice).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_variable_chooses_and_else_the_newest_runs() {
    let folder = Folder::new();
    for name in ["amdclang++", "clang++", "clang++-19", "clang++-22"] {
        write_script(&folder, name, &format!("echo {name}"));
        assert_eq!(call(&folder, ""), (Some(0), format!("{name}\n")));
    }
    assert_eq!(call(&folder, "clang++-19"), (Some(0), "clang++-19\n".into()));
}

#[test]
fn a_missing_or_unfit_clang_is_named() {
    let folder = Folder::new();
    write_script(&folder, "old", "echo \"clang: error: unsupported option '--no-offload-new-driver'\" >&2; exit 1");
    write_script(&folder, "circular", &format!("exec '{}' hipcc \"$@\"", env!("CARGO_BIN_EXE_wavelift")));
    for (choice, message) in [
        ("", "no clang++ is on PATH"),
        ("absent", "WAVELIFT_CLANG is \"absent\", and there is no such program"),
        ("old", "old is not clang 15 or later"),
        ("circular", "circular leads back to wavelift hipcc"),
    ] {
        let (status, printed) = call(&folder, choice);
        assert!(status == Some(1) && printed.starts_with("error: ") && printed.contains(message), "{printed}");
    }
}

#[test]
fn a_signal_reaches_clang_and_leaves_no_temporary_folder() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("tmp")).unwrap();
    write_script(&folder, "slow", "case $* in *'-###'*) ;; *) echo; exec sleep 600 ;; esac");
    let mut command = folder.command("wavelift hipcc k.hip");
    let mut child = command.env("WAVELIFT_CLANG", "./slow").env("TMPDIR", folder.path("tmp")).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    write_script(&folder, "stop", &format!("kill {}", child.id()));
    folder.run("sh stop").bytes();
    assert_eq!(child.wait_with_output().unwrap().status.signal(), Some(15));
    assert_eq!(std::fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}
