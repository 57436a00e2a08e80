//! The few changes to a module that must come before it is planned, because they change which symbols it needs.

mod lifetime;
mod printf;
mod switches;
mod uncalled;

use wavelift_ir::{
    Attr, AttrListData, Attributes, Body, Error, Function, Global, GlobalData, GlobalKind, Inst, Instruction, Linkage,
    Module, Op, Type, Variable, Visibility, address_space,
};

pub use self::printf::bind_opencl_printf;
use crate::plan::{LDS_TABLE, Options, is_addressed_directly};

/// Adds the kernels that run constructors and destructors, binds OpenCL's `printf`, folds the switches of libraries,
/// empties the functions that cannot run, and names the table of LDS addresses. Doing it again changes nothing.
pub fn prepare(module: &mut Module, options: &Options) -> Result<(), Error> {
    adopt_inline_functions(module, options);
    lifetime::add_kernels(module, options)?;
    printf::bind_calls(module)?;
    switches::fold(module);
    uncalled::empty_functions(module);
    let has_functions = module.functions().any(|(_, function)| function.body.is_some() && !function.is_kernel());
    let lds = module.variables().map(|(global, _)| global).find(|&it| module[it].address_space == address_space::LOCAL);
    if let Some(beside) = lds.filter(|_| has_functions && module.find(LDS_TABLE).is_none()) {
        // The plan gives it a size and contents, if it turns out to be needed.
        let initializer = Some(module.constants.zero(&module.types, Type::I32));
        let variable = Variable { initializer, is_constant: true, ..Variable::default() };
        add_global(module, LDS_TABLE, Type::I32, GlobalKind::Variable(variable), Linkage::Private, beside);
    }
    Ok(())
}

/// Whether the code of a module that is not yet prepared may change with [`Options::relocatable`]. Another linker may
/// choose another callee than a definition or an alias here, and gathers the lists of constructors itself.
pub fn depends_on_linking(module: &Module) -> bool {
    module.symbols.iter().map(|&global| &module[global]).any(|data| match &data.kind {
        GlobalKind::Function(function) if function.body.is_none() => false,
        GlobalKind::Function(_) if data.linkage == Linkage::AvailableExternally => true,
        GlobalKind::Function(function) => !function.is_kernel() && !is_addressed_directly(data),
        GlobalKind::Alias(_) => true,
        GlobalKind::Variable(_) => lifetime::LISTS.iter().any(|list| *data.name == *list.0),
    })
}

/// LLVM inlines each call of an `alwaysinline` function that is `available_externally`, so no other object defines it.
fn adopt_inline_functions(module: &mut Module, options: &Options) {
    let is_inline = |&(global, function): &(Global, &Function)| {
        module[global].linkage == Linkage::AvailableExternally
            && module.attributes.function(function.attributes).has(Attr::ALWAYSINLINE)
    };
    // Where another object may hold the real one, a copy would have a different address.
    let adopted: Vec<Global> =
        module.functions().filter(|it| !options.relocatable && is_inline(it)).map(|it| it.0).collect();
    for global in adopted {
        let data = &mut module[global];
        (data.linkage, data.visibility, data.is_dso_local) = (Linkage::Internal, Visibility::Default, true);
    }
}

/// Adds a global that messages attribute to the place of `beside`. A variable is in global memory.
fn add_global(module: &mut Module, name: &str, ty: Type, kind: GlobalKind, linkage: Linkage, beside: Global) -> Global {
    let address_space =
        if matches!(kind, GlobalKind::Variable(_)) { address_space::GLOBAL } else { address_space::FLAT };
    let data = GlobalData::new(name.into(), ty, kind, module[beside].file.clone());
    module.add_global(GlobalData {
        linkage,
        is_dso_local: linkage.is_local(),
        address_space,
        line: module[beside].line,
        ..data
    })
}

/// A function with this body, and with the string attributes `strings` and the target's modes as `model` has them.
fn function_like(module: &mut Module, model: Global, flags: Attr, strings: &[(&str, &str)], body: Body) -> Function {
    let mut attributes = Attributes::default();
    attributes.flags = flags;
    let of_model = module[model].function().map(|function| module.attributes.function(function.attributes));
    let inherited = of_model.into_iter().flat_map(Attributes::strings).filter(|(key, _)| key.starts_with("target-"));
    inherited.chain(strings.iter().copied()).for_each(|(key, value)| attributes.add_string(key, value));
    let function = module.attributes.intern_set(attributes);
    let attributes = module.attributes.intern_list(AttrListData { function, ..AttrListData::default() });
    Function { attributes, body: Some(body), ..Function::declaration() }
}

fn push(body: &mut Body, op: Op, ty: Type) -> Inst {
    body.push(Instruction::new(op, ty))
}
