//! Removes the functions and variables that nothing refers to and that no one outside the module can ask for.
//!
//! Guarantees that kernels and whatever `llvm.used` names stay. Cost: linear.

use cranelift_entity::EntitySet;
use wavelift_ir::{Const, Constant, Global, GlobalData, GlobalKind, Linkage, MdKind, Module};

/// Whether the module may do without a symbol that it does not use.
pub(crate) fn is_discardable(data: &GlobalData) -> bool {
    use Linkage::{AvailableExternally, LinkOnce, LinkOnceOdr};
    match &data.kind {
        GlobalKind::Function(function) if function.is_kernel() => false,
        GlobalKind::Function(function) => {
            function.body.is_none()
                || data.linkage.is_local()
                || matches!(data.linkage, AvailableExternally | LinkOnce | LinkOnceOdr)
        }
        // The host may look up any variable that has a symbol, or read a section.
        GlobalKind::Variable(_) => data.is_declaration() || (data.linkage.is_local() && data.section.is_none()),
        GlobalKind::Alias(_) => data.linkage.is_local(),
    }
}

/// Removes the functions and variables that nothing refers to and that no one outside the module can ask for.
pub fn remove_dead_symbols(module: &mut Module) {
    let mut globals: Vec<Global> = module.symbols.iter().copied().filter(|&it| !is_discardable(&module[it])).collect();
    let mut constants: Vec<Const> = Vec::new();
    let (mut live, mut seen) = (EntitySet::new(), EntitySet::new());
    while let Some(global) = globals.pop() {
        if !live.insert(global) {
            continue;
        }
        let metadata = &module.metadata;
        let associated = metadata.attachment(module[global].attachments, MdKind::Associated);
        constants
            .extend(associated.iter().flat_map(|&node| metadata.operands(node)).filter_map(|&it| metadata.value(it)));
        match &module[global].kind {
            GlobalKind::Variable(variable) => constants.extend(variable.initializer),
            GlobalKind::Alias(target) => constants.push(*target),
            GlobalKind::Function(function) => {
                if let Some(body) = &function.body {
                    body.insts().for_each(|inst| body.for_each_operand(inst, |it| constants.extend(it.as_const())));
                }
            }
        }
        while let Some(constant) = constants.pop() {
            match &module.constants[constant] {
                Constant::Int(_) | Constant::Float(_) => {}
                _ if !seen.insert(constant) => {}
                Constant::Global(global) => globals.push(*global),
                Constant::Aggregate(parts)
                | Constant::Gep { operands: parts, .. }
                | Constant::Operation { operands: parts, .. } => constants.extend(parts),
                Constant::Cast { value, .. } => constants.push(*value),
                Constant::Binary { lhs, rhs, .. } => constants.extend([lhs, rhs]),
                _ => {}
            }
        }
    }
    module.symbols.retain(|&global| live.contains(global));
}
