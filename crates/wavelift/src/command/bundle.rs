//! `wavelift bundle`: build or prune an offload bundle.

use std::path::PathBuf;

use wavelift_inspect::bundle::{Builder, Compression};
use wavelift_inspect::fit;
use wavelift_target::TargetId;

use crate::command::binaries::{self, Found};
use crate::command::failure::{Failure, Result};
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {
    /// Code objects, and bundles whose entries are taken over
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Keep only the entries that run on this target ID; may be repeated
    #[arg(long, value_name = "ID", value_parser = fit::parse_device)]
    keep: Vec<TargetId>,
    /// Compress the bundle
    #[arg(long, value_enum, value_name = "METHOD")]
    compress: Option<Method>,
    /// The bundle to write, which may be one of the bundles or code objects that it is made from, or `-`
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    Zstd,
    Zlib,
}

pub fn run(args: Args) -> Result {
    files::check_paths(&args.inputs, &[] as &[PathBuf])?;
    files::output_place(&args.output)?;
    let mut builder = Builder::default();
    for input in &args.inputs {
        binaries::walk(input, &mut |source, found| {
            // A bundle may take the place of what it was made from, but has nothing of a host's program or library.
            if source.is_elf && matches!(found, Found::Group(group) if group.index.is_some()) {
                files::check_paths(&[source.path], &[&args.output])?;
            }
            let added = match found {
                Found::Group(group) => builder.add(group, &args.keep),
                Found::Damage(error) => Err(error.into()),
            };
            added.map_err(|error| Failure::input(format!("{}: {error}", source.name)))
        })?;
    }
    let compression = args.compress.map(|method| match method {
        Method::Zstd => Compression::Zstd,
        Method::Zlib => Compression::Zlib,
    });
    files::write(&args.output, &builder.finish(compression)?)
}
