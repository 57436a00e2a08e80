//! `wavelift hipcc`: builds HIP programs with clang, and makes their device code.
//!
//! With `-foffload-lto`, clang leaves device code as bitcode, and calls a program named `lld` to make each code object.
//! Here it finds a stand-in of that name, which is [`link`]. Before clang runs, its [`plan`] is read, so that no flag can
//! lead back to LLVM's code generator.

mod arguments;
mod clang;
pub mod link;
mod plan;
mod words;

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use self::arguments::Arguments;
use self::clang::Clang;
use self::plan::Plan;
use crate::command::exec::child::{self, HeldSignals};
use crate::command::failure::{Failure, Result};
use crate::command::hip_library::HipLibrary;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// The arguments of clang++ -xhip
    #[arg(value_name = "CLANG-ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: Args, own_command: Option<Vec<OsString>>) -> Result {
    let mut arguments = Arguments::new(args.arguments)?;
    let folder = tempfile::Builder::new().prefix("wavelift-").tempdir();
    let folder = folder.map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
    let stand_in = write_stand_in(folder.path(), own_command)?;
    let clang = Clang::find(folder.path())?;

    // The new driver links through a tool of its own, which would call LLVM's linker. `--hip-link` also keeps
    // `-fopenmp` from taking `--offload-arch` for itself.
    arguments.append(["--hip-link", "-foffload-lto", "--no-offload-new-driver"]);
    if arguments.has_program_folders() {
        arguments.prepend([OsString::from("-B"), folder.path().into()]);
    }
    let plan = Plan::parse(&clang.dry_run(&arguments)?);
    plan.check(&stand_in, arguments.asks_for_ir())?;

    if let Some(headers) = plan.shadowed_headers() {
        arguments.append([OsString::from("-isystem"), headers.into()]);
    }
    if !arguments.mentions(WAVE_SIZE_MACROS[0]) {
        for (side, lanes) in plan.wave_sizes() {
            arguments.append(
                WAVE_SIZE_MACROS.iter().flat_map(|name| [format!("-Xarch_{side}"), format!("-D{name}={lanes}")]),
            );
        }
    }
    if plan.links_runtime() {
        arguments.prepend([OsString::from("-L"), HipLibrary::unpack()?.folder_to_link(plan.hip_release).into()]);
    }

    let signals = HeldSignals::new();
    let status = clang.run(&arguments, &signals);
    drop((folder, signals));
    let status = status?;
    if let Some(signal) = status.signal() {
        child::end_by(signal);
    }
    if status.success() { Ok(()) } else { Err(Failure::Reported) }
}

/// HIP's headers need the first of these up to version 6, and clang defines them only up to 21.
const WAVE_SIZE_MACROS: [&str; 2] = ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"];

fn write_stand_in(folder: &Path, own_command: Option<Vec<OsString>>) -> Result<PathBuf> {
    let own = match own_command {
        Some(words) => words,
        None => vec![std::env::current_exe()?.into()],
    };
    let own = shlex::bytes::try_join(own.iter().map(|word| word.as_bytes()))?;
    let script = [b"#!/bin/sh\nexec ", &own[..], b" hipcc-link \"$@\"\n"].concat();
    let path = folder.join("lld");
    let written = fs::write(&path, script).and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o700)));
    written.map_err(|error| Failure::input(format!("cannot write {}: {error}", path.display())))?;
    Ok(path)
}
