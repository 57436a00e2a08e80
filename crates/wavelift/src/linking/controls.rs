//! The constants that ROCm's device libraries branch on. ROCm ships each value as an `oclc_*.bc` file of its own.

use wavelift_ir::{Const, Constant, Error, Global, GlobalKind, Module, TypeKind};
use wavelift_target::{Processor, WaveSize};

use crate::Options;

const PREFIX: &str = "__oclc_";
const ABI_VERSION: &str = "ABI_version";
const ISA_VERSION: &str = "ISA_version";

/// A name without its prefix, a type and a value.
type Control = (&'static str, &'static str, u64);

pub(super) fn code_object_version(module: &Module, options: &Options) -> u64 {
    options.code_object_version.map(|version| version as u64).or(module.code_object_version()).unwrap_or(6)
}

/// Whether two code object versions have their hidden arguments at the same offsets.
pub(super) fn share_hidden_arguments(first: u64, second: u64) -> bool {
    (first >= 5) == (second >= 5)
}

/// The value of a string attribute on the first definition that has it.
fn attribute<'m>(module: &'m Module, key: &str) -> &'m str {
    let mut definitions = module.functions().filter(|(_, function)| function.body.is_some());
    definitions
        .find_map(|(_, function)| module.attributes.function(function.attributes).string(key))
        .unwrap_or_default()
}

/// The controls that describe the output, and so have only one right value.
fn facts(module: &Module, options: &Options) -> Vec<Control> {
    let mut facts = vec![(ABI_VERSION, "i32", 100 * code_object_version(module, options))];
    let given = options.for_lowering().target.map(|target| target.processor);
    if let Some(processor) = given.or_else(|| Processor::named(attribute(module, "target-cpu")).ok()) {
        let mut features = attribute(module, "target-features").rsplit(',');
        let last_word = features.find(|feature| feature.ends_with("wavefrontsize64"));
        let asks_for_wave64 = last_word.is_some_and(|feature| feature.trim().starts_with('+'));
        let is_wave64 = u64::from(asks_for_wave64 || processor.default_wave() == WaveSize::Wave64);
        facts.extend([("wavefrontsize64", "i8", is_wave64), ("wavefrontsize_log2", "i32", 5 + is_wave64)]);
        facts.extend(isa_version(processor).map(|version| (ISA_VERSION, "i32", version)));
    }
    facts
}

/// Every control, as IR text. It is linked last, so that a library can make other choices.
pub(super) fn as_text(module: &Module, options: &Options) -> String {
    let modes = ["denormal-fp-math-f32", "denormal-fp-math"].map(|key| attribute(module, key));
    let mode = modes.into_iter().find(|mode| !mode.is_empty()).unwrap_or_default();
    let choices = [
        ("daz_opt", "i8", mode.starts_with("preserve-sign").into()),
        ("correctly_rounded_sqrt32", "i8", 1),
        ("finite_only_opt", "i8", 0),
        ("unsafe_math_opt", "i8", 0),
    ];
    let definition = |(name, ty, value): Control| format!("@{PREFIX}{name} = addrspace(4) constant {ty} {value}\n");
    facts(module, options).into_iter().chain(choices).map(definition).collect()
}

/// Gives each fact that an input or a library defines its right value.
pub(super) fn correct(module: &mut Module, options: &Options) -> Result<(), Error> {
    let is_control = |&global: &Global| module[global].name.starts_with(PREFIX);
    let controls: Vec<Global> = module.variables().map(|(global, _)| global).filter(is_control).collect();
    if controls.is_empty() {
        return Ok(());
    }
    for (name, _, right) in facts(module, options) {
        let Some(&control) = controls.iter().find(|&&global| module[global].name[PREFIX.len()..] == *name) else {
            continue;
        };
        let (data, ty) = (&module[control], module[control].ty);
        let Some(initializer) = data.variable().and_then(|variable| variable.initializer) else { continue };
        let stated = module.constants.as_u64(initializer).filter(|_| matches!(module.types[ty], TypeKind::Int(..=64)));
        let stated = stated.ok_or_else(|| Error::at_global(module, control, "it must be an integer"))?;
        if stated == right {
            continue;
        }
        if !is_interchangeable(name, stated, right) && !is_read(module, control) {
            let message = format!("it is {stated} and the code may already rely on that, but the output needs {right}");
            return Err(Error::at_global(module, control, message));
        }
        let value = module.constants.int(&module.types, ty, right as i64);
        if let GlobalKind::Variable(variable) = &mut module[control].kind {
            variable.initializer = Some(value);
        }
    }
    Ok(())
}

/// Whether code that an optimizer has specialized for one value still suits the other. An instruction that the
/// processor lacks is refused in any case.
fn is_interchangeable(name: &str, stated: u64, right: u64) -> bool {
    name == ISA_VERSION || (name == ABI_VERSION && share_hidden_arguments(stated / 100, right / 100))
}

/// A reader makes the address of a symbol a constant only where something uses it.
fn is_read(module: &Module, control: Global) -> bool {
    (0..module.constants.count() as u32)
        .any(|index| module.constants[Const::from_u32(index)] == Constant::Global(control))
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
