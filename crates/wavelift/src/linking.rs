//! Reads the inputs and links them into one module.

use wavelift_ir::{Attributes, Library, Module, Sharing};
use wavelift_target::{Processor, WaveSize};

use crate::{Error, ErrorKind, Input, Options, overrides};

/// The name of the generated library, in messages.
const CONTROLS: &str = "<device library controls>";

pub(crate) fn read(inputs: &[Input<'_>], options: &Options) -> Result<Module, Error> {
    let in_input = |error| Error::in_ir(ErrorKind::Input, error);
    let (libraries, modules): (Vec<&Input<'_>>, Vec<_>) = inputs.iter().partition(|input| input.is_library);
    if modules.is_empty() {
        return Err(Error::in_options("one input is needed that is not a library"));
    }
    let sharing = Sharing::among(options.threads.get());
    let modules = modules.iter().map(|input| wavelift_ir::read_shared(input.contents, input.name, sharing));
    let module = modules.collect::<Result<_, _>>().and_then(|modules| wavelift_ir::link(modules, Vec::new()));
    let mut module = module.map_err(in_input)?;
    // What is taken from libraries inherits the features, and keeps the rounding that its algorithms were written for.
    overrides::add_features(&mut module, &options.features)?;
    if options.contract {
        overrides::allow_contraction(&mut module);
    }
    if libraries.is_empty() {
        return Ok(module);
    }
    let controls = controls(&module, options);
    let libraries = libraries.iter().map(|input| Library::open(input.contents, input.name));
    let libraries = libraries.chain([Library::open(controls.as_bytes(), CONTROLS)]).collect::<Result<_, _>>();
    libraries.and_then(|libraries| wavelift_ir::link(vec![module], libraries)).map_err(in_input)
}

/// The constants that ROCm's device libraries branch on, as IR text. ROCm ships each value as an `oclc_*.bc` file of
/// its own; such a file, given as a library, comes first and so overrides this.
fn controls(module: &Module, options: &Options) -> String {
    let definitions = module.functions().filter(|(_, function)| function.body.is_some());
    let attributes: Vec<&Attributes> =
        definitions.map(|(_, function)| module.attributes.function(function.attributes)).collect();
    let string = |key| attributes.iter().find_map(|attributes| attributes.string(key)).unwrap_or_default();
    let stated_version = module.flag("amdhsa_code_object_version").and_then(|flag| module.metadata_int(flag));
    let version = options.code_object_version.map(|version| 100 * version as u64).or(stated_version).unwrap_or(600);
    let mut constants = vec![
        ("ABI_version", "i32", version),
        ("daz_opt", "i8", string("denormal-fp-math-f32").starts_with("preserve-sign").into()),
        ("correctly_rounded_sqrt32", "i8", 1),
        ("finite_only_opt", "i8", 0),
        ("unsafe_math_opt", "i8", 0),
    ];
    let given = options.for_lowering().target.map(|target| target.processor);
    if let Some(processor) = given.or_else(|| Processor::named(string("target-cpu")).ok()) {
        let last_word = string("target-features").rsplit(',').find(|feature| feature.ends_with("wavefrontsize64"));
        let asks_for_wave64 = last_word.is_some_and(|feature| feature.trim().starts_with('+'));
        let is_wave64 = u64::from(asks_for_wave64 || processor.default_wave() == WaveSize::Wave64);
        constants.extend([("wavefrontsize64", "i8", is_wave64), ("wavefrontsize_log2", "i32", 5 + is_wave64)]);
        constants.extend(isa_version(processor).map(|version| ("ISA_version", "i32", version)));
    }
    constants.iter().map(|(name, ty, value)| format!("@__oclc_{name} = addrspace(4) constant {ty} {value}\n")).collect()
}

/// The major version times 1000, the minor times 100 and the stepping: 9010 for gfx90a. A generic target takes the
/// least version among its members, which promises nothing that one of them lacks.
fn isa_version(processor: &Processor) -> Option<u64> {
    let number = |processor: &Processor| {
        let digits = processor.name.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at(digits.len().checked_sub(2)?);
        let minor_and_stepping = u64::from_str_radix(rest, 16).ok()?;
        Some(1000 * major.parse::<u64>().ok()? + 100 * (minor_and_stepping >> 4) + (minor_and_stepping & 15))
    };
    number(processor).or_else(|| processor.members().filter_map(number).min())
}
