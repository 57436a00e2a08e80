//! `wavelift asm`: assembles LLVM's syntax into a code object.

use std::path::PathBuf;

use wavelift_target::{TargetId, WaveSize};

use crate::command::failure::{Failure, Result};
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {
    /// The assembly source, or - for standard input
    file: PathBuf,
    /// Where to write the result, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The target ID [default: the source's .amdgcn_target]
    #[arg(long, value_name = "ID")]
    target: Option<TargetId>,
    /// The number of lanes in a wave [default: that of the source's kernels, else the processor's]
    #[arg(long, value_name = "32|64", value_parser = wave_size)]
    wavefront_size: Option<WaveSize>,
    /// Write bare machine code, with no ELF around it
    #[arg(long)]
    raw: bool,
    /// Write a relocatable for a linker, not a loadable code object
    #[arg(long, conflicts_with = "raw")]
    relocatable: bool,
}

pub fn wave_size(text: &str) -> std::result::Result<WaveSize, &'static str> {
    match text {
        "32" => Ok(WaveSize::Wave32),
        "64" => Ok(WaveSize::Wave64),
        _ => Err("a wave has 32 or 64 lanes"),
    }
}

pub fn run(args: Args) -> Result {
    files::check_paths(&[&args.file], &[&args.output])?;
    let (source, file_name) = (files::read(&args.file)?, &files::input_name(&args.file));
    let options = wavelift_asm::Options { file_name, target: args.target, wave: args.wavefront_size };
    let bytes = if args.raw {
        wavelift_asm::assemble_raw(&source, &options)?
    } else {
        let object = wavelift_asm::assemble(&source, &options)?;
        let written = if args.relocatable { object.to_relocatable() } else { object.to_linked() };
        written.map_err(|error| Failure::input(format!("{file_name}: {error}")))?
    };
    files::write(&args.output, &bytes)
}
