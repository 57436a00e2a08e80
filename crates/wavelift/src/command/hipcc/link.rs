//! The stand-in for `lld`: makes one code object from the bitcode of a program, given the flags that clang passes.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wavelift::{Format, Input, Options};

use super::arguments::OWN_OPTIMIZER;
use super::{Args, words};
use crate::command::failure::{self, Failure, Result};
use crate::command::{compile, files};

pub struct Call {
    inputs: Vec<PathBuf>,
    output: PathBuf,
    options: Options,
    /// clang has left the units as its front end made them.
    is_unoptimized: bool,
}

impl Call {
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut call =
            Self { inputs: Vec::new(), output: PathBuf::new(), options: Options::default(), is_unoptimized: false };
        let (mut processor, mut features, mut names_by_format) = (String::new(), String::new(), false);
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            if !argument.as_bytes().starts_with(b"-") {
                call.inputs.push(argument.into());
                continue;
            }
            let flag = argument.to_string_lossy();
            let bad_value = || Failure::usage(format!("{flag} has a wrong value"));
            // Each `-mllvm X` comes as `-plugin-opt=X`, where X has one dash or two.
            let for_llvm = flag.strip_prefix("-plugin-opt=").map(|option| option.trim_start_matches('-'));
            let option = for_llvm.unwrap_or(&flag);
            match option.split_once('=').unwrap_or((option, "")) {
                ("-o", "") => call.output = arguments.next().ok_or_else(bad_value)?.into(),
                ("-flavor" | "-m", "") => _ = arguments.next(),
                ("-shared" | "--no-undefined" | "--whole-archive" | "--no-whole-archive", "") => {}
                ("-save-temps", "") => call.options.with_assembly = true,
                (OWN_OPTIMIZER, "") => call.is_unoptimized = true,
                ("--emit", format) => call.options.format = format.parse()?,
                ("--name-by-format", "") => names_by_format = true,
                ("mcpu", name) => processor = name.into(),
                ("mattr", list) => features = list.into(),
                ("O1" | "O2" | "O3", "") => call.options.optimize = true,
                ("amdgpu-kernarg-preload-count", count) => {
                    call.options.preload_kernargs = count.parse().map_err(|_| bad_value())?
                }
                ("amdgpu-spill-sgpr-to-vgpr", value) => {
                    call.options.spill_sgprs_to_memory = matches!(value, "0" | "false")
                }
                // The rest of LLVM's options tune its passes, and clang has applied them to those that it runs.
                _ if for_llvm.is_some() || flag.starts_with("--lto-") => {}
                _ => return Err(Failure::usage(format!("wavelift links the device code, and does not take {flag}"))),
            }
        }
        // The other features are in each function's attributes.
        let id = target_id(&processor, &Vec::from_iter(features.split(',')));
        call.options.target = Some(id.parse().map_err(Failure::usage)?);
        if names_by_format {
            call.output.set_extension(if call.options.format == Format::Assembly { "s" } else { "o" });
        }
        Ok(call)
    }
}

/// The canonical target ID for a processor with features such as `+xnack`.
pub fn target_id(processor: &str, features: &[&str]) -> String {
    let setting = |name| Some(format!(":{name}{}", features.iter().rev().find_map(|it| it.strip_suffix(name))?));
    [Some(processor.into()), setting("sramecc"), setting("xnack")].into_iter().flatten().collect()
}

pub fn run(args: Args) -> Result {
    let Call { inputs, output, mut options, is_unoptimized } = Call::parse(words::expand(args.arguments)?)?;
    let mut modules = Vec::new();
    inputs.iter().try_for_each(|path| add_modules(path, &mut modules))?;
    // An object without code for this processor is unbundled into an empty file.
    modules.retain(|(_, contents)| !contents.is_empty());
    if let Some((name, _)) = modules.iter().find(|(_, contents)| contents.starts_with(b"\x7fELF")) {
        return Err(Failure::input(format!("{name} is machine code, and wavelift links device code only as bitcode")));
    }
    crate::command::heap::prepare_for(modules.iter().map(|(_, contents)| contents.len()).sum());
    let mut inputs = Vec::from_iter(modules.iter().map(|(name, contents)| Input::new(name, contents)));
    if let Some(target) = options.target.filter(|_| inputs.is_empty()) {
        failure::warn(format_args!(
            "no input has relocatable code for {target}; link with the --offload-arch that compiled them"
        ));
        inputs.push(Input::new("the empty program", ""));
    }

    // clang has optimized each unit, unless it saves its temporary files. What is left is to inline across units.
    options.optimize &= inputs.len() > 1 || options.with_assembly;
    options.optimize |= is_unoptimized;
    options.whole_program = true;
    options.threads = std::thread::available_parallelism().unwrap_or(options.threads);
    let compiled = compile::compile(&inputs, &options)?;
    let assembly =
        compiled.assembly.filter(|_| options.format != Format::Assembly && !files::is_standard_stream(&output));
    let assembly = assembly.map(|text| (output.with_added_extension("s"), text.into_bytes()));
    files::write_all(&Vec::from_iter(assembly.into_iter().chain([(output, compiled.bytes)])))
}

/// Adds the name and contents of a file, or of all members of an archive, since clang passes `--whole-archive`.
fn add_modules(path: &Path, modules: &mut Vec<(String, Vec<u8>)>) -> Result {
    let (name, contents) = (path.file_name().unwrap_or_default().display(), files::read(path)?);
    if !contents.starts_with(b"!<arch>\n") {
        modules.push((name.to_string(), contents));
        return Ok(());
    }
    let damaged = |error| Failure::input(format!("{name}: {error}"));
    let mut archive = ar::Archive::new(&contents[..]);
    while let Some(member) = archive.next_entry() {
        let (mut member, mut contents) = (member.map_err(damaged)?, Vec::new());
        member.read_to_end(&mut contents).map_err(damaged)?;
        modules.push((format!("{name}({})", String::from_utf8_lossy(member.header().identifier())), contents));
    }
    Ok(())
}
