//! `wavelift extract`: the code objects of a binary, as files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use wavelift_inspect::{Entry, Escaped, Group, fit};
use wavelift_object::read::ReadError;
use wavelift_target::TargetId;

use crate::command::binaries::{self, Found};
use crate::command::failure::{self, Failure, Result};
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {
    /// An offload bundle, a host program or library, a folder of them, or `-`
    file: PathBuf,
    /// Only the code objects that run on this target ID
    #[arg(long, value_name = "ID", value_parser = fit::parse_device)]
    target: Option<TargetId>,
    /// The folder to write to, which is made if need be
    #[arg(short, value_name = "FOLDER")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result {
    if files::is_standard_stream(&args.output) {
        return Err(Failure::usage("extract writes a folder of files, so its output cannot be standard output"));
    }
    if let (Ok(input), Ok(output)) = (args.file.canonicalize(), std::path::absolute(&args.output))
        && output.canonicalize().unwrap_or(output).starts_with(input)
    {
        return Err(Failure::usage("the output folder lies within the input, whose files it could overwrite"));
    }
    let mut written = Vec::new();
    let mut passed_over = BTreeSet::new();
    let mut is_damaged = false;
    binaries::walk(&args.file, &mut |source, found| {
        let mut report = |error: ReadError| {
            is_damaged = true;
            source.printing(|| failure::error(format_args!("{}: {error}", source.name)));
        };
        let group = match found {
            Found::Group(group) => group,
            Found::Damage(error) => {
                report(error);
                return Ok(());
            }
        };
        let is_wanted = |target: TargetId| args.target.is_none_or(|device| target.runs_on(&device).is_ok());
        for entry in group.gpu_entries() {
            match entry.named_target().filter(|&named| !is_wanted(named)).map_or_else(|| target_of(group, entry), Ok) {
                Ok(target) if is_wanted(target) => {
                    let path = args.output.join(file_name(written.len(), target));
                    std::fs::create_dir_all(&args.output)
                        .map_err(|error| Failure::input(format!("cannot make {}: {error}", args.output.display())))?;
                    files::check_paths(&[source.path], &[&path])?;
                    files::write(&path, group.bytes(entry)?)?;
                    written.push(path);
                }
                Ok(target) => _ = passed_over.insert(target.to_string()),
                Err(error) => report(error),
            }
        }
        Ok(())
    })?;
    if written.is_empty() && !is_damaged {
        let (name, others) = (files::input_name(&args.file), Vec::from_iter(passed_over).join(", "));
        return Err(Failure::input(match args.target.filter(|_| !others.is_empty()) {
            Some(target) => format!("nothing in {name} runs on {target}; it has code for {others}"),
            None => format!("{name} holds no code objects"),
        }));
    }
    files::print(|out| written.iter().try_for_each(|path| writeln!(out, "{}", Escaped(&path.to_string_lossy()))))?;
    if is_damaged { Err(Failure::Reported) } else { Ok(()) }
}

fn target_of(group: &Group<'_>, entry: &Entry) -> std::result::Result<TargetId, ReadError> {
    group.open(entry).map(|object| object.target)
}

/// Nothing in the name is text from the input, so no input can choose the path.
fn file_name(number: usize, target: TargetId) -> String {
    format!("{number:04}-{}.hsaco", target.to_string().replace(':', "_"))
}
