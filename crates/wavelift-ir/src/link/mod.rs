//! Links modules into one, and adds what they need from libraries.
//!
//! It takes verified modules and gives a verified one. The first module is extended in place, and the rest of the work
//! is proportional to what is copied, plus the libraries' symbol tables.

mod copy;
mod metadata;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use self::copy::{Copied, Copier};
use self::metadata::{PRINTF_FORMATS, add_named_metadata, add_printf_formats};
use crate::renumber::Renumber;
use crate::verify::Verifier;
use crate::{Const, Constant, Error, Global, GlobalData, GlobalKind, Library, Linkage, Module, TypeKind, Visibility};

const FEATURES: &str = "target-features";

/// Links all of `modules`, then each definition in `libraries` that the result uses and lacks.
///
/// Among modules, a strong definition replaces a weak one, and two strong ones are an error. Among libraries, the first
/// that defines a symbol provides it, whichever uses it. What comes from a library becomes internal, unless the host
/// may look it up, and takes the `target-features` of the modules, such as their wave size. Symbols that nothing defines
/// stay declarations.
pub fn link(modules: Vec<Module>, libraries: Vec<Library<'_>>) -> Result<Module, Error> {
    let mut modules = modules.into_iter();
    let mut module = modules.next().unwrap_or_default();
    if modules.len() == 0 && libraries.is_empty() {
        return Ok(module);
    }
    let mut symbols = Symbols::new(&module);
    for other in modules {
        add_module(&mut Copier {
            from: &other,
            to: &mut module,
            symbols: &mut symbols,
            copied: &mut Copied::default(),
        })?;
    }
    add_needed(&mut module, &mut symbols, libraries)?;
    // Aliases that were sound in their own modules can close a cycle together.
    let mut verifier = Verifier::default();
    let mut aliases = module.symbols.iter().filter(|&&global| matches!(module[global].kind, GlobalKind::Alias(_)));
    aliases.try_for_each(|&alias| verifier.global(&module, alias))?;
    Ok(module)
}

/// The names in the module being built.
struct Symbols {
    by_name: FxHashMap<Box<str>, Global>,
    renamed_count: u32,
}

impl Symbols {
    fn new(module: &Module) -> Self {
        let by_name = module.symbols.iter().map(|&global| (module[global].name.clone(), global)).collect();
        Self { by_name, renamed_count: 0 }
    }

    /// The symbol that other modules mean by `name`.
    fn shared(&self, module: &Module, name: &str) -> Option<Global> {
        self.by_name.get(name).copied().filter(|&global| !module[global].linkage.is_local())
    }

    /// Adds a symbol. Where two have one name, a local one takes a suffix.
    fn add(&mut self, module: &mut Module, data: GlobalData) -> Global {
        let global = module.add_global(data);
        let mut named = global;
        if let Some(holder) = self.by_name.get_mut(&module[global].name) {
            if module[*holder].linkage.is_local() && !module[global].linkage.is_local() {
                named = std::mem::replace(holder, global);
            }
            let stem = module[named].name.clone();
            while self.by_name.contains_key(&module[named].name) {
                self.renamed_count += 1;
                module[named].name = format!("{stem}.{}", self.renamed_count).into();
            }
        }
        self.by_name.insert(module[named].name.clone(), named);
        global
    }
}

/// Of two definitions of a symbol, the one of higher rank is kept, and the first among equals.
fn rank(data: &GlobalData) -> u32 {
    match data.linkage {
        _ if data.is_declaration() => 0,
        Linkage::AvailableExternally => 1,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => 2,
        Linkage::Weak | Linkage::WeakOdr | Linkage::Common => 3,
        _ => 4,
    }
}

