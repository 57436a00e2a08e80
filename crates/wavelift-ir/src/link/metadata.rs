//! Joins named metadata: module flags, the formats of `printf`, and any other list.

use rustc_hash::FxHashMap;

use super::copy::Copier;
use crate::renumber::Renumber;
use crate::{Error, Md, Module};

/// Module flags that change the meaning of code, so that inputs must agree on them.
const BINDING_FLAGS: [&str; 4] = [crate::module::VERSION_FLAG, "amdgpu_printf_kind", "amdgpu.xnack", "amdgpu.sramecc"];
pub(super) const PRINTF_FORMATS: &str = "llvm.printf.fmts";

pub(super) fn add_named_metadata(copier: &mut Copier<'_>) -> Result<(), Error> {
    let from = copier.from;
    for name in BINDING_FLAGS {
        let value = |module: &Module| {
            let node = module.flag(name)?;
            module
                .metadata_int(node)
                .map(|number| number.to_string())
                .or(module.metadata.string(node).map(String::from))
        };
        if let Some((ours, theirs)) = value(copier.to).zip(value(from)).filter(|(ours, theirs)| ours != theirs) {
            let file = from.globals.values().next().map_or("an input", |data| &data.file);
            return Err(Error::in_file(
                file,
                format_args!("the module flag {name} is {theirs} here, but {ours} in an earlier input"),
            ));
        }
    }
    check_printf_numbers(copier)?;
    let flag_name = |module: &'_ Module, flag: Md| {
        Some(module.metadata.string(*module.metadata.operands(flag).get(1)?)?.to_owned())
    };
    let flags = copier.to.metadata.named("llvm.module.flags").iter();
    let present: rustc_hash::FxHashSet<String> = flags.filter_map(|&flag| flag_name(copier.to, flag)).collect();
    let named = copier.to.metadata.named.iter().enumerate();
    let positions: FxHashMap<Box<str>, usize> = named.map(|(position, entry)| (entry.0.clone(), position)).collect();
    for (name, operands) in &from.metadata.named {
        let is_repeated_flag =
            |flag| &**name == "llvm.module.flags" && flag_name(from, flag).is_some_and(|name| present.contains(&name));
        let copies: Vec<Md> = operands
            .iter()
            .filter(|&&operand| !is_repeated_flag(operand))
            .map(|&operand| copier.node(operand))
            .collect();
        match positions.get(name) {
            Some(&position) => copier.to.metadata.named[position].1.extend(copies),
            None => copier.to.metadata.named.push((name.clone(), copies)),
        }
    }
    copier.fill_nodes();
    Ok(())
}

/// Code holds the number that starts a format's description, so two formats of one number cannot be told apart. HIP's
/// formats all have the number 0, and are told apart by a hash.
fn check_printf_numbers(copier: &Copier<'_>) -> Result<(), Error> {
    fn formats(module: &Module) -> impl Iterator<Item = (&str, &str)> {
        let table = &module.metadata;
        let texts = table.named(PRINTF_FORMATS).iter().filter_map(|&node| table.string(*table.operands(node).first()?));
        texts.filter_map(|text| text.split_once(':')).filter(|&(number, _)| number != "0")
    }
    let ours: FxHashMap<_, _> = formats(copier.to).collect();
    match formats(copier.from).find(|(number, format)| ours.get(number).is_some_and(|other| other != format)) {
        Some((number, _)) => Err(Error::in_module(
            copier.from,
            format_args!("printf's format number {number} means another format in an earlier input"),
        )),
        None => Ok(()),
    }
}

/// Adds the formats of a library, from which a function that may print has been taken.
pub(super) fn add_printf_formats(copier: &mut Copier<'_>) -> Result<(), Error> {
    check_printf_numbers(copier)?;
    let mut formats = copier.to.metadata.named(PRINTF_FORMATS).to_vec();
    formats.extend(copier.from.metadata.named(PRINTF_FORMATS).iter().map(|&format| copier.node(format)));
    copier.fill_nodes();
    copier.to.metadata.named.retain(|entry| &*entry.0 != PRINTF_FORMATS);
    copier.to.metadata.named.push((PRINTF_FORMATS.into(), formats));
    Ok(())
}
