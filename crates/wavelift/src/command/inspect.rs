//! `wavelift inspect`: the targets and kernels in a binary.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use wavelift_inspect::describe::{self, Detail, Filter, Object, Summary};
use wavelift_inspect::{SCHEMA_VERSION, fit};
use wavelift_object::read::ReadError;
use wavelift_target::TargetId;

use crate::command::binaries::{self, Found, Source};
use crate::command::failure::{self, Failure, Result};
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {
    /// A code object, an offload bundle, a host program or library, a folder of them, or `-`
    file: PathBuf,
    /// Only the code objects that run on this target ID
    #[arg(long, value_name = "ID", value_parser = fit::parse_device)]
    target: Option<TargetId>,
    /// Only the kernels whose name, mangled or demangled, holds TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Like --filter, and show each kernel's arguments and descriptor
    #[arg(long, value_name = "TEXT", conflicts_with = "filter")]
    kernel: Option<String>,
    /// Only the totals for each target
    #[arg(long, conflicts_with_all = ["kernel", "json"])]
    summary: bool,
    /// Write everything as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct InFile<'a> {
    file: &'a str,
    #[serde(flatten)]
    object: &'a Object,
}

#[derive(Serialize)]
struct Damage {
    file: String,
    offset: u64,
    message: String,
}

/// Prints each code object as it is read, so that memory does not grow with the input.
struct Listing<'a> {
    args: &'a Args,
    summary: Summary,
    damage: Vec<Damage>,
}

pub fn run(args: Args) -> Result {
    let filter = Filter { device: args.target, name: args.kernel.as_deref().or(args.filter.as_deref()) };
    let mut listing = Listing { args: &args, summary: Summary::default(), damage: Vec::new() };
    binaries::walk(&args.file, &mut |source, found| {
        match found {
            Found::Damage(error) => listing.add_damage(source, error),
            Found::Group(group) => {
                for object in describe::describe(group, filter) {
                    match object {
                        Ok(object) if filter.name.is_none() || !object.kernels.is_empty() => {
                            listing.add(source, &object)?
                        }
                        Ok(_) => {}
                        Err(error) => listing.add_damage(source, error),
                    }
                }
            }
        }
        Ok(())
    })?;
    listing.finish()
}

impl Listing<'_> {
    fn add(&mut self, source: &Source<'_>, object: &Object) -> Result {
        let is_first = self.summary.objects() == 0;
        self.summary.add(object);
        let print = |out: &mut dyn Write| {
            if self.args.json {
                if is_first {
                    start_json(out)?
                } else {
                    write!(out, ",")?
                }
                writeln!(out)?;
                out.write_all(&serde_json::to_vec(&InFile { file: source.name, object })?)
            } else {
                let detail = if self.args.kernel.is_some() { Detail::Full } else { Detail::Row };
                describe::print_object(out, source.name, object, detail)
            }
        };
        if self.args.summary { Ok(()) } else { source.printing(|| files::print(print)) }
    }

    fn add_damage(&mut self, source: &Source<'_>, error: ReadError) {
        source.printing(|| failure::error(format_args!("{}: {error}", source.name)));
        self.damage.push(Damage { file: source.name.to_owned(), offset: error.offset, message: error.cause });
    }

    fn finish(self) -> Result {
        let objects = self.summary.objects();
        if self.args.json {
            files::print(|out| {
                if objects == 0 {
                    start_json(out)?;
                }
                writeln!(out, "\n],\"errors\":{}}}", serde_json::to_string(&self.damage)?)
            })?;
        } else if objects > 1 || objects == 1 && self.args.summary {
            files::print(|out| self.summary.print(out))?;
        } else if objects == 0 && self.damage.is_empty() {
            let name = files::input_name(&self.args.file);
            return Err(Failure::input(format!(
                "nothing in {name} matches; `wavelift inspect` with no options lists what is there"
            )));
        }
        if self.damage.is_empty() { Ok(()) } else { Err(Failure::Reported) }
    }
}

fn start_json(out: &mut dyn Write) -> std::io::Result<()> {
    write!(out, "{{\"schema_version\":{SCHEMA_VERSION},\"code_objects\":[")
}
