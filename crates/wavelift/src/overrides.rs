//! Options that stand for something that the IR could have said itself.

use wavelift_ir::{BinaryOp, Flags, Module, Op};
use wavelift_target::Features;

use crate::Error;

const ATTRIBUTE: &str = "target-features";

/// The choices that are not among a processor's [`Features`].
const MODES: [&str; 6] = ["cumode", "sramecc", "tgsplit", "wavefrontsize32", "wavefrontsize64", "xnack"];

/// Appends `features` to those of each function, as `llc -mattr` does. The last mention of a feature decides.
pub(crate) fn add_features(module: &mut Module, features: &str) -> Result<(), Error> {
    let features: Vec<_> = features.split(',').map(str::trim).filter(|feature| !feature.is_empty()).collect();
    let is_known = |name: &str| MODES.contains(&name) || Features::spelled(name).is_some();
    if let Some(wrong) = features.iter().find(|feature| !feature.strip_prefix(['+', '-']).is_some_and(is_known)) {
        let choices = format!("{}, or a capability such as packed-fp32-ops", MODES.join(", "));
        return Err(Error::in_options(format_args!("{wrong:?} is not a feature: give + or - and one of {choices}")));
    }
    if features.is_empty() {
        return Ok(());
    }
    let table = &mut module.attributes;
    let functions = module.globals.values_mut().filter_map(|global| global.function_mut());
    for function in functions.filter(|function| function.intrinsic.is_none()) {
        let (mut list, mut set) = (table[function.attributes].clone(), table.function(function.attributes).clone());
        let own = set.string(ATTRIBUTE).filter(|own| !own.is_empty());
        let joined = own.into_iter().chain(features.iter().copied()).collect::<Vec<_>>().join(",");
        set.retain_strings(|key| key != ATTRIBUTE);
        set.add_string(ATTRIBUTE, &joined);
        list.function = table.intern_set(set);
        function.attributes = table.intern_list(list);
    }
    Ok(())
}

/// Gives `contract` to each operation that can be half of a fused multiply-add.
pub(crate) fn allow_contraction(module: &mut Module) {
    for body in module.globals.values_mut().filter_map(|global| global.function_mut()?.body.as_mut()) {
        for inst in body.insts() {
            if let Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. } = body[inst].op {
                body[inst].flags |= Flags::CONTRACT;
            }
        }
    }
}
