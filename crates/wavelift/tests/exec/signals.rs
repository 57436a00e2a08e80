//! Signals act as if the program ran directly.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout};

use crate::support::Folder;
use crate::{finish, shell};

/// A script that has printed its first line.
struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    folder: Folder,
}

impl Running {
    fn new(script: &str) -> Self {
        let folder = Folder::new();
        let mut child = shell(&folder, "", script).process_group(0).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        Self { child, lines, folder }
    }

    fn send(&self, signal: &str) {
        self.folder.command("sh -c").arg(format!("kill -{signal} {}", self.child.id())).status().unwrap();
    }

    /// Unlike `wait` alone, this keeps standard input open.
    fn ending_signal(mut self) -> Option<i32> {
        let _input = self.child.stdin.take();
        assert!(self.lines.next().is_none(), "the program has ended");
        self.child.wait().unwrap().signal()
    }
}

#[test]
fn the_signal_that_ends_the_program_ends_the_command() {
    let folder = Folder::new();
    for signal in [libc::SIGINT, libc::SIGSEGV, libc::SIGPIPE, libc::SIGKILL] {
        let output = shell(&folder, "", &format!("ulimit -c 0; kill -{signal} $$")).output();
        assert_eq!(output.map(|it| (it.status.signal(), it.status.core_dumped())).unwrap(), (Some(signal), false));
    }
}

#[test]
fn a_signal_to_the_command_reaches_the_program() {
    for (name, number) in [("TERM", libc::SIGTERM), ("KILL", libc::SIGKILL)] {
        let running = Running::new("echo ready; read line");
        running.send(name);
        assert_eq!(running.ending_signal(), Some(number));
    }
}

#[test]
fn the_program_may_handle_a_signal_and_go_on() {
    let mut running = Running::new("trap 'echo caught' INT; echo ready; while :; do sleep 0.02; done");
    for _ in 0..2 {
        running.send("INT");
        assert_eq!(running.lines.next().unwrap().unwrap(), "caught");
    }
    running.send("HUP");
    assert_eq!(running.ending_signal(), Some(libc::SIGHUP));
}

#[test]
fn the_command_stops_and_goes_on_with_the_program() {
    let mut running = Running::new("echo ready; kill -TSTP $$; echo again");
    let state = format!("/proc/{}/status", running.child.id());
    while !std::fs::read_to_string(&state).unwrap().contains("stopped") {
        assert!(running.child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    running.send("CONT");
    assert_eq!(running.lines.next().unwrap().unwrap(), "again");
    assert_eq!(running.ending_signal(), None);
}

#[test]
fn the_program_inherits_what_is_ignored_and_blocked() {
    let folder = Folder::new();
    let masks = |prefix: &[&str]| {
        let mut command = folder.command("env --ignore-signal=HUP,CHLD --block-signal=USR1");
        command.args(prefix).args(["grep", "^Sig[BI]", "/proc/self/status"]);
        finish(command.env("XDG_CACHE_HOME", folder.path("cache"))).text()
    };
    assert_eq!(masks(&[env!("CARGO_BIN_EXE_wavelift"), "exec"]), masks(&[]));
}
