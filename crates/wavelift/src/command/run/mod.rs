//! `wavelift run`: execute a kernel on the CPU.

mod archive;
mod argument;
mod array;
mod buffers;
mod number;
mod printing;
mod progress;

use std::error::Error as _;
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use wavelift::emulator::{Device, Launch, Stats, Warning};
use wavelift::{Input, Options, Target};
use wavelift_inspect::ScanError;

use self::argument::Spec;
use self::buffers::Buffers;
use self::printing::Printing;
use crate::command::failure::{self, Failure, Result};
use crate::command::levels::{self, Levels};
use crate::command::profiling::{Profiling, Rows};
use crate::command::{files, heap};

const ARGUMENT_HELP: &str = "\
Each ARG is one explicit kernel argument:
  TYPE:VALUE[,VALUE]...  a value or vector; TYPE is i8 to i64, u8 to u64, f16, bf16, f32 or f64
  hex:BYTES              a value as its bytes in memory, such as hex:05000000
  in:FILE, inout:FILE    a buffer from a raw, .npy or .npz file; inout writes it back
  in:FILE:ARRAY          one of the arrays of a .npz file; inout too
  out:FILE:SIZE          a buffer of zeros, written to FILE. SIZE is in bytes, or a shape such as 4x256xf32.
                         A FILE named *.npy or *.npz is a NumPy array, and out:-:8xf32 prints the values
  local:BYTES            an OpenCL __local pointer
  null                   a null pointer";

#[derive(clap::Args)]
#[command(after_help = ARGUMENT_HELP, after_long_help = format!("{ARGUMENT_HELP}\n\n{}", levels::help()))]
pub struct Args {
    /// A code object, an offload bundle, or LLVM IR to compile first, or `-` for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The kernel's arguments
    #[arg(value_name = "ARG")]
    arguments: Vec<Spec>,
    /// The kernel to run
    #[arg(long, value_name = "NAME")]
    kernel: String,
    /// How many work-items, not workgroups, there are in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_sizes)]
    grid: Sizes,
    /// How many work-items a workgroup has in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_sizes)]
    workgroup: Sizes,
    /// The size of `extern __shared__` memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    dynamic_lds: u32,
    /// The device's target ID, which IR is also compiled for [default: one that FILE fits]
    #[arg(long, value_name = "ID")]
    device: Option<Target>,
    /// Whether firmware preloads kernel arguments
    #[arg(long, value_enum, default_value_t = Firmware::Current)]
    firmware: Firmware,
    /// The runtime's stack limit [default: 16384]
    #[arg(long, value_name = "BYTES")]
    stack_size: Option<u32>,
    /// The bytes that `malloc` and `new` in the kernel have to give out [default: 1073741824]
    #[arg(long, value_name = "BYTES")]
    heap_size: Option<u64>,
    /// Launch cooperatively, so that the kernel may use `grid.sync()`
    #[arg(long)]
    cooperative: bool,
    /// Stop when a workgroup has executed this many instructions [default: 500000000]
    #[arg(long, value_name = "N")]
    instruction_limit: Option<NonZeroU64>,
    /// How many threads run workgroups [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Load this code object first, for the symbols that it defines
    #[arg(long, value_name = "FILE")]
    load: Vec<PathBuf>,
    #[command(flatten)]
    levels: Levels,
    /// Look for races in global memory too, and make every race a fault
    #[arg(long)]
    races: bool,
    /// Print each instruction with its results
    #[arg(long)]
    trace: bool,
    /// Write the counts of instructions and modelled cycles to FILE as JSON, or `-`
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    profiling: Profiling,
    /// Write the warnings and the fault to FILE, or `-`, as one JSON object a line
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Firmware {
    /// Preloads them, and enters past the code that would load them
    Current,
    /// Knows nothing of preloading
    Legacy,
}

#[derive(Clone)]
struct Sizes(Vec<u32>);

fn parse_sizes(text: &str) -> std::result::Result<Sizes, &'static str> {
    let sizes: Option<Vec<u32>> =
        text.split(',').map(|size| size.trim().parse().ok().filter(|&size| size != 0)).collect();
    sizes
        .filter(|sizes| sizes.len() <= 3)
        .map(Sizes)
        .ok_or("give one to three sizes from 1 to 4294967295, such as 256,4")
}