fn add_module(copier: &mut Copier<'_>) -> Result<(), Error> {
    let from = copier.from;
    let first_new = copier.to.globals.len();
    from.symbols.iter().for_each(|&global| _ = copier.global(global));
    for &global in &from.symbols {
        let target = copier.global(global);
        let (source, existing) = (&from[global], &copier.to[target]);
        let visibility = source.visibility.max(existing.visibility);
        let is_larger = from.types.size(source.ty) > copier.to.types.size(existing.ty);
        if source.linkage == Linkage::Appending && existing.linkage == Linkage::Appending && rank(existing) > 0 {
            append(copier, global, target)?;
        } else if rank(source) == 4 && rank(existing) == 4 {
            return Err(Error::at_global(from, global, format_args!("it is already defined in {}", existing.file)));
        } else if target.index() >= first_new
            || rank(source) > rank(existing)
            || (source.linkage == Linkage::Common && existing.linkage == Linkage::Common && is_larger)
        {
            define(copier, global, target)?;
        } else if existing.linkage == Linkage::ExternWeak && source.linkage == Linkage::External {
            copier.to[target].linkage = Linkage::External;
        }
        copier.to[target].visibility = visibility;
    }
    copier.to.assembly += &from.assembly;
    if copier.to.triple.is_empty() {
        copier.to.triple.clone_from(&from.triple);
    }
    add_named_metadata(copier)
}

/// Gives `target` the definition of `global`.
fn define(copier: &mut Copier<'_>, global: Global, target: Global) -> Result<(), Error> {
    let (source, existing) = (&copier.from[global], &copier.to[target]);
    let difference = if source.address_space != existing.address_space {
        Some(format!("is in address space {}, not {},", existing.address_space, source.address_space))
    } else {
        let is_function =
            |module: &Module, data: &GlobalData| matches!(module.types[data.ty], TypeKind::Function { .. });
        let (is, was) = (is_function(copier.from, source), is_function(copier.to, existing));
        (is != was).then(|| if was { "is a function" } else { "is a variable" }.to_owned())
    };
    if let Some(difference) = difference {
        return Err(Error::at_global(copier.from, global, format_args!("it {difference} in {}", existing.file)));
    }
    let data = copier.definition(global);
    // Copying may have given the symbol another name.
    copier.to[target] = GlobalData { name: std::mem::take(&mut copier.to[target].name), ..data };
    Ok(())
}

/// Joins two arrays with appending linkage, such as the lists of constructors.
fn append(copier: &mut Copier<'_>, global: Global, target: Global) -> Result<(), Error> {
    let added = copier.definition(global);
    let module = &mut *copier.to;
    let (mut members, mut elements) = (Vec::new(), Vec::new());
    for data in [&module.globals[target], &added] {
        let initializer = data.variable().and_then(|variable| variable.initializer);
        match (&module.types[data.ty], initializer.map(|initializer| module.constants[initializer].clone())) {
            (&TypeKind::Array { element, .. }, Some(Constant::Aggregate(items))) => {
                members.extend(items);
                elements.push(element);
            }
            (&TypeKind::Array { element, .. }, Some(Constant::Table(numbers))) => {
                members.extend(numbers.iter().map(|&number| module.constants.intern(element, Constant::Int(number))));
                elements.push(element);
            }
            (&TypeKind::Array { element, len: 0 }, _) => elements.push(element),
            _ => {}
        }
    }
    let fault = |cause: &str| Error::at_global(copier.from, global, cause);
    let element = match elements[..] {
        [first, second] if first == second => first,
        _ => return Err(fault("arrays can be appended only if they list their elements, and those have one type")),
    };
    let ty =
        module.checked_type(TypeKind::Array { element, len: members.len() as u64 }).map_err(|cause| fault(&cause))?;
    let joined = module.checked_constant(ty, Constant::Aggregate(members.into())).map_err(|cause| fault(&cause))?;
    module[target].ty = ty;
    if let GlobalKind::Variable(variable) = &mut module[target].kind {
        variable.initializer = Some(joined);
    }
    Ok(())
}

