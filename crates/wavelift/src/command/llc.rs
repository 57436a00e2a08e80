//! `wavelift llc`: compiles with the flags and the defaults of LLVM's `llc`, for scripts that were written for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ArgAction;
use clap::builder::BoolishValueParser;
use wavelift::{CodeObjectVersion, Format, Input, Options, Pass, Target};

use crate::command::failure::{self, Failure, Result};
use crate::command::{compile, files};

/// LLVM's names for the passes that do the job of one of ours.
const LLVM_PASSES: [(&str, &str); 12] = [
    ("amdgpu-isel", "select"),
    ("finalize-isel", "select"),
    ("machine-scheduler", "schedule"),
    ("register-coalescer", "coalesce"),
    ("greedy", "allocate"),
    ("virtregrewriter", "allocate"),
    ("si-shrink-instructions", "shrink"),
    ("gcn-create-vopd", "pair-vopd"),
    ("si-insert-waitcnts", "insert-waits"),
    ("post-RA-hazard-rec", "fix-hazards"),
    ("si-insert-hard-clauses", "form-clauses"),
    ("amdgpu-insert-delay-alu", "insert-delays"),
];

/// Features that scripts turn on or off and that change nothing but how LLVM arrives at its code.
const TUNING_FEATURES: [&str; 6] =
    ["promote-alloca", "load-store-opt", "enable-ds128", "flat-for-global", "real-true16", "enable-flat-scratch"];

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = "As in llc, each flag may have one dash or two.")]
pub struct Args {
    /// LLVM IR or MIR, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The output, or `-` [default: the input's path with .s or .o, or standard output for standard input]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "asm")]
    filetype: FileType,
    /// amdgcn-amd-amdhsa, which is the only one
    #[arg(long, value_name = "TRIPLE", value_parser = check_triple)]
    mtriple: Option<String>,
    /// The only architecture
    #[arg(long, value_name = "ARCH", value_parser = ["amdgcn"])]
    march: Option<String>,
    /// The processor [default: the module's target-cpu]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<Target>,
    /// Features, such as +xnack,-sramecc,+wavefrontsize64,+cumode
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Every level gives the same code
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3"])]
    level: Option<String>,
    /// Code is always independent of its position
    #[arg(long, value_name = "MODEL", value_parser = ["pic", "static"])]
    relocation_model: Option<String>,
    /// `fast` fuses multiplications with additions that have no `contract` flag too
    #[arg(long, value_name = "MODE", value_parser = ["fast", "on"])]
    fp_contract: Option<String>,
    /// 4, 5 or 6 [default: the module's flag, else 6]
    #[arg(long, value_name = "VERSION")]
    amdhsa_code_object_version: Option<CodeObjectVersion>,
    /// Preload so many leading kernel arguments into SGPRs
    #[arg(long, value_name = "N", default_value = "0")]
    amdgpu_kernarg_preload_count: u32,
    /// Spill SGPRs into VGPR lanes, and not to memory
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    amdgpu_spill_sgpr_to_vgpr: bool,
    /// Check the compiler's own work between passes
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    verify_machineinstrs: bool,
    /// Write MIR after this pass
    #[arg(long, value_name = "PASS", value_parser = parse_pass)]
    stop_after: Option<Pass>,
    /// Go on with MIR after this pass
    #[arg(long, value_name = "PASS", value_parser = parse_pass)]
    start_after: Option<Pass>,
    /// Run only these passes, or `none`, on MIR
    #[arg(long, value_name = "PASS", value_delimiter = ',', conflicts_with_all = ["stop_after", "start_after"])]
    run_pass: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FileType {
    /// Assembly
    Asm,
    /// A relocatable, for ld.lld
    Obj,
    /// Nothing
    Null,
}

/// The whole command line as clap reads it: after `llc`, a long flag that has one dash gets two.
pub fn with_double_dashes(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.get(1).is_none_or(|subcommand| subcommand != "llc") {
        return arguments;
    }
    for index in 2..arguments.len() {
        // The features that are turned off look like flags.
        let is_value = arguments[index - 1] == "--mattr";
        match arguments[index].as_encoded_bytes() {
            b"--" => break,
            [b'-', b'o', b'=', ..] => {}
            [b'-', b'a'..=b'z', _, ..] if !is_value => {
                arguments[index] = ["-".as_ref(), arguments[index].as_os_str()].into_iter().collect();
            }
            _ => {}
        }
    }
    arguments
}

fn check_triple(triple: &str) -> std::result::Result<String, &'static str> {
    match triple.split('-').collect::<Vec<_>>()[..] {
        ["amdgcn", _, "amdhsa", ..] | ["amdgcn", "amdhsa"] => Ok(triple.to_owned()),
        _ => Err("wavelift compiles only for amdgcn-amd-amdhsa; other systems pass arguments differently"),
    }
}

