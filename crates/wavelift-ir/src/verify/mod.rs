//! Checks everything that later stages rely on. It takes O(n log n) time for n instructions and edges.

mod calls;
mod flow;
mod instructions;

use cranelift_entity::EntityRef;

use crate::typing::Checked;
use crate::{Const, Constant, Error, Function, Global, GlobalKind, Linkage, Module, TypeKind, parallel};

/// Checks that `module` is well formed. The readers call this; a pass that rewrites bodies can be tested with it.
///
/// - Operands have the types that their instructions need, and no value has more than 262,144 elements and fields.
/// - Blocks have their phis first and one terminator last. A phi has one entry for each edge into its block.
/// - A definition dominates each of its uses in a reachable block.
/// - Arguments fit the call's signature. A called intrinsic is known, has a signature that LLVM 22 allows, and gets a
///   number wherever it takes a constant.
/// - Atomic operations have valid orderings and types, every `alloca` is private, and aliases form no cycles.
/// - A variable's linkage suits its having an initializer or none, and an alias is in its target's address space.
pub fn verify(module: &Module) -> Result<(), Error> {
    verify_all(module, &module.symbols)
}

/// [`verify`] on several threads, with the same result.
pub(crate) fn verify_on(module: &Module, threads: usize) -> Result<(), Error> {
    /// Enough to even out the loads, and few enough for each to have its own buffers.
    const SHARES: usize = 64;
    if threads < 2 {
        return verify(module);
    }
    let shares: Vec<_> = module.symbols.chunks(module.symbols.len() / SHARES + 1).collect();
    parallel::try_map(&shares, threads, |share| verify_all(module, share)).map(drop)
}

fn verify_all(module: &Module, globals: &[Global]) -> Result<(), Error> {
    let mut verifier = Verifier::default();
    globals.iter().try_for_each(|&global| verifier.global(module, global))
}

/// [`verify`] for one function, variable or alias.
pub fn verify_global(module: &Module, global: Global) -> Result<(), Error> {
    Verifier::default().global(module, global)
}

/// Buffers that are reused from one function to the next.
#[derive(Default)]
pub(crate) struct Verifier {
    flow: flow::Flow,
    /// For each alias on a chain that has been followed, the alias where that walk began.
    alias_walks: Vec<Option<Global>>,
}

impl Verifier {
    pub(crate) fn global(&mut self, module: &Module, global: Global) -> Result<(), Error> {
        let checked = match &module[global].kind {
            GlobalKind::Variable(variable) => check_variable(module, global, variable.initializer),
            GlobalKind::Function(function) => check_header(module, global, function),
            GlobalKind::Alias(target) => self.check_alias(module, global, *target),
        };
        checked.map_err(|cause| Error::at_global(module, global, cause))?;
        let Some(body) = module[global].body() else { return Ok(()) };
        flow::check_layout(body).map_err(|cause| Error::at_global(module, global, cause))?;
        let result = module.types.result(module[global].ty);
        let at_inst = |(inst, cause)| Error::at_inst(module, global, inst, cause);
        self.flow.check(body).map_err(at_inst)?;
        let checker = instructions::Checker { module, body, result };
        for inst in body.insts().filter(|&inst| !checker.is_plainly_right(&body[inst])) {
            checker.check(&body[inst]).map_err(|cause| at_inst((inst, cause)))?;
        }
        Ok(())
    }

    fn check_alias(&mut self, module: &Module, alias: Global, target: Const) -> Checked<()> {
        let (space, target_type) = (module[alias].address_space, module.constants.ty(target));
        if !matches!(module.types[target_type], TypeKind::Pointer(found) if found == space) {
            return Err(module.needs("the alias", &format!("a pointer into address space {space}"), target_type));
        }
        self.alias_walks.resize(module.globals.len(), None);
        let mut current = alias;
        while let GlobalKind::Alias(target) = module[current].kind {
            match self.alias_walks[current.index()].replace(alias) {
                Some(walk) if walk == alias => return Err("the alias leads back to itself".into()),
                Some(_) => break,
                None => current = base_symbol(module, target).ok_or("an alias must name an address within a symbol")?,
            }
        }
        Ok(())
    }
}

fn base_symbol(module: &Module, mut address: Const) -> Option<Global> {
    loop {
        address = match &module.constants[address] {
            Constant::Global(global) => return Some(*global),
            Constant::Cast { value, .. } => *value,
            Constant::Gep { operands, .. } => operands[0],
            _ => return None,
        };
    }
}

fn check_declaration(linkage: Linkage) -> Checked<()> {
    match linkage {
        Linkage::External | Linkage::ExternWeak => Ok(()),
        _ => Err(format!("a declaration cannot have {} linkage", linkage.name())),
    }
}

fn check_variable(module: &Module, global: Global, initializer: Option<Const>) -> Checked<()> {
    let data = &module[global];
    match initializer {
        Some(_) if !module.types.is_sized(data.ty) => Err(module.needs("a variable", "a type with a size", data.ty)),
        Some(initializer) => module.check_same("the initializer", data.ty, module.constants.ty(initializer)),
        None => check_declaration(data.linkage),
    }?;
    if initializer.is_some() && data.linkage == Linkage::ExternWeak {
        return Err("a variable with extern_weak linkage cannot have an initializer".into());
    }
    if data.linkage == Linkage::Appending && !matches!(module.types[data.ty], TypeKind::Array { .. }) {
        return Err(module.needs("appending linkage", "an array", data.ty));
    }
    Ok(())
}

fn check_header(module: &Module, global: Global, function: &Function) -> Checked<()> {
    let data = &module[global];
    let TypeKind::Function { result, params, variadic } = &module.types[data.ty] else {
        return Err(module.needs("a function", "a function type", data.ty));
    };
    let Some(body) = &function.body else {
        check_declaration(data.linkage)?;
        return calls::check_attributes(module, function.attributes, *result, params.iter().copied());
    };
    if data.name.starts_with("llvm.") {
        return Err("names that start with `llvm.` are reserved for intrinsics, which have no body".into());
    }
    if function.is_kernel() && (*result != crate::Type::VOID || *variadic) {
        return Err("a kernel must return void and cannot be variadic".into());
    }
    if body.params() != &params[..] {
        return Err("the body's arguments do not match the signature".into());
    }
    params.iter().try_for_each(|&param| instructions::check_value_type(module, param))?;
    calls::check_attributes(module, function.attributes, *result, params.iter().copied())
}
