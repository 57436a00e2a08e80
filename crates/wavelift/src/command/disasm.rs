//! `wavelift disasm`: prints a code object as assembly that `wavelift asm` reads back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use wavelift_object::read::CodeObject;
use wavelift_target::{TargetId, WaveSize};

use crate::command::binaries::{self, Found};
use crate::command::failure::{self, Failure, Result};
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {
    /// A code object, or a bundle, library or folder in which --target and --kernel pick one, or `-`
    file: PathBuf,
    /// Where to write the assembly, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The target ID [default: the code object's]
    #[arg(long, value_name = "ID")]
    target: Option<TargetId>,
    /// The number of lanes for code that belongs to no kernel [default: the first kernel's, else the processor's]
    #[arg(long, value_name = "32|64", value_parser = crate::command::asm::wave_size)]
    wavefront_size: Option<WaveSize>,
    /// Read bare machine code, and print one instruction a line
    #[arg(long, requires = "target")]
    raw: bool,
    /// Print only this kernel's code and descriptor
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    kernel: Option<String>,
}

pub fn run(args: Args) -> Result {
    files::check_paths(&[&args.file], &[&args.output])?;
    let text = match args.target.filter(|_| args.raw) {
        Some(target) => wavelift_asm::disassemble_raw(&files::read(&args.file)?, target, args.wavefront_size),
        None => {
            let (bytes, target) = pick(&args)?;
            wavelift_asm::disassemble(&bytes, target, args.wavefront_size, args.kernel.as_deref())
        }
    };
    let text = text.map_err(|error| Failure::input(format!("{}: {error}", files::input_name(&args.file))))?;
    files::write(&args.output, text.as_bytes())
}

/// The one code object that is meant, and the target that it has yet to be checked against.
fn pick(args: &Args) -> Result<(Vec<u8>, Option<TargetId>)> {
    let (mut picked, mut matches, mut targets) = (None, 0, BTreeSet::new());
    let is_folder = !files::is_standard_stream(&args.file) && args.file.is_dir();
    let is_wanted = |object: &CodeObject<'_>| {
        let has_kernel = |name: &str| {
            let kernels = object.kernels().unwrap_or_default();
            kernels.iter().any(|kernel| kernel.name() == name || kernel.symbol.name == name)
        };
        args.target.is_none_or(|device| object.target.runs_on(&device).is_ok())
            && args.kernel.as_deref().is_none_or(has_kernel)
    };
    binaries::walk(&args.file, &mut |source, found| {
        files::check_paths(&[source.path], &[&args.output])?;
        let warn = |error| source.printing(|| failure::warn(format_args!("{}: {error}", source.name)));
        let group = match found {
            Found::Group(group) => group,
            Found::Damage(error) => {
                warn(error);
                return Ok(());
            }
        };
        for entry in group.gpu_entries() {
            // With nothing to choose from, the disassembler says best what is wrong.
            if group.index.is_none() && !is_folder {
                (picked, matches) = (Some((group.bytes(entry)?.to_vec(), args.target)), 1);
                continue;
            }
            match group.open(entry) {
                Ok(object) if is_wanted(&object) => {
                    matches += 1;
                    targets.insert(object.target.to_string());
                    if picked.is_none() {
                        picked = Some((group.bytes(entry)?.to_vec(), None));
                    }
                }
                Ok(_) => {}
                Err(error) => warn(error),
            }
        }
        Ok(())
    })?;
    let name = files::input_name(&args.file);
    match picked {
        Some(picked) if matches == 1 => Ok(picked),
        Some(_) => Err(Failure::input(format!(
            "{name} has {matches} code objects that match, for {}; choose with --target and --kernel, \
             or take them out with `wavelift extract`",
            Vec::from_iter(targets).join(", ")
        ))),
        None => Err(Failure::input(format!("nothing in {name} matches; `wavelift inspect` lists what is there"))),
    }
}
