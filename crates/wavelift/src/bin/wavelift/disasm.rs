//! `wavelift disasm`: prints a code object as assembly that `wavelift asm` reads back.

use std::path::PathBuf;

use wavelift_target::{TargetId, WaveSize};

use crate::failure::{Failure, Result};
use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The code object, or - for standard input
    file: PathBuf,
    /// Where to write the assembly, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The target ID [default: the code object's]
    #[arg(long, value_name = "ID")]
    target: Option<TargetId>,
    /// The number of lanes for code that belongs to no kernel [default: the first kernel's, else the processor's]
    #[arg(long, value_name = "32|64", value_parser = crate::asm::wave_size)]
    wavefront_size: Option<WaveSize>,
    /// Read bare machine code, and print one instruction a line
    #[arg(long, requires = "target")]
    raw: bool,
    /// Print only this kernel's code and descriptor
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    kernel: Option<String>,
}

pub fn run(args: Args) -> Result {
    let bytes = files::read(&args.file)?;
    let text = match args.target.filter(|_| args.raw) {
        Some(target) => wavelift_asm::disassemble_raw(&bytes, target, args.wavefront_size),
        None => wavelift_asm::disassemble(&bytes, args.target, args.wavefront_size, args.kernel.as_deref()),
    };
    let text = text.map_err(|error| Failure::input(format!("{}: {error}", files::input_name(&args.file))))?;
    files::write(&args.output, text.as_bytes())
}