fn add_needed(module: &mut Module, symbols: &mut Symbols, mut libraries: Vec<Library<'_>>) -> Result<(), Error> {
    let mut providers: FxHashMap<Box<str>, (usize, Global)> = FxHashMap::default();
    for (index, library) in libraries.iter().enumerate() {
        let exports = library.module().symbols.iter().map(|&global| (global, &library.module()[global]));
        for (global, data) in exports.filter(|&(global, data)| library.defines(global) && !data.linkage.is_local()) {
            providers.entry(data.name.clone()).or_insert((index, global));
        }
    }
    // A reader makes the address of a symbol a constant only where something uses it.
    let constants = (0..module.constants.count()).map(|index| &module.constants[Const::new(index)]);
    let mut used: Vec<Global> = constants
        .filter_map(|constant| if let Constant::Global(global) = constant { Some(*global) } else { None })
        .collect();
    used.sort_unstable_by(|&first, &second| module[second].name.cmp(&module[first].name));
    let mut provider_of = |module: &Module, target: Global| {
        let data = &module[target];
        (data.is_declaration() && !data.linkage.is_local()).then(|| providers.remove(&data.name)).flatten()
    };
    let mut work: Vec<(usize, Global)> = used.into_iter().filter_map(|target| provider_of(module, target)).collect();
    let mut copied: Vec<Copied> = libraries.iter().map(|_| Copied::default()).collect();
    let mut added = Vec::new();
    let mut definitions = module.functions().filter(|(_, function)| function.body.is_some());
    let features = definitions
        .find_map(|(_, function)| module.attributes.function(function.attributes).string(FEATURES))
        .map(String::from);
    drop(definitions);
    while let Some((index, global)) = work.pop() {
        libraries[index].load(global)?;
        let (library, copied) = (&libraries[index], &mut copied[index]);
        let mut copier = Copier { from: library.module(), to: module, symbols, copied };
        let target = copier.global(global);
        define(&mut copier, global, target)?;
        added.extend((!module[target].is_declaration()).then_some(target));
        for mentioned in copied.mentioned.drain(..).filter(|&mentioned| mentioned != global) {
            let (source, target) = (&library.module()[mentioned], copied.globals[&mentioned]);
            work.extend(if source.linkage.is_local() { Some((index, mentioned)) } else { provider_of(module, target) });
        }
    }
    for (library, copied) in libraries.iter().map(Library::module).zip(&mut copied) {
        let has_formats = !library.metadata.named(PRINTF_FORMATS).is_empty();
        if has_formats && library.find("__printf_alloc").is_some_and(|it| copied.globals.contains_key(&it)) {
            add_printf_formats(&mut Copier { from: library, to: module, symbols, copied })?;
        }
    }
    for global in added {
        adopt(module, global, features.as_deref());
    }
    Ok(())
}

/// Makes a library's definition the module's own.
fn adopt(module: &mut Module, global: Global, features: Option<&str>) {
    let data = &mut module.globals[global];
    // The host finds kernels by name, and so the variables that it fills, such as those of OpenMP's runtime.
    let is_for_host = match &data.kind {
        GlobalKind::Function(function) => function.is_kernel(),
        GlobalKind::Variable(variable) => {
            variable.is_externally_initialized || (!variable.is_constant && data.visibility == Visibility::Protected)
        }
        GlobalKind::Alias(_) => false,
    };
    if !data.linkage.is_local() && !is_for_host {
        (data.linkage, data.visibility, data.is_dso_local) = (Linkage::Internal, Visibility::Default, true);
    }
    let Some((function, features)) = data.function_mut().zip(features.filter(|list| !list.is_empty())) else { return };
    let table = &mut module.attributes;
    let (mut list, mut set) = (table[function.attributes].clone(), table.function(function.attributes).clone());
    // The last mention of a feature decides.
    let joined =
        set.string(FEATURES).filter(|own| !own.is_empty()).map_or(features.into(), |own| format!("{own},{features}"));
    set.retain_strings(|key| key != FEATURES);
    set.add_string(FEATURES, &joined);
    list.function = table.intern_set(set);
    function.attributes = table.intern_list(list);
}
