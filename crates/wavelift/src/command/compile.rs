//! `wavelift compile`: LLVM IR to a code object.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wavelift::{CodeObjectVersion, ErrorKind, Format, Input, Options, Pass, Target};

use crate::command::failure::{Failure, Result};
use crate::command::files::{self, Place};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, LIR or MIR, or `-` for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A library of IR or bitcode, from which only what is used is taken
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    /// A folder with ROCm's device libraries (ocml.bc and others), to link after any --link
    #[arg(long, value_name = "DIR")]
    device_libs: Option<PathBuf>,
    /// Optimize the IR first, for front ends that do not
    #[arg(long)]
    optimize: bool,
    /// A target ID, such as gfx1100 or gfx90a:sramecc+:xnack- [default: the module's target-cpu]
    #[arg(long, value_name = "ID")]
    target: Option<Target>,
    /// The output, or `-` [default: standard output for text, else the input's name with .hsaco or .o]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write [default: hsaco, or the form that --stop-after or --run-pass leaves]
    #[arg(long, value_enum)]
    emit: Option<Emit>,
    /// How many functions to read and compile at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// 4, 5 or 6 [default: the module's flag, else 6]
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    code_object_version: Option<CodeObjectVersion>,
    /// Preload so many leading kernel arguments into SGPRs, or all that fit
    #[arg(long, value_name = "N|all", value_parser = parse_preload)]
    preload_kernargs: Option<u32>,
    /// Spill SGPRs to memory, not into VGPR lanes
    #[arg(long)]
    spill_sgprs_to_memory: bool,
    /// Write the IR, LIR or MIR after this pass
    #[arg(long, value_name = "PASS")]
    stop_after: Option<Pass>,
    /// Go on with LIR or MIR after this pass [default: where it stopped]
    #[arg(long, value_name = "PASS")]
    start_after: Option<Pass>,
    /// Run only these passes, separated by commas
    #[arg(long, value_name = "PASS|none", value_parser = parse_passes, conflicts_with_all = ["stop_after", "start_after"])]
    run_pass: Option<Passes>,
    /// Check the compiler's own work between passes
    #[arg(long)]
    verify: bool,
    /// Show on standard error how long each step takes
    #[arg(long)]
    time_passes: bool,
    /// Write each kernel's resources, preloaded arguments and reason for a dynamic stack to FILE, or `-`
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also write the assembly to FILE, or `-`
    #[arg(long, value_name = "FILE")]
    assembly: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// A linked code object, ready to load
    Hsaco,
    /// A relocatable, for ld.lld
    Obj,
    /// Assembly
    Asm,
    /// The IR, after linking and --optimize
    Ir,
    /// LIR, as it goes into instruction selection
    Lir,
    /// Machine IR in LLVM's MIR format
    Mir,
}

#[derive(Clone)]
struct Passes(Vec<Pass>);

impl Args {
    /// What to write, or `None` for the input's own form.
    fn format(&self) -> Option<Format> {
        match (self.emit, &self.run_pass) {
            (Some(Emit::Hsaco), _) => Some(Format::CodeObject),
            (Some(Emit::Obj), _) => Some(Format::Relocatable),
            (Some(Emit::Asm), _) => Some(Format::Assembly),
            (Some(Emit::Ir), _) => Some(Format::Ir),
            (Some(Emit::Lir), _) => Some(Format::Lir),
            (Some(Emit::Mir), _) => Some(Format::Mir),
            (None, Some(passes)) => passes.0.last().map(|pass| pass.format()),
            (None, None) => Some(self.stop_after.map_or(Format::CodeObject, Pass::format)),
        }
    }
}

fn parse_passes(text: &str) -> std::result::Result<Passes, wavelift::Error> {
    text.split(',').filter(|_| text != "none").map(str::parse).collect::<std::result::Result<_, _>>().map(Passes)
}

fn parse_version(text: &str) -> std::result::Result<CodeObjectVersion, &'static str> {
    match text {
        "4" => Ok(CodeObjectVersion::V4),
        "5" => Ok(CodeObjectVersion::V5),
        "6" => Ok(CodeObjectVersion::V6),
        _ => Err("the choices are 4, 5 and 6"),
    }
}

fn parse_preload(text: &str) -> std::result::Result<u32, &'static str> {
    if text == "all" { Ok(u32::MAX) } else { text.parse().map_err(|_| "give a number of arguments, or `all`") }
}