pub fn run(args: Args) -> Result {
    check_call(&args)?;
    heap::prefer_huge_pages();
    let launch = launch(&args)?;
    let mut device = args.device.map_or_else(|| Ok(Device::default()), Device::new)?;
    device.set_init_checks(launch.checks.clone());
    args.heap_size.map_or(Ok(()), |bytes| device.set_heap_size(bytes)).map_err(Failure::usage)?;
    let bar = ProgressBar::no_length();
    let printing = Printing::attach(&mut device, bar.clone());
    let mut fault = None;
    let outcome = run_on(&mut device, &args, launch, &bar, &mut fault).and_then(|()| printing.outcome());
    let warnings = device.take_warnings();
    // The process ends soon, and freeing each decoded instruction would take a short run noticeably longer.
    std::mem::forget(device);
    warnings.iter().for_each(failure::warn);
    // After any other error, an empty file would pass for a clean run.
    let Some(path) = args.json.filter(|_| outcome.is_ok() || fault.is_some()) else { return outcome };
    let lines: String = warnings.iter().map(Warning::to_json_line).chain(fault).collect();
    outcome.and(files::write(&path, lines.as_bytes()))
}

/// If a kernel faults, `fault` gets that as JSON.
fn run_on(
    device: &mut Device,
    args: &Args,
    mut launch: Launch,
    bar: &ProgressBar,
    fault: &mut Option<String>,
) -> Result {
    for path in args.load.iter().chain([&args.file]) {
        let loaded = device.load(&code_object(path, args.device)?).inspect_err(|error| *fault = error.to_json_line());
        loaded.map_err(|error| Failure::input(format!("{}: {error}", files::input_name(path))))?;
    }
    let mut buffers = Buffers::default();
    for (index, spec) in args.arguments.iter().enumerate() {
        launch.arguments.push(buffers.bind(index, spec, device)?);
    }
    let stats = execute(device, &launch, args.trace, bar, fault)?;
    let mut results = buffers.results(device)?;
    results.extend(args.stats.clone().map(|path| (path, stats_json(stats).into_bytes())));
    for profile in device.take_profiles() {
        let text = |rows| if rows == Rows::Lines { profile.to_string() } else { profile.listing() };
        // Like a warning, it has nowhere else to go.
        let _ = args.profiling.profile.map(|rows| io::stderr().write_all(text(rows).as_bytes()));
        results.extend(args.profiling.profile_json.clone().map(|path| (path, profile.to_json_line().into_bytes())));
    }
    files::write_all(&results)
}

fn check_call(args: &Args) -> Result {
    if args.workgroup.0.len() > args.grid.0.len() {
        return Err(Failure::usage("--workgroup has more dimensions than --grid"));
    }
    let (mut read, mut written) = buffers::files_of(&args.arguments);
    read.extend(args.load.iter().chain([&args.file]).map(PathBuf::as_path));
    written.extend([&args.stats, &args.json, &args.profiling.profile_json].into_iter().flat_map(Option::as_deref));
    files::check_paths(&read, &written)?;
    // An inout file is its own output, and no other's.
    read.extend(
        args.arguments
            .iter()
            .filter_map(|spec| if let Spec::InOut(source) = spec { Some(&*source.path) } else { None }),
    );
    files::check_paths(&read, &[] as &[&Path])
}

fn code_object(path: &Path, target: Option<Target>) -> Result<Vec<u8>> {
    let bytes = files::read(path)?;
    if bytes.starts_with(b"\x7fELF") || !matches!(wavelift_inspect::scan(&bytes), Err(ScanError::Unrecognized(_))) {
        return Ok(bytes);
    }
    let options = Options { target, ..Options::default() };
    Ok(wavelift::compile(&[Input::new(&files::input_name(path), &bytes)], &options)?.bytes)
}

fn launch(args: &Args) -> Result<Launch> {
    let mut launch = Launch::new(&args.kernel, &args.grid.0, &args.workgroup.0);
    launch.dynamic_lds = args.dynamic_lds;
    launch.stack_size = args.stack_size.unwrap_or(launch.stack_size);
    launch.cooperative = args.cooperative;
    launch.legacy_firmware = args.firmware == Firmware::Legacy;
    launch.instruction_limit = args.instruction_limit.map_or(launch.instruction_limit, u64::from);
    launch.threads = args.jobs;
    launch.find_races = args.races;
    launch.model_cycles = args.stats.is_some();
    launch.profile = args.profiling.profile.is_some() || args.profiling.profile_json.is_some();
    launch.checks = args.levels.checks()?;
    Ok(launch)
}

fn execute(
    device: &mut Device,
    launch: &Launch,
    traces: bool,
    bar: &ProgressBar,
    fault: &mut Option<String>,
) -> Result<Stats> {
    let outcome = if traces {
        device.trace(launch, &mut io::BufWriter::new(io::stdout().lock()))
    } else {
        progress::showing(bar, device.progress(), || device.run(launch))
    };
    let outcome = outcome.and_then(|stats| device.finish().map(|()| stats));
    outcome.inspect_err(|error| *fault = error.to_json_line()).map_err(|error| {
        match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
            Some(source) if source.kind() == io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => Failure::input(error),
        }
    })
}

fn stats_json(Stats { waves, instructions, cycles, .. }: Stats) -> String {
    format!("{:#}\n", serde_json::json!({ "waves": waves, "instructions": instructions, "cycles": cycles }))
}
