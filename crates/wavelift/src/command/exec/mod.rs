//! `wavelift exec`: runs a HIP program, and those that it starts, on an emulated GPU.

pub mod child;
mod session;

use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use wavelift::Target;
use wavelift_hip_interface::Settings;
use wavelift_runtime::View;

use crate::command::failure::{Failure, Result};
use crate::command::files;
use crate::command::hip_library::HipLibrary;
use crate::command::levels::{self, Levels};
use crate::command::profiling::{Profiling, Rows};

#[derive(clap::Args)]
#[command(after_long_help = levels::help())]
pub struct Args {
    /// The device's target ID [default: the first that the program has code for, else gfx942]
    #[arg(long, value_name = "ID")]
    device: Option<Target>,
    #[command(flatten)]
    levels: Levels,
    /// Look for races in global memory
    #[arg(long)]
    races: bool,
    /// Report device memory that is never freed
    #[arg(long)]
    leaks: bool,
    /// Write each warning and fault to FILE, or `-`, as one JSON object a line
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    profiling: Profiling,
    /// How many threads run workgroups [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Stop a kernel when a workgroup has executed this many instructions [default: no limit]
    #[arg(long, value_name = "N")]
    instruction_limit: Option<NonZeroU64>,
    /// The least stack limit, whatever the program sets
    #[arg(long, value_name = "BYTES")]
    stack_size: Option<u32>,
    /// How many compute units the device says that it has [default: 4]
    #[arg(long, value_name = "N")]
    compute_units: Option<NonZeroU16>,
    /// Run nothing, and print the folder that holds libamdhip64.so
    #[arg(long, exclusive = true)]
    library_folder: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "library_folder", trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub fn run(args: Args) -> Result {
    let library = HipLibrary::unpack()?;
    if args.library_folder {
        return files::print(|out| out.write_all(&[library.folder.as_os_str().as_encoded_bytes(), b"\n"].concat()));
    }
    // The arguments are the program's own affair, and may name its outputs or `-`.
    let outputs = [&args.json, &args.profiling.profile_json].map(Option::as_deref);
    files::check_paths(&args.program[..1], &Vec::from_iter(outputs.into_iter().flatten()))?;
    session::run(&args.program, &library, settings(&args)?, outputs)
}

/// What the options leave open is taken from the environment.
fn settings(args: &Args) -> Result<Settings> {
    let mut settings = Settings::from_environment().map_err(Failure::usage)?;
    settings.device = args.device.map(|device| device.0).or(settings.device);
    settings.levels.extend(args.levels.named()?);
    settings.strict |= args.levels.strict;
    settings.races |= args.races;
    settings.leaks |= args.leaks;
    let view = |rows| if rows == Rows::Lines { View::Lines } else { View::Instructions };
    settings.profile = args.profiling.profile.map(view).or(settings.profile);
    settings.threads = args.jobs.map_or(settings.threads, usize::from);
    settings.instruction_limit = args.instruction_limit.map(u64::from).or(settings.instruction_limit);
    settings.stack_size = args.stack_size.or(settings.stack_size);
    settings.compute_units = args.compute_units.or(settings.compute_units);
    Ok(settings)
}
