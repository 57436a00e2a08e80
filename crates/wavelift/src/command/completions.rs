//! `wavelift completions`: a script that teaches a shell the subcommands and their flags.

use clap_complete::Shell;

use crate::command::failure::Result;
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write the script for
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result {
    // `generate` panics if writing fails, as it does on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "wavelift", &mut script);
    files::print(|out| out.write_all(&script))
}
