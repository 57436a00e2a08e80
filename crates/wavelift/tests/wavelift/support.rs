//! Helpers for running the command and the library.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use wavelift::emulator::{Checks, Launch};
use wavelift::{Format, Input, Options};

pub const FILL: &str = "define amdgpu_kernel void @fill(ptr addrspace(1) %out, i32 %value) {
  store i32 %value, ptr addrspace(1) %out
  ret void
}
";

pub fn options(target: &str, format: Format) -> Options {
    let mut options = Options::default();
    (options.target, options.format) = (Some(target.parse().unwrap()), format);
    options
}

pub fn compile(ir: &str, options: &Options) -> Result<wavelift::Output, wavelift::Error> {
    wavelift::compile(&[Input::new("test.ll", ir)], options)
}

/// A launch in which every warning is a fault, as for all code of our own.
pub fn strict_launch(kernel: &str, grid: &[u32], workgroup: &[u32]) -> Launch {
    let mut launch = Launch::new(kernel, grid, workgroup);
    launch.checks = Checks::strict();
    launch
}

/// How a command ended.
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    /// Standard output, of a command that must have succeeded without a word.
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn assert_failed(&self, status: i32, message: &str) {
        assert!(
            self.status == Some(status) && self.stderr.starts_with("error: ") && self.stderr.contains(message),
            "{:?}: {}",
            self.status,
            self.stderr
        );
    }
}

/// An empty folder to run commands in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// A command line whose words are separated by single spaces. `wavelift` is the one under test.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let program = words.next().map(|name| if name == "wavelift" { env!("CARGO_BIN_EXE_wavelift") } else { name });
        let mut command = Command::new(program.unwrap());
        command.args(words).current_dir(&self.0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.pipe(&[], line)
    }

    pub fn pipe(&self, input: &[u8], line: &str) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        Ran { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }
}
