//! The `wavelift` command. Each subcommand is a module with an `Args` and a `run`.
//!
//! It is in the library so that the Python package can run it too, and is no part of the public interface.

mod asm;
mod binaries;
mod bundle;
mod check;
mod compile;
mod completions;
mod disasm;
#[cfg_attr(not(target_os = "linux"), path = "exec/elsewhere.rs")]
mod exec;
mod extract;
mod failure;
mod files;
mod heap;
#[cfg(target_os = "linux")]
mod hip_library;
#[cfg(target_os = "linux")]
mod hipcc;
mod inspect;
mod levels;
mod llc;
mod profiling;
mod run;
mod targets;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

/// An AMD GPU compiler back end and emulator: LLVM IR in, loadable HSA code object out.
#[derive(Parser)]
#[command(name = "wavelift", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Only the subcommand that is called is built, which saves a tenth of the start-up.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Compile LLVM IR to a code object
    Compile(compile::Args),
    /// Compile with the flags and defaults of llc
    Llc(llc::Args),
    /// Build a HIP program with clang, and make its device code
    #[cfg(target_os = "linux")]
    Hipcc(hipcc::Args),
    /// What hipcc has clang call in place of lld
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    HipccLink(hipcc::Args),
    /// Run a HIP program on an emulated GPU
    Exec(exec::Args),
    /// Run a kernel on the CPU
    Run(run::Args),
    /// List the targets and kernels in a code object, a bundle or a library
    Inspect(inspect::Args),
    /// Say whether a binary loads on a device, and find faults that the runtime does not
    Check(check::Args),
    /// Write out the code objects of a bundle or a library
    Extract(extract::Args),
    /// Build or prune an offload bundle
    Bundle(bundle::Args),
    /// Assemble LLVM's syntax into a code object
    Asm(asm::Args),
    /// Print a code object as assembly
    Disasm(disasm::Args),
    /// List the processors that wavelift compiles for
    Targets(targets::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// Runs the command and gives its exit status. It acts as the whole process, and may end it.
///
/// `own_command` is the words that start the command again, if the running program alone does not.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn main(arguments: Vec<OsString>, own_command: Option<Vec<OsString>>) -> u8 {
    let outcome = match Cli::parse_from(llc::with_double_dashes(arguments)).command {
        Command::Compile(args) => compile::run(args),
        Command::Llc(args) => llc::run(args),
        #[cfg(target_os = "linux")]
        Command::Hipcc(args) => hipcc::run(args, own_command),
        #[cfg(target_os = "linux")]
        Command::HipccLink(args) => hipcc::link::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Run(args) => run::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Check(args) => check::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Bundle(args) => bundle::run(args),
        Command::Asm(args) => asm::run(args),
        Command::Disasm(args) => disasm::run(args),
        Command::Targets(args) => targets::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
    };
    outcome.map_or_else(failure::Failure::report, |()| 0)
}
