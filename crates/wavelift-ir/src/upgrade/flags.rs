//! The code object version, which decides where a kernel's hidden arguments are, as older releases state it.

use crate::module::VERSION_FLAG;
use crate::{Md, Metadata, Module, Type};

const FLAGS: &str = "llvm.module.flags";
/// The flag's name until LLVM 18.
const OLD_VERSION_FLAG: &str = "amdgpu_code_object_version";
/// Up to this release, clang writes code for version 4 by default and states only version 5.
const LAST_SILENT_CLANG: u32 = 15;

pub(super) fn state_code_object_version(module: &mut Module) {
    let stated = module.flag(VERSION_FLAG).or_else(|| module.flag(OLD_VERSION_FLAG));
    let version = match stated.and_then(|flag| module.metadata_int(flag)) {
        // Version 4 differs from 3 only in how the ELF header and the metadata name the target.
        Some(300) => 400,
        Some(version) if module.flag(VERSION_FLAG).is_none() => version,
        None if is_from_silent_clang(module) && depends_on_the_version(module) => 400,
        _ => return,
    };
    replace_version_flag(module, version);
}

/// The front end fixes the layout only where it has computed the offset of a hidden argument.
fn depends_on_the_version(module: &Module) -> bool {
    module.find("llvm.amdgcn.implicitarg.ptr").is_some() && !module.adapts_to_any_version()
}

fn is_from_silent_clang(module: &Module) -> bool {
    let table = &module.metadata;
    let release = |&producer: &_| {
        let (_, version) = table.string(*table.operands(producer).first()?)?.split_once("clang version ")?;
        version.split('.').next()?.parse::<u32>().ok()
    };
    let producers = table.named("llvm.ident");
    !producers.is_empty() && producers.iter().all(|it| release(it).is_some_and(|major| major <= LAST_SILENT_CLANG))
}

fn replace_version_flag(module: &mut Module, version: u64) {
    // The first operand says that modules must agree on it.
    let [must_agree, version] =
        [1, version as i64].map(|number| module.constants.int(&module.types, Type::I32, number));
    let table = &mut module.metadata;
    let is_version = |&flag: &Md| {
        let key = table.operands(flag).get(1).and_then(|&key| table.string(key));
        matches!(key, Some(VERSION_FLAG | OLD_VERSION_FLAG))
    };
    let mut flags: Vec<Md> = table.named(FLAGS).iter().copied().filter(|flag| !is_version(flag)).collect();
    let operands = [Metadata::Value(must_agree), Metadata::String(VERSION_FLAG.into()), Metadata::Value(version)];
    let operands = operands.into_iter().map(|operand| table.add(operand)).collect();
    flags.push(table.add(Metadata::Tuple(operands)));
    table.named.retain(|entry| &*entry.0 != FLAGS);
    table.named.push((FLAGS.into(), flags));
}
