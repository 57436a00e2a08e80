//! Closes a module that is all of a program's device code, as clang has LLVM's linker do for HIP.

use wavelift_ir::{Error, GlobalKind, Linkage, Module, Visibility, address_space};

use crate::Options;

/// Drops what the host cannot reach, and refuses a variable that is still used and has no definition.
pub(super) fn close(module: &mut Module, options: &Options) -> Result<(), Error> {
    for &global in &module.symbols {
        let data = &mut module.globals[global];
        // The runtime looks up only kernels and variables, and does not see hidden symbols.
        let is_for_host = match &data.kind {
            GlobalKind::Function(function) => function.is_kernel(),
            GlobalKind::Variable(_) | GlobalKind::Alias(_) => data.visibility != Visibility::Hidden,
        };
        let is_defined_here = !data.is_declaration() && data.linkage != Linkage::AvailableExternally;
        if !is_for_host && is_defined_here && data.linkage != Linkage::Appending {
            (data.linkage, data.visibility, data.is_dso_local) = (Linkage::Internal, Visibility::Default, true);
        }
    }
    wavelift_opt::remove_dead_symbols(module);
    // clang leaves this to the link. Without it, every kernel asks for host calls and a heap, and each call for a stack.
    if !options.optimize {
        wavelift_opt::infer_attributes(module, options.code_object_version.map(|version| version as u8));
    }
    // A declaration in LDS is `extern __shared__`, which the launch gives a size.
    let undefined = module.variables().map(|(global, _)| global).find(|&global| {
        let data = &module[global];
        data.is_declaration() && data.linkage != Linkage::ExternWeak && data.address_space != address_space::LOCAL
    });
    undefined.map_or(Ok(()), |global| Err(Error::at_global(module, global, "it is used, and no input defines it")))
}
