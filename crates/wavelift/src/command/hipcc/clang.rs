//! Finding and running clang.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use super::arguments::Arguments;
use super::words;
use crate::command::exec::child::HeldSignals;
use crate::command::failure::{Failure, Result};
use crate::command::files;

/// The variable that names the clang to use.
const CHOICE: &str = "WAVELIFT_CLANG";
/// Set for clang, to notice one that is a script around this command.
const RUNNING: &str = "WAVELIFT_HIPCC_RUNS";
/// From the first that has all the flags that are passed here, to the last whose bitcode wavelift reads.
const VERSIONS: std::ops::RangeInclusive<u32> = 15..=24;

pub struct Clang<'a> {
    program: PathBuf,
    /// A temporary folder, which holds the stand-in for the linker.
    folder: &'a Path,
}

impl<'a> Clang<'a> {
    pub fn find(folder: &'a Path) -> Result<Self> {
        if let Some(program) = env::var_os(RUNNING) {
            let program = program.display();
            return Err(Failure::usage(format!(
                "{program} leads back to wavelift hipcc; set {CHOICE} to a real clang++"
            )));
        }
        let program = if let Some(chosen) = env::var_os(CHOICE).filter(|chosen| !chosen.is_empty()) {
            let missing = format!("{CHOICE} is {chosen:?}, and there is no such program");
            which::which(chosen).map_err(|_| Failure::input(missing))?
        } else {
            let numbered = VERSIONS.rev().map(|version| format!("clang++-{version}"));
            let mut names = numbered.chain(["clang++", "amdclang++"].map(String::from));
            names.find_map(|name| which::which(name).ok()).ok_or_else(|| {
                let oldest = VERSIONS.start();
                Failure::input(format!(
                    "no clang++ is on PATH; install clang {oldest} or later, or set {CHOICE} to one"
                ))
            })?
        };
        Ok(Self { program, folder })
    }

    /// What clang prints with `-###` and `-v`.
    pub fn dry_run(&self, arguments: &Arguments) -> Result<Vec<u8>> {
        let output = self.command(arguments)?.args(["-###", "-v"]).stdin(Stdio::null()).output();
        let output = output.map_err(|error| self.cannot_run(&error))?;
        if output.status.success() {
            return Ok(output.stderr);
        }
        let printed = String::from_utf8_lossy(&output.stderr);
        let mut errors = Vec::from_iter(printed.lines().filter_map(|line| Some(line.split_once(": error: ")?.1)));
        errors.dedup();
        let (program, status) = (self.program.display(), output.status);
        Err(Failure::input(if errors.is_empty() {
            format!("{program} failed ({status})\n{printed}")
        } else if errors
            .iter()
            .any(|error| error.contains("-no-unused-arguments") || error.contains("offload-new-driver"))
        {
            format!("{program} is not clang {} or later; set {CHOICE} to one that is", VERSIONS.start())
        } else {
            format!("{program}: {}", errors.join("\n"))
        }))
    }

    pub fn run(&self, arguments: &Arguments, signals: &HeldSignals) -> Result<ExitStatus> {
        signals.run(&mut self.command(arguments)?).map_err(|error| self.cannot_run(&error))
    }

    fn command(&self, arguments: &Arguments) -> Result<Command> {
        let mut command = Command::new(&self.program);
        // `-B` would do too. But clang names symbols by a hash of its arguments, so no two builds would be the same.
        let inherited = env::var_os("COMPILER_PATH");
        let folders = [self.folder.to_owned()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        command.env("COMPILER_PATH", env::join_paths(folders)?).env(RUNNING, &self.program);
        // Called by a name without `++`, it would not link the C++ library.
        command.arg("--driver-mode=g++");
        if arguments.came_in_files {
            let file = self.folder.join("arguments");
            files::write(&file, &words::join(&arguments.words()))?;
            command.arg(std::ffi::OsString::from_iter(["@".as_ref(), file.as_os_str()]));
        } else {
            command.args(arguments.words());
        }
        Ok(command)
    }

    fn cannot_run(&self, error: &std::io::Error) -> Failure {
        Failure::input(format!("cannot run {}: {error}", self.program.display()))
    }
}