fn parse_pass(name: &str) -> std::result::Result<Pass, wavelift::Error> {
    LLVM_PASSES.iter().find(|pass| pass.0 == name).map_or(name, |pass| pass.1).parse()
}

pub fn run(args: Args) -> Result {
    let options = options(&args)?;
    let destination = args.output.clone().unwrap_or_else(|| default_output(&args.input, args.filetype));
    if args.filetype != FileType::Null {
        files::check_paths(&[&args.input], &[&destination])?;
    }
    let (name, contents) = (files::input_name(&args.input), files::read(&args.input)?);
    crate::command::heap::prepare_for(contents.len());
    let output = compile::compile(&[Input::new(&name, &contents)], &options)?;
    if args.filetype == FileType::Null { Ok(()) } else { files::write(&destination, &output.bytes) }
}

fn options(args: &Args) -> Result<Options> {
    let mut options = Options { target: args.mcpu, ..Options::default() };
    let mut features = Vec::new();
    for feature in args.mattr.iter().filter(|feature| !feature.is_empty()) {
        // LLVM takes a feature without a sign as turned on.
        let (sign, name) = if feature.starts_with(['+', '-']) { feature.split_at(1) } else { ("+", &**feature) };
        if TUNING_FEATURES.contains(&name) {
            failure::warn(format_args!("-mattr={feature} has no effect"));
        } else {
            features.push(format!("{sign}{name}"));
        }
    }
    // These belong to the target ID, so they must hold for a module with no functions and for MIR too.
    for name in ["sramecc", "xnack"] {
        let sign = features.iter().rev().find_map(|feature| feature.strip_suffix(name));
        let with_setting = options.target.zip(sign).and_then(|(id, sign)| format!("{id}:{name}{sign}").parse().ok());
        if with_setting.is_some() {
            options.target = with_setting;
            features.retain(|feature| &feature[1..] != name);
        }
    }
    options.features = features.join(",");
    options.contract = args.fp_contract.as_deref() == Some("fast");
    options.code_object_version = args.amdhsa_code_object_version;
    options.preload_kernargs = args.amdgpu_kernarg_preload_count;
    options.spill_sgprs_to_memory = !args.amdgpu_spill_sgpr_to_vgpr;
    options.verify = args.verify_machineinstrs;
    (options.stop_after, options.start_after) = (args.stop_after, args.start_after);
    if !args.run_pass.is_empty() {
        let passes = args.run_pass.iter().filter(|&name| name != "none").map(|name| parse_pass(name));
        options.only_passes = Some(passes.collect::<std::result::Result<_, _>>().map_err(Failure::usage)?);
    }
    options.format = match args.filetype {
        _ if options.stop_after.is_some() || options.only_passes.is_some() => Format::Mir,
        FileType::Asm => Format::Assembly,
        FileType::Obj | FileType::Null => Format::Relocatable,
    };
    Ok(options)
}

/// Beside the input. `llc` replaces only the two extensions of IR, and adds to any other name.
fn default_output(input: &Path, filetype: FileType) -> PathBuf {
    let extension = if filetype == FileType::Obj { "o" } else { "s" };
    if files::is_standard_stream(input) {
        input.to_owned()
    } else if input.extension().is_some_and(|old| old == "ll" || old == "bc") {
        input.with_extension(extension)
    } else {
        input.with_added_extension(extension)
    }
}