pub fn run(args: Args) -> Result {
    let destination = args.output.clone().unwrap_or_else(|| default_output(&args.inputs[0], args.format()));
    let paths = [args.inputs.clone(), libraries(&args)].concat();
    let outputs =
        [("report", args.report.as_ref()), ("assembly", args.assembly.as_ref()), ("output", Some(&destination))];
    let outputs: Vec<_> = outputs.into_iter().filter_map(|(name, path)| Some((name, path?))).collect();
    files::check_paths(&paths, &Vec::from_iter(outputs.iter().map(|output| output.1)))?;
    check_descriptors_differ(&outputs)?;
    let contents =
        paths.iter().map(|path| Ok((files::input_name(path), files::read(path)?))).collect::<Result<Vec<_>>>()?;
    crate::command::heap::prepare_for(contents[..args.inputs.len()].iter().map(|(_, bytes)| bytes.len()).sum());
    let inputs: Vec<_> = contents
        .iter()
        .enumerate()
        .map(
            |(index, (name, bytes))| {
                if index < args.inputs.len() { Input::new(name, bytes) } else { Input::library(name, bytes) }
            },
        )
        .collect();
    let output = compile(&inputs, &options(&args, &inputs[0]))?;
    show_times(&output.times);
    let report = args.report.map(|path| (path, output.report().into_bytes()));
    let assembly = args.assembly.zip(output.assembly.map(String::into_bytes));
    files::write_all(&Vec::from_iter(report.into_iter().chain(assembly).chain([(destination, output.bytes)])))
}

/// Two outputs on one descriptor could not be told apart.
fn check_descriptors_differ(outputs: &[(&str, &PathBuf)]) -> Result {
    for (index, (name, path)) in outputs.iter().enumerate() {
        for (other, other_path) in &outputs[index + 1..] {
            if let place @ Place::Descriptor(_) = files::output_place(path)?
                && place == files::output_place(other_path)?
            {
                return Err(Failure::usage(format!("the {name} and the {other} would go to the same place")));
            }
        }
    }
    Ok(())
}

/// Options that do not fit each other are a wrong call, and any other failure is bad input.
pub fn compile(inputs: &[Input<'_>], options: &Options) -> Result<wavelift::Output> {
    wavelift::compile(inputs, options).map_err(|error| match error.kind() {
        ErrorKind::Options => Failure::usage(error),
        _ => Failure::input(error),
    })
}

/// Of the device libraries only ocml.bc must be there: Triton ships no opencl.bc.
fn libraries(args: &Args) -> Vec<PathBuf> {
    let in_folder = args.device_libs.iter().flat_map(|folder| {
        let optional =
            ["ockl.bc", "opencl.bc", "hip.bc"].map(|name| folder.join(name)).into_iter().filter(|path| path.exists());
        std::iter::once(folder.join("ocml.bc")).chain(optional)
    });
    args.link.iter().cloned().chain(in_folder).collect()
}

fn show_times(times: &[(&str, Duration)]) {
    let total: Duration = times.iter().map(|step| step.1).sum();
    for (name, time) in times.iter().copied().chain(times.first().map(|_| ("total", total))) {
        let (micros, percent) = (time.as_micros(), 100.0 * time.div_duration_f64(total));
        // As with warnings, a closed standard error is no reason to lose the output.
        let _ = writeln!(std::io::stderr(), "{micros:9} µs {percent:5.1}%  {name}");
    }
}

fn options(args: &Args, first: &Input<'_>) -> Options {
    let mut options = Options::default();
    options.target = args.target;
    options.format = args.format().unwrap_or_else(|| first.format());
    options.with_assembly = args.assembly.is_some();
    options.code_object_version = args.code_object_version;
    options.preload_kernargs = args.preload_kernargs.unwrap_or(0);
    options.spill_sgprs_to_memory = args.spill_sgprs_to_memory;
    options.optimize = args.optimize;
    options.verify = args.verify;
    options.time_passes = args.time_passes;
    options.stop_after = args.stop_after;
    options.start_after = args.start_after;
    options.only_passes = args.run_pass.clone().map(|passes| passes.0);
    options.threads = args.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(options.threads);
    options
}

/// A binary file goes to the current folder, as a C compiler's does.
fn default_output(input: &Path, format: Option<Format>) -> PathBuf {
    let name = input.file_name().filter(|_| !files::is_standard_stream(input)).map(Path::new);
    match (name, format) {
        (Some(name), Some(Format::CodeObject)) => name.with_extension("hsaco"),
        (Some(name), Some(Format::Relocatable)) => name.with_extension("o"),
        _ => PathBuf::from("-"),
    }
}
