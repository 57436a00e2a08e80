//! Removes the functions and variables that nothing refers to and that no one outside the module can ask for.
//!
//! Guarantees that kernels and whatever `llvm.used` names stay. Cost: linear.

use wavelift_ir::{GlobalData, GlobalKind, Linkage, MdKind, Module};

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
    let roots = module.symbols.iter().copied().filter(|&it| !is_discardable(&module[it])).collect();
    let live = module.reached_from(roots, |data, constants| {
        let metadata = &module.metadata;
        let associated = metadata.attachment(data.attachments, MdKind::Associated);
        constants
            .extend(associated.iter().flat_map(|&node| metadata.operands(node)).filter_map(|&it| metadata.value(it)));
        if let Some(body) = data.body() {
            body.insts().for_each(|inst| body.for_each_operand(inst, |it| constants.extend(it.as_const())));
        }
    });
    module.symbols.retain(|&global| live.contains(global));
}
