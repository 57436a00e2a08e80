//! The `wavelift` command. Each subcommand is a module with an `Args` and a `run`.

mod failure;
mod files;
mod targets;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// An AMD GPU compiler back end and emulator: LLVM IR in, loadable HSA code object out.
#[derive(Parser)]
#[command(name = "wavelift", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the processors that wavelift compiles for
    Targets(targets::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Targets(args) => targets::run(args),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
